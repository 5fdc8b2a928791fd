//! One caller's settings and variables, and its statements that give no rows.

use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use super::{Change, Result, Service, lock};
use crate::SqlError;
use crate::engine::check::Checker;
use crate::engine::resume::Step;
use crate::engine::session::Session;
use crate::engine::settings::{self, Settings};
use crate::engine::{Answer, Listener, Script, Stop, watch};
use crate::plan::Plan;
use crate::syntax::ast::{
    Await, Clause, Control, ControlAction, Create, CreateBody, Statement, StatementKind,
};
use crate::syntax::{self, Span, Variables};

/// An `ASSERT` holds a thread for as long as it waits.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// Runs statements in a [`Service`]. It is cheap, and its settings and variables last as long as it does.
#[derive(Clone)]
pub struct Client {
    pub(super) service: Service,
    settings: Settings,
    variables: Variables,
}

/// What a statement has done.
pub enum Done {
    /// It has changed the catalogue.
    Changed(Change),
    /// Its `IF NOT EXISTS` did not hold, as this says.
    Skipped(String),
    /// It was a `SHOW`, `DESCRIBE` or `EXPLAIN`.
    Answered(Answer),
    /// It has ended the push query of this id.
    EndedPush(String),
    /// There is nothing to tell: rows have been inserted, something is set, or an assertion holds.
    Quietly,
}

impl Service {
    /// A client with the service's own settings, and no variables.
    pub fn client(&self) -> Client {
        Client {
            service: self.clone(),
            settings: self.view().session.settings.clone(),
            variables: Variables::default(),
        }
    }
}

