//! Time across a shuffle.
//!
//! During a backlog one writer of a shuffle runs ahead of the others. If its records moved the
//! reader's clocks, the others' records would be dropped as late, although every input was in order.
//! So each writer records [marks](mark) of how far it has come, in the transactions that carry its
//! records, and a reader [holds](holdback) its clocks to the least of them.
//!
//! With an idle timeout, time also goes on while the input is [quiet].

mod announcer;
mod holdback;
mod mark;
mod quiet;
mod settings;

use std::time::Duration;

pub(crate) use announcer::Announcer;
pub(crate) use holdback::{Holdback, Reached};
pub(crate) use mark::{Holding, Origin, Progress, is_marks_topic, marks_topic};
pub(crate) use quiet::{Leeway, Lull, Spell};
pub(crate) use settings::TimeSettings;

/// Whole milliseconds, saturating.
pub(crate) fn millis(duration: Duration) -> i64 {
    i64::try_from(duration.as_millis()).unwrap_or(i64::MAX)
}
