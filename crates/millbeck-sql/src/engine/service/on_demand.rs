//! Stores for the tables that no running query keeps.
//!
//! The first pull query on such a table starts a copy of all its partitions on the server that was
//! asked. The copy then follows the topic, until the table changes hands or the server stops.

use std::sync::Arc;
use std::time::{Duration, Instant};

use millbeck::Application;
use millbeck::log::{Offset, TopicPartition};

use super::query::Counted;
use super::{Result, Service};
use crate::SqlError;
use crate::build::StoredTable;
use crate::catalog::Source;
use crate::engine::RowSink;
use crate::syntax::quote_name;

/// How long a copy that is behind may read nothing.
const STALL: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

impl Service {
    /// A copy of `source` with every row that was committed before this call.
    pub(super) fn caught_up_copy(
        &self,
        source: &Arc<Source>,
        mut sink: &mut Counted<'_>,
    ) -> Result<(Arc<Application>, StoredTable)> {
        let ends = self.ends(&source.topic).map_err(SqlError::runtime)?;
        let (application, table) = self.copy_of(source)?;
        let (mut least_lag, mut last_progress) = (Offset::MAX, Instant::now());
        let mut pause = Duration::from_millis(1);
        loop {
            application.check().map_err(SqlError::runtime)?;
            // There is no position while its tasks are starting.
            let lag = table.position(&application).map(|position| {
                let lag = |(partition, end): &(TopicPartition, Offset)| {
                    (end - position.get(partition).unwrap_or(&0)).max(0)
                };
                ends.iter().map(lag).sum::<Offset>()
            });
            match lag {
                Ok(0) => return Ok((application, table)),
                Ok(lag) if lag < least_lag => (least_lag, last_progress) = (lag, Instant::now()),
                _ if last_progress.elapsed() < STALL => {}
                stalled => {
                    return Err(SqlError::runtime(format_args!(
                        "the copy of {} is {} offsets behind its topic, and is not catching up",
                        quote_name(&source.name),
                        stalled?
                    )));
                }
            }
            // So that a long wait ends when its client has gone.
            if pause == LONGEST_PAUSE {
                sink.flush().map_err(SqlError::runtime)?;
            }
            std::thread::sleep(pause);
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// Where each partition ends that has any records.
    fn ends(&self, topic: &str) -> millbeck::Result<Vec<(TopicPartition, Offset)>> {
        let mut ends = Vec::new();
        for number in 0..self.log().topic(topic)?.map_or(0, |info| info.partitions) {
            let partition = TopicPartition::new(topic, number);
            let offsets = self.log().offsets(&partition)?;
            ends.extend((!offsets.is_empty()).then_some((partition, offsets.end)));
        }
        Ok(ends)
    }

    fn copy_of(&self, source: &Arc<Source>) -> Result<(Arc<Application>, StoredTable)> {
        self.keep(|keeper| {
            let (queries, session) = (&mut keeper.engine.queries, &keeper.engine.session);
            let name = quote_name(&source.name);
            let now = session.catalog.source(&source.name);
            if !now.is_some_and(|now| Arc::ptr_eq(now, source)) {
                let message = format!("{name} has just been changed or dropped");
                return Err(SqlError::runtime(message));
            }
            let id = queries.materialise(source, session)?;
            match queries.shared(&id) {
                Some((application, Some(table))) if application.check().is_ok() => {
                    Ok((application, table))
                }
                // The next query starts another.
                _ => queries.stop(&id).and(Err(SqlError::runtime(format!(
                    "the copy of {name} has stopped"
                )))),
            }
        })
    }
}
