//! Settings from a Kafka Streams properties file.

mod honoured;
mod keys;
mod syntax;
mod table;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::str::FromStr;

use honoured::Draft;
use keys::Treatment;
use table::KEYS;

use crate::{Error, Result, RuntimeOptions, Settings};

/// A Kafka Streams properties file, as [`Settings`] and [`RuntimeOptions`].
///
/// Each key is honoured, needless here, or refused; `docs/settings.md` says which.
///
/// ```
/// use millbeck::{Properties, Runtime};
///
/// let properties: Properties = "application.id=orders\ncommit.intervall.ms=50".parse()?;
/// let runtime = Runtime::temporary(&properties.runtime_options())?;
/// let settings = properties.settings();
/// assert_eq!(
///     properties.unknown_keys()[0].to_string(),
///     "`commit.intervall.ms` is not a setting; did you mean `commit.interval.ms`?"
/// );
/// # Ok::<(), millbeck::Error>(())
/// ```
#[derive(Clone)]
pub struct Properties {
    entries: BTreeMap<String, String>,
    draft: Draft,
    unknown_keys: Vec<UnknownKey>,
}

/// A key that has no effect: a slip, or one of the program's own.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct UnknownKey {
    /// The key.
    pub key: String,
    /// A known key that is much like it.
    pub suggestion: Option<String>,
}

impl Properties {
    /// Reads a file in UTF-8, or else in ISO 8859-1 as Java does.
    ///
    /// # Errors
    ///
    /// If it cannot be read, has no `application.id`, or has bad values or refused keys. All are named.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let failed = |cause: &dyn fmt::Display| {
            Error::Setup(format!("{}: {cause}", path.as_ref().display()))
        };
        let bytes = std::fs::read(&path).map_err(|cause| failed(&cause))?;
        let text = String::from_utf8(bytes)
            .unwrap_or_else(|error| error.into_bytes().into_iter().map(char::from).collect());
        text.parse().map_err(|cause| failed(&cause))
    }

    /// The application's id and options, to which more can be added.
    pub fn settings(&self) -> Settings {
        let add = |settings: Settings, (key, value): (&String, _)| settings.property(key, value);
        self.entries.iter().fold(self.draft.settings.clone(), add)
    }

    /// The options for the whole process: `num.stream.threads` and `state.dir`.
    pub fn runtime_options(&self) -> RuntimeOptions {
        self.draft.runtime.clone()
    }

    /// The value of any key, as it was written.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.entries.get(key).map(String::as_str)
    }

    /// The keys that mean nothing to the library. Each has been logged as a warning.
    pub fn unknown_keys(&self) -> &[UnknownKey] {
        &self.unknown_keys
    }
}

impl FromStr for Properties {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let entries = syntax::parse(text).map_err(Error::Setup)?;
        let (mut draft, mut problems, mut unknown_keys) =
            (Draft::default(), Vec::new(), Vec::new());
        if !entries.contains_key("application.id") {
            problems.push("`application.id` is missing".to_owned());
        }
        for row in KEYS {
            let given = row.names().find_map(|name| entries.get_key_value(name));
            if let (Treatment::Honoured(apply), Some((key, value))) = (row.treatment, given)
                && let Err(expected) = apply(&mut draft, key, value.trim())
            {
                problems.push(format!("`{key}` is {value:?}, but must be {expected}"));
            }
        }
        for (key, value) in &entries {
            match keys::find(key) {
                Some(row) if row.refuses(value.trim()) => {
                    problems.push(format!(
                        "`{key}={}` is refused ({})",
                        value.trim(),
                        row.note
                    ));
                }
                Some(_) if key.ends_with("bootstrap.servers") => {
                    draft.settings.ignored_servers = Some(value.trim().to_owned());
                }
                Some(_) => {}
                None => {
                    let unknown = UnknownKey {
                        key: key.clone(),
                        suggestion: keys::suggest(key),
                    };
                    tracing::warn!("{unknown}");
                    unknown_keys.push(unknown);
                }
            }
        }
        if problems.is_empty() {
            return Ok(Self {
                entries,
                draft,
                unknown_keys,
            });
        }
        // A slip may be why something is missing.
        let slips = unknown_keys
            .iter()
            .filter(|unknown| unknown.suggestion.is_some());
        problems.extend(slips.map(UnknownKey::to_string));
        Err(Error::Setup(problems.join("\n")))
    }
}

/// Without the values, among which there may be passwords.
impl fmt::Debug for Properties {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_tuple("Properties")
            .field(&self.entries.keys())
            .finish()
    }
}

impl fmt::Display for UnknownKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "`{}` is not a setting", self.key.escape_debug())?;
        match &self.suggestion {
            Some(known) => write!(formatter, "; did you mean `{known}`?"),
            None => Ok(()),
        }
    }
}
