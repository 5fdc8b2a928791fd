//! What comes before a payload: a zero byte, the schema's id, and for Protobuf the message's place
//! in its file.

use prost::encoding::{decode_varint, encode_varint};

use crate::Language;

/// How deep a message may be declared inside others.
const MAX_PATH: u64 = 32;

/// Says which schema a payload was written with.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Header {
    /// The schema's id.
    pub id: i32,
    /// The indexes that lead to a Protobuf message, outermost first. It is empty for a file's
    /// first message and in other languages, so that reading the usual header allocates nothing.
    pub path: Vec<u32>,
}

/// Bytes that do not start with a [`Header`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FramingError {
    /// There is no zero byte and id.
    #[error(
        "it does not start with a zero byte and a schema id, so it was not written with a Schema Registry"
    )]
    NoId,
    /// The message's path is malformed.
    #[error("the schema id is not followed by the place of a Protobuf message")]
    NoPath,
}

impl Header {
    /// The header with this id, and for Protobuf that of a file's first message.
    pub fn of(id: i32) -> Self {
        Self {
            id,
            path: Vec::new(),
        }
    }

    /// Splits a record's bytes into the header and the payload.
    #[inline]
    pub fn read(language: Language, bytes: &[u8]) -> Result<(Self, &[u8]), FramingError> {
        let Some(([0, id @ ..], rest)) = bytes.split_first_chunk::<5>() else {
            return Err(FramingError::NoId);
        };
        let (path, payload) = match (language, rest) {
            (Language::Protobuf, [0, payload @ ..]) => (Vec::new(), payload),
            (Language::Protobuf, _) => read_path(rest).ok_or(FramingError::NoPath)?,
            _ => (Vec::new(), rest),
        };
        let id = i32::from_be_bytes(*id);
        Ok((Self { id, path }, payload))
    }

    /// The header's bytes.
    pub fn to_bytes(&self, language: Language) -> Vec<u8> {
        let mut bytes = vec![0];
        bytes.extend(self.id.to_be_bytes());
        if language == Language::Protobuf {
            encode_varint(2 * self.path.len() as u64, &mut bytes);
            for index in &self.path {
                encode_varint(2 * u64::from(*index), &mut bytes);
            }
        }
        bytes
    }
}

fn read_path(mut bytes: &[u8]) -> Option<(Vec<u32>, &[u8])> {
    // These are zigzag numbers, of which the odd ones are negative.
    let mut next = || {
        let number = decode_varint(&mut bytes).ok()?;
        (number % 2 == 0).then_some(number / 2)
    };
    let count = next().filter(|count| *count <= MAX_PATH)?;
    let mut path = (0..count)
        .map(|_| next()?.try_into().ok())
        .collect::<Option<Vec<u32>>>()?;
    if path == [0] {
        path.clear();
    }
    Some((path, bytes))
}
