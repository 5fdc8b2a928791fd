//! A case's JSON as Protobuf, and back.

use jiff::civil::{Date, Time};
use jiff::{SignedDuration, ToSpan};
use prost::Message;
use prost_reflect::{
    DynamicMessage, FieldDescriptor, Kind, MapKey, MessageDescriptor, ReflectMessage, Value,
};

use super::scalars;
use crate::sql::json::Json;
use crate::suite::Result;

const EPOCH: Date = jiff::civil::date(1970, 1, 1);
const NANOS_PER_MS: i64 = 1_000_000;

pub(super) fn encode(message: &MessageDescriptor, json: &Json) -> Result<Vec<u8>> {
    Ok(fill(message, json)?.encode_to_vec())
}

pub(super) fn decode(message: &MessageDescriptor, bytes: &[u8]) -> Result<Json> {
    let message = DynamicMessage::decode(message.clone(), bytes)?;
    if message.unknown_fields().next().is_some() {
        return Err("the message has fields that its schema lacks".into());
    }
    members(&message)
}

/// The name of the object that holds a field, if that is in a `oneof`.
fn oneof_name(field: &FieldDescriptor) -> Option<String> {
    let oneof = field
        .containing_oneof()
        .filter(|oneof| !oneof.is_synthetic())?;
    let index = field
        .parent_message()
        .oneofs()
        .position(|other| other == oneof)?;
    Some(format!("{}_{index}", oneof.name()))
}

fn fill(descriptor: &MessageDescriptor, json: &Json) -> Result<DynamicMessage> {
    let mut message = DynamicMessage::new(descriptor.clone());
    for field in descriptor.fields() {
        let group = oneof_name(&field)
            .map(|name| scalars::member(json, &name))
            .transpose()?;
        let given = scalars::member(
            group.filter(|group| !group.is_null()).unwrap_or(json),
            field.name(),
        )?;
        let all = |items: &[Json]| {
            items
                .iter()
                .map(|item| value(&field, item))
                .collect::<Result<Vec<_>>>()
        };
        let value = match given {
            Json::Null => continue,
            Json::Object(_) if field.is_map() => {
                let entries = all(&scalars::pairs(given))?;
                Value::Map(
                    entries
                        .iter()
                        .map(map_entry)
                        .collect::<Option<_>>()
                        .ok_or("a bad map key")?,
                )
            }
            Json::Object(_) if field.is_list() => Value::List(all(&scalars::pairs(given))?),
            Json::Array(items) => Value::List(all(items)?),
            _ => value(&field, given)?,
        };
        message.try_set_field(&field, value)?;
    }
    Ok(message)
}

fn map_entry(entry: &Value) -> Option<(MapKey, Value)> {
    let part = |number| {
        Some(
            entry
                .as_message()?
                .get_field_by_number(number)?
                .into_owned(),
        )
    };
    Some((part(1)?.into_map_key()?, part(2)?))
}

fn value(field: &FieldDescriptor, json: &Json) -> Result<Value> {
    let text = json.text();
    Ok(match field.kind() {
        kind if json.is_null() => Value::default_value(&kind),
        Kind::Bool => Value::Bool(scalars::boolean(json)),
        Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => Value::I32(text.parse()?),
        Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => Value::I64(text.parse()?),
        Kind::Uint32 | Kind::Fixed32 => Value::U32(text.parse()?),
        Kind::Uint64 | Kind::Fixed64 => Value::U64(text.parse::<i128>()? as u64),
        Kind::Float => Value::F32(text.parse()?),
        Kind::Double => Value::F64(text.parse()?),
        Kind::String => Value::String(text),
        Kind::Bytes => Value::Bytes(scalars::bytes(json)?.into()),
        Kind::Enum(symbols) => Value::EnumNumber(
            symbols
                .get_value_by_name(&text)
                .ok_or("no such symbol")?
                .number(),
        ),
        Kind::Message(message) => {
            Value::Message(fill(&message, &spelt_out(&message, field, json)?)?)
        }
    })
}

/// The fields of a message that stands for one value. Any other is given as it is.
fn spelt_out(message: &MessageDescriptor, field: &FieldDescriptor, json: &Json) -> Result<Json> {
    let count = || json.text().parse::<i64>();
    let parts: Vec<Json> = match message.full_name() {
        "google.protobuf.Timestamp" => whole([
            count()?.div_euclid(1000),
            count()?.rem_euclid(1000) * NANOS_PER_MS,
        ]),
        "google.type.Date" => {
            let date = EPOCH.checked_add(count()?.days())?;
            whole([date.year().into(), date.month().into(), date.day().into()])
        }
        "google.type.TimeOfDay" => {
            let time = Time::midnight().checked_add(SignedDuration::from_millis(count()?))?;
            whole([
                time.hour().into(),
                time.minute().into(),
                time.second().into(),
                time.subsec_nanosecond().into(),
            ])
        }
        "confluent.type.Decimal" => {
            let scale = stated_scale(field).unwrap_or(0);
            let digits = Json::Bytes(scalars::unscaled_bytes(json, scale)?).to_string();
            [vec![Json::parse(&digits)?], whole([0, scale])].concat()
        }
        _ if is_wrapper(message) => vec![json.clone()],
        _ => return Ok(json.clone()),
    };
    Ok(Json::Object(
        message
            .fields()
            .map(|field| field.name().to_owned())
            .zip(parts)
            .collect(),
    ))
}

