//! The node behind every aggregation. A cogroup differs only in having several inputs.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use millbeck_state::Layout;

use super::sink::NullKeys;
use super::table::TableKeys;
use super::{Place, Stream, Table};
use crate::failure::encode_value;
use crate::operators::{Addition, Aggregator, Emits, Fold, KeyedUpdate, TableWriter};
use crate::topology::{Node, NodeId, Role, TableKind, Wiring};
use crate::{Codec, Data, Record, Result};

type SharedAggregator<K, A> = Rc<RefCell<dyn Aggregator<K, A>>>;

/// Feeds the records that arrive at a port to the operator.
type Connect<K, A> = dyn Fn(&mut Wiring<'_>, usize, SharedAggregator<K, A>) + Send + Sync;

/// A stream whose values' type is forgotten.
trait Keyed<K> {
    fn keys(&self) -> Arc<dyn Codec<K>>;

    fn add_below(&self, node: &dyn Fn(NodeId) -> Node) -> Place;

    fn as_port(&self, keys: Arc<dyn Codec<K>>) -> Place;
}

impl<K: Clone + 'static, V: Data> Keyed<K> for Stream<K, V> {
    fn keys(&self) -> Arc<dyn Codec<K>> {
        self.keys.clone()
    }

    fn add_below(&self, node: &dyn Fn(NodeId) -> Node) -> Place {
        self.add_keyed(self.keys.clone(), NullKeys::Drop, node)
    }

    fn as_port(&self, keys: Arc<dyn Codec<K>>) -> Place {
        self.port(keys, NullKeys::Drop)
    }
}

/// A stream, and how its records change an aggregate.
pub(super) struct Input<K, A> {
    stream: Box<dyn Keyed<K>>,
    key_changed: bool,
    connect: Arc<Connect<K, A>>,
}

impl<K: Clone + 'static, A: Data> Input<K, A> {
    pub(super) fn new<V: Data>(stream: &Stream<K, V>, fold: Fold<K, V, A>) -> Self {
        Self::counting(stream, fold, |_| 1)
    }

    /// For values that may each stand for several `records`.
    pub(super) fn counting<V: Data>(
        stream: &Stream<K, V>,
        fold: Fold<K, V, A>,
        records: impl Fn(&V) -> u32 + Copy + Send + Sync + 'static,
    ) -> Self {
        let connect = move |wiring: &mut Wiring<'_>, port, operator: SharedAggregator<K, A>| {
            let fold = fold.clone();
            wiring.accept(port, move |context, record: Record<K, V>| {
                let addition = Addition {
                    key: &record.key,
                    timestamp: record.timestamp,
                    headers: &record.headers,
                    is_null: record.value.is_null(),
                    add: &|aggregate| fold(&record.key, &record.value, aggregate),
                    value: &|| encode_value(&record.value),
                    records: records(&record.value),
                };
                operator.borrow_mut().add(context, &addition)
            });
        };
        Self {
            stream: Box::new(stream.clone()),
            key_changed: stream.key_changed,
            connect: Arc::new(connect),
        }
    }
}

pub(super) struct Aggregation<K, A> {
    /// There is at least one.
    inputs: Vec<Input<K, A>>,
    pub(super) keys: Arc<dyn Codec<K>>,
    pub(super) emits: Emits,
    pub(super) by_wall_clock: bool,
}

impl<K: Clone + 'static, A: Data> Aggregation<K, A> {
    pub(super) fn new(inputs: Vec<Input<K, A>>) -> Self {
        // Shuffled inputs must write their keys as one that stays in place does, to meet its records.
        let in_place = inputs.iter().find(|input| !input.key_changed);
        Self {
            keys: in_place.unwrap_or(&inputs[0]).stream.keys(),
            inputs,
            emits: Emits::Updates,
            by_wall_clock: false,
        }
    }

    pub(super) fn of<V: Data>(stream: &Stream<K, V>, fold: Fold<K, V, A>) -> Self {
        Self::new(vec![Input::new(stream, fold)])
    }

    pub(super) fn emitting(self, emits: Emits) -> Self {
        Self { emits, ..self }
    }

    /// Aggregates without windows.
    pub(super) fn by_key(self) -> Table<K, A> {
        let keys = self.keys.clone();
        let place = self.add_node("aggregate", Layout::KeyValue, move |wiring| {
            Ok(KeyedUpdate::new(TableWriter::new(wiring, keys.clone())?))
        });
        Table::in_store(place, TableKeys::plain(&self.keys))
    }

    /// Adds the node, after whatever shuffles its inputs need.
    pub(super) fn add_node<O: Aggregator<K, A> + 'static>(
        &self,
        kind: &'static str,
        layout: Layout,
        operator: impl Fn(&mut Wiring<'_>) -> Result<O> + Send + Sync + 'static,
    ) -> Place {
        let connects: Vec<_> = self
            .inputs
            .iter()
            .map(|input| input.connect.clone())
            .collect();
        let build = Arc::new(move |wiring: &mut Wiring<'_>| {
            let operator = operator(wiring)?;
            let operator = wiring.add_hooks(operator);
            for (port, connect) in connects.iter().enumerate().rev() {
                connect(wiring, port, operator.clone());
            }
            Ok(())
        });
        let node = |parents| {
            let build = build.clone();
            let mut node = Node::new(kind, Role::Stateful, parents, move |wiring| build(wiring));
            // Even one input may be a merge of several topics.
            node.copartitions = true;
            node.storing(TableKind::Stored, layout)
        };
        if let [only] = self.inputs.as_slice() {
            return only.stream.add_below(&|parent| node(vec![parent]));
        }
        let ports: Vec<_> = self
            .inputs
            .iter()
            .map(|input| input.stream.as_port(self.keys.clone()))
            .collect();
        let parents = ports.iter().map(|port| ports[0].id_of(port)).collect();
        ports[0].add(node(parents))
    }
}
