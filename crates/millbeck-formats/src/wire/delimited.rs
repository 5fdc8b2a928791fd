//! One line of CSV, quoted as Apache Commons CSV does it.

use std::borrow::Cow;

use super::decoder::Column;
use super::scalar;
use crate::{DecodeError, EncodeError, Field, SqlType, Value};

pub(super) fn read(
    bytes: &[u8],
    delimiter: char,
    columns: &[Column],
    output: &mut [Value],
) -> Result<(), DecodeError> {
    let mut rest = Some(scalar::utf8(bytes)?.trim_end_matches(['\r', '\n']));
    let mut count = 0;
    while let Some(line) = rest {
        let text;
        (text, rest) = split_field(line, delimiter)?;
        if let Some(column) = columns.get(count) {
            column.store(read_field(&text, column), output)?;
        }
        count += 1;
    }
    if count != columns.len() {
        return Err(DecodeError::new(format_args!(
            "expected {} fields, found {count}",
            columns.len()
        )));
    }
    Ok(())
}

fn read_field(text: &str, column: &Column) -> Result<Value, DecodeError> {
    match &column.field.sql_type {
        _ if text.is_empty() => Ok(Value::Null),
        SqlType::String if column.slot.is_none() => Ok(Value::Null),
        SqlType::Boolean => Ok(Value::Boolean(text.eq_ignore_ascii_case("true"))),
        sql_type => scalar::read(text, sql_type),
    }
}

/// The first field, and what follows its delimiter if it has one.
fn split_field(line: &str, delimiter: char) -> Result<(Cow<'_, str>, Option<&str>), DecodeError> {
    let Some(quoted) = line.strip_prefix('"') else {
        let (text, rest) = line.split_once(delimiter).unzip();
        let text = text.unwrap_or(line);
        if text.contains(['\r', '\n']) {
            return Err(DecodeError::new("a line break must be inside quotes"));
        }
        return Ok((text.into(), rest));
    };
    let mut end = 0;
    loop {
        end += quoted[end..]
            .find('"')
            .ok_or_else(|| DecodeError::new("a quote is not closed"))?;
        if !quoted[end + 1..].starts_with('"') {
            break;
        }
        end += 2;
    }
    let text = match &quoted[..end] {
        text if text.contains('"') => text.replace("\"\"", "\"").into(),
        text => text.into(),
    };
    let after = quoted[end + 1..]
        .trim_start_matches(|next: char| next != delimiter && next.is_whitespace());
    match after.strip_prefix(delimiter) {
        None if !after.is_empty() => Err(DecodeError::mismatch(
            after,
            "a delimiter after a closing quote",
        )),
        rest => Ok((text, rest)),
    }
}

pub(super) fn write(
    row: &[Value],
    delimiter: char,
    columns: &[Field],
    output: &mut Vec<u8>,
) -> Result<(), EncodeError> {
    let mut buffer = [0; 4];
    let delimiter = delimiter.encode_utf8(&mut buffer).as_bytes();
    for (index, (value, column)) in row.iter().zip(columns).enumerate() {
        if index > 0 {
            output.extend_from_slice(delimiter);
        }
        if value.is_null() {
            continue;
        }
        let start = output.len();
        scalar::write(value, &column.sql_type, output)?;
        if needs_quotes(&output[start..], delimiter, index == 0) {
            let text = output.split_off(start);
            output.push(b'"');
            for byte in text {
                output.extend(std::iter::repeat_n(byte, if byte == b'"' { 2 } else { 1 }));
            }
            output.push(b'"');
        }
    }
    Ok(())
}

fn needs_quotes(text: &[u8], delimiter: &[u8], is_first: bool) -> bool {
    let (Some(&first), Some(&last)) = (text.first(), text.last()) else {
        return is_first;
    };
    (is_first && !first.is_ascii_alphanumeric())
        || first <= b'#'
        || last <= b' '
        || memchr::memchr3(b'"', b'\r', b'\n', text).is_some()
        || memchr::memmem::find(text, delimiter).is_some()
}
