//! Gives records new keys: for a join, or for `PARTITION BY`.

use std::sync::Arc;

use millbeck::Window;
use millbeck_formats::{Row, Value};

use super::Result;
use super::data::{Key, RecordKey, Values};
use super::flow::{Flow, Rows};
use super::keys::{KeyFormat, SinkKeys};
use super::scan::Scanner;
use crate::catalog::KeyWindow;
use crate::expr::Compiled;
use crate::plan::steps::{NewKey, Node, PartitionBy, Shuffle};

impl Flow<'_> {
    /// The library shuffles records whose key has been touched, once a join or a table needs them.
    pub(super) fn shuffle<K: RecordKey>(
        &self,
        rows: &Rows<K>,
        step: &Arc<Shuffle>,
        node: &Node,
    ) -> Result<Rows<K>> {
        let (step, errors, in_keys) = (Arc::clone(step), Arc::clone(&self.errors), node.key.window);
        let keys = KeyFormat::new(&node.key.part)?;
        let old_part = match step.key {
            NewKey::Computed { .. } => &node.key.part,
            _ => &node.input().key.part,
        };
        let old_keys = KeyFormat::new(old_part)?;
        let conversion = SinkKeys::new(old_part, &node.key.part, self.catalog.schemas())?;
        Ok(rows.map(move |old, mut value| {
            let key = match (&step.key, &value) {
                (
                    NewKey::Computed {
                        columns,
                        takes_nulls,
                    },
                    Some(Values(row)),
                ) => keys.compute(columns, row, !takes_nulls, &errors),
                (NewKey::Computed { .. }, None) => Key::NULL,
                _ if old.key().bytes().is_none() => Key::NULL,
                (NewKey::Reordered(order), _) => {
                    let old = old_keys.columns(old.key(), &errors);
                    let columns: Row = order.iter().map(|at| old[*at].clone()).collect();
                    errors.recover(keys.encode(&columns)).unwrap_or(Key::NULL)
                }
                (NewKey::Same, _) => errors
                    .recover(conversion.convert(old.key()))
                    .unwrap_or(Key::NULL),
            };
            if let Some(Values(row)) = &mut value {
                step.spent
                    .iter()
                    .for_each(|index| row[*index] = Value::Null);
            }
            (
                K::assemble(key, old.window().map(|window| resized(window, in_keys))),
                value,
            )
        }))
    }

    pub(super) fn partition_by<Old: RecordKey, K: RecordKey>(
        &self,
        step: &Arc<PartitionBy>,
        node: &Node,
    ) -> Result<Rows<K>> {
        let (step, errors) = (Arc::clone(step), Arc::clone(&self.errors));
        let (keys, scanner) = (
            KeyFormat::new(&node.key.part)?,
            Scanner::new(node.leftmost(), 0, self.catalog.schemas())?,
        );
        let select = move |old: &Old, value: &Option<Values>| {
            if let Some(Values(row)) = value {
                return keys.compute(&step.keys, row, false, &errors);
            }
            // No join passes a null value on, so this record has its source's key. Below a subquery
            // it may not, and there no column is taken from it.
            let Ok(row) = scanner.key_row(old.key()) else {
                return Key::NULL;
            };
            let column = |(expr, is_known): (&Compiled, &bool)| match is_known {
                true => errors.value(expr, &row),
                false => Value::Null,
            };
            let columns: Row = step
                .keys
                .iter()
                .zip(&step.from_key_alone)
                .map(column)
                .collect();
            errors.recover(keys.encode(&columns)).unwrap_or(Key::NULL)
        };
        let rows = self.stream::<Old>(node.input())?;
        Ok(rows.select_key(move |old, value| K::assemble(select(old, value), None)))
    }
}

/// Windows of a fixed size match by their starts, which are all that their topics hold.
fn resized(window: Window, in_keys: Option<KeyWindow>) -> Window {
    match in_keys {
        Some(KeyWindow::Time { size_ms, .. }) => Window {
            end: window.start.saturating_add(size_ms),
            ..window
        },
        _ => window,
    }
}
