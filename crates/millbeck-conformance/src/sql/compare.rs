//! Whether a decoded key or value is the one that a case expects.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive};

use super::json::Json;

const TOLERANCE: f64 = 1e-6;

/// The expected value's type decides how the two are compared.
pub(super) fn matches(expected: &Json, actual: &Json) -> bool {
    match (expected, actual) {
        (Json::String(text), Json::Decimal(actual)) => {
            text.parse().is_ok_and(|number| is_same(&number, actual))
        }
        (Json::String(text), Json::Bytes(bytes)) => *text == BASE64_STANDARD.encode(bytes),
        (Json::Array(expected), Json::Array(actual)) => {
            expected.len() == actual.len()
                && expected.iter().zip(actual).all(|(a, b)| matches(a, b))
        }
        (Json::Object(members), Json::Object(actual_members)) => {
            let member = |name: &str| match actual.get(name) {
                Json::Null => actual.get(&name.to_uppercase()),
                found => found,
            };
            let mut names: Vec<&str> = members.iter().map(|(name, _)| name.as_str()).collect();
            names.sort_unstable();
            names.dedup();
            names.len() == actual_members.len()
                && names
                    .iter()
                    .all(|name| matches(expected.get(name), member(name)))
        }
        (Json::Integer(whole), Json::Decimal(actual)) => {
            actual.fractional_digit_count() <= 0 && *actual == *whole
        }
        (Json::Integer(whole), Json::Double(actual)) => is_near(whole.to_f64(), *actual),
        (Json::Decimal(number), Json::Integer(actual)) => {
            number.with_scale_round(0, RoundingMode::Down) == *actual
        }
        (Json::Decimal(number), Json::Double(actual)) => is_near(to_double(number), *actual),
        (Json::Decimal(number), Json::Decimal(actual)) => is_same(number, actual),
        _ => expected == actual,
    }
}

/// The same value with its fractions as doubles, for a case that does not ask for exact numbers.
pub(super) fn inexact(value: Json) -> Json {
    match value {
        Json::Decimal(number) => Json::Double(to_double(&number).unwrap_or(f64::NAN)),
        Json::Array(items) => Json::Array(items.into_iter().map(inexact).collect()),
        Json::Object(members) => {
            let member = |(name, value)| (name, inexact(value));
            Json::Object(members.into_iter().map(member).collect())
        }
        other => other,
    }
}

/// Through its text, which rounds correctly.
fn to_double(number: &BigDecimal) -> Option<f64> {
    number.to_scientific_notation().parse().ok()
}

fn is_same(first: &BigDecimal, second: &BigDecimal) -> bool {
    first.as_bigint_and_scale() == second.as_bigint_and_scale()
}

fn is_near(expected: Option<f64>, actual: f64) -> bool {
    expected.is_some_and(|expected| (expected - actual).abs() < TOLERANCE)
}

#[cfg(test)]
mod tests {
    use super::{Json, inexact, matches};

    #[test]
    fn the_expected_type_decides() {
        let parse = |text| Json::parse(text).expect("it is JSON");
        for (expected, actual, is_match) in [
            ("2.50", "2.50", true),
            ("2.50", "2.5", false),
            ("4", "4.0", false),
            ("4.9", "4", true),
            (r#""2.50""#, "2.50", true),
            (r#""4""#, "4", false),
            (r#"{"a": 1 /* or A */}"#, r#"{"A": 1}"#, true),
            (r#"{"A": 1}"#, r#"{"a": 1}"#, false),
            (r#"{"A": 1}"#, r#"{"A": 1, "B": null}"#, false),
            ("[1, null]", "[1]", false),
        ] {
            let found = matches(&parse(expected), &parse(actual));
            assert_eq!(found, is_match, "{expected} against {actual}");
        }
        assert!(matches(&parse("[1.0000001]"), &inexact(parse("[1.0]"))));
        assert!(!matches(&parse("[1.00001]"), &inexact(parse("[1.0]"))));
    }
}
