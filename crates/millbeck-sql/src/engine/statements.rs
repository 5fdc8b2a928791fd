//! Takes a script's statements in turn.

use millbeck_formats::files::{FileOptions, Inferred};

use super::check;
use super::journal::{Entry, LoadState, ScriptId};
use super::report::{self, counted};
use super::resume::{self, Action, Matched, Step};
use super::run::Run;
use super::session::columns_to_sql;
use super::{Notice, Result};
use crate::catalog::Source;
use crate::plan::Plan;
use crate::syntax::ast::{Clause, CopyDirection, Create, CreateBody, Statement, StatementKind};
use crate::syntax::{self, Span, Variables};

impl Run<'_> {
    /// `resumes` says whether statements that this script has applied before are passed over.
    pub(super) fn script(self, resumes: bool) -> Result<()> {
        let mut variables = self.engine.variables.clone();
        let aliases = self.engine.session.catalog.aliases();
        let parsed = syntax::parse_with(&self.script.text, &mut variables, aliases);
        self.parsed(&parsed, variables, resumes)
    }

    /// `variables` are those that the statements leave.
    pub(super) fn parsed(
        mut self,
        parsed: &syntax::Script,
        variables: Variables,
        resumes: bool,
    ) -> Result<()> {
        let Matched { id, steps, removed } =
            self.engine
                .rehearse(self.script, parsed, resumes, self.listener)?;
        self.engine.variables = variables;
        self.introduce(&steps, removed);
        let outcome = self.steps(steps, id.as_ref());
        let wound_up = self.wind_up();
        outcome.and(wound_up)
    }

    fn introduce(&mut self, steps: &[Step<'_>], removed: Option<String>) {
        let applied = steps
            .iter()
            .filter(|step| matches!(step.action, Action::Applied(_)))
            .count();
        if applied > 0 {
            let applied = counted(applied as u64, "statement");
            self.listener.notice(Notice::Note(format!(
                "resuming: passing over {applied} already applied, and counting only this run's records"
            )));
        }
        if let Some(text) = removed {
            self.warn(format!(
                "the script no longer has a statement that was applied, whose effect stays: {text}"
            ));
        }
        let resumed = |number| {
            steps
                .iter()
                .any(|step| matches!(&step.action, Action::Resume(entry) if entry.number == number))
        };
        let unfinished = self
            .engine
            .journal
            .entries()
            .filter(|entry| !entry.is_finished && !resumed(entry.number));
        for load in unfinished.filter_map(|entry| entry.load.as_ref()) {
            if load.fingerprint.is_some()
                && self.engine.session.catalog.source(&load.target).is_some()
            {
                let rows = counted(load.rows, "row");
                self.listener.notice(Notice::Warning(format!(
                    "a load into {} is unfinished, after {rows}",
                    load.target
                )));
            }
        }
    }

    fn steps(&mut self, steps: Vec<Step<'_>>, id: Option<&ScriptId>) -> Result<()> {
        let mut is_settled = false;
        let closes_windows = self.engine.session.settings.closes_windows;
        let last_input = steps.iter().rposition(|step| adds_rows(step.statement));
        self.closes_windows = closes_windows && last_input.is_none();
        for (index, Step { statement, action }) in steps.into_iter().enumerate() {
            self.check_interrupt()?;
            let runs = match &action {
                Action::Applied(entry) => self.appends_again(statement, entry),
                Action::Outlived(_) => false,
                _ => true,
            };
            if runs && !is_settled && !may_end_query(statement) {
                self.settle()?;
            }
            let done = match action {
                Action::Run(inferred) => self.new_statement(statement, inferred, id),
                Action::Resume(entry) => self.resume_load(statement, entry),
                Action::Applied(entry) if runs => self.resume_load(statement, entry),
                Action::Applied(entry) => self.pass_over(statement, &entry),
                Action::Outlived(name) => {
                    self.warn_at(
                        statement.span,
                        &format!("is passed over, as a later statement has dropped {name}"),
                    );
                    Ok(())
                }
            };
            done.map_err(|stop| stop.or_at(statement.span))?;
            if closes_windows && last_input == Some(index) {
                (self.closes_windows, is_settled) = (true, false);
            }
            if runs {
                self.settle()?;
                is_settled = true;
            }
        }
        match (self.engine.follows, is_settled) {
            (true, _) => self.follow(),
            (false, true) => Ok(()),
            (false, false) => self.settle(),
        }
    }

    fn new_statement(
        &mut self,
        statement: &Statement,
        mut inferred: Option<Inferred>,
        id: Option<&ScriptId>,
    ) -> Result<()> {
        let (mut plan, mut looked_up) =
            self.engine
                .session
                .plan(statement, None, &**self.engine.runtime.log())?;
        let mut source = None;
        if let Plan::Infer { path, options } = &plan {
            let place = self.script.place(&path.value);
            let found = match &mut inferred {
                Some(found) => found,
                unknown => {
                    let opened = check::open(&place, path, self.listener)?;
                    let (opened, found) =
                        check::infer(opened, &place, path, options, &self.engine.interrupt)?;
                    source = Some(opened);
                    unknown.insert(found)
                }
            };
            (plan, looked_up) = self.engine.session.plan(
                statement,
                Some(&found.columns),
                &**self.engine.runtime.log(),
            )?;
            plan.new_source()
                .inspect(|source| self.announce_schema(statement, source));
            found
                .warnings
                .iter()
                .for_each(|warning| self.warn(format!("{place}: {warning}")));
        }
        if matches!(
            plan,
            Plan::Pull(_) | Plan::Export { .. } | Plan::Drop { .. } | Plan::Print(_)
        ) {
            self.finish_loads()?;
        }
        match plan {
            Plan::Set { name, value } => Ok(self
                .engine
                .session
                .settings
                .set(&name, value.as_ref())
                .map(drop)?),
            Plan::Nothing if matches!(statement.kind, StatementKind::Define) => Ok(()),
            Plan::Await(awaited) => self.await_resource(&awaited),
            Plan::Push(_)
            | Plan::Pull(_)
            | Plan::Constants { .. }
            | Plan::Inspect(_)
            | Plan::Print(_)
            | Plan::Export { .. } => self.give_results(&plan, statement.span),
            plan => {
                let number = self.engine.journal.next_number();
                let entry = Entry {
                    script: id.cloned(),
                    columns: inferred.map(|inferred| columns_to_sql(&inferred.columns)),
                    ..Entry::new(number, statement, &self.engine.session, looked_up)
                };
                self.apply(plan, entry, source)
            }
        }
    }

    fn give_results(&mut self, plan: &Plan, span: Span) -> Result<()> {
        let line = self.script.line_of(span);
        let name = |verb| format!("{verb} on line {line}");
        match plan {
            Plan::Export {
                rows,
                path,
                options,
            } => self.export(rows, name("COPY"), path, options),
            _ if self.is_output_closed => Ok(()),
            Plan::Push(query) => self.push(query, name("SELECT")),
            Plan::Pull(query) => self.pull(query, name("SELECT")),
            Plan::Constants { columns, row } => self.constants(columns, row),
            Plan::Print(print) => self.print(print),
            Plan::Inspect(inspection) => {
                let answer = self.engine.inspect(inspection, &self.engine.session)?;
                let written = self.listener.answer(&answer);
                self.unless_closed(written).map(drop)
            }
            _ => Ok(()),
        }
    }

    fn appends_again(&self, statement: &Statement, entry: &Entry) -> bool {
        let is_pipe =
            loaded_path(statement).is_some_and(|path| self.script.place(&path.value).is_pipe());
        is_pipe && entry.load.is_some() && self.engine.session.settings.appends_pipes
    }

    fn resume_load(&mut self, statement: &Statement, entry: Entry) -> Result<()> {
        let transfer = resume::plan_load(&self.engine.session, statement, &entry)?;
        let mut state = entry.load.clone().unwrap_or_default();
        if self.appends_again(statement, &entry) {
            state = LoadState {
                earlier_rows: state.earlier_rows + state.rows,
                rows: 0,
                ..state
            };
        } else if state.rows > 0 {
            let (place, rows) = (
                self.script.place(&transfer.path.value),
                counted(state.rows, "row"),
            );
            self.listener.notice(Notice::Note(format!(
                "going on with {place} after its first {rows}"
            )));
        }
        let entry = Entry {
            text: statement.normalised.clone(),
            ..entry
        };
        let load = self.begin_load(transfer, None, entry, state)?;
        self.add_load(load)
    }

    /// Warns of whatever would have made an applied statement do something else today.
    fn pass_over(&mut self, statement: &Statement, entry: &Entry) -> Result<()> {
        let (span, settings) = (statement.span, self.engine.session.settings.clone());
        if matches!(
            statement.kind,
            StatementKind::Create(_) | StatementKind::InsertSelect(_)
        ) && let Some(name) = settings.differs_from(&entry.settings)
        {
            let then = entry.settings.get(name).map_or("not set", String::as_str);
            self.warn_at(
                span,
                &format!("was applied when {name} was {then}, and stays so"),
            );
        }
        if let StatementKind::Create(Create {
            body: CreateBody::Query(query),
            ..
        }) = &statement.kind
            && query
                .window
                .as_ref()
                .is_some_and(|window| window.value.retention_ms.is_none())
            && entry.keeps_windows != settings.planner.keeps_windows
        {
            self.warn_at(
                span,
                if entry.keeps_windows {
                    "was applied without --follow, so it still keeps every window"
                } else {
                    "was applied with --follow, so its windows still expire"
                },
            );
        }
        let (Some(load), Some(path)) = (&entry.load, loaded_path(statement)) else {
            return Ok(());
        };
        let place = self.script.place(&path.value);
        if place.is_pipe() {
            self.warn_at(span, &format!("has loaded {place} before, so it is not read; to add its rows, use --set millbeck.pipe.resume=append"));
        } else if resume::fingerprint(&place).is_ok_and(|now| now != load.fingerprint) {
            self.warn_at(
                span,
                &format!("loaded {place}, which has changed since; it is not loaded again"),
            );
        }
        if load.skipped_rows > 0 {
            self.warn_at(
                span,
                &format!(
                    "skipped {} when it ran",
                    counted(load.skipped_rows, "bad row")
                ),
            );
        }
        Ok(())
    }

    fn announce_schema(&mut self, statement: &Statement, source: &Source) {
        let StatementKind::Create(create) = &statement.kind else {
            return;
        };
        let of_topic = create.properties.iter().filter(|property| {
            let name = property.name.name.as_str();
            name != "KEY" && !FileOptions::NAMES.contains(&name)
        });
        let written = of_topic.map(|property| property.name.span.to(property.value.span));
        let written: Vec<&str> = written
            .map(|span| &self.script.text[span.start..span.end])
            .collect();
        self.listener
            .notice(Notice::Schema(report::declaration(source, &written)));
    }

    fn warn(&mut self, warning: String) {
        self.listener.notice(Notice::Warning(warning));
    }

    fn warn_at(&mut self, span: Span, predicate: &str) {
        self.warn(format!(
            "the statement on line {} {predicate}",
            self.script.line_of(span)
        ));
    }
}

/// Such a statement does not wait for old work, since the query that it ends may be failing.
fn may_end_query(statement: &Statement) -> bool {
    match &statement.kind {
        StatementKind::Create(create) => create.or_replace,
        other => matches!(other, StatementKind::Drop(_) | StatementKind::Control(_)),
    }
}

/// Whether it can give more to read to a query that is running already.
fn adds_rows(statement: &Statement) -> bool {
    use StatementKind::{InsertSelect, InsertValues};
    matches!(statement.kind, InsertValues(_) | InsertSelect(_)) || loaded_path(statement).is_some()
}

fn loaded_path(statement: &Statement) -> Option<&Clause<String>> {
    match &statement.kind {
        StatementKind::Create(Create {
            body: CreateBody::File(path),
            ..
        }) => Some(path),
        StatementKind::Copy(copy) if copy.direction == CopyDirection::From => Some(&copy.path),
        _ => None,
    }
}
