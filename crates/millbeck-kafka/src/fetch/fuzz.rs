//! A fuzz target for the records that a broker sends, in each compression.

use millbeck_log::{BatchBuilder, RawHeaders};
use millbeck_mutation::fuzz;

use super::chunk::Chunk;
use crate::compression::Compression;

const MAX_BYTES: usize = 1 << 16;

fn seeds() -> Vec<Vec<u8>> {
    let mut builder = BatchBuilder::new();
    for number in 0..8 {
        let value = format!("the value of record {number}, which is much like the others");
        let pushed = builder.push(
            number,
            Some(&[0; 4]),
            Some(value.as_bytes()),
            RawHeaders::NONE,
        );
        pushed.expect("it is small");
    }
    let batch = builder.finish();
    let codecs = [
        Compression::None,
        Compression::Gzip { level: 6 },
        Compression::Snappy,
        Compression::Lz4,
        Compression::Zstd { level: 1 },
    ];
    let mut seeds: Vec<Vec<u8>> = codecs.map(|codec| codec.encode(&batch).to_vec()).into();
    // A transaction's marker.
    seeds.push(seeds[0].clone());
    seeds[codecs.len()][22] = 0x30;
    seeds
}

fn run(input: &[u8]) -> bool {
    let mut bytes = input.to_vec();
    // With a wrong length or checksum, nothing would be decompressed.
    if bytes.len() > 21 {
        let (length, crc) = (bytes.len() as u32 - 12, crc32c::crc32c(&bytes[21..]));
        bytes[8..12].copy_from_slice(&length.to_be_bytes());
        bytes[17..21].copy_from_slice(&crc.to_be_bytes());
    }
    bytes.extend(input);
    let Ok(Some(mut chunk)) = Chunk::new(bytes.into(), vec![(0, -1)], 0) else {
        return false;
    };
    let (mut position, mut is_read) = (0, false);
    while let Ok(Some(batch)) = chunk.next_batch(&mut position, MAX_BYTES) {
        assert!(batch.len_bytes() <= input.len() + MAX_BYTES);
        is_read |= batch.records().all(|record| record.is_ok());
    }
    is_read
}

#[test]
fn compressed_batches() {
    fuzz(1000, seeds(), run);
}
