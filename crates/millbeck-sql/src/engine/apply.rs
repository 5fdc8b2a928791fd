//! The statements that have an effect, and bringing those effects back after a restart.

use std::sync::Arc;

use millbeck::log::{Clock, SystemClock};
use millbeck::{Producer, Runtime};
use millbeck_formats::files;

use super::journal::{self, Entry, Journal, LoadState};
use super::load::Load;
use super::queries::{Prepared, Queries};
use super::records::{Records, RowEncoder};
use super::run::Run;
use super::session::{self, Session};
use super::{Notice, Result, check, resume, topics};
use crate::SqlError;
use crate::catalog::Source;
use crate::plan::{InsertedRow, PersistentQuery, Plan, Transfer};
use crate::syntax::ast::{SourceKind, StatementKind};
use crate::syntax::quote_name;

/// Rebuilds the catalogue from the journal, and finishes a drop that a crash cut short.
pub(super) fn replay(
    journal: &mut Journal,
    session: &mut Session,
    queries: &mut Queries,
    runtime: &Runtime,
) -> Result<(), SqlError> {
    for entry in journal.entries().cloned().collect::<Vec<_>>() {
        let refuse = |errors: Vec<SqlError>| {
            let causes: Vec<String> = errors.iter().map(SqlError::to_string).collect();
            SqlError::runtime(format_args!(
                "cannot restore the statement {}: {}",
                entry.text,
                causes.join("; ")
            ))
        };
        let statement = session::parse_stored(&entry.text).map_err(refuse)?;
        if matches!(
            statement.kind,
            StatementKind::InsertValues(_) | StatementKind::Copy(_)
        ) {
            continue;
        }
        let (plan, settings) = session.plan_again(&statement, &entry).map_err(refuse)?;
        match &plan {
            Plan::Start(query) => {
                queries.start_later(Prepared::persistent(query, &session.catalog, &settings)?)
            }
            Plan::Drop {
                query: Some(query), ..
            } => queries.end(&query.id)?,
            _ => {}
        }
        finish_drop(&plan, entry, journal, runtime)?;
        session.catalog.apply(&plan);
    }
    Ok(())
}

/// Deletes what an unfinished drop is to delete. This can be repeated.
fn finish_drop(
    plan: &Plan,
    entry: Entry,
    journal: &mut Journal,
    runtime: &Runtime,
) -> Result<(), SqlError> {
    let (
        Plan::Drop {
            source,
            query,
            delete_topic,
        },
        false,
    ) = (plan, entry.is_finished)
    else {
        return Ok(());
    };
    if let Some(query) = query {
        runtime
            .delete_application(&query.id)
            .map_err(SqlError::runtime)?;
    }
    if *delete_topic {
        runtime
            .delete_topic(&source.topic)
            .map_err(SqlError::runtime)?;
    }
    journal.write(&Entry {
        is_finished: true,
        ..entry
    })
}

