//! What `SHOW`, `DESCRIBE` and `EXPLAIN` find, as the entities of a reply.

use std::collections::BTreeMap;

use millbeck_sql::catalog::{KeyWindow, Source};
use millbeck_sql::functions::Function;
use millbeck_sql::service::{Phase, PushStatus, QueryStatus, Service};
use millbeck_sql::syntax::ast::SourceKind;
use millbeck_sql::{Answer, QueryDescription, SourceDescription, TopicDescription};
use serde_json::{Map, Value, json};

use super::schemas;
use crate::app::App;
use crate::error::{Code, Result};
use crate::secrets;

pub(super) struct Describer<'a> {
    service: &'a Service,
    statuses: Vec<QueryStatus>,
    host: &'a str,
}

impl<'a> Describer<'a> {
    pub(super) fn new(app: &'a App) -> Result<Self> {
        let service = app.service()?;
        Ok(Self {
            service,
            statuses: service.queries(),
            host: app.host(),
        })
    }

    pub(super) fn entity(&self, answer: &Answer) -> Result<Value> {
        let pushes = self.service.pushes();
        Ok(match answer {
            Answer::Sources { kind, sources } => {
                let name = if *kind == SourceKind::Stream {
                    "streams"
                } else {
                    "tables"
                };
                json!({ "@type": name, name: list(sources, |source| listed(source)) })
            }
            Answer::Description(source) => {
                json!({ "@type": "sourceDescription", "sourceDescription": self.source(source) })
            }
            Answer::Descriptions(sources) => {
                json!({ "@type": "source_descriptions", "sourceDescriptions": list(sources, |it| self.source(it)) })
            }
            Answer::Queries(queries) => {
                let all = queries
                    .iter()
                    .map(|it| self.running(it))
                    .chain(pushes.iter().map(running_push));
                json!({ "@type": "queries", "queries": all.collect::<Value>() })
            }
            Answer::Explanation(query) => {
                json!({ "@type": "queryDescription", "queryDescription": self.query(query) })
            }
            Answer::Explanations(queries) => {
                json!({ "@type": "query_descriptions", "queryDescriptions": list(queries, |it| self.query(it)) })
            }
            Answer::Topics(topics) => {
                let is_extended = topics.iter().any(|topic| topic.offsets.is_some());
                let kind = if is_extended {
                    "kafka_topics_extended"
                } else {
                    "kafka_topics"
                };
                json!({ "@type": kind, "topics": list(topics, |topic| self.topic(topic)) })
            }
            Answer::Functions(functions) => {
                let listed = |it: &Function| json!({ "name": it.name(), "type": kind_of(it), "category": it.category() });
                json!({ "@type": "function_names", "functions": list(functions, listed) })
            }
            Answer::Function(function) => described(function),
            Answer::Types(types) => {
                let types: Map<_, _> = types
                    .iter()
                    .map(|(name, it)| (name.clone(), schemas::schema(it)))
                    .collect();
                json!({ "@type": "type_list", "types": types })
            }
            Answer::Properties(all) => properties(all),
            Answer::Variables(all) => {
                json!({ "@type": "variables", "variables": list(all, |(name, value)| json!({ "name": name, "value": value })) })
            }
            _ => {
                return Err(Code::BadStatement
                    .because("this statement's answer has no form in ksqlDB's protocol"));
            }
        })
    }

    fn status(&self, query: &QueryDescription) -> Option<&QueryStatus> {
        self.statuses
            .iter()
            .find(|status| Some(&status.query.id) == query.id.as_ref())
    }

