//! Runs slow work on another thread and lets async code await the result.
//!
//! The host has one async thread, which enforces deadlines and serves pipes. Anything that blocks
//! or computes for long would hold those up, so it goes through this module.

use super::{
    error::{Code, Failure, Result},
    threads,
};

/// The size of input from which processing it is worth the cost of moving to another thread.
pub const BULKY_BYTES: usize = 256 * 1024;

/// Starts `work` on another thread at once, and returns a future for its result.
///
/// Dropping the future does not stop the work. If `work` panics, the result is an internal failure.
pub fn blocking<T: Send + 'static, W>(work: W) -> impl Future<Output = Result<T>> + use<T, W>
where
    W: FnOnce() -> Result<T> + Send + 'static,
{
    let (sender, receiver) = tokio::sync::oneshot::channel();
    threads::start_then(work, move |result| {
        // Sending fails only if the future was dropped, and then nobody wants the result.
        let _ = sender.send(result);
    });
    async {
        receiver
            .await
            .unwrap_or_else(|_| Err(bug("a thread panicked")))
    }
}

/// Runs `work`, whose running time is proportional to `bytes`. It moves to another thread only if
/// `bytes` is at least [`BULKY_BYTES`].
pub async fn blocking_if_bulky<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    if bytes < BULKY_BYTES {
        work()
    } else {
        blocking(work).await
    }
}

/// Returns the failure that reports a panic, or anything else that is supernova's own fault.
pub fn bug(panic: impl std::fmt::Display) -> Failure {
    Code::Internal.because(format!("a bug in supernova: {panic}"))
}
