//! The rows of the table of keys, and looking keys up in it.

use std::collections::BTreeMap;

use super::KEYS;
use super::honoured::Apply;

const CLIENT_PREFIXES: [&str; 6] = [
    "consumer.",
    "main.consumer.",
    "restore.consumer.",
    "global.consumer.",
    "producer.",
    "admin.",
];

pub(super) struct Key {
    /// Separated by spaces. A final `*` stands for anything.
    names: &'static str,
    /// They may have a client's prefix.
    is_of_clients: bool,
    pub(super) treatment: Treatment,
    pub(super) note: &'static str,
}

#[derive(Clone, Copy)]
pub(super) enum Treatment {
    /// The names are those of one setting, and the first that is given counts.
    Honoured(Apply),
    /// It is for the Kafka client, which checks it.
    PassedOn,
    Needless,
    Refused {
        unless: &'static [&'static str],
    },
}

pub(super) const fn honoured(names: &'static str, apply: Apply, note: &'static str) -> Key {
    Key {
        treatment: Treatment::Honoured(apply),
        ..needless(names, note)
    }
}

pub(super) const fn passed_on(names: &'static str, note: &'static str) -> Key {
    Key {
        treatment: Treatment::PassedOn,
        ..needless(names, note).of_clients()
    }
}

pub(super) const fn needless(names: &'static str, note: &'static str) -> Key {
    Key {
        names,
        is_of_clients: false,
        treatment: Treatment::Needless,
        note,
    }
}

pub(super) const fn refused(
    names: &'static str,
    unless: &'static [&'static str],
    note: &'static str,
) -> Key {
    Key {
        treatment: Treatment::Refused { unless },
        ..needless(names, note)
    }
}

impl Key {
    pub(super) const fn of_clients(self) -> Self {
        Self {
            is_of_clients: true,
            ..self
        }
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &'static str> {
        self.names.split(' ')
    }

    /// The entries that it honours: all that match a `*` and have no row of their own, or else the first
    /// of its names.
    pub(super) fn given_in<'a>(
        &self,
        entries: &'a BTreeMap<String, String>,
    ) -> Vec<(&'a String, &'a String)> {
        if self.names.ends_with('*') {
            let is_own = |key| find(key).is_some_and(|row| row.names == self.names);
            return entries.iter().filter(|(key, _)| is_own(key)).collect();
        }
        Vec::from_iter(self.names().find_map(|name| entries.get_key_value(name)))
    }

    pub(super) fn is_honoured(&self) -> bool {
        matches!(self.treatment, Treatment::Honoured(_))
    }

    pub(super) fn refuses(&self, value: &str) -> bool {
        matches!(self.treatment, Treatment::Refused { unless } if !unless.iter().any(|harmless| harmless.eq_ignore_ascii_case(value)))
    }

    /// Each name, with each prefix that it may have.
    fn spellings(&self) -> impl Iterator<Item = String> {
        let prefixes = CLIENT_PREFIXES.into_iter().filter(|_| self.is_of_clients);
        let prefixes = [""].into_iter().chain(prefixes);
        prefixes.flat_map(|prefix| self.names().map(move |name| format!("{prefix}{name}")))
    }
}

pub(super) fn find(key: &str) -> Option<&'static Key> {
    let matches = |name: String| {
        name.strip_suffix('*')
            .map_or(name == key, |start| key.starts_with(start))
    };
    KEYS.iter().find(|row| row.spellings().any(matches))
}

pub(super) fn suggest(key: &str) -> Option<String> {
    let key = key.to_ascii_lowercase().replace(['_', '-'], ".");
    let names = KEYS.iter().flat_map(Key::spellings);
    let near = names.filter(|name| name.len().abs_diff(key.len()) <= name.len() / 5);
    let scored = near.map(|name| (strsim::osa_distance(&key, &name), name));
    scored
        .filter(|(distance, name)| *distance <= name.len() / 5)
        .min()
        .map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page() -> String {
        let mut tables = [
            ("Honoured", "as"),
            ("Passed on", "for"),
            ("Refused", "why"),
            ("Needless", "why"),
        ]
        .map(|(title, column)| format!("\n## {title}\n\n| key | {column} |\n|---|---|\n"));
        let code = |text: &str| {
            if text.is_empty() {
                "empty".to_owned()
            } else {
                format!("`{text}`")
            }
        };
        for row in KEYS {
            let (table, unless) = match row.treatment {
                Treatment::Honoured(_) => (0, &[][..]),
                Treatment::Refused { unless } => (2, unless),
                Treatment::PassedOn => (1, &[][..]),
                Treatment::Needless => (3, &[][..]),
            };
            let names = row.names().map(code).collect::<Vec<_>>().join(", ");
            let client = if row.is_of_clients { " (client)" } else { "" };
            let unless = match unless
                .iter()
                .copied()
                .map(code)
                .collect::<Vec<_>>()
                .join(" or ")
            {
                harmless if harmless.is_empty() => harmless,
                harmless => format!(" Accepted if {harmless}."),
            };
            tables[table] += &format!("| {names}{client} | {}{unless} |\n", row.note);
        }
        include_str!("manual.md").to_owned() + &tables.concat()
    }

    #[test]
    fn the_manual_is_up_to_date() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/settings.md");
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(path, page()).unwrap();
        }
        let is_current = std::fs::read_to_string(path).unwrap() == page();
        assert!(
            is_current,
            "docs/settings.md is stale; run the tests with UPDATE_DOCS=1"
        );
    }
}
