//! Settling values that can be read in two ways, such as `1,234` and `03/04/2024`.
//!
//! A column starts with every reading open. Each value closes the readings under which it makes
//! no sense, and is ambiguous if those that remain disagree about it.

/// A set of decimal marks and date orders.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Readings(u8);

/// Why a piece of text gave no value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fault {
    /// It is no spelling of the type.
    NotOfType,
    /// It is of the type, but cannot be used, for this reason.
    Unfit(&'static str),
    /// The row's values are too many to hold.
    TooLarge,
    /// It is a number where a time is wanted, and its unit is not known.
    UnknownEpoch,
    /// The open readings of this family disagree about it.
    Ambiguous(Readings),
    /// It needs a reading of this family that has been ruled out.
    Conflict(Readings),
}

impl Fault {
    pub(super) const OUT_OF_RANGE: Self = Self::Unfit("is out of range");
}

impl Readings {
    pub(super) const NONE: Self = Self(0);
    pub(super) const POINT: Self = Self(1);
    pub(super) const COMMA: Self = Self(2);
    pub(super) const DMY: Self = Self(4);
    pub(super) const MDY: Self = Self(8);
    pub(super) const YMD: Self = Self(16);
    pub(super) const MARKS: Self = Self::POINT.or(Self::COMMA);
    pub(super) const ORDERS: Self = Self::DMY.or(Self::MDY).or(Self::YMD);
    pub(super) const ANY: Self = Self::MARKS.or(Self::ORDERS);

    pub(super) const fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(super) fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    /// Closes the readings of `family` other than `kept`.
    pub(super) fn narrow(&mut self, family: Self, kept: Self) {
        self.0 &= kept.0 | !family.0;
    }

    fn each(self) -> impl Iterator<Item = Self> {
        (0..5)
            .map(move |bit| Self(self.0 & (1 << bit)))
            .filter(|one| one.0 != 0)
    }

    /// The value on which the open readings of `family` agree. Closes those that give none.
    pub(super) fn settle<T: PartialEq>(
        &mut self,
        family: Self,
        mut read: impl FnMut(Self) -> Option<T>,
    ) -> Result<T, Fault> {
        let (mut sensible, mut found, mut agreed) = (Self::NONE, None, true);
        for reading in self.and(family).each() {
            if let Some(value) = read(reading) {
                sensible = sensible.or(reading);
                agreed &= found.as_ref().is_none_or(|earlier| *earlier == value);
                found = Some(value);
            }
        }
        let Some(value) = found else {
            let is_ruled_out = family.each().any(|reading| read(reading).is_some());
            return Err(if is_ruled_out {
                Fault::Conflict(family)
            } else {
                Fault::NotOfType
            });
        };
        self.narrow(family, sensible);
        if agreed {
            Ok(value)
        } else {
            Err(Fault::Ambiguous(family))
        }
    }

    /// The decimal mark for a number such as `1.234` whose own column does not say: the one that
    /// the file's other numbers use, or else a point, unless semicolons make that doubtful.
    pub(super) fn usual_mark(
        number: &str,
        columns: impl Iterator<Item = Self>,
        delimiter: Option<u8>,
    ) -> Option<Self> {
        match columns.fold(Self::MARKS, Self::and) {
            mark @ (Self::POINT | Self::COMMA) => Some(mark),
            _ => (number.contains('.') && delimiter != Some(b';')).then_some(Self::POINT),
        }
    }

    /// Why a value is ambiguous within `family`, given these open readings.
    pub(super) fn explain_ambiguity(self, family: Self) -> String {
        if family == Self::MARKS {
            return "may have a decimal mark or a thousands separator: \
                    say which is the decimal mark WITH (DECIMAL='point') or (DECIMAL='comma')"
                .into();
        }
        let orders: Vec<&str> = (self.and(family).each())
            .map(|order| match order {
                Self::DMY => "(DATE_ORDER='DMY')",
                Self::MDY => "(DATE_ORDER='MDY')",
                _ => "(DATE_ORDER='YMD')",
            })
            .collect();
        format!(
            "can be read as more than one date: say which WITH {}",
            orders.join(" or ")
        )
    }
}
