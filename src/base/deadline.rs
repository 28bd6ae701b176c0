//! When work must end: at the request's deadline, or when it is cancelled.

use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::error::{Code, Failure, Result};

/// Far enough to mean "never", near enough that adding it to an `Instant` cannot overflow.
pub const FOREVER: Duration = Duration::from_secs(365 * 24 * 3600);

#[derive(Clone)]
pub struct Deadline {
    timeout: Duration,
    at: Instant,
    token: CancellationToken,
}

impl Deadline {
    pub fn after(timeout: Duration, token: CancellationToken) -> Self {
        Self { timeout, at: Instant::now() + timeout.min(FOREVER), token }
    }

    /// Stops when this does, and can also be cancelled by itself.
    pub fn child(&self) -> Self {
        Self { token: self.token.child_token(), ..*self }
    }

    pub fn cancel(&self) {
        self.token.cancel();
    }

    pub fn remaining(&self) -> Duration {
        self.at.saturating_duration_since(Instant::now())
    }

    pub fn is_due(&self) -> bool {
        self.remaining().is_zero() || self.token.is_cancelled()
    }

    pub fn check(&self) -> Result<()> {
        if self.is_due() { Err(self.failure()) } else { Ok(()) }
    }

    /// As [`Self::check`], for a loop whose rounds are too short to read the clock in each.
    pub fn check_at(&self, round: usize) -> Result<()> {
        if round.is_multiple_of(256) { self.check() } else { Ok(()) }
    }

    pub async fn due(&self) -> Failure {
        let _ = tokio::time::timeout_at(self.at.into(), self.token.cancelled()).await;
        self.failure()
    }

    /// Runs `work`, and drops it if the stop comes first.
    pub async fn within<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        tokio::select! {
            biased;
            done = work => Ok(done),
            failure = self.due() => Err(failure),
        }
    }

    /// As [`Self::within`], but `work` gets `grace` more to finish.
    pub async fn with_grace<T>(&self, grace: Duration, work: impl Future<Output = T>) -> Result<T> {
        tokio::pin!(work);
        match self.within(&mut work).await {
            Err(failure) => tokio::time::timeout(grace, work).await.map_err(|_| failure),
            done => done,
        }
    }

    fn failure(&self) -> Failure {
        let failure = if self.remaining().is_zero() {
            Code::Timeout.because(format!("the request's deadline of {} ms passed", self.timeout.as_millis()))
        } else {
            Code::Cancelled.because("the request was cancelled")
        };
        Failure { is_bare: true, ..failure }
    }
}
