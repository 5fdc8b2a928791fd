//! Tables, and the views of them that need no store.

use std::sync::Arc;

use millbeck_state::{Layout, Stamped};

use super::sink::NullKeys;
use super::{Place, Stream};
use crate::codec::encode_key;
use crate::failure::recompute;
use crate::operators::{Inlet, KeyedUpdate, Lookup, TableWriter, end_of_life};
use crate::query::StoreRef;
use crate::record::Change;
use crate::stores::StoreSettings;
use crate::topology::{Demand, Node, NodeId, Role, TableKind, Wiring};
use crate::{Codec, Data, DropReason, Record, Result};

type BuildLookup<K, V> = dyn Fn(&mut Wiring<'_>) -> Result<Lookup<K, V>> + Send + Sync;

/// How a table's keys are written, on topics and in stores.
pub(crate) struct TableKeys<K> {
    pub(crate) on_topics: Arc<dyn Codec<K>>,
    pub(crate) in_stores: Arc<dyn Codec<K>>,
    pub(crate) layout: Layout,
}

impl<K> TableKeys<K> {
    pub(super) fn plain(keys: &Arc<dyn Codec<K>>) -> Arc<Self> {
        Arc::new(Self {
            on_topics: keys.clone(),
            in_stores: keys.clone(),
            layout: Layout::KeyValue,
        })
    }
}

/// The latest value of each key.
///
/// Unless a method says otherwise, results keep their input's timestamp and headers, deletions pass
/// through without reaching the given functions, and no store or topic is made.
///
/// A stored table's updates reach the operators below it as [`Emission`](crate::Emission) says.
pub struct Table<K, V> {
    pub(super) place: Place,
    pub(super) keys: Arc<TableKeys<K>>,
    pub(super) lookup: Arc<BuildLookup<K, V>>,
}

impl<K, V> Clone for Table<K, V> {
    fn clone(&self) -> Self {
        Self {
            place: self.place.clone(),
            keys: self.keys.clone(),
            lookup: self.lookup.clone(),
        }
    }
}

impl<K, V> Table<K, V> {
    /// How far back its rows can be looked up, if it is versioned.
    pub(super) fn history_ms(&self) -> Option<i64> {
        self.place.edit(|node| node.history_ms)
    }
}

impl<K: Clone + 'static, V: Clone + 'static> Table<K, V> {
    /// Names the last operator, and so its store and internal topics.
    ///
    /// Names otherwise come from the source topics and the stateful operators above. One is needed
    /// where two would be the same.
    pub fn named(self, name: &str) -> Self {
        self.place.edit(|node| node.name = Some(name.to_owned()));
        self
    }

    /// The table's updates as a stream. A deletion has the value `None`.
    ///
    /// ```
    /// # use millbeck::*;
    /// # let [input, output] = ["input", "output"].map(Topic::<i64, Option<i64>>::new);
    /// # let builder = Builder::new();
    /// builder.table(&input).to_stream().to(&output);
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&input, 1, Some(5), 0)?;
    /// driver.send(&input, 1, None, 1)?;
    /// assert_eq!(driver.read(&output)?, [Record::new(1, Some(5), 0), Record::new(1, None, 1)]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn to_stream(&self) -> Stream<K, Option<V>> {
        let place = self.place.then(
            "to-stream",
            |context, record: Record<K, Change<V>>, next| {
                next(context, record.map_value(|_, change| change.new))
            },
        );
        Stream::new(place, self.keys.on_topics.clone(), false)
    }

    /// A view with the rows for which `keep` is true. A row that stops passing is deleted.
    ///
    /// A row that did not pass before either gives nothing, if that is known: when the table above is
    /// [stored](Self::stored), an aggregation or a join, or when a table join or aggregation lies below.
    /// Otherwise, and on a [versioned](Self::versioned) table, every update that does not pass is a
    /// deletion. `keep` is not called for deletions.
    ///
    /// ```
    /// # use millbeck::{Builder, TestDriver, Topic};
    /// let [stock, low] = ["stock", "low"].map(Topic::<String, Option<i64>>::new);
    /// let builder = Builder::new();
    /// builder.table(&stock).stored().filter(|_, left| *left < 5).to_stream().to(&low);
    ///
    /// let mut driver = TestDriver::new(&builder.build()?)?;
    /// for left in [9, 4, 20] {
    ///     driver.send(&stock, "nails".into(), Some(left), 0)?;
    /// }
    /// let updates: Vec<_> = driver.read(&low)?.into_iter().map(|update| update.value).collect();
    /// assert_eq!(updates, [Some(4), None]);
    /// # Ok::<(), millbeck::Error>(())
    /// ```
    pub fn filter(&self, keep: impl Fn(&K, &V) -> bool + Send + Sync + 'static) -> Self {
        let old_values = match self.history_ms() {
            Some(_) => Demand::No,
            None => Demand::IfStored,
        };
        self.view("filter", old_values, move |key, value| {
            keep(key, &value).then_some(value)
        })
    }

    /// A [filter](Self::filter) that keeps the rows for which `reject` is false.
    ///
    /// ```
    /// # use millbeck::*;
    /// # let [input, output] = ["input", "output"].map(Topic::<i64, Option<i64>>::new);
    /// # let builder = Builder::new();
    /// builder.table(&input).filter_not(|_, value| *value < 0).to_stream().to(&output);
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&input, 1, Some(5), 0)?;
    /// driver.send(&input, 1, Some(-5), 1)?;
    /// assert_eq!(driver.read(&output)?, [Record::new(1, Some(5), 0), Record::new(1, None, 1)]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn filter_not(&self, reject: impl Fn(&K, &V) -> bool + Send + Sync + 'static) -> Self {
        self.filter(move |key, value| !reject(key, value))
    }

    /// A view with each value replaced. `map` runs again whenever a row is looked up.
    ///
    /// ```
    /// # use millbeck::*;
    /// # let [input, output] = ["input", "output"].map(Topic::<i64, Option<i64>>::new);
    /// # let builder = Builder::new();
    /// builder.table(&input).map_values(|_, value| value * 2).to_stream().to(&output);
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&input, 1, Some(5), 0)?;
    /// driver.send(&input, 1, None, 1)?;
    /// assert_eq!(driver.read(&output)?, [Record::new(1, Some(10), 0), Record::new(1, None, 1)]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn map_values<W: Clone + 'static>(
        &self,
        map: impl Fn(&K, V) -> W + Send + Sync + 'static,
    ) -> Table<K, W> {
        self.filter_map_values(move |key, value| Some(map(key, value)))
    }

    /// As [`map_values`](Self::map_values), but a `None` deletes the row. Unlike a
    /// [filter](Self::filter), it emits that deletion even if there was no row.
    ///
    /// ```
    /// # use millbeck::*;
    /// # let [input, output] = ["input", "output"].map(Topic::<i64, Option<i64>>::new);
    /// # let builder = Builder::new();
    /// builder.table(&input).filter_map_values(|_, value| 100_i64.checked_div(value)).to_stream().to(&output);
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&input, 1, Some(5), 0)?;
    /// driver.send(&input, 1, Some(0), 1)?;
    /// assert_eq!(driver.read(&output)?, [Record::new(1, Some(20), 0), Record::new(1, None, 1)]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn filter_map_values<W: Clone + 'static>(
        &self,
        map: impl Fn(&K, V) -> Option<W> + Send + Sync + 'static,
    ) -> Table<K, W> {
        self.view("map-values", Demand::No, map)
    }

    /// A view that asks for old values uses them to skip deletions of rows that it did not have.
    fn view<W: Clone + 'static>(
        &self,
        kind: &'static str,
        old_values: Demand,
        map: impl Fn(&K, V) -> Option<W> + Send + Sync + 'static,
    ) -> Table<K, W> {
        let (map, parent) = (Arc::new(map), self.lookup.clone());
        let map_update = map.clone();
        let mut node = Node::new(kind, Role::Stateless, vec![self.place.id], move |wiring| {
            let (map, mut next) = (map_update.clone(), wiring.next());
            let skips_absent = old_values != Demand::No && wiring.sends_old();
            wiring.accept(0, move |context, record: Record<K, Change<V>>| {
                let Record {
                    key,
                    value,
                    timestamp,
                    headers,
                } = record;
                let value = context.map_change(value, |value| map(&key, value))?;
                let record = Record {
                    key,
                    value,
                    timestamp,
                    headers,
                };
                let is_absent = record.value.new.is_none() && record.value.old.is_none();
                if skips_absent && is_absent {
                    Ok(())
                } else {
                    next(context, record)
                }
            });
            Ok(())
        });
        node.table = Some(TableKind::View);
        (node.old_values, node.history_ms) = (old_values, self.history_ms());
        let lookup = move |wiring: &mut Wiring<'_>| -> Result<Lookup<K, W>> {
            let (map, mut parent) = (map.clone(), parent(wiring)?);
            let may_skip = wiring.may_skip();
            Ok(Box::new(move |key, time, show| {
                let view = |row: &Stamped<V>| {
                    Some(Stamped {
                        value: recompute(may_skip, || map(key, row.value.clone()))?,
                        timestamp: row.timestamp,
                    })
                };
                parent(key, time, &mut |row| show(row.and_then(view).as_ref()))
            }))
        };
        Table {
            place: self.place.add(node),
            keys: self.keys.clone(),
            lookup: Arc::new(lookup),
        }
    }
}

