//! `SORT`: a file's rows in the order of one column.

use std::io;

use super::error::OptionError;
use super::merge_sort::{Merge, SortSpace, Sorter};
use super::names::{is_same_name, most_similar};
use super::reader::FileRow;
use crate::{DatePattern, Field, SqlType, Value, decode_row, encode_row};

/// Each entry's key orders as the column does, and its payload is the line and then the row.
pub(super) struct RowSorter {
    column: usize,
    /// Reads the column's text as a time.
    pattern: Option<DatePattern>,
    key: Vec<u8>,
    sorter: Sorter,
}

impl RowSorter {
    pub(super) fn new(
        name: &str,
        pattern: Option<DatePattern>,
        columns: &[Field],
        space: &SortSpace,
    ) -> Result<Self, OptionError> {
        let refuse = |expected: String| OptionError::BadValue {
            name: "SORT".into(),
            value: name.into(),
            expected,
        };
        let names = || columns.iter().map(|column| column.name.as_str());
        let found = (names().position(|column| column == name)).or_else(|| {
            names().position(|column| is_same_name(column, name.trim().trim_matches('`')))
        });
        let column = found.ok_or_else(|| match most_similar(name, names()) {
            Some(similar) => refuse(format!("a column's name, such as '{similar}'")),
            None => refuse("a column's name".into()),
        })?;
        if let SqlType::Array(_) | SqlType::Map(..) | SqlType::Struct(_) = columns[column].sql_type
        {
            return Err(refuse(
                "a column that is not an array, a map or a struct".into(),
            ));
        }
        Ok(Self {
            column,
            pattern,
            key: Vec::new(),
            sorter: Sorter::new(space),
        })
    }

    pub(super) fn push(&mut self, row: &FileRow) -> io::Result<()> {
        self.key.clear();
        match (&self.pattern, &row.values[self.column]) {
            (Some(pattern), Value::String(text)) => write_key(
                &pattern.parse_utc(text).map_or(Value::Null, Value::BigInt),
                &mut self.key,
            ),
            (_, value) => write_key(value, &mut self.key),
        }
        self.sorter.push(&self.key, |bytes| {
            bytes.extend(row.line.to_le_bytes());
            encode_row(&row.values, bytes);
        })
    }

    pub(super) fn finish(&mut self) -> io::Result<SortedRows> {
        self.sorter.finish().map(SortedRows)
    }
}

pub(super) struct SortedRows(Merge);

impl SortedRows {
    pub(super) fn next_row(&mut self) -> io::Result<Option<FileRow>> {
        let Some((_, payload)) = self.0.read()? else {
            return Ok(None);
        };
        let (line, row) = payload
            .split_first_chunk()
            .ok_or(io::ErrorKind::InvalidData)?;
        Ok(Some(FileRow {
            line: u64::from_le_bytes(*line),
            values: decode_row(row).map_err(io::Error::other)?,
        }))
    }
}

/// Writes bytes that order as the values of one column do, with nulls last.
fn write_key(value: &Value, output: &mut Vec<u8>) {
    let signed = |number: i64| (number.cast_unsigned() ^ (1 << 63)).to_be_bytes();
    output.push(u8::from(value.is_null()));
    match value {
        Value::Boolean(flag) => output.push(u8::from(*flag)),
        Value::Int(number) | Value::Date(number) | Value::Time(number) => {
            output.extend(signed((*number).into()))
        }
        Value::BigInt(number) | Value::Timestamp(number) => output.extend(signed(*number)),
        Value::Double(number) => {
            // Adding zero makes -0.0 equal to 0.0.
            let bits = if number.is_nan() {
                i64::MAX
            } else {
                (number + 0.0).to_bits().cast_signed()
            };
            output.extend(signed(if bits < 0 { bits ^ i64::MAX } else { bits }));
        }
        Value::Decimal(number) => {
            // A column's decimals share a scale, so the digits alone decide.
            number.with_be_bytes(|digits| {
                output.extend(signed(i64::from(number.signum()) * digits.len() as i64));
                output.extend_from_slice(digits);
            });
        }
        Value::String(text) => output.extend_from_slice(text.as_bytes()),
        Value::Bytes(bytes) => output.extend_from_slice(bytes),
        Value::Null | Value::Array(_) | Value::Map(_) | Value::Struct(_) => {}
    }
}
