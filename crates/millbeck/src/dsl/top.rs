//! Ranking the rows of each group.

use std::sync::Arc;

use millbeck_state::Layout;

use super::sink::NullKeys;
use super::table::TableKeys;
use super::{GroupedStream, Place, Table};
use crate::codec::{Contender, RankedCodec, StoredWindowCodec};
use crate::operators::{StreamTop, TableTop, TopRules, WindowOf};
use crate::topology::{Node, Role, StoreSpec, TableKind};
use crate::{Codec, Data, DataCodec, Ranked, Sortable, Windowed};

const KIND: &str = "top";

/// The encoding of a ranking's keys, given that of its groups'.
type Keys<K, R> = fn(Arc<dyn Codec<K>>) -> Arc<dyn Codec<R>>;

/// Which rows `V` of each group `K` are kept, and under which keys `R`.
///
/// The result is a table with a row for each rank. A row that enters moves those below it down, and
/// each rank whose row changes is an update, with the timestamp and headers of the record that caused
/// it. A record that changes no rank gives nothing. Null groups and values are dropped and counted.
///
/// The order must depend on the row alone, since it is worked out again for rows that are stored.
///
/// ```
/// # use millbeck::*;
/// use std::cmp::Reverse;
///
/// let bids = Topic::<String, i64>::new("bids");
/// let builder = Builder::new();
/// let highest = Top::rows(2, |price: &i64| Reverse(*price));
/// let podium = builder.stream(&bids).group_by_key().top(highest).queryable();
///
/// let mut driver = TestDriver::new(&builder.build()?)?;
/// for price in [70, 40, 90] {
///     driver.send(&bids, "vase".into(), price, 0)?;
/// }
/// let at = |rank| driver.store(&podium).value(&Ranked { key: "vase".into(), rank });
/// assert_eq!([at(1)?, at(2)?, at(3)?], [Some(90), Some(70), None]);
/// # Ok::<(), Error>(())
/// ```
pub struct Top<K, V, R = Ranked<K>> {
    rules: TopRules<K, V, R>,
    keys: Keys<K, R>,
}

impl<K: Clone + 'static, V> Top<K, V> {
    /// The greatest count. One record can change this many ranks.
    pub const MAX_ROWS: u32 = 10_000;

    /// The `count` rows with the least order, keyed by group and rank.
    pub fn rows<O: Sortable>(count: u32, order: impl Fn(&V) -> O + Send + Sync + 'static) -> Self {
        Self {
            rules: TopRules {
                count,
                keeps_ties: false,
                latest_first: false,
                order: Arc::new(move |row, out| order(row).write_sortable(out)),
                key: Arc::new(|key: &K, rank| Ranked {
                    key: key.clone(),
                    rank,
                }),
            },
            keys: |groups| Arc::new(RankedCodec(groups)),
        }
    }

    /// Also ranks, after the last, all rows whose order equals that one's.
    pub fn with_ties(mut self) -> Self {
        self.rules.keeps_ties = true;
        self
    }

    /// Gives each rank a key of the caller's making, which no other rank of any group may have. For a
    /// null group it must be null.
    ///
    /// The rows stay in their group's partition. Unless [`Data::partitioning_bytes`] puts their keys
    /// there too, go through `to_stream().repartition(None).to_table()` before a join by key.
    pub fn keyed_by<R: Data>(
        self,
        key: impl Fn(&K, u32) -> R + Send + Sync + 'static,
    ) -> Top<K, V, R> {
        Top {
            rules: self.rules.keyed(Arc::new(key)),
            keys: |_| DataCodec::shared(),
        }
    }
}

impl<K: Clone + 'static, V> Top<K, V, K> {
    /// The one row with the least order, keyed by its group alone. This is deduplication.
    pub fn one<O: Sortable>(order: impl Fn(&V) -> O + Send + Sync + 'static) -> Self {
        let rules = Top::<K, V>::rows(1, order).rules;
        Self {
            rules: rules.keyed(Arc::new(|key: &K, _| key.clone())),
            keys: |groups| groups,
        }
    }
}

impl<K, V, R> Top<K, V, R> {
    /// Of a stream's records with equal order, ranks the later one ahead, and not the earlier. A table's
    /// rows always go by the bytes of their keys, so its ranking does not depend on its history.
    pub fn latest_first(mut self) -> Self {
        self.rules.latest_first = true;
        self
    }
}

/// Checks the rules, and has an application refuse state that was ranked by others.
fn declare<K: Clone + 'static, V, R>(place: &Place, rules: &TopRules<K, V, R>) {
    let (count, most) = (rules.count, Top::<K, V>::MAX_ROWS);
    if !(1..=most).contains(&count) {
        place.refuse(format!("a ranking has from 1 to {most} rows, not {count}"));
    }
    let ties = if rules.keeps_ties { " and ties" } else { "" };
    place.note("ranks", format_args!("{count}{ties}"));
}

impl<K: Clone + 'static, V: Data> GroupedStream<K, V> {
    /// Ranks each key's records, and forgets those that get no rank. See [`Top`].
    pub fn top<R: Clone + 'static>(&self, top: Top<K, V, R>) -> Table<R, V> {
        let (groups, rules) = (self.stream.keys.clone(), Arc::new(top.rules));
        let keys = (top.keys)(groups.clone());
        let place = self.stream.add_keyed(groups, NullKeys::Drop, |parent| {
            let (rules, keys) = (rules.clone(), keys.clone());
            let mut node = Node::new(KIND, Role::Stateful, vec![parent], move |wiring| {
                let operator = StreamTop::new(wiring, rules.clone(), keys.clone())?;
                wiring.accept_with_hooks(operator, StreamTop::process);
                Ok(())
            });
            // The input may be a merge of several topics.
            node.copartitions = true;
            node.storing(TableKind::Stored, Layout::KeyValue)
        });
        declare(&place, &rules);
        Table::in_store(place, TableKeys::plain(&keys))
    }
}

