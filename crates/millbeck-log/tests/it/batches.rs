use fastrand::Rng;
use millbeck_log::{Batch, BatchBuilder, Error, Headers, RawHeaders, RecordRef};

use crate::support::{assert_fails, batch};

struct Record {
    timestamp: i64,
    key: Option<Vec<u8>>,
    value: Option<Vec<u8>>,
    headers: Vec<(String, Option<Vec<u8>>)>,
}

fn random_field(rng: &mut Rng) -> Option<Vec<u8>> {
    let longest = [1, 10, 200, 10_000][rng.usize(..4)];
    (rng.u8(..5) > 0).then(|| vec![rng.u8(..); rng.usize(..longest)])
}

fn random_record(rng: &mut Rng) -> Record {
    Record {
        timestamp: rng.i64(..) >> rng.u8(..64),
        key: random_field(rng),
        value: random_field(rng),
        headers: (0..rng.u8(..3))
            .map(|_| (rng.char(..).to_string(), random_field(rng)))
            .collect(),
    }
}

/// Parses edited bytes as if their writer had meant them.
fn parse_with_new_checksum(mut bytes: Vec<u8>) -> millbeck_log::Result<Batch> {
    let checksum = crc32c::crc32c(&bytes[21..]);
    bytes[17..21].copy_from_slice(&checksum.to_be_bytes());
    Batch::parse(bytes.into())
}

#[test]
fn the_bytes_are_those_of_kafkas_format() {
    let mut builder = BatchBuilder::new();
    let headers = Headers::from_iter([("h", Some("x")), ("n", None)]);
    builder
        .push(1000, Some(b"k"), Some(b"v"), RawHeaders::NONE)
        .unwrap();
    builder
        .push(900, None, Some(b""), headers.as_raw())
        .unwrap();
    let hex: String = builder
        .finish()
        .as_bytes()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    // As kafka-python encodes them, but for the leader epoch, which the Java client sets to -1.
    let expected = "000000000000000000000049ffffffff021b0dfadb00000000000100000000000003e8\
        00000000000003e8ffffffffffffffffffffffffffff0000000210000000026b0276001c00c7010201000402680278026e01";
    assert_eq!(hex, expected);
}

#[test]
fn records_round_trip() {
    let rng = &mut Rng::with_seed(1);
    let mut builder = BatchBuilder::new();
    for _ in 0..100 {
        let records: Vec<_> = (0..rng.u8(..100)).map(|_| random_record(rng)).collect();
        for Record {
            timestamp,
            key,
            value,
            headers,
        } in &records
        {
            let headers = Headers::from_iter(headers.clone());
            builder
                .push(
                    *timestamp,
                    key.as_deref(),
                    value.as_deref(),
                    headers.as_raw(),
                )
                .unwrap();
        }
        let batch = Batch::parse(builder.finish().as_bytes().to_vec().into()).unwrap();
        assert!(builder.is_empty() && builder.len_bytes() == 0);
        assert_eq!(
            (batch.record_count(), batch.next_offset()),
            (records.len(), records.len() as i64)
        );

        let (mut borrowed, mut cursor) = (batch.records(), batch.clone().into_cursor());
        for (offset, record) in (0..).zip(&records) {
            let headers = Headers::from_iter(record.headers.clone());
            let (timestamp, key, value) = (
                record.timestamp,
                record.key.as_deref(),
                record.value.as_deref(),
            );
            let expected = RecordRef {
                offset,
                timestamp,
                key,
                value,
                headers: headers.as_raw(),
            };
            assert!(!cursor.is_done());
            assert_eq!(cursor.next_record().unwrap(), Some(expected));
            let read = borrowed.next().unwrap().unwrap();
            assert_eq!((read, &Headers::from(read.headers)), (expected, &headers));
            let pairs = record
                .headers
                .iter()
                .map(|(name, value)| (name.as_str(), value.as_deref()));
            assert!(read.headers.iter().eq(pairs));
        }
        assert!(cursor.is_done() && borrowed.next().is_none());
    }
}

#[test]
fn damaged_bytes_give_errors_and_never_panics() {
    let rng = &mut Rng::with_seed(2);
    let mut builder = BatchBuilder::new();
    let headers = Headers::from_iter([("name", Some("value"))]);
    for timestamp in [5, i64::MIN, 7] {
        builder
            .push(timestamp, Some(b"key"), None, headers.as_raw())
            .unwrap();
    }
    let good = builder.finish().as_bytes().to_vec();
    for length in 0..good.len() {
        assert_fails!(
            Batch::parse(good[..length].to_vec().into()),
            Error::InvalidBatch(_)
        );
    }
    let mut refused = 0;
    for _ in 0..20_000 {
        let mut bytes = good.clone();
        bytes[rng.usize(21..good.len())] ^= rng.u8(1..);
        assert_fails!(Batch::parse(bytes.clone().into()), Error::InvalidBatch(_));
        bytes[rng.usize(..good.len())] = rng.u8(..);
        let Ok(batch) = parse_with_new_checksum(bytes) else {
            continue;
        };
        match batch.records().collect::<Result<Vec<_>, _>>() {
            Ok(records) => assert_eq!(records.len(), batch.record_count()),
            Err(_) => refused += 1,
        }
        assert!(batch.records().count() <= 4);
    }
    assert!(refused > 1000);
}

#[test]
fn a_compressed_batch_is_refused_by_name() {
    let mut bytes = batch("a=1").as_bytes().to_vec();
    bytes[22] = 4;
    assert_fails!(
        parse_with_new_checksum(bytes),
        Error::UnsupportedCompression("zstd")
    );
}

#[test]
fn a_brokers_time_of_appending_overrides_the_records() {
    let mut builder = BatchBuilder::new();
    [1, 9, 5]
        .into_iter()
        .for_each(|at| builder.push(at, None, None, RawHeaders::NONE).unwrap());
    let mut bytes = builder.finish().as_bytes().to_vec();
    bytes[22] = 8;
    let batch = parse_with_new_checksum(bytes).unwrap();
    assert!(
        batch
            .records()
            .map(|record| record.unwrap().timestamp)
            .eq([9, 9, 9])
    );
}

#[test]
fn a_record_that_is_too_large_leaves_the_builder_as_it_was() {
    let mut builder = BatchBuilder::new();
    let value = vec![0; BatchBuilder::MAX_RECORD_BYTES];
    assert_fails!(
        builder.push(0, None, Some(&value), RawHeaders::NONE),
        Error::RecordTooLarge { .. }
    );
    assert_eq!(builder.finish(), batch(""));
}

#[test]
fn headers_are_one_pointer_wide_and_clones_are_independent() {
    assert_eq!(size_of::<Headers>(), size_of::<usize>());
    let original = Headers::from_iter([("a", Some("1"))]);
    let mut longer = original.clone();
    longer.push("b", None);
    assert_eq!((original.iter().count(), longer.iter().count()), (1, 2));
}
