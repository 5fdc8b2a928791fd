//! Bounds on results whose size comes from the data, so that one row cannot use up the memory.

use millbeck_formats::{Value, heap_bytes};

use crate::expr::EvalError;

pub(super) const MAX_LENGTH: usize = 16 << 20;
const MAX_ITEMS: u128 = 1 << 22;
const MAX_BUILT_MIB: usize = 256;

/// Counts the memory of what a lambda builds, which nesting would multiply.
#[derive(Default)]
pub(super) struct Allowance {
    used_bytes: usize,
}

impl Allowance {
    pub(super) fn admit(&mut self, value: Value) -> Result<Value, EvalError> {
        self.used_bytes += heap_bytes(std::slice::from_ref(&value));
        if self.used_bytes > MAX_BUILT_MIB << 20 {
            return Err(EvalError::new(format_args!(
                "the result would take more than the limit of {MAX_BUILT_MIB} MiB"
            )));
        }
        Ok(value)
    }
}

/// Refuses a string or bytes that would be too long.
pub(crate) fn check_length(length: usize) -> Result<(), EvalError> {
    if length > MAX_LENGTH {
        return Err(EvalError::new(format_args!(
            "the result would be longer than the limit of {MAX_LENGTH}"
        )));
    }
    Ok(())
}

/// Refuses an array that would have too many items.
pub(super) fn check_items(count: u128) -> Result<(), EvalError> {
    if count > MAX_ITEMS {
        return Err(EvalError::new(format_args!(
            "the result would have {count} items, and the limit is {MAX_ITEMS}"
        )));
    }
    Ok(())
}
