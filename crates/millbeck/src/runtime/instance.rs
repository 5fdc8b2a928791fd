//! What the workers of one running application share.

use std::collections::BTreeMap;
use std::sync::{Arc, MutexGuard, OnceLock};

use millbeck_log::{Position, TaskId, TopicPartition, Writer};

use super::lifecycle::Lifecycle;
use super::{Deployment, Environment, Event};
use crate::{Error, Metrics, Result, Settings, Topology};

pub(crate) struct Instance {
    pub(crate) deployment: Deployment,
    pub(crate) member: Arc<dyn Writer>,
    /// The group's positions at the start.
    pub(crate) positions: BTreeMap<TopicPartition, Position>,
    pub(crate) lifecycle: Lifecycle,
    failure: OnceLock<Error>,
}

impl Instance {
    /// Sets up the topics and joins the group, which fences whoever had this id before.
    pub(crate) fn join(
        environment: &Environment,
        topology: Topology,
        settings: Settings,
    ) -> Result<Self> {
        let log = &*environment.log;
        let deployment = Deployment::prepare(environment, topology, settings)?;
        let id = &deployment.settings.application_id;
        let member = deployment.guarded_writer(log, log.writer(Some(id))?.into());
        let positions = log.positions(id)?;
        Ok(Self {
            lifecycle: Lifecycle::new(&deployment.settings, deployment.monitor.clone()),
            deployment,
            member,
            positions,
            failure: OnceLock::new(),
        })
    }

    /// The tasks that run in this process: those of the global stores, and its share of the group's.
    pub(crate) fn tasks(&self) -> Vec<TaskId> {
        let mut tasks = self.deployment.tasks();
        tasks.sort_by_key(|&task| !self.deployment.is_global(task));
        tasks
    }

    pub(crate) fn id(&self) -> &str {
        &self.deployment.settings.application_id
    }

    pub(crate) fn metrics(&self) -> MutexGuard<'_, Metrics> {
        self.deployment.monitor.metrics()
    }

    /// Stops the application on every worker. The first cause is the one that is reported.
    pub(crate) fn fail(&self, cause: Error) {
        tracing::error!(application = self.id(), %cause, "stopping");
        self.failure.get_or_init(|| Error::Stopped {
            application: self.id().to_owned(),
            cause: Box::new(cause),
        });
        self.lifecycle.note(Event::Failed);
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }
}
