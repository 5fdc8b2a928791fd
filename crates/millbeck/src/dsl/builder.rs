//! Where a topology begins.

use std::cell::RefCell;
use std::rc::Rc;

use super::{Place, Source, Stream, Table};
use crate::topology::{Graph, Role};
use crate::{Data, Result, Topology};

/// Draws a [`Topology`]. See the [crate's example](crate).
#[derive(Default)]
pub struct Builder {
    pub(super) graph: Rc<RefCell<Graph>>,
}

impl Builder {
    /// An empty topology.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a topic as a stream of events.
    ///
    /// A null is a decoding failure unless its type is an `Option`. Records have their topic's timestamps,
    /// unless the [`Source`] says otherwise. A topic is read once, so use the stream again for a further
    /// branch.
    ///
    /// ```
    /// # use millbeck::*;
    /// let input = Topic::<Option<i64>, i64>::new("input");
    /// # let output = Topic::<Option<i64>, i64>::new("output");
    /// # let builder = Builder::new();
    /// builder.stream(&input).to(&output);
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&input, None, 5, 20)?;
    /// assert_eq!(driver.read(&output)?, [Record::new(None, 5, 20)]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn stream<K: Clone + 'static, V: Clone + 'static>(
        &self,
        source: impl Into<Source<K, V>>,
    ) -> Stream<K, V> {
        self.read(source.into())
    }

    /// Reads a topic as a table: a record replaces its key's row, and a null value deletes it.
    ///
    /// Records with a null key are dropped and counted. The table has a store only if something needs
    /// one: a join, an aggregation, or [`Table::stored`].
    ///
    /// Updates apply in the order of their offsets, whatever their timestamps.
    ///
    /// ```
    /// # use millbeck::*;
    /// # let [input, output] = ["input", "output"].map(Topic::<i64, Option<i64>>::new);
    /// # let builder = Builder::new();
    /// let table = builder.table(&input).queryable();
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&input, 1, Some(5), 20)?;
    /// driver.send(&input, 1, Some(6), 10)?;
    /// assert_eq!(driver.store(&table).value(&1)?, Some(6));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn table<K: Clone + 'static, V: Data>(
        &self,
        source: impl Into<Source<K, Option<V>>>,
    ) -> Table<K, V> {
        let mut source = source.into();
        source.spec.is_table = true;
        self.read(source).to_table()
    }

    /// Checks the topology and finishes it.
    ///
    /// # Errors
    ///
    /// If a window is impossible, a topic is read twice, a store has no processor, or two stores would have the same name.
    pub fn build(self) -> Result<Topology> {
        Topology::new(self.graph.take())
    }

    fn read<K: Clone + 'static, V: Clone + 'static>(&self, source: Source<K, V>) -> Stream<K, V> {
        let (keys, role) = (source.keys.clone(), Role::Source(source.spec.clone()));
        Stream::new(
            Place::add_to(&self.graph, source.into_node(role, Vec::new())),
            keys,
            false,
        )
    }
}
