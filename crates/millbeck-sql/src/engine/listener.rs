//! How results and remarks reach whoever runs a script.

use std::io::{self, Read, Write};

use millbeck_formats::{Field, Value};

use super::Answer;

/// Receives a script's results and remarks. The defaults, which `()` has, discard them.
///
/// When writing a result fails with [`BrokenPipe`](io::ErrorKind::BrokenPipe), the script produces
/// no more results, but has its other effects.
pub trait Listener {
    /// A query is about to give rows with these columns. When the engine follows, several results
    /// may be open at once.
    fn open_result(&mut self, _columns: &[Field]) -> io::Result<Box<dyn RowSink>> {
        Ok(Box::new(()))
    }

    /// What a `SHOW`, `DESCRIBE` or `EXPLAIN` has found. By default its tables become results.
    fn answer(&mut self, answer: &Answer) -> io::Result<()> {
        for table in answer.tables() {
            let mut sink = self.open_result(&table.columns)?;
            table.rows.iter().try_for_each(|row| sink.row(row))?;
            sink.finish()?;
        }
        Ok(())
    }

    /// Something that the user should be told.
    fn notice(&mut self, _notice: Notice) {}

    /// How far a load has come, several times a second. `None` means that it has ended.
    #[doc(hidden)]
    fn progress(&mut self, _progress: Option<LoadProgress<'_>>) {}

    /// What `FROM '-'` reads.
    fn standard_input(&mut self) -> io::Result<Box<dyn Read + Send>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// What `TO '-'` writes.
    fn standard_output(&mut self) -> io::Result<Box<dyn Write + Send>> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

impl Listener for () {}

/// Receives the rows of one query.
pub trait RowSink {
    /// Takes a row that has a value for each column.
    fn row(&mut self, values: &[Value]) -> io::Result<()>;

    /// A row has left a table. Only the columns of its key have values.
    fn deletion(&mut self, values: &[Value]) -> io::Result<()> {
        self.row(values)
    }

    /// There are no more rows just now. It is called several times a second while that lasts.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// There will be no more rows.
    fn finish(self: Box<Self>) -> io::Result<()> {
        Ok(())
    }
}

impl RowSink for () {
    fn row(&mut self, _: &[Value]) -> io::Result<()> {
        Ok(())
    }
}

/// A remark about a statement that has not failed.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notice {
    /// What was done.
    Note(String),
    /// What may not be as the user meant.
    Warning(String),
    /// The columns that were inferred, as a statement that would declare them.
    Schema(String),
}

impl Notice {
    /// What it says, whatever its kind.
    pub fn text(&self) -> &str {
        let (Self::Note(text) | Self::Warning(text) | Self::Schema(text)) = self;
        text
    }
}

/// A load that is under way.
#[derive(Debug, Clone, Copy)]
pub struct LoadProgress<'a> {
    /// The stream or table being loaded.
    pub target: &'a str,
    /// The rows loaded so far.
    pub rows: u64,
    /// How much of the file has been read.
    pub read_bytes: u64,
    /// The length of the file. A pipe has none.
    pub total_bytes: Option<u64>,
}
