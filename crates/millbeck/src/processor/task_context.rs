//! What processors and custom stores alike can know of where they run.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use millbeck_log::TaskId;

use crate::metrics::Monitor;
use crate::runtime::{Deployment, Files};
use crate::topology::NodeId;
use crate::{Metrics, Result};

/// The application and the task, as one processor or [custom store](crate::CustomStore::init) sees them.
///
/// A [`ProcessorContext`](crate::ProcessorContext) dereferences to it.
pub struct TaskContext {
    task: TaskId,
    application_id: Arc<str>,
    properties: BTreeMap<String, String>,
    files: Files,
    monitor: Arc<Monitor>,
}

impl TaskContext {
    pub(crate) fn new(deployment: &Deployment, node: NodeId, task: TaskId) -> Self {
        // Not by the task's id, which an edit of the topology can give to other operators.
        let store = deployment.topology.0.store_name((node, 0));
        let partition = deployment.name_on_disk((node, 0), task.partition);
        Self {
            task,
            application_id: deployment.settings.application_id.clone(),
            properties: deployment.settings.as_properties(),
            files: deployment.files.of(&store).of(&partition),
            monitor: deployment.monitor.clone(),
        }
    }

    /// The task that this runs in.
    pub fn task_id(&self) -> TaskId {
        self.task
    }

    /// The id that the application was started under.
    pub fn application_id(&self) -> &str {
        &self.application_id
    }

    /// Each key of the application's [properties file](crate::Properties) and each
    /// [`Settings::property`](crate::Settings::property). `application.id`, `commit.interval.ms`,
    /// `max.task.idle.ms` and `processing.guarantee` are always there, with the values in force.
    pub fn properties(&self) -> &BTreeMap<String, String> {
        &self.properties
    }

    /// Makes a directory for the files of this processor or store in this task, or finds that of an
    /// earlier run. Under a [`TestDriver`](crate::TestDriver) there is none.
    ///
    /// The files take no part in commits, and go when the application is cleaned up or deleted.
    pub fn state_directory(&self) -> Result<Option<&Path>> {
        self.files.make()
    }

    /// A copy of the whole application's figures, as of its last commit.
    pub fn metrics(&self) -> Metrics {
        self.monitor.metrics().clone()
    }
}
