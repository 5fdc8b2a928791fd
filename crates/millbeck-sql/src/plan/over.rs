//! Calls with `OVER`, and `QUALIFY`, and the row that the projection sees after them.
//!
//! A query's calls are all of one of two sorts. A [running](super::running) call adds a column to a
//! stream's rows as they pass. A [ranking](super::ranking) is a table of the rows that come first.

use millbeck_formats::{Field, SqlType};

use super::aggregate::Grouping;
use super::keys::Key;
use super::layout::{Layout, RowType};
use super::query::{Analysis, project};
use super::ranking::Ranking;
use super::running::Runs;
use super::select::Item;
use super::steps::{Node, Step};
use super::ties::{conjunction, conjuncts};
use super::{Checked, both};
use crate::SqlError;
use crate::expr::{self, Compiled, Scope, Slot};
use crate::syntax::ast::{Expr, ExprKind, Ident, Over, Query, SelectItem, SourceKind};

/// A call with `OVER`, taken apart.
#[derive(Clone, Copy)]
pub(super) struct OverCall<'a> {
    pub expr: &'a Expr,
    pub over: &'a Over,
    pub name: &'a Ident,
    pub arguments: &'a [Expr],
    /// Whether it has neither `DISTINCT` nor `FILTER`.
    pub is_plain: bool,
}

impl<'a> OverCall<'a> {
    pub(super) fn of(expr: &'a Expr) -> Option<Self> {
        let ExprKind::Over(over) = &expr.kind else {
            return None;
        };
        let ExprKind::Call {
            name,
            arguments,
            is_distinct,
            filter,
        } = &over.call.kind
        else {
            return None;
        };
        Some(Self {
            expr,
            over,
            name,
            arguments,
            is_plain: !is_distinct && filter.is_none(),
        })
    }

    pub(super) fn is(&self, name: &str) -> bool {
        self.name.name == name
    }

    pub(super) fn mistake(&self, message: impl Into<String>) -> SqlError {
        SqlError::mistake(message.into(), self.expr.span)
    }
}

/// The rows that the calls are over: those of the inputs, or of the groups.
pub(super) struct Below<'a, S> {
    pub analysis: &'a Analysis,
    pub layout: &'a Layout<'a>,
    pub scope: S,
    pub width: usize,
    pub kind: SourceKind,
}

impl<S: Scope + Copy> RowType for Below<'_, S> {
    fn compile(&self, expr: &Expr) -> Result<Compiled, SqlError> {
        expr::compile(expr, &mut { self.scope }, self.layout.functions)
    }
}

impl<S> Below<'_, S> {
    /// Whether an expression is the time of a stream's records.
    pub(super) fn is_time(&self, expr: &Expr) -> bool {
        self.kind == SourceKind::Stream && self.layout.inputs.is_time(expr)
    }

    /// Whether a stream's rows can be taken in this order as they come.
    pub(super) fn is_running(&self, over: &Over) -> bool {
        match over.order_by.as_slice() {
            [] => self.kind == SourceKind::Stream,
            [only] => !only.is_descending && self.is_time(&only.expr),
            _ => false,
        }
    }
}

enum Steps {
    Runs(Runs),
    Ranking(Box<Ranking>),
}

/// A query's calls with `OVER`, compiled with all that reads their results.
pub(super) struct Analytic {
    steps: Steps,
    /// `QUALIFY`, and its text.
    filter: Option<(Compiled, String)>,
}

/// A compiled select list, and its columns.
pub(super) type Projection = (Vec<Compiled>, Vec<Field>);

/// Adds the steps from the calls to the projection, for a query with no groups.
pub(super) fn of_rows(
    input: Node,
    analysis: &Analysis,
    layout: &Layout<'_>,
    projected: &[Item],
    key: &mut Key,
) -> Checked<(Node, Projection)> {
    let mut items = analysis.items.iter();
    if let Some(call) = items.find_map(|item| item.expr.find(&|it| layout.is_table_call(it))) {
        let error = SqlError::mistake("a table function cannot be in a query with OVER", call.span);
        return Err(error.with_help("make its rows in a subquery").into());
    }
    let below = Below {
        analysis,
        layout,
        scope: layout,
        width: input.width,
        kind: input.kind,
    };
    let (analytic, projection) = Analytic::new(&below, projected, key)?;
    let node = match (analytic.after(input), &analysis.query.partition_by) {
        (node, Some(keys)) => key.partition_by(node, &keys.value, layout)?,
        (node, None) => node,
    };
    Ok((node, projection))
}

/// Plans the calls over a query's groups, whose own step comes first.
pub(super) fn of_groups(
    grouping: &Grouping<'_>,
    analysis: &Analysis,
    projected: &[Item],
    key: &mut Key,
) -> Checked<(Analytic, Projection)> {
    let below = Below {
        analysis,
        layout: grouping.layout,
        scope: grouping,
        width: grouping.full_width(),
        kind: SourceKind::Table,
    };
    Analytic::new(&below, projected, key)
}

