//! The expected bytes were written by the serialisers of Kafka 4.4.

use std::collections::BTreeMap;
use std::fmt::Debug;

use millbeck::*;

const UUID: &str = "123e4567-e89b-12d3-a456-426614174000";
const UUID_HEX: &str = "31323365343536372d653839622d313264332d613435362d343236363134313734303030";

fn bytes(hex: &str) -> Vec<u8> {
    let hex = hex.replace(' ', "");
    let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
    (0..hex.len()).step_by(2).map(byte).collect()
}

fn encoded(value: &impl Data) -> Vec<u8> {
    let mut out = vec![9];
    value.encode(&mut out).unwrap();
    out.split_off(1)
}

#[track_caller]
fn check<T: Data + PartialEq + Debug>(value: T, hex: &str) {
    assert_eq!(encoded(&value), bytes(hex));
    assert_eq!(T::decode(&bytes(hex)).unwrap(), value);
}

#[test]
fn primitives_are_kafkas() {
    check("é€😀".to_owned(), "c3a9e282acf09f9880");
    check(-2_i16, "fffe");
    check(-70_000_i32, "fffeee90");
    check(i64::MIN + 5, "8000000000000005");
    check(-1.5_f32, "bfc00000");
    check(0.1_f64, "3fb999999999999a");
    check(-0.0_f64, "8000000000000000");
    check(true, "01");
    check(Uuid::parse_str(UUID).unwrap(), UUID_HEX);
    check(vec![0_u8, 255], "00ff");
    check(bytes::Bytes::from_static(&[0, 255]), "00ff");
    assert_eq!(encoded(&f32::from_bits(0xffc0_0001)), bytes("ffc00001"));
    assert_eq!(
        encoded(&f64::from_bits(0xfff8_0000_0000_0001)),
        bytes("7ff8000000000000")
    );
    assert!(Uuid::decode(UUID.replace('-', "").as_bytes()).is_err());
}

#[test]
fn lists_are_kafkas() {
    check(
        vec![Some(1), None, Some(3), None],
        "00 00000002 00000001 00000003 00000004 00000001 00000003",
    );
    check(vec![1_i16], "00 00000000 00000001 0001");
    check(Vec::<i64>::new(), "00 00000000 00000000");
    check(vec![1_f32], "00 00000000 00000001 3f800000");
    check(vec![1_f64], "00 00000000 00000001 3ff0000000000000");
    check(
        vec![Uuid::parse_str(UUID).unwrap()],
        &format!("00 00000000 00000001 {UUID_HEX}"),
    );
    check(vec![Some(true), None], "01 00000002 00000001 01 ffffffff");
    check(
        vec![Some("a".to_owned()), None, Some(String::new())],
        "01 00000003 00000001 61 ffffffff 00000000",
    );
    check(vec![vec![7_u8]], "01 00000001 00000001 07");
    check(
        vec![vec![1]],
        "01 00000001 0000000d 00 00000000 00000001 00000001",
    );
    assert_eq!(
        Vec::<i32>::decode(&bytes("01 00000001 00000004 00000009")).unwrap(),
        [9]
    );
}

#[test]
fn a_damaged_list_is_an_error() {
    for (hex, expected) in [
        ("", "starts with"),
        ("00 7fffffff", "cut short"),
        ("00 00000000 7fffffff", "cut short"),
        ("00 00000000 ffffffff", "the count -1"),
        ("00 00000001 00000005 00000000", "more than its length"),
        ("01 00000000 00", "more than its length"),
        ("01 00000001 fffffffe", "the count -2"),
        ("01 00000001 ffffffff", "item 0 of a list: it is null"),
    ] {
        let error = Vec::<i32>::decode(&bytes(hex)).unwrap_err().to_string();
        assert!(error.contains(expected), "{hex}: {error}");
    }
}

#[test]
fn foreign_types_are_json() {
    check(
        AsJson(BTreeMap::from([("a".to_owned(), 1)])),
        "7b2261223a317d",
    );
    let mut out = Vec::new();
    assert_eq!(
        JsonCodec.encode(&None::<i64>, &mut out).unwrap(),
        Encoded::Null
    );
    assert_eq!(
        JsonCodec
            .encode(&Some("null".to_owned()), &mut out)
            .unwrap(),
        Encoded::Bytes
    );
    assert_eq!(out, b"\"null\"");
    assert_eq!(
        Codec::<Option<i64>>::decode(&JsonCodec, None).unwrap(),
        None
    );
    assert!(Codec::<i64>::decode(&JsonCodec, None).is_err());
}

/// To `prost`, a `u32` is the message `google.protobuf.UInt32Value`.
#[cfg(feature = "prost")]
#[test]
fn messages_are_bare_protobuf() {
    check(AsProtobuf(150_u32), "08 9601");
    check(AsProtobuf(0_u32), "");
    assert!(AsProtobuf::<u32>::decode(&bytes("08 96")).is_err());
}
