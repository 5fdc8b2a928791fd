//! Building one task's operators from the nodes of its sub-topology.
//!
//! Nodes are built from the sinks upward, so each operator can own those below it.

use std::any::Any;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use millbeck_log::TaskId;
use millbeck_state::{Disk, Durable, MemoryDisk, Store, StoreConfig};

use super::{Node, NodeId};
use crate::codec::Data;
use crate::failure::{Failures, Guard, GuardedHooks};
use crate::operators::{
    Caller, CellId, Context, Deadlines, Hooks, Inlet, OperatorClock, SourceOperator, fan_out,
};
use crate::output::TopicWriter;
use crate::processor::{Children, Lifecycle};
use crate::runtime::Deployment;
use crate::stores::SharedRows;
use crate::{Emission, Guarantee, Record, Result, TaskContext, TimePolicy};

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
    /// In the same order.
    pub(crate) processors: Vec<GuardedHooks<dyn Lifecycle>>,
    /// Likewise.
    pub(crate) callers: Vec<GuardedHooks<dyn Caller>>,
    /// Lower operators' come first.
    pub(crate) clocks: Vec<(NodeId, OperatorClock)>,
    /// For each table that is rebuilt from its source, what writes that topic's records to its store.
    pub(crate) replays: BTreeMap<NodeId, Box<dyn SourceOperator>>,
    /// By node, and by place among the node's stores.
    pub(crate) stores: BTreeMap<(NodeId, usize), ErasedStore>,
}

