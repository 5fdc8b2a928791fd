//! The settings that change a plan.

use std::collections::BTreeSet;

use millbeck_formats::Format;

use super::formats::format_named;
use super::pull_limits::{LIMITS, PULLS, RANGE_SCANS, STREAM_PULLS, TABLE_SCANS};
use crate::SqlError;
use crate::syntax::Span;

/// The settings that change a plan. The defaults accept some statements that ksqlDB refuses.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// `millbeck.strict`: whether to lack the defaults that ksqlDB lacks, and refuse some of what it refuses.
    pub is_strict: bool,
    /// Whether a declaration without `KAFKA_TOPIC` takes its own name for the topic.
    pub names_topics: bool,
    /// The partitions of a declaration's new topic. With `None`, it must give `PARTITIONS`.
    pub default_partitions: Option<u32>,
    /// `ksql.persistence.default.format.key`.
    pub default_key_format: Format,
    /// `ksql.persistence.default.format.value`. With `None`, a declaration must give one.
    pub default_value_format: Option<Format>,
    /// Whether a key format that nobody chose, and that cannot hold the key, gives way to JSON.
    pub widens_key_format: bool,
    /// `ksql.persistence.wrap.single.values`. With `None`, each format has its habit.
    pub wraps_single_values: Option<bool>,
    /// `ksql.output.topic.name.prefix`.
    pub sink_topic_prefix: String,
    /// Whether a window with no `RETENTION` is kept for good.
    pub keeps_windows: bool,
    /// The settings that allow a kind of pull query, and are false.
    pub(super) switched_off: BTreeSet<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            is_strict: false,
            names_topics: true,
            default_partitions: Some(1),
            default_key_format: Format::Kafka,
            default_value_format: Some(Format::Json),
            widens_key_format: true,
            wraps_single_values: None,
            sink_topic_prefix: String::new(),
            keeps_windows: false,
            switched_off: BTreeSet::new(),
        }
    }
}

const KEY_FORMAT: &str = "ksql.persistence.default.format.key";
const VALUE_FORMAT: &str = "ksql.persistence.default.format.value";
const WRAP: &str = "ksql.persistence.wrap.single.values";
const PREFIX: &str = "ksql.output.topic.name.prefix";
const PARTITIONS: &str = "millbeck.default.partitions";
pub(crate) const STRICT: &str = "millbeck.strict";
const SUBSTITUTION: &str = "ksql.variable.substitution.enable";

impl Settings {
    /// The names that [`Settings::set`] knows.
    pub const NAMES: &[&str] = &[
        KEY_FORMAT,
        VALUE_FORMAT,
        WRAP,
        PREFIX,
        PARTITIONS,
        STRICT,
        SUBSTITUTION,
        PULLS,
        STREAM_PULLS,
        TABLE_SCANS,
        RANGE_SCANS,
        LIMITS,
    ];

    /// Gives a setting a value, or with `None` its default. A bad value's error points at `span`.
    /// Returns false, and changes nothing, for a name that is not in [`Settings::NAMES`].
    pub fn set(&mut self, name: &str, value: Option<&str>, span: Span) -> Result<bool, SqlError> {
        let default = Self::default();
        let invalid = |wanted: &str| SqlError::mistake(format!("{name} must be {wanted}"), span);
        let flag = |text: &str| {
            text.to_lowercase()
                .parse()
                .map_err(|_| invalid("true or false"))
        };
        let format = || value.map(|text| format_named(text, span)).transpose();
        match name {
            KEY_FORMAT => self.default_key_format = format()?.unwrap_or(default.default_key_format),
            VALUE_FORMAT => self.default_value_format = format()?.or(default.default_value_format),
            WRAP => self.wraps_single_values = value.map(flag).transpose()?,
            PREFIX => self.sink_topic_prefix = value.unwrap_or_default().to_owned(),
            PARTITIONS => {
                let count = |text: &str| text.parse().ok().filter(|count| *count > 0);
                let count = value.map_or(default.default_partitions, count);
                self.default_partitions =
                    Some(count.ok_or_else(|| invalid("a whole number above 0"))?);
            }
            STRICT => self.set_strict(value.map_or(Ok(false), flag)?),
            PULLS | STREAM_PULLS | TABLE_SCANS | RANGE_SCANS | LIMITS => {
                match value.map_or(Ok(true), flag)? {
                    true => self.switched_off.remove(name),
                    false => self.switched_off.insert(name.to_owned()),
                };
            }
            // The parser acts on this one.
            SUBSTITUTION => drop(value.map(flag).transpose()?),
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Takes away, or brings back, the defaults that ksqlDB lacks.
    fn set_strict(&mut self, is_strict: bool) {
        let lenient = Self::default();
        self.is_strict = is_strict;
        self.names_topics = !is_strict;
        self.widens_key_format = !is_strict;
        self.default_partitions = lenient.default_partitions.filter(|_| !is_strict);
        self.default_value_format = lenient.default_value_format.filter(|_| !is_strict);
    }
}
