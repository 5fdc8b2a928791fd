//! A field of a stored record: bytes that follow their big-endian length, which is -1 for null.

use std::num::TryFromIntError;

use bytes::Buf;

const NULL: i32 = -1;

pub(crate) fn write_field(out: &mut Vec<u8>, field: Option<&[u8]>) -> Result<(), TryFromIntError> {
    let length = field.map_or(Ok(NULL), |field| i32::try_from(field.len()))?;
    out.extend_from_slice(&length.to_be_bytes());
    out.extend_from_slice(field.unwrap_or_default());
    Ok(())
}

/// Takes a field off the front of `rest`. `None` means that there is no whole field there.
pub(crate) fn take_field<'a>(rest: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match rest.try_get_i32().ok()? {
        NULL => Some(None),
        length => rest.split_off(..usize::try_from(length).ok()?).map(Some),
    }
}
