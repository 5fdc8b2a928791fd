//! The applications that an engine runs.

use std::sync::Arc;
use std::thread::JoinHandle;

use millbeck::{Application, Emission, Runtime, TestDriver};

use super::report::{self, QueryReport};
use super::settings::Settings;
use super::topics;
use crate::SqlError;
use crate::build::{self, Built, StoredTable};
use crate::catalog::{Catalog, Source};
use crate::plan::{PersistentQuery, PushQuery, UntimedWindow};
use crate::syntax::quote_name;

type Result<T> = std::result::Result<T, SqlError>;

#[derive(PartialEq)]
enum Role {
    Persistent,
    Push,
    /// Keeps the declared table of this name in a store, for pull queries.
    Materialises(String),
}

/// A query that has been built, and is not running.
pub(super) struct Prepared {
    id: String,
    role: Role,
    built: Built,
    settings: millbeck::Settings,
    report: QueryReport,
    /// Taken when the user has been warned of it.
    untimed: Option<UntimedWindow>,
}

impl Prepared {
    pub(super) fn persistent(
        query: &PersistentQuery,
        catalog: &Catalog,
        settings: &Settings,
    ) -> Result<Self> {
        let sink = quote_name(&query.sink.name);
        let name = if query.creates_sink {
            sink
        } else {
            format!("{} into {sink}", query.id)
        };
        Ok(Self {
            id: query.id.clone(),
            role: Role::Persistent,
            built: build::persistent(query, catalog, settings.start_at())?,
            settings: settings.application(&query.id, Emission::Coalesced),
            report: QueryReport::new(name, &query.plan, catalog),
            untimed: query.plan.untimed_window.clone(),
        })
    }

    pub(super) fn test_driver(self) -> Result<TestDriver> {
        let options = TestDriver::options(&self.built.topology).settings(self.settings);
        options.start().map_err(SqlError::runtime)
    }
}

struct Running {
    query: Prepared,
    application: Application,
    /// Its place in the order of starts.
    turn: usize,
}

pub(super) struct Queries {
    running: Vec<Running>,
    /// Persistent queries that start again before the next statement.
    waiting: Vec<Prepared>,
    ended: Vec<(usize, QueryReport)>,
    turns: usize,
    /// Threads that wait for the runtime to settle, and keep it open until it has.
    settlers: Vec<JoinHandle<()>>,
    runtime: Runtime,
    starts_persistent: bool,
}

impl Queries {
    pub(super) fn new(runtime: Runtime, starts_persistent: bool) -> Self {
        Self {
            running: Vec::new(),
            waiting: Vec::new(),
            ended: Vec::new(),
            turns: 0,
            settlers: Vec::new(),
            runtime,
            starts_persistent,
        }
    }

    pub(super) fn start_later(&mut self, query: Prepared) {
        self.waiting.push(query);
    }

    pub(super) fn start_waiting(&mut self) -> Result<()> {
        while !self.waiting.is_empty() {
            let query = self.waiting.remove(0);
            self.start(query)?;
        }
        Ok(())
    }

    pub(super) fn start(&mut self, query: Prepared) -> Result<()> {
        if query.role == Role::Persistent && !self.starts_persistent {
            return Ok(());
        }
        let started = self
            .runtime
            .start(&query.built.topology, query.settings.clone());
        let application = started.map_err(SqlError::runtime)?;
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
        catalog: &Catalog,
        settings: &Settings,
    ) -> Result<String> {
        self.start_transient(|id| {
            Ok(Prepared {
                id: id.to_owned(),
                role: Role::Push,
                built: build::push(query, id, catalog, settings.start_at())?,
                settings: settings.application(id, Emission::EveryUpdate),
                report: QueryReport::new(name, &query.plan, catalog),
                untimed: query.plan.untimed_window.clone(),
            })
        })
    }

    /// Gives the id of the query that keeps a declared table in a store, starting it if need be.
    pub(super) fn materialise(
        &mut self,
        table: &Arc<Source>,
        settings: &Settings,
    ) -> Result<String> {
        if let Some(id) = self.materialiser(&table.name) {
            return Ok(id);
        }
        self.start_transient(|id| {
            Ok(Prepared {
                id: id.to_owned(),
                role: Role::Materialises(table.name.clone()),
                built: build::materialise(table)?,
                settings: settings.application(id, Emission::Coalesced),
                report: QueryReport {
                    name: quote_name(&table.name),
                    ..QueryReport::default()
                },
                untimed: None,
            })
        })
    }