impl Analytic {
    /// Plans the calls and the projection, and makes `key` that of the result.
    fn new<S: Scope + Copy>(
        below: &Below<'_, S>,
        projected: &[Item],
        key: &mut Key,
    ) -> Checked<(Self, Projection)> {
        let (query, calls) = (&below.analysis.query, calls(below.analysis));
        let is_ranking = |call: &OverCall<'_>| {
            call.is("RANK") || call.is("ROW_NUMBER") && !below.is_running(call.over)
        };
        let steps = match calls.iter().find(|call| is_ranking(call)) {
            Some(first) => Steps::Ranking(Box::new(Ranking::new(*first, &calls, below, key)?)),
            None => Steps::Runs(Runs::new(&calls, below, key)?),
        };
        let is_needed = |condition: &&Expr| match &steps {
            Steps::Ranking(ranking) => !ranking.implies(condition),
            Steps::Runs(_) => true,
        };
        let condition = query.qualify.as_ref().and_then(|whole| {
            let needed = conjuncts(whole).into_iter().filter(is_needed);
            conjunction(needed.cloned().collect(), whole.span)
        });
        let above = Above {
            below,
            steps: &steps,
        };
        let (projection, filter) = both(
            project(projected, &above),
            above.condition("QUALIFY", condition.as_ref()),
        )?;
        let filter = filter.map(|filter| (filter, below.layout.inputs.text(&condition)));
        Ok((Self { steps, filter }, projection))
    }

    /// Adds the steps.
    pub(super) fn after(self, input: Node) -> Node {
        let node = match self.steps {
            Steps::Runs(runs) => runs.after(input),
            Steps::Ranking(ranking) => ranking.after(input),
        };
        match self.filter {
            Some((condition, text)) => node.then(Step::Filter(condition), text),
            None => node,
        }
    }
}

/// The row after the calls' steps.
struct Above<'a, S> {
    below: &'a Below<'a, S>,
    steps: &'a Steps,
}

impl<S: Scope + Copy> RowType for Above<'_, S> {
    fn compile(&self, expr: &Expr) -> Result<Compiled, SqlError> {
        let mut expr = expr.clone();
        if let Steps::Ranking(ranking) = self.steps {
            ranking.fill_in_constants(&mut expr);
        }
        expr::compile(&expr, &mut &*self, self.below.layout.functions)
    }
}

impl<S: Scope + Copy> Scope for &Above<'_, S> {
    fn resolve(&mut self, expr: &Expr) -> Result<Option<Slot>, SqlError> {
        let result: Option<(usize, SqlType)> = match self.steps {
            Steps::Runs(runs) => runs.result_of(expr),
            Steps::Ranking(ranking) => ranking.result_of(expr),
        };
        match result {
            Some((offset, sql_type)) => Ok(Some(Slot {
                index: self.below.width + offset,
                sql_type,
            })),
            None => { self.below.scope }.resolve(expr),
        }
    }
}

/// The distinct calls with `OVER` that are inside no other, whether they are projected or not.
pub(super) fn calls(analysis: &Analysis) -> Vec<OverCall<'_>> {
    fn collect<'a>(expr: &'a Expr, calls: &mut Vec<OverCall<'a>>) {
        match OverCall::of(expr) {
            Some(_) if calls.iter().any(|known| known.expr == expr) => {}
            Some(call) => calls.push(call),
            None => (expr.operands().into_iter()).for_each(|inner| collect(inner, calls)),
        }
    }
    let (mut calls, items) = (Vec::new(), analysis.items.iter());
    for expr in items.map(|it| &it.expr).chain(&analysis.query.qualify) {
        collect(expr, &mut calls);
    }
    calls
}

fn has_over(expr: &Expr) -> bool {
    expr.find(&|it| OverCall::of(it).is_some()).is_some()
}

/// `QUALIFY`, with the select items that have `OVER` in the place of their names.
pub(super) fn spelt_out(query: &Query) -> Result<Option<Expr>, SqlError> {
    fn replace(expr: &mut Expr, items: &[SelectItem]) {
        let named = items.iter().find_map(|item| match (item, &expr.kind) {
            (SelectItem::Expr { expr, alias }, ExprKind::Column { source: None, name })
                if alias.as_ref() == Some(name) && has_over(expr) =>
            {
                Some(expr)
            }
            _ => None,
        });
        match (named, &expr.kind) {
            (Some(named), _) => expr.kind = named.kind.clone(),
            // A name in there is a column's, or a parameter's.
            (_, ExprKind::Over(_) | ExprKind::Lambda { .. }) => {}
            _ => (expr.operands_mut().into_iter()).for_each(|inner| replace(inner, items)),
        }
    }
    let Some(mut condition) = query.qualify.clone() else {
        return Ok(None);
    };
    replace(&mut condition, &query.select.value);
    if !has_over(&condition) {
        let error = SqlError::mistake("QUALIFY tests a call with OVER", condition.span);
        return Err(error.with_help("to filter rows by their own columns, use WHERE"));
    }
    Ok(Some(condition))
}
