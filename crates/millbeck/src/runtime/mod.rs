//! Running topologies: one pool of workers, one log, one disk and one memory budget for a process.

mod admin;
mod allocator;
mod application;
mod at_least_once;
mod callback;
mod catching_up;
mod crew;
mod deployment;
mod environment;
mod errand;
mod files;
mod foreign;
mod group;
mod instance;
mod internal_topics;
mod last_run;
mod late_topics;
mod lifecycle;
mod local_stores;
mod options;
mod partition_counts;
mod pool;
mod positions;
mod preparation;
mod purger;
mod running;
mod settings;
#[cfg(test)]
mod simulation;
mod sources;
mod state_version;
mod station;
mod survey;
mod worker;

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use admin::{Admin, InputProgress};
pub use application::Application;
pub(crate) use callback::Callback;
pub(crate) use deployment::Deployment;
pub(crate) use environment::Environment;
pub(crate) use errand::Errand;
pub(crate) use files::Files;
pub use group::{Holder, Location};
pub(crate) use instance::Instance;
pub(crate) use internal_topics::FoundTopic;
pub(crate) use lifecycle::Event;
pub use lifecycle::State;
pub(crate) use local_stores::{freshness_note, positions_note};
use millbeck_log::{Clock, EmbeddedLog, EmbeddedOptions, Log, SystemClock};
pub use options::RuntimeOptions;
use pool::Pool;
use purger::Purger;
pub use settings::{Emission, Guarantee, Settings};
pub(crate) use station::{Job, Needs};
pub(crate) use survey::{Ends, Survey};
use tempfile::TempDir;
pub(crate) use worker::{Command, Worker};

use crate::time::millis;
use crate::{Error, Result};

/// The workers, log and stores that all applications of a process share.
///
/// Clones refer to the same runtime. It stops when they and its applications have all been dropped.
#[derive(Clone)]
pub struct Runtime(Arc<Shared>);

/// The fields are dropped in this order: workers, then files, then their directory.
struct Shared {
    pool: Pool,
    _purger: Option<Purger>,
    running: Mutex<Vec<Arc<Instance>>>,
    environment: Arc<Environment>,
    _tenancy: Option<Tenancy>,
}

/// What a runtime holds of its directory.
enum Tenancy {
    Locked { _lock: std::fs::File },
    Temporary { _directory: Arc<TempDir> },
}

impl Shared {
    fn running(&self) -> MutexGuard<'_, Vec<Arc<Instance>>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Runtime {
    /// Opens a data directory, making it if need be.
    ///
    /// The embedded log is in `log`, and the stores in `state`. Stores can be deleted while no process
    /// has the directory open; they are then rebuilt from the log.
    ///
    /// # Errors
    ///
    /// If another process has the directory open, the log in it is damaged, or a later release wrote it.
    pub fn open(directory: impl AsRef<Path>, options: &RuntimeOptions) -> Result<Self> {
        let directory = directory.as_ref();
        let log = EmbeddedLog::open(directory.join("log"))?;
        Self::on(Arc::new(log), directory, options)
    }

    /// A runtime on any log, such as a Kafka cluster's, with its stores in `state` under `directory`.
    ///
    /// The stores are a cache of what the log has. Keeping them makes a restart quick.
    ///
    /// # Errors
    ///
    /// If another process has the directory open, or a later release wrote its stores.
    pub fn on(
        log: Arc<dyn Log>,
        directory: impl AsRef<Path>,
        options: &RuntimeOptions,
    ) -> Result<Self> {
        let directory = directory.as_ref();
        let state_root = options.state_root(directory);
        let lock = Files::at(state_root.clone()).lock()?;
        state_version::check_or_mark(&state_root)?;
        Self::assemble(log, directory, options, Tenancy::Locked { _lock: lock })
    }

    /// A runtime in a temporary directory, which goes when it and its log do. Commits are not synced.
    pub fn temporary(options: &RuntimeOptions) -> Result<Self> {
        let directory = tempfile::Builder::new().prefix("millbeck-").tempdir();
        let directory = directory
            .map_err(|error| Error::Setup(format!("cannot make a temporary directory: {error}")))?;
        let path = directory.path().to_owned();
        let unsynced = EmbeddedOptions::default().durable(false);
        // A producer or a consumer may keep the log open for longer than the runtime lives.
        let directory = Arc::new(directory);
        let log = EmbeddedLog::open_with(path.join("log"), unsynced)?;
        let log = Arc::new(log.holding(directory.clone()));
        Self::assemble(
            log,
            &path,
            options,
            Tenancy::Temporary {
                _directory: directory,
            },
        )
    }

