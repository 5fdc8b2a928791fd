//! An engine that serves many clients at once, for as long as it runs.
//!
//! Statements that change the catalogue take turns at the `keeper`, which also follows the changes
//! that other servers make, and starts failed queries again. After each change it publishes a view.
//! Queries and inserts work from the latest view, on their callers' threads, and wait for no lock
//! that a slow client could hold.

mod change;
mod client;
mod cluster;
mod gather;
mod insert;
mod keeper;
mod load;
mod on_demand;
mod print;
mod pull;
mod push;
mod query;
mod sample;
mod status;
mod troubles;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

pub use change::Change;
pub use client::{Client, Done};
pub use cluster::{Cluster, Forwarded, Peers};
pub use insert::{Batch, Inserter};
use millbeck::Runtime;
use millbeck::log::Log;
use millbeck_formats::registry::LocalRegistry;
pub use print::{Printed, RecordSink};
pub use push::PushStatus;
pub use query::{Cancel, Ending, Header, Query, QueryKind};
pub use sample::{Sample, SampledRecord};
pub use status::{Phase, QueryError, QueryStatus};

use self::cluster::Membership;
use self::gather::Workspace;
use self::insert::Producers;
use self::keeper::{Keeper, View};
use self::push::Pushes;
use super::processing_log::{self, ProcessingLog};
use super::{EngineOptions, topics};
use crate::SqlError;
use crate::catalog::{Catalog, Source};
use crate::functions::Registry;
use crate::syntax::ast::Statement;

type Result<T, E = SqlError> = std::result::Result<T, E>;

/// How often failures, and other servers' statements, are looked for.
const ROUND: Duration = Duration::from_millis(200);

/// A catalogue and its queries, shared by any number of [clients](Client). Clones are one service.
///
/// Unlike a script's, its statements do not wait for queries to catch up, its new queries read streams
/// from their ends, and it touches no file. On Kafka, services with one `ksql.service.id` share their
/// catalogue and their work.
#[derive(Clone)]
pub struct Service(Arc<Shared>);

struct Shared {
    keeper: Mutex<Keeper>,
    view: Mutex<Arc<View>>,
    runtime: Runtime,
    membership: Option<Membership>,
    pushes: Pushes,
    producers: Producers,
    workspace: Workspace,
    processing_log: Arc<ProcessingLog>,
    built_in_registry: Option<Arc<LocalRegistry>>,
    id: String,
    is_stopped: AtomicBool,
    supervisor: Mutex<Option<JoinHandle<()>>>,
}

impl Service {
    /// Reads the catalogue and starts its queries. `cluster` is needed to share pull queries on Kafka.
    pub fn open(options: &EngineOptions, cluster: Option<Cluster>) -> Result<Self> {
        let mut options = options.clone();
        let runtime = options.open_runtime().map_err(SqlError::runtime)?;
        (options.runtime, options.follows) = (Some(runtime.clone()), true);
        if !options.settings.given.contains_key("auto.offset.reset") {
            options.set("auto.offset.reset", "latest")?;
        }
        let id = options
            .settings
            .service
            .as_deref()
            .unwrap_or("default_")
            .to_owned();
        let cluster = cluster.filter(|_| runtime.log().is_remote());
        let membership = cluster
            .map(|cluster| Membership::join(cluster, runtime.log(), &id))
            .transpose()?;
        if let Some(membership) = &membership {
            options.set("application.server", membership.address())?;
        }
        let keeper = Keeper::open(&options)?;
        let service = Self(Arc::new(Shared {
            view: Mutex::new(keeper.view()),
            processing_log: Arc::clone(&keeper.engine.queries.processing_log),
            built_in_registry: keeper.engine.built_in_registry().cloned(),
            keeper: Mutex::new(keeper),
            runtime,
            membership,
            pushes: Pushes::default(),
            producers: Producers::default(),
            workspace: Workspace::new(options.sort_space()),
            id,
            is_stopped: AtomicBool::new(false),
            supervisor: Mutex::default(),
        }));
        let shared = Arc::downgrade(&service.0);
        let supervise = move || {
            while shared
                .upgrade()
                .is_some_and(|shared| Self(shared).make_round())
            {
                std::thread::park_timeout(ROUND);
            }
        };
        let spawned = std::thread::Builder::new()
            .name("millbeck-keeper".to_owned())
            .spawn(supervise);
        *lock(&service.0.supervisor) = Some(spawned.map_err(SqlError::runtime)?);
        Ok(service)
    }

