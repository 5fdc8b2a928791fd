//! All that a case needs of the formats that have schemas.
//!
//! Avro goes through `apache-avro` and Protobuf through `prost-reflect`, so the engine's own
//! readers and writers are checked against others.

mod avro;
mod json_schema;
mod protobuf;
mod scalars;
mod seed;

use std::sync::Arc;

use millbeck_formats::registry::{self, Header, Language, Resolved, Schema};
use millbeck_formats::{Format, Nulls};
use millbeck_sql::EngineOptions;
use prost_reflect::MessageDescriptor;

use super::case::Case;
use super::codecs::Side;
use super::json::Json;
use crate::suite::Result;

/// One case's Schema Registry.
pub(super) struct Schemas(registry::Schemas);

impl Schemas {
    /// Registers the schemas that exist before any statement runs, and gives the engine that is
    /// about to be opened this registry.
    pub(super) fn set_up(case: &Case, options: &mut EngineOptions) -> Result<Self> {
        let registry = Arc::new(seed::registry(case)?);
        options.schema_registry = Some(registry.clone());
        Ok(Self(registry::Schemas::new(registry)))
    }

    /// `json` is not null.
    pub(super) fn encode(&self, side: Side<'_>, json: &Json) -> Result<Option<Vec<u8>>> {
        let part = side.part();
        let Some(language) = part.format.language() else {
            return protobuf::encode(&own_message(side)?, json).map(Some);
        };
        // A source with no key columns ignores its keys, which then need no schema.
        if part.columns.is_empty() && self.0.latest(&part.schema.subject)?.is_none() {
            return Ok(Some(json.text().into_bytes()));
        }
        let schema = self.latest(side)?;
        let mut header = Header::of(schema.id);
        let payload = match language {
            Language::Avro => avro::encode(&schema, json)?,
            Language::Json => json_schema::encode(&schema, json)?,
            Language::Protobuf => {
                let file = registry::protobuf::Schema::parse(&schema)?;
                let message = file.message(part.schema.full_name.as_deref())?;
                header = registry::protobuf::header(schema.id, &message);
                protobuf::encode(&message, json)?
            }
        };
        Ok(Some([header.to_bytes(language), payload].concat()))
    }

    pub(super) fn decode(&self, side: Side<'_>, bytes: &[u8]) -> Result<Json> {
        let Some(language) = side.part().format.language() else {
            return protobuf::decode(&own_message(side)?, bytes);
        };
        let (header, payload) = Header::read(language, bytes)?;
        let schema = self.0.fetch(header.id)?;
        match language {
            Language::Avro => avro::decode(&schema, payload),
            Language::Json => json_schema::decode(&schema, payload),
            Language::Protobuf => {
                let file = registry::protobuf::Schema::parse(&schema)?;
                protobuf::decode(&file.message_at(&header.path)?, payload)
            }
        }
    }

    /// Compares the subject's latest schema with a post condition's.
    pub(super) fn check_latest(&self, side: Side<'_>, expected: &Json) -> Result<()> {
        let Schema { language, text, .. } = &self.latest(side)?.schema;
        let tree = serde_json::from_str::<serde_json::Value>;
        let is_same = match language {
            Language::Protobuf => *text == expected.text(),
            _ => tree(text)? == tree(&expected.to_string())?,
        };
        if is_same {
            return Ok(());
        }
        Err(format!("the {} schema is {text}, and not {expected}", side.name()).into())
    }

    fn latest(&self, side: Side<'_>) -> Result<Arc<Resolved>> {
        let subject = format!("{}-{}", side.source.topic, side.name());
        Ok(self
            .0
            .latest(&subject)?
            .ok_or(format!("there is no subject {subject}"))?)
    }
}

fn own_message(side: Side<'_>) -> Result<MessageDescriptor> {
    let schema = Schema::new(Language::Protobuf, side.part().proto_file()?);
    Ok(registry::protobuf::Schema::parse(&Resolved::unregistered(schema))?.message(None)?)
}

/// The format's properties, under ksqlDB's names.
pub(super) fn properties(side: Side<'_>) -> Vec<(String, String)> {
    let part = side.part();
    let (nulls, delimiter) = match part.format {
        Format::Protobuf { nulls } | Format::ProtobufNoRegistry { nulls } => (nulls, ','),
        Format::Delimited { delimiter } => (Nulls::Lost, delimiter),
        _ => (Nulls::Lost, ','),
    };
    let properties = [
        ("fullSchemaName", part.schema.full_name.clone()),
        (
            "schemaId",
            part.schema
                .pinned
                .as_ref()
                .map(|schema| schema.id.to_string()),
        ),
        (
            "unwrapPrimitives",
            matches!(part.format, Format::Protobuf { .. }).then(|| "true".to_owned()),
        ),
        (
            "nullableRepresentation",
            (nulls != Nulls::Lost).then(|| format!("{nulls:?}").to_lowercase()),
        ),
        (
            "delimiter",
            (delimiter != ',').then(|| delimiter.to_string()),
        ),
    ];
    properties
        .into_iter()
        .filter_map(|(name, value)| Some((name.to_owned(), value?)))
        .collect()
}

/// `WRAP_SINGLES` or `UNWRAP_SINGLES`, if ksqlDB would note that a choice was made.
pub(super) fn feature(side: Side<'_>) -> Option<&'static str> {
    let part = side.part();
    let has_choice = part.format.can_wrap() && part.format.can_unwrap();
    let is_noted =
        part.columns.len() == 1 && (part.is_wrapping_stated || side.is_key && has_choice);
    is_noted.then(|| {
        if part.is_bare() {
            "UNWRAP_SINGLES"
        } else {
            "WRAP_SINGLES"
        }
    })
}
