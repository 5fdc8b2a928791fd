//! Lays answers out as rows of text.

use millbeck_formats::{Field, SqlType, Value};

use super::{Answer, QueryDescription, QueryState, SourceDescription, TopicDescription};
use crate::catalog::{DeclaredColumn, Source};
use crate::functions::Function;
use crate::syntax::quote_name;

/// A part of an [`Answer`], in the shape of a query's result.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct AnswerTable {
    /// All are of type `STRING`.
    pub columns: Vec<Field>,
    /// No value has a line break.
    pub rows: Vec<Vec<Value>>,
}

impl AnswerTable {
    fn new<const N: usize>(names: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Self {
        let row = |cells: [String; N]| cells.map(|text| Value::String(text.into())).into();
        Self {
            columns: names.map(|name| Field::new(name, SqlType::String)).into(),
            rows: rows.into_iter().map(row).collect(),
        }
    }

    fn lines(name: &str, text: &str) -> Self {
        Self::new([name], text.lines().map(|line| [line.to_owned()]))
    }

    fn facts<'a>(facts: impl IntoIterator<Item = (&'a str, String)>) -> Self {
        let rows = facts.into_iter().flat_map(|(name, value)| {
            let lines = value.lines().map(|line| [name.to_owned(), line.to_owned()]);
            lines.collect::<Vec<_>>()
        });
        Self::new(["PROPERTY", "VALUE"], rows)
    }
}

impl Answer {
    /// The answer as one table or more.
    pub fn tables(&self) -> Vec<AnswerTable> {
        match self {
            Self::Sources { kind, sources } => vec![AnswerTable::new(
                [
                    kind.keyword(),
                    "TOPIC",
                    "KEY_FORMAT",
                    "VALUE_FORMAT",
                    "WINDOWED",
                ],
                sources.iter().map(|source| source_row(source)),
            )],
            Self::Description(description) => source_tables(description, "COLUMN"),
            Self::Descriptions(descriptions) => {
                let tables = |it: &SourceDescription| {
                    source_tables(it, &format!("COLUMN OF {}", it.source.name))
                };
                descriptions.iter().flat_map(tables).collect()
            }
            Self::Queries(queries) => vec![AnswerTable::new(
                ["QUERY", "STATE", "READS", "WRITES", "STATEMENT"],
                queries.iter().map(query_row),
            )],
            Self::Explanation(query) => query_tables(query),
            Self::Explanations(queries) => queries.iter().flat_map(query_tables).collect(),
            Self::Topics(topics) => vec![topics_table(topics)],
            Self::Functions(functions) => vec![AnswerTable::new(
                ["FUNCTION", "KIND", "CATEGORY"],
                functions.iter().map(function_row),
            )],
            Self::Function(function) => vec![AnswerTable::lines("FUNCTION", &function.describe())],
            Self::Types(types) => vec![AnswerTable::new(
                ["TYPE", "DEFINITION"],
                types
                    .iter()
                    .map(|(name, it)| [quote_name(name), it.to_string()]),
            )],
            Self::Properties(settings) => vec![AnswerTable::new(
                ["PROPERTY", "VALUE"],
                settings
                    .iter()
                    .map(|(name, value)| [name.clone(), value.clone().unwrap_or_default()]),
            )],
            Self::Variables(variables) => vec![AnswerTable::new(
                ["VARIABLE", "VALUE"],
                variables.iter().cloned().map(Into::into),
            )],
        }
    }
}

fn source_row(source: &Source) -> [String; 5] {
    [
        quote_name(&source.name),
        source.topic.clone(),
        source.key.format.to_string(),
        source.value.format.to_string(),
        source.window.is_some().to_string(),
    ]
}

