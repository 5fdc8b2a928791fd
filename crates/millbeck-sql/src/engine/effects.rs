//! Carries out one planned statement, and brings such effects back after a restart.
//!
//! Nothing here knows of scripts or files.

use std::sync::Arc;

use millbeck::log::{Clock, SystemClock};

use super::journal::Entry;
use super::records::{Records, RowEncoder};
use super::{Engine, Listener, Notice, schemas, session, topics};
use crate::SqlError;
use crate::catalog::Source;
use crate::plan::{InsertedRow, PersistentQuery, Plan};
use crate::syntax::ast::{SourceKind, Statement, StatementKind};
use crate::syntax::quote_name;

type Result<T> = std::result::Result<T, SqlError>;

impl Engine {
    /// Rebuilds the catalogue from the journal, and finishes deletions that a crash cut short.
    pub(super) fn replay(&mut self) -> Result<()> {
        if let Some(fault) = self.journal.faults().first() {
            return Err(SqlError::runtime(fault));
        }
        for entry in self.journal.entries().cloned().collect::<Vec<_>>() {
            if let Some((_, plan)) = self.replay_entry(&entry)?
                && !entry.is_finished
                && deletes(&plan)
            {
                self.finish_deleting(&plan, entry)?;
            }
        }
        Ok(())
    }

    /// Makes an entry's change to the catalogue, unless it only added rows.
    pub(super) fn replay_entry(&mut self, entry: &Entry) -> Result<Option<(Statement, Plan)>> {
        // A query keeps its id, and so its state, even if an entry before it has been passed over.
        self.session.catalog.count_queries_from(entry.query_number);
        let planned = session::parse_stored(&entry.text, self.session.catalog.aliases()).and_then(
            |statement| {
                if let StatementKind::InsertValues(_) | StatementKind::Copy(_) = statement.kind {
                    return Ok(None);
                }
                Ok(Some((
                    self.session.plan_again(&statement, entry)?,
                    statement,
                )))
            },
        );
        let planned = planned.map_err(|errors| {
            self.session
                .catalog
                .count_queries_from(entry.query_number + 1);
            let causes: Vec<String> = errors.iter().map(SqlError::to_string).collect();
            let (text, causes) = (&entry.text, causes.join("; "));
            SqlError::runtime(format_args!(
                "cannot restore the statement {text}: {causes}"
            ))
        });
        let Some(((plan, settings), statement)) = planned? else {
            return Ok(None);
        };
        for (subject, schema) in &entry.written_schemas {
            self.catalog().schemas().remember(subject, schema);
        }
        self.session.apply_under(&plan, &entry.text, settings);
        Ok(Some((statement, plan)))
    }

    /// Carries out a plan that belongs in the journal and loads no file.
    pub(super) fn apply(
        &mut self,
        plan: &Plan,
        mut entry: Entry,
        listener: &mut dyn Listener,
    ) -> Result<()> {
        if let Plan::Insert { target, rows } = plan {
            return self.insert(target, rows, &entry, listener);
        }
        entry.written_schemas = schemas::apply(self.catalog().schemas(), plan)?;
        let made_topic = self.make_topic(plan, listener)?;
        let before = self.session.clone();
        entry.is_finished = !deletes(plan);
        // The entry comes before a start, or another statement could inherit the query's state.
        self.journal.write(&entry)?;
        self.session.apply(plan, &entry.text);
        // Ending or replacing a query is the way to be rid of one that fails.
        for failure in self.queries.stop_stale(&self.session.catalog) {
            listener.notice(Notice::Warning(failure.to_string()));
        }
        if let Plan::Start(query) = plan
            && let Err(error) = self.queries.start_if_missing(query, &self.session)
        {
            self.session = before;
            self.take_back_start(query, &entry, made_topic)?;
            return Err(error);
        }
        if entry.is_finished {
            Ok(())
        } else {
            self.finish_deleting(plan, entry)
        }
    }

    /// Makes the topic of a plan's new source, and says whether it had to.
    ///
    /// This comes before the entry: an empty topic does no harm, and is used next time.
    pub(super) fn make_topic(&self, plan: &Plan, listener: &mut dyn Listener) -> Result<bool> {
        let (Some(source), log) = (plan.new_source(), &**self.runtime.log()) else {
            return Ok(false);
        };
        let made_topic = topics::ensure(log, plan, &self.session)?;
        // A plain declaration is there to read what its topic holds. The others mean to fill theirs.
        let is_new = self.session.catalog.source(&source.name).is_none();
        let fills = !matches!(plan, Plan::Declare(_)) && !source.read_only;
        if is_new && fills && topics::has_records(log, &source.topic).map_err(SqlError::runtime)? {
            listener.notice(Notice::Warning(format!(
                "the topic {} already has records, which {} will have too; DROP keeps them unless it says DELETE TOPIC",
                source.topic,
                quote_name(&source.name)
            )));
        }
        Ok(made_topic)
    }

    fn take_back_start(
        &mut self,
        query: &PersistentQuery,
        entry: &Entry,
        made_topic: bool,
    ) -> Result<()> {
        // A query that it was to replace goes on with its state.
        if self.session.catalog.query(&query.id).is_none() {
            self.runtime
                .delete_application(&self.session.catalog.application_id(&query.id))
                .map_err(SqlError::runtime)?;
        }
        self.journal.retract(entry.number)?;
        if made_topic {
            self.runtime
                .delete_topic(&query.sink.topic)
                .map_err(SqlError::runtime)?;
        }
        Ok(())
    }

    /// This can be repeated.
    pub(super) fn finish_deleting(&mut self, plan: &Plan, entry: Entry) -> Result<()> {
        for query in plan.ended_queries() {
            self.runtime
                .delete_application(&self.session.catalog.application_id(&query.id))
                .map_err(SqlError::runtime)?;
        }
        if let Plan::Drop {
            source,
            delete_topic: true,
            ..
        } = plan
        {
            self.runtime
                .delete_topic(&source.topic)
                .map_err(SqlError::runtime)?;
        }
        self.journal.write(&Entry {
            is_finished: true,
            ..entry
        })
    }

    fn insert(
        &mut self,
        target: &Arc<Source>,
        rows: &[InsertedRow],
        entry: &Entry,
        listener: &mut dyn Listener,
    ) -> Result<()> {
        let creator = self.session.catalog.creator(&target.name);
        if let Some(query) = creator.filter(|_| target.kind == SourceKind::Table) {
            listener.notice(Notice::Warning(format!(
                "pull queries on {} will not see these rows, as they read the state of {}",
                quote_name(&target.name),
                query.id
            )));
        }
        let records: Records =
            RowEncoder::new(target, self.catalog().schemas())?.encode_inserted(rows)?;
        let producer = self.journal.producer(self.runtime.log(), "insert");
        let mut producer = producer.map_err(SqlError::runtime)?;
        producer.resume_after(entry.number.cast_unsigned());
        let sent = records.send(&mut producer, &target.topic, SystemClock.now_ms());
        sent.map_err(SqlError::runtime)?;
        self.journal.stager().stage(&mut producer, entry)?;
        producer.commit().map_err(SqlError::runtime)?;
        self.journal.note(entry);
        Ok(())
    }
}

/// Whether it has work to do after its entry is written.
fn deletes(plan: &Plan) -> bool {
    !plan.ended_queries().is_empty()
        || matches!(
            plan,
            Plan::Drop {
                delete_topic: true,
                ..
            }
        )
}