    pub(super) fn materialiser(&self, table: &str) -> Option<String> {
        let role = Role::Materialises(table.to_owned());
        let running = self
            .running
            .iter()
            .find(|running| running.query.role == role)?;
        Some(running.query.id.clone())
    }

    fn start_transient(
        &mut self,
        prepare: impl FnOnce(&str) -> Result<Prepared>,
    ) -> Result<String> {
        let number = self.next_turn();
        let id =
            topics::create_transient(&**self.runtime.log(), number).map_err(SqlError::runtime)?;
        let started = prepare(&id).and_then(|query| self.start(query));
        if started.is_err() {
            topics::remove_transient(&self.runtime, &id).map_err(SqlError::runtime)?;
        }
        started.map(|()| id)
    }

    pub(super) fn table(&self, id: &str) -> Result<(&Application, &StoredTable)> {
        let running = self.running.iter().find(|running| running.query.id == id);
        running
            .and_then(|running| Some((&running.application, running.query.built.table.as_ref()?)))
            .ok_or_else(|| SqlError::runtime(format_args!("the query {id} is not keeping a table")))
    }

    /// Stops a query for good, whether or not it is running.
    pub(super) fn end(&mut self, id: &str) -> Result<()> {
        let suspended = self.suspend(id);
        self.waiting.retain(|query| query.id != id);
        suspended
    }

    /// Commits and stops a query. A persistent one waits to start again, and any other is removed.
    fn suspend(&mut self, id: &str) -> Result<()> {
        let Some(index) = self
            .running
            .iter()
            .position(|running| running.query.id == id)
        else {
            return Ok(());
        };
        let Running {
            query,
            application,
            turn,
        } = self.running.remove(index);
        let before = application.metrics();
        let closed = application.close();
        let metrics = closed.as_ref().map_or(before, Clone::clone);
        let report = query.report.with_figures(metrics, &query.built.errors);
        let failure = closed.err().map(|error| match error {
            millbeck::Error::Stopped { cause, .. } => {
                format!("the query {} stopped: {cause}", report.name)
            }
            other => other.to_string(),
        });
        if query.role.is_worth_reporting(&report) {
            self.ended.push((turn, report));
        }
        match query.role {
            Role::Persistent => self.waiting.push(query),
            _ => topics::remove_transient(&self.runtime, id).map_err(SqlError::runtime)?,
        }
        failure.map_or(Ok(()), |message| Err(SqlError::runtime(message)))
    }

    pub(super) fn suspend_all(&mut self) -> Result<()> {
        let ids: Vec<String> = self
            .running
            .iter()
            .map(|running| running.query.id.clone())
            .collect();
        let outcomes: Vec<_> = ids.iter().map(|id| self.suspend(id)).collect();
        for settler in self.settlers.drain(..) {
            settler
                .join()
                .map_err(|_| SqlError::runtime("a thread panicked"))?;
        }
        outcomes.into_iter().collect()
    }

    /// Sets aside a query that has failed, and gives its error.
    pub(super) fn check(&mut self) -> Result<()> {
        let failed = self
            .running
            .iter()
            .find(|running| running.application.check().is_err());
        failed
            .map(|running| running.query.id.clone())
            .map_or(Ok(()), |id| self.suspend(&id))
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

    /// Keeps the figures of a pull query.
    pub(super) fn add_report(&mut self, report: QueryReport) {
        let turn = self.next_turn();
        self.ended.push((turn, report));
    }

    pub(super) fn reports(&self) -> Vec<QueryReport> {
        let mut reports = self.ended.clone();
        for Running {
            query,
            application,
            turn,
        } in &self.running
        {
            let report = query
                .report
                .with_figures(application.metrics(), &query.built.errors);
            reports.extend(
                query
                    .role
                    .is_worth_reporting(&report)
                    .then_some((*turn, report)),
            );
        }
        reports.sort_by_key(|(turn, _)| *turn);
        reports.into_iter().map(|(_, report)| report).collect()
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
        if let Err(error) = self.suspend_all() {
            tracing::error!(%error, "could not stop a query cleanly");
        }
    }
}
