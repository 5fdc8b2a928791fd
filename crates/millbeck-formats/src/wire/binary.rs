//! The numbers and strings that Avro and Protobuf have in common.

use crate::{Decimal, DecodeError, Value};

/// Counting the digits of a longer number would take too long.
pub(super) const MAX_DECIMAL_BYTES: usize = 16 * 1024;

/// The bytes that are still to be read.
pub(super) struct Input<'a>(pub(super) &'a [u8]);

impl<'a> Input<'a> {
    #[inline(always)]
    pub(super) fn varint(&mut self) -> Result<u64, DecodeError> {
        if let [first @ 0..0x80, rest @ ..] = self.0 {
            self.0 = rest;
            return Ok(u64::from(*first));
        }
        let mut number = 0;
        for (index, byte) in self.0.iter().take(10).enumerate() {
            number |= u64::from(byte & 0x7f) << (7 * index);
            if *byte < 0x80 {
                self.0 = &self.0[index + 1..];
                return Ok(number);
            }
        }
        Err(DecodeError::new("a number is cut short, or too long"))
    }

    #[inline(always)]
    pub(super) fn zigzag(&mut self) -> Result<i64, DecodeError> {
        let number = self.varint()?;
        Ok((number >> 1).cast_signed() ^ -(number & 1).cast_signed())
    }

    #[inline(always)]
    pub(super) fn take(&mut self, length: u64) -> Result<&'a [u8], DecodeError> {
        let split = usize::try_from(length)
            .ok()
            .and_then(|length| self.0.split_at_checked(length));
        let (taken, rest) = split.ok_or_else(cut_short)?;
        self.0 = rest;
        Ok(taken)
    }

    #[inline(always)]
    pub(super) fn array<const N: usize>(&mut self) -> Result<[u8; N], DecodeError> {
        let (taken, rest) = self.0.split_first_chunk().ok_or_else(cut_short)?;
        self.0 = rest;
        Ok(*taken)
    }
}

#[cold]
fn cut_short() -> DecodeError {
    DecodeError::new("the record ends in the middle of a value")
}

/// Bad UTF-8 is replaced, as Java does it. So text that no column wants need not be checked.
#[inline(always)]
pub(super) fn text(bytes: &[u8]) -> Value {
    Value::String(match str::from_utf8(bytes) {
        Ok(text) => text.into(),
        Err(_) => String::from_utf8_lossy(bytes).into(),
    })
}

pub(super) fn decimal(unscaled: &[u8], scale: i32) -> Result<Value, DecodeError> {
    if unscaled.len() > MAX_DECIMAL_BYTES {
        return Err(DecodeError::new(format_args!(
            "a decimal has more than {MAX_DECIMAL_BYTES} bytes"
        )));
    }
    Ok(Value::Decimal(Decimal::from_be_bytes(unscaled, scale)))
}

#[inline(always)]
pub(super) fn write_varint(mut number: u64, output: &mut Vec<u8>) {
    while number >= 0x80 {
        output.push(number as u8 | 0x80);
        number >>= 7;
    }
    output.push(number as u8);
}

#[inline(always)]
pub(super) fn write_zigzag(number: i64, output: &mut Vec<u8>) {
    write_varint(((number << 1) ^ (number >> 63)).cast_unsigned(), output);
}
