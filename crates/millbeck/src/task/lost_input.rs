//! A position that its partition no longer has, because retention has overtaken it.

use std::sync::Arc;

use millbeck_log::{Log, Offset, TopicPartition};

use crate::cursor::Cursor;
use crate::metrics::Monitor;
use crate::runtime::Deployment;
use crate::{Error, Result, Warning};

pub(super) struct LostInput {
    log: Arc<dyn Log>,
    /// Set if the gap may be skipped.
    monitor: Option<Arc<Monitor>>,
}

impl LostInput {
    pub(super) fn new(log: &Arc<dyn Log>, deployment: &Deployment) -> Self {
        Self {
            log: log.clone(),
            monitor: (deployment.settings.skips_lost_input).then(|| deployment.monitor.clone()),
        }
    }

    pub(super) fn open(&self, partition: TopicPartition, from: Offset) -> Result<Cursor> {
        Cursor::open(&*self.log, partition, from).or_else(|error| self.go_on_after(error))
    }

    /// A cursor beyond the gap, if that is what `error` is about and it may be skipped.
    #[cold]
    pub(super) fn go_on_after(&self, error: Error) -> Result<Cursor> {
        let Some((partition, position, kept)) = error.as_out_of_range() else {
            return Err(error);
        };
        let partition = partition.clone();
        if position > kept.end {
            return Err(Error::Setup(format!(
                "the position in {partition} is {position}, but it ends at {}, so it was cut short or \
                 made again; say where to go on with `millbeck offsets`",
                kept.end
            )));
        }
        let gap = position..kept.start;
        let Some(monitor) = &self.monitor else {
            return Err(Error::InputLost { partition, gap });
        };
        monitor.warn(Warning::InputSkipped {
            partition: partition.clone(),
            gap,
        });
        self.open(partition, kept.start)
    }
}
