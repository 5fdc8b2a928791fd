//! What every new source has, however it is made: a topic, and perhaps a time column.

use millbeck_formats::{DatePattern, SqlType};

use super::Planner;
use super::declare::check_not_pseudo;
use super::properties::Properties;
use super::resolve::unknown_column;
use crate::SqlError;
use crate::catalog::{Column, KeyWindow, Lifetime, RecordPart, Source, TimeColumn};
use crate::syntax::ast::{Clause, Create, CreateBody, Ident, SourceKind};
use crate::syntax::fold_name;

/// Kafka's own limit on the length of a topic's name.
const MAX_TOPIC_NAME: usize = 249;
const MAX_PARTITIONS: u32 = 100_000;

/// A new source's records, and what its topic is like unless the properties say otherwise.
pub(super) struct Outline {
    pub key: RecordPart,
    pub value: RecordPart,
    pub window: Option<KeyWindow>,
    pub topic: Option<String>,
    pub partitions: Option<u32>,
    pub retention_ms: Option<i64>,
}

impl Planner<'_> {
    pub(super) fn source(
        &self,
        create: &Create,
        properties: Properties<'_>,
        mut outline: Outline,
    ) -> Result<Source, SqlError> {
        let name = &create.name;
        let topic = properties
            .text("KAFKA_TOPIC")
            .or(outline.topic.take().map(|value| Clause {
                value,
                span: name.span,
            }));
        let topic = topic
            .ok_or_else(|| SqlError::mistake(format!("{name} needs a KAFKA_TOPIC"), name.span))?;
        check_topic_name(&topic)?;
        self.bind_schemas(create, properties, &topic.value, &mut outline)?;
        let retention = properties.parsed(
            "RETENTION_MS",
            "a number of milliseconds, or -1 for no limit",
            |text| text.parse::<i64>().ok().filter(|ms| *ms >= -1),
        )?;
        let is_compacted = create.kind.value == SourceKind::Table && outline.window.is_none();
        if let Some(retention) = retention.as_ref().filter(|_| is_compacted) {
            return Err(SqlError::mistake(
                "a table without windows keeps each key's last row, and takes no RETENTION_MS",
                retention.span,
            ));
        }
        let is_global = is_global(properties, is_compacted)?;
        let mut source = Source {
            is_global,
            name: name.name.clone(),
            kind: create.kind.value,
            key: outline.key,
            value: outline.value,
            headers: Vec::new(),
            window: outline.window,
            time_column: None,
            lifetime: Lifetime::default(),
            partitions: self.partitions(properties, &topic, outline.partitions)?,
            replicas: self.replicas(properties, &topic.value)?,
            topic: topic.value,
            retention_ms: retention
                .map(|ms| ms.value)
                .or(outline.retention_ms)
                .filter(|_| !is_compacted),
            read_only: create.read_only,
            folds_names: self.folds_names(&create.body),
        };
        source.time_column = time_column(properties, &source, self.settings.is_strict)?;
        source.lifetime = self.lifetime(create, properties, &source)?;
        Ok(source)
    }

    fn folds_names(&self, body: &CreateBody) -> bool {
        match body {
            CreateBody::File(_) => true,
            CreateBody::Columns(_) => false,
            CreateBody::Query(query) => query
                .source_names()
                .filter_map(|name| self.catalog.source(&name.name))
                .any(|source| source.folds_names),
        }
    }

    /// The engine compares these with a cluster's topic. A log in this process keeps one copy
    /// whatever is asked, so there it is only the statements that must agree.
    fn replicas(&self, properties: Properties<'_>, topic: &str) -> Result<Option<u16>, SqlError> {
        let asked = properties.parsed("REPLICAS", "a whole number above 0", |text| {
            text.parse::<u16>().ok().filter(|count| *count > 0)
        })?;
        let sharers = self
            .catalog
            .sources()
            .filter(|source| source.topic == topic);
        match (asked, sharers.filter_map(|source| source.replicas).next()) {
            (Some(asked), Some(existing)) if asked.value != existing => {
                let message =
                    format!("the topic {topic} exists, and its replica count is {existing}");
                Err(SqlError::mistake(message, asked.span).with_help("leave out REPLICAS"))
            }
            (asked, _) => Ok(asked.map(|count| count.value)),
        }
    }

    fn partitions(
        &self,
        properties: Properties<'_>,
        topic: &Clause<String>,
        default: Option<u32>,
    ) -> Result<u32, SqlError> {
        let asked = properties.parsed(
            "PARTITIONS",
            &format!("a whole number from 1 to {MAX_PARTITIONS}"),
            |text| {
                text.parse()
                    .ok()
                    .filter(|count| (1..=MAX_PARTITIONS).contains(count))
            },
        )?;
        let name = &topic.value;
        let planned = || {
            self.catalog
                .sources()
                .find(|source| source.topic == *name)
                .map(|source| source.partitions)
        };
        match ((self.topic_partitions)(name).or_else(planned), asked) {
            (Some(existing), Some(asked)) if existing != asked.value => Err(SqlError::mistake(
                format!("the topic {name} exists, and its partition count is {existing}"),
                asked.span,
            )
            .with_help("leave out PARTITIONS, or name another KAFKA_TOPIC")),
            (existing, asked) => existing
                .or(asked.map(|count| count.value))
                .or(default)
                .ok_or_else(|| {
                    SqlError::mistake(format!("there is no topic {name}"), topic.span)
                        .with_help("give PARTITIONS to create it")
                }),
        }
    }
}