fn source_tables(description: &SourceDescription, heading: &str) -> Vec<AnswerTable> {
    let source = &description.source;
    let row = |DeclaredColumn { field, role }| {
        let role = role.to_sql().unwrap_or_else(|| "VALUE".to_owned());
        [quote_name(&field.name), field.sql_type.to_string(), role]
    };
    let columns = source.declared_columns().into_iter().map(row);
    let columns = AnswerTable::new([heading, "TYPE", "ROLE"], columns);
    if !description.is_extended {
        return vec![columns];
    }
    let properties = source.properties().into_iter();
    let mut facts: Vec<_> = properties
        .filter_map(|(name, value)| Some((name, value?)))
        .collect();
    if let Some(topic) = &description.topic {
        facts.push(("PARTITIONS", topic.partitions.to_string()));
        facts.push(("REPLICAS", topic.replicas.to_string()));
        facts.push(("records", records(topic)));
    }
    facts.extend(
        source
            .retention_ms
            .map(|ms| ("RETENTION_MS", ms.to_string())),
    );
    facts.push(("CLEANUP_POLICY", source.cleanup_policy().to_owned()));
    for (label, queries) in [
        ("written by", &description.writers),
        ("read by", &description.readers),
    ] {
        facts.extend(
            queries
                .iter()
                .filter_map(|query| Some((label, query.id.clone()?))),
        );
    }
    facts.push(("statement", description.statement.clone()));
    vec![columns, AnswerTable::facts(facts)]
}

fn query_row(query: &QueryDescription) -> [String; 5] {
    let sources: Vec<String> = query
        .sources
        .iter()
        .map(|it| quote_name(&it.name))
        .collect();
    let state = match query.state {
        QueryState::NotStarted => "NOT STARTED",
        QueryState::Running => "RUNNING",
        QueryState::Paused => "PAUSED",
        QueryState::Failed(_) => "ERROR",
    };
    [
        query.id.clone().unwrap_or_default(),
        state.to_owned(),
        sources.join(", "),
        query
            .sink
            .as_ref()
            .map(|sink| quote_name(&sink.name))
            .unwrap_or_default(),
        query.statement.replace('\n', " "),
    ]
}

fn query_tables(query: &QueryDescription) -> Vec<AnswerTable> {
    let plan = AnswerTable::lines("PLAN", &query.plan);
    if query.id.is_none() {
        return vec![plan];
    }
    let labels = ["query", "state", "reads", "writes", "statement"];
    let mut facts: Vec<_> = labels.into_iter().zip(query_row(query)).collect();
    if let QueryState::Failed(error) = &query.state {
        facts.push(("error", error.clone()));
    }
    if let Some(report) = &query.report {
        let metrics = &report.metrics;
        facts.push(("records in", metrics.records_in.to_string()));
        facts.push(("records out", metrics.records_out.to_string()));
        let dropped = metrics.dropped.iter();
        facts.extend(dropped.map(|(reason, count)| ("dropped", format!("{count} {reason}"))));
        facts.push(("expression errors", report.expression_errors.to_string()));
    }
    facts.extend(
        query
            .settings
            .iter()
            .map(|(name, value)| (name.as_str(), value.clone())),
    );
    vec![AnswerTable::facts(facts), plan]
}

fn topics_table(topics: &[TopicDescription]) -> AnswerTable {
    let row = |topic: &TopicDescription| {
        let (partitions, replicas) = (topic.partitions.to_string(), topic.replicas.to_string());
        [topic.name.clone(), partitions, replicas, records(topic)]
    };
    let mut table = AnswerTable::new(
        ["TOPIC", "PARTITIONS", "REPLICAS", "RECORDS"],
        topics.iter().map(row),
    );
    if topics.iter().all(|topic| topic.offsets.is_none()) {
        table.columns.pop();
        table.rows.iter_mut().for_each(|row| drop(row.pop()));
    }
    table
}

/// Compaction and transaction markers leave gaps among the offsets, so this is an upper bound.
fn records(topic: &TopicDescription) -> String {
    let lengths = topic
        .offsets
        .iter()
        .flatten()
        .map(|range| range.end - range.start);
    lengths.sum::<i64>().to_string()
}

fn function_row(function: &Function) -> [String; 3] {
    let kind = format!("{:?}", function.kind()).to_uppercase();
    [
        function.name().to_owned(),
        kind,
        function.category().to_owned(),
    ]
}
