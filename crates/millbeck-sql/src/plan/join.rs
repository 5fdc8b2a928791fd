//! Joins of a stream to tables.

use std::sync::Arc;

use super::keys::Key;
use super::layout::{Layout, RowType};
use super::resolve::Inputs;
use super::steps::TableJoin;
use crate::SqlError;
use crate::catalog::{Column, Source};
use crate::syntax::ast::{CompareOp, Expr, ExprKind, Join, JoinKind, SourceKind};
use crate::syntax::quote_name;

/// Plans the joins from the left, moving `key` along. `later` is all that runs after them.
pub(super) fn plan_joins(
    joins: &[Join],
    later: &[&Expr],
    layout: &Layout<'_>,
    key: &mut Key,
) -> Result<Vec<Arc<TableJoin>>, SqlError> {
    let inputs = layout.inputs;
    let mut partitions = inputs.leftmost().partitions;
    let mut steps = Vec::new();
    for (index, join) in (1..).zip(joins) {
        let table = &inputs.0[index].source;
        let (stream_side, table_side) = sides(join, index, layout)?;
        let ((compiled, stream_type), (_, table_type)) =
            (layout.typed(stream_side)?, layout.typed(table_side)?);
        if stream_type != table_type {
            let message = format!(
                "the sides of a join must have one type, but these are {stream_type} and {table_type}"
            );
            return Err(SqlError::mistake(message, join.condition.span)
                .with_help(format!("CAST the stream's side AS {table_type}")));
        }

        let has_table_key = key.is(stream_side) && key.part.format == table.key.format;
        if !key.is(stream_side) {
            key.columns = vec![Vec::from_iter(
                inputs.place(stream_side).map(|_| stream_side.clone()),
            )];
            key.padded.clear();
        }
        let is_left = join.kind.value == JoinKind::Left;
        key.part = table.key.clone();
        key.columns[0].push(table_side.clone());
        key.padded.extend(is_left.then(|| table_side.clone()));

        let conditions = joins[index..].iter().map(|join| &join.condition);
        let needed: Vec<_> = conditions
            .chain(later.iter().copied())
            .flat_map(|expr| inputs.places(expr))
            .collect();
        let spent = layout
            .places
            .iter()
            .enumerate()
            .filter(|(_, place)| place.0 < index && !needed.contains(place));
        steps.push(Arc::new(TableJoin {
            table: layout.scan(index),
            is_left,
            new_key: (!has_table_key).then_some(compiled),
            shuffles: !has_table_key || partitions != table.partitions,
            spent: spent.map(|(slot, _)| slot).collect(),
        }));
        partitions = table.partitions;
    }
    Ok(steps)
}

/// Refuses the kinds of join that cannot run. Their columns would have other rules, so this comes first.
pub(super) fn check_kinds(joins: &[Join], inputs: &Inputs) -> Result<(), SqlError> {
    for (index, join) in (1..).zip(joins) {
        let table = &inputs.0[index].source;
        check_kind(join, inputs.leftmost(), table)?;
        if inputs.0[..index]
            .iter()
            .any(|earlier| earlier.source.topic == table.topic)
        {
            return Err(SqlError::unsupported(
                "reading one topic twice in a query",
                join.right.name.span,
            ));
        }
    }
    Ok(())
}

fn check_kind(join: &Join, left: &Source, right: &Source) -> Result<(), SqlError> {
    let span = join.kind.span;
    match (left.kind, right.kind) {
        (SourceKind::Stream, SourceKind::Table) => {}
        (SourceKind::Table, SourceKind::Stream) => {
            return Err(
                SqlError::mistake("a table cannot be joined to a stream", span)
                    .with_help("put the stream first"),
            );
        }
        (kind, _) => {
            return Err(SqlError::unsupported(
                format!("a join of two {kind}s"),
                span,
            ));
        }
    }
    if left.window.is_some() || right.window.is_some() {
        return Err(SqlError::unsupported("a join with a windowed source", span));
    }
    if matches!(join.kind.value, JoinKind::Right | JoinKind::Full) {
        return Err(SqlError::mistake(
            "a stream is joined to a table only with JOIN or LEFT JOIN",
            span,
        ));
    }
    match join.within {
        Some(span) => Err(SqlError::mistake(
            "WITHIN is for a join of two streams, and this is a table",
            span,
        )),
        None => Ok(()),
    }
}

/// The stream's side of the condition and the table's, whichever way round they were written.
fn sides<'a>(
    join: &'a Join,
    index: usize,
    layout: &Layout<'_>,
) -> Result<(&'a Expr, &'a Expr), SqlError> {
    let (inputs, condition) = (layout.inputs, &join.condition);
    let ExprKind::Compare(CompareOp::Equal, first, second) = &condition.kind else {
        return Err(SqlError::unsupported(
            "a join condition other than one equality",
            condition.span,
        )
        .with_help("further conditions of an inner join can go in WHERE"));
    };
    let reads_only = |expr, test: &dyn Fn(usize) -> bool| {
        let places = inputs.places(expr);
        !places.is_empty() && places.iter().all(|(input, _)| test(*input))
    };
    let input = &inputs.0[index];
    let alias = quote_name(&input.alias);
    let (stream_side, table_side) = [(&**first, &**second), (second, first)]
        .into_iter()
        .find(|(stream, table)| reads_only(stream, &|input| input < index) && reads_only(table, &|input| input == index))
        .ok_or_else(|| {
            SqlError::mistake(format!("one side of this condition must read only {alias}, and the other only earlier sources"), condition.span)
        })?;
    let [key] = input.source.key.columns.as_slice() else {
        return Err(SqlError::unsupported(
            "a join to a table with several key columns",
            condition.span,
        ));
    };
    if inputs.place(table_side) != Some((index, Column::Key(0))) {
        return Err(
            SqlError::mistake("a table is joined by its primary key", table_side.span)
                .with_label(format!("did you mean {alias}.{}?", quote_name(&key.name))),
        );
    }
    Ok((stream_side, table_side))
}
