//! `SHOW`, `DESCRIBE` and `EXPLAIN`.

mod answer;
mod tables;

use std::sync::Arc;

pub use answer::{Answer, QueryDescription, QueryState, SourceDescription, TopicDescription};
use millbeck::log::TopicPartition;
use millbeck_formats::Field;
pub use tables::AnswerTable;

use super::session::Session;
use super::{Engine, counted};
use crate::SqlError;
use crate::catalog::{DeclaredColumn, Source};
use crate::plan::{PersistentQuery, Plan, PullFrom, PullQuery, QueryPlan};
use crate::syntax::ast::{ColumnRole, Inspection, Subject};
use crate::syntax::quote_name;

type Result<T> = std::result::Result<T, SqlError>;

/// `SHOW TOPICS` leaves out those whose names begin like this: ours, Kafka's, Connect's and ksqlDB's.
const HIDDEN_PREFIXES: [&str; 7] = [
    "_millbeck",
    "__",
    "_confluent",
    "_schemas",
    "connect-configs",
    "connect-offsets",
    "connect-status",
];

impl Engine {
    /// Answers a [`Plan::Inspect`] that was made in `session`.
    pub(super) fn inspect(&self, inspection: &Inspection, session: &Session) -> Result<Answer> {
        let (catalog, is_extended) = (&session.catalog, inspection.is_extended);
        let of_kind = |kind| catalog.sources().filter(move |source| source.kind == kind);
        let describe = |source| self.describe_source(source, is_extended, session);
        let queries = || {
            let queries = catalog.queries().iter();
            queries
                .map(|query| self.describe_query(query, session))
                .collect()
        };
        Ok(match &inspection.subject {
            Subject::Sources(kind) if !is_extended => Answer::Sources {
                kind: *kind,
                sources: of_kind(*kind).cloned().collect(),
            },
            Subject::Sources(kind) | Subject::EachSource(kind) => {
                Answer::Descriptions(of_kind(*kind).map(describe).collect::<Result<_>>()?)
            }
            Subject::Source(name) => Answer::Description(describe(catalog.require(name)?)?),
            Subject::Queries if is_extended => Answer::Explanations(queries()),
            Subject::Queries => Answer::Queries(queries()),
            Subject::Query(id) => {
                let query = catalog.require_query(id)?;
                Answer::Explanation(self.describe_query(query, session).into())
            }
            Subject::Statement(statement) => {
                let plan = session.plan_explained(statement, &**self.runtime.log());
                let plan = plan.map_err(|mut errors| errors.remove(0))?;
                Answer::Explanation(describe_plan(&plan, &statement.normalised, session).into())
            }
            Subject::Topics { with_hidden } => {
                Answer::Topics(self.describe_topics(*with_hidden, is_extended, session)?)
            }
            Subject::Functions => {
                Answer::Functions(session.functions.functions().cloned().collect())
            }
            Subject::Function(name) => {
                Answer::Function(session.functions.require(name)?.clone().into())
            }
            Subject::Types => Answer::Types(catalog.aliases().clone()),
            Subject::Properties => Answer::Properties(session.settings.all()),
            Subject::Variables(variables) => Answer::Variables(variables.clone()),
        })
    }

    fn describe_source(
        &self,
        source: &Arc<Source>,
        is_extended: bool,
        session: &Session,
    ) -> Result<SourceDescription> {
        let catalog = &session.catalog;
        let describe = |query: &Arc<PersistentQuery>| self.describe_query(query, session);
        let writers = catalog.writers(&source.topic);
        let topic = is_extended.then(|| self.describe_topic(&source.topic, true));
        Ok(SourceDescription {
            source: Arc::clone(source),
            statement: catalog.source_text(&source.name).to_owned(),
            readers: catalog.readers(&source.name).map(describe).collect(),
            writers: writers
                .filter(|query| query.sink.name == source.name)
                .map(describe)
                .collect(),
            is_extended,
            topic: topic.transpose()?.flatten(),
        })
    }

