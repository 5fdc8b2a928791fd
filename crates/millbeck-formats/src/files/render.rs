//! Values as the text of a file.

use std::io::{self, Write};

use super::delimited::looks_like_formula;
use super::options::FileOptions;
use super::readings::Readings;
use crate::time::Civil;
use crate::{Field, SqlType, Value};

/// Writes the cells of delimited rows.
pub(super) struct CellWriter {
    pub(super) delimiter: u8,
    null: Option<String>,
    guards_formulas: bool,
    has_decimal_comma: bool,
    scratch: Vec<u8>,
}

impl CellWriter {
    pub(super) fn new(delimiter: u8, options: &FileOptions) -> Self {
        Self {
            delimiter,
            null: options.null.clone(),
            guards_formulas: options.guards_formulas,
            has_decimal_comma: options.readings.and(Readings::MARKS) == Readings::COMMA,
            scratch: Vec::new(),
        }
    }

    pub(super) fn writes_null_as_nothing(&self) -> bool {
        self.null.as_ref().is_none_or(|null| null.trim().is_empty())
    }

    pub(super) fn write(
        &mut self,
        value: &Value,
        sql_type: &SqlType,
        output: &mut Vec<u8>,
    ) -> io::Result<()> {
        self.scratch.clear();
        match value {
            Value::Null => {
                return output.write_all(self.null.as_deref().unwrap_or_default().as_bytes());
            }
            Value::Array(_) | Value::Map(_) | Value::Struct(_) => {
                write_json(value, sql_type, &mut self.scratch)?
            }
            _ => write_scalar(value, sql_type, &mut self.scratch)?,
        }
        if self.has_decimal_comma && matches!(value, Value::Double(_) | Value::Decimal(_)) {
            self.scratch
                .iter_mut()
                .filter(|byte| **byte == b'.')
                .for_each(|byte| *byte = b',');
        }
        let text = str::from_utf8(&self.scratch).map_err(io::Error::other)?;
        let is_text = matches!(value, Value::String(_) | Value::Bytes(_));
        let is_guarded = is_text && self.guards_formulas && looks_like_formula(text);
        // Every usual delimiter counts, since a spreadsheet may split on another than ours, and
        // so start a cell with a formula.
        let is_special = |byte| {
            byte == self.delimiter
                || matches!(byte, b'"' | b'\r' | b'\n')
                || (is_text && b",;\t".contains(&byte))
        };
        let needs_quotes = text.is_empty()
            || text.bytes().any(is_special)
            || text.trim().len() != text.len()
            || self
                .null
                .as_ref()
                .is_some_and(|null| null == text || is_guarded);
        output.extend(needs_quotes.then_some(b'"'));
        output.extend(is_guarded.then_some(b'\''));
        for piece in text.split_inclusive('"') {
            output.extend_from_slice(piece.as_bytes());
            output.extend(piece.ends_with('"').then_some(b'"'));
        }
        output.extend(needs_quotes.then_some(b'"'));
        Ok(())
    }
}

/// The value's usual text, except that times keep their milliseconds and instants name their zone.
fn write_scalar(value: &Value, sql_type: &SqlType, output: &mut Vec<u8>) -> io::Result<()> {
    match value {
        Value::Timestamp(_) => write!(output, "{}Z", value.text(sql_type)),
        Value::Time(time_ms) => {
            let Civil {
                hour,
                minute,
                second,
                millisecond,
                ..
            } = Civil::from_ms((*time_ms).into());
            write!(output, "{hour:02}:{minute:02}:{second:02}")?;
            if millisecond == 0 {
                Ok(())
            } else {
                write!(output, ".{millisecond:03}")
            }
        }
        _ => write!(output, "{}", value.text(sql_type)),
    }
}

pub(super) fn write_object(
    values: &[Value],
    fields: &[Field],
    output: &mut Vec<u8>,
) -> io::Result<()> {
    write_list(
        *b"{}",
        fields.iter().zip(values),
        output,
        |(field, value), output| {
            serde_json::to_writer(&mut *output, &field.name)?;
            output.push(b':');
            write_json(value, &field.sql_type, output)
        },
    )
}

fn write_json(value: &Value, sql_type: &SqlType, output: &mut Vec<u8>) -> io::Result<()> {
    match (value, sql_type) {
        (Value::Array(items), SqlType::Array(item_type)) => {
            write_list(*b"[]", items.iter(), output, |item, output| {
                write_json(item, item_type, output)
            })
        }
        (Value::Map(entries), SqlType::Map(key_type, value_type)) => {
            write_list(*b"{}", entries.iter(), output, |(key, value), output| {
                write_json_string(key, key_type, output)?;
                output.push(b':');
                write_json(value, value_type, output)
            })
        }
        (Value::Struct(values), SqlType::Struct(fields)) => write_object(values, fields, output),
        (Value::Double(number), _) if number.is_finite() => write_scalar(value, sql_type, output),
        (
            Value::Null | Value::Boolean(_) | Value::Int(_) | Value::BigInt(_) | Value::Decimal(_),
            _,
        ) => write_scalar(value, sql_type, output),
        _ => write_json_string(value, sql_type, output),
    }
}

fn write_json_string(value: &Value, sql_type: &SqlType, output: &mut Vec<u8>) -> io::Result<()> {
    if let Value::String(text) = value {
        return Ok(serde_json::to_writer(output, text.as_str())?);
    }
    let mut text = Vec::new();
    match (value, sql_type) {
        (Value::Array(_), SqlType::Array(_))
        | (Value::Map(_), SqlType::Map(..))
        | (Value::Struct(_), SqlType::Struct(_)) => {
            write_json(value, sql_type, &mut text)?;
        }
        _ => write_scalar(value, sql_type, &mut text)?,
    }
    Ok(serde_json::to_writer(
        output,
        &String::from_utf8_lossy(&text),
    )?)
}

fn write_list<T>(
    [opener, closer]: [u8; 2],
    items: impl Iterator<Item = T>,
    output: &mut Vec<u8>,
    write_item: impl Fn(T, &mut Vec<u8>) -> io::Result<()>,
) -> io::Result<()> {
    output.push(opener);
    for (index, item) in items.enumerate() {
        output.extend((index > 0).then_some(b','));
        write_item(item, output)?;
    }
    output.push(closer);
    Ok(())
}
