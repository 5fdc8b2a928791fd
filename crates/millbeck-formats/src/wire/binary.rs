//! The numbers and strings that Avro and Protobuf have in common.

use millbeck_varint as varint;

use crate::{Decimal, DecodeError, Value};

/// Counting the digits of a longer number would take too long.
pub(super) const MAX_DECIMAL_BYTES: usize = 16 * 1024;

/// The bytes that are still to be read.
pub(super) struct Input<'a>(pub(super) &'a [u8]);

impl<'a> Input<'a> {
    #[inline(always)]
    pub(super) fn varint(&mut self) -> Result<u64, DecodeError> {
        varint::take(&mut self.0).ok_or_else(bad_number)
    }

    #[inline(always)]
    pub(super) fn zigzag(&mut self) -> Result<i64, DecodeError> {
        varint::take_signed(&mut self.0).ok_or_else(bad_number)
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
fn bad_number() -> DecodeError {
    DecodeError::new("a number is cut short, or too long")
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
