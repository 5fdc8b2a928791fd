//! Scalar and aggregate functions.
//!
//! A function is one declaration of its name, docs, signatures and bodies. The built-in ones use
//! the same API as any other:
//!
//! ```
//! use millbeck_formats::Value;
//! use millbeck_sql::functions::{Function, Overload, Registry, Type};
//!
//! let mut registry = Registry::builtin();
//! registry.register(Function::new(
//!     "IS_EVEN",
//!     "Whether a number divides by two.",
//!     [Overload::new([Type::BIGINT], Type::BOOLEAN, |arguments| {
//!         Ok(Value::Boolean(arguments.integer(0)? % 2 == 0))
//!     })],
//! ))?;
//! # Ok::<(), millbeck_sql::functions::NameTaken>(())
//! ```

mod arguments;
mod builtin;
mod declaration;
mod registry;
mod signature;

use millbeck_formats::{Row, SqlType, Value};

pub use arguments::Arguments;
pub(crate) use declaration::Body;
pub use declaration::{Call, Function, Overload};
pub use registry::{NameTaken, Registry};
pub(crate) use signature::Argument;
pub use signature::Type;

use crate::expr::EvalError;

/// An aggregate function for known argument types. It holds no state itself: a group's state is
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
    fn can_retract(&self) -> bool {
        false
    }

    /// Undoes an earlier [`add`](Self::add) of the same arguments.
    fn retract(&self, _state: &mut [Value], _arguments: &[Value]) -> Result<(), EvalError> {
        Err(EvalError::new("this aggregate cannot take a row back"))
    }

    /// Takes in the state of a later session.
    fn merge(&self, state: &mut [Value], other: &[Value]) -> Result<(), EvalError>;

    /// The result so far.
    fn result(&self, state: &[Value]) -> Value;
}
