//! The applications that an engine runs.
//!
//! The catalogue says which persistent queries should be running. After it changes,
//! [`Queries::stop_stale`] and [`Queries::start_missing`] make that so.

use std::sync::Arc;
use std::thread::JoinHandle;

use millbeck::{Application, Runtime};

use super::prepared::{Prepared, Preparer, Role};
use super::processing_log::ProcessingLog;
use super::report::{self, QueryReport};
use super::session::Session;
use super::settings::Settings;
use super::topics;
use crate::SqlError;
use crate::build::StoredTable;
use crate::catalog::{Catalog, Source};
use crate::plan::{PersistentQuery, PushQuery};

type Result<T> = std::result::Result<T, SqlError>;

struct Running {
    query: Prepared,
    /// Pull queries on other threads share it.
    application: Arc<Application>,
    /// Its place in the order of starts.
    turn: usize,
}

impl Running {
    fn report(&self) -> QueryReport {
        let Prepared { report, built, .. } = &self.query;
        report.with_figures(self.application.metrics(), &built.errors)
    }
}

pub(super) struct Queries {
    running: Vec<Running>,
    ended: Vec<(usize, QueryReport)>,
    turns: usize,
    /// Threads that wait for the runtime to settle, and keep it open until it has.
    settlers: Vec<JoinHandle<()>>,
    pub processing_log: Arc<ProcessingLog>,
    runtime: Runtime,
    starts_persistent: bool,
}

impl Queries {
    pub(super) fn new(runtime: Runtime, starts_persistent: bool) -> Result<Self> {
        Ok(Self {
            running: Vec::new(),
            ended: Vec::new(),
            turns: 0,
            settlers: Vec::new(),
            processing_log: ProcessingLog::open(runtime.log())?,
            runtime,
            starts_persistent,
        })
    }

    /// Starts each persistent query that should be running and is not.
    pub(super) fn start_missing(&mut self, session: &Session) -> Result<()> {
        let mut queries = session.catalog.queries().iter();
        queries.try_for_each(|query| self.start_if_missing(query, session))
    }

    pub(super) fn start_if_missing(
        &mut self,
        query: &Arc<PersistentQuery>,
        session: &Session,
    ) -> Result<()> {
        let is_wanted = self.starts_persistent && !session.catalog.is_paused(&query.id);
        if !is_wanted || self.find(&query.id).is_some() {
            return Ok(());
        }
        topics::ensure_side_topics(&**self.runtime.log(), query, session)?;
        let preparer = self.preparer(session, session.settings_of(&query.id));
        self.start(preparer.persistent(query)?)
    }

    /// Stops each query that the catalogue no longer calls for, or not as it was built. Gives the
    /// errors of those that had failed.
    pub(super) fn stop_stale(&mut self, catalog: &Catalog) -> Vec<SqlError> {
        let stale = self.ids(|running| !running.query.role.is_current(catalog));
        stale.iter().filter_map(|id| self.stop(id).err()).collect()
    }

