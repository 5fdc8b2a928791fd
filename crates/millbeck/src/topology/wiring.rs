//! Building one task's operators from the nodes of its sub-topology.
//!
//! Nodes are built from the sinks upward, so each operator can own those below it.

use std::any::Any;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use millbeck_log::TaskId;
use millbeck_state::{Disk, Durable, Store, StoreConfig};

use super::{Node, NodeId};
use crate::codec::{Data, DataCodec};
use crate::failure::{Failures, Guard, GuardedHooks};
use crate::operators::{CellId, Context, Hooks, Inlet, SourceOperator, fan_out};
use crate::output::TopicWriter;
use crate::runtime::Deployment;
use crate::{Emission, Record, Result, TimePolicy};

/// A store, shared by the operator that writes it and those that look rows up in it.
pub(crate) type SharedStore<V> = Rc<RefCell<Store<V>>>;

/// A store seen in the two ways that need no knowledge of its values.
pub(crate) struct ErasedStore {
    pub(crate) durable: Rc<RefCell<dyn Durable>>,
    pub(crate) typed: Rc<dyn Any>,
}

/// What wiring leaves for the task to drive.
#[derive(Default)]
pub(crate) struct Parts {
    pub(crate) context: Context,
    pub(crate) sources: BTreeMap<NodeId, Box<dyn SourceOperator>>,
    /// Upper operators come first, so that what they flush is flushed in turn.
    pub(crate) hooks: Vec<GuardedHooks>,
    /// By node, and by place among the node's stores.
    pub(crate) stores: BTreeMap<(NodeId, usize), ErasedStore>,
}

pub(crate) struct Wiring<'a> {
    deployment: &'a Deployment,
    disk: &'a Arc<dyn Disk>,
    node: NodeId,
    /// For each node, the inlets of its children, last child first.
    inlets: BTreeMap<NodeId, Vec<Box<dyn Any>>>,
    parts: Parts,
}

impl<'a> Wiring<'a> {
    pub(crate) fn build(
        deployment: &'a Deployment,
        disk: &'a Arc<dyn Disk>,
        task: TaskId,
    ) -> Result<Parts> {
        let mut wiring = Self {
            deployment,
            disk,
            node: 0,
            inlets: BTreeMap::new(),
            parts: Parts::default(),
        };
        wiring.parts.context.partition = task.partition;
        let (policies, may_skip) = (
            deployment.settings.policies.clone(),
            deployment.may_skip_in_operators(),
        );
        wiring.parts.context.failures = Failures::new(task.subtopology, policies, may_skip);
        let graph = &deployment.topology.0;
        for &id in graph.subtopologies[task.subtopology as usize].iter().rev() {
            wiring.node = id;
            (graph.nodes[id].build)(&mut wiring)?;
        }
        wiring.parts.hooks.reverse();
        Ok(wiring.parts)
    }

    /// The node being built.
    pub(crate) fn id(&self) -> NodeId {
        self.node
    }

    pub(crate) fn node(&self) -> &Node {
        &self.deployment.topology.0.nodes[self.node]
    }

    pub(crate) fn sends_old(&self) -> bool {
        self.deployment.topology.0.sends_old[self.node]
    }

    pub(crate) fn emission(&self) -> Emission {
        self.deployment.settings.emission
    }

    /// Where this node's records go.
    pub(crate) fn next<K: Clone + 'static, V: Clone + 'static>(&mut self) -> Inlet<K, V> {
        fan_out(self.children())
    }

    /// The inlets of this node's children, in the order in which they were added.
    pub(crate) fn children<K: 'static, V: 'static>(&mut self) -> Vec<Inlet<K, V>> {
        let children = self.inlets.remove(&self.node).unwrap_or_default();
        children
            .into_iter()
            .rev()
            .map(|inlet| *inlet.downcast().expect("the DSL's types match"))
            .collect()
    }

    /// Takes the records of the parent at `port`. Call it for the last port first.
    pub(crate) fn accept<K: 'static, V: 'static>(
        &mut self,
        port: usize,
        inlet: impl FnMut(&mut Context, Record<K, V>) -> Result<()> + 'static,
    ) {
        let inlet = self.guard().around(self.may_skip(), inlet);
        self.inlets
            .entry(self.node().parents[port])
            .or_default()
            .push(Box::new(inlet));
    }

    /// Takes the records of the one parent into an operator that also has hooks.
    pub(crate) fn accept_with_hooks<O: Hooks + 'static, K: 'static, V: 'static>(
        &mut self,
        operator: O,
        process: impl Fn(&mut O, &mut Context, Record<K, V>) -> Result<()> + 'static,
    ) {
        let operator = self.add_hooks(operator);
        self.accept(0, move |context, record| {
            process(&mut operator.borrow_mut(), context, record)
        });
    }

    /// Has the task call an operator's hooks, and returns it for its inlets to share.
    pub(crate) fn add_hooks<O: Hooks + 'static>(&mut self, operator: O) -> Rc<RefCell<O>> {
        let operator = Rc::new(RefCell::new(operator));
        let (guard, hooks) = (self.guard(), operator.clone());
        self.parts.hooks.push(GuardedHooks { guard, hooks });
        operator
    }

    /// Whether some policy lets an operator go on after a failure.
    pub(crate) fn may_skip(&self) -> bool {
        self.parts.context.failures.may_skip
    }

    fn guard(&self) -> Rc<Guard> {
        Guard::new(&self.deployment.topology.0, self.node)
    }

    /// That of the sources which have none of their own.
    pub(crate) fn time_policy(&self) -> TimePolicy {
        self.deployment.settings.time_policy
    }

    pub(crate) fn add_source(&mut self, source: impl SourceOperator + 'static) {
        self.parts.sources.insert(self.node, Box::new(source));
    }

    /// The place in [`Context::writers`] of the topic that this node writes.
    pub(crate) fn writer(&mut self) -> usize {
        let topic = &self.deployment.topics[&self.node];
        let writers = &mut self.parts.context.writers;
        writers
            .iter()
            .position(|writer| writer.name == topic.name)
            .unwrap_or_else(|| {
                writers.push(TopicWriter::new(topic.name.clone(), topic.partitions));
                writers.len() - 1
            })
    }

    /// A number that is committed with the task's positions.
    pub(crate) fn cell(&mut self, purpose: &str) -> CellId {
        let name = &self.deployment.topology.0.names[self.node];
        self.parts.context.cells.add(&format!("{name}/{purpose}"))
    }

    /// One of a node's stores, which is opened by whoever asks first.
    pub(crate) fn store<V: Data>(&mut self, node: NodeId, index: usize) -> Result<SharedStore<V>> {
        if let Some(store) = self.parts.stores.get(&(node, index)) {
            return Ok(store
                .typed
                .clone()
                .downcast()
                .expect("the DSL's types match"));
        }
        let config = StoreConfig {
            name: self.deployment.changelogs[&(node, index)]
                .store_name(self.parts.context.partition),
            layout: self.deployment.topology.0.nodes[node].stores[index].layout,
            disk: self.disk.clone(),
        };
        let store = Rc::new(RefCell::new(Store::open(config, DataCodec::shared())?));
        self.parts.stores.insert(
            (node, index),
            ErasedStore {
                durable: store.clone(),
                typed: store.clone(),
            },
        );
        Ok(store)
    }
}
