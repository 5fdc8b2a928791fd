//! Compiling a writer's schema and the columns into the steps that read one as the other.

use millbeck_registry::avro::{self, Kind, Logical, Schema, Type, TypeId};

use super::infer::{present_branches, scalar_type};
use super::pairing::Pairing;
use super::reader::{Read, Root, Step};
use crate::wire::coercion::{Coercion, entry_fields, match_names, mismatch};
use crate::wire::decoder::Column;
use crate::{DecodeError, Field, SqlType, Value};

pub(super) fn root(schema: &Pairing<'_>, id: TypeId, columns: &[Column], is_bare: bool) -> Root {
    match (&schema[id].kind, columns) {
        (_, [only]) if is_bare => Root::Steps(vec![step(schema, id, only)]),
        (Kind::Record(fields), _) => Root::Steps(steps(schema, fields, columns)),
        (Kind::Null, _) => Root::Steps(Vec::new()),
        (Kind::Union(branches), _) => Root::Union(
            branches
                .iter()
                .map(|id| root(schema, *id, columns, false))
                .collect(),
        ),
        _ => Root::refusing(format!(
            "expected a record, but its schema is a bare {}",
            schema[id].name
        )),
    }
}

fn steps(schema: &Pairing<'_>, fields: &[avro::Field], columns: &[Column]) -> Vec<Step> {
    let names: Vec<_> = fields.iter().map(|field| &field.name).collect();
    let matches = match_names(&names, columns.iter().map(|column| &column.field));
    let steps = fields
        .iter()
        .zip(matches)
        .map(|(field, column)| match column {
            Some(index) => step(schema, field.type_id, &columns[index]),
            None => Step {
                read: skip(schema, field.type_id),
                slot: None,
                name: field.name.clone(),
            },
        });
    steps.collect()
}

fn step(schema: &Pairing<'_>, id: TypeId, column: &Column) -> Step {
    let read = read(schema, id, &column.field.sql_type);
    Step {
        read: if column.slot.is_some() || read.can_fail() {
            read
        } else {
            skip(schema, id)
        },
        slot: column.slot,
        name: column.field.name.clone(),
    }
}

fn skip(schema: &Pairing<'_>, id: TypeId) -> Read {
    match &schema[id].kind {
        _ if !schema.admits(id, None) => Read::Skip(id),
        Kind::Null => Read::Null,
        Kind::Int | Kind::Long => Read::SkipVarint,
        Kind::String | Kind::Bytes => Read::SkipCounted,
        Kind::Union(branches) => Read::Union(branches.iter().map(|id| skip(schema, *id)).collect()),
        _ => Read::Skip(id),
    }
}

/// It goes no deeper than the column's type, so a recursive schema does no harm.
fn read(schema: &Pairing<'_>, id: TypeId, column: &SqlType) -> Read {
    match (&schema[id].kind, column) {
        _ if !schema.admits(id, Some(column)) => Read::Skip(id),
        (Kind::Null, _) => Read::Null,
        (Kind::Union(branches), SqlType::Struct(fields))
            if let Some(read) = union(schema, branches, fields) =>
        {
            read
        }
        (Kind::Union(branches), _) => Read::Union(
            branches
                .iter()
                .map(|id| read(schema, *id, column))
                .collect(),
        ),
        (Kind::Array(id), SqlType::Array(item)) => Read::Array(read(schema, *id, item).into()),
        (Kind::Map(id), SqlType::Map(_, value)) => Read::Map(read(schema, *id, value).into()),
        (Kind::Array(id), SqlType::Map(_, value)) if let Some(fields) = entry(schema, *id) => {
            Read::Pairs(steps(schema, fields, &Column::all(&entry_fields(value))))
        }
        (Kind::Record(written), SqlType::Struct(fields)) => {
            Read::Struct(steps(schema, written, &Column::all(fields)), fields.len())
        }
        _ => scalar(&schema[id], column).unwrap_or_else(Read::Mismatch),
    }
}

/// The fields of a record that has just a key and a value.
pub(super) fn entry(schema: &Schema, id: TypeId) -> Option<&[avro::Field]> {
    let Kind::Record(fields) = &schema[id].kind else {
        return None;
    };
    fields
        .iter()
        .map(|field| &field.name)
        .eq(["key", "value"])
        .then_some(fields)
}

/// Reads a union of several types as a struct, if that has a field for any of them.
fn union(schema: &Pairing<'_>, branches: &[TypeId], fields: &[Field]) -> Option<Read> {
    let slots = branch_fields(schema, branches, fields)?;
    let branch = |(id, slot): (&TypeId, Option<usize>)| match slot {
        Some(slot) => Read::Branch(
            read(schema, *id, &fields[slot].sql_type).into(),
            slot,
            fields.len(),
        ),
        None => skip(schema, *id),
    };
    Some(Read::Union(
        branches.iter().zip(slots).map(branch).collect(),
    ))
}

/// For each branch, the field of a struct that stands for it.
pub(super) fn branch_fields(
    schema: &Schema,
    branches: &[TypeId],
    fields: &[Field],
) -> Option<Vec<Option<usize>>> {
    let names: Vec<_> = branches.iter().map(|id| schema[*id].short_name()).collect();
    let slots = match_names(&names, fields);
    (present_branches(schema, branches).len() > 1 && slots.iter().any(Option::is_some))
        .then_some(slots)
}

fn scalar(avro: &Type, column: &SqlType) -> Result<Read, DecodeError> {
    let as_time = matches!(column, SqlType::Time | SqlType::Timestamp);
    let written = match (column, &avro.kind) {
        (SqlType::Bytes, Kind::Bytes | Kind::Fixed(_)) => SqlType::Bytes,
        _ => scalar_type(avro, as_time).ok_or_else(|| mismatch(&avro.name, column))?,
    };
    let size = match avro.kind {
        Kind::Fixed(size) => Some(size),
        _ => None,
    };
    let read = match (&written, avro.logical, &avro.kind) {
        (SqlType::Decimal { scale, .. }, ..) => Read::Decimal(size, scale.cast_signed()),
        (SqlType::Date, ..) => Read::Date,
        (SqlType::Time, Some(Logical::Time(units)), _) => Read::Time(units),
        (SqlType::Timestamp, Some(Logical::Timestamp(units)), _) => Read::Timestamp(units),
        (.., Kind::Boolean) => Read::Boolean,
        (.., Kind::Int) => Read::Int,
        (.., Kind::Long) => Read::Long,
        (.., Kind::Float) => Read::Float,
        (.., Kind::Double) => Read::Double,
        (.., Kind::String) => Read::String,
        (.., Kind::Enum { symbols, .. }) => Read::Enum(
            symbols
                .iter()
                .map(|symbol| Value::String(symbol.into()))
                .collect(),
        ),
        _ => Read::Bytes(size),
    };
    Ok(
        match Coercion::between(&written, matches!(read, Read::Float), column)? {
            Some(coercion) => Read::Coerced(read.into(), coercion.into()),
            None => read,
        },
    )
}
