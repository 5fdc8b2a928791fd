//! What is committed with each input's position.
//!
//! The bytes begin with a tag. For a task's input there follow the partition's time, and then each cell's
//! name hash and value, all big-endian. So a restart never reopens a window. The others are [`Aside`].
//! Before the tag there may be [`Skips`].

use bytes::BufMut;
use millbeck_log::{Offset, Position};

use crate::operators::Cells;
use crate::{Error, Result};

const CLOCKS: u8 = 1;
const PARKED: u8 = 2;
const GLOBAL: u8 = 3;
const SKIP: u8 = 4;

/// As many as fit beside the skips, the tag and the partition's time.
pub(super) const MAX_CELLS: usize = (Position::MAX_METADATA_BYTES - 9 * Skips::MAX - 9) / 16;

/// The offsets of records that an operator has asked to be passed over, greatest first. Each is written
/// as a tag and the offset. Moving the position instead would lose the uncommitted records before it.
#[derive(Default)]
pub(crate) struct Skips(Vec<Offset>);

impl Skips {
    pub(crate) const MAX: usize = 16;

    /// Takes them off the front of a position's metadata, and keeps those that are still to come.
    pub(crate) fn take_from(position: &mut Position) -> Self {
        let mut skips = Self::default();
        while let Some(&[SKIP, ref offset @ ..]) = position.metadata.first_chunk::<9>() {
            let offset = Offset::from_be_bytes(*offset);
            skips
                .0
                .extend((offset >= position.offset).then_some(offset));
            position.metadata.drain(..9);
        }
        skips
    }

    /// Returns whether there was room.
    pub(crate) fn add(&mut self, offset: Offset) -> bool {
        if let Err(place) = self.0.binary_search_by(|other| offset.cmp(other)) {
            self.0.insert(place, offset);
        }
        self.0.len() <= Self::MAX
    }

    /// Whether the record at this offset is one. Offsets are asked about in order.
    #[inline]
    pub(super) fn passes_over(&mut self, offset: Offset) -> bool {
        while let Some(next) = self.0.pop_if(|next| *next <= offset) {
            if next == offset {
                return true;
            }
        }
        false
    }

    pub(crate) fn put_before(&self, metadata: &mut Vec<u8>) {
        let skip = |offset: &Offset| [SKIP].into_iter().chain(offset.to_be_bytes());
        metadata.splice(..0, self.0.iter().flat_map(skip));
    }
}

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

/// Fails unless this release knows what the metadata means, and so may replace it.
pub(crate) fn check_is_known(position: &Position) -> Result<()> {
    let mut position = position.clone();
    Skips::take_from(&mut position);
    match Aside::of(&position) {
        Some(_) => Ok(()),
        None => decode(&position.metadata).map(drop),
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
