//! One partition's part of one answer. Even to `read_committed`, a broker sends aborted records,
//! with a list of where their transactions begin.

use bytes::Bytes;
use millbeck_log::{Batch, Offset, WireBatch};

use crate::compression;
use crate::net::Buffer;

/// The key of a marker that aborts: a version, and a type.
const ABORT_TYPE: [u8; 2] = [0, 0];

/// Whole batches, not yet checked. A clone shares the bytes.
#[derive(Debug, Clone)]
pub(super) struct Chunk {
    unread: Bytes,
    /// The first offset and the producer of each aborted transaction not yet reached, last first.
    aborts_ahead: Vec<(Offset, i64)>,
    /// The producers whose present transaction was aborted.
    aborting: Vec<i64>,
    /// The offset after its last batch.
    pub(super) end: Offset,
    /// The leader epoch of its last batch.
    pub(super) last_epoch: i32,
    /// The memory that it keeps alive.
    pub(super) held_bytes: usize,
}

impl Chunk {
    /// `None` if there is not even one whole batch. `answer_bytes` is the size of all the records
    /// that share a buffer with these.
    pub(super) fn new(
        mut records: Bytes,
        mut aborts: Vec<(Offset, i64)>,
        answer_bytes: usize,
    ) -> Result<Option<Self>, String> {
        let (mut rest, mut last) = (records.clone(), None);
        let mut whole_bytes = 0;
        loop {
            match WireBatch::split_from(&mut rest) {
                Ok(Some(batch)) => (last, whole_bytes) = (Some(batch), records.len() - rest.len()),
                Err(error) if last.is_none() => return Err(error.to_string()),
                // The batches before a bad one are good. The next fetch begins with it.
                Ok(None) | Err(_) => break,
            }
        }
        let Some(last) = last else { return Ok(None) };
        records.truncate(whole_bytes);
        // A paused reader's small part must not keep a whole large answer alive.
        let (unread, buffer_bytes) = match whole_bytes < answer_bytes / 2 {
            true => (Buffer::copy_of(&records), whole_bytes),
            false => (records, answer_bytes),
        };
        aborts.sort_unstable_by(|left, right| right.cmp(left));
        Ok(Some(Self {
            unread,
            held_bytes: buffer_bytes + size_of::<Self>() + size_of_val(&aborts[..]),
            aborts_ahead: aborts,
            aborting: Vec::new(),
            end: last.next_offset(),
            last_epoch: last.leader_epoch(),
        }))
    }

    pub(super) fn is_done(&self) -> bool {
        self.unread.is_empty()
    }

    /// The next batch with committed records at or after `position`, which it moves on. After an
    /// error, `position` is at the bad batch.
    pub(super) fn next_batch(
        &mut self,
        position: &mut Offset,
        max_decompressed_bytes: usize,
    ) -> Result<Option<Batch>, String> {
        let text = |error: millbeck_log::Error| error.to_string();
        while let Some(batch) = WireBatch::split_from(&mut self.unread).map_err(text)? {
            batch.verify().map_err(text)?;
            // Not the last record's offset: compaction may have removed the batch's tail.
            let next = batch.next_offset();
            let is_wanted = self.is_committed_data(&batch)? && next > *position;
            let batch = is_wanted.then(|| compression::decode(batch, max_decompressed_bytes));
            let batch = batch.transpose()?;
            *position = next.max(*position);
            if batch.is_some() {
                return Ok(batch);
            }
        }
        Ok(None)
    }

    /// Must see every batch, those before the reader's position too.
    fn is_committed_data(&mut self, batch: &WireBatch) -> Result<bool, String> {
        while let Some((_, producer)) = self
            .aborts_ahead
            .pop_if(|(first, _)| *first < batch.next_offset())
        {
            self.aborting.push(producer);
        }
        let producer = batch.transactional_producer();
        let is_aborted = producer.is_some_and(|producer| self.aborting.contains(&producer));
        if is_aborted && batch.is_control() && is_abort_marker(batch)? {
            self.aborting.retain(|&other| Some(other) != producer);
        }
        Ok(!is_aborted && !batch.is_control() && batch.record_count() > 0)
    }
}

/// Compaction may have emptied a marker.
fn is_abort_marker(batch: &WireBatch) -> Result<bool, String> {
    let batch = compression::decode(batch.clone(), 1 << 10)?;
    let record = batch
        .records()
        .next()
        .transpose()
        .map_err(|error| error.to_string())?;
    Ok(record.and_then(|record| record.key?.get(2..4)) == Some(&ABORT_TYPE))
}

