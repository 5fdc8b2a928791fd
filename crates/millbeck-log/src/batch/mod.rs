//! Kafka's record batch v2, byte for byte.

mod builder;
mod field;
mod headers;
mod layout;
mod records;
mod wire;

use bytes::{Bytes, BytesMut};

pub use builder::BatchBuilder;
pub use headers::{Headers, RawHeaders};
pub use records::{BatchCursor, RecordRef, Records};
pub use wire::WireBatch;

use crate::{Error, Offset, Result};

/// Encoded records of one partition. A clone shares the bytes.
///
/// The header is whole and the checksum holds; each record is checked as it is read.
#[derive(Clone, PartialEq, Eq)]
pub struct Batch {
    bytes: Bytes,
}

impl Batch {
    /// How many of a batch's first bytes tell its length.
    pub(crate) const PREFIX_BYTES: usize = layout::LEADER_EPOCH;

    /// Checks that `bytes` are exactly one uncompressed batch, whose checksum holds.
    pub fn parse(bytes: Bytes) -> Result<Self> {
        let batch = Self::with_sound_header(bytes)?;
        batch.verify()?;
        let codec = match batch.codec() {
            0 => return Ok(batch),
            1 => "gzip",
            2 => "snappy",
            3 => "lz4",
            4 => "zstd",
            _ => "an unknown codec",
        };
        Err(Error::UnsupportedCompression(codec))
    }

    /// The whole length of the batch that `bytes` begin with, if there are enough of them to tell.
    pub(crate) fn stated_len(bytes: &[u8]) -> Option<usize> {
        let prefix = bytes.get(..Self::PREFIX_BYTES)?;
        let length = u32::from_be_bytes(layout::get(prefix, layout::LENGTH));
        Some(Self::PREFIX_BYTES.saturating_add(length as usize))
    }

    /// The batch as it is stored and sent.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The encoded size, header included.
    #[inline]
    pub fn len_bytes(&self) -> usize {
        self.bytes.len()
    }

    /// How many records it holds.
    #[inline]
    pub fn record_count(&self) -> usize {
        u32::from_be_bytes(layout::get(&self.bytes, layout::RECORD_COUNT)) as usize
    }

    /// The first offset that it covers: 0 until it is committed. Compaction may have removed the
    /// record there.
    #[inline]
    pub fn base_offset(&self) -> Offset {
        i64::from_be_bytes(layout::get(&self.bytes, layout::BASE_OFFSET))
    }

    /// The offset after the last that it covers.
    #[inline]
    pub fn next_offset(&self) -> Offset {
        self.base_offset() + self.offset_span()
    }

    /// Walks the records.
    #[inline]
    pub fn records(&self) -> Records<'_> {
        Records::new(self)
    }

    /// Walks the records, with a cursor that can be put aside and taken up again.
    pub fn into_cursor(self) -> BatchCursor {
        BatchCursor::new(self)
    }

    /// Moves the batch to an offset. The bytes are copied only if a clone shares them.
    pub(crate) fn with_base_offset(self, offset: Offset) -> Self {
        let mut bytes = BytesMut::from(self.bytes);
        layout::set(&mut bytes, layout::BASE_OFFSET, offset.to_be_bytes());
        Self {
            bytes: bytes.freeze(),
        }
    }

    /// The batch with only the records that `keep` accepts, at their offsets, if there are any.
    pub(crate) fn retain(&self, mut keep: impl FnMut(&RecordRef) -> bool) -> Result<Option<Self>> {
        let mut bytes = self.bytes[..layout::HEADER_BYTES].to_vec();
        let mut kept = 0;
        let mut records = self.records();
        let mut unread = records.unread();
        while let Some(record) = records.next() {
            if keep(&record?) {
                bytes.extend_from_slice(&unread[..unread.len() - records.unread().len()]);
                kept += 1;
            }
            unread = records.unread();
        }
        layout::seal(&mut bytes, kept);
        Ok((kept > 0).then(|| Self {
            bytes: bytes.into(),
        }))
    }

    pub(crate) fn can_stretch_to(&self, end: Offset) -> bool {
        end - self.base_offset() <= i64::from(i32::MAX)
    }

    /// Makes the batch cover the offsets up to `end`, where compaction has left no records.
    pub(crate) fn stretched_to(self, end: Offset) -> Self {
        if end == self.next_offset() {
            return self;
        }
        let last_offset_delta = (end - 1 - self.base_offset()) as i32;
        let record_count = self.record_count() as u32;
        let mut bytes = BytesMut::from(self.bytes);
        layout::set(
            &mut bytes,
            layout::LAST_OFFSET_DELTA,
            last_offset_delta.to_be_bytes(),
        );
        layout::seal(&mut bytes, record_count);
        Self {
            bytes: bytes.freeze(),
        }
    }

    #[inline]
    fn offset_span(&self) -> i64 {
        i64::from(i32::from_be_bytes(layout::get(
            &self.bytes,
            layout::LAST_OFFSET_DELTA,
        ))) + 1
    }

    fn attributes(&self) -> u16 {
        u16::from_be_bytes(layout::get(&self.bytes, layout::ATTRIBUTES))
    }
}

impl std::fmt::Debug for Batch {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .debug_struct("Batch")
            .field("offsets", &(self.base_offset()..self.next_offset()))
            .field("record_count", &self.record_count())
            .field("len_bytes", &self.len_bytes())
            .finish()
    }
}