fn is_global(properties: Properties<'_>, is_plain_table: bool) -> Result<bool, SqlError> {
    match properties.flag("GLOBAL")? {
        Some(Clause { value: true, span }) if !is_plain_table => Err(SqlError::mistake(
            "only a table without windows can be GLOBAL",
            span,
        )),
        given => Ok(given.is_some_and(|given| given.value)),
    }
}

/// Why a statement may not write a topic, if the name is one that Millbeck keeps for itself.
pub(crate) fn reserved_topic(name: &str) -> Option<String> {
    const PREFIX: &str = "_millbeck-";
    (name.starts_with(PREFIX))
        .then(|| format!("topics whose names begin with {PREFIX} are Millbeck's own"))
}

pub(super) fn check_topic_name(
    Clause { value: name, span }: &Clause<String>,
) -> Result<(), SqlError> {
    let is_plain = name
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    if is_plain && name.len() <= MAX_TOPIC_NAME && !["", ".", ".."].contains(&name.as_str()) {
        return Ok(());
    }
    Err(
        SqlError::mistake(format!("'{name}' cannot be a topic's name"), *span).with_help(format!(
            "use up to {MAX_TOPIC_NAME} ASCII letters, digits, dots, underscores and hyphens"
        )),
    )
}

/// The name that a property's value means: an identifier, or else a file's header as it stands.
pub(super) fn column_name(text: &Clause<String>) -> Ident {
    let name = fold_name(&text.value).unwrap_or_else(|| text.value.trim().to_uppercase());
    Ident {
        name,
        span: text.span,
    }
}

fn time_column(
    properties: Properties<'_>,
    source: &Source,
    is_strict: bool,
) -> Result<Option<TimeColumn>, SqlError> {
    let pattern = properties.text("TIMESTAMP_FORMAT");
    let Some(name) = properties.text("TIMESTAMP").as_ref().map(column_name) else {
        return pattern.map_or(Ok(None), |text| {
            Err(SqlError::mistake(
                "TIMESTAMP_FORMAT needs a TIMESTAMP column",
                text.span,
            ))
        });
    };
    let column = source
        .column(&name.name)
        .filter(|column| matches!(column, Column::Key(_) | Column::Value(_)));
    let column = column.ok_or_else(|| {
        check_not_pseudo(&name)
            .err()
            .unwrap_or_else(|| unknown_column(&name, &[source]))
    })?;
    let format = pattern.as_ref().map(|text| text.value.clone());
    let pattern = match (source.type_of(column), pattern) {
        (SqlType::Date, None) if is_strict => {
            let message = format!("{name} is a DATE, which in strict mode cannot be a time column");
            return Err(SqlError::mistake(message, name.span));
        }
        (SqlType::BigInt | SqlType::Timestamp | SqlType::Date, None) => None,
        (SqlType::String, Some(text)) => Some(
            DatePattern::new(&text.value)
                .map_err(|error| SqlError::mistake(error.to_string(), text.span))?,
        ),
        (SqlType::String, None) => {
            return Err(SqlError::mistake(
                format!("{name} is a STRING, so it needs a TIMESTAMP_FORMAT"),
                name.span,
            )
            .with_help("give a pattern such as TIMESTAMP_FORMAT='yyyy-MM-dd HH:mm:ss'"));
        }
        (other, Some(text)) => {
            return Err(SqlError::mistake(
                format!("TIMESTAMP_FORMAT is for a STRING, and {name} is {other}"),
                text.span,
            ));
        }
        (other, None) => {
            return Err(SqlError::mistake(
                format!(
                    "a time column is TIMESTAMP, DATE, BIGINT or STRING, and {name} is {other}"
                ),
                name.span,
            ));
        }
    };
    Ok(Some(TimeColumn {
        column,
        pattern,
        format,
    }))
}
