//! Whether a task waits for an input that has no record at hand.

use std::time::Duration;

use crate::time::millis;

#[derive(Clone, Copy)]
pub(super) struct Patience {
    /// How long a producer is waited for.
    idle_ms: i64,
    wait: Wait,
}

#[derive(Clone, Copy)]
enum Wait {
    Never,
    /// Only for records that are in the log.
    ForFetch,
    /// For a producer too. The wait has no end until the input is seen to be dry.
    ForProducer {
        until_ms: Option<i64>,
    },
}

impl Patience {
    pub(super) fn new(max_task_idle: Option<Duration>) -> Self {
        let idle_ms = max_task_idle.map(millis);
        let wait = match idle_ms {
            None => Wait::Never,
            Some(0) => Wait::ForFetch,
            Some(_) => Wait::ForProducer { until_ms: None },
        };
        Self {
            idle_ms: idle_ms.unwrap_or(0),
            wait,
        }
    }

    #[inline]
    pub(super) fn waits(&self, is_caught_up: bool) -> bool {
        match self.wait {
            Wait::Never => false,
            Wait::ForFetch => !is_caught_up,
            Wait::ForProducer { .. } => true,
        }
    }

    /// An input that stays dry costs one wait, and not one for each record of the others.
    pub(super) fn keep_time(&mut self, is_dry: bool, now_ms: i64) {
        self.wait = match self.wait {
            _ if self.idle_ms == 0 => return,
            _ if !is_dry => Wait::ForProducer { until_ms: None },
            Wait::ForProducer { until_ms } => {
                // The lesser, so that a wall clock which is set back cannot prolong the wait.
                let until_ms = until_ms
                    .unwrap_or(i64::MAX)
                    .min(now_ms.saturating_add(self.idle_ms));
                match now_ms < until_ms {
                    true => Wait::ForProducer {
                        until_ms: Some(until_ms),
                    },
                    false => Wait::ForFetch,
                }
            }
            over => over,
        };
    }

    pub(super) fn deadline_ms(&self) -> Option<i64> {
        match self.wait {
            Wait::ForProducer { until_ms } => until_ms,
            Wait::Never | Wait::ForFetch => None,
        }
    }
}
