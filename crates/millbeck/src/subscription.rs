//! Which topics a reader takes, and where it begins in them.

use std::sync::Arc;
use std::time::Duration;

use millbeck_log::{Log, Offset, TopicPartition};
use regex_lite::Regex;

use crate::runtime::FoundTopic;
use crate::stable_hash::stable_hash;
use crate::time::millis;
use crate::{Error, Result};

/// The topics of time marks and of recorded topologies begin with this.
const RESERVED_PREFIX: &str = "_millbeck-";

/// Where a reader begins in a partition in which it has no position.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum StartAt {
    /// At the first record that is kept. This is the default.
    #[default]
    Earliest,
    /// After the last one.
    Latest,
    /// At the first record whose timestamp in the topic is at most this long before the wall clock, or
    /// else after the last. The embedded log reads the partition that far to find it.
    Ago(Duration),
    /// Nowhere: it is an error to have no position.
    Committed,
}

impl StartAt {
    pub(crate) fn offset_in(
        self,
        log: &dyn Log,
        partition: &TopicPartition,
        now_ms: i64,
    ) -> Result<Offset> {
        Ok(match self {
            Self::Earliest => log.offsets(partition)?.start,
            Self::Latest => log.offsets(partition)?.end,
            Self::Ago(duration) => {
                log.offset_at_time(partition, now_ms.saturating_sub(millis(duration)))?
            }
            Self::Committed => {
                return Err(Error::Setup(format!(
                    "there is no position in {partition}, and `StartAt::Committed` allows no other start"
                )));
            }
        })
    }
}

/// The topics of a source. Each list is in order, and not empty.
#[derive(Clone)]
pub(crate) enum Subscription {
    Names(Vec<Arc<str>>),
    Patterns(Vec<Arc<str>>),
}

impl Subscription {
    pub(crate) fn and(mut self, further: &str) -> Self {
        let (Self::Names(list) | Self::Patterns(list)) = &mut self;
        list.push(further.into());
        list.sort();
        self
    }

    /// Its names or its patterns.
    pub(crate) fn entries(&self) -> &[Arc<str>] {
        let (Self::Names(list) | Self::Patterns(list)) = self;
        list
    }

    /// The topics that it names outright.
    pub(crate) fn names(&self) -> &[Arc<str>] {
        match self {
            Self::Names(names) => names,
            Self::Patterns(_) => &[],
        }
    }

    /// One name for all of it, which can be part of a topic's.
    pub(crate) fn label(&self) -> Arc<str> {
        match self {
            Self::Names(names) => names.join("-").into(),
            Self::Patterns(patterns) => {
                let text = patterns.join("|");
                let letters: String = text.chars().filter(char::is_ascii_alphanumeric).collect();
                format!("{letters}-{:08x}", stable_hash(&text) as u32).into()
            }
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        match self {
            Self::Names(_) => Ok(()),
            Self::Patterns(patterns) => patterns
                .iter()
                .try_for_each(|pattern| compile(pattern).map(drop)),
        }
    }

    /// Those of `names` that its patterns match, if it has any.
    pub(crate) fn matches<'a>(&self, names: &'a [String]) -> Result<Vec<&'a str>> {
        let Self::Patterns(patterns) = self else {
            return Ok(Vec::new());
        };
        let compiled = patterns.iter().map(|pattern| compile(pattern));
        let compiled = compiled.collect::<Result<Vec<_>>>()?;
        let is_match = |name: &&str| {
            !name.starts_with(RESERVED_PREFIX) && compiled.iter().any(|it| it.is_match(name))
        };
        Ok(names.iter().map(String::as_str).filter(is_match).collect())
    }

    /// The topics as they are now, of which there is at least one. No pattern matches a `hidden` one.
    pub(crate) fn find(
        &self,
        log: &dyn Log,
        hidden: impl Fn(&str) -> bool,
    ) -> Result<Vec<FoundTopic>> {
        let patterns = match self {
            Self::Names(names) => {
                return names
                    .iter()
                    .map(|name| FoundTopic::existing(log, name))
                    .collect();
            }
            Self::Patterns(patterns) => patterns,
        };
        let all = log.topic_names()?;
        let mut names = self.matches(&all)?;
        names.retain(|name| !hidden(name));
        if names.is_empty() {
            return Err(Error::Setup(format!(
                "no topic matches `{}`",
                patterns.join("` or `")
            )));
        }
        names
            .iter()
            .map(|name| FoundTopic::existing(log, name))
            .collect()
    }
}

fn compile(pattern: &str) -> Result<Regex> {
    // Alone first, since the brackets around it could make `a)(b` pass.
    Regex::new(pattern)
        .and_then(|_| Regex::new(&format!("^(?:{pattern})$")))
        .map_err(|cause| {
            Error::Topology(format!("`{pattern}` is not a regular expression: {cause}"))
        })
}

pub(crate) fn read_twice(topic: &str) -> String {
    format!("the topic `{topic}` is read twice; read it once, and use that stream or table twice")
}
