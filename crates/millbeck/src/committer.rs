//! Commits that are awaited, from any number of threads and tasks at once.

use std::future::poll_fn;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};

use millbeck_log::{Log, PendingCommit, Receipt, Transaction, Writer};

use crate::Result;

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A member of a group. The log lets transactions that wait together share a sync.
pub(crate) struct Committer {
    pub(crate) log: Arc<dyn Log>,
    pub(crate) group: String,
    membership: Mutex<Arc<Membership>>,
    /// Commits in flight whose futures were dropped.
    abandoned: Mutex<Vec<Box<dyn PendingCommit>>>,
}

struct Membership {
    member: Box<dyn Writer>,
    /// After one failure the log refuses all of a member's commits.
    is_spoiled: AtomicBool,
}

impl Membership {
    fn join(log: &dyn Log, group: &str) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            member: log.writer(Some(group))?,
            is_spoiled: AtomicBool::new(false),
        }))
    }

    fn note(&self, failure: &millbeck_log::Error) {
        // One that was fenced has a successor, which joining again would fence in turn.
        if !matches!(failure, millbeck_log::Error::Fenced { .. }) {
            self.is_spoiled.store(true, SeqCst);
        }
    }
}

impl Committer {
    /// Fences whoever was in the group before.
    pub(crate) fn join(log: &Arc<dyn Log>, group: String) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            membership: Mutex::new(Membership::join(&**log, &group)?),
            log: log.clone(),
            group,
            abandoned: Mutex::default(),
        }))
    }

    /// Ends when the transaction is durable. Nothing happens until it is first polled.
    pub(crate) async fn commit(self: Arc<Self>, transaction: Transaction) -> Result<Receipt> {
        // Taking one over keeps those in flight to the number of callers, however many give up waiting.
        let abandoned = lock(&self.abandoned).pop();
        if let Some(pending) = abandoned
            && let Err(error) = self.finish(pending).await
        {
            lock(&self.membership).note(&error);
            tracing::warn!(%error, group = self.group, "a commit failed after its caller had stopped waiting");
        }
        let membership = self.membership()?;
        let outcome = self.finish(membership.member.commit(transaction)).await;
        Ok(outcome.inspect_err(|error| membership.note(error))?)
    }

    fn membership(&self) -> Result<Arc<Membership>> {
        let mut membership = lock(&self.membership);
        if membership.is_spoiled.load(SeqCst) {
            *membership = Membership::join(&*self.log, &self.group)?;
        }
        Ok(membership.clone())
    }

    async fn finish(&self, pending: Box<dyn PendingCommit>) -> millbeck_log::Result<Receipt> {
        let mut flight = Flight {
            pending: Some(pending),
            committer: self,
        };
        poll_fn(|context| flight.poll(context.waker())).await
    }
}

struct Flight<'a> {
    pending: Option<Box<dyn PendingCommit>>,
    committer: &'a Committer,
}

impl Flight<'_> {
    fn poll(&mut self, waker: &Waker) -> Poll<millbeck_log::Result<Receipt>> {
        let outcome = self
            .pending
            .as_mut()
            .map_or(Poll::Pending, |pending| pending.poll(waker));
        self.pending.take_if(|_| outcome.is_ready());
        outcome
    }
}

impl Drop for Flight<'_> {
    fn drop(&mut self) {
        if let Some(pending) = self.pending.take() {
            lock(&self.committer.abandoned).push(pending);
        }
    }
}
