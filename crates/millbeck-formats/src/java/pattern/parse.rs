//! From text to an instant.

use super::{DatePattern, Item, Part, PatternError, shorten};
use crate::text::excerpt;
use crate::time::{Civil, Cursor, DAY_MS, Zone, days_from_date};

/// As in Java, an abbreviation names a region and not an offset: `PST` in July is summer time.
const ABBREVIATIONS: &[(&[&str], &str)] = &[
    (&["EST", "EDT"], "America/New_York"),
    (&["CST", "CDT"], "America/Chicago"),
    (&["MST", "MDT"], "America/Denver"),
    (&["PST", "PDT"], "America/Los_Angeles"),
    (&["BST"], "Europe/London"),
    (&["CET", "CEST"], "Europe/Paris"),
    (&["EET", "EEST"], "Europe/Bucharest"),
    (&["WET", "WEST"], "Europe/Lisbon"),
    (&["AKST", "AKDT"], "America/Anchorage"),
    (&["HST"], "Pacific/Honolulu"),
    (&["MSK"], "Europe/Moscow"),
    (&["HKT"], "Asia/Hong_Kong"),
    (&["SGT"], "Asia/Singapore"),
    (&["KST"], "Asia/Seoul"),
    (&["JST"], "Asia/Tokyo"),
    (&["AEST", "AEDT"], "Australia/Sydney"),
    (&["NZST", "NZDT"], "Pacific/Auckland"),
];

impl DatePattern {
    /// Reads milliseconds since 1970, ignoring case. Missing parts come from 1970-01-01 00:00,
    /// and a zone in the text beats `default_zone`.
    pub fn parse(&self, text: &str, default_zone: &Zone) -> Result<i64, PatternError> {
        let mut reading = Reading {
            cursor: Cursor(text),
            parts: [None; Part::COUNT],
            offset_seconds: None,
            zone: None,
            is_forgiving: self.is_forgiving,
        };
        let result = match (reading.read(&self.items), reading.cursor.0) {
            (Some(()), "") => reading.resolve(default_zone).map_err(str::to_owned),
            (None, "") => Err("it ends too soon".to_owned()),
            (_, rest) => Err(format!("it differs from '{}' on", excerpt(rest))),
        };
        result.map_err(|reason| PatternError::Mismatch {
            text: excerpt(text),
            pattern: self.text.clone(),
            reason,
        })
    }

    /// [`parse`](Self::parse), with UTC as the default zone.
    pub fn parse_utc(&self, text: &str) -> Result<i64, PatternError> {
        self.parse(text, &Zone::UTC)
    }
}

#[derive(Clone)]
struct Reading<'a> {
    cursor: Cursor<'a>,
    parts: [Option<i64>; Part::COUNT],
    offset_seconds: Option<i32>,
    zone: Option<Zone>,
    is_forgiving: bool,
}

