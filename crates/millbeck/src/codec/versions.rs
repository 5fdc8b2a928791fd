//! A row of a versioned store's history: a tag, and then the value unless it is a deletion.

use millbeck_state::{BoxError, PastVersion};

use super::Data;

const DELETION: u8 = 0;
const VALUE: u8 = 1;

impl<V: Data> Data for PastVersion<V> {
    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
        out.push(if self.0.is_some() { VALUE } else { DELETION });
        self.0.as_ref().map_or(Ok(()), |value| value.encode(out))
    }

    fn decode(bytes: &[u8]) -> Result<Self, BoxError> {
        match bytes {
            [DELETION] => Ok(Self(None)),
            [VALUE, value @ ..] => Ok(Self(Some(V::decode(value)?))),
            _ => Err("a past version is damaged, or was written by a newer release".into()),
        }
    }

    fn heap_bytes(&self) -> Option<usize> {
        self.0.as_ref().map_or(Some(0), V::heap_bytes)
    }
}
