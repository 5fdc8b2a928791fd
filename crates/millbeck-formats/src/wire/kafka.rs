//! One value as Kafka's own serialisers write it: big-endian numbers, UTF-8, raw bytes.

use super::scalar::utf8;
use crate::{DecodeError, EncodeError, SqlType, Value};

pub(super) fn read(bytes: &[u8], sql_type: &SqlType) -> Result<Value, DecodeError> {
    Ok(match sql_type {
        SqlType::Int => Value::Int(i32::from_be_bytes(exactly(bytes, sql_type)?)),
        SqlType::BigInt => Value::BigInt(i64::from_be_bytes(exactly(bytes, sql_type)?)),
        SqlType::Double => Value::Double(f64::from_be_bytes(exactly(bytes, sql_type)?)),
        SqlType::String => Value::String(utf8(bytes)?.into()),
        _ => Value::Bytes(bytes.into()),
    })
}

fn exactly<const N: usize>(bytes: &[u8], sql_type: &SqlType) -> Result<[u8; N], DecodeError> {
    bytes.try_into().map_err(|_| {
        DecodeError::new(format_args!(
            "{sql_type} takes {N} bytes in the KAFKA format, found {}",
            bytes.len()
        ))
    })
}

pub(super) fn write(
    value: &Value,
    sql_type: &SqlType,
    output: &mut Vec<u8>,
) -> Result<(), EncodeError> {
    match (value, sql_type) {
        (Value::Int(number), SqlType::Int) => output.extend_from_slice(&number.to_be_bytes()),
        (Value::BigInt(number), SqlType::BigInt) => output.extend_from_slice(&number.to_be_bytes()),
        (Value::Double(number), SqlType::Double) => output.extend_from_slice(&number.to_be_bytes()),
        (Value::String(text), SqlType::String) => output.extend_from_slice(text.as_bytes()),
        (Value::Bytes(bytes), SqlType::Bytes) => output.extend_from_slice(bytes),
        _ => return Err(EncodeError::mismatch(value, sql_type)),
    }
    Ok(())
}
