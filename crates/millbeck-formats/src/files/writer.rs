//! Writing rows to a stream or a file.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use tempfile::NamedTempFile;

use super::options::{FileFormat, FileOptions};
use super::partial::temporary_beside;
use super::render::{CellWriter, write_object};
use crate::{Field, SqlType, Value};

const BUFFER_BYTES: usize = 1 << 16;

/// Writes rows in a form that [`RowReader`](super::RowReader) reads back.
///
/// Rows are buffered: only [`flush`](Self::flush) and [`finish`](Self::finish) make sure of them.
pub struct RowWriter<'a> {
    sink: Sink<'a>,
    /// The temporary file behind `sink`, and the name it takes when it is whole.
    renaming: Option<(NamedTempFile, PathBuf)>,
    columns: Vec<Field>,
    format: FileFormat,
    cells: CellWriter,
    buffer: Vec<u8>,
    has_rows: bool,
}

enum Sink<'a> {
    Plain(Box<dyn Write + Send + 'a>),
    Gzip(Box<GzEncoder<File>>),
}

impl<'a> RowWriter<'a> {
    /// Writes to a stream, as CSV unless the options give another format.
    pub fn new(
        output: impl Write + Send + 'a,
        columns: &[Field],
        options: &FileOptions,
    ) -> io::Result<Self> {
        Self::start(Sink::Plain(Box::new(output)), None, columns, options)
    }

    /// Writes to a file, whose name gives the default format and whether to gzip.
    ///
    /// The file appears, or replaces the one there, only at [`finish`](Self::finish). A device or
    /// a named pipe is written directly.
    pub fn create(path: &Path, columns: &[Field], options: &FileOptions) -> io::Result<Self> {
        let (file, renaming) = match fs::metadata(path) {
            Ok(metadata) if !metadata.is_file() => (File::options().write(true).open(path)?, None),
            Ok(metadata) => {
                // A symbolic link stays, and its target is replaced.
                let target = fs::canonicalize(path)?;
                let temporary = temporary_beside(&target)?;
                temporary
                    .as_file()
                    .set_permissions(metadata.permissions())?;
                (temporary.as_file().try_clone()?, Some((temporary, target)))
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let temporary = temporary_beside(path)?;
                (
                    temporary.as_file().try_clone()?,
                    Some((temporary, path.to_owned())),
                )
            }
            Err(error) => return Err(error),
        };
        let sink = if path
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
        {
            Sink::Gzip(Box::new(GzEncoder::new(file, Compression::default())))
        } else {
            Sink::Plain(Box::new(file))
        };
        let mut writer = Self::start(sink, FileFormat::of_path(path), columns, options)?;
        writer.renaming = renaming;
        Ok(writer)
    }

    fn start(
        sink: Sink<'a>,
        named_format: Option<FileFormat>,
        columns: &[Field],
        options: &FileOptions,
    ) -> io::Result<Self> {
        options
            .check_for_writing()
            .map_err(|error| io::Error::new(io::ErrorKind::InvalidInput, error))?;
        let format = options.format.or(named_format).unwrap_or(FileFormat::Csv);
        let delimiter = options.delimiter.unwrap_or(if format == FileFormat::Tsv {
            b'\t'
        } else {
            b','
        });
        let mut writer = Self {
            sink,
            renaming: None,
            columns: columns.to_vec(),
            format,
            cells: CellWriter::new(delimiter, options),
            buffer: Vec::new(),
            has_rows: false,
        };
        if format == FileFormat::JsonArray {
            writer.buffer.push(b'[');
        } else if !format.is_json() && options.header != Some(false) {
            let names: Vec<_> = columns
                .iter()
                .map(|column| Value::String(column.name.as_str().into()))
                .collect();
            writer.write_delimited(&names)?;
        }
        Ok(writer)
    }

    /// Writes a row that has a value for each column.
    pub fn write(&mut self, row: &[Value]) -> io::Result<()> {
        if row.len() != self.columns.len() {
            let message = format!(
                "a row has {} values for {} columns",
                row.len(),
                self.columns.len()
            );
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        match self.format {
            FileFormat::Csv | FileFormat::Tsv => self.write_delimited(row)?,
            FileFormat::JsonLines => {
                write_object(row, &self.columns, &mut self.buffer)?;
                self.buffer.push(b'\n');
            }
            FileFormat::JsonArray => {
                self.buffer
                    .extend_from_slice(if self.has_rows { b",\n" } else { b"\n" });
                write_object(row, &self.columns, &mut self.buffer)?;
            }
        }
        self.has_rows = true;
        if self.buffer.len() >= BUFFER_BYTES {
            self.drain()
        } else {
            Ok(())
        }
    }

    /// Passes on every row written so far.
    pub fn flush(&mut self) -> io::Result<()> {
        self.drain()?;
        self.sink.as_write().flush()
    }

    /// Ends the output. A file is synced, and then takes its name.
    pub fn finish(mut self) -> io::Result<()> {
        if self.format == FileFormat::JsonArray {
            self.buffer.extend_from_slice(b"\n]\n");
        }
        self.drain()?;
        match &mut self.sink {
            Sink::Plain(output) => output.flush()?,
            Sink::Gzip(encoder) => encoder.try_finish()?,
        }
        if let Some((temporary, path)) = self.renaming {
            temporary.as_file().sync_all()?;
            temporary.persist(path)?;
        }
        Ok(())
    }

    fn write_delimited(&mut self, row: &[Value]) -> io::Result<()> {
        // Bare separators are skipped as a blank row, so a row of nulls shows one empty pair of
        // quotes: in a column where that also means null, if there is one.
        let is_blank = row.iter().all(Value::is_null) && self.cells.writes_null_as_nothing();
        let is_text = |column: &Field| matches!(column.sql_type, SqlType::String | SqlType::Bytes);
        let marked = is_blank.then(|| {
            self.columns
                .iter()
                .position(|column| !is_text(column))
                .unwrap_or(0)
        });
        for (index, (value, column)) in row.iter().zip(&self.columns).enumerate() {
            self.buffer
                .extend((index > 0).then_some(self.cells.delimiter));
            if marked == Some(index) {
                self.buffer.extend_from_slice(b"\"\"");
            }
            self.cells
                .write(value, &column.sql_type, &mut self.buffer)?;
        }
        self.buffer.push(b'\n');
        Ok(())
    }

    fn drain(&mut self) -> io::Result<()> {
        let outcome = self.sink.as_write().write_all(&self.buffer);
        self.buffer.clear();
        outcome
    }
}

impl Sink<'_> {
    fn as_write(&mut self) -> &mut dyn Write {
        match self {
            Self::Plain(output) => output,
            Self::Gzip(encoder) => encoder,
        }
    }
}
