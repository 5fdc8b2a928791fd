//! Reading a running application's tables.
//!
//! A query is a message to the worker that owns the store, and sees only what is committed. Scans
//! come in pages, so a slow reader holds up no task and fills no memory.

use std::ops::{ControlFlow, RangeInclusive};
use std::sync::{Arc, mpsc};

use millbeck_log::{TaskId, partition_for_key};
use millbeck_state::{KeyRange, Layout, Stamped, Version};

use crate::codec::{decode_key, encode_key};
use crate::dsl::TableKeys;
use crate::operators::{CLOSING_STORE, is_queued};
use crate::runtime::{Instance, Job};
use crate::task::Task;
use crate::topology::{NodeId, SharedStore};
use crate::{Data, Error, Record, Result, Windowed};

const PAGE_ROWS: usize = 512;

/// Whatever can get a job to a task.
pub(crate) trait Host {
    fn instance(&self) -> &Instance;

    fn visit(&self, task: TaskId, job: Job);
}

/// Names a table of a topology, for [querying](crate::Application::store) it once that runs.
pub struct StoreRef<K, V> {
    node: NodeId,
    keys: Arc<TableKeys<K>>,
    values: std::marker::PhantomData<fn() -> V>,
}

impl<K, V> StoreRef<K, V> {
    pub(crate) fn new(node: NodeId, keys: Arc<TableKeys<K>>) -> Self {
        Self {
            node,
            keys,
            values: std::marker::PhantomData,
        }
    }
}

impl<K, V> Clone for StoreRef<K, V> {
    fn clone(&self) -> Self {
        Self::new(self.node, self.keys.clone())
    }
}

/// The committed rows of a table. A read waits while the store is being restored.
pub struct StoreReader<'a, K, V> {
    host: &'a dyn Host,
    store: StoreRef<K, V>,
}

/// One visit's worth of a scan.
struct Page<V> {
    rows: Vec<(Vec<u8>, Stamped<V>)>,
    /// The key to go on after, if there may be more.
    more_after: Option<Vec<u8>>,
}

impl<'a, K, V> StoreReader<'a, K, V> {
    pub(crate) fn new(host: &'a dyn Host, store: &StoreRef<K, V>) -> Self {
        Self {
            host,
            store: store.clone(),
        }
    }
}

