//! What a query has done, and words for the user about it.

use std::sync::Arc;

use millbeck::Metrics;

use crate::build::ExpressionErrors;
use crate::catalog::{Catalog, Source};
use crate::plan::{QueryPlan, UntimedWindow};
use crate::syntax::quote_name;

/// What a query has done in this process.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct QueryReport {
    /// The stream or table that it writes, or else the line of its `SELECT`.
    pub name: String,
    /// Its records in, out and dropped.
    pub metrics: Metrics,
    /// How often an expression failed, and so gave null or false.
    pub expression_errors: u64,
    /// Why the first one failed.
    pub first_expression_error: Option<String>,
    /// The loaded stream that its rows come from, and the column there that gives their time.
    /// Sorting by that column is the cure for late records.
    #[doc(hidden)]
    pub time_column: Option<(String, String)>,
    /// Whether it has `EMIT FINAL`, and so holds back the windows that are still open.
    #[doc(hidden)]
    pub emits_final: bool,
}

impl QueryReport {
    pub(super) fn new(name: String, plan: &QueryPlan, catalog: &Catalog) -> Self {
        let time_column = plan
            .sources()
            .next()
            .and_then(|source| time_column(source, catalog));
        Self {
            name,
            time_column,
            emits_final: plan.is_final(),
            ..Self::default()
        }
    }

    /// Whether a record was dropped or an expression failed.
    pub fn has_losses(&self) -> bool {
        !self.metrics.dropped.is_empty() || self.expression_errors > 0
    }

    pub(super) fn with_figures(&self, metrics: Metrics, errors: &ExpressionErrors) -> Self {
        Self {
            metrics,
            expression_errors: errors.count(),
            first_expression_error: errors.first_cause().map(str::to_owned),
            ..self.clone()
        }
    }
}

/// Follows a stream back through the queries that made it.
fn time_column<'a>(mut source: &'a Arc<Source>, catalog: &'a Catalog) -> Option<(String, String)> {
    let mut column = None;
    loop {
        column = column.or(source
            .time_column
            .as_ref()
            .map(|time| source.name_of(time.column)));
        match catalog.creator(&source.name) {
            Some(query) => source = query.plan.sources().next()?,
            None => break,
        }
    }
    let column = column.filter(|name| source.column(name).is_some())?;
    Some((quote_name(&source.name), column.to_owned()))
}

pub(super) fn untimed_warning(query: &str, window: &UntimedWindow) -> String {
    let stream = quote_name(&window.stream.name);
    let column = window.suggestion.as_deref().unwrap_or("column");
    format!(
        "{query} has a window, but the rows of {stream} all have the time of their load; \
         to use their own, create {stream} WITH (TIMESTAMP='{}')",
        column.replace('\'', "''")
    )
}

/// A statement that declares a source's columns. `properties` are written as in SQL.
pub(super) fn declaration(source: &Source, properties: &[&str]) -> String {
    let columns = source.declared_columns();
    let columns: Vec<String> = columns.iter().map(|column| format!("  {column}")).collect();
    let with = match properties {
        [] => String::new(),
        _ => format!(" WITH ({})", properties.join(", ")),
    };
    let (kind, name) = (source.kind.keyword(), quote_name(&source.name));
    format!("CREATE {kind} {name} (\n{}\n){with};", columns.join(",\n"))
}

/// Such as "1 row" or "12,000 rows".
pub fn counted(count: u64, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        grouped(count),
        if count == 1 { "" } else { "s" }
    )
}

/// A number with commas between its thousands.
pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}
