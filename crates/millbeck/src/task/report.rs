//! What a task tells its application's monitor.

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
        for input in &self.inputs.0 {
            if let Some(end) = input.cursor.end() {
                self.monitor
                    .set_lag(&input.cursor.partition, input.sealed_position, end);
            }
        }
        self.report_stores();
    }

    pub(crate) fn committed_positions(&self) -> Vec<(TopicPartition, Offset)> {
        let inputs = self.inputs.0.iter();
        inputs
            .map(|input| (input.cursor.partition.clone(), input.committed_position))
            .collect()
    }

    pub(crate) fn report_stores(&mut self) {
        for kept in self.kept() {
            kept.meter.measure(&mut *kept.store.borrow_mut());
        }
    }

    /// Asks the log for the ends of its inputs, for when it is not fetching.
    pub(crate) fn measure_lag(&self) -> Result<()> {
        for input in &self.inputs.0 {
            let partition = &input.cursor.partition;
            let end = self.environment.log.offsets(partition)?.end;
            self.monitor.set_lag(partition, input.sealed_position, end);
        }
        Ok(())
    }
}
