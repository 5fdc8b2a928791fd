//! Reading and writing files of rows: CSV, TSV, JSON Lines and JSON arrays.
//!
//! Reading is a chain, in which each link knows only the one before: a [`Source`] gives bytes,
//! which are unpacked and decoded to text, split into named cells, and given their columns' types.
//! [`infer()`] walks the same chain as far as the cells. Every link holds about one row, and asks a
//! pipe for more only when it has no whole row left.
//!
//! ```
//! use millbeck_formats::Value;
//! use millbeck_formats::files::{FileOptions, RowReader, SortSpace, Source, infer};
//!
//! let mut source = Source::pipe("city;price\nBern;1,5\n".as_bytes());
//! let options = FileOptions::default();
//! let columns = infer(&mut source, &options)?.columns;
//! let space = SortSpace { memory_bytes: 64 << 20, directory: std::env::temp_dir() };
//! let rows: Vec<_> = RowReader::open(source, &columns, &options, &space)?.collect::<Result<_, _>>()?;
//! assert_eq!(rows[0].values[1], Value::Double(1.5));
//! # Ok::<(), millbeck_formats::files::FileError>(())
//! ```

mod convert;
mod dates;
mod delimited;
mod error;
mod fingerprint;
mod guess;
mod infer;
mod json;
mod json_rows;
mod layout;
mod merge_sort;
mod names;
mod numbers;
mod options;
mod partial;
mod reader;
mod readings;
mod record;
mod records;
mod render;
mod sort;
mod source;
mod table;
mod text;
mod window;
mod writer;

pub use error::{FileError, OptionError, Problem, Warning};
pub use fingerprint::Fingerprint;
pub use infer::{Inferred, infer};
pub use merge_sort::{Merge, SortSpace, Sorter};
pub use options::{FileFormat, FileOptions};
pub use reader::{FileRow, RowReader};
pub use source::{Progress, Source};
pub use writer::RowWriter;
