//! Windows with an offset, and those of a time zone's calendar.

use std::collections::BTreeMap;

use fastrand::Rng;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use millbeck::*;

use crate::support::{fold, ms};
use crate::windowing::{disordered, feed, input, name, output, refusal, write};

const HOUR_MS: i64 = 3_600_000;

fn at(text: &str) -> i64 {
    text.parse::<Timestamp>().unwrap().as_millisecond()
}

fn counts(
    windows: impl Windows,
    records: &[Record<i64, i64>],
    random: &mut Rng,
) -> BTreeMap<String, String> {
    let builder = Builder::new();
    write(
        &builder
            .stream(input())
            .group_by_key()
            .windowed_by(windows)
            .emit_final()
            .count(),
    );
    let (mut driver, _) = feed(&builder.build().unwrap(), records, random);
    driver.close_windows().unwrap();
    fold(driver.read(&output()).unwrap())
}

fn tally(names: impl Iterator<Item = String>) -> BTreeMap<String, String> {
    let mut counts = BTreeMap::<_, i64>::new();
    names.for_each(|name| *counts.entry(name).or_default() += 1);
    counts
        .into_iter()
        .map(|(name, count)| (name, count.to_string()))
        .collect()
}

#[test]
fn an_offset_moves_every_window() {
    for seed in 0..10 {
        let mut random = Rng::with_seed(seed);
        let advance = random.i64(1..12);
        let (size, offset) = (
            advance + random.i64(0..2) * random.i64(0..20),
            random.i64(0..30),
        );
        let records = disordered(&mut random, 0);
        let names = records.iter().flat_map(|record| {
            let starts = (record.timestamp - size + 1).max(1 - advance)..=record.timestamp;
            let starts = starts.filter(|start| (start - offset) % advance == 0);
            starts.map(|start| name(record.key, start, start + size))
        });
        let windows = TimeWindows::hopping(ms(size), ms(advance), ms(0)).offset(ms(offset));
        assert_eq!(
            counts(windows, &records, &mut random),
            tally(names),
            "seed {seed}"
        );
    }
}

#[test]
fn calendar_windows_hold_the_records_of_each_local_day_week_and_month() {
    let zones = [
        "Europe/London",
        "America/Sao_Paulo",
        "Australia/Lord_Howe",
        "Asia/Tokyo",
    ];
    for seed in 0..12 {
        let mut random = Rng::with_seed(seed);
        let (zone, unit) = (zones[seed as usize % 4], seed % 3);
        let (windows, step_hours) = match unit {
            0 => (CalendarWindows::days(1, zone, ms(0)), 10),
            1 => (CalendarWindows::weeks(1, zone, ms(0)), 40),
            _ => (CalendarWindows::months(1, zone, ms(0)), 150),
        };
        let mut time = if zone == "Asia/Tokyo" {
            0
        } else {
            at("2017-09-28T00:00Z")
        };
        let mut record = |_| {
            time += random.i64(0..step_hours * 2) * HOUR_MS / 2 - random.i64(0..2).min(time);
            Record::new(random.i64(0..3), 0, time)
        };
        let mut records: Vec<_> = (0..200).map(&mut record).collect();
        records.sort_by_key(|record| record.timestamp);
        let zone = TimeZone::get(zone).unwrap();
        let names = records.iter().map(|record| {
            let date = zone
                .to_datetime(Timestamp::from_millisecond(record.timestamp).unwrap())
                .date();
            let (first, length) = match unit {
                0 => (date, 1.day()),
                1 => (
                    date - date.weekday().to_monday_zero_offset().days(),
                    7.days(),
                ),
                _ => (date.first_of_month(), 1.month()),
            };
            let [start, end] =
                [first, first + length].map(|date| zone.to_timestamp(date.at(0, 0, 0, 0)).unwrap());
            name(record.key, start.as_millisecond(), end.as_millisecond())
        });
        assert_eq!(
            counts(windows, &records, &mut random),
            tally(names),
            "seed {seed}"
        );
    }
}

#[test]
fn calendar_windows_are_right_where_clocks_change() {
    let days = |zone, offset_minutes: i64| {
        CalendarWindows::days(1, zone, ms(0)).offset(ms(offset_minutes * 60_000))
    };
    let sundays = CalendarWindows::weeks(1, "America/New_York", ms(0)).offset(ms(144 * HOUR_MS));
    for (windows, start, end) in [
        (
            days("Europe/London", 0),
            "2024-03-31T00:00Z",
            "2024-03-31T23:00Z",
        ),
        (
            days("Europe/London", 0),
            "2024-10-26T23:00Z",
            "2024-10-28T00:00Z",
        ),
        (
            days("Europe/London", 360),
            "2024-03-30T06:00Z",
            "2024-03-31T05:00Z",
        ),
        // 01:30 comes twice, and in spring not at all.
        (
            days("Europe/London", 90),
            "2024-10-27T00:30Z",
            "2024-10-28T01:30Z",
        ),
        (
            days("Europe/London", 90),
            "2024-03-31T01:30Z",
            "2024-04-01T00:30Z",
        ),
        // Midnight was skipped.
        (
            days("America/Sao_Paulo", 0),
            "2017-10-15T03:00Z",
            "2017-10-16T02:00Z",
        ),
        // The days on each side of 30 December, which was skipped.
        (
            days("Pacific/Apia", 0),
            "2011-12-29T10:00Z",
            "2011-12-30T10:00Z",
        ),
        (
            days("Pacific/Apia", 0),
            "2011-12-30T10:00Z",
            "2011-12-31T10:00Z",
        ),
        (days("+05:30", 0), "2023-12-31T18:30Z", "2024-01-01T18:30Z"),
        (sundays, "2024-03-10T05:00Z", "2024-03-17T04:00Z"),
        (
            CalendarWindows::months(3, "Europe/Paris", ms(0)),
            "2024-09-30T22:00Z",
            "2024-12-31T23:00Z",
        ),
    ] {
        let window = Window {
            start: at(start),
            end: at(end),
        };
        for time in (window.start..window.end)
            .step_by(1_800_000)
            .chain([window.end - 1])
        {
            assert_eq!(
                Vec::from_iter(windows.windows_of(time)),
                [window],
                "{start} at {time}"
            );
        }
        assert!(ms(window.end - window.start) <= windows.size());
    }
    assert_eq!(days("UTC", 0).windows_of(i64::MAX).count(), 0);
}

#[test]
fn calendar_windows_that_make_no_sense_are_refused() {
    for (windows, words) in [
        (
            CalendarWindows::days(1, "Europe/Atlantis", ms(0)),
            "'Europe/Atlantis' is not a known time zone",
        ),
        (CalendarWindows::months(0, "UTC", ms(0)), "not 0"),
        (
            CalendarWindows::months(u32::MAX, "UTC", ms(0)),
            "not 4294967295",
        ),
        (
            CalendarWindows::days(1, "UTC", ms(0)).offset(ms(24 * HOUR_MS)),
            "offset must be less",
        ),
    ] {
        let error = refusal(|groups| groups.windowed_by(windows).count());
        assert!(error.contains(words), "{error}");
    }
}
