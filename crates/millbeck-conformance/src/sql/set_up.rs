//! An engine as a case finds it, and the case's statements run on that.

use std::sync::Arc;

use millbeck::Runtime;
use millbeck::log::{Log, ManualClock, MemoryLog, TopicSpec};
use millbeck_sql::syntax::ast::{Create, CreateBody, Literal, Statement, StatementKind};
use millbeck_sql::{Engine, EngineOptions, SqlError};

use super::case::{Case, topic_of};
use super::schemas::Schemas;
use crate::suite::Result;

pub(super) const SETTINGS: [(&str, &str); 3] = [
    ("millbeck.strict", "true"),
    ("cache.max.bytes.buffering", "0"),
    ("auto.offset.reset", "earliest"),
];

/// Those of a topic whose case says nothing of them.
const USUAL_PARTITIONS: u32 = 4;

pub(super) fn open(case: &Case, options: &EngineOptions) -> Result<(Engine, Schemas)> {
    let mut options = options.clone();
    let (log, clock) = (Arc::new(MemoryLog::new()), Arc::new(ManualClock::new(0)));
    options.runtime = Some(Runtime::in_memory(log, clock)?);
    options.starts_queries = false;
    let own = case.properties.iter();
    let own = own.map(|(name, value)| (name.as_str(), value.as_str()));
    for (name, value) in SETTINGS.into_iter().chain(own) {
        if EngineOptions::has_setting(name) {
            options.set(name, value)?;
        }
    }
    let schemas = Schemas::set_up(case, &mut options)?;
    Ok((Engine::open(&options)?, schemas))
}

/// Runs one statement. The inner errors are the engine's, and point into the statement's own text.
pub(super) fn execute(
    engine: &mut Engine,
    case: &Case,
    statement: &Statement,
) -> Result<std::result::Result<(), Vec<SqlError>>> {
    if let StatementKind::Create(create) = &statement.kind {
        make_topic(&**engine.runtime().log(), case, create)?;
    }
    let text = &case.script[statement.span.start..statement.span.end];
    Ok(engine.execute(text, &mut ()).map(drop))
}

/// Makes the topic of a declaration or a sink, if the case has it, since a later join compares
/// partition counts.
pub(super) fn make_topic(log: &dyn Log, case: &Case, create: &Create) -> Result<()> {
    let property = |name: &str| {
        let mut properties = create.properties.iter();
        let found = properties.find(|property| property.name.name == name);
        found.map(|property| &property.value.value)
    };
    let has_columns = matches!(&create.body, CreateBody::Columns(columns) if !columns.is_empty());
    let topic = match (property("KAFKA_TOPIC"), &create.body) {
        (Some(Literal::String(topic)), _) => topic,
        (None, CreateBody::Query(_)) => &create.name.name,
        _ => return Ok(()),
    };
    let mut listed = case.json.get("topics").items().iter();
    let listed = listed.find(|entry| entry.get("name").as_str() == Some(topic));
    let mut records = case.inputs().iter().chain(case.outputs());
    let partitions = match (listed, property("PARTITIONS")) {
        // The statement makes it. ksqlDB's runner never compares its count with the case's.
        (_, Some(_)) => return Ok(()),
        (Some(entry), _) => entry.get("partitions").as_i64().unwrap_or(1).try_into()?,
        _ if has_columns || records.any(|record| topic_of(record) == topic) => USUAL_PARTITIONS,
        _ => return Ok(()),
    };
    if log.topic(topic)?.is_none() {
        // If the name will not do, the engine is the one to say so.
        log.create_topic(topic, &TopicSpec::new(partitions)).ok();
    }
    Ok(())
}
