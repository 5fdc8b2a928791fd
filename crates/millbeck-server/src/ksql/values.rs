//! Values as the JSON of a reply. Unlike in topics, times are text.

use std::io::{self, Write};

use millbeck_formats::{EncodeError, Field, SqlType, Value};

pub(super) fn write_row(values: &[Value], columns: &[Field], out: &mut Vec<u8>) -> io::Result<()> {
    write_list(
        b"[]",
        values.iter().zip(columns),
        out,
        |(value, column), out| write_value(value, &column.sql_type, out),
    )
}

pub(crate) fn write_value(value: &Value, sql_type: &SqlType, out: &mut Vec<u8>) -> io::Result<()> {
    match (value, sql_type) {
        (Value::Array(items), SqlType::Array(item_type)) => {
            write_list(b"[]", items.iter(), out, |item, out| {
                write_value(item, item_type, out)
            })
        }
        (Value::Map(entries), SqlType::Map(key_type, value_type)) => {
            write_list(b"{}", entries.iter(), out, |(key, value), out| {
                write_member(&key.text(key_type).to_string(), value, value_type, out)
            })
        }
        (Value::Struct(values), SqlType::Struct(fields)) => write_list(
            b"{}",
            values.iter().zip(fields.iter()),
            out,
            |(value, field), out| write_member(&field.name, value, &field.sql_type, out),
        ),
        (Value::String(text), _) => Ok(serde_json::to_writer(out, text.as_str())?),
        (Value::Double(number), _) if number.is_finite() => write!(out, "{}", value.text(sql_type)),
        (
            Value::Null | Value::Boolean(_) | Value::Int(_) | Value::BigInt(_) | Value::Decimal(_),
            _,
        ) => {
            write!(out, "{}", value.text(sql_type))
        }
        _ => Ok(serde_json::to_writer(
            out,
            &format_args!("{}", value.text(sql_type)),
        )?),
    }
}

fn write_member(
    name: &str,
    value: &Value,
    sql_type: &SqlType,
    out: &mut Vec<u8>,
) -> io::Result<()> {
    serde_json::to_writer(&mut *out, name)?;
    out.push(b':');
    write_value(value, sql_type, out)
}

fn write_list<T>(
    [opener, closer]: &[u8; 2],
    items: impl Iterator<Item = T>,
    out: &mut Vec<u8>,
    write_item: impl Fn(T, &mut Vec<u8>) -> io::Result<()>,
) -> io::Result<()> {
    let start = out.len();
    out.push(*opener);
    for (index, item) in items.enumerate() {
        out.extend((index > 0).then_some(b','));
        write_item(item, out)?;
        EncodeError::check_list(start, out).map_err(io::Error::other)?;
    }
    out.push(*closer);
    Ok(())
}
