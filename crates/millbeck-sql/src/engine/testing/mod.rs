//! Tests of SQL that are written in SQL, as `millbeck test` runs them.
//!
//! ```
//! use millbeck_sql::testing::{Mode, TestFile};
//! use millbeck_sql::{EngineOptions, Script};
//!
//! let file = TestFile::new(Script::new(
//!     "--@test: keeps late flights
//!      CREATE STREAM delays (airport STRING, delay INT);
//!      CREATE STREAM late AS SELECT * FROM delays WHERE delay > 15;
//!      INSERT INTO delays VALUES ('LGA', 3), ('JFK', 45);
//!      ASSERT VALUES late (airport) VALUES ('JFK');",
//! ))?;
//! for test in file.tests() {
//!     assert_eq!(test.run(&EngineOptions::default(), Mode::Crashing), Ok(()));
//! }
//! # Ok::<(), millbeck_sql::SqlError>(())
//! ```

mod assertions;
mod bench;
mod file;
mod records;

use std::fmt;

pub use file::{Test, TestFile};
#[doc(hidden)]
pub use records::RecordTest;

use super::Script;
use crate::SqlError;

/// How a test is run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// From start to end, in one engine.
    Straight,
    /// After each row that is inserted and each other change, the engine and its stores are thrown
    /// away, and another recovers from the log.
    Crashing,
}

/// Why a test failed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TestFailure {
    /// At least one.
    errors: Vec<SqlError>,
    /// The file that they point into, which may be one that the test included.
    script: Script,
}

impl TestFailure {
    fn new(errors: impl Into<Vec<SqlError>>, script: &Script) -> Self {
        Self {
            errors: errors.into(),
            script: script.clone(),
        }
    }

    /// Shows each error with its line and a caret.
    pub fn render(&self, colour: bool) -> String {
        let path = self.script.path.as_ref().map(|path| path.to_string_lossy());
        let render = |error: &SqlError| error.render(&self.script.text, path.as_deref(), colour);
        self.errors
            .iter()
            .map(render)
            .collect::<Vec<_>>()
            .join("\n")
    }
}

impl fmt::Display for TestFailure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let errors: Vec<String> = self.errors.iter().map(SqlError::to_string).collect();
        formatter.write_str(&errors.join("\n"))
    }
}

impl std::error::Error for TestFailure {}
