//! The keys of a ranking, and a table's rows on their way to one.

use std::sync::Arc;

use millbeck_state::BoxError;

use super::{Codec, Data, DataCodec, Encoded};

const RANK_BYTES: usize = 4;

/// The key of a row in a [ranking](crate::Top).
///
/// It is written as the key and then the rank, in four big-endian bytes. All ranks of one key go to
/// that key's partition.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ranked<K> {
    /// The group.
    pub key: K,
    /// The row's place in it, from 1.
    pub rank: u32,
}

fn encode<K: 'static>(
    keys: &dyn Codec<K>,
    ranked: &Ranked<K>,
    out: &mut Vec<u8>,
) -> Result<Encoded, BoxError> {
    let encoded = keys.encode(&ranked.key, out)?;
    out.extend_from_slice(&ranked.rank.to_be_bytes());
    Ok(encoded)
}

fn decode<K: 'static>(keys: &dyn Codec<K>, bytes: &[u8]) -> Result<Ranked<K>, BoxError> {
    let (key, rank) = bytes
        .split_last_chunk()
        .ok_or("it is too short to end in a rank")?;
    Ok(Ranked {
        key: keys.decode(Some(key))?,
        rank: u32::from_be_bytes(*rank),
    })
}

fn without_rank(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.len().saturating_sub(RANK_BYTES)]
}

impl<K: Data> Data for Ranked<K> {
    const ENCODING: Option<&'static str> = K::ENCODING;

    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
        encode(&DataCodec::default(), self, out).map(drop)
    }

    fn decode(bytes: &[u8]) -> Result<Self, BoxError> {
        decode(&DataCodec::default(), bytes)
    }

    fn is_null(&self) -> bool {
        self.key.is_null()
    }

    fn partitioning_bytes(key: &[u8]) -> &[u8] {
        K::partitioning_bytes(without_rank(key))
    }
}

/// The same layout, around a key that has a codec.
pub(crate) struct RankedCodec<K>(pub(crate) Arc<dyn Codec<K>>);

impl<K: 'static> Codec<Ranked<K>> for RankedCodec<K> {
    fn encoding(&self) -> Option<&'static str> {
        self.0.encoding()
    }

    fn encode(&self, value: &Ranked<K>, out: &mut Vec<u8>) -> Result<Encoded, BoxError> {
        encode(&*self.0, value, out)
    }

    fn decode(&self, bytes: Option<&[u8]>) -> Result<Ranked<K>, BoxError> {
        decode(&*self.0, bytes.ok_or("a ranked key cannot be null")?)
    }

    fn partitioning_bytes<'a>(&self, key: &'a [u8]) -> &'a [u8] {
        self.0.partitioning_bytes(without_rank(key))
    }
}

/// A table's row, with the key that it has there. It is written as a version, the key after its
/// big-endian length, and the value.
#[derive(Clone)]
pub(crate) struct Contender<K, V> {
    pub(crate) key: K,
    pub(crate) value: V,
}

const VERSION: u8 = 0;

impl<K: Data, V: Data> Data for Contender<K, V> {
    const ENCODING: Option<&'static str> = V::ENCODING;

    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
        out.extend_from_slice(&[VERSION, 0, 0, 0, 0]);
        let start = out.len();
        self.key.encode(out)?;
        let length = u32::try_from(out.len() - start)?;
        out[start - 4..start].copy_from_slice(&length.to_be_bytes());
        self.value.encode(out)
    }

    fn decode(bytes: &[u8]) -> Result<Self, BoxError> {
        let (key, value) = bytes
            .strip_prefix(&[VERSION])
            .and_then(<[u8]>::split_first_chunk)
            .and_then(|(length, rest)| rest.split_at_checked(u32::from_be_bytes(*length) as usize))
            .ok_or("a row to be ranked is damaged, or was written by a newer release")?;
        Ok(Self {
            key: K::decode(key)?,
            value: V::decode(value)?,
        })
    }

    fn is_null(&self) -> bool {
        self.value.is_null()
    }
}
