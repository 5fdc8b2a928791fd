//! The transactions that wait for a producer. All that wait together land as one.

use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Waker};

use millbeck_log::{Error, PendingCommit, Receipt, Result, TopicPartition, Transaction, Writer};
use tokio::sync::{mpsc, oneshot};

use super::Client;
use crate::io::Io;
use crate::produce::{Failure, Producer, Work};

pub(crate) struct KafkaWriter {
    /// Callers bound this: each has one transaction in flight.
    jobs: mpsc::UnboundedSender<Job>,
    failure: Arc<OnceLock<Error>>,
    io: Arc<Io>,
}

struct Job {
    transaction: Transaction,
    answer: oneshot::Sender<Result<Receipt>>,
    written: Vec<TopicPartition>,
    /// A commit goes on even if its writer and its log are dropped.
    _io: Arc<Io>,
}

struct Pending {
    answered: oneshot::Receiver<Result<Receipt>>,
    failure: Arc<OnceLock<Error>>,
}

impl Writer for KafkaWriter {
    fn commit(&self, transaction: Transaction) -> Box<dyn PendingCommit> {
        let (answer, answered) = oneshot::channel();
        // A job that is dropped unanswered reports the writer's failure.
        drop(self.jobs.send(Job {
            transaction,
            answer,
            written: Vec::new(),
            _io: self.io.clone(),
        }));
        let failure = self.failure.clone();
        Box::new(Pending { answered, failure })
    }
}

impl PendingCommit for Pending {
    fn poll(&mut self, waker: &Waker) -> Poll<Result<Receipt>> {
        let answer = Pin::new(&mut self.answered).poll(&mut Context::from_waker(waker));
        let failure = || Err(self.failure.get().cloned().unwrap_or(Error::Closed));
        answer.map(|answer| answer.unwrap_or_else(|_| failure()))
    }
}

pub(crate) struct Queue {
    client: Arc<Client>,
    group: Option<String>,
    waiting: mpsc::UnboundedReceiver<Job>,
    /// Kept here, so that they outlive a `serve` that is cancelled.
    landing: Vec<Job>,
    failure: Arc<OnceLock<Error>>,
}

impl Queue {
    pub(crate) fn new(
        io: Arc<Io>,
        client: Arc<Client>,
        group: Option<String>,
    ) -> (KafkaWriter, Self) {
        let (jobs, waiting) = mpsc::unbounded_channel();
        let queue = Self {
            client,
            group,
            waiting,
            landing: Vec::new(),
            failure: Arc::default(),
        };
        let failure = queue.failure.clone();
        (KafkaWriter { jobs, failure, io }, queue)
    }

    /// Lands transactions until one fails, or the writer is dropped.
    pub(crate) async fn serve(&mut self, producer: &mut Producer) -> Result<(), Failure> {
        while self.waiting.recv_many(&mut self.landing, usize::MAX).await > 0 {
            let work = self.merge()?;
            let moved = work.positions.keys().cloned().collect();
            let ends = producer.commit(work).await?;
            for (partition, &end) in &ends {
                self.client.fetcher.note_committed(partition, end);
            }
            if let Some(group) = &self.group {
                self.client.note_moved(group, moved);
            }
            for job in self.landing.drain(..) {
                self.client.trimmer.request(job.transaction.trims);
                let ends = job.written.iter().filter_map(|it| ends.get_key_value(it));
                let ends = ends.map(|(partition, &end)| (partition.clone(), end));
                let ends = ends.collect();
                // Its caller may not care to know.
                drop(job.answer.send(Ok(Receipt { ends })));
            }
        }
        Ok(())
    }

    fn merge(&mut self) -> Result<Work> {
        let mut work = Work::default();
        for job in &mut self.landing {
            for (partition, batch) in job.transaction.batches.drain(..) {
                if batch.record_count() > 0 {
                    job.written.push(partition.clone());
                    work.batches.entry(partition).or_default().push(batch);
                }
            }
            for (partition, position) in job.transaction.positions.drain(..) {
                position.check(&partition)?;
                if self.group.is_none() {
                    let reason = "the writer has no group".to_owned();
                    return Err(Error::InvalidPosition { partition, reason });
                }
                work.positions.insert(partition, position);
            }
        }
        Ok(work)
    }

    /// Fails every commit that is not yet answered, and all later ones.
    pub(crate) fn fail(&mut self, error: Error) {
        self.failure.get_or_init(|| error);
        self.waiting.close();
        self.landing.clear();
        while self.waiting.try_recv().is_ok() {}
    }
}
