//! Expressions, checked and compiled once to closures over a flat row.
//!
//! The rules are ksqlDB's, which has no three-valued logic: a comparison with a null is false, and
//! arithmetic or logic on a null is an error. An error is either returned, or turned into a null
//! part-way and given to an [`ErrorSink`]. None is silent.

mod aggregate;
mod arithmetic;
mod call;
mod comparison;
mod compiled;
mod compiler;
mod containers;
pub(crate) mod convert;
mod distinct;
mod lambda;
mod like;
mod lists;
mod logic;
mod meter;
pub(crate) mod number;
pub(crate) mod order;
pub(crate) mod sortable;
pub(crate) mod typing;

use millbeck_formats::SqlType;

pub use aggregate::Aggregate;
pub use call::{CompiledAggregate, compile_aggregate, compile_table_function};
pub use compiled::Compiled;
pub(crate) use compiler::constant_by;
pub use compiler::{compile, constant};
pub(crate) use convert::Conversion;
pub(crate) use lambda::CompiledLambda;
pub(crate) use meter::Meter;

use crate::SqlError;
pub use crate::error::EvalError;
use crate::syntax::ast;

/// Says which expressions are already in the row.
pub trait Scope {
    /// Asked first for every sub-expression, so that columns, `GROUP BY` expressions and aggregate
    /// calls can all be positions. `None` leaves the expression to the compiler. An unknown column
    /// is the scope's error to give.
    fn resolve(&mut self, expression: &ast::Expr) -> Result<Option<Slot>, SqlError>;
}

/// A position in the row.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Slot {
    /// The position.
    pub index: usize,
    /// The type of the values there.
    pub sql_type: SqlType,
}

/// Hears of the errors that became a null part-way through an expression.
pub trait ErrorSink {
    /// Takes one error.
    fn report(&self, error: EvalError);
}

impl<F: Fn(EvalError)> ErrorSink for F {
    fn report(&self, error: EvalError) {
        self(error);
    }
}
