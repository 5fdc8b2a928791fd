//! ISO 8601 text, with any tail left off.

use super::{Cursor, DAY_MS, days_from_date};

/// `2031-04-05`, `2031-04` or `2031`, as days since 1970.
pub(crate) fn parse_date(text: &str) -> Option<i32> {
    let mut cursor = Cursor(text);
    let days = date(&mut cursor)?;
    i32::try_from(days).ok().filter(|_| cursor.0.is_empty())
}

/// `06:07`, `06:07:08` or `06:07:08.009`, as milliseconds of the day.
pub(crate) fn parse_time(text: &str) -> Option<i32> {
    let mut cursor = Cursor(text);
    let time_ms = time(&mut cursor)?;
    (cursor.0.is_empty() && text.contains(':')).then_some(time_ms as i32)
}

/// A date, then perhaps `T`, a time and an offset, as milliseconds since 1970.
pub(crate) fn parse_timestamp(text: &str) -> Option<i64> {
    let mut cursor = Cursor(text);
    let mut epoch_ms = date(&mut cursor)? * DAY_MS;
    if cursor.eat("T") && !cursor.0.is_empty() {
        epoch_ms += time(&mut cursor)?;
        if !cursor.0.is_empty() {
            epoch_ms -= i64::from(cursor.offset_seconds()?) * 1000;
        }
    }
    cursor.0.is_empty().then_some(epoch_ms)
}

fn date(cursor: &mut Cursor<'_>) -> Option<i64> {
    let year = cursor.number(4)?;
    let month = part(cursor, "-", 1)?;
    days_from_date(year, month, part(cursor, "-", 1)?)
}

fn time(cursor: &mut Cursor<'_>) -> Option<i64> {
    let start = cursor.0.len();
    let hour = cursor.number(2)?;
    let minute = part(cursor, ":", 0)?;
    let second = part(cursor, ":", 0)?;
    let has_seconds = start - cursor.0.len() == "00:00:00".len();
    let millisecond = if has_seconds && cursor.eat(".") {
        cursor.fraction_ms(cursor.digits_ahead())?
    } else {
        0
    };
    (hour < 24 && minute < 60 && second < 60)
        .then_some(((hour * 60 + minute) * 60 + second) * 1000 + millisecond)
}

fn part(cursor: &mut Cursor<'_>, separator: &str, default: i64) -> Option<i64> {
    if cursor.eat(separator) {
        cursor.number(2)
    } else {
        Some(default)
    }
}
