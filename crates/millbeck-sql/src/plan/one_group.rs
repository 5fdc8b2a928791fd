//! Aggregates without `GROUP BY`, which are those of one group: that of the constant 1.

use super::Planner;
use super::resolve::unused_name;
use crate::syntax::ast::{Clause, Expr, ExprKind, Ident, Literal, Query, SelectItem};

const CONSTANT: ExprKind = ExprKind::Literal(Literal::Int(1));

impl Planner<'_> {
    /// The query with that `GROUP BY`, if it aggregates and has no other key.
    pub(super) fn as_one_group(&self, query: &Query) -> Option<Query> {
        let is_aggregate = |expr: &Expr| matches!(&expr.kind, ExprKind::Call { name, .. } if self.functions.is_aggregate(&name.name));
        let call = query.select.value.iter().find_map(|item| match item {
            SelectItem::Expr { expr, .. } | SelectItem::AllFields(expr) => expr.find(&is_aggregate),
            SelectItem::AllColumns { .. } => None,
        });
        let has_other_key = query.group_by.is_some() || query.partition_by.is_some();
        let span = call.filter(|_| !has_other_key)?.span;
        let value = vec![Expr {
            kind: CONSTANT,
            span,
        }];
        Some(Query {
            group_by: Some(Clause { value, span }),
            ..query.clone()
        })
    }

    /// The same for a query that writes a table, which needs a key column. Unless the query selects the
    /// constant, it is added as `ROWKEY`.
    pub(super) fn as_one_row(&self, query: &Query) -> Option<Query> {
        let mut query = self.as_one_group(query)?;
        let (items, span) = (&mut query.select.value, query.select.span);
        let selects = |test: &dyn Fn(&Expr, Option<&Ident>) -> bool| {
            items.iter().any(
                |item| matches!(item, SelectItem::Expr { expr, alias } if test(expr, alias.as_ref())),
            )
        };
        if !selects(&|expr, _| expr.kind == CONSTANT) {
            let is_taken =
                |name: &str| selects(&|_, alias| alias.is_some_and(|it| it.name == name));
            let (name, kind) = (unused_name("ROWKEY", is_taken), CONSTANT);
            let (expr, alias) = (Expr { kind, span }, Some(Ident { name, span }));
            items.insert(0, SelectItem::Expr { expr, alias });
        }
        Some(query)
    }
}
