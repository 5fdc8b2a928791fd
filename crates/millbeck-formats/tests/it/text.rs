use millbeck_formats::SqlType::{Date, Double, Time, Timestamp};
use millbeck_formats::{DatePattern, Value, Zone};

#[test]
fn text_is_read_and_written_in_ksqldb_forms() {
    for (sql_type, text, expected) in [
        (Double, "1", Some("1.0")),
        (Double, "-0", Some("-0.0")),
        (Double, "0.001", Some("0.001")),
        (Double, "0.0004", Some("4.0E-4")),
        (Double, "9999999", Some("9999999.0")),
        (Double, "12500000", Some("1.25E7")),
        (Double, "5e-324", Some("4.9E-324")),
        (Date, "2031", Some("2031-01-01")),
        (Date, "2031-02-29", None),
        (Time, "06:07:00.5", Some("06:07")),
        (Time, "06:07:08", Some("06:07:08")),
        (Time, "06", None),
        (Time, "24:00", None),
        (Timestamp, "2031-04-05T06", Some("2031-04-05T06:00:00.000")),
        (
            Timestamp,
            "1970-01-01T00:00:00.0099+01:30",
            Some("1969-12-31T22:30:00.009"),
        ),
        (Timestamp, "2031-04-05T06:07Zx", None),
    ] {
        let value = Value::parse(text, &sql_type).ok();
        assert_eq!(
            value
                .map(|value| value.text(&sql_type).to_string())
                .as_deref(),
            expected,
            "{text}"
        );
    }
    assert_eq!(
        Value::Timestamp(i64::MAX).text(&Timestamp).to_string(),
        "+292278994-08-17T07:12:55.807"
    );
}

#[test]
fn the_calendar_agrees_with_jiff() {
    let mut rng = fastrand::Rng::with_seed(4);
    let pattern = DatePattern::new("EEE d MMMM yyyy DDD hh:mm:ss.SSS a").unwrap();
    for _ in 0..5000 {
        let epoch_ms = rng.i64(-60_000_000_000_000..250_000_000_000_000);
        let theirs = jiff::Timestamp::from_millisecond(epoch_ms)
            .unwrap()
            .strftime("%a %-d %B %Y %j %I:%M:%S.%3f %p")
            .to_string();
        assert_eq!(pattern.format(epoch_ms, &Zone::UTC).to_string(), theirs);
        assert_eq!(pattern.parse_utc(&theirs), Ok(epoch_ms));
    }
}

#[test]
fn patterns_read_times_or_say_why_not() {
    let zone = Zone::new("America/New_York").unwrap();
    for (pattern, text, expected) in [
        ("yyyyMMddHmm", "20240701905", "2024-07-01T13:05:00.000"),
        ("dd-MMM-yy[ HH]", "02-jan-24", "2024-01-02T05:00:00.000"),
        (
            "yyyy-MM-dd'T'HH:mmX",
            "2024-01-02t03:04Z",
            "2024-01-02T03:04:00.000",
        ),
        (
            "h 'o''clock' a z",
            "12 o'clock am PST",
            "1970-01-01T08:00:00.000",
        ),
        ("MM z", "07 PST", "1970-07-01T07:00:00.000"),
        ("HH VV", "09 Asia/Tokyo", "1970-01-01T00:00:00.000"),
        (
            "yyyy-MM-dd HH:mm",
            "2024-03-10 02:30",
            "2024-03-10T07:30:00.000",
        ),
        (
            "yyyy-MM-dd HH:mm",
            "2024-11-03 01:30",
            "2024-11-03T05:30:00.000",
        ),
        ("yyyy-MM-dd", "2023-02-29", "there is no such date"),
        ("yyyy-MM-dd", "2023/02/01", "it differs from '/02/01' on"),
        ("yyyy-MM-dd", "2023-02", "it ends too soon"),
        ("HH", "25", "there is no such time of day"),
        ("y", "999999999", "it is too far from 1970"),
        ("YYYY", "2024", "the calendar's year is y"),
        ("YYYY-ww EEE", "2025-01 Mon", "2024-12-30T05:00:00.000"),
        ("'T", "", "a quote is not closed"),
    ] {
        let outcome = match DatePattern::new(pattern).and_then(|pattern| pattern.parse(text, &zone))
        {
            Ok(epoch_ms) => Value::Timestamp(epoch_ms).text(&Timestamp).to_string(),
            Err(error) => error.to_string(),
        };
        assert!(outcome.ends_with(expected), "{pattern}: {outcome}");
    }
}

#[test]
fn patterns_write_zones() {
    let pattern = DatePattern::new("HH:mm X XXX Z z").unwrap();
    for (zone, expected) in [
        ("GMT", "00:00 Z Z +0000 GMT"),
        ("+05:30", "05:30 +0530 +05:30 +0530 +05:30"),
        ("America/Los_Angeles", "16:00 -08 -08:00 -0800 PST"),
    ] {
        assert_eq!(
            pattern.format(0, &Zone::new(zone).unwrap()).to_string(),
            expected
        );
    }
    assert!(Zone::new("Mars/Olympus").is_err());
}
