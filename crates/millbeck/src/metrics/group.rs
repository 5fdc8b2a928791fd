//! The figures of an instance among others.

use metrics::{counter, gauge};
use millbeck_log::TaskId;

use super::Monitor;
use crate::Error;
use crate::runtime::Deployment;

impl Monitor {
    pub(crate) fn rebalanced(&self, instances: usize, active: usize, standby: usize) {
        let application = &*self.application;
        tracing::info!(application, instances, active, standby, "rebalanced");
        self.metrics().rebalances += 1;
        counter!("millbeck_rebalances_total", self.labels(&[])).increment(1);
        for (role, tasks) in [("active", active), ("standby", standby)] {
            gauge!("millbeck_tasks", self.labels(&[("role", &role)])).set(tasks as f64);
        }
    }

    pub(crate) fn tenure_lost(&self, cause: &Error) {
        let application = &*self.application;
        tracing::warn!(application, %cause, "dropping what is not committed, and joining again");
        self.metrics().rejoins += 1;
        counter!("millbeck_rejoins_total", self.labels(&[])).increment(1);
        gauge!("millbeck_tasks", self.labels(&[("role", &"active")])).set(0);
    }

    /// With none, it is no longer a standby.
    pub(crate) fn set_standby_lag(&self, task: TaskId, lag: Option<u64>) {
        let before = match lag {
            Some(lag) => self.metrics().standby_lag.insert(task, lag),
            None => self.metrics().standby_lag.remove(&task),
        };
        if before != lag {
            let labels = self.labels(&[("task", &task)]);
            gauge!("millbeck_standby_lag_records", labels).set(lag.unwrap_or(0) as f64);
        }
    }

    /// Clears the gauges of a task that has gone, so that no alert goes on firing for it here.
    pub(crate) fn forget_task(&self, deployment: &Deployment, task: TaskId) {
        self.set_standby_lag(task, None);
        self.set_time_held_by(task, None);
        if self.metrics().stream_time.remove(&task).is_some() {
            // Zero would look like a task that is decades behind.
            gauge!(
                "millbeck_stream_time_seconds",
                self.labels(&[("task", &task)])
            )
            .set(f64::NAN);
        }
        for (_, input) in deployment.inputs_of(task) {
            self.set_lag(&input, 0, 0);
            self.metrics().lag.remove(&input);
        }
        let graph = &deployment.topology.0;
        for &node in &graph.subtopologies[task.subtopology as usize] {
            for index in 0..graph.nodes[node].stores.len() {
                self.forget_store(graph.store_name((node, index)), task.partition);
            }
        }
    }

    fn forget_store(&self, store: String, partition: u32) {
        let labels = self.labels(&[("store", &store), ("partition", &partition)]);
        if self.metrics().stores.remove(&(store, partition)).is_some() {
            for name in [
                "keys",
                "cache_bytes",
                "disk_bytes",
                "restore_remaining_records",
            ] {
                gauge!(format!("millbeck_store_{name}"), labels.iter()).set(0);
            }
        }
    }
}
