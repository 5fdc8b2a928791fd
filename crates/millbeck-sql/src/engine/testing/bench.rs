//! The engine that one test runs in.

use std::ops::Range;
use std::sync::Arc;

use millbeck::log::{Log, ManualClock, MemoryLog};
use millbeck::{Producer, Record, Runtime, Topic};

use super::assertions::{Assertions, Payload};
use super::{Mode, TestFailure};
use crate::engine::Place;
use crate::engine::run::{Run, conclude};
use crate::syntax::ast::{Clause, Statement, StatementKind};
use crate::syntax::{self, Reader};
use crate::{Engine, EngineOptions, Outcome, Script, SqlError};

/// Files that include one another would otherwise never end.
const MAX_INCLUSIONS: usize = 16;

pub(super) struct Bench {
    pub engine: Engine,
    options: EngineOptions,
    mode: Mode,
    pub assertions: Assertions,
    inclusions: usize,
}

impl Bench {
    pub(super) fn new(options: &EngineOptions, mode: Mode) -> Result<Self, SqlError> {
        let mut options = options.clone();
        options.follows = false;
        options.set("cache.max.bytes.buffering", "0")?;
        let mut engine = open(&options, Arc::new(MemoryLog::new()))?;
        // As in a server, where the queries under test will run.
        engine.session.settings.planner.keeps_windows = false;
        Ok(Self {
            engine,
            options,
            mode,
            assertions: Assertions::default(),
            inclusions: 0,
        })
    }

    /// Runs a part of a script, as far as its first failure.
    pub(super) fn run(&mut self, script: &Script, part: Range<usize>) -> Result<(), TestFailure> {
        let mut reader = Reader::new(&script.text, part).for_tool();
        while let Some(read) = reader.next(
            &mut self.engine.variables,
            self.engine.session.catalog.aliases(),
        ) {
            let statement = read.map_err(|error| TestFailure::new(error, script))?;
            let done = match &statement.kind {
                StatementKind::RunScript(path) => {
                    self.include(script, path)?;
                    continue;
                }
                StatementKind::Assert(assertion) => self.assertions.check(assertion, &self.engine),
                _ => row_by_row(&statement).try_for_each(|step| self.execute(script, step)),
            };
            done.map_err(|errors| {
                let placed = errors.into_iter().map(|error| error.or_at(statement.span));
                TestFailure::new(placed.collect::<Vec<_>>(), script)
            })?;
        }
        Ok(())
    }

    fn include(&mut self, script: &Script, path: &Clause<String>) -> Result<(), TestFailure> {
        let place = script.place(&path.value);
        let read = match &place {
            _ if self.inclusions == MAX_INCLUSIONS => {
                Err("scripts are nested too deeply".to_owned())
            }
            Place::Path(file) => Script::read(file).map_err(|error| error.to_string()),
            Place::Standard => Err("a test has none".to_owned()),
        };
        let included =
            read.map_err(|cause| TestFailure::new(place.cannot_read(cause, path.span), script))?;
        self.inclusions += 1;
        let outcome = self.run(&included, 0..included.text.len());
        self.inclusions -= 1;
        outcome
    }

    fn execute(&mut self, script: &Script, statement: Statement) -> Result<(), Vec<SqlError>> {
        let parsed = syntax::Script {
            statements: vec![statement],
            ..syntax::Script::default()
        };
        let (variables, entries) = (
            self.engine.variables.clone(),
            self.engine.journal.next_number(),
        );
        let outcome = Run::new(&mut self.engine, script, &mut ()).parsed(&parsed, variables, false);
        if conclude(outcome)? == Outcome::Interrupted {
            return Err(SqlError::runtime("the test was interrupted").into());
        }
        let has_queries = !self.engine.queries.is_empty();
        if self.mode == Mode::Crashing && has_queries && self.engine.journal.next_number() > entries
        {
            self.crash(script)?;
        }
        Ok(())
    }

    /// Adds a record to a topic, and lets it pass through every query.
    pub(super) fn send(
        &mut self,
        script: &Script,
        topic: &str,
        record: &Record<Payload, Payload>,
    ) -> Result<(), Vec<SqlError>> {
        let sent = Producer::anonymous(self.engine.runtime.log()).and_then(|mut producer| {
            producer.send(&Topic::new(topic), record)?;
            producer.commit()
        });
        sent.map_err(SqlError::runtime)?;
        self.settle(script)?;
        match self.mode {
            Mode::Straight => Ok(()),
            Mode::Crashing => self.crash(script),
        }
    }

    /// All was committed when the statement settled, so closing the queries adds nothing to the log.
    /// The checkpoints that it writes go to a disk that is thrown away.
    fn crash(&mut self, script: &Script) -> Result<(), Vec<SqlError>> {
        self.engine.stop()?;
        let mut recovered = open(&self.options, Arc::clone(self.engine.runtime.log()))?;
        recovered.session.settings = self.engine.session.settings.clone();
        recovered.variables = self.engine.variables.clone();
        self.engine = recovered;
        self.settle(script)
    }

    fn settle(&mut self, script: &Script) -> Result<(), Vec<SqlError>> {
        conclude(Run::new(&mut self.engine, script, &mut ()).settle()).map(drop)
    }
}

fn open(options: &EngineOptions, log: Arc<dyn Log>) -> Result<Engine, SqlError> {
    let runtime = Runtime::in_memory(log, Arc::new(ManualClock::new(0)));
    let mut options = options.clone();
    options.runtime = Some(runtime.map_err(SqlError::runtime)?);
    let mut engine = Engine::open(&options)?;
    engine.session.has_one_partition = true;
    Ok(engine)
}

/// An `INSERT` for each row, so that each flows through every query before the next. Any other
/// statement stays whole.
fn row_by_row(statement: &Statement) -> impl Iterator<Item = Statement> {
    let count = match &statement.kind {
        StatementKind::InsertValues(insert) => insert.rows.len(),
        _ => 1,
    };
    (0..count).map(|index| {
        let mut step = statement.clone();
        if let StatementKind::InsertValues(insert) = &mut step.kind {
            insert.rows = vec![insert.rows.swap_remove(index)];
        }
        step
    })
}
