//! What a function's body is given: the call before any row, and then each row's arguments.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use millbeck_formats::{Row, SqlType, Value};

use super::{EvalError, FromValue};
use crate::expr::{CompiledLambda, Meter, number};

/// What is known of a call before any row.
#[derive(Debug)]
pub struct Call {
    pub(crate) name: String,
    pub(crate) argument_types: Vec<Option<SqlType>>,
    pub(crate) result_type: SqlType,
    pub(crate) constants: Vec<Option<Value>>,
    /// For each argument, whether the signature says that it is constant.
    pub(crate) needs_constant: Vec<bool>,
    pub(crate) lambdas: Vec<Option<CompiledLambda>>,
    pub(crate) settings: Arc<BTreeMap<String, String>>,
}

impl Call {
    /// How many arguments there are.
    pub fn argument_count(&self) -> usize {
        self.argument_types.len()
    }

    /// The type of an argument, if it is given and has one.
    pub fn argument_type(&self, index: usize) -> Option<&SqlType> {
        self.argument_types.get(index)?.as_ref()
    }

    /// The value of an argument, if it is the same for every row.
    pub fn constant(&self, index: usize) -> Option<&Value> {
        self.constants.get(index)?.as_ref()
    }

    /// The values of the [constant](super::Type::constant) parameters, in order.
    pub fn initial_arguments(&self) -> impl Iterator<Item = &Value> {
        let constants = self.constants.iter().zip(&self.needs_constant);
        constants.filter_map(|(value, is_needed)| value.as_ref().filter(|_| *is_needed))
    }

    /// The type of the result; for a table function, an array of its rows.
    pub fn result_type(&self) -> &SqlType {
        &self.result_type
    }

    /// The statement's value for a property such as `ksql.functions.collect_list.limit`.
    pub fn setting(&self, name: &str) -> Option<&str> {
        self.settings.get(name).map(String::as_str)
    }

    #[cold]
    pub(crate) fn failure(&self, cause: &EvalError) -> EvalError {
        EvalError::new(format_args!("{}: {cause}", self.name))
    }
}

/// One row's arguments, borrowed, and already of the types in the signature.
pub struct Arguments<'a> {
    pub(crate) values: &'a [Cow<'a, Value>],
    pub(crate) call: &'a Call,
    pub(crate) row: &'a [Value],
    pub(crate) meter: &'a Meter<'a>,
}

impl<'a> Arguments<'a> {
    /// The call that these belong to, which knows the types.
    pub fn call(&self) -> &'a Call {
        self.call
    }

    /// Whether the call gives this argument.
    pub fn has(&self, index: usize) -> bool {
        index < self.values.len()
    }

    /// All of them, in order. A lambda shows as null.
    pub fn values(&self) -> impl Iterator<Item = &'a Value> + Clone + use<'a> {
        self.values.iter().map(|value| &**value)
    }

    /// One argument, or null if it was left off.
    #[inline]
    pub fn value(&self, index: usize) -> &'a Value {
        self.values.get(index).map_or(&Value::Null, |value| value)
    }

    /// A `STRING` argument.
    pub fn text(&self, index: usize) -> Result<&'a str, EvalError> {
        <&str>::from_value(self.value(index)).ok_or_else(|| unexpected(index, "a STRING"))
    }

    /// A `BYTES` argument.
    pub fn bytes(&self, index: usize) -> Result<&'a [u8], EvalError> {
        <&[u8]>::from_value(self.value(index)).ok_or_else(|| unexpected(index, "BYTES"))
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

    /// The items of an array, or the fields of a struct. A null has none.
    pub fn items(&self, index: usize) -> &'a [Value] {
        match self.value(index) {
            Value::Array(items) | Value::Struct(items) => items,
            _ => &[],
        }
    }

    /// The entries of a map. A null has none.
    pub fn entries(&self, index: usize) -> &'a [(Value, Value)] {
        match self.value(index) {
            Value::Map(entries) => entries,
            _ => &[],
        }
    }

    /// A lambda argument.
    pub fn lambda(&self, index: usize) -> Result<Lambda<'a>, EvalError> {
        let Some(Some(lambda)) = self.call.lambdas.get(index) else {
            return Err(unexpected(index, "a lambda"));
        };
        let parameters = std::iter::repeat_n(Value::Null, lambda.arity);
        let captured = lambda.captured.iter().map(|index| self.row[*index].clone());
        let row: Row = parameters.chain(captured).collect();
        // Strings have been copied. The rest is shared.
        let mut copies = row.iter().filter(|value| matches!(value, Value::String(_)));
        copies.try_for_each(|copy| self.meter.hold(copy))?;
        Ok(Lambda {
            compiled: lambda,
            row,
            meter: self.meter,
        })
    }
}

/// A lambda argument, with the columns that it uses of the current row.
pub struct Lambda<'a> {
    compiled: &'a CompiledLambda,
    /// The parameters, and then those columns.
    row: Row,
    meter: &'a Meter<'a>,
}

impl Lambda<'_> {
    /// The lambda's value for these parameters, which must be of the types in the signature.
    pub fn call(
        &mut self,
        parameters: impl IntoIterator<Item = Value>,
    ) -> Result<Value, EvalError> {
        let (
            CompiledLambda {
                body, arity, steps, ..
            },
            meter,
        ) = (self.compiled, self.meter);
        meter.spend(*steps)?;
        meter.scope(|| {
            for (place, parameter) in self.row[..*arity].iter_mut().zip(parameters) {
                meter.hold(&parameter)?;
                *place = parameter;
            }
            body.value(&self.row, meter)
        })
    }
}

#[cold]
fn unexpected(index: usize, expected: &str) -> EvalError {
    EvalError::new(format_args!("argument {} is not {expected}", index + 1))
}
