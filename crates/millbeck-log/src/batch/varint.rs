//! Zigzag varints, and the length-prefixed fields that records are made of.
//!
//! Readers advance their input, and return `None` for bytes that are cut short or malformed.

#[inline]
fn zigzag(number: i64) -> u64 {
    ((number << 1) ^ (number >> 63)).cast_unsigned()
}

#[inline]
pub(crate) fn len(number: i64) -> usize {
    // Seven bits to a byte, without a division.
    (((zigzag(number) | 1).ilog2() * 9 + 73) / 64) as usize
}

#[inline]
pub(crate) fn put(output: &mut Vec<u8>, number: i64) {
    let mut rest = zigzag(number);
    while rest >= 0x80 {
        output.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    output.push(rest as u8);
}

#[inline]
pub(crate) fn take(input: &mut &[u8]) -> Option<i64> {
    let (bits, rest) = match **input {
        [low @ ..0x80, ref rest @ ..] => (u64::from(low), rest),
        [low, high @ ..0x80, ref rest @ ..] => (u64::from(low & 0x7f) | u64::from(high) << 7, rest),
        _ => split_long(input)?,
    };
    *input = rest;
    Some((bits >> 1).cast_signed() ^ -(bits & 1).cast_signed())
}

#[inline]
fn split_long(mut input: &[u8]) -> Option<(u64, &[u8])> {
    let mut bits = 0;
    for shift in (0..64).step_by(7) {
        let byte = *input.split_off_first()?;
        bits |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some((bits, input));
        }
    }
    None
}

#[inline]
pub(crate) fn field_len(field: Option<&[u8]>) -> usize {
    field.map_or(1, |bytes| len(bytes.len() as i64) + bytes.len())
}

#[inline]
pub(crate) fn put_field(output: &mut Vec<u8>, field: Option<&[u8]>) {
    match field {
        Some(bytes) => {
            put(output, bytes.len() as i64);
            output.extend_from_slice(bytes);
        }
        None => put(output, -1),
    }
}

/// The inner `None` is a null field.
#[inline]
pub(crate) fn take_field<'a>(input: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    let length = take(input)?;
    if length == -1 {
        return Some(None);
    }
    let (field, rest) = input.split_at_checked(usize::try_from(length).ok()?)?;
    *input = rest;
    Some(Some(field))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_round_trips_at_its_stated_length() {
        for shift in 0..64 {
            let power = 1_i64 << shift;
            for number in [power, power.wrapping_sub(1), power.wrapping_neg(), !power] {
                let mut bytes = Vec::new();
                put(&mut bytes, number);
                assert_eq!(bytes.len(), len(number), "{number}");
                assert_eq!(take(&mut &bytes[..]), Some(number));
                assert_eq!(take(&mut &bytes[..bytes.len() - 1]), None);
            }
        }
    }
}
