//! Passes a push query's rows from its topic to their sink.

use std::io;
use std::sync::Arc;

use millbeck::Consumer;
use millbeck::log::{Log, TopicPartition, Transaction, Writer};

use super::{RowSink, topics};
use crate::SqlError;
use crate::build::PushedRow;

/// After this many rows, other work gets a turn.
const TURN_ROWS: u64 = 4096;
/// Rows that have been passed on are deleted from the topic this many at a time.
const TRIM_ROWS: u64 = 1 << 17;

/// Why a turn ended.
#[derive(PartialEq)]
pub(super) enum Pumped {
    CaughtUp,
    MoreToCome,
    LimitReached,
}

pub(super) struct Push<'a> {
    id: String,
    sink: Box<dyn RowSink + 'a>,
    consumer: Consumer<Option<Vec<u8>>, PushedRow>,
    trimmer: Box<dyn Writer>,
    rows: u64,
    limit: Option<u64>,
    /// No more rows than this were in the topic when it was last [marked](Self::mark).
    marked_rows: u64,
}

impl<'a> Push<'a> {
    pub(super) fn new(
        log: &Arc<dyn Log>,
        id: &str,
        limit: Option<u64>,
        sink: Box<dyn RowSink + 'a>,
    ) -> millbeck::Result<Self> {
        Ok(Self {
            id: id.to_owned(),
            sink,
            consumer: Consumer::new(log, id)?,
            trimmer: log.writer(Some(&topics::reader_group(id)))?,
            rows: 0,
            limit,
            marked_rows: 0,
        })
    }

    /// Notes how far its topic goes now.
    pub(super) fn mark(&mut self, log: &dyn Log) -> Result<(), SqlError> {
        let kept = log.offsets(&TopicPartition::new(self.id.as_str(), 0));
        self.marked_rows = kept.map_err(SqlError::runtime)?.end.unsigned_abs();
        Ok(())
    }

    pub(super) fn is_past_mark(&self) -> bool {
        self.rows > self.marked_rows
    }

    /// The inner error is the sink's.
    pub(super) fn pump(&mut self) -> Result<io::Result<Pumped>, SqlError> {
        for _ in 0..TURN_ROWS {
            if self.limit == Some(self.rows) {
                return Ok(Ok(Pumped::LimitReached));
            }
            let Some(record) = self.consumer.poll().map_err(SqlError::runtime)? else {
                return Ok(self.sink.flush().map(|()| Pumped::CaughtUp));
            };
            let PushedRow {
                values,
                is_deletion,
            } = &record.value;
            let written = if *is_deletion {
                self.sink.deletion(values)
            } else {
                self.sink.row(values)
            };
            if let Err(error) = written {
                return Ok(Err(error));
            }
            self.rows += 1;
            if self.rows.is_multiple_of(TRIM_ROWS) {
                self.trim()?;
            }
        }
        Ok(Ok(Pumped::MoreToCome))
    }

    /// Lets go of the topic, and gives the query's id and its sink.
    pub(super) fn into_parts(self) -> (String, Box<dyn RowSink + 'a>) {
        (self.id, self.sink)
    }

    fn trim(&self) -> Result<(), SqlError> {
        let trims = vec![(
            TopicPartition::new(self.id.as_str(), 0),
            self.rows.cast_signed(),
        )];
        let mut commit = self.trimmer.commit(Transaction {
            trims,
            ..Transaction::default()
        });
        commit.wait().map(drop).map_err(SqlError::runtime)
    }
}
