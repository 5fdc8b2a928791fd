//! Table functions, and the row that the projection sees after them.

use millbeck_formats::SqlType;

use super::layout::{Layout, RowType};
use super::select::Item;
use super::steps::{Node, Step};
use super::{Checked, gather};
use crate::SqlError;
use crate::expr::{self, Compiled, Scope, Slot};
use crate::syntax::ast::{Expr, ExprKind, SourceKind};

/// The inputs' row, followed by one item from each call of a table function.
pub(super) struct Exploded<'a> {
    layout: &'a Layout<'a>,
    calls: Vec<&'a Expr>,
    /// Each gives an array of its call's items.
    arrays: Vec<Compiled>,
    item_types: Vec<SqlType>,
}

impl<'a> Exploded<'a> {
    pub(super) fn new(items: &'a [Item], layout: &'a Layout<'a>) -> Checked<Self> {
        let mut calls = Vec::new();
        for item in items {
            collect_calls(&item.expr, layout, &mut calls)?;
        }
        if let Some(call) = calls
            .first()
            .filter(|_| layout.inputs.leftmost().kind == SourceKind::Table)
        {
            return Err(SqlError::mistake(
                "a table function needs a stream, and this query reads a table",
                call.span,
            )
            .with_help("a table has one row for each key; declare its topic as a stream")
            .into());
        }
        let (arrays, item_types) = gather(calls.iter().map(|call| layout.table_call(call)))?
            .into_iter()
            .unzip();
        Ok(Self {
            layout,
            calls,
            arrays,
            item_types,
        })
    }

    /// Adds the step, if there is any call.
    pub(super) fn after(self, input: Node) -> Node {
        if self.calls.is_empty() {
            return input;
        }
        let text = self.layout.inputs.text(self.calls.iter().copied());
        Node {
            width: input.width + self.calls.len(),
            ..input.then(Step::Explode(self.arrays.into()), text)
        }
    }
}

/// Lists the distinct calls that are inside no other.
fn collect_calls<'a>(
    expr: &'a Expr,
    layout: &Layout<'_>,
    calls: &mut Vec<&'a Expr>,
) -> Result<(), SqlError> {
    if layout.is_table_call(expr) {
        calls.extend((!calls.contains(&expr)).then_some(expr));
        return Ok(());
    }
    let enclosure = match expr.kind {
        ExprKind::Case { .. } => "CASE",
        ExprKind::Lambda { .. } => "a lambda",
        _ => {
            return expr
                .operands()
                .into_iter()
                .try_for_each(|inner| collect_calls(inner, layout, calls));
        }
    };
    expr.find(&|inner| layout.is_table_call(inner))
        .map_or(Ok(()), |call| {
            Err(SqlError::mistake(
                format!("a table function cannot be inside {enclosure}"),
                call.span,
            )
            .with_help("select it in one query, and use its column in the next"))
        })
}

impl RowType for Exploded<'_> {
    fn compile(&self, expr: &Expr) -> Result<Compiled, SqlError> {
        expr::compile(expr, &mut &*self, self.layout.functions)
    }
}

impl Scope for &Exploded<'_> {
    fn resolve(&mut self, expr: &Expr) -> Result<Option<Slot>, SqlError> {
        match self.calls.iter().position(|call| *call == expr) {
            Some(position) => Ok(Some(Slot {
                index: self.layout.width() + position,
                sql_type: self.item_types[position].clone(),
            })),
            None => self.layout.slot(expr),
        }
    }
}
