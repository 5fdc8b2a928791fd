//! Plans a whole script on a scratch catalogue and a scratch log, and gathers its problems.

use std::path::Path;
use std::sync::atomic::AtomicBool;

use millbeck::log::{Log, MemoryLog, TopicSpec};
use millbeck_formats::files::{self, FileOptions, Inferred};

use super::journal::{Entry, Journal};
use super::records::RowEncoder;
use super::resume::{self, Action, START_AFRESH, Step};
use super::run::in_background;
use super::session::{self, Session};
use super::{Listener, Notice, Place, Result, Script, Stop, topics};
use crate::plan::Plan;
use crate::syntax::ast::{Clause, Statement, StatementKind};
use crate::{SqlError, syntax};

pub(super) struct Checker<'a> {
    session: Session,
    script: &'a Script,
    interrupt: &'a AtomicBool,
    journal: Option<&'a Journal>,
    resumes: bool,
    log: MemoryLog,
    /// Sources whose columns are not known, so that statements which name them cannot be checked.
    unknown: Vec<String>,
    /// The files that earlier statements will have written.
    written: Vec<Place>,
    reads_standard_input: bool,
}

impl<'a> Checker<'a> {
    pub(super) fn new(mut session: Session, script: &'a Script, interrupt: &'a AtomicBool) -> Self {
        let schemas = session.catalog.schemas().rehearsal();
        session.catalog = session.catalog.with_schemas(schemas);
        Self {
            session,
            script,
            interrupt,
            journal: None,
            resumes: false,
            log: MemoryLog::new(),
            unknown: Vec::new(),
            written: Vec::new(),
            reads_standard_input: false,
        }
    }

    /// Checks against the topics and the journal of an open engine.
    pub(super) fn on_top_of(
        self,
        log: &dyn Log,
        journal: &'a Journal,
        resumes: bool,
    ) -> millbeck::Result<Self> {
        Ok(Self {
            journal: Some(journal),
            resumes,
            ..self.with_topics_of(log)?
        })
    }

    pub(super) fn with_topics_of(self, log: &dyn Log) -> millbeck::Result<Self> {
        for name in log.topic_names()? {
            if let Some(info) = log.topic(&name)? {
                self.log
                    .create_topic(&name, &TopicSpec::new(info.partitions))?;
            }
        }
        Ok(self)
    }

