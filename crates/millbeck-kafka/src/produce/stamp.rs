//! The fields of a batch that say who sent it, and in what order.

use bytes::{Bytes, BytesMut};

const CRC: usize = 17;
const ATTRIBUTES: usize = 21;
const PRODUCER_ID: usize = 43;
const PRODUCER_EPOCH: usize = 51;
const BASE_SEQUENCE: usize = 53;
const RECORD_COUNT: usize = 57;
const TRANSACTIONAL_BIT: u8 = 0b1_0000;

/// A producer, as brokers know it. They refuse an epoch that is older than one they have seen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Identity {
    pub(super) id: i64,
    pub(super) epoch: i16,
}

pub(super) fn stamp(
    mut batch: BytesMut,
    producer: Identity,
    sequence: i32,
    is_transactional: bool,
) -> Bytes {
    // A batch that was read from a log comes with its place there.
    batch[..8].fill(0);
    batch[ATTRIBUTES + 1] &= !TRANSACTIONAL_BIT;
    if is_transactional {
        batch[ATTRIBUTES + 1] |= TRANSACTIONAL_BIT;
    }
    batch[PRODUCER_ID..PRODUCER_EPOCH].copy_from_slice(&producer.id.to_be_bytes());
    batch[PRODUCER_EPOCH..BASE_SEQUENCE].copy_from_slice(&producer.epoch.to_be_bytes());
    batch[BASE_SEQUENCE..RECORD_COUNT].copy_from_slice(&sequence.to_be_bytes());
    let crc = crc32c::crc32c(&batch[ATTRIBUTES..]);
    batch[CRC..ATTRIBUTES].copy_from_slice(&crc.to_be_bytes());
    batch.freeze()
}

/// Sequences count records, and wrap from `i32::MAX` to 0.
pub(super) fn advance(sequence: i32, records: usize) -> i32 {
    sequence.wrapping_add(records as i32) & i32::MAX
}

#[cfg(test)]
mod tests {
    use millbeck_log::{Batch, BatchBuilder, RawHeaders};

    use super::*;

    #[test]
    fn a_stamped_batch_has_the_checksum_that_java_gives_it() {
        let mut builder = BatchBuilder::new();
        let pushed = builder.push(1000, Some(b"k"), Some(b"v"), RawHeaders::NONE);
        pushed.unwrap();
        let producer = Identity { id: 4, epoch: 0 };
        let stamped = stamp(builder.finish().as_bytes().into(), producer, 0, true);
        assert_eq!(
            stamped[CRC..ATTRIBUTES + 2],
            [0xb2, 0x18, 0x52, 0x20, 0, 0x10]
        );
        assert_eq!(Batch::parse(stamped).unwrap().record_count(), 1);
    }

    #[test]
    fn sequences_wrap_to_zero() {
        assert_eq!(advance(5, 3), 8);
        assert_eq!(advance(i32::MAX, 1), 0);
        assert_eq!(advance(i32::MAX - 1, 4), 2);
    }
}
