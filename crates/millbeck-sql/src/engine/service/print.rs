//! `PRINT`, which follows a topic's records as they are.

use std::io;

use millbeck::StartAt;
use millbeck::log::RecordRef;
use millbeck_formats::Schemas;

use super::{Client, Result};
use crate::SqlError;
use crate::engine::tail::{Next, PATIENCE, Tail};
use crate::engine::watch;
use crate::syntax::ast::Print;

/// Receives the records of a `PRINT`.
pub trait RecordSink {
    /// Takes a record.
    fn record(&mut self, partition: u32, record: &RecordRef<'_>) -> io::Result<()>;

    /// There are no more just now. It is called several times a second while that lasts.
    fn flush(&mut self) -> io::Result<()>;
}

/// A `PRINT` that is ready to give records.
pub struct Printed {
    print: Print,
    tail: Tail,
    schemas: Schemas,
}

impl Client {
    /// Opens a topic at its end, or with `FROM BEGINNING` at its start.
    pub fn print(&self, print: &Print) -> Result<Printed> {
        let log = self.service.log();
        watch::require_topic(&**log, &print.topic)?;
        if print.topic.value.starts_with(super::cluster::TOPIC_PREFIX) {
            return Err(SqlError::mistake(
                "this topic holds the secret by which servers know each other",
                print.topic.span,
            ));
        }
        let start = if print.from_beginning {
            StartAt::Earliest
        } else {
            StartAt::Latest
        };
        Ok(Printed {
            print: print.clone(),
            tail: Tail::following(log, &print.topic.value, start)?,
            schemas: self.session().catalog.schemas().clone(),
        })
    }
}

impl Printed {
    /// The registry that has the schemas which the records may name.
    pub fn schemas(&self) -> &Schemas {
        &self.schemas
    }

    /// Gives `sink` records until its `LIMIT`, or an error of the sink's.
    pub fn run(mut self, sink: &mut dyn RecordSink) -> Result<()> {
        let (mut seen, mut printed) = (0_u64, 0);
        while self.print.limit != Some(printed) {
            let Next::Record(copied) = self.tail.next().map_err(SqlError::runtime)? else {
                sink.flush().map_err(SqlError::runtime)?;
                std::thread::park_timeout(PATIENCE);
                continue;
            };
            if seen.is_multiple_of(self.print.interval) {
                sink.record(copied.partition, &copied.record())
                    .map_err(SqlError::runtime)?;
                printed += 1;
            }
            seen += 1;
        }
        Ok(())
    }
}
