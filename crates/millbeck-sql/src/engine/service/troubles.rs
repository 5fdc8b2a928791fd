//! Notices queries that have failed, and starts them again after longer and longer pauses.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use millbeck::State;
use millbeck::log::{Clock, SystemClock};

use super::keeper::Keeper;
use super::status::QueryError;
use crate::plan::PersistentQuery;

const KEPT_ERRORS: usize = 10;

/// What has gone wrong with a query, in this process.
#[derive(Clone, Default)]
pub(super) struct Trouble {
    pub errors: Vec<QueryError>,
    pub failures: u64,
    pub retry_at_ms: Option<i64>,
    /// Set while it has yet to run for the first time since the service was opened.
    pub is_new: Arc<AtomicBool>,
    pause_ms: i64,
    restarted_ms: i64,
}

impl Trouble {
    pub(super) fn is_waiting(&self) -> bool {
        self.retry_at_ms.is_some()
    }
}

impl Keeper {
    /// Makes the queries that run those that should.
    pub(super) fn tend(&mut self) {
        let (catalog, now_ms) = (&self.engine.session.catalog, SystemClock.now_ms());
        self.troubles.retain(|id, _| catalog.query(id).is_some());
        let wanted = catalog
            .queries()
            .iter()
            .filter(|query| !catalog.is_paused(&query.id) && !self.is_terminated);
        for query in wanted.cloned().collect::<Vec<_>>() {
            self.tend_one(&query, now_ms);
        }
        self.engine.queries.forget_reports();
    }

    fn tend_one(&mut self, query: &Arc<PersistentQuery>, now_ms: i64) {
        let mut trouble = self.troubles.get_mut(&query.id);
        match trouble.as_mut().filter(|trouble| trouble.is_waiting()) {
            Some(trouble) if trouble.retry_at_ms > Some(now_ms) => return,
            Some(trouble) => {
                (trouble.retry_at_ms, trouble.restarted_ms) = (None, now_ms);
                self.set_aside(&query.id);
            }
            None => {}
        }
        let failure = match self.engine.queries.application(&query.id) {
            Some(application) => {
                if let Some(trouble) = self
                    .troubles
                    .get(&query.id)
                    .filter(|_| application.state() == State::Running)
                {
                    trouble.is_new.store(false, Relaxed);
                }
                application.check().err().map(|error| match error {
                    millbeck::Error::Stopped { cause, .. } => cause.to_string(),
                    other => other.to_string(),
                })
            }
            None => {
                self.has_news = true;
                let started = self
                    .engine
                    .queries
                    .start_if_missing(query, &self.engine.session);
                started.err().map(|error| error.to_string())
            }
        };
        if let Some(message) = failure {
            self.note_failure(&query.id, message, now_ms);
        }
    }

    fn note_failure(&mut self, id: &str, message: String, now_ms: i64) {
        let serving = self.engine.session.settings_of(id).serving;
        let (first_ms, longest_ms) = (serving.first_retry_ms, serving.longest_retry_ms);
        let trouble = self.troubles.entry(id.to_owned()).or_default();
        let has_recovered = now_ms - trouble.restarted_ms > longest_ms;
        trouble.pause_ms = if has_recovered {
            first_ms
        } else {
            (trouble.pause_ms * 2).max(first_ms).min(longest_ms)
        };
        tracing::error!(
            query = id,
            error = message,
            retry_in_ms = trouble.pause_ms,
            "a query has failed"
        );
        trouble.retry_at_ms = Some(now_ms + trouble.pause_ms);
        trouble.failures += 1;
        trouble.is_new.store(false, Relaxed);
        trouble
            .errors
            .drain(..trouble.errors.len().saturating_sub(KEPT_ERRORS - 1));
        trouble.errors.push(QueryError {
            at_ms: now_ms,
            message,
        });
        self.has_news = true;
    }

    /// Closes a query whose failure has been noted.
    pub(super) fn set_aside(&mut self, id: &str) {
        if let Err(error) = self.engine.queries.stop(id) {
            tracing::debug!(query = id, %error, "closed a failed query");
        }
    }

    pub(super) fn forget_trouble(&mut self, id: &str) {
        if let Some(trouble) = self
            .troubles
            .get_mut(id)
            .filter(|trouble| trouble.is_waiting())
        {
            (trouble.retry_at_ms, trouble.pause_ms) = (Some(0), 0);
        }
    }

    /// Marks the queries that were there at the start, for whose state readiness waits.
    pub(super) fn note_start(&mut self) {
        for query in self.engine.session.catalog.queries() {
            let trouble = self.troubles.entry(query.id.clone()).or_default();
            trouble.is_new.store(!trouble.is_waiting(), Relaxed);
        }
    }
}
