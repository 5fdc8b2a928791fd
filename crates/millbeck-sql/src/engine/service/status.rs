//! What each persistent query is doing.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use millbeck::log::TopicPartition;
use millbeck::{Location, Metrics, State};

use super::Service;
use crate::catalog::Source;
use crate::plan::PersistentQuery;

/// A persistent query on this server.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct QueryStatus {
    /// Its id and its plan.
    pub query: Arc<PersistentQuery>,
    /// The id of its application, and so of its consumer group.
    pub application_id: String,
    /// What it is doing.
    pub phase: Phase,
    /// Whether it was there when the service was opened, and has yet to run.
    pub is_new: bool,
    /// What it has done since it last started.
    pub metrics: Metrics,
    /// Its latest failures, oldest first.
    pub errors: Vec<QueryError>,
    /// How many there have been in all.
    pub failures: u64,
    /// When it is tried again, if it has failed.
    pub retry_at_ms: Option<i64>,
}

/// What a query is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// It is waiting for its partitions.
    Starting,
    /// It is bringing its stores up to date.
    Restoring,
    /// It is reading, or waiting for more to read.
    Running,
    /// `PAUSE` has stopped it.
    Paused,
    /// An error has stopped it for now.
    Failed,
}

/// One failure of a query.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct QueryError {
    /// When it was noticed.
    pub at_ms: i64,
    /// Its cause.
    pub message: String,
}

impl Service {
    /// The persistent queries, oldest first.
    pub fn queries(&self) -> Vec<QueryStatus> {
        let view = self.view();
        let catalog = &view.session.catalog;
        let status = |query: &Arc<PersistentQuery>| {
            let application = view
                .started
                .get(&query.id)
                .map(|started| &started.application);
            let trouble = view.troubles.get(&query.id).cloned().unwrap_or_default();
            let phase = match application.map(|application| application.state()) {
                _ if catalog.is_paused(&query.id) => Phase::Paused,
                _ if trouble.is_waiting() => Phase::Failed,
                Some(State::Failed) => Phase::Failed,
                Some(State::Restoring) => Phase::Restoring,
                Some(State::Running | State::Rebalancing) => Phase::Running,
                _ => Phase::Starting,
            };
            QueryStatus {
                query: Arc::clone(query),
                application_id: catalog.application_id(&query.id),
                phase,
                is_new: trouble.is_new.load(Relaxed),
                metrics: application
                    .map(|application| application.metrics())
                    .unwrap_or_default(),
                errors: trouble.errors,
                failures: trouble.failures,
                retry_at_ms: trouble.retry_at_ms,
            }
        };
        catalog.queries().iter().map(status).collect()
    }

    /// Which servers hold each partition of a query's table. There are none unless it is running.
    pub fn locate(&self, query: &str) -> Vec<Location> {
        let view = self.view();
        let started = view.started.get(query);
        let located = started.and_then(|it| it.table.as_ref()?.locations(&it.application).ok());
        located.unwrap_or_default()
    }

    /// The sum of the ends of a source's partitions. One that cannot be reached counts as empty.
    pub fn records_written(&self, source: &Source) -> u64 {
        let end = |partition| {
            Some(
                self.log()
                    .offsets(&TopicPartition::new(source.topic.as_str(), partition))
                    .ok()?
                    .end,
            )
        };
        let partitions = if self.reaches_log() {
            source.partitions
        } else {
            0
        };
        (0..partitions).map_while(end).sum::<i64>().unsigned_abs()
    }
}
