//! Values as bytes that compare as the values do, for sets and for sorting in a store.
//!
//! Two values of one type have the same bytes exactly if they are [equal](super::order::equal), and no
//! value's bytes begin with another's. Scalars sort as [`total`](super::order::total) has them, except
//! that the two zeros of a double are one.

use md5::{Digest, Md5};
use millbeck::Sortable;
use millbeck_formats::{Decimal, Value};
use twox_hash::XxHash64;

const END: u8 = 0;
const PRESENT: u8 = 1;
const NULL: u8 = 2;

/// Far less than a store's key can have.
const MOST_BYTES: usize = 16 << 10;

/// Appends a value's bytes.
pub(crate) fn write(value: &Value, out: &mut Vec<u8>) {
    out.push(if value.is_null() { NULL } else { PRESENT });
    match value {
        Value::Null => {}
        Value::Boolean(flag) => out.push(u8::from(*flag)),
        Value::Int(count) | Value::Date(count) | Value::Time(count) => {
            i64::from(*count).write_sortable(out);
        }
        Value::BigInt(count) | Value::Timestamp(count) => count.write_sortable(out),
        Value::Double(number) if number.is_nan() => i64::MAX.write_sortable(out),
        // Adding zero makes -0.0 the same as 0.0.
        Value::Double(number) => (number + 0.0).write_sortable(out),
        Value::Decimal(number) => write_decimal(number, out),
        // In the order of UTF-16, which puts what starts with EE or EF last.
        Value::String(text) => {
            let weight = |byte| byte + 0x10 * u8::from(matches!(byte, 0xEE | 0xEF));
            write_escaped(text.bytes().map(weight), out);
        }
        Value::Bytes(bytes) => write_escaped(bytes.iter().map(|byte| byte ^ 0x80), out),
        Value::Array(items) | Value::Struct(items) => {
            items.iter().for_each(|item| write(item, out));
            out.push(END);
        }
        Value::Map(entries) => {
            let entry = |(key, value): &(Value, Value)| {
                let mut bytes = Vec::new();
                write(key, &mut bytes);
                write(value, &mut bytes);
                bytes
            };
            let mut entries: Vec<_> = entries.iter().map(entry).collect();
            entries.sort_unstable();
            out.extend(entries.into_iter().flatten().chain([END]));
        }
        _ => unreachable!("each kind of value has an arm above"),
    }
}

/// As [`write`], for one key of `ORDER BY`.
pub(crate) fn write_ordered(
    value: &Value,
    is_descending: bool,
    nulls_first: bool,
    out: &mut Vec<u8>,
) {
    if value.is_null() {
        return out.push(if nulls_first { END } else { NULL });
    }
    let after_tag = out.len() + 1;
    write(value, out);
    if is_descending {
        invert(&mut out[after_tag..]);
    }
}

/// Makes the bytes after `from` fit a store's key. Past 16 KiB they are replaced by two digests, which
/// still tell values apart, but do not keep their order.
pub(crate) fn shorten(bytes: &mut Vec<u8>, from: usize) {
    let Some(tail) = bytes
        .get(from + MOST_BYTES..)
        .filter(|tail| !tail.is_empty())
    else {
        return;
    };
    let (first, second) = (Md5::digest(tail), XxHash64::oneshot(0, tail));
    bytes.truncate(from + MOST_BYTES);
    bytes.extend_from_slice(&first);
    bytes.extend_from_slice(&second.to_be_bytes());
}

fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}

/// The sign, the place of the point, and the digits without zeros at either end.
fn write_decimal(number: &Decimal, out: &mut Vec<u8>) {
    out.push((number.signum() + 1) as u8);
    if number.signum() == 0 {
        return;
    }
    let from = out.len();
    number.magnitude().write_sortable(out);
    let digits = number.abs().to_string().replace('.', "");
    out.extend(digits.trim_matches('0').bytes().chain([END]));
    if number.signum() < 0 {
        invert(&mut out[from..]);
    }
}

fn write_escaped(bytes: impl Iterator<Item = u8>, out: &mut Vec<u8>) {
    for byte in bytes {
        out.push(byte);
        if byte == END {
            out.push(u8::MAX);
        }
    }
    out.extend_from_slice(&[END, END]);
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::expr::order;

    fn bytes(value: &Value) -> Vec<u8> {
        let mut bytes = Vec::new();
        write(value, &mut bytes);
        bytes
    }

    #[test]
    fn bytes_compare_as_their_values_do() {
        let kinds: [fn(&mut Rng) -> Value; 6] = [
            |random| Value::Int(random.i32(..) >> random.u32(0..32)),
            |random| Value::Timestamp(random.i64(..) >> random.u32(0..64)),
            |random| {
                let edges = [f64::NAN, -f64::NAN, f64::INFINITY, f64::MIN, -2.5, -1.0];
                Value::Double(*edges.get(random.usize(0..9)).unwrap_or(&random.f64()))
            },
            |random| {
                let unscaled = random.i128(-12..12) * 10_i128.pow(random.u32(0..37));
                Value::Decimal(Decimal::new(unscaled, random.i32(0..40)))
            },
            |random| {
                let letters = ['\0', 'a', 'é', '\u{e000}', '😀'];
                let text = (0..random.usize(0..4)).map(|_| letters[random.usize(0..5)]);
                Value::String(text.collect())
            },
            |random| {
                let bytes = (0..random.usize(0..4)).map(|_| [0, 0x80, 0xff][random.usize(0..3)]);
                Value::Bytes(bytes.collect())
            },
        ];
        let random = &mut Rng::with_seed(1);
        for kind in kinds {
            let values: Vec<Value> = (0..60).map(|_| kind(random)).chain([Value::Null]).collect();
            for left in &values {
                for right in &values {
                    let (first, second) = (bytes(left), bytes(right));
                    let expected = order::total(left, right);
                    assert_eq!(first.cmp(&second), expected, "{left:?} and {right:?}");
                    assert_eq!(first.starts_with(&second), expected.is_eq());
                }
            }
        }
    }

    #[test]
    fn equal_values_have_one_form() {
        let map =
            |keys: [i32; 2]| Value::Map(keys.map(|key| (Value::Int(key), Value::Null)).into());
        assert_eq!(bytes(&map([1, 2])), bytes(&map([2, 1])));
        assert_ne!(bytes(&map([1, 2])), bytes(&map([1, 3])));
        assert_eq!(bytes(&Value::Double(-0.0)), bytes(&Value::Double(0.0)));
    }
}
