//! Scalars as JSON and DELIMITED both spell them: as in their text forms, but times are counts.

use std::io::Write;

use crate::{DAY_MS, DecodeError, EncodeError, SqlType, Value};

#[inline]
pub(super) fn utf8(bytes: &[u8]) -> Result<&str, DecodeError> {
    let text = simdutf8::basic::from_utf8(bytes).or_else(|_| str::from_utf8(bytes));
    text.map_err(|error| {
        DecodeError::new(format_args!("not UTF-8 at byte {}", error.valid_up_to()))
    })
}

pub(super) fn read(text: &str, sql_type: &SqlType) -> Result<Value, DecodeError> {
    let (value, unit) = match sql_type {
        SqlType::Date => (text.parse().ok().map(Value::Date), "days since 1970"),
        SqlType::Time => (
            text.parse().ok().and_then(time_of_day),
            "milliseconds of the day",
        ),
        SqlType::Timestamp => (
            text.parse().ok().map(Value::Timestamp),
            "milliseconds since 1970",
        ),
        _ => return Value::parse(text, sql_type).map_err(DecodeError::new),
    };
    value.ok_or_else(|| DecodeError::mismatch(text, format_args!("{sql_type} as {unit}")))
}

pub(super) fn time_of_day(time_ms: i64) -> Option<Value> {
    (0..DAY_MS)
        .contains(&time_ms)
        .then_some(Value::Time(time_ms as i32))
}

#[inline]
pub(super) fn write(
    value: &Value,
    sql_type: &SqlType,
    output: &mut Vec<u8>,
) -> Result<(), EncodeError> {
    let count = match (value, sql_type) {
        (Value::Int(count), SqlType::Int)
        | (Value::Date(count), SqlType::Date)
        | (Value::Time(count), SqlType::Time) => i64::from(*count),
        (Value::BigInt(count), SqlType::BigInt) | (Value::Timestamp(count), SqlType::Timestamp) => {
            *count
        }
        (Value::Boolean(_), SqlType::Boolean)
        | (Value::Double(_), SqlType::Double)
        | (Value::Decimal(_), SqlType::Decimal { .. })
        | (Value::String(_), SqlType::String)
        | (Value::Bytes(_), SqlType::Bytes) => {
            return write!(output, "{}", value.text(sql_type))
                .map_err(|_| EncodeError::mismatch(value, sql_type));
        }
        _ => return Err(EncodeError::mismatch(value, sql_type)),
    };
    output.extend_from_slice(itoa::Buffer::new().format(count).as_bytes());
    Ok(())
}
