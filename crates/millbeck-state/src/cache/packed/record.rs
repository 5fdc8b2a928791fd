//! One packed row: its flags, two lengths as varints, the key and the body, padded to a multiple of [`UNIT`].
//!
//! The body is the row's time, as a varint of its distance from a base, and then its value. A deletion
//! has none. Nothing here reaches a disk.

use std::ops::Range;

pub(super) const UNIT: usize = 4;

pub(super) const UNSAVED: u8 = 1;
pub(super) const ON_DISK: u8 = 2;
pub(super) const HOLE: u8 = 4;
pub(super) const COMPRESSED: u8 = 8;

/// Where a record starts, in units.
pub(crate) type Place = u32;

pub(super) struct Extent {
    pub(super) flags: u8,
    pub(super) key: Range<usize>,
    pub(super) body: Range<usize>,
    pub(super) units: usize,
}

#[inline]
fn take_varint(bytes: &[u8], at: &mut usize) -> u64 {
    let (mut number, mut shift) = (0, 0);
    loop {
        let byte = bytes[*at];
        (number, shift, *at) = (number | u64::from(byte & 0x7f) << shift, shift + 7, *at + 1);
        if byte < 0x80 {
            return number;
        }
    }
}

#[inline]
fn push_varint(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

#[inline]
pub(super) fn extent(bytes: &[u8], place: Place) -> Extent {
    let start = place as usize * UNIT;
    let mut at = start + 1;
    let key_bytes = take_varint(bytes, &mut at) as usize;
    let body_bytes = take_varint(bytes, &mut at) as usize;
    let (key_end, end) = (at + key_bytes, at + key_bytes + body_bytes);
    Extent {
        flags: bytes[start],
        key: at..key_end,
        body: key_end..end,
        units: (end - start).div_ceil(UNIT),
    }
}

#[inline]
pub(super) fn key_at(bytes: &[u8], place: Place) -> &[u8] {
    &bytes[extent(bytes, place).key]
}

/// Appends a record. `row` is the distance of its time from the base, and its value.
#[inline]
pub(super) fn push(bytes: &mut Vec<u8>, flags: u8, key: &[u8], row: Option<(i64, &[u8])>) {
    // The sign goes last, so that a time just before the base is short too.
    let row = row.map(|(time, value)| (((time << 1) ^ (time >> 63)).cast_unsigned(), value));
    let time_bytes = |time: u64| (time | 1).ilog2() as usize / 7 + 1;
    let body_bytes = row.map_or(0, |(time, value)| time_bytes(time) + value.len());
    bytes.push(flags);
    push_varint(bytes, key.len() as u64);
    push_varint(bytes, body_bytes as u64);
    bytes.extend_from_slice(key);
    if let Some((time, value)) = row {
        push_varint(bytes, time);
        bytes.extend_from_slice(value);
    }
    bytes.resize(bytes.len().next_multiple_of(UNIT), 0);
}

/// The `row` that was pushed.
#[inline]
pub(super) fn row_of(body: &[u8]) -> Option<(i64, &[u8])> {
    let mut at = 0;
    let time = (!body.is_empty()).then(|| take_varint(body, &mut at))?;
    let distance = (time >> 1).cast_signed() ^ -(time & 1).cast_signed();
    Some((distance, &body[at..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_gives_back_any_time_and_value() {
        let times = (0..63).flat_map(|bit| [1 << bit, (1 << bit) - 1, -(1 << bit)]);
        for (length, time) in times.chain([i64::MIN, i64::MAX]).enumerate() {
            let (mut bytes, value) = (Vec::new(), vec![0xff; length]);
            push(&mut bytes, ON_DISK, b"key", Some((time, &value)));
            let Extent { body, units, .. } = extent(&bytes, 0);
            assert_eq!(row_of(&bytes[body]), Some((time, &*value)));
            assert_eq!(
                (key_at(&bytes, 0), units * UNIT),
                (&b"key"[..], bytes.len())
            );
        }
    }
}
