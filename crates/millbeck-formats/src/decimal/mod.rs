//! Exact numbers of any size.
//!
//! Up to 33 digits live inline and are worked on as an `i128`. Whatever overflows that falls back
//! to a big number on the heap, with the same result.

mod arithmetic;
mod convert;
mod rounding;

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::Arc;

use bigdecimal::num_bigint::Sign;
use bigdecimal::{BigDecimal, ToPrimitive};

pub use rounding::Rounding;

/// Whole digits, and a scale that says how many of them come after the point. Equality and order
/// go by value, so 1.5 equals 1.50.
#[derive(Clone)]
pub struct Decimal(Repr);

/// Sixteen bytes, so that a [`Value`](crate::Value) is no larger than a string.
#[derive(Clone)]
enum Repr {
    Small { scale: u8, unscaled: [u8; 14] },
    Big(Arc<BigDecimal>),
}

impl Decimal {
    /// `unscaled` divided by ten to the power of `scale`.
    #[inline]
    pub fn new(unscaled: i128, scale: i32) -> Self {
        Self::inline(unscaled, scale.into()).unwrap_or_else(|| {
            let number = BigDecimal::new(unscaled.into(), scale.into());
            Self(Repr::Big(Arc::new(number)))
        })
    }

    /// How many digits come after the point.
    pub fn scale(&self) -> i32 {
        match &self.0 {
            Repr::Small { scale, .. } => (*scale).into(),
            Repr::Big(number) => {
                let scale = number.fractional_digit_count();
                scale.clamp(i32::MIN.into(), i32::MAX.into()) as i32
            }
        }
    }

    /// How many digits there are from the first that is not 0. Zero has one.
    pub(crate) fn digits(&self) -> u64 {
        match self.small() {
            Some((unscaled, _)) => {
                u64::from(unscaled.unsigned_abs().checked_ilog10().unwrap_or(0)) + 1
            }
            None => self.big().digits(),
        }
    }

    /// The place of the first digit: 3 for 123.4, 0 for 0.5, -1 for 0.05.
    #[doc(hidden)]
    pub fn magnitude(&self) -> i64 {
        self.digits() as i64 - i64::from(self.scale())
    }

    /// -1, 0 or 1.
    pub fn signum(&self) -> i32 {
        match self.small() {
            Some((unscaled, _)) => unscaled.signum() as i32,
            None => match self.big().sign() {
                Sign::Minus => -1,
                Sign::NoSign => 0,
                Sign::Plus => 1,
            },
        }
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        match &self.0 {
            Repr::Small { .. } => 0,
            Repr::Big(number) => {
                let words = number.as_bigint_and_scale().0.iter_u64_digits().len();
                size_of::<BigDecimal>() + (words + 2) * size_of::<u64>()
            }
        }
    }

    #[inline]
    fn inline(unscaled: i128, scale: i64) -> Option<Self> {
        let scale = u8::try_from(scale).ok()?;
        let bytes = *unscaled.to_le_bytes().first_chunk()?;
        (unscaled << 16 >> 16 == unscaled).then_some(Self(Repr::Small {
            scale,
            unscaled: bytes,
        }))
    }

    /// The digits and the scale, if they are inline.
    #[inline]
    fn small(&self) -> Option<(i128, i32)> {
        let Repr::Small { scale, unscaled } = &self.0 else {
            return None;
        };
        let mut bytes = [0; 16];
        bytes[2..].copy_from_slice(unscaled);
        Some((i128::from_le_bytes(bytes) >> 16, (*scale).into()))
    }

    /// The digits of both numbers at the greater scale, and that scale.
    #[inline]
    fn aligned(&self, other: &Self) -> Option<(i128, i128, i32)> {
        let ((left, left_scale), (right, right_scale)) = (self.small()?, other.small()?);
        let scale = left_scale.max(right_scale);
        Some((
            shifted(left, scale - left_scale)?,
            shifted(right, scale - right_scale)?,
            scale,
        ))
    }

    fn big(&self) -> Cow<'_, BigDecimal> {
        if let Repr::Big(number) = &self.0 {
            return Cow::Borrowed(number);
        }
        let (unscaled, scale) = self.small().unwrap_or_default();
        Cow::Owned(BigDecimal::new(unscaled.into(), scale.into()))
    }

    fn from_big(number: BigDecimal) -> Self {
        let (unscaled, scale) = number.as_bigint_and_scale();
        let inline = unscaled
            .to_i128()
            .and_then(|unscaled| Self::inline(unscaled, scale));
        inline.unwrap_or_else(|| Self(Repr::Big(Arc::new(number))))
    }
}

/// The digits with this many zeros after them.
#[inline]
fn shifted(unscaled: i128, zeros: i32) -> Option<i128> {
    match zeros {
        0 => Some(unscaled),
        _ => unscaled.checked_mul(10_i128.checked_pow(zeros.try_into().ok()?)?),
    }
}

impl Ord for Decimal {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match self.aligned(other) {
            Some((left, right, _)) => left.cmp(&right),
            None => self.big().cmp(&other.big()),
        }
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Decimal {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Decimal {}
