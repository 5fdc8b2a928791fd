//! All that an instance does on the log before it joins its group.
//!
//! Other instances may be running, or doing the same at this moment. So each step can be repeated,
//! and on a remote log none commits a position: only a task's owner may.

use std::hash::{BuildHasher, RandomState};

use millbeck_log::Transaction;

use super::last_run::Edit;
use super::{Deployment, Environment, foreign, local_stores};
use crate::{Result, Settings, Topology};

impl Deployment {
    /// Checks a topology against what the log has under its id, and makes its internal topics.
    pub(crate) fn prepare(
        environment: &Environment,
        topology: Topology,
        settings: Settings,
    ) -> Result<Self> {
        let (log, id) = (&*environment.log, settings.application_id.clone());
        foreign::refuse_kafka_streams(log, &id)?;
        let mut edit = Edit::check(log, &id, &topology.0)?;
        let mut deployment = Self::new(environment, topology, settings)?;
        deployment.check_that_state_has_positions(log)?;
        edit.delete_unused(log, &id)?;
        local_stores::keep_only(&*environment.disk, &id, deployment.changelogs.values())?;

        let (now_ms, mut transaction) = (environment.clock.now_ms(), Transaction::default());
        let opening = deployment.opening_positions(log, now_ms)?;
        edit.record(log, &deployment, &opening, &mut transaction, now_ms)?;
        let writer = if log.is_remote() {
            deployment.opening = opening.into_iter().collect();
            // It begins with the id, so that an ACL for the tasks' transactions covers it.
            format!("{id}-setup-{:x}", RandomState::new().hash_one(now_ms))
        } else {
            // The members of a running group have done this, and may be committing.
            if log.member_count(&id)? == 0 {
                transaction.positions = opening;
            }
            id.to_string()
        };
        if !transaction.positions.is_empty() || !transaction.batches.is_empty() {
            log.writer(Some(&writer))?.commit(transaction).wait()?;
        }
        tracing::info!(application = &*id, guarantee = ?deployment.settings.guarantee, "starting");
        Ok(deployment)
    }
}
