//! Tables that every task can read whole, and joins to them.

use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;

use millbeck_state::{BoxError, Layout};

use super::declare::plain_keys;
use super::read_only::for_rebuilding;
use super::{Builder, Place, Source, Stream, TableKeys};
use crate::codec::encode_key;
use crate::stores::{Access, Backing, Moment, Writer};
use crate::topology::{Node, Role, StoreSpec};
use crate::{
    Connect, Connection, Data, DropReason, Error, KeyValueStore, MaybeNull, Record, StoreOptions,
    StoreReader, StoreRef,
};

/// A table with the rows of all partitions of a topic, in every process.
///
/// It has all that the topic had at the start before any task processes a record. After that it is
/// updated as records come, with no regard to stream time. Its topic is its changelog, so it should be
/// compacted. Its partition count need match nothing, and adds no tasks.
pub struct GlobalTable<K, V> {
    place: Place,
    keys: Arc<TableKeys<K>>,
    values: PhantomData<fn() -> V>,
}

impl<K, V> Clone for GlobalTable<K, V> {
    fn clone(&self) -> Self {
        Self {
            place: self.place.clone(),
            keys: self.keys.clone(),
            values: PhantomData,
        }
    }
}

impl Builder {
    /// Reads a topic as a [`GlobalTable`]: a record replaces its key's row, and a null value deletes
    /// it. Records with a null key are dropped and counted. See [`Stream::join_global`] for an example.
    pub fn global_table<K: Clone + 'static, V: Data + Sync>(
        &self,
        source: impl Into<Source<K, Option<V>>>,
    ) -> GlobalTable<K, V> {
        let mut source = source.into();
        source.spec.is_table = true;
        let keys = TableKeys::plain(&source.keys);
        self.add_global(source, keys, |record, store| {
            Ok(store.update(&record.key, |row| *row = record.value)?)
        })
    }

    /// A [`GlobalTable`] whose rows are written by a function, which is given each record of a topic,
    /// nulls included. So it can have other keys and values than the topic, or be an index of it.
    ///
    /// The function runs again to rebuild the store, so it should depend on nothing else. Records of
    /// different partitions come in no fixed order.
    ///
    /// ```
    /// use millbeck::{Builder, KeyValueStore, TestDriver, Topic};
    ///
    /// let airports = Topic::<String, String>::new("airport-cities");
    /// let builder = Builder::new();
    /// let by_city = builder.global_store(&airports, |record, store: &KeyValueStore<String, String>| {
    ///     store.put(&record.value, record.key)?;
    ///     Ok(())
    /// });
    /// let by_city = by_city.queryable();
    ///
    /// let mut driver = TestDriver::options(&builder.build()?).partitions(3).start()?;
    /// driver.send(&airports, "LHR".to_owned(), "London".to_owned(), 0)?;
    /// assert_eq!(driver.store(&by_city).value(&"London".to_owned())?.as_deref(), Some("LHR"));
    /// # Ok::<(), millbeck::Error>(())
    /// ```
    pub fn global_store<K: Clone + 'static, V: Clone + 'static, L: Data, W: Data + Sync>(
        &self,
        source: impl Into<Source<K, V>>,
        update: impl Fn(Record<K, V>, &KeyValueStore<L, W>) -> Result<(), BoxError>
        + Send
        + Sync
        + 'static,
    ) -> GlobalTable<L, W> {
        self.add_global(source.into(), plain_keys(), update)
    }

    fn add_global<K: Clone + 'static, V: Clone + 'static, L: 'static, W: Data + Sync>(
        &self,
        mut source: Source<K, V>,
        keys: Arc<TableKeys<L>>,
        update: impl Fn(Record<K, V>, &KeyValueStore<L, W>) -> Result<(), BoxError>
        + Send
        + Sync
        + 'static,
    ) -> GlobalTable<L, W> {
        source.spec.writers.clear();
        let source = self.stream(for_rebuilding(source)).place;
        let (update, store_keys) = (Arc::new(update), keys.clone());
        let mut node = Node::new("global", Role::Stateful, vec![source.id], move |wiring| {
            let (update, moment) = (update.clone(), Rc::new(Moment::default()));
            let rows = Access::Global(wiring.global_store(wiring.id())?);
            let store = KeyValueStore {
                writer: Writer::new(rows, store_keys.clone(), &moment),
                recency: None,
                deadlines: None,
            };
            wiring.accept(0, move |context, record: Record<K, V>| {
                moment.timestamp.set(record.timestamp);
                let update = || update(record, &store).map_err(Error::function("global-store"));
                context.attempt(|_| moment.watch(update)).map(drop)
            });
            Ok(())
        });
        node.store_settings.backing = Backing::Global;
        node.stores.push(StoreSpec {
            suffix: "",
            layout: Layout::KeyValue,
        });
        let place = source.add(node);
        place.note_encodings(keys.in_stores.encoding(), W::ENCODING);
        GlobalTable {
            place,
            keys,
            values: PhantomData,
        }
    }
}

impl<K, V> GlobalTable<K, V> {
    /// Names its store, which otherwise takes its name from the topic. A store with a new name is
    /// built afresh, so give one when the function of a [global store](Builder::global_store) changes.
    pub fn named(self, name: &str) -> Self {
        self.place.edit(|node| node.name = Some(name.to_owned()));
        self
    }

    /// Sets where its rows are kept, and their codec. It has no changelog and emits nothing.
    pub fn materialized(self, options: StoreOptions<V>) -> Self {
        self.place.adopt(options.settings);
        self
    }

