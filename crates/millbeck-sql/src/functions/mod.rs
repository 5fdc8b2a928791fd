//! Scalar, aggregate and table functions.
//!
//! A function is one declaration of its name, docs, signatures and bodies. The built-in ones use
//! the same API as any other:
//!
//! ```
//! use millbeck_sql::functions::{Function, Overload, Registry};
//!
//! let mut registry = Registry::builtin();
//! registry.register(Function::new(
//!     "IS_EVEN",
//!     "Whether a number divides by two.",
//!     [Overload::of(|number: i64| number % 2 == 0)],
//! ))?;
//! # Ok::<(), millbeck_sql::functions::RegisterError>(())
//! ```

mod arguments;
mod binding;
mod builtin;
mod declaration;
mod fold;
mod guard;
mod overload;
mod prepared;
mod reference;
mod registry;
mod signature;
mod typed;

pub use arguments::{Arguments, Call, Lambda};
pub(crate) use binding::{Argument, Binding};
pub(crate) use builtin::{check_as_text, check_growth, check_length};
pub use declaration::Function;
#[doc(hidden)]
pub use declaration::{Example, FunctionKind, Variant, VariantParameter};
pub use fold::Fold;
pub use millbeck_formats::{Decimal, Field, SqlString, SqlType, Value};
pub(crate) use overload::Body;
pub use overload::Overload;
pub use prepared::Prepared;
pub use registry::{RegisterError, Registry};
pub use signature::Type;
pub use typed::{FromValue, IntoValue, TypedBody};

pub use crate::error::EvalError;
