//! Where a query's rows go.

use std::sync::Arc;

use millbeck::{
    BoxError, Codec, Data, DropReason, Encoded, FixedKey, Processor, ProcessorContext, Record,
    Sink, Topic, Window,
};
use millbeck_formats::{Encoder, Row, Schemas, Value, decode_row, encode_row};

use super::Result;
use super::data::{Key, RecordKey, Values};
use super::evaluate::ExpressionErrors;
use super::flow::Rows;
use super::keys::KeyFormat;
use super::scan::{time_of, window_bound};
use crate::catalog::{Column, Source, TimeColumn};
use crate::plan::{PushQuery, QueryPlan, schema_error};
use crate::syntax::ast::SourceKind;

#[derive(Clone, Copy)]
pub(super) enum Output<'a> {
    Sink(&'a Source),
    Push {
        query: &'a PushQuery,
        topic: &'a str,
    },
    Nowhere,
}

/// One row of a push query: the value of a record in its topic, read with [`Data::decode`].
#[derive(Debug, Clone, PartialEq)]
pub struct PushedRow {
    /// The query's columns. A deletion has only those that are a part of the key.
    pub values: Row,
    /// Whether the row has left its table.
    pub is_deletion: bool,
}

impl PushedRow {
    pub(super) fn deletion(
        key_parts: &[Option<Column>],
        key: &[Value],
        window: Option<Window>,
    ) -> Self {
        let value = |part: &Option<Column>| match *part {
            Some(Column::Key(index)) => key[index].clone(),
            Some(bound) => window_bound(bound, window),
            None => Value::Null,
        };
        Self {
            values: key_parts.iter().map(value).collect(),
            is_deletion: true,
        }
    }
}

impl Data for PushedRow {
    fn encode(&self, out: &mut Vec<u8>) -> std::result::Result<(), BoxError> {
        out.push(self.is_deletion.into());
        encode_row(&self.values, out);
        Ok(())
    }

    fn decode(bytes: &[u8]) -> std::result::Result<Self, BoxError> {
        let (flag, row) = bytes.split_first().ok_or("a pushed row cannot be empty")?;
        Ok(Self {
            values: decode_row(row)?,
            is_deletion: *flag != 0,
        })
    }
}

impl Output<'_> {
    pub(super) fn write<K: RecordKey>(
        self,
        rows: &Rows<K>,
        keys: impl Codec<K>,
        plan: &QueryPlan,
        schemas: &Schemas,
        errors: &Arc<ExpressionErrors>,
    ) -> Result<()> {
        let (key_format, errors) = (KeyFormat::new(&plan.root.key.part)?, Arc::clone(errors));
        match self {
            Self::Sink(sink) => {
                let values = SinkValues(sink.value.encoder_with(schemas).map_err(schema_error)?);
                let rows = sink.time_column.clone().map_or_else(
                    || rows.clone(),
                    |time| {
                        let stamp = Stamp {
                            time,
                            keys: key_format,
                            errors,
                        };
                        rows.process_values((), move |()| stamp.clone())
                    },
                );
                rows.to(Sink::from(Topic::with_codecs(&sink.topic, keys, values)).with_time_marks());
            }
            Self::Push { query, topic } => push(rows, query, topic, key_format, errors),
            Self::Nowhere => {}
        }
        Ok(())
    }
}

/// Gives each record the time in its sink's time column, and a deletion the stream time.
#[derive(Clone)]
struct Stamp {
    time: TimeColumn,
    keys: KeyFormat,
    errors: Arc<ExpressionErrors>,
}

impl<K: RecordKey> Processor<FixedKey<K>, Option<Values>> for Stamp {
    type Key = FixedKey<K>;
    type Value = Option<Values>;

    fn process(
        &mut self,
        record: Record<Self::Key, Self::Value>,
        context: &mut ProcessorContext<'_, Self::Key, Self::Value>,
    ) -> std::result::Result<(), BoxError> {
        let Self { time, keys, errors } = self;
        let time_ms = match (&record.value, time.column) {
            // After a shuffle, stream time can be behind the record.
            (None, _) => Ok(context.stream_time().unwrap_or(0).max(record.timestamp)),
            (_, Column::Key(index)) => {
                time_of(time, &keys.columns(record.key.key(), errors)[index])
            }
            (Some(Values(row)), Column::Value(index)) => time_of(time, &row[index]),
            _ => Ok(record.timestamp),
        };
        match errors.recover(time_ms) {
            Some(timestamp) => context.forward(Record {
                timestamp,
                ..record
            }),
            None => context.count_drop(DropReason::BadTimestamp),
        }
        Ok(())
    }
}

fn push<K: RecordKey>(
    rows: &Rows<K>,
    query: &PushQuery,
    topic: &str,
    keys: KeyFormat,
    errors: Arc<ExpressionErrors>,
) {
    let (key_parts, is_table) = (
        query.key_parts.clone(),
        query.plan.kind == SourceKind::Table,
    );
    let deletion = move |key: &K| {
        PushedRow::deletion(&key_parts, &keys.columns(key.key(), &errors), key.window())
    };
    let pushed = rows.transform(move |record, forward| {
        let row = match record.value {
            Some(Values(values)) => PushedRow {
                values,
                is_deletion: false,
            },
            None if is_table => deletion(&record.key),
            None => {
                forward.count_drop(DropReason::NullValue);
                return Ok(());
            }
        };
        forward.send(Record::new(Key::NULL, row, record.timestamp));
        Ok(())
    });
    pushed.to(topic);
}

struct SinkValues(Encoder);

impl Codec<Option<Values>> for SinkValues {
    #[inline]
    fn encode(
        &self,
        value: &Option<Values>,
        out: &mut Vec<u8>,
    ) -> std::result::Result<Encoded, BoxError> {
        match value {
            Some(Values(row)) if self.0.encode(row, out)? => Ok(Encoded::Bytes),
            _ => Ok(Encoded::Null),
        }
    }

    fn decode(&self, _: Option<&[u8]>) -> std::result::Result<Option<Values>, BoxError> {
        Err("a query does not read its own sink".into())
    }
}
