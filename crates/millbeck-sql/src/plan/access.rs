//! How little of a table's store a pull query's `WHERE` lets it read.
//!
//! The whole condition is still tested on each row that is read, so it is always safe to narrow less.

use std::ops::{Bound, RangeInclusive};

use millbeck_formats::{Format, Row, SqlType, Value};

use super::layout::Layout;
use crate::catalog::{Column, KeyWindow, Source};
use crate::expr;
use crate::syntax::ast::{CompareOp, Expr, ExprKind, Literal};

/// With more alternatives than this, a scan does the work instead.
const MAX_ALTERNATIVES: usize = 4096;

/// The keys and windows outside which no row can pass.
#[derive(Debug)]
pub(crate) struct Access {
    /// Distinct keys, if the condition names them all.
    pub keys: Option<Vec<Row>>,
    /// Bounds that hold for the bytes of a key too.
    pub key_range: (Bound<Value>, Bound<Value>),
    /// The windows' starts, or the sessions' ends.
    pub times: RangeInclusive<i64>,
    /// How many comparisons with constants each alternative has on one key column, at most.
    pub(super) most_key_tests: usize,
    /// Whether the condition is one stretch of a lone `STRING` or `BYTES` key.
    pub(super) is_range: bool,
}

/// A column, compared with a constant.
#[derive(Clone)]
struct Test {
    column: Column,
    operator: CompareOp,
    value: Value,
}

/// Tests that all hold.
type Alternative = Vec<Test>;

impl Access {
    pub(super) fn new(filter: Option<&Expr>, layout: &Layout<'_>) -> Self {
        let source = layout.inputs.leftmost();
        let all = filter.map_or_else(|| vec![Vec::new()], |filter| alternatives(filter, layout));
        let key_tests = |tests| {
            source
                .key_columns()
                .map(move |column| on(tests, column).count())
        };
        let most_key_tests = all.iter().flat_map(key_tests).max().unwrap_or(0);
        let is_text = matches!(source.key.columns.as_slice(), [only] if matches!(only.sql_type, SqlType::String | SqlType::Bytes));
        let is_range = is_text && all.len() == 1 && most_key_tests > 0;
        let (earliest, latest): (Vec<i64>, Vec<i64>) =
            all.iter().map(|tests| times(tests, source.window)).unzip();
        Self {
            keys: pinned_keys(&all, source),
            key_range: match is_range && source.key.format == Format::Kafka {
                true => key_range(&all[0]),
                false => (Bound::Unbounded, Bound::Unbounded),
            },
            times: earliest.into_iter().min().unwrap_or(i64::MIN)
                ..=latest.into_iter().max().unwrap_or(i64::MAX),
            most_key_tests,
            is_range,
        }
    }
}

fn on(tests: &Alternative, column: Column) -> impl Iterator<Item = &Test> {
    tests.iter().filter(move |test| test.column == column)
}

fn pinned_keys(all: &[Alternative], source: &Source) -> Option<Vec<Row>> {
    if source.key.columns.is_empty() {
        return None;
    }
    let mut keys: Vec<Row> = Vec::new();
    for tests in all {
        // 0.0 and -0.0 are equal, and have different bytes.
        let pins = |test: &&Test| test.operator == CompareOp::Equal && !holds_zero(&test.value);
        let pin = |column| on(tests, column).find(pins).map(|test| test.value.clone());
        let key = source.key_columns().map(pin).collect::<Option<Row>>()?;
        if !keys.contains(&key) {
            keys.push(key);
        }
    }
    Some(keys)
}

fn holds_zero(value: &Value) -> bool {
    match value {
        Value::Double(number) => *number == 0.0,
        Value::Array(items) | Value::Struct(items) => items.iter().any(holds_zero),
        _ => false,
    }
}

fn key_range(tests: &Alternative) -> (Bound<Value>, Bound<Value>) {
    // SQL orders text by UTF-16 units, which agree with UTF-8 below the surrogates, and bytes as signed.
    let orders_as_bytes = |test: &&Test| matches!(&test.value, Value::String(text) if text.chars().all(|letter| letter < '\u{E000}'));
    let (mut low, mut high) = (Bound::Unbounded, Bound::Unbounded);
    for Test {
        operator, value, ..
    } in on(tests, Column::Key(0)).filter(orders_as_bytes)
    {
        match operator {
            CompareOp::Greater => low = Bound::Excluded(value.clone()),
            CompareOp::GreaterOrEqual => low = Bound::Included(value.clone()),
            CompareOp::Less => high = Bound::Excluded(value.clone()),
            CompareOp::LessOrEqual => high = Bound::Included(value.clone()),
            _ => {}
        }
    }
    (low, high)
}