    /// A handle for [querying](crate::Application::store) it.
    pub fn queryable(&self) -> StoreRef<K, V> {
        StoreRef::new(self.place.id, self.keys.clone())
    }
}

impl<K: 'static, V: Data + Sync> Connect for &GlobalTable<K, V> {
    type Handles = StoreReader<'static, K, V>;

    fn connect(self) -> Connection<Self::Handles> {
        let (node, keys) = (self.place.id, self.keys.clone());
        Connection::new(vec![self.place.clone()], move |wiring, moment| {
            let rows = Access::Global(wiring.global_store(node)?);
            Ok(rows.reader(keys.clone(), moment))
        })
    }
}

impl<K: Clone + 'static, V: MaybeNull> Stream<K, V> {
    /// Joins each record to the row that `table` has at that moment under the key from `select`.
    /// `join` is given the record's key, the selected key, the record's value and the row.
    ///
    /// Results keep the record's own key, which may be null, and its timestamp and headers. Records with
    /// a null value, a null selected key or no row are dropped and counted. Nothing is shuffled.
    ///
    /// ```
    /// use millbeck::{Builder, TestDriver, Topic};
    ///
    /// let orders = Topic::<i64, String>::new("orders");
    /// let prices = Topic::<String, Option<i64>>::new("prices");
    /// let bills = Topic::<i64, i64>::new("bills");
    ///
    /// let builder = Builder::new();
    /// let table = builder.global_table(&prices);
    /// let product = |_: &i64, product: &String| product.clone();
    /// builder.stream(&orders).join_global(&table, product, |_, _, _, price| *price).to(&bills);
    ///
    /// let mut driver = TestDriver::options(&builder.build()?).topic("prices", 3).start()?;
    /// driver.send(&prices, "tea".to_owned(), Some(4), 0)?;
    /// driver.send(&orders, 1, "tea".to_owned(), 10)?;
    /// assert_eq!(driver.read(&bills)?[0].value, 4);
    /// # Ok::<(), millbeck::Error>(())
    /// ```
    pub fn join_global<L: 'static, T: Data + Sync, W: Clone + 'static>(
        &self,
        table: &GlobalTable<L, T>,
        select: impl Fn(&K, &V) -> L + Send + Sync + 'static,
        join: impl Fn(&K, &L, V, &T) -> W + Send + Sync + 'static,
    ) -> Stream<K, W> {
        self.look_up_globally(table, select, move |key, selected, value, row| {
            row.map(|row| join(key, selected, value, row))
        })
    }

    /// As [`join_global`](Self::join_global), but a record with no row or a null selected key is
    /// joined to `None`.
    ///
    /// ```
    /// # use millbeck::*;
    /// # let [orders, output] = ["orders", "output"].map(Topic::<i64, i64>::new);
    /// # let discounts = Topic::<i64, Option<i64>>::new("discounts");
    /// # let builder = Builder::new();
    /// let net = |_: &i64, _: &i64, price, discount: Option<&i64>| price - discount.unwrap_or(&0);
    /// builder.stream(&orders).left_join_global(&builder.global_table(&discounts), |id, _| id % 10, net).to(&output);
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&orders, 1, 50, 0)?;
    /// assert_eq!(driver.read(&output)?, [Record::new(1, 50, 0)]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn left_join_global<L: 'static, T: Data + Sync, W: Clone + 'static>(
        &self,
        table: &GlobalTable<L, T>,
        select: impl Fn(&K, &V) -> L + Send + Sync + 'static,
        join: impl Fn(&K, &L, V, Option<&T>) -> W + Send + Sync + 'static,
    ) -> Stream<K, W> {
        self.look_up_globally(table, select, move |key, selected, value, row| {
            Some(join(key, selected, value, row))
        })
    }

    fn look_up_globally<L: 'static, T: Data + Sync, W: Clone + 'static>(
        &self,
        table: &GlobalTable<L, T>,
        select: impl Fn(&K, &V) -> L + Send + Sync + 'static,
        join: impl Fn(&K, &L, V, Option<&T>) -> Option<W> + Send + Sync + 'static,
    ) -> Stream<K, W> {
        let (global, keys) = (self.place.id_of(&table.place), table.keys.clone());
        let (functions, parents) = (Arc::new((select, join)), vec![self.place.id]);
        let mut node = Node::new("join-global", Role::Stateless, parents, move |wiring| {
            let (functions, keys, mut buffer) = (functions.clone(), keys.clone(), Vec::new());
            let (rows, mut next) = (wiring.global_store::<T>(global)?, wiring.next());
            wiring.accept(0, move |context, record: Record<K, V>| {
                if record.value.counts_as_null() {
                    return context.drop_record(DropReason::NullValue);
                }
                let (select, join) = &*functions;
                let selected = select(&record.key, &record.value);
                let stored = encode_key(&*keys.in_stores, &selected, &mut buffer)?;
                let (key, value) = (record.key, record.value);
                let (joined, reason) = match stored {
                    Some(stored) => (
                        rows.look_up(stored, |row| {
                            join(&key, &selected, value, row.map(|row| &row.value))
                        })?,
                        DropReason::NoMatch,
                    ),
                    None => (join(&key, &selected, value, None), DropReason::NullKey),
                };
                let Some(value) = joined else {
                    return context.drop_record(reason);
                };
                let headers = record.headers;
                let result = Record::new(key, value, record.timestamp);
                next(context, Record { headers, ..result })
            });
            Ok(())
        });
        node.globals.push(global);
        Stream::new(self.place.add(node), self.keys.clone(), self.key_changed)
    }
}