#[cfg(test)]
pub(super) mod tests {
    use millbeck_log::{BatchBuilder, RawHeaders};

    use super::*;

    const TRANSACTIONAL: u8 = 0x10;
    const CONTROL: u8 = 0x30;

    /// A batch of one record.
    fn batch(offset: Offset, attributes: u8, producer: i64, key: &[u8]) -> Vec<u8> {
        let mut builder = BatchBuilder::new();
        builder.push(0, Some(key), None, RawHeaders::NONE).unwrap();
        let mut bytes = builder.finish().as_bytes().to_vec();
        bytes[..8].copy_from_slice(&offset.to_be_bytes());
        bytes[22] = attributes;
        bytes[43..51].copy_from_slice(&producer.to_be_bytes());
        let crc = crc32c::crc32c(&bytes[21..]);
        bytes[17..21].copy_from_slice(&crc.to_be_bytes());
        bytes
    }

    pub(in crate::fetch) fn plain(offset: Offset, key_bytes: usize) -> Vec<u8> {
        batch(offset, 0, -1, &vec![0; key_bytes])
    }

    fn read(
        bytes: &[u8],
        aborts: &[(Offset, i64)],
        mut position: Offset,
    ) -> (Result<Vec<Offset>, String>, Offset) {
        let chunk = Chunk::new(bytes.to_vec().into(), aborts.into(), bytes.len());
        let mut chunk = chunk.unwrap().unwrap();
        let batches = std::iter::from_fn(|| chunk.next_batch(&mut position, 0).transpose());
        (
            batches.map(|batch| Ok(batch?.base_offset())).collect(),
            position,
        )
    }

    #[test]
    fn only_a_producers_aborted_transactions_are_skipped() {
        let data = |offset, producer| batch(offset, TRANSACTIONAL, producer, b"k");
        let commit = |offset, producer| batch(offset, CONTROL, producer, &[0, 0, 0, 1]);
        let abort = |offset, producer| batch(offset, CONTROL, producer, &[0, 0, 0, 0]);
        #[rustfmt::skip]
        let log = [
            data(10, 1), data(11, 2), plain(12, 1), abort(13, 1), data(14, 1), data(15, 2),
            commit(16, 1), commit(17, 2), data(18, 1), abort(19, 1),
        ];
        let (log, aborts) = (log.concat(), [(18, 1), (3, 1)]);
        assert_eq!(read(&log, &aborts, 10), (Ok(vec![11, 12, 14, 15]), 20));
        assert_eq!(read(&log, &aborts, 14), (Ok(vec![14, 15]), 20));
    }

    #[test]
    fn the_last_batch_may_be_cut_off_anywhere() {
        let (first, second) = (plain(0, 1), plain(7, 1));
        for kept in 0..second.len() {
            let fragment = &second[..kept];
            assert_eq!(read(&[&first, fragment].concat(), &[], 0), (Ok(vec![0]), 1));
            assert!(
                Chunk::new(fragment.to_vec().into(), vec![], kept)
                    .unwrap()
                    .is_none()
            );
        }
    }

    #[test]
    fn a_bad_batch_is_reported_after_the_good_ones() {
        let (good, mut damaged, mut old) = (plain(0, 1), plain(1, 1), plain(1, 1));
        damaged[62] ^= 1;
        old[16] = 1;
        let (outcome, position) = read(&[&good[..], &damaged].concat(), &[], 0);
        assert!(outcome.unwrap_err().contains("checksum"));
        assert_eq!(position, 1);
        assert_eq!(read(&[&good[..], &old].concat(), &[], 0), (Ok(vec![0]), 1));
        assert!(
            Chunk::new(old.into(), vec![], 0)
                .unwrap_err()
                .contains("version is not 2")
        );
    }

    #[test]
    fn only_a_small_part_of_an_answer_is_copied() {
        let records = Bytes::from(plain(0, 1000));
        for (answer_bytes, is_shared) in [(records.len(), true), (100_000, false)] {
            let chunk = Chunk::new(records.clone(), vec![], answer_bytes)
                .unwrap()
                .unwrap();
            assert_eq!(chunk.unread.as_ptr() == records.as_ptr(), is_shared);
            assert!(chunk.held_bytes < 2000);
        }
    }
}
