//! The world as workers see it. A test gives them another log, disk and clock, and runs the same code.

use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::thread::Thread;

use millbeck_log::{Clock, Log};
use millbeck_state::{Budget, Disk};

use super::Files;
use super::errand::{Chore, on_own_thread};

pub(crate) struct Environment {
    pub(crate) log: Arc<dyn Log>,
    pub(crate) disk: Arc<dyn Disk>,
    pub(crate) files: Files,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) budget: Budget,
    /// How much an input fetches at a time.
    pub(crate) fetch_bytes: usize,
    /// This much output brings a commit forward, and stops work if one is in flight.
    pub(crate) transaction_bytes: usize,
    /// Whether the disk will be there for another run.
    pub(crate) keeps_state: bool,
    /// How long a committed change may wait for a checkpoint, however small it is.
    pub(crate) max_unsaved_ms: u64,
    /// How many commits have landed. Nothing can have changed while this stands still.
    pub(crate) commits: AtomicU64,
    /// How many tasks its applications have had, by which each begins at another worker.
    pub(crate) tasks_dealt: AtomicUsize,
    /// How many callers are waiting for all windows to close.
    pub(crate) closings: AtomicUsize,
    pub(crate) workers: OnceLock<Vec<Thread>>,
    /// Starts an [errand](Self::errand) that has to wait for the network.
    pub(crate) spawn: Box<dyn Fn(Chore) -> std::io::Result<()> + Send + Sync>,
}

impl Environment {
    pub(crate) fn new(
        log: Arc<dyn Log>,
        disk: Arc<dyn Disk>,
        clock: Arc<dyn Clock>,
        budget_bytes: usize,
    ) -> Self {
        Self {
            log,
            disk,
            files: Files::default(),
            clock,
            budget: Budget::new(budget_bytes),
            fetch_bytes: (budget_bytes / 512).clamp(16 << 10, 256 << 10),
            transaction_bytes: (budget_bytes / 32).clamp(64 << 10, 8 << 20),
            keeps_state: true,
            max_unsaved_ms: 10 * 60 * 1000,
            commits: AtomicU64::new(0),
            tasks_dealt: AtomicUsize::new(0),
            closings: AtomicUsize::new(0),
            workers: OnceLock::new(),
            spawn: Box::new(on_own_thread),
        }
    }

    pub(crate) fn wake_workers(&self) {
        self.workers
            .get()
            .into_iter()
            .flatten()
            .for_each(Thread::unpark);
    }
}
