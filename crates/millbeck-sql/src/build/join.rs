//! Chooses the library's join for each of SQL's. A right join is a left one with its sides swapped.

use std::sync::Arc;

use millbeck::{JoinWindows, Table};
use millbeck_formats::{Row, Value};

use super::Result;
use super::data::{Key, RecordKey, Values};
use super::flow::{Flow, Rows};
use super::keys::{KeyFormat, duration};
use crate::expr::Compiled;
use crate::plan::steps::{Join, JoinMethod, JoinWindow, Node};
use crate::syntax::ast::JoinKind;

/// Makes one row of two, with nulls for a side that is missing.
#[derive(Clone, Copy)]
struct Pairing {
    left_width: usize,
    width: usize,
}

impl Pairing {
    fn of(node: &Node) -> Self {
        Self {
            left_width: node.input().width,
            width: node.width,
        }
    }

    #[inline]
    fn pair(self, left: Option<&Values>, right: Option<&Values>) -> Values {
        let mut row = Row::with_capacity(self.width);
        extend_to(self.left_width, &mut row, left);
        extend_to(self.width, &mut row, right);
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
        let left = self.stream::<K>(node.input())?;
        if let JoinMethod::Within(window) = join.method {
            let right = self.stream(&node.inputs[1])?;
            return Ok(join_streams(
                &left,
                &right,
                join.kind,
                window,
                Pairing::of(node),
            ));
        }
        let (table, width) = (self.table::<K>(&node.inputs[1])?, node.width);
        let append = move |_: &K, mut left: Option<Values>, right: Option<&Values>| {
            if let Some(Values(row)) = &mut left {
                extend_to(width, row, right);
            }
            left
        };
        Ok(match join.kind {
            JoinKind::Inner => left.join_table(&table, move |key, left, right| {
                append(key, left, Some(right))
            }),
            _ => left.left_join_table(&table, append),
        })
    }

    pub(super) fn join_tables<K: RecordKey>(
        &self,
        join: &Join,
        node: &Node,
    ) -> Result<Table<K, Values>> {
        let (left, rows) = (self.table::<K>(node.input())?, Pairing::of(node));
        if let JoinMethod::ForeignKey(foreign_key) = &join.method {
            return self.join_foreign(&left, foreign_key, join.kind, node);
        }
        let right = self.table::<K>(&node.inputs[1])?;
        Ok(match join.kind {
            JoinKind::Inner => left.join(&right, move |_, left, right| {
                rows.pair(Some(left), Some(right))
            }),
            JoinKind::Left => {
                left.left_join(&right, move |_, left, right| rows.pair(Some(left), right))
            }
            JoinKind::Right => {
                right.left_join(&left, move |_, right, left| rows.pair(left, Some(right)))
            }
            JoinKind::Full => left.outer_join(&right, move |_, left, right| rows.pair(left, right)),
        })
    }

    fn join_foreign<K: RecordKey>(
        &self,
        left: &Table<K, Values>,
        foreign_key: &Compiled,
        kind: JoinKind,
        node: &Node,
    ) -> Result<Table<K, Values>> {
        let (right, rows) = (self.table::<Key>(&node.inputs[1])?, Pairing::of(node));
        let keys = KeyFormat::new(&node.inputs[1].key.part)?;
        let (exprs, errors) = ([foreign_key.clone()], Arc::clone(&self.errors));
        let names = move |_: &K, Values(row): &Values| {
            Some(keys.compute(&exprs, row, true, &errors)).filter(|key| key.bytes().is_some())
        };
        Ok(match kind {
            JoinKind::Inner => left.join_foreign(&right, names, move |_, left, right| {
                rows.pair(Some(left), Some(right))
            }),
            _ => left.left_join_foreign(&right, names, move |_, left, right| {
                rows.pair(Some(left), right)
            }),
        })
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
        JoinKind::Left => left.left_join(right, windows, move |_, left, right| {
            pair(Some(left), right)
        }),
        // As in ksqlDB, `before` and `after` are not swapped with the sides.
        JoinKind::Right => {
            right.left_join(left, windows, move |_, right, left| pair(left, Some(right)))
        }
        JoinKind::Full => left.outer_join(right, windows, move |_, left, right| pair(left, right)),
    }
}
