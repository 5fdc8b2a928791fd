//! A trace's joins.

use millbeck::JoinWindows;

use super::functions::{Selector, shown};
use super::topology::{Case, Flow};
use super::trace::{JoinKind, Millis, Node, Text};
use crate::suite::Result;

const NO_OUTER: &str = "this kind of join cannot be outer";

fn joined(left: Option<&String>, right: Option<&String>) -> String {
    format!("({},{})", shown(&left.cloned()), shown(&right.cloned()))
}

/// As [`joined`], for the values of streams.
fn paired(left: Option<&Text>, right: Option<&Text>) -> Text {
    Some(joined(
        left.and_then(Option::as_ref),
        right.and_then(Option::as_ref),
    ))
}

/// As [`joined`], for a stream's value and the row that was looked up for it.
fn enriched(_key: &Text, value: Text, row: Option<&String>) -> Text {
    Some(joined(value.as_ref(), row))
}

fn matched(key: &Text, value: Text, row: &String) -> Text {
    enriched(key, value, Some(row))
}

impl Case {
    pub(super) fn join_streams(
        &self,
        node: &Node,
        kind: JoinKind,
        windows: JoinWindows,
    ) -> Result<Flow> {
        let (left, right) = (self.stream(node, 0)?, self.stream(node, 1)?);
        let result = match kind {
            JoinKind::Inner => left.join(&right, windows, |_, left, right| {
                paired(Some(left), Some(right))
            }),
            JoinKind::Left => {
                left.left_join(&right, windows, |_, left, right| paired(Some(left), right))
            }
            JoinKind::Outer => {
                left.outer_join(&right, windows, |_, left, right| paired(left, right))
            }
        };
        Ok(Flow::Stream(result.named(&node.id)))
    }

    pub(super) fn join_stream_to_table(
        &self,
        node: &Node,
        kind: JoinKind,
        grace: Option<Millis>,
    ) -> Result<Flow> {
        let (stream, table) = (self.stream(node, 0)?, self.table(node, 1)?);
        let result = match (kind, grace) {
            (JoinKind::Inner, None) => stream.join_table(&table, matched),
            (JoinKind::Inner, Some(grace)) => {
                stream.with_grace(grace.0).join_table(&table, matched)
            }
            (JoinKind::Left, None) => stream.left_join_table(&table, enriched),
            (JoinKind::Left, Some(grace)) => {
                stream.with_grace(grace.0).left_join_table(&table, enriched)
            }
            (JoinKind::Outer, _) => return Err(NO_OUTER.into()),
        };
        Ok(Flow::Stream(result.named(&node.id)))
    }

    pub(super) fn join_globally(
        &self,
        node: &Node,
        kind: JoinKind,
        selector: Selector,
    ) -> Result<Flow> {
        let (stream, Flow::Global(table)) = (self.stream(node, 0)?, self.input(node, 1)?) else {
            return Err("input 1 is not a global table".into());
        };
        let select = move |key: &Text, value: &Text| selector.select(key, value.as_deref());
        Ok(Flow::Stream(match kind {
            JoinKind::Inner => {
                stream.join_global(table, select, |key, _, value, row| matched(key, value, row))
            }
            JoinKind::Left => stream.left_join_global(table, select, |key, _, value, row| {
                enriched(key, value, row)
            }),
            JoinKind::Outer => return Err(NO_OUTER.into()),
        }))
    }

    pub(super) fn join_tables(&mut self, node: &Node, kind: JoinKind) -> Result<Flow> {
        let (left, right) = (self.table(node, 0)?, self.table(node, 1)?);
        let result = match kind {
            JoinKind::Inner => left.join(&right, |_, left, right| joined(Some(left), Some(right))),
            JoinKind::Left => left.left_join(&right, |_, left, right| joined(Some(left), right)),
            JoinKind::Outer => left.outer_join(&right, |_, left, right| joined(left, right)),
        };
        Ok(self.keep(node, result))
    }

    pub(super) fn join_by_foreign_key(
        &mut self,
        node: &Node,
        kind: JoinKind,
        selector: Selector,
    ) -> Result<Flow> {
        let (left, right) = (self.table(node, 0)?, self.table(node, 1)?);
        let foreign_key =
            move |key: &Text, value: &String| selector.select(key, Some(value)).map(Some);
        let result = match kind {
            JoinKind::Inner => left.join_foreign(&right, foreign_key, |_, left, right| {
                joined(Some(left), Some(right))
            }),
            JoinKind::Left => left.left_join_foreign(&right, foreign_key, |_, left, right| {
                joined(Some(left), right)
            }),
            JoinKind::Outer => return Err(NO_OUTER.into()),
        };
        Ok(self.keep(node, result))
    }
}
