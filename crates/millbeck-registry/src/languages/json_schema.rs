//! JSON Schemas, as far as they say what type a value has. Other constraints are not read.

use std::collections::HashSet;

use super::Json;
use crate::{Language, RegistryError, Resolved, Result};

/// `$ref`s can make a short text stand for a huge tree.
const MAX_TYPES: usize = 100_000;
const MAX_DEPTH: usize = 64;
/// Names, lists and defaults are read again for each `$ref` that leads to them.
const MAX_READ_MIB: usize = 128;

/// What a schema, or a part of one, allows.
#[derive(Debug, Clone, PartialEq)]
pub struct Type {
    /// What it is, when it is not null.
    pub kind: Kind,
    /// Whether it may be null.
    pub is_nullable: bool,
    /// Its default.
    pub default: Option<Json>,
}

/// The kinds of value, with Kafka Connect's refinements.
#[derive(Debug, Clone, PartialEq)]
pub enum Kind {
    /// Not stated, or a schema that is inside itself.
    Any,
    /// Nothing but null.
    Null,
    /// True or false.
    Boolean,
    /// An integer that is stated to fit 32 bits.
    Int,
    /// Any other integer.
    Long,
    /// Any number.
    Double,
    /// An exact number.
    Decimal {
        /// Digits in all, if stated.
        precision: Option<u32>,
        /// Digits after the point.
        scale: u32,
    },
    /// A string.
    String,
    /// A string of base64.
    Bytes,
    /// Days since 1970.
    Date,
    /// Milliseconds of the day.
    Time,
    /// Milliseconds since 1970.
    Timestamp,
    /// An array.
    Array(Box<Type>),
    /// An object with any names.
    Map(Box<Type>),
    /// A map that is written as an array of `key` and `value` objects.
    Pairs(Box<Type>),
    /// An object with these properties.
    Object(Vec<Property>),
    /// One of several types, none of which is null.
    Union(Vec<Type>),
}

/// A property of an object.
#[derive(Debug, Clone, PartialEq)]
pub struct Property {
    /// Its name.
    pub name: String,
    /// Its type.
    pub value: Type,
    /// Whether it must be there.
    pub is_required: bool,
}

impl Type {
    /// Reads a schema.
    pub fn parse(resolved: &Resolved) -> Result<Self> {
        resolved.expect(Language::Json)?;
        let parse = |text: &str| serde_json::from_str::<Json>(text).map_err(invalid);
        let imports = resolved.imports.iter();
        let imports = imports.map(|(name, text)| Ok((name.as_str(), parse(text)?)));
        let imports = imports.collect::<Result<Vec<_>>>()?;
        let root = parse(&resolved.schema.text)?;
        if !matches!(root, Json::Object(_) | Json::Boolean(_)) {
            return Err(invalid("it must be an object"));
        }
        let mut parser = Parser {
            imports: &imports,
            open: Vec::new(),
            types: 0,
            read_bytes: 0,
        };
        parser.any(&root, &root)
    }

    fn of(kind: Kind) -> Self {
        Self {
            is_nullable: matches!(kind, Kind::Any | Kind::Null),
            kind,
            default: None,
        }
    }
}

struct Parser<'a> {
    imports: &'a [(&'a str, Json)],
    /// The schemas that the current one is inside.
    open: Vec<&'a Json>,
    types: usize,
    read_bytes: usize,
}

