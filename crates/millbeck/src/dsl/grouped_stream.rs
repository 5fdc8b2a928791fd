//! Aggregating a stream by key.

use millbeck_state::Layout;

use super::fold::aggregating;
use super::sink::NullKeys;
use super::table::TableKeys;
use super::{Outcome, Stream, Table, WindowedStream};
use crate::operators::{Context, KeyedUpdate, TableWriter};
use crate::topology::{Node, Role, TableKind};
use crate::{Data, DropReason, Record, Result};

/// A stream on its way to being aggregated.
///
/// Each aggregation makes one store, and a repartition topic if the key has changed. Records with a
/// null key are dropped and counted. A result's timestamp is the greatest of its records'.
pub struct GroupedStream<K, V> {
    pub(super) stream: Stream<K, V>,
}

impl<K: Clone + 'static, V: Data> GroupedStream<K, V> {
    /// Aggregates within [`TimeWindows`](crate::TimeWindows) or [`SessionWindows`](crate::SessionWindows).
    pub fn windowed_by<W>(&self, windows: W) -> WindowedStream<K, V, W> {
        WindowedStream {
            stream: self.stream.clone(),
            windows,
            emit_final: false,
        }
    }

    /// Counts each key's records. Null values are dropped and counted as such.
    pub fn count(&self) -> Table<K, i64> {
        self.aggregate(|| 0, |_, _, count| *count += 1)
    }

    /// Adds each record to its key's aggregate, in place. Null values are dropped and counted, and an
    /// aggregate that becomes null is deleted.
    pub fn aggregate<A: Data, R: Outcome>(
        &self,
        initial: impl Fn() -> A + Send + Sync + 'static,
        add: impl Fn(&K, &V, &mut A) -> R + Send + Sync + 'static,
    ) -> Table<K, A> {
        let add = aggregating(initial, add);
        self.stream
            .fold_by_key(move |table, context, record: Record<K, V>| {
                if record.value.is_null() {
                    return context.drop_record(DropReason::NullValue);
                }
                table.fold(context, &record, |aggregate| {
                    add(&record.key, &record.value, aggregate)
                })
            })
    }
}

impl<K: Clone + 'static, V: Data> Stream<K, V> {
    /// Adds the node of an aggregation without windows.
    pub(super) fn fold_by_key<A: Data>(
        &self,
        process: impl Fn(&mut KeyedUpdate<K, A>, &mut Context, Record<K, V>) -> Result<()>
        + Clone
        + Send
        + Sync
        + 'static,
    ) -> Table<K, A> {
        let keys = self.keys.clone();
        let place = self.add_keyed(keys.clone(), NullKeys::Drop, |parent| {
            let node = Node::new("aggregate", Role::Stateful, vec![parent], move |wiring| {
                let table = KeyedUpdate::new(TableWriter::new(wiring, keys.clone())?);
                wiring.accept_with_hooks(table, process.clone());
                Ok(())
            });
            node.storing(TableKind::Stored, Layout::KeyValue)
        });
        Table::in_store(place, TableKeys::plain(&self.keys))
    }
}
