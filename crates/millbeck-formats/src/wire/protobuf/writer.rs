//! Writing columns as a Protobuf message, whether it was made from them or not.

use millbeck_varint as varint;
use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};

use super::infer::{entry_of, is_repeated};
use super::known::Known;
use super::resolve::{Match, match_fields, wire_type};
use super::scalar::{COUNTED, Scalar};
use crate::wire::coercion::entry_fields;
use crate::{EncodeError, Field, FormatError, SqlType, Value};

/// A message's fields, by number.
#[derive(Debug, Clone)]
pub(in crate::wire) struct Writer(Vec<FieldWrite>);

#[derive(Debug, Clone)]
struct FieldWrite {
    name: String,
    tag: u64,
    column: Option<usize>,
    /// Its place in the column, if that is the struct of a `oneof`.
    member: Option<usize>,
    presence: Presence,
    write: Write,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Presence {
    /// A zero is left out, as other writers leave it, so that a key has the same bytes as theirs.
    Implicit,
    Optional,
    Required,
    Repeated,
    Packed,
}

#[derive(Debug, Clone)]
enum Write {
    Scalar(Scalar),
    Known(Known, SqlType, Writer),
    /// A struct, or a map's entry.
    Message(Writer),
}

impl Writer {
    pub(in crate::wire) fn new(
        message: &MessageDescriptor,
        columns: &[Field],
    ) -> Result<Self, FormatError> {
        let matches = match_fields(message, &columns.iter().collect::<Vec<_>>());
        let is_placed = |index| matches.iter().any(|found| found.column == index);
        if let Some((_, column)) = columns
            .iter()
            .enumerate()
            .find(|(index, _)| !is_placed(*index))
        {
            return Err(FormatError::no_field(column));
        }
        let mut fields = Vec::new();
        for field in message.fields() {
            let found = matches.iter().find(|found| found.field == field);
            let write = match found {
                Some(Match {
                    member: Some((members, index)),
                    ..
                }) => field_write(&field, &members[*index].sql_type)?,
                Some(Match { column, .. }) => field_write(&field, &columns[*column].sql_type)?,
                // It is always null, and so refuses every row.
                None if field.is_required() => Write::Message(Self(Vec::new())),
                None => continue,
            };
            let wire_type = if field.is_packed() {
                COUNTED
            } else {
                wire_type(&field)
            };
            fields.push(FieldWrite {
                name: field.name().to_owned(),
                tag: u64::from(field.number()) << 3 | u64::from(wire_type),
                column: found.map(|found| found.column),
                member: found.and_then(|found| Some(found.member?.1)),
                presence: presence(&field),
                write,
            });
        }
        Ok(Self(fields))
    }

    pub(in crate::wire) fn write(
        &self,
        values: &[Value],
        output: &mut Vec<u8>,
    ) -> Result<(), EncodeError> {
        for field in &self.0 {
            let value = match (
                field.column.and_then(|index| values.get(index)),
                field.member,
            ) {
                (Some(Value::Struct(members)), Some(index)) => members.get(index),
                (value, _) => value,
            };
            field.write(value.unwrap_or(&Value::Null), output)?;
        }
        Ok(())
    }
}

fn presence(field: &FieldDescriptor) -> Presence {
    if field.is_packed() {
        Presence::Packed
    } else if is_repeated(field) {
        Presence::Repeated
    } else if field.is_required() {
        Presence::Required
    } else if field.supports_presence() {
        Presence::Optional
    } else {
        Presence::Implicit
    }
}

fn field_write(field: &FieldDescriptor, column: &SqlType) -> Result<Write, FormatError> {
    let refusal = || FormatError::unwritable(field.name(), column, "type");
    let item = match column {
        _ if field.is_group() => return Err(refusal()),
        SqlType::Map(_, value) if let Some(entry) = entry_of(field) => {
            return Writer::new(&entry, &entry_fields(value)).map(Write::Message);
        }
        SqlType::Array(item) if is_repeated(field) => item,
        _ if is_repeated(field) => return Err(refusal()),
        _ => column,
    };
    match (field.kind(), item) {
        (Kind::Message(message), SqlType::Struct(fields)) => {
            Writer::new(&message, fields).map(Write::Message)
        }
        (Kind::Message(message), _) => {
            let known = Known::of(&message)
                .filter(|known| known.holds(item))
                .ok_or_else(refusal)?;
            let writer = Writer::new(&message, &known.fields(item)).map_err(|_| refusal())?;
            Ok(Write::Known(known, item.clone(), writer))
        }
        (kind, _) => Scalar::of(&kind)
            .filter(|scalar| scalar.holds(item))
            .map(Write::Scalar)
            .ok_or_else(refusal),
    }
}

impl FieldWrite {
    #[inline(always)]
    fn write(&self, value: &Value, output: &mut Vec<u8>) -> Result<(), EncodeError> {
        match (self.presence, &self.write, value) {
            (Presence::Required, _, Value::Null) => Err(self.refusal(value)),
            (.., Value::Null) => Ok(()),
            (Presence::Implicit, Write::Scalar(scalar), _) => {
                let start = output.len();
                varint::put(output, self.tag);
                let after_tag = output.len();
                scalar
                    .write(value, output)
                    .ok_or_else(|| self.refusal(value))?;
                if output[after_tag..].iter().all(|byte| *byte == 0) {
                    output.truncate(start);
                }
                Ok(())
            }
            _ => self.write_other(value, output),
        }
    }