fn whole<const N: usize>(counts: [i64; N]) -> Vec<Json> {
    counts.map(|count| Json::Integer(count.into())).into()
}

fn is_wrapper(message: &MessageDescriptor) -> bool {
    message.package_name() == "google.protobuf"
        && message.name().ends_with("Value")
        && message.fields().len() == 1
}

fn stated_scale(field: &FieldDescriptor) -> Option<i64> {
    let options = field.options();
    let (_, meta) = options.extensions().next()?;
    let parameters = meta.as_message()?.get_field_by_name("params")?;
    parameters
        .as_map()?
        .get(&MapKey::String("scale".into()))?
        .as_str()?
        .parse()
        .ok()
}

fn members(message: &DynamicMessage) -> Result<Json> {
    let mut members: Vec<(String, Json)> = Vec::new();
    for field in message.descriptor().fields() {
        let is_absent = field.supports_presence() && !message.has_field(&field);
        let member = if is_absent {
            Json::Null
        } else {
            json(&field, &message.get_field(&field))?
        };
        let member = (field.name().to_owned(), member);
        let Some(oneof) = oneof_name(&field) else {
            members.push(member);
            continue;
        };
        match members.iter_mut().find(|(name, _)| *name == oneof) {
            Some((_, Json::Object(group))) => group.push(member),
            _ => members.push((oneof, Json::Object(vec![member]))),
        }
    }
    Ok(Json::Object(members))
}

fn json(field: &FieldDescriptor, value: &Value) -> Result<Json> {
    Ok(match (value, field.kind()) {
        (Value::Bool(flag), _) => Json::Boolean(*flag),
        (Value::I32(number), _) => Json::Integer((*number).into()),
        (Value::I64(number), _) => Json::Integer((*number).into()),
        (Value::U32(number), _) => Json::Integer((*number).into()),
        (Value::U64(number), _) => Json::Integer(number.cast_signed().into()),
        (Value::F32(number), _) => Json::Double((*number).into()),
        (Value::F64(number), _) => Json::Double(*number),
        (Value::String(text), _) => Json::String(text.clone()),
        (Value::Bytes(bytes), _) => Json::Bytes(bytes.to_vec()),
        (Value::EnumNumber(number), Kind::Enum(symbols)) => Json::String(
            symbols
                .get_value(*number)
                .ok_or("no such symbol")?
                .name()
                .to_owned(),
        ),
        (Value::Message(message), _) => single_value(&message.descriptor(), members(message)?)?,
        (Value::List(items), kind) => {
            let items = items
                .iter()
                .map(|item| json(field, item))
                .collect::<Result<Vec<_>>>()?;
            match kind {
                Kind::Message(entry) if entry.name().ends_with("Entry") => {
                    scalars::from_pairs(&items)
                }
                _ => Json::Array(items),
            }
        }
        (Value::Map(entries), Kind::Message(entry)) => {
            let member = |(key, value): (&MapKey, _)| {
                Ok((
                    json(field, &key.clone().into())?.text(),
                    json(&entry.map_entry_value_field(), value)?,
                ))
            };
            Json::Object(entries.iter().map(member).collect::<Result<_>>()?)
        }
        _ => return Err(format!("the runner cannot show {value:?}").into()),
    })
}

/// The reverse of [`spelt_out`].
fn single_value(message: &MessageDescriptor, fields: Json) -> Result<Json> {
    let part = |name| fields.get(name).as_i64().unwrap_or(0);
    let count = match (message.full_name(), fields.get("value")) {
        ("google.protobuf.Timestamp", _) => part("seconds") * 1000 + part("nanos") / NANOS_PER_MS,
        ("google.type.Date", _) => {
            let date = Date::new(
                part("year").try_into()?,
                part("month").try_into()?,
                part("day").try_into()?,
            )?;
            (date - EPOCH).get_days().into()
        }
        ("google.type.TimeOfDay", _) => {
            ((part("hours") * 60 + part("minutes")) * 60 + part("seconds")) * 1000
                + part("nanos") / NANOS_PER_MS
        }
        ("confluent.type.Decimal", Json::Bytes(digits)) => {
            return Ok(scalars::from_unscaled(digits, part("scale")));
        }
        (_, value) if is_wrapper(message) => return Ok(value.clone()),
        _ => return Ok(fields),
    };
    Ok(Json::Integer(count.into()))
}
