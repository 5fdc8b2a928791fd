//! Changes the catalogue, follows other servers' changes, and keeps the queries running.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use millbeck::Application;

use super::Result;
use super::change::Change;
use super::troubles::Trouble;
use crate::SqlError;
use crate::build::StoredTable;
use crate::engine::journal::{Entry, text_of};
use crate::engine::session::Session;
use crate::engine::settings::Settings;
use crate::engine::{Engine, EngineOptions, Listener, Notice};
use crate::plan::Plan;
use crate::syntax::ast::Statement;

/// A server that is fenced as it writes has lost a race, and plans again on the winner's catalogue.
const ATTEMPTS: u32 = 5;
/// For other servers to stop a query, before its topics can be deleted.
const DELETION_TIMEOUT: Duration = Duration::from_secs(15);
const SILENCE: Duration = Duration::from_secs(5);

/// What the keeper last published.
pub(super) struct View {
    pub session: Session,
    /// By the query's id, as are `troubles`.
    pub started: BTreeMap<String, Started>,
    pub troubles: BTreeMap<String, Trouble>,
    pub changes: BTreeMap<String, Change>,
    pub last_number: i64,
    pub faults: Vec<String>,
    pub reaches_log: bool,
    pub is_terminated: bool,
}

pub(super) struct Started {
    pub application: Arc<Application>,
    pub table: Option<StoredTable>,
}

pub(super) struct Keeper {
    pub engine: Engine,
    pub has_news: bool,
    pub is_terminated: bool,
    /// The session before any statement.
    blank: Session,
    /// The numbers and texts of the entries that the session reflects.
    applied: Vec<(i64, String)>,
    /// An entry whose deletions may still be to do.
    deleting: Option<(i64, Plan)>,
    pub(super) troubles: BTreeMap<String, Trouble>,
    changes: BTreeMap<String, Change>,
    faults: Vec<String>,
    last_heard: Instant,
    reaches_log: bool,
}

impl Keeper {
    pub(super) fn open(options: &EngineOptions) -> Result<Self> {
        let engine = Engine::open_unread(options)?;
        let mut keeper = Self {
            blank: engine.session.clone(),
            engine,
            has_news: false,
            is_terminated: false,
            applied: Vec::new(),
            deleting: None,
            troubles: BTreeMap::new(),
            changes: BTreeMap::new(),
            faults: Vec::new(),
            last_heard: Instant::now(),
            reaches_log: true,
        };
        keeper.replay();
        if let Err(error) = keeper.finish_deleting(Duration::ZERO) {
            tracing::warn!(%error, "a deletion is unfinished; the next statement tries it again");
        }
        keeper.tend();
        keeper.note_start();
        Ok(keeper)
    }

    pub(super) fn view(&self) -> Arc<View> {
        let Engine {
            session,
            queries,
            journal,
            ..
        } = &self.engine;
        let started = session.catalog.queries().iter().filter_map(|query| {
            let (application, table) = queries.shared(&query.id)?;
            Some((query.id.clone(), Started { application, table }))
        });
        Arc::new(View {
            session: session.clone(),
            started: started.collect(),
            troubles: self.troubles.clone(),
            changes: self.changes.clone(),
            last_number: journal.next_number() - 1,
            faults: [journal.faults(), self.faults.clone()].concat(),
            reaches_log: self.reaches_log,
            is_terminated: self.is_terminated,
        })
    }

    /// Takes in what other servers have written, as far as it has arrived.
    pub(super) fn follow(&mut self) {
        let log = Arc::clone(self.engine.runtime.log());
        if !log.is_remote() || self.is_terminated {
            return;
        }
        match self.engine.journal.follow() {
            Ok(followed) => {
                if followed.is_caught_up {
                    self.last_heard = Instant::now();
                }
                if followed.has_news {
                    self.replay();
                }
            }
            Err(_)
                if log
                    .topic(self.engine.journal.topic())
                    .is_ok_and(|topic| topic.is_none()) =>
            {
                (self.is_terminated, self.has_news) = (true, true);
            }
            Err(error) => {
                self.note_fault(format!("other servers' statements cannot be read: {error}"))
            }
        }
        let reaches_log = self.last_heard.elapsed() < SILENCE;
        self.has_news |= std::mem::replace(&mut self.reaches_log, reaches_log) != reaches_log;
    }

    /// Brings the session up to the journal, passing over entries that cannot be planned.
    fn replay(&mut self) {
        let entries: Vec<Entry> = self.engine.journal.entries().cloned().collect();
        let mut known = entries.iter().map(|entry| (entry.number, &entry.text));
        if !self
            .applied
            .iter()
            .all(|(number, text)| known.next() == Some((*number, text)))
        {
            // An entry has been taken back.
            (self.engine.session, self.deleting) = (self.blank.clone(), None);
            (self.applied, self.changes, self.faults) = Default::default();
        }
        let mut ended = Vec::new();
        for entry in &entries[self.applied.len()..] {
            match self.engine.replay_entry(entry) {
                Ok(Some((statement, plan))) => {
                    ended.extend(plan.ended_queries().iter().map(|query| query.id.clone()));
                    self.note_applied(&statement, plan, entry.number);
                }
                Ok(None) => {}
                Err(error) => self.note_fault(format!("entry {}: {error}", entry.number)),
            }
            self.applied.push((entry.number, entry.text.clone()));
        }
        let Engine {
            session,
            queries,
            runtime,
            ..
        } = &mut self.engine;
        for error in queries.stop_stale(&session.catalog) {
            tracing::warn!(%error, "a query that has been ended had failed");
        }
        for id in ended
            .iter()
            .filter(|id| session.catalog.query(id).is_none())
        {
            if let Err(error) = runtime.clean_up(&session.catalog.application_id(id)) {
                tracing::warn!(query = id, %error, "could not delete an ended query's state");
            }
        }
        self.has_news = true;
    }

