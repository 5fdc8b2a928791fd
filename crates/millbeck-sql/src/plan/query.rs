//! Puts the steps of a continuous query together.

use std::sync::Arc;

use millbeck_formats::{Field, SqlType};

use super::aggregate::Grouping;
use super::explode::Exploded;
use super::inputs::Inputs;
use super::keys::Key;
use super::layout::{Layout, RowType};
use super::over::{self, Projection};
use super::resolve::{resolve, window_bound};
use super::select::{self, Item, StarBounds};
use super::steps::{Node, QueryPlan, Step, UntimedWindow};
use super::{Checked, Plan, Planner, PushQuery, both, gather, join_rules};
use crate::catalog::{Column, Source};
use crate::expr::Compiled;
use crate::syntax::ast::{Expr, Query};

/// A query whose names are resolved.
pub(super) struct Analysis {
    pub inputs: Inputs,
    pub query: Query,
    pub items: Vec<Item>,
    /// If it is a subquery, the conditions of the `WHERE` around it. They are not resolved, and name
    /// its items without a source. The outer query applies them.
    pub above: Vec<Expr>,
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
        super::pull_order::refuse_if_continuous(query)?;
        let (inputs, query) = resolve(query, self)?;
        let items = select::items(&inputs, &query, bounds, self.functions)?;
        Ok(Analysis {
            inputs,
            query,
            items,
            above: Vec::new(),
        })
    }

    /// Plans the steps that compute `projected`, in the order in which clauses take effect.
    pub(super) fn steps(&self, analysis: &Analysis, projected: &[Item]) -> Checked<Steps> {
        let Analysis {
            inputs,
            query,
            items,
            ..
        } = analysis;
        self.check_clauses(analysis)?;
        let window = self.window(query, inputs.leftmost().kind)?;
        let mut key = Key::of_source(inputs, query.select.span);
        let routes = self.routes(inputs, &mut key)?;

        let later = after_joins(analysis, projected, &key);
        let sides = inputs
            .ties
            .iter()
            .zip(&routes)
            .flat_map(|(tie, route)| route.evaluated(tie));
        let layout = Layout::new(inputs, self.functions, later.iter().copied().chain(sides));
        let node = self.joined(&layout, &routes, &later)?;
        join_rules::check_global(query, &node)?;
        let filter = layout.condition("WHERE", query.filter.as_ref());
        let node = filtered(
            node,
            filter.as_ref().ok().cloned().flatten(),
            &query.filter,
            inputs,
        );

        let result = match &query.group_by {
            Some(group_by) => Grouping::new(query, group_by, items, &layout, window, &mut key)
                .and_then(|grouping| grouped(node, grouping, analysis, projected, &mut key)),
            None if !over::calls(analysis).is_empty() => {
                over::of_rows(node, analysis, &layout, projected, &mut key)
            }
            None => {
                let node = match &query.partition_by {
                    Some(keys) => key.partition_by(node, &keys.value, &layout),
                    None => Ok(node),
                };
                let projection = Exploded::new(projected, &layout)
                    .and_then(|exploded| Ok((project(projected, &exploded)?, exploded)));
                both(node, projection)
                    .map(|(node, (projection, exploded))| (exploded.after(node), projection))
            }
        };
        let (_, (node, (projection, fields))) = both(filter, result)?;
        let mut plan = QueryPlan::new(Node {
            width: fields.len(),
            ..node.then(Step::Project(projection), select::text(projected, inputs))
        });
        plan.untimed_window = plan.windowed_stream().and_then(|it| self.untimed(it));
        Ok(Steps { plan, key, fields })
    }

    pub(super) fn push(&self, query: &Query) -> Checked<Plan> {
        let as_one_group = self.as_one_group(query);
        let query = as_one_group.as_ref().unwrap_or(query);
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
            stream = query.plan.leftmost();
        }
        None
    }
}

/// Adds the steps from `GROUP BY` to the projection.
fn grouped(
    input: Node,
    grouping: Grouping<'_>,
    analysis: &Analysis,
    projected: &[Item],
    key: &mut Key,
) -> Checked<(Node, Projection)> {
    let (Analysis { inputs, query, .. }, groups_key) = (analysis, key.layout.clone());
    let having = grouping.condition("HAVING", query.having.as_ref());
    let result = match over::calls(analysis).is_empty() {
        true => project(projected, &grouping).map(|projection| (None, projection)),
        false => over::of_groups(&grouping, analysis, projected, key)
            .map(|(analytic, projection)| (Some(analytic), projection)),
    };
    let ((analytic, projection), having) = both(result, having)?;
    let node = filtered(
        grouping.after(input, groups_key),
        having,
        &query.having,
        inputs,
    );
    Ok((
        analytic.into_iter().fold(node, |node, it| it.after(node)),
        projection,
    ))
}

fn filtered(
    node: Node,
    condition: Option<Compiled>,
    written: &Option<Expr>,
    inputs: &Inputs,
) -> Node {
    match condition {
        Some(condition) => node.then(Step::Filter(condition), inputs.text(written)),
        None => node,
    }
}

/// The expressions that are evaluated once the joins are done. `key` is what those leave.
fn after_joins<'a>(analysis: &'a Analysis, projected: &'a [Item], key: &Key) -> Vec<&'a Expr> {
    let Analysis { inputs, query, .. } = analysis;
    // A key that stays as it is need not be decoded.
    let group_by = query
        .group_by
        .iter()
        .filter(|keys| !key.groups_in_place(&keys.value, inputs));
    let partition_by = query
        .partition_by
        .iter()
        .filter(|keys| !key.is_exactly(&keys.value));
    projected
        .iter()
        .map(|item| &item.expr)
        .chain(&query.filter)
        .chain(group_by.chain(partition_by).flat_map(|keys| &keys.value))
        .chain(&query.having)
        .chain(&query.qualify)
        .chain(over::calls(analysis).into_iter().map(|call| call.expr))
        .collect()
}

/// Compiles select items for one kind of row.
pub(super) fn project(items: &[Item], row: &dyn RowType) -> Checked<Projection> {
    let columns = gather(items.iter().map(|item| {
        let (compiled, sql_type) = row.typed(&item.expr)?;
        Ok((compiled, Field::new(item.name.name.clone(), sql_type)))
    }))?;
    Ok(columns.into_iter().unzip())
}
