//! Chooses the library's join for each of SQL's. A right join is a left one with its sides swapped.

use std::sync::Arc;
use std::time::Duration;

use millbeck::{JoinWindows, Table};
use millbeck_formats::{Row, Value};

use super::Result;
use super::data::{Key, RecordKey, Values};
use super::evaluate::ExpressionErrors;
use super::flow::{Flow, Rows};
use super::keys::{KeyFormat, duration};
use super::row_steps::RowSteps;
use crate::expr::Compiled;
use crate::plan::steps::{Join, JoinMethod, JoinWindow, Node, Step};
use crate::syntax::ast::JoinKind;

/// Makes one row of two, with nulls for a side that is missing or fails the join's condition.
#[derive(Clone)]
struct Pairing {
    left_width: usize,
    width: usize,
    condition: Option<Compiled>,
    errors: Arc<ExpressionErrors>,
}

impl Pairing {
    #[inline]
    fn pair(&self, left: Option<&Values>, right: Option<&Values>) -> Values {
        let mut row = Row::with_capacity(self.width);
        extend_to(self.left_width, &mut row, left);
        extend_to(self.width, &mut row, right);
        Values(row)
    }

    #[inline]
    fn passes(&self, row: &[Value]) -> bool {
        let condition = self.condition.as_ref();
        condition.is_none_or(|condition| self.errors.holds(condition, row))
    }

    fn are_partners(&self, left: Option<&Values>, right: Option<&Values>) -> bool {
        self.condition.is_none() || self.passes(&self.pair(left, right).0)
    }

    /// Adds the right side to the left's row, in place.
    #[inline]
    fn append(&self, Values(row): &mut Values, right: Option<&Values>) {
        extend_to(self.width, row, right);
        if right.is_some() && !self.passes(row) {
            row[self.left_width..].fill(Value::Null);
        }
    }

    fn keeping_left(&self, left: &Values, right: Option<&Values>) -> Values {
        let mut row = Values(Row::with_capacity(self.width));
        extend_to(self.left_width, &mut row.0, Some(left));
        self.append(&mut row, right);
        row
    }

    fn keeping_right(&self, left: Option<&Values>, right: &Values) -> Values {
        let Values(mut row) = self.pair(left, Some(right));
        if left.is_some() && !self.passes(&row) {
            row[..self.left_width].fill(Value::Null);
        }
        Values(row)
    }
}

#[inline]
fn extend_to(width: usize, row: &mut Row, side: Option<&Values>) {
    match side {
        Some(Values(columns)) => row.extend(columns.iter().cloned()),
        None => row.resize(width, Value::Null),
    }
}

