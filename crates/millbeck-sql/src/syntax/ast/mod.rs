//! The syntax tree. It says what was written, and knows nothing of the catalogue.

mod admin;
mod assertion;
mod expr;
mod order;
mod over;
mod print;
mod query;
mod statement;
mod window;

pub use admin::{
    Await, Connector, ConnectorKind, Control, ControlAction, Inspection, Print, Resource, Subject,
};
pub use assertion::Assertion;
pub use expr::{ArithmeticOp, CompareOp, Expr, ExprKind, Ident, Literal, TimeUnit};
pub use order::SortKey;
pub use over::{Frame, Over};
pub use query::{
    AsOf, Clause, Emit, Join, JoinKind, Query, Relation, SelectItem, Subquery, Within,
};
pub use statement::{
    Alter, ColumnDefinition, ColumnRole, CopyDirection, CopyFile, Create, CreateBody, CreateType,
    DropSource, InsertSelect, InsertValues, Property, SourceKind, Statement, StatementKind,
};
pub use window::{CalendarUnit, WindowClause, WindowShape, ZoneName};
