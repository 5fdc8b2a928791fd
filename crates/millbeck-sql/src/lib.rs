//! ksqlDB's SQL on Millbeck.
//!
//! An [`Engine`] runs statements, and gives their results to a [`Listener`]. Statements can call
//! [`functions`] of your own, and [`testing`] runs files of SQL tests. The stages in between are not
//! public API:
//!
//! ```text
//! text -> syntax tree with spans -> typed plan -> topology
//!     syntax                    plan          build
//! ```

#[doc(hidden)]
pub mod build;
#[doc(hidden)]
pub mod catalog;
mod engine;
mod error;
#[doc(hidden)]
pub mod expr;
pub mod functions;
#[cfg(test)]
mod fuzz;
#[doc(hidden)]
pub mod plan;
#[doc(hidden)]
pub mod syntax;

pub use engine::{
    Answer, AnswerTable, Engine, EngineOptions, Listener, Notice, Outcome, QueryReport, RowSink,
    Script, testing,
};
pub use error::{ErrorKind, SqlError};

// For Millbeck's other crates, and outside the promise.
#[doc(hidden)]
pub use self::engine::{
    LoadProgress, QueryDescription, QueryState, SourceDescription, TopicDescription, counted,
    grouped, service,
};

#[cfg(doctest)]
#[doc = include_str!("../docs/user-functions.md")]
struct UserFunctions;

#[cfg(doctest)]
#[doc = include_str!("../docs/sql-tests.md")]
struct Embedding;
