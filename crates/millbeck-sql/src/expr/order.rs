//! Equality and order of values.

use std::cmp::Ordering;

use millbeck_formats::Value;

use super::number::integer;

/// The order of two scalars of one type, or of two integers. Null and NaN have none.
#[inline]
pub(crate) fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    Some(match (left, right) {
        (Value::Double(left), Value::Double(right)) => left.partial_cmp(right)?,
        (Value::Decimal(left), Value::Decimal(right)) => left.cmp(right),
        (Value::String(left), Value::String(right)) => compare_utf16(left, right),
        (Value::Bytes(left), Value::Bytes(right)) => signed(left).cmp(signed(right)),
        (Value::Date(left), Value::Date(right)) | (Value::Time(left), Value::Time(right)) => {
            left.cmp(right)
        }
        (Value::Timestamp(left), Value::Timestamp(right)) => left.cmp(right),
        _ => integer(left)?.cmp(&integer(right)?),
    })
}

/// Whether `candidate` should replace `best` in a search for the least or the greatest value.
/// Nulls never win, and NaN is above every number.
pub(crate) fn beats(candidate: &Value, best: &Value, wanted: Ordering) -> bool {
    match (candidate, best) {
        (Value::Null, _) => false,
        (_, Value::Null) => true,
        (Value::Double(left), Value::Double(right)) => {
            left.is_nan()
                .cmp(&right.is_nan())
                .then(left.total_cmp(right))
                == wanted
        }
        _ => compare(candidate, best) == Some(wanted),
    }
}

/// Whether two values of one type are the same. Nulls are, and the order of a map does not count.
pub(crate) fn equal(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Array(left), Value::Array(right)) | (Value::Struct(left), Value::Struct(right)) => {
            left.len() == right.len()
                && left
                    .iter()
                    .zip(right.iter())
                    .all(|(left, right)| equal(left, right))
        }
        (Value::Map(left), Value::Map(right)) => {
            let is_in_right = |(key, value): &(Value, Value)| {
                lookup(right, key).is_some_and(|other| equal(value, other))
            };
            left.len() == right.len() && left.iter().all(is_in_right)
        }
        (Value::Int(_), Value::BigInt(_)) | (Value::BigInt(_), Value::Int(_)) => {
            integer(left) == integer(right)
        }
        _ => left == right,
    }
}

pub(super) fn lookup<'a>(entries: &'a [(Value, Value)], key: &Value) -> Option<&'a Value> {
    let (_, value) = entries
        .iter()
        .find(|(candidate, _)| equal(candidate, key))?;
    Some(value)
}

fn signed(bytes: &[u8]) -> impl Iterator<Item = i8> {
    bytes.iter().map(|byte| byte.cast_signed())
}

/// UTF-16 differs from UTF-8 only in putting U+E000 to U+FFFF last, and those start with EE or EF.
fn compare_utf16(left: &str, right: &str) -> Ordering {
    let weight = |byte: u8| {
        if matches!(byte, 0xEE | 0xEF) {
            byte + 0x10
        } else {
            byte
        }
    };
    left.bytes().map(weight).cmp(right.bytes().map(weight))
}
