//! What Kafka Streams leaves behind under an id. Going on from its offsets, without its state, would
//! give wrong results for ever.

use millbeck_log::Log;

use super::internal_topics::has_internal_suffix;
use crate::{Error, Result};

/// How Kafka Streams begins the names of the operators that the program leaves unnamed.
const GENERATED_NAMES: [&str; 4] = ["KSTREAM-", "KTABLE-", "COGROUPKSTREAM-", "TABLE-"];

pub(super) fn refuse_kafka_streams(log: &dyn Log, application: &str) -> Result<()> {
    if !log.is_remote() {
        return Ok(());
    }
    let positions = log.positions(application)?;
    if let Some((partition, _)) = positions.iter().find(|(_, position)| position.is_foreign()) {
        return Err(taken(application, &format!("an offset in {partition}")));
    }
    let is_generated = |topic: &String| {
        let name = topic.strip_prefix(application);
        let name = name.and_then(|name| name.strip_prefix('-'));
        name.is_some_and(|name| GENERATED_NAMES.iter().any(|start| name.starts_with(start)))
            && has_internal_suffix(topic)
    };
    // A ported program may have given an operator such a name itself.
    let own = super::last_run::topics(log, application)?;
    let mut topics = log.topic_names()?.into_iter().filter(is_generated);
    match topics.find(|topic| !own.contains(topic)) {
        Some(topic) if super::FoundTopic::existing(log, &topic)?.was_written(log)? => {
            Err(taken(application, &format!("the topic `{topic}`")))
        }
        _ => Ok(()),
    }
}

pub(super) fn taken(application: &str, what: &str) -> Error {
    Error::Setup(format!(
        "another program, such as a Kafka Streams application, has left {what} under the id \
         `{application}`, and its state cannot be taken over. Start under a new id; or, if that program \
         is gone for good, delete its internal topics and its consumer group"
    ))
}
