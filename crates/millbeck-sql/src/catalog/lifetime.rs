//! The properties that say when a source's rows come and go.

/// `TTL`, `DEDUPLICATE` and `PRELOAD`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lifetime {
    /// How long after its time a table's row is deleted.
    pub ttl_ms: Option<i64>,
    /// The period within which a query writes a stream only one row of each key.
    pub deduplicate_ms: Option<i64>,
    /// Whether a query reads all of the table before its other sources.
    pub is_preloaded: bool,
}

/// A length of time as a property's value.
pub(super) fn as_property(length_ms: i64) -> String {
    format!("{length_ms} MILLISECONDS")
}
