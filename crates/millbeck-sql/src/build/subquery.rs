//! The steps that only subqueries need: `UNION ALL`, and a row's time as a column.

use std::sync::Arc;

use millbeck::{Data, Table, Windowed};
use millbeck_formats::Value;

use super::Result;
use super::data::{Key, RecordKey, Values};
use super::flow::{Flow, Rows};
use super::keys::SinkKeys;
use crate::plan::steps::{Node, Step};

impl Flow<'_> {
    pub(super) fn read_time<K: RecordKey>(&self, node: &Node) -> Result<Rows<K>> {
        let rows = self.stream::<K>(node.input())?;
        Ok(rows.transform_values(|mut record, forward| {
            if let Some(Values(row)) = &mut record.value {
                row.push(Value::BigInt(record.timestamp));
            }
            forward.send(record);
            Ok(())
        }))
    }

    pub(super) fn union_of_streams<K: RecordKey>(&self, node: &Node) -> Result<Rows<K>> {
        merged(node, |_, part, crosses| {
            let mut rows = self.stream::<Key>(part)?;
            if crosses {
                // A shuffle drops a null key, so for that stretch every key has a byte before it.
                let bytes = |key: &Key| key.bytes().map(|bytes| [&[1], bytes].concat());
                rows = rows
                    .select_key(move |key, _| bytes(key).unwrap_or_else(|| vec![0]))
                    .repartition(None)
                    .select_key(|key: &Vec<u8>, _| Key::new(key.strip_prefix(&[1])));
            }
            // Without columns a key is null, in any format.
            let keys = (!node.key.part.columns.is_empty())
                .then(|| SinkKeys::new(&part.key.part, &node.key.part, self.catalog.schemas()))
                .transpose()?;
            let errors = Arc::clone(&self.errors);
            Ok(rows.select_key(move |key, _| {
                let key = keys.as_ref().and_then(|it| errors.recover(it.convert(key)));
                K::assemble(key.unwrap_or(Key::NULL), None)
            }))
        })
    }

    pub(super) fn union_of_tables<K: RecordKey>(&self, node: &Node) -> Result<Table<K, Values>> {
        let updates = merged(node, |number, part, crosses| {
            let updates = match part.key.window {
                None => self.numbered::<Key, K>(number, part)?,
                Some(_) => self.numbered::<Windowed<Key>, K>(number, part)?,
            };
            Ok(match crosses {
                true => updates.repartition(None).map(|key, row| (key, row)),
                false => updates,
            })
        });
        Ok(updates?.to_table())
    }

    /// A table's updates, under keys that no other part of its union has.
    fn numbered<Old: RecordKey, K: RecordKey>(&self, number: u8, part: &Node) -> Result<Rows<K>> {
        let updates = self.table::<Old>(part)?.to_stream();
        Ok(updates.try_map(move |key, row| {
            let mut bytes = vec![number];
            Data::encode(&key, &mut bytes)?;
            Ok((K::assemble(Key::new(Some(&bytes)), None), row))
        }))
    }
}

/// Merges what `draw` makes of each part, given its number and whether it must be shuffled first.
fn merged<K: RecordKey>(
    union: &Node,
    draw: impl Fn(u8, &Node, bool) -> Result<Rows<K>>,
) -> Result<Rows<K>> {
    let draw = |number, part: &Node| match part.step {
        Step::Shuffle(_) => draw(number, part.input(), true),
        _ => draw(number, part, false),
    };
    let mut others = (1..).zip(&union.inputs[1..]);
    others.try_fold(draw(0, union.input())?, |all, (number, part)| {
        Ok(all.merge(&draw(number, part)?))
    })
}
