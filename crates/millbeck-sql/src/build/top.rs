//! Draws a ranking with the library's top-N.

use std::sync::Arc;

use millbeck::{Sortable, Table, Top, Windowed};
use millbeck_formats::{Row, Value};

use super::Result;
use super::data::{Key, RecordKey, Values};
use super::flow::{Flow, with_row};
use super::keys::KeyFormat;
use crate::expr::sortable;
use crate::plan::steps::{Node, TopN};
use crate::syntax::ast::SourceKind;

/// How one query's rows are ranked, whatever they come from.
type Ranks = Top<Key, Values, Key>;

/// Gives a row its partition.
type Partitioner = Arc<dyn Fn(Values) -> (Key, Values) + Send + Sync>;

/// The values of a row's `ORDER BY`, as bytes.
struct Order(Vec<u8>);

impl Sortable for Order {
    fn write_sortable(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.0);
    }
}

impl Flow<'_> {
    /// A ranking whose keys have no window.
    pub(super) fn top_n(&self, step: &Arc<TopN>, node: &Node) -> Result<Table<Key, Values>> {
        match node.input().key.window {
            None => self.top_n_of::<Key>(step, node),
            Some(_) => self.top_n_of::<Windowed<Key>>(step, node),
        }
    }

    pub(super) fn top_n_in_windows(
        &self,
        step: &Arc<TopN>,
        node: &Node,
    ) -> Result<Table<Windowed<Key>, Values>> {
        let (partition, ranks) = (self.partitioner(step, node)?, self.ranks(step, node)?);
        let rows = self.table::<Windowed<Key>>(node.input())?;
        Ok(rows.top_in_windows(move |_, row| partition(row), ranks))
    }

    fn top_n_of<Old: RecordKey>(
        &self,
        step: &Arc<TopN>,
        node: &Node,
    ) -> Result<Table<Key, Values>> {
        let (partition, ranks) = (self.partitioner(step, node)?, self.ranks(step, node)?);
        if node.input().kind == SourceKind::Table {
            let rows = self.table::<Old>(node.input())?;
            return Ok(rows.top(move |_, row| partition(row), ranks));
        }
        let rows = match step.shuffles {
            true => self
                .stream::<Old>(node.input())?
                .transform(move |record, forward| {
                    with_row(record, forward, |_, row| partition(Values(row)))
                }),
            false => self
                .stream::<Key>(node.input())?
                .transform_values(|record, forward| {
                    with_row(record, forward, |key, row| (key, Values(row)))
                }),
        };
        Ok(rows.group_by_key().top(ranks))
    }

    fn partitioner(&self, step: &Arc<TopN>, node: &Node) -> Result<Partitioner> {
        if step.keys.is_empty() {
            return Ok(Arc::new(|row| (Key::new(Some(&[0])), row)));
        }
        let format = KeyFormat::new(step.partitions.as_ref().unwrap_or(&node.key.part))?;
        let (step, errors) = (Arc::clone(step), Arc::clone(&self.errors));
        Ok(Arc::new(move |row| {
            (format.compute(&step.keys, &row.0, true, &errors), row)
        }))
    }

    fn ranks(&self, step: &Arc<TopN>, node: &Node) -> Result<Ranks> {
        let (keys, errors) = (Arc::clone(step), Arc::clone(&self.errors));
        let order = move |Values(row): &Values| {
            let mut bytes = Vec::with_capacity(32);
            for key in &keys.order {
                let (value, from) = (errors.value(&key.value, row), bytes.len());
                sortable::write_ordered(&value, key.is_descending, key.nulls_first, &mut bytes);
                sortable::shorten(&mut bytes, from);
            }
            Order(bytes)
        };
        let ranks = match &step.partitions {
            None => Top::one(order),
            Some(partitions) => {
                let partitions = (!step.keys.is_empty()).then(|| KeyFormat::new(partitions));
                let (partitions, keys) = (partitions.transpose()?, KeyFormat::new(&node.key.part)?);
                let errors = Arc::clone(&self.errors);
                let numbered = move |partition: &Key, rank: u32| {
                    let mut columns = match &partitions {
                        _ if partition.bytes().is_none() => return Key::NULL,
                        Some(format) => format.columns(partition, &errors),
                        None => Row::new(),
                    };
                    columns.push(Value::BigInt(rank.into()));
                    errors.recover(keys.encode(&columns)).unwrap_or(Key::NULL)
                };
                match (Top::rows(step.count, order), step.keeps_ties) {
                    (rows, true) => rows.with_ties().keyed_by(numbered),
                    (rows, false) => rows.keyed_by(numbered),
                }
            }
        };
        Ok(match step.latest_first {
            true => ranks.latest_first(),
            false => ranks,
        })
    }
}
