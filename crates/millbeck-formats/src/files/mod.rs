//! Reading and writing files of rows: CSV, TSV, JSON Lines and JSON arrays.
#![allow(unused, missing_docs)]

mod error;
mod fingerprint;

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

pub use error::{FileError, OptionError, Problem, Warning};
pub use fingerprint::Fingerprint;

use crate::{Field, Row, Value};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileFormat {
    Csv,
    Tsv,
    JsonLines,
    JsonArray,
}

#[derive(Debug, Clone, Default)]
pub struct FileOptions {}
impl FileOptions {
    /// Every option's name, in upper case.
    pub const NAMES: &[&str] = &[
        "FORMAT",
        "DELIMITER",
        "QUOTE",
        "ENCODING",
        "HEADER",
        "SKIP",
        "NULL",
        "TRIM",
        "SHORT_ROWS",
        "TOTALS",
        "FORMULA_GUARD",
        "DECIMAL",
        "DATE_ORDER",
        "DATE_FORMAT",
        "TIMEZONE",
        "EPOCH",
        "SORT",
        "ON_ERROR",
    ];
    /// Names in any case; values as text without their quotes (`true`, `3`, `;`).
    pub fn parse<N: AsRef<str>, V: AsRef<str>>(
        pairs: impl IntoIterator<Item = (N, V)>,
    ) -> Result<Self, OptionError> {
        Ok(Self {})
    }
    /// The defaults, in this format.
    pub fn with_format(format: FileFormat) -> Self {
        Self {}
    }
    /// `ON_ERROR='skip'`.
    pub fn skips_bad_rows(&self) -> bool {
        false
    }
    /// `SORT`.
    pub fn sort_column(&self) -> Option<&str> {
        None
    }
}

pub struct Source {}
impl Source {
    /// A file. A named pipe or device is read as a pipe.
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        Ok(Self {})
    }
    pub fn pipe(input: impl Read + Send + 'static) -> Self {
        Self {}
    }
    /// Whether it can be read again (so fingerprinted and resumed).
    pub fn is_file(&self) -> bool {
        false
    }
}

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Inferred {
    pub columns: Vec<Field>,
    pub warnings: Vec<Warning>,
}
/// Then give the same `source` (a pipe keeps its sample there) to `RowReader::open`.
pub fn infer(source: &mut Source, options: &FileOptions) -> Result<Inferred, FileError> {
    Err(unbuilt().into())
}

/// Where `SORT` may work.
#[derive(Debug, Clone)]
pub struct SortSpace {
    pub memory_bytes: usize,
    pub directory: PathBuf,
}

#[derive(Debug, Clone, PartialEq)]
pub struct FileRow {
    pub line: u64,
    pub values: Row,
}

/// A handle that any thread can watch.
#[derive(Debug, Clone)]
pub struct Progress {}
impl Progress {
    pub fn read_bytes(&self) -> u64 {
        0
    }
    pub fn total_bytes(&self) -> Option<u64> {
        None
    }
}

/// After an error that is not `is_bad_row()`, the iterator ends.
pub struct RowReader {}
impl RowReader {
    /// Blocks until a pipe's header has arrived.
    pub fn open(
        source: Source,
        columns: &[Field],
        options: &FileOptions,
        sort_space: &SortSpace,
    ) -> Result<Self, FileError> {
        Err(unbuilt().into())
    }
    pub fn progress(&self) -> Progress {
        Progress {}
    }
    /// Warnings not yet taken: call after `open` (CSV's missing columns) and after the last row (JSON's).
    pub fn take_warnings(&mut self) -> Vec<Warning> {
        Vec::new()
    }
}
impl Iterator for RowReader {
    type Item = Result<FileRow, FileError>;
    fn next(&mut self) -> Option<Self::Item> {
        None
    }
}

pub struct RowWriter<'a> {
    output: Box<dyn Write + Send + 'a>,
}
impl<'a> RowWriter<'a> {
    /// CSV unless the options say otherwise.
    pub fn new(
        output: impl Write + Send + 'a,
        columns: &[Field],
        options: &FileOptions,
    ) -> io::Result<Self> {
        Err(unbuilt())
    }
    pub fn create(path: &Path, columns: &[Field], options: &FileOptions) -> io::Result<Self> {
        Err(unbuilt())
    }
    pub fn write(&mut self, row: &[Value]) -> io::Result<()> {
        Err(unbuilt())
    }
    pub fn flush(&mut self) -> io::Result<()> {
        Err(unbuilt())
    }
    pub fn finish(self) -> io::Result<()> {
        Err(unbuilt())
    }
}

fn unbuilt() -> io::Error {
    io::ErrorKind::Unsupported.into()
}
