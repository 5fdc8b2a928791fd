//! How an aggregate function folds rows into a group's state.

use millbeck_formats::{Row, SqlType, Value};

use super::EvalError;

pub(super) type Step = Box<dyn Fn(&mut [Value], &[Value]) -> Result<(), EvalError> + Send + Sync>;
pub(super) type Finish = Box<dyn Fn(&[Value]) -> Value + Send + Sync>;

/// The body of an aggregate function. It holds no state itself: a group's state is a fixed number
/// of values, which the engine stores and restores.
pub struct Fold {
    pub(super) initial: Row,
    pub(super) add: Step,
    pub(super) merge: Step,
    pub(super) retract: Option<Step>,
    pub(super) result: Finish,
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

/// An aggregate function for known argument types, as a query runs it. A group's state is
/// [`width`](Self::width) consecutive values of a row, and each `state` here is just those.
pub trait Aggregate: Send + Sync {
    /// The type of the result.
    fn result_type(&self) -> SqlType;

    /// How many values the state has.
    fn width(&self) -> usize;

    /// Appends the state of a group with no rows.
    fn init(&self, row: &mut Row);

    /// Takes in one row's arguments. `COUNT(*)` has none.
    fn add(&self, state: &mut [Value], arguments: &[Value]) -> Result<(), EvalError>;

    /// Whether [`retract`](Self::retract) works, as it must to aggregate a table.
    fn can_retract(&self) -> bool;

    /// Undoes an earlier [`add`](Self::add) of the same arguments.
    fn retract(&self, state: &mut [Value], arguments: &[Value]) -> Result<(), EvalError>;

    /// Takes in the state of a later session.
    fn merge(&self, state: &mut [Value], other: &[Value]) -> Result<(), EvalError>;

    /// The result so far.
    fn result(&self, state: &[Value]) -> Value;
}

impl Aggregate for (Fold, super::Call) {
    fn result_type(&self) -> SqlType {
        self.1.result_type().clone()
    }

    fn width(&self) -> usize {
        self.0.initial.len()
    }

    fn init(&self, row: &mut Row) {
        row.extend(self.0.initial.iter().cloned());
    }

    fn add(&self, state: &mut [Value], arguments: &[Value]) -> Result<(), EvalError> {
        (self.0.add)(state, arguments).map_err(|error| self.1.failure(&error))
    }

    fn can_retract(&self) -> bool {
        self.0.retract.is_some()
    }

    fn retract(&self, state: &mut [Value], arguments: &[Value]) -> Result<(), EvalError> {
        match &self.0.retract {
            Some(retract) => retract(state, arguments),
            None => Err(EvalError::new("it cannot take a row back")),
        }
        .map_err(|error| self.1.failure(&error))
    }

    fn merge(&self, state: &mut [Value], other: &[Value]) -> Result<(), EvalError> {
        (self.0.merge)(state, other).map_err(|error| self.1.failure(&error))
    }

    fn result(&self, state: &[Value]) -> Value {
        (self.0.result)(state)
    }
}
