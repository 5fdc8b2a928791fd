//! One signature of a function, with its body.

use std::sync::Arc;

use millbeck_formats::{SqlType, Value};

use super::signature::{Shape, Signature};
use super::{Arguments, Call, EvalError, Fold, FunctionKind, Type};

pub(super) type Scalar = Arc<dyn Fn(&Arguments<'_>) -> Result<Value, EvalError> + Send + Sync>;
type Factory<T> = Arc<dyn Fn(&Call) -> Result<T, EvalError> + Send + Sync>;

/// One signature of a function, with its body. A body must give null or a value of the result type.
#[derive(Clone)]
pub struct Overload {
    pub(super) signature: Signature,
    pub(super) kind: FunctionKind,
    pub(crate) takes_nulls: bool,
    /// Whether a call pays for the whole size of its arguments.
    pub(crate) reads_all: bool,
    pub(crate) body: Body,
}

#[derive(Clone)]
pub(crate) enum Body {
    /// A table function's too, whose rows are an array.
    Scalar(Factory<Scalar>),
    Aggregate(Factory<Fold>),
}

impl Overload {
    /// A scalar overload. A null argument gives null, without running `body`.
    pub fn new(
        parameters: impl Into<Vec<Type>>,
        result: Type,
        body: impl Fn(&Arguments<'_>) -> Result<Value, EvalError> + Send + Sync + 'static,
    ) -> Self {
        Self::scalar(parameters.into(), result, Arc::new(body))
    }

    fn scalar(parameters: Vec<Type>, result: Type, body: Scalar) -> Self {
        let body = Body::Scalar(Arc::new(move |_| Ok(Arc::clone(&body))));
        Self::with_body(parameters, result, FunctionKind::Scalar, body)
    }

    /// A scalar overload whose body is made once for each call in the SQL, and so can work on
    /// constant arguments ahead of time. An error from `prepare` refuses the statement.
    pub fn prepared<B>(
        parameters: impl Into<Vec<Type>>,
        result: Type,
        prepare: impl Fn(&Call) -> Result<B, EvalError> + Send + Sync + 'static,
    ) -> Self
    where
        B: Fn(&Arguments<'_>) -> Result<Value, EvalError> + Send + Sync + 'static,
    {
        let body = Body::Scalar(Arc::new(move |call| Ok(Arc::new(prepare(call)?))));
        Self::with_body(parameters.into(), result, FunctionKind::Scalar, body)
    }

    /// An overload of a table function, which gives any number of rows of type `item`. A null
    /// argument gives none, without running `body`.
    pub fn table(
        parameters: impl Into<Vec<Type>>,
        item: Type,
        body: impl Fn(&Arguments<'_>) -> Result<Vec<Value>, EvalError> + Send + Sync + 'static,
    ) -> Self {
        Self {
            kind: FunctionKind::Table,
            ..Self::new(parameters, item.array(), move |arguments| {
                Ok(Value::Array(body(arguments)?.into()))
            })
        }
    }

    /// An overload of an aggregate function. `create` runs once for each call in the SQL, and can
    /// read the [constant](Type::constant) arguments. An error from it refuses the statement.
    pub fn aggregate(
        parameters: impl Into<Vec<Type>>,
        result: Type,
        create: impl Fn(&Call) -> Result<Fold, EvalError> + Send + Sync + 'static,
    ) -> Self {
        let body = Body::Aggregate(Arc::new(create));
        Self::with_body(parameters.into(), result, FunctionKind::Aggregate, body)
    }

    fn with_body(parameters: Vec<Type>, result: Type, kind: FunctionKind, body: Body) -> Self {
        Self {
            signature: Signature {
                parameters,
                result,
                adjust_result: |declared, _| declared,
                result_text: None,
            },
            kind,
            takes_nulls: false,
            reads_all: true,
            body,
        }
    }

    /// Runs the body even when an argument is null.
    #[must_use]
    pub fn takes_nulls(mut self) -> Self {
        self.takes_nulls = true;
        self
    }

    /// For a function whose work does not grow with its arguments.
    pub(super) fn reads_little(mut self) -> Self {
        self.reads_all = false;
        self
    }

    /// Works out the result's type from the declared one and the arguments' types. The docs show
    /// `text` as the result.
    #[must_use]
    pub fn adjust_result(
        mut self,
        text: &'static str,
        adjust: fn(SqlType, &[Option<SqlType>]) -> SqlType,
    ) -> Self {
        self.signature.adjust_result = adjust;
        self.signature.result_text = Some(text);
        self
    }

    pub(super) fn result_text(&self) -> String {
        match (self.signature.result_text, &self.signature.result.shape) {
            (Some(text), _) => text.to_owned(),
            (_, Shape::Array(item)) if self.kind == FunctionKind::Table => {
                format!("rows of {item}")
            }
            (_, shape) => shape.to_string(),
        }
    }
}
