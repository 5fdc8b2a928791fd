//! From an instant to text.

use std::fmt;

use super::{DatePattern, Item, Part, shorten};
use crate::time::{Civil, Zone};

impl DatePattern {
    /// The text of an instant, as clocks in `zone` show it.
    pub fn format(&self, epoch_ms: i64, zone: &Zone) -> impl fmt::Display {
        let offset_seconds = zone.offset_seconds(epoch_ms);
        let civil = Civil::from_ms(epoch_ms.saturating_add(i64::from(offset_seconds) * 1000));
        let moment = Moment {
            epoch_ms,
            zone,
            offset_seconds,
            civil,
        };
        fmt::from_fn(move |output| moment.write(&self.items, output))
    }
}

struct Moment<'a> {
    epoch_ms: i64,
    zone: &'a Zone,
    offset_seconds: i32,
    civil: Civil,
}

impl Moment<'_> {
    fn write(&self, items: &[Item], output: &mut fmt::Formatter<'_>) -> fmt::Result {
        items.iter().try_for_each(|item| match item {
            Item::Literal(text) => output.write_str(text),
            Item::Number {
                part, min_width, ..
            } => write!(output, "{:0min_width$}", self.get(*part)),
            Item::ShortYear(part) => write!(output, "{:02}", self.get(*part).rem_euclid(100)),
            Item::Fraction(width) => {
                let digits = self.civil.millisecond * 10_i64.pow(*width as u32) / 1000;
                write!(output, "{digits:0width$}")
            }
            Item::Name { part, names, width } => {
                output.write_str(shorten(names[self.get(*part) as usize - 1], *width))
            }
            Item::Offset {
                zero: Some(zero), ..
            } if self.offset_seconds == 0 => output.write_str(zero),
            Item::Offset {
                separator,
                always_minutes,
                ..
            } => {
                let sign = if self.offset_seconds < 0 { '-' } else { '+' };
                let minutes = self.offset_seconds.abs() / 60;
                write!(output, "{sign}{:02}", minutes / 60)?;
                if *always_minutes || minutes % 60 != 0 {
                    write!(output, "{separator}{:02}", minutes % 60)?;
                }
                Ok(())
            }
            Item::GmtOffset { is_full } => self.write_gmt(*is_full, output),
            Item::ZoneAbbreviation => output.write_str(&self.zone.abbreviation(self.epoch_ms)),
            Item::ZoneName => output.write_str(self.zone.name()),
            Item::Optional(items) => self.write(items, output),
        })
    }

    fn write_gmt(&self, is_full: bool, output: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.offset_seconds < 0 { '-' } else { '+' };
        let minutes = self.offset_seconds.abs() / 60;
        match (minutes / 60, minutes % 60) {
            (0, 0) => output.write_str("GMT"),
            (hours, minutes) if is_full => write!(output, "GMT{sign}{hours:02}:{minutes:02}"),
            (hours, 0) => write!(output, "GMT{sign}{hours}"),
            (hours, minutes) => write!(output, "GMT{sign}{hours}:{minutes:02}"),
        }
    }

    fn get(&self, part: Part) -> i64 {
        let civil = &self.civil;
        let time_ms =
            ((civil.hour * 60 + civil.minute) * 60 + civil.second) * 1000 + civil.millisecond;
        match part {
            Part::Era => 1 + i64::from(civil.year > 0),
            Part::WeekYear => civil.end_of_week().year,
            Part::Quarter => (civil.month + 2) / 3,
            Part::Week => (civil.end_of_week().day_of_year() + 6) / 7,
            Part::WeekOfMonth => (civil.day + 13 - civil.weekday_from_sunday()) / 7,
            Part::WeekdayFromSunday => civil.weekday_from_sunday(),
            Part::MillisecondOfDay => time_ms,
            Part::NanosecondOfDay => time_ms * 1_000_000,
            Part::Nanosecond => civil.millisecond * 1_000_000,
            Part::Year => civil.year,
            Part::Month => civil.month,
            Part::Day => civil.day,
            Part::DayOfYear => civil.day_of_year(),
            Part::Weekday => civil.weekday(),
            Part::HalfOfDay => civil.hour / 12 + 1,
            Part::Hour0To23 => civil.hour,
            Part::Hour1To24 => (civil.hour + 23) % 24 + 1,
            Part::Hour0To11 => civil.hour % 12,
            Part::Hour1To12 => (civil.hour + 11) % 12 + 1,
            Part::Minute => civil.minute,
            Part::Second => civil.second,
            Part::Millisecond => civil.millisecond,
        }
    }
}
