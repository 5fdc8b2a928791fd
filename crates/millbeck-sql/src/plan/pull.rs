//! Pull queries.

use std::sync::Arc;

use super::access::Access;
use super::aggregate::having_without_groups;
use super::finish::Finish;
use super::layout::{Layout, RowType};
use super::query::{Analysis, project};
use super::{Checked, Plan, Planner, PullFrom, PullQuery, both, pull_groups, pull_limits};
use crate::SqlError;
use crate::catalog::{Column, Source};
use crate::syntax::ast::{Expr, Ident, Query, Relation, SourceKind};

impl Planner<'_> {
    pub(super) fn pull(&self, query: &Query) -> Checked<Plan> {
        let pull = self.pull_query(query, self.settings.is_strict)?;
        self.check_pull_switches(&pull, query)?;
        Ok(Plan::Pull(pull))
    }

    /// `SELECT * FROM name`.
    pub(super) fn all_rows(&self, name: &Ident) -> Checked<Arc<PullQuery>> {
        let all = Query::all_of(Relation {
            name: name.clone(),
            alias: None,
            subquery: None,
        });
        self.pull_query(&all, false)
    }

    fn pull_query(&self, written: &Query, is_strict: bool) -> Checked<Arc<PullQuery>> {
        check_clauses(written)?;
        let (analysis, shape) = self.analyse_pull(written)?;
        let Analysis {
            inputs,
            query,
            items,
            ..
        } = &analysis;
        let source = inputs.leftmost();
        let keys = || query.group_by.iter().flat_map(|keys| &keys.value);
        let results = || items.iter().map(|item| &item.expr).chain(&query.having);
        let exprs = || results().chain(&query.filter).chain(keys());
        let layout = Layout::new(inputs, self.functions, exprs());
        let aggregate = results().find_map(|expr| expr.find(&|it| layout.is_aggregate_call(it)));
        if is_strict {
            pull_limits::check_strict_clauses(written, aggregate)?;
        }
        let is_position = |expr: &Expr| {
            matches!(
                inputs.place(expr),
                Some((_, Column::RowPartition | Column::RowOffset))
            )
        };
        if let Some(column) = exprs().find_map(|expr| expr.find(&is_position)) {
            let refuse = |message| Err(SqlError::mistake(message, column.span).into());
            if source.kind == SourceKind::Table {
                return refuse("a table's stored rows have no partition or offset");
            } else if is_strict {
                return refuse(
                    "only a query with EMIT CHANGES can read a row's partition or offset",
                );
            }
        }
        let computed = if aggregate.is_some() || query.group_by.is_some() {
            pull_groups::plan(&analysis, &layout)
                .map(|(read, groups, all)| (read, Some(groups), all))
        } else if let Some(having) = &query.having {
            Err(having_without_groups(having).into())
        } else {
            project(items, &layout).map(|(read, all)| (read, None, all))
        };
        let ((projection, groups, mut columns), filter) =
            both(computed, layout.condition("WHERE", query.filter.as_ref()))?;
        let finish = Finish {
            groups,
            is_distinct: written.distinct.is_some(),
            order: shape.checked_order(items, &columns)?,
        };
        columns.truncate(shape.width);
        let from = self.pull_from(source);
        if is_strict {
            self.check_strict_pull(&from, query, inputs)?;
        }
        let narrowing = query
            .filter
            .as_ref()
            .filter(|_| !matches!(from, PullFrom::Topic));
        Ok(Arc::new(PullQuery {
            columns,
            limit: query.limit.as_ref().map(|limit| limit.value),
            access: Access::new(narrowing, &layout),
            from,
            scan: layout.scan(0),
            filter,
            projection,
            finish,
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
        (
            "a subquery or UNION ALL",
            query.from.subquery.as_ref().map(|_| query.from.name.span),
        ),
        ("a join", query.joins.first().map(|join| join.kind.span)),
        ("WINDOW", query.window.as_ref().map(|window| window.span)),
        (
            "PARTITION BY",
            query.partition_by.as_ref().map(|keys| keys.span),
        ),
        ("QUALIFY", query.qualify.as_ref().map(|it| it.span)),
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
