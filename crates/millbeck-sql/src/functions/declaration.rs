//! Declaring a function.

use std::sync::Arc;

use millbeck_formats::{SqlType, Value};

use super::signature::{Binding, Signature};
use super::{Aggregate, Arguments, Type};
use crate::expr::EvalError;

type Scalar = Arc<dyn Fn(&Arguments<'_>) -> Result<Value, EvalError> + Send + Sync>;
type Factory<T> = Arc<dyn Fn(&Call) -> Result<T, EvalError> + Send + Sync>;

/// A function: its name, a line of docs, and its overloads.
#[derive(Clone)]
pub struct Function {
    pub(super) name: String,
    pub(super) summary: String,
    pub(super) overloads: Vec<Overload>,
}

impl Function {
    /// Declares a function, whose overloads are all scalar or all aggregates.
    pub fn new(name: &str, summary: &str, overloads: impl IntoIterator<Item = Overload>) -> Self {
        Self {
            name: name.to_uppercase(),
            summary: summary.to_owned(),
            overloads: overloads.into_iter().collect(),
        }
    }

    pub(super) fn is_aggregate(&self) -> bool {
        self.overloads
            .iter()
            .any(|overload| matches!(overload.body, Body::Aggregate(_)))
    }
}

/// One signature of a function, with its body. A body must give null or a value of the result type.
#[derive(Clone)]
pub struct Overload {
    pub(super) signature: Signature,
    pub(crate) takes_nulls: bool,
    pub(crate) body: Body,
}

#[derive(Clone)]
pub(crate) enum Body {
    Scalar(Factory<Scalar>),
    Aggregate(Factory<Arc<dyn Aggregate>>),
}

impl Overload {
    /// A scalar overload. A null argument gives null, without running `body`.
    pub fn new(
        parameters: impl Into<Vec<Type>>,
        result: Type,
        body: impl Fn(&Arguments<'_>) -> Result<Value, EvalError> + Send + Sync + 'static,
    ) -> Self {
        let body: Scalar = Arc::new(body);
        Self::with_body(
            parameters.into(),
            result,
            Body::Scalar(Arc::new(move |_| Ok(Arc::clone(&body)))),
        )
    }

    /// A scalar overload whose body is made once for each call in the SQL, and so can work on
    /// literal arguments ahead of time. An error from `prepare` refuses the statement.
    pub fn prepared<B>(
        parameters: impl Into<Vec<Type>>,
        result: Type,
        prepare: impl Fn(&Call) -> Result<B, EvalError> + Send + Sync + 'static,
    ) -> Self
    where
        B: Fn(&Arguments<'_>) -> Result<Value, EvalError> + Send + Sync + 'static,
    {
        Self::with_body(
            parameters.into(),
            result,
            Body::Scalar(Arc::new(move |call| Ok(Arc::new(prepare(call)?)))),
        )
    }

    /// An aggregate overload. Its arguments are never converted, and may be null.
    pub fn aggregate<A: Aggregate + 'static>(
        parameters: impl Into<Vec<Type>>,
        result: Type,
        create: impl Fn(&Call) -> Result<A, EvalError> + Send + Sync + 'static,
    ) -> Self {
        Self::with_body(
            parameters.into(),
            result,
            Body::Aggregate(Arc::new(move |call| Ok(Arc::new(create(call)?)))),
        )
    }

    fn with_body(parameters: Vec<Type>, result: Type, body: Body) -> Self {
        let signature = Signature {
            required: parameters.len(),
            parameters,
            is_variadic: false,
            result,
            adjust_result: std::convert::identity,
        };
        Self {
            signature,
            takes_nulls: false,
            body,
        }
    }

    /// Lets a call leave off up to this many of the last arguments.
    #[must_use]
    pub fn optional(mut self, count: usize) -> Self {
        self.signature.required = self.signature.parameters.len().saturating_sub(count);
        self
    }

    /// Lets a call repeat the last argument.
    #[must_use]
    pub fn variadic(mut self) -> Self {
        self.signature.is_variadic = true;
        self
    }

    /// Runs the body even when an argument is null.
    #[must_use]
    pub fn takes_nulls(mut self) -> Self {
        self.takes_nulls = true;
        self
    }

    /// Works out the result's type from the one that the signature gives.
    #[must_use]
    pub fn adjust_result(mut self, adjust: fn(SqlType) -> SqlType) -> Self {
        self.signature.adjust_result = adjust;
        self
    }
}

/// What is known of a call before any row.
#[derive(Debug)]
pub struct Call {
    binding: Binding,
    literals: Vec<Option<Value>>,
}

impl Call {
    pub(crate) fn new(binding: Binding, literals: Vec<Option<Value>>) -> Self {
        Self { binding, literals }
    }

    /// The type of an argument, if it is given and has one.
    pub fn argument_type(&self, index: usize) -> Option<&SqlType> {
        self.binding.argument_types.get(index)?.as_ref()
    }

    /// The value of an argument of a scalar function, if it is a literal.
    pub fn literal(&self, index: usize) -> Option<&Value> {
        self.literals.get(index)?.as_ref()
    }

    /// The type of the result.
    pub fn result_type(&self) -> &SqlType {
        &self.binding.result_type
    }
}
