//! The arguments that a function's body is given.

use std::borrow::Cow;

use millbeck_formats::Value;

use super::Call;
use crate::expr::{EvalError, number};

/// One row's arguments, borrowed, and already of the types in the signature.
#[derive(Debug)]
pub struct Arguments<'a> {
    values: &'a [Cow<'a, Value>],
    call: &'a Call,
}

impl<'a> Arguments<'a> {
    pub(crate) fn new(values: &'a [Cow<'a, Value>], call: &'a Call) -> Self {
        Self { values, call }
    }

    /// The call that these belong to, which knows the types.
    pub fn call(&self) -> &'a Call {
        self.call
    }

    /// Whether the call gives this argument.
    pub fn has(&self, index: usize) -> bool {
        index < self.values.len()
    }

    /// All of them, in order.
    pub fn values(&self) -> impl Iterator<Item = &'a Value> + use<'a> {
        self.values.iter().map(|value| &**value)
    }

    /// One argument, or null if it was left off.
    pub fn value(&self, index: usize) -> &'a Value {
        self.values.get(index).map_or(&Value::Null, |value| value)
    }

    /// A `STRING` argument.
    pub fn text(&self, index: usize) -> Result<&'a str, EvalError> {
        match self.value(index) {
            Value::String(text) => Ok(text),
            _ => Err(unexpected(index, "a STRING")),
        }
    }

    /// An `INTEGER` or `BIGINT` argument, or the days or milliseconds that a time type counts.
    pub fn integer(&self, index: usize) -> Result<i64, EvalError> {
        match self.value(index) {
            Value::Date(count) | Value::Time(count) => Ok(i64::from(*count)),
            Value::Timestamp(count) => Ok(*count),
            other => number::integer(other).ok_or_else(|| unexpected(index, "a whole number")),
        }
    }

    /// Like [`integer`](Self::integer), for an argument that may be left off.
    pub fn integer_or(&self, index: usize, default: i64) -> Result<i64, EvalError> {
        if self.has(index) {
            self.integer(index)
        } else {
            Ok(default)
        }
    }

    /// Any number, as a `DOUBLE`.
    pub fn double(&self, index: usize) -> Result<f64, EvalError> {
        number::double(self.value(index)).ok_or_else(|| unexpected(index, "a number"))
    }
}

fn unexpected(index: usize, expected: &str) -> EvalError {
    EvalError::new(format_args!("argument {} is not {expected}", index + 1))
}
