//! What a query's key is at each step, and which select items stand for it.

use std::sync::Arc;

use millbeck_formats::{Field, SqlType};

use super::inputs::Inputs;
use super::layout::{Layout, RowType};
use super::select::Item;
use super::steps::{KeyLayout, KeyOrigin, Node, PartitionBy, Step};
use super::ties::Tie;
use super::{Checked, formats, gather};
use crate::SqlError;
use crate::catalog::Column;
use crate::expr::Compiled;
use crate::syntax::Span;
use crate::syntax::ast::{Expr, ExprKind, JoinKind, Literal, SourceKind};

/// The key of the records after some step.
pub(super) struct Key {
    pub layout: KeyLayout,
    /// For each key column, the expressions that stand for it. A join makes several.
    pub columns: Vec<Vec<Expr>>,
    /// Those of the expressions that an outer join makes null where it finds no match.
    pub padded: Vec<Expr>,
}

/// One of the columns of a key that is made of `exprs`, and the code that computes it.
pub(super) fn key_column(
    exprs: &[Expr],
    index: usize,
    row: &dyn RowType,
) -> Result<(Compiled, Field), SqlError> {
    let expr = &exprs[index];
    if exprs[..index].contains(expr) {
        let message = "this is already a part of the key";
        return Err(SqlError::mistake(message, expr.span));
    }
    let (compiled, sql_type) = row.typed(expr)?;
    formats::check_key_type(&sql_type, expr.span)?;
    Ok((compiled, Field::new(format!("KEY_{index}"), sql_type)))
}

impl Key {
    /// The key of the leftmost source.
    pub(super) fn of_source(inputs: &Inputs, span: Span) -> Self {
        Self {
            layout: inputs.list[0].key(),
            columns: inputs.first_key(span),
            padded: Vec::new(),
        }
    }

    /// A new key made of `exprs`, and the code that computes it. A sink gives it its own format.
    pub(super) fn computed(exprs: &[Expr], layout: &Layout<'_>) -> Checked<(Self, Vec<Compiled>)> {
        let typed = gather(exprs.iter().enumerate().map(|(index, expr)| {
            if expr.kind == ExprKind::Literal(Literal::Null) && !exprs[..index].contains(expr) {
                return Err(
                    SqlError::mistake("NULL cannot be a part of a key", expr.span).with_help(
                        "PARTITION BY NULL, with nothing beside it, leaves a stream without a key",
                    ),
                );
            }
            key_column(exprs, index, layout)
        }))?;
        let (compiled, columns): (Vec<Compiled>, Vec<Field>) = typed.into_iter().unzip();
        let key = Self {
            layout: KeyLayout::computed(columns, None),
            columns: exprs.iter().map(|expr| vec![expr.clone()]).collect(),
            padded: Vec::new(),
        };
        Ok((key, compiled))
    }

    /// Applies a join by key.
    pub(super) fn join(&mut self, tie: &Tie, layout: KeyLayout, inputs: &Inputs) {
        self.columns.clone_from(&tie.equals);
        if let [only] = self.columns.as_mut_slice() {
            only.retain(|expr| inputs.place(expr).is_some());
            if only.is_empty() {
                only.extend(inputs.synthetic_reference(tie.span));
            }
        }
        let is_right = |expr: &&Expr| tie.rights().any(|right| right == *expr);
        let equals = tie.equals.iter().flatten();
        match tie.kind.value {
            JoinKind::Left => self.padded.extend(equals.filter(is_right).cloned()),
            JoinKind::Right => self
                .padded
                .extend(equals.filter(|it| !is_right(it)).cloned()),
            JoinKind::Inner | JoinKind::Full => {}
        }
        self.layout = layout;
    }

    /// Whether keying by `exprs` would leave every record as it is.
    pub(super) fn is_exactly(&self, exprs: &[Expr]) -> bool {
        matches!((exprs, self.columns.as_slice()), ([only], [equals])
            if equals.contains(only) && !self.padded.contains(only))
    }

    /// Whether the records of each group of `exprs` are already under the group's key.
    pub(super) fn groups_in_place(&self, exprs: &[Expr], inputs: &Inputs) -> bool {
        inputs.leftmost().kind == SourceKind::Stream
            && self.layout.window.is_none()
            && self.layout.origin != KeyOrigin::Scattered
            && self.is_exactly(exprs)
    }

    /// Applies `PARTITION BY`.
    pub(super) fn partition_by(
        &mut self,
        input: Node,
        exprs: &[Expr],
        layout: &Layout<'_>,
    ) -> Checked<Node> {
        if self.is_exactly(exprs) {
            self.columns = vec![exprs.to_vec()];
            return Ok(input);
        }
        let text = layout.inputs.text(exprs);
        let exprs = if is_null(exprs) { &[] } else { exprs };
        let (key, keys) = Self::computed(exprs, layout)?;
        *self = key;
        let reads_key_alone = |expr| {
            layout.inputs.places(expr).iter().all(|(_, column)| {
                matches!(column, Column::Key(_)) && layout.inputs.list[0].subquery.is_none()
            })
        };
        let from_key_alone = exprs.iter().map(reads_key_alone).collect();
        let step = Step::PartitionBy(Arc::new(PartitionBy {
            keys,
            from_key_alone,
        }));
        Ok(Node {
            key: self.layout.clone(),
            ..input.then(step, text)
        })
    }

    pub(super) fn types(&self) -> impl Iterator<Item = &SqlType> {
        self.layout
            .part
            .columns
            .iter()
            .map(|column| &column.sql_type)
    }

    /// For each key column, the position of the select item that a sink's key takes.
    pub(super) fn selected(
        &self,
        items: &[Item],
        inputs: &Inputs,
        select: Span,
    ) -> Checked<Vec<usize>> {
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
                _ => Err(missing_key(equals, inputs, select)),
            }
        }))
    }
}

/// Whether this is the `NULL` of `PARTITION BY NULL`.
fn is_null(exprs: &[Expr]) -> bool {
    matches!(exprs, [only] if only.kind == ExprKind::Literal(Literal::Null))
}

fn missing_key(equals: &[Expr], inputs: &Inputs, select: Span) -> SqlError {
    if equals.is_empty() {
        let message = "the result has the key of a subquery, which does not select all of it";
        let subquery = inputs.list[0].subquery.as_ref();
        let help = match subquery.and_then(|it| it.key_text.as_ref()) {
            Some(key) => format!("select {key} there, and here"),
            None => "give the rows a new key with GROUP BY".to_owned(),
        };
        return SqlError::mistake(message, select).with_help(help);
    }
    let names: Vec<String> = equals.iter().map(|expr| inputs.text([expr])).collect();
    let message = format!(
        "{} is a key of the result, so it must be selected",
        names.join(" or ")
    );
    let error =
        SqlError::mistake(message, select).with_help("add it to SELECT, where AS can name it");
    match equals {
        [only] if inputs.as_synthetic_key(only).is_some() => error.with_label(
            "it is the value that the join matches on, which no source's column always holds",
        ),
        _ => error,
    }
}
