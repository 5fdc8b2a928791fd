//! `GROUP BY`, and the row that `HAVING` and the projection see.

use std::cell::Cell;
use std::sync::Arc;

use millbeck_formats::SqlType;

use super::keys::Key;
use super::layout::{Layout, RowType};
use super::resolve::window_bound;
use super::select::Item;
use super::steps::{AggregateCall, Aggregation, KeyLayout, Node, Step, Window};
use super::window::key_window;
use super::{Checked, both, gather};
use crate::SqlError;
use crate::catalog::Column;
use crate::expr::{self, Compiled, CompiledAggregate, Scope, Slot};
use crate::syntax::ast::{Clause, Expr, ExprKind, Ident, Query, SourceKind};

/// A query's grouping, before its projection is known.
pub(super) struct Grouping<'a> {
    pub layout: &'a Layout<'a>,
    /// What fills a group's row: aggregate calls, then (after the window's bounds) keys.
    calls: Vec<&'a Expr>,
    keys: Vec<(&'a Expr, SqlType)>,
    reads_key: Cell<bool>,
    step: Aggregation,
}

impl<'a> Grouping<'a> {
    /// Plans the grouping, and makes `key` the groups' key.
    pub(super) fn new(
        query: &'a Query,
        group_by: &'a Clause<Vec<Expr>>,
        items: &'a [Item],
        layout: &'a Layout<'a>,
        window: Option<Window>,
        key: &mut Key,
    ) -> Checked<Self> {
        let mut calls = Vec::new();
        let conditions = query.having.iter().chain(&query.qualify);
        for expr in items.iter().map(|item| &item.expr).chain(conditions) {
            collect_calls(expr, layout, &mut calls);
        }
        if calls.is_empty() {
            return Err(SqlError::mistake(
                "GROUP BY needs an aggregate function in SELECT or HAVING",
                group_by.span,
            )
            .with_help("add one, such as COUNT(*)")
            .into());
        }
        let mut step = Aggregation {
            keys: Vec::new(),
            shuffles: !key.groups_in_place(&group_by.value, layout.inputs),
            arguments: Vec::new(),
            calls: Vec::new(),
            window,
            reads_key: false,
        };
        let added = gather(calls.iter().map(|call| add_call(&mut step, call, layout)));
        if step.shuffles {
            ((*key, step.keys), _) = both(Key::computed(&group_by.value, layout), added)?;
        } else {
            added?;
            key.columns = vec![group_by.value.clone()];
        }
        key.layout.window = window.map(key_window);
        let keys = group_by.value.iter().zip(key.types().cloned()).collect();
        Ok(Self {
            layout,
            calls,
            keys,
            reads_key: Cell::new(false),
            step,
        })
    }

    /// Adds the step, once everything that reads a group's row has been compiled.
    pub(super) fn after(self, input: Node, key: KeyLayout) -> Node {
        let reads_key = self.reads_key.get();
        let width = self.keys_at() + if reads_key { self.keys.len() } else { 0 };
        let text = self
            .layout
            .inputs
            .text(self.keys.iter().map(|(expr, _)| *expr));
        let step = Step::Aggregate(Arc::new(Aggregation {
            reads_key,
            ..self.step
        }));
        Node {
            kind: SourceKind::Table,
            key,
            width,
            ..input.then(step, text)
        }
    }

    /// Gives a group's row all its columns, so that more can follow them, and says how many they are.
    pub(super) fn full_width(&self) -> usize {
        self.reads_key.set(true);
        self.keys_at() + self.keys.len()
    }

    fn keys_at(&self) -> usize {
        self.calls.len() + self.step.window.map_or(0, |_| 2)
    }
}

/// Lists the distinct aggregate calls that are inside no other.
pub(super) fn collect_calls<'a>(expr: &'a Expr, layout: &Layout<'_>, calls: &mut Vec<&'a Expr>) {
    if !layout.is_aggregate_call(expr) {
        expr.operands()
            .into_iter()
            .for_each(|inner| collect_calls(inner, layout, calls));
    } else if !calls.contains(&expr) {
        calls.push(expr);
    }
}

/// The error for a column that is neither a key of its group nor inside an aggregate.
pub(super) fn not_grouped(name: &Ident, column: &Expr) -> SqlError {
    SqlError::mistake(format!("{name} has many values in a group"), column.span)
        .with_help("add it to GROUP BY, or put it in an aggregate function")
}

pub(super) fn having_without_groups(having: &Expr) -> SqlError {
    SqlError::mistake("HAVING needs a GROUP BY", having.span).with_help("to filter rows, use WHERE")
}

fn add_call(step: &mut Aggregation, call: &Expr, layout: &Layout<'_>) -> Result<(), SqlError> {
    let (compiled, members) = super::members::compile(call, layout, step.window)?;
    let CompiledAggregate {
        function,
        arguments,
        ..
    } = compiled;
    if layout.inputs.leftmost().kind == SourceKind::Table && !function.can_retract() {
        return Err(SqlError::mistake(
            "this function can aggregate a stream, but not a table",
            call.span,
        )
        .with_label("it cannot take back a row that has changed")
        .with_help("to aggregate every update, declare the table's topic as a stream"));
    }
    let first_argument = step.arguments.len();
    let first_state = step.calls.last().map_or(0, |last| last.state.end);
    step.arguments.extend(arguments);
    step.calls.push(AggregateCall {
        arguments: first_argument..step.arguments.len(),
        state: first_state..first_state + function.width(),
        function,
        members,
        text: layout.inputs.text([call]),
    });
    Ok(())
}

impl RowType for Grouping<'_> {
    fn compile(&self, expr: &Expr) -> Result<Compiled, SqlError> {
        expr::compile(expr, &mut &*self, self.layout.functions)
    }
}

impl Scope for &Grouping<'_> {
    fn resolve(&mut self, expr: &Expr) -> Result<Option<Slot>, SqlError> {
        if let Some(index) = self.calls.iter().position(|call| *call == expr) {
            return Ok(Some(Slot {
                index,
                sql_type: self.step.calls[index].function.result_type(),
            }));
        }
        if let Some(bound) = window_bound(expr) {
            let index = self.calls.len() + usize::from(bound == Column::WindowEnd);
            return Ok(Some(Slot {
                index,
                sql_type: SqlType::BigInt,
            }));
        }
        // A literal stays a literal, which converts more freely than a column does.
        let is_literal = matches!(expr.kind, ExprKind::Literal(_));
        if let Some(position) = self
            .keys
            .iter()
            .position(|(key, _)| *key == expr && !is_literal)
        {
            self.reads_key.set(true);
            let index = self.keys_at() + position;
            return Ok(Some(Slot {
                index,
                sql_type: self.keys[position].1.clone(),
            }));
        }
        match &expr.kind {
            ExprKind::Column { source, name }
                if source.is_some() || self.layout.inputs.as_synthetic_key(expr).is_some() =>
            {
                Err(not_grouped(name, expr))
            }
            _ if self.layout.is_table_call(expr) => self.layout.slot(expr),
            _ => Ok(None),
        }
    }
}
