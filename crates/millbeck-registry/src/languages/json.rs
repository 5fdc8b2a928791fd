//! JSON whose objects keep their order, which for a schema is that of its columns.

use std::fmt;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// A part of a schema's text. Objects are equal whatever their order.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Json {
    /// `null`.
    Null,
    /// `true` or `false`.
    Boolean(bool),
    /// A number.
    Number(serde_json::Number),
    /// A string.
    Text(String),
    /// An array.
    Array(Vec<Json>),
    /// An object.
    Object(IndexMap<String, Json>),
}

impl Json {
    /// An object with these members, in this order.
    pub fn object<'a>(members: impl IntoIterator<Item = (&'a str, Json)>) -> Self {
        let members = members.into_iter();
        Self::Object(
            members
                .map(|(name, json)| (name.to_owned(), json))
                .collect(),
        )
    }

    /// Adds a member, if this is an object.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl Into<Json>) -> Self {
        if let Self::Object(members) = &mut self {
            members.insert(name.to_owned(), value.into());
        }
        self
    }

    /// A member, if this is an object that has it.
    pub(crate) fn get(&self, name: &str) -> Option<&Self> {
        match self {
            Self::Object(members) => members.get(name),
            _ => None,
        }
    }

    /// The string that this is.
    pub(crate) fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?.as_text()
    }

    /// A member that is a whole number, or one in quotes.
    pub(crate) fn count(&self, name: &str) -> Option<u32> {
        match self.get(name)? {
            Self::Number(number) => number.as_u64()?.try_into().ok(),
            other => other.as_text()?.parse().ok(),
        }
    }

    /// The items of a member that is an array, or else none.
    pub(crate) fn items(&self, name: &str) -> &[Self] {
        match self.get(name) {
            Some(Self::Array(items)) => items,
            _ => &[],
        }
    }

    /// About how much memory a copy takes, if it stops at `depth` levels below this one.
    pub(crate) fn weight_bytes(&self, depth: usize) -> usize {
        let inner = |json: &Self| {
            depth
                .checked_sub(1)
                .map_or(0, |depth| json.weight_bytes(depth))
        };
        size_of::<Self>()
            + match self {
                Self::Text(text) => text.len(),
                Self::Array(items) if depth > 0 => items.iter().map(inner).sum(),
                Self::Object(members) if depth > 0 => members
                    .iter()
                    .map(|(name, json)| name.len() + inner(json))
                    .sum(),
                _ => 0,
            }
    }
}

impl From<&str> for Json {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<u32> for Json {
    fn from(number: u32) -> Self {
        Self::Number(number.into())
    }
}

impl fmt::Display for Json {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}
