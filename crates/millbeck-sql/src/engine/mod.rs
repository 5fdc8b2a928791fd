//! Runs statements: the catalogue, its queries, and the files that go in and out.
//!
//! A script is matched with what the `journal` says was applied (`resume`), planned on a scratch
//! copy of the catalogue (`check`), and only then run, a statement at a time (`statements`, `effects`). Results and
//! remarks go to a [`Listener`]; nothing here prints.
//!
//! Every effect survives a crash exactly once. Rows land in one transaction with the journal's
//! note of them, and all other effects can be repeated.

mod apply;
mod check;
mod effects;
mod feed;
mod inspect;
mod journal;
mod listener;
mod load;
mod options;
mod prepared;
mod processing_log;
mod pull;
mod push;
mod queries;
mod records;
mod report;
mod resume;
mod run;
mod schemas;
pub mod service;
mod session;
mod settings;
mod statements;
mod tail;
pub mod testing;
mod topics;
mod watch;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use inspect::{
    Answer, AnswerTable, QueryDescription, QueryState, SourceDescription, TopicDescription,
};
pub use listener::{Listener, LoadProgress, Notice, RowSink};
use millbeck::{Runtime, TestDriver};
use millbeck_formats::Schemas;
use millbeck_formats::files::SortSpace;
use millbeck_formats::registry::LocalRegistry;
pub use options::{EngineOptions, Script};
pub use report::{QueryReport, counted, grouped};
pub use run::Outcome;

use self::check::Checker;
use self::journal::Journal;
use self::prepared::Preparer;
use self::queries::Queries;
use self::resume::{Matched, Step};
use self::run::Run;
use self::session::Session;
use crate::SqlError;
use crate::catalog::Catalog;
use crate::plan::PersistentQuery;
use crate::syntax::{self, Variables};

/// A catalogue of streams and tables, and the queries that run over them.
///
/// ```
/// use millbeck_sql::{Engine, EngineOptions};
///
/// let mut engine = Engine::open(&EngineOptions::default())?;
/// let sql = "CREATE STREAM delays (airport STRING, delay INT);
///            CREATE STREAM late AS SELECT * FROM delays WHERE delay > 15;
///            INSERT INTO delays VALUES ('JFK', 45), ('LGA', 3);";
/// engine.execute(sql, &mut ()).map_err(|mut errors| errors.remove(0))?;
///
/// let metrics = &engine.reports()[0].metrics;
/// assert_eq!((metrics.records_in, metrics.records_out), (2, 1));
/// # Ok::<(), millbeck_sql::SqlError>(())
/// ```
pub struct Engine {
    queries: Queries,
    journal: Journal,
    session: Session,
    variables: Variables,
    built_in_registry: Option<Arc<LocalRegistry>>,
    /// After all that hold its log, which must close before a temporary directory goes.
    runtime: Runtime,
    sort_space: SortSpace,
    keeps_data: bool,
    follows: bool,
    interrupt: Arc<AtomicBool>,
}

impl Engine {
    /// Opens the data directory, or a temporary one, and reads its catalogue. Its queries start
    /// again with the first statement.
    pub fn open(options: &EngineOptions) -> Result<Self, SqlError> {
        let mut engine = Self::open_unread(options)?;
        engine.replay().map(|()| engine)
    }

    /// An engine whose catalogue has yet to be rebuilt from its journal.
    fn open_unread(options: &EngineOptions) -> Result<Self, SqlError> {
        let runtime = options.open_runtime().map_err(SqlError::runtime)?;
        topics::remove_leftovers(&runtime).map_err(SqlError::runtime)?;
        let (schemas, built_in_registry) = schemas::open(options, runtime.log())?;
        Ok(Self {
            queries: Queries::new(runtime.clone(), options.starts_queries)?,
            journal: Journal::open(runtime.log(), options.settings.service.as_deref())?,
            session: Session::new(options, schemas),
            built_in_registry,
            variables: options.variables.clone(),
            runtime,
            sort_space: options.sort_space(),
            keeps_data: options.data_directory.is_some() || options.runtime.is_some(),
            follows: options.follows,
            interrupt: Arc::clone(&options.interrupt),
        })
    }

    /// Every problem that a script would meet, as far as that can be told without running it.
    /// Files are read only to infer their columns. A data directory is opened if it holds data,
    /// and is never created.
    pub fn check(
        script: &Script,
        options: &EngineOptions,
        listener: &mut dyn Listener,
    ) -> Result<Outcome, Vec<SqlError>> {
        let parse = |aliases: &syntax::Aliases| {
            syntax::parse_with(&script.text, &mut options.variables.clone(), aliases)
        };
        if options.has_data() {
            let engine = Self::open(options)?;
            let parsed = parse(engine.session.catalog.aliases());
            return run::conclude(engine.rehearse(script, &parsed, true, listener).map(drop));
        }
        let parsed = parse(&syntax::Aliases::new());
        let mut steps = Step::all_new(&parsed.statements);
        let registry = options.schema_registry.clone();
        let schemas = Schemas::new(registry.unwrap_or_else(|| Arc::new(LocalRegistry::default())));
        let checker = Checker::new(Session::new(options, schemas), script, &options.interrupt);
        let checked = checker.check(&parsed, &mut steps, listener);
        run::conclude(checked)
    }

