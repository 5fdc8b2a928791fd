//! `SELECT` without `FROM`.

use millbeck_formats::Field;

use super::layout::RowType;
use super::{Checked, Plan, Planner, STRICT, gather};
use crate::SqlError;
use crate::expr::{self, Compiled, Scope, Slot};
use crate::functions::Registry;
use crate::syntax::ast::{Clause, Expr, ExprKind, SelectItem};

impl Planner<'_> {
    pub(super) fn constants(&self, items: &Clause<Vec<SelectItem>>) -> Checked<Plan> {
        if self.settings.is_strict {
            let message = format!("under {STRICT}, SELECT needs a FROM");
            return Err(SqlError::mistake(message, items.span).into());
        }
        let (mut names, mut unnamed) = (Vec::new(), 0);
        let cells = gather(items.value.iter().map(|item| {
            let (expr, alias) = match item {
                SelectItem::Expr { expr, alias } => (expr, alias),
                SelectItem::AllColumns { span, .. } | SelectItem::AllFields(Expr { span, .. }) => {
                    return Err(SqlError::mistake("* needs a FROM", *span));
                }
            };
            let (name, span) = match alias {
                Some(alias) => (alias.name.clone(), alias.span),
                None => (format!("KSQL_COL_{unnamed}"), expr.span),
            };
            unnamed += usize::from(alias.is_none());
            if names.contains(&name) {
                let message = format!("the result has two columns named {name}");
                return Err(SqlError::mistake(message, span));
            }
            names.push(name.clone());
            let (_, sql_type) = NoSource(self.functions).typed(expr)?;
            let value = expr::constant(expr, &sql_type, self.functions)?;
            Ok((Field::new(name, sql_type), value))
        }))?;
        let (columns, row) = cells.into_iter().unzip();
        Ok(Plan::Constants { columns, row })
    }
}

struct NoSource<'a>(&'a Registry);

impl RowType for NoSource<'_> {
    fn compile(&self, expr: &Expr) -> Result<Compiled, SqlError> {
        expr::compile(expr, &mut NoSource(self.0), self.0)
    }
}

impl Scope for NoSource<'_> {
    fn resolve(&mut self, expr: &Expr) -> Result<Option<Slot>, SqlError> {
        match &expr.kind {
            ExprKind::Column { name, .. } => Err(SqlError::mistake(
                format!("there is no column {name}, as this SELECT has no FROM"),
                expr.span,
            )),
            _ => Ok(None),
        }
    }
}
