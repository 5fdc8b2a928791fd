//! The patterns of Java's `DateTimeFormatter`, in English.

mod compile;
mod format;
mod parse;

/// A compiled pattern such as `yyyy-MM-dd HH:mm:ss[.SSS]`.
///
/// ```
/// let pattern = millbeck_formats::DatePattern::new("d MMM yyyy")?;
/// assert_eq!(pattern.parse_utc("2 Jan 1970")?, 86_400_000);
/// # Ok::<(), millbeck_formats::PatternError>(())
/// ```
#[derive(Debug, Clone)]
pub struct DatePattern {
    text: String,
    items: Vec<Item>,
    is_forgiving: bool,
}

/// A pattern that is not valid, or text that does not fit one.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PatternError {
    /// The pattern cannot be compiled.
    #[error("the date pattern '{pattern}' is not valid: {reason}")]
    Invalid {
        /// The pattern.
        pattern: String,
        /// What is wrong with it.
        reason: String,
    },
    /// The text is not a time in this pattern.
    #[error("'{text}' does not fit the pattern '{pattern}': {reason}")]
    Mismatch {
        /// The start of the text.
        text: String,
        /// The pattern.
        pattern: String,
        /// What does not fit.
        reason: String,
    },
}

impl DatePattern {
    /// Reads as Java does by default: a day up to the 31st that a month lacks is its last, and
    /// 24:00 is the next midnight.
    #[must_use]
    pub fn forgiving(mut self) -> Self {
        self.is_forgiving = true;
        self
    }

    /// Whether it has a year, a month or a day, outside square brackets.
    pub fn needs_date(&self) -> bool {
        self.required_parts().any(Part::is_of_date)
    }

    /// Whether it has a part of the time of day, outside square brackets.
    pub fn needs_time(&self) -> bool {
        self.required_parts().any(|part| !part.is_of_date())
    }

    fn required_parts(&self) -> impl Iterator<Item = Part> {
        self.items.iter().filter_map(|item| match item {
            Item::Number { part, .. } | Item::Name { part, .. } => Some(*part),
            Item::ShortYear(part) => Some(*part),
            Item::Fraction(_) => Some(Part::Millisecond),
            _ => None,
        })
    }
}

#[derive(Debug, Clone)]
enum Item {
    Literal(String),
    Number {
        part: Part,
        min_width: usize,
        max_width: usize,
    },
    /// Two digits, for 2000 to 2099.
    ShortYear(Part),
    /// This many digits of a second.
    Fraction(usize),
    /// One of `names`, cut to `width`, which stand for the values from 1.
    Name {
        part: Part,
        names: &'static [&'static str],
        width: usize,
    },
    Offset {
        zero: Option<&'static str>,
        separator: &'static str,
        always_minutes: bool,
    },
    /// `GMT+8`, or in full `GMT+08:00`.
    GmtOffset {
        is_full: bool,
    },
    ZoneAbbreviation,
    ZoneName,
    Optional(Vec<Item>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Part {
    Era,
    Year,
    WeekYear,
    Quarter,
    Week,
    WeekOfMonth,
    WeekdayFromSunday,
    Month,
    Day,
    DayOfYear,
    Weekday,
    HalfOfDay,
    Hour0To23,
    Hour1To24,
    Hour0To11,
    Hour1To12,
    Minute,
    Second,
    MillisecondOfDay,
    NanosecondOfDay,
    Nanosecond,
    Millisecond,
}

impl Part {
    const COUNT: usize = Self::Millisecond as usize + 1;

    fn is_of_date(self) -> bool {
        self as usize <= Self::Weekday as usize
    }
}

fn shorten(name: &str, width: usize) -> &str {
    name.get(..width).unwrap_or(name)
}
