//! A case's JSON as Avro, and back.

use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::schema::{NamesRef, RecordSchema, ResolvedSchema};
use apache_avro::types::Value;
use apache_avro::writer::datum::GenericDatumWriter;
use millbeck_formats::registry::Resolved;

use super::scalars;
use crate::sql::json::Json;
use crate::suite::Result;

pub(super) fn encode(schema: &Resolved, json: &Json) -> Result<Vec<u8>> {
    let schema = parse(schema)?;
    let resolved = ResolvedSchema::new(&schema)?;
    let value = Types(resolved.get_names()).value(&schema, json)?;
    Ok(GenericDatumWriter::builder(&schema)
        .build()?
        .write_value_to_vec(value)?)
}

pub(super) fn decode(schema: &Resolved, mut bytes: &[u8]) -> Result<Json> {
    let schema = parse(schema)?;
    let value = GenericDatumReader::builder(&schema)
        .build()?
        .read_value(&mut bytes)?;
    if !bytes.is_empty() {
        return Err(format!("{} bytes follow the Avro value", bytes.len()).into());
    }
    Types(ResolvedSchema::new(&schema)?.get_names()).json(&schema, &value)
}

fn parse(resolved: &Resolved) -> Result<Schema> {
    if resolved.imports.is_empty() {
        return Ok(Schema::parse(with_precisions(serde_json::from_str(
            &resolved.schema.text,
        )?))?);
    }
    let imports = resolved.imports.iter().map(|(_, text)| text);
    let (mut schema, imports) = Schema::parse_str_with_list(&resolved.schema.text, imports)?;
    schema.denormalize(&imports)?;
    Ok(schema)
}

/// Java takes a decimal with no precision, and `apache-avro` would see plain bytes.
fn with_precisions(mut json: serde_json::Value) -> serde_json::Value {
    if json["logicalType"] == "decimal" && json["precision"].is_null() {
        json["precision"] = 64.into();
    }
    let inner: Vec<_> = match &mut json {
        serde_json::Value::Array(items) => items.iter_mut().collect(),
        serde_json::Value::Object(members) => members.values_mut().collect(),
        _ => Vec::new(),
    };
    for part in inner {
        *part = with_precisions(part.take());
    }
    json
}

struct Types<'a>(&'a NamesRef<'a>);

