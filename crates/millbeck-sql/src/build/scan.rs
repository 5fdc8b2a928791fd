//! From a topic's records to rows of the columns that a query uses.

use millbeck::log::RecordRef;
use millbeck::{Codec, DataCodec, Rejection, Window, WindowedCodec};
use millbeck_formats::{DAY_MS, DecodeError, Decoder, Format, Row, Schemas, SqlType, Value};

use super::Result;
use super::data::Key;
use super::keys::{KeyFormat, every_column, windowed};
use crate::catalog::{Column, HeaderColumn, RecordPart, TimeColumn};
use crate::plan::schema_error;
use crate::plan::steps::Scan;
use crate::syntax::ast::SourceKind;

/// One record, decoded.
pub(super) struct Scanned {
    pub key: Key,
    pub window: Option<Window>,
    /// `None` if the record's value is null.
    pub row: Option<Row>,
    pub time_ms: i64,
}

/// What has to be done with a key's bytes.
#[derive(Clone, Copy, PartialEq)]
enum KeyWork {
    /// The source has no key columns.
    Discard,
    /// Any bytes are a key, and the query reads none of its columns.
    Copy,
    Decode,
    /// In most formats one key has many spellings, and they must all meet in one store entry.
    Respell,
}

pub(super) struct Scanner {
    windows: Option<WindowedCodec<Key>>,
    /// Reads keys as the topic has them, and `keys` as the query does.
    topic_keys: Decoder,
    keys: KeyFormat,
    key_work: KeyWork,
    wanted_keys: Vec<usize>,
    values: Decoder,
    value_count: usize,
    headers: Vec<HeaderColumn>,
    pseudocolumns: Vec<Column>,
    /// The time column, and its place in the row.
    time: Option<(TimeColumn, usize)>,
    is_table: bool,
    capacity: usize,
}

impl Scanner {
    /// Its rows have room for `spare` more columns.
    pub(super) fn new(scan: &Scan, spare: usize, schemas: &Schemas) -> Result<Self> {
        let source = &scan.source;
        let (mut wanted_keys, mut wanted_values, mut pseudocolumns) =
            (Vec::new(), Vec::new(), Vec::new());
        let mut headers = Vec::new();
        for column in &scan.columns {
            match *column {
                Column::Key(index) => wanted_keys.push(index),
                Column::Value(index) => wanted_values.push(index),
                Column::Header(index) => headers.push(source.headers[index].clone()),
                other => pseudocolumns.push(other),
            }
        }
        let key_work = match (source.key.format, source.key.columns.as_slice()) {
            (_, []) => KeyWork::Discard,
            (Format::Kafka, [only])
                if wanted_keys.is_empty()
                    && matches!(only.sql_type, SqlType::String | SqlType::Bytes) =>
            {
                KeyWork::Copy
            }
            (Format::Kafka, _) => KeyWork::Decode,
            _ => KeyWork::Respell,
        };
        let decoder = |part: &RecordPart, wanted: &[usize]| {
            part.decoder_with(schemas, wanted).map_err(schema_error)
        };
        Ok(Self {
            windows: source
                .window
                .map(|window| windowed(DataCodec::default(), window)),
            topic_keys: decoder(&source.key, &every_column(&source.key))?,
            keys: KeyFormat::new(&source.key)?,
            key_work,
            wanted_keys,
            values: decoder(&source.value, &wanted_values)?,
            value_count: wanted_values.len(),
            headers,
            pseudocolumns,
            time: source.time_column.clone().and_then(|time| {
                Some((time.clone(), scan.columns.binary_search(&time.column).ok()?))
            }),
            is_table: source.kind == SourceKind::Table,
            capacity: scan.columns.len() + spare,
        })
    }

    #[inline(always)]
    pub(super) fn read(
        &self,
        partition: u32,
        record: &RecordRef<'_>,
    ) -> std::result::Result<Scanned, Rejection> {
        let (mut key, mut row) = (Key::NULL, Row::new());
        let (window, time_ms) = self.fill(partition, record, &mut key, &mut row)?;
        Ok(Scanned {
            key,
            window,
            row: record.value.map(|_| row),
            time_ms,
        })
    }

