//! What can go wrong with a file, and what is worth telling about one that loads.

use std::{fmt, io};

use crate::text::excerpt;

/// A `WITH` option that cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum OptionError {
    /// The name is not in [`FileOptions::NAMES`](super::FileOptions::NAMES).
    #[error("{name} is not a file option")]
    Unknown {
        /// The name as given.
        name: String,
    },
    /// The option is for reading, and the file is being written.
    #[error("{name} applies only to reading a file")]
    ReadingOnly {
        /// The option.
        name: String,
    },
    /// The value is not one that the option takes.
    #[error("{name} cannot be '{value}': expected {expected}")]
    BadValue {
        /// The option.
        name: String,
        /// The value as given.
        value: String,
        /// What the option takes.
        expected: String,
    },
}

/// A failure to read a file. Only after a [`FileError::BadRow`] can reading go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FileError {
    /// One row cannot be read. The rows after it can.
    #[error("{0}")]
    BadRow(Box<Problem>),
    /// A value has two readings, and nothing in the file says which is meant.
    #[error("{0}")]
    Ambiguous(Box<Problem>),
    /// The file is not a table that can be read, from some line on.
    #[error("{0}")]
    Malformed(Box<Problem>),
    /// An option does not fit the columns.
    #[error(transparent)]
    Option(#[from] OptionError),
    /// The file, or a temporary file of the sort, cannot be read or written.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl FileError {
    /// Whether only one row is affected, so that `ON_ERROR='skip'` may count it and go on.
    pub fn is_bad_row(&self) -> bool {
        matches!(self, Self::BadRow(_))
    }

    /// For a row that the rest of the file cannot do without.
    pub(super) fn into_fatal(self) -> Self {
        match self {
            Self::BadRow(problem) => Self::Malformed(problem),
            other => other,
        }
    }

    pub(super) fn bad_row(line: u64, reason: impl Into<String>) -> Self {
        Self::BadRow(Problem::on_line(line, reason))
    }

    pub(super) fn malformed(line: u64, reason: impl Into<String>) -> Self {
        Self::Malformed(Problem::on_line(line, reason))
    }
}

/// A place in a file, and what is wrong there.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// The line on which the row starts, counted from 1.
    pub line: u64,
    /// The column, if one value is at fault.
    pub column: Option<String>,
    /// That value, cut short if it is long.
    pub value: Option<String>,
    /// The cause, and the option that settles it if there is one.
    pub reason: String,
}

impl Problem {
    fn on_line(line: u64, reason: impl Into<String>) -> Box<Self> {
        Box::new(Self {
            line,
            column: None,
            value: None,
            reason: reason.into(),
        })
    }

    pub(super) fn in_cell(line: u64, column: &str, value: &str, reason: String) -> Box<Self> {
        Box::new(Self {
            line,
            column: Some(column.to_owned()),
            value: Some(excerpt(value)),
            reason,
        })
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "line {}", self.line)?;
        if let Some(column) = &self.column {
            write!(formatter, ", column {}", excerpt(column))?;
        }
        match &self.value {
            Some(value) => write!(formatter, ": '{value}' {}", self.reason),
            None => write!(formatter, ": {}", self.reason),
        }
    }
}

/// Something that the user should hear about a file that loads. Its `Display` is the message.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Warning {
    /// The file has no field for a column, which is therefore null in every row.
    MissingColumn {
        /// The column.
        column: String,
        /// An unused field with a similar name.
        similar: Option<String>,
    },
    /// There is text above the header, which was not loaded.
    TitleSkipped {
        /// The line taken as the header.
        header_line: u64,
    },
    /// The file has no header and no rows.
    Empty,
    /// The file is not UTF-8, and was read as Windows-1252.
    Windows1252,
    /// The last row, which was not left out, looks like the totals of the others.
    TotalsRow {
        /// Its line.
        line: u64,
    },
    /// The first row alone made text of several columns, as a row of units does.
    UnitsRow {
        /// Its line.
        line: u64,
    },
    /// A column was inferred as text because of a minority of its values. Here is the first.
    InferredAsText(Problem),
}

impl fmt::Display for Warning {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MissingColumn { column, similar } => {
                write!(formatter, "the file has no field for column {column}")?;
                match similar {
                    Some(similar) => write!(formatter, "; it has '{}'", excerpt(similar)),
                    None => Ok(()),
                }
            }
            Self::TitleSkipped { header_line } => write!(
                formatter,
                "line {header_line} was taken as the header, and the text above it skipped; \
                 WITH (SKIP=n) puts the header after line n"
            ),
            Self::Empty => formatter.write_str("the file is empty"),
            Self::Windows1252 => formatter.write_str(
                "the file is not UTF-8 and was read as Windows-1252; \
                 WITH (ENCODING='...') names another encoding",
            ),
            Self::TotalsRow { line } => write!(
                formatter,
                "line {line} looks like a row of totals, not of data; \
                 WITH (TOTALS='skip') leaves it out"
            ),
            Self::UnitsRow { line } => write!(
                formatter,
                "line {line} looks like a row of units, but is loaded as data; remove it, \
                 or declare the columns and COPY them WITH (ON_ERROR='skip'); \
                 if it is the header, WITH (SKIP=n) puts that after line n"
            ),
            Self::InferredAsText(problem) => problem.fmt(formatter),
        }
    }
}
