//! A client for a Schema Registry server.
//!
//! ```
//! use std::sync::Arc;
//!
//! use millbeck_registry::Schemas;
//! use millbeck_registry_client::HttpRegistry;
//!
//! let registry = HttpRegistry::from_properties([
//!     ("schema.registry.url", "http://127.0.0.1:8081"),
//!     ("basic.auth.user.info", "ada:secret"),
//! ])?;
//! let schemas = Schemas::new(Arc::new(registry));
//! # Ok::<(), millbeck_registry::RegistryError>(())
//! ```

mod credentials;
mod settings;
mod transport;

use millbeck_registry::{RegistryError, Schema, SchemaRegistry, SubjectVersion, Version};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use self::settings::Settings;
use self::transport::{Request, Transport};

type Result<T> = std::result::Result<T, RegistryError>;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
/// The registry's codes for a subject, version or schema that it lacks, or has deleted.
const ABSENT: std::ops::RangeInclusive<u32> = 40401..=40404;

/// A Schema Registry server, or several that hold the same schemas.
pub struct HttpRegistry(Transport);

#[derive(Deserialize)]
struct Identified {
    id: i32,
}

#[derive(Deserialize)]
struct Verdict {
    is_compatible: bool,
    #[serde(default)]
    messages: Vec<String>,
}

impl HttpRegistry {
    /// Whether this is a setting of ksqlDB's for its registry.
    #[doc(hidden)]
    pub fn has_setting(name: &str) -> bool {
        name.starts_with(settings::PREFIXES[0])
    }

    /// A client with the settings of Confluent's, which may start with `ksql.schema.registry.` or
    /// `schema.registry.`. It connects at its first call.
    pub fn from_properties(
        properties: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Result<Self> {
        Transport::new(Settings::new(properties)).map(Self)
    }

    /// The id that the schema has in the subject. This needs no right to write.
    fn find(&self, subject: &str, schema: &Schema) -> Result<Option<i32>> {
        let found = self.0.call(&subject_path(subject), Request::Post(schema));
        Ok(optional(found)?.map(|Identified { id }| id))
    }
}

impl SchemaRegistry for HttpRegistry {
    fn schema(&self, id: i32) -> Result<Option<Schema>> {
        optional(self.0.call(&format!("/schemas/ids/{id}"), Request::Get))
    }

    fn version(&self, subject: &str, version: Version) -> Result<Option<SubjectVersion>> {
        // A schema that is still read may refer to a version that has been deleted softly.
        let query = if version == Version::Latest {
            ""
        } else {
            "?deleted=true"
        };
        let path = format!("{}/versions/{version}{query}", subject_path(subject));
        optional(self.0.call(&path, Request::Get))
    }

    fn register(&self, subject: &str, schema: &Schema) -> Result<i32> {
        if let Some(id) = self.find(subject, schema)? {
            return Ok(id);
        }
        let path = format!("{}/versions", subject_path(subject));
        match self.0.call(&path, Request::Post(schema)) {
            Ok(Identified { id }) => Ok(id),
            Err(RegistryError::Refused {
                code: 409 | 40901,
                message,
            }) => Err(incompatible(subject, message)),
            Err(error) => Err(error),
        }
    }

    fn check(&self, subject: &str, schema: &Schema) -> Result<()> {
        if self.find(subject, schema)?.is_some() {
            return Ok(());
        }
        let path = format!(
            "/compatibility{}/versions/latest?verbose=true",
            subject_path(subject)
        );
        match optional(self.0.call(&path, Request::Post(schema)))? {
            Some(Verdict {
                is_compatible: false,
                messages,
            }) => Err(incompatible(subject, messages.join("; "))),
            _ => Ok(()),
        }
    }

    fn delete_subject(&self, subject: &str) -> Result<Vec<i32>> {
        let deleted = self.0.call(&subject_path(subject), Request::Delete);
        Ok(optional(deleted)?.unwrap_or_default())
    }

    fn is_remote(&self) -> bool {
        true
    }
}

impl std::fmt::Debug for HttpRegistry {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .debug_struct("HttpRegistry")
            .finish_non_exhaustive()
    }
}

fn subject_path(subject: &str) -> String {
    format!("/subjects/{}", utf8_percent_encode(subject, RESERVED))
}

fn incompatible(subject: &str, reason: String) -> RegistryError {
    RegistryError::Incompatible {
        subject: subject.to_owned(),
        reason,
    }
}

fn optional<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(RegistryError::Refused { code, .. }) if ABSENT.contains(&code) => Ok(None),
        other => other.map(Some),
    }
}