    /// Fills a null key and an empty row, even if the record's value is null. Returns its window and
    /// time. Moving what has just been written would cost as much as decoding it.
    #[inline(never)]
    pub(super) fn fill(
        &self,
        partition: u32,
        record: &RecordRef<'_>,
        key: &mut Key,
        row: &mut Row,
    ) -> std::result::Result<(Option<Window>, i64), Rejection> {
        let mut window = None;
        match (&self.windows, record.key) {
            (None, Some(bytes)) if self.key_work != KeyWork::Discard => key.fill(bytes),
            (None, _) => {}
            (Some(codec), bytes) => {
                let windowed = codec
                    .decode(bytes)
                    .map_err(|cause| Rejection::undecodable("the key", cause))?;
                (*key, window) = (windowed.key, Some(windowed.window));
            }
        }
        if self.capacity > row.capacity() {
            row.reserve_exact(self.capacity);
        }
        if matches!(self.key_work, KeyWork::Decode | KeyWork::Respell) {
            self.read_key(key, row)?;
        }
        match record.value {
            Some(bytes) => self
                .values
                .decode(bytes, row)
                .map_err(|cause| rejection("the value", &cause))?,
            None => row.resize(row.len() + self.value_count, Value::Null),
        }
        let time_ms = match &self.time {
            // A deletion has no columns to take a time from, and must not be lost for that.
            Some(_) if self.is_table && record.value.is_none() => record.timestamp,
            Some((column, index)) => {
                time_of(column, &row[*index]).map_err(Rejection::bad_timestamp)?
            }
            None => record.timestamp,
        };
        for column in &self.headers {
            row.push(column.read(record.headers));
        }
        for column in &self.pseudocolumns {
            row.push(match column {
                Column::RowPartition => Value::Int(partition.cast_signed()),
                Column::RowOffset => Value::BigInt(record.offset),
                Column::RowTime => Value::BigInt(time_ms),
                bound => window_bound(*bound, window),
            });
        }
        Ok((window, time_ms))
    }

    fn read_key(&self, key: &mut Key, row: &mut Row) -> std::result::Result<(), Rejection> {
        let Some(bytes) = key.bytes() else {
            row.resize(self.wanted_keys.len(), Value::Null);
            return Ok(());
        };
        let mut columns = Row::new();
        self.topic_keys
            .decode(bytes, &mut columns)
            .map_err(|cause| rejection("the key", &cause))?;
        if self.key_work == KeyWork::Respell {
            *key = self
                .keys
                .encode(&columns)
                .map_err(|cause| Rejection::undecodable("the key", cause))?;
        }
        row.extend(
            self.wanted_keys
                .iter()
                .map(|index| std::mem::take(&mut columns[*index])),
        );
        Ok(())
    }

    /// The start of the row of a record whose value is null: the key columns that are used.
    pub(super) fn key_row(&self, key: &Key) -> std::result::Result<Row, Rejection> {
        let columns = self
            .keys
            .decode(key.bytes())
            .map_err(|cause| rejection("the key", &cause))?;
        Ok(self
            .wanted_keys
            .iter()
            .map(|index| columns[*index].clone())
            .collect())
    }
}

#[cold]
fn rejection(part: &str, cause: &DecodeError) -> Rejection {
    if cause.is_pending() {
        Rejection::try_again(part, cause)
    } else {
        Rejection::undecodable(part, cause)
    }
}

/// `WINDOWSTART` or `WINDOWEND`.
pub(super) fn window_bound(bound: Column, window: Option<Window>) -> Value {
    window.map_or(Value::Null, |window| {
        Value::BigInt(if bound == Column::WindowStart {
            window.start
        } else {
            window.end
        })
    })
}

/// The time that a time column's value stands for.
#[inline]
pub(crate) fn time_of(column: &TimeColumn, value: &Value) -> std::result::Result<i64, String> {
    match (value, &column.pattern) {
        (Value::BigInt(time_ms) | Value::Timestamp(time_ms), _) => Ok(*time_ms),
        (Value::Date(days), _) => Ok(i64::from(*days) * DAY_MS),
        (Value::String(text), Some(pattern)) => {
            pattern.parse_utc(text).map_err(|cause| cause.to_string())
        }
        _ => Err("the TIMESTAMP column is null".to_owned()),
    }
}
