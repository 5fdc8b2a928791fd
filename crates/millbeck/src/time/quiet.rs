//! Measuring for how long a task has had nothing to read.
//!
//! A reader that is cut off from its log sees no records either. So time counts as quiet only once
//! the log has confirmed that the inputs have not grown, and it is asked all along: producers were cut
//! off too, and what they send when an outage ends must not be late.

use std::task::Waker;
use std::time::Duration;

use millbeck_log::Log;

use super::{Origin, millis};
use crate::Result;
use crate::runtime::{Environment, Errand};

/// The log is asked as often as the timeout, within these bounds. Each answer may cost a commit.
const CHECK_INTERVAL_MS: (i64, i64) = (100, 1000);
/// An answer that took longer has waited out an outage.
const SLOW_ANSWER_MS: i64 = 2000;

/// How far a task's writers let time go without their records.
pub(crate) struct Leeway {
    /// They have all come this far.
    pub(crate) reached: i64,
    /// It may go this far for as long as `origins` have not grown.
    pub(crate) while_idle: i64,
    pub(crate) origins: Vec<Origin>,
}

/// A spell of quiet that has outlasted the timeout.
pub(crate) struct Lull {
    /// How much of it has passed since the last report, or since it began.
    pub(crate) passed_ms: i64,
    /// No clock may be moved past this.
    pub(crate) limit: i64,
}

/// The time since a task last read a record.
pub(crate) struct Spell {
    timeout_ms: i64,
    began_ms: i64,
    reported_ms: i64,
    /// When the log was last asked.
    asked_ms: i64,
    /// Its answer: the limit for the clocks, unless an input has grown.
    check: Option<Errand<Option<i64>>>,
}

impl Spell {
    pub(crate) fn begin(timeout: Duration, now_ms: i64) -> Self {
        Self {
            timeout_ms: millis(timeout),
            began_ms: now_ms,
            reported_ms: now_ms,
            asked_ms: now_ms,
            check: None,
        }
    }

    /// When the log is to be asked next.
    pub(crate) fn deadline_ms(&self) -> Option<i64> {
        let interval_ms = (self.timeout_ms).clamp(CHECK_INTERVAL_MS.0, CHECK_INTERVAL_MS.1);
        // On a grid, so that a worker's quiet tasks share their commits.
        let next_ms = (self.asked_ms.div_euclid(interval_ms) + 1).saturating_mul(interval_ms);
        let timeout_ms = self.began_ms.saturating_add(self.timeout_ms);
        self.check
            .is_none()
            .then(|| match timeout_ms > self.asked_ms {
                true => next_ms.min(timeout_ms),
                false => next_ms,
            })
    }

    /// Asks the log when that is due, about the task's inputs and writers as `standing` gives them.
    pub(crate) fn poll(
        &mut self,
        environment: &Environment,
        now_ms: i64,
        waker: &Waker,
        standing: impl FnOnce() -> (Vec<Origin>, Leeway),
    ) -> Result<Option<Lull>> {
        if now_ms < self.asked_ms {
            // The wall clock has been set back.
            self.begin_again(now_ms);
        }
        if self.deadline_ms().is_some_and(|due_ms| due_ms <= now_ms) {
            let (log, (inputs, leeway)) = (environment.log.clone(), standing());
            let check = move || confirm(&*log, &inputs, &leeway);
            (self.asked_ms, self.check) = (now_ms, Some(environment.errand(waker, check)));
        }
        let Some(answer) = self.check.as_ref().and_then(Errand::poll) else {
            return Ok(None);
        };
        self.check = None;
        let limit = match answer {
            Err(cause) if cause.is_outage() => {
                tracing::warn!(%cause, "cannot tell whether the input is quiet");
                None
            }
            answer => answer?,
        };
        let Some(limit) = limit.filter(|_| now_ms - self.asked_ms <= SLOW_ANSWER_MS) else {
            self.begin_again(now_ms);
            return Ok(None);
        };
        if self.asked_ms - self.began_ms < self.timeout_ms {
            return Ok(None);
        }
        let passed_ms = self.asked_ms - std::mem::replace(&mut self.reported_ms, self.asked_ms);
        Ok(Some(Lull { passed_ms, limit }))
    }

    fn begin_again(&mut self, now_ms: i64) {
        (self.began_ms, self.reported_ms, self.asked_ms) = (now_ms, now_ms, now_ms);
        self.check = None;
    }
}

fn confirm(log: &dyn Log, inputs: &[Origin], leeway: &Leeway) -> Result<Option<i64>> {
    if !Origin::are_unchanged(inputs, log)? {
        return Ok(None);
    }
    Ok(Some(match Origin::are_unchanged(&leeway.origins, log)? {
        true => leeway.while_idle,
        false => leeway.reached,
    }))
}
