//! The queue to the thread that owns the [`Writer`].

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use super::writer::Writer;
use crate::membership::Membership;
use crate::sync::lock;
use crate::{Error, PendingCommit, Receipt, Result, Transaction};

/// Bounds a group, so that a stream of commits cannot put off the first one's sync for ever.
const MAX_GROUP_COMMITS: usize = 1024;

enum Job {
    Commit(Arc<Membership>, Transaction, Promise),
    Run(Box<dyn FnOnce(&mut Writer) + Send>),
    Stop,
}

/// Jobs are done in order. One that comes too late is dropped, and its caller sees `Closed`.
#[derive(Clone)]
pub(super) struct Committer(Sender<Job>);

impl Committer {
    /// Returns the queue, and the body of the thread that serves it.
    pub(super) fn new(writer: Writer) -> (Self, impl FnOnce() + Send) {
        let (sender, jobs) = mpsc::channel();
        (Self(sender), move || serve(writer, &jobs))
    }

    /// Runs `job` after every commit that is already queued, and waits for it.
    pub(super) fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Writer) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, outcome) = mpsc::sync_channel(1);
        self.send(Job::Run(Box::new(move |writer| {
            drop(reply.send(job(writer)))
        })));
        outcome.recv().map_err(|_| Error::Closed)?
    }

    pub(super) fn stop(&self) {
        self.send(Job::Stop);
    }

    fn send(&self, job: Job) {
        drop(self.0.send(job));
    }
}

fn serve(mut writer: Writer, jobs: &Receiver<Job>) {
    let mut held_over = None;
    while let Some(first) = held_over.take().or_else(|| jobs.recv().ok()) {
        match first {
            Job::Commit(member, transaction, promise) => {
                let (mut commits, mut promises) = (vec![(member, transaction)], vec![promise]);
                for job in jobs.try_iter().take(MAX_GROUP_COMMITS) {
                    let Job::Commit(member, transaction, promise) = job else {
                        held_over = Some(job);
                        break;
                    };
                    commits.push((member, transaction));
                    promises.push(promise);
                }
                for (mut promise, outcome) in promises.into_iter().zip(writer.commit(commits)) {
                    promise.keep(outcome);
                }
            }
            Job::Run(job) => job(&mut writer),
            Job::Stop => break,
        }
        writer.rotate_journal_if_long();
    }
    writer.close();
}

pub(super) struct EmbeddedWriter {
    pub(super) committer: Committer,
    pub(super) membership: Arc<Membership>,
}

impl crate::Writer for EmbeddedWriter {
    fn commit(&self, transaction: Transaction) -> Box<dyn PendingCommit> {
        let slot = Arc::<Mutex<Slot>>::default();
        let promise = Promise(Some(slot.clone()));
        self.committer
            .send(Job::Commit(self.membership.clone(), transaction, promise));
        Box::new(Pending(slot))
    }
}

#[derive(Default)]
struct Slot {
    outcome: Option<Result<Receipt>>,
    waker: Option<Waker>,
}

/// The committer's end of a commit. However it goes out of use, the caller gets an answer.
struct Promise(Option<Arc<Mutex<Slot>>>);

impl Promise {
    fn keep(&mut self, outcome: Result<Receipt>) {
        let waker = self.0.take().and_then(|slot| {
            let mut slot = lock(&slot);
            slot.outcome = Some(outcome);
            slot.waker.take()
        });
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

impl Drop for Promise {
    fn drop(&mut self) {
        self.keep(Err(Error::Closed));
    }
}

struct Pending(Arc<Mutex<Slot>>);

impl PendingCommit for Pending {
    fn poll(&mut self, waker: &Waker) -> Poll<Result<Receipt>> {
        let mut slot = lock(&self.0);
        if let Some(outcome) = slot.outcome.take() {
            return Poll::Ready(outcome);
        }
        slot.waker = Some(waker.clone());
        Poll::Pending
    }
}
