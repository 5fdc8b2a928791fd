//! Attaching processors to streams and tables.

use std::rc::Rc;
use std::sync::Arc;

use millbeck_state::Layout;

use super::table::upserts;
use super::{Place, Stream, Table};
use crate::operators::Inlet;
use crate::processor::Hosted;
use crate::record::Change;
use crate::stores::{Access, Backing, Moment};
use crate::topology::{Node, PROCESSOR, Role, StoreSpec};
use crate::{
    Child, Connect, Connection, Data, DataCodec, FixedKey, Processor, Record, StoreOptions,
    StoreReader,
};

/// Fits the operators below, whose keys are `L`, to a processor that forwards keys of `K`.
type Release<K, L, V> = fn(Inlet<L, V>) -> Inlet<K, V>;

impl<K: Clone + 'static, V: Clone + 'static> Stream<K, V> {
    /// Gives each record, nulls included, to a [`Processor`]. A later aggregation or join shuffles.
    ///
    /// `make` runs once for each task, with that task's handles to `stores`. The stream is not
    /// shuffled first, so [`repartition`](Self::repartition) it if its key has changed and the stores
    /// go by key. The processor's schedules are kept in a store of their own, with a changelog.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// use millbeck::{
    ///     BoxError, Builder, KeyValueStore, Processor, ProcessorContext, Record, Schedule,
    ///     StoreOptions, TestDriver, Topic,
    /// };
    ///
    /// /// Adds up each key's values, and hands the totals over once a minute.
    /// struct Totals(KeyValueStore<String, i64>);
    ///
    /// type Context<'a> = ProcessorContext<'a, String, i64>;
    ///
    /// impl Processor<String, i64> for Totals {
    ///     type Key = String;
    ///     type Value = i64;
    ///
    ///     fn init(&mut self, context: &mut Context) -> Result<(), BoxError> {
    ///         Ok(context.schedule("hand-over", Schedule::wall_clock(Duration::from_secs(60)))?)
    ///     }
    ///
    ///     fn process(&mut self, record: Record<String, i64>, _: &mut Context) -> Result<(), BoxError> {
    ///         Ok(self.0.update(&record.key, |total| *total.get_or_insert(0) += record.value)?)
    ///     }
    ///
    ///     fn punctuate(&mut self, _: &str, _: i64, context: &mut Context) -> Result<(), BoxError> {
    ///         for row in self.0.scan() {
    ///             let row = row?;
    ///             self.0.delete(&row.key)?;
    ///             context.forward(row);
    ///         }
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let (sales, totals) = (Topic::new("sales"), Topic::new("totals"));
    /// let builder = Builder::new();
    /// let store = builder.key_value_store("open-totals", StoreOptions::default());
    /// builder.stream(&sales).process(&store, Totals).to(&totals);
    ///
    /// let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&sales, "tea".to_owned(), 2, 10)?;
    /// driver.send(&sales, "tea".to_owned(), 3, 20)?;
    /// driver.advance_wall_clock(Duration::from_secs(60));
    /// driver.run()?;
    /// assert_eq!(driver.read(&totals)?, [Record::new("tea".to_owned(), 5, 20)]);
    /// # Ok::<(), millbeck::Error>(())
    /// ```
    pub fn process<C: Connect, P: Processor<K, V, Key: Data>>(
        &self,
        stores: C,
        make: impl Fn(C::Handles) -> P + Send + Sync + 'static,
    ) -> Stream<P::Key, P::Value> {
        let place = self
            .place
            .add_processor(stores.connect(), make, |key: K| key, |next| next);
        Stream::new(place, DataCodec::shared(), true)
    }

