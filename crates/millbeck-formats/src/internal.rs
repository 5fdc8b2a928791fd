//! The row format of changelogs and repartition topics, which only Millbeck reads.
//!
//! A version byte comes first, then each value as a tag and a body. Integers are zigzag varints,
//! and whatever has a length starts with it, as a varint.

use std::sync::Arc;

use millbeck_varint as varint;

use crate::{Decimal, DecodeError, Row, Value};

const VERSION: u8 = 1;
/// Deeper than any type that a statement can declare.
const MAX_DEPTH: usize = 256;

const NULL: u8 = 0;
const FALSE: u8 = 1;
const TRUE: u8 = 2;
const INT: u8 = 3;
const BIGINT: u8 = 4;
const DOUBLE: u8 = 5;
const DECIMAL: u8 = 6;
const STRING: u8 = 7;
const BYTES: u8 = 8;
const DATE: u8 = 9;
const TIME: u8 = 10;
const TIMESTAMP: u8 = 11;
const ARRAY: u8 = 12;
const MAP: u8 = 13;
const STRUCT: u8 = 14;

/// Appends a row in Millbeck's own format, which needs no schema to read.
pub fn encode_row(row: &[Value], output: &mut Vec<u8>) {
    output.push(VERSION);
    row.iter().for_each(|value| write_value(value, output));
}

/// Reads all of `bytes` as a row that [`encode_row`] wrote.
pub fn decode_row(bytes: &[u8]) -> Result<Row, DecodeError> {
    let mut input = match bytes {
        [VERSION, rest @ ..] => Input(rest),
        [version, ..] => {
            return Err(DecodeError::new(format_args!(
                "an internal row has version {version}, and this release reads version {VERSION}"
            )));
        }
        [] => return Err(DecodeError::new("an internal row is empty")),
    };
    let mut row = Row::new();
    while !input.0.is_empty() {
        let damaged = || {
            DecodeError::new(format_args!(
                "value {} of an internal row is damaged",
                row.len() + 1
            ))
        };
        let value = input.value(MAX_DEPTH).ok_or_else(damaged)?;
        row.push(value);
    }
    Ok(row)
}

fn write_value(value: &Value, output: &mut Vec<u8>) {
    match value {
        Value::Null => output.push(NULL),
        Value::Boolean(flag) => output.push(if *flag { TRUE } else { FALSE }),
        Value::Int(number) => write_integer(INT, (*number).into(), output),
        Value::BigInt(number) => write_integer(BIGINT, *number, output),
        Value::Double(number) => {
            output.push(DOUBLE);
            output.extend_from_slice(&number.to_le_bytes());
        }
        Value::Decimal(number) => {
            number.with_be_bytes(|digits| write_bytes(DECIMAL, digits, output));
            varint::put_signed(output, number.scale().into());
        }
        Value::String(text) => write_bytes(STRING, text.as_bytes(), output),
        Value::Bytes(bytes) => write_bytes(BYTES, bytes, output),
        Value::Date(days) => write_integer(DATE, (*days).into(), output),
        Value::Time(time_ms) => write_integer(TIME, (*time_ms).into(), output),
        Value::Timestamp(epoch_ms) => write_integer(TIMESTAMP, *epoch_ms, output),
        Value::Array(items) | Value::Struct(items) => {
            output.push(if matches!(value, Value::Array(_)) {
                ARRAY
            } else {
                STRUCT
            });
            varint::put(output, items.len() as u64);
            items.iter().for_each(|item| write_value(item, output));
        }
        Value::Map(entries) => {
            output.push(MAP);
            varint::put(output, entries.len() as u64);
            for (key, value) in entries.iter() {
                write_value(key, output);
                write_value(value, output);
            }
        }
    }
}

fn write_integer(tag: u8, number: i64, output: &mut Vec<u8>) {
    output.push(tag);
    varint::put_signed(output, number);
}

fn write_bytes(tag: u8, bytes: &[u8], output: &mut Vec<u8>) {
    output.push(tag);
    varint::put(output, bytes.len() as u64);
    output.extend_from_slice(bytes);
}

struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn value(&mut self, depth_left: usize) -> Option<Value> {
        let inner = depth_left.checked_sub(1)?;
        Some(match *self.0.split_off_first()? {
            NULL => Value::Null,
            FALSE => Value::Boolean(false),
            TRUE => Value::Boolean(true),
            INT => Value::Int(self.integer()?),
            BIGINT => Value::BigInt(self.integer()?),
            DOUBLE => Value::Double(f64::from_le_bytes(self.0.split_off(..8)?.try_into().ok()?)),
            DECIMAL => Value::Decimal(Decimal::from_be_bytes(self.bytes()?, self.integer()?)),
            STRING => Value::String(str::from_utf8(self.bytes()?).ok()?.into()),
            BYTES => Value::Bytes(self.bytes()?.into()),
            DATE => Value::Date(self.integer()?),
            TIME => Value::Time(self.integer()?),
            TIMESTAMP => Value::Timestamp(self.integer()?),
            ARRAY => Value::Array(self.list(|input| input.value(inner))?),
            MAP => Value::Map(self.list(|input| Some((input.value(inner)?, input.value(inner)?)))?),
            STRUCT => Value::Struct(self.list(|input| input.value(inner))?),
            _ => return None,
        })
    }

    /// The count is not trusted with an allocation: the list grows only as items are read.
    fn list<T>(&mut self, read: impl Fn(&mut Self) -> Option<T>) -> Option<Arc<[T]>> {
        (0..varint::take(&mut self.0)?)
            .map(|_| read(self))
            .collect()
    }

    fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = usize::try_from(varint::take(&mut self.0)?).ok()?;
        self.0.split_off(..length)
    }

    fn integer<T: TryFrom<i64>>(&mut self) -> Option<T> {
        T::try_from(varint::take_signed(&mut self.0)?).ok()
    }
}
