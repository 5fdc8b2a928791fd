//! Where an application's figures are kept and published. Nothing here is called for each record.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, UNIX_EPOCH};

use metrics::{Label, counter, gauge, histogram};
use millbeck_log::{Offset, TaskId, TopicPartition};

use super::{DropReason, Metrics, RestoreListener, Tally, Warning};
use crate::committer::lock;
use crate::runtime::Callback;
use crate::{Settings, State};

pub(crate) struct Monitor {
    pub(crate) application: Arc<str>,
    metrics: Mutex<Metrics>,
    /// The last position reported in each input.
    positions: Mutex<BTreeMap<TopicPartition, Offset>>,
    pub(super) restore_listener: Option<Callback<RestoreListener>>,
}

impl Monitor {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self {
            application: settings.application_id.clone(),
            metrics: Mutex::default(),
            positions: Mutex::default(),
            restore_listener: settings.restore_listener.clone(),
        }
    }

    pub(crate) fn metrics(&self) -> MutexGuard<'_, Metrics> {
        self.metrics.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The application's label, and then these.
    pub(super) fn labels(&self, others: &[(&'static str, &dyn ToString)]) -> Vec<Label> {
        let others = others
            .iter()
            .map(|(name, value)| Label::new(*name, value.to_string()));
        std::iter::once(Label::new("application", self.application.clone()))
            .chain(others)
            .collect()
    }

    pub(crate) fn state_changed(&self, old: State, new: State) {
        tracing::debug!(application = &*self.application, %old, %new, "changing state");
        self.set_state(old, false);
        self.set_state(new, true);
    }

    pub(crate) fn set_state(&self, state: State, is_present: bool) {
        gauge!("millbeck_state", self.labels(&[("state", &state)])).set(u8::from(is_present));
    }

    pub(crate) fn warn(&self, warning: Warning) {
        tracing::warn!(application = &*self.application, "{warning}");
        counter!("millbeck_warnings_total", self.labels(&[])).increment(1);
        self.metrics().warnings.push(warning);
    }

    pub(crate) fn commit_landed(&self, elapsed_ms: i64) {
        let elapsed = self.metrics().commit_latency.record(elapsed_ms);
        histogram!("millbeck_commit_latency_seconds", self.labels(&[])).record(elapsed);
    }

    /// Adds what one task did for a commit that has just landed.
    pub(crate) fn add(&self, tally: Tally, now_ms: i64) {
        let mut metrics = self.metrics();
        metrics.records_in += tally.records_in;
        counter!("millbeck_records_in_total", self.labels(&[])).increment(tally.records_in);
        metrics.records_out += tally.records_out;
        counter!("millbeck_records_out_total", self.labels(&[])).increment(tally.records_out);
        metrics.records_restored += tally.records_restored;
        metrics.dead_letters += tally.dead_letters;
        counter!("millbeck_dead_letters_total", self.labels(&[])).increment(tally.dead_letters);
        let since_1970 = Duration::from_millis(now_ms.max(0).unsigned_abs());
        metrics.last_commit = UNIX_EPOCH.checked_add(since_1970);
        gauge!("millbeck_last_commit_timestamp_seconds", self.labels(&[])).set(since_1970);
        metrics.first_skipped = metrics.first_skipped.take().or(tally.first_skipped);
        for reason in DropReason::ALL {
            let count = tally.dropped[reason as usize];
            if count > 0 {
                *metrics.dropped.entry(reason).or_default() += count;
                counter!(
                    "millbeck_records_dropped_total",
                    self.labels(&[("reason", &reason)])
                )
                .increment(count);
            }
        }
        if let Some(timestamp) = tally.first_timestamp {
            let age = metrics
                .end_to_end_latency
                .record(now_ms.saturating_sub(timestamp));
            histogram!("millbeck_end_to_end_latency_seconds", self.labels(&[])).record(age);
        }
    }

    pub(crate) fn set_lag(&self, input: &TopicPartition, committed: Offset, end: Offset) {
        // An end that was asked for on an errand may arrive after a later commit has been reported.
        let mut positions = lock(&self.positions);
        let latest = positions.entry(input.clone()).or_insert(committed);
        *latest = committed.max(*latest);
        let lag = end.saturating_sub(*latest).max(0).unsigned_abs();
        self.metrics().lag.insert(input.clone(), lag);
        let labels = self.labels(&[("topic", &input.topic), ("partition", &input.partition)]);
        gauge!("millbeck_lag_records", labels).set(lag as f64);
    }

    pub(crate) fn set_stream_time(&self, task: TaskId, time_ms: i64) {
        self.metrics().stream_time.insert(task, time_ms);
        let labels = self.labels(&[("task", &task)]);
        gauge!("millbeck_stream_time_seconds", labels).set(time_ms as f64 / 1000.0);
    }

    pub(crate) fn set_time_held_by(&self, task: TaskId, writer: Option<String>) {
        let before = match &writer {
            Some(writer) => self.metrics().time_held_by.insert(task, writer.clone()),
            None => self.metrics().time_held_by.remove(&task),
        };
        for (writer, value) in [(before, 0), (writer, 1)] {
            if let Some(writer) = writer {
                gauge!(
                    "millbeck_time_held",
                    self.labels(&[("task", &task), ("writer", &writer)])
                )
                .set(value);
            }
        }
    }
}