    /// As [`process`](Self::process), for a processor that can forward only keys that it was given.
    /// So nothing need be shuffled afterwards.
    ///
    /// ```
    /// use millbeck::{BoxError, Builder, FixedKey, Processor, ProcessorContext, Record};
    ///
    /// /// Replaces each value with its offset.
    /// struct Offsets;
    ///
    /// impl Processor<FixedKey<String>, i64> for Offsets {
    ///     type Key = FixedKey<String>;
    ///     type Value = i64;
    ///
    ///     fn process(
    ///         &mut self,
    ///         record: Record<FixedKey<String>, i64>,
    ///         context: &mut ProcessorContext<FixedKey<String>, i64>,
    ///     ) -> Result<(), BoxError> {
    ///         let value = context.record_metadata().ok_or("not from a topic")?.offset;
    ///         context.forward(Record { value, ..record });
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let builder = Builder::new();
    /// builder.stream::<String, i64>("sales").process_values((), |()| Offsets).group_by_key().count(); // no shuffle
    /// # assert_eq!(builder.build()?.shuffle_count(), 0);
    /// # Ok::<(), millbeck::Error>(())
    /// ```
    ///
    /// A key cannot be changed:
    ///
    /// ```compile_fail,E0596
    /// fn change(mut key: millbeck::FixedKey<String>) {
    ///     key.push('!');
    /// }
    /// ```
    pub fn process_values<C: Connect, P: Processor<FixedKey<K>, V, Key = FixedKey<K>>>(
        &self,
        stores: C,
        make: impl Fn(C::Handles) -> P + Send + Sync + 'static,
    ) -> Stream<K, P::Value> {
        let release = |mut next: Inlet<K, P::Value>| -> Inlet<FixedKey<K>, P::Value> {
            Box::new(move |context, record| next(context, map_key(record, FixedKey::into_inner)))
        };
        let place = self
            .place
            .add_processor(stores.connect(), make, FixedKey::new, release);
        Stream::new(place, self.keys.clone(), self.key_changed)
    }

    /// What the processor that made this stream [forwards to](crate::ProcessorContext::forward_to) a
    /// child. A later aggregation or join shuffles.
    ///
    /// ```
    /// # use millbeck::*;
    /// # let [input, output] = ["input", "output"].map(Topic::<i64, i64>::new);
    /// const REFUNDS: Child<i64, i64> = Child::new("refunds");
    ///
    /// struct Sorter;
    ///
    /// impl Processor<i64, i64> for Sorter {
    ///     type Key = i64;
    ///     type Value = i64;
    ///
    ///     fn process(&mut self, sale: Record<i64, i64>, context: &mut ProcessorContext<i64, i64>) -> Result<(), BoxError> {
    ///         if sale.value < 0 { context.forward_to(&REFUNDS, sale) } else { context.forward(sale) }
    ///         Ok(())
    ///     }
    /// }
    ///
    /// # let builder = Builder::new();
    /// builder.stream(&input).process((), |()| Sorter).child(&REFUNDS).to(&output);
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&input, 1, 5, 0)?;
    /// driver.send(&input, 1, -5, 0)?;
    /// assert_eq!(driver.read(&output)?, [Record::new(1, -5, 0)]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn child<L: Data, W: Clone + 'static>(&self, child: &Child<L, W>) -> Stream<L, W> {
        let name = child.name;
        if self.place.edit(|node| node.kind != PROCESSOR) {
            self.place.refuse(format!(
                "the child `{name}` must be taken straight from `process` or `process_values`"
            ));
        }
        let node = Node::new(
            "child",
            Role::Stateless,
            vec![self.place.id],
            move |wiring| {
                wiring.add_named_child::<L, W>(name);
                Ok(())
            },
        );
        Stream::new(self.place.add(node), DataCodec::shared(), true)
    }
}

