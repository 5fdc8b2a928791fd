//! Reading: the seam's [`Reader`], on fetches that all of a process's readers share.
//!
//! The I/O thread only moves bytes. It looks at the batches' headers to learn where the next fetch
//! begins, and queues each partition's part of an answer as a [`Chunk`](chunk::Chunk). Checksums,
//! aborted transactions and decompression are left to the thread that polls the reader.
//!
//! | file | its job |
//! |---|---|
//! | `reader`, `chunk` | hand out the committed batches |
//! | `slot`, `table` | what each reader has and needs; what to ask a broker for next |
//! | `lane`, `session` | a connection's loop, and its requests and answers |
//! | `route` | finds a reader's leader, again after each fault |

mod chunk;
#[cfg(test)]
mod fuzz;
mod lane;
mod reader;
mod route;
mod session;
mod slot;
mod table;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex};

use millbeck_log::{Offset, Reader, TopicPartition};

use crate::cluster::Cluster;
use crate::io::{Io, lock};
use reader::KafkaReader;
use table::Table;

/// A handle to a log's readers.
#[derive(Clone)]
pub(crate) struct Fetcher {
    cluster: Arc<Cluster>,
    table: Arc<Mutex<Table>>,
}

impl Fetcher {
    pub(crate) fn new(cluster: Arc<Cluster>) -> Self {
        let table = Arc::new(Mutex::new(Table::new(cluster.config.fetch.clone())));
        Self { cluster, table }
    }

    /// Does not wait for the network: a bad partition or offset is the first poll's error.
    pub(crate) fn reader(
        &self,
        io: &Arc<Io>,
        partition: &TopicPartition,
        from: Offset,
    ) -> Box<dyn Reader> {
        let key = lock(&self.table).open(partition, from);
        io.spawn(route::follow(self.clone(), key.clone()));
        Box::new(KafkaReader::new(io.clone(), self.clone(), key, from))
    }

    /// Bounds what is fetched ahead, over all readers.
    pub(crate) fn limit_buffers(&self, max_bytes: usize) {
        lock(&self.table).limit_bytes = max_bytes;
    }

    /// This process has committed records up to `end`. They become visible a moment later, and
    /// until then no reader of the partition may say that it has caught up.
    pub(crate) fn note_committed(&self, partition: &TopicPartition, end: Offset) {
        lock(&self.table).expect(partition, end);
    }

    /// Changes the table, and then wakes the readers that have news, outside the lock.
    fn change<T>(&self, change: impl FnOnce(&mut Table) -> T) -> T {
        let mut table = lock(&self.table);
        let outcome = change(&mut table);
        let woken = std::mem::take(&mut table.woken);
        drop(table);
        woken.into_iter().for_each(std::task::Waker::wake);
        outcome
    }
}
