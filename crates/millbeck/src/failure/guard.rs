//! The boundary around each operator, which names it in errors and decides what may be skipped.
//!
//! An operator without stores can be left at any point, so whatever goes wrong in it is the record's
//! failure. One with stores may be half way through an update, and a panic there may be our own broken
//! invariant. So it runs users' functions through [`Context::attempt`], and all else stops the
//! application.

use std::any::Any;
use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use super::Stage;
use crate::operators::{Context, Hooks, Inlet};
use crate::topology::{Analysis, NodeId, Role};
use crate::{Error, Record, Result};

/// Turns a panic into an error. It costs nothing while there is none.
#[inline(always)]
pub(crate) fn catching<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    // Boxed, or every success would be copied with the room for an error.
    match catch_unwind(AssertUnwindSafe(|| work().map_err(Box::new))) {
        Ok(outcome) => outcome.map_err(|error| *error),
        Err(panic) => Err(error_of(panic)),
    }
}

#[cold]
fn error_of(panic: Box<dyn Any + Send>) -> Error {
    let text = panic.downcast_ref::<&str>().copied();
    let text = text.or(panic.downcast_ref::<String>().map(String::as_str));
    Error::Panic(text.unwrap_or("with no message").to_owned())
}

pub(crate) struct Guard {
    pub(crate) node: NodeId,
    pub(super) operator: String,
    pub(super) stage: Stage,
    has_stores: bool,
}

impl Guard {
    pub(crate) fn new(graph: &Analysis, id: NodeId) -> Rc<Self> {
        let node = &graph.nodes[id];
        Rc::new(Self {
            node: id,
            operator: graph.operator_name(id),
            stage: match node.kind {
                "sink" => Stage::Producing,
                _ => Stage::Processing,
            },
            has_stores: !node.stores.is_empty(),
        })
    }

    /// Puts the guard around an inlet. Unless the task `tracks_records`, that adds no hop.
    pub(crate) fn around<K: 'static, V: 'static>(
        self: Rc<Self>,
        tracks_records: bool,
        mut inlet: impl FnMut(&mut Context, Record<K, V>) -> Result<()> + 'static,
    ) -> Inlet<K, V> {
        let guard = self.clone();
        let mut guarded: Inlet<K, V> = Box::new(move |context, record| {
            catching(|| inlet(context, record)).or_else(|error| guard.failed(context, error))
        });
        if !tracks_records {
            return guarded;
        }
        Box::new(move |context, record| {
            context.in_turn_of(&self, |context| guarded(context, record))
        })
    }

    #[cold]
    fn failed(&self, context: &mut Context, error: Error) -> Result<()> {
        if self.has_stores {
            Err(error.in_operator(&self.operator))
        } else {
            context.settle_in(self, error)
        }
    }
}

/// An operator's hooks. A failure that escapes from one is never skipped, since the rest of its work
/// would be lost.
pub(crate) struct GuardedHooks<H: ?Sized = dyn Hooks> {
    pub(crate) guard: Rc<Guard>,
    pub(crate) hooks: Rc<RefCell<H>>,
}

impl<H: ?Sized> GuardedHooks<H> {
    pub(crate) fn call(
        &self,
        context: &mut Context,
        hook: impl FnOnce(&mut H, &mut Context) -> Result<()>,
    ) -> Result<()> {
        let call =
            |context: &mut Context| catching(|| hook(&mut *self.hooks.borrow_mut(), context));
        context
            .in_turn_of(&self.guard, call)
            .map_err(|error| error.in_operator(&self.guard.operator))
    }
}

impl Analysis {
    /// What errors call a node: its name, or else its kind and place.
    pub(crate) fn operator_name(&self, id: NodeId) -> String {
        let (node, name) = (&self.nodes[id], &self.names[id]);
        match (&node.name, &node.role) {
            (Some(given), _) => given.clone(),
            (None, Role::Source(_)) => format!("source {name}"),
            (None, Role::Sink { topic, .. }) => format!("sink to {topic}"),
            (None, Role::ShuffleOut { owner, .. }) => format!("shuffle to {}", self.names[*owner]),
            (None, Role::Stateful) => name.clone(),
            (None, _) => {
                let is_alike = |&other: &NodeId| {
                    self.nodes[other].kind == node.kind && self.names[other] == *name
                };
                let is_unnamed = |&other: &NodeId| self.nodes[other].name.is_none();
                let number = (0..=id).filter(is_alike).filter(is_unnamed).count();
                format!("{} #{number} below {name}", node.kind)
            }
        }
    }
}