impl<'a> Parser<'a> {
    fn any(&mut self, json: &'a Json, document: &'a Json) -> Result<Type> {
        self.types += 1;
        if self.types > MAX_TYPES || self.open.len() == MAX_DEPTH {
            return Err(invalid(format_args!(
                "it has over {MAX_TYPES} parts, or nests over {MAX_DEPTH} deep"
            )));
        }
        if self.open.iter().any(|outer| std::ptr::eq(*outer, json)) {
            return Ok(Type::of(Kind::Any));
        }
        let depths = [
            ("default", usize::MAX),
            ("$ref", 0),
            ("type", 1),
            ("required", 1),
            ("properties", 1),
        ];
        let weights =
            depths.map(|(name, depth)| json.get(name).map_or(0, |it| it.weight_bytes(depth)));
        self.read_bytes += weights.iter().sum::<usize>();
        if self.read_bytes > MAX_READ_MIB << 20 {
            return Err(invalid(format_args!(
                "with each $ref written out, it takes over {MAX_READ_MIB} MiB"
            )));
        }
        self.open.push(json);
        let mut found = self.combined(json, document)?;
        self.open.pop();
        found.default = json.get("default").cloned().or(found.default);
        Ok(found)
    }

    fn combined(&mut self, json: &'a Json, document: &'a Json) -> Result<Type> {
        if let Some(reference) = json.text("$ref") {
            let found = self.follow(reference, document);
            let (json, document) =
                found.ok_or_else(|| invalid(format_args!("the $ref {reference} leads nowhere")))?;
            return self.any(json, document);
        }
        let own = match json.get("type") {
            Some(Json::Array(names)) => {
                let names = names.iter().map(Json::as_text);
                let kinds = names.map(|name| self.kind(name, json, document).map(Type::of));
                union(kinds.collect::<Result<_>>()?)
            }
            name => Type::of(self.kind(name.and_then(Json::as_text), json, document)?),
        };
        let mut each = |keyword| -> Result<Vec<Type>> {
            let parts = json.items(keyword).iter();
            parts.map(|part| self.any(part, document)).collect()
        };
        let parts = each("allOf")?;
        let is_merged = !parts.is_empty();
        let mut own = parts.into_iter().fold(own, intersection);
        if is_merged && let Kind::Object(properties) = &mut own.kind {
            // Only a merge can bring two with one name, of which the first counts.
            let mut names = HashSet::new();
            properties.retain(|property| names.insert(property.name.clone()));
        }
        let mut branches = each("oneOf")?;
        branches.extend(each("anyOf")?);
        let says_little = own.kind == Kind::Any || own.kind == Kind::Object(Vec::new());
        Ok(if says_little && !branches.is_empty() {
            union(branches)
        } else {
            own
        })
    }

