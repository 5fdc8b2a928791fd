//! `ORDER BY` and `DISTINCT`, which only a pull query can have.

use millbeck_formats::{Field, SqlType};

use super::finish::SortColumn;
use super::query::Analysis;
use super::resolve::unused_name;
use super::select::{Item, StarBounds};
use super::{Checked, Planner, gather};
use crate::SqlError;
use crate::syntax::ast::{Expr, ExprKind, Ident, Literal, Query, SelectItem, SortKey};

/// How a query's items make its result. Those beyond `width` are there only to be sorted by.
pub(super) struct Shape {
    pub width: usize,
    order: Vec<SortColumn>,
}

pub(super) fn refuse_if_continuous(query: &Query) -> Result<(), SqlError> {
    if let Some(span) = query.distinct {
        return Err(
            SqlError::unsupported("SELECT DISTINCT in a continuous query", span)
                .with_help("GROUP BY the columns, or use a pull query"),
        );
    }
    query.order_by.as_ref().map_or(Ok(()), |order| {
        let message = "a continuous query has no last row, so it cannot have ORDER BY";
        Err(SqlError::mistake(message, order.span)
            .with_help("sort the pull query that reads its result"))
    })
}

impl Planner<'_> {
    /// Resolves a pull query, with a further item for each sort key that it does not select.
    pub(super) fn analyse_pull(&self, written: &Query) -> Checked<(Analysis, Shape)> {
        let mut query = written.clone();
        let (distinct, order_by) = (query.distinct.take(), query.order_by.take());
        let keys = order_by.map_or_else(Vec::new, |keys| keys.value);
        let mut analysis = self.analyse(&query, StarBounds::Listed)?;
        let width = analysis.items.len();
        let named = gather(
            keys.iter()
                .map(|key| named_item(&key.expr, &analysis.items)),
        )?;
        if named.contains(&None) {
            let mut names: Vec<String> = (analysis.items.iter())
                .map(|item| item.name.name.clone())
                .collect();
            for (SortKey { expr, .. }, _) in keys.iter().zip(&named).filter(|(_, it)| it.is_none())
            {
                let name = unused_name("sort key", |name| names.iter().any(|it| it == name));
                names.push(name.clone());
                let (expr, span) = (expr.clone(), expr.span);
                let alias = Some(Ident { name, span });
                query.select.value.push(SelectItem::Expr { expr, alias });
            }
            analysis = self.analyse(&query, StarBounds::Listed)?;
        }
        let mut further = analysis.items.split_off(width).into_iter();
        let mut order = Vec::new();
        for (key, named) in keys.iter().zip(named) {
            let item = named.is_none().then(|| further.next()).flatten();
            let is_same = |it: &Item| item.as_ref().is_some_and(|item| it.expr == item.expr);
            let selected = named.or(analysis.items.iter().position(is_same));
            let index = selected.unwrap_or(analysis.items.len());
            if selected.is_none() && distinct.is_some() {
                let message = "with DISTINCT, rows can be sorted only by what is selected";
                return Err(SqlError::mistake(message, key.expr.span).into());
            }
            analysis.items.extend(item.filter(|_| selected.is_none()));
            order.push(SortColumn {
                index,
                is_descending: key.is_descending,
                nulls_first: key.nulls_first,
            });
        }
        Ok((analysis, Shape { width, order }))
    }
}

/// The item that a sort key means, if it is a position or the name of a result.
fn named_item(key: &Expr, items: &[Item]) -> Result<Option<usize>, SqlError> {
    match &key.kind {
        ExprKind::Column { source: None, name } => {
            Ok(items.iter().position(|item| item.name == *name))
        }
        ExprKind::Literal(Literal::Int(position)) => match usize::try_from(*position) {
            Ok(position) if (1..=items.len()).contains(&position) => Ok(Some(position - 1)),
            _ => Err(SqlError::mistake(
                format!(
                    "the result's columns are numbered from 1 to {}",
                    items.len()
                ),
                key.span,
            )),
        },
        ExprKind::Literal(_) => Err(SqlError::mistake("a constant sorts nothing", key.span)
            .with_help("a name goes in backticks, or in no quotes")),
        _ => Ok(None),
    }
}

impl Shape {
    /// The sort columns, if values of their types have an order.
    pub(super) fn checked_order(&self, items: &[Item], all: &[Field]) -> Checked<Vec<SortColumn>> {
        gather(self.order.iter().map(|column| {
            let sql_type = &all[column.index].sql_type;
            if has_map(sql_type) {
                let message = format!("rows cannot be sorted by {sql_type}, as maps have no order");
                return Err(SqlError::mistake(message, items[column.index].expr.span));
            }
            Ok(*column)
        }))
    }
}

fn has_map(sql_type: &SqlType) -> bool {
    match sql_type {
        SqlType::Map(..) => true,
        SqlType::Array(item) => has_map(item),
        SqlType::Struct(fields) => fields.iter().any(|field| has_map(&field.sql_type)),
        _ => false,
    }
}
