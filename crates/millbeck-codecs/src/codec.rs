//! The header, and the payloads that need no writer's schema to be read.

use std::sync::Arc;

use millbeck::{BoxError, Codec, Encoded};
use millbeck_registry::{Header, Language, RegistryError, Schema, Schemas, json_schema, protobuf};
use serde::Serialize;
use serde::de::DeserializeOwned;

type Write<T> = dyn Fn(&T, &mut Vec<u8>) -> Result<(), BoxError> + Send + Sync;
type Read<T> = dyn Fn(&Header, &[u8]) -> Result<T, BoxError> + Send + Sync;

/// Reads and writes records that start with their schema's id.
///
/// A constructor that is given a schema registers it, and waits for the registry. After that,
/// writing never needs the registry, and reading never waits for it.
pub struct RegistryCodec<T> {
    language: Language,
    /// With the header's bytes.
    write: Option<(Vec<u8>, Arc<Write<T>>)>,
    read: Arc<Read<T>>,
}

/// A [`RegistryCodec`] for topics that have nulls, such as a table's deletions.
pub struct Nullable<T>(RegistryCodec<T>);

impl<T> RegistryCodec<T> {
    /// The same codec, for `Option<T>`.
    pub fn nullable(self) -> Nullable<T> {
        Nullable(self)
    }

    pub(crate) fn reading(
        language: Language,
        read: impl Fn(&Header, &[u8]) -> Result<T, BoxError> + Send + Sync + 'static,
    ) -> Self {
        Self {
            language,
            write: None,
            read: Arc::new(read),
        }
    }

    pub(crate) fn writing(
        self,
        header: &Header,
        write: impl Fn(&T, &mut Vec<u8>) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        Self {
            write: Some((header.to_bytes(self.language), Arc::new(write))),
            ..self
        }
    }
}

impl<T: DeserializeOwned> RegistryCodec<T> {
    /// Only reads JSON, which needs no registry.
    pub fn json_reader() -> Self {
        Self::reading(Language::Json, |_, payload| {
            Ok(serde_json::from_slice(payload)?)
        })
    }

    /// Reads and writes a `serde` type as JSON. Values are not checked against the schema.
    pub fn json(schemas: &Schemas, subject: &str, schema: &Schema) -> Result<Self, RegistryError>
    where
        T: Serialize,
    {
        json_schema::Type::parse(&schemas.resolve(schema)?)?;
        let header = Header::of(schemas.register(subject, schema)?.id);
        Ok(Self::json_reader()
            .writing(&header, |value, out| Ok(serde_json::to_writer(out, value)?)))
    }
}

impl<T: prost::Message + Default> RegistryCodec<T> {
    /// Only reads Protobuf, which needs no registry: fields are known by their numbers.
    pub fn protobuf_reader() -> Self {
        Self::reading(Language::Protobuf, |_, payload| Ok(T::decode(payload)?))
    }

    /// Reads and writes a `prost` type, which is the message of this name in the schema.
    pub fn protobuf(
        schemas: &Schemas,
        subject: &str,
        schema: &Schema,
        message: &str,
    ) -> Result<Self, RegistryError> {
        let message = protobuf::Schema::parse(&schemas.resolve(schema)?)?.message(Some(message))?;
        let header = protobuf::header(schemas.register(subject, schema)?.id, &message);
        Ok(Self::protobuf_reader().writing(&header, |value, out| Ok(value.encode(out)?)))
    }
}

impl<T> Clone for RegistryCodec<T> {
    fn clone(&self) -> Self {
        Self {
            language: self.language,
            write: self.write.clone(),
            read: Arc::clone(&self.read),
        }
    }
}

impl<T> Clone for Nullable<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: 'static> Codec<T> for RegistryCodec<T> {
    fn encode(&self, value: &T, out: &mut Vec<u8>) -> Result<Encoded, BoxError> {
        let (header, write) = self
            .write
            .as_ref()
            .ok_or("this codec was given no schema, so it only reads")?;
        out.extend_from_slice(header);
        write(value, out).map(|()| Encoded::Bytes)
    }

    fn decode(&self, bytes: Option<&[u8]>) -> Result<T, BoxError> {
        let bytes = bytes.ok_or("it is null; read it with `RegistryCodec::nullable`")?;
        let (header, payload) = Header::read(self.language, bytes)?;
        (self.read)(&header, payload)
    }
}

impl<T: 'static> Codec<Option<T>> for Nullable<T> {
    fn encode(&self, value: &Option<T>, out: &mut Vec<u8>) -> Result<Encoded, BoxError> {
        value
            .as_ref()
            .map_or(Ok(Encoded::Null), |value| self.0.encode(value, out))
    }

    fn decode(&self, bytes: Option<&[u8]>) -> Result<Option<T>, BoxError> {
        bytes.map(|bytes| self.0.decode(Some(bytes))).transpose()
    }
}