impl Flow<'_> {
    pub(super) fn join_stream<K: RecordKey>(&self, join: &Join, node: &Node) -> Result<Rows<K>> {
        let (left, rows) = (self.stream::<K>(node.input())?, self.pairing(join, node));
        let (right, is_inner) = (&node.inputs[1], join.kind == JoinKind::Inner);
        let (table, grace_ms) = match &join.method {
            JoinMethod::Within(window) => {
                let right = self.stream(right)?;
                return Ok(join_streams(&left, &right, join.kind, *window, rows));
            }
            JoinMethod::Global(key) => return self.join_global(&left, key, join, node),
            JoinMethod::AsOf(history) => {
                let kept = history.retention_ms.map_or(Duration::MAX, duration);
                (self.table::<K>(right)?.versioned(kept), history.grace_ms)
            }
            _ => (self.side::<K>(right)?, None),
        };
        let append = move |_: &K, mut left: Option<Values>, right: Option<&Values>| {
            if let Some(left) = &mut left {
                rows.append(left, right);
            }
            left
        };
        let grace_ms = grace_ms.or(node.waits_for_table().then_some(0));
        let waiting = grace_ms.map(|grace_ms| left.with_grace(duration(grace_ms)));
        if !is_inner {
            return Ok(match waiting {
                Some(left) => left.left_join_table(&table, append),
                None => left.left_join_table(&table, append),
            });
        }
        let append = move |key: &K, left, right: &Values| append(key, left, Some(right));
        Ok(match waiting {
            Some(left) => left.join_table(&table, append),
            None => left.join_table(&table, append),
        })
    }

    fn join_global<K: RecordKey>(
        &self,
        left: &Rows<K>,
        key: &[Compiled],
        join: &Join,
        node: &Node,
    ) -> Result<Rows<K>> {
        let (table, picks) = self.scan_global(node.inputs[1].leftmost())?;
        let (key_of, rows) = (self.right_key(key, node)?, self.pairing(join, node));
        let key = move |_: &K, left: &Option<Values>| left.as_ref().map_or(Key::NULL, &key_of);
        let append = move |_: &K, _: &Key, mut left: Option<Values>, right: Option<&Values>| {
            if let Some(left) = &mut left {
                rows.append(left, right.map(|right| picks.pick(right)).as_ref());
            }
            left
        };
        Ok(match join.kind {
            JoinKind::Inner => left.join_global(&table, key, move |key, found, left, right| {
                append(key, found, left, Some(right))
            }),
            _ => left.left_join_global(&table, key, append),
        })
    }

    pub(super) fn join_tables<K: RecordKey>(
        &self,
        join: &Join,
        node: &Node,
    ) -> Result<Table<K, Values>> {
        let rows = self.pairing(join, node);
        if let JoinMethod::ForeignKey(foreign_key) = &join.method {
            return self.join_foreign(foreign_key, join.kind, rows, node);
        }
        let (left, right) = (
            self.side::<K>(node.input())?,
            self.side::<K>(&node.inputs[1])?,
        );
        Ok(match join.kind {
            JoinKind::Inner => left.join(&right, move |_, left, right| {
                rows.pair(Some(left), Some(right))
            }),
            JoinKind::Left => {
                left.left_join(&right, move |_, left, right| rows.keeping_left(left, right))
            }
            JoinKind::Right => {
                right.left_join(&left, move |_, right, left| rows.keeping_right(left, right))
            }
            JoinKind::Full => left.outer_join(&right, move |_, left, right| rows.pair(left, right)),
        })
    }

    fn join_foreign<K: RecordKey>(
        &self,
        foreign_key: &[Compiled],
        kind: JoinKind,
        rows: Pairing,
        node: &Node,
    ) -> Result<Table<K, Values>> {
        let (left, right) = (
            self.table::<K>(node.input())?,
            self.table::<Key>(&node.inputs[1])?,
        );
        let key_of = self.right_key(foreign_key, node)?;
        let names =
            move |_: &K, row: &Values| Some(key_of(row)).filter(|key| key.bytes().is_some());
        Ok(match kind {
            JoinKind::Inner => left.join_foreign(&right, names, move |_, left, right| {
                rows.pair(Some(left), Some(right))
            }),
            _ => left.left_join_foreign(&right, names, move |_, left, right| {
                rows.keeping_left(left, right)
            }),
        })
    }

    /// A table in which a join looks rows up.
    ///
    /// A windowed aggregate's own store will not do. It has windows that are still open, and loses old
    /// ones by its own clock, which may be far ahead of the other side's.
    fn side<K: RecordKey>(&self, node: &Node) -> Result<Table<K, Values>> {
        let (table, (_, under)) = (self.table::<K>(node)?, RowSteps::ending_at(node)?);
        Ok(match under.step {
            Step::Aggregate(_) if node.key.window.is_some() => table.to_stream().to_table(),
            _ => table,
        })
    }

    /// Gives the key of the right side's row that a left row names.
    fn right_key(
        &self,
        exprs: &[Compiled],
        join: &Node,
    ) -> Result<impl Fn(&Values) -> Key + use<>> {
        let keys = KeyFormat::new(&join.inputs[1].key.part)?;
        let (exprs, errors) = (exprs.to_vec(), Arc::clone(&self.errors));
        Ok(move |Values(row): &Values| keys.compute(&exprs, row, true, &errors))
    }

    fn pairing(&self, join: &Join, node: &Node) -> Pairing {
        Pairing {
            left_width: node.input().width,
            width: node.width,
            condition: join.condition.clone(),
            errors: Arc::clone(&self.errors),
        }
    }
}

fn join_streams<K: RecordKey>(
    left: &Rows<K>,
    right: &Rows<K>,
    kind: JoinKind,
    window: JoinWindow,
    rows: Pairing,
) -> Rows<K> {
    let mut windows = JoinWindows::new(duration(window.before_ms), duration(window.grace_ms))
        .after(duration(window.after_ms));
    if window.is_eager {
        windows = windows.emit_eagerly();
    }
    let tested = rows.clone();
    let matches = move |_: &K, left: &Option<Values>, right: &Option<Values>| {
        tested.are_partners(left.as_ref(), right.as_ref())
    };
    let pair = move |left: Option<&Option<Values>>, right: Option<&Option<Values>>| {
        Some(rows.pair(
            left.and_then(Option::as_ref),
            right.and_then(Option::as_ref),
        ))
    };
    match kind {
        JoinKind::Inner => left.join(right, windows, move |_, left, right| {
            pair(Some(left), Some(right))
        }),
        JoinKind::Left => left.left_join_if(right, windows, matches, move |_, left, right| {
            pair(Some(left), right)
        }),
        // As in ksqlDB, `before` and `after` are not swapped with the sides.
        JoinKind::Right => right.left_join_if(
            left,
            windows,
            move |key, right, left| matches(key, left, right),
            move |_, right, left| pair(left, Some(right)),
        ),
        JoinKind::Full => left.outer_join_if(right, windows, matches, move |_, left, right| {
            pair(left, right)
        }),
    }
}
