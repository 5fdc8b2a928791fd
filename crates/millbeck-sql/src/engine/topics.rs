//! Making sources' topics, and clearing away those of queries that do not last.

use std::time::{Duration, UNIX_EPOCH};

use millbeck::Runtime;
use millbeck::log::{Log, TopicInfo, TopicPartition, TopicSpec};

use super::session::Session;
use crate::SqlError;
use crate::catalog::Source;
use crate::plan::{PersistentQuery, Plan, reserved_topic};

const TRANSIENT_PREFIX: &str = "_millbeck-transient-";
/// On a cluster, a transient query that is younger than this may have yet to join its group.
const TRANSIENT_START: Duration = Duration::from_secs(600);

/// Makes the topic of a plan's new source unless it exists, and says whether it did so.
pub(super) fn ensure(log: &dyn Log, plan: &Plan, session: &Session) -> Result<bool, SqlError> {
    let Some(source) = plan.new_source() else {
        return Ok(false);
    };
    if let Some(message) = reserved_topic(&source.topic) {
        return Err(SqlError::unplaced_mistake(message));
    }
    let describe = |topic: &str| log.topic(topic).map_err(SqlError::runtime);
    if let Some(info) = describe(&source.topic)? {
        // A query's retention may be one that it has only inherited.
        let retention_ms = source
            .retention_ms
            .filter(|_| matches!(plan, Plan::Declare(_)));
        check_retention(&source.topic, retention_ms, &info)?;
        return check_replicas(source, &info, log).map(|()| false);
    }
    let partitions = if session.has_one_partition {
        1
    } else {
        source.partitions
    };
    // Loaded rows have no other copy, so they do not expire unless someone asks for that.
    let mut spec = TopicSpec::new(partitions)
        .set("cleanup.policy", source.cleanup_policy())
        .set("retention.ms", -1);
    spec.config.extend(session.settings.topic_config.clone());
    if let Some(retention_ms) = source.retention_ms.filter(|ms| *ms >= 0) {
        spec = spec.set("retention.ms", retention_ms);
    }
    spec.replication_factor = match (source.replicas, plan) {
        (None, Plan::Start(query)) => {
            describe(&query.plan.leftmost().topic)?.map(|info| info.replication_factor)
        }
        (asked, _) => asked,
    };
    create_if_missing(log, &source.topic, &spec)
}

/// Makes those of a query's topics for late records and dead letters that do not exist.
pub(super) fn ensure_side_topics(
    log: &dyn Log,
    query: &PersistentQuery,
    session: &Session,
) -> Result<(), SqlError> {
    let mut spec = TopicSpec::new(1).set("retention.ms", -1);
    spec.config
        .extend(session.settings_of(&query.id).topic_config.clone());
    // Compaction would keep only the last of each key's records.
    let mut spec = spec.set("cleanup.policy", "delete");
    spec.replication_factor = query.sink.replicas;
    let mut names = query.side_topics.names();
    names.try_for_each(|name| create_if_missing(log, name, &spec).map(drop))
}

fn check_retention(topic: &str, asked_ms: Option<i64>, info: &TopicInfo) -> Result<(), SqlError> {
    match (asked_ms, info.config.get("retention.ms")) {
        (Some(asked_ms), Some(existing)) if *existing != asked_ms.to_string() => {
            let message = format!("the topic {topic} exists, and its retention.ms is {existing}");
            Err(SqlError::unplaced_mistake(message).with_help("leave out RETENTION_MS"))
        }
        _ => Ok(()),
    }
}

fn check_replicas(source: &Source, info: &TopicInfo, log: &dyn Log) -> Result<(), SqlError> {
    let (topic, existing) = (&source.topic, info.replication_factor);
    if log.is_remote() && source.replicas.is_some_and(|asked| asked != existing) {
        let message = format!("the topic {topic} exists, and its replica count is {existing}");
        return Err(SqlError::unplaced_mistake(message).with_help("leave out REPLICAS"));
    }
    Ok(())
}

/// Says whether it made the topic.
pub(super) fn create_if_missing(
    log: &dyn Log,
    name: &str,
    spec: &TopicSpec,
) -> Result<bool, SqlError> {
    if log.topic(name).map_err(SqlError::runtime)?.is_some() {
        return Ok(false);
    }
    match log.create_topic(name, spec) {
        Ok(_) => Ok(true),
        Err(millbeck::log::Error::TopicExists { .. }) => Ok(false),
        Err(error) => Err(SqlError::runtime(error)),
    }
}

pub(super) fn has_records(log: &dyn Log, topic: &str) -> millbeck::Result<bool> {
    for partition in 0..log.topic(topic)?.map_or(0, |info| info.partitions) {
        if !log
            .offsets(&TopicPartition::new(topic, partition))?
            .is_empty()
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Makes the topic of a query that is to leave nothing behind, and gives the name that they share.
///
/// The topic comes first and goes last, so after a crash it shows what there is to remove.
pub(super) fn create_transient(log: &dyn Log, number: usize) -> millbeck::Result<String> {
    // Other processes share a cluster, so there the number is the time.
    let mut number = if log.is_remote() {
        now_ns()
    } else {
        number as u128
    };
    let spec = TopicSpec::new(1)
        .set("retention.ms", -1)
        .set("segment.bytes", 8 << 20);
    loop {
        let name = format!("{TRANSIENT_PREFIX}{number}");
        match log.create_topic(&name, &spec) {
            // A server numbers its push queries apart from the tables that it keeps for pull queries.
            Err(millbeck::log::Error::TopicExists { .. }) => number += 1,
            created => return Ok(created.map(|_| name)?),
        }
    }
}

fn now_ns() -> u128 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos()
}

pub(super) fn is_transient(name: &str) -> bool {
    name.starts_with(TRANSIENT_PREFIX)
}

/// The group as which the reader of a transient query's topic trims it.
pub(super) fn reader_group(name: &str) -> String {
    format!("{name}-reader")
}

pub(super) fn remove_transient(runtime: &Runtime, name: &str) -> millbeck::Result<()> {
    runtime.log().delete_group(&reader_group(name))?;
    runtime.delete_application(name)?;
    // It may have been killed before it had committed the positions that list its topics.
    let prefix = format!("{name}-");
    for topic in runtime
        .log()
        .topic_names()?
        .iter()
        .filter(|topic| topic.starts_with(&prefix))
    {
        runtime.delete_topic(topic)?;
    }
    runtime.delete_topic(name)
}

/// Removes the transient queries of a process that was killed.
pub(super) fn remove_leftovers(runtime: &Runtime) -> millbeck::Result<()> {
    let log = runtime.log();
    for name in log.topic_names()? {
        let number = name.strip_prefix(TRANSIENT_PREFIX);
        let Some(number) = number.and_then(|number| number.parse::<u128>().ok()) else {
            continue;
        };
        let is_of_another = log.is_remote()
            && (now_ns().saturating_sub(number) < TRANSIENT_START.as_nanos()
                || log.member_count(&name)? > 0);
        if !is_of_another {
            remove_transient(runtime, &name)?;
        }
    }
    Ok(())
}
