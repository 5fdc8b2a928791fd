//! How an aggregate function folds rows into a group's state.

use std::cmp::Ordering;

use millbeck_formats::{Row, Value};

use super::EvalError;

pub(crate) type Step = Box<dyn Fn(&mut [Value], &[Value]) -> Result<(), EvalError> + Send + Sync>;
pub(crate) type Finish = Box<dyn Fn(&[Value]) -> Value + Send + Sync>;

/// The body of an aggregate function. It holds no state itself: a group's state is a fixed number
/// of values, which the engine stores and restores.
pub struct Fold {
    pub(crate) initial: Row,
    pub(crate) add: Step,
    pub(crate) merge: Step,
    pub(crate) retract: Option<Step>,
    pub(crate) result: Finish,
    /// Set if the result is the least of the values, or the greatest. A query on a table can find
    /// that by keeping them in order.
    pub(crate) extreme: Option<Ordering>,
    pub(crate) is_exact_in_parts: bool,
}

impl Fold {
    /// `initial` is the state of a group with no rows. `add` takes in one row's arguments, without
    /// the constant ones; any may be null. `merge` takes in the state of a later session.
    pub fn new(
        initial: impl IntoIterator<Item = Value>,
        add: impl Fn(&mut [Value], &[Value]) -> Result<(), EvalError> + Send + Sync + 'static,
        merge: impl Fn(&mut [Value], &[Value]) -> Result<(), EvalError> + Send + Sync + 'static,
    ) -> Self {
        Self {
            initial: initial.into_iter().collect(),
            add: Box::new(add),
            merge: Box::new(merge),
            retract: None,
            extreme: None,
            is_exact_in_parts: false,
            result: Box::new(|state| state.first().cloned().unwrap_or_default()),
        }
    }

    /// Undoes an earlier `add` of the same arguments, which lets the function aggregate a table.
    #[must_use]
    pub fn with_retract(
        mut self,
        retract: impl Fn(&mut [Value], &[Value]) -> Result<(), EvalError> + Send + Sync + 'static,
    ) -> Self {
        self.retract = Some(Box::new(retract));
        self
    }

    /// Promises that merging the states of any parts of a group gives exactly the result of adding its
    /// rows in order. Rows can then be added up before a shuffle, and shared by hopping windows.
    #[must_use]
    pub fn exact_in_parts(mut self) -> Self {
        self.is_exact_in_parts = true;
        self
    }

    /// Works out the result from the state. Without this, it is the state's first value.
    #[must_use]
    pub fn with_result(
        mut self,
        result: impl Fn(&[Value]) -> Value + Send + Sync + 'static,
    ) -> Self {
        self.result = Box::new(result);
        self
    }
}