impl<K: Clone + 'static, V: Data> Table<K, V> {
    /// The table of a node that keeps it in its first store.
    pub(super) fn in_store(place: Place, keys: Arc<TableKeys<K>>) -> Self {
        place.note_encodings(keys.in_stores.encoding(), V::ENCODING);
        let (node, codec) = (place.id, keys.in_stores.clone());
        let lookup = move |wiring: &mut Wiring<'_>| -> Result<Lookup<K, V>> {
            let (store, codec, mut buffer) =
                (wiring.store::<V>(node, 0)?, codec.clone(), Vec::new());
            let time_to_live_ms = wiring.time_to_live_ms(node);
            Ok(Box::new(move |key, time, show| {
                // While time is held back, a record can be later than the end of a row that is still
                // there. A table join asks at the greatest time of all, and must see each such row.
                let is_alive = |row: &&Stamped<V>| {
                    let end = time_to_live_ms.and_then(|length| end_of_life(row, length));
                    end.is_none_or(|end| time < end || time == i64::MAX)
                };
                match encode_key(&*codec, key, &mut buffer)? {
                    Some(key) => show(store.borrow_mut().get(key)?.filter(is_alive)),
                    None => show(None),
                }
                Ok(())
            }))
        };
        Self {
            place,
            keys,
            lookup: Arc::new(lookup),
        }
    }

    /// The same table, kept in a store with a changelog if it is not already.
    ///
    /// ```
    /// # use millbeck::*;
    /// let builder = Builder::new();
    /// builder.table::<i64, i64>("prices").map_values(|_, price| price * 2).stored().named("doubled");
    /// assert!(builder.build()?.describe().to_string().contains("doubled"));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn stored(&self) -> Self {
        let table = if self.place.edit(|node| node.table == Some(TableKind::View)) {
            self.copy_under(self.keys.clone())
        } else {
            self.clone()
        };
        table
            .place
            .edit(|node| node.table = Some(TableKind::Stored));
        table
    }

    /// The same table with the chosen codec for its stored keys, if there is one and it can take it.
    pub(super) fn with_store_keys(&self, settings: &mut StoreSettings) -> Self {
        let is_stored = self
            .place
            .edit(|node| node.table == Some(TableKind::Stored));
        if is_stored || self.keys.layout != Layout::KeyValue {
            return self.clone();
        }
        let chosen = settings.take_keys(&mut self.place.graph.borrow_mut().mistakes);
        let Some(in_stores) = chosen else {
            return self.clone();
        };
        self.copy_under(Arc::new(TableKeys {
            on_topics: self.keys.on_topics.clone(),
            in_stores,
            layout: Layout::KeyValue,
        }))
    }

    fn copy_under(&self, keys: Arc<TableKeys<K>>) -> Self {
        let is_filter = self.place.edit(|node| node.old_values == Demand::IfStored);
        let node = upserts::<K, V, _>(self.place.id, keys.clone(), is_filter, |change| change);
        Self::in_store(self.place.add(node), keys)
    }

    /// Makes the table [stored](Self::stored), and returns a handle for
    /// [querying](crate::Application::store) it.
    ///
    /// ```
    /// # use millbeck::*;
    /// # let [input, output] = ["input", "output"].map(Topic::<i64, Option<i64>>::new);
    /// # let builder = Builder::new();
    /// let table = builder.table(&input).queryable();
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&input, 1, Some(5), 0)?;
    /// assert_eq!(driver.store(&table).value(&1)?, Some(5));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn queryable(&self) -> StoreRef<K, V> {
        StoreRef::new(self.stored().place.id, self.keys.clone())
    }
}

