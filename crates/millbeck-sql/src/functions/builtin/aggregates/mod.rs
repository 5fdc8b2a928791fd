//! Aggregate functions.

mod arrival;
mod collections;
mod distinct;
mod ranks;
mod statistics;
mod totals;

use millbeck_formats::Value;

use crate::functions::{Call, EvalError, Function};

pub(super) fn all() -> Vec<Function> {
    [
        arrival::all(),
        collections::all(),
        distinct::all(),
        ranks::all(),
        statistics::all(),
        totals::all(),
    ]
    .concat()
}

#[cold]
fn wrong_state() -> EvalError {
    EvalError::new("its stored state does not match its arguments")
}

fn empty_array() -> Value {
    Value::Array([].into())
}

fn items(array: &Value) -> &[Value] {
    match array {
        Value::Array(items) => items,
        _ => &[],
    }
}

/// Changes an array that is part of a state.
fn edit(array: &mut Value, change: impl FnOnce(&mut Vec<Value>)) {
    let mut changed = items(array).to_vec();
    change(&mut changed);
    *array = Value::Array(changed.into());
}

/// A constant argument that says how many values to keep.
fn kept_count(call: &Call, index: usize) -> Result<usize, EvalError> {
    match call.constant(index) {
        Some(&Value::Int(count @ 1..)) => Ok(count as usize),
        _ => Err(EvalError::new(
            "the number of values to keep must be 1 or more",
        )),
    }
}
