//! Small bridges between threads and tasks.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::error::{Code, Failure, Result};

/// Locks `mutex`. A panic in one call must not fail every later call, so poison is ignored.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs file-system or parsing work off the thread that keeps deadlines.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|panic| Err(bug(panic)))
}

pub fn bug(panic: tokio::task::JoinError) -> Failure {
    Code::Internal.because(format!("a bug in supernova: {panic}"))
}
