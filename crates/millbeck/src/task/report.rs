//! What a task tells its application's monitor.

use std::task::Waker;

use millbeck_log::{Offset, TopicPartition};

use super::Task;
use crate::Result;
use crate::metrics::Tally;

impl Task {
    /// Reports a commit that has just landed, and how things stand after it.
    pub(crate) fn report(&mut self, tally: Tally, now_ms: i64) {
        self.monitor.add(tally, now_ms);
        self.monitor
            .set_time_held_by(self.id, self.holdback.held_by(self.time()));
        self.report_time();
        for input in &self.inputs.0 {
            if let Some(end) = input.cursor.end() {
                self.monitor
                    .set_lag(&input.cursor.partition, input.sealed_position, end);
            }
        }
        self.report_stores();
    }

    pub(super) fn report_time(&self) {
        if self.time() > i64::MIN {
            self.monitor.set_stream_time(self.id, self.time());
        }
    }

    pub(crate) fn committed_positions(&self) -> Vec<(TopicPartition, Offset)> {
        let inputs = self.inputs.0.iter();
        inputs
            .map(|input| (input.cursor.partition.clone(), input.committed_position))
            .collect()
    }

    /// The sum of the changelog offsets that its stores have reached, and of those left to restore.
    pub(crate) fn changelog_progress(&self) -> (u64, Option<u64>) {
        let (offset, lag) = super::replay::sum_progress(self.stores.iter().map(|store| &**store));
        (offset, Some(lag))
    }

    pub(crate) fn report_stores(&mut self) {
        for kept in self.kept() {
            kept.meter.measure(&mut *kept.store.borrow_mut());
        }
    }

    /// Asks the log for the ends of its inputs, for when it is not fetching.
    pub(crate) fn measure_lag(&self) -> Result<()> {
        if let Some(errand) = self.lag_errand.take() {
            let Some(outcome) = errand.poll() else {
                self.lag_errand.set(Some(errand));
                return Ok(());
            };
            match outcome {
                Err(cause) if cause.is_outage() => tracing::warn!(%cause, "cannot measure the lag"),
                outcome => outcome?,
            }
        }
        let (log, monitor) = (self.environment.log.clone(), self.monitor.clone());
        let inputs = self.committed_positions();
        let errand = self.environment.errand(Waker::noop(), move || {
            for (partition, position) in inputs {
                monitor.set_lag(&partition, position, log.offsets(&partition)?.end);
            }
            Ok(())
        });
        self.lag_errand.set(Some(errand));
        Ok(())
    }
}
