//! Values and rows.

use std::sync::Arc;

use bigdecimal::BigDecimal;
use compact_str::CompactString;
use smallvec::SmallVec;

/// One SQL value. Its [`SqlType`](crate::SqlType) is known from the plan, and says what a value
/// cannot: a struct's field names, a decimal's precision.
#[derive(Debug, Clone, Default, PartialEq)]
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
    /// A `DECIMAL`, at the scale of its type.
    Decimal(Arc<BigDecimal>),
    /// A `STRING`. Short ones need no allocation.
    String(CompactString),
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
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }
}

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
        Value::String(text) if text.is_heap_allocated() => text.capacity(),
        Value::Decimal(number) => {
            let words = number.as_bigint_and_scale().0.iter_u64_digits().len();
            ARC_COUNTS + size_of::<BigDecimal>() + words * size_of::<u64>()
        }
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
