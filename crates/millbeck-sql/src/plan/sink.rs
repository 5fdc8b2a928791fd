//! Persistent queries: fits a query's result to the stream or table that it writes.

use std::sync::Arc;

use millbeck_formats::{Field, Format, SqlType};

use super::divide::Divided;
use super::formats::Formats;
use super::lifetime::check_ttl;
use super::outline::{Outline, column_name};
use super::properties::{self, Properties};
use super::query::Steps;
use super::select::StarBounds;
use super::{Checked, PersistentQuery, Plan, Planner, both, insert, side_topics};
use crate::SqlError;
use crate::catalog::Source;
use crate::syntax::ast::{Create, Expr, ExprKind, InsertSelect, Query, SourceKind};
use crate::syntax::{Span, quote_name};

/// The prefixes of the ids that the planner makes.
const ID_PREFIXES: [&str; 4] = ["CSAS_", "CTAS_", "INSERTQUERY_", "CST_"];

impl Planner<'_> {
    pub(super) fn create_as(&self, create: &Create, query: &Query) -> Checked<Plan> {
        let properties = Properties::check(
            &create.properties,
            &[properties::SOURCE, side_topics::PROPERTIES],
        );
        let divided = self.divide(query).map_err(|mut errors| {
            let properties = properties.as_ref().ok();
            errors.extend(properties.and_then(|it| self.unselected_time_column(*it, query)));
            errors
        });
        let (properties, Divided { keys, steps, .. }) = both(properties, divided)?;
        let Steps { plan, fields, .. } = steps;
        if plan.kind != create.kind.value {
            let error = SqlError::mistake(
                format!("this query's result is a {}", plan.kind),
                create.kind.span,
            );
            return Err(error
                .with_label(format!("did you mean {}?", plan.kind.keyword()))
                .into());
        }
        let input = plan.leftmost();
        let key_format = if plan.drops_key() {
            Format::None
        } else {
            input.key.format
        };
        let formats = Formats {
            properties,
            settings: self.settings,
            span: create.name.span,
        };
        let key = formats.key(keys, key_format)?;
        if self.settings.is_strict && plan.drops_key() && key.format != Format::None {
            let message = format!("PARTITION BY NULL leaves no key to write as {}", key.format);
            return Err(SqlError::mistake(message, create.name.span).into());
        }
        let outline = Outline {
            key,
            value: formats.value(fields, Some(input.value.format))?,
            window: plan.window,
            topic: Some(format!(
                "{}{}",
                self.settings.sink_topic_prefix, create.name.name
            )),
            partitions: Some(input.partitions),
            retention_ms: input.retention_ms,
        };
        let mut sink = self.source(create, properties, outline)?;
        check_ttl(properties, &plan)?;
        if let Some(window) = plan.window_clause().filter(|_| sink.window.is_some()) {
            sink.retention_ms = longer_retention(sink.retention_ms, window.retention_ms);
        }
        let id = self.create_id(&sink);
        self.start(
            PersistentQuery {
                id,
                side_topics: self.side_topics(properties, &plan, &sink)?,
                sink: Arc::new(sink),
                creates_sink: true,
                plan,
            },
            create.name.span,
        )
    }

    fn create_id(&self, sink: &Source) -> String {
        let prefix = if sink.kind == SourceKind::Stream {
            "CSAS"
        } else {
            "CTAS"
        };
        format!(
            "{prefix}_{}_{}",
            sink.name.to_uppercase(),
            self.catalog.next_query_number()
        )
    }

    /// Finds this mistake even where another leaves the query without a sink to check.
    fn unselected_time_column(
        &self,
        properties: Properties<'_>,
        query: &Query,
    ) -> Option<SqlError> {
        let name = column_name(&properties.text("TIMESTAMP")?);
        let items = self.analyse(query, StarBounds::Hidden).ok()?.items;
        items.iter().all(|item| item.name != name).then(|| {
            let message = format!("the TIMESTAMP column {name} is not among those selected");
            SqlError::mistake(message, name.span)
                .suggest(&name.name, items.iter().map(|item| &item.name.name))
        })
    }

    pub(super) fn insert_select(&self, insert: &InsertSelect) -> Checked<Plan> {
        let target = &insert.target;
        let sink = insert::query_target(self.catalog, target).map_err(Vec::from);
        let (
            sink,
            Divided {
                analysis,
                keys,
                mut values,
                steps,
            },
        ) = both(sink, self.divide(&insert.query))?;
        if steps.plan.kind == SourceKind::Table {
            let message = format!("this query's result is a table, and {target} is a stream");
            return Err(SqlError::mistake(message, insert.query.select.span).into());
        }
        let mut fields = steps.fields;
        for ((item, field), wanted) in values.iter_mut().zip(&mut fields).zip(&sink.value.columns) {
            if field.sql_type != wanted.sql_type
                && self.fits_decimal(&item.expr, &field.sql_type, &wanted.sql_type)
            {
                item.expr.kind = ExprKind::Cast(item.expr.clone().into(), wanted.sql_type.clone());
                field.sql_type = wanted.sql_type.clone();
            }
        }
        if keys != sink.key.columns
            || fields != sink.value.columns
            || steps.plan.window != sink.window
        {
            let message = format!(
                "this query gives {}",
                schema(&keys, &fields, steps.plan.window.is_some())
            );
            let wanted = schema(
                &sink.key.columns,
                &sink.value.columns,
                sink.window.is_some(),
            );
            return Err(SqlError::mistake(message, insert.query.select.span)
                .with_help(format!("{target} needs {wanted}"))
                .into());
        }
        let plan = self.steps(&analysis, &values)?.plan;
        let properties = Properties::check(
            &insert.properties,
            &[&["QUERY_ID"], side_topics::PROPERTIES],
        )?;
        let id = self.insert_id(properties)?;
        self.start(
            PersistentQuery {
                id,
                side_topics: self.side_topics(properties, &plan, sink)?,
                sink: Arc::clone(sink),
                creates_sink: false,
                plan,
            },
            target.span,
        )
    }

    fn start(&self, mut query: PersistentQuery, span: Span) -> Checked<Plan> {
        if self.catalog.feeds(&query.sink.topic, &query.plan) {
            return Err(SqlError::mistake(
                "this query would read what it writes, without end",
                span,
            )
            .into());
        }
        query.plan.write_keys_as(&query.sink.key);
        query.plan.lifetime = query.sink.lifetime;
        Ok(Plan::Start(Arc::new(query)))
    }

    /// Whether a `DECIMAL` column can take this value with nothing lost.
    fn fits_decimal(&self, expr: &Expr, from: &SqlType, to: &SqlType) -> bool {
        let SqlType::Decimal { precision, scale } = *to else {
            return false;
        };
        match *from {
            _ if matches!(expr.kind, ExprKind::Literal(_)) => {
                crate::expr::constant(expr, to, self.functions).is_ok()
            }
            SqlType::Decimal {
                precision: digits,
                scale: places,
            } => places <= scale && digits - places <= precision - scale,
            _ => false,
        }
    }

    fn insert_id(&self, properties: Properties<'_>) -> Result<String, SqlError> {
        let wanted = format!(
            "made of letters, digits and _, and begin with none of {}",
            ID_PREFIXES.join(", ")
        );
        let chosen = properties.parsed("QUERY_ID", &wanted, |text| {
            let id = text.to_uppercase();
            let is_plain = !id.is_empty()
                && id
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            (is_plain && !ID_PREFIXES.iter().any(|prefix| id.starts_with(prefix))).then_some(id)
        })?;
        match chosen {
            None => Ok(format!("INSERTQUERY_{}", self.catalog.next_query_number())),
            Some(id)
                if self
                    .catalog
                    .queries()
                    .iter()
                    .any(|query| query.id == id.value) =>
            {
                Err(SqlError::mistake(
                    format!("there is already a query {}", id.value),
                    id.span,
                ))
            }
            Some(id) => Ok(id.value),
        }
    }
}

/// A topic's retention, raised to its windows'.
fn longer_retention(topic_ms: Option<i64>, window_ms: Option<i64>) -> Option<i64> {
    const DEFAULT_MS: i64 = 7 * millbeck_formats::DAY_MS;
    match window_ms {
        None => Some(-1),
        Some(window_ms) if (0..window_ms).contains(&topic_ms.unwrap_or(DEFAULT_MS)) => {
            Some(window_ms)
        }
        Some(_) => topic_ms,
    }
}

fn schema(keys: &[Field], values: &[Field], is_windowed: bool) -> String {
    let column =
        |field: &Field, role| format!("{} {}{role}", quote_name(&field.name), field.sql_type);
    let columns: Vec<String> = keys
        .iter()
        .map(|key| column(key, " KEY"))
        .chain(values.iter().map(|value| column(value, "")))
        .collect();
    format!(
        "({}){}",
        columns.join(", "),
        if is_windowed { " in windows" } else { "" }
    )
}
