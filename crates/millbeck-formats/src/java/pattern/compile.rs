//! From pattern letters to items.

use std::iter::Peekable;
use std::str::Chars;

use super::{DatePattern, Item, Part, PatternError};
use crate::text::excerpt;

const MAX_DEPTH: usize = 16;
const MAX_BYTES: usize = 1024;
const MONTHS: &[&str] = &[
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const QUARTERS: &[&str] = &["1st quarter", "2nd quarter", "3rd quarter", "4th quarter"];
const WEEKDAYS: &[&str] = &[
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
    "Sunday",
];

impl DatePattern {
    /// Compiles a pattern of the letters
    /// `G y u Y Q q M L w W d D E e c a H k K h m s S A n N X x Z O z VV`, with
    /// `'quoted text'` and `[optional parts]`.
    pub fn new(pattern: &str) -> Result<Self, PatternError> {
        if pattern.len() > MAX_BYTES {
            return Err(PatternError::Invalid {
                pattern: excerpt(pattern),
                reason: format!("it is longer than the limit of {MAX_BYTES} bytes"),
            });
        }
        let text = pattern.to_owned();
        match section(&mut pattern.chars().peekable(), 0) {
            Ok(items) => Ok(Self {
                text,
                items,
                is_forgiving: false,
            }),
            Err(reason) => Err(PatternError::Invalid {
                pattern: text,
                reason,
            }),
        }
    }
}

fn section(pattern: &mut Peekable<Chars<'_>>, depth: usize) -> Result<Vec<Item>, String> {
    let mut items = Vec::new();
    while let Some(character) = pattern.next() {
        items.push(match character {
            '[' if depth == MAX_DEPTH => return Err("its brackets nest too deeply".into()),
            '[' => Item::Optional(section(pattern, depth + 1)?),
            ']' if depth == 0 => return Err("a ] has no [ before it".into()),
            ']' => break,
            '\'' => Item::Literal(quoted(pattern)?),
            letter if letter.is_ascii_alphabetic() => {
                let count = 1 + std::iter::from_fn(|| pattern.next_if_eq(&letter)).count();
                letters(letter, count).ok_or_else(|| unsupported(letter, count))?
            }
            other => Item::Literal(other.into()),
        });
    }
    Ok(items)
}

fn quoted(pattern: &mut Peekable<Chars<'_>>) -> Result<String, String> {
    let mut text = String::new();
    loop {
        match pattern.next().ok_or("a quote is not closed")? {
            '\'' if pattern.next_if_eq(&'\'').is_none() => break,
            character => text.push(character),
        }
    }
    Ok(if text.is_empty() { "'".into() } else { text })
}

fn letters(letter: char, count: usize) -> Option<Item> {
    let number = |part, max_width| Item::Number {
        part,
        min_width: count,
        max_width,
    };
    let name = |part, names| Item::Name {
        part,
        names,
        width: match count {
            4 => usize::MAX,
            5 => 1,
            _ => 3,
        },
    };
    let offset = |zero, has_colon, always_minutes| Item::Offset {
        zero,
        separator: if has_colon { ":" } else { "" },
        always_minutes,
    };
    Some(match (letter, count) {
        ('G', 1..=3) => name(Part::Era, &["BC", "AD"]),
        ('G', 4..=5) => name(Part::Era, &["Before Christ", "Anno Domini"]),
        ('Y', 2) => Item::ShortYear(Part::WeekYear),
        ('Y', 1..=9) => number(Part::WeekYear, count.max(4)),
        ('Q' | 'q', 1..=2) => number(Part::Quarter, count),
        ('Q' | 'q', 3) => name(Part::Quarter, &["Q1", "Q2", "Q3", "Q4"]),
        ('Q' | 'q', 4) => name(Part::Quarter, QUARTERS),
        ('w', 1..=2) => number(Part::Week, 2),
        ('W', 1) => number(Part::WeekOfMonth, 1),
        ('e', 1..=2) | ('c', 1) => number(Part::WeekdayFromSunday, count),
        ('y' | 'u', 2) => Item::ShortYear(Part::Year),
        ('y' | 'u', 1 | 3) => number(Part::Year, 9),
        ('y' | 'u', 4..=9) => number(Part::Year, count),
        ('M' | 'L', 1..=2) => number(Part::Month, 2),
        ('M' | 'L', 3..=5) => name(Part::Month, MONTHS),
        ('d', 1..=2) => number(Part::Day, 2),
        ('D', 1..=3) => number(Part::DayOfYear, 3),
        ('E', 1..=5) | ('e' | 'c', 3..=5) => name(Part::Weekday, WEEKDAYS),
        ('a', 1) => name(Part::HalfOfDay, &["AM", "PM"]),
        ('H', 1..=2) => number(Part::Hour0To23, 2),
        ('k', 1..=2) => number(Part::Hour1To24, 2),
        ('K', 1..=2) => number(Part::Hour0To11, 2),
        ('h', 1..=2) => number(Part::Hour1To12, 2),
        ('m', 1..=2) => number(Part::Minute, 2),
        ('s', 1..=2) => number(Part::Second, 2),
        ('S', 1..=9) => Item::Fraction(count),
        ('A', 1..=8) => number(Part::MillisecondOfDay, 8),
        ('n', 1..=9) => number(Part::Nanosecond, 9),
        ('N', 1..=14) => number(Part::NanosecondOfDay, 14),
        ('O', 1 | 4) | ('Z', 4) => Item::GmtOffset {
            is_full: count == 4,
        },
        ('X' | 'x', 1..=5) => offset(
            (letter == 'X').then_some("Z"),
            matches!(count, 3 | 5),
            count > 1,
        ),
        ('Z', 1..=3) => offset(None, false, true),
        ('Z', 5) => offset(Some("Z"), true, true),
        ('z', 1..=3) => Item::ZoneAbbreviation,
        ('V', 2) => Item::ZoneName,
        _ => return None,
    })
}

fn unsupported(letter: char, count: usize) -> String {
    let advice = match letter {
        'z' => "write z for a zone's short name, or VV for its region",
        _ => "put letters that stand for themselves in quotes, like 'T'",
    };
    format!(
        "{} is not supported; {advice}",
        letter.to_string().repeat(count)
    )
}
