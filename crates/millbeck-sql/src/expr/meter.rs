//! What one evaluation of an expression may use.
//!
//! A bound on each function's result is not enough: a call has many arguments, and lambdas multiply
//! whatever is inside them. So the whole evaluation shares one allowance of memory and one of work.
//! Work is counted in steps and not in time, so that a row has the same result on every machine.

use std::cell::Cell;
use std::sync::Arc;

use millbeck_formats::{Value, heap_bytes};

use super::{ErrorSink, EvalError};

const MAX_HELD_MIB: usize = 256;
/// A step is some nanoseconds of work, such as reading one item or 16 bytes.
const MAX_STEPS: u64 = 250_000_000;
const BYTES_READ_IN_A_STEP: usize = 16;
const BYTES_COPIED_IN_A_STEP: usize = 64;

/// Goes with one evaluation. Once a limit is passed, all that asks for more fails.
pub(crate) struct Meter<'a> {
    errors: &'a dyn ErrorSink,
    /// Those of the results that are waiting for a parent. A value that is shared counts each time
    /// that it is a part of another, as it would when written out.
    held_bytes: Cell<usize>,
    steps_left: Cell<u64>,
    has_filled: Cell<bool>,
}

impl<'a> Meter<'a> {
    #[inline]
    pub(crate) fn new(errors: &'a dyn ErrorSink) -> Self {
        Self {
            errors,
            held_bytes: Cell::new(0),
            steps_left: Cell::new(MAX_STEPS),
            has_filled: Cell::new(false),
        }
    }

    /// For the next value of the same row, which has its own steps but shares the memory.
    #[inline]
    pub(crate) fn renew(&self) {
        self.steps_left.set(MAX_STEPS);
        self.has_filled.set(false);
    }

    /// Reports an error and gives null in its place, unless the evaluation is past a limit.
    #[cold]
    pub(super) fn recover(&self, error: EvalError) -> Result<Value, EvalError> {
        if self.steps_left.get() == 0 {
            return Err(error);
        }
        self.errors.report(error);
        Ok(Value::Null)
    }

    /// For work that counts its own steps.
    pub(crate) fn steps_left(&self) -> &Cell<u64> {
        &self.steps_left
    }

    #[inline]
    pub(crate) fn spend(&self, steps: usize) -> Result<(), EvalError> {
        let left = self.steps_left.get().saturating_sub(steps as u64);
        self.steps_left.set(left);
        if left == 0 {
            return Err(self.refusal());
        }
        Ok(())
    }

    /// Pays for going through all of a value.
    #[inline]
    pub(super) fn read(&self, value: &Value) -> Result<(), EvalError> {
        match size_bytes(value) {
            0 => Ok(()),
            bytes => self.spend(steps(value, bytes, BYTES_READ_IN_A_STEP)),
        }
    }

    /// Counts a value until the enclosing [`scope`](Self::scope) ends.
    #[inline]
    pub(crate) fn hold(&self, value: &Value) -> Result<(), EvalError> {
        let bytes = size_bytes(value);
        if bytes == 0 {
            return Ok(());
        }
        let held_bytes = self.held_bytes.get().saturating_add(bytes);
        if held_bytes > MAX_HELD_MIB << 20 {
            self.has_filled.set(true);
            self.steps_left.set(0);
        }
        self.spend(steps(value, bytes, BYTES_COPIED_IN_A_STEP))?;
        self.held_bytes.set(held_bytes);
        Ok(())
    }

    /// Holds a result, unless it is a container that was there before, such as a field of a column.
    #[inline]
    pub(super) fn hold_if_new(&self, value: &Value) -> Result<(), EvalError> {
        match value {
            Value::Array(items) | Value::Struct(items) if Arc::strong_count(items) > 1 => Ok(()),
            Value::Map(entries) if Arc::strong_count(entries) > 1 => Ok(()),
            _ => self.hold(value),
        }
    }

    /// Does work, and then forgets what that held.
    #[inline]
    pub(crate) fn scope<T>(&self, work: impl FnOnce() -> T) -> T {
        let before = self.held_bytes.get();
        let outcome = work();
        self.held_bytes.set(before);
        outcome
    }

    /// Makes a part of a container or a row, and holds it.
    #[inline]
    pub(crate) fn keep(
        &self,
        make: impl FnOnce() -> Result<Value, EvalError>,
    ) -> Result<Value, EvalError> {
        let value = self.scope(make)?;
        self.hold(&value)?;
        Ok(value)
    }

    #[cold]
    fn refusal(&self) -> EvalError {
        if self.has_filled.get() {
            return EvalError::new(format_args!(
                "the values would take more than the limit of {MAX_HELD_MIB} MiB"
            ));
        }
        EvalError::new(format_args!(
            "the expression needs more than the limit of {MAX_STEPS} steps"
        ))
    }
}

#[inline]
fn size_bytes(value: &Value) -> usize {
    match value {
        Value::String(text) if text.heap_bytes() > 0 => text.len(),
        Value::Decimal(_)
        | Value::Bytes(_)
        | Value::Array(_)
        | Value::Map(_)
        | Value::Struct(_) => heap_bytes(std::slice::from_ref(value)),
        _ => 0,
    }
}

#[inline]
fn steps(value: &Value, bytes: usize, bytes_in_a_step: usize) -> usize {
    match value {
        // Arithmetic takes time quadratic in the digits, those that the scale stands for included.
        Value::Decimal(number) => {
            let words = bytes / 8 + number.scale().unsigned_abs() as usize / 19;
            words + (words / 8).saturating_pow(2)
        }
        _ => bytes / bytes_in_a_step,
    }
}
