//! Blocking on what can also be awaited.

use std::pin::pin;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use millbeck_log::current_thread_waker;

use crate::{Error, Result};

/// The blocking form of this crate's futures: `.wait(timeout)` stands in place of `.await`.
pub trait Wait<T>: Future<Output = Result<T>> + Sized {
    /// Parks the thread until the outcome is known.
    ///
    /// # Errors
    ///
    /// Besides the future's own, [`Error::TimedOut`]. A write that times out may still land.
    fn wait(self, timeout: Duration) -> Result<T> {
        let (mut future, waker, began) = (pin!(self), current_thread_waker(), Instant::now());
        loop {
            if let Poll::Ready(outcome) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
                return outcome;
            }
            match timeout.saturating_sub(began.elapsed()) {
                Duration::ZERO => return Err(Error::TimedOut(timeout)),
                left => std::thread::park_timeout(left),
            }
        }
    }
}

impl<T, F: Future<Output = Result<T>>> Wait<T> for F {}
