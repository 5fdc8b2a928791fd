//! Aggregating a table: a row that changes leaves its old group and enters its new one.

use std::sync::Arc;

use super::aggregation::Aggregation;
use super::fold::{aggregating, reducing};
use super::{Outcome, Stream, Table};
use crate::codec::encode_key;
use crate::operators::Fold;
use crate::record::Change;
use crate::topology::{Demand, Node, Role};
use crate::{Data, DataCodec, DropReason, Record, Result};

/// A table on its way to being aggregated.
///
/// Each aggregation makes a repartition topic and a store, and the table above gets a store too. A
/// group that empties stays, with whatever its aggregate has become. A result's timestamp is the
/// greatest of its updates'.
///
/// ```
/// # use millbeck::*;
/// let cities = Topic::<String, Option<String>>::new("cities");
/// let builder = Builder::new();
/// let by_city = builder.table(&cities).group_by(|_person, city| (city, 1_i64));
/// let residents = by_city.reduce(|_, one, sum| *sum += one, |_, one, sum| *sum -= one).queryable();
///
/// let mut driver = TestDriver::new(&builder.build()?)?;
/// driver.send(&cities, "Ann".into(), Some("Oslo".into()), 0)?;
/// driver.send(&cities, "Ann".into(), Some("Rome".into()), 1)?;
/// assert_eq!(driver.store(&residents).get(&"Oslo".into())?.map(|row| row.value), Some(0));
/// # Ok::<(), Error>(())
/// ```
pub struct GroupedTable<K, V> {
    changes: Stream<K, Change<V>>,
}

impl<K: Clone + 'static, V: Clone + 'static> Table<K, V> {
    /// Gives each row a group, and the value to aggregate there. Rows with a null group are dropped and
    /// counted.
    ///
    /// See [`GroupedTable`] for an example, and for time, topics and stores.
    pub fn group_by<L: Data, W: Data>(
        &self,
        select: impl Fn(&K, V) -> (L, W) + Send + Sync + 'static,
    ) -> GroupedTable<L, W> {
        let select = Arc::new(select);
        let mut node = Node::new(
            "group-by",
            Role::Stateless,
            vec![self.place.id],
            move |wiring| {
                let (select, mut next) = (select.clone(), wiring.next());
                let mut buffers = (Vec::new(), Vec::new());
                wiring.accept(0, move |context, record: Record<K, Change<V>>| {
                    if !record.value.is_latest {
                        return context.drop_record(DropReason::Late);
                    }
                    let Record {
                        key,
                        value,
                        timestamp,
                        headers,
                    } = record;
                    let groups = context.map_change(value, |value| {
                        Some(select(&key, value)).filter(|(_, value)| !value.is_null())
                    })?;
                    let mut send = |key: L, old, new| {
                        next(
                            context,
                            Record {
                                key,
                                value: Change::<W>::between(old, new),
                                timestamp,
                                headers: headers.clone(),
                            },
                        )
                    };
                    match (groups.old, groups.new) {
                        // One record for both halves, so that no result shows the row as missing.
                        (Some(old), Some(new)) if is_same_key(&old.0, &new.0, &mut buffers)? => {
                            send(new.0, Some(old.1), Some(new.1))
                        }
                        (old, new) => {
                            old.map_or(Ok(()), |(group, value)| send(group, Some(value), None))?;
                            new.map_or(Ok(()), |(group, value)| send(group, None, Some(value)))
                        }
                    }
                });
                Ok(())
            },
        );
        node.old_values = Demand::Yes;
        GroupedTable {
            changes: Stream::new(self.place.add(node), DataCodec::shared(), true),
        }
    }
}

fn is_same_key<K: Data>(left: &K, right: &K, buffers: &mut (Vec<u8>, Vec<u8>)) -> Result<bool> {
    let codec = DataCodec::default();
    Ok(encode_key(&codec, left, &mut buffers.0)? == encode_key(&codec, right, &mut buffers.1)?)
}

impl<K: Clone + 'static, V: Data> GroupedTable<K, V> {
    /// For each update, the value that leaves a group and the one that enters it: at least one of the
    /// two. A row that moves between groups gives a record for each. The key counts as changed.
    pub fn changes(&self) -> Stream<K, Change<V>> {
        self.changes.clone()
    }

    /// Counts the rows of each group.
    pub fn count(&self) -> Table<K, i64> {
        self.aggregate(|| 0, |_, _, count| *count += 1, |_, _, count| *count -= 1)
    }

    /// Keeps an aggregate of each group's rows. For a row that changes, `subtract` is given its old
    /// value and then `add` its new one.
    pub fn aggregate<A: Data, R: Outcome>(
        &self,
        initial: impl Fn() -> A + Send + Sync + 'static,
        add: impl Fn(&K, &V, &mut A) -> R + Send + Sync + 'static,
        subtract: impl Fn(&K, &V, &mut A) -> R + Send + Sync + 'static,
    ) -> Table<K, A> {
        self.fold(aggregating(initial, add), subtract)
    }

    /// As [`aggregate`](Self::aggregate), with a group's first value as its first aggregate.
    pub fn reduce<R: Outcome>(
        &self,
        add: impl Fn(&K, &V, &mut V) -> R + Send + Sync + 'static,
        subtract: impl Fn(&K, &V, &mut V) -> R + Send + Sync + 'static,
    ) -> Table<K, V> {
        self.fold(reducing(add), subtract)
    }

    fn fold<A: Data, R: Outcome>(
        &self,
        add: Fold<K, V, A>,
        subtract: impl Fn(&K, &V, &mut A) -> R + Send + Sync + 'static,
    ) -> Table<K, A> {
        let replace = move |key: &K, change: &Change<V>, aggregate: &mut Option<A>| {
            if let (Some(old), Some(aggregate)) = (&change.old, &mut *aggregate) {
                subtract(key, old, aggregate).into_result()?;
            }
            aggregate.take_if(|aggregate| aggregate.is_null());
            change
                .new
                .as_ref()
                .map_or(Ok(()), |new| add(key, new, aggregate))
        };
        let table = Aggregation::of(&self.changes, Arc::new(replace)).by_key();
        table.place.edit(|node| node.subtracts = true);
        table
    }
}
