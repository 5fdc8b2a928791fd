//! A row of a versioned store's history: a tag, and then the value unless it is a deletion.

use std::sync::Arc;

use millbeck_state::{BoxError, PastVersion, ValueCodec};

use super::Data;

const DELETION: u8 = 0;
const VALUE: u8 = 1;

fn encode<V>(
    version: &PastVersion<V>,
    out: &mut Vec<u8>,
    encode_value: impl FnOnce(&V, &mut Vec<u8>) -> Result<(), BoxError>,
) -> Result<(), BoxError> {
    out.push(if version.0.is_some() { VALUE } else { DELETION });
    let value = version.0.as_ref();
    value.map_or(Ok(()), |value| encode_value(value, out))
}

fn decode<V>(
    bytes: &[u8],
    decode_value: impl FnOnce(&[u8]) -> Result<V, BoxError>,
) -> Result<PastVersion<V>, BoxError> {
    match bytes {
        [DELETION] => Ok(PastVersion(None)),
        [VALUE, value @ ..] => Ok(PastVersion(Some(decode_value(value)?))),
        _ => Err("a past version is damaged, or was written by a newer release".into()),
    }
}

#[doc(hidden)]
impl<V: Data> Data for PastVersion<V> {
    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
        encode(self, out, V::encode)
    }

    fn decode(bytes: &[u8]) -> Result<Self, BoxError> {
        decode(bytes, V::decode)
    }

    fn heap_bytes(&self) -> Option<usize> {
        self.0.as_ref().map_or(Some(0), V::heap_bytes)
    }
}

/// The same, for values with a codec of the user's choice.
pub(crate) struct PastVersionCodec<V>(pub(crate) Arc<dyn ValueCodec<V>>);

impl<V> ValueCodec<PastVersion<V>> for PastVersionCodec<V> {
    fn encode(&self, version: &PastVersion<V>, out: &mut Vec<u8>) -> Result<(), BoxError> {
        encode(version, out, |value, out| self.0.encode(value, out))
    }

    fn decode(&self, bytes: &[u8]) -> Result<PastVersion<V>, BoxError> {
        decode(bytes, |value| self.0.decode(value))
    }
}
