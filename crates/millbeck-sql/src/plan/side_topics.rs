//! `LATE_TOPIC` and `DEAD_LETTER_TOPIC`: where a query keeps the records that it cannot use.

use super::outline::{check_topic_name, reserved_topic};
use super::properties::Properties;
use super::{Planner, QueryPlan};
use crate::SqlError;
use crate::catalog::Source;

const LATE: &str = "LATE_TOPIC";
const DEAD_LETTERS: &str = "DEAD_LETTER_TOPIC";
pub(super) const PROPERTIES: &[&str] = &[LATE, DEAD_LETTERS];

/// The topics that a persistent query writes beside its sink.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct SideTopics {
    /// For records that are late.
    pub late: Option<String>,
    /// For those that fail.
    pub dead_letters: Option<String>,
}

impl SideTopics {
    /// Those that it has.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.late
            .iter()
            .chain(&self.dead_letters)
            .map(String::as_str)
    }
}

impl Planner<'_> {
    pub(super) fn side_topics(
        &self,
        properties: Properties<'_>,
        plan: &QueryPlan,
        sink: &Source,
    ) -> Result<SideTopics, SqlError> {
        let topic = |property: &str| {
            let Some(topic) = properties.text(property) else {
                return Ok(None);
            };
            check_topic_name(&topic)?;
            let name = &topic.value;
            let message = if self.settings.is_strict {
                format!("ksqlDB has no property {property}")
            } else if let Some(reason) = reserved_topic(name) {
                reason
            } else if *name == sink.topic {
                format!("{name} is the topic of this query's results")
            } else if self.catalog.feeds(name, plan) {
                format!("this query would read what it writes to {name}, without end")
            } else {
                return Ok(Some(topic.value));
            };
            Err(SqlError::mistake(message, topic.span))
        };
        Ok(SideTopics {
            late: topic(LATE)?,
            dead_letters: topic(DEAD_LETTERS)?,
        })
    }
}
