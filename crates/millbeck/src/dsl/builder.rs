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
