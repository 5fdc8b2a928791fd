//! Writing records from outside a topology.

use std::sync::Arc;

use millbeck_log::{Log, PendingCommit, Position, TopicPartition, Transaction, Writer};

use crate::output::TopicWriter;
use crate::runtime::FoundTopic;
use crate::{Record, Result, Topic};

/// Writes records in transactions. Those not yet committed are discarded when it is dropped.
pub struct Producer {
    log: Arc<dyn Log>,
    member: Box<dyn Writer>,
    writers: Vec<TopicWriter>,
    in_flight: Option<Box<dyn PendingCommit>>,
    turn: u64,
}

impl Producer {
    /// A producer that commits as `group`, which fences any earlier one of that name.
    pub fn new(log: &Arc<dyn Log>, group: &str) -> Result<Self> {
        Self::open(log, Some(group))
    }

    /// A producer that fences nobody, so that many can run at once. It cannot commit positions.
    pub fn anonymous(log: &Arc<dyn Log>) -> Result<Self> {
        Self::open(log, None)
    }

    fn open(log: &Arc<dyn Log>, group: Option<&str>) -> Result<Self> {
        Ok(Self {
            log: log.clone(),
            member: log.writer(group)?,
            writers: Vec::new(),
            in_flight: None,
            turn: 0,
        })
    }

    /// Adds a record to the open transaction, in the partition of its key. Records with a null key take
    /// the partitions in turn.
    pub fn send<K: 'static, V: 'static>(
        &mut self,
        topic: &Topic<K, V>,
        record: &Record<K, V>,
    ) -> Result<()> {
        let index = match self
            .writers
            .iter()
            .position(|writer| writer.name == topic.name)
        {
            Some(index) => index,
            None => {
                let found = FoundTopic::existing(&*self.log, &topic.name)?;
                self.writers
                    .push(TopicWriter::new(topic.name.clone(), found.partitions));
                self.writers.len() - 1
            }
        };
        self.writers[index].write(topic, record, Some(self.turn))?;
        self.turn += 1;
        Ok(())
    }

    /// Deals null keys as if this many records had been sent, so that a load which is resumed puts each
    /// record where an undisturbed one would have.
    #[doc(hidden)]
    pub fn resume_after(&mut self, records: u64) {
        self.turn = records;
    }

    /// The size of the open transaction. It is in memory, so commit before it grows large.
    pub fn pending_bytes(&self) -> usize {
        self.writers.iter().map(TopicWriter::pending_bytes).sum()
    }

    /// Commits the open transaction, and returns once it is durable.
    pub fn commit(&mut self) -> Result<()> {
        self.begin_commit(Vec::new())?;
        self.flush()
    }

    /// Waits for the commit in flight, and starts that of the open transaction.
    ///
    /// `positions` land with it, and can be read back from [`Log::positions`]. A loader can note there
    /// how far it has come.
    #[doc(hidden)]
    pub fn begin_commit(&mut self, positions: Vec<(TopicPartition, Position)>) -> Result<()> {
        self.flush()?;
        let mut transaction = Transaction {
            positions,
            ..Transaction::default()
        };
        self.writers
            .iter_mut()
            .for_each(|writer| writer.drain_into(&mut transaction.batches));
        self.in_flight = Some(self.member.commit(transaction));
        Ok(())
    }

    /// Waits until the commit in flight, if there is one, is durable.
    #[doc(hidden)]
    pub fn flush(&mut self) -> Result<()> {
        self.in_flight
            .take()
            .map(|mut commit| commit.wait())
            .transpose()?;
        Ok(())
    }
}
