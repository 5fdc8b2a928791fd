//! The `.proto` file of some columns, as ksqlDB spells it.

use std::collections::BTreeSet;

use millbeck_registry::avro::is_name;

use crate::wire::coercion::entry_fields;
use crate::{Field, FormatError, Nulls, SqlType};

pub(in crate::wire) fn generate(
    columns: &[Field],
    full_name: Option<&str>,
    nulls: Nulls,
) -> Result<String, FormatError> {
    let mut generator = Generator {
        nulls,
        imports: BTreeSet::new(),
        unnamed: 0,
    };
    let full_name = full_name.map_or_else(|| generator.next_name(), str::to_owned);
    full_name.split('.').try_for_each(check_name)?;
    let (package, name) = match full_name.rsplit_once('.') {
        Some((package, name)) => (format!("package {package};\n"), name),
        None => (String::new(), &*full_name),
    };
    let message = generator.message(name, columns)?;
    let mut imports: String = generator
        .imports
        .iter()
        .flat_map(|path| ["import \"", path, "\";\n"])
        .collect();
    if !imports.is_empty() {
        imports.push('\n');
    }
    Ok(format!(
        "syntax = \"proto3\";\n{package}\n{imports}{message}"
    ))
}

struct Generator {
    nulls: Nulls,
    imports: BTreeSet<&'static str>,
    unnamed: usize,
}

impl Generator {
    fn next_name(&mut self) -> String {
        self.unnamed += 1;
        format!("ConnectDefault{}", self.unnamed)
    }

    fn message(&mut self, name: &str, fields: &[Field]) -> Result<String, FormatError> {
        let (mut body, mut nested) = (String::new(), String::new());
        for (number, field) in (1..).zip(fields) {
            check_name(&field.name)?;
            let (label, item) = match &field.sql_type {
                SqlType::Array(item) if matches!(**item, SqlType::Array(_) | SqlType::Map(..)) => {
                    return Err(FormatError::Schema(format!(
                        "Protobuf cannot hold {field}: put the inner ARRAY or MAP in a STRUCT"
                    )));
                }
                SqlType::Array(item) => ("repeated ", &**item),
                map @ SqlType::Map(..) => ("repeated ", map),
                other if self.nulls == Nulls::Optional => ("optional ", other),
                other => ("", other),
            };
            let type_name = self.type_name(item, &mut nested)?;
            body += &format!(
                "{label}{type_name} {} = {number}{};\n",
                field.name,
                options(item)
            );
        }
        if !nested.is_empty() {
            body += &format!("\n{nested}");
        }
        let lines = body
            .lines()
            .flat_map(|line| [if line.is_empty() { "" } else { "  " }, line, "\n"]);
        Ok(match lines.collect::<String>() {
            body if body.is_empty() => format!("message {name} {{}}\n"),
            body => format!("message {name} {{\n{body}}}\n"),
        })
    }

    /// Adds the type's message to `nested`, if it needs one of its own.
    fn type_name(
        &mut self,
        sql_type: &SqlType,
        nested: &mut String,
    ) -> Result<String, FormatError> {
        let wraps = self.nulls == Nulls::Wrapper;
        let primitive = |plain, wrapper| {
            if wraps {
                (wrapper, Some("google/protobuf/wrappers.proto"))
            } else {
                (plain, None)
            }
        };
        let (name, import) = match sql_type {
            SqlType::Boolean => primitive("bool", "google.protobuf.BoolValue"),
            SqlType::Int => primitive("int32", "google.protobuf.Int32Value"),
            SqlType::BigInt => primitive("int64", "google.protobuf.Int64Value"),
            SqlType::Double => primitive("double", "google.protobuf.DoubleValue"),
            SqlType::String => primitive("string", "google.protobuf.StringValue"),
            SqlType::Bytes => primitive("bytes", "google.protobuf.BytesValue"),
            SqlType::Date => ("google.type.Date", Some("google/type/date.proto")),
            SqlType::Time => ("google.type.TimeOfDay", Some("google/type/timeofday.proto")),
            SqlType::Timestamp => (
                "google.protobuf.Timestamp",
                Some("google/protobuf/timestamp.proto"),
            ),
            SqlType::Decimal { .. } => {
                self.imports.insert("confluent/meta.proto");
                (
                    "confluent.type.Decimal",
                    Some("confluent/type/decimal.proto"),
                )
            }
            SqlType::Array(item) => return self.type_name(item, nested),
            SqlType::Map(_, value) => return self.nest("Entry", &entry_fields(value), nested),
            SqlType::Struct(fields) => return self.nest("", fields, nested),
        };
        self.imports.extend(import);
        Ok(name.to_owned())
    }

    fn nest(
        &mut self,
        suffix: &str,
        fields: &[Field],
        nested: &mut String,
    ) -> Result<String, FormatError> {
        let name = self.next_name() + suffix;
        *nested += &self.message(&name, fields)?;
        Ok(name)
    }
}

fn options(sql_type: &SqlType) -> String {
    let SqlType::Decimal { precision, scale } = sql_type else {
        return String::new();
    };
    let [precision, scale] = [("precision", precision), ("scale", scale)].map(|(key, value)| {
        format!("    {{\n      value: \"{value}\",\n      key: \"{key}\"\n    }}")
    });
    format!(" [(confluent.field_meta) = {{\n  params: [\n{precision},\n{scale}\n  ]\n}}]")
}

fn check_name(name: &str) -> Result<(), FormatError> {
    if name.is_ascii() && is_name(name) {
        return Ok(());
    }
    Err(FormatError::Schema(format!(
        "Protobuf does not allow the name `{name}`: use ASCII letters, digits and _, and do not start with a digit"
    )))
}
