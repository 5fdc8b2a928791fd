//! How changes are written in the journal: a tag, then each field in order, little-endian.
//!
//! Any change to the lists at the end of this file needs a new `journal::VERSION`.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};

use super::change::Change;
use super::segment::{Compacted, Segment, Segments};
use crate::{Position, TopicInfo, TopicPartition};

pub(super) trait Codec: Sized {
    fn encode(&self, output: &mut Vec<u8>);
    fn decode(input: &mut Bytes) -> Option<Self>;
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Codec for $integer {
            fn encode(&self, output: &mut Vec<u8>) {
                output.extend_from_slice(&self.to_le_bytes());
            }

            fn decode(input: &mut Bytes) -> Option<Self> {
                let number = Self::from_le_bytes(*input.first_chunk()?);
                input.advance(size_of::<Self>());
                Some(number)
            }
        }
    )*};
}

integers!(u8, u16, u32, u64, i64, u128);

impl Codec for bool {
    fn encode(&self, output: &mut Vec<u8>) {
        output.push(u8::from(*self));
    }

    fn decode(input: &mut Bytes) -> Option<Self> {
        Some(u8::decode(input)? != 0)
    }
}

fn encode_bytes(bytes: &[u8], output: &mut Vec<u8>) {
    (bytes.len() as u32).encode(output);
    output.extend_from_slice(bytes);
}

impl Codec for Bytes {
    fn encode(&self, output: &mut Vec<u8>) {
        encode_bytes(self, output);
    }

    fn decode(input: &mut Bytes) -> Option<Self> {
        let length = u32::decode(input)? as usize;
        (length <= input.len()).then(|| input.split_to(length))
    }
}

macro_rules! texts {
    ($($text:ty),*) => {$(
        impl Codec for $text {
            fn encode(&self, output: &mut Vec<u8>) {
                encode_bytes(self.as_bytes(), output);
            }

            fn decode(input: &mut Bytes) -> Option<Self> {
                Some(std::str::from_utf8(&Bytes::decode(input)?).ok()?.into())
            }
        }
    )*};
}

texts!(String, Arc<str>);

impl<Item: Codec> Codec for Vec<Item> {
    fn encode(&self, output: &mut Vec<u8>) {
        (self.len() as u32).encode(output);
        self.iter().for_each(|item| item.encode(output));
    }

    fn decode(input: &mut Bytes) -> Option<Self> {
        (0..u32::decode(input)?)
            .map(|_| Item::decode(input))
            .collect()
    }
}

impl<First: Codec, Second: Codec> Codec for (First, Second) {
    fn encode(&self, output: &mut Vec<u8>) {
        self.0.encode(output);
        self.1.encode(output);
    }

    fn decode(input: &mut Bytes) -> Option<Self> {
        Some((First::decode(input)?, Second::decode(input)?))
    }
}

impl Codec for BTreeMap<String, String> {
    fn encode(&self, output: &mut Vec<u8>) {
        Vec::from_iter(self.clone()).encode(output);
    }

    fn decode(input: &mut Bytes) -> Option<Self> {
        Vec::decode(input).map(Self::from_iter)
    }
}

macro_rules! structs {
    ($($name:ty { $($field:ident),* })*) => {$(
        impl Codec for $name {
            fn encode(&self, output: &mut Vec<u8>) {
                $(self.$field.encode(output);)*
            }

            fn decode(input: &mut Bytes) -> Option<Self> {
                Some(Self { $($field: Codec::decode(input)?),* })
            }
        }
    )*};
}

macro_rules! changes {
    ($($tag:literal => $variant:ident { $($field:ident),* })*) => {
        impl Codec for Change {
            fn encode(&self, output: &mut Vec<u8>) {
                match self {$(
                    Self::$variant { $($field),* } => {
                        output.push($tag);
                        $($field.encode(output);)*
                    }
                )*}
            }

            fn decode(input: &mut Bytes) -> Option<Self> {
                match u8::decode(input)? {
                    $($tag => Some(Self::$variant { $($field: Codec::decode(input)?),* }),)*
                    _ => None,
                }
            }
        }
    };
}

structs! {
    Range<i64> { start, end }
    TopicPartition { topic, partition }
    TopicInfo { id, partitions, replication_factor, config, defaults }
    Position { offset, metadata }
    Segment { id, offsets, len_bytes, created_ms, appended_ms, index }
    Segments { list, last_is_active, compacted }
    Compacted { end, tombstones }
}

changes! {
    1 => CreateTopic { name, info }
    2 => DeleteTopic { name }
    3 => SetPositions { group, positions }
    4 => DeleteGroup { group }
    5 => Append { partition, segment, end, len_bytes, at_ms }
    6 => Carry { segment, position, bytes }
    7 => Seal { partition }
    8 => Trim { partition, start }
    9 => Replace { partition, end, segments, compacted }
    10 => Restore { partition, offsets, segments }
    11 => AlterTopic { name, info }
}
