//! Integers of seven bits to a byte, lowest first, as Kafka, Avro and Protobuf write them.
//!
//! A signed one is in zigzag form: its sign goes last, so that a small negative number is short too.
//! This is a part of Millbeck's other crates, and has no public API.

/// How many bytes [`put_signed`] appends.
#[doc(hidden)]
#[inline]
pub fn signed_len(number: i64) -> usize {
    // Seven bits to a byte, without a division.
    (((zigzag(number) | 1).ilog2() * 9 + 73) / 64) as usize
}

#[doc(hidden)]
#[inline(always)]
pub fn put(output: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        output.push(number as u8 | 0x80);
        number >>= 7;
    }
    output.push(number as u8);
}

#[doc(hidden)]
#[inline(always)]
pub fn put_signed(output: &mut Vec<u8>, number: i64) {
    put(output, zigzag(number));
}

/// Advances `input` past a number. `None` is for one that is cut short, or has more than ten bytes.
#[doc(hidden)]
#[inline(always)]
pub fn take(input: &mut &[u8]) -> Option<u64> {
    let (number, rest) = match **input {
        [low @ ..0x80, ref rest @ ..] => (u64::from(low), rest),
        [low, high @ ..0x80, ref rest @ ..] => (u64::from(low & 0x7f) | u64::from(high) << 7, rest),
        _ => split_long(input)?,
    };
    *input = rest;
    Some(number)
}

#[doc(hidden)]
#[inline(always)]
pub fn take_signed(input: &mut &[u8]) -> Option<i64> {
    let bits = take(input)?;
    Some((bits >> 1).cast_signed() ^ -(bits & 1).cast_signed())
}

#[inline]
fn zigzag(number: i64) -> u64 {
    ((number << 1) ^ (number >> 63)).cast_unsigned()
}

#[inline]
fn split_long(mut input: &[u8]) -> Option<(u64, &[u8])> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = *input.split_off_first()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some((number, input));
        }
    }
    None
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
                put_signed(&mut bytes, number);
                assert_eq!(bytes.len(), signed_len(number), "{number}");
                assert_eq!(take_signed(&mut &bytes[..]), Some(number));
                assert_eq!(take_signed(&mut &bytes[..bytes.len() - 1]), None);
            }
        }
    }

    #[test]
    fn the_low_bits_go_first_and_the_sign_last() {
        let mut bytes = Vec::new();
        put(&mut bytes, 300);
        put_signed(&mut bytes, -1);
        put_signed(&mut bytes, 64);
        assert_eq!(bytes, [0xac, 0x02, 0x01, 0x80, 0x01]);
    }

    #[test]
    fn a_number_of_more_than_ten_bytes_is_refused() {
        let bytes = [[0x80; 10].as_slice(), &[0]].concat();
        assert_eq!(take(&mut &bytes[1..]), Some(0));
        assert_eq!(take(&mut &bytes[..]), None);
    }
}
