//! An expression that is ready to run.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;
use std::sync::Arc;

use millbeck_formats::{SqlType, Value};

use super::{ErrorSink, EvalError, Meter};

type Closure<T> = Arc<dyn Fn(&[Value], &Meter<'_>) -> Result<T, EvalError> + Send + Sync>;

/// A checked expression. It runs on rows laid out as its [`Scope`](super::Scope) said, and panics
/// on one that is too short.
#[derive(Clone)]
pub struct Compiled {
    pub(super) node: Node,
    pub(super) sql_type: Option<SqlType>,
}

/// Columns and literals are not closures, so that their parents can borrow them without a call.
#[derive(Clone)]
pub(super) enum Node {
    Column(usize),
    Literal(Value),
    Computed(Closure<Value>),
    Predicate(Closure<bool>),
}

impl Compiled {
    /// A bare `NULL`.
    pub(super) const NULL: Self = Self {
        node: Node::Literal(Value::Null),
        sql_type: None,
    };

    /// The value at this position in the row.
    pub(crate) fn column(index: usize, sql_type: SqlType) -> Self {
        Self {
            node: Node::Column(index),
            sql_type: Some(sql_type),
        }
    }

    /// `TRUE`.
    pub(crate) const ALWAYS: Self = Self {
        node: Node::Literal(Value::Boolean(true)),
        sql_type: Some(SqlType::Boolean),
    };

    /// The type of the result. A bare `NULL` has none.
    pub fn sql_type(&self) -> Option<&SqlType> {
        self.sql_type.as_ref()
    }

    /// The position in the row, if the expression is no more than that.
    pub(crate) fn as_column(&self) -> Option<usize> {
        match self.node {
            Node::Column(index) => Some(index),
            _ => None,
        }
    }

    /// The value for a row.
    #[inline]
    pub fn evaluate(&self, row: &[Value], errors: &dyn ErrorSink) -> Result<Value, EvalError> {
        self.value(row, &Meter::new(errors))
    }

    /// Whether a `BOOLEAN` expression holds for a row. A null is an error.
    #[inline]
    pub(crate) fn test(&self, row: &[Value], errors: &dyn ErrorSink) -> Result<bool, EvalError> {
        self.holds(row, &Meter::new(errors))
    }

    #[inline]
    pub(crate) fn value(&self, row: &[Value], meter: &Meter<'_>) -> Result<Value, EvalError> {
        self.borrow(row, meter).map(Cow::into_owned)
    }

    #[inline]
    pub(super) fn holds(&self, row: &[Value], meter: &Meter<'_>) -> Result<bool, EvalError> {
        if let Node::Predicate(test) = &self.node {
            return meter.scope(|| test(row, meter));
        }
        match *self.borrow(row, meter)? {
            Value::Boolean(holds) => Ok(holds),
            _ => Err(EvalError::new(
                "a condition is null; give it a value with IFNULL",
            )),
        }
    }

    /// The value, for a parent that may go through all of it.
    #[inline]
    pub(super) fn read<'a>(
        &'a self,
        row: &'a [Value],
        meter: &Meter<'_>,
    ) -> Result<Cow<'a, Value>, EvalError> {
        let value = self.borrow(row, meter)?;
        meter.read(&value)?;
        Ok(value)
    }

    /// The value, for a parent whose work does not depend on its size.
    #[inline]
    pub(super) fn borrow<'a>(
        &'a self,
        row: &'a [Value],
        meter: &Meter<'_>,
    ) -> Result<Cow<'a, Value>, EvalError> {
        Ok(match &self.node {
            Node::Column(index) => Cow::Borrowed(&row[*index]),
            Node::Literal(value) => Cow::Borrowed(value),
            Node::Computed(compute) => {
                let value = meter.scope(|| compute(row, meter))?;
                meter.hold_if_new(&value)?;
                Cow::Owned(value)
            }
            Node::Predicate(test) => Cow::Owned(Value::Boolean(meter.scope(|| test(row, meter))?)),
        })
    }

    pub(super) fn literal(value: Value, sql_type: SqlType) -> Self {
        Self {
            node: Node::Literal(value),
            sql_type: Some(sql_type),
        }
    }

    pub(super) fn computed(
        sql_type: SqlType,
        compute: impl Fn(&[Value], &Meter<'_>) -> Result<Value, EvalError> + Send + Sync + 'static,
    ) -> Self {
        Self {
            node: Node::Computed(Arc::new(compute)),
            sql_type: Some(sql_type),
        }
    }

    pub(super) fn predicate(
        test: impl Fn(&[Value], &Meter<'_>) -> Result<bool, EvalError> + Send + Sync + 'static,
    ) -> Self {
        Self {
            node: Node::Predicate(Arc::new(test)),
            sql_type: Some(SqlType::Boolean),
        }
    }

    pub(super) fn as_literal(&self) -> Option<&Value> {
        match &self.node {
            Node::Literal(value) => Some(value),
            _ => None,
        }
    }

    /// An expression that reads no row, as a literal. One that fails is left to fail on each row.
    pub(super) fn folded(self) -> Self {
        let has_failed = Cell::new(false);
        match self.evaluate(&[], &|_| has_failed.set(true)) {
            Ok(value) if !has_failed.get() => Self {
                node: Node::Literal(value),
                ..self
            },
            _ => self,
        }
    }

    /// The same expression, except that an error is reported and gives null.
    pub(super) fn or_null(self) -> Self {
        match (&self.node, self.sql_type.clone()) {
            (Node::Computed(_) | Node::Predicate(_), Some(sql_type)) => {
                Self::computed(sql_type, move |row, meter| {
                    self.value(row, meter).or_else(|error| meter.recover(error))
                })
            }
            _ => self,
        }
    }
}

impl fmt::Debug for Compiled {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Compiled")
            .field("sql_type", &self.sql_type)
            .field("column", &self.as_column())
            .finish_non_exhaustive()
    }
}
