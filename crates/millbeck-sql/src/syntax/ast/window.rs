//! `WINDOW`.

use std::fmt;

/// What follows `WINDOW`.
#[derive(Debug, Clone, Copy)]
pub struct WindowClause {
    /// How time is cut.
    pub shape: WindowShape,
    /// `OFFSET`, which may be negative.
    pub offset_ms: Option<i64>,
    /// `TIME ZONE`.
    pub zone: Option<ZoneName>,
    /// `PROCESSING TIME`.
    pub by_processing_time: bool,
    /// `RETENTION`.
    pub retention_ms: Option<i64>,
    /// `GRACE PERIOD`.
    pub grace_ms: Option<i64>,
}

/// How time is cut into windows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WindowShape {
    /// End to end.
    Tumbling {
        /// Each window's length.
        size_ms: i64,
    },
    /// End to end, from one local midnight to another.
    Calendar {
        /// How many units a window has.
        count: u32,
        /// What it is counted in.
        unit: CalendarUnit,
    },
    /// Overlapping.
    Hopping {
        /// Each window's length.
        size_ms: i64,
        /// The time from one start to the next.
        advance_ms: i64,
    },
    /// One for each distinct set of rows that are close enough.
    Sliding {
        /// How far apart two rows of a window may be.
        size_ms: i64,
    },
    /// Bursts of activity.
    Session {
        /// The longest silence within one session.
        gap_ms: i64,
    },
}

/// A length of time that depends on the calendar.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CalendarUnit {
    /// `DAYS`, with a time zone.
    Day,
    /// `WEEKS`.
    Week,
    /// `MONTHS`. A year is twelve.
    Month,
}

/// A time zone's name. It is kept inline, so that a window stays a plain value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ZoneName {
    bytes: [u8; Self::MAX_BYTES],
    length: u8,
}

impl ZoneName {
    /// The longest in the IANA database has 32.
    const MAX_BYTES: usize = 47;

    /// `None` if it is too long to be one.
    pub(crate) fn new(name: &str) -> Option<Self> {
        let mut bytes = [0; Self::MAX_BYTES];
        let used = bytes.get_mut(..name.len())?;
        used.copy_from_slice(name.as_bytes());
        let length = name.len() as u8;
        Some(Self { bytes, length })
    }

    /// The name as it was written.
    pub(crate) fn as_str(&self) -> &str {
        str::from_utf8(&self.bytes[..self.length.into()]).expect("it was made from text")
    }
}

impl fmt::Debug for ZoneName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(formatter)
    }
}
