//! Days, weeks and months as a time zone has them.

use std::sync::Arc;
use std::time::Duration;

use jiff::civil::Date;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::Windows;
use crate::Window;
use crate::time::millis;

const DAY_MS: i64 = 86_400_000;
/// No zone has set its clocks back by more since 1970.
const MAX_SET_BACK_MS: i64 = DAY_MS / 2;
/// A hundred years of months. The calendar ends with the year 9999.
const MAX_COUNT: u32 = 1200;
const EPOCH: Date = Date::constant(1970, 1, 1);
/// The Monday before 1970 began.
const FIRST_MONDAY: i64 = -3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Unit {
    Day,
    Week,
    Month,
}

/// Windows from one local midnight to another, with no overlap and no gap. A day on which the clocks
/// change is shorter or longer than 24 hours.
///
/// The zone is an IANA name such as `Europe/London`, or an offset such as `+05:30`. Its rules come
/// from the system's database, or from a built-in one if there is none. Windows of several days, weeks
/// or months are counted from 1970, so three months are a quarter and twelve a year.
///
/// Their keys are written to topics with both bounds, as [sessions' are](crate::WindowedCodec::session).
///
/// ```
/// # use std::time::Duration;
/// # use millbeck::*;
/// let days = CalendarWindows::days(1, "Europe/London", Duration::from_mins(10));
/// // Noon on 31 March 2024, when the clocks went forward.
/// let day = days.windows_of(1_711_886_400_000).next().unwrap();
/// assert_eq!(day.end - day.start, 23 * 3_600_000);
/// ```
#[derive(Debug, Clone)]
pub struct CalendarWindows {
    unit: Unit,
    count: u32,
    zone_name: Arc<str>,
    /// `None` if there is no such zone, which `check` reports.
    zone: Option<TimeZone>,
    offset_ms: i64,
    grace: Duration,
    retention: Option<Duration>,
}

impl CalendarWindows {
    /// Windows of `count` days.
    pub fn days(count: u32, zone: &str, grace: Duration) -> Self {
        Self::of(Unit::Day, count, zone, grace)
    }

    /// Windows of `count` weeks, each of which begins on Monday.
    pub fn weeks(count: u32, zone: &str, grace: Duration) -> Self {
        Self::of(Unit::Week, count, zone, grace)
    }

    /// Windows of `count` months.
    pub fn months(count: u32, zone: &str, grace: Duration) -> Self {
        Self::of(Unit::Month, count, zone, grace)
    }

    fn of(unit: Unit, count: u32, zone: &str, grace: Duration) -> Self {
        Self {
            unit,
            count,
            zone_name: zone.into(),
            zone: DateTimeParser::new().parse_time_zone(zone).ok(),
            offset_ms: 0,
            grace,
            retention: None,
        }
    }

    /// Begins each window this much later by the local clock: six hours for days from 06:00 to 06:00,
    /// or six days for weeks from Sunday. It must be less than the shortest window.
    ///
    /// Of a time that comes twice, the first counts. One that is skipped counts as if the clocks had yet
    /// to change.
    pub fn offset(self, offset: Duration) -> Self {
        Self {
            offset_ms: millis(offset),
            ..self
        }
    }

    /// How long after its start a window can be queried, if longer than it is open. [`Duration::MAX`]
    /// keeps all.
    pub fn retention(self, retention: Duration) -> Self {
        Self {
            retention: Some(retention),
            ..self
        }
    }

    /// The length by the local clock, if a month has this many days.
    fn length_ms(&self, month_days: i64) -> i64 {
        let days = match self.unit {
            Unit::Day => 1,
            Unit::Week => 7,
            Unit::Month => month_days,
        };
        (days * i64::from(self.count)).saturating_mul(DAY_MS)
    }

    /// The number of the window that begins on this date, or last before it.
    fn number_of(&self, date: Date) -> Option<i64> {
        let days = date.duration_since(EPOCH).as_hours() / 24;
        let units = match self.unit {
            Unit::Day => days,
            Unit::Week => (days - FIRST_MONDAY).div_euclid(7),
            Unit::Month => (i64::from(date.year()) - 1970) * 12 + i64::from(date.month()) - 1,
        };
        units.checked_div_euclid(self.count.into())
    }

    fn start_of(&self, number: i64, zone: &TimeZone) -> Option<i64> {
        let units = number * i64::from(self.count);
        let after = |days: i64| EPOCH.checked_add(SignedDuration::from_hours(24 * days));
        let date = match self.unit {
            Unit::Day => after(units),
            Unit::Week => after(FIRST_MONDAY + 7 * units),
            Unit::Month => {
                let year = i16::try_from(1970 + units.div_euclid(12)).ok()?;
                Date::new(year, units.rem_euclid(12) as i8 + 1, 1)
            }
        };
        let midnight = date.ok()?.at(0, 0, 0, 0);
        let local = midnight.checked_add(SignedDuration::from_millis(self.offset_ms));
        Some(zone.to_timestamp(local.ok()?).ok()?.as_millisecond())
    }

    fn window_of(&self, timestamp: i64) -> Option<Window> {
        let zone = self.zone.as_ref()?;
        let date = zone
            .to_datetime(Timestamp::from_millisecond(timestamp).ok()?)
            .date();
        // The offset, or a change of the clocks, can put it in a neighbour of its date's window.
        let mut number = self.number_of(date)?;
        let mut start = self.start_of(number, zone)?;
        while start > timestamp {
            number -= 1;
            start = self.start_of(number, zone)?;
        }
        loop {
            number += 1;
            match self.start_of(number, zone)? {
                end if end > timestamp => return Some(Window { start, end }),
                next => start = next,
            }
        }
    }
}

impl Windows for CalendarWindows {
    fn windows_of(&self, timestamp: i64) -> impl Iterator<Item = Window> {
        self.window_of(timestamp).into_iter()
    }

    fn size(&self) -> Duration {
        let longest_ms = self.length_ms(31).saturating_add(MAX_SET_BACK_MS);
        Duration::from_millis(longest_ms.unsigned_abs())
    }

    fn grace(&self) -> Duration {
        self.grace
    }

    fn size_varies(&self) -> bool {
        true
    }

    fn kept_for(&self) -> Option<Duration> {
        let open = self.size().saturating_add(self.grace);
        self.retention.map(|retention| retention.max(open))
    }

    fn check(&self) -> Result<(), String> {
        if self.zone.is_none() {
            return Err(format!(
                "'{}' is not a known time zone; write a name like 'Europe/London' or an offset like '+01:00'",
                self.zone_name
            ));
        }
        if !(1..=MAX_COUNT).contains(&self.count) {
            return Err(format!(
                "a calendar window has 1 to {MAX_COUNT} days, weeks or months, not {}",
                self.count
            ));
        }
        if self.offset_ms >= self.length_ms(28) {
            return Err("a calendar window's offset must be less than its length".to_owned());
        }
        Ok(())
    }

    fn alignment(&self) -> Option<String> {
        let unit = match self.unit {
            Unit::Day => "days",
            Unit::Week => "weeks",
            Unit::Month => "months",
        };
        Some(format!(
            "{} {unit} in {}, {} ms after midnight",
            self.count, self.zone_name, self.offset_ms
        ))
    }
}