pub(crate) struct Wiring<'a> {
    deployment: &'a Deployment,
    disk: &'a Arc<dyn Disk>,
    task: TaskId,
    node: NodeId,
    /// For each processor, its children that have names.
    named_children: BTreeMap<NodeId, Children>,
    /// For each node, the inlets of its children, last child first.
    inlets: BTreeMap<NodeId, Vec<Box<dyn Any>>>,
    deadlines: BTreeMap<NodeId, Rc<Deadlines>>,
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
            task,
            node: 0,
            named_children: BTreeMap::new(),
            inlets: BTreeMap::new(),
            deadlines: BTreeMap::new(),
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
        wiring.parts.processors.reverse();
        wiring.parts.callers.reverse();
        wiring.parts.context.gates.reverse();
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
        let own = self.node().store_settings.emission;
        own.unwrap_or(self.deployment.settings.emission)
    }

    /// Whether this node, a combiner, may add records up. A late topic or a dead letter needs each one.
    pub(crate) fn may_combine(&self) -> bool {
        let (graph, settings) = (&self.deployment.topology.0, &self.deployment.settings);
        !self.parts.context.failures.tracks_records()
            && graph.hides_combining(self.node, settings.emission)
    }

    /// Whether a crash may have left a change in one of an operator's stores and not in another.
    pub(crate) fn may_be_torn(&self) -> bool {
        self.deployment.settings.guarantee != Guarantee::ExactlyOnce
    }

    /// Whether a table above may be ahead of what it has emitted, whatever this node's own emission is.
    pub(crate) fn may_be_fed_coalesced(&self) -> bool {
        let graph = &self.deployment.topology.0;
        let coalesces =
            |id: NodeId| graph.nodes[id].store_settings.emission == Some(Emission::Coalesced);
        self.deployment.settings.emission == Emission::Coalesced
            || graph
                .nodes_above(self.node, false)
                .into_iter()
                .any(coalesces)
    }

    pub(crate) fn task(&self) -> TaskId {
        self.task
    }

    pub(crate) fn task_context(&self, node: NodeId) -> TaskContext {
        TaskContext::new(self.deployment, node, self.task)
    }

    /// Takes what the parent, a processor, forwards under a name, and passes it to this node's children.
    pub(crate) fn add_named_child<K: Clone + 'static, V: Clone + 'static>(
        &mut self,
        name: &'static str,
    ) {
        let (parent, mut inlets) = (self.node().parents[0], self.children::<K, V>());
        let siblings = self.named_children.entry(parent).or_default();
        let same = siblings.extract_if(.., |(other, inlet)| {
            *other == name && inlet.is::<Inlet<K, V>>()
        });
        inlets.extend(
            same.filter_map(|(_, inlet)| inlet.downcast::<Inlet<K, V>>().ok().map(|inlet| *inlet)),
        );
        siblings.push((name, Box::new(fan_out(inlets))));
    }

    pub(crate) fn named_children(&mut self) -> Children {
        self.named_children.remove(&self.node).unwrap_or_default()
    }

    /// Has the task start, punctuate and close a processor, and returns it for its inlet to share.
    pub(crate) fn add_processor<P: Lifecycle + 'static>(&mut self, processor: P) -> Rc<RefCell<P>> {
        let processor = Rc::new(RefCell::new(processor));
        let (guard, hooks) = (self.guard(), processor.clone());
        self.parts.processors.push(GuardedHooks { guard, hooks });
        processor
    }

    pub(crate) fn add_replay(&mut self, replay: impl SourceOperator + 'static) {
        self.parts.replays.insert(self.node, Box::new(replay));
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
        let inlet = self
            .guard()
            .around(self.parts.context.failures.tracks_records(), inlet);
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
        if operator.borrow().is_gate() {
            let (guard, hooks) = (self.guard(), operator.clone());
            (self.parts.context.gates).push(GuardedHooks { guard, hooks });
        }
        operator
    }

    /// As [`add_hooks`](Self::add_hooks), and has the task drive its calls too.
    pub(crate) fn add_caller<O: Caller + 'static>(&mut self, operator: O) -> Rc<RefCell<O>> {
        let operator = self.add_hooks(operator);
        let (guard, hooks) = (self.guard(), operator.clone());
        self.parts.callers.push(GuardedHooks { guard, hooks });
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

    /// The limit of the sources which have none of their own.
    pub(crate) fn max_time_ahead(&self) -> Option<Duration> {
        self.deployment.settings.time.max_ahead
    }

    pub(crate) fn keeps_originals(&self) -> bool {
        self.deployment.settings.policies.keeps_originals
    }

    /// Lets the task move a clock of this node while there are no records.
    pub(crate) fn add_clock(&mut self, clock: OperatorClock) {
        self.parts.clocks.push((self.node, clock));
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

    pub(crate) fn is_versioned(&self, node: NodeId) -> bool {
        self.deployment.topology.0.nodes[node].history_ms.is_some()
    }

    pub(crate) fn time_to_live_ms(&self, node: NodeId) -> Option<i64> {
        let node = &self.deployment.topology.0.nodes[node];
        node.store_settings.time_to_live_ms
    }

    /// The queue by which a node's rows expire, if they do.
    pub(crate) fn deadlines(&mut self, node: NodeId) -> Result<Option<Rc<Deadlines>>> {
        if self.time_to_live_ms(node).is_some() && !self.deadlines.contains_key(&node) {
            let last = self.deployment.topology.0.nodes[node].stores.len() - 1;
            let deadlines = Deadlines::new(self.store(node, last)?);
            self.deadlines.insert(node, Rc::new(deadlines));
        }
        Ok(self.deadlines.get(&node).cloned())
    }

    /// One of a node's stores, which is opened by whoever asks first.
    pub(crate) fn store<V: Data>(&mut self, node: NodeId, index: usize) -> Result<SharedStore<V>> {
        self.typed_store((node, index), |wiring| {
            let store = Rc::new(RefCell::new(wiring.open_store::<V>(node, index)?));
            Ok(ErasedStore {
                durable: store.clone(),
                typed: store,
            })
        })
    }

    /// A global store. If it is that of the node being built, this task keeps it.
    pub(crate) fn global_store<V: Data + Sync>(
        &mut self,
        node: NodeId,
    ) -> Result<Arc<SharedRows<V>>> {
        let globals = &self.deployment.globals;
        let rows = globals.store(node, || self.open_store(node, 0))?;
        if node == self.node {
            let store = ErasedStore {
                durable: Rc::new(RefCell::new(rows.clone().durable())),
                typed: Rc::new(rows.clone()),
            };
            self.parts.stores.insert((node, 0), store);
        }
        Ok(rows)
    }

    /// The store at a place, whose `typed` side is an `S`.
    pub(crate) fn typed_store<S: 'static>(
        &mut self,
        place: (NodeId, usize),
        open: impl FnOnce(&Self) -> Result<ErasedStore>,
    ) -> Result<Rc<S>> {
        if !self.parts.stores.contains_key(&place) {
            let store = open(self)?;
            self.parts.stores.insert(place, store);
        }
        let typed = self.parts.stores[&place].typed.clone();
        Ok(typed.downcast().expect("the DSL's types match"))
    }

    fn open_store<V: Data>(&self, id: NodeId, index: usize) -> Result<Store<V>> {
        let node = &self.deployment.topology.0.nodes[id];
        let config = StoreConfig {
            name: self
                .deployment
                .name_on_disk((id, index), self.task.partition),
            layout: node.stores[index].layout,
            disk: match node.store_settings.in_memory {
                // Nothing is written to it, and no checkpoint of an earlier run can be read from it.
                true => Arc::new(MemoryDisk::default()),
                false => self.disk.clone(),
            },
        };
        Ok(Store::open(config, node.store_settings.codec(index))?)
    }
}
