//! Dates and times, as people write them.

use super::numbers::is_digits;
use super::readings::{Fault, Readings};
use crate::time::{DAY_MS, days_from_date};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = [
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
];

/// A date as written, with its time of day and offset if it has them.
#[derive(Debug, Clone, Copy)]
pub(super) struct Moment {
    pub(super) days: i32,
    pub(super) time_ms: Option<i32>,
    pub(super) offset_seconds: Option<i32>,
}

impl Moment {
    pub(super) fn parse(text: &str, readings: &mut Readings) -> Result<Self, Fault> {
        let mut cursor = Cursor(text);
        let day = cursor.day().ok_or(Fault::NotOfType)?;
        let (mut time_ms, mut offset_seconds) = (None, None);
        if !cursor.0.is_empty() {
            cursor.skip(b"Tt ,:_");
            time_ms = Some(cursor.time_ms().ok_or(Fault::NotOfType)?);
        }
        if !cursor.0.is_empty() {
            offset_seconds = Some(parse_offset_seconds(cursor.0).ok_or(Fault::NotOfType)?);
        }
        let days = match day {
            Day::Known(days) => days,
            Day::Numbers(first, second, last) => {
                readings.settle(Readings::ORDERS, |order| match order {
                    Readings::DMY => days_of(last, second.value, first),
                    Readings::MDY => days_of(last, first.value, second),
                    _ => days_of(first, second.value, last),
                })?
            }
        };
        Ok(Self {
            days,
            time_ms,
            offset_seconds,
        })
    }

    /// Milliseconds since 1970 on the clock it was written by.
    pub(super) fn local_ms(self) -> i64 {
        i64::from(self.days) * DAY_MS + i64::from(self.time_ms.unwrap_or(0))
    }
}

pub(super) fn parse_time_ms(text: &str) -> Option<i32> {
    let mut cursor = Cursor(text);
    cursor.time_ms().filter(|_| cursor.0.is_empty())
}

/// Reads `Z`, `UTC`, `+01`, `+0100`, `GMT+1` or `+01:00[Europe/Paris]`.
fn parse_offset_seconds(text: &str) -> Option<i32> {
    let mut cursor = Cursor(text.trim_start());
    let is_named = ["Z", "UTC", "GMT"].iter().any(|name| cursor.eat(name));
    if cursor.0.is_empty() {
        return is_named.then_some(0);
    }
    let sign = if cursor.eat("+") {
        1
    } else {
        cursor.eat("-").then_some(-1)?
    };
    let first = cursor.number()?;
    let (hours, minutes) = match first.digits {
        4 => (first.value / 100, first.value % 100),
        1 | 2 if cursor.eat(":") => (first.value, cursor.two_digits()?),
        1 | 2 => (first.value, 0),
        _ => return None,
    };
    let is_done = cursor.0.is_empty() || (cursor.0.starts_with('[') && cursor.0.ends_with(']'));
    (is_done && hours <= 18 && minutes < 60).then(|| sign * (hours * 60 + minutes) * 60)
}

/// What a bare number counts, where a time is wanted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Epoch {
    Seconds,
    Milliseconds,
    Microseconds,
    Nanoseconds,
    Days,
    /// Days since 30 December 1899, on the local clock.
    Spreadsheet,
}

impl Epoch {
    pub(super) const NAMES: &[(&str, Self)] = &[
        ("seconds", Self::Seconds),
        ("milliseconds", Self::Milliseconds),
        ("microseconds", Self::Microseconds),
        ("nanoseconds", Self::Nanoseconds),
        ("days", Self::Days),
        ("spreadsheet", Self::Spreadsheet),
    ];

    /// The only unit in which a number this long falls between 2001 and 2286.
    pub(super) fn evident(plain: &str) -> Option<Self> {
        let whole = plain.split('.').next().filter(|whole| is_digits(whole))?;
        match whole.len() {
            // From 2,000,000,000 on, it may as well be a year, month, day and hour.
            10 if whole.starts_with('1') => Some(Self::Seconds),
            13 => Some(Self::Milliseconds),
            16 => Some(Self::Microseconds),
            19 => Some(Self::Nanoseconds),
            _ => None,
        }
    }

    /// Milliseconds since 1970, or `None` if that is out of range.
    pub(super) fn to_ms(self, plain: &str) -> Option<i64> {
        let scaled = |unit_ms: i64| match plain.parse::<i64>() {
            Ok(whole) => whole.checked_mul(unit_ms),
            Err(_) => {
                let ms = (plain.parse::<f64>().ok()? * unit_ms as f64).round();
                (ms.abs() < 9e15).then_some(ms as i64)
            }
        };
        match self {
            Self::Seconds => scaled(1000),
            Self::Milliseconds => scaled(1),
            Self::Microseconds => Some(scaled(1)?.div_euclid(1000)),
            Self::Nanoseconds => Some(scaled(1)?.div_euclid(1_000_000)),
            Self::Days => scaled(DAY_MS),
            Self::Spreadsheet => scaled(DAY_MS)?.checked_sub(25_569 * DAY_MS),
        }
    }
}

#[derive(Clone, Copy)]
struct Number {
    value: i32,
    digits: usize,
}

