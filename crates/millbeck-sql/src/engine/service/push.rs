//! Push queries.
//!
//! One that only filters and projects a stream reads its topic directly. Any other is an application
//! of its own, which writes a topic for its client to read, and is paused when that falls far behind.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use millbeck::{Application, StartAt, State};

use super::query::{Counted, Rows, schema_text};
use super::{Cancel, Header, Query, QueryKind, Result, Service, lock};
use crate::SqlError;
use crate::build::TailReader;
use crate::catalog::Source;
use crate::engine::prepared::Preparer;
use crate::engine::push::{Pumped, Push};
use crate::engine::session::Session;
use crate::engine::tail::{Next, PATIENCE, Tail};
use crate::engine::{RowSink, topics};
use crate::plan::PushQuery;
use crate::syntax::ast::{SourceKind, Statement};

/// The rows that a query may be ahead of its client. They are in a topic, and not in memory.
const MOST_AHEAD: u64 = 200_000;
/// For a query to be given its partitions, and for one that has been cancelled to end.
const WAIT: Duration = Duration::from_secs(10);
/// A filter that lets nothing through must still notice that its client has gone.
const RECORDS_A_FLUSH: u64 = 4096;

/// A push query that is open on this server.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct PushStatus {
    /// Its id.
    pub id: String,
    /// Its statement.
    pub statement: String,
    /// The names of the streams and tables that it reads.
    pub sources: Vec<String>,
}

struct Registered {
    status: PushStatus,
    cancel: Cancel,
    application: OnceLock<Application>,
    delivered: OnceLock<Arc<AtomicU64>>,
}

#[derive(Default)]
pub(super) struct Pushes {
    open: Mutex<BTreeMap<usize, Arc<Registered>>>,
    started: AtomicUsize,
}

impl Pushes {
    fn all(&self) -> Vec<Arc<Registered>> {
        lock(&self.open).values().cloned().collect()
    }

    /// Cancels those that are chosen, waits for them to let go of their topics, and counts them.
    pub(super) fn end(&self, is_chosen: impl Fn(&PushStatus) -> bool) -> usize {
        let mut chosen = self.all();
        chosen.retain(|push| is_chosen(&push.status));
        chosen.iter().for_each(|push| push.cancel.cancel());
        let is_open = |push: &Arc<Registered>| chosen.iter().any(|it| Arc::ptr_eq(it, push));
        let start = Instant::now();
        while self.all().iter().any(is_open) && start.elapsed() < WAIT {
            std::thread::sleep(PATIENCE / 10);
        }
        chosen.len()
    }

    /// Pauses the queries that are far ahead of their clients, and resumes those that no longer are.
    pub(super) fn pace(&self) {
        for push in self.all() {
            let (Some(application), Some(delivered)) =
                (push.application.get(), push.delivered.get())
            else {
                continue;
            };
            let ahead = application
                .metrics()
                .records_out
                .saturating_sub(delivered.load(Relaxed));
            match application.state() {
                State::Paused if ahead < MOST_AHEAD / 2 => application.resume(),
                // Its own thread reports a failure.
                State::Running if ahead > MOST_AHEAD => drop(application.pause()),
                _ => {}
            }
        }
    }
}

impl Service {
    /// The push queries that are open on this server, oldest first.
    pub fn pushes(&self) -> Vec<PushStatus> {
        self.0
            .pushes
            .all()
            .iter()
            .map(|push| push.status.clone())
            .collect()
    }

    /// Ends a push query, and says whether there was one of this id.
    pub fn end_push(&self, id: &str) -> bool {
        self.0.pushes.end(|push| push.id == id) > 0
    }
}

pub(super) struct OpenPush {
    service: Service,
    number: usize,
    registered: Arc<Registered>,
    limit: Option<u64>,
    /// Under `millbeck.strict`, a scalable query passes over records with no key, as ksqlDB's does.
    needs_keys: bool,
    source: Arc<Source>,
    direct: Option<(Tail, TailReader)>,
    /// That which its application writes, and whose name is the application's id.
    topic: Option<String>,
}