impl Reading<'_> {
    fn read(&mut self, items: &[Item]) -> Option<()> {
        for (index, item) in items.iter().enumerate() {
            let cursor = &mut self.cursor;
            match item {
                Item::Literal(text) => cursor.eat(text).then_some(())?,
                Item::Number {
                    part,
                    min_width,
                    max_width,
                } => {
                    // In `Hmm`, the hour leaves two digits for the minutes.
                    let reserved = items[index + 1..].iter().map_while(fixed_width).sum();
                    let available = cursor.digits_ahead().saturating_sub(reserved);
                    self.parts[*part as usize] =
                        Some(cursor.number(available.clamp(*min_width, *max_width))?);
                }
                Item::ShortYear(part) => {
                    self.parts[*part as usize] = Some(2000 + cursor.number(2)?)
                }
                Item::Fraction(width) => {
                    self.parts[Part::Millisecond as usize] = Some(cursor.fraction_ms(*width)?)
                }
                Item::Name { part, names, width } => {
                    let position = names
                        .iter()
                        .position(|name| cursor.eat(shorten(name, *width)))?;
                    self.parts[*part as usize] = Some(position as i64 + 1);
                }
                Item::Offset { .. } => self.offset_seconds = Some(cursor.offset_seconds()?),
                Item::GmtOffset { .. } | Item::ZoneAbbreviation | Item::ZoneName => {
                    self.read_zone()?
                }
                Item::Optional(items) => {
                    let mut attempt = self.clone();
                    if attempt.read(items).is_some() {
                        *self = attempt;
                    }
                }
            }
        }
        Some(())
    }

    fn read_zone(&mut self) -> Option<()> {
        let text = self.cursor.0;
        let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"/_+-:".contains(byte);
        let (name, rest) = text.split_at(text.bytes().take_while(is_in_name).count());
        let known = ABBREVIATIONS
            .iter()
            .find(|(short, _)| short.iter().any(|short| short.eq_ignore_ascii_case(name)));
        self.zone = Some(Zone::new(known.map_or(name, |(_, region)| region)).ok()?);
        self.cursor.0 = rest;
        Some(())
    }

    fn get(&self, part: Part) -> Option<i64> {
        self.parts[part as usize]
    }

    fn resolve(&self, default_zone: &Zone) -> Result<i64, &'static str> {
        if self.get(Part::Year).or(self.get(Part::Week)).is_none()
            && self.get(Part::WeekYear).is_some()
        {
            return Err("Y is the year of a week, and needs w; the calendar's year is y");
        }
        let days = self.days().ok_or("there is no such date")?;
        let time_ms = self.time_ms().ok_or("there is no such time of day")?;
        let local_ms = days
            .checked_mul(DAY_MS)
            .and_then(|start_ms| start_ms.checked_add(time_ms));
        let epoch_ms = local_ms.and_then(|local_ms| match self.offset_seconds {
            Some(seconds) => local_ms.checked_sub(i64::from(seconds) * 1000),
            None => self
                .zone
                .as_ref()
                .unwrap_or(default_zone)
                .instant_ms(local_ms),
        });
        epoch_ms.ok_or("it is too far from 1970")
    }

    fn days(&self) -> Option<i64> {
        if let (Some(year), Some(week), None) = (
            self.get(Part::WeekYear),
            self.get(Part::Week),
            self.get(Part::Day),
        ) {
            return self.days_by_week(year, week);
        }
        let year = match (self.get(Part::Year), self.get(Part::Era)) {
            (Some(year), Some(1)) => 1 - year,
            (year, _) => year.unwrap_or(1970),
        };
        let days = match self.get(Part::DayOfYear) {
            Some(day) => {
                let (first, last) = (days_from_date(year, 1, 1)?, days_from_date(year, 12, 31)?);
                Some(first + day - 1).filter(|days| (first..=last).contains(days))?
            }
            None => {
                let [month, day] = [Part::Month, Part::Day].map(|part| self.get(part).unwrap_or(1));
                let earliest = if self.is_forgiving && day <= 31 {
                    day.min(28)
                } else {
                    day
                };
                (earliest..=day)
                    .rev()
                    .find_map(|day| days_from_date(year, month, day))?
            }
        };
        match (
            self.get(Part::Weekday),
            self.get(Part::Year),
            self.get(Part::Day),
        ) {
            (Some(weekday), Some(_), Some(_)) => {
                (Civil::from_ms(days.checked_mul(DAY_MS)?).weekday() == weekday).then_some(days)
            }
            _ => Some(days),
        }
    }

    /// The first week is the one with 1 January in it.
    fn days_by_week(&self, year: i64, week: i64) -> Option<i64> {
        let first = Civil::from_ms(days_from_date(year, 1, 1)?.checked_mul(DAY_MS)?);
        let named = self.get(Part::Weekday).map(|weekday| weekday % 7 + 1);
        let weekday = self.get(Part::WeekdayFromSunday).or(named).unwrap_or(1);
        let days = first.epoch_day + (week - 1) * 7 + weekday - first.weekday_from_sunday();
        ((1..=53).contains(&week) && (1..=7).contains(&weekday)).then_some(days)
    }

    fn time_ms(&self) -> Option<i64> {
        let in_ms = |part| self.get(part).map(|nanoseconds| nanoseconds / 1_000_000);
        if let Some(time_ms) = self
            .get(Part::MillisecondOfDay)
            .or(in_ms(Part::NanosecondOfDay))
        {
            return (time_ms < DAY_MS).then_some(time_ms);
        }
        let afternoon = if self.get(Part::HalfOfDay) == Some(2) {
            12
        } else {
            0
        };
        let clocks = [
            (Part::Hour0To23, 0, 24),
            (Part::Hour1To24, 1, 24),
            (Part::Hour0To11, 0, 12),
            (Part::Hour1To12, 1, 12),
        ];
        let given = clocks
            .into_iter()
            .find_map(|(part, first, count)| Some((self.get(part)?, first, count)));
        let (shown, first, count) = given.unwrap_or((0, 0, 12));
        let hour = shown % count + if count == 12 { afternoon } else { 0 };
        let [minute, second] = [Part::Minute, Part::Second].map(|part| self.get(part).unwrap_or(0));
        let millisecond = self
            .get(Part::Millisecond)
            .or(in_ms(Part::Nanosecond))
            .unwrap_or(0);
        if self.is_forgiving
            && (first, count, shown, minute + second + millisecond) == (0, 24, 24, 0)
        {
            return Some(DAY_MS);
        }
        ((first..first + count).contains(&shown) && minute < 60 && second < 60)
            .then_some(((hour * 60 + minute) * 60 + second) * 1000 + millisecond)
    }
}

fn fixed_width(item: &Item) -> Option<usize> {
    match item {
        Item::Number {
            min_width,
            max_width,
            ..
        } if min_width == max_width => Some(*min_width),
        Item::ShortYear(_) => Some(2),
        Item::Fraction(width) => Some(*width),
        _ => None,
    }
}