impl<K: Clone + 'static, V: Data> Stream<K, Option<V>> {
    /// Takes each record as the new row of its key, and a `None` as a deletion.
    ///
    /// Shuffles if the key has changed. Records with a null key are dropped and counted.
    ///
    /// Updates apply in the order of their arrival, whatever their timestamps. The table has a store only
    /// if something needs one.
    ///
    /// ```
    /// # use millbeck::*;
    /// # let [input, output] = ["input", "output"].map(Topic::<i64, i64>::new);
    /// # let builder = Builder::new();
    /// let latest = builder.stream(&input).map_values(|_, value| Some(value)).to_table().queryable();
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&input, 1, 5, 0)?;
    /// driver.send(&input, 1, 6, 0)?;
    /// assert_eq!(driver.store(&latest).value(&1)?, Some(6));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn to_table(&self) -> Table<K, V> {
        let keys = TableKeys::plain(&self.keys);
        let node = |parent| {
            upserts(parent, keys.clone(), false, |new: Option<V>| {
                Change::between(None, new)
            })
        };
        Table::in_store(
            self.add_keyed(self.keys.clone(), NullKeys::Drop, node),
            keys,
        )
    }
}

/// A node that applies changes to a store, or passes them on if it turns out to need none.
///
/// The store of a filter tells it of old values too, if anything below asks for them.
pub(super) fn upserts<K: Clone + 'static, V: Data, I: 'static>(
    parent: NodeId,
    keys: Arc<TableKeys<K>>,
    is_filter: bool,
    to_change: fn(I) -> Change<V>,
) -> Node {
    let layout = keys.layout;
    let node = Node::new("table", Role::Stateful, vec![parent], move |wiring| {
        let codec = keys.in_stores.clone();
        if wiring.node().stores.is_empty() {
            let (mut next, mut buffer): (Inlet<K, Change<V>>, _) = (wiring.next(), Vec::new());
            wiring.accept(0, move |context, record: Record<K, I>| {
                match encode_key(&*codec, &record.key, &mut buffer)? {
                    Some(_) => next(context, record.map_value(|_, value| to_change(value))),
                    None => context.drop_record(DropReason::NullKey),
                }
            });
        } else {
            let table = KeyedUpdate::new(TableWriter::new(wiring, codec)?);
            let skips_absent = is_filter && wiring.sends_old();
            wiring.accept_with_hooks(table, move |table, context, record: Record<K, I>| {
                let record = record.map_value(|_, value| to_change(value));
                if skips_absent && record.value.new.is_none() && !table.has_row(&record.key)? {
                    return Ok(());
                }
                table.upsert(context, record)
            });
        }
        Ok(())
    });
    node.storing(TableKind::StoredOnDemand, layout)
}
