//! Changing a number's scale. Dropping digits costs no more than the digits that there are.

use std::cmp::Ordering;

use bigdecimal::{BigDecimal, RoundingMode};

use super::{Decimal, shifted};

/// Which way to go when digits are dropped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    /// Toward zero.
    Down,
    /// Toward minus infinity.
    Floor,
    /// Toward plus infinity.
    Ceiling,
    /// To the nearest, and halves away from zero.
    HalfUp,
    /// To the nearest, and halves toward plus infinity.
    HalfCeiling,
}

impl Rounding {
    /// Whether to step away from zero, given how the dropped digits, not all 0, compare to a half.
    fn steps_away(self, is_negative: bool, to_half: Ordering) -> bool {
        match self {
            Self::Down => false,
            Self::Floor => is_negative,
            Self::Ceiling => !is_negative,
            Self::HalfCeiling if is_negative => to_half.is_gt(),
            Self::HalfUp | Self::HalfCeiling => to_half.is_ge(),
        }
    }
}

impl Decimal {
    /// The number at this scale, padded with zeros or rounded. A negative scale rounds to tens,
    /// hundreds and so on.
    #[must_use]
    #[doc(hidden)]
    pub fn round(&self, scale: i32, rounding: Rounding) -> Self {
        let sign = self.signum();
        let step = |to_half| i128::from(sign) * i128::from(rounding.steps_away(sign < 0, to_half));
        if sign == 0 || self.magnitude() < -i64::from(scale) {
            return Self::new(step(Ordering::Less), scale);
        }
        if let Some((unscaled, own_scale)) = self.small() {
            if let Some(padded) = shifted(unscaled, scale.saturating_sub(own_scale)) {
                return Self::new(padded, scale);
            }
            if let Some(unit) = shifted(1, own_scale.saturating_sub(scale)) {
                let dropped = (unscaled % unit).abs();
                let step = dropped.signum() * step((2 * dropped).cmp(&unit));
                return Self::new(unscaled / unit + step, scale);
            }
        }
        let mode = match rounding {
            Rounding::Down => RoundingMode::Down,
            Rounding::Floor => RoundingMode::Floor,
            Rounding::Ceiling => RoundingMode::Ceiling,
            Rounding::HalfCeiling if sign < 0 => RoundingMode::HalfDown,
            Rounding::HalfUp | Rounding::HalfCeiling => RoundingMode::HalfUp,
        };
        Self::from_big(BigDecimal::with_scale_round(
            &self.big(),
            scale.into(),
            mode,
        ))
    }

    /// The number as a `DECIMAL(precision, scale)`, if it fits without rounding.
    #[inline]
    pub fn fit(&self, precision: u32, scale: u32) -> Option<Self> {
        if u32::try_from(self.scale()) == Ok(scale) {
            return (self.digits() <= precision.into()).then(|| self.clone());
        }
        self.fit_rounded(precision, scale)
            .filter(|fitted| fitted == self)
    }

    /// The number as a `DECIMAL(precision, scale)`, rounded half up, unless it is too large.
    pub fn fit_rounded(&self, precision: u32, scale: u32) -> Option<Self> {
        // Checked first, so that a huge exponent is never written out in zeros.
        if self.signum() != 0 && self.magnitude() > i64::from(precision) - i64::from(scale) {
            return None;
        }
        let rounded = self.round(scale.try_into().ok()?, Rounding::HalfUp);
        (rounded.digits() <= precision.into()).then_some(rounded)
    }
}
