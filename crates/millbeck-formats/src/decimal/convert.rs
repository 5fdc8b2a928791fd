//! To and from text, bytes and other numbers.

use std::fmt;

use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::{BigInt, Sign};
use compact_str::format_compact;

use super::{Decimal, Rounding};

/// Parsing takes time quadratic in the digits. No type has more than this.
const MAX_DIGITS: usize = 100_000;

impl Decimal {
    /// Reads digits with an optional sign, point and exponent, and keeps the scale as written.
    pub fn parse(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let unsigned = mantissa.strip_prefix(['+', '-']).unwrap_or(mantissa);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let digits = whole.bytes().chain(fraction.bytes());
        let count = whole.len() + fraction.len();
        if !(1..=MAX_DIGITS).contains(&count) || !digits.clone().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let scale = (fraction.len() as i32).checked_sub(exponent.parse().ok()?)?;
        let size = if count <= 38 {
            let append = |sum, digit| sum * 10 + i128::from(digit - b'0');
            Self::new(digits.fold(0, append), scale)
        } else {
            let unscaled = BigInt::parse_bytes(&digits.collect::<Vec<_>>(), 10)?;
            Self::from_big(BigDecimal::new(unscaled, scale.into()))
        };
        Some(if text.starts_with('-') { -&size } else { size })
    }

    /// The shortest digits that give this double back. NaN and the infinities have none.
    pub fn from_f64(number: f64) -> Option<Self> {
        let shortest = Self::parse(&format_compact!("{number:e}"))?;
        // As Java prints it: there is always a digit after the point.
        let is_plain = number == 0.0 || (1e-3..1e7).contains(&number.abs());
        let least_scale = if is_plain {
            1
        } else {
            2 - shortest.magnitude() as i32
        };
        Some(shortest.round(shortest.scale().max(least_scale), Rounding::Down))
    }

    /// The double's exact binary value, rounded half up to this many significant digits.
    #[doc(hidden)]
    pub fn from_f64_digits(number: f64, digits: u32) -> Option<Self> {
        let exact = Self::from_big(BigDecimal::try_from(number).ok()?);
        let scale = (i64::from(digits) - exact.magnitude()).min(exact.scale().into());
        Some(exact.round(scale as i32, Rounding::HalfUp))
    }

    /// The nearest double.
    pub fn to_f64(&self) -> f64 {
        match self.small() {
            // Both operands are exact, so the division rounds only once.
            Some((unscaled, scale @ 0..=18)) if unscaled.unsigned_abs() < 1 << 53 => {
                unscaled as i64 as f64 / 10_i64.pow(scale as u32) as f64
            }
            _ => (self.big().to_scientific_notation().parse()).unwrap_or(f64::NAN),
        }
    }

    /// The low 64 bits of the whole part.
    #[doc(hidden)]
    pub fn wrap(&self) -> i64 {
        // 10^64 is a multiple of 2^64.
        if self.scale() <= -64 {
            return 0;
        }
        let whole = self.round(0, Rounding::Down);
        if let Some((unscaled, _)) = whole.small() {
            return unscaled as i64;
        }
        let (digits, _) = whole.big().into_owned().into_bigint_and_scale();
        let low = digits.iter_u64_digits().next().unwrap_or(0) as i64;
        match digits.sign() {
            Sign::Minus => low.wrapping_neg(),
            _ => low,
        }
    }

    /// Reads unscaled digits in big-endian two's complement. No bytes at all are zero.
    #[doc(hidden)]
    pub fn from_be_bytes(bytes: &[u8], scale: i32) -> Self {
        if bytes.len() > 16 {
            let unscaled = BigInt::from_signed_bytes_be(bytes);
            return Self::from_big(BigDecimal::new(unscaled, scale.into()));
        }
        let is_negative = bytes.first().is_some_and(|first| *first >= 0x80);
        let append = |sum: i128, byte: &u8| sum << 8 | i128::from(*byte);
        Self::new(bytes.iter().fold(-i128::from(is_negative), append), scale)
    }

    /// The unscaled digits in big-endian two's complement, in as few bytes as hold them.
    #[doc(hidden)]
    pub fn to_be_bytes(&self) -> Vec<u8> {
        self.with_be_bytes(<[u8]>::to_vec)
    }

    /// Like [`to_be_bytes`](Self::to_be_bytes), with no allocation.
    pub(crate) fn with_be_bytes<T>(&self, read: impl FnOnce(&[u8]) -> T) -> T {
        match self.small() {
            Some((unscaled, _)) => {
                let sign_bits = (unscaled ^ (unscaled >> 127)).leading_zeros() as usize;
                read(&unscaled.to_be_bytes()[(sign_bits - 1) / 8..])
            }
            None => read(&self.big().as_bigint_and_scale().0.to_signed_bytes_be()),
        }
    }
}

impl From<i64> for Decimal {
    fn from(number: i64) -> Self {
        Self::new(number.into(), 0)
    }
}

/// Plain digits at the full scale, with no exponent.
impl fmt::Display for Decimal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((unscaled, scale)) = self.small() else {
            return self.big().write_plain_string(formatter);
        };
        let (mut buffer, scale) = (itoa::Buffer::new(), scale as usize);
        let digits = buffer.format(unscaled.unsigned_abs());
        let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
        formatter.write_str(if unscaled < 0 { "-" } else { "" })?;
        formatter.write_str(if whole.is_empty() { "0" } else { whole })?;
        match scale {
            0 => Ok(()),
            _ => write!(formatter, ".{fraction:0>scale$}"),
        }
    }
}

impl fmt::Debug for Decimal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
