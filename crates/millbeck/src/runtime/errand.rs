//! Calls that wait for the network, made on a worker's behalf.

use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::task::Waker;

use super::Environment;
use crate::failure::catching;
use crate::{Error, Result};

pub(super) type Chore = Box<dyn FnOnce() + Send>;

pub(super) fn on_own_thread(chore: Chore) -> std::io::Result<()> {
    let thread = std::thread::Builder::new().name("millbeck-errand".to_owned());
    thread.spawn(chore).map(drop)
}

/// Work that is under way. Dropping it discards the outcome.
pub(crate) struct Errand<T>(Receiver<Result<T>>);

impl<T> Errand<T> {
    /// Not to be called again once it has returned something.
    pub(crate) fn poll(&self) -> Option<Result<T>> {
        match self.0.try_recv() {
            Ok(outcome) => Some(outcome),
            Err(TryRecvError::Empty) => None,
            Err(TryRecvError::Disconnected) => Some(Err(Error::Closed)),
        }
    }
}

impl Environment {
    /// Does `work` on a thread of its own, and then wakes `waker`. A log in this process answers at
    /// once, so there it is done on the spot.
    pub(crate) fn errand<T: Send + 'static>(
        &self,
        waker: &Waker,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Errand<T> {
        let ((reply, outcome), waker) = (mpsc::channel(), waker.clone());
        let refusal = reply.clone();
        let run = move || {
            drop(reply.send(catching(work)));
            waker.wake();
        };
        if !self.log.is_remote() {
            run();
        } else if let Err(error) = (self.spawn)(Box::new(run)) {
            drop(refusal.send(Err(Error::Setup(format!("cannot start a thread: {error}")))));
        }
        Errand(outcome)
    }
}
