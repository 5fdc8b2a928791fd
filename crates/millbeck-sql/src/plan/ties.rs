//! Splits each join's condition into the equalities that bring rows together, and the rest.

use super::inputs::{Input, Inputs};
use super::join_rules::{self, check_windows, check_within};
use crate::SqlError;
use crate::catalog::Column;
use crate::syntax::ast::{
    AsOf, Clause, CompareOp, Expr, ExprKind, Ident, Join, JoinKind, SourceKind, Within,
};
use crate::syntax::{Span, quote_name};

/// One join, with its condition the right way round.
pub(super) struct Tie {
    pub kind: Clause<JoinKind>,
    pub within: Option<Within>,
    pub as_of: Option<AsOf>,
    /// What the sides are matched by: for a table, in the order of its key. There is at least one.
    pub pairs: Vec<Pair>,
    /// The other conditions.
    pub rest: Vec<Expr>,
    pub meeting: Meeting,
    /// Which column of its key each pair's left side is, if together they are the whole key.
    pub left_key: Option<Vec<usize>>,
    pub right_key: Option<Vec<usize>>,
    /// For each column of the key after this join, the expressions that equal it.
    pub equals: Vec<Vec<Expr>>,
    /// The condition's.
    pub span: Span,
}

/// One equality.
pub(super) struct Pair {
    /// Reads earlier inputs.
    pub left: Expr,
    /// Reads the input that the join adds.
    pub right: Expr,
    /// As it was written.
    pub whole: Expr,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Meeting {
    /// Both sides have the pairs as their key.
    ByKey,
    /// The left side keeps its key, and asks for rows of the right.
    ByForeignKey,
    /// The left side keeps its key, and every task has all of the right.
    Global,
}

impl Tie {
    /// Checks the join that adds the input at `index`, and whose condition is resolved. `equals` are
    /// the expressions that equal each column of the key before it.
    pub(super) fn new(
        join: &Join,
        index: usize,
        inputs: &Inputs,
        equals: &[Vec<Expr>],
    ) -> Result<Self, SqlError> {
        let (first, added) = (inputs.leftmost(), &inputs.list[index]);
        let (mut pairs, mut rest) = split(&join.condition, index, inputs)?;
        let is_global =
            first.kind == SourceKind::Stream && added.source.is_global && join.as_of.is_none();
        if !is_global {
            check_windows(first, &added.source, join)?;
        }
        let keys = added.source.key_columns();
        let keys: Vec<Vec<Expr>> = keys
            .map(|column| vec![inputs.reference((index, column), join.condition.span)])
            .collect();
        let is_table = added.source.kind == SourceKind::Table;
        // A window belongs to its key, so a windowed stream is as bound to that as a table is.
        if is_table || added.source.window.is_some() {
            match take_keys(&mut pairs, &keys) {
                Some(of_key) => {
                    let others = std::mem::replace(&mut pairs, of_key);
                    rest.extend(others.into_iter().map(|pair| pair.whole));
                }
                None if is_table => return Err(not_by_key(&pairs, added, inputs)),
                None => {}
            }
        }
        drop_repeats(&mut pairs, &mut rest, is_table);
        check_within(join, first.kind == SourceKind::Stream && !is_table)?;
        let left_key = key_order(pairs.iter().map(|pair| &pair.left), equals)
            .filter(|_| first.window.is_some() == added.source.window.is_some());
        let meeting = match first.kind {
            _ if is_global => Meeting::Global,
            SourceKind::Table if left_key.is_none() => Meeting::ByForeignKey,
            _ => Meeting::ByKey,
        };
        let mut tie = Self {
            kind: join.kind.clone(),
            within: join.within.as_ref().map(|within| within.value),
            as_of: join.as_of.as_ref().map(|as_of| as_of.value.clone()),
            right_key: key_order(pairs.iter().map(|pair| &pair.right), &keys),
            equals: equals.to_vec(),
            span: join.condition.span,
            pairs,
            rest,
            meeting,
            left_key,
        };
        join_rules::check_tie(&tie, join, index, inputs)?;
        if meeting == Meeting::ByKey {
            tie.equals = (0..tie.pairs.len())
                .map(|column| tie.equated(column, equals))
                .collect();
        }
        Ok(tie)
    }

    /// What equals one column of the new key, given what equalled the columns of the old.
    fn equated(&self, column: usize, old: &[Vec<Expr>]) -> Vec<Expr> {
        let Pair { left, right, .. } = &self.pairs[column];
        let mut lefts = match &self.left_key {
            Some(order) => old[order[column]].clone(),
            None => vec![left.clone()],
        };
        // ksqlDB lets a side that may be missing stand for the key. Its programs must keep that.
        let is_ksqldb = self.pairs.len() == 1 && self.rest.is_empty();
        match self.kind.value {
            JoinKind::Full if self.pairs.len() == 1 => Vec::new(),
            JoinKind::Full => vec![coalesce(left, right), coalesce(right, left)],
            // One select item cannot be two columns of a key.
            _ if self.lefts().take(column).any(|earlier| earlier == left) => vec![right.clone()],
            JoinKind::Left if !is_ksqldb => lefts,
            JoinKind::Right if !is_ksqldb => vec![right.clone()],
            _ => {
                lefts.push(right.clone());
                lefts
            }
        }
    }

    pub(super) fn lefts(&self) -> impl Iterator<Item = &Expr> {
        self.pairs.iter().map(|pair| &pair.left)
    }

