//! `TTL`, `DEDUPLICATE` and `PRELOAD`: which sources and queries can have them.

use super::properties::Properties;
use super::steps::Step;
use super::{Planner, QueryPlan};
use crate::SqlError;
use crate::catalog::{Lifetime, Source};
use crate::syntax::ast::{Create, CreateBody, SourceKind};

impl Planner<'_> {
    pub(super) fn lifetime(
        &self,
        create: &Create,
        properties: Properties<'_>,
        source: &Source,
    ) -> Result<Lifetime, SqlError> {
        let lifetime = Lifetime {
            ttl_ms: properties.duration("TTL")?.map(|ms| ms.value),
            deduplicate_ms: properties.duration("DEDUPLICATE")?.map(|ms| ms.value),
            is_preloaded: properties.flag("PRELOAD")?.is_some_and(|it| it.value),
        };
        let is_table = source.kind == SourceKind::Table;
        let has_query = matches!(create.body, CreateBody::Query(_));
        let bar = |name| match name {
            _ if self.settings.is_strict => Some("is not ksqlDB's, so strict mode refuses it"),
            "TTL" if !is_table => Some("is for a table; a stream's topic has RETENTION_MS"),
            "TTL" if source.window.is_some() => {
                Some("is for a table without windows; a WINDOW has a RETENTION")
            }
            "TTL" if source.is_global => Some("is not for a GLOBAL table, which is outside time"),
            "TTL" if has_query && source.time_column.is_some() => Some(
                "counts from the time that the query gives a row, so it cannot go with TIMESTAMP",
            ),
            "PRELOAD" if !is_table => Some("is for a table"),
            "DEDUPLICATE" if is_table || !has_query => {
                Some("is for a stream that a query writes: CREATE STREAM ... AS SELECT")
            }
            "DEDUPLICATE" if source.key.columns.is_empty() => {
                Some("compares keys, and this stream has none; give it one with PARTITION BY")
            }
            _ => None,
        };
        for name in ["TTL", "DEDUPLICATE", "PRELOAD"] {
            if let Some((given, reason)) = properties.text(name).zip(bar(name)) {
                return Err(SqlError::mistake(format!("{name} {reason}"), given.span));
            }
        }
        Ok(lifetime)
    }
}

/// Refuses a `TTL` for the result of a query whose state must not be forgotten.
pub(super) fn check_ttl(properties: Properties<'_>, plan: &QueryPlan) -> Result<(), SqlError> {
    let Some(ttl) = properties.text("TTL") else {
        return Ok(());
    };
    let stored = plan.root.under_row_steps();
    let reads_table = || stored.input().kind == SourceKind::Table;
    let message = match &stored.step {
        Step::Aggregate(_) if reads_table() => {
            "an aggregate of a table cannot have a TTL, since rows would later be subtracted from a group that no longer has them"
        }
        Step::Aggregate(step) if step.keeps_members() => {
            "an aggregate with DISTINCT cannot have a TTL, since a group's values would outlive it"
        }
        Step::TopN(_) => "a ranking cannot have a TTL, since that would leave gaps in its numbers",
        _ => return Ok(()),
    };
    let help = match reads_table() {
        true => "give the TTL to the table that it reads",
        false => "give the TTL to a copy, made with CREATE TABLE ... AS SELECT *",
    };
    Err(SqlError::mistake(message, ttl.span).with_help(help))
}

/// Whether `CREATE OR REPLACE` may change a property so, since no state depends on it.
pub(super) fn may_change(name: &str, before: Option<&str>, after: Option<&str>) -> bool {
    name == "PRELOAD" || name == "TTL" && before.is_some() && after.is_some()
}
