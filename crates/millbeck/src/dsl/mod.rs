//! The typed surface: streams, tables, and the steps between them.
//!
//! Each method adds a node to a shared graph and returns a handle to it. A handle can be used any
//! number of times; each use is a further branch.

mod aggregation;
mod branches;
mod builder;
mod calendar;
mod cogroup;
mod declare;
mod deduplicate;
mod expire;
mod fallible;
mod fold;
mod global;
mod grouped_stream;
mod grouped_table;
mod in_parts;
mod join;
mod join_foreign;
mod join_streams;
mod join_tables;
mod map_async;
mod nulls;
mod print;
mod process;
mod read_only;
mod shuffle;
mod sink;
mod source;
mod stream;
mod suppress;
mod table;
mod time_order;
mod top;
mod transform;
mod versioned;
mod window_kinds;
mod windowed_stream;
mod windows;

use std::cell::RefCell;
use std::rc::Rc;

pub use branches::Branches;
pub use builder::Builder;
pub use calendar::CalendarWindows;
pub use cogroup::{Cogroup, WindowedCogroup};
pub use fold::Outcome;
pub use global::GlobalTable;
pub use grouped_stream::GroupedStream;
pub use grouped_table::GroupedTable;
pub use join::WaitingStream;
pub use join_foreign::ForeignTable;
pub use join_streams::JoinWindows;
pub use map_async::{CallError, Calls};
pub use print::Printer;
pub use shuffle::Repartition;
pub use sink::{Partitions, Sink};
pub use source::{Rejection, Source, TimePolicy};
pub use stream::Stream;
pub use suppress::Suppress;
pub use table::Table;
pub(crate) use table::TableKeys;
pub use top::Top;
pub use transform::Forward;
pub use windowed_stream::WindowedStream;
pub use windows::{SessionWindows, SlidingWindows, TimeWindows, UnlimitedWindows, Windows};

use crate::operators::{Context, Inlet};
use crate::stores::StoreSettings;
use crate::topology::{Graph, Node, NodeId, Role};
use crate::{Record, Result};

/// A node, and the graph that it is in.
#[derive(Clone)]
pub(crate) struct Place {
    graph: Rc<RefCell<Graph>>,
    id: NodeId,
}

impl Place {
    fn add_to(graph: &Rc<RefCell<Graph>>, node: Node) -> Self {
        let nodes = &mut graph.borrow_mut().nodes;
        nodes.push(node);
        Self {
            graph: graph.clone(),
            id: nodes.len() - 1,
        }
    }

    pub(crate) fn id(&self) -> NodeId {
        self.id
    }

    fn add(&self, node: Node) -> Self {
        Self::add_to(&self.graph, node)
    }

    /// Adds a node below this one that keeps nothing between records.
    fn then<K: 'static, V: 'static, L: Clone + 'static, W: Clone + 'static>(
        &self,
        kind: &'static str,
        step: impl Fn(&mut Context, Record<K, V>, &mut Inlet<L, W>) -> Result<()>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        let step = std::sync::Arc::new(step);
        self.add(Node::new(
            kind,
            Role::Stateless,
            vec![self.id],
            move |wiring| {
                let (step, mut next) = (step.clone(), wiring.next());
                wiring.accept(0, move |context, record| step(context, record, &mut next));
                Ok(())
            },
        ))
    }

    fn edit<R>(&self, edit: impl FnOnce(&mut Node) -> R) -> R {
        let nodes = &mut self.graph.borrow_mut().nodes;
        edit(
            nodes
                .get_mut(self.id)
                .expect("a stream or table is not used after `build`"),
        )
    }

    /// Makes this node a part of a later one, whose name it takes with a suffix.
    fn name_after(&self, whole: &Self, suffix: &'static str) {
        self.edit(|node| node.part_of = Some((whole.id, suffix)));
    }

    /// Adds to the node's [facts](Node::facts).
    fn note(&self, name: &'static str, value: impl ToString) {
        self.edit(|node| node.facts.insert(name, value.to_string()));
    }

    fn note_ms(&self, name: &'static str, value_ms: i64) {
        self.note(name, format_args!("{value_ms} ms"));
    }

    /// Notes how the node's keys and values are written, as far as that is known.
    fn note_encodings(&self, keys: Option<&str>, values: Option<&str>) {
        keys.inspect(|keys| self.note("keys", keys));
        values.inspect(|values| self.note("values", values));
    }

    /// Gives the node's stores a user's options.
    fn adopt(&self, settings: StoreSettings) {
        if settings.keys.is_some() {
            self.refuse(
                "a key codec is for a declared store, or a table with neither windows nor a store yet; \
                 other stores keep the encoding of their input's keys",
            );
        }
        self.edit(Node::stop_expiring);
        if !self.edit(|node| node.bound_rows(settings.max_rows.is_some())) {
            self.refuse(
                "`max_rows` is for a table with a changelog and no windows, versions or suppression; \
                 for a processor, declare an `lru_store`",
            );
        }
        self.edit(|node| node.adopt(settings));
        self.expire_table();
    }

    fn refuse(&self, mistake: impl Into<String>) {
        self.graph.borrow_mut().mistakes.push(mistake.into());
    }

    /// The id of a node that this one is to be combined with.
    fn id_of(&self, other: &Self) -> NodeId {
        if !Rc::ptr_eq(&self.graph, &other.graph) {
            self.refuse("streams and tables from different builders cannot be combined");
        }
        other.id
    }
}
