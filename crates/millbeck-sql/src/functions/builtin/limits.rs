//! Bounds on one function's result, checked before it is built wherever it could be far larger than
//! the arguments. The [`Meter`](crate::expr::Meter) bounds a whole expression.

use std::borrow::Cow;

use millbeck_formats::{SqlType, Value, heap_bytes};

use crate::expr::EvalError;

pub(super) const MAX_LENGTH: usize = 16 << 20;
const MAX_ITEMS: usize = 1 << 22;

/// Refuses a string or bytes that would be too long.
pub(crate) fn check_length(length: usize) -> Result<(), EvalError> {
    if length > MAX_LENGTH {
        return Err(EvalError::new(format_args!(
            "the result would be longer than the limit of {MAX_LENGTH}"
        )));
    }
    Ok(())
}

/// Refuses any call's result that has grown too long. One that came in long may go out long.
#[inline]
pub(crate) fn check_growth(result: Value, given: &[Cow<'_, Value>]) -> Result<Value, EvalError> {
    let length = match &result {
        Value::String(text) => text.len(),
        Value::Bytes(bytes) => bytes.len(),
        _ => 0,
    };
    let is_as_long = |value: &Cow<'_, Value>| heap_bytes(std::slice::from_ref(&**value)) >= length;
    if length > MAX_LENGTH && !given.iter().any(is_as_long) {
        check_length(length)?;
    }
    Ok(result)
}

/// Refuses a value whose text is sure to be too long. Its fields' names, and the zeros of its
/// decimals, take no memory until they are spelt out.
pub(crate) fn check_as_text(value: &Value, sql_type: &SqlType) -> Result<(), EvalError> {
    fn least_length(value: &Value, sql_type: &SqlType) -> usize {
        match (value, sql_type) {
            (Value::String(text), _) => text.len(),
            (Value::Bytes(bytes), _) => bytes.len(),
            (Value::Decimal(number), _) => number.scale().unsigned_abs() as usize,
            (Value::Array(items), SqlType::Array(item_type)) => items
                .iter()
                .map(|item| 1 + least_length(item, item_type))
                .sum(),
            (Value::Map(entries), SqlType::Map(key_type, value_type)) => entries
                .iter()
                .map(|(key, value)| least_length(key, key_type) + least_length(value, value_type))
                .sum(),
            (Value::Struct(values), SqlType::Struct(fields)) => (values.iter().zip(&**fields))
                .map(|(value, field)| field.name.len() + least_length(value, &field.sql_type))
                .sum(),
            _ => 0,
        }
    }
    check_length(least_length(value, sql_type))
}

/// Refuses an array that would have too many items.
pub(super) fn check_items(count: u128) -> Result<(), EvalError> {
    if count > MAX_ITEMS as u128 {
        return Err(EvalError::new(format_args!(
            "the result would have {count} items, and the limit is {MAX_ITEMS}"
        )));
    }
    Ok(())
}

/// The items of a result whose number is not known beforehand.
pub(super) fn few_enough<T>(items: impl Iterator<Item = T>) -> Result<Vec<T>, EvalError> {
    let items: Vec<T> = items.take(MAX_ITEMS + 1).collect();
    if items.len() > MAX_ITEMS {
        return Err(EvalError::new(format_args!(
            "the result would have more than the limit of {MAX_ITEMS} items"
        )));
    }
    Ok(items)
}
