//! Values and rows.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::{Decimal, SqlString, SqlType};

/// One SQL value. Its [`SqlType`] is known from the plan, and says what a value
/// cannot: a struct's field names, a decimal's precision.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// A null of any type.
    #[default]
    Null,
    /// A `BOOLEAN`.
    Boolean(bool),
    /// An `INTEGER`.
    Int(i32),
    /// A `BIGINT`.
    BigInt(i64),
    /// A `DOUBLE`.
    Double(f64),
    /// A `DECIMAL`, as a rule at the scale of its type. As in ksqlDB, `GREATEST` and `LEAST` can give
    /// a smaller scale, and rounding up one digit more than the precision.
    Decimal(Decimal),
    /// A `STRING`.
    String(SqlString),
    /// `BYTES`.
    Bytes(Arc<[u8]>),
    /// A `DATE`, in days since 1970.
    Date(i32),
    /// A `TIME`, in milliseconds of the day.
    Time(i32),
    /// A `TIMESTAMP`, in milliseconds since 1970 UTC.
    Timestamp(i64),
    /// An `ARRAY`.
    Array(Arc<[Value]>),
    /// A `MAP`, whose keys are distinct.
    Map(Arc<[(Value, Value)]>),
    /// A `STRUCT`, with its fields in the order of its type.
    Struct(Arc<[Value]>),
}

impl Value {
    /// Whether this is null.
    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Whether this is null or a value of the type, to any depth.
    #[doc(hidden)]
    pub fn is_of(&self, sql_type: &SqlType) -> bool {
        match (self, sql_type) {
            (Self::Null, _)
            | (Self::Boolean(_), SqlType::Boolean)
            | (Self::Int(_), SqlType::Int)
            | (Self::BigInt(_), SqlType::BigInt)
            | (Self::Double(_), SqlType::Double)
            | (Self::String(_), SqlType::String)
            | (Self::Bytes(_), SqlType::Bytes)
            | (Self::Date(_), SqlType::Date)
            | (Self::Time(_), SqlType::Time)
            | (Self::Timestamp(_), SqlType::Timestamp) => true,
            (Self::Decimal(number), &SqlType::Decimal { precision, scale }) => {
                number.fit(precision + 1, scale).is_some()
                    && i64::from(number.scale()) <= scale.into()
            }
            (Self::Array(items), SqlType::Array(item_type)) => {
                items.iter().all(|item| item.is_of(item_type))
            }
            (Self::Map(entries), SqlType::Map(key_type, value_type)) => entries
                .iter()
                .all(|(key, value)| key.is_of(key_type) && value.is_of(value_type)),
            (Self::Struct(values), SqlType::Struct(fields)) => {
                let mut members = values.iter().zip(fields.iter());
                values.len() == fields.len()
                    && members.all(|(value, field)| value.is_of(&field.sql_type))
            }
            _ => false,
        }
    }
}

const _: () = assert!(size_of::<Value>() == size_of::<SqlString>());

/// Values by position. Narrow rows need no allocation.
pub type Row = SmallVec<[Value; 4]>;

/// The heap memory behind these values, not counting the slice itself. What is shared counts in
/// full for each holder.
pub fn heap_bytes(values: &[Value]) -> usize {
    values.iter().map(value_heap_bytes).sum()
}

fn value_heap_bytes(value: &Value) -> usize {
    const ARC_COUNTS: usize = 2 * size_of::<usize>();
    match value {
        Value::String(text) => text.heap_bytes(),
        Value::Decimal(number) => number.heap_bytes(),
        Value::Bytes(bytes) => ARC_COUNTS + bytes.len(),
        Value::Array(items) | Value::Struct(items) => {
            ARC_COUNTS + size_of_val(&**items) + heap_bytes(items)
        }
        Value::Map(entries) => {
            let behind = entries
                .iter()
                .map(|(key, value)| value_heap_bytes(key) + value_heap_bytes(value));
            ARC_COUNTS + size_of_val(&**entries) + behind.sum::<usize>()
        }
        _ => 0,
    }
}
