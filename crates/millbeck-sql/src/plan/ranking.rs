//! Top-N: `ROW_NUMBER()` or `RANK()` with a bound.

use std::cell::Cell;
use std::sync::Arc;

use millbeck::Top;
use millbeck_formats::{Field, SqlType};

use super::keys::{Key, key_column};
use super::layout::RowType;
use super::over::{Below, OverCall};
use super::query::Analysis;
use super::resolve::window_bound;
use super::steps::{KeyLayout, Node, Step};
use super::ties::conjuncts;
use super::{Checked, both, gather};
use crate::SqlError;
use crate::catalog::{Column, KeyWindow, RecordPart};
use crate::expr::typing::is_container;
use crate::expr::{Compiled, Scope};
use crate::syntax::ast::{CompareOp, Expr, ExprKind, Literal, SortKey, SourceKind};

/// The first rows of each partition, as they are.
///
/// Their key is the partition's columns, and then the row's number if it [has one](Self::partitions).
/// It has a window if rows are ranked within their windows.
#[derive(Debug)]
pub(crate) struct TopN {
    /// The partition's columns, if there is a shuffle.
    pub keys: Vec<Compiled>,
    /// False if the records already have that key.
    pub shuffles: bool,
    /// How a partition's key is written, if the result's key has a number besides.
    pub partitions: Option<RecordPart>,
    pub order: Vec<OrderKey>,
    pub count: u32,
    pub keeps_ties: bool,
    /// Whether the later of two equal rows of a stream goes first.
    pub latest_first: bool,
}

impl TopN {
    /// Its line in a plan, and the notes under that.
    pub(super) fn describe(&self, node: &Node) -> (String, Vec<String>) {
        let rows = crate::counted(self.count.into(), "row");
        let stores = match (node.input().kind, node.key.window) {
            (SourceKind::Stream, _) => "stores those rows of each partition, for good",
            (_, None) => "stores each row of its input, until it is deleted",
            (_, Some(_)) => "stores each row of its input, for as long as its window",
        };
        let notes = self.shuffles.then_some("shuffles by partition").into_iter();
        (
            format!("Keep the first {rows} by {}", node.text),
            notes.chain([stores]).map(str::to_owned).collect(),
        )
    }
}

#[derive(Debug)]
pub(crate) struct OrderKey {
    pub value: Compiled,
    pub is_descending: bool,
    pub nulls_first: bool,
}

/// A query's ranking, before its projection is known.
pub(super) struct Ranking {
    /// The call whose bound decides which rows are kept.
    bounded: Expr,
    step: TopN,
    key: KeyLayout,
    text: String,
    reads_number: Cell<bool>,
}

