//! The length-prefixed fields that records are made of. A length of -1 is a null.

use millbeck_varint as varint;

#[inline]
pub(super) fn len(field: Option<&[u8]>) -> usize {
    field.map_or(1, |bytes| {
        varint::signed_len(bytes.len() as i64) + bytes.len()
    })
}

#[inline]
pub(super) fn put(output: &mut Vec<u8>, field: Option<&[u8]>) {
    match field {
        Some(bytes) => {
            varint::put_signed(output, bytes.len() as i64);
            output.extend_from_slice(bytes);
        }
        None => varint::put_signed(output, -1),
    }
}

/// Advances `input` past a field. The outer `None` is for one that is cut short or malformed.
#[inline]
pub(super) fn take<'a>(input: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    let length = varint::take_signed(input)?;
    if length == -1 {
        return Some(None);
    }
    let (field, rest) = input.split_at_checked(usize::try_from(length).ok()?)?;
    *input = rest;
    Some(Some(field))
}
