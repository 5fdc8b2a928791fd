//! What counts as the same result, and how a difference is shown.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use super::functions::shown;
use super::trace::{Action, Comparison, Event, Row, Text};
use crate::suite::Result;

/// The outputs that have to match, by topic and key. The order across those is free.
#[derive(Default)]
pub(super) struct Outputs(BTreeMap<(String, Text), Vec<String>>);

impl Outputs {
    /// Takes in one step's outputs.
    pub(super) fn step(&mut self, comparison: Comparison, outputs: &[Event]) {
        if comparison == Comparison::Exact {
            self.0.clear();
        }
        for event in outputs {
            let entry = self
                .0
                .entry((event.topic.clone(), event.key.clone()))
                .or_default();
            match comparison {
                Comparison::Exact => entry.push(event.to_string()),
                Comparison::Final => {
                    *entry = event
                        .value
                        .iter()
                        .map(|value| format!("{value:?}"))
                        .collect()
                }
            }
        }
    }

    pub(super) fn check(&self, actual: &Self) -> Result<()> {
        differences(&self.0, &actual.0, |(topic, key)| {
            format!("{topic}, key {}", shown(key))
        })
    }
}

pub(super) fn check_store(comparison: Comparison, expected: &[Row], actual: &[Row]) -> Result<()> {
    // Some kinds of store have no timestamps in Kafka Streams.
    let has_timestamps =
        comparison == Comparison::Exact && expected.iter().any(|row| row.timestamp.is_some());
    let by_key = |rows: &[Row]| {
        let mut by_key = BTreeMap::<_, Vec<_>>::new();
        for Row {
            key,
            value,
            timestamp,
        } in rows
        {
            by_key.entry(key.clone()).or_default().push(
                match timestamp.filter(|_| has_timestamps) {
                    Some(timestamp) => format!("{value:?} at {timestamp}"),
                    None => format!("{value:?}"),
                },
            );
        }
        by_key
    };
    differences(&by_key(expected), &by_key(actual), |key| {
        format!("key {key}")
    })
}

fn differences<K: Ord>(
    expected: &BTreeMap<K, Vec<String>>,
    actual: &BTreeMap<K, Vec<String>>,
    name: impl Fn(&K) -> String,
) -> Result<()> {
    let mut report = String::new();
    for key in expected
        .keys()
        .chain(actual.keys())
        .collect::<BTreeSet<_>>()
    {
        let [expected, actual] = [expected, actual].map(|side| match side.get(key) {
            Some(lines) if !lines.is_empty() => lines.join(", "),
            _ => "nothing".to_owned(),
        });
        if expected != actual {
            report += &format!(
                "\n  {}\n    expected {expected}\n    got      {actual}",
                name(key)
            );
        }
    }
    if report.is_empty() {
        Ok(())
    } else {
        Err(format!("results differ{report}").into())
    }
}

impl Display for Event {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            Some(value) => write!(formatter, "{value:?} at {}", self.timestamp)?,
            None => write!(formatter, "null at {}", self.timestamp)?,
        }
        if !self.headers.is_empty() {
            write!(formatter, " with {:?}", self.headers)?;
        }
        Ok(())
    }
}

impl Display for Action {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Send(event) => write!(
                formatter,
                "{}, key {}, {event}",
                event.topic,
                shown(&event.key)
            ),
            Self::Wait { advance_wall_clock } => {
                write!(formatter, "{:?} pass", advance_wall_clock.0)
            }
        }
    }
}
