//! Joining two tables by a foreign key.

use std::sync::Arc;

use millbeck_state::Layout;

use super::{Place, Source, Stream, Table};
use crate::codec::Numbered;
use crate::operators::{ForeignKey, Join, KeyPartitioner, Publisher, Resolver, Subscriber};
use crate::topology::{Node, Role, StoreSpec};
use crate::{Data, DataCodec, Topic};

/// The right side of a foreign-key join. A reference to a table is one that is partitioned by murmur2
/// of its keys; for any other, see [`Table::partitioned_by`].
pub struct ForeignTable<K, V> {
    table: Table<K, V>,
    partitioner: Option<Box<KeyPartitioner<K>>>,
}

impl<K, V> From<&Table<K, V>> for ForeignTable<K, V> {
    fn from(table: &Table<K, V>) -> Self {
        Self {
            table: table.clone(),
            partitioner: None,
        }
    }
}

impl<K: Clone + 'static, V: Data> Table<K, V> {
    /// Tells a [foreign-key join](Self::join_foreign) which partition of this table has a key, given
    /// how many there are. It moves no rows, so it must agree with whatever wrote them, in every run.
    ///
    /// Naming a partition that does not exist is a processing failure. The left table needs no
    /// partitioner, since each response goes back to the partition that asked.
    ///
    /// ```
    /// let builder = millbeck::Builder::new();
    /// let firms = builder.table::<i64, String>("firms");
    /// let by_remainder = firms.partitioned_by(|firm, count| firm.rem_euclid(count.into()) as u32);
    /// let employers = builder.table::<String, i64>("employers");
    /// employers.join_foreign(by_remainder, |_, firm| Some(*firm), |_, _, name| name.clone());
    /// # builder.build()?;
    /// # Ok::<(), millbeck::Error>(())
    /// ```
    pub fn partitioned_by(
        &self,
        partitioner: impl Fn(&K, u32) -> u32 + Send + Sync + 'static,
    ) -> ForeignTable<K, V> {
        ForeignTable {
            table: self.clone(),
            partitioner: Some(Box::new(partitioner)),
        }
    }

    /// Joins each row to the row of `other` that `foreign_key` names, if it names one that exists.
    ///
    /// The result has this table's keys, and follows updates of both sides. They pass through two
    /// internal topics, so some intermediate results may be left out or repeated; once those topics are
    /// drained, the table is exact. Results carry no headers, and out-of-order updates of a
    /// [versioned](Self::versioned) table are ignored and counted as late.
    ///
    /// The tables may have any numbers of partitions, and need no stores: the join has three, for the
    /// rows of each side and for who names whom. `foreign_key` must always give the same for one row.
    ///
    /// ```
    /// # use millbeck::{Builder, TestDriver, Topic};
    /// let employers = Topic::<String, Option<i64>>::new("employers");
    /// let firms = Topic::<i64, Option<String>>::new("firms");
    /// let builder = Builder::new();
    /// let works_for = builder
    ///     .table(&employers)
    ///     .join_foreign(&builder.table(&firms), |_, firm| Some(*firm), |_, _, name| name.clone())
    ///     .queryable();
    ///
    /// let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&employers, "Ada".into(), Some(7), 0)?;
    /// driver.send(&firms, 7, Some("Engines Ltd".into()), 1)?;
    /// let row = driver.store(&works_for).get(&"Ada".into())?;
    /// assert_eq!(row.map(|row| row.value), Some("Engines Ltd".into()));
    /// # Ok::<(), millbeck::Error>(())
    /// ```
    ///
    /// The foreign key must have the type of the other table's keys:
    ///
    /// ```compile_fail
    /// let builder = millbeck::Builder::new();
    /// let firms = builder.table::<i32, String>("firms");
    /// let employers = builder.table::<String, i64>("employers");
    /// employers.join_foreign(&firms, |_, firm| Some(*firm), |_, _, name| name.clone());
    /// ```
    pub fn join_foreign<F: 'static, R: Data, W: Data>(
        &self,
        other: impl Into<ForeignTable<F, R>>,
        foreign_key: impl Fn(&K, &V) -> Option<F> + Send + Sync + 'static,
        join: impl Fn(&K, &V, &R) -> W + Send + Sync + 'static,
    ) -> Table<K, W> {
        self.join_by_foreign_key(other.into(), foreign_key, Join::inner(join))
    }

    /// As [`join_foreign`](Self::join_foreign), but a row that names no row, or one that does not
    /// exist, is joined to `None`.
    ///
    /// ```
    /// # use millbeck::*;
    /// # let [employers, firms] = ["employers", "firms"].map(Topic::<i64, Option<i64>>::new);
    /// # let builder = Builder::new();
    /// let is_known = builder
    ///     .table(&employers)
    ///     .left_join_foreign(&builder.table(&firms), |_, firm| Some(*firm), |_, _, firm| firm.is_some())
    ///     .queryable();
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&employers, 1, Some(7), 0)?;
    /// assert_eq!(driver.store(&is_known).value(&1)?, Some(false));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn left_join_foreign<F: 'static, R: Data, W: Data>(
        &self,
        other: impl Into<ForeignTable<F, R>>,
        foreign_key: impl Fn(&K, &V) -> Option<F> + Send + Sync + 'static,
        join: impl Fn(&K, &V, Option<&R>) -> W + Send + Sync + 'static,
    ) -> Table<K, W> {
        self.join_by_foreign_key(other.into(), foreign_key, Join::left(join))
    }

    fn join_by_foreign_key<F: 'static, R: Data, W: Data>(
        &self,
        other: ForeignTable<F, R>,
        extract: impl Fn(&K, &V) -> Option<F> + Send + Sync + 'static,
        join: Join<K, V, R, W>,
    ) -> Table<K, W> {
        let (other, partitioner) = (other.table, other.partitioner);
        let has_partitioner = partitioner.is_some();
        let (keys, right_keys) = (self.keys.on_topics.clone(), other.keys.on_topics.clone());
        let foreign_key = Arc::new(ForeignKey {
            extract: Box::new(extract),
            left_keys: keys.clone(),
            right_keys: right_keys.clone(),
            partitioner,
        });
        let (parents, join_too) = (vec![self.place.id], join.clone());
        let mut node = Node::new("subscribe", Role::Stateless, parents, move |wiring| {
            Subscriber::wire(wiring, foreign_key.clone(), join_too.clone())
        });
        node.stores = vec![key_value("")];
        let subscriber = self.place.add(node);
        subscriber.note_encodings(keys.encoding(), V::ENCODING);

        let subscriptions = read_back(&subscriber, Topic::<Vec<u8>, Vec<u8>>::new(""));
        let parents = vec![subscriptions.id, self.place.id_of(&other.place)];
        let mut node = Node::new("publish", Role::Stateless, parents, move |wiring| {
            Publisher::<R>::wire(wiring, right_keys.clone())
        });
        (node.stores, node.copartitions) = (vec![key_value(""), key_value("-rows")], true);
        node.follows_placement = has_partitioner;
        let publisher = self.place.add(node);
        publisher.note_encodings(other.keys.on_topics.encoding(), R::ENCODING);

        let responses = Topic::<K, Numbered<R>> {
            keys: keys.clone(),
            values: DataCodec::shared(),
            name: "".into(),
        };
        let (left_rows, codec) = (subscriber.id, keys.clone());
        let parents = vec![read_back(&publisher, responses).id, left_rows];
        let mut node = Node::new("foreign-key", Role::Stateful, parents, move |wiring| {
            Resolver::wire(wiring, left_rows, codec.clone(), join.clone())
        });
        (node.copartitions, node.follows_placement) = (true, true);
        let resolver = self.place.add(node);

        let result = Stream::<K, Option<W>>::new(resolver.clone(), keys, false).to_table();
        for (writer, reader) in [(&subscriber, &publisher), (&publisher, &resolver)] {
            let (owner, partitions) = (reader.id, None);
            writer.edit(|node| node.role = Role::ShuffleOut { owner, partitions });
        }
        subscriber.name_after(&result.place, "-left");
        publisher.name_after(&result.place, "-subscriptions");
        resolver.name_after(&result.place, "-responses");
        result
    }
}

fn key_value(suffix: &'static str) -> StoreSpec {
    let layout = Layout::KeyValue;
    StoreSpec { suffix, layout }
}

/// Adds the reader of the internal topic that `writer` writes.
fn read_back<K: Clone + 'static, V: Clone + 'static>(writer: &Place, topic: Topic<K, V>) -> Place {
    writer.add(Source::from(topic).into_node(Role::ShuffleIn, vec![writer.id]))
}
