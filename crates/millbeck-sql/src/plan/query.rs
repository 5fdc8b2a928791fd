//! Puts the steps of a continuous query together.

use std::sync::Arc;

use millbeck_formats::{Field, SqlType};

use super::aggregate::{self, Grouping};
use super::keys::Key;
use super::layout::{Layout, RowType};
use super::resolve::{Inputs, resolve, window_bound};
use super::select::{self, Item, StarBounds};
use super::steps::{QueryPlan, Regroup, UntimedWindow};
use super::{Checked, Plan, Planner, PushQuery, both, gather, join};
use crate::SqlError;
use crate::catalog::{Column, Source};
use crate::expr::Compiled;
use crate::syntax::ast::{Expr, Query, SourceKind};

/// A query whose names are resolved.
pub(super) struct Analysis {
    pub inputs: Inputs,
    pub query: Query,
    pub items: Vec<Item>,
}

/// A query's steps, with what its consumer needs to know of them.
pub(super) struct Steps {
    pub plan: QueryPlan,
    pub key: Key,
    /// The columns that the projection gives.
    pub fields: Vec<Field>,
}

impl Planner<'_> {
    pub(super) fn analyse(&self, query: &Query, bounds: StarBounds) -> Checked<Analysis> {
        let (inputs, query) = resolve(query, self.catalog, self.functions)?;
        let items = select::items(&inputs, &query, bounds, self.functions)?;
        Ok(Analysis {
            inputs,
            query,
            items,
        })
    }

    /// Plans the steps that compute `projected`.
    pub(super) fn steps(&self, analysis: &Analysis, projected: &[Item]) -> Checked<Steps> {
        let Analysis {
            inputs,
            query,
            items,
        } = analysis;
        let leftmost = inputs.leftmost();
        let window = aggregate::window(query, leftmost.kind, self.settings)?;
        let mut key = Key::of_source(inputs, query.select.span);
        let later = after_joins(analysis, projected, &key);
        let conditions = query.joins.iter().map(|join| &join.condition);
        let layout = Layout::new(
            inputs,
            self.functions,
            later.iter().copied().chain(conditions),
        );
        check_clauses(query, items, &layout)?;

        let joins = join::plan_joins(&query.joins, &later, &layout, &mut key)?;
        let result = if let Some(group_by) = &query.group_by {
            Grouping::new(query, group_by, items, &layout, window, &mut key).and_then(|grouping| {
                let having = grouping.condition("HAVING", query.having.as_ref());
                let (projection, having) = both(project(projected, &grouping), having)?;
                Ok((
                    Regroup::GroupBy(Arc::new(grouping.finish(having))),
                    projection,
                ))
            })
        } else {
            let regroup = query
                .partition_by
                .as_ref()
                .map(|keys| key.partition_by(&keys.value, &layout));
            both(
                regroup.unwrap_or(Ok(Regroup::Keep)),
                project(projected, &layout),
            )
        };
        let (filter, (regroup, (projection, fields))) =
            both(layout.condition("WHERE", query.filter.as_ref()), result)?;
        let plan = QueryPlan {
            scan: layout.scan(0),
            joins,
            filter,
            regroup,
            projection: Some(projection),
            key: key.part.clone(),
            window: key.window,
            kind: if query.group_by.is_some() {
                SourceKind::Table
            } else {
                leftmost.kind
            },
            untimed_window: window.and_then(|_| self.untimed(leftmost)),
        };
        Ok(Steps { plan, key, fields })
    }

    pub(super) fn push(&self, query: &Query) -> Checked<Plan> {
        let analysis = self.analyse(query, StarBounds::Listed)?;
        let Steps { plan, key, fields } = self.steps(&analysis, &analysis.items)?;
        let key_part = |Item { expr, .. }: &Item| {
            let column = key
                .columns
                .iter()
                .position(|equals| equals.contains(expr))
                .map(Column::Key);
            let source_bound = analysis
                .inputs
                .place(expr)
                .map(|(_, column)| column)
                .filter(|column| column.is_window_bound());
            column.or(window_bound(expr)).or(source_bound)
        };
        Ok(Plan::Push(Arc::new(PushQuery {
            columns: fields,
            limit: query.limit.as_ref().map(|limit| limit.value),
            key_parts: analysis.items.iter().map(key_part).collect(),
            plan,
        })))
    }

    /// Follows a stream back through the queries that made it, in search of a time column.
    fn untimed(&self, stream: &Arc<Source>) -> Option<UntimedWindow> {
        let mut stream = stream;
        while stream.time_column.is_none() {
            let Some(query) = self.catalog.creator(&stream.name) else {
                let column = stream
                    .fields()
                    .find(|field| field.sql_type == SqlType::Timestamp);
                return Some(UntimedWindow {
                    stream: Arc::clone(stream),
                    suggestion: column.map(|field| field.name.clone()),
                });
            };
            stream = &query.plan.scan.source;
        }
        None
    }
}

/// The expressions that are evaluated once the joins are done. `key` is the leftmost source's.
fn after_joins<'a>(analysis: &'a Analysis, projected: &'a [Item], key: &Key) -> Vec<&'a Expr> {
    let Analysis { inputs, query, .. } = analysis;
    // A key that stays as it is need not be decoded.
    let keeps_key = |keys: &[Expr]| {
        inputs.leftmost().kind == SourceKind::Stream
            && !inputs.is_join()
            && key.window.is_none()
            && key.is_exactly(keys)
    };
    let new_keys = query
        .group_by
        .iter()
        .chain(&query.partition_by)
        .filter(|keys| !keeps_key(&keys.value))
        .flat_map(|keys| &keys.value);
    projected
        .iter()
        .map(|item| &item.expr)
        .chain(&query.filter)
        .chain(new_keys)
        .chain(&query.having)
        .collect()
}

/// Compiles select items for one kind of row.
pub(super) fn project(items: &[Item], row: &dyn RowType) -> Checked<(Vec<Compiled>, Vec<Field>)> {
    let columns = gather(items.iter().map(|item| {
        let (compiled, sql_type) = row.typed(&item.expr)?;
        Ok((compiled, Field::new(item.name.name.clone(), sql_type)))
    }))?;
    Ok(columns.into_iter().unzip())
}

/// Refuses clauses that do not go together.
fn check_clauses(query: &Query, items: &[Item], layout: &Layout<'_>) -> Result<(), SqlError> {
    if let Some(keys) = &query.partition_by {
        if query.group_by.is_some() {
            return Err(SqlError::mistake(
                "GROUP BY already sets the key, so there can be no PARTITION BY",
                keys.span,
            ));
        }
        if layout.inputs.leftmost().kind == SourceKind::Table {
            return Err(SqlError::mistake(
                "only a stream can be given a new key with PARTITION BY",
                keys.span,
            )
            .with_help("to give a table another key, use GROUP BY"));
        }
    }
    if query.group_by.is_some() {
        return Ok(());
    }
    if let Some(call) = items
        .iter()
        .find_map(|item| item.expr.find(&|expr| layout.is_aggregate_call(expr)))
    {
        return Err(SqlError::unsupported("an aggregate without GROUP BY", call.span)
            .with_help("for one group of all rows, group by a constant: SELECT 1 AS all_rows, COUNT(*) ... GROUP BY 1"));
    }
    match &query.having {
        Some(having) => Err(SqlError::mistake("HAVING needs a GROUP BY", having.span)
            .with_help("to filter rows, use WHERE")),
        None => Ok(()),
    }
}
