//! Whether a program with one schema can read what was written with another.

use std::cell::Cell;
use std::collections::HashSet;

use prost_reflect::{FieldDescriptor, Kind as Proto, MessageDescriptor};

use super::avro::{self, Kind, TypeId};
use super::json_schema::{self, Kind as JsonKind};
use super::protobuf;
use crate::{Language, Resolved, Result};

/// Types that are named can be chained far deeper than a schema's text nests.
const MAX_DEPTH: usize = 128;

/// A pair of types takes [`PAIR_STEPS`], and looking at a name takes one.
const MAX_STEPS: usize = 200_000_000;
const PAIR_STEPS: usize = 500;

/// Counts the work of a comparison. Each branch of a union may be tried with each of another's, at
/// every level.
#[derive(Default)]
struct Effort(Cell<usize>);

impl Effort {
    fn spend(&self, steps: usize) -> Verdict {
        self.0.set(self.0.get().saturating_add(steps));
        if self.0.get() > MAX_STEPS {
            return Err(format!("comparing them takes over {MAX_STEPS} steps"));
        }
        Ok(())
    }
}

/// The reason that it cannot.
type Verdict = Result<(), String>;

/// A schema in any language.
pub(crate) enum Parsed {
    Avro(avro::Schema),
    Protobuf(protobuf::Schema),
    Json(json_schema::Type),
}

impl Parsed {
    pub(crate) fn new(resolved: &Resolved) -> Result<Self> {
        Ok(match resolved.schema.language {
            Language::Avro => Self::Avro(avro::Schema::parse(resolved)?),
            Language::Protobuf => Self::Protobuf(protobuf::Schema::parse(resolved)?),
            Language::Json => Self::Json(json_schema::Type::parse(resolved)?),
        })
    }

    pub(crate) fn can_read(&self, writer: &Self) -> Verdict {
        let effort = Effort::default();
        let verdict = match (self, writer) {
            (Self::Avro(reader), Self::Avro(writer)) => {
                let mut pair = AvroPair {
                    reader,
                    writer,
                    effort: &effort,
                    records: HashSet::new(),
                };
                pair.types(reader.root(), writer.root(), 0)
            }
            (Self::Protobuf(reader), Self::Protobuf(writer)) => writer
                .file()
                .messages()
                .try_for_each(|written| protobuf_message(reader, &written)),
            (Self::Json(reader), Self::Json(writer)) => json(reader, writer, &effort),
            _ => Err("they are in different languages".to_owned()),
        };
        effort.spend(0).and(verdict)
    }
}

fn in_field(name: &str) -> impl FnOnce(String) -> String {
    move |reason| format!("in {name}, {reason}")
}

struct AvroPair<'a> {
    reader: &'a avro::Schema,
    writer: &'a avro::Schema,
    effort: &'a Effort,
    /// Pairs of records that fit, or that are being compared further up.
    records: HashSet<(TypeId, TypeId)>,
}

impl AvroPair<'_> {
    fn types(&mut self, read_id: TypeId, written_id: TypeId, depth: usize) -> Verdict {
        if depth == MAX_DEPTH {
            return Err(format!("types nest over {MAX_DEPTH} deep"));
        }
        let (read, written) = (&self.reader[read_id], &self.writer[written_id]);
        self.effort
            .spend(PAIR_STEPS + names_in(read).saturating_mul(names_in(written)))?;
        let cannot = || Err(format!("{} cannot be read as {}", written.name, read.name));
        let has_name = |name: &str| name.rsplit('.').next() == Some(written.short_name());
        let is_namesake = has_name(&read.name) || read.aliases.iter().any(|alias| has_name(alias));
        match (&read.kind, &written.kind) {
            (_, Kind::Union(branches)) => branches
                .iter()
                .try_for_each(|branch| self.types(read_id, *branch, depth + 1)),
            (Kind::Union(branches), _) => {
                let name = |id: &&TypeId| self.reader[**id].short_name() == written.short_name();
                if let Some(branch) = branches.iter().find(name) {
                    return self.types(*branch, written_id, depth + 1);
                }
                let fits = |id: &TypeId| self.types(*id, written_id, depth + 1).is_ok();
                let fits = branches.iter().any(fits).then_some(());
                fits.ok_or_else(|| format!("the union has no place for {}", written.name))
            }
            (Kind::Long, Kind::Int)
            | (Kind::Float, Kind::Int | Kind::Long)
            | (Kind::Double, Kind::Int | Kind::Long | Kind::Float)
            | (Kind::String, Kind::Bytes)
            | (Kind::Bytes, Kind::String) => Ok(()),
            _ if !is_namesake => cannot(),
            (Kind::Array(read), Kind::Array(written)) | (Kind::Map(read), Kind::Map(written)) => {
                self.types(*read, *written, depth + 1)
            }
            (Kind::Fixed(size), Kind::Fixed(other)) if size != other => {
                Err(format!("the size of {} differs", read.name))
            }
            (
                Kind::Enum {
                    symbols,
                    has_default,
                },
                Kind::Enum { symbols: used, .. },
            ) => match used.iter().find(|symbol| !symbols.contains(symbol)) {
                Some(symbol) if !has_default => Err(format!("{} lacks {symbol}", read.name)),
                _ => Ok(()),
            },
            (Kind::Record(_), Kind::Record(_)) if !self.records.insert((read_id, written_id)) => {
                Ok(())
            }
            (Kind::Record(read), Kind::Record(written)) => {
                self.fields(read, written, depth).inspect_err(|_| {
                    self.records.remove(&(read_id, written_id));
                })
            }
            (read, written) if std::mem::discriminant(read) == std::mem::discriminant(written) => {
                Ok(())
            }
            _ => cannot(),
        }
    }

    fn fields(&mut self, read: &[avro::Field], written: &[avro::Field], depth: usize) -> Verdict {
        read.iter().try_for_each(|field| {
            let is_same = |other: &&avro::Field| {
                other.name == field.name || field.aliases.contains(&other.name)
            };
            match written.iter().find(is_same) {
                Some(other) => self
                    .types(field.type_id, other.type_id, depth + 1)
                    .map_err(in_field(&field.name)),
                None if field.default.is_some() => Ok(()),
                None => Err(format!("the field {} needs a default", field.name)),
            }
        })
    }
}

