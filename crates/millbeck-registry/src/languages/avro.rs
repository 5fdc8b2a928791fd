//! Avro schemas.
//!
//! They are read here, and not by `apache-avro`, because that crate drops what Kafka Connect notes
//! on primitive types and refuses schemas that Java accepts, such as a decimal with no precision.

use std::ops::Index;

use super::Json;
use super::avro_parser::Parser;
use crate::{Language, RegistryError, Resolved, Result};

/// A schema, as a graph: a record can hold itself.
#[derive(Debug, Clone)]
pub struct Schema {
    pub(super) types: Vec<Type>,
    pub(super) root: TypeId,
}

/// A type's place in its [`Schema`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct TypeId(pub(super) usize);

/// One type.
#[derive(Debug, Clone)]
pub struct Type {
    /// How it is written.
    pub kind: Kind,
    /// What it means beyond that.
    pub logical: Option<Logical>,
    /// The full name of a record, enum or fixed, and otherwise the kind's own, like `int`.
    pub name: String,
    /// Its earlier names.
    pub aliases: Vec<String>,
}

/// How a type is written.
#[derive(Debug, Clone)]
#[expect(missing_docs, reason = "these are Avro's own names")]
pub enum Kind {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Bytes,
    String,
    Fixed(usize),
    Enum {
        symbols: Vec<String>,
        has_default: bool,
    },
    Array(TypeId),
    Map(TypeId),
    Record(Vec<Field>),
    Union(Vec<TypeId>),
}

/// What a type means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Logical {
    /// An unscaled big-endian integer.
    Decimal {
        /// Digits in all, if stated.
        precision: Option<u32>,
        /// Digits after the point.
        scale: u32,
    },
    /// Days since 1970.
    Date,
    /// A time of day, in this many units a millisecond.
    Time(i64),
    /// An instant, in this many units a millisecond.
    Timestamp(i64),
    /// A record of `key` and `value`, in an array that stands for a map.
    MapEntry,
}

/// A field of a record.
#[derive(Debug, Clone)]
pub struct Field {
    /// Its name.
    pub name: String,
    /// Its earlier names.
    pub aliases: Vec<String>,
    /// Its type.
    pub type_id: TypeId,
    /// Its default.
    pub default: Option<Json>,
}

impl Schema {
    /// Reads a schema.
    pub fn parse(resolved: &Resolved) -> Result<Self> {
        resolved.expect(Language::Avro)?;
        Parser::parse(resolved).map_err(|reason| RegistryError::invalid(Language::Avro, reason))
    }

    /// The type of a whole record.
    pub fn root(&self) -> TypeId {
        self.root
    }
}

impl Index<TypeId> for Schema {
    type Output = Type;

    #[inline]
    fn index(&self, id: TypeId) -> &Type {
        &self.types[id.0]
    }
}

impl Type {
    /// Its name without the namespace.
    pub fn short_name(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or_default()
    }
}

/// Whether Avro allows this as a field's name, or as one part of a full name.
pub fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && text
            .chars()
            .all(|next| next.is_alphanumeric() || next == '_')
}
