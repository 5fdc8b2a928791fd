//! Queries that have been built, and are ready to start.

use std::sync::Arc;

use millbeck::{DropReason, Emission, OnError, TestDriver};

use super::processing_log::{self, ProcessingLog};
use super::report::QueryReport;
use super::settings::Settings;
use crate::SqlError;
use crate::build::{self, Built};
use crate::catalog::{Catalog, Source};
use crate::plan::{PersistentQuery, PushQuery, QueryPlan, SideTopics, UntimedWindow};
use crate::syntax::quote_name;

type Result<T> = std::result::Result<T, SqlError>;

pub(super) enum Role {
    Persistent(Basis),
    Push,
    /// Keeps this table in a store for pull queries, since no running query does.
    Materialises(Arc<Source>),
}

/// All of the catalogue that a persistent query's topology depends on.
pub(super) struct Basis {
    query: Arc<PersistentQuery>,
    /// The ids of the queries that write its inputs, for whose time marks it waits.
    writers: Vec<String>,
}

impl Basis {
    fn of(query: &Arc<PersistentQuery>, catalog: &Catalog) -> Self {
        let sources = query.plan.sources();
        let writers = sources.flat_map(|source| catalog.writers(&source.topic));
        Self {
            query: Arc::clone(query),
            writers: writers.map(|writer| writer.id.clone()).collect(),
        }
    }
}

impl Role {
    /// Whether the catalogue still calls for this query as it was built.
    pub(super) fn is_current(&self, catalog: &Catalog) -> bool {
        match self {
            Self::Persistent(Basis { query, writers }) => {
                let now = catalog.query(&query.id);
                now.is_some_and(|now| Arc::ptr_eq(now, query))
                    && !catalog.is_paused(&query.id)
                    && *writers == Basis::of(query, catalog).writers
            }
            Self::Push => true,
            Self::Materialises(table) => {
                let now = catalog.source(&table.name);
                let owner = catalog.owner(&table.name);
                now.is_some_and(|now| Arc::ptr_eq(now, table))
                    && owner.is_none_or(|query| catalog.is_paused(&query.id))
            }
        }
    }
}

pub(super) struct Prepared {
    pub id: String,
    pub role: Role,
    pub built: Built,
    pub settings: millbeck::Settings,
    pub report: QueryReport,
    /// Taken when the user has been warned of it.
    pub untimed: Option<UntimedWindow>,
}

/// What queries are built from, besides their plans.
#[derive(Clone, Copy)]
pub(super) struct Preparer<'a> {
    pub catalog: &'a Catalog,
    pub settings: &'a Settings,
    /// There is none in a rehearsal.
    pub processing_log: Option<&'a Arc<ProcessingLog>>,
}

impl Preparer<'_> {
    pub(super) fn persistent(self, query: &Arc<PersistentQuery>) -> Result<Prepared> {
        let (id, sink) = (&query.id, quote_name(&query.sink.name));
        let name = if query.creates_sink {
            sink
        } else {
            format!("{id} into {sink}")
        };
        let built = if query.writes() {
            build::persistent(query, self.catalog, self.settings.start_at())?
        } else {
            build::materialise(&query.sink, self.catalog)?
        };
        let role = Role::Persistent(Basis::of(query, self.catalog));
        Ok(self.finish(id, role, built, name, &query.plan))
    }

    /// `id` is also the name of the topic that it writes.
    pub(super) fn push(self, query: &PushQuery, id: &str, name: String) -> Result<Prepared> {
        let built = build::push(query, id, self.catalog, self.settings.start_at())?;
        Ok(self.finish(id, Role::Push, built, name, &query.plan))
    }

    pub(super) fn materialiser(self, table: &Arc<Source>, id: &str) -> Result<Prepared> {
        let (role, built) = (
            Role::Materialises(Arc::clone(table)),
            build::materialise(table, self.catalog)?,
        );
        let plan = QueryPlan::whole(table);
        Ok(self.finish(id, role, built, quote_name(&table.name), &plan))
    }

    fn finish(
        self,
        id: &str,
        role: Role,
        built: Built,
        name: String,
        plan: &QueryPlan,
    ) -> Prepared {
        let emission = match role {
            Role::Push => Emission::EveryUpdate,
            _ => Emission::Coalesced,
        };
        // A query that reads the log would otherwise feed on its own failures for ever.
        let log = self.processing_log;
        let log = log.filter(|_| !self.catalog.feeds(processing_log::TOPIC, plan));
        if let Some(log) = log.cloned() {
            let id = id.to_owned();
            built
                .errors
                .watch(move |cause| log.failed_expression(&id, cause));
        }
        let application_id = match role {
            Role::Persistent(_) => self.catalog.application_id(id),
            _ => id.to_owned(),
        };
        let mut settings = self.settings.application(&application_id, emission);
        let mut dead_letters = None;
        if let Role::Persistent(Basis { query, .. }) = &role {
            dead_letters = query
                .side_topics
                .dead_letters
                .as_deref()
                .map(OnError::dead_letter);
            settings = with_side_topics(settings, &query.side_topics);
        }
        Prepared {
            id: id.to_owned(),
            role,
            built,
            settings: settings.on_decoding_error(self.decoding_policy(
                id,
                log.cloned(),
                dead_letters,
            )),
            report: QueryReport::new(name, plan, self.catalog),
            untimed: plan.untimed_window.clone(),
        }
    }

    fn decoding_policy(
        self,
        id: &str,
        log: Option<Arc<ProcessingLog>>,
        dead_letters: Option<OnError>,
    ) -> OnError {
        let (id, choices) = (id.to_owned(), self.settings.failures);
        OnError::ask(move |failure| {
            if let Some(log) = &log {
                log.undecodable(&id, failure, choices.logs_records);
            }
            let stops = match failure.reason {
                DropReason::BadTimestamp => choices.stops_at_bad_time,
                _ => choices.stops_at_undecodable,
            };
            let otherwise = if stops { OnError::Fail } else { OnError::Skip };
            dead_letters.clone().unwrap_or(otherwise)
        })
    }
}

fn with_side_topics(mut settings: millbeck::Settings, topics: &SideTopics) -> millbeck::Settings {
    if let Some(topic) = &topics.late {
        settings = settings.late_topic(topic);
    }
    if let Some(topic) = &topics.dead_letters {
        settings = settings
            .on_processing_error(OnError::dead_letter(topic))
            .on_producing_error(OnError::dead_letter(topic));
    }
    // A query's shuffled rows are in a layout that nobody else can read.
    settings.keep_originals(topics.names().next().is_some())
}

impl Prepared {
    pub(super) fn test_driver(self) -> Result<TestDriver> {
        let options = TestDriver::options(&self.built.topology).settings(self.settings);
        options.start().map_err(SqlError::runtime)
    }
}
