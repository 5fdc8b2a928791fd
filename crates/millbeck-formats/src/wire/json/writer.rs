//! Writing values as JSON.

use super::strings::{member_prefix, write_string};
use crate::wire::scalar;
use crate::{EncodeError, Field, SqlType, Value};

#[derive(Debug, Clone)]
pub(in crate::wire) struct Writer {
    sql_type: SqlType,
    shape: Shape,
}

#[derive(Debug, Clone)]
enum Shape {
    Scalar,
    Array(Box<Writer>),
    Map(Box<Writer>),
    Struct(ObjectWriter),
}

/// Each member's writer, after the bytes that lead up to its value: `,"NAME":`.
#[derive(Debug, Clone)]
pub(in crate::wire) struct ObjectWriter(Vec<(Vec<u8>, Writer)>);

impl ObjectWriter {
    pub(in crate::wire) fn new(fields: &[Field]) -> Self {
        let member = |(index, field): (usize, &Field)| {
            let mut prefix = member_prefix(&field.name);
            if index > 0 {
                prefix.insert(0, b',');
            }
            (prefix, Writer::new(&field.sql_type))
        };
        Self(fields.iter().enumerate().map(member).collect())
    }

    pub(in crate::wire) fn write(
        &self,
        values: &[Value],
        output: &mut Vec<u8>,
    ) -> Result<(), EncodeError> {
        EncodeError::check_width(self.0.len(), values)?;
        output.push(b'{');
        for ((prefix, writer), value) in self.0.iter().zip(values) {
            output.extend_from_slice(prefix);
            writer.write(value, output)?;
        }
        output.push(b'}');
        Ok(())
    }
}

impl Writer {
    pub(in crate::wire) fn new(sql_type: &SqlType) -> Self {
        let shape = match sql_type {
            SqlType::Array(item) => Shape::Array(Box::new(Self::new(item))),
            SqlType::Map(_, value) => Shape::Map(Box::new(Self::new(value))),
            SqlType::Struct(fields) => Shape::Struct(ObjectWriter::new(fields)),
            _ => Shape::Scalar,
        };
        Self {
            sql_type: sql_type.clone(),
            shape,
        }
    }

    pub(in crate::wire) fn write(
        &self,
        value: &Value,
        output: &mut Vec<u8>,
    ) -> Result<(), EncodeError> {
        match (value, &self.shape) {
            (Value::Null, _) => output.extend_from_slice(b"null"),
            (Value::String(text), _) if matches!(self.sql_type, SqlType::String) => {
                write_string(text, output)
            }
            (Value::Array(items), Shape::Array(writer)) => {
                write_list(*b"[]", items, output, |item, output| {
                    writer.write(item, output)
                })?;
            }
            (Value::Map(entries), Shape::Map(writer)) => {
                write_list(*b"{}", entries, output, |entry, output| {
                    writer.write_entry(entry, output)
                })?;
            }
            (Value::Struct(values), Shape::Struct(writer)) => writer.write(values, output)?,
            _ if is_quoted(value) => {
                output.push(b'"');
                scalar::write(value, &self.sql_type, output)?;
                output.push(b'"');
            }
            _ => scalar::write(value, &self.sql_type, output)?,
        }
        Ok(())
    }

    fn write_entry(
        &self,
        (key, value): &(Value, Value),
        output: &mut Vec<u8>,
    ) -> Result<(), EncodeError> {
        write_name(key, output)?;
        self.write(value, output)
    }
}

/// Writes a map's key as a member's name and colon.
pub(super) fn write_name(key: &Value, output: &mut Vec<u8>) -> Result<(), EncodeError> {
    match key {
        Value::String(name) => write_string(name, output),
        // JSON has no null names, and this is what ksqlDB writes.
        Value::Null => write_string("null", output),
        other => return Err(EncodeError::mismatch(other, &SqlType::String)),
    }
    output.push(b':');
    Ok(())
}

fn is_quoted(value: &Value) -> bool {
    match value {
        Value::Double(number) => !number.is_finite(),
        other => matches!(other, Value::Bytes(_)),
    }
}

pub(super) fn write_list<T>(
    [open, close]: [u8; 2],
    items: &[T],
    output: &mut Vec<u8>,
    write: impl Fn(&T, &mut Vec<u8>) -> Result<(), EncodeError>,
) -> Result<(), EncodeError> {
    let start = output.len();
    output.push(open);
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            output.push(b',');
        }
        write(item, output)?;
        EncodeError::check_list(start, output)?;
    }
    output.push(close);
    Ok(())
}
