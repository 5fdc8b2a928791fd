//! From rows to the records of a source's topic.

use std::ops::Range;
use std::sync::Arc;

use millbeck::{BoxError, Data, Producer, Record, Topic};
use millbeck_formats::{Encoder, Schemas, Value};

use super::schemas::explain;
use crate::SqlError;
use crate::build::time_of;
use crate::catalog::{Column, Source};
use crate::plan::InsertedRow;
use crate::syntax::ast::SourceKind;
use crate::syntax::quote_name;

/// Encoded records, whose keys and values lie end to end.
#[derive(Default)]
pub(super) struct Records {
    bytes: Vec<u8>,
    entries: Vec<Entry>,
}

struct Entry {
    key: Option<Range<usize>>,
    value: Option<Range<usize>>,
    time_ms: Option<i64>,
}

impl Records {
    pub(super) fn len_bytes(&self) -> usize {
        self.bytes.len() + size_of_val(self.entries.as_slice())
    }

    pub(super) fn clear(&mut self) {
        self.bytes.clear();
        self.entries.clear();
    }

    /// The key and the value of the last record.
    pub(super) fn last(&self) -> [Option<&[u8]>; 2] {
        self.entries
            .last()
            .map_or([None; 2], |entry| self.parts(entry))
    }

    fn parts(&self, entry: &Entry) -> [Option<&[u8]>; 2] {
        [&entry.key, &entry.value].map(|range| range.clone().map(|range| &self.bytes[range]))
    }

    /// Adds them all to a transaction. Those that have no time are given `now_ms`.
    pub(super) fn send(
        &self,
        producer: &mut Producer,
        topic: &str,
        now_ms: i64,
    ) -> millbeck::Result<()> {
        let topic = Topic::new(topic);
        let mut record = Record::new(Payload::default(), Payload::default(), 0);
        for entry in &self.entries {
            let [key, value] = self.parts(entry);
            record.key.set(key);
            record.value.set(value);
            record.timestamp = entry.time_ms.unwrap_or(now_ms);
            producer.send(&topic, &record)?;
        }
        Ok(())
    }
}

/// Bytes or a null, in a buffer that is used again.
#[derive(Clone, Default)]
struct Payload {
    bytes: Vec<u8>,
    is_null: bool,
}

impl Payload {
    fn set(&mut self, bytes: Option<&[u8]>) {
        self.is_null = bytes.is_none();
        self.bytes.clear();
        self.bytes.extend_from_slice(bytes.unwrap_or_default());
    }
}

impl Data for Payload {
    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
        out.extend_from_slice(&self.bytes);
        Ok(())
    }

    fn decode(bytes: &[u8]) -> Result<Self, BoxError> {
        Ok(Self {
            bytes: bytes.to_vec(),
            is_null: false,
        })
    }

    fn is_null(&self) -> bool {
        self.is_null
    }
}

pub(super) struct RowEncoder {
    source: Arc<Source>,
    keys: Encoder,
    values: Encoder,
}

impl RowEncoder {
    pub(super) fn new(source: &Arc<Source>, schemas: &Schemas) -> Result<Self, SqlError> {
        Ok(Self {
            source: Arc::clone(source),
            keys: source.key.encoder_for_subject(schemas).map_err(explain)?,
            values: source.value.encoder_for_subject(schemas).map_err(explain)?,
        })
    }

    /// The records of an `INSERT`.
    pub(super) fn encode_inserted(&self, rows: &[InsertedRow]) -> Result<Records, SqlError> {
        let mut records = Records::default();
        for row in rows {
            let encoded = if row.is_deletion {
                self.encode_deletion(row, &mut records)
            } else {
                self.encode(&row.values, row.time_ms, &mut records)
            };
            encoded.map_err(|cause| SqlError::mistake(cause, row.span))?;
        }
        Ok(records)
    }

    /// A table without a time of its own changes at 0, so that a stream of any age sees each change.
    fn default_time_ms(&self) -> Option<i64> {
        let is_timeless =
            self.source.kind == SourceKind::Table && self.source.time_column.is_none();
        is_timeless.then_some(0)
    }

    fn encode_deletion(&self, row: &InsertedRow, records: &mut Records) -> Result<(), String> {
        let key = &row.values[..self.source.key.columns.len()];
        let key = write(&self.keys, key, &mut records.bytes)?;
        records.entries.push(Entry {
            key,
            value: None,
            time_ms: row.time_ms.or(self.default_time_ms()),
        });
        Ok(())
    }

    /// Adds the record of a row of key and then value columns, or says why it can have none.
    pub(super) fn encode(
        &self,
        row: &[Value],
        time_ms: Option<i64>,
        records: &mut Records,
    ) -> Result<(), String> {
        let source = &*self.source;
        let (key, value) = row.split_at(source.key.columns.len());
        let name = |column| quote_name(source.name_of(column));
        let is_table = source.kind == SourceKind::Table;
        if let Some(index) = key.iter().position(Value::is_null).filter(|_| is_table) {
            return Err(format!(
                "column {}: a table's key cannot be missing",
                name(Column::Key(index))
            ));
        }
        let time_ms = match (time_ms, &source.time_column) {
            (None, Some(time)) => {
                let given = match time.column {
                    Column::Key(index) => &key[index],
                    Column::Value(index) => &value[index],
                    _ => &Value::Null,
                };
                let problem = |cause: &str| format!("column {}: {cause}", name(time.column));
                let time_ms = time_of(time, given).map_err(|cause| problem(&cause))?;
                if time_ms < 0 {
                    let text = given.text(source.type_of(time.column));
                    return Err(problem(&format!(
                        "'{text}' is before 1970, which a row's time cannot be"
                    )));
                }
                Some(time_ms)
            }
            (given, _) => given.or(self.default_time_ms()),
        };
        let key = write(&self.keys, key, &mut records.bytes)?;
        let value = write(&self.values, value, &mut records.bytes)?;
        records.entries.push(Entry {
            key,
            value,
            time_ms,
        });
        Ok(())
    }
}

/// Gives the place of what it has added to `bytes`, unless that is a null.
fn write(
    encoder: &Encoder,
    columns: &[Value],
    bytes: &mut Vec<u8>,
) -> Result<Option<Range<usize>>, String> {
    let start = bytes.len();
    let is_written = encoder
        .encode(columns, bytes)
        .map_err(|cause| cause.to_string())?;
    Ok(is_written.then_some(start..bytes.len()))
}