impl Client {
    /// As `SET` does.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let nowhere = |text: &str| Clause {
            value: text.to_owned(),
            span: Span::default(),
        };
        self.set_at(&nowhere(name), Some(&nowhere(value)))?;
        self.variables.note_setting(name, Some(value));
        Ok(())
    }

    fn set_at(&mut self, name: &Clause<String>, value: Option<&Clause<String>>) -> Result<()> {
        if settings::is_of_process(&name.value) {
            return Err(SqlError::mistake(
                format!("{} can be set only when the server starts", name.value),
                name.span,
            ));
        }
        self.settings.set(name, value).map(drop)
    }

    /// As `DEFINE` does.
    pub fn define(&mut self, name: &str, value: &str) {
        self.variables.define(name, value);
    }

    /// The catalogue as it stands, under this client's settings.
    pub(super) fn session(&self) -> Session {
        let mut session = self.service.view().session.clone();
        session.settings = self.settings.clone();
        session
    }

    /// The statements of a text, if all are well formed and none names a file.
    pub fn parse(&mut self, sql: &str) -> Result<Vec<Statement>, Vec<SqlError>> {
        let view = self.service.view();
        let mut script =
            syntax::parse_with(sql, &mut self.variables, view.session.catalog.aliases());
        script.errors.extend(
            script
                .statements
                .iter()
                .filter_map(|statement| refuse_files(statement).err()),
        );
        if script.errors.is_empty() {
            Ok(script.statements)
        } else {
            Err(script.errors)
        }
    }

    /// Plans statements against a copy of the catalogue, and gives all their mistakes.
    pub fn check(&self, statements: &[Statement]) -> Result<(), Vec<SqlError>> {
        statements.iter().try_for_each(refuse_files)?;
        let is_planned = |statement: &&Statement| {
            !matches!(statement.kind, StatementKind::Connector(_))
                && self.push_ended_by(statement).is_none()
        };
        let parsed = syntax::Script {
            statements: statements.iter().filter(is_planned).cloned().collect(),
            ..syntax::Script::default()
        };
        let (script, interrupt) = (Script::new(""), AtomicBool::new(false));
        let checker =
            Checker::new(self.session(), &script, &interrupt).with_topics_of(&**self.service.log());
        match checker.map_err(SqlError::runtime)?.check(
            &parsed,
            &mut Step::all_new(&parsed.statements),
            &mut (),
        ) {
            Err(Stop::Failed(errors)) => Err(errors),
            Ok(()) | Err(Stop::Interrupted) => Ok(()),
        }
    }

    /// Runs a statement that is neither a [query](Self::query) nor a [`PRINT`](Self::print).
    /// Its warnings go to `listener`.
    pub fn execute(
        &mut self,
        statement: &Statement,
        listener: &mut dyn Listener,
    ) -> Result<Done, Vec<SqlError>> {
        refuse_files(statement)?;
        if let Some(id) = self.push_ended_by(statement) {
            self.service.end_push(&id);
            return Ok(Done::EndedPush(id));
        }
        use StatementKind::{Alter, Control, Create, CreateType, Drop, DropType, InsertSelect};
        if let Create(_)
        | InsertSelect(_)
        | Drop(_)
        | Alter(_)
        | CreateType(_)
        | DropType { .. }
        | Control(_) = statement.kind
        {
            return self.change(statement, listener);
        }
        let (plan, session) = self.plan(statement)?;
        match plan {
            Plan::Nothing => {}
            Plan::Set { name, value } => self.set_at(&name, value.as_ref())?,
            Plan::Insert { target, rows } => self.insert(&target, rows, &session)?,
            Plan::Await(awaited) => self.await_resource(&awaited)?,
            Plan::Inspect(inspection) => {
                let answer = lock(&self.service.0.keeper)
                    .engine
                    .inspect(&inspection, &session)?;
                return Ok(Done::Answered(answer));
            }
            _ => {
                return Err(SqlError::mistake(
                    "this statement gives rows, so it must be run as a query",
                    statement.span,
                )
                .into());
            }
        }
        Ok(Done::Quietly)
    }

    /// Plans a statement that changes no catalogue.
    pub(super) fn plan(&self, statement: &Statement) -> Result<(Plan, Session), Vec<SqlError>> {
        let plan = || {
            let session = self.session();
            Ok((
                session.plan(statement, None, &**self.service.log())?.0,
                session,
            ))
        };
        // Another server may have made its source a moment ago.
        plan().or_else(|errors| {
            if self.service.has_caught_up_further() {
                plan()
            } else {
                Err(errors)
            }
        })
    }

    pub(super) fn change(
        &self,
        statement: &Statement,
        listener: &mut dyn Listener,
    ) -> Result<Done, Vec<SqlError>> {
        let pushes = &self.service.0.pushes;
        let ends_all = matches!(
            &statement.kind,
            StatementKind::Control(Control {
                action: ControlAction::Terminate,
                query: None
            })
        );
        let end_pushes = |plan: &Plan| {
            pushes.end(|push| ends_all || matches!(plan, Plan::Drop { source, .. } if push.sources.contains(&source.name)));
        };
        let change = self
            .service
            .keep(|keeper| keeper.change(statement, &self.settings, &end_pushes, listener))?;
        Ok(match (change, &statement.kind) {
            (Some(change), _) => Done::Changed(change),
            (None, StatementKind::Create(create)) => {
                Done::Skipped(format!("{} exists already", create.name))
            }
            (None, StatementKind::CreateType(create)) => {
                Done::Skipped(format!("the type {} exists already", create.name))
            }
            (None, _) => Done::Changed(Change::of(
                statement,
                &Plan::Nothing,
                self.service.view().last_number,
            )),
        })
    }

    fn push_ended_by(&self, statement: &Statement) -> Option<String> {
        let StatementKind::Control(Control {
            action: ControlAction::Terminate,
            query: Some(id),
        }) = &statement.kind
        else {
            return None;
        };
        self.service
            .pushes()
            .into_iter()
            .map(|push| push.id)
            .find(|known| known.eq_ignore_ascii_case(&id.name))
    }

    fn await_resource(&self, awaited: &Await) -> Result<()> {
        let (start, schemas) = (Instant::now(), self.session().catalog.schemas().clone());
        while let Some(problem) = watch::unmet(awaited, &**self.service.log(), &schemas)? {
            if start.elapsed() >= watch::timeout(awaited).min(LONGEST_WAIT) {
                return Err(SqlError::runtime(problem));
            }
            std::thread::sleep(watch::POLL);
        }
        Ok(())
    }
}

fn refuse_files(statement: &Statement) -> Result<()> {
    match &statement.kind {
        StatementKind::Copy(_)
        | StatementKind::Create(Create {
            body: CreateBody::File(_),
            ..
        }) => {
            let error = SqlError::mistake("a server reads and writes no files", statement.span);
            Err(error.with_help("run this with `millbeck shell URL` or `millbeck run --server URL`, which use the files where they run"))
        }
        StatementKind::Inspect(inspection) => match &inspection.subject {
            syntax::ast::Subject::Statement(explained) => refuse_files(explained),
            _ => Ok(()),
        },
        _ => Ok(()),
    }
}