    /// Leaves in `steps` the columns that it has inferred.
    pub(super) fn check(
        mut self,
        parsed: &syntax::Script,
        steps: &mut [Step<'_>],
        listener: &mut dyn Listener,
    ) -> Result<()> {
        let mut errors = parsed.errors.clone();
        self.unknown.clone_from(&parsed.spoiled_sources);
        for Step { statement, action } in steps {
            let checked = match action {
                Action::Run(inferred) => self.new_statement(statement, inferred, listener),
                Action::Resume(entry) => self.resumed(statement, entry),
                Action::Applied(_) | Action::Outlived(_) => Ok(()),
            };
            match checked.map_err(|stop| stop.or_at(statement.span)) {
                Err(Stop::Failed(more)) => {
                    errors.extend(more);
                    self.give_up_on(statement);
                }
                other => other?,
            }
        }
        errors.sort_by_key(|error| error.span().map(|span| span.start));
        if errors.is_empty() {
            Ok(())
        } else {
            Err(errors.into())
        }
    }

    fn give_up_on(&mut self, statement: &Statement) {
        if let StatementKind::Create(create) = &statement.kind
            && self.session.catalog.source(&create.name.name).is_none()
        {
            self.unknown.push(create.name.name.clone());
        }
    }

    fn new_statement(
        &mut self,
        statement: &Statement,
        inferred: &mut Option<Inferred>,
        listener: &mut dyn Listener,
    ) -> Result<()> {
        let named = resume::sources_named(statement);
        if named.iter().any(|name| self.unknown.contains(&name.name)) {
            self.give_up_on(statement);
            // It may be what writes a file that a later statement reads, or what frees a name.
            match &statement.kind {
                StatementKind::Copy(copy) => self.written.push(self.script.place(&copy.path.value)),
                StatementKind::Drop(drop) => self.unknown.retain(|name| *name != drop.name.name),
                _ => {}
            }
            return Ok(());
        }
        let planned = self.session.plan(statement, None, &self.log);
        let mut plan = planned
            .map_err(|errors| self.explain_clash(statement, errors))?
            .0;
        if let Plan::Infer { path, options } = &plan {
            let Some(place) = self.readable(path)? else {
                self.give_up_on(statement);
                return Ok(());
            };
            let source = open(&place, path, listener)?;
            let found = inferred.insert(infer(source, &place, path, options, self.interrupt)?.1);
            plan = self
                .session
                .plan(statement, Some(&found.columns), &self.log)?
                .0;
        }
        self.rehearse(&plan, listener)?;
        self.session.apply(&plan, &statement.normalised);
        Ok(())
    }

    /// Does as much as can be done without data.
    fn rehearse(&mut self, plan: &Plan, listener: &mut dyn Listener) -> Result<()> {
        topics::ensure(&self.log, plan, &self.session)?;
        super::schemas::apply(self.session.catalog.schemas(), plan)?;
        let preparer = self.session.preparer(&self.session.settings);
        match plan {
            Plan::Set { name, value } => {
                if let Some(warning) = self.session.settings.set(name, value.as_ref())? {
                    listener.notice(Notice::Warning(warning));
                }
            }
            Plan::Start(query) => drop(preparer.persistent(query)?),
            Plan::Push(query) => drop(preparer.push(query, "rehearsal", String::new())?),
            Plan::Insert { target, rows } => drop(
                RowEncoder::new(target, self.session.catalog.schemas())?.encode_inserted(rows)?,
            ),
            Plan::Load(transfer) => drop(self.readable(&transfer.path)?),
            Plan::Export { path, options, .. } => self.writable(path, options)?,
            Plan::Drop {
                source,
                delete_topic: true,
                ..
            } => self
                .log
                .delete_topic(&source.topic)
                .map_err(SqlError::runtime)?,
            _ => {}
        }
        Ok(())
    }

    /// The file, if it can be looked into before the script runs.
    fn readable(&mut self, path: &Clause<String>) -> Result<Option<Place>, SqlError> {
        let place = self.script.place(&path.value);
        if place == Place::Standard && std::mem::replace(&mut self.reads_standard_input, true) {
            return Err(SqlError::mistake(
                "an earlier statement reads all of standard input",
                path.span,
            ));
        }
        match &place {
            Place::Path(file) if !place.is_pipe() && !self.written.contains(&place) => {
                files::Source::open(file)
                    .map_err(|error| suggest_file(place.cannot_read(error, path.span), file))?;
                Ok(Some(place))
            }
            _ => Ok(None),
        }
    }

    fn writable(&mut self, path: &Clause<String>, options: &FileOptions) -> Result<(), SqlError> {
        options.check_for_writing().map_err(SqlError::runtime)?;
        let place = self.script.place(&path.value);
        if let Place::Path(file) = &place {
            let refuse = |cause| {
                Err(SqlError::mistake(
                    format!("cannot write {place}: {cause}"),
                    path.span,
                ))
            };
            if file.is_dir() {
                return refuse("it is a folder");
            } else if !folder_of(file).is_dir() {
                return refuse("its folder does not exist");
            }
        }
        self.written.push(place);
        Ok(())
    }

    fn resumed(&mut self, statement: &Statement, entry: &Entry) -> Result<()> {
        let transfer = resume::plan_load(&self.session, statement, entry)?;
        let (Some(place), Some(load)) = (self.readable(&transfer.path)?, &entry.load) else {
            return Ok(());
        };
        let now = resume::fingerprint(&place)
            .map_err(|error| place.cannot_read(error, transfer.path.span))?;
        if load.has_failed || load.fingerprint == now {
            return Ok(());
        }
        let loaded = super::counted(load.rows, "row");
        let message =
            format!("{place} has changed since its load began, and stopped after {loaded}");
        Err(SqlError::mistake(message, transfer.path.span)
            .with_help(format!("put the file back as it was, {START_AFRESH}"))
            .into())
    }

    /// A name that the data directory already has is most likely an edited statement's.
    fn explain_clash(&self, statement: &Statement, errors: Vec<SqlError>) -> Vec<SqlError> {
        let name_of = |statement: &Statement| match &statement.kind {
            StatementKind::Create(create) if !create.or_replace => Some(create.name.name.clone()),
            _ => None,
        };
        let Some(name) =
            name_of(statement).filter(|name| self.session.catalog.source(name).is_some())
        else {
            return errors;
        };
        let creates_it = |entry: &&Entry| {
            session::parse_stored(&entry.text, self.session.catalog.aliases())
                .is_ok_and(|applied| name_of(&applied).as_ref() == Some(&name))
        };
        // Statements that are not resumed were never meant to be those of an earlier run.
        let journal = self.journal.filter(|_| self.resumes);
        match journal.and_then(|journal| journal.entries().rfind(creates_it)) {
            Some(entry) if entry.text != statement.normalised => {
                resume::changed(statement, entry).into()
            }
            Some(_) => {
                let help = format!(
                    "the data directory has it from a script that began otherwise; leave this statement out, {START_AFRESH}"
                );
                errors
                    .into_iter()
                    .map(|error| error.with_help(&help))
                    .collect()
            }
            None => errors,
        }
    }
}

pub(super) fn open(
    place: &Place,
    path: &Clause<String>,
    listener: &mut dyn Listener,
) -> Result<files::Source, SqlError> {
    let source = match place {
        Place::Standard => listener.standard_input().map(files::Source::pipe),
        // Opening a named pipe waits for its writer, which is for the reading thread to do.
        Place::Path(file) if place.is_pipe() => {
            Ok(files::Source::pipe(Unopened(file.clone(), None)))
        }
        Place::Path(file) => files::Source::open(file),
    };
    source.map_err(|error| place.cannot_read(error, path.span))
}

/// A file that is opened by its first read.
struct Unopened(std::path::PathBuf, Option<std::fs::File>);

impl std::io::Read for Unopened {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        match &mut self.1 {
            Some(file) => file.read(buffer),
            None => self.1.insert(std::fs::File::open(&self.0)?).read(buffer),
        }
    }
}

/// Gives the source back, since a pipe's sample stays in it.
pub(super) fn infer(
    mut source: files::Source,
    place: &Place,
    path: &Clause<String>,
    options: &FileOptions,
    interrupt: &AtomicBool,
) -> Result<(files::Source, Inferred)> {
    let options = options.clone();
    let inferred = in_background(interrupt, move || {
        files::infer(&mut source, &options).map(|inferred| (source, inferred))
    })?;
    inferred.map_err(|error| {
        let problem = place.cannot_read(&error, path.span);
        if error.is_bad_row() {
            problem.with_help(super::load::MEND_OR_SKIP)
        } else {
            problem
        }
        .into()
    })
}

fn folder_of(file: &Path) -> &Path {
    file.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

fn suggest_file(error: SqlError, file: &Path) -> SqlError {
    if file.to_string_lossy().contains("${") {
        return error
            .with_help("a variable in this path has no value; give it one with DEFINE or -d");
    }
    let neighbours = folder_of(file).read_dir().into_iter().flatten().flatten();
    let names = neighbours.map(|entry| entry.file_name().to_string_lossy().into_owned());
    match file.file_name().filter(|_| !file.exists()) {
        Some(name) => error.suggest(&name.to_string_lossy(), names),
        None => error,
    }
}
