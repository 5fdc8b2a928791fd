//! Trying again, with growing pauses, until a deadline.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

use crate::fault::Fault;

/// Pauses that double up to a second. They are spread, so that clients do not return together.
#[derive(Debug)]
pub(crate) struct Backoff(Duration);

impl Backoff {
    /// Short, because the commonest fault is a transaction's markers being a moment from written.
    const FIRST: Duration = Duration::from_millis(5);
    const LONGEST: Duration = Duration::from_secs(1);

    pub(crate) fn new() -> Self {
        Self(Self::FIRST)
    }

    pub(crate) async fn pause(&mut self) {
        let pause = self.0.mul_f64(0.8 + 0.4 * fastrand::f64());
        self.0 = Self::LONGEST.min(self.0 * 2);
        sleep(pause).await;
    }
}

/// Patience with transient faults, for a limited time.
#[derive(Debug)]
pub(crate) struct Retry {
    backoff: Backoff,
    deadline: Instant,
}

impl Retry {
    pub(crate) fn within(limit: Duration) -> Self {
        Self {
            backoff: Backoff::new(),
            deadline: Instant::now() + limit,
        }
    }

    /// Pauses before the next attempt, or gives the fault back if there is to be none.
    pub(crate) async fn after(&mut self, fault: Fault) -> Result<(), Fault> {
        if !fault.is_transient() {
            return Err(fault);
        }
        tracing::debug!(%fault, "trying again");
        self.pause().await.then_some(()).ok_or(fault)
    }

    /// Pauses, and tells whether there is time for another attempt.
    pub(crate) async fn pause(&mut self) -> bool {
        let paused = timeout_at(self.deadline, self.backoff.pause()).await;
        paused.is_ok() && Instant::now() < self.deadline
    }
}

/// Repeats `attempt` while it fails transiently, and starts none after `limit`.
pub(crate) async fn retry<T, Attempt>(
    limit: Duration,
    mut attempt: impl FnMut() -> Attempt,
) -> Result<T, Fault>
where
    Attempt: Future<Output = Result<T, Fault>>,
{
    let mut retry = Retry::within(limit);
    loop {
        match attempt().await {
            Ok(value) => return Ok(value),
            Err(fault) => retry.after(fault).await?,
        }
    }
}