    fn describe_query(&self, query: &PersistentQuery, session: &Session) -> QueryDescription {
        let (report, failure) = self.queries.progress(&query.id).unzip();
        QueryDescription {
            id: Some(query.id.clone()),
            statement: session.catalog.query_text(&query.id).to_owned(),
            state: match failure {
                _ if session.catalog.is_paused(&query.id) => QueryState::Paused,
                None => QueryState::NotStarted,
                Some(failure) => failure.map_or(QueryState::Running, QueryState::Failed),
            },
            settings: session.settings_of(&query.id).given.clone(),
            report,
            ..QueryDescription::persistent(query)
        }
    }

    fn describe_topics(
        &self,
        with_hidden: bool,
        with_offsets: bool,
        session: &Session,
    ) -> Result<Vec<TopicDescription>> {
        let queries = session.catalog.queries();
        let is_hidden = |name: &str| {
            let is_internal = |query: &Arc<PersistentQuery>| {
                name.strip_prefix(&query.id)
                    .is_some_and(|rest| rest.starts_with('-'))
            };
            HIDDEN_PREFIXES
                .iter()
                .any(|prefix| name.starts_with(prefix))
                || queries.iter().any(is_internal)
        };
        let names = self
            .runtime
            .log()
            .topic_names()
            .map_err(SqlError::runtime)?;
        let shown = names.iter().filter(|name| with_hidden || !is_hidden(name));
        shown
            .filter_map(|name| self.describe_topic(name, with_offsets).transpose())
            .collect()
    }

    fn describe_topic(&self, name: &str, with_offsets: bool) -> Result<Option<TopicDescription>> {
        let log = self.runtime.log();
        let Some(info) = log.topic(name).map_err(SqlError::runtime)? else {
            return Ok(None);
        };
        let offsets = |partition| log.offsets(&TopicPartition::new(name, partition));
        let offsets = with_offsets.then(|| {
            (0..info.partitions)
                .map(offsets)
                .collect::<std::result::Result<_, _>>()
        });
        Ok(Some(TopicDescription {
            name: name.to_owned(),
            partitions: info.partitions,
            replicas: info.replication_factor,
            offsets: offsets.transpose().map_err(SqlError::runtime)?,
        }))
    }
}

fn describe_plan(plan: &Plan, statement: &str, session: &Session) -> QueryDescription {
    let description = match plan {
        Plan::Start(query) => QueryDescription::persistent(query),
        Plan::Push(query) => QueryDescription::continuous(&query.plan, values(&query.columns)),
        Plan::Pull(query) => QueryDescription::pull(query),
        _ => QueryDescription::blank(),
    };
    QueryDescription {
        statement: statement.to_owned(),
        settings: session.settings.given.clone(),
        ..description
    }
}

impl QueryDescription {
    fn blank() -> Self {
        Self {
            id: None,
            statement: String::new(),
            state: QueryState::NotStarted,
            sources: Vec::new(),
            sink: None,
            columns: Vec::new(),
            window: None,
            plan: String::new(),
            settings: super::settings::Given::new(),
            report: None,
        }
    }

    fn persistent(query: &PersistentQuery) -> Self {
        Self {
            sink: query.writes().then(|| Arc::clone(&query.sink)),
            ..Self::continuous(&query.plan, query.sink.declared_columns())
        }
    }

    fn continuous(plan: &QueryPlan, columns: Vec<DeclaredColumn>) -> Self {
        Self {
            sources: plan.sources().cloned().collect(),
            columns,
            window: plan.window,
            plan: plan.explain(),
            ..Self::blank()
        }
    }

    fn pull(query: &PullQuery) -> Self {
        let name = quote_name(&query.source().name);
        let place = match &query.from {
            PullFrom::Topic => format!("the topic of {name}, from its start to its present end"),
            PullFrom::Query(keeper) => format!("the store in which {} keeps {name}", keeper.id),
            PullFrom::Materialised => {
                format!("a store that is first filled from the topic of {name}")
            }
        };
        Self {
            sources: vec![Arc::clone(query.source())],
            columns: values(&query.columns),
            window: query.source().window,
            plan: match query.keys() {
                Some(keys) => format!("Look up {} in {place}", counted(keys.len() as u64, "key")),
                None => format!("Scan {place}"),
            } + &query.finish.explain(),
            ..Self::blank()
        }
    }
}

fn values(fields: &[Field]) -> Vec<DeclaredColumn> {
    let column = |field: &Field| DeclaredColumn {
        field: field.clone(),
        role: ColumnRole::Value,
    };
    fields.iter().map(column).collect()
}
