//! Joining a stream to a table.

use std::sync::Arc;
use std::time::Duration;

use millbeck_state::Layout;

use super::sink::NullKeys;
use super::{Stream, Table};
use crate::Data;
use crate::operators::{GraceBuffer, TableProbe};
use crate::time::millis;
use crate::topology::{Node, Role, StoreSpec};

impl<K: Clone + 'static, V: Data> Stream<K, V> {
    /// Joins each record to the row that its key has in `table` at that moment, or at the record's
    /// own time if the table is [versioned](Table::versioned).
    ///
    /// Only the stream's records give results, which keep their timestamps and headers. Those with no
    /// row, a null key or a null value are dropped and counted. The table gets a store. The stream is
    /// shuffled if its key has changed; otherwise both topics must have equally many partitions.
    ///
    /// ```
    /// # use millbeck::{Builder, TestDriver, Topic};
    /// let names = Topic::<i64, Option<String>>::new("names");
    /// let [visits, greetings] = ["visits", "greetings"].map(Topic::<i64, String>::new);
    /// let builder = Builder::new();
    /// let greet = |_: &i64, shop, name: &String| format!("Welcome to {shop}, {name}");
    /// builder.stream(&visits).join_table(&builder.table(&names), greet).to(&greetings);
    ///
    /// let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&names, 7, Some("Ada".into()), 0)?;
    /// driver.send(&visits, 7, "Leeds".into(), 1)?;
    /// assert_eq!(driver.read(&greetings)?[0].value, "Welcome to Leeds, Ada");
    /// # Ok::<(), millbeck::Error>(())
    /// ```
    ///
    /// The keys must have one type:
    ///
    /// ```compile_fail,E0308
    /// let builder = millbeck::Builder::new();
    /// let names = builder.table::<i32, String>("names");
    /// builder.stream::<i64, String>("visits").join_table(&names, |_, shop, _| shop);
    /// ```
    pub fn join_table<T: 'static, W: Clone + 'static>(
        &self,
        table: &Table<K, T>,
        join: impl Fn(&K, V, &T) -> W + Send + Sync + 'static,
    ) -> Stream<K, W> {
        self.probing(None).join_table(table, join)
    }

    /// As [`join_table`](Self::join_table), but a record with no row or a null key is joined to `None`.
    ///
    /// ```
    /// # use millbeck::*;
    /// # let [orders, output] = ["orders", "output"].map(Topic::<i64, i64>::new);
    /// # let discounts = Topic::<i64, Option<i64>>::new("discounts");
    /// # let builder = Builder::new();
    /// let net = |_: &i64, price, discount: Option<&i64>| price - discount.unwrap_or(&0);
    /// builder.stream(&orders).left_join_table(&builder.table(&discounts), net).to(&output);
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&orders, 1, 50, 0)?;
    /// assert_eq!(driver.read(&output)?, [Record::new(1, 50, 0)]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn left_join_table<T: 'static, W: Clone + 'static>(
        &self,
        table: &Table<K, T>,
        join: impl Fn(&K, V, Option<&T>) -> W + Send + Sync + 'static,
    ) -> Stream<K, W> {
        self.probing(None).left_join_table(table, join)
    }

    /// Makes each record wait before it is joined to a table, so that late rows are there in time.
    ///
    /// A record is joined once this stream has had one that is `grace` later; the table's updates move
    /// no time. Records come out in the order of their timestamps, but for those that are later than
    /// that or have a null key, which do not wait. This takes a store, and the table must be
    /// [versioned](Table::versioned) with a history of at least `grace`.
    ///
    /// A grace of zero suits any table. A record then waits only until each shuffle above the join has
    /// come to its time, so in a backlog it does not overtake the rows of a table that is shuffled.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use millbeck::{Builder, TestDriver, Topic};
    /// let rates = Topic::<String, Option<i64>>::new("rates");
    /// let [sales, priced] = ["sales", "priced"].map(Topic::<String, i64>::new);
    /// let builder = Builder::new();
    /// let rate_then = builder.table(&rates).versioned(Duration::from_secs(60));
    /// let patient = builder.stream(&sales).with_grace(Duration::from_secs(5));
    /// patient.join_table(&rate_then, |_, amount, rate| amount * rate).to(&priced);
    ///
    /// let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&sales, "EUR".into(), 10, 2_000)?;
    /// driver.send(&rates, "EUR".into(), Some(3), 1_000)?;
    /// driver.send(&sales, "EUR".into(), 1, 7_000)?;
    /// assert_eq!(driver.read(&priced)?[0].value, 30);
    /// # Ok::<(), millbeck::Error>(())
    /// ```
    pub fn with_grace(&self, grace: Duration) -> WaitingStream<K, V> {
        self.probing(Some(millis(grace)))
    }

    fn probing(&self, grace_ms: Option<i64>) -> WaitingStream<K, V> {
        WaitingStream {
            stream: self.clone(),
            grace_ms,
        }
    }
}

/// A stream on its way to being joined to a table [after a grace](Stream::with_grace).
pub struct WaitingStream<K, V> {
    stream: Stream<K, V>,
    grace_ms: Option<i64>,
}

impl<K: Clone + 'static, V: Data> WaitingStream<K, V> {
    /// As [`Stream::join_table`], after the grace.
    pub fn join_table<T: 'static, W: Clone + 'static>(
        &self,
        table: &Table<K, T>,
        join: impl Fn(&K, V, &T) -> W + Send + Sync + 'static,
    ) -> Stream<K, W> {
        self.look_up(table, NullKeys::Drop, move |key, value, row| {
            row.map(|row| join(key, value, row))
        })
    }

    /// As [`Stream::left_join_table`], after the grace.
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
        let Self { stream, grace_ms } = self;
        if let Some(mistake) = grace_ms.and_then(|grace| uncovered(grace, table.history_ms())) {
            stream.place.refuse(mistake);
        }
        let (join, lookup, grace_ms) = (Arc::new(join), table.lookup.clone(), *grace_ms);
        let keys = table.keys.on_topics.clone();
        let place = stream.add_keyed(keys.clone(), null_keys, |parent| {
            Node::new("join", Role::Stateful, vec![parent], move |wiring| {
                let rows = lookup(wiring)?;
                let mut probe = TableProbe::new(wiring, keys.clone(), rows, join.clone());
                let process = move |context: &mut _, record| probe.process::<V>(context, record);
                match grace_ms {
                    Some(grace) => {
                        GraceBuffer::wire(wiring, keys.clone(), grace, Box::new(process))?
                    }
                    None => wiring.accept(0, process),
                }
                Ok(())
            })
        });
        let rows = place.id_of(&table.place);
        place.note_encodings(table.keys.on_topics.encoding(), V::ENCODING);
        place.edit(|node| {
            (node.lookups, node.copartitions) = (vec![rows], true);
            node.stores.extend(grace_ms.map(|_| StoreSpec {
                suffix: "-waiting",
                layout: Layout::KeyValue,
            }));
        });
        Stream::new(place, stream.keys.clone(), false)
    }
}

/// What is wrong with a grace that a table's history does not cover.
fn uncovered(grace_ms: i64, history_ms: Option<i64>) -> Option<String> {
    match history_ms {
        None if grace_ms == 0 => None,
        None => Some("a join with a grace needs a table that is `versioned`".to_owned()),
        Some(history_ms) if history_ms < grace_ms => Some(format!(
            "a join's grace of {grace_ms} ms is more than its table's history, {history_ms} ms"
        )),
        Some(_) => None,
    }
}
