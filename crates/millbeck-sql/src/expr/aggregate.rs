//! An aggregate function as a query runs it.

use std::cmp::Ordering;
use std::sync::Arc;

use millbeck_formats::{Row, SqlType, Value};

use super::EvalError;
use crate::functions::{Call, Fold};

/// An aggregate function for known argument types. A group's state is [`width`](Self::width)
/// consecutive values of a row, and each `state` here is just those.
pub struct Aggregate {
    pub(super) fold: Arc<Fold>,
    pub(super) call: Arc<Call>,
    /// Whether a row's last argument says if it counts.
    pub(super) has_flag: bool,
}

impl Aggregate {
    /// The type of the result.
    pub fn result_type(&self) -> SqlType {
        self.call.result_type.clone()
    }

    /// How many values the state has.
    pub fn width(&self) -> usize {
        self.fold.initial.len()
    }

    /// Appends the state of a group with no rows.
    pub fn init(&self, row: &mut Row) {
        row.extend(self.fold.initial.iter().cloned());
    }

    /// The call's own arguments among a row's, unless `FILTER` turns the row away.
    #[inline]
    pub(crate) fn taken<'a>(&self, arguments: &'a [Value]) -> Option<&'a [Value]> {
        match arguments {
            _ if !self.has_flag => Some(arguments),
            [own @ .., Value::Boolean(true)] => Some(own),
            _ => None,
        }
    }

    /// Set if the result is the least of the values, or the greatest.
    pub(crate) fn extreme(&self) -> Option<Ordering> {
        self.fold.extreme
    }

    /// See [`Fold::exact_in_parts`].
    pub(crate) fn is_exact_in_parts(&self) -> bool {
        self.fold.is_exact_in_parts
    }

    /// Takes in one row's arguments. `COUNT(*)` has none.
    #[inline]
    pub fn add(&self, state: &mut [Value], arguments: &[Value]) -> Result<(), EvalError> {
        let Some(arguments) = self.taken(arguments) else {
            return Ok(());
        };
        (self.fold.add)(state, arguments).map_err(|error| self.call.failure(&error))
    }

    /// Whether [`retract`](Self::retract) works, as it must to aggregate a table.
    pub fn can_retract(&self) -> bool {
        self.fold.retract.is_some()
    }

    /// Undoes an earlier [`add`](Self::add) of the same arguments.
    pub fn retract(&self, state: &mut [Value], arguments: &[Value]) -> Result<(), EvalError> {
        let Some(arguments) = self.taken(arguments) else {
            return Ok(());
        };
        match &self.fold.retract {
            Some(retract) => retract(state, arguments),
            None => Err(EvalError::new("it cannot take a row back")),
        }
        .map_err(|error| self.call.failure(&error))
    }

    /// Takes in the state of a later session.
    pub fn merge(&self, state: &mut [Value], other: &[Value]) -> Result<(), EvalError> {
        (self.fold.merge)(state, other).map_err(|error| self.call.failure(&error))
    }

    /// The result so far.
    #[inline]
    pub fn result(&self, state: &[Value]) -> Value {
        (self.fold.result)(state)
    }
}
