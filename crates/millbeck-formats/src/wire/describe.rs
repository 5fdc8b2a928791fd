//! Showing a record whose columns nobody has declared.

use std::collections::HashMap;

use millbeck_registry::{self as registry, Header, Language};

use crate::{Decoder, Encoder, Format, RecordPart, Row, Schemas};

/// Any bytes that start with a zero seem to name a schema.
const MAX_REMEMBERED: usize = 1024;

/// Shows keys and values that start with a schema's id as JSON. It waits for the registry.
#[derive(Debug)]
pub struct Describer {
    schemas: Schemas,
    formats: HashMap<i32, Option<Format>>,
    /// By a header's bytes.
    codecs: HashMap<Vec<u8>, Option<(Decoder, Encoder)>>,
}

impl Describer {
    /// One for the schemas of this registry.
    pub fn new(schemas: &Schemas) -> Self {
        Self {
            schemas: schemas.waiting(),
            formats: HashMap::new(),
            codecs: HashMap::new(),
        }
    }

    /// The format and the text, unless the bytes are not a record of a schema in the registry.
    pub fn describe(&mut self, bytes: &[u8]) -> Option<(Format, String)> {
        if self.formats.len() + self.codecs.len() > MAX_REMEMBERED {
            *self = Self::new(&self.schemas);
        }
        let id = Some(Header::read(Language::Avro, bytes).ok()?.0.id).filter(|id| *id > 0)?;
        let format = (*self.formats.entry(id).or_insert_with(|| {
            let language = self.schemas.fetch(id).ok()?.schema.language;
            Format::ALL
                .into_iter()
                .find(|format| format.language() == Some(language))
        }))?;
        let language = format.language()?;
        let (header, payload) = Header::read(language, bytes).ok()?;
        if language == Language::Json {
            return Some((format, str::from_utf8(payload).ok()?.to_owned()));
        }
        let codecs = self.codecs.entry(header.to_bytes(language));
        let (decoder, encoder) = codecs
            .or_insert_with(|| compile(&self.schemas, format, &header))
            .as_ref()?;
        let (mut row, mut json) = (Row::new(), Vec::new());
        decoder.decode(bytes, &mut row).ok()?;
        if !encoder.encode(&row, &mut json).ok()? {
            json.extend(b"null");
        }
        Some((format, String::from_utf8(json).ok()?))
    }
}

fn compile(schemas: &Schemas, format: Format, header: &Header) -> Option<(Decoder, Encoder)> {
    let schema = schemas.fetch(header.id).ok()?;
    let mut part = RecordPart::new(Vec::new(), format, false);
    if !header.path.is_empty() {
        let message = registry::protobuf::Schema::parse(&schema)
            .ok()?
            .message_at(&header.path)
            .ok()?;
        part.schema.full_name = Some(message.full_name().to_owned());
    }
    part.columns = part.infer(&schema, "value", true).ok()?;
    let all: Vec<_> = (0..part.columns.len()).collect();
    let encoder = Encoder::new(Format::Json, &part.columns, !part.is_bare());
    Some((part.decoder_with(schemas, &all).ok()?, encoder.ok()?))
}
