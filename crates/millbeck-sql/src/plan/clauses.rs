//! Refuses clauses that do not go together.

use millbeck_formats::Format;

use super::Planner;
use super::aggregate::having_without_groups;
use super::query::Analysis;
use super::resolve::window_bound;
use crate::SqlError;
use crate::syntax::ast::{Expr, ExprKind, SourceKind};

impl Planner<'_> {
    pub(super) fn check_clauses(&self, analysis: &Analysis) -> Result<(), SqlError> {
        let Analysis {
            inputs,
            query,
            items,
            ..
        } = analysis;
        if let Some(keys) = &query.partition_by {
            if query.group_by.is_some() {
                let message = "GROUP BY already sets the key, so there can be no PARTITION BY";
                return Err(SqlError::mistake(message, keys.span));
            }
            if inputs.leftmost().kind == SourceKind::Table {
                let message = "only a stream can be given a new key with PARTITION BY";
                return Err(SqlError::mistake(message, keys.span)
                    .with_help("to give a table another key, use GROUP BY"));
            }
        }
        let selected_call = |test: &dyn Fn(&str) -> bool| {
            let is_call =
                |expr: &Expr| matches!(&expr.kind, ExprKind::Call { name, .. } if test(&name.name));
            items.iter().find_map(|item| item.expr.find(&is_call))
        };
        if query.group_by.is_some() {
            if let Some(call) = selected_call(&|name| self.functions.is_table_function(name)) {
                return Err(SqlError::mistake(
                    "a table function cannot be in a query with GROUP BY",
                    call.span,
                )
                .with_help("make its rows in a subquery, and group those"));
            }
        } else if let Some(call) = selected_call(&|name| self.functions.is_aggregate(name)) {
            return Err(SqlError::mistake(
                "an aggregate gives a table, so it cannot have PARTITION BY",
                call.span,
            )
            .with_help("to give the result a key, use GROUP BY"));
        } else if let Some(having) = &query.having {
            return Err(having_without_groups(having));
        }
        if self.settings.is_strict {
            check_ksqldb_limits(analysis)?;
        }
        Ok(())
    }
}

/// Refuses what would run here, and not on ksqlDB.
fn check_ksqldb_limits(
    Analysis {
        inputs,
        query,
        items,
        ..
    }: &Analysis,
) -> Result<(), SqlError> {
    let mut sources = query.relations().map(|it| &it.name).zip(&inputs.list);
    if let Some((name, _)) = sources.find(|(_, input)| input.source.value.format == Format::Kafka)
        && (inputs.is_join() || query.group_by.is_some())
    {
        let message =
            format!("{name} has the KAFKA value format, so it cannot be joined or grouped");
        return Err(SqlError::mistake(message, name.span)
            .with_help("use a copy that is made WITH (VALUE_FORMAT='JSON')"));
    }
    let is_bound = |expr: &Expr| window_bound(expr).is_some();
    if let Some(bound) = query
        .having
        .as_ref()
        .and_then(|having| having.find(&is_bound))
    {
        return Err(
            SqlError::mistake("a window's bounds cannot be used in HAVING", bound.span)
                .with_help("select them, and filter in the query that reads the result"),
        );
    }
    if let Some(bound) = items
        .iter()
        .find_map(|item| item.expr.find(&is_bound))
        .filter(|_| inputs.is_join())
    {
        return Err(SqlError::mistake(
            "a window's bounds cannot be selected after a join",
            bound.span,
        )
        .with_help("keep the join in a stream of its own, and window that"));
    }
    Ok(())
}
