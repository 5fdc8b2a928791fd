//! Writing values as a JSON Schema spells them.

use millbeck_registry::json_schema::{Kind, Property, Type};

use super::infer::{branch_of, is_union, scalar_type};
use super::strings::member_prefix;
use super::writer::{Writer, write_list, write_name};
use crate::wire::coercion::{is_count, match_names, unmatched};
use crate::{EncodeError, Field, FormatError, SqlType, Value};

#[derive(Debug, Clone)]
pub(in crate::wire) struct SchemaWriter {
    root: Place,
    is_bare: bool,
}

/// A place in the schema, and the type that goes there.
#[derive(Debug, Clone)]
struct Place {
    name: String,
    shape: Shape,
    /// What is written for a null, if anything can be.
    null: Option<String>,
}

#[derive(Debug, Clone)]
enum Shape {
    /// No column goes here.
    Unfilled,
    Plain(Writer),
    Array(Box<Place>),
    Map(Box<Place>),
    Pairs(Writer, Box<Place>),
    Object(Vec<Member>),
    Union(Vec<Place>),
}

#[derive(Debug, Clone)]
struct Member {
    prefix: Vec<u8>,
    column: Option<usize>,
    place: Place,
    is_required: bool,
}

impl SchemaWriter {
    pub(in crate::wire) fn new(
        schema: &Type,
        columns: &[Field],
        is_bare: bool,
    ) -> Result<Self, FormatError> {
        let root = match columns {
            [only] if is_bare => Place::new(&only.name, schema, &only.sql_type),
            _ => Place::new("the row", schema, &SqlType::Struct(columns.into())),
        };
        Ok(Self {
            root: root?,
            is_bare,
        })
    }

    pub(in crate::wire) fn write(
        &self,
        row: &[Value],
        output: &mut Vec<u8>,
    ) -> Result<(), EncodeError> {
        match &self.root.shape {
            _ if self.is_bare => self.root.write(&row[0], output),
            Shape::Object(members) => write_object(members, row, output),
            _ => self.root.write(&Value::Struct(row.into()), output),
        }
    }
}

impl Place {
    fn unfilled(name: &str, schema: &Type) -> Self {
        // Where the type is not known, neither is whether it takes a null.
        let allows_null = schema.is_nullable && schema.kind != Kind::Any;
        let default = schema.default.as_ref().map(ToString::to_string);
        Self {
            name: name.to_owned(),
            shape: Shape::Unfilled,
            null: default.or_else(|| allows_null.then(|| "null".to_owned())),
        }
    }

    fn new(name: &str, schema: &Type, sql_type: &SqlType) -> Result<Self, FormatError> {
        let inner = |schema, sql_type| Self::new(name, schema, sql_type).map(Box::new);
        let refusal = || FormatError::unwritable(name, sql_type, "type");
        let shape = match (&schema.kind, sql_type) {
            (Kind::Array(schema), SqlType::Array(item)) => Shape::Array(inner(schema, item)?),
            (Kind::Map(schema), SqlType::Map(_, value)) => Shape::Map(inner(schema, value)?),
            (Kind::Pairs(schema), SqlType::Map(key, value)) => {
                Shape::Pairs(Writer::new(key), inner(schema, value)?)
            }
            (Kind::Object(properties), SqlType::Struct(fields)) => {
                Shape::Object(members(properties, fields)?)
            }
            (Kind::Union(branches), SqlType::Struct(fields)) if is_union(fields) => {
                let place = |field: &Field| {
                    let branch = branch_of(field).and_then(|index| branches.get(index));
                    Self::new(name, branch.ok_or_else(refusal)?, &field.sql_type)
                };
                Shape::Union(fields.iter().map(place).collect::<Result<_, _>>()?)
            }
            (Kind::Union(branches), _) => {
                let place = branches
                    .iter()
                    .find_map(|branch| inner(branch, sql_type).ok());
                place.ok_or_else(refusal)?.shape
            }
            (kind, _) if holds(kind, sql_type) => Shape::Plain(Writer::new(sql_type)),
            _ => return Err(refusal()),
        };
        let unfilled = Self::unfilled(name, schema);
        Ok(Self {
            shape,
            null: if schema.is_nullable {
                Some("null".to_owned())
            } else {
                unfilled.null
            },
            name: unfilled.name,
        })
    }

    fn write(&self, value: &Value, output: &mut Vec<u8>) -> Result<(), EncodeError> {
        match (&self.shape, value, &self.null) {
            (_, Value::Null, Some(null)) => {
                output.extend_from_slice(null.as_bytes());
                Ok(())
            }
            (Shape::Plain(writer), ..) if !value.is_null() => writer.write(value, output),
            (Shape::Array(place), Value::Array(items), _) => {
                write_list(*b"[]", items, output, |item, output| {
                    place.write(item, output)
                })
            }
            (Shape::Map(place), Value::Map(entries), _) => {
                write_list(*b"{}", entries, output, |(key, value), output| {
                    write_name(key, output)?;
                    place.write(value, output)
                })
            }
            (Shape::Pairs(keys, place), Value::Map(entries), _) => {
                write_list(*b"[]", entries, output, |(key, value), output| {
                    output.extend_from_slice(br#"{"key":"#);
                    keys.write(key, output)?;
                    output.extend_from_slice(br#","value":"#);
                    place.write(value, output).map(|()| output.push(b'}'))
                })
            }
            (Shape::Object(members), Value::Struct(values), _) => {
                write_object(members, values, output)
            }
            (Shape::Union(places), Value::Struct(values), _) => {
                let set = places
                    .iter()
                    .zip(&**values)
                    .find(|(_, value)| !value.is_null());
                let (place, value) = set.unwrap_or((self, &Value::Null));
                place.write(value, output)
            }
            _ => Err(EncodeError::not_in_schema(value, &self.name)),
        }
    }
}

fn holds(kind: &Kind, sql_type: &SqlType) -> bool {
    let is_decimal = matches!(sql_type, SqlType::Decimal { .. });
    match kind {
        Kind::Any => true,
        Kind::Long => is_count(sql_type),
        Kind::Double => is_count(sql_type) || is_decimal || *sql_type == SqlType::Double,
        Kind::Decimal { .. } => is_decimal,
        _ => scalar_type(kind).as_ref() == Some(sql_type),
    }
}

fn members(properties: &[Property], columns: &[Field]) -> Result<Vec<Member>, FormatError> {
    let names: Vec<_> = properties.iter().map(|property| &property.name).collect();
    let matches = match_names(&names, columns);
    if let Some(column) = unmatched(&matches, columns) {
        return Err(FormatError::no_field(column));
    }
    let member = |(
        Property {
            name,
            value,
            is_required,
        },
        column,
    ): (&Property, Option<usize>)| {
        Ok(Member {
            prefix: member_prefix(name),
            column,
            place: match column {
                Some(index) => Place::new(name, value, &columns[index].sql_type)?,
                None => Place::unfilled(name, value),
            },
            is_required: *is_required,
        })
    };
    properties.iter().zip(matches).map(member).collect()
}

fn write_object(
    members: &[Member],
    values: &[Value],
    output: &mut Vec<u8>,
) -> Result<(), EncodeError> {
    output.push(b'{');
    let start = output.len();
    for member in members {
        let value = member
            .column
            .and_then(|index| values.get(index))
            .unwrap_or(&Value::Null);
        if value.is_null() && member.place.null.is_none() && !member.is_required {
            continue;
        }
        if output.len() > start {
            output.push(b',');
        }
        output.extend_from_slice(&member.prefix);
        member.place.write(value, output)?;
    }
    output.push(b'}');
    Ok(())
}
