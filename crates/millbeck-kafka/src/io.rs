//! The one thread that does a log's I/O.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};

use millbeck_log::{Error, Result};
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

/// Runs tasks until it is dropped. The log, its readers and its writers share it; tasks must not,
/// or it would never end.
pub(crate) struct Io {
    handle: Handle,
    _stop: oneshot::Sender<()>,
}

impl Io {
    pub(crate) fn start() -> Result<Self> {
        let failed = |cause: std::io::Error| Error::Unavailable {
            action: "start the Kafka client's thread".to_owned(),
            reason: cause.to_string(),
        };
        let mut builder = Builder::new_current_thread();
        let builder = builder.enable_all().thread_name("millbeck-kafka-aside");
        let runtime = builder.build().map_err(failed)?;
        let handle = runtime.handle().clone();
        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::Builder::new().name("millbeck-kafka".to_owned());
        let run = move || drop(runtime.block_on(stopped));
        thread.spawn(run).map_err(failed)?;
        Ok(Self {
            handle,
            _stop: stop,
        })
    }

    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.handle.spawn(task);
    }

    /// Runs a task and waits for it. Unlike tokio's own, this works inside a caller's runtime.
    pub(crate) fn block_on<T: Send + 'static>(
        &self,
        task: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let (answer, answered) = mpsc::sync_channel(1);
        self.spawn(async move { drop(answer.send(task.await)) });
        answered.recv().unwrap_or(Err(Error::Closed))
    }
}

/// Locks a mutex even after a panic elsewhere, which a second panic would hide.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A number that no other process picks. The standard library seeds its hashers from the system.
pub(crate) fn random() -> u64 {
    RandomState::new().hash_one(0_u8)
}
