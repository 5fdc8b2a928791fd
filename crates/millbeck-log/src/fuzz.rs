//! Fuzzes record batches.

use millbeck_mutation::fuzz;

use crate::{Batch, BatchBuilder, Headers, Position, RawHeaders};

fn batch_seeds() -> Vec<Vec<u8>> {
    let headers = Headers::from_iter([("name", Some("value")), ("none", None)]);
    let mut builder = BatchBuilder::new();
    let with_records = |count: i64| {
        for number in 0..count {
            let headers = [headers.as_raw(), RawHeaders::NONE][number as usize % 2];
            let key = (number != 1).then_some(&b"key"[..]);
            builder
                .push(1000 * number, key, Some(b"a value"), headers)
                .expect("it is small");
        }
        builder.finish().as_bytes().to_vec()
    };
    [0, 1, 5].map(with_records).into()
}

fn batch(input: &[u8]) -> bool {
    // A position's metadata comes from the same brokers, as text.
    Position::from_text(0, &String::from_utf8_lossy(input)).metadata_text();
    let mut bytes = input.to_vec();
    // With a wrong length or checksum, nothing after the header would be reached.
    if bytes.len() > 21 {
        let (length, crc) = (bytes.len() as u32 - 12, crc32c::crc32c(&bytes[21..]));
        bytes[8..12].copy_from_slice(&length.to_be_bytes());
        bytes[17..21].copy_from_slice(&crc.to_be_bytes());
    }
    let Ok(batch) = Batch::parse(bytes.into()) else {
        return false;
    };
    let Ok(records) = batch.records().collect::<Result<Vec<_>, _>>() else {
        return false;
    };
    assert_eq!(records.len(), batch.record_count());
    let mut cursor = batch.clone().into_cursor();
    for record in &records {
        assert!((batch.base_offset()..batch.next_offset()).contains(&record.offset));
        assert_eq!(cursor.next_record().ok(), Some(Some(*record)));
        assert!(
            record
                .headers
                .iter()
                .eq(Headers::from(record.headers).iter())
        );
    }
    batch.retain(|record| record.key.is_some()).is_ok()
}

#[test]
fn batches() {
    fuzz(5000, batch_seeds(), batch);
}
