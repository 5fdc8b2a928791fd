//! What can be set about an application's instances.

use std::collections::BTreeMap;
use std::time::Duration;

use millbeck_log::GroupSpec;

use super::assignor::Policy;
use crate::{Error, Guarantee, Result, Settings};

#[derive(Debug, Clone)]
pub(crate) struct GroupSettings {
    pub(super) policy: Policy,
    session_timeout: Duration,
    heartbeat_interval: Duration,
    pub(crate) instance_id: Option<String>,
    pub(super) server: Option<String>,
    pub(super) tags: BTreeMap<String, String>,
    pub(super) cleanup_delay: Duration,
}

impl Default for GroupSettings {
    fn default() -> Self {
        Self {
            policy: Policy {
                standbys: 0,
                max_warmups: 2,
                acceptable_lag: 10_000,
            },
            session_timeout: GroupSpec::SESSION_TIMEOUT,
            heartbeat_interval: GroupSpec::HEARTBEAT_INTERVAL,
            instance_id: None,
            server: None,
            tags: BTreeMap::new(),
            cleanup_delay: Duration::from_secs(600),
        }
    }
}

/// How the instances of an application share its tasks.
impl Settings {
    /// How many other instances keep a copy of each task's stores, ready to take over; none by default.
    pub fn standby_replicas(mut self, replicas: u32) -> Self {
        self.group.policy.standbys = replicas as usize;
        self
    }

    /// How many further copies may be catching up at once, in the whole group, so that their tasks can
    /// move; two by default. It cannot be zero.
    pub fn max_warmup_replicas(mut self, replicas: u32) -> Self {
        self.group.policy.max_warmups = replicas as usize;
        self
    }

    /// How many changelog records a copy may be behind and still be handed its task; 10,000 by default.
    pub fn acceptable_recovery_lag(mut self, records: u64) -> Self {
        self.group.policy.acceptable_lag = records;
        self
    }

    /// How long an instance may go unheard before its tasks are given to others; ten seconds by default.
    pub fn session_timeout(mut self, timeout: Duration) -> Self {
        self.group.session_timeout = timeout;
        self
    }

    /// How often an instance is heard from, and so how soon it learns that a task is to be its own;
    /// 300 ms by default.
    pub fn heartbeat_interval(mut self, interval: Duration) -> Self {
        self.group.heartbeat_interval = interval;
        self
    }

    /// Makes this instance static: it keeps its tasks when it closes, and has them back if it starts
    /// again within the [session timeout](Self::session_timeout). No two instances may have one id.
    pub fn instance_id(mut self, id: impl Into<String>) -> Self {
        self.group.instance_id = Some(id.into());
        self
    }

    /// Where this instance answers queries, such as `host:port`. The others are
    /// [told](crate::Application::locate), and nothing else is done with it.
    pub fn application_server(mut self, address: impl Into<String>) -> Self {
        self.group.server = Some(address.into());
        self
    }

    /// Says where this instance is, such as `("zone", "eu-1a")`. A task's copies are spread over
    /// different values of each tag.
    pub fn rack_tag(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.group.tags.insert(key.into(), value.into());
        self
    }

    /// How long the disk keeps the stores of a task that has gone to another instance, in case it comes
    /// back; ten minutes by default.
    pub fn state_cleanup_delay(mut self, delay: Duration) -> Self {
        self.group.cleanup_delay = delay;
        self
    }

    pub(crate) fn group_spec(&self, process_id: u128) -> GroupSpec {
        let mut spec = GroupSpec::new(&*self.application_id, process_id);
        spec.instance_id.clone_from(&self.group.instance_id);
        spec.session_timeout = self.group.session_timeout;
        spec.heartbeat_interval = self.group.heartbeat_interval;
        spec.exactly_once = self.guarantee == Guarantee::ExactlyOnce;
        spec
    }
}

impl GroupSettings {
    pub(crate) fn check(&self) -> Result<()> {
        let (heartbeat, session) = (self.heartbeat_interval, self.session_timeout);
        let problem = if self.policy.max_warmups == 0 {
            "`max.warmup.replicas` is 0, so no task with state could ever move".to_owned()
        } else if heartbeat.is_zero() || heartbeat >= session {
            format!(
                "the heartbeat interval, {heartbeat:?}, must be above zero and below the session \
                 timeout, {session:?}"
            )
        } else if self.instance_id.as_deref() == Some("") {
            "`group.instance.id` is empty".to_owned()
        } else {
            return Ok(());
        };
        Err(Error::Setup(problem))
    }
}
