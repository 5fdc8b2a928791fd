//! Scalar overloads whose signature is that of a Rust closure.

use millbeck_formats::SqlString;
use millbeck_formats::Value;

use super::{EvalError, Overload, Type};

impl Overload {
    /// A scalar overload with the signature of `body`, which has up to six parameters:
    ///
    /// ```
    /// # use millbeck_sql::functions::Overload;
    /// Overload::of(|text: &str, times: Option<i32>| text.repeat(times.unwrap_or(2) as usize));
    /// ```
    ///
    /// A null for a parameter that is not an `Option` gives null, without running `body`.
    pub fn of<Parameters>(body: impl TypedBody<Parameters>) -> Self {
        body.into_overload()
    }
}

/// A closure or function that [`Overload::of`] accepts. Only Millbeck implements this.
pub trait TypedBody<Parameters> {
    /// The overload.
    #[doc(hidden)]
    fn into_overload(self) -> Overload;
}

/// A Rust type that an argument can be read as.
pub trait FromValue {
    /// The same type, borrowing from the argument.
    type Borrowed<'a>;

    /// The parameter's type in SQL.
    fn parameter() -> Type;

    /// The argument, unless it is a null that this type cannot hold.
    fn from_value(value: &Value) -> Option<Self::Borrowed<'_>>;
}

/// A Rust type that a body can return.
pub trait IntoValue {
    /// The result's type in SQL.
    fn result() -> Type;

    /// The result.
    fn into_value(self) -> Result<Value, EvalError>;
}

macro_rules! plain {
    ($($rust:ty: $sql:ident, $variant:ident;)*) => {$(
        impl FromValue for $rust {
            type Borrowed<'a> = Self;

            fn parameter() -> Type {
                Type::$sql
            }

            fn from_value(value: &Value) -> Option<Self> {
                match value {
                    Value::$variant(inner) => Some(*inner),
                    _ => None,
                }
            }
        }

        owned!($rust: $sql, $variant;);
    )*};
}

macro_rules! owned {
    ($($rust:ty: $sql:ident, $variant:ident;)*) => {$(
        impl IntoValue for $rust {
            fn result() -> Type {
                Type::$sql
            }

            fn into_value(self) -> Result<Value, EvalError> {
                Ok(Value::$variant(self.into()))
            }
        }
    )*};
}

macro_rules! borrowed {
    ($($rust:ty: $sql:ident, $variant:ident;)*) => {$(
        impl FromValue for &$rust {
            type Borrowed<'a> = &'a $rust;

            fn parameter() -> Type {
                Type::$sql
            }

            fn from_value(value: &Value) -> Option<&$rust> {
                match value {
                    Value::$variant(inner) => Some(inner),
                    _ => None,
                }
            }
        }
    )*};
}

plain! {
    bool: BOOLEAN, Boolean;
    i32: INT, Int;
    i64: BIGINT, BigInt;
    f64: DOUBLE, Double;
}

borrowed! {
    str: STRING, String;
    [u8]: BYTES, Bytes;
}

owned! {
    &'static str: STRING, String;
    String: STRING, String;
    SqlString: STRING, String;
    Vec<u8>: BYTES, Bytes;
}

impl<T: FromValue> FromValue for Option<T> {
    type Borrowed<'a> = Option<T::Borrowed<'a>>;

    fn parameter() -> Type {
        T::parameter()
    }

    fn from_value(value: &Value) -> Option<Self::Borrowed<'_>> {
        Some(T::from_value(value))
    }
}

impl<T: IntoValue> IntoValue for Option<T> {
    fn result() -> Type {
        T::result()
    }

    fn into_value(self) -> Result<Value, EvalError> {
        self.map_or(Ok(Value::Null), T::into_value)
    }
}

impl<T: IntoValue> IntoValue for Vec<T> {
    fn result() -> Type {
        T::result().array()
    }

    fn into_value(self) -> Result<Value, EvalError> {
        let items = self.into_iter().map(T::into_value);
        items.collect::<Result<_, _>>().map(Value::Array)
    }
}

impl<T: IntoValue, E: std::fmt::Display> IntoValue for Result<T, E> {
    fn result() -> Type {
        T::result()
    }

    fn into_value(self) -> Result<Value, EvalError> {
        self.map_err(EvalError::new)?.into_value()
    }
}

macro_rules! body {
    ($($parameter:ident $name:ident $index:literal),*) => {
        // The first bound infers the parameters, and the second lets them borrow.
        impl<Body, Output, $($parameter: FromValue),*> TypedBody<(Output, $($parameter),*)> for Body
        where
            Body: Fn($($parameter),*) -> Output + Send + Sync + 'static,
            Body: for<'a> Fn($($parameter::Borrowed<'a>),*) -> Output,
            Output: IntoValue,
        {
            fn into_overload(self) -> Overload {
                fn call<Output, $($parameter),*>(
                    body: &impl Fn($($parameter),*) -> Output,
                    $($name: $parameter),*
                ) -> Output {
                    body($($name),*)
                }
                let parameters: Vec<Type> = vec![$($parameter::parameter()),*];
                Overload::new(parameters, Output::result(), move |_arguments| {
                    $(let Some($name) = $parameter::from_value(_arguments.value($index)) else {
                        return Ok(Value::Null);
                    };)*
                    call::<Output, $($parameter::Borrowed<'_>),*>(&self, $($name),*).into_value()
                })
                .takes_nulls()
            }
        }
    };
}

body!();
body!(A a 0);
body!(A a 0, B b 1);
body!(A a 0, B b 1, C c 2);
body!(A a 0, B b 1, C c 2, D d 3);
body!(A a 0, B b 1, C c 2, D d 3, E e 4);
body!(A a 0, B b 1, C c 2, D d 3, E e 4, F f 5);
