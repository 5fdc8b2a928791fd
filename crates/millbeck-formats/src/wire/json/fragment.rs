//! JSON with no declared structure, looked into where it lies.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt::Display;
use std::io::Write;

use super::scanner::Scanner;
use super::strings::write_string;
use crate::{DecodeError, SqlType, Value};

/// The text of one valid JSON value.
#[derive(Debug, Clone, Copy)]
pub struct JsonFragment<'a>(&'a str);

impl<'a> JsonFragment<'a> {
    /// The first value in some text, or none if that is blank. What follows is ignored, as by
    /// ksqlDB's functions.
    pub fn parse(text: &'a str) -> Result<Option<Self>, DecodeError> {
        let mut scanner = Scanner::new(text);
        scanner.peek();
        if scanner.rest().is_empty() {
            return Ok(None);
        }
        let value = scanner.raw_value()?;
        let is_closed = value.ends_with(['"', ']', '}']);
        if !is_closed && !scanner.rest().first().is_none_or(u8::is_ascii_whitespace) {
            return Err(scanner.malformed("the end"));
        }
        Ok(Some(Self(value)))
    }

    /// The value as it was written.
    pub fn raw(self) -> &'a str {
        self.0
    }

    /// The text, if this is a string.
    pub fn string(self) -> Option<Cow<'a, str>> {
        self.scanner(b'"')?.string().ok()
    }

    /// The items, if this is an array.
    pub fn items(self) -> Option<Vec<Self>> {
        let mut items = Vec::new();
        let read = self.scanner(b'[')?.each(b']', |scanner| {
            items.push(Self(scanner.raw_value()?));
            Ok(())
        });
        read.ok().map(|()| items)
    }

    /// The member of this name, if this is an object with one.
    pub fn member(self, wanted: &str) -> Option<Self> {
        let mut found = None;
        self.each_member(|name, value| {
            if name == wanted {
                found = Some(value);
            }
        })?;
        found
    }

    /// The members of all these, if they are all objects. A name keeps its first place and its
    /// last value.
    pub fn members(objects: &[Self]) -> Option<Vec<(Cow<'a, str>, Self)>> {
        let (mut members, mut positions) = (Vec::new(), HashMap::new());
        for object in objects {
            object.each_member(|name, value| {
                let position = *positions.entry(name.clone()).or_insert(members.len());
                match members.get_mut(position) {
                    Some(member) => *member = (name, value),
                    None => members.push((name, value)),
                }
            })?;
        }
        Some(members)
    }

    /// The value with no white space.
    pub fn compact(self) -> String {
        text_of(|output| self.write(output))
    }

    /// One object of all the members if these are all objects, and otherwise one array, into
    /// which arrays are spliced.
    pub fn concat(values: &[Self]) -> String {
        text_of(|output| match Self::members(values) {
            Some(members) => write_members(members, output),
            None => {
                let items = values.iter();
                let items = items.flat_map(|value| value.items().unwrap_or_else(|| vec![*value]));
                write_list(*b"[]", items, output, Self::write);
            }
        })
    }

    fn write(self, output: &mut Vec<u8>) {
        if let Some(text) = self.string() {
            write_string(&text, output);
        } else if let Some(items) = self.items() {
            write_list(*b"[]", items, output, Self::write);
        } else if let Some(members) = Self::members(&[self]) {
            write_members(members, output);
        } else {
            output.extend_from_slice(self.0.as_bytes());
        }
    }

    fn each_member(self, mut visit: impl FnMut(Cow<'a, str>, Self)) -> Option<()> {
        let read = self.scanner(b'{')?.each(b'}', |scanner| {
            visit(scanner.name()?, Self(scanner.raw_value()?));
            Ok(())
        });
        read.ok()
    }

    fn scanner(self, first: u8) -> Option<Scanner<'a>> {
        Some(Scanner::new(self.0)).filter(|scanner| scanner.byte() == first)
    }
}

impl Value {
    /// Compact JSON for people to read: unlike in the wire format, times are text.
    #[doc(hidden)]
    pub fn to_json_text(&self, sql_type: &SqlType) -> String {
        text_of(|output| write_value(self, sql_type, output))
    }
}

fn write_value(value: &Value, sql_type: &SqlType, output: &mut Vec<u8>) {
    let member = |name: &str, value, sql_type, output: &mut Vec<u8>| {
        write_string(name, output);
        output.push(b':');
        write_value(value, sql_type, output);
    };
    match (value, sql_type) {
        (Value::Array(items), SqlType::Array(item_type)) => {
            write_list(*b"[]", &**items, output, |item, output| {
                write_value(item, item_type, output);
            });
        }
        (Value::Map(entries), SqlType::Map(key_type, value_type)) => {
            write_list(*b"{}", &**entries, output, |(key, value), output| {
                member(&key.text(key_type).to_string(), value, value_type, output);
            });
        }
        (Value::Struct(values), SqlType::Struct(fields)) => {
            let members = fields.iter().zip(&**values);
            write_list(*b"{}", members, output, |(field, value), output| {
                member(&field.name, value, &field.sql_type, output);
            });
        }
        (Value::Double(number), _) if number.is_finite() => bare(value.text(sql_type), output),
        (
            Value::Null | Value::Boolean(_) | Value::Int(_) | Value::BigInt(_) | Value::Decimal(_),
            _,
        ) => {
            bare(value.text(sql_type), output);
        }
        _ => write_string(&value.text(sql_type).to_string(), output),
    }
}

fn bare(text: impl Display, output: &mut Vec<u8>) {
    // Writing to a vector cannot fail.
    _ = write!(output, "{text}");
}

fn write_members(members: Vec<(Cow<'_, str>, JsonFragment<'_>)>, output: &mut Vec<u8>) {
    write_list(*b"{}", members, output, |(name, value), output| {
        write_string(&name, output);
        output.push(b':');
        value.write(output);
    });
}

fn write_list<T>(
    [open, close]: [u8; 2],
    items: impl IntoIterator<Item = T>,
    output: &mut Vec<u8>,
    write: impl Fn(T, &mut Vec<u8>),
) {
    output.push(open);
    for (index, item) in items.into_iter().enumerate() {
        output.extend((index > 0).then_some(b','));
        write(item, output);
    }
    output.push(close);
}

fn text_of(write: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut output = Vec::new();
    write(&mut output);
    String::from_utf8_lossy(&output).into_owned()
}
