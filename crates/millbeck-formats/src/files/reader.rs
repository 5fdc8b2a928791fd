//! The reader that callers hold.

use super::error::{FileError, Warning};
use super::merge_sort::SortSpace;
use super::options::FileOptions;
use super::sort::{RowSorter, SortedRows};
use super::source::{Progress, Source};
use super::table::Table;
use crate::{Field, Row};

/// A row, and where it came from.
#[derive(Debug, Clone, PartialEq)]
pub struct FileRow {
    /// The line on which it starts, counted from 1.
    pub line: u64,
    /// A value for each column, in the columns' order.
    pub values: Row,
}

/// The rows of a file, with given columns.
///
/// The same file and options give the same rows and errors in the same order. The iterator goes
/// on after a [bad row](FileError::is_bad_row), and ends after any other error. With `SORT`, all
/// the errors come before the first row.
pub struct RowReader {
    table: Table,
    progress: Progress,
    stage: Stage,
}

enum Stage {
    Streaming,
    Gathering(RowSorter),
    Merging(SortedRows),
    Ended,
}

impl RowReader {
    /// Reads as far as the header, which on a pipe means waiting for it.
    pub fn open(
        source: Source,
        columns: &[Field],
        options: &FileOptions,
        sort_space: &SortSpace,
    ) -> Result<Self, FileError> {
        let stage = match &options.sort_column {
            Some(name) => Stage::Gathering(RowSorter::new(
                name,
                options.sort_pattern.clone(),
                columns,
                sort_space,
            )?),
            None => Stage::Streaming,
        };
        let replay = source.replay.clone();
        let (input, progress) = source.into_input()?;
        let table = Table::open(input, replay, columns, options)?;
        Ok(Self {
            table,
            progress,
            stage,
        })
    }

    /// A handle on how much of the file has been read.
    pub fn progress(&self) -> Progress {
        self.progress.clone()
    }

    /// The warnings not yet taken. Call it after opening, when a header's missing columns are
    /// known, and after the last row, when those of JSON are.
    pub fn take_warnings(&mut self) -> Vec<Warning> {
        self.table.take_warnings()
    }

    fn read(&mut self) -> Result<Option<FileRow>, FileError> {
        loop {
            match &mut self.stage {
                Stage::Streaming => return self.table.next(),
                Stage::Gathering(sorter) => match self.table.next()? {
                    Some(row) => sorter.push(&row)?,
                    None => self.stage = Stage::Merging(sorter.finish()?),
                },
                Stage::Merging(merge) => return Ok(merge.next_row()?),
                Stage::Ended => return Ok(None),
            }
        }
    }
}

impl Iterator for RowReader {
    type Item = Result<FileRow, FileError>;

    fn next(&mut self) -> Option<Self::Item> {
        let outcome = self.read();
        if outcome
            .as_ref()
            .map_or_else(|error| !error.is_bad_row(), Option::is_none)
        {
            self.stage = Stage::Ended;
        }
        outcome.transpose()
    }
}
