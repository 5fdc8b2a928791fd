//! Splitting a stream, and merging streams.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Arc, Mutex, PoisonError};

use super::Stream;
use crate::Record;
use crate::topology::{Node, Role};

type Predicate<K, V> = Arc<dyn Fn(&K, &V) -> bool + Send + Sync>;

/// A stream that is being [split](Stream::split).
pub struct Branches<K, V> {
    split: Stream<K, V>,
    /// One for each child of the split's node, which reads them when a task is built.
    predicates: Arc<Mutex<Vec<Predicate<K, V>>>>,
}

impl<K: Clone + 'static, V: Clone + 'static> Stream<K, V> {
    /// Sends each record down the first branch that takes it. One that none takes is filtered out.
    ///
    /// ```
    /// # use millbeck::*;
    /// let orders = Topic::<i64, i64>::new("orders");
    /// let (large, rest) = (Topic::new("large"), Topic::new("rest"));
    /// let builder = Builder::new();
    /// let mut sizes = builder.stream(&orders).split();
    /// sizes.branch(|_, amount| *amount >= 1000).to(&large);
    /// sizes.default_branch().to(&rest);
    ///
    /// let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&orders, 1, 5000, 0)?;
    /// assert_eq!((driver.read(&large)?.len(), driver.read(&rest)?.len()), (1, 0));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn split(&self) -> Branches<K, V> {
        let predicates = Arc::new(Mutex::new(Vec::<Predicate<K, V>>::new()));
        let shared = predicates.clone();
        let node = Node::new(
            "split",
            Role::Stateless,
            vec![self.place.id],
            move |wiring| {
                let predicates = shared
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .clone();
                let mut branches: Vec<_> = predicates.into_iter().zip(wiring.children()).collect();
                wiring.accept(0, move |context, record: Record<K, V>| {
                    match branches
                        .iter_mut()
                        .find(|(takes, _)| takes(&record.key, &record.value))
                    {
                        Some((_, branch)) => branch(context, record),
                        None => Ok(()),
                    }
                });
                Ok(())
            },
        );
        Branches {
            split: self.with_same_keys(self.place.add(node)),
            predicates,
        }
    }

    /// The records of both streams, each in its own order. A task takes whichever of its topics' next
    /// records is oldest.
    ///
    /// A later aggregation or join shuffles if the key of either has changed.
    ///
    /// ```
    /// # use millbeck::*;
    /// let [web, shop, sales] = ["web", "shop", "sales"].map(Topic::<i64, i64>::new);
    /// let builder = Builder::new();
    /// builder.stream(&web).merge(&builder.stream(&shop)).to(&sales);
    ///
    /// let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&shop, 1, 20, 0)?;
    /// driver.send(&web, 2, 30, 1)?;
    /// assert_eq!(driver.read(&sales)?, [Record::new(1, 20, 0), Record::new(2, 30, 1)]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn merge(&self, other: &Self) -> Self {
        let parents = vec![self.place.id, self.place.id_of(&other.place)];
        let node = Node::new("merge", Role::Stateless, parents, |wiring| {
            let next = Rc::new(RefCell::new(wiring.next::<K, V>()));
            for port in [1, 0] {
                let next = next.clone();
                wiring.accept(port, move |context, record| {
                    next.borrow_mut()(context, record)
                });
            }
            Ok(())
        });
        let key_changed = self.key_changed || other.key_changed;
        Self::new(self.place.add(node), self.keys.clone(), key_changed)
    }
}

impl<K: Clone + 'static, V: Clone + 'static> Branches<K, V> {
    /// The records for which `takes` is true, of those that no earlier branch has taken.
    pub fn branch(
        &mut self,
        takes: impl Fn(&K, &V) -> bool + Send + Sync + 'static,
    ) -> Stream<K, V> {
        let mut predicates = self
            .predicates
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        predicates.push(Arc::new(takes));
        let place = self
            .split
            .place
            .then("branch", |context, record: Record<K, V>, next| {
                next(context, record)
            });
        self.split.with_same_keys(place)
    }

    /// The records that no branch has taken.
    pub fn default_branch(mut self) -> Stream<K, V> {
        self.branch(|_, _| true)
    }
}