    /// A runtime for tests, with one worker, whose stores are in memory and go when it does.
    pub fn in_memory(log: Arc<dyn Log>, clock: Arc<dyn Clock>) -> Result<Self> {
        let disk = Arc::new(millbeck_state::MemoryDisk::default());
        let environment = Arc::new(Environment::new(log, disk, clock, 256 << 20));
        Ok(Self(Arc::new(Shared {
            pool: Pool::start(&environment, std::num::NonZero::<usize>::MIN)?,
            _purger: None,
            running: Mutex::default(),
            environment,
            _tenancy: None,
        })))
    }

    fn assemble(
        log: Arc<dyn Log>,
        directory: &Path,
        options: &RuntimeOptions,
        tenancy: Tenancy,
    ) -> Result<Self> {
        allocator::keep_large_blocks_mapped();
        let keeps_state = matches!(tenancy, Tenancy::Locked { .. });
        let block_cache_bytes = options.memory_bytes / 8;
        let disk = options.open_disk(directory, block_cache_bytes)?;
        let mut budget_bytes = options.memory_bytes - block_cache_bytes;
        if log.is_remote() {
            let prefetch_bytes = options.memory_bytes / 8;
            log.limit_buffers(prefetch_bytes);
            budget_bytes -= prefetch_bytes;
        }
        let environment = Environment::new(log, disk, Arc::new(SystemClock), budget_bytes);
        let environment = Arc::new(Environment {
            keeps_state,
            max_unsaved_ms: (environment.max_unsaved_ms)
                .min(millis(options.purge_interval).unsigned_abs()),
            files: Files::at(options.state_root(directory).join("millbeck-files")),
            ..environment
        });
        Ok(Self(Arc::new(Shared {
            pool: Pool::start(&environment, options.threads)?,
            _purger: Some(Purger::start(&environment, options.purge_interval)?),
            running: Mutex::default(),
            environment,
            _tenancy: Some(tenancy),
        })))
    }

    /// The log, in which to make topics.
    pub fn log(&self) -> &Arc<dyn Log> {
        &self.0.environment.log
    }

    /// Deletes what the disk has of an application that is not running. Its next start rebuilds the
    /// stores from the log and goes on from its last commit. A store without a changelog starts empty.
    pub fn clean_up(&self, id: &str) -> Result<()> {
        let running = self.0.running();
        refuse_if_running(&running, id)?;
        self.0.environment.files.of(id).delete()?;
        local_stores::delete_all(&*self.0.environment.disk, id)
    }

    /// Deletes the positions, internal topics, stores and files of an application that is not running.
    pub fn delete_application(&self, id: &str) -> Result<()> {
        let running = self.0.running();
        refuse_if_running(&running, id)?;
        Admin::new(self.log(), id).reset()?;
        self.0.environment.files.of(id).delete()?;
        local_stores::delete_all(&*self.0.environment.disk, id)
    }

    /// Deletes one store of an application that is not running, with its changelog and the helper stores
    /// of its operator. If the topology still has it, it starts empty, from where the input now stands.
    ///
    /// A global or read-only store is rebuilt from its topic instead.
    ///
    /// The names are those of [`Topology::describe`](crate::Topology::describe). That of a repartition
    /// topic deletes the topic.
    pub fn discard_store(&self, id: &str, store: &str) -> Result<()> {
        let running = self.0.running();
        refuse_if_running(&running, id)?;
        last_run::discard(&**self.log(), &*self.0.environment.disk, id, store)?;
        self.0.environment.files.of(id).of(store).delete()
    }

    /// Deletes a topic, if it exists, with its time marks.
    pub fn delete_topic(&self, name: &str) -> Result<()> {
        internal_topics::delete_topic(&**self.log(), name)
    }
}

fn refuse_if_running(running: &[Arc<Instance>], id: &str) -> Result<()> {
    match running.iter().any(|instance| instance.id() == id) {
        true => Err(Error::Setup(format!("the application `{id}` is running"))),
        false => Ok(()),
    }
}
