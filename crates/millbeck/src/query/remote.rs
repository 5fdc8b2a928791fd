//! A query is a message to the worker that owns the store, and sees only what is committed.

use std::collections::BTreeMap;
use std::sync::mpsc;

use millbeck_log::{Offset, TaskId, TopicPartition};
use millbeck_state::{KeyRange, Stamped, Store, Version, WindowOrder};

use super::reach::unanswered;
use super::{Page, Reach, Rows, not_versioned};
use crate::operators::{CLOSING_STORE, is_queued};
use crate::runtime::{Instance, Job, Needs};
use crate::stores::{Backing, HISTORY_STORE, SharedRows, Versions};
use crate::task::Replica;
use crate::topology::NodeId;
use crate::{Data, Error, Result};

/// Whatever can get a job to a task.
pub(crate) trait Host {
    fn instance(&self) -> &Instance;

    fn visit(&self, task: TaskId, job: Job) -> Result<()>;
}

pub(super) struct Remote<'a> {
    pub(super) host: &'a dyn Host,
    pub(super) node: NodeId,
    pub(super) reach: Reach,
    /// Set, to the order of its windows, if those that have yet to be emitted are left out.
    pub(super) unemitted: Option<WindowOrder>,
}

impl Remote<'_> {
    fn ask<T: Default + Send + 'static>(
        &self,
        partition: u32,
        read: impl FnOnce(Replica<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if self.reach.leaves_out(partition) {
            return Ok(T::default());
        }
        let node = self
            .host
            .instance()
            .deployment
            .topology
            .0
            .nodes
            .get(self.node);
        let needs = match node.ok_or_else(foreign)?.store_settings.backing {
            Backing::Changelog if self.reach.standbys => Needs::AnyCopy,
            _ => Needs::Task,
        };
        send_job(self.host, (self.node, partition), needs, read)
    }
}

impl<V: Data> Rows<V> for Remote<'_> {
    fn partitions(&self) -> Result<u32> {
        task_count(self.host, self.node)
    }

    fn get(&self, partition: u32, key: &[u8]) -> Result<Option<Stamped<V>>> {
        let (node, order, key) = (self.node, self.unemitted, key.to_vec());
        self.ask(partition, move |task| {
            let row = with_store(task, node, |store| Ok(store.get_committed(&key)?.cloned()))?;
            Ok(if is_unemitted(task, node, order, &key)? {
                None
            } else {
                row
            })
        })
    }

    fn get_as_of(&self, partition: u32, key: &[u8], time: i64) -> Result<Option<Stamped<V>>> {
        let (node, key) = (self.node, key.to_vec());
        self.ask(partition, move |task| {
            let stores = task.store(node, 0).zip(task.store(node, HISTORY_STORE));
            let (latest, history) = stores.ok_or_else(not_versioned)?;
            Versions { latest, history }
                .with(|store| Ok(store.get_as_of(&key, time, Version::Committed)?))
        })
    }

    fn count(&self, partition: u32) -> Result<u64> {
        let node = self.node;
        self.ask(partition, move |task| {
            with_store::<V, _>(task, node, |store| {
                Ok(store.approximate_count(Version::Committed))
            })
        })
    }

    fn page(&self, partition: u32, range: KeyRange, limit: usize) -> Result<Page<V>> {
        let (node, order) = (self.node, self.unemitted);
        self.ask(partition, move |task| {
            let mut page = with_store(task, node, |store| {
                Page::read(store, &range, Version::Committed, limit)
            })?;
            for (key, row) in std::mem::take(&mut page.rows) {
                if !is_unemitted(task, node, order, &key)? {
                    page.rows.push((key, row));
                }
            }
            Ok(page)
        })
    }
}

fn with_store<V: Data, T>(
    task: Replica<'_>,
    node: NodeId,
    read: impl FnOnce(&mut Store<V>) -> Result<T>,
) -> Result<T> {
    match task.store(node, 0) {
        Some(store) => read(&mut store.borrow_mut()),
        None => {
            let global = task.typed_store::<std::sync::Arc<SharedRows<V>>>(node, 0);
            read(&mut global.ok_or_else(foreign)?.write())
        }
    }
}

pub(super) fn subtopology(host: &dyn Host, node: NodeId) -> Result<usize> {
    let graph = &host.instance().deployment.topology.0;
    graph.subtopology_of.get(node).copied().ok_or_else(foreign)
}

pub(super) fn task_count(host: &dyn Host, node: NodeId) -> Result<u32> {
    Ok(host.instance().deployment.task_counts[subtopology(host, node)?])
}

pub(super) fn ask<T: Send + 'static>(
    host: &dyn Host,
    node: NodeId,
    partition: u32,
    read: impl FnOnce(Replica<'_>) -> Result<T> + Send + 'static,
) -> Result<T> {
    send_job(host, (node, partition), Needs::Task, read)
}

fn send_job<T: Send + 'static>(
    host: &dyn Host,
    (node, partition): (NodeId, u32),
    needs: Needs,
    read: impl FnOnce(Replica<'_>) -> Result<T> + Send + 'static,
) -> Result<T> {
    let (reply, answer) = mpsc::channel();
    let task = TaskId {
        subtopology: subtopology(host, node)? as u32,
        partition,
    };
    // The asker waits for the reply, so sending it cannot fail.
    let run = Box::new(move |task: Replica<'_>| drop(reply.send(read(task))));
    host.visit(task, Job { needs, run })?;
    answer
        .recv()
        .unwrap_or_else(|_| Err(unanswered(host, node, partition)))
}

/// Shows each partition of a node's first store, whose type is `S`, to a function.
pub(crate) fn ask_each<S: 'static, T: Send + 'static>(
    host: &dyn Host,
    node: NodeId,
    read: impl Fn(&S) -> T + Clone + Send + 'static,
) -> Result<Vec<T>> {
    let ask_one = |partition| {
        let read = read.clone();
        send_job(host, (node, partition), Needs::TaskAtRest, move |task| {
            Ok(read(&*task.typed_store(node, 0).ok_or_else(foreign)?))
        })
    };
    (0..task_count(host, node)?).map(ask_one).collect()
}

/// The committed positions of the tasks that have a node.
pub(crate) fn position(host: &dyn Host, node: NodeId) -> Result<BTreeMap<TopicPartition, Offset>> {
    let mut all = BTreeMap::new();
    for partition in 0..task_count(host, node)? {
        all.extend(ask(host, node, partition, |task| {
            Ok(task.committed_positions())
        })?);
    }
    Ok(all)
}

pub(super) fn foreign() -> Error {
    Error::Topology("the table belongs to another topology".to_owned())
}

/// A table of final results does not have a window until it has emitted it.
fn is_unemitted(
    task: Replica<'_>,
    node: NodeId,
    order: Option<WindowOrder>,
    stored: &[u8],
) -> Result<bool> {
    match (order, task.store(node, CLOSING_STORE)) {
        (Some(order), Some(closing)) => is_queued(
            &mut closing.borrow_mut(),
            order.decode_key(stored)?.1.end,
            stored,
        ),
        _ => Ok(false),
    }
}
