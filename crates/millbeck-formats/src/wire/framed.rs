//! Reading records that name their schema. Each is read by its writer's, so schemas can evolve.

use millbeck_registry::{self as registry, ByHeader, Header, Language, RegistryError};

use super::decoder::Column;
use super::{avro, json, protobuf};
use crate::{DecodeError, FormatError, RecordPart, Schemas, Value};

#[derive(Debug)]
pub(super) struct FramedReader {
    language: Language,
    columns: Vec<Column>,
    is_bare: bool,
    schemas: Schemas,
    /// A schema that cannot be read is kept as its error, so that it is parsed only once.
    compiled: ByHeader<Result<Payload, DecodeError>>,
    /// JSON says for itself what it holds, so no schema is fetched for it.
    json: Option<json::RowReader>,
}

#[derive(Debug)]
enum Payload {
    Avro(avro::Reader),
    Protobuf(protobuf::Reader),
}

impl FramedReader {
    pub(super) fn new(
        part: &RecordPart,
        columns: Vec<Column>,
        schemas: &Schemas,
    ) -> Result<Self, FormatError> {
        schemas.registry()?;
        let (language, is_bare) = (part.format.language().unwrap_or_default(), part.is_bare());
        Ok(Self {
            language,
            json: (language == Language::Json)
                .then(|| json::RowReader::new(&columns, is_bare, json::Dialect::Schema)),
            columns,
            is_bare,
            schemas: schemas.clone(),
            compiled: ByHeader::default(),
        })
    }

    #[inline]
    pub(super) fn read(&self, bytes: &[u8], output: &mut [Value]) -> Result<(), DecodeError> {
        let (header, payload) = Header::read(self.language, bytes).map_err(DecodeError::new)?;
        if let Some(reader) = &self.json {
            return reader.read(payload, output);
        }
        match self
            .compiled
            .get_or_make(&header, || self.compile(&header))?
        {
            Ok(Payload::Avro(reader)) => reader.read(payload, output),
            Ok(Payload::Protobuf(reader)) => reader.read(payload, output),
            Err(error) => Err(error.clone()),
        }
    }

    /// The outer error is not kept: it may pass, or rubbish may have made up the header.
    #[cold]
    fn compile(&self, header: &Header) -> Result<Result<Payload, DecodeError>, DecodeError> {
        let schema = self
            .schemas
            .poll(header.id)
            .map_err(DecodeError::of_registry)?;
        let compile = || -> Result<Payload, RegistryError> {
            Ok(if self.language == Language::Avro {
                let schema = registry::avro::Schema::parse(&schema)?;
                Payload::Avro(avro::Reader::new(schema, &self.columns, self.is_bare))
            } else {
                let message =
                    registry::protobuf::Schema::parse(&schema)?.message_at(&header.path)?;
                Payload::Protobuf(protobuf::Reader::new(&message, &self.columns))
            })
        };
        match compile().map_err(DecodeError::of_registry) {
            Err(error) if !header.path.is_empty() => Err(error),
            compiled => Ok(compiled),
        }
    }
}