impl<K: Data, V: Clone + 'static> Table<K, V> {
    /// Gives each row a group and the value to rank there, and ranks them as [`Top`] says. When a ranked
    /// row changes or is deleted, the next in line takes its place.
    ///
    /// This makes a repartition topic and three stores, one of which has every row, and the table above
    /// gets a store too.
    ///
    /// ```
    /// # use millbeck::*;
    /// let prices = Topic::<String, Option<i64>>::new("prices");
    /// let builder = Builder::new();
    /// let cheapest = Top::one(|price: &i64| *price);
    /// let cheapest = builder.table(&prices).top(|_shop, price| (true, price), cheapest).queryable();
    ///
    /// let mut driver = TestDriver::new(&builder.build()?)?;
    /// for (shop, price) in [("Ann's", Some(4)), ("Bob's", Some(6)), ("Ann's", None)] {
    ///     driver.send(&prices, shop.into(), price, 0)?;
    /// }
    /// assert_eq!(driver.store(&cheapest).value(&true)?, Some(6));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn top<L: Data, W: Data, R: Clone + 'static>(
        &self,
        select: impl Fn(&K, V) -> (L, W) + Send + Sync + 'static,
        top: Top<L, W, R>,
    ) -> Table<R, W> {
        let keys = TableKeys::plain(&(top.keys)(DataCodec::shared()));
        self.ranked(select, top.rules, keys, |_| None)
    }

    fn ranked<L: Data, W: Data, R: Clone + 'static>(
        &self,
        select: impl Fn(&K, V) -> (L, W) + Send + Sync + 'static,
        rules: TopRules<L, W, R>,
        keys: Arc<TableKeys<R>>,
        window_of: WindowOf<L>,
    ) -> Table<R, W> {
        let groups = self.group_by(move |key, value| {
            let (group, value) = select(key, value);
            let key = key.clone();
            (group, Contender { key, value })
        });
        let (changes, rules, layout) = (groups.changes(), Arc::new(rules), keys.layout);
        let place = changes.add_keyed(changes.keys.clone(), NullKeys::Drop, |parent| {
            let (rules, keys) = (rules.clone(), keys.in_stores.clone());
            let node = Node::new(KIND, Role::Stateful, vec![parent], move |wiring| {
                let operator = TableTop::new(wiring, rules.clone(), keys.clone(), window_of)?;
                wiring.accept_with_hooks(operator, TableTop::process::<K>);
                Ok(())
            });
            let mut node = node.storing(TableKind::Stored, layout);
            node.stores
                .extend(["-rows", "-leaders"].map(|suffix| StoreSpec { suffix, layout }));
            node
        });
        declare(&place, &rules);
        Table::in_store(place, keys)
    }
}

impl<K: Data, V: Clone + 'static> Table<Windowed<K>, V> {
    /// As [`top`](Self::top), within each window. A window's ranks and rows expire when the window does.
    ///
    /// ```
    /// # use std::{cmp::Reverse, time::Duration};
    /// # use millbeck::*;
    /// let views = Topic::<String, i64>::new("views");
    /// let hours = TimeWindows::tumbling(Duration::from_secs(3600), Duration::ZERO);
    /// let builder = Builder::new();
    /// let counts = builder.stream(&views).group_by_key().windowed_by(hours).count();
    /// let most = Top::one(|count: &i64| Reverse(*count));
    /// let busiest = counts.top_in_windows(|_page, count| (true, count), most).queryable();
    ///
    /// let mut driver = TestDriver::new(&builder.build()?)?;
    /// for page in ["home", "shop", "shop"] {
    ///     driver.send(&views, page.into(), 1, 0)?;
    /// }
    /// let window = Window { start: 0, end: 3_600_000 };
    /// assert_eq!(driver.store(&busiest).value(&Windowed { key: true, window })?, Some(2));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn top_in_windows<L: Data, W: Data, R: Data>(
        &self,
        select: impl Fn(&Windowed<K>, V) -> (L, W) + Send + Sync + 'static,
        top: Top<L, W, R>,
    ) -> Table<Windowed<R>, W> {
        let (layout, own) = (self.keys.layout, DataCodec::<Windowed<R>>::shared());
        let order = match layout {
            Layout::Windowed { order, .. } => order,
            Layout::KeyValue => millbeck_state::WindowOrder::Start,
        };
        let inner = (top.keys)(DataCodec::shared());
        let keys = Arc::new(TableKeys {
            on_topics: own,
            in_stores: Arc::new(StoredWindowCodec { inner, order }),
            layout,
        });
        let key = top.rules.key.clone();
        let key = move |group: &Windowed<L>, rank| Windowed {
            key: key(&group.key, rank),
            window: group.window,
        };
        let select = move |row: &Windowed<K>, value| {
            let ((key, value), window) = (select(row, value), row.window);
            (Windowed { key, window }, value)
        };
        let rules = top.rules.keyed(Arc::new(key));
        self.ranked(select, rules, keys, |group| Some(group.window))
    }
}