impl Ranking {
    /// Plans the ranking that `first` asks for, and makes `key` that of its rows.
    pub(super) fn new<S: Scope + Copy>(
        first: OverCall<'_>,
        calls: &[OverCall<'_>],
        below: &Below<'_, S>,
        key: &mut Key,
    ) -> Checked<Self> {
        gather(calls.iter().map(|call| check_call(call, &first)))?;
        if let Some(keys) = &below.analysis.query.partition_by {
            let message = "a ranking already sets the key, so there can be no PARTITION BY clause";
            return Err(SqlError::mistake(message, keys.span).into());
        }
        let tied = calls.iter().find(|call| call.is("RANK"));
        let bounded = tied.map_or(first.expr, |call| call.expr);
        let count = count(bounded, tied.is_some(), below.analysis)?;
        let (window, mut columns) = partition(&first, below, key);
        let is_in_place =
            below.kind == SourceKind::Stream && key.groups_in_place(&columns, below.layout.inputs);
        let order = first.over.order_by.iter().map(|it| order_key(it, below));
        let ((keys, mut fields), order) = both(key_columns(&columns, below), gather(order))?;
        let mut layout = match is_in_place {
            true => key.layout.clone(),
            false => KeyLayout::computed(fields.clone(), window),
        };
        let mut partitions = None;
        if count > 1 || tied.is_some() || columns.is_empty() {
            fields.push(Field::new("ROW_NUMBER", SqlType::BigInt));
            columns.push(row_number(&first));
            partitions = Some(std::mem::replace(&mut layout, KeyLayout::scattered(fields)).part);
            layout.window = window;
        }
        *key = Key {
            layout: layout.clone(),
            columns: columns.into_iter().map(|expr| vec![expr]).collect(),
            padded: Vec::new(),
        };
        let last = first.over.order_by.last();
        Ok(Self {
            bounded: bounded.clone(),
            step: TopN {
                keys,
                shuffles: !is_in_place,
                partitions,
                order,
                count,
                keeps_ties: tied.is_some(),
                latest_first: last.is_some_and(|it| it.is_descending && below.is_time(&it.expr)),
            },
            key: layout,
            text: below.layout.inputs.text([bounded]),
            reads_number: Cell::new(false),
        })
    }

    /// Whether every row that is kept passes this condition.
    pub(super) fn implies(&self, condition: &Expr) -> bool {
        passing(condition, &|expr| *expr == self.bounded)
            .is_some_and(|(least, most)| least <= 1 && most >= self.step.count.into())
    }

    /// Puts a 1 in the place of each call that gives nothing else.
    pub(super) fn fill_in_constants(&self, expr: &mut Expr) {
        match OverCall::of(expr) {
            Some(call) if call.is("RANK") || self.step.partitions.is_none() => {
                expr.kind = ExprKind::Literal(Literal::BigInt(1));
            }
            _ => (expr.operands_mut().into_iter()).for_each(|inner| self.fill_in_constants(inner)),
        }
    }

    /// Where a row's number is, after the columns that it had.
    pub(super) fn result_of(&self, expr: &Expr) -> Option<(usize, SqlType)> {
        OverCall::of(expr)?;
        self.reads_number.set(true);
        Some((self.key.part.columns.len() - 1, SqlType::BigInt))
    }

    /// Adds the step, once everything that reads a row's number has been compiled.
    pub(super) fn after(self, input: Node) -> Node {
        let key_width = self.key.part.columns.len();
        let node = Node {
            kind: SourceKind::Table,
            key: self.key,
            ..input.then(Step::TopN(Arc::new(self.step)), self.text)
        };
        match self.reads_number.get() {
            true => Node {
                width: node.width + key_width,
                ..node.then(Step::ReadKey, "the partition and row number".to_owned())
            },
            false => node,
        }
    }
}

fn check_call(call: &OverCall<'_>, first: &OverCall<'_>) -> Result<(), SqlError> {
    let (name, over) = (call.name, call.over);
    let is_alike =
        over.partition_by == first.over.partition_by && over.order_by == first.over.order_by;
    if !is_alike || !(call.is("ROW_NUMBER") || call.is("RANK")) {
        let error = call.mistake("a query with a ranking can have no other sort of OVER");
        return Err(error.with_help("work one of them out in a subquery"));
    }
    if !call.arguments.is_empty() || !call.is_plain {
        return Err(call.mistake(format!("{name} takes no arguments, and no FILTER")));
    }
    if over.frame.is_some() || over.grace_ms.is_some() {
        return Err(call.mistake("a ranking takes no ROWS, and no GRACE PERIOD"));
    }
    if over.order_by.is_empty() {
        return Err(call.mistake(format!("{name} needs an ORDER BY here")));
    }
    Ok(())
}

/// The tightest bound that `QUALIFY`, or the `WHERE` around a subquery, puts on a call.
fn count(call: &Expr, is_rank: bool, analysis: &Analysis) -> Result<u32, SqlError> {
    const MOST: i64 = Top::<(), ()>::MAX_ROWS as i64;
    let is_call = |expr: &Expr| match &expr.kind {
        ExprKind::Column { source: None, name } => {
            (analysis.items.iter()).any(|item| item.name == *name && item.expr == *call)
        }
        _ => expr == call,
    };
    let conditions = analysis.query.qualify.iter().flat_map(conjuncts);
    let ranges = conditions.chain(&analysis.above);
    let most = ranges.filter_map(|it| Some(passing(it, &is_call)?.1)).min();
    let (message, help) = match most {
        Some(..=1) => return Ok(1),
        _ if is_rank => (
            "RANK needs the bound 1".to_owned(),
            "QUALIFY RANK() OVER (...) = 1 keeps the best rows; for more, use ROW_NUMBER",
        ),
        Some(most @ ..=MOST) => return Ok(most as u32),
        Some(_) => (
            format!("a ranking can have at most {MOST} rows"),
            "one new row can renumber them all",
        ),
        None => (
            "this ranking has no bound, so one row could renumber all the others".to_owned(),
            "add one, such as QUALIFY n <= 10, or WHERE n <= 10 around a subquery",
        ),
    };
    Err(SqlError::mistake(message, call.span).with_help(help))
}

/// The least and greatest numbers that pass a condition, if it is a range with an upper end.
fn passing(condition: &Expr, is_number: &dyn Fn(&Expr) -> bool) -> Option<(i64, i64)> {
    let constant = |expr: &Expr| match expr.kind {
        ExprKind::Literal(Literal::Int(number)) => Some(i64::from(number)),
        ExprKind::Literal(Literal::BigInt(number)) => Some(number),
        _ => None,
    };
    let (operator, limit, is_mirrored) = match &condition.kind {
        ExprKind::Between { value, low, high } if is_number(value) => {
            return constant(low).zip(constant(high));
        }
        ExprKind::Compare(operator, left, right) if is_number(left) => (operator, right, false),
        ExprKind::Compare(operator, left, right) if is_number(right) => (operator, left, true),
        _ => return None,
    };
    let limit = constant(limit)?;
    match (operator, is_mirrored) {
        (CompareOp::Equal, _) => Some((limit, limit)),
        (CompareOp::LessOrEqual, false) | (CompareOp::GreaterOrEqual, true) => Some((1, limit)),
        (CompareOp::Less, false) | (CompareOp::Greater, true) => Some((1, limit.saturating_sub(1))),
        _ => None,
    }
}

/// The window, if a table's rows are ranked within theirs, and the partition's other expressions.
fn partition<S>(
    call: &OverCall<'_>,
    below: &Below<'_, S>,
    key: &Key,
) -> (Option<KeyWindow>, Vec<Expr>) {
    let bound = |expr: &Expr| {
        let read = below.layout.inputs.place(expr).map(|(_, column)| column);
        window_bound(expr).or(read.filter(|column| column.is_window_bound()))
    };
    let mut columns = call.over.partition_by.clone();
    let has = |wanted| columns.iter().any(|expr| bound(expr) == Some(wanted));
    let (has_start, has_end) = (has(Column::WindowStart), has(Column::WindowEnd));
    let window = key.layout.window.filter(|window| match window {
        _ if below.kind == SourceKind::Stream => false,
        KeyWindow::Session => has_start && has_end,
        _ => has_start || has_end,
    });
    columns.retain(|expr| window.is_none() || bound(expr).is_none());
    (window, columns)
}

fn key_columns(exprs: &[Expr], row: &dyn RowType) -> Checked<(Vec<Compiled>, Vec<Field>)> {
    let columns = gather((0..exprs.len()).map(|index| key_column(exprs, index, row)))?;
    Ok(columns.into_iter().unzip())
}

fn order_key(key: &SortKey, row: &dyn RowType) -> Result<OrderKey, SqlError> {
    match row.typed(&key.expr)? {
        (_, nested) if is_container(&nested) => Err(SqlError::mistake(
            format!("values of {nested} have no order"),
            key.expr.span,
        )),
        (value, _) => Ok(OrderKey {
            value,
            is_descending: key.is_descending,
            nulls_first: key.nulls_first,
        }),
    }
}

/// `ROW_NUMBER()` over the same rows as a call.
fn row_number(call: &OverCall<'_>) -> Expr {
    let mut expr = call.expr.clone();
    if let ExprKind::Over(over) = &mut expr.kind
        && let ExprKind::Call { name, .. } = &mut over.call.kind
    {
        "ROW_NUMBER".clone_into(&mut name.name);
    }
    expr
}
