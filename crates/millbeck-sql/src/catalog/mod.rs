//! The streams and tables that exist, and the queries that write them.

mod source;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use source::{Column, KeyWindow, RecordPart, Source, TimeColumn};

use crate::SqlError;
use crate::plan::{PersistentQuery, Plan};
use crate::syntax::ast::Ident;
use crate::syntax::quote_name;

/// What the statements so far have made. A clone shares the sources and queries, so a script can
/// be checked against a scratch copy.
#[derive(Debug, Clone, Default)]
pub struct Catalog {
    sources: BTreeMap<String, Arc<Source>>,
    queries: Vec<Arc<PersistentQuery>>,
    /// Counts dropped queries too, so that no id is used twice.
    queries_started: u64,
}

impl Catalog {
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

    /// The queries that write to a topic, oldest first.
    pub fn writers<'a>(&'a self, topic: &'a str) -> impl Iterator<Item = &'a Arc<PersistentQuery>> {
        self.queries
            .iter()
            .filter(move |query| query.sink.topic == topic)
    }

    /// The query whose `CREATE ... AS SELECT` made this source.
    pub fn creator(&self, source: &str) -> Option<&Arc<PersistentQuery>> {
        self.queries
            .iter()
            .find(|query| query.creates_sink && query.sink.name == source)
    }

    /// Makes the change that a plan stands for. The plan must have been made from this catalogue
    /// as it now is.
    pub fn apply(&mut self, plan: &Plan) {
        if let Some(source) = plan.new_source() {
            self.sources.insert(source.name.clone(), Arc::clone(source));
        }
        match plan {
            Plan::Start(query) => {
                self.queries.push(Arc::clone(query));
                self.queries_started += 1;
            }
            Plan::Drop { source, .. } => {
                self.sources.remove(&source.name);
                self.queries.retain(|query| query.sink.name != source.name);
            }
            _ => {}
        }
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
}