    fn state(&self, query: &QueryDescription) -> Option<&'static str> {
        self.status(query).map(|status| match status.phase {
            Phase::Paused => "PAUSED",
            Phase::Failed => "ERROR",
            _ => "RUNNING",
        })
    }

    fn running(&self, query: &QueryDescription) -> Value {
        let state = self.state(query).unwrap_or("RUNNING");
        json!({
            "id": query.id,
            "queryString": query.statement,
            "sinks": list(query.sink.as_slice(), |sink| json!(sink.name)),
            "sinkKafkaTopics": list(query.sink.as_slice(), |sink| json!(sink.topic)),
            "queryType": "PERSISTENT",
            "state": state,
            "statusCount": { state: 1 },
        })
    }

    fn query(&self, query: &QueryDescription) -> Value {
        let (status, state) = (self.status(query), self.state(query));
        let errors = status.map_or(&[][..], |status| &status.errors);
        let settings = query
            .settings
            .iter()
            .filter(|(name, _)| !secrets::is_secret(name));
        json!({
            "id": query.id.as_deref().unwrap_or_default(),
            "statementText": query.statement,
            "queryType": if query.sink.is_some() { "PERSISTENT" } else { "PUSH" },
            "state": state,
            "windowType": query.window.map(KeyWindow::type_name),
            "fields": list(&query.columns, schemas::column),
            "sources": list(&query.sources, |source| json!(source.name)),
            "sinks": list(query.sink.as_slice(), |sink| json!(sink.name)),
            "topology": query.plan,
            "executionPlan": query.plan,
            "overriddenProperties": settings.map(|(name, value)| (name.clone(), json!(value))).collect::<Map<_, _>>(),
            "ksqlHostQueryStatus": state.map_or(json!({}), |state| json!({ self.host: state })),
            "queryErrors": list(errors, |error| json!({ "timestamp": error.at_ms, "errorMessage": error.message, "type": "UNKNOWN" })),
            "tasksMetadata": [],
            "consumerGroupId": status.map(|status| &status.application_id),
        })
    }

    fn source(&self, description: &SourceDescription) -> Value {
        let SourceDescription {
            source,
            readers,
            writers,
            topic,
            ..
        } = description;
        let sum = |queries: &[QueryDescription], figure: fn(&QueryStatus) -> u64| -> u64 {
            queries
                .iter()
                .filter_map(|query| self.status(query))
                .map(figure)
                .sum()
        };
        let read = sum(readers, |status| status.metrics.records_in);
        let written = sum(writers, |status| status.metrics.records_out);
        let dropped = sum(readers, |status| status.metrics.dropped.values().sum());
        let offsets = readers
            .iter()
            .filter_map(|reader| offset_summary(self.status(reader)?, topic.as_ref()?));
        json!({
            "name": source.name,
            "type": source.kind.keyword(),
            "windowType": source.window.map(KeyWindow::type_name),
            "fields": list(&source.declared_columns(), schemas::column),
            "topic": source.topic,
            "keyFormat": source.key.format.to_string(),
            "valueFormat": source.value.format.to_string(),
            "timestamp": source.time_column_name().unwrap_or_default(),
            "statement": description.statement,
            "readQueries": list(readers, |query| self.running(query)),
            "writeQueries": list(writers, |query| self.running(query)),
            "extended": description.is_extended,
            "partitions": topic.as_ref().map_or(0, |topic| topic.partitions),
            "replication": topic.as_ref().map_or(0, |topic| topic.replicas),
            "statistics": format!("read by its readers: {read}   written by its writers: {written}"),
            "errorStats": format!("dropped by its readers: {dropped}"),
            "clusterStatistics": [],
            "clusterErrorStats": [],
            "queryOffsetSummaries": offsets.collect::<Value>(),
            "sourceConstraints": readers.iter().filter_map(|query| Some(query.sink.as_ref()?.name.as_str())).collect::<Value>(),
        })
    }

    fn topic(&self, topic: &TopicDescription) -> Value {
        let mut entity = json!({ "name": topic.name, "replicaInfo": vec![topic.replicas; topic.partitions as usize] });
        if topic.offsets.is_some() {
            let reads = |status: &&QueryStatus| {
                status
                    .query
                    .plan
                    .sources()
                    .any(|source| source.topic == topic.name)
            };
            let readers = self.statuses.iter().filter(reads).count();
            (entity["consumerCount"], entity["consumerGroupCount"]) =
                (readers.into(), readers.into());
        }
        entity
    }
}

fn list<T>(items: &[T], describe: impl Fn(&T) -> Value) -> Value {
    items.iter().map(describe).collect()
}

fn listed(source: &Source) -> Value {
    json!({
        "type": source.kind.keyword(),
        "name": source.name,
        "topic": source.topic,
        "keyFormat": source.key.format.to_string(),
        "valueFormat": source.value.format.to_string(),
        "isWindowed": source.window.is_some(),
    })
}

fn running_push(push: &PushStatus) -> Value {
    json!({
        "id": push.id,
        "queryString": push.statement,
        "sinks": [],
        "sinkKafkaTopics": [],
        "queryType": "PUSH",
        "state": "RUNNING",
        "statusCount": { "RUNNING": 1 },
    })
}

/// The partitions that this server reads for the query.
fn offset_summary(status: &QueryStatus, topic: &TopicDescription) -> Option<Value> {
    let offsets = (0..)
        .zip(topic.offsets.as_ref()?)
        .filter_map(|(partition, range)| {
            let lag = status.metrics.lag.get(&millbeck::log::TopicPartition::new(
                topic.name.as_str(),
                partition,
            ))?;
            Some(json!({
                "partition": partition,
                "logStartOffset": range.start,
                "logEndOffset": range.end,
                "consumerOffset": range.end.saturating_sub_unsigned(*lag),
            }))
        });
    let summary = json!({ "kafkaTopic": topic.name, "offsets": offsets.collect::<Value>() });
    Some(json!({ "groupId": status.application_id, "topicSummaries": [summary] }))
}

fn properties(all: &BTreeMap<String, Option<String>>) -> Value {
    let names = |is_given| {
        all.iter()
            .filter(move |(_, value)| value.is_some() == is_given)
            .map(|(name, _)| name.as_str())
    };
    json!({
        "@type": "properties",
        "properties": all.iter().map(property).collect::<Value>(),
        "overwrittenProperties": names(true).collect::<Value>(),
        "defaultProperties": names(false).collect::<Value>(),
    })
}

fn property((name, value): (&String, &Option<String>)) -> Value {
    let value = value.as_deref().map(|value| {
        if secrets::is_secret(name) {
            secrets::HIDDEN
        } else {
            value
        }
    });
    json!({ "name": name, "scope": "KSQL", "value": value, "editable": true, "level": "QUERY" })
}

fn kind_of(function: &Function) -> String {
    function.kind().to_string()
}

fn described(function: &Function) -> Value {
    let variants = function.variants().into_iter().map(|variant| {
        let arguments = list(&variant.parameters, |parameter| {
            json!({ "name": parameter.name, "type": parameter.type_text, "description": "", "isVariadic": parameter.is_repeated })
        });
        json!({ "arguments": arguments, "returnType": variant.result, "description": function.description() })
    });
    json!({
        "@type": "describe_function",
        "name": function.name(),
        "description": function.description(),
        "author": "",
        "version": "",
        "path": "internal",
        "type": kind_of(function),
        "functions": variants.collect::<Value>(),
    })
}
