use millbeck_varint as varint;

use super::{Batch, RawHeaders, field, layout};
use crate::{Error, Result};

/// Encodes records straight into a batch.
#[derive(Debug, Default)]
pub struct BatchBuilder {
    /// Empty until the first record, so that a builder at rest holds no memory.
    bytes: Vec<u8>,
    record_count: u32,
    base_timestamp: i64,
    max_timestamp: i64,
    /// The next batch is likely to be as large as the last, and growing a buffer copies it.
    last_batch_bytes: usize,
}

impl BatchBuilder {
    /// The most that a record's key, value and headers may take when encoded: 64 MiB.
    pub const MAX_RECORD_BYTES: usize = 64 << 20;

    /// The most that a batch may take: 1 GiB.
    pub(crate) const MAX_BATCH_BYTES: usize = 1 << 30;

    /// An empty builder.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a record. After `RecordTooLarge` or `BatchTooLarge`, the builder is as it was.
    #[inline]
    pub fn push(
        &mut self,
        timestamp: i64,
        key: Option<&[u8]>,
        value: Option<&[u8]>,
        headers: RawHeaders<'_>,
    ) -> Result<()> {
        const MAX_FRAMING_BYTES: usize = 21;

        let size_bytes = field::len(key) + field::len(value) + headers.encoded_len();
        if size_bytes > Self::MAX_RECORD_BYTES {
            let limit_bytes = Self::MAX_RECORD_BYTES;
            return Err(Error::RecordTooLarge {
                size_bytes,
                limit_bytes,
            });
        }
        if self.bytes.len() + size_bytes + MAX_FRAMING_BYTES > Self::MAX_BATCH_BYTES {
            let limit_bytes = Self::MAX_BATCH_BYTES;
            return Err(Error::BatchTooLarge { limit_bytes });
        }
        if self.is_empty() {
            self.begin(timestamp);
        }
        let timestamp_delta = timestamp.wrapping_sub(self.base_timestamp);
        let offset_delta = i64::from(self.record_count);
        let length =
            1 + varint::signed_len(timestamp_delta) + varint::signed_len(offset_delta) + size_bytes;

        let output = &mut self.bytes;
        output.reserve(size_bytes + MAX_FRAMING_BYTES);
        varint::put_signed(output, length as i64);
        output.push(0); // A record's attributes are unused.
        varint::put_signed(output, timestamp_delta);
        varint::put_signed(output, offset_delta);
        field::put(output, key);
        field::put(output, value);
        headers.encode(output);
        self.record_count += 1;
        self.max_timestamp = self.max_timestamp.max(timestamp);
        Ok(())
    }

    #[cold]
    fn begin(&mut self, timestamp: i64) {
        self.bytes
            .reserve(self.last_batch_bytes + self.last_batch_bytes / 8 + 128);
        // The leader epoch, and the producer's id, epoch and sequence, stay at -1 for "none".
        self.bytes.resize(layout::HEADER_BYTES, 0xff);
        self.base_timestamp = timestamp;
        self.max_timestamp = timestamp;
    }

    /// The size of the batch so far, or 0 if it has no records.
    #[inline]
    pub fn len_bytes(&self) -> usize {
        self.bytes.len()
    }

    /// Whether it has no records.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.record_count == 0
    }

    /// Takes the batch, and leaves the builder empty. A log ignores a batch with no records.
    ///
    /// The checksum is taken here, on the thread whose cache holds the bytes.
    pub fn finish(&mut self) -> Batch {
        if self.is_empty() {
            self.begin(-1);
        }
        let mut bytes = std::mem::take(&mut self.bytes);
        let record_count = std::mem::take(&mut self.record_count);
        self.last_batch_bytes = bytes.len();
        if bytes.len() < bytes.capacity() / 4 {
            // A small batch after a large one must not pin the large one's worth of memory.
            bytes.shrink_to_fit();
        }
        let last_offset_delta = record_count.cast_signed() - 1;
        layout::set(&mut bytes, layout::BASE_OFFSET, [0; 8]);
        layout::set(&mut bytes, layout::MAGIC, [layout::VERSION]);
        layout::set(&mut bytes, layout::ATTRIBUTES, [0; 2]);
        layout::set(
            &mut bytes,
            layout::LAST_OFFSET_DELTA,
            last_offset_delta.to_be_bytes(),
        );
        layout::set(
            &mut bytes,
            layout::BASE_TIMESTAMP,
            self.base_timestamp.to_be_bytes(),
        );
        layout::set(
            &mut bytes,
            layout::MAX_TIMESTAMP,
            self.max_timestamp.to_be_bytes(),
        );
        layout::seal(&mut bytes, record_count);
        Batch {
            bytes: bytes.into(),
        }
    }
}
