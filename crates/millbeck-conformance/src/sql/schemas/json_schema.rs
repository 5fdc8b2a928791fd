//! A case's JSON as a JSON Schema spells it, and back.

use millbeck_formats::registry::Resolved;
use millbeck_formats::registry::json_schema::{Kind, Type};

use super::scalars;
use crate::sql::json::Json;
use crate::suite::Result;

/// How the members that stand for a union's branches begin.
const BRANCH: &str = "io.confluent.connect.json.OneOf.field.";

pub(super) fn encode(schema: &Resolved, json: &Json) -> Result<Vec<u8>> {
    Ok(written(&Type::parse(schema)?, json)?
        .to_string()
        .into_bytes())
}

pub(super) fn decode(schema: &Resolved, bytes: &[u8]) -> Result<Json> {
    read(&Type::parse(schema)?, &Json::parse(str::from_utf8(bytes)?)?)
}

type Convert = fn(&Type, &Json) -> Result<Json>;

fn items(schema: &Type, items: &[Json], convert: Convert) -> Result<Json> {
    Ok(Json::Array(
        items
            .iter()
            .map(|item| convert(schema, item))
            .collect::<Result<_>>()?,
    ))
}

fn values(schema: &Type, map: &Json, convert: Convert) -> Result<Json> {
    let members = map
        .members()
        .iter()
        .map(|(key, value)| Ok((key.clone(), convert(schema, value)?)));
    Ok(Json::Object(members.collect::<Result<_>>()?))
}

fn written(schema: &Type, json: &Json) -> Result<Json> {
    Ok(match (&schema.kind, json) {
        (_, Json::Null) | (Kind::Any | Kind::Null | Kind::Bytes, _) => json.clone(),
        (Kind::Boolean, _) => Json::Boolean(scalars::boolean(json)),
        (Kind::Int | Kind::Long | Kind::Date | Kind::Time | Kind::Timestamp, _) => {
            Json::Integer(json.text().parse()?)
        }
        (Kind::Double, _) => match json.text().parse::<f64>()? {
            number if number.is_finite() => Json::Double(number),
            _ => json.clone(),
        },
        (Kind::Decimal { scale, .. }, _) => Json::Decimal(scalars::decimal(json, (*scale).into())?),
        (Kind::String, _) => Json::String(json.text()),
        (Kind::Array(item), _) => items(item, json.items(), written)?,
        (Kind::Map(value), _) => values(value, json, written)?,
        (Kind::Pairs(value), _) => Json::Array(scalars::pairs(&values(value, json, written)?)),
        (Kind::Object(properties), _) => {
            let members = properties.iter().map(|property| {
                Ok((
                    property.name.clone(),
                    written(&property.value, scalars::member(json, &property.name)?)?,
                ))
            });
            Json::Object(members.collect::<Result<_>>()?)
        }
        (Kind::Union(branches), _) => {
            let named = branches.iter().enumerate().find_map(|(index, branch)| {
                let given = scalars::member(json, &format!("{BRANCH}{index}")).ok()?;
                (!given.is_null()).then(|| written(branch, given))
            });
            named.unwrap_or_else(|| Ok(json.clone()))?
        }
    })
}

/// It refuses what the schema does not allow.
fn read(schema: &Type, json: &Json) -> Result<Json> {
    Ok(match (&schema.kind, json) {
        (_, Json::Null) if schema.is_nullable => Json::Null,
        (Kind::Any, _)
        | (Kind::Boolean, Json::Boolean(_))
        | (Kind::String, Json::String(_))
        | (Kind::Int | Kind::Long | Kind::Date | Kind::Time | Kind::Timestamp, Json::Integer(_)) => {
            json.clone()
        }
        (Kind::Double, Json::Integer(_) | Json::Decimal(_) | Json::String(_)) => {
            Json::Double(json.text().parse()?)
        }
        (Kind::Decimal { .. }, Json::Integer(_) | Json::Decimal(_)) => {
            Json::Decimal(json.text().parse()?)
        }
        (Kind::Bytes, Json::String(_)) => Json::Bytes(scalars::bytes(json)?),
        (Kind::Array(item), Json::Array(given)) => items(item, given, read)?,
        (Kind::Map(value), Json::Object(_)) => values(value, json, read)?,
        (Kind::Pairs(value), Json::Array(pairs)) => {
            values(value, &scalars::from_pairs(pairs), read)?
        }
        (Kind::Object(properties), Json::Object(given)) => {
            let members = properties.iter().map(|property| {
                let is_absent =
                    !property.is_required && given.iter().all(|(name, _)| *name != property.name);
                let value = if is_absent {
                    Json::Null
                } else {
                    read(&property.value, json.get(&property.name))?
                };
                Ok((property.name.clone(), value))
            });
            Json::Object(members.collect::<Result<_>>()?)
        }
        (Kind::Union(branches), _)
            if let Some(taken) = branches
                .iter()
                .position(|branch| read(branch, json).is_ok()) =>
        {
            let members = branches.iter().enumerate().map(|(index, branch)| {
                Ok((
                    format!("{BRANCH}{index}"),
                    if index == taken {
                        read(branch, json)?
                    } else {
                        Json::Null
                    },
                ))
            });
            Json::Object(members.collect::<Result<_>>()?)
        }
        _ => return Err(format!("the schema does not allow {json}").into()),
    })
}