    fn note_fault(&mut self, fault: String) {
        if !self.faults.contains(&fault) {
            tracing::error!(fault, "the catalogue is not whole");
            self.faults.push(fault);
            self.has_news = true;
        }
    }

    fn note_applied(&mut self, statement: &Statement, plan: Plan, number: i64) -> Change {
        let change = Change::of(statement, &plan, number);
        self.changes.insert(change.id.clone(), change.clone());
        // A query that has been replaced or resumed is tried at once.
        match &plan {
            Plan::Start(query) => self.forget_trouble(&query.id),
            Plan::Control { queries, .. } => queries
                .iter()
                .for_each(|query| self.forget_trouble(&query.id)),
            _ => {}
        }
        self.deleting = Some((number, plan));
        change
    }

    /// Plans and applies a statement, as the only writer of the journal.
    pub(super) fn change(
        &mut self,
        statement: &Statement,
        settings: &Settings,
        before_applying: &dyn Fn(&Plan),
        listener: &mut dyn Listener,
    ) -> Result<Option<Change>, Vec<SqlError>> {
        let (mut attempt, mut in_doubt) = (1, None);
        loop {
            match self.attempt(
                statement,
                settings,
                before_applying,
                &mut in_doubt,
                listener,
            ) {
                Err(_) if self.engine.journal.has_lost_writer() && attempt < ATTEMPTS => {
                    std::thread::sleep(Duration::from_millis(fastrand::u64(..50 << attempt)));
                    attempt += 1;
                }
                outcome => return outcome,
            }
        }
    }

    fn attempt(
        &mut self,
        statement: &Statement,
        settings: &Settings,
        before_applying: &dyn Fn(&Plan),
        in_doubt: &mut Option<i64>,
        listener: &mut dyn Listener,
    ) -> Result<Option<Change>, Vec<SqlError>> {
        self.take_over()?;
        // A write that seemed to fail may have landed, and must not be made twice.
        if let Some(number) =
            in_doubt.filter(|number| self.applied.contains(&(*number, text_of(statement))))
        {
            return Ok(self
                .changes
                .values()
                .find(|change| change.number == number)
                .cloned());
        }
        self.finish_deleting(DELETION_TIMEOUT)?;
        self.has_news = true;
        let mut session = self.engine.session.clone();
        session.settings = settings.clone();
        let (plan, found) = session.plan(statement, None, &**self.engine.runtime.log())?;
        if matches!(plan, Plan::Nothing) {
            return Ok(None);
        }
        before_applying(&plan);
        let mut entry = Entry::new(
            self.engine.journal.next_number(),
            statement,
            &session,
            found,
        );
        entry.settings = settings.without_those_of_process();
        let (number, own) = (
            entry.number,
            std::mem::replace(&mut self.engine.session, session).settings,
        );
        *in_doubt = Some(number);
        let applied = self.engine.apply(&plan, entry, listener);
        self.engine.session.settings = own;
        // Once its entry is written, all that can still fail is a deletion.
        if self.engine.journal.next_number() == number {
            applied?;
        }
        self.applied.push((number, text_of(statement)));
        let change = self.note_applied(statement, plan, number);
        if let Err(error) = self.finish_deleting(DELETION_TIMEOUT) {
            listener.notice(Notice::Warning(format!(
                "its topics have yet to be deleted: {error}"
            )));
        }
        Ok(Some(change))
    }

    /// Takes in all that other servers have written.
    pub(super) fn catch_up(&mut self) -> Result<()> {
        self.engine.journal.read_all(self.engine.runtime.log())?;
        self.replay();
        Ok(())
    }

    /// Fences other servers' writes, and takes in all that they have written.
    fn take_over(&mut self) -> Result<()> {
        let log = Arc::clone(self.engine.runtime.log());
        if log.is_remote() || self.engine.journal.has_lost_writer() {
            self.engine.journal.take_over(&log)?;
            self.replay();
        }
        Ok(())
    }

    /// This comes before any later entry, which could make a topic of the same name.
    fn finish_deleting(&mut self, timeout: Duration) -> Result<()> {
        let Some((number, plan)) = &self.deleting else {
            return Ok(());
        };
        let is_left =
            |entry: &&Entry| entry.number == *number && !entry.is_finished && entry.load.is_none();
        let (entry, start) = (
            self.engine.journal.entries().rfind(is_left).cloned(),
            Instant::now(),
        );
        while let Some(Err(error)) = entry
            .clone()
            .map(|entry| self.engine.finish_deleting(plan, entry))
        {
            if start.elapsed() >= timeout || self.engine.journal.has_lost_writer() {
                return Err(error);
            }
            std::thread::sleep(super::ROUND);
        }
        self.deleting = None;
        Ok(())
    }

    pub(super) fn stop(&mut self) -> Result<()> {
        // A failure that has been reported is not one of stopping.
        let failed: Vec<String> = self
            .troubles
            .iter()
            .filter(|(_, it)| it.is_waiting())
            .map(|(id, _)| id.clone())
            .collect();
        failed.iter().for_each(|id| self.set_aside(id));
        self.engine.stop()
    }
}