    fn write_other(&self, value: &Value, output: &mut Vec<u8>) -> Result<(), EncodeError> {
        let tagged = |item: &Value, output: &mut Vec<u8>| {
            varint::put(output, self.tag);
            self.write_item(item, output)
        };
        match (self.presence, &self.write, value) {
            (Presence::Packed, _, Value::Array(items)) if items.is_empty() => Ok(()),
            (Presence::Packed, _, Value::Array(items)) => {
                varint::put(output, self.tag);
                with_length(output, |output| {
                    items
                        .iter()
                        .try_for_each(|item| self.write_item(item, output))
                })
            }
            (Presence::Repeated, _, Value::Array(items)) => {
                items.iter().try_for_each(|item| tagged(item, output))
            }
            (Presence::Repeated, Write::Message(entry), Value::Map(entries)) => {
                entries.iter().try_for_each(|pair| {
                    varint::put(output, self.tag);
                    with_length(output, |output| {
                        entry.write(&<[Value; 2]>::from(pair.clone()), output)
                    })
                })
            }
            _ => tagged(value, output),
        }
    }

    /// A repeated field cannot leave a null out without moving the later items, so it writes a zero.
    fn write_item(&self, value: &Value, output: &mut Vec<u8>) -> Result<(), EncodeError> {
        match (&self.write, value) {
            (Write::Scalar(scalar), Value::Null) => scalar
                .write(&scalar.zero(), output)
                .ok_or_else(|| self.refusal(value)),
            (Write::Scalar(scalar), _) => scalar
                .write(value, output)
                .ok_or_else(|| self.refusal(value)),
            // A date has no zero.
            (Write::Known(Known::Date, ..), Value::Null) => {
                self.write_item(&Value::Date(0), output)
            }
            (_, Value::Null) => with_length(output, |_| Ok(())),
            (Write::Known(known, column, writer), _) => {
                let parts = known
                    .split(value, column)
                    .ok_or_else(|| self.refusal(value))?;
                with_length(output, |output| writer.write(&parts, output))
            }
            (Write::Message(writer), Value::Struct(values)) => {
                with_length(output, |output| writer.write(values, output))
            }
            _ => Err(self.refusal(value)),
        }
    }

    #[cold]
    fn refusal(&self, value: &Value) -> EncodeError {
        EncodeError::not_in_schema(value, &self.name)
    }
}

/// Puts the length of what `write` appends before it. Most lengths take one byte, and move nothing.
fn with_length(
    output: &mut Vec<u8>,
    write: impl FnOnce(&mut Vec<u8>) -> Result<(), EncodeError>,
) -> Result<(), EncodeError> {
    let start = output.len();
    output.push(0);
    write(output)?;
    let end = output.len();
    let length = (end - start - 1) as u64;
    if length < 0x80 {
        output[start] = length as u8;
    } else {
        output[start] = length as u8 | 0x80;
        varint::put(output, length >> 7);
        let further = output.len() - end;
        output[start + 1..].rotate_right(further);
    }
    Ok(())
}
