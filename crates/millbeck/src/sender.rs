//! Sending records one by one, from any thread or async task.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use millbeck_log::{Log, Offset, TopicSpec, Transaction};

use crate::codec::{Codec, Encoded};
use crate::committer::{Committer, lock};
use crate::failure::catching;
use crate::output::TopicWriter;
use crate::runtime::FoundTopic;
use crate::{BoxError, Error, Record, Result, Topic};

/// Sends records, each acknowledged when it is durable. For loading in bulk, a
/// [`Producer`](crate::Producer) is cheaper.
///
/// Its futures need no particular executor, borrow nothing, and do nothing until they are awaited or
/// [waited for](crate::Wait). Clones are one sender, and sends that wait together share a sync.
///
/// ```
/// use std::time::Duration;
///
/// use millbeck::log::TopicSpec;
/// use millbeck::{Consumer, Record, Runtime, RuntimeOptions, Sender, Topic, Wait};
///
/// let (runtime, timeout) = (Runtime::temporary(&RuntimeOptions::default())?, Duration::from_secs(60));
/// let stock = Topic::<String, i64>::new("stock");
/// let sender = Sender::new(runtime.log(), "api")?;
/// sender.create_topic("stock", &TopicSpec::new(4)).wait(timeout)?;
/// let sent = sender.send(&stock, &Record::new("bolts".to_owned(), 12, 0)).wait(timeout)?;
///
/// let received = Consumer::new(runtime.log(), &stock)?.receive().wait(timeout)?;
/// assert_eq!((received.offset, received.record.value), (sent.offset, 12));
/// # Ok::<(), millbeck::Error>(())
/// ```
#[derive(Clone)]
pub struct Sender {
    committer: Arc<Committer>,
    /// Records with a null key take the partitions in turn.
    turn: Arc<AtomicU64>,
}

/// Where a record landed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sent {
    /// Its partition.
    pub partition: u32,
    /// Its offset there.
    pub offset: Offset,
}

impl Sender {
    /// A sender that fences any earlier one of this name.
    pub fn new(log: &Arc<dyn Log>, name: &str) -> Result<Self> {
        Ok(Self {
            committer: Committer::join(log, format!("sender:{name}"))?,
            turn: Arc::default(),
        })
    }

    /// Makes a topic, durably, unless there is one of that name. Returns whether it was made.
    ///
    /// # Errors
    ///
    /// If the name or a setting is invalid, or the topic exists with another number of partitions.
    pub fn create_topic(
        &self,
        name: &str,
        spec: &TopicSpec,
    ) -> impl Future<Output = Result<bool>> + Send + use<> {
        let (log, name, spec) = (self.committer.log.clone(), name.to_owned(), spec.clone());
        on_own_thread(move || match log.create_topic(&name, &spec) {
            Err(millbeck_log::Error::TopicExists(_)) => {
                match FoundTopic::existing(&*log, &name)?.partitions {
                    partitions if partitions == spec.partitions => Ok(false),
                    partitions => Err(Error::Setup(format!(
                        "the topic `{name}` exists with {partitions} partitions, not {}",
                        spec.partitions
                    ))),
                }
            }
            outcome => Ok(outcome.map(|_| true)?),
        })
    }

    /// Sends a record to the partition of its key.
    pub fn send<K: 'static, V: 'static>(
        &self,
        topic: &Topic<K, V>,
        record: &Record<K, V>,
    ) -> impl Future<Output = Result<Sent>> + Send + use<K, V> {
        let sending = self.start(self.encode(topic, [record]));
        async { Ok(sending.await?[0]) }
    }

    /// Sends a null value, which deletes the key's row from a table, whatever the type of the values.
    pub fn send_tombstone<K: 'static, V>(
        &self,
        topic: &Topic<K, V>,
        key: K,
        timestamp: i64,
    ) -> impl Future<Output = Result<Sent>> + Send + use<K, V> {
        let topic = Topic {
            name: topic.name.clone(),
            keys: topic.keys.clone(),
            values: Arc::new(Tombstones),
        };
        self.send(&topic, &Record::new(key, (), timestamp))
    }

    /// Sends records that land together or not at all, and says where each did.
    pub fn send_all<K: 'static, V: 'static>(
        &self,
        topic: &Topic<K, V>,
        records: &[Record<K, V>],
    ) -> impl Future<Output = Result<Vec<Sent>>> + Send + use<K, V> {
        self.start(self.encode(topic, records))
    }

    /// The transaction, and the partition of each record.
    fn encode<'a, K: 'static, V: 'static>(
        &self,
        topic: &Topic<K, V>,
        records: impl IntoIterator<Item = &'a Record<K, V>>,
    ) -> Result<(Transaction, Vec<u32>)> {
        let found = FoundTopic::existing(&*self.committer.log, &topic.name)?;
        let mut writer = TopicWriter::new(found.name, found.partitions);
        let (mut transaction, mut partitions) = (Transaction::default(), Vec::new());
        for record in records {
            partitions.extend(writer.write(
                topic,
                record,
                Some(self.turn.fetch_add(1, Relaxed)),
            )?);
        }
        writer.drain_into(&mut transaction.batches);
        Ok((transaction, partitions))
    }

    fn start(
        &self,
        encoded: Result<(Transaction, Vec<u32>)>,
    ) -> impl Future<Output = Result<Vec<Sent>>> + Send + use<> {
        let committer = self.committer.clone();
        async move {
            let (transaction, partitions) = encoded?;
            let ends = committer.commit(transaction).await?.ends.into_iter();
            let mut ends: BTreeMap<_, _> =
                ends.map(|(place, end)| (place.partition, end)).collect();
            let mut count_back = |partition| {
                let offset = ends.entry(partition).or_default();
                *offset -= 1;
                Sent {
                    partition,
                    offset: *offset,
                }
            };
            let mut sent: Vec<_> = partitions.into_iter().rev().map(&mut count_back).collect();
            sent.reverse();
            Ok(sent)
        }
    }
}

struct Tombstones;

impl Codec<()> for Tombstones {
    fn encode(&self, (): &(), _out: &mut Vec<u8>) -> Result<Encoded, BoxError> {
        Ok(Encoded::Null)
    }

    fn decode(&self, _bytes: Option<&[u8]>) -> Result<(), BoxError> {
        Ok(())
    }
}

/// Keeps a rare call that blocks away from the executor.
async fn on_own_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let slot = Arc::new(Mutex::new((None, Waker::noop().clone())));
    let shared = slot.clone();
    let run = move || {
        let outcome = catching(work);
        let waker =
            std::mem::replace(&mut *lock(&shared), (Some(outcome), Waker::noop().clone())).1;
        waker.wake();
    };
    let thread = std::thread::Builder::new()
        .name("millbeck-admin".to_owned())
        .spawn(run);
    thread.map_err(|error| Error::Setup(format!("cannot start a thread: {error}")))?;
    poll_fn(|context| {
        let (outcome, waker) = &mut *lock(&slot);
        waker.clone_from(context.waker());
        outcome.take().map_or(Poll::Pending, Poll::Ready)
    })
    .await
}
