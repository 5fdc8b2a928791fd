//! A table's change on its way through a shuffle.
//!
//! A tag says which halves follow. With both, the old one comes first, after its big-endian length.

use millbeck_state::BoxError;

use super::Data;
use crate::record::Change;

const OLD: u8 = 0;
const NEW: u8 = 1;
const BOTH: u8 = 2;

impl<V: Data> Data for Change<V> {
    const ENCODING: Option<&'static str> = V::ENCODING;

    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
        match (&self.old, &self.new) {
            (Some(old), Some(new)) => {
                out.extend_from_slice(&[BOTH, 0, 0, 0, 0]);
                let start = out.len();
                old.encode(out)?;
                let length = u32::try_from(out.len() - start)?;
                out[start - 4..start].copy_from_slice(&length.to_be_bytes());
                new.encode(out)
            }
            (Some(only), None) | (None, Some(only)) => {
                out.push(if self.old.is_some() { OLD } else { NEW });
                only.encode(out)
            }
            (None, None) => Err("a change has neither an old nor a new value".into()),
        }
    }

    fn decode(bytes: &[u8]) -> Result<Self, BoxError> {
        let halves = match bytes {
            [OLD, old @ ..] => Some((Some(old), None)),
            [NEW, new @ ..] => Some((None, Some(new))),
            [BOTH, rest @ ..] => rest
                .split_first_chunk()
                .and_then(|(length, rest)| {
                    rest.split_at_checked(u32::from_be_bytes(*length) as usize)
                })
                .map(|(old, new)| (Some(old), Some(new))),
            _ => None,
        };
        let (old, new) = halves.ok_or("a change is damaged, or was written by a newer release")?;
        Ok(Self::between(
            old.map(V::decode).transpose()?,
            new.map(V::decode).transpose()?,
        ))
    }
}
