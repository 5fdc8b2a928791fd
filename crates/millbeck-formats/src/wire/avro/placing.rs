//! Compiling columns and a schema into the places that a writer fills.

use millbeck_registry::avro::{self, Kind, Logical, Schema, Type, TypeId};

use super::defaults;
use super::infer::scalar_type;
use super::pairing::Pairing;
use super::resolve::{branch_fields, entry};
use super::writer::{Place, Write};
use crate::wire::binary::MAX_DECIMAL_BYTES;
use crate::wire::coercion::{is_count, match_names, unmatched, with_carry};
use crate::{Field, FormatError, SqlType};

impl Place {
    fn unfilled(schema: &Schema, id: TypeId, name: &str) -> Self {
        Self {
            name: name.to_owned(),
            branch: None,
            write: Write::Unfilled,
            null: defaults::encode(schema, id, &millbeck_registry::Json::Null),
        }
    }

    pub(super) fn new(
        schema: &Pairing<'_>,
        id: TypeId,
        name: &str,
        column: &SqlType,
    ) -> Result<Self, FormatError> {
        let inner = |id: &TypeId, column| Self::new(schema, *id, name, column);
        let refusal = || FormatError::unwritable(name, column, &schema[id].name);
        if !schema.admits(id, Some(column)) {
            schema.check().map_err(FormatError::Schema)?;
        }
        let mut branch = None;
        let write = match (&schema[id].kind, column) {
            (Kind::Union(branches), SqlType::Struct(fields))
                if let Some(slots) = branch_fields(schema, branches, fields) =>
            {
                if let Some(field) = unmatched(&slots, fields) {
                    return Err(FormatError::no_field(field));
                }
                let used = (0..)
                    .zip(branches)
                    .zip(slots)
                    .filter_map(|((index, id), slot)| Some((index, id, slot?)));
                let places = used.map(|(index, id, slot)| {
                    let place = inner(id, &fields[slot].sql_type)?;
                    Ok((
                        Self {
                            branch: Some(index),
                            ..place
                        },
                        slot,
                    ))
                });
                Write::Branches(places.collect::<Result<_, FormatError>>()?)
            }
            (Kind::Union(branches), _) => {
                let present = (0..)
                    .zip(branches)
                    .filter(|(_, id)| !matches!(schema[**id].kind, Kind::Null));
                let tried = present.map(|(index, id)| (index, id, inner(id, column)));
                let best = tried.min_by_key(|(_, id, place)| {
                    (
                        place.is_err(),
                        scalar_type(&schema[**id], true).as_ref() != Some(column),
                    )
                });
                let (index, _, place) = best.ok_or_else(refusal)?;
                branch = Some(index);
                place?.write
            }
            (Kind::Array(id), SqlType::Array(item)) => Write::Array(inner(id, item)?.into()),
            (Kind::Map(id), SqlType::Map(_, value)) => {
                let keys = Self {
                    name: name.to_owned(),
                    branch: None,
                    write: Write::String,
                    null: None,
                };
                Write::Entries([keys, inner(id, value)?].into())
            }
            (Kind::Array(id), SqlType::Map(key, value))
                if let Some([keys, values]) = entry(schema, *id) =>
            {
                Write::Entries([inner(&keys.type_id, key)?, inner(&values.type_id, value)?].into())
            }
            (Kind::Record(fields), SqlType::Struct(columns)) => {
                Write::Record(record(schema, fields, columns)?)
            }
            _ => scalar(&schema[id], column).ok_or_else(refusal)?,
        };
        Ok(Self {
            branch,
            write,
            ..Self::unfilled(schema, id, name)
        })
    }
}

fn record(
    schema: &Pairing<'_>,
    fields: &[avro::Field],
    columns: &[Field],
) -> Result<Vec<(Place, Option<usize>)>, FormatError> {
    let names: Vec<_> = fields.iter().map(|field| &field.name).collect();
    let matches = match_names(&names, columns);
    if let Some(column) = unmatched(&matches, columns) {
        return Err(FormatError::no_field(column));
    }
    let places = fields.iter().zip(matches).map(|(field, column)| {
        let mut place = match column {
            Some(index) => {
                Place::new(schema, field.type_id, &field.name, &columns[index].sql_type)?
            }
            None => Place::unfilled(schema, field.type_id, &field.name),
        };
        // A column's null stays one where the schema allows it.
        if column.is_none() || place.null.is_none() {
            let default = field.default.as_ref();
            place.null = default
                .and_then(|json| defaults::encode(schema, field.type_id, json))
                .or(place.null);
        }
        Ok((place, column))
    });
    places.collect()
}

fn scalar(avro: &Type, column: &SqlType) -> Option<Write> {
    let size = match avro.kind {
        Kind::Fixed(size) => Some(size),
        _ => None,
    };
    Some(match (&avro.kind, avro.logical, column) {
        (_, Some(Logical::Decimal { precision, scale }), SqlType::Decimal { .. }) => {
            Write::Decimal {
                size: Some(size)
                    .filter(|size| size.is_none_or(|size| size <= MAX_DECIMAL_BYTES))?,
                precision: precision.map_or(u32::MAX >> 1, with_carry),
                scale: Some(scale).filter(|scale| *scale <= u16::MAX.into())?,
            }
        }
        (Kind::Long, Some(Logical::Time(units)), SqlType::Time)
        | (Kind::Long, Some(Logical::Timestamp(units)), SqlType::Timestamp) => Write::Long(units),
        (Kind::Long, ..) if is_count(column) => Write::Long(1),
        (Kind::Int, ..) if is_count(column) => Write::Int,
        (Kind::Boolean, _, SqlType::Boolean) => Write::Boolean,
        (Kind::Float, _, SqlType::Double) => Write::Float,
        (Kind::Double, _, SqlType::Double) => Write::Double,
        (Kind::String, _, SqlType::String) => Write::String,
        (Kind::Enum { symbols, .. }, _, SqlType::String) => Write::Enum(symbols.clone()),
        (Kind::Bytes | Kind::Fixed(_), _, SqlType::Bytes) => Write::Bytes(size),
        _ => return None,
    })
}
