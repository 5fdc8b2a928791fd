//! What can be set for one application.

use std::sync::Arc;
use std::time::Duration;

/// When a stored table's updates reach the operators below it. Its rows end up the same either way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Emission {
    /// Once a commit, for each key that has changed. This is the default.
    Coalesced,
    /// At each update.
    EveryUpdate,
}

/// An application's id and options. A plain id is one with the defaults.
#[derive(Debug, Clone)]
pub struct Settings {
    pub(crate) application_id: Arc<str>,
    pub(crate) commit_interval: Duration,
    pub(crate) emission: Emission,
    pub(crate) idle_writer_delay: Duration,
}

impl Settings {
    /// The id names the application's positions and internal topics. Starting it again under the same
    /// id goes on from its last commit.
    pub fn new(application_id: &str) -> Self {
        Self {
            application_id: application_id.into(),
            commit_interval: Duration::from_millis(100),
            emission: Emission::Coalesced,
            idle_writer_delay: Duration::from_secs(1),
        }
    }

    /// The longest that work waits for its commit to begin; 100 ms by default. A commit comes sooner
    /// when the input is drained or memory is short.
    pub fn commit_interval(self, commit_interval: Duration) -> Self {
        Self {
            commit_interval,
            ..self
        }
    }

    /// Sets when tables emit.
    pub fn emission(self, emission: Emission) -> Self {
        Self { emission, ..self }
    }

    /// How long an idle writer of a shuffle goes on holding time back, in case its input is about to
    /// grow; a second by default. Zero is safe if every producer commits its records in time order
    /// across all partitions, as one [`Producer`](crate::Producer) does.
    pub fn idle_writer_delay(self, idle_writer_delay: Duration) -> Self {
        Self {
            idle_writer_delay,
            ..self
        }
    }
}

impl From<&str> for Settings {
    fn from(application_id: &str) -> Self {
        Self::new(application_id)
    }
}
