//! Gives a new source's key and value their schemas, and takes from those the columns it lacks.

use std::sync::Arc;

use millbeck_formats::registry::{RegistryError, Resolved};
use millbeck_formats::{Field, Format, FormatError};
use serde::{Deserialize, Serialize};

use super::Planner;
use super::declare::check_not_pseudo;
use super::formats::{WRAP, check_key_type, misplaced, not_single};
use super::outline::Outline;
use super::properties::Properties;
use crate::SqlError;
use crate::catalog::RecordPart;
use crate::syntax::Span;
use crate::syntax::ast::{Clause, Create, CreateBody, Ident, SourceKind};

const AVRO_NAMESPACE: &str = "io.confluent.ksql.avro_schemas";

/// A schema that the planner needs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SchemaLookup {
    /// The one with this id.
    Id(i32),
    /// The latest of this subject.
    Latest(String),
}

/// Answers a [`SchemaLookup`].
pub type FindSchema<'a> = dyn Fn(SchemaLookup) -> Result<Option<Arc<Resolved>>, RegistryError> + 'a;

/// The key or the value of the source that a statement makes.
struct Side<'a> {
    planner: &'a Planner<'a>,
    create: &'a Create,
    properties: Properties<'a>,
    /// `KEY` or `VALUE`.
    name: &'static str,
    /// Whether the source may go without columns here, if the registry has no schema.
    is_optional: bool,
}

impl Planner<'_> {
    pub(super) fn bind_schemas(
        &self,
        create: &Create,
        properties: Properties<'_>,
        topic: &str,
        outline: &mut Outline,
    ) -> Result<(), SqlError> {
        let may_lack_key = !self.settings.is_strict
            && create.kind.value == SourceKind::Stream
            && outline.window.is_none();
        for (name, part, is_optional) in [
            ("KEY", &mut outline.key, may_lack_key),
            ("VALUE", &mut outline.value, false),
        ] {
            if part.format.uses_registry() {
                part.schema.subject = format!("{topic}-{}", name.to_lowercase());
            }
            Side {
                planner: self,
                create,
                properties,
                name,
                is_optional,
            }
            .bind(part)?;
        }
        let span = create.name.span;
        if let Some(wrap) = properties
            .text(WRAP)
            .filter(|_| outline.value.columns.len() != 1)
        {
            return Err(not_single(wrap.span));
        }
        let is_key = |field: &&Field| outline.key.columns.iter().any(|key| key.name == field.name);
        match outline.value.columns.iter().find(is_key) {
            Some(Field { name, .. }) => Err(SqlError::mistake(
                format!("the key and the value both have a column {name}"),
                span,
            )
            .with_help("list the columns of one of them, under other names")),
            None => Ok(()),
        }
    }
}

