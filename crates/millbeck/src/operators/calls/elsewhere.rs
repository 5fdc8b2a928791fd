//! Running an attempt on the user's executor, and cancelling it there.
//!
//! Dropping the handle of a spawned task does not stop it in every runtime. An attempt that had timed
//! out would then go on beside the next, and the bound on calls in flight would be none.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};

use super::Attempt;
use crate::Error;

pub(crate) type Spawn = dyn Fn(Pin<Box<dyn Future<Output = ()> + Send>>) + Send + Sync;

const DROPPED: &str = "the executor has dropped a call before it ended; \
                       it must keep running until the application is closed";

/// What the task's end and the executor's share.
struct Line<T> {
    outcome: Option<T>,
    /// One of them has been dropped.
    is_cut: bool,
    task: Option<Waker>,
    executor: Option<Waker>,
}

struct End<T>(Arc<Mutex<Line<T>>>);

impl<T> End<T> {
    fn lock(&self) -> MutexGuard<'_, Line<T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Drop for End<T> {
    fn drop(&mut self) {
        let mut line = self.lock();
        line.is_cut = true;
        let wakers = [line.task.take(), line.executor.take()];
        drop(line);
        wakers.into_iter().flatten().for_each(Waker::wake);
    }
}

/// Spawns an attempt, and returns one that waits for it. Dropping that cancels it.
pub(crate) fn hand_over<W: Send + 'static>(mut attempt: Attempt<W>, spawn: &Spawn) -> Attempt<W> {
    let near = End(Arc::new(Mutex::new(Line {
        outcome: None,
        is_cut: false,
        task: None,
        executor: None,
    })));
    let far = End(near.0.clone());
    spawn(Box::pin(async move {
        let outcome = poll_fn(|context| {
            let mut line = far.lock();
            if line.is_cut {
                return Poll::Ready(None);
            }
            line.executor = Some(context.waker().clone());
            drop(line);
            attempt.as_mut().poll(context).map(Some)
        })
        .await;
        let mut line = far.lock();
        (line.outcome, line.executor) = (outcome, None);
    }));
    Box::pin(poll_fn(move |context| {
        let mut line = near.lock();
        let dropped = line.is_cut.then(|| Err(Error::Setup(DROPPED.to_owned())));
        let outcome = line.outcome.take().or(dropped);
        line.task = outcome.is_none().then(|| context.waker().clone());
        outcome.map_or(Poll::Pending, Poll::Ready)
    }))
}