impl Run<'_> {
    /// Carries out a plan that belongs in the journal. `source` is its file, if that is open.
    pub(super) fn apply(
        &mut self,
        plan: Plan,
        entry: Entry,
        source: Option<files::Source>,
    ) -> Result<()> {
        let engine = &mut *self.engine;
        // The topic comes before the entry: an empty topic does no harm, and is used next time.
        let made_topic = match plan.new_source() {
            Some(source) => {
                topics::ensure(&**engine.runtime.log(), source, &engine.session.settings)?
            }
            None => false,
        };
        // A plain declaration is there to read what its topic holds. The others mean to fill theirs.
        if let (Plan::Start(_) | Plan::DeclareAndLoad(_), Some(source)) = (&plan, plan.new_source())
            && topics::has_records(&**engine.runtime.log(), source)?
        {
            self.listener.notice(Notice::Warning(format!(
                "the topic {} already has records, which {} will have too; DROP keeps them unless it says DELETE TOPIC",
                source.topic,
                quote_name(&source.name)
            )));
        }
        let mut catalog = engine.session.catalog.clone();
        catalog.apply(&plan);
        match plan {
            Plan::Start(query) => self.start(&query, &entry, made_topic)?,
            Plan::Insert { target, rows } => self.insert(&target, &rows, &entry)?,
            Plan::Drop { .. } => return self.drop_source(&plan, entry),
            Plan::Load(transfer) | Plan::DeclareAndLoad(transfer) => {
                let state = LoadState {
                    target: transfer.source.name.clone(),
                    started_ms: SystemClock.now_ms(),
                    ..LoadState::default()
                };
                let mut load = self.begin_load(transfer, source, entry, state)?;
                load.made_topic = made_topic;
                self.engine.session.catalog = catalog;
                return self.add_load(load);
            }
            _ => engine.journal.write(&entry)?,
        }
        self.engine.session.catalog = catalog;
        Ok(())
    }

    fn start(&mut self, query: &PersistentQuery, entry: &Entry, made_topic: bool) -> Result<()> {
        let engine = &mut *self.engine;
        let prepared =
            Prepared::persistent(query, &engine.session.catalog, &engine.session.settings)?;
        // The entry comes before the start, or another statement could inherit this one's state.
        engine.journal.write(entry)?;
        let started = engine.queries.start(prepared);
        if started.is_err() {
            engine.runtime.delete_application(&query.id)?;
            engine.journal.retract(entry.number)?;
            if made_topic {
                engine.runtime.delete_topic(&query.sink.topic)?;
            }
        }
        Ok(started?)
    }

    fn insert(&mut self, target: &Arc<Source>, rows: &[InsertedRow], entry: &Entry) -> Result<()> {
        let (encoder, mut records) = (RowEncoder::new(target)?, Records::default());
        for row in rows {
            encoder
                .encode(&row.values, row.time_ms, &mut records)
                .map_err(SqlError::runtime)?;
        }
        let mut producer = Producer::new(self.engine.runtime.log(), "_millbeck-insert")?;
        producer.resume_after(entry.number.cast_unsigned());
        records.send(&mut producer, &target.topic, SystemClock.now_ms())?;
        journal::stage(&mut producer, entry)?;
        producer.commit()?;
        self.engine.journal.note(entry);
        Ok(())
    }

    fn drop_source(&mut self, plan: &Plan, entry: Entry) -> Result<()> {
        let Plan::Drop { source, query, .. } = plan else {
            return Ok(());
        };
        self.end_pushes_over(&source.name)?;
        let engine = &mut *self.engine;
        let entry = Entry {
            is_finished: false,
            ..entry
        };
        engine.journal.write(&entry)?;
        engine.session.catalog.apply(plan);
        let ids = query
            .iter()
            .map(|query| query.id.clone())
            .chain(engine.queries.materialiser(&source.name));
        for id in ids {
            // Dropping a query is the way to be rid of one that fails.
            if let Err(error) = engine.queries.end(&id) {
                self.listener.notice(Notice::Warning(error.to_string()));
            }
        }
        Ok(finish_drop(
            plan,
            entry,
            &mut engine.journal,
            &engine.runtime,
        )?)
    }

    pub(super) fn begin_load(
        &mut self,
        transfer: Transfer,
        source: Option<files::Source>,
        entry: Entry,
        mut state: LoadState,
    ) -> Result<Load> {
        let place = self.script.place(&transfer.path.value);
        let source =
            source.map_or_else(|| check::open(&place, &transfer.path, self.listener), Ok)?;
        state.fingerprint = resume::fingerprint(&place)
            .map_err(|error| place.cannot_read(error, transfer.path.span))?;
        state.has_failed = false;
        if transfer.source.kind == SourceKind::Stream && transfer.source.time_column.is_none() {
            self.untimed_streams.push(transfer.source.name.clone());
        }
        Ok(Load::begin(
            self.engine,
            transfer,
            (place, source),
            entry,
            state,
        )?)
    }

    /// Takes back the last statement, if it is a load that has failed before its first commit, so
    /// that the user is free to change it.
    pub(super) fn retract_if_empty(&mut self, load: &Load) -> Result<()> {
        let engine = &mut *self.engine;
        let last = engine
            .journal
            .entries()
            .next_back()
            .filter(|last| last.number == load.number());
        let Some(is_declaration) = last
            .filter(|_| load.has_loaded_nothing())
            .map(|last| last.columns.is_some())
        else {
            return Ok(());
        };
        engine.journal.retract(load.number())?;
        let source = Arc::clone(&load.transfer.source);
        if load.made_topic {
            engine.runtime.delete_topic(&source.topic)?;
        }
        if is_declaration {
            engine.session.catalog.apply(&Plan::Drop {
                source,
                query: None,
                delete_topic: false,
            });
        }
        Ok(())
    }
}
