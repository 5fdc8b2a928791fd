//! The order in which a `HashMap` gives its entries.

use crate::{DAY_MS, Value};

/// The capacity of a `HashMap` that was not given one.
pub const DEFAULT_CAPACITY: usize = 16;

/// A map of entries with distinct keys, ordered as by a `HashMap` of this initial capacity into
/// which they were put in turn.
pub fn hash_map(mut entries: Vec<(Value, Value)>, capacity: usize) -> Value {
    let mut buckets = capacity.next_power_of_two();
    while entries.len() > buckets * 3 / 4 {
        buckets *= 2;
    }
    entries.sort_by_key(|(key, _)| {
        let hash = hash_code(key);
        (hash ^ (hash >> 16)) as usize & (buckets - 1)
    });
    Value::Map(entries.into())
}

/// Keys of other types share a bucket, and so keep their order.
fn hash_code(key: &Value) -> u32 {
    let fold = |bits: u64| (bits ^ (bits >> 32)) as u32;
    let append = |hash: u32, unit: u16| hash.wrapping_mul(31).wrapping_add(unit.into());
    match key {
        Value::Boolean(true) => 1231,
        Value::Boolean(false) => 1237,
        Value::Int(number) | Value::Time(number) => number.cast_unsigned(),
        Value::BigInt(number) | Value::Timestamp(number) => fold(number.cast_unsigned()),
        Value::Date(days) => fold((i64::from(*days) * DAY_MS).cast_unsigned()),
        Value::Double(number) => fold(number.to_bits()),
        Value::String(text) => text.encode_utf16().fold(0, append),
        _ => 0,
    }
}