impl<K: Clone + 'static, V: Clone + 'static> Table<K, V> {
    /// Gives each update to a [`Processor`], and makes a table of what that forwards. `None` is a
    /// deletion, coming in and going out.
    ///
    /// The processor runs once for each update, and never for a lookup or an old value: the result
    /// gets a store of its own if anything needs those. Otherwise it is as
    /// [`Stream::process_values`].
    ///
    /// ```
    /// # use millbeck::*;
    /// # let [input, output] = ["input", "output"].map(Topic::<i64, Option<i64>>::new);
    /// /// Replaces each row with the time of its last update.
    /// struct Updated;
    ///
    /// type Key = FixedKey<i64>;
    ///
    /// impl Processor<Key, Option<i64>> for Updated {
    ///     type Key = Key;
    ///     type Value = Option<i64>;
    ///
    ///     fn process(
    ///         &mut self,
    ///         update: Record<Key, Option<i64>>,
    ///         context: &mut ProcessorContext<Key, Option<i64>>,
    ///     ) -> Result<(), BoxError> {
    ///         let value = update.value.and(Some(update.timestamp));
    ///         context.forward(Record { value, ..update });
    ///         Ok(())
    ///     }
    /// }
    ///
    /// # let builder = Builder::new();
    /// let updated = builder.table(&input).transform_values((), |()| Updated).queryable();
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&input, 1, Some(5), 20)?;
    /// assert_eq!(driver.store(&updated).value(&1)?, Some(20));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn transform_values<C: Connect, W: Data, P>(
        &self,
        stores: C,
        make: impl Fn(C::Handles) -> P + Send + Sync + 'static,
    ) -> Table<K, W>
    where
        P: Processor<FixedKey<K>, Option<V>, Key = FixedKey<K>, Value = Option<W>>,
    {
        let updates = self.to_stream().process_values(stores, make).place;
        let to_change = |new: Option<W>| Change::between(None, new);
        let node = upserts(updates.id, self.keys.clone(), false, to_change);
        Table::in_store(updates.add(node), self.keys.clone())
    }
}

impl<K: Clone + 'static, V: Data> Table<K, V> {
    /// The same table, [stored](Self::stored) with these options.
    ///
    /// ```
    /// use millbeck::{Builder, Emission, StoreOptions};
    ///
    /// let builder = Builder::new();
    /// let options = StoreOptions::default().in_memory().emission(Emission::EveryUpdate);
    /// builder.stream::<String, i64>("sales").group_by_key().count().materialized(options);
    /// ```
    pub fn materialized(&self, options: StoreOptions<V>) -> Self {
        let mut settings = options.settings;
        let table = self.with_store_keys(&mut settings).stored();
        table.place.adopt(settings);
        table
    }
}

/// The table gets a store, and must have as many partitions as the processor's stream.
impl<K: Clone + 'static, V: Data> Connect for &Table<K, V> {
    type Handles = StoreReader<'static, K, V>;

    fn connect(self) -> Connection<Self::Handles> {
        let (place, keys) = (self.stored().place, self.keys.clone());
        let node = place.id;
        Connection::new(vec![place], move |wiring, moment| {
            Ok(Access::open(wiring, node)?.reader(keys.clone(), moment))
        })
    }
}

fn map_key<K, L, V>(record: Record<K, V>, map: impl FnOnce(K) -> L) -> Record<L, V> {
    Record {
        key: map(record.key),
        value: record.value,
        timestamp: record.timestamp,
        headers: record.headers,
    }
}

impl Place {
    /// `wrap` makes the processor's key from the stream's, and `release` takes its results.
    fn add_processor<H: 'static, K: 'static, I: 'static, V: 'static, L: Clone + 'static, P>(
        &self,
        Connection { places, open }: Connection<H>,
        make: impl Fn(H) -> P + Send + Sync + 'static,
        wrap: fn(K) -> I,
        release: Release<P::Key, L, P::Value>,
    ) -> Self
    where
        P: Processor<I, V>,
    {
        let make = Arc::new(make);
        let mut node = Node::new(PROCESSOR, Role::Stateful, vec![self.id], move |wiring| {
            let moment = Rc::new(Moment::default());
            let (processor, next) = (make(open(wiring, &moment)?), release(wiring.next()));
            let hosted = Hosted::new(wiring, processor, moment, next)?;
            let hosted = wiring.add_processor(hosted);
            wiring.accept(0, move |context, record: Record<K, V>| {
                hosted.borrow_mut().process(context, map_key(record, wrap))
            });
            Ok(())
        });
        node.stores.push(StoreSpec {
            suffix: "-schedules",
            layout: Layout::KeyValue,
        });
        for store in &places {
            let (backing, is_table) =
                store.edit(|store| (store.store_settings.backing, store.table.is_some()));
            if backing == Backing::Global {
                node.globals.push(self.id_of(store));
            } else {
                node.lookups.push(self.id_of(store));
                node.copartitions |= is_table;
            }
        }
        self.add(node)
    }
}