    fn kind(&mut self, name: Option<&str>, json: &'a Json, document: &'a Json) -> Result<Kind> {
        let title = json.text("title");
        let logical = title.and_then(|title| title.strip_prefix("org.apache.kafka.connect.data."));
        let parameter = |name| json.get("connect.parameters")?.count(name);
        let mut inner = |schema: Option<&'a Json>| {
            let inner = schema.map_or(Ok(Type::of(Kind::Any)), |json| self.any(json, document));
            inner.map(Box::new)
        };
        let others = json.get("additionalProperties");
        Ok(
            match (
                name.or_else(|| implied_type(json)),
                logical,
                json.text("connect.type"),
            ) {
                (None, ..) => Kind::Any,
                (Some("null"), ..) => Kind::Null,
                (Some("boolean"), ..) => Kind::Boolean,
                (Some("number" | "integer" | "string"), Some("Decimal"), _) => Kind::Decimal {
                    precision: parameter("connect.decimal.precision"),
                    scale: parameter("scale").unwrap_or(0),
                },
                (Some("number" | "integer"), Some("Date"), _) => Kind::Date,
                (Some("number" | "integer"), Some("Time"), _) => Kind::Time,
                (Some("number" | "integer"), Some("Timestamp"), _) => Kind::Timestamp,
                (Some("number" | "integer"), _, Some("int8" | "int16" | "int32")) => Kind::Int,
                (Some("number"), _, Some("int64")) | (Some("integer"), ..) => Kind::Long,
                (Some("number"), ..) => Kind::Double,
                (Some("string"), _, Some("bytes")) => Kind::Bytes,
                (Some("string"), ..) => Kind::String,
                (Some("array"), _, Some("map")) => {
                    let properties = json.get("items").and_then(|entry| entry.get("properties"));
                    Kind::Pairs(inner(properties.and_then(|entry| entry.get("value")))?)
                }
                (Some("array"), ..) => Kind::Array(inner(json.get("items"))?),
                (Some("object"), _, Some("map")) => Kind::Map(inner(others)?),
                (Some("object"), ..) => match (json.get("properties"), others) {
                    (None, Some(Json::Object(_))) => Kind::Map(inner(others)?),
                    _ => Kind::Object(self.properties(json, document)?),
                },
                (Some(other), ..) => return Err(invalid(format_args!("there is no type {other}"))),
            },
        )
    }

    fn properties(&mut self, json: &'a Json, document: &'a Json) -> Result<Vec<Property>> {
        let Some(Json::Object(members)) = json.get("properties") else {
            return Ok(Vec::new());
        };
        let mut members: Vec<_> = members.iter().collect();
        members.sort_by_key(|(_, member)| member.count("connect.index").unwrap_or(u32::MAX));
        let required: HashSet<_> = json
            .items("required")
            .iter()
            .filter_map(Json::as_text)
            .collect();
        let property = |(name, member): (&String, &'a Json)| {
            Ok(Property {
                name: name.clone(),
                value: self.any(member, document)?,
                is_required: required.contains(name.as_str()),
            })
        };
        members.into_iter().map(property).collect()
    }

    /// The schema that a `$ref` names, and the document that holds it.
    fn follow(&self, reference: &str, document: &'a Json) -> Option<(&'a Json, &'a Json)> {
        let (file, pointer) = reference.split_once('#').unwrap_or((reference, ""));
        let document = if file.is_empty() || document.text("$id") == Some(file) {
            document
        } else {
            // A `$ref` may be relative to an `$id`, and a reference's name may be too.
            let ends = |long: &str, short: &str| long.ends_with(&format!("/{short}"));
            let file = file.trim_start_matches("./");
            let exact =
                |(name, json): &&(&str, Json)| *name == file || json.text("$id") == Some(file);
            let relative = |(name, _): &&(&str, Json)| ends(name, file) || ends(file, name);
            let imports = self.imports.iter();
            &imports
                .clone()
                .find(exact)
                .or_else(|| imports.clone().find(relative))?
                .1
        };
        let target = pointer
            .split('/')
            .skip(1)
            .try_fold(document, |json, step| match json {
                Json::Array(items) => items.get(step.parse::<usize>().ok()?),
                _ => json.get(&step.replace("~1", "/").replace("~0", "~")),
            })?;
        Some((target, document))
    }
}

/// The type of a schema that has no `type`.
fn implied_type(json: &Json) -> Option<&'static str> {
    let example = json.get("const").or_else(|| json.items("enum").first());
    match example {
        Some(Json::Boolean(_)) => Some("boolean"),
        Some(Json::Number(number)) if number.is_i64() => Some("integer"),
        Some(Json::Number(_)) => Some("number"),
        Some(_) => Some("string"),
        None if json.get("properties").is_some() => Some("object"),
        None => json.get("items").map(|_| "array"),
    }
}

fn union(mut branches: Vec<Type>) -> Type {
    let is_nullable = branches.iter().any(|branch| branch.is_nullable);
    branches.retain(|branch| branch.kind != Kind::Null);
    branches.dedup();
    let found = match branches.len() {
        0 => Type::of(Kind::Null),
        1 => branches.remove(0),
        _ => Type::of(Kind::Union(branches)),
    };
    Type {
        is_nullable,
        ..found
    }
}

fn intersection(mut first: Type, second: Type) -> Type {
    first.is_nullable &= second.is_nullable;
    match (&mut first.kind, second.kind) {
        (Kind::Object(properties), Kind::Object(more)) => properties.extend(more),
        (kind @ Kind::Any, other) => *kind = other,
        _ => {}
    }
    first
}

fn invalid(reason: impl std::fmt::Display) -> RegistryError {
    RegistryError::invalid(Language::Json, reason)
}
