//! Stores that have their source topic for a changelog.

use std::rc::Rc;
use std::sync::Arc;

use millbeck_state::{BoxError, Layout};

use super::declare::plain_keys;
use super::{Builder, Source, Table};
use crate::codec::encode_key;
use crate::operators::Context;
use crate::stores::{Access, Backing, Moment, Writer};
use crate::topology::{Node, Role, StoreSpec};
use crate::{
    Data, Declared, Error, KeyValueStore, Record, Stamped, StartAt, StoreReader, StoreRef,
};

impl Builder {
    /// Reads a topic as a [table](Self::table) whose store has that topic for its changelog, so
    /// nothing is written twice. Processors can read it, as they can any table.
    ///
    /// The topic should be compacted, and is always read from its start. After a crash the store is
    /// rebuilt from there.
    ///
    /// ```
    /// # use millbeck::*;
    /// # let [input, output] = ["input", "output"].map(Topic::<i64, Option<i64>>::new);
    /// # let builder = Builder::new();
    /// let table = builder.read_only_table(&input).queryable();
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&input, 1, Some(5), 0)?;
    /// driver.lose_state_and_recover()?;
    /// assert_eq!(driver.store(&table).value(&1)?, Some(5));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn read_only_table<K: Clone + 'static, V: Data>(
        &self,
        source: impl Into<Source<K, Option<V>>>,
    ) -> Table<K, V> {
        let mut source = for_rebuilding(source.into());
        source.spec.is_table = true;
        let (decoding, keys) = (source.decoding(), source.keys.clone());
        let table = self.table(source).stored();
        table.place.edit(|node| {
            node.store_settings.backing = Backing::Source;
            let build_table = std::mem::replace(&mut node.build, Box::new(|_| Ok(())));
            node.build = Box::new(move |wiring| {
                let (store, keys, mut buffer) =
                    (wiring.store(wiring.id(), 0)?, keys.clone(), Vec::new());
                let write = move |_: &mut Context, record: Record<K, Option<V>>| {
                    if let Some(key) = encode_key(&*keys, &record.key, &mut buffer)? {
                        let timestamp = record.timestamp;
                        let value = record.value.filter(|value| !value.is_null());
                        let row = value.map(|value| Stamped { value, timestamp });
                        store.borrow_mut().put(key, row)?;
                    }
                    Ok(())
                };
                wiring.add_replay(decoding(wiring, Box::new(write)));
                build_table(wiring)
            });
        });
        table
    }

    /// Declares a store whose rows are written by a function, which is given each record of a topic,
    /// nulls included. Processors can only read it. Each task has what its own partition gave.
    ///
    /// The topic is its changelog, and is always read from its start. After a crash the store is emptied
    /// and `update` runs again on what the topic still has, so it should depend on nothing else. Give the
    /// store a new name when `update` changes.
    ///
    /// ```
    /// # use millbeck::*;
    /// let (builder, cities) = (Builder::new(), Topic::<i64, String>::new("cities"));
    /// let lengths = builder.read_only_store("lengths", &cities, |city, store: &KeyValueStore<i64, i64>| {
    ///     store.put(&city.key, city.value.len().try_into()?)?;
    ///     Ok(())
    /// });
    /// let lengths = lengths.queryable();
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&cities, 1, "Oslo".to_owned(), 0)?;
    /// driver.lose_state_and_recover()?;
    /// assert_eq!(driver.store(&lengths).value(&1)?, Some(4));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn read_only_store<K: Clone + 'static, V: Clone + 'static, L: Data, W: Data>(
        &self,
        name: &str,
        source: impl Into<Source<K, V>>,
        update: impl Fn(Record<K, V>, &KeyValueStore<L, W>) -> Result<(), BoxError>
        + Send
        + Sync
        + 'static,
    ) -> Declared<StoreReader<'static, L, W>> {
        let source = for_rebuilding(source.into());
        let (decoding, keys) = (source.decoding(), plain_keys::<L>());
        let (update, store_keys, source) =
            (Arc::new(update), keys.clone(), self.stream(source).place);
        let mut node = Node::new(
            "read-only",
            Role::Stateful,
            vec![source.id],
            move |wiring| {
                let (update, moment) = (update.clone(), Rc::new(Moment::default()));
                let rows = Access::Own(wiring.store(wiring.id(), 0)?);
                let store = KeyValueStore {
                    writer: Writer::new(rows, store_keys.clone(), &moment),
                    recency: None,
                    deadlines: None,
                };
                let apply = Rc::new(move |record: Record<K, V>| {
                    moment.timestamp.set(record.timestamp);
                    moment.watch(|| {
                        update(record, &store).map_err(Error::function("read_only_store"))
                    })
                });
                let apply_again = apply.clone();
                let replay = move |context: &mut Context, record| match apply_again(record) {
                    Err(error @ (Error::Store(_) | Error::Decode(_))) => Err(error),
                    // The task has been past this record, so the failure was skipped and counted then.
                    Err(_) if context.failures.may_skip => Ok(()),
                    outcome => outcome,
                };
                wiring.add_replay(decoding(wiring, Box::new(replay)));
                wiring.accept(0, move |context, record| {
                    context.attempt(|_| apply(record)).map(drop)
                });
                Ok(())
            },
        );
        (node.name, node.store_settings.backing) = (Some(name.to_owned()), Backing::Source);
        let layout = Layout::KeyValue;
        node.stores.push(StoreSpec { suffix: "", layout });
        let place = source.add(node);
        place.note_encodings(L::ENCODING, W::ENCODING);
        let node = place.id;
        Declared::new(place, keys.clone(), move |wiring, moment| {
            Ok(Access::open(wiring, node)?.reader(keys.clone(), moment))
        })
    }
}

/// A store must come out the same whenever it is rebuilt, so the wall clock has no say in it.
pub(super) fn for_rebuilding<K: 'static, V: 'static>(source: Source<K, V>) -> Source<K, V> {
    let source = source.start_at(StartAt::Earliest);
    source.max_time_ahead(std::time::Duration::MAX)
}

impl<K: 'static, V> Declared<StoreReader<'static, K, V>> {
    /// A handle for [querying](crate::Application::store) the store.
    pub fn queryable(&self) -> StoreRef<K, V> {
        self.store_ref()
    }
}