    pub(super) fn rights(&self) -> impl Iterator<Item = &Expr> {
        self.pairs.iter().map(|pair| &pair.right)
    }
}

/// The conditions that `AND` puts together.
pub(super) fn conjuncts(condition: &Expr) -> Vec<&Expr> {
    match &condition.kind {
        ExprKind::And(all) => all.iter().flat_map(conjuncts).collect(),
        _ => vec![condition],
    }
}

/// The reverse of [`conjuncts`].
pub(super) fn conjunction(mut all: Vec<Expr>, span: Span) -> Option<Expr> {
    match all.len() {
        0 | 1 => all.pop(),
        _ => Some(Expr {
            kind: ExprKind::And(all),
            span,
        }),
    }
}

fn coalesce(first: &Expr, second: &Expr) -> Expr {
    let (name, span) = ("COALESCE".to_owned(), first.span);
    let kind = ExprKind::Call {
        name: Ident { name, span },
        arguments: vec![first.clone(), second.clone()],
        is_distinct: false,
        filter: None,
    };
    Expr { kind, span }
}

/// The equalities that tie the input at `index` to earlier ones, and the other conditions.
fn split(
    condition: &Expr,
    index: usize,
    inputs: &Inputs,
) -> Result<(Vec<Pair>, Vec<Expr>), SqlError> {
    let reads_later = |expr: &Expr| inputs.place(expr).is_some_and(|place| place.0 > index);
    if let Some(column) = condition.find(&reads_later) {
        let message = "a join's condition cannot read a source that is joined later";
        return Err(SqlError::mistake(message, column.span));
    }
    // Whether an expression reads the added input, unless it reads both sides or neither.
    let is_added = |side: &Expr| {
        let mut sides = inputs.places(side).into_iter().map(|it| it.0 == index);
        sides.next().filter(|first| sides.all(|it| it == *first))
    };
    let (mut pairs, mut rest) = (Vec::new(), Vec::new());
    for whole in conjuncts(condition) {
        let sides = match &whole.kind {
            ExprKind::Compare(CompareOp::Equal, first, second) => {
                match (is_added(first), is_added(second)) {
                    (Some(false), Some(true)) => Some((first, second)),
                    (Some(true), Some(false)) => Some((second, first)),
                    _ => None,
                }
            }
            _ => None,
        };
        match sides {
            Some((left, right)) => pairs.push(Pair {
                left: Expr::clone(left),
                right: Expr::clone(right),
                whole: whole.clone(),
            }),
            None => rest.push(whole.clone()),
        }
    }
    if pairs.is_empty() {
        let alias = quote_name(&inputs.list[index].alias);
        let message =
            format!("this condition needs an equality between {alias} and an earlier source");
        return Err(SqlError::mistake(message, condition.span).with_help(
            "rows are brought together by equal values; add other conditions with AND",
        ));
    }
    Ok((pairs, rest))
}

/// Takes out a pair for each column of the right side's key, if each has one.
fn take_keys(pairs: &mut Vec<Pair>, keys: &[Vec<Expr>]) -> Option<Vec<Pair>> {
    let position =
        |pairs: &[Pair], key: &[Expr]| pairs.iter().position(|it| key.contains(&it.right));
    if keys.is_empty() || keys.iter().any(|key| position(pairs, key).is_none()) {
        return None;
    }
    let taken = keys.iter();
    taken
        .map(|key| Some(pairs.remove(position(pairs, key)?)))
        .collect()
}

/// No expression can be two columns of a key, so a pair that repeats one is a further condition.
/// A table's key needs all its pairs.
fn drop_repeats(pairs: &mut Vec<Pair>, rest: &mut Vec<Expr>, is_table: bool) {
    for pair in std::mem::take(pairs) {
        let shares_side = |known: &Pair| known.left == pair.left || known.right == pair.right;
        if !is_table && pairs.iter().any(shares_side) {
            rest.push(pair.whole);
        } else {
            pairs.push(pair);
        }
    }
}

/// Which column of a key each of `sides` is, if they are all its columns, once each.
fn key_order<'a>(sides: impl Iterator<Item = &'a Expr>, key: &[Vec<Expr>]) -> Option<Vec<usize>> {
    let order: Vec<usize> = sides
        .map(|side| key.iter().position(|equals| equals.contains(side)))
        .collect::<Option<_>>()?;
    let is_whole = order.len() == key.len() && (0..key.len()).all(|it| order.contains(&it));
    is_whole.then_some(order)
}

fn not_by_key(pairs: &[Pair], table: &Input, inputs: &Inputs) -> SqlError {
    let (alias, source) = (quote_name(&table.alias), &table.source);
    let is_compared = |column: &Column| {
        let mut compared = pairs.iter().filter_map(|pair| inputs.place(&pair.right));
        compared.any(|(_, found)| found == *column)
    };
    let missing: Vec<String> = source
        .key_columns()
        .filter(|column| !is_compared(column))
        .map(|column| format!("{alias}.{}", quote_name(source.name_of(column))))
        .collect();
    let error = SqlError::mistake("a table is joined by its primary key", pairs[0].right.span);
    match source.key.columns.len() {
        0 => error.with_help(format!("select all of the key in {alias}")),
        1 => error.with_label(format!("did you mean {}?", missing[0])),
        _ => error.with_help(format!("compare {} too", missing.join(" and "))),
    }
}