    /// Runs a script, going on from where it stopped if this data has seen it before.
    ///
    /// Nothing runs unless all of it passes the check. The errors' spans point into its text.
    pub fn run(
        &mut self,
        script: &Script,
        listener: &mut dyn Listener,
    ) -> Result<Outcome, Vec<SqlError>> {
        run::conclude(Run::new(self, script, listener).script(true))
    }

    /// Runs statements as new ones, even if the same have been applied before.
    pub fn execute(
        &mut self,
        sql: &str,
        listener: &mut dyn Listener,
    ) -> Result<Outcome, Vec<SqlError>> {
        self.run_afresh(&Script::new(sql), listener)
    }

    /// As [`execute`](Self::execute), for a script whose paths start from its folder.
    #[doc(hidden)]
    pub fn run_afresh(
        &mut self,
        script: &Script,
        listener: &mut dyn Listener,
    ) -> Result<Outcome, Vec<SqlError>> {
        run::conclude(Run::new(self, script, listener).script(false))
    }

    /// Matches a script with what has been applied, if it `resumes`, and checks the rest of it.
    fn rehearse<'a>(
        &self,
        script: &Script,
        parsed: &'a syntax::Script,
        resumes: bool,
        listener: &mut dyn Listener,
    ) -> Result<Matched<'a>> {
        let mut matched = if resumes {
            match resume::match_script(script, &parsed.statements, &self.journal) {
                // A statement that does not parse puts those after it out of step.
                Err(_) if !parsed.errors.is_empty() => return Err(parsed.errors.clone().into()),
                matched => matched?,
            }
        } else {
            Matched {
                id: None,
                steps: Step::all_new(&parsed.statements),
                removed: None,
            }
        };
        Checker::new(self.session.clone(), script, &self.interrupt)
            .on_top_of(&**self.runtime.log(), &self.journal, resumes)?
            .check(parsed, &mut matched.steps, listener)?;
        Ok(matched)
    }

    /// The runtime, through whose log a program can make topics and fill them.
    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    /// The streams, tables and queries as they stand.
    #[doc(hidden)]
    pub fn catalog(&self) -> &Catalog {
        &self.session.catalog
    }

    /// Starts a copy of a persistent query on a test driver, where each topic has one partition and
    /// no other query exists.
    #[doc(hidden)]
    pub fn isolate(&self, query: &Arc<PersistentQuery>) -> Result<TestDriver, SqlError> {
        let preparer = Preparer {
            catalog: &Catalog::default().with_schemas(self.catalog().schemas().clone()),
            ..self.session.preparer(self.session.settings_of(&query.id))
        };
        preparer.persistent(query)?.test_driver()
    }

    /// What each query has done since this engine was opened, in the order of their starts.
    pub fn reports(&self) -> Vec<QueryReport> {
        self.queries.reports()
    }

    /// Commits and stops every query, so that the [reports](Self::reports) are final. Another
    /// statement would start them again.
    pub fn stop(&mut self) -> Result<(), SqlError> {
        self.queries.stop_all()
    }
}

/// Why a script did not go on.
enum Stop {
    Interrupted,
    Failed(Vec<SqlError>),
}

type Result<T, E = Stop> = std::result::Result<T, E>;

impl Stop {
    fn or_at(self, span: syntax::Span) -> Self {
        match self {
            Self::Failed(errors) => {
                Self::Failed(errors.into_iter().map(|error| error.or_at(span)).collect())
            }
            other => other,
        }
    }
}

impl From<Vec<SqlError>> for Stop {
    fn from(errors: Vec<SqlError>) -> Self {
        Self::Failed(errors)
    }
}

impl From<SqlError> for Stop {
    fn from(error: SqlError) -> Self {
        Self::Failed(vec![error])
    }
}

impl From<millbeck::Error> for Stop {
    fn from(error: millbeck::Error) -> Self {
        SqlError::runtime(error).into()
    }
}

/// Where a statement's path leads.
#[derive(Debug, Clone, PartialEq, Eq)]
enum Place {
    /// `'-'`.
    Standard,
    Path(PathBuf),
}

impl Place {
    /// Whether its bytes can be read only once.
    fn is_pipe(&self) -> bool {
        match self {
            Self::Standard => true,
            Self::Path(path) => path
                .metadata()
                .is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir()),
        }
    }

    fn cannot_read(&self, cause: impl std::fmt::Display, span: syntax::Span) -> SqlError {
        SqlError::runtime(format_args!("cannot read {self}: {cause}")).or_at(span)
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Standard => formatter.write_str("standard input"),
            Self::Path(path) => path.display().fmt(formatter),
        }
    }
}
