//! The Avro schema of some columns, as ksqlDB spells it.

use std::collections::HashSet;

use millbeck_registry::Json;
use millbeck_registry::avro::is_name;

use crate::{FormatError, SqlType};

const DEFAULT_NAME: &str = "io.confluent.ksql.avro_schemas.KsqlDataSourceSchema";

pub(in crate::wire) fn generate(
    written: &SqlType,
    full_name: Option<&str>,
) -> Result<String, FormatError> {
    let name = full_name.unwrap_or(DEFAULT_NAME);
    name.split('.').try_for_each(check_name)?;
    Ok(Generator::default().present(written, name)?.to_string())
}

#[derive(Default)]
struct Generator {
    /// The full names of the records so far. All are in the first one's namespace.
    records: HashSet<String>,
    depth: usize,
}

impl Generator {
    fn nullable(&mut self, sql_type: &SqlType, name: &str) -> Result<Json, FormatError> {
        Ok(Json::Array(vec![
            "null".into(),
            self.present(sql_type, name)?,
        ]))
    }

    /// `name` is for the record that the type is or holds, if it does.
    fn present(&mut self, sql_type: &SqlType, name: &str) -> Result<Json, FormatError> {
        let logical = |json: Json, connect_name: &str, logical_type: &str| {
            json.with(
                "connect.name",
                &*format!("org.apache.kafka.connect.data.{connect_name}"),
            )
            .with("logicalType", logical_type)
        };
        let versioned = |name| typed(name).with("connect.version", 1);
        Ok(match sql_type {
            SqlType::Boolean => "boolean".into(),
            SqlType::Int => "int".into(),
            SqlType::BigInt => "long".into(),
            SqlType::Double => "double".into(),
            SqlType::String => "string".into(),
            SqlType::Bytes => "bytes".into(),
            SqlType::Date => logical(versioned("int"), "Date", "date"),
            SqlType::Time => logical(versioned("int"), "Time", "time-millis"),
            SqlType::Timestamp => logical(versioned("long"), "Timestamp", "timestamp-millis"),
            SqlType::Decimal { precision, scale } => {
                let bytes = typed("bytes")
                    .with("scale", *scale)
                    .with("precision", *precision)
                    .with("connect.version", 1)
                    .with("connect.parameters", decimal_parameters(*precision, *scale));
                logical(bytes, "Decimal", "decimal")
            }
            SqlType::Array(item) => typed("array").with("items", self.nullable(item, name)?),
            // A key may be null, which that of an Avro map may not.
            SqlType::Map(key, value) => {
                let name = self.claim(name);
                let fields = [("key", "MapKey", &**key), ("value", "MapValue", &**value)];
                let entry = self
                    .record(&name, fields)?
                    .with("connect.internal.type", "MapEntry");
                typed("array")
                    .with("items", entry)
                    .with("connect.name", &*name)
            }
            SqlType::Struct(fields) => {
                let name = self.claim(name);
                let names: Vec<_> = fields
                    .iter()
                    .map(|field| field.name.replace('.', "_"))
                    .collect();
                let fields = names
                    .iter()
                    .zip(&**fields)
                    .map(|(name, field)| (&**name, &**name, &field.sql_type));
                self.record(&name, fields)?.with("connect.name", &*name)
            }
        })
    }

    /// Each field has a name, the suffix for a record in it, and a type.
    fn record<'a>(
        &mut self,
        full_name: &str,
        fields: impl IntoIterator<Item = (&'a str, &'a str, &'a SqlType)>,
    ) -> Result<Json, FormatError> {
        let record = match full_name.rsplit_once('.') {
            Some((namespace, name)) if self.depth == 0 => typed("record")
                .with("name", name)
                .with("namespace", namespace),
            split => typed("record").with("name", split.map_or(full_name, |(_, name)| name)),
        };
        self.depth += 1;
        let fields = fields.into_iter().map(|(name, suffix, sql_type)| {
            check_name(name)?;
            let field_type = self.nullable(sql_type, &format!("{full_name}_{suffix}"))?;
            Ok(Json::object([
                ("name", name.into()),
                ("type", field_type),
                ("default", Json::Null),
            ]))
        });
        let fields = fields.collect::<Result<_, FormatError>>()?;
        self.depth -= 1;
        Ok(record.with("fields", Json::Array(fields)))
    }

    /// `A_B` and the field `B` of `A` would give their records one name.
    fn claim(&mut self, name: &str) -> String {
        let mut name = name.to_owned();
        while !self.records.insert(name.clone()) {
            name.push('_');
        }
        name
    }
}

fn typed(name: &str) -> Json {
    Json::object([("type", name.into())])
}

pub(in crate::wire) fn decimal_parameters(precision: u32, scale: u32) -> Json {
    Json::object([
        ("scale", Json::Text(scale.to_string())),
        (
            "connect.decimal.precision",
            Json::Text(precision.to_string()),
        ),
    ])
}

fn check_name(name: &str) -> Result<(), FormatError> {
    if is_name(name) {
        return Ok(());
    }
    Err(FormatError::Schema(format!(
        "Avro does not allow the name `{name}`: use letters, digits and _, and do not start with a digit"
    )))
}
