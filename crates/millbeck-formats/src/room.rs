//! A bound on the memory that one record's values take.
//!
//! A record's size does not give one: `{}` is two bytes, and becomes a null for each field of a struct.

use crate::{DecodeError, Value, heap_bytes};

const MAX_MIB: usize = 256;

/// Counts the items and fields of one record's containers.
#[derive(Clone, Copy, Default)]
pub struct Room {
    used_bytes: usize,
}

/// A record has used up its [`Room`].
#[derive(Debug, thiserror::Error)]
#[error("would take more than the limit of {MAX_MIB} MiB in memory")]
pub struct RoomFull;

impl Room {
    /// Counts values that have just been made. What is inside containers among them has been counted.
    #[inline]
    pub(crate) fn take(&mut self, values: &[Value]) -> Result<(), RoomFull> {
        self.used_bytes += size_of_val(values);
        for value in values {
            if let Value::String(_) | Value::Bytes(_) | Value::Decimal(_) = value {
                self.used_bytes += heap_bytes(std::slice::from_ref(value));
            }
        }
        if self.used_bytes > MAX_MIB << 20 {
            return Err(RoomFull);
        }
        Ok(())
    }

    /// Counts an item of an array, or a key or value of a map.
    #[inline]
    pub(crate) fn item(&mut self, value: Value) -> Result<Value, RoomFull> {
        self.take(std::slice::from_ref(&value)).map(|()| value)
    }

    /// Counts a struct's fields, and makes it.
    #[inline]
    pub fn structure(&mut self, fields: Vec<Value>) -> Result<Value, RoomFull> {
        self.take(&fields).map(|()| Value::Struct(fields.into()))
    }

    /// A struct in which only one field is set.
    pub(crate) fn one_of(
        &mut self,
        value: Value,
        slot: usize,
        width: usize,
    ) -> Result<Value, RoomFull> {
        let mut fields = vec![Value::Null; width];
        fields[slot] = value;
        self.structure(fields)
    }
}

impl From<RoomFull> for DecodeError {
    #[cold]
    fn from(full: RoomFull) -> Self {
        Self::new(format_args!("the record {full}"))
    }
}
