//! What can go wrong with a registry.

use crate::Language;

/// A call to a registry that failed, or a schema that cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RegistryError {
    /// There is no registry.
    #[error("no Schema Registry is configured; set ksql.schema.registry.url")]
    NotConfigured,
    /// A setting is wrong.
    #[error("{0}")]
    Setting(String),
    /// The schema with this id is being fetched.
    #[error("waiting for schema {0} from the Schema Registry")]
    Pending(i32),
    /// The registry cannot be reached, has failed, or does not let us in.
    #[error("the Schema Registry is unavailable: {0}")]
    Unavailable(String),
    /// No schema has this id.
    #[error("the Schema Registry has no schema with the id {0}")]
    UnknownId(i32),
    /// There is no such subject.
    #[error("the Schema Registry has no subject {0}")]
    UnknownSubject(String),
    /// The subject has no such version.
    #[error("the subject {subject} has no version {version}")]
    UnknownVersion {
        /// The subject.
        subject: String,
        /// The version.
        version: crate::Version,
    },
    /// The schema breaks the subject's compatibility rule.
    #[error("the schema is not compatible with what the subject {subject} holds: {reason}")]
    Incompatible {
        /// The subject.
        subject: String,
        /// What differs.
        reason: String,
    },
    /// The text is not a schema.
    #[error("not a valid {language} schema: {reason}")]
    Invalid {
        /// What it should have been.
        language: Language,
        /// What is wrong.
        reason: String,
    },
    /// The schema is in another language than the format needs.
    #[error("schema {id} is in {found}, and this format needs {expected}")]
    OtherLanguage {
        /// The schema's id.
        id: i32,
        /// Its language.
        found: Language,
        /// The format's.
        expected: Language,
    },
    /// Any other refusal.
    #[error("the Schema Registry refused: {message}")]
    Refused {
        /// The registry protocol's `error_code`.
        code: u32,
        /// Why.
        message: String,
    },
}

impl RegistryError {
    /// Whether the same call may succeed later. A record that meets such an error has to wait.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Pending(_) | Self::Unavailable(_))
    }

    /// The registry protocol's `error_code`. Its first three digits are the HTTP status.
    #[doc(hidden)]
    pub fn code(&self) -> u32 {
        match self {
            Self::UnknownSubject(_) => 40401,
            Self::UnknownVersion { .. } => 40402,
            Self::UnknownId(_) => 40403,
            Self::Incompatible { .. } => 409,
            Self::Invalid { .. } | Self::OtherLanguage { .. } => 42201,
            Self::Refused { code, .. } => *code,
            Self::NotConfigured | Self::Setting(_) | Self::Pending(_) | Self::Unavailable(_) => {
                50001
            }
        }
    }

    pub(crate) fn invalid(language: Language, reason: impl std::fmt::Display) -> Self {
        Self::Invalid {
            language,
            reason: reason.to_string(),
        }
    }
}
