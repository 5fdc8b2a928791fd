//! What can be set for one application.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::group::GroupSettings;
use super::lifecycle::StateListener;
use super::{Callback, State};
use crate::failure::Policies;
use crate::metrics::{Restore, RestoreListener};
use crate::time::{TimeSettings, millis};
use crate::{StartAt, TimePolicy};

/// The least that an application needs to be promised about a crash.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Guarantee {
    /// Each record counts once, in the state and in the output. This is the default.
    ExactlyOnce,
    /// A record may count twice. On Kafka, tasks then commit without transactions. Commits to the
    /// embedded log are atomic anyway, so there this is exactly once too, and no faster.
    AtLeastOnce,
}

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
    pub(crate) start_at: StartAt,
    pub(crate) guarantee: Guarantee,
    pub(crate) max_task_idle: Option<Duration>,
    pub(crate) max_coalesced_bytes: Option<usize>,
    pub(crate) topic_config: BTreeMap<String, String>,
    pub(crate) replication_factor: Option<u16>,
    pub(crate) skips_lost_input: bool,
    pub(crate) state_listener: Option<Callback<StateListener>>,
    pub(crate) restore_listener: Option<Callback<RestoreListener>>,
    pub(super) group: GroupSettings,
    pub(crate) policies: Policies,
    pub(crate) time_policy: TimePolicy,
    pub(crate) time: TimeSettings,
    /// The `bootstrap.servers` of a properties file, which a start on another log warns of.
    pub(crate) ignored_servers: Option<String>,
    properties: Undisclosed,
}

/// Properties, among which there may be passwords.
#[derive(Clone, Default)]
struct Undisclosed(BTreeMap<String, String>);

impl std::fmt::Debug for Undisclosed {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("..")
    }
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
            start_at: StartAt::default(),
            guarantee: Guarantee::ExactlyOnce,
            max_task_idle: Some(Duration::ZERO),
            max_coalesced_bytes: None,
            topic_config: BTreeMap::new(),
            replication_factor: None,
            skips_lost_input: false,
            state_listener: None,
            restore_listener: None,
            group: GroupSettings::default(),
            policies: Policies::default(),
            time_policy: TimePolicy::Fail,
            time: TimeSettings::default(),
            ignored_servers: None,
            properties: Undisclosed::default(),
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

    /// Sets the [`TimePolicy`] of the sources that have none of their own.
    pub fn time_policy(self, time_policy: TimePolicy) -> Self {
        Self {
            time_policy,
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

    /// Sets where reading begins the first time, for the sources that do not say.
    pub fn start_at(self, start_at: StartAt) -> Self {
        Self { start_at, ..self }
    }

    /// Sets what is promised about a crash.
    pub fn guarantee(self, guarantee: Guarantee) -> Self {
        Self { guarantee, ..self }
    }

    /// How long a task with several inputs waits for one that has run dry, in case its next record is
    /// older than the others'. It waits once each time that an input runs dry, by the wall clock.
    ///
    /// The default is zero: all that is in the log is merged in time order, and no producer is waited
    /// for. With `None`, not even a fetch is.
    pub fn max_task_idle(self, max_task_idle: Option<Duration>) -> Self {
        Self {
            max_task_idle,
            ..self
        }
    }

    /// Brings a commit forward, and so the tables' updates, once changed rows take this much memory.
    /// Zero is [`Emission::EveryUpdate`]. By default only the runtime's memory budget limits them.
    pub fn max_coalesced_bytes(self, bytes: usize) -> Self {
        match bytes {
            0 => self.emission(Emission::EveryUpdate),
            _ => Self {
                max_coalesced_bytes: Some(bytes),
                ..self
            },
        }
    }

    /// Lets it go on, with a [warning](crate::Warning::InputSkipped), when retention has deleted input
    /// that it had yet to read. By default it [stops](crate::Error::InputLost).
    pub fn skip_lost_input(self, skips_lost_input: bool) -> Self {
        Self {
            skips_lost_input,
            ..self
        }
    }

    /// How many brokers keep the internal topics that are made from now on, if not the cluster's default.
    pub fn replication_factor(self, copies: u16) -> Self {
        Self {
            replication_factor: Some(copies),
            ..self
        }
    }

    /// Gives a setting to the internal topics that are made from now on. The embedded log passes over
    /// those that are a broker's business.
    ///
    /// `cleanup.policy`, `retention.ms`, `retention.bytes` and `message.timestamp.type` are refused at
    /// the start, since they could lose state or records that are yet to be read.
    pub fn topic_config(mut self, key: &str, value: impl ToString) -> Self {
        self.topic_config.insert(key.to_owned(), value.to_string());
        self
    }

    /// Gives processors and custom stores a value to [read](crate::TaskContext::properties). It has no
    /// other effect.
    pub fn property(mut self, key: &str, value: impl ToString) -> Self {
        self.properties.0.insert(key.to_owned(), value.to_string());
        self
    }

    pub(crate) fn as_properties(&self) -> BTreeMap<String, String> {
        let guarantee = match self.guarantee {
            Guarantee::ExactlyOnce => "exactly_once_v2",
            Guarantee::AtLeastOnce => "at_least_once",
        };
        let in_force = [
            ("application.id", self.application_id.to_string()),
            (
                "commit.interval.ms",
                millis(self.commit_interval).to_string(),
            ),
            (
                "max.task.idle.ms",
                self.max_task_idle.map_or(-1, millis).to_string(),
            ),
            ("processing.guarantee", guarantee.to_owned()),
        ];
        let mut properties = self.properties.0.clone();
        properties.extend(in_force.map(|(key, value)| (key.to_owned(), value)));
        properties
    }

    /// Calls `listener` with the old and the new state at each change, in order.
    ///
    /// It may run on a worker, so it must be quick, and [cannot wait](crate::Error::OnWorker) for an
    /// application. It may drop one.
    pub fn on_state_change(self, listener: impl Fn(State, State) + Send + Sync + 'static) -> Self {
        Self {
            state_listener: Some(Callback(Arc::new(listener))),
            ..self
        }
    }

    /// Calls `listener` as each partition of each store is brought up to date: at the start, after each
    /// fetch, and at the end. The rules of [`on_state_change`](Self::on_state_change) apply.
    pub fn on_restore(self, listener: impl Fn(&Restore) + Send + Sync + 'static) -> Self {
        Self {
            restore_listener: Some(Callback(Arc::new(listener))),
            ..self
        }
    }
}

impl From<&str> for Settings {
    fn from(application_id: &str) -> Self {
        Self::new(application_id)
    }
}
