//! The settings as they were given. Each is taken once, so that those left over are unknown.

use std::collections::BTreeMap;
use std::time::Duration;

use millbeck_registry::RegistryError;

use crate::Result;

pub(crate) const PREFIXES: [&str; 2] = ["ksql.schema.registry.", "schema.registry."];

/// Those of Confluent's client that mean nothing here.
const IGNORED: [&str; 5] = [
    "max.schemas.per.subject",
    "missing.cache.size",
    "missing.id.cache.ttl.sec",
    "missing.schema.cache.ttl.sec",
    "bearer.auth.cache.expiry.buffer.seconds",
];

pub(crate) struct Settings {
    given: BTreeMap<String, String>,
    known: Vec<&'static str>,
}

impl Settings {
    pub(crate) fn new(
        properties: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Self {
        let short = |name: &str| {
            let short = PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix));
            short.unwrap_or(name).to_owned()
        };
        let properties = properties.into_iter();
        Self {
            given: properties
                .map(|(name, value)| (short(name.as_ref()), value.as_ref().trim().to_owned()))
                .collect(),
            known: Vec::new(),
        }
    }

    pub(crate) fn take(&mut self, name: &'static str) -> Option<String> {
        self.known.push(name);
        self.given.remove(name).filter(|value| !value.is_empty())
    }

    pub(crate) fn number(&mut self, name: &'static str, default: u32) -> Result<u32> {
        let given = self.take(name).map(|text| text.parse());
        given
            .unwrap_or(Ok(default))
            .map_err(|_| wrong(name, "must be a whole number"))
    }

    pub(crate) fn duration(&mut self, name: &'static str, default_ms: u32) -> Result<Duration> {
        Ok(Duration::from_millis(self.number(name, default_ms)?.into()))
    }

    pub(crate) fn take_tls(&mut self) -> Vec<(String, String)> {
        self.given
            .extract_if(.., |name, _| name.starts_with("ssl."))
            .collect()
    }

    pub(crate) fn finish(self) -> Result<()> {
        let Some(name) = self
            .given
            .keys()
            .find(|name| !IGNORED.contains(&name.as_str()))
        else {
            return Ok(());
        };
        let nearest = self
            .known
            .iter()
            .min_by_key(|known| strsim::levenshtein(known, name));
        Err(wrong(
            name,
            format_args!(
                "is not known; the nearest is `{}`",
                nearest.unwrap_or(&"url")
            ),
        ))
    }
}

/// It never repeats a value, which may be a secret.
pub(crate) fn wrong(name: &str, problem: impl std::fmt::Display) -> RegistryError {
    RegistryError::Setting(format!("the Schema Registry setting `{name}` {problem}"))
}
