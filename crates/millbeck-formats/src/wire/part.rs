//! The key or the value of a topic's records: columns, a format, and the schema that goes with them.

use std::sync::Arc;

use millbeck_registry::{self as registry, Language, Resolved, Schema};
use prost_reflect::MessageDescriptor;

use super::inference::Inference;
use super::{avro, json, protobuf};
use crate::{Decoder, Encoder, Field, Format, FormatError, Schemas, SqlType};

/// The key or the value of a source's records.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecordPart {
    /// Its columns.
    pub columns: Vec<Field>,
    /// How they become bytes.
    pub format: Format,
    /// Whether a single column is inside an object or a record, in a format that has the choice.
    pub wrapped: bool,
    /// Whether `wrapped` was asked for, and is not just the format's habit.
    pub is_wrapping_stated: bool,
    /// Its schema, in a format that has one.
    pub schema: SchemaChoice,
}

/// Which schema a [`RecordPart`] is written with.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SchemaChoice {
    /// The subject that it is registered under.
    pub subject: String,
    /// The name of the Avro record or the Protobuf message.
    pub full_name: Option<String>,
    /// The schema, if it is not made from the columns.
    pub pinned: Option<Arc<Resolved>>,
}

impl RecordPart {
    /// These columns in this format, with no subject.
    pub fn new(columns: Vec<Field>, format: Format, wrapped: bool) -> Self {
        Self {
            columns,
            format,
            wrapped,
            is_wrapping_stated: false,
            schema: SchemaChoice::default(),
        }
    }

    /// Whether it is one column by itself.
    pub fn is_bare(&self) -> bool {
        self.columns.len() == 1 && self.unwraps()
    }

    fn unwraps(&self) -> bool {
        self.format.can_unwrap() && !(self.wrapped && self.format.can_wrap())
    }

    /// The same columns in a format that needs no registry, whose bytes can stand for a key.
    #[must_use]
    pub fn internal(&self) -> Self {
        if self.format.uses_registry() {
            Self::new(self.columns.clone(), Format::Json, false)
        } else {
            self.clone()
        }
    }

    /// Whether bytes that were written for this can be copied to `other`.
    pub fn same_bytes_as(&self, other: &Self) -> bool {
        // A bare column's name is not in the bytes.
        let have_same_names = self.columns == other.columns || self.is_bare() && other.is_bare();
        self.format == other.format
            && !self.format.uses_registry()
            && self.is_bare() == other.is_bare()
            && have_same_names
    }

    /// Checks, without a registry, that the columns can be written.
    pub fn check(&self) -> Result<(), FormatError> {
        self.format.check(&self.columns)?;
        match (self.schema()?, &self.schema.pinned) {
            (Some(_), Some(pinned)) => Encoder::for_schema(self, pinned),
            (Some(own), None) => Encoder::for_schema(self, &Resolved::unregistered(own)),
            (None, _) => self.encoder(),
        }
        .map(drop)
    }

    /// The schema to register, if the format uses a registry and there are columns.
    pub fn schema(&self) -> Result<Option<Schema>, FormatError> {
        let Some(language) = self.format.language().filter(|_| !self.columns.is_empty()) else {
            return Ok(None);
        };
        if let Some(pinned) = &self.schema.pinned {
            return Ok(Some(pinned.schema.clone()));
        }
        let text = match language {
            Language::Avro => {
                avro::generate(&self.written_type(), self.schema.full_name.as_deref())?
            }
            Language::Json => json::generate(&self.written_type(), self.is_bare()),
            Language::Protobuf => self.proto_file()?,
        };
        Ok(Some(Schema::new(language, text)))
    }

    /// The `.proto` file that is made from the columns.
    pub fn proto_file(&self) -> Result<String, FormatError> {
        let nulls = match self.format {
            Format::Protobuf { nulls } | Format::ProtobufNoRegistry { nulls } => nulls,
            _ => crate::Nulls::Lost,
        };
        protobuf::generate(&self.columns, self.schema.full_name.as_deref(), nulls)
    }

    /// The columns that a schema stands for in this format. A bare one is named `bare_name`.
    ///
    /// Fields of a type that SQL lacks, or of one that holds itself, are left out.
    pub fn infer(
        &self,
        schema: &Resolved,
        bare_name: &str,
        keeps_case: bool,
    ) -> Result<Vec<Field>, FormatError> {
        let mut inference = Inference::new(keeps_case);
        let found = match self.format.language().unwrap_or_default() {
            Language::Avro => avro::infer(&registry::avro::Schema::parse(schema)?, &mut inference),
            Language::Json => {
                json::infer(&registry::json_schema::Type::parse(schema)?, &mut inference)
            }
            Language::Protobuf => protobuf::infer(&self.message_in(schema)?, &mut inference),
        };
        let refuse = |reason: String| {
            Err(FormatError::Schema(format!(
                "schema {} {reason}",
                schema.id
            )))
        };
        match inference.finish(found)? {
            Some(bare) if self.unwraps() => Ok(vec![Field::new(bare_name, bare)]),
            Some(SqlType::Struct(fields)) if !fields.is_empty() => Ok(fields.to_vec()),
            Some(SqlType::Struct(_)) | None => {
                refuse("holds nothing of a type that SQL has".to_owned())
            }
            Some(other) => refuse(format!(
                "is a bare {other}; read it with WRAP_SINGLE_VALUE=false"
            )),
        }
    }

    /// Reads all of these columns, in a format that needs no registry.
    pub fn decoder(&self) -> Result<Decoder, FormatError> {
        let all: Vec<usize> = (0..self.columns.len()).collect();
        self.decoder_with(&Schemas::none(), &all)
    }

    /// Reads the columns at the distinct positions in `wanted`, in that order. With no columns,
    /// the bytes are ignored in any format.
    pub fn decoder_with(
        &self,
        schemas: &Schemas,
        wanted: &[usize],
    ) -> Result<Decoder, FormatError> {
        Decoder::compile(self, schemas, wanted)
    }

    /// Writes these columns, in a format that needs no registry.
    pub fn encoder(&self) -> Result<Encoder, FormatError> {
        self.encoder_with(&Schemas::none())
    }

    /// Writes these columns. It waits for the registry to take their schema.
    pub fn encoder_with(&self, schemas: &Schemas) -> Result<Encoder, FormatError> {
        Encoder::compile(self, schemas)
    }

    /// As [`encoder_with`](Self::encoder_with), but writes with the subject's latest schema if that
    /// can hold the columns, so that adding rows to a topic leaves its schema as it is.
    pub fn encoder_for_subject(&self, schemas: &Schemas) -> Result<Encoder, FormatError> {
        if self.schema.pinned.is_none()
            && self.schema()?.is_some()
            && let Some(latest) = schemas.latest(&self.schema.subject)?
            && let Ok(encoder) = Encoder::for_schema(self, &latest)
        {
            return Ok(encoder);
        }
        self.encoder_with(schemas)
    }

    fn written_type(&self) -> SqlType {
        match self.columns.as_slice() {
            [only] if self.is_bare() => only.sql_type.clone(),
            columns => SqlType::Struct(columns.into()),
        }
    }

    pub(super) fn own_message(&self) -> Result<MessageDescriptor, FormatError> {
        self.message_in(&Resolved::unregistered(Schema::new(
            Language::Protobuf,
            self.proto_file()?,
        )))
    }

    pub(super) fn message_in(&self, schema: &Resolved) -> Result<MessageDescriptor, FormatError> {
        let file = registry::protobuf::Schema::parse(schema)?;
        Ok(file.message(self.schema.full_name.as_deref())?)
    }
}
