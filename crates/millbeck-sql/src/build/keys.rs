//! Between a key's bytes and its columns.

use std::cell::RefCell;
use std::time::Duration;

use millbeck::{BoxError, Codec, DataCodec, Encoded, WindowedCodec};
use millbeck_formats::{
    DecodeError, Decoder, EncodeError, Encoder, Format, Row, Schemas, SqlType, Value,
};

use super::Result;
use super::data::Key;
use super::evaluate::ExpressionErrors;
use crate::catalog::{KeyWindow, RecordPart};
use crate::expr::Compiled;
use crate::plan::schema_error;

thread_local! {
    /// A key is encoded here and then copied inline, so that making one allocates nothing.
    static SCRATCH: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// Reads and writes the keys of one layout.
#[derive(Clone)]
pub(super) struct KeyFormat {
    decoder: Decoder,
    encoder: Encoder,
    width: usize,
    /// A key is its one column's text, as most are.
    is_text: bool,
}

impl KeyFormat {
    /// For keys inside a query, where none has a schema's id in it.
    pub(super) fn new(part: &RecordPart) -> Result<Self> {
        Self::in_topic(&part.internal(), &Schemas::none())
    }

    fn in_topic(part: &RecordPart, schemas: &Schemas) -> Result<Self> {
        Ok(Self {
            decoder: part
                .decoder_with(schemas, &every_column(part))
                .map_err(schema_error)?,
            encoder: part.encoder_with(schemas).map_err(schema_error)?,
            width: part.columns.len(),
            is_text: part.format == Format::Kafka
                && matches!(&part.columns[..], [only] if only.sql_type == SqlType::String),
        })
    }

    /// The key's columns, which are all null for a null key.
    pub(super) fn decode(&self, bytes: Option<&[u8]>) -> std::result::Result<Row, DecodeError> {
        let mut row = Row::new();
        match bytes {
            Some(bytes) => self.decoder.decode(bytes, &mut row)?,
            None => row.resize(self.width, Value::Null),
        }
        Ok(row)
    }

    #[inline]
    pub(super) fn encode(&self, columns: &[Value]) -> std::result::Result<Key, EncodeError> {
        match columns {
            [Value::Null] => Ok(Key::NULL),
            [Value::String(text)] if self.is_text => Ok(Key::new(Some(text.as_bytes()))),
            _ => SCRATCH.with_borrow_mut(|buffer| {
                buffer.clear();
                let is_present = self.encoder.encode(columns, buffer)?;
                Ok(Key::new(is_present.then_some(buffer)))
            }),
        }
    }

    /// The columns of a key that this query has already read or made.
    pub(super) fn columns(&self, key: &Key, errors: &ExpressionErrors) -> Row {
        errors
            .recover(self.decode(key.bytes()))
            .unwrap_or_else(|| Row::from_elem(Value::Null, self.width))
    }

    /// The key that `exprs` give for a row. With `is_strict`, one null makes the whole key null.
    #[inline]
    pub(super) fn compute(
        &self,
        exprs: &[Compiled],
        row: &[Value],
        is_strict: bool,
        errors: &ExpressionErrors,
    ) -> Key {
        let encoded = match exprs {
            [only] if let Some(index) = only.as_column() => self.encode(&row[index..=index]),
            _ => {
                let columns = errors.values(exprs, row);
                if is_strict && columns.iter().any(Value::is_null) {
                    return Key::NULL;
                }
                self.encode(&columns)
            }
        };
        errors.recover(encoded).unwrap_or(Key::NULL)
    }
}

/// Writes a key for a sink or a join: as it is, or converted if the format there is another.
pub(super) struct SinkKeys {
    formats: Option<(KeyFormat, KeyFormat)>,
    /// What a null key becomes.
    null: Key,
}

impl SinkKeys {
    pub(super) fn new(from: &RecordPart, to: &RecordPart, schemas: &Schemas) -> Result<Self> {
        let formats = match from.same_bytes_as(to) {
            true => None,
            false => Some((KeyFormat::new(from)?, KeyFormat::in_topic(to, schemas)?)),
        };
        Ok(Self {
            formats,
            null: Key::NULL,
        })
    }

    /// For the keys of `PARTITION BY`, where a null key stands for a null in the only column. A
    /// format that wraps that column still has a message to write.
    pub(super) fn wrapping_null(mut self, to: &RecordPart, schemas: &Schemas) -> Result<Self> {
        if to.columns.len() == 1 && !to.is_bare() {
            let (encoder, mut bytes) =
                (to.encoder_with(schemas).map_err(schema_error)?, Vec::new());
            // A schema that requires the field leaves no other way to write it than a null key.
            if let Ok(true) = encoder.encode(&[Value::Null], &mut bytes) {
                self.null = Key::new(Some(&bytes));
            }
        }
        Ok(self)
    }

    pub(super) fn convert(&self, key: &Key) -> std::result::Result<Key, BoxError> {
        match (&self.formats, key.bytes()) {
            (_, None) => Ok(self.null.clone()),
            (Some((from, to)), Some(bytes)) => Ok(to.encode(&from.decode(Some(bytes))?)?),
            (None, Some(_)) => Ok(key.clone()),
        }
    }
}

impl Codec<Key> for SinkKeys {
    #[inline]
    fn encode(&self, key: &Key, out: &mut Vec<u8>) -> std::result::Result<Encoded, BoxError> {
        match (&self.formats, key.bytes()) {
            (None, Some(_)) => DataCodec::default().encode(key, out),
            _ => DataCodec::default().encode(&self.convert(key)?, out),
        }
    }

    fn decode(&self, bytes: Option<&[u8]>) -> std::result::Result<Key, BoxError> {
        Ok(Key::new(bytes))
    }
}

pub(super) fn every_column(part: &RecordPart) -> Vec<usize> {
    (0..part.columns.len()).collect()
}

/// Adds a window to a key's bytes.
pub(super) fn windowed(inner: impl Codec<Key>, window: KeyWindow) -> WindowedCodec<Key> {
    match window {
        KeyWindow::Time { size_ms, .. } => WindowedCodec::time(inner, duration(size_ms)),
        KeyWindow::Session | KeyWindow::Calendar => WindowedCodec::session(inner),
    }
}

pub(super) fn duration(length_ms: i64) -> Duration {
    Duration::from_millis(length_ms.unsigned_abs())
}
