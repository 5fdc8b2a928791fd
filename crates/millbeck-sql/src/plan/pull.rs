//! Pull queries.

use std::sync::Arc;

use millbeck_formats::{Row, SqlType, Value};

use super::layout::{Layout, RowType};
use super::query::{Analysis, project};
use super::select::StarBounds;
use super::{Checked, Plan, Planner, PullFrom, PullQuery, both};
use crate::catalog::{Column, Source};
use crate::syntax::ast::{
    Clause, CompareOp, Expr, ExprKind, Ident, Query, Relation, SelectItem, SourceKind,
};
use crate::{SqlError, expr};

/// With more keys than this, a scan does the work instead.
const MAX_LOOKUPS: usize = 4096;

/// A value for some of the key columns.
type Pins = Vec<Option<Value>>;

impl Planner<'_> {
    pub(super) fn pull(&self, query: &Query) -> Checked<Plan> {
        self.pull_query(query).map(Plan::Pull)
    }

    /// `SELECT * FROM name`.
    pub(super) fn all_rows(&self, name: &Ident) -> Checked<Arc<PullQuery>> {
        let span = name.span;
        self.pull_query(&Query {
            select: Clause {
                value: vec![SelectItem::AllColumns { source: None, span }],
                span,
            },
            from: Relation {
                name: name.clone(),
                alias: None,
            },
            joins: Vec::new(),
            window: None,
            filter: None,
            group_by: None,
            partition_by: None,
            having: None,
            emit: None,
            limit: None,
        })
    }

    fn pull_query(&self, query: &Query) -> Checked<Arc<PullQuery>> {
        let (
            Analysis {
                inputs,
                query,
                items,
            },
            (),
        ) = both(
            self.analyse(query, StarBounds::Listed),
            check_clauses(query),
        )?;
        let source = inputs.leftmost();
        let exprs = || items.iter().map(|item| &item.expr).chain(&query.filter);
        let layout = Layout::new(&inputs, self.functions, exprs());
        if let Some(call) =
            exprs().find_map(|expr| expr.find(&|expr| layout.is_aggregate_call(expr)))
        {
            return Err(continuous_only("an aggregate", call.span));
        }
        let is_position = |expr: &Expr| {
            matches!(
                inputs.place(expr),
                Some((_, Column::RowPartition | Column::RowOffset))
            )
        };
        if let Some(column) = exprs()
            .find_map(|expr| expr.find(&is_position))
            .filter(|_| source.kind == SourceKind::Table)
        {
            return Err(SqlError::mistake(
                "a table's stored rows have no partition or offset",
                column.span,
            )
            .into());
        }
        let ((projection, columns), filter) = both(
            project(&items, &layout),
            layout.condition("WHERE", query.filter.as_ref()),
        )?;
        let from = self.pull_from(source);
        let pinned = query
            .filter
            .as_ref()
            .filter(|_| !matches!(from, PullFrom::Topic));
        Ok(Arc::new(PullQuery {
            columns,
            limit: query.limit.as_ref().map(|limit| limit.value),
            keys: pinned.and_then(|filter| pinned_keys(filter, &layout)),
            from,
            scan: layout.scan(0),
            filter,
            projection,
        }))
    }

    fn pull_from(&self, source: &Source) -> PullFrom {
        if source.kind == SourceKind::Stream {
            return PullFrom::Topic;
        }
        let owner = self.catalog.owner(&source.name).cloned();
        let keeper = owner.filter(|query| !self.catalog.is_paused(&query.id));
        keeper.map_or(PullFrom::Materialised, PullFrom::Query)
    }
}

fn check_clauses(query: &Query) -> Checked<()> {
    let clauses = [
        ("a join", query.joins.first().map(|join| join.kind.span)),
        ("WINDOW", query.window.as_ref().map(|window| window.span)),
        ("GROUP BY", query.group_by.as_ref().map(|keys| keys.span)),
        (
            "PARTITION BY",
            query.partition_by.as_ref().map(|keys| keys.span),
        ),
        ("HAVING", query.having.as_ref().map(|having| having.span)),
    ];
    clauses.into_iter().try_for_each(|(feature, span)| {
        span.map_or(Ok(()), |span| Err(continuous_only(feature, span)))
    })
}

fn continuous_only(feature: &str, span: crate::syntax::Span) -> Vec<SqlError> {
    SqlError::mistake(format!("a pull query cannot have {feature}"), span)
        .with_help("end the query with EMIT CHANGES, or keep its result with CREATE TABLE|STREAM ... AS and select from that")
        .into()
}

/// The only keys whose rows can pass `filter`, if it names them all.
fn pinned_keys(filter: &Expr, layout: &Layout<'_>) -> Option<Vec<Row>> {
    let mut keys: Vec<Row> = Vec::new();
    for pins in alternatives(filter, layout) {
        let key = pins.into_iter().collect::<Option<Row>>()?;
        if !keys.contains(&key) {
            keys.push(key);
        }
    }
    Some(keys)
}

/// Every row that passes `condition` agrees with one of the results. The whole condition is still
/// tested on each row, so it is always safe to pin less.
fn alternatives(condition: &Expr, layout: &Layout<'_>) -> Vec<Pins> {
    let free = || vec![vec![None; layout.inputs.leftmost().key.columns.len()]];
    let found = match &condition.kind {
        ExprKind::Or(operands) => Some(
            operands
                .iter()
                .flat_map(|operand| alternatives(operand, layout))
                .collect(),
        ),
        ExprKind::And(operands) => Some(operands.iter().fold(free(), |so_far, operand| {
            let next = alternatives(operand, layout);
            if so_far.len() * next.len() > MAX_LOOKUPS {
                return so_far;
            }
            let merge = |a: &Pins, b: &Pins| {
                a.iter()
                    .zip(b)
                    .map(|(a, b)| a.clone().or(b.clone()))
                    .collect()
            };
            so_far
                .iter()
                .flat_map(|a| next.iter().map(move |b| merge(a, b)))
                .collect()
        })),
        ExprKind::Compare(CompareOp::Equal, left, right) => pin(left, right, layout)
            .or_else(|| pin(right, left, layout))
            .map(|pins| vec![pins]),
        ExprKind::In { value, list } => list.iter().map(|item| pin(value, item, layout)).collect(),
        _ => None,
    };
    found
        .filter(|found: &Vec<Pins>| found.len() <= MAX_LOOKUPS)
        .unwrap_or_else(free)
}

fn pin(column: &Expr, literal: &Expr, layout: &Layout<'_>) -> Option<Pins> {
    let (Some((_, Column::Key(index))), ExprKind::Literal(_)) =
        (layout.inputs.place(column), &literal.kind)
    else {
        return None;
    };
    let columns = &layout.inputs.leftmost().key.columns;
    // 0.0 and -0.0 are equal, and have different bytes.
    let sql_type =
        Some(&columns[index].sql_type).filter(|sql_type| **sql_type != SqlType::Double)?;
    let mut pins = vec![None; columns.len()];
    pins[index] = Some(
        expr::constant(literal, sql_type, layout.functions)
            .ok()
            .filter(|value| !value.is_null())?,
    );
    Some(pins)
}
