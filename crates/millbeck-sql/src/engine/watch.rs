//! `PRINT` and `ASSERT TOPIC|SCHEMA`, which look at the log itself.

use std::io;
use std::time::{Duration, Instant};

use millbeck::log::Log;
use millbeck::{Consumer, DataCodec, Record, Source};
use millbeck_formats::{Describer, Field, Schemas, SqlType, Value};

use super::run::Run;
use super::{Result, RowSink};
use crate::SqlError;
use crate::syntax::ast::{Await, Clause, Print, Resource};

const DEFAULT_TIMEOUT_MS: i64 = 1000;
pub(super) const POLL: Duration = Duration::from_millis(25);

/// A record's partition, offset and value.
type Placed = (u32, i64, Option<Vec<u8>>);

impl Run<'_> {
    /// A script sees no later records, so this always starts at the beginning and stops at the end.
    pub(super) fn print(&mut self, print: &Print) -> Result<()> {
        let log = self.engine.runtime.log();
        require_topic(&**log, &print.topic)?;
        let source = Source::decoded_by(
            &print.topic.value,
            DataCodec::default(),
            |partition, raw| {
                let placed = (partition, raw.offset, raw.value.map(<[u8]>::to_vec));
                Ok(Record::new(
                    raw.key.map(<[u8]>::to_vec),
                    placed,
                    raw.timestamp,
                ))
            },
        );
        let consumer = Consumer::new(log, source)?;
        let columns = [
            Field::new("ROWTIME", SqlType::Timestamp),
            Field::new("PARTITION", SqlType::Int),
            Field::new("OFFSET", SqlType::BigInt),
            Field::new("KEY", SqlType::String),
            Field::new("VALUE", SqlType::String),
        ];
        let written = match self.listener.open_result(&columns) {
            Ok(sink) => self.print_records(print, consumer, sink)?,
            Err(error) => Err(error),
        };
        self.unless_closed(written).map(drop)
    }

    fn print_records(
        &self,
        print: &Print,
        mut consumer: Consumer<Option<Vec<u8>>, Placed>,
        mut sink: Box<dyn RowSink>,
    ) -> Result<io::Result<()>> {
        let mut describer = Describer::new(self.engine.catalog().schemas());
        let (mut seen, mut printed) = (0_u64, 0);
        while print.limit != Some(printed)
            && let Some(record) = consumer.poll()?
        {
            self.check_interrupt()?;
            if seen.is_multiple_of(print.interval) {
                let (partition, offset, value) = record.value;
                let row = [
                    Value::Timestamp(record.timestamp),
                    Value::Int(partition.cast_signed()),
                    Value::BigInt(offset),
                    shown(record.key, &mut describer),
                    shown(value, &mut describer),
                ];
                if let Err(error) = sink.row(&row) {
                    return Ok(Err(error));
                }
                printed += 1;
            }
            seen += 1;
        }
        Ok(sink.finish())
    }

    pub(super) fn await_resource(&mut self, awaited: &Await) -> Result<()> {
        let (start, engine) = (Instant::now(), &*self.engine);
        while let Some(problem) =
            unmet(awaited, &**engine.runtime.log(), engine.catalog().schemas())?
        {
            if start.elapsed() >= timeout(awaited) {
                return Err(SqlError::runtime(problem).into());
            }
            self.check_interrupt()?;
            std::thread::sleep(POLL);
        }
        Ok(())
    }
}

pub(super) fn timeout(awaited: &Await) -> Duration {
    Duration::from_millis(
        awaited
            .timeout_ms
            .unwrap_or(DEFAULT_TIMEOUT_MS)
            .unsigned_abs(),
    )
}

/// Why an assertion does not hold just now, unless it does.
pub(super) fn unmet(
    awaited: &Await,
    log: &dyn Log,
    schemas: &Schemas,
) -> Result<Option<String>, SqlError> {
    let (what, exists, mismatch) = match &awaited.resource {
        Resource::Topic {
            name,
            partitions,
            replicas,
        } => {
            let info = log.topic(&name.value).map_err(SqlError::runtime)?;
            let mismatch = info.as_ref().and_then(|info| {
                let (found, copies) = (info.partitions, info.replication_factor);
                let differs = partitions.is_some_and(|count| count != found)
                    || replicas.is_some_and(|count| count != copies);
                differs.then(|| format!("has PARTITIONS={found} and REPLICAS={copies}"))
            });
            (
                format!("the topic {}", name.value),
                info.is_some(),
                mismatch,
            )
        }
        Resource::Schema { subject, id } => {
            let exists = super::schemas::exists(schemas, subject.as_deref(), *id);
            let id = id.map(|id| format!(" {id}")).unwrap_or_default();
            let subject = subject
                .as_ref()
                .map(|name| format!(" of the subject {name}"));
            let what = format!("the schema{id}{}", subject.unwrap_or_default());
            (what, exists.map_err(SqlError::runtime)?, None)
        }
    };
    let problem = match (awaited.exists, exists) {
        (true, true) => mismatch,
        (true, false) => Some("does not exist".to_owned()),
        (false, true) => Some("exists".to_owned()),
        (false, false) => None,
    };
    Ok(problem.map(|problem| format!("{what} {problem}")))
}

pub(super) fn require_topic(log: &dyn Log, topic: &Clause<String>) -> Result<(), SqlError> {
    let names = log.topic_names().map_err(SqlError::runtime)?;
    if names.contains(&topic.value) {
        return Ok(());
    }
    let error = SqlError::mistake(format!("there is no topic {}", topic.value), topic.span);
    Err(error.suggest(&topic.value, names))
}

/// Text as it is, a record that names its schema as JSON, and other bytes in hexadecimal.
fn shown(bytes: Option<Vec<u8>>, describer: &mut Describer) -> Value {
    let Some(bytes) = bytes else {
        return Value::Null;
    };
    if let Some((_, json)) = describer.describe(&bytes) {
        return Value::String(json.into());
    }
    let is_binary = |character: char| character.is_control() && !character.is_whitespace();
    Value::String(match std::str::from_utf8(&bytes) {
        Ok(text) if !text.contains(is_binary) => text.into(),
        _ => {
            let digits = bytes.iter().map(|byte| format!("{byte:02X}"));
            std::iter::once("0x".to_owned()).chain(digits).collect()
        }
    })
}
