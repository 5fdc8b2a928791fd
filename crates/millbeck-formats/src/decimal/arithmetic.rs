//! Arithmetic, all of it exact.

use std::ops::{Add, Mul, Neg, Sub};

use bigdecimal::BigDecimal;

use super::{Decimal, shifted};

impl Add for &Decimal {
    type Output = Decimal;

    #[inline]
    fn add(self, other: Self) -> Decimal {
        self.aligned(other)
            .and_then(|(left, right, scale)| Some(Decimal::new(left.checked_add(right)?, scale)))
            .unwrap_or_else(|| {
                let scale = self.scale().max(other.scale());
                Decimal::from_big((&*self.big() + &*other.big()).with_scale(scale.into()))
            })
    }
}

impl Sub for &Decimal {
    type Output = Decimal;

    fn sub(self, other: Self) -> Decimal {
        self.add(&-other)
    }
}

impl Mul for &Decimal {
    type Output = Decimal;

    #[inline]
    fn mul(self, other: Self) -> Decimal {
        if let (Some(left), Some(right)) = (self.small(), other.small())
            && let Some(product) = left.0.checked_mul(right.0)
        {
            return Decimal::new(product, left.1 + right.1);
        }
        let (left, right) = (self.big(), other.big());
        let (left, right) = (left.as_bigint_and_scale(), right.as_bigint_and_scale());
        Decimal::from_big(BigDecimal::new(&*left.0 * &*right.0, left.1 + right.1))
    }
}

impl Neg for &Decimal {
    type Output = Decimal;

    fn neg(self) -> Decimal {
        match self.small() {
            Some((unscaled, scale)) => Decimal::new(-unscaled, scale),
            None => Decimal::from_big(-&*self.big()),
        }
    }
}

impl Decimal {
    /// The number without its sign.
    #[must_use]
    pub fn abs(&self) -> Self {
        if self.signum() < 0 {
            -self
        } else {
            self.clone()
        }
    }

    /// The quotient at this scale, unless that would need rounding or the divisor is zero.
    pub fn divide(&self, divisor: &Self, scale: i32) -> Option<Self> {
        if divisor.signum() == 0 {
            return None;
        }
        if let (Some(left), Some(right)) = (self.small(), divisor.small())
            && let Some(dividend) = shifted(left.0, scale.saturating_add(right.1 - left.1))
        {
            return (dividend % right.0 == 0).then(|| Self::new(dividend / right.0, scale));
        }
        let (dividend, divisor) = (self.big(), divisor.big());
        let (digits, divisor_scale) = divisor.as_bigint_and_scale();
        let (widened, _) = dividend
            .with_scale(i64::from(scale) + divisor_scale)
            .into_bigint_and_scale();
        let quotient = BigDecimal::new(widened / &*digits, scale.into());
        (&quotient * &*divisor == *dividend).then(|| Self::from_big(quotient))
    }

    /// What is left after dividing toward zero, unless the divisor is zero.
    pub fn remainder(&self, divisor: &Self) -> Option<Self> {
        (divisor.signum() != 0).then(|| match self.aligned(divisor) {
            Some((left, right, scale)) => Self::new(left % right, scale),
            None => Self::from_big(&*self.big() % &*divisor.big()),
        })
    }
}