enum Day {
    /// Days since 1970.
    Known(i32),
    /// Three numbers whose order is open.
    Numbers(Number, Number, Number),
}

fn days_of(year: Number, month: i32, day: Number) -> Option<i32> {
    let year = match year.digits {
        4 => year.value,
        2 if year.value < 69 => year.value + 2000,
        2 => year.value + 1900,
        _ => return None,
    };
    let days = days_from_date(year.into(), month.into(), day.value.into())?;
    i32::try_from(days).ok().filter(|_| day.digits <= 2)
}

/// The text not yet read.
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    /// `accepts` must hold only for ASCII.
    fn take(&mut self, accepts: impl Fn(&u8) -> bool) -> &'a str {
        let (taken, rest) = self.0.split_at(self.0.bytes().take_while(accepts).count());
        self.0 = rest;
        taken
    }

    fn skip(&mut self, bytes: &[u8]) {
        self.take(|byte| bytes.contains(byte));
    }

    fn eat(&mut self, word: &str) -> bool {
        let parts = self.0.split_at_checked(word.len());
        let found = parts.filter(|(start, _)| start.eq_ignore_ascii_case(word));
        found.map(|(_, rest)| self.0 = rest).is_some()
    }

    fn number(&mut self) -> Option<Number> {
        let digits = self.take(u8::is_ascii_digit);
        Some(Number {
            value: digits.parse().ok()?,
            digits: digits.len(),
        })
    }

    fn two_digits(&mut self) -> Option<i32> {
        self.number()
            .filter(|number| number.digits == 2)
            .map(|number| number.value)
    }

    /// Takes one of `names`, whole or cut short, and gives its place counted from 1.
    fn name(&mut self, names: &[&str]) -> Option<i32> {
        let mut ahead = Cursor(self.0);
        ahead.skip(b" -/.");
        let word = ahead.take(u8::is_ascii_alphabetic);
        if word.len() < 3 {
            return None;
        }
        let (_, place) = names
            .iter()
            .zip(1..)
            .find(|(name, _)| Cursor(name).eat(word))?;
        ahead.skip(b" -/.,");
        self.0 = ahead.0;
        Some(place)
    }

    fn skip_ordinal(&mut self) {
        if let Some("st" | "nd" | "rd" | "th") = self.0.get(..2) {
            self.0 = &self.0[2..];
        }
    }

    fn day(&mut self) -> Option<Day> {
        self.name(&WEEKDAYS);
        if let Some(month) = self.name(&MONTHS) {
            let day = self.number()?;
            self.skip_ordinal();
            self.skip(b" -/,");
            return days_of(self.number()?, month, day).map(Day::Known);
        }
        let first = self.number()?;
        if first.digits == 8 {
            let year = Number {
                value: first.value / 10_000,
                digits: 4,
            };
            let day = Number {
                value: first.value % 100,
                digits: 2,
            };
            let days = days_of(year, first.value / 100 % 100, day)?;
            return (1900..2200)
                .contains(&year.value)
                .then_some(Day::Known(days));
        }
        self.skip_ordinal();
        if let Some(month) = self.name(&MONTHS) {
            let last = self.number()?;
            let (year, day) = if first.digits == 4 {
                (first, last)
            } else {
                (last, first)
            };
            return days_of(year, month, day).map(Day::Known);
        }
        let separator = ["-", "/", "."]
            .into_iter()
            .find(|separator| self.eat(separator))?;
        let second = self.number().filter(|second| second.digits <= 2)?;
        let last = self.eat(separator).then(|| self.number())??;
        if first.digits == 4 {
            return days_of(first, second.value, last).map(Day::Known);
        }
        // `1.2.10` is a version.
        let is_version = separator == "." && last.digits < 4 && first.digits + second.digits < 4;
        (first.digits <= 2 && !is_version).then_some(Day::Numbers(first, second, last))
    }

    fn time_ms(&mut self) -> Option<i32> {
        let first = self.number()?;
        let (mut hour, mut minute, mut second, mut ms) = (first.value, None, None, 0);
        if first.digits == 6 {
            (hour, minute, second) = (hour / 10_000, Some(hour / 100 % 100), Some(hour % 100));
        } else if first.digits <= 2 && self.eat(":") {
            minute = Some(self.two_digits()?);
            if self.eat(":") {
                second = Some(self.two_digits()?);
            }
        }
        if second.is_some() && (self.eat(".") || self.eat(",")) {
            let digits = self.take(u8::is_ascii_digit).bytes().chain([b'0'; 3]);
            ms = digits
                .take(3)
                .fold(0, |ms, digit| ms * 10 + i32::from(digit - b'0'));
        }
        self.0 = self.0.trim_start();
        let halves = [("am", 0), ("pm", 12), ("a.m.", 0), ("p.m.", 12)];
        match halves.iter().find(|(half, _)| self.eat(half)) {
            Some((_, start)) if (1..=12).contains(&hour) => hour = hour % 12 + start,
            None if minute.is_some() => {}
            _ => return None,
        }
        let (minute, second) = (minute.unwrap_or(0), second.unwrap_or(0));
        (hour < 24 && minute < 60 && second < 60)
            .then(|| ((hour * 60 + minute) * 60 + second) * 1000 + ms)
    }
}
