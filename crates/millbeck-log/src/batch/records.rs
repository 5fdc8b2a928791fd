//! Reading the records of a batch in place.

use millbeck_varint as varint;

use super::{Batch, RawHeaders, field, layout};
use crate::{Error, Offset, Result};

/// A record, borrowed from its batch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RecordRef<'a> {
    /// Its place in the partition.
    pub offset: Offset,
    /// Milliseconds since the Unix epoch.
    pub timestamp: i64,
    /// The key. Null differs from empty.
    pub key: Option<&'a [u8]>,
    /// The value. In a compacted topic, null deletes the key.
    pub value: Option<&'a [u8]>,
    /// The headers.
    pub headers: RawHeaders<'a>,
}

/// The part of a walk that borrows nothing.
#[derive(Debug, Clone)]
struct Walk {
    base_offset: Offset,
    offset_span: i64,
    base_timestamp: i64,
    /// All ones, or zero where the broker's time of appending overrides the records' own.
    timestamp_delta_mask: i64,
    records_left: usize,
}

impl Walk {
    #[inline]
    fn new(batch: &Batch) -> Self {
        let (timestamp_field, timestamp_delta_mask) =
            match batch.attributes() & layout::APPEND_TIME_BIT {
                0 => (layout::BASE_TIMESTAMP, -1),
                _ => (layout::MAX_TIMESTAMP, 0),
            };
        Self {
            base_offset: batch.base_offset(),
            offset_span: batch.offset_span(),
            base_timestamp: i64::from_be_bytes(layout::get(&batch.bytes, timestamp_field)),
            timestamp_delta_mask,
            records_left: batch.record_count(),
        }
    }

    /// An error ends the walk.
    #[inline]
    fn step<'a>(&mut self, unread: &mut &'a [u8]) -> Result<Option<RecordRef<'a>>> {
        if self.records_left == 0 {
            if unread.is_empty() {
                return Ok(None);
            }
        } else if let Some(record) = self.decode(unread) {
            self.records_left -= 1;
            return Ok(Some(record));
        }
        self.records_left = 0;
        *unread = &[];
        Err(Error::InvalidBatch("its records are malformed"))
    }

    #[inline]
    fn decode<'a>(&self, unread: &mut &'a [u8]) -> Option<RecordRef<'a>> {
        let (_attributes, mut body) = field::take(unread)??.split_first()?;
        let timestamp_delta = varint::take_signed(&mut body)? & self.timestamp_delta_mask;
        let offset_delta = varint::take_signed(&mut body)?;
        if !(0..self.offset_span).contains(&offset_delta) {
            return None;
        }
        Some(RecordRef {
            offset: self.base_offset + offset_delta,
            timestamp: self.base_timestamp.wrapping_add(timestamp_delta),
            key: field::take(&mut body)?,
            value: field::take(&mut body)?,
            headers: RawHeaders::parse(body)?,
        })
    }
}

/// The records of a borrowed batch. It ends after an error.
#[derive(Debug, Clone)]
pub struct Records<'a> {
    walk: Walk,
    unread: &'a [u8],
}

impl<'a> Records<'a> {
    #[inline]
    pub(super) fn new(batch: &'a Batch) -> Self {
        Self {
            walk: Walk::new(batch),
            unread: &batch.bytes[layout::HEADER_BYTES..],
        }
    }

    pub(super) fn unread(&self) -> &'a [u8] {
        self.unread
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = Result<RecordRef<'a>>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.walk.step(&mut self.unread).transpose()
    }
}

/// A place in a batch that it owns.
#[derive(Debug, Clone)]
pub struct BatchCursor {
    batch: Batch,
    walk: Walk,
    read_bytes: usize,
    /// Where the record that was last given begins.
    last_record_bytes: usize,
}

impl BatchCursor {
    pub(super) fn new(batch: Batch) -> Self {
        Self {
            walk: Walk::new(&batch),
            read_bytes: layout::HEADER_BYTES,
            last_record_bytes: batch.len_bytes(),
            batch,
        }
    }

    /// The next record, or `None` after the last one or after an error.
    #[inline]
    pub fn next_record(&mut self) -> Result<Option<RecordRef<'_>>> {
        let mut unread = &self.batch.bytes[self.read_bytes..];
        let record = self.walk.step(&mut unread);
        self.last_record_bytes = self.read_bytes;
        self.read_bytes = self.batch.len_bytes() - unread.len();
        record
    }

    /// The record that the last call of [`BatchCursor::next_record`] gave, if it gave one.
    pub fn last_record(&self) -> Option<RecordRef<'_>> {
        self.walk
            .decode(&mut &self.batch.bytes[self.last_record_bytes..])
    }

    /// The records that [`BatchCursor::next_record`] has yet to give.
    #[inline]
    pub fn remaining(&self) -> Records<'_> {
        Records {
            walk: self.walk.clone(),
            unread: &self.batch.bytes[self.read_bytes..],
        }
    }

    /// The bytes of those records.
    #[inline]
    pub fn unread_bytes(&self) -> &[u8] {
        &self.batch.bytes[self.read_bytes..]
    }

    /// Goes back to before the first record.
    pub fn restart(&mut self) {
        *self = Self::new(self.batch.clone());
    }

    /// Whether [`BatchCursor::next_record`] has nothing more to give.
    #[inline]
    pub fn is_done(&self) -> bool {
        self.walk.records_left == 0 && self.read_bytes == self.batch.len_bytes()
    }
}
