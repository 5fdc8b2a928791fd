//! Compiling a writer's message and the columns into a table that reads one as the other.

use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};

use super::infer::{entry_of, is_repeated, oneofs};
use super::known::Known;
use super::reader::{FieldRead, Read, Reader, Target};
use super::scalar::{COUNTED, START_GROUP, Scalar};
use crate::wire::coercion::{Coercion, entry_fields, match_names, mismatch};
use crate::wire::decoder::Column;
use crate::{DecodeError, Field, SqlType, Value};

#[derive(Default)]
pub(super) struct Table {
    pub fields: Vec<FieldRead>,
    pub zeros: Vec<(usize, Value)>,
    pub lists: Vec<(usize, bool)>,
}

/// A field of a message, and where its value is among some columns.
pub(super) struct Match<'a> {
    pub field: FieldDescriptor,
    pub column: usize,
    /// If the column is the struct that stands for a `oneof`: its fields, and which one this is.
    pub member: Option<(&'a [Field], usize)>,
}

/// The members of a `oneof` can be columns of their own, or be together in a struct.
pub(super) fn match_fields<'a>(
    message: &MessageDescriptor,
    columns: &[&'a Field],
) -> Vec<Match<'a>> {
    let (fields, oneofs): (Vec<_>, _) = (message.fields().collect(), oneofs(message));
    let names = fields
        .iter()
        .map(FieldDescriptor::name)
        .chain(oneofs.iter().map(|(name, _)| &**name));
    let places = match_names(&names.collect::<Vec<_>>(), columns.iter().copied());
    let mut matches = Vec::new();
    for ((_, members), column) in oneofs.iter().zip(&places[fields.len()..]) {
        if let Some(column) = *column
            && let SqlType::Struct(inner) = &columns[column].sql_type
        {
            let names: Vec<_> = members.iter().map(FieldDescriptor::name).collect();
            matches.extend(
                members
                    .iter()
                    .zip(match_names(&names, &**inner))
                    .filter_map(|(field, index)| {
                        Some(Match {
                            field: field.clone(),
                            column,
                            member: Some((inner, index?)),
                        })
                    }),
            );
        }
    }
    for (field, column) in fields.into_iter().zip(places) {
        if let Some(column) = column.filter(|_| matches.iter().all(|other| other.field != field)) {
            matches.push(Match {
                field,
                column,
                member: None,
            });
        }
    }
    matches
}

/// It goes no deeper than the columns' types, so a recursive message does no harm.
pub(super) fn table(message: &MessageDescriptor, columns: &[Column]) -> Table {
    let mut table = Table::default();
    let fields: Vec<_> = columns.iter().map(|column| &column.field).collect();
    for Match {
        field,
        column,
        member,
    } in match_fields(message, &fields)
    {
        let Column {
            field: column,
            slot,
        } = &columns[column];
        let sql_type = member.map_or(&column.sql_type, |(members, index)| {
            &members[index].sql_type
        });
        let read = field_read(&field, sql_type).unwrap_or_else(Read::Mismatch);
        let target = match (*slot, member) {
            (None, _) if !read.can_fail() => continue,
            (None, _) => Target::Nowhere,
            _ if matches!(read, Read::Mismatch(_)) => Target::Nowhere,
            (Some(slot), Some((members, index))) => Target::Member {
                slot,
                index,
                width: members.len(),
            },
            (Some(slot), None) if is_repeated(&field) => {
                table
                    .lists
                    .push((slot, matches!(sql_type, SqlType::Map(..))));
                Target::List(table.lists.len() - 1)
            }
            (Some(slot), None) => {
                table
                    .zeros
                    .extend(absent(&field, &read).map(|zero| (slot, zero)));
                Target::Slot(slot)
            }
        };
        table.fields.push(FieldRead {
            number: field.number().into(),
            wire_type: wire_type(&field),
            is_repeated: is_repeated(&field),
            read,
            target,
            name: column.name.clone(),
        });
    }
    table
}

pub(super) fn wire_type(field: &FieldDescriptor) -> u8 {
    match Scalar::of(&field.kind()) {
        Some(scalar) => scalar.wire_type(),
        None if field.is_group() => START_GROUP,
        None => COUNTED,
    }
}

/// What an absent field stands for, unless that is null.
fn absent(field: &FieldDescriptor, read: &Read) -> Option<Value> {
    let zero = match (
        Scalar::of(&field.kind())?,
        field.field_descriptor_proto().default_value.as_deref(),
    ) {
        (scalar, Some(default)) => Value::parse(default, &scalar.sql_type()).ok()?,
        (scalar, None) if !field.supports_presence() || field.parent_message().is_map_entry() => {
            scalar.zero()
        }
        _ => return None,
    };
    match read {
        Read::Coerced(_, coercion) => coercion.apply(zero).ok(),
        _ => Some(zero),
    }
}

fn field_read(field: &FieldDescriptor, column: &SqlType) -> Result<Read, DecodeError> {
    match column {
        _ if field.is_group() => Err(mismatch("a group", column)),
        SqlType::Map(_, value) if let Some(entry) = entry_of(field) => {
            Ok(struct_read(&entry, &entry_fields(value)))
        }
        SqlType::Array(item) if is_repeated(field) => item_read(field, item),
        _ if is_repeated(field) => Err(mismatch("a repeated field", column)),
        _ => item_read(field, column),
    }
}

fn struct_read(message: &MessageDescriptor, fields: &[Field]) -> Read {
    Read::Struct(
        Reader::new(message, &Column::all(fields)).into(),
        fields.len(),
    )
}

fn item_read(field: &FieldDescriptor, column: &SqlType) -> Result<Read, DecodeError> {
    let (read, written) = match (field.kind(), column) {
        (Kind::Message(message), SqlType::Struct(fields)) => {
            return Ok(struct_read(&message, fields));
        }
        (Kind::Message(message), _) => {
            let unsuited = || mismatch(message.full_name(), column);
            let known = Known::of(&message).ok_or_else(unsuited)?;
            let reader = Reader::new(&message, &Column::all(&known.fields(column)));
            let read = Read::Known(known, reader.into());
            if known == Known::Wrapper {
                return Ok(read);
            }
            (read, known.sql_type(&message, field).ok_or_else(unsuited)?)
        }
        (kind, _) => {
            let scalar = Scalar::of(&kind).ok_or_else(|| mismatch("a message", column))?;
            let written = scalar.sql_type();
            (Read::Scalar(scalar), written)
        }
    };
    Ok(
        match Coercion::between(&written, field.kind() == Kind::Float, column)? {
            Some(coercion) => Read::Coerced(read.into(), coercion.into()),
            None => read,
        },
    )
}
