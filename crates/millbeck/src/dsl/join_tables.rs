//! Joining two tables by their key.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Place, Table};
use crate::operators::{Join, TableJoin, joined_lookup};
use crate::topology::{Demand, Node, NodeId, Role, TableKind, Wiring};

impl<K: Clone + 'static, V: Clone + 'static> Table<K, V> {
    /// A view with a row for each key that both tables have.
    ///
    /// An update of either side updates the result, with the later of the two rows' timestamps; an
    /// out-of-order update of a [versioned](Self::versioned) table is ignored and counted as late. Both
    /// tables get a store and must have equally many partitions. The result has none unless it is
    /// [stored](Self::stored), so `join` runs again whenever a row is looked up.
    ///
    /// ```
    /// # use millbeck::{Builder, TestDriver, Topic};
    /// let [stock, prices, worth] = ["stock", "prices", "worth"].map(Topic::<String, Option<i64>>::new);
    /// let builder = Builder::new();
    /// let joined = builder.table(&stock).join(&builder.table(&prices), |_, count, price| count * price);
    /// joined.to_stream().to(&worth);
    ///
    /// let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&stock, "nails".into(), Some(100), 0)?;
    /// driver.send(&prices, "nails".into(), Some(3), 1)?;
    /// driver.send(&stock, "nails".into(), None, 2)?;
    /// let updates: Vec<_> = driver.read(&worth)?.into_iter().map(|update| update.value).collect();
    /// assert_eq!(updates, [Some(300), None]);
    /// # Ok::<(), millbeck::Error>(())
    /// ```
    ///
    /// The keys must have one type:
    ///
    /// ```compile_fail,E0308
    /// let builder = millbeck::Builder::new();
    /// let prices = builder.table::<i32, i64>("prices");
    /// builder.table::<i64, i64>("stock").join(&prices, |_, count, price| count * price);
    /// ```
    pub fn join<R: Clone + 'static, W: Clone + 'static>(
        &self,
        other: &Table<K, R>,
        join: impl Fn(&K, &V, &R) -> W + Send + Sync + 'static,
    ) -> Table<K, W> {
        self.join_by_key(other, Join::inner(join))
    }

    /// As [`join`](Self::join), with a row for each key of this table.
    ///
    /// ```
    /// # use millbeck::*;
    /// # let [left, right] = ["left", "right"].map(Topic::<i64, Option<i64>>::new);
    /// # let builder = Builder::new();
    /// let sums = builder.table(&left).left_join(&builder.table(&right), |_, left, right| left + right.unwrap_or(&0));
    /// let sums = sums.queryable();
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&left, 1, Some(5), 0)?;
    /// assert_eq!(driver.store(&sums).value(&1)?, Some(5));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn left_join<R: Clone + 'static, W: Clone + 'static>(
        &self,
        other: &Table<K, R>,
        join: impl Fn(&K, &V, Option<&R>) -> W + Send + Sync + 'static,
    ) -> Table<K, W> {
        self.join_by_key(other, Join::left(join))
    }

    /// As [`join`](Self::join), with a row for each key of either table.
    ///
    /// ```
    /// # use millbeck::*;
    /// # let [left, right] = ["left", "right"].map(Topic::<i64, Option<i64>>::new);
    /// # let builder = Builder::new();
    /// let sum = |_: &i64, left: Option<&i64>, right: Option<&i64>| left.unwrap_or(&0) + right.unwrap_or(&0);
    /// let sums = builder.table(&left).outer_join(&builder.table(&right), sum).queryable();
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&right, 1, Some(7), 0)?;
    /// assert_eq!(driver.store(&sums).value(&1)?, Some(7));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn outer_join<R: Clone + 'static, W: Clone + 'static>(
        &self,
        other: &Table<K, R>,
        join: impl Fn(&K, Option<&V>, Option<&R>) -> W + Send + Sync + 'static,
    ) -> Table<K, W> {
        self.join_by_key(other, Join::outer(join))
    }

    fn join_by_key<R: Clone + 'static, W: Clone + 'static>(
        &self,
        other: &Table<K, R>,
        join: Join<K, V, R, W>,
    ) -> Table<K, W> {
        let kind = join.kind;
        let sides = vec![self.place.id, self.place.id_of(&other.place)];
        let shares_input = !inputs_of(&self.place).is_disjoint(&inputs_of(&other.place));
        let (left, right) = (self.lookup.clone(), other.lookup.clone());
        let lookups =
            move |wiring: &mut Wiring<'_>| left(wiring).and_then(|left| Ok((left, right(wiring)?)));
        let (keys, lookups_too, join_too) =
            (self.keys.in_stores.clone(), lookups.clone(), join.clone());
        let mut node = Node::new("table-join", Role::Stateful, sides.clone(), move |wiring| {
            let (lookups, join) = (lookups_too(wiring)?, join_too.clone());
            TableJoin::wire(wiring, keys.clone(), lookups, join, shares_input);
            Ok(())
        });
        (node.table, node.old_values) = (Some(TableKind::View), Demand::Yes);
        // As in Kafka Streams. It shows in whether a filter on that side passes needless deletions on.
        node.spared_ports.extend((!kind.keeps_left()).then_some(0));
        node.spared_ports.extend((!kind.keeps_right()).then_some(1));
        (node.lookups, node.copartitions) = (sides, true);
        Table {
            place: self.place.add(node),
            keys: self.keys.clone(),
            lookup: Arc::new(move |wiring| {
                Ok(joined_lookup(
                    lookups(wiring)?,
                    join.clone(),
                    wiring.may_skip(),
                ))
            }),
        }
    }
}

/// A node, and all those of its task whose records can reach it.
fn inputs_of(place: &Place) -> BTreeSet<NodeId> {
    let graph = place.graph.borrow();
    let mut inputs = BTreeSet::from([place.id]);
    for (id, node) in graph.nodes.iter().enumerate().rev() {
        if inputs.contains(&id) && !node.reads_topic() {
            inputs.extend(&node.parents);
        }
    }
    inputs
}
