//! A pull query's `GROUP BY` and aggregates. Its rows stand still, so every function will do on a table.

use millbeck_formats::{Field, SqlType};

use super::aggregate::{collect_calls, not_grouped};
use super::finish::{GroupCall, Groups};
use super::layout::{Layout, RowType};
use super::query::{Analysis, project};
use super::{Checked, both, gather};
use crate::SqlError;
use crate::expr::{self, Compiled, CompiledAggregate, Scope, Slot};
use crate::syntax::ast::{Expr, ExprKind};

/// What to take from each row, how to group that, and the columns that it gives.
pub(super) fn plan(
    Analysis { query, items, .. }: &Analysis,
    layout: &Layout<'_>,
) -> Checked<(Vec<Compiled>, Groups, Vec<Field>)> {
    let keys: &[Expr] = query.group_by.as_ref().map_or(&[], |keys| &keys.value);
    let typed = gather(keys.iter().map(|key| layout.typed(key)))?;
    let (mut taken, key_types): (Vec<Compiled>, Vec<SqlType>) = typed.into_iter().unzip();
    let mut written = Vec::new();
    for expr in items.iter().map(|item| &item.expr).chain(&query.having) {
        collect_calls(expr, layout, &mut written);
    }
    let mut group_width = keys.len();
    let calls = gather(written.iter().map(|call| {
        let call = plan_call(call, layout, &mut taken, group_width)?;
        group_width = call.state.end;
        Ok(call)
    }))?;
    let results = calls.iter().map(|call| call.function.result_type());
    let row = GroupRow {
        layout,
        columns: (keys.iter().zip(key_types))
            .chain(written.into_iter().zip(results))
            .collect(),
    };
    let ((projection, columns), having) = both(
        project(items, &row),
        row.condition("HAVING", query.having.as_ref()),
    )?;
    let groups = Groups {
        key_count: keys.len(),
        calls,
        having,
        projection,
    };
    Ok((taken, groups, columns))
}

fn plan_call(
    call: &Expr,
    layout: &Layout<'_>,
    taken: &mut Vec<Compiled>,
    first_state: usize,
) -> Result<GroupCall, SqlError> {
    let CompiledAggregate {
        function,
        arguments,
        is_distinct,
    } = expr::compile_aggregate(call, &mut &*layout, layout.functions)?;
    let first_argument = taken.len();
    taken.extend(arguments);
    Ok(GroupCall {
        arguments: first_argument..taken.len(),
        is_distinct,
        state: first_state..first_state + function.width(),
        function,
    })
}

/// The row that `HAVING` and the select list see.
struct GroupRow<'a> {
    layout: &'a Layout<'a>,
    columns: Vec<(&'a Expr, SqlType)>,
}

impl RowType for GroupRow<'_> {
    fn compile(&self, expr: &Expr) -> Result<Compiled, SqlError> {
        expr::compile(expr, &mut &*self, self.layout.functions)
    }
}

impl Scope for &GroupRow<'_> {
    fn resolve(&mut self, expr: &Expr) -> Result<Option<Slot>, SqlError> {
        let found = self.columns.iter().position(|(known, _)| *known == expr);
        match (&expr.kind, found) {
            // A literal stays a literal, which converts more freely than a column does.
            (ExprKind::Literal(_), _) => Ok(None),
            (_, Some(index)) => Ok(Some(Slot {
                index,
                sql_type: self.columns[index].1.clone(),
            })),
            (
                ExprKind::Column {
                    source: Some(_),
                    name,
                },
                None,
            ) => Err(not_grouped(name, expr)),
            _ if self.layout.is_table_call(expr) => self.layout.slot(expr),
            _ => Ok(None),
        }
    }
}
