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
/// Each key is honoured, passed on to the Kafka client, needless here, or refused; `docs/settings.md` says which.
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
        let path = path.as_ref();
        Self::from_entries(Self::read(path)?).map_err(|cause| in_file(path, &cause))
    }

    /// The keys and values of any file in Java's syntax, such as a client's, with none of them checked.
    #[doc(hidden)]
    pub fn read(path: impl AsRef<Path>) -> Result<BTreeMap<String, String>> {
        let path = path.as_ref();
        let bytes = std::fs::read(path).map_err(|cause| in_file(path, &cause))?;
        let text = String::from_utf8(bytes)
            .unwrap_or_else(|error| error.into_bytes().into_iter().map(char::from).collect());
        syntax::parse(&text).map_err(|cause| in_file(path, &cause))
    }

    /// The keys that are for the Kafka client, with their values, as `KafkaConfig::from_properties`
    /// takes them.
    pub fn client_settings(&self) -> impl Iterator<Item = (&str, &str)> {
        let entries = self.entries.iter().map(|(key, value)| (&**key, &**value));
        entries.filter(|(key, _)| {
            keys::find(key).is_some_and(|row| matches!(row.treatment, Treatment::PassedOn))
        })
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
        Self::from_entries(syntax::parse(text).map_err(Error::Setup)?)
    }
}

impl Settings {
    /// Sets one option by its name in a [properties file](Properties).
    ///
    /// # Errors
    ///
    /// If the value is bad, or the key is not one that is honoured.
    pub fn set(self, key: &str, value: &str) -> Result<Self> {
        let entries = BTreeMap::from([(key.to_owned(), value.to_owned())]);
        if !KEYS
            .iter()
            .any(|row| row.is_honoured() && !row.given_in(&entries).is_empty())
        {
            return Err(Error::Setup(format!(
                "`{key}` is not a setting of an application"
            )));
        }
        let mut draft = Draft::from(self);
        match honour(&mut draft, &entries).pop() {
            Some(problem) => Err(Error::Setup(problem)),
            None => Ok(draft.settings),
        }
    }
}

/// Returns what is wrong with the values.
fn honour(draft: &mut Draft, entries: &BTreeMap<String, String>) -> Vec<String> {
    let mut problems = Vec::new();
    for row in KEYS {
        let Treatment::Honoured(apply) = row.treatment else {
            continue;
        };
        for (key, value) in row.given_in(entries) {
            if let Err(expected) = apply(draft, key, value.trim()) {
                problems.push(format!("`{key}` is {value:?}, but must be {expected}"));
            }
        }
    }
    problems
}

fn in_file(path: &Path, cause: &dyn fmt::Display) -> Error {
    Error::Setup(format!("{}: {cause}", path.display()))
}

impl Properties {
    fn from_entries(entries: BTreeMap<String, String>) -> Result<Self> {
        let (mut draft, mut problems, mut unknown_keys) =
            (Draft::from(Settings::new("")), Vec::new(), Vec::new());
        if !entries.contains_key("application.id") {
            problems.push("`application.id` is missing".to_owned());
        }
        problems.extend(honour(&mut draft, &entries));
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
