//! The streams, tables and types that exist, and the queries that write them.

mod definition;
mod header;
mod lifetime;
mod source;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use definition::DeclaredColumn;
pub use header::HeaderColumn;
pub use lifetime::Lifetime;
pub use millbeck_formats::RecordPart;
use millbeck_formats::Schemas;
pub use source::{Column, KeyWindow, Source, TimeColumn};

use crate::SqlError;
use crate::plan::{PersistentQuery, Plan, QueryPlan};
use crate::syntax::ast::{ControlAction, Ident};
use crate::syntax::{Aliases, quote_name};

/// What the statements so far have made. A clone shares the sources and queries, so a script can
/// be checked against a scratch copy.
#[derive(Debug, Clone, Default)]
pub struct Catalog {
    /// Its `ksql.service.id`, which tells it from other catalogues on the same log.
    pub(crate) service: Option<Arc<str>>,
    sources: BTreeMap<String, Arc<Source>>,
    queries: Vec<Arc<PersistentQuery>>,
    aliases: Aliases,
    schemas: Schemas,
    paused: BTreeSet<String>,
    /// The statements that made each source, by its name, and each query, by its id.
    source_texts: BTreeMap<String, Arc<str>>,
    query_texts: BTreeMap<String, Arc<str>>,
    /// Counts dropped queries too, so that no id is used twice.
    queries_started: u64,
}

impl Catalog {
    /// The same catalogue, for records whose schemas are in this registry.
    #[must_use]
    pub(crate) fn with_schemas(self, schemas: Schemas) -> Self {
        Self { schemas, ..self }
    }

    /// The registry of its records' schemas. Queries are built with it, and never planned with it.
    pub(crate) fn schemas(&self) -> &Schemas {
        &self.schemas
    }

    /// The id of a persistent query's application, and so of its consumer group.
    pub(crate) fn application_id(&self, query_id: &str) -> String {
        match &self.service {
            Some(service) => format!("{service}-{query_id}"),
            None => query_id.to_owned(),
        }
    }

    /// The stream or table of exactly this name.
    pub fn source(&self, name: &str) -> Option<&Arc<Source>> {
        self.sources.get(name)
    }

    /// All streams and tables, by name.
    pub fn sources(&self) -> impl Iterator<Item = &Arc<Source>> {
        self.sources.values()
    }

    /// The persistent queries, oldest first.
    pub fn queries(&self) -> &[Arc<PersistentQuery>] {
        &self.queries
    }

    /// The persistent query of exactly this id.
    pub(crate) fn query(&self, id: &str) -> Option<&Arc<PersistentQuery>> {
        self.queries.iter().find(|query| query.id == id)
    }

    /// Whether `PAUSE` has stopped this query.
    pub(crate) fn is_paused(&self, id: &str) -> bool {
        self.paused.contains(id)
    }

    /// The types that `CREATE TYPE` has named.
    pub(crate) fn aliases(&self) -> &Aliases {
        &self.aliases
    }

    /// The statement that made a source, followed by any that have altered it.
    pub fn source_text(&self, name: &str) -> &str {
        self.source_texts.get(name).map_or("", |text| text)
    }

    /// The statement that started a query.
    pub fn query_text(&self, id: &str) -> &str {
        self.query_texts.get(id).map_or("", |text| text)
    }

