//! Schemas as a registry holds them. They serialise as the registry's protocol spells them.

use std::collections::HashSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{RegistryError, Result};

/// How many schemas one schema may refer to, directly or not.
const MAX_IMPORTS: usize = 1000;
const MAX_IMPORT_DEPTH: usize = 64;

/// What a schema is written in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Language {
    /// Avro's JSON.
    #[default]
    Avro,
    /// A `.proto` file, or its descriptor in base64.
    Protobuf,
    /// JSON Schema.
    Json,
}

/// A schema's text, and the schemas that it uses.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Schema {
    /// What it is written in.
    #[serde(rename = "schemaType", default)]
    pub language: Language,
    /// The text.
    #[serde(rename = "schema")]
    pub text: String,
    /// Where to find what it imports.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub references: Vec<Reference>,
}

/// A schema that another one uses.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reference {
    /// What the user calls it: an Avro full name, an import's path, or a `$ref`.
    pub name: String,
    /// The subject that holds it.
    pub subject: String,
    /// Its version there.
    pub version: i32,
}

/// Which version of a subject.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Version {
    /// The newest.
    Latest,
    /// This one, counted from 1.
    Number(i32),
}

/// One version of a subject.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SubjectVersion {
    /// The subject.
    pub subject: String,
    /// The version, counted from 1.
    pub version: i32,
    /// The id that records carry.
    pub id: i32,
    /// The schema.
    #[serde(flatten)]
    pub schema: Schema,
}

/// A schema with the text of all that it refers to, so that reading it needs no registry.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resolved {
    /// Its id, or 0 if it has none.
    pub id: i32,
    /// The schema.
    pub schema: Schema,
    /// Each reference's name and text, after those that it uses itself.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub imports: Vec<(String, String)>,
}

impl Schema {
    /// A schema that refers to no other.
    pub fn new(language: Language, text: impl Into<String>) -> Self {
        Self {
            language,
            text: text.into(),
            references: Vec::new(),
        }
    }

    /// Adds a schema that this one uses.
    #[must_use]
    pub fn with_reference(mut self, reference: Reference) -> Self {
        self.references.push(reference);
        self
    }
}

impl Reference {
    /// A reference that is `name` to its user.
    pub fn new(name: impl Into<String>, subject: impl Into<String>, version: i32) -> Self {
        Self {
            name: name.into(),
            subject: subject.into(),
            version,
        }
    }
}

impl Version {
    /// The protocol writes the latest version as -1.
    #[doc(hidden)]
    pub fn numbered(number: i32) -> Self {
        match number {
            -1 => Self::Latest,
            number => Self::Number(number),
        }
    }
}

type Find<'a> = &'a dyn Fn(&str, Version) -> Result<Option<SubjectVersion>>;

impl Resolved {
    /// A schema that is in no registry, and refers to no other.
    pub fn unregistered(schema: Schema) -> Self {
        Self {
            id: 0,
            schema,
            imports: Vec::new(),
        }
    }

    /// Follows the schema's references with `find`.
    pub(crate) fn follow(schema: Schema, find: Find<'_>) -> Result<Self> {
        let mut imports = Vec::new();
        import(&schema, find, &mut HashSet::new(), &mut imports, 0)?;
        Ok(Self {
            id: 0,
            schema,
            imports,
        })
    }

    pub(crate) fn expect(&self, language: Language) -> Result<()> {
        if self.schema.language == language {
            return Ok(());
        }
        Err(RegistryError::OtherLanguage {
            id: self.id,
            found: self.schema.language,
            expected: language,
        })
    }
}

fn import(
    schema: &Schema,
    find: Find<'_>,
    seen: &mut HashSet<String>,
    imports: &mut Vec<(String, String)>,
    depth: usize,
) -> Result<()> {
    let invalid = |reason: String| RegistryError::invalid(schema.language, reason);
    for Reference {
        name,
        subject,
        version,
    } in &schema.references
    {
        if !seen.insert(name.clone()) {
            continue;
        }
        if seen.len() > MAX_IMPORTS || depth == MAX_IMPORT_DEPTH {
            return Err(invalid(format!(
                "it has more than {MAX_IMPORTS} references, or they nest over {MAX_IMPORT_DEPTH} deep"
            )));
        }
        let found = find(subject, Version::numbered(*version))?.ok_or_else(|| {
            invalid(format!(
                "it refers to version {version} of the subject {subject}, which does not exist"
            ))
        })?;
        import(&found.schema, find, seen, imports, depth + 1)?;
        imports.push((name.clone(), found.schema.text));
    }
    Ok(())
}

impl fmt::Display for Language {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Avro => "Avro",
            Self::Protobuf => "Protobuf",
            Self::Json => "JSON",
        })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Latest => formatter.write_str("latest"),
            Self::Number(number) => number.fmt(formatter),
        }
    }
}
