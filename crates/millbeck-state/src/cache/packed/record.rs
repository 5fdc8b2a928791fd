//! One packed row: its flags, two lengths as varints, the key and the body, padded to a multiple of [`UNIT`].
//!
//! The body is the row's time, as a varint of its distance from a base, and then its value. A deletion
//! has none. Nothing here reaches a disk.

use std::ops::Range;

use millbeck_varint as varint;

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
pub(super) fn extent(bytes: &[u8], place: Place) -> Extent {
    let start = place as usize * UNIT;
    let mut rest = &bytes[start + 1..];
    let key_bytes = varint::take(&mut rest).expect("`push` wrote the key's length") as usize;
    let body_bytes = varint::take(&mut rest).expect("`push` wrote the body's length") as usize;
    let at = bytes.len() - rest.len();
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
    let body_bytes = row.map_or(0, |(time, value)| varint::signed_len(time) + value.len());
    bytes.push(flags);
    varint::put(bytes, key.len() as u64);
    varint::put(bytes, body_bytes as u64);
    bytes.extend_from_slice(key);
    if let Some((time, value)) = row {
        varint::put_signed(bytes, time);
        bytes.extend_from_slice(value);
    }
    bytes.resize(bytes.len().next_multiple_of(UNIT), 0);
}

/// The `row` that was pushed.
#[inline]
pub(super) fn row_of(mut body: &[u8]) -> Option<(i64, &[u8])> {
    if body.is_empty() {
        return None;
    }
    let distance = varint::take_signed(&mut body).expect("`push` wrote the row's time");
    Some((distance, body))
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