/// How many names of a type may be compared with each name of another.
fn names_in(avro: &avro::Type) -> usize {
    let inner = match &avro.kind {
        Kind::Record(fields) => fields.iter().map(|field| 1 + field.aliases.len()).sum(),
        Kind::Enum { symbols, .. } => symbols.len(),
        Kind::Union(branches) => branches.len(),
        _ => 0,
    };
    1 + avro.aliases.len() + inner
}

fn protobuf_message(reader: &protobuf::Schema, written: &MessageDescriptor) -> Verdict {
    let name = written.full_name();
    let Some(read) = reader.file().parent_pool().get_message_by_name(name) else {
        // A map's entry goes with its field.
        let is_gone = written.is_map_entry().then_some(());
        return is_gone.ok_or_else(|| format!("the message {name} is missing"));
    };
    for field in read.fields() {
        match written.get_field(field.number()) {
            Some(other) if wire_type(&field) != wire_type(&other) => {
                return Err(format!(
                    "field {} of {name} has another type",
                    field.number()
                ));
            }
            None if field.is_required() => {
                return Err(format!("the field {} is required", field.full_name()));
            }
            _ => {}
        }
    }
    written
        .child_messages()
        .try_for_each(|inner| protobuf_message(reader, &inner))
}

/// A name that types share if one reads the other's bytes.
fn wire_type(field: &FieldDescriptor) -> String {
    match field.kind() {
        Proto::Int32
        | Proto::Int64
        | Proto::Uint32
        | Proto::Uint64
        | Proto::Bool
        | Proto::Enum(_) => "int64",
        Proto::Sint32 | Proto::Sint64 => "sint64",
        Proto::Fixed32 | Proto::Sfixed32 => "fixed32",
        Proto::Fixed64 | Proto::Sfixed64 => "fixed64",
        Proto::Float => "float",
        Proto::Double => "double",
        Proto::String | Proto::Bytes => "bytes",
        Proto::Message(message) => return message.full_name().to_owned(),
    }
    .to_owned()
}

fn json(read: &json_schema::Type, written: &json_schema::Type, effort: &Effort) -> Verdict {
    if written.is_nullable && !read.is_nullable {
        return Err("null is not allowed".to_owned());
    }
    json_present(read, written, effort)
}

/// Leaves aside whether what was written can be null.
fn json_present(read: &json_schema::Type, written: &json_schema::Type, effort: &Effort) -> Verdict {
    effort.spend(PAIR_STEPS)?;
    match (&read.kind, &written.kind) {
        (JsonKind::Any, _) | (_, JsonKind::Null) => Ok(()),
        (_, JsonKind::Union(branches)) => branches
            .iter()
            .try_for_each(|branch| json(read, branch, effort)),
        (JsonKind::Union(branches), _) => {
            let fits = branches
                .iter()
                .any(|branch| json_present(branch, written, effort).is_ok());
            fits.then_some(())
                .ok_or_else(|| "no branch allows what was written".to_owned())
        }
        (JsonKind::Array(read), JsonKind::Array(written))
        | (JsonKind::Map(read), JsonKind::Map(written))
        | (JsonKind::Pairs(read), JsonKind::Pairs(written)) => json(read, written, effort),
        (JsonKind::Object(read), JsonKind::Object(written)) => {
            effort.spend(read.len() * (1 + written.len()))?;
            read.iter().try_for_each(|property| {
                let other = written.iter().find(|other| other.name == property.name);
                if property.is_required
                    && property.value.default.is_none()
                    && other.is_none_or(|other| !other.is_required)
                {
                    return Err(format!("{} is required, and has no default", property.name));
                }
                other.map_or(Ok(()), |other| {
                    json(&property.value, &other.value, effort).map_err(in_field(&property.name))
                })
            })
        }
        (JsonKind::Long, JsonKind::Int)
        | (JsonKind::Double, JsonKind::Int | JsonKind::Long)
        | (JsonKind::Decimal { .. }, JsonKind::Decimal { .. }) => Ok(()),
        (read, written) if read == written => Ok(()),
        _ => Err("the type differs".to_owned()),
    }
}