impl OpenPush {
    pub(super) fn open(
        service: &Service,
        query: &Arc<PushQuery>,
        statement: &Statement,
        session: &Session,
    ) -> Result<Query> {
        let (source, start) = (query.plan.leftmost(), session.settings.start_at());
        let reader = TailReader::new(query, &session.catalog)?;
        // A table's topic is not its state, so ksqlDB reads it directly only when asked to.
        let is_scalable = reader.is_some()
            && session.settings.serving.tails_tables
            && start == StartAt::Latest
            && session.catalog.writers(&source.topic).count() == 1;
        let number = service.0.pushes.started.fetch_add(1, Relaxed) + 1;
        let id = if is_scalable {
            format!("SCALABLE_PUSH_QUERY_{number}")
        } else {
            format!("transient_{}_{number}", source.name)
        };
        let registered = Arc::new(Registered {
            status: PushStatus {
                id: id.clone(),
                statement: statement.normalised.clone(),
                sources: query
                    .plan
                    .sources()
                    .map(|source| source.name.clone())
                    .collect(),
            },
            cancel: Cancel::default(),
            application: OnceLock::new(),
            delivered: OnceLock::new(),
        });
        lock(&service.0.pushes.open).insert(number, Arc::clone(&registered));
        let cancel = registered.cancel.clone();
        let mut push = Self {
            service: service.clone(),
            number,
            registered,
            limit: query.limit,
            needs_keys: is_scalable
                && session.settings.planner.is_strict
                && !source.key.columns.is_empty(),
            source: Arc::clone(source),
            direct: None,
            topic: None,
        };
        match reader.filter(|_| is_scalable || source.kind == SourceKind::Stream) {
            Some(reader) => {
                push.direct = Some((
                    Tail::following(service.log(), &source.topic, start)?,
                    reader,
                ))
            }
            None => push.start_application(query, session)?,
        }
        let identity = query.key_columns();
        let is_key = |index| identity.as_ref().is_some_and(|keys| keys.contains(&index));
        let header = Header {
            id,
            kind: QueryKind::Push,
            schema: schema_text(&query.columns, |_| false),
            columns: query.columns.clone(),
            is_key: (0..query.columns.len()).map(is_key).collect(),
            identity,
        };
        Ok(Query {
            header,
            limit: query.limit,
            cancel,
            rows: Rows::Push(push.into()),
        })
    }

    fn start_application(&mut self, query: &PushQuery, session: &Session) -> Result<()> {
        let shared = &self.service.0;
        let topic = topics::create_transient(&**shared.runtime.log(), self.number)
            .map_err(SqlError::runtime)?;
        let preparer = Preparer {
            processing_log: Some(&shared.processing_log),
            ..session.preparer(&session.settings)
        };
        let prepared = preparer.push(
            query,
            self.topic.insert(topic),
            self.registered.status.id.clone(),
        )?;
        let application = shared
            .runtime
            .start(&prepared.built.topology, prepared.settings)
            .map_err(SqlError::runtime)?;
        let start = Instant::now();
        while matches!(application.state(), State::Starting | State::Rebalancing)
            && start.elapsed() < WAIT
        {
            std::thread::sleep(Duration::from_millis(2));
        }
        self.registered
            .application
            .get_or_init(|| application)
            .check()
            .map_err(SqlError::runtime)
    }

    pub(super) fn run(mut self, mut sink: &mut Counted<'_>) -> Result<()> {
        self.registered
            .delivered
            .get_or_init(|| Arc::clone(&sink.rows));
        sink.flush().map_err(SqlError::runtime)?;
        let (Some(topic), Some(application)) = (&self.topic, self.registered.application.get())
        else {
            return self.direct.take().map_or(Ok(()), |(tail, reader)| {
                self.run_directly(tail, &reader, sink)
            });
        };
        let mut push = Push::new(self.service.log(), topic, self.limit, Box::new(sink))
            .map_err(SqlError::runtime)?;
        while !self.registered.cancel.is_cancelled() {
            // Rows that were committed before a failure are still owed.
            let health = application.check();
            match push.pump()?.map_err(SqlError::runtime)? {
                Pumped::LimitReached => break,
                Pumped::MoreToCome => {}
                Pumped::CaughtUp => {
                    health.map_err(SqlError::runtime)?;
                    std::thread::park_timeout(PATIENCE);
                }
            }
        }
        Ok(())
    }

    fn run_directly(
        &self,
        mut tail: Tail,
        reader: &TailReader,
        mut sink: &mut Counted<'_>,
    ) -> Result<()> {
        let (id, mut records) = (&self.registered.status.id, 0_u64);
        while !sink.is_full() && !self.registered.cancel.is_cancelled() {
            let Next::Record(copied) = tail.next().map_err(SqlError::runtime)? else {
                sink.flush().map_err(SqlError::runtime)?;
                std::thread::park_timeout(PATIENCE);
                continue;
            };
            let written = match reader.read(copied.partition, &copied.record()) {
                Ok(_) if self.needs_keys && copied.record().key.is_none() => Ok(()),
                Ok(Some(row)) if row.is_deletion => sink.deletion(&row.values),
                Ok(Some(row)) => sink.row(&row.values),
                Ok(None) => Ok(()),
                Err(rejection) => {
                    self.service
                        .0
                        .processing_log
                        .skipped(id, &self.source, &copied, &rejection);
                    Ok(())
                }
            };
            records += 1;
            let flushed = if records.is_multiple_of(RECORDS_A_FLUSH) {
                sink.flush()
            } else {
                Ok(())
            };
            written.and(flushed).map_err(SqlError::runtime)?;
        }
        Ok(())
    }
}

impl Drop for OpenPush {
    fn drop(&mut self) {
        let shared = &self.service.0;
        if let Some(Err(error)) = self.registered.application.get().map(Application::stop) {
            tracing::debug!(%error, "closed a push query that had failed");
        }
        if let Some(Err(error)) = self
            .topic
            .as_ref()
            .map(|topic| topics::remove_transient(&shared.runtime, topic))
        {
            tracing::warn!(%error, "a push query has left its topics, which the next start removes");
        }
        lock(&shared.pushes.open).remove(&self.number);
    }
}
