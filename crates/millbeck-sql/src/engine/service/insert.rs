//! Rows from clients. They are not statements of the catalogue's, so they wait for no other.

use std::sync::{Arc, Mutex};

use millbeck::Producer;
use millbeck::log::{Clock, SystemClock};
use millbeck_formats::Value;

use super::{Client, Result, Service, lock};
use crate::SqlError;
use crate::catalog::Source;
use crate::engine::records::{Records, RowEncoder};
use crate::engine::session::Session;
use crate::plan::{self, InsertedRow};
use crate::syntax::Span;
use crate::syntax::ast::Ident;

const IDLE_PRODUCERS: usize = 32;
/// A few bytes from a client can stand for a row of thousands of columns.
const MAX_BATCH_MIB: usize = 256;

/// Those that are not in use. On Kafka a new one is slow to open, and the embedded log gives
/// commits that wait together one sync.
#[derive(Default)]
pub(super) struct Producers(Mutex<(u64, Vec<Producer>)>);

impl Producers {
    /// They remember their topics' partitions, which a change to the catalogue may outdate.
    pub(super) fn clear(&self) {
        let (generation, idle) = &mut *lock(&self.0);
        *generation += 1;
        idle.clear();
    }
}

/// Writes rows to one stream or table.
pub struct Inserter(Arc<Target>);

struct Target {
    service: Service,
    source: Arc<Source>,
    encoder: RowEncoder,
}

/// Rows that land together, or not at all.
pub struct Batch {
    target: Arc<Target>,
    records: Records,
    rows: u64,
    now_ms: i64,
}

impl Client {
    /// A writer to the stream or table of exactly this name.
    pub fn inserter(&self, name: &str) -> Result<Inserter> {
        let name = Ident {
            name: name.to_owned(),
            span: Span::default(),
        };
        if self
            .service
            .view()
            .session
            .catalog
            .source(&name.name)
            .is_none()
        {
            self.service.has_caught_up_further();
        }
        let session = self.session();
        self.inserter_to(plan::insertable(&session.catalog, &name)?, &session)
    }

    pub(super) fn inserter_to(&self, source: &Arc<Source>, session: &Session) -> Result<Inserter> {
        Ok(Inserter(Arc::new(Target {
            service: self.service.clone(),
            source: Arc::clone(source),
            encoder: RowEncoder::new(source, session.catalog.schemas())?,
        })))
    }

    pub(super) fn insert(
        &self,
        target: &Arc<Source>,
        mut rows: Vec<InsertedRow>,
        session: &Session,
    ) -> Result<()> {
        let mut batch = self.inserter_to(target, session)?.batch();
        for row in &mut rows {
            row.time_ms.get_or_insert(batch.now_ms);
        }
        (batch.records, batch.rows) = (
            batch.target.encoder.encode_inserted(&rows)?,
            rows.len() as u64,
        );
        batch.commit()
    }
}

impl Inserter {
    /// The stream or table. A row has a value for each of its [fields](Source::fields).
    pub fn target(&self) -> &Arc<Source> {
        &self.0.source
    }

    /// An empty batch.
    pub fn batch(&self) -> Batch {
        Batch {
            target: Arc::clone(&self.0),
            records: Records::default(),
            rows: 0,
            now_ms: SystemClock.now_ms(),
        }
    }
}

impl Batch {
    /// Adds a row, whose time is by default that at which the batch was begun.
    pub fn add(&mut self, row: &[Value], time_ms: Option<i64>) -> Result<()> {
        let Target {
            source, encoder, ..
        } = &*self.target;
        if row.len() != source.key.columns.len() + source.value.columns.len() {
            return Err(SqlError::unplaced_mistake(
                "a row needs one value for each column",
            ));
        }
        if time_ms.is_some_and(|time_ms| time_ms < 0) {
            return Err(SqlError::unplaced_mistake("ROWTIME cannot be before 1970"));
        }
        if self.records.len_bytes() > MAX_BATCH_MIB << 20 {
            return Err(SqlError::unplaced_mistake(format!(
                "these rows take more than the limit of {MAX_BATCH_MIB} MiB; send fewer at once"
            )));
        }
        let encoded = encoder.encode(row, time_ms.or(Some(self.now_ms)), &mut self.records);
        encoded
            .map(|()| self.rows += 1)
            .map_err(SqlError::unplaced_mistake)
    }

    /// How many rows it has.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    pub(super) fn len_bytes(&self) -> usize {
        self.records.len_bytes()
    }

    /// Returns once the rows are durable.
    pub fn commit(self) -> Result<()> {
        let Target {
            service, source, ..
        } = &*self.target;
        if self.rows == 0 {
            return Ok(());
        }
        let view = service.view();
        if view
            .session
            .catalog
            .source(&source.name)
            .is_none_or(|now| now.topic != source.topic)
        {
            return Err(SqlError::unplaced_mistake(format!(
                "{} has been dropped",
                source.name
            )));
        }
        let pool = || lock(&service.0.producers.0);
        let (generation, idle) = {
            let (generation, idle) = &mut *pool();
            (*generation, idle.pop())
        };
        let mut producer = idle
            .map_or_else(|| Producer::anonymous(service.log()), Ok)
            .map_err(SqlError::runtime)?;
        producer.resume_after(fastrand::u32(..).into());
        let sent = self.records.send(&mut producer, &source.topic, self.now_ms);
        sent.and_then(|()| producer.commit())
            .map_err(SqlError::runtime)?;
        let (now, idle) = &mut *pool();
        if *now == generation && idle.len() < IDLE_PRODUCERS {
            idle.push(producer);
        }
        Ok(())
    }
}