    /// The queries that write to a topic, oldest first.
    pub(crate) fn writers<'a>(
        &'a self,
        topic: &'a str,
    ) -> impl Iterator<Item = &'a Arc<PersistentQuery>> {
        let queries = self.queries.iter();
        queries.filter(move |query| query.sink.topic == topic && query.writes())
    }

    /// The queries that read a source, oldest first.
    pub fn readers<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Arc<PersistentQuery>> {
        let reads = move |plan: &QueryPlan| plan.sources().any(|source| source.name == name);
        self.queries.iter().filter(move |query| reads(&query.plan))
    }

    /// The query whose `CREATE ... AS SELECT` made this source.
    pub(crate) fn creator(&self, source: &str) -> Option<&Arc<PersistentQuery>> {
        self.owner(source).filter(|query| query.writes())
    }

    /// The query that lasts as long as this source: its creator, or that of a `SOURCE TABLE`.
    pub(crate) fn owner(&self, source: &str) -> Option<&Arc<PersistentQuery>> {
        let mut queries = self.queries.iter();
        queries.find(|query| query.creates_sink && query.sink.name == source)
    }

    /// Whether the records of a topic find their way to a plan's inputs.
    pub(crate) fn feeds(&self, topic: &str, plan: &QueryPlan) -> bool {
        let mut seen = BTreeSet::new();
        let mut waiting: Vec<&Arc<Source>> = plan.sources().collect();
        while let Some(source) = waiting.pop() {
            if seen.insert(source.topic.as_str()) {
                let sends_aside = |query: &&Arc<PersistentQuery>| {
                    query.side_topics.names().any(|name| name == source.topic)
                };
                let writers =
                    (self.writers(&source.topic)).chain(self.queries.iter().filter(sends_aside));
                waiting.extend(writers.flat_map(|writer| writer.plan.sources()));
            }
        }
        seen.contains(topic)
    }

    /// Makes the change that a plan stands for. The plan must have been made from `statement`, and
    /// from this catalogue as it now is.
    pub fn apply(&mut self, plan: &Plan, statement: &str) {
        if let Some(source) = plan.new_source() {
            self.sources.insert(source.name.clone(), Arc::clone(source));
            self.source_texts
                .insert(source.name.clone(), statement.into());
        }
        match plan {
            Plan::Alter(source) => {
                let text = format!("{};\n{statement}", self.source_text(&source.name));
                self.sources.insert(source.name.clone(), Arc::clone(source));
                self.source_texts.insert(source.name.clone(), text.into());
            }
            Plan::Start(query) => self.start(query, statement),
            Plan::Drop { source, .. } => self.forget(&source.name),
            Plan::NameType { name, sql_type } => match sql_type {
                Some(sql_type) => drop(self.aliases.insert(name.clone(), sql_type.clone())),
                None => drop(self.aliases.remove(name)),
            },
            Plan::Control { action, queries } => {
                for id in queries.iter().map(|query| &query.id) {
                    match action {
                        ControlAction::Terminate => self.end(id),
                        ControlAction::Pause => drop(self.paused.insert(id.clone())),
                        ControlAction::Resume => drop(self.paused.remove(id)),
                    }
                }
            }
            _ => {}
        }
    }

    fn start(&mut self, query: &Arc<PersistentQuery>, statement: &str) {
        self.query_texts.insert(query.id.clone(), statement.into());
        match self.queries.iter_mut().find(|old| old.id == query.id) {
            Some(old) => *old = Arc::clone(query),
            None => {
                self.queries.push(Arc::clone(query));
                self.queries_started += 1;
            }
        }
    }

    fn end(&mut self, id: &str) {
        self.queries.retain(|query| query.id != id);
        self.query_texts.remove(id);
        self.paused.remove(id);
    }

    /// Removes a source, and the query that lasts as long as it does.
    pub(crate) fn forget(&mut self, name: &str) {
        if let Some(query) = self.owner(name).cloned() {
            self.end(&query.id);
        }
        self.sources.remove(name);
        self.source_texts.remove(name);
    }

    /// Makes the next query's number at least this.
    pub(crate) fn count_queries_from(&mut self, number: u64) {
        self.queries_started = self.queries_started.max(number);
    }

    pub(crate) fn next_query_number(&self) -> u64 {
        self.queries_started
    }

    /// The source that a statement names, or an error that points at the name.
    pub(crate) fn require(&self, name: &Ident) -> Result<&Arc<Source>, SqlError> {
        self.source(&name.name).ok_or_else(|| {
            SqlError::mistake(format!("there is no stream or table {name}"), name.span).suggest(
                &name.name,
                self.sources.keys().map(|known| quote_name(known)),
            )
        })
    }

    /// The query that a statement names, in any case, or an error that points at the name.
    pub(crate) fn require_query(&self, id: &Ident) -> Result<&Arc<PersistentQuery>, SqlError> {
        self.query(&id.name.to_uppercase()).ok_or_else(|| {
            let error = SqlError::mistake(format!("there is no query {id}"), id.span);
            let ids = self.queries.iter().map(|query| quote_name(&query.id));
            match self.owner(&id.name) {
                Some(query) => error.with_label(format!("did you mean {}?", quote_name(&query.id))),
                None => error
                    .suggest(&id.name, ids)
                    .with_help("SHOW QUERIES lists their ids"),
            }
        })
    }
}