impl<'a> Types<'a> {
    fn defined(&self, schema: &'a Schema) -> &'a Schema {
        match schema {
            Schema::Ref { name } => self.0.get(name).copied().unwrap_or(schema),
            _ => schema,
        }
    }

    fn value(&self, schema: &'a Schema, json: &Json) -> Result<Value> {
        let all = |schema, items: &[Json]| {
            items
                .iter()
                .map(|item| self.value(schema, item))
                .collect::<Result<_>>()
        };
        Ok(match (self.defined(schema), json) {
            (Schema::Union(union), _) => self.branch(union.variants(), json)?,
            (Schema::Null, Json::Null) => Value::Null,
            (Schema::Null, _) | (_, Json::Null) => {
                return Err(format!("the schema does not allow {json}").into());
            }
            (Schema::Boolean, _) => Value::Boolean(scalars::boolean(json)),
            (Schema::Int | Schema::Date | Schema::TimeMillis, _) => {
                Value::Int(json.text().parse()?)
            }
            (Schema::Float, _) => Value::Float(json.text().parse()?),
            (Schema::Double, _) => Value::Double(json.text().parse()?),
            (Schema::String | Schema::Enum(_), _) => Value::String(json.text()),
            (Schema::Uuid(_), _) => Value::Uuid(json.text().parse()?),
            (Schema::Bytes, _) => Value::Bytes(scalars::bytes(json)?),
            (Schema::Fixed(fixed), _) => Value::Fixed(fixed.size, scalars::bytes(json)?),
            (Schema::Decimal(decimal), _) => Value::Decimal(apache_avro::Decimal::new(
                scalars::unscaled_bytes(json, decimal.scale.try_into()?)?,
            )?),
            (Schema::Array(array), Json::Array(items)) => Value::Array(all(&array.items, items)?),
            (Schema::Array(array), Json::Object(_)) => {
                Value::Array(all(&array.items, &scalars::pairs(json))?)
            }
            (Schema::Map(map), Json::Object(members)) => {
                let entries = members
                    .iter()
                    .map(|(key, value)| Ok((key.clone(), self.value(&map.types, value)?)));
                Value::Map(entries.collect::<Result<_>>()?)
            }
            (Schema::Record(record), _) => self.record(record, json)?,
            _ => Value::Long(json.text().parse()?),
        })
    }

    fn record(&self, record: &'a RecordSchema, json: &Json) -> Result<Value> {
        let mut fields = Vec::new();
        for field in &record.fields {
            let value = match (scalars::member(json, &field.name)?, &field.default) {
                (Json::Null, Some(default)) => {
                    self.value(&field.schema, &Json::parse(&default.to_string())?)
                }
                (given, _) => self.value(&field.schema, given),
            };
            fields.push((field.name.clone(), value?));
        }
        Ok(Value::Record(fields))
    }

    /// A union of several types is an object with a member for each.
    fn branch(&self, branches: &'a [Schema], json: &Json) -> Result<Value> {
        let mut tried = Err("the union is empty".into());
        for (index, branch) in (0..).zip(branches) {
            let given = match json {
                Json::Object(_) if has_several(branches) => {
                    scalars::member(json, &branch_name(branch))?
                }
                _ => json,
            };
            if tried.is_err() && json.is_null() == matches!(branch, Schema::Null) {
                tried = self
                    .value(branch, given)
                    .map(|value| Value::Union(index, value.into()));
            }
        }
        tried
    }

    fn json(&self, schema: &'a Schema, value: &Value) -> Result<Json> {
        Ok(match (self.defined(schema), value) {
            (_, Value::Null) => Json::Null,
            (Schema::Union(union), Value::Union(index, value)) => {
                let (branches, index) = (union.variants(), *index as usize);
                let json = self.json(&branches[index], value)?;
                if json.is_null() || !has_several(branches) {
                    return Ok(json);
                }
                let present = branches
                    .iter()
                    .enumerate()
                    .filter(|(_, branch)| !matches!(branch, Schema::Null));
                let member = |(place, branch)| {
                    (
                        branch_name(branch),
                        if place == index {
                            json.clone()
                        } else {
                            Json::Null
                        },
                    )
                };
                Json::Object(present.map(member).collect())
            }
            (_, Value::Boolean(flag)) => Json::Boolean(*flag),
            (_, Value::Int(count) | Value::Date(count) | Value::TimeMillis(count)) => {
                Json::Integer((*count).into())
            }
            (
                _,
                Value::Long(count)
                | Value::TimeMicros(count)
                | Value::TimestampMillis(count)
                | Value::TimestampMicros(count),
            ) => Json::Integer((*count).into()),
            (_, Value::Float(number)) => Json::Double((*number).into()),
            (_, Value::Double(number)) => Json::Double(*number),
            (_, Value::String(text) | Value::Enum(_, text)) => Json::String(text.clone()),
            (_, Value::Uuid(id)) => Json::String(id.to_string()),
            (_, Value::Bytes(bytes) | Value::Fixed(_, bytes)) => Json::Bytes(bytes.clone()),
            (Schema::Decimal(decimal), Value::Decimal(number)) => {
                scalars::from_unscaled(&Vec::try_from(number)?, decimal.scale.try_into()?)
            }
            (Schema::Array(array), Value::Array(items)) => {
                let items = items
                    .iter()
                    .map(|item| self.json(&array.items, item))
                    .collect::<Result<Vec<_>>>()?;
                let attributes = self.defined(&array.items).custom_attributes();
                match attributes.and_then(|attributes| attributes.get("connect.internal.type")) {
                    Some(_) => scalars::from_pairs(&items),
                    None => Json::Array(items),
                }
            }
            (Schema::Map(map), Value::Map(entries)) => {
                let entries = entries
                    .iter()
                    .map(|(key, value)| Ok((key.clone(), self.json(&map.types, value)?)));
                Json::Object(entries.collect::<Result<_>>()?)
            }
            (Schema::Record(record), Value::Record(values)) => {
                let fields = record.fields.iter().zip(values);
                let fields = fields.map(|(field, (name, value))| {
                    Ok((name.clone(), self.json(&field.schema, value)?))
                });
                Json::Object(fields.collect::<Result<_>>()?)
            }
            _ => return Err(format!("the runner cannot show {value:?}").into()),
        })
    }
}

fn has_several(branches: &[Schema]) -> bool {
    branches
        .iter()
        .filter(|branch| !matches!(branch, Schema::Null))
        .count()
        > 1
}

fn branch_name(branch: &Schema) -> String {
    match branch.name() {
        Some(name) => name.name().to_owned(),
        None => format!("{:?}", apache_avro::schema::SchemaKind::from(branch)).to_lowercase(),
    }
}
