//! What a query's key is at each step, and which select items stand for it.

use std::sync::Arc;

use millbeck_formats::{Field, Format, SqlType};

use super::layout::{Layout, RowType};
use super::resolve::Inputs;
use super::select::Item;
use super::steps::Regroup;
use super::{Checked, formats, gather};
use crate::SqlError;
use crate::catalog::{Column, KeyWindow, RecordPart};
use crate::expr::Compiled;
use crate::syntax::Span;
use crate::syntax::ast::{Expr, ExprKind, Literal};

/// The key of the records after some step.
pub(super) struct Key {
    pub part: RecordPart,
    pub window: Option<KeyWindow>,
    /// For each key column, the expressions that stand for it. A join makes several.
    pub columns: Vec<Vec<Expr>>,
    /// Those of the expressions that a left join makes null where it finds no match.
    pub padded: Vec<Expr>,
}

impl Key {
    /// The key of the leftmost source.
    pub(super) fn of_source(inputs: &Inputs, span: Span) -> Self {
        let source = inputs.leftmost();
        let columns = source
            .key_columns()
            .map(|column| vec![inputs.reference((0, column), span)]);
        Self {
            part: source.key.clone(),
            window: source.window,
            columns: columns.collect(),
            padded: Vec::new(),
        }
    }

    /// A new key made of `exprs`, and the code that computes it. A sink gives it its own format.
    pub(super) fn computed(exprs: &[Expr], layout: &Layout<'_>) -> Checked<(Self, Vec<Compiled>)> {
        let typed = gather(exprs.iter().enumerate().map(|(index, expr)| {
            if exprs[..index].contains(expr) {
                return Err(SqlError::mistake(
                    "this is already a part of the key",
                    expr.span,
                ));
            }
            let (compiled, sql_type) = layout.typed(expr)?;
            formats::check_key_type(&sql_type, expr.span)?;
            Ok((compiled, Field::new(format!("KEY_{index}"), sql_type)))
        }))?;
        let (compiled, columns): (Vec<Compiled>, Vec<Field>) = typed.into_iter().unzip();
        let format = if Format::Kafka.check(&columns).is_ok() {
            Format::Kafka
        } else {
            Format::Json
        };
        let key = Self {
            part: RecordPart {
                columns,
                format,
                wrapped: false,
            },
            window: None,
            columns: exprs.iter().map(|expr| vec![expr.clone()]).collect(),
            padded: Vec::new(),
        };
        Ok((key, compiled))
    }

    /// Whether the key is one column, for which `expr` stands.
    pub(super) fn is(&self, expr: &Expr) -> bool {
        matches!(self.columns.as_slice(), [equals] if equals.contains(expr))
    }

    /// Whether keying by `exprs` would leave every record as it is.
    pub(super) fn is_exactly(&self, exprs: &[Expr]) -> bool {
        matches!(exprs, [only] if self.is(only) && !self.padded.contains(only))
    }

    /// Applies `PARTITION BY`.
    pub(super) fn partition_by(&mut self, exprs: &[Expr], layout: &Layout<'_>) -> Checked<Regroup> {
        if self.is_exactly(exprs) {
            self.columns = vec![exprs.to_vec()];
            return Ok(Regroup::Keep);
        }
        let exprs = if is_null(exprs) { &[] } else { exprs };
        let (key, compiled) = Self::computed(exprs, layout)?;
        *self = key;
        let reads_key_alone = |expr| {
            layout
                .inputs
                .places(expr)
                .iter()
                .all(|(_, column)| matches!(column, Column::Key(_)))
        };
        let from_key_alone = exprs.iter().map(reads_key_alone).collect();
        Ok(Regroup::PartitionBy {
            keys: Arc::from(compiled),
            from_key_alone,
        })
    }

    pub(super) fn types(&self) -> impl Iterator<Item = &SqlType> {
        self.part.columns.iter().map(|column| &column.sql_type)
    }

    /// For each key column, the position of the select item that a sink's key takes.
    pub(super) fn selected(&self, items: &[Item], select: Span) -> Checked<Vec<usize>> {
        gather(self.columns.iter().map(|equals| {
            let positions = |expr: &Expr| -> Vec<(usize, &Item)> {
                items
                    .iter()
                    .enumerate()
                    .filter(|(_, item)| item.expr == *expr)
                    .collect()
            };
            let mut found = equals.iter().map(positions);
            match found.find(|items| !items.is_empty()).as_deref() {
                Some([(position, _)]) => Ok(*position),
                Some([_, (_, again), ..]) => Err(SqlError::mistake(
                    "a key column can be selected only once",
                    again.expr.span,
                )
                .with_help("AS_VALUE(...) makes a copy of it in the value")),
                _ => Err(missing_key(equals, select)),
            }
        }))
    }
}

/// Whether this is the `NULL` of `PARTITION BY NULL`.
pub(super) fn is_null(exprs: &[Expr]) -> bool {
    matches!(exprs, [only] if only.kind == ExprKind::Literal(Literal::Null))
}

fn missing_key(equals: &[Expr], select: Span) -> SqlError {
    let names: Vec<String> = equals
        .iter()
        .filter_map(|expr| match &expr.kind {
            ExprKind::Column {
                source: Some(alias),
                name,
            } if equals.len() > 1 => Some(format!("{alias}.{name}")),
            ExprKind::Column { name, .. } => Some(name.to_string()),
            _ => None,
        })
        .collect();
    let error = match equals.first() {
        Some(expr) if names.is_empty() => SqlError::mistake(
            "this expression is a key of the result, so it must be selected",
            expr.span,
        ),
        _ => SqlError::mistake(
            format!(
                "{} is a key of the result, so it must be selected",
                names.join(" or ")
            ),
            select,
        ),
    };
    error.with_help("add it to SELECT, where AS can name it")
}
