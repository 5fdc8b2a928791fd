//! Bounds on results whose size comes from the data, so that one row cannot use up the memory.

use crate::expr::EvalError;

pub(super) const MAX_LENGTH: usize = 16 << 20;
const MAX_ITEMS: u128 = 1 << 22;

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
