//! What the workers of one running application share.

use std::sync::{Arc, MutexGuard, OnceLock, PoisonError, RwLock};

use millbeck_log::{Member, TaskId};

use super::group::{Roster, process_id};
use super::lifecycle::Lifecycle;
use super::{Deployment, Environment, Event};
use crate::failure::catching;
use crate::task::Standby;
use crate::{Error, Metrics, Result, Settings, Topology};

pub(crate) struct Instance {
    pub(crate) deployment: Deployment,
    pub(crate) roster: Arc<Roster>,
    pub(crate) lifecycle: Lifecycle,
    /// None once it has left. It is locked for writing while it leaves.
    member: RwLock<Option<Box<dyn Member>>>,
    failure: OnceLock<Error>,
}

impl Instance {
    /// Sets up the topics and starts to join the group, which fences this process's last run.
    pub(crate) fn join(
        environment: &Environment,
        topology: Topology,
        settings: Settings,
    ) -> Result<Arc<Self>> {
        settings.group.check()?;
        let deployment = Deployment::prepare(environment, topology, settings)?;
        let (settings, process_id) = (&deployment.settings, process_id(&*environment.disk)?);
        let roster = Arc::new(Roster::new(environment, &deployment, process_id)?);
        let member = (environment.log).join(&settings.group_spec(process_id), roster.clone())?;
        Ok(Arc::new(Self {
            lifecycle: Lifecycle::new(settings, deployment.monitor.clone(), roster.clone()),
            deployment,
            roster,
            member: RwLock::new(Some(member)),
            failure: OnceLock::new(),
        }))
    }

    pub(crate) fn id(&self) -> &str {
        &self.deployment.settings.application_id
    }

    pub(crate) fn metrics(&self) -> MutexGuard<'_, Metrics> {
        self.deployment.monitor.metrics()
    }

    pub(super) fn request_rebalance(&self) {
        if let Ok(Some(member)) = self.member.try_read().as_deref() {
            member.request_rebalance();
        }
    }

    /// Takes the sum of a task's changelog offsets, and its lag if its stores are open.
    pub(super) fn note_progress(&self, task: TaskId, progress: (u64, Option<u64>)) {
        if self.roster.note_progress(task, progress) {
            self.request_rebalance();
        }
    }

    pub(super) fn note_standby(&self, standby: &Standby) {
        let (offset, lag) = standby.progress();
        (self.deployment.monitor).set_standby_lag(standby.id, Some(lag));
        self.note_progress(standby.id, (offset, Some(lag)));
    }

    /// Hands its tasks to the others, and waits until they have been told. A static member only falls
    /// silent, so that its tasks wait for it.
    pub(crate) fn leave(&self) {
        let mut member = self.member.write().unwrap_or_else(PoisonError::into_inner);
        if let Some(member) = member.take()
            && self.deployment.settings.group.instance_id.is_none()
        {
            member.leave();
        }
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

    /// A processor or a custom store may panic as it is dropped, and the worker has other applications.
    pub(super) fn discard<T>(&self, task: T) {
        let dropped = catching(|| {
            drop(task);
            Ok(())
        });
        if let Err(cause) = dropped {
            self.fail(cause);
        }
    }
}
