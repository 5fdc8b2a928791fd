//! Fitting one partition's batches to the wire.
//!
//! A request takes one batch for each partition, and a broker replicates one request at a time. So
//! small batches are joined, and those over a limit are split. The rest are not touched.

use std::collections::VecDeque;

use millbeck_log::{Batch, BatchBuilder, Result};

/// Up to this size, copying a batch's records costs less than a request for it.
const SMALL_BYTES: usize = 16 << 10;
const JOINED_BYTES: usize = 128 << 10;

/// Only a batch of one record comes out larger than `limit_bytes`.
pub(super) fn pack(batches: Vec<Batch>, limit_bytes: usize) -> Result<VecDeque<Batch>> {
    let is_small = |batch: &Batch| batch.len_bytes() <= SMALL_BYTES;
    let mut packed = VecDeque::with_capacity(batches.len());
    for run in batches.chunk_by(|one, next| is_small(one) && is_small(next)) {
        match run {
            [one] if one.len_bytes() <= limit_bytes && is_dense(one) => {
                packed.push_back(one.clone());
            }
            [_] => rebuild(run, limit_bytes, &mut packed)?,
            _ => rebuild(run, limit_bytes.min(JOINED_BYTES), &mut packed)?,
        }
    }
    Ok(packed)
}

/// A broker refuses the gaps that a batch from a compacted topic can have.
fn is_dense(batch: &Batch) -> bool {
    batch.next_offset() - batch.base_offset() == batch.record_count() as i64
}

fn rebuild(batches: &[Batch], limit_bytes: usize, packed: &mut VecDeque<Batch>) -> Result<()> {
    /// The most that a record's lengths, counts and deltas can take.
    const FRAMING_BYTES: usize = 36;

    let mut builder = BatchBuilder::new();
    for record in batches.iter().flat_map(Batch::records) {
        let record = record?;
        let fields = [record.key, record.value].into_iter().flatten();
        let size_bytes = fields.map(<[u8]>::len).sum::<usize>() + record.headers.encoded_len();
        if !builder.is_empty() && builder.len_bytes() + size_bytes + FRAMING_BYTES > limit_bytes {
            packed.push_back(builder.finish());
        }
        builder.push(record.timestamp, record.key, record.value, record.headers)?;
    }
    packed.extend((!builder.is_empty()).then(|| builder.finish()));
    Ok(())
}

#[cfg(test)]
mod tests {
    use millbeck_log::RawHeaders;

    use super::*;

    fn contents<'a>(batches: impl IntoIterator<Item = &'a Batch>) -> Vec<(i64, usize)> {
        let records = batches.into_iter().flat_map(Batch::records).flatten();
        let summary = records.map(|record| (record.timestamp, record.value.unwrap().len()));
        summary.collect()
    }

    fn batch(rng: &mut fastrand::Rng, records: usize, most_bytes: usize) -> Batch {
        let mut builder = BatchBuilder::new();
        for _ in 0..records {
            let value = vec![0; rng.usize(..most_bytes)];
            let pushed = builder.push(rng.i64(0..), None, Some(&value), RawHeaders::NONE);
            pushed.unwrap();
        }
        builder.finish()
    }

    #[test]
    fn records_keep_their_order_and_batches_their_limit() {
        let rng = &mut fastrand::Rng::with_seed(1);
        for _ in 0..100 {
            let limit_bytes = 1 << rng.u8(6..18);
            let shapes = (0..6).map(|_| (rng.usize(1..20), 1 << rng.u8(..14)));
            let shapes: Vec<_> = shapes.collect();
            let given = shapes.iter().map(|&(count, most)| batch(rng, count, most));
            let given: Vec<_> = given.collect();
            let packed = pack(given.clone(), limit_bytes).unwrap();
            assert_eq!(contents(&packed), contents(&given));
            let fits = |it: &Batch| it.len_bytes() <= limit_bytes || it.record_count() == 1;
            assert!(packed.iter().all(fits));
        }
    }

    #[test]
    fn small_batches_are_joined() {
        let rng = &mut fastrand::Rng::with_seed(1);
        let given = (0..50).map(|_| batch(rng, 2, 100)).collect();
        assert_eq!(pack(given, 1 << 20).unwrap().len(), 1);
    }
}
