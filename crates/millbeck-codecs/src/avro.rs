//! Avro for `serde` types, through `apache-avro`.

use std::sync::Arc;

use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::writer::datum::GenericDatumWriter;
use apache_avro::{AvroResult, Schema as AvroSchema};
use millbeck::{BoxError, TryAgain};
use millbeck_registry::{ByHeader, Header, Language, RegistryError, Resolved, Schema, Schemas};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::RegistryCodec;

/// The writer's schema, and the reader's if that is another.
type Pair = (AvroSchema, Option<Arc<AvroSchema>>);

self_cell::self_cell!(
    struct Reader {
        owner: Pair,
        #[covariant]
        dependent: GenericDatumReader,
    }
);

self_cell::self_cell!(
    struct Writer {
        owner: Arc<AvroSchema>,
        #[covariant]
        dependent: GenericDatumWriter,
    }
);

impl<T: DeserializeOwned> RegistryCodec<T> {
    /// Only reads Avro. Each record's fields are matched to the type's by name.
    pub fn avro_reader(schemas: &Schemas) -> Self {
        Self::reading_avro(schemas, None)
    }

    /// Reads and writes a `serde` type as Avro. A record of another schema is resolved to this one
    /// by Avro's rules, so that a field which it lacks has its default.
    pub fn avro(schemas: &Schemas, subject: &str, schema: &Schema) -> Result<Self, RegistryError>
    where
        T: Serialize,
    {
        let own = Arc::new(parse(&schemas.resolve(schema)?)?);
        let writer = Writer::try_new(Arc::clone(&own), |own| {
            GenericDatumWriter::builder(own).build()
        })
        .map_err(invalid)?;
        let id = schemas.register(subject, schema)?.id;
        Ok(Self::reading_avro(schemas, Some((id, own))).writing(
            &Header::of(id),
            move |value, out| {
                writer.borrow_dependent().write_ser(out, value)?;
                Ok(())
            },
        ))
    }

    fn reading_avro(schemas: &Schemas, own: Option<(i32, Arc<AvroSchema>)>) -> Self {
        let (schemas, readers) = (schemas.clone(), ByHeader::default());
        Self::reading(Language::Avro, move |header, mut payload| {
            let compile = || {
                let written = schemas.poll(header.id).map_err(waiting_if_transient)?;
                let other = own.clone().filter(|(id, _)| *id != header.id);
                Ok::<_, BoxError>(reader(&written, other.map(|(_, schema)| schema)))
            };
            let reader = readers
                .get_or_make(header, compile)?
                .as_ref()
                .map_err(Clone::clone)?;
            Ok(match reader.borrow_owner() {
                (_, None) if own.is_some() => reader.borrow_dependent().read_deser(&mut payload)?,
                _ => apache_avro::from_value(&reader.borrow_dependent().read_value(&mut payload)?)?,
            })
        })
    }
}

fn reader(written: &Resolved, own: Option<Arc<AvroSchema>>) -> Result<Reader, RegistryError> {
    let reader = Reader::try_new((parse(written)?, own), |(written, own)| {
        GenericDatumReader::builder(written)
            .maybe_reader_schema(own.as_deref())
            .build()
    });
    reader.map_err(invalid)
}

fn parse(resolved: &Resolved) -> Result<AvroSchema, RegistryError> {
    // This bounds the nesting, and refuses another language in our own words.
    millbeck_registry::avro::Schema::parse(resolved)?;
    let text = &resolved.schema.text;
    let with_imports = || -> AvroResult<_> {
        let imports = resolved.imports.iter().map(|(_, text)| text);
        let (mut schema, imports) = AvroSchema::parse_str_with_list(text, imports)?;
        schema.denormalize(&imports).map(|()| schema)
    };
    // A schema may repeat the definitions that it refers to, and then stands alone.
    AvroSchema::parse_str(text)
        .or_else(|_| with_imports())
        .map_err(invalid)
}

fn invalid(error: apache_avro::Error) -> RegistryError {
    RegistryError::Invalid {
        language: Language::Avro,
        reason: error.to_string(),
    }
}

fn waiting_if_transient(error: RegistryError) -> BoxError {
    if error.is_transient() {
        TryAgain::because(error).into()
    } else {
        error.into()
    }
}