impl<'a, K: 'static, V: Data> StoreReader<'a, K, V> {
    /// The row of a key, with its timestamp.
    pub fn get(&self, key: &K) -> Result<Option<Stamped<V>>> {
        let Some(stored) =
            encode_key(&*self.store.keys.in_stores, key, &mut Vec::new())?.map(<[u8]>::to_vec)
        else {
            return Ok(None);
        };
        let (node, layout) = (self.store.node, self.store.keys.layout);
        self.ask(self.partition_of(key)?, move |task, store| {
            let row = store.borrow_mut().get_committed(&stored)?.cloned();
            Ok(if is_unemitted(task, node, layout, &stored)? {
                None
            } else {
                row
            })
        })
    }

    /// All rows, partition by partition. Within one they are in the order of their keys' bytes, and a
    /// key's windows in the order of time.
    pub fn scan(&self) -> impl Iterator<Item = Result<Record<K, V>>> + use<'a, K, V> {
        let partitions = self.partition_count().map_or(0..1, |count| 0..count);
        self.pages(partitions, KeyRange::all())
    }

    fn pages(
        &self,
        mut partitions: std::ops::Range<u32>,
        range: KeyRange,
    ) -> impl Iterator<Item = Result<Record<K, V>>> + use<'a, K, V> {
        let reader = Self::new(self.host, &self.store);
        let (mut rows, mut resume) = (Vec::new().into_iter(), None);
        std::iter::from_fn(move || {
            loop {
                if let Some((stored, Stamped { value, timestamp })) = rows.next() {
                    let stored: Vec<u8> = stored;
                    let key = decode_key(&*reader.store.keys.in_stores, &stored);
                    return Some(key.map(|key| Record::new(key, value, timestamp)));
                }
                let (partition, rest) = resume
                    .take()
                    .or_else(|| Some((partitions.next()?, range.clone())))?;
                match reader.page(partition, rest) {
                    Ok(page) => {
                        rows = page.rows.into_iter();
                        resume = page
                            .more_after
                            .map(|key| (partition, range.clone().after(key)));
                    }
                    Err(error) => {
                        partitions = 0..0;
                        return Some(Err(error));
                    }
                }
            }
        })
    }

    fn page(&self, partition: u32, range: KeyRange) -> Result<Page<V>> {
        let (node, layout) = (self.store.node, self.store.keys.layout);
        self.ask(partition, move |task, store| {
            let mut found = Vec::new();
            store
                .borrow_mut()
                .scan(&range, Version::Committed, |key, row| {
                    found.push((key.to_vec(), row.clone()));
                    if found.len() < PAGE_ROWS {
                        ControlFlow::Continue(())
                    } else {
                        ControlFlow::Break(())
                    }
                })?;
            let mut page = Page {
                more_after: found.get(PAGE_ROWS - 1).map(|(key, _)| key.clone()),
                rows: Vec::new(),
            };
            for (key, row) in found {
                if !is_unemitted(task, node, layout, &key)? {
                    page.rows.push((key, row));
                }
            }
            Ok(page)
        })
    }

    fn subtopology(&self) -> Result<usize> {
        self.host
            .instance()
            .deployment
            .topology
            .0
            .subtopology_of
            .get(self.store.node)
            .copied()
            .ok_or_else(foreign)
    }

    fn partition_count(&self) -> Result<u32> {
        Ok(self.host.instance().deployment.task_counts[self.subtopology()?])
    }

    fn partition_of(&self, key: &K) -> Result<u32> {
        let (codec, mut buffer) = (&*self.store.keys.on_topics, Vec::new());
        let key = encode_key(codec, key, &mut buffer)?.unwrap_or_default();
        Ok(partition_for_key(
            codec.partitioning_bytes(key),
            self.partition_count()?,
        ))
    }

    fn ask<T: Send + 'static>(
        &self,
        partition: u32,
        read: impl FnOnce(&Task, SharedStore<V>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (node, (reply, answer)) = (self.store.node, mpsc::channel());
        let job = move |task: &Task| {
            // The asker waits for this, so it cannot fail.
            reply
                .send(
                    task.store(node, 0)
                        .ok_or_else(foreign)
                        .and_then(|store| read(task, store)),
                )
                .ok();
        };
        self.host.visit(
            TaskId {
                subtopology: self.subtopology()? as u32,
                partition,
            },
            Box::new(job),
        );
        answer
            .recv()
            .unwrap_or_else(|_| self.host.instance().check().and(Err(Error::Closed)))
    }
}

impl<'a, K: Clone + 'static, V: Data> StoreReader<'a, Windowed<K>, V> {
    /// A key's windows that start within `times`, oldest first. Sessions are chosen by their end.
    pub fn windows(
        &self,
        key: &K,
        times: RangeInclusive<i64>,
    ) -> Result<impl Iterator<Item = Result<Record<Windowed<K>, V>>> + use<'a, K, V>> {
        let Layout::Windowed { order, .. } = self.store.keys.layout else {
            return Err(Error::Topology(
                "the table is not the result of a windowed aggregation".to_owned(),
            ));
        };
        let any_window = Windowed {
            key: key.clone(),
            window: crate::Window { start: 0, end: 0 },
        };
        let mut buffer = Vec::new();
        let Some(stored) = encode_key(&*self.store.keys.in_stores, &any_window, &mut buffer)?
        else {
            return Ok(self.pages(0..0, KeyRange::all()));
        };
        let partition = self.partition_of(&any_window)?;
        Ok(self.pages(
            partition..partition + 1,
            order.range_of(&order.decode_key(stored)?.0, times),
        ))
    }
}

fn foreign() -> Error {
    Error::Topology("the table belongs to another topology".to_owned())
}

/// A table of final results does not have a window until it has emitted it.
fn is_unemitted(task: &Task, node: NodeId, layout: Layout, stored: &[u8]) -> Result<bool> {
    match (layout, task.store(node, CLOSING_STORE)) {
        (Layout::Windowed { order, .. }, Some(closing)) => is_queued(
            &mut closing.borrow_mut(),
            order.decode_key(stored)?.1.end,
            stored,
        ),
        _ => Ok(false),
    }
}
