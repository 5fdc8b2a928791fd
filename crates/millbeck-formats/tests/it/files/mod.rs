//! Reading and writing files.

mod inference;
mod json;
mod layout;
mod pipes;
mod sorting;
mod values;
mod writing;

use std::io::Write;

use millbeck_formats::files::{FileError, FileOptions, RowReader, SortSpace, Source};
use millbeck_formats::{Field, SqlType, Value};
use tempfile::NamedTempFile;

/// Options written as `NAME=value NAME=value`.
fn options(with: &str) -> FileOptions {
    let pairs = with.split(' ').filter_map(|pair| pair.split_once('='));
    FileOptions::parse(pairs).expect("valid options")
}

fn file(content: impl AsRef<[u8]>) -> NamedTempFile {
    let mut file = NamedTempFile::new().expect("a temporary file");
    file.write_all(content.as_ref()).expect("a writable file");
    file
}

fn source(file: &NamedTempFile) -> Source {
    Source::open(file).expect("a readable file")
}

fn open(source: Source, columns: &[Field], with: &str) -> Result<RowReader, FileError> {
    let space = SortSpace {
        memory_bytes: 4096,
        directory: std::env::temp_dir(),
    };
    RowReader::open(source, columns, &options(with), &space)
}

/// A line for each row (its line, then its values), each error and each warning.
fn transcript(source: Source, columns: &[Field], with: &str) -> Vec<String> {
    let describe = |error: FileError| {
        format!(
            "{} {error}",
            if error.is_bad_row() { "bad" } else { "fatal" }
        )
    };
    let mut reader = match open(source, columns, with) {
        Ok(reader) => reader,
        Err(error) => return vec![describe(error)],
    };
    let show = |(value, column): (&Value, &Field)| match value {
        Value::String(text) => format!("'{text}'"),
        _ => value.text(&column.sql_type).to_string(),
    };
    let rows = reader.by_ref().map(|row| {
        row.map_or_else(describe, |row| {
            let values: Vec<_> = row.values.iter().zip(columns).map(show).collect();
            format!("{}: {}", row.line, values.join(" "))
        })
    });
    let mut lines: Vec<_> = rows.collect();
    lines.extend(
        reader
            .take_warnings()
            .iter()
            .map(|warning| format!("warning {warning}")),
    );
    lines
}

/// An expected line that ends in `...` need only start the actual one.
#[track_caller]
fn assert_lines(actual: &[String], expected: &[&str]) {
    let agrees = |(actual, expected): (&String, &&str)| match expected.strip_suffix("...") {
        Some(start) => actual.starts_with(start),
        None => actual == expected,
    };
    let is_same = actual.len() == expected.len() && actual.iter().zip(expected).all(agrees);
    assert!(is_same, "got {actual:#?}, expected {expected:#?}");
}

#[track_caller]
fn check(content: impl AsRef<[u8]>, columns: &[Field], with: &str, expected: &[&str]) {
    assert_lines(&transcript(source(&file(content)), columns, with), expected);
}

fn city_and_price() -> [Field; 2] {
    [
        Field::new("CITY", SqlType::String),
        Field::new("PRICE", SqlType::Double),
    ]
}

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content).expect("writing to memory");
    encoder.finish().expect("writing to memory")
}