impl Side<'_> {
    fn bind(&self, part: &mut RecordPart) -> Result<(), SqlError> {
        part.schema.full_name = self.full_name(part.format)?;
        let is_declaration = matches!(self.create.body, CreateBody::Columns(_));
        match self.pinned(part)? {
            Some(Clause {
                value: schema,
                span,
            }) => {
                let columns = self.columns(part, &schema, true, span)?;
                if is_declaration {
                    part.columns = columns;
                } else {
                    self.check_prefix(part, &columns, span)?;
                }
                part.schema.pinned = Some(schema);
            }
            None if is_declaration && part.columns.is_empty() && part.format.uses_registry() => {
                self.infer(part)?
            }
            None => {}
        }
        if part.format == Format::Avro && self.name == "KEY" {
            part.schema
                .full_name
                .get_or_insert_with(|| key_record_name(&self.create.name.name));
        }
        part.check()
            .map_err(|error| refusal(error, self.create.name.span))
    }

    fn full_name(&self, format: Format) -> Result<Option<String>, SqlError> {
        let properties = ["SCHEMA_FULL_NAME", "AVRO_SCHEMA_FULL_NAME"]
            .map(|name| format!("{}_{name}", self.name));
        let (property, Clause { value, span }) =
            match properties.each_ref().map(|name| self.properties.text(name)) {
                [None, None] => return Ok(None),
                [Some(name), None] => (&properties[0], name),
                [None, Some(name)] => (&properties[1], name),
                [Some(_), Some(old)] => {
                    let [new, old_name] = properties;
                    return Err(SqlError::mistake(
                        format!("{old_name} is the old spelling of {new}; give only one"),
                        old.span,
                    ));
                }
            };
        if !format.uses_registry() && !matches!(format, Format::ProtobufNoRegistry { .. }) {
            return Err(misplaced(
                property,
                "formats that have schemas",
                format,
                span,
            ));
        }
        match value.trim() {
            "" => Err(SqlError::mistake(
                format!("{property} cannot be empty"),
                span,
            )),
            name => Ok(Some(name.to_owned())),
        }
    }

    /// The schema that the statement gives the id of.
    fn pinned(&self, part: &RecordPart) -> Result<Option<Clause<Arc<Resolved>>>, SqlError> {
        let property = format!("{}_SCHEMA_ID", self.name);
        let Some(Clause { value: id, span }) =
            self.properties
                .parsed(&property, "a whole number", |text| text.parse().ok())?
        else {
            return Ok(None);
        };
        if !part.format.uses_registry() {
            return Err(misplaced(
                &property,
                "AVRO, PROTOBUF and JSON_SR",
                part.format,
                span,
            ));
        }
        if matches!(self.create.body, CreateBody::Columns(_)) && !part.columns.is_empty() {
            let side = self.name.to_lowercase();
            return Err(SqlError::mistake(
                format!("{property} supplies the {side} columns, so they cannot be listed too"),
                span,
            ));
        }
        let found = (self.planner.schemas)(SchemaLookup::Id(id));
        let found = found.and_then(|found| found.ok_or(RegistryError::UnknownId(id)));
        let value = found.map_err(|error| refusal(error.into(), span))?;
        Ok(Some(Clause { value, span }))
    }

    fn infer(&self, part: &mut RecordPart) -> Result<(), SqlError> {
        let (subject, span) = (&part.schema.subject, self.create.name.span);
        let found = (self.planner.schemas)(SchemaLookup::Latest(subject.clone()));
        match found.map_err(|error| refusal(error.into(), span))? {
            Some(schema) => part.columns = self.columns(part, &schema, false, span)?,
            None if self.is_optional => {}
            None => {
                let side = self.name.to_lowercase();
                let message = format!(
                    "no {side} columns are listed, and the Schema Registry has no subject {subject} to take them from"
                );
                let help = match self.name {
                    "KEY" => {
                        "list the key's columns, or for a stream that has none give KEY_FORMAT='NONE'"
                    }
                    _ => "list the columns, or register the topic's schema first",
                };
                return Err(SqlError::mistake(message, span).with_help(help));
            }
        }
        Ok(())
    }

    fn columns(
        &self,
        part: &RecordPart,
        schema: &Resolved,
        keeps_case: bool,
        span: Span,
    ) -> Result<Vec<Field>, SqlError> {
        let is_key = self.name == "KEY";
        let columns = part.infer(schema, if is_key { "ROWKEY" } else { "ROWVAL" }, keeps_case);
        let columns = columns.map_err(|error| refusal(error, span))?;
        for Field { name, sql_type, .. } in &columns {
            check_not_pseudo(&Ident {
                name: name.clone(),
                span,
            })?;
            if is_key {
                check_key_type(sql_type, span)?;
            }
        }
        Ok(columns)
    }

    /// A query's columns must be the first of the schema's, and its defaults fill the rest.
    fn check_prefix(
        &self,
        part: &RecordPart,
        fields: &[Field],
        span: Span,
    ) -> Result<(), SqlError> {
        // A bare column's name is not written.
        let has_any_name = part.is_bare() && !self.planner.settings.is_strict;
        let differs = |(index, column): &(usize, &Field)| {
            fields.get(*index).is_none_or(|field| {
                field.sql_type != column.sql_type || field.name != column.name && !has_any_name
            })
        };
        let Some((index, column)) = part.columns.iter().enumerate().find(differs) else {
            return Ok(());
        };
        let (side, place) = (self.name.to_lowercase(), index + 1);
        let fields: Vec<_> = fields.iter().map(Field::to_string).collect();
        Err(SqlError::mistake(
            format!("{side} column {place} is {column}, and the schema's field {place} is not"),
            span,
        )
        .with_help(format!(
            "the columns must be the first of these, in name and type: {}",
            fields.join(", ")
        )))
    }
}

/// An outage is not the statement's fault.
pub(crate) fn schema_error(error: FormatError) -> SqlError {
    match error {
        FormatError::Registry(error) if error.is_transient() => SqlError::runtime(error),
        _ => SqlError::unplaced_mistake(error.to_string()),
    }
}

fn refusal(error: FormatError, span: Span) -> SqlError {
    schema_error(error).or_at(span)
}

/// `LATE_FLIGHTS` has keys named `LateFlightsKey`.
fn key_record_name(source: &str) -> String {
    let word = |word: &str| {
        let (first, rest) = word.split_at_checked(1).unwrap_or_default();
        first.to_uppercase() + &rest.to_lowercase()
    };
    let name: String = source.split(['_', '-']).map(word).collect();
    let start = if name.starts_with(|first: char| first.is_ascii_digit()) {
        "_"
    } else {
        ""
    };
    format!("{AVRO_NAMESPACE}.{start}{name}Key")
}
