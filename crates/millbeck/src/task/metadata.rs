//! What is committed with each input's position.
//!
//! The bytes begin with a tag. For a task's input there follow the partition's time, and then each cell's
//! name hash and value, all big-endian. So a restart never reopens a window. The others are [`Aside`].

use bytes::BufMut;
use millbeck_log::{Offset, Position};

use crate::operators::Cells;
use crate::{Error, Result};

const CLOCKS: u8 = 1;
const PARKED: u8 = 2;
const GLOBAL: u8 = 3;

/// As many as fit beside the tag and the partition's time.
pub(super) const MAX_CELLS: usize = (Position::MAX_METADATA_BYTES - 9) / 16;

/// The metadata of a position whose offset is not where a task goes on reading.
#[derive(Clone, Copy)]
pub(crate) enum Aside {
    /// The topology no longer reads the partition, and had come this far.
    Parked(Offset),
    /// It is a global store's. The records that failed before this offset have had their dead letters.
    Global(Offset),
}

impl Aside {
    pub(crate) fn encode(self) -> Vec<u8> {
        let (tag, offset) = match self {
            Self::Parked(offset) => (PARKED, offset),
            Self::Global(offset) => (GLOBAL, offset),
        };
        [&[tag], &offset.to_be_bytes()[..]].concat()
    }

    pub(crate) fn of(position: &Position) -> Option<Self> {
        let (&tag, offset) = position.metadata.split_first()?;
        let offset = Offset::from_be_bytes(offset.try_into().ok()?);
        match tag {
            PARKED => Some(Self::Parked(offset)),
            GLOBAL => Some(Self::Global(offset)),
            _ => None,
        }
    }
}

pub(super) fn lettered_before(position: &Position) -> Offset {
    match Aside::of(position) {
        Some(Aside::Global(offset)) => offset,
        _ => 0,
    }
}

pub(super) fn encode(partition_time: i64, cells: &Cells) -> Vec<u8> {
    let mut out = vec![CLOCKS];
    out.put_i64(partition_time);
    for &(name, value) in &cells.entries {
        out.put_u64(name);
        out.put_i64(value);
    }
    out
}

pub(super) fn decode(metadata: &[u8]) -> Result<(i64, Cells)> {
    let words = match metadata {
        [] | [GLOBAL, ..] => return Ok((i64::MIN, Cells::default())),
        [CLOCKS, rest @ ..] if rest.len() % 16 == 8 => rest.as_chunks().0,
        _ => {
            return Err(Error::decode(
                "a committed position",
                "it is damaged, or was written by a newer release",
            ));
        }
    };
    let cells = words[1..].as_chunks().0.iter();
    let entries = cells
        .map(|[name, value]| (u64::from_be_bytes(*name), i64::from_be_bytes(*value)))
        .collect();
    Ok((i64::from_be_bytes(words[0]), Cells { entries }))
}
