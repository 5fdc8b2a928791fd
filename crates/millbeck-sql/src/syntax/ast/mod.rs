//! The syntax tree. It says what was written, and knows nothing of the catalogue.

mod expr;
mod print;
mod query;
mod statement;

pub use expr::{ArithmeticOp, CompareOp, Expr, ExprKind, Ident, Literal, TimeUnit};
pub use query::{
    Clause, Emit, Join, JoinKind, Query, Relation, SelectItem, WindowClause, WindowShape, Within,
};
pub use statement::{
    ColumnDefinition, ColumnRole, CopyDirection, CopyFile, Create, CreateBody, DropSource,
    InsertSelect, InsertValues, Property, SourceKind, Statement, StatementKind,
};
