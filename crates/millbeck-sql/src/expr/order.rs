//! Equality and order of values.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use compact_str::ToCompactString;
use millbeck_formats::{Value, java};

use super::number::{double, integer};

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

/// An order for sorting values of one type. NaN is above every number, and null above all.
#[inline]
pub(crate) fn total(left: &Value, right: &Value) -> Ordering {
    match (left, right) {
        (Value::Double(left), Value::Double(right)) => match (left.is_nan(), right.is_nan()) {
            (false, false) => left.total_cmp(right),
            (left, right) => left.cmp(&right),
        },
        (Value::Boolean(left), Value::Boolean(right)) => left.cmp(right),
        _ => compare(left, right).unwrap_or_else(|| left.is_null().cmp(&right.is_null())),
    }
}

/// Whether `candidate` should replace `best` in a search for the least or the greatest value.
/// Nulls never win.
#[inline]
pub(crate) fn beats(candidate: &Value, best: &Value, wanted: Ordering) -> bool {
    !candidate.is_null() && (best.is_null() || total(candidate, best) == wanted)
}

/// The least or the greatest value that is not null.
pub(crate) fn extreme<'a>(values: impl Iterator<Item = &'a Value>, wanted: Ordering) -> Value {
    let better = |best, next| {
        if beats(next, best, wanted) {
            next
        } else {
            best
        }
    };
    values.fold(&Value::Null, better).clone()
}

/// Whether two values of one type are the same. Nulls are, NaNs too, and the order of a map does not count.
pub(crate) fn equal(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Array(left), Value::Array(right)) | (Value::Struct(left), Value::Struct(right)) => {
            left.len() == right.len()
                && left
                    .iter()
                    .zip(right.iter())
                    .all(|(left, right)| equal(left, right))
        }
        (Value::Map(left), Value::Map(right)) if left.len() > 16 && left.len() == right.len() => {
            let right: HashMap<_, _> = right
                .iter()
                .map(|(key, value)| (Identity(key), value))
                .collect();
            left.iter().all(|(key, value)| {
                right
                    .get(&Identity(key))
                    .is_some_and(|other| equal(value, other))
            })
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
        (Value::Double(left), Value::Double(right)) if left.is_nan() => right.is_nan(),
        _ => left == right,
    }
}

/// A value as the member of a set, by [`equal`].
pub(crate) struct Identity<'a>(pub(crate) &'a Value);

impl PartialEq for Identity<'_> {
    fn eq(&self, other: &Self) -> bool {
        equal(self.0, other.0)
    }
}

impl Eq for Identity<'_> {}

impl Hash for Identity<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.0 {
            Value::Boolean(flag) => flag.hash(state),
            Value::String(text) => text.hash(state),
            Value::Bytes(bytes) => bytes.hash(state),
            Value::Int(count) | Value::Date(count) | Value::Time(count) => {
                i64::from(*count).hash(state);
            }
            Value::BigInt(count) | Value::Timestamp(count) => count.hash(state),
            Value::Array(items) | Value::Struct(items) => {
                items.len().hash(state);
                items.iter().for_each(|item| Identity(item).hash(state));
            }
            // A sum, as the order of the entries does not count.
            Value::Map(entries) => {
                let hashes = entries.iter().map(|(key, value)| {
                    let mut hasher = DefaultHasher::new();
                    (Identity(key), Identity(value)).hash(&mut hasher);
                    hasher.finish()
                });
                hashes.fold(0, u64::wrapping_add).hash(state);
            }
            // Long numbers that differ only in their last digits are all one double.
            Value::Decimal(number) => {
                let text = number.to_compact_string();
                match text.contains('.') {
                    true => text.trim_end_matches('0').trim_end_matches('.').hash(state),
                    false => text.as_str().hash(state),
                }
            }
            // Adding zero makes -0.0 the same as 0.0.
            other => double(other)
                .filter(|number| !number.is_nan())
                .map(|number| (number + 0.0).to_bits())
                .hash(state),
        }
    }
}

/// A map of these entries, in which the last value of a key wins. Its order is that of a Java map
/// of this initial capacity.
pub(crate) fn map_of(entries: impl IntoIterator<Item = (Value, Value)>, capacity: usize) -> Value {
    let entries: Vec<_> = entries.into_iter().collect();
    let mut positions = HashMap::with_capacity(entries.len());
    let mut kept: Vec<(Value, Value)> = Vec::with_capacity(entries.len());
    for (key, value) in &entries {
        let position = *positions.entry(Identity(key)).or_insert(kept.len());
        match kept.get_mut(position) {
            Some(entry) => entry.1.clone_from(value),
            None => kept.push((key.clone(), value.clone())),
        }
    }
    java::hash_map(kept, capacity)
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
