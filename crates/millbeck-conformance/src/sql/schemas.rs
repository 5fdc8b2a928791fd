//! All that a case needs of the formats that have schemas.

use millbeck_formats::Format;
use millbeck_sql::EngineOptions;

use super::case::Case;
use super::codecs::Side;
use super::json::Json;
use crate::suite::Result;

/// One case's Schema Registry.
pub(super) struct Schemas;

impl Schemas {
    /// Registers the schemas that exist before any statement runs, and gives the engine that is
    /// about to be opened this registry.
    pub(super) fn set_up(_case: &Case, _options: &mut EngineOptions) -> Result<Self> {
        Ok(Self)
    }

    /// `json` is not null.
    pub(super) fn encode(&self, side: Side<'_>, _json: &Json) -> Result<Option<Vec<u8>>> {
        Err(format!("the runner cannot write {}", side.part().format).into())
    }

    pub(super) fn decode(&self, side: Side<'_>, _bytes: &[u8]) -> Result<Json> {
        Err(format!("the runner cannot read {}", side.part().format).into())
    }

    /// Compares the subject's latest schema with a post condition's.
    pub(super) fn check_latest(&self, side: Side<'_>, _expected: &Json) -> Result<()> {
        Err(format!("the {} has no schema", side.name()).into())
    }
}

/// The format's properties, under ksqlDB's names.
pub(super) fn properties(_side: Side<'_>) -> Vec<(String, String)> {
    Vec::new()
}

/// `WRAP_SINGLES` or `UNWRAP_SINGLES`, if ksqlDB would note that a choice was made.
pub(super) fn feature(side: Side<'_>) -> Option<&'static str> {
    let part = side.part();
    (part.format == Format::Json && part.columns.len() == 1 && !part.wrapped)
        .then_some("UNWRAP_SINGLES")
}
