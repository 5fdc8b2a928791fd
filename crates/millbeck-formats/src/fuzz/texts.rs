//! Patterns, and values as text. An input's lines are the arguments.

use std::cell::Cell;

use super::records::{check_row, scalar_columns};
use crate::java::{Regex, Uri};
use crate::{DatePattern, Decimal, JsonFragment, Rounding, Value, Zone};

fn lines(text: &str) -> [&str; 3] {
    let mut lines = text.splitn(3, '\n');
    std::array::from_fn(|_| lines.next().unwrap_or_default())
}

pub(super) fn date_seeds() -> Vec<Vec<u8>> {
    let seeds = [
        "yyyy-MM-dd'T'HH:mm:ss[.SSS][XXX]\n2024-02-29T13:45:10.500+05:30\nUTC",
        "EEEE, d MMMM yy G h:mm a z\nThursday, 29 February 24 AD 1:45 PM PST\nEurope/London",
        "YYYY-'W'ww-e QQQ kk KK\n2024-W09-5 Q1 24 00\n+18:00",
        "uuuuuuuuu DDD A N n VV O\n999999999 365 86399999 1 2 Asia/Tokyo GMT+1\nAmerica/New_York",
        "yyyyMMddHmm W '' Z\n20240229945 5 ' -0800\nGMT-3",
    ];
    seeds.map(Vec::from).into()
}

pub(super) fn date_pattern(input: &[u8]) -> bool {
    let input = String::from_utf8_lossy(input);
    let [pattern, text, zone] = lines(&input);
    let (Ok(pattern), zone) = (
        DatePattern::new(pattern),
        Zone::new(zone).unwrap_or(Zone::UTC),
    ) else {
        return false;
    };
    let parsed = pattern.parse(text, &zone).ok();
    let forgiving = pattern.forgiving();
    for epoch_ms in [i64::MIN, -1, i64::MAX].into_iter().chain(parsed) {
        forgiving
            .parse(&forgiving.format(epoch_ms, &zone).to_string(), &zone)
            .ok();
    }
    parsed.is_some()
}

pub(super) fn regex_seeds() -> Vec<Vec<u8>> {
    let seeds = [
        "(\\d+)-(?<last>\\d{1,3})$\n$2\\$ ${last}\npages 12-34\r\n",
        "(?im)^[a-c&&[^b]\\x41\\u00e9]+?\\Q.\\E|\\R\\h*\n-\nAé.\n b",
        "\\b(a|b)(?=c)(?<!x)c*+\\1\\p{Alpha}\\012\\cA\\Z\n$0\nacca",
    ];
    seeds.map(Vec::from).into()
}

pub(super) fn regex(input: &[u8]) -> bool {
    let input = String::from_utf8_lossy(input);
    let [pattern, replacement, text] = lines(&input);
    let (Ok(regex), steps_left) = (Regex::new(pattern), Cell::new(100_000)) else {
        return false;
    };
    regex.split(text, &steps_left).ok();
    regex
        .replace_all(text, replacement, 1 << 16, &steps_left)
        .is_ok()
}

pub(super) fn value_seeds() -> Vec<Vec<u8>> {
    let seeds = [
        "2024-02-29T13:45:10.5+01:00",
        "13:45:10",
        "-12.50e1",
        "123456789012345678901234567890123456789012.5",
        "AAEC/w==",
        "https://user@[::1]:8443/a%20b?q=1#top",
        r#"{"a": [1, "\u00e9", {"b": null}], "a": 2.5e1}"#,
    ];
    seeds.map(Vec::from).into()
}

/// What `CAST`, and the functions on URLs and JSON, read.
pub(super) fn value(input: &[u8]) -> bool {
    let (text, mut readings) = (String::from_utf8_lossy(input), 0);
    for column in scalar_columns() {
        if let Ok(value) = Value::parse(&text, &column.sql_type) {
            check_row(&[value], &[column]);
            readings += 1;
        }
    }
    if let Some(number) = Decimal::parse(&text) {
        number.to_f64();
        number.wrap();
        if let Some(fitted) = number.fit_rounded(50, 3) {
            assert_eq!(fitted, number.round(3, Rounding::HalfUp));
        }
    }
    if let Ok(Some(json)) = JsonFragment::parse(&text) {
        let compact = json.compact();
        let again = JsonFragment::parse(&compact).ok().flatten();
        assert_eq!(again.map(JsonFragment::compact).as_ref(), Some(&compact));
        readings += 1;
    }
    // Anything is a STRING.
    Uri::parse(&text).is_ok() || readings > 1
}