    fn preparer<'a>(&'a self, session: &'a Session, settings: &'a Settings) -> Preparer<'a> {
        Preparer {
            processing_log: Some(&self.processing_log),
            ..session.preparer(settings)
        }
    }

    fn start(&mut self, query: Prepared) -> Result<()> {
        let started = self
            .runtime
            .start(&query.built.topology, query.settings.clone());
        let application = Arc::new(started.map_err(SqlError::runtime)?);
        let turn = self.next_turn();
        self.running.push(Running {
            query,
            application,
            turn,
        });
        Ok(())
    }

    /// Starts a push query, and gives its id, which is also the name of the topic that it writes.
    pub(super) fn start_push(
        &mut self,
        query: &PushQuery,
        name: String,
        session: &Session,
    ) -> Result<String> {
        self.start_transient(session, |preparer, id| preparer.push(query, id, name))
    }

    /// Gives the id of the query that keeps a declared table in a store, starting it if need be.
    pub(super) fn materialise(&mut self, table: &Arc<Source>, session: &Session) -> Result<String> {
        let keeps_it = |running: &Running| matches!(&running.query.role, Role::Materialises(kept) if kept.name == table.name);
        match self.ids(keeps_it).pop() {
            Some(id) => Ok(id),
            None => self.start_transient(session, |preparer, id| preparer.materialiser(table, id)),
        }
    }

    fn start_transient(
        &mut self,
        session: &Session,
        prepare: impl FnOnce(Preparer<'_>, &str) -> Result<Prepared>,
    ) -> Result<String> {
        let number = self.next_turn();
        let id =
            topics::create_transient(&**self.runtime.log(), number).map_err(SqlError::runtime)?;
        let prepared = prepare(self.preparer(session, &session.settings), &id);
        let started = prepared.and_then(|query| self.start(query));
        if started.is_err() {
            topics::remove_transient(&self.runtime, &id).map_err(SqlError::runtime)?;
        }
        started.map(|()| id)
    }

    fn find(&self, id: &str) -> Option<&Running> {
        self.running.iter().find(|running| running.query.id == id)
    }

    fn ids(&self, is_wanted: impl Fn(&Running) -> bool) -> Vec<String> {
        let wanted = self.running.iter().filter(|running| is_wanted(running));
        wanted.map(|running| running.query.id.clone()).collect()
    }

    pub(super) fn table(&self, id: &str) -> Result<(&Application, &StoredTable)> {
        self.find(id)
            .and_then(|running| Some((&*running.application, running.query.built.table.as_ref()?)))
            .ok_or_else(|| SqlError::runtime(format_args!("the query {id} is not keeping a table")))
    }

    pub(super) fn application(&self, id: &str) -> Option<&Application> {
        Some(&self.find(id)?.application)
    }

    /// What another thread needs to read a running query's figures and table.
    pub(super) fn shared(&self, id: &str) -> Option<(Arc<Application>, Option<StoredTable>)> {
        let Running {
            application, query, ..
        } = self.find(id)?;
        Some((Arc::clone(application), query.built.table.clone()))
    }

    /// An engine that runs for ever cannot keep the figures of each query that has ended.
    pub(super) fn forget_reports(&mut self) {
        self.ended.clear();
    }

    /// What a running query has done, and the error that has stopped it if one has.
    pub(super) fn progress(&self, id: &str) -> Option<(QueryReport, Option<String>)> {
        let running = self.find(id)?;
        let failure = running.application.check().err();
        Some((running.report(), failure.map(|error| error.to_string())))
    }

    /// Commits and stops a query, if it is running. Any but a persistent one leaves nothing behind.
    pub(super) fn stop(&mut self, id: &str) -> Result<()> {
        let Some(running) = self
            .running
            .extract_if(.., |running| running.query.id == id)
            .next()
        else {
            return Ok(());
        };
        let Running {
            query,
            application,
            turn,
        } = running;
        let before = application.metrics();
        let closed = application.stop();
        let metrics = closed.as_ref().map_or(before, Clone::clone);
        let report = query.report.with_figures(metrics, &query.built.errors);
        let failure = closed.err().map(|error| match error {
            millbeck::Error::Stopped { cause, .. } => {
                self.processing_log.stopped(id, &cause);
                format!("the query {} stopped: {cause}", report.name)
            }
            other => other.to_string(),
        });
        if query.role.is_worth_reporting(&report) {
            self.ended.push((turn, report));
        }
        if !matches!(query.role, Role::Persistent(_)) {
            topics::remove_transient(&self.runtime, id).map_err(SqlError::runtime)?;
        }
        failure.map_or(Ok(()), |message| Err(SqlError::runtime(message)))
    }

    pub(super) fn stop_all(&mut self) -> Result<()> {
        let outcomes: Vec<_> = self.ids(|_| true).iter().map(|id| self.stop(id)).collect();
        for settler in self.settlers.drain(..) {
            settler
                .join()
                .map_err(|_| SqlError::runtime("a thread panicked"))?;
        }
        self.processing_log.flush();
        outcomes.into_iter().collect()
    }

    /// Sets aside a query that has failed, and gives its error.
    pub(super) fn check(&mut self) -> Result<()> {
        let failed = self.ids(|running| running.application.check().is_err());
        failed.first().map_or(Ok(()), |id| self.stop(id))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.running.is_empty()
    }

    pub(super) fn keep_settler(&mut self, settler: JoinHandle<()>) {
        self.settlers.retain(|settler| !settler.is_finished());
        self.settlers.push(settler);
    }

    /// One warning for each query that has a window over `stream`, whose rows have no time.
    pub(super) fn untimed_warnings(&mut self, stream: &str) -> Vec<String> {
        let warning = |Running { query, .. }: &mut Running| {
            let window = query
                .untimed
                .take_if(|window| window.stream.name == stream)?;
            Some(report::untimed_warning(&query.report.name, &window))
        };
        self.running.iter_mut().filter_map(warning).collect()
    }

    /// Notes that the queries now running hold no window back.
    pub(super) fn note_windows_closed(&mut self) {
        for running in &mut self.running {
            running.query.report.emits_final = false;
        }
    }

    /// Keeps the figures of a pull query.
    pub(super) fn add_report(&mut self, report: QueryReport) {
        let turn = self.next_turn();
        self.ended.push((turn, report));
    }

    pub(super) fn reports(&self) -> Vec<QueryReport> {
        let mut reports = self.ended.clone();
        for running in &self.running {
            let report = running.report();
            if running.query.role.is_worth_reporting(&report) {
                reports.push((running.turn, report));
            }
        }
        reports.sort_by_key(|(turn, _)| *turn);
        let mut reports: Vec<_> = reports.into_iter().map(|(_, report)| report).collect();
        // A query that was started again needs no line for a time in which it read nothing.
        for index in (0..reports.len()).rev() {
            let report = &reports[index];
            let has_twin = reports
                .iter()
                .filter(|other| other.name == report.name)
                .count()
                > 1;
            if has_twin && report.metrics.records_in == 0 {
                reports.remove(index);
            }
        }
        reports
    }

    fn next_turn(&mut self) -> usize {
        self.turns += 1;
        self.turns
    }
}

impl Role {
    fn is_worth_reporting(&self, report: &QueryReport) -> bool {
        !matches!(self, Self::Materialises(_)) || report.has_losses()
    }
}

impl Drop for Queries {
    fn drop(&mut self) {
        if let Err(error) = self.stop_all() {
            tracing::error!(%error, "could not stop a query cleanly");
        }
    }
}
