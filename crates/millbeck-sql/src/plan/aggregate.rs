//! `GROUP BY`, its window, and the row that `HAVING` and the projection see.

use std::cell::Cell;

use millbeck_formats::{DAY_MS, SqlType};

use super::keys::Key;
use super::layout::{Layout, RowType};
use super::resolve::window_bound;
use super::select::Item;
use super::steps::{AggregateCall, Aggregation, Window};
use super::{Checked, Settings, both, gather};
use crate::SqlError;
use crate::catalog::{Column, KeyWindow};
use crate::expr::{self, Compiled, Scope, Slot};
use crate::syntax::ast::{Clause, Emit, Expr, ExprKind, Query, SourceKind, WindowShape};

/// The library's limit, checked here so that the error has a place in the text.
const MAX_OVERLAP: i64 = 100_000;

/// A query's grouping, before its projection is known.
pub(super) struct Grouping<'a> {
    layout: &'a Layout<'a>,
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
        for expr in items.iter().map(|item| &item.expr).chain(&query.having) {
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
            shuffles: layout.inputs.leftmost().kind == SourceKind::Table
                || key.window.is_some()
                || !key.is_exactly(&group_by.value),
            arguments: Vec::new(),
            calls: Vec::new(),
            window,
            reads_key: false,
            having: None,
        };
        let added = gather(calls.iter().map(|call| add_call(&mut step, call, layout)));
        if step.shuffles {
            ((*key, step.keys), _) = both(Key::computed(&group_by.value, layout), added)?;
        } else {
            added?;
            key.columns = vec![group_by.value.clone()];
        }
        key.window = window.map(key_window);
        let keys = group_by.value.iter().zip(key.types().cloned()).collect();
        Ok(Self {
            layout,
            calls,
            keys,
            reads_key: Cell::new(false),
            step,
        })
    }

    /// The step, once everything that reads a group's row has been compiled.
    pub(super) fn finish(self, having: Option<Compiled>) -> Aggregation {
        Aggregation {
            having,
            reads_key: self.reads_key.get(),
            ..self.step
        }
    }
}

/// Lists the distinct aggregate calls that are inside no other.
fn collect_calls<'a>(expr: &'a Expr, layout: &Layout<'_>, calls: &mut Vec<&'a Expr>) {
    if !layout.is_aggregate_call(expr) {
        expr.operands()
            .into_iter()
            .for_each(|inner| collect_calls(inner, layout, calls));
    } else if !calls.contains(&expr) {
        calls.push(expr);
    }
}

fn add_call(step: &mut Aggregation, call: &Expr, layout: &Layout<'_>) -> Result<(), SqlError> {
    let expr::CompiledAggregate {
        function,
        arguments,
    } = expr::compile_aggregate(call, &mut &*layout, layout.functions)?;
    if layout.inputs.leftmost().kind == SourceKind::Table && !function.can_retract() {
        return Err(
            SqlError::unsupported("this aggregate of a table", call.span)
                .with_label("it cannot take back a row that has changed"),
        );
    }
    let first_argument = step.arguments.len();
    let first_state = step.calls.last().map_or(0, |last| last.state.end);
    step.arguments.extend(arguments);
    step.calls.push(AggregateCall {
        arguments: first_argument..step.arguments.len(),
        state: first_state..first_state + function.width(),
        function,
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
            let index = self.calls.len() + self.step.window.map_or(0, |_| 2) + position;
            return Ok(Some(Slot {
                index,
                sql_type: self.keys[position].1.clone(),
            }));
        }
        match &expr.kind {
            ExprKind::Column {
                source: Some(_),
                name,
            } => Err(
                SqlError::mistake(format!("{name} has many values in a group"), expr.span)
                    .with_help("add it to GROUP BY, or put it in an aggregate function"),
            ),
            _ => Ok(None),
        }
    }
}

fn key_window(window: Window) -> KeyWindow {
    match window.shape {
        WindowShape::Tumbling { size_ms } | WindowShape::Hopping { size_ms, .. } => {
            KeyWindow::Time { size_ms }
        }
        WindowShape::Session { .. } => KeyWindow::Session,
    }
}

/// The query's window with its defaults filled in, if it has one.
pub(super) fn window(
    query: &Query,
    input: SourceKind,
    settings: &Settings,
) -> Result<Option<Window>, SqlError> {
    let emit_final = query.emit.as_ref().filter(|emit| emit.value == Emit::Final);
    let Some(Clause {
        value: clause,
        span,
    }) = &query.window
    else {
        return match emit_final {
            Some(emit) => Err(SqlError::mistake(
                "EMIT FINAL needs a WINDOW, since only a window's result is ever final",
                emit.span,
            )),
            None => Ok(None),
        };
    };
    let refuse = |message: &str| SqlError::mistake(message, *span);
    if query.group_by.is_none() {
        return Err(refuse("WINDOW needs a GROUP BY"));
    }
    if input == SourceKind::Table {
        return Err(refuse(
            "only a stream can be windowed, and this query reads a table",
        ));
    }
    let (length_ms, advance_ms) = match clause.shape {
        WindowShape::Tumbling { size_ms: length_ms }
        | WindowShape::Session { gap_ms: length_ms } => (length_ms, length_ms),
        WindowShape::Hopping {
            size_ms,
            advance_ms,
        } => (size_ms, advance_ms),
    };
    if length_ms == 0 || advance_ms == 0 {
        return Err(refuse("a window's size, advance and gap must be above 0"));
    }
    if advance_ms > length_ms {
        return Err(refuse("a window cannot advance by more than its size"));
    }
    if length_ms / advance_ms > MAX_OVERLAP {
        return Err(refuse(&format!(
            "each row would fall into more than {MAX_OVERLAP} windows"
        )));
    }
    let default_grace_ms = if emit_final.is_some() {
        0
    } else {
        (DAY_MS - length_ms).max(0)
    };
    let grace_ms = clause.grace_ms.unwrap_or(default_grace_ms);
    let open_ms = length_ms + grace_ms;
    if clause
        .retention_ms
        .is_some_and(|retention_ms| retention_ms < open_ms)
    {
        return Err(refuse("RETENTION cannot be less than the window's length plus its grace")
            .with_help("raise it, or give a shorter GRACE PERIOD; by default length and grace come to 24 hours"));
    }
    Ok(Some(Window {
        shape: clause.shape,
        grace_ms,
        retention_ms: clause
            .retention_ms
            .or((!settings.keeps_windows).then_some(open_ms)),
        emit_final: emit_final.is_some(),
    }))
}
