//! Joining a stream to a table.

use std::sync::Arc;

use super::sink::NullKeys;
use super::{Stream, Table};
use crate::codec::encode_key;
use crate::topology::{Node, Role};
use crate::{Data, DropReason, Record};

impl<K: Clone + 'static, V: Data> Stream<K, V> {
    /// Joins each record to the row that its key has in `table` at that moment.
    ///
    /// Only the stream's records give results. Those with no row, a null key or a null value are
    /// dropped and counted. The table gets a store. The stream is shuffled if its key has changed;
    /// otherwise both topics must have equally many partitions.
    pub fn join_table<T: 'static, W: Clone + 'static>(
        &self,
        table: &Table<K, T>,
        join: impl Fn(&K, V, &T) -> W + Send + Sync + 'static,
    ) -> Stream<K, W> {
        self.look_up(table, NullKeys::Drop, move |key, value, row| {
            row.map(|row| join(key, value, row))
        })
    }

    /// As [`join_table`](Self::join_table), but a record with no row or a null key is joined to `None`.
    pub fn left_join_table<T: 'static, W: Clone + 'static>(
        &self,
        table: &Table<K, T>,
        join: impl Fn(&K, V, Option<&T>) -> W + Send + Sync + 'static,
    ) -> Stream<K, W> {
        self.look_up(table, NullKeys::Keep, move |key, value, row| {
            Some(join(key, value, row))
        })
    }

    fn look_up<T: 'static, W: Clone + 'static>(
        &self,
        table: &Table<K, T>,
        null_keys: NullKeys,
        join: impl Fn(&K, V, Option<&T>) -> Option<W> + Send + Sync + 'static,
    ) -> Stream<K, W> {
        let (join, build_lookup, keys) = (
            Arc::new(join),
            table.lookup.clone(),
            table.keys.on_topics.clone(),
        );
        let place = self.add_keyed(keys.clone(), null_keys, |parent| {
            Node::new("join", Role::Stateful, vec![parent], move |wiring| {
                let (join, keys, mut next) = (join.clone(), keys.clone(), wiring.next());
                let (mut lookup, mut buffer) = (build_lookup(wiring)?, Vec::new());
                wiring.accept(0, move |context, record: Record<K, V>| {
                    if record.value.is_null() {
                        return context.drop_record(DropReason::NullValue);
                    }
                    let Record {
                        key,
                        value,
                        timestamp,
                        headers,
                    } = record;
                    let (mut value, mut joined) = (Some(value), None);
                    lookup(&key, timestamp, &mut |row| {
                        joined = value
                            .take()
                            .and_then(|value| join(&key, value, row.map(|row| &row.value)));
                    })?;
                    match joined {
                        Some(value) => next(
                            context,
                            Record {
                                key,
                                value,
                                timestamp,
                                headers,
                            },
                        ),
                        None if encode_key(&*keys, &key, &mut buffer)?.is_none() => {
                            context.drop_record(DropReason::NullKey)
                        }
                        None => context.drop_record(DropReason::NoMatch),
                    }
                });
                Ok(())
            })
        });
        let table = place.id_of(&table.place);
        place.edit(|node| (node.lookups, node.copartitions) = (vec![table], true));
        Stream::new(place, self.keys.clone(), false)
    }
}
