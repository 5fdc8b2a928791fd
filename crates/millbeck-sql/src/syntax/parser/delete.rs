//! `DELETE`, which is read as the `INSERT ... KEY` that writes its tombstones.

use super::{Parser, Result};
use crate::SqlError;
use crate::syntax::Span;
use crate::syntax::ast::{Clause, CompareOp, Expr, ExprKind, Ident, InsertValues};

/// Lists that are joined by `AND` multiply, so a short statement could name very many keys.
const MOST_KEYS: usize = 100_000;
/// Each is compared with the others of its key.
const MOST_COLUMNS: usize = 100;

/// Columns, each with the value that it equals.
type Key<'a> = Vec<(&'a Ident, &'a Expr)>;

impl Parser<'_> {
    /// What follows `DELETE`.
    pub(super) fn delete(&mut self) -> Result<InsertValues> {
        self.expect("FROM")?;
        let target = self.name("a table")?;
        self.expect("WHERE").map_err(with_usage)?;
        let condition = self.expr()?;
        let (keys, span) = (keys(&condition, &target)?, condition.span);
        let first = keys.first().into_iter().flatten();
        let columns: Vec<Ident> = first.map(|(name, _)| (*name).clone()).collect();
        let row = |key: &Key<'_>| {
            let value = |column| Some(key.iter().find(|(name, _)| *name == column)?.1);
            let values: Option<Vec<&Expr>> = columns.iter().map(value).collect();
            let Some(values) = values.filter(|values| values.len() == key.len()) else {
                return Err(refusal("each side of OR must give the same columns", span));
            };
            let copies = values.into_iter().map(|value| self.growth.copy(value));
            let value = copies.collect::<Result<_>>()?;
            Ok(Clause { value, span })
        };
        let rows = keys.iter().map(row).collect::<Result<_>>()?;
        Ok(InsertValues {
            target,
            columns,
            rows,
            is_deletion: true,
            condition: Some(span),
        })
    }
}

/// The keys that a condition names.
fn keys<'a>(condition: &'a Expr, table: &Ident) -> Result<Vec<Key<'a>>> {
    let column = |expr: &'a Expr| match &expr.kind {
        ExprKind::Column { source, name } if source.as_ref().is_none_or(|it| it == table) => {
            Some(name)
        }
        _ => None,
    };
    let within_limit = |count: usize| match count {
        ..=MOST_KEYS => Ok(()),
        _ => Err(SqlError::mistake(
            format!("this names more than {MOST_KEYS} keys; delete them in parts"),
            condition.span,
        )),
    };
    match &condition.kind {
        ExprKind::Compare(CompareOp::Equal, left, right) if let Some(name) = column(left) => {
            Ok(vec![vec![(name, &**right)]])
        }
        ExprKind::Compare(CompareOp::Equal, left, right) if let Some(name) = column(right) => {
            Ok(vec![vec![(name, &**left)]])
        }
        ExprKind::In { value, list } if let Some(name) = column(value) => {
            within_limit(list.len())?;
            Ok(list.iter().map(|item| vec![(name, item)]).collect())
        }
        ExprKind::Or(operands) => operands.iter().try_fold(Vec::new(), |mut all, operand| {
            all.extend(keys(operand, table)?);
            within_limit(all.len()).map(|()| all)
        }),
        ExprKind::And(operands) => operands.iter().try_fold(vec![Key::new()], |all, operand| {
            let next = keys(operand, table)?;
            within_limit(all.len().saturating_mul(next.len()))?;
            let mut joined = Vec::new();
            for first in &all {
                for second in &next {
                    if first.len() + second.len() > MOST_COLUMNS {
                        let message = format!("this gives a key more than {MOST_COLUMNS} columns");
                        return Err(refusal(&message, condition.span));
                    }
                    let is_repeated = |name: &&Ident| first.iter().any(|(it, _)| it == name);
                    if let Some(name) = second.iter().map(|(name, _)| *name).find(is_repeated) {
                        return Err(refusal(&format!("{name} is given twice"), name.span));
                    }
                    joined.push([first.as_slice(), second].concat());
                }
            }
            Ok(joined)
        }),
        _ => Err(refusal("this does not give a key", condition.span)),
    }
}

fn refusal(message: &str, span: Span) -> SqlError {
    with_usage(SqlError::mistake(message, span))
}

fn with_usage(error: SqlError) -> SqlError {
    error.with_help("DELETE finds rows by their keys: WHERE k = 1, or WHERE k IN (1, 2)")
}
