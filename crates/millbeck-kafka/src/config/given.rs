//! The properties that a user gave, checked against the table and handed out by type.
//!
//! A bad value is noted and a harmless one returned, so that one error can name every problem.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use super::table::{self, Row, Treatment};
use super::{ConfigError, Secret};

/// One client does the work of all of these. Where they disagree, the first counts.
const PREFIXES: [&str; 7] = [
    "producer.",
    "main.consumer.",
    "consumer.",
    "admin.",
    "",
    "restore.consumer.",
    "global.consumer.",
];

#[derive(Default)]
pub(super) struct Given {
    /// By the first name of the setting's row.
    entries: BTreeMap<&'static str, Entry>,
    problems: Vec<String>,
    notes: Vec<String>,
}

struct Entry {
    /// As the user spelt it.
    key: String,
    value: String,
    is_used: bool,
}

impl Given {
    pub(super) fn new(
        properties: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Self {
        let owned = |text: &str| text.trim().to_owned();
        let properties: BTreeMap<_, _> = properties
            .into_iter()
            .map(|(key, value)| (owned(key.as_ref()), owned(value.as_ref())))
            .collect();
        let mut properties = Vec::from_iter(properties);
        properties.sort_by_key(|(key, _)| split_prefix(key).0);
        let mut given = Self::default();
        for (key, value) in properties {
            given.add(key, value);
        }
        given
    }

    fn add(&mut self, key: String, value: String) {
        let name = split_prefix(&key).1;
        let Some(row) = table::find(name) else {
            // A lost `\` in a properties file turns the lines of an inline key into keys.
            if key.len() > 24
                && key
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(&byte))
            {
                return self.problem(
                    "a key looks like part of a value; is a `\\` missing at a line's end?".into(),
                );
            }
            let hint = table::suggest(name).map(|known| format!("; did you mean `{known}`?"));
            let (key, hint) = (key.escape_debug(), hint.unwrap_or_default());
            return self.problem(format!("`{key}` is not a Kafka client's setting{hint}"));
        };
        match row.treatment {
            Treatment::Honoured { .. } => self.honour(row, key, value),
            Treatment::Needless { true_of } | Treatment::Refused { unless: true_of }
                if true_of.iter().any(|ours| ours.eq_ignore_ascii_case(&value)) => {}
            Treatment::Needless { .. } => self.note(format!("`{key}` has no effect. {}", row.note)),
            Treatment::Refused { .. } => self.problem(format!("`{key}` is refused. {}", row.note)),
        }
    }

    fn honour(&mut self, row: &Row, key: String, value: String) {
        let Some(first) = self.entries.get(row.name()) else {
            let is_used = false;
            let entry = Entry {
                key,
                value,
                is_used,
            };
            self.entries.insert(row.name(), entry);
            return;
        };
        let winner = &first.key;
        let identity = ["bootstrap.", "security.", "ssl.", "sasl."];
        if first.value == value {
        } else if identity.iter().any(|start| row.name().starts_with(start)) {
            self.problem(format!(
                "`{winner}` and `{key}` differ, but one client reads, writes and manages topics"
            ));
        } else {
            self.note(format!("`{key}` has no effect. `{winner}` overrides it."));
        }
    }

    /// The value as given, which may be empty, or else the table's default.
    fn value(&mut self, name: &str) -> &str {
        if let Some(entry) = self.entries.get_mut(name) {
            entry.is_used = true;
            return &entry.value;
        }
        match table::find(name).map(|row| row.treatment) {
            Some(Treatment::Honoured { default }) => default,
            _ => unreachable!("`{name}` has no row"),
        }
    }

    /// How the user spelt a setting's name.
    pub(super) fn key(&self, name: &str) -> String {
        let entry = self.entries.get(name);
        entry.map_or(name, |entry| &entry.key).to_owned()
    }

    pub(super) fn text(&mut self, name: &str) -> Option<String> {
        Some(self.value(name).to_owned()).filter(|value| !value.is_empty())
    }

    pub(super) fn secret(&mut self, name: &str) -> Option<Secret> {
        self.text(name).map(Secret)
    }

    pub(super) fn list(&mut self, name: &str) -> Vec<String> {
        let items = self.value(name).split([',', ' ', '\t']);
        items
            .filter(|item| !item.is_empty())
            .map(Into::into)
            .collect()
    }

    pub(super) fn one_of(&mut self, name: &str, choices: &[&'static str]) -> &'static str {
        let value = self.value(name);
        let found = choices
            .iter()
            .find(|choice| choice.eq_ignore_ascii_case(value));
        found.copied().unwrap_or_else(|| {
            self.reject(name, &format!("one of {choices:?}"));
            choices[0]
        })
    }

    pub(super) fn flag(&mut self, name: &str) -> bool {
        self.one_of(name, &["false", "true"]) == "true"
    }

    /// The protocol's numbers have 32 bits.
    pub(super) fn number(&mut self, name: &str, range: RangeInclusive<i32>) -> i32 {
        let number = self.value(name).parse().ok();
        number
            .filter(|number| range.contains(number))
            .unwrap_or_else(|| {
                let (least, most) = range.into_inner();
                self.reject(name, &format!("a whole number from {least} to {most}"));
                least
            })
    }

    pub(super) fn size(&mut self, name: &str, least: i32) -> usize {
        self.number(name, least..=i32::MAX) as usize
    }

    pub(super) fn millis(&mut self, name: &str, least: i32) -> Duration {
        Duration::from_millis(self.number(name, least..=i32::MAX) as u64)
    }

    /// Quotes the value, so it is not for secrets.
    pub(super) fn reject(&mut self, name: &str, expected: &str) {
        let (key, value) = (self.key(name), self.value(name).to_owned());
        self.problem(format!("`{key}` is {value:?}, but must be {expected}"));
    }

    pub(super) fn problem(&mut self, problem: String) {
        if !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
    }

    pub(super) fn note(&mut self, note: String) {
        self.notes.push(note);
    }

    /// Takes over what was found in the options of another setting's value.
    pub(super) fn absorb(&mut self, inner: Self) {
        match inner.finish() {
            Ok(notes) => self.notes.extend(notes),
            Err(ConfigError(problems)) => self.problem(problems),
        }
    }

    /// Gives the notes, if there is no problem.
    pub(super) fn finish(mut self) -> Result<Vec<String>, ConfigError> {
        if !self.problems.is_empty() {
            return Err(ConfigError(self.problems.join("\n")));
        }
        let unused = self.entries.iter().filter(|(_, entry)| !entry.is_used);
        self.notes.extend(unused.map(|(name, Entry { key, .. })| {
            let chooser = match name.split('.').next() {
                Some("compression") => "`compression.type`",
                Some("sasl") => "`security.protocol` and `sasl.mechanism`",
                _ => "`security.protocol` and these stores",
            };
            format!("`{key}` has no effect with this {chooser}.")
        }));
        Ok(self.notes)
    }
}

/// The prefix's rank, and the rest of the key.
fn split_prefix(key: &str) -> (usize, &str) {
    let ranked = PREFIXES.iter().enumerate();
    let splits = ranked.filter_map(|(rank, prefix)| Some((rank, key.strip_prefix(prefix)?)));
    splits
        .min_by_key(|(_, name)| name.len())
        .unwrap_or((0, key))
}
