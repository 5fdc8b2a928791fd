//! Numbers, booleans and missing values, as people write them.

use compact_str::CompactString;

use super::readings::{Fault, Readings};
use crate::{Decimal, Value};

/// Whether trimmed text stands for a missing value, in a column that is not text.
pub(super) fn is_missing(text: &str) -> bool {
    const SPELLINGS: [&str; 9] = ["", "NA", "N/A", "#N/A", "<NA>", "NULL", "None", "\\N", "-"];
    !text.as_bytes().last().is_some_and(u8::is_ascii_digit) && is_any_of(text, &SPELLINGS)
}

pub(super) fn is_any_of(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| word.eq_ignore_ascii_case(text))
}

pub(super) fn parse_boolean(text: &str) -> Result<bool, Fault> {
    if is_any_of(text, &["true", "t", "yes", "y", "on", "1"]) {
        Ok(true)
    } else if is_any_of(text, &["false", "f", "no", "n", "off", "0"]) {
        Ok(false)
    } else {
        Err(Fault::NotOfType)
    }
}

/// NaN or an infinity.
pub(super) fn parse_non_finite(text: &str) -> Option<f64> {
    let is_word = text.ends_with(|last: char| last.is_ascii_alphabetic());
    is_word.then(|| text.parse().ok()).flatten()
}

pub(super) fn parse_integer<T: TryFrom<i64>>(
    text: &str,
    readings: &mut Readings,
) -> Result<T, Fault> {
    let wide = match text.parse::<i64>() {
        Ok(wide) => wide,
        Err(_) => {
            let exact = parse_exact(text, readings)?;
            match exact.fit(19, 0) {
                Some(whole) if whole == whole.wrap().into() => whole.wrap(),
                Some(_) => return Err(Fault::OUT_OF_RANGE),
                _ if exact.magnitude() > 19 => return Err(Fault::OUT_OF_RANGE),
                _ => return Err(Fault::Unfit("is not a whole number")),
            }
        }
    };
    T::try_from(wide).or(Err(Fault::OUT_OF_RANGE))
}

pub(super) fn parse_double(text: &str, readings: &mut Readings) -> Result<f64, Fault> {
    if let Some(value) = parse_non_finite(text) {
        return Ok(value);
    }
    let value = match text.parse::<f64>() {
        Ok(value) if readings.and(Readings::MARKS) == Readings::POINT || !text.contains('.') => {
            value
        }
        _ => parse_plain(text, readings)?
            .parse()
            .or(Err(Fault::NotOfType))?,
    };
    if value.is_finite() {
        Ok(value)
    } else {
        Err(Fault::OUT_OF_RANGE)
    }
}

pub(super) fn parse_decimal(
    text: &str,
    precision: u32,
    scale: u32,
    readings: &mut Readings,
) -> Result<Value, Fault> {
    parse_exact(text, readings)?
        .fit(precision, scale)
        .map(Value::Decimal)
        .ok_or(Fault::Unfit("has too many digits"))
}

fn parse_exact(text: &str, readings: &mut Readings) -> Result<Decimal, Fault> {
    let plain = parse_plain(text, readings)?;
    // Parsing takes time quadratic in the digits.
    (plain.len() <= 2000)
        .then(|| Decimal::parse(&plain))
        .flatten()
        .ok_or(Fault::OUT_OF_RANGE)
}

pub(super) fn parse_plain(text: &str, readings: &mut Readings) -> Result<CompactString, Fault> {
    readings.settle(Readings::MARKS, |mark| plain_number(text, mark))
}

/// The number as a program would write it, if it is one when `mark` is the decimal mark.
pub(super) fn plain_number(text: &str, mark: Readings) -> Option<CompactString> {
    let (decimal_mark, thousands_mark) = if mark == Readings::POINT {
        ('.', ',')
    } else {
        (',', '.')
    };
    let negative = (text.strip_prefix(['-', '\u{2212}']))
        .or_else(|| text.strip_suffix('-'))
        .or_else(|| text.strip_prefix('(')?.strip_suffix(')'));
    let unsigned = negative.or(text.strip_prefix('+')).unwrap_or(text);
    let (mantissa, exponent) =
        unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let (whole, fraction) = mantissa.split_once(decimal_mark).unwrap_or((mantissa, ""));
    if !is_digits(fraction) || whole.len() + fraction.len() == 0 {
        return None;
    }
    let mut plain = CompactString::const_new(if negative.is_some() { "-" } else { "" });
    match whole.chars().find(|character| !character.is_ascii_digit()) {
        None => plain.push_str(if whole.is_empty() { "0" } else { whole }),
        Some(separator) => {
            let is_separator = separator == thousands_mark
                || " '\u{a0}\u{202f}\u{2009}\u{2019}".contains(separator);
            if !is_separator || !exponent.is_empty() || !is_grouped(whole, separator) {
                return None;
            }
            plain.extend(whole.split(separator));
        }
    }
    if !fraction.is_empty() {
        plain.push('.');
        plain.push_str(fraction);
    }
    if let Some(power) = exponent.get(1..) {
        power.parse::<i64>().ok()?;
        plain.push_str(exponent);
    }
    Some(plain)
}

/// Whether digits are grouped as in `1,234,567` or, as in India, `12,34,567`.
fn is_grouped(whole: &str, separator: char) -> bool {
    let fits = |size: usize| {
        let mut groups = whole.split(separator);
        groups
            .next()
            .is_some_and(|first| (1..=size).contains(&first.len()) && !first.starts_with('0'))
            && groups.next_back().is_some_and(|last| last.len() == 3)
            && groups.all(|group| group.len() == size)
    };
    whole.split(separator).all(is_digits) && (fits(3) || (separator == ',' && fits(2)))
}

pub(super) fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether trimmed text is a number under either decimal mark.
pub(super) fn is_number(text: &str) -> bool {
    [Readings::POINT, Readings::COMMA]
        .iter()
        .any(|mark| plain_number(text, *mark).is_some())
}
