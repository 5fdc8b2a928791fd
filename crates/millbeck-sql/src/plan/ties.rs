//! Checks what each join asks for, and splits its condition into the two sides that it ties.

use super::inputs::{Input, Inputs};
use crate::SqlError;
use crate::catalog::{Column, KeyWindow, Source};
use crate::syntax::ast::{Clause, CompareOp, Expr, ExprKind, Join, JoinKind, SourceKind, Within};
use crate::syntax::{Span, quote_name};

/// One join, with its condition the right way round.
pub(super) struct Tie {
    pub kind: Clause<JoinKind>,
    pub within: Option<Within>,
    /// Reads one earlier input.
    pub left: Expr,
    /// Reads the input that this join adds.
    pub right: Expr,
    /// The condition's.
    pub span: Span,
}

impl Tie {
    /// Checks the join that adds the input at `index`. Its condition is resolved.
    pub(super) fn new(join: &Join, index: usize, inputs: &Inputs) -> Result<Self, SqlError> {
        let (left, right) = sides(&join.condition, index, inputs)?;
        let (first, added) = (inputs.leftmost(), &inputs.list[index]);
        check_windows(first, &added.source, join)?;
        if added.source.kind == SourceKind::Table {
            check_table_side(
                right,
                added,
                inputs.place(right) == Some((index, Column::Key(0))),
            )?;
        }
        check_within(
            join,
            first.kind == SourceKind::Stream && added.source.kind == first.kind,
        )?;
        Ok(Self {
            kind: join.kind.clone(),
            within: join.within.as_ref().map(|within| within.value),
            left: left.clone(),
            right: right.clone(),
            span: join.condition.span,
        })
    }

    /// Given the expressions that equal the key before this join, leaves those that do after it.
    pub(super) fn equate(&self, equals: &mut Vec<Expr>) {
        // Either side of a full join may be missing, so neither can stand for the key.
        if self.kind.value == JoinKind::Full {
            return equals.clear();
        }
        if !equals.contains(&self.left) {
            *equals = vec![self.left.clone()];
        }
        equals.push(self.right.clone());
    }
}

/// Refuses the pairs that cannot be joined. Their columns would have other rules, so this comes first.
pub(super) fn check_kinds(joins: &[Join], inputs: &Inputs) -> Result<(), SqlError> {
    for (index, join) in (1..).zip(joins) {
        let (added, span) = (&inputs.list[index].source, join.kind.span);
        match (inputs.leftmost().kind, added.kind, join.kind.value) {
            (SourceKind::Table, SourceKind::Stream, _) => {
                return Err(
                    SqlError::mistake("a table cannot be joined to a stream", span)
                        .with_help("put the stream first"),
                );
            }
            (SourceKind::Stream, SourceKind::Table, JoinKind::Right | JoinKind::Full) => {
                let message = "a stream is joined to a table only with JOIN or LEFT JOIN";
                return Err(SqlError::mistake(message, span)
                    .with_label("only the stream's rows give results"));
            }
            _ => {}
        }
    }
    Ok(())
}

/// A query reads each topic once.
pub(super) fn check_topics(joins: &[Join], inputs: &Inputs) -> Result<(), SqlError> {
    for (index, join) in (1..).zip(joins) {
        let (added, name) = (&inputs.list[index].source, &join.right.name);
        let mut earlier = inputs.list[..index].iter().map(|input| &input.source);
        let message = match earlier.find(|source| source.topic == added.topic) {
            None => continue,
            Some(twin) if twin.name == added.name => {
                format!("this query already reads {name}, and cannot join it to itself")
            }
            Some(twin) => format!(
                "{name} has the topic of {}, which this query already reads",
                quote_name(&twin.name)
            ),
        };
        let copy = format!(
            "CREATE {} ... AS SELECT * FROM {name}",
            added.kind.keyword()
        );
        return Err(SqlError::mistake(message, name.span)
            .with_help(format!("join a copy, made with {copy}")));
    }
    Ok(())
}

fn check_within(join: &Join, joins_streams: bool) -> Result<(), SqlError> {
    match &join.within {
        None if joins_streams => Err(SqlError::mistake("a join of two streams needs WITHIN", join.kind.span)
            .with_help("say before ON how far apart two rows may be, as in WITHIN 1 HOUR GRACE PERIOD 5 MINUTES")),
        Some(within) if !joins_streams => Err(SqlError::mistake(
            "WITHIN is for a join of two streams, and this is a table",
            within.span,
        )
        .with_help("leave it out")),
        _ => Ok(()),
    }
}

fn check_windows(left: &Source, right: &Source, join: &Join) -> Result<(), SqlError> {
    let shape = |source: &Source| match source.window {
        None => "no windows",
        Some(KeyWindow::Time { .. }) => "windows of a fixed size",
        Some(KeyWindow::Session) => "sessions",
    };
    if shape(left) == shape(right) {
        return Ok(());
    }
    let name = &join.right.name;
    let message = format!(
        "{} has {} and {name} has {}, so their keys can never match",
        quote_name(&left.name),
        shape(left),
        shape(right),
    );
    Err(SqlError::mistake(message, name.span)
        .with_help("a window is a part of the key; join sources that have the same kind"))
}

fn check_table_side(side: &Expr, table: &Input, is_key: bool) -> Result<(), SqlError> {
    let alias = quote_name(&table.alias);
    let error = SqlError::mistake("a table is joined by its primary key", side.span);
    match table.source.key.columns.as_slice() {
        [_] if is_key => Ok(()),
        [key] => Err(error.with_label(format!("did you mean {alias}.{}?", quote_name(&key.name)))),
        _ => Err(error
            .with_label(format!(
                "that of {alias} has several columns, and a condition compares one"
            ))
            .with_help("give the table one key column, which may be a STRUCT")),
    }
}

/// The earlier input's side of the condition and the new one's, whichever was written first.
fn sides<'a>(
    condition: &'a Expr,
    index: usize,
    inputs: &Inputs,
) -> Result<(&'a Expr, &'a Expr), SqlError> {
    let ExprKind::Compare(CompareOp::Equal, first, second) = &condition.kind else {
        return Err(SqlError::mistake("a join's condition is one equality", condition.span).with_help(
            "further conditions of an inner join can go in WHERE, and two STRUCT(...) can be compared",
        ));
    };
    let input_of = |side: &Expr| {
        let places = inputs.places(side);
        let only = places.first().map(|place| place.0);
        only.filter(|only| places.iter().all(|place| place.0 == *only))
            .ok_or_else(|| {
                let found = if places.is_empty() { "none" } else { "several" };
                SqlError::mistake(
                    "each side of a join's condition must read exactly one source",
                    side.span,
                )
                .with_label(format!("this reads {found}"))
            })
    };
    match (input_of(first)?, input_of(second)?) {
        (left, right) if left < index && right == index => Ok((first, second)),
        (right, left) if left < index && right == index => Ok((second, first)),
        _ => {
            let alias = quote_name(&inputs.list[index].alias);
            let message = format!(
                "one side of this condition must read {alias}, and the other an earlier source"
            );
            Err(SqlError::mistake(message, condition.span))
        }
    }
}