    /// Says whether there is to be another.
    fn make_round(&self) -> bool {
        self.0.pushes.pace();
        self.keep(|keeper| {
            keeper.follow();
            Ok::<_, SqlError>(())
        })
        .is_ok()
    }

    /// Takes a turn at the keeper, and publishes what that has changed.
    fn keep<T, E: From<SqlError>>(
        &self,
        work: impl FnOnce(&mut Keeper) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut keeper = lock(&self.0.keeper);
        if self.0.is_stopped.load(Relaxed) {
            return Err(SqlError::runtime("the server is shutting down").into());
        }
        let outcome = work(&mut keeper);
        keeper.tend();
        if std::mem::take(&mut keeper.has_news) {
            self.0.producers.clear();
            *lock(&self.0.view) = keeper.view();
        }
        outcome
    }

    fn view(&self) -> Arc<View> {
        Arc::clone(&lock(&self.0.view))
    }

    /// Its `ksql.service.id`.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// The log that it runs on.
    pub fn log(&self) -> &Arc<dyn Log> {
        self.0.runtime.log()
    }

    /// The streams, tables and queries as they stand.
    pub fn catalog(&self) -> Catalog {
        self.view().session.catalog.clone()
    }

    /// The functions that statements can call.
    pub fn functions(&self) -> Registry {
        self.view().session.functions.clone()
    }

    /// Whether there is a Schema Registry, of either kind.
    pub fn has_registry(&self) -> bool {
        self.view().session.catalog.schemas().registry().is_ok()
    }

    /// The registry that is kept in the log, unless another was given or the log is Kafka.
    pub fn built_in_registry(&self) -> Option<Arc<LocalRegistry>> {
        self.0.built_in_registry.clone()
    }

    /// The last change of each [id](Change::id).
    pub fn changes(&self) -> Vec<Change> {
        self.view().changes.values().cloned().collect()
    }

    /// Whether this server has seen the change of that number, or does within `timeout`.
    pub fn wait_for_change(&self, number: i64, timeout: Duration) -> bool {
        let start = Instant::now();
        while self.view().last_number < number && start.elapsed() < timeout {
            std::thread::sleep(ROUND / 8);
        }
        self.view().last_number >= number
    }

    /// Whether the catalogue's log has this very statement.
    pub fn has_applied(&self, statement: &Statement) -> bool {
        let text = super::journal::text_of(statement);
        let keeper = lock(&self.0.keeper);
        keeper
            .engine
            .journal
            .entries()
            .any(|entry| entry.text == text)
    }

    /// The entries of the catalogue's log that have been passed over, each with its reason.
    pub fn catalog_faults(&self) -> Vec<String> {
        self.view().faults.clone()
    }

    /// Whether the log has answered in the last few seconds.
    pub fn reaches_log(&self) -> bool {
        self.view().reaches_log
    }

    /// Whether some server has [terminated](Self::terminate) the cluster.
    pub fn is_terminated(&self) -> bool {
        self.view().is_terminated
    }

    /// Whether an application is that of a push query.
    pub fn is_transient(application_id: &str) -> bool {
        topics::is_transient(application_id)
    }

    /// Whether a stream is the one that is always there, of rows that failed.
    pub fn is_processing_log(source: &Source) -> bool {
        source.topic == processing_log::TOPIC
    }

    /// Commits and stops every query. No statement is taken afterwards.
    pub fn stop(&self) -> Result<()> {
        self.0.pushes.end(|_| true);
        let mut keeper = lock(&self.0.keeper);
        self.0.is_stopped.store(true, Relaxed);
        let stopped = keeper.stop();
        drop(keeper);
        // Or it could be the last to hold the log, and close that after the caller has gone on.
        let supervisor = lock(&self.0.supervisor).take();
        if let Some(supervisor) = supervisor {
            supervisor.thread().unpark();
            if supervisor.join().is_err() {
                tracing::error!("the thread that tends the queries had panicked");
            }
        }
        stopped
    }
}

/// A statement's panic must not take the service with it. What it left half done is as after an error.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
