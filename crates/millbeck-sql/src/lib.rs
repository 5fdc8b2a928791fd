//! ksqlDB's SQL on Millbeck.
//!
//! ```text
//! text -> syntax tree with spans -> typed plan -> topology
//!     syntax                    plan          build
//! ```

pub mod build;
pub mod catalog;
mod engine;
mod error;
pub mod expr;
pub mod functions;
#[cfg(test)]
mod fuzz;
pub mod plan;
pub mod syntax;

pub use engine::{
    Answer, AnswerTable, Engine, EngineOptions, Listener, LoadProgress, Notice, Outcome,
    QueryDescription, QueryReport, QueryState, RowSink, Script, SourceDescription,
    TopicDescription, counted, grouped, service, testing,
};
pub use error::{ErrorKind, SqlError};

#[cfg(doctest)]
#[doc = include_str!("../docs/user-functions.md")]
struct UserFunctions;

#[cfg(doctest)]
#[doc = include_str!("../docs/sql-tests.md")]
struct Embedding;