/// The least and the greatest time by which the store can have filed a window that passes.
fn times(tests: &Alternative, window: Option<KeyWindow>) -> (i64, i64) {
    let (mut earliest, mut latest) = (i64::MIN, i64::MAX);
    for test in tests {
        let mut is_upper = !matches!(
            test.operator,
            CompareOp::Greater | CompareOp::GreaterOrEqual
        );
        let mut is_lower = !matches!(test.operator, CompareOp::Less | CompareOp::LessOrEqual);
        let time = match (test.column, &test.value, window) {
            (Column::WindowEnd, Value::BigInt(end), Some(KeyWindow::Time { size_ms, .. })) => {
                end.saturating_sub(size_ms)
            }
            // A calendar window starts before its end, but not by a fixed length.
            (Column::WindowEnd, Value::BigInt(end), Some(KeyWindow::Calendar)) => {
                is_lower = false;
                *end
            }
            // A session that starts early can end at any time.
            (Column::WindowStart, Value::BigInt(start), Some(KeyWindow::Session)) => {
                is_upper = false;
                *start
            }
            (Column::WindowStart | Column::WindowEnd, Value::BigInt(time), _) => *time,
            _ => continue,
        };
        if is_lower {
            earliest = earliest.max(time);
        }
        if is_upper {
            latest = latest.min(time);
        }
    }
    (earliest, latest)
}

/// Every row that passes `condition` passes one of the results.
fn alternatives(condition: &Expr, layout: &Layout<'_>) -> Vec<Alternative> {
    let compare =
        |column, operator, constant| Vec::from_iter(test(column, operator, constant, layout));
    let found: Vec<Alternative> = match &condition.kind {
        ExprKind::Or(operands) => operands
            .iter()
            .flat_map(|operand| alternatives(operand, layout))
            .collect(),
        ExprKind::And(operands) => operands.iter().fold(vec![Vec::new()], |so_far, operand| {
            let next = alternatives(operand, layout);
            if so_far.len() * next.len() > MAX_ALTERNATIVES {
                return so_far;
            }
            let with =
                |first: &Alternative, second: &Alternative| [first.as_slice(), second].concat();
            so_far
                .iter()
                .flat_map(|first| next.iter().map(move |second| with(first, second)))
                .collect()
        }),
        ExprKind::Compare(operator, left, right) => {
            let mirrored = mirror(*operator).map(|mirrored| {
                [
                    compare(left, *operator, right),
                    compare(right, mirrored, left),
                ]
            });
            vec![mirrored.unwrap_or_default().concat()]
        }
        ExprKind::Between { value, low, high } => {
            vec![
                [
                    compare(value, CompareOp::GreaterOrEqual, low),
                    compare(value, CompareOp::LessOrEqual, high),
                ]
                .concat(),
            ]
        }
        ExprKind::In { value, list } => list
            .iter()
            .map(|item| compare(value, CompareOp::Equal, item))
            .collect(),
        _ => vec![Vec::new()],
    };
    // One that tests nothing takes in all the others.
    if found.len() > MAX_ALTERNATIVES || found.iter().any(Vec::is_empty) {
        return vec![Vec::new()];
    }
    found
}

/// The comparison with its sides swapped, if it is one that narrows a read.
fn mirror(operator: CompareOp) -> Option<CompareOp> {
    Some(match operator {
        CompareOp::Equal => CompareOp::Equal,
        CompareOp::Less => CompareOp::Greater,
        CompareOp::LessOrEqual => CompareOp::GreaterOrEqual,
        CompareOp::Greater => CompareOp::Less,
        CompareOp::GreaterOrEqual => CompareOp::LessOrEqual,
        CompareOp::NotEqual | CompareOp::Distinct | CompareOp::NotDistinct => return None,
    })
}

fn test(column: &Expr, operator: CompareOp, constant: &Expr, layout: &Layout<'_>) -> Option<Test> {
    let (_, column) = layout.inputs.place(column)?;
    let value_as = |sql_type| expr::constant(constant, sql_type, layout.functions).ok();
    let is_text = matches!(constant.kind, ExprKind::Literal(Literal::String(_)));
    let value = match column {
        Column::WindowStart | Column::WindowEnd if is_text => {
            match value_as(&SqlType::Timestamp)? {
                Value::Timestamp(time_ms) => Value::BigInt(time_ms),
                _ => return None,
            }
        }
        Column::Key(_) | Column::WindowStart | Column::WindowEnd => {
            value_as(layout.inputs.leftmost().type_of(column))?
        }
        _ => return None,
    };
    (!value.is_null()).then_some(Test {
        column,
        operator,
        value,
    })
}
