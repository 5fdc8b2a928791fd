//! One input's attempts, and the waits between them.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{self, Poll, Wake, Waker};
use std::time::Duration;

use millbeck_state::BoxError;

use crate::failure::catching;
use crate::time::millis;
use crate::{CallError, Result};

/// How often the wait between two attempts doubles.
const MAX_DOUBLINGS: u32 = 6;

/// The inner error is the service's, and worth another attempt. The outer one, such as a panic, is not.
pub(crate) type Attempt<W> = Pin<Box<dyn Future<Output = Result<Result<W, BoxError>>> + Send>>;

/// What the last attempt came to.
pub(super) type Outcome<W> = Result<Result<W, CallError>>;

#[derive(Debug, Clone, Copy)]
pub(crate) struct CallRules {
    pub(crate) max_in_flight: usize,
    pub(crate) max_waiting: usize,
    pub(crate) timeout: Duration,
    pub(crate) retries: u32,
    pub(crate) backoff: Duration,
}

/// Turns a future's panic into an error, on whichever thread it is polled.
pub(crate) async fn caught<T>(work: impl Future<Output = T>) -> Result<T> {
    let mut work = pin!(work);
    let poll = |context: &mut task::Context<'_>| match catching(|| Ok(work.as_mut().poll(context)))
    {
        Ok(poll) => poll.map(Ok),
        Err(panic) => Poll::Ready(Err(panic)),
    };
    poll_fn(poll).await
}

/// Says which call has woken the task, so that the others are not polled.
struct Bell {
    has_rung: AtomicBool,
    task: Waker,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.has_rung.store(true, SeqCst);
        self.task.wake_by_ref();
    }
}

pub(super) struct Call<W> {
    /// Its input's.
    pub(super) number: u64,
    /// When the attempt times out, or with none when the next begins.
    pub(super) until_ms: i64,
    attempt: Option<Attempt<W>>,
    failures: u32,
    bell: Arc<Bell>,
}

impl<W> Call<W> {
    pub(super) fn new(number: u64, task: &Waker) -> Self {
        let (has_rung, task) = (AtomicBool::new(false), task.clone());
        Self {
            number,
            until_ms: i64::MIN,
            attempt: None,
            failures: 0,
            bell: Arc::new(Bell { has_rung, task }),
        }
    }

    /// Begins an attempt or looks at it, if that is due. Returns the outcome once there is to be no other.
    pub(super) fn advance(
        &mut self,
        rules: &CallRules,
        now_ms: i64,
        start: impl FnOnce() -> Result<Attempt<W>>,
    ) -> Result<Option<Outcome<W>>> {
        // So that a wall clock which is set back cannot prolong the wait.
        self.until_ms = self.until_ms.min(self.end_of_wait_ms(rules, now_ms));
        if self.attempt.is_none() && self.until_ms <= now_ms {
            self.attempt = Some(start()?);
            self.until_ms = self.end_of_wait_ms(rules, now_ms);
            self.bell.has_rung.store(true, SeqCst);
        }
        let Some(attempt) = &mut self.attempt else {
            return Ok(None);
        };
        // An answer that has come counts, even if the task was too busy to look in time.
        let mut polled = Poll::Pending;
        if self.bell.has_rung.swap(false, SeqCst) {
            let waker = Waker::from(self.bell.clone());
            polled = attempt
                .as_mut()
                .poll(&mut task::Context::from_waker(&waker));
        }
        let error = match polled {
            Poll::Pending if now_ms < self.until_ms => return Ok(None),
            Poll::Pending => CallError::TimedOut(rules.timeout),
            Poll::Ready(Ok(Err(cause))) => CallError::Failed(cause),
            Poll::Ready(Ok(Ok(value))) => return Ok(Some(Ok(Ok(value)))),
            Poll::Ready(Err(error)) => return Ok(Some(Err(error))),
        };
        if self.failures == rules.retries {
            return Ok(Some(Ok(Err(error))));
        }
        tracing::debug!(%error, "a call will be tried again");
        (self.attempt, self.failures) = (None, self.failures + 1);
        self.until_ms = self.end_of_wait_ms(rules, now_ms);
        Ok(None)
    }

    /// When the wait that it is in would end, if it began now.
    fn end_of_wait_ms(&self, rules: &CallRules, now_ms: i64) -> i64 {
        let doublings = self.failures.saturating_sub(1).min(MAX_DOUBLINGS);
        now_ms.saturating_add(millis(match self.attempt {
            Some(_) => rules.timeout,
            None => rules.backoff.saturating_mul(1 << doublings),
        }))
    }
}
