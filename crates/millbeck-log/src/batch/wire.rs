//! Batches as they are between a client and a Kafka broker.

use bytes::Bytes;

use super::{Batch, layout};
use crate::{Error, Offset, Result};

/// A whole batch from a broker. It may be compressed, aborted, or a transaction's marker.
///
/// Its checksum has not been looked at: [`WireBatch::verify`] does that.
#[derive(Debug, Clone)]
pub struct WireBatch(Batch);

impl WireBatch {
    /// Takes the batch that `bytes` begin with. `None` if it is cut off, as a fetch's last may be.
    pub fn split_from(bytes: &mut Bytes) -> Result<Option<Self>> {
        let Some(len) = Batch::stated_len(bytes).filter(|&len| len <= bytes.len()) else {
            return Ok(None);
        };
        Batch::with_sound_header(bytes.split_to(len)).map(|batch| Some(Self(batch)))
    }

    /// Checks the checksum.
    pub fn verify(&self) -> Result<()> {
        self.0.verify()
    }

    /// The offset after the last that it covers.
    pub fn next_offset(&self) -> Offset {
        self.0.next_offset()
    }

    /// How many records it holds. Compaction may have left none.
    pub fn record_count(&self) -> usize {
        self.0.record_count()
    }

    /// The epoch of the leader that appended it.
    pub fn leader_epoch(&self) -> i32 {
        i32::from_be_bytes(layout::get(&self.0.bytes, layout::LEADER_EPOCH))
    }

    /// The id of its producer, if it is part of a transaction.
    pub fn transactional_producer(&self) -> Option<i64> {
        (self.0.attributes() & layout::TRANSACTIONAL_BIT != 0)
            .then(|| i64::from_be_bytes(layout::get(&self.0.bytes, layout::PRODUCER_ID)))
    }

    /// Whether the broker wrote it, as it does to end a transaction.
    pub fn is_control(&self) -> bool {
        self.0.attributes() & layout::CONTROL_BIT != 0
    }

    /// Makes a verified batch readable. If it is compressed, `expand` is given Kafka's number for
    /// the codec and the compressed records, and appends them. If not, nothing is copied.
    pub fn decompress<E>(
        self,
        expand: impl FnOnce(u8, &[u8], &mut Vec<u8>) -> std::result::Result<(), E>,
    ) -> std::result::Result<Batch, E> {
        let codec = self.0.codec();
        if codec == 0 {
            return Ok(self.0);
        }
        let bytes = recode(&self.0, 0, |records, output| expand(codec, records, output))?.into();
        Ok(Batch { bytes })
    }
}

impl Batch {
    /// The bytes of this batch under the codec that Kafka knows by that number. `shrink` is given
    /// the records, and appends them compressed.
    pub fn compress<E>(
        &self,
        codec: u8,
        shrink: impl FnOnce(&[u8], &mut Vec<u8>) -> std::result::Result<(), E>,
    ) -> std::result::Result<Vec<u8>, E> {
        recode(self, codec, shrink)
    }

    /// Checks all of the header but the checksum and the codec.
    pub(super) fn with_sound_header(bytes: Bytes) -> Result<Self> {
        let invalid = |reason| Err(Error::InvalidBatch(reason));
        // The older formats have the version in the same place, and a shorter header.
        if bytes
            .get(layout::MAGIC)
            .is_some_and(|&magic| magic != layout::VERSION)
        {
            return invalid("its format version is not 2");
        }
        if bytes.len() < layout::HEADER_BYTES || Self::stated_len(&bytes) != Some(bytes.len()) {
            return invalid("its length is wrong");
        }
        let batch = Self { bytes };
        let span = batch.offset_span();
        if batch.base_offset() < 0 || batch.base_offset().checked_add(span).is_none() {
            return invalid("its base offset is out of range");
        }
        if span < batch.record_count() as i64 {
            return invalid("it has more records than offsets");
        }
        Ok(batch)
    }

    pub(super) fn verify(&self) -> Result<()> {
        if layout::get(&self.bytes, layout::CRC) != layout::checksum(&self.bytes) {
            return Err(Error::InvalidBatch("its checksum does not match"));
        }
        Ok(())
    }

    pub(super) fn codec(&self) -> u8 {
        (self.attributes() & layout::COMPRESSION_BITS) as u8
    }
}

fn recode<E>(
    batch: &Batch,
    codec: u8,
    convert: impl FnOnce(&[u8], &mut Vec<u8>) -> std::result::Result<(), E>,
) -> std::result::Result<Vec<u8>, E> {
    let (header, records) = batch.bytes.split_at(layout::HEADER_BYTES);
    let mut bytes = header.to_vec();
    convert(records, &mut bytes)?;
    let attributes = batch.attributes() & !layout::COMPRESSION_BITS | u16::from(codec);
    layout::set(&mut bytes, layout::ATTRIBUTES, attributes.to_be_bytes());
    layout::seal(&mut bytes, batch.record_count() as u32);
    Ok(bytes)
}
