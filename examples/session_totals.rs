//! Adds up what each customer spends in a visit, which ends after half an hour without a purchase.
//!
//! Run it with `cargo run --example session_totals`.

use std::time::Duration;

use millbeck::{Builder, Json, Result, SessionWindows, TestDriver, Topic};
use serde::{Deserialize, Serialize};

const MINUTE_MS: i64 = 60_000;

/// The customer, the minute and the cents of each purchase, in the order of arrival.
const PURCHASES: [(&str, i64, i64); 6] = [
    ("Ann", 0, 450),
    ("Bob", 5, 1200),
    ("Ann", 40, 300),
    // This one comes late, and joins Ann's two visits into one.
    ("Ann", 20, 250),
    ("Bob", 60, 800),
    ("Cy", 180, 100),
];

#[derive(Clone, Default, Serialize, Deserialize)]
struct Total {
    purchases: u32,
    cents: i64,
}

impl Json for Total {}

impl Total {
    fn add(&mut self, other: &Self) {
        self.purchases += other.purchases;
        self.cents += other.cents;
    }
}

fn report() -> Result<Vec<String>> {
    let (purchases, visits) = (Topic::<String, i64>::new("purchases"), Topic::new("visits"));
    let sessions = SessionWindows::new(Duration::from_mins(30), Duration::from_mins(15));

    let builder = Builder::new();
    builder
        .stream(&purchases)
        .map_values(|_, cents| Total {
            purchases: 1,
            cents,
        })
        .group_by_key()
        .windowed_by(sessions)
        .emit_final()
        .reduce(|_, more, total| total.add(more))
        .to_stream()
        .drop_null_values()
        .map(|visit, Total { purchases, cents }| {
            let [start, end] = [visit.window.start, visit.window.end].map(|time| time / MINUTE_MS);
            (
                visit.key,
                format!("minutes {start} to {end}: {purchases} bought, {cents} cents"),
            )
        })
        .to(&visits);

    let mut driver = TestDriver::new(&builder.build()?)?;
    for (customer, minute, cents) in PURCHASES {
        driver.send(&purchases, customer.to_owned(), cents, minute * MINUTE_MS)?;
    }
    let visits = driver.read(&visits)?.into_iter();
    Ok(visits
        .map(|visit| format!("{}, {}", visit.key, visit.value))
        .collect())
}

fn main() -> Result<()> {
    println!("{}", report()?.join("\n"));
    Ok(())
}

#[test]
fn each_finished_visit_is_reported_once() -> Result<()> {
    let expected = [
        "Bob, minutes 5 to 5: 1 bought, 1200 cents",
        "Ann, minutes 0 to 40: 3 bought, 1000 cents",
        "Bob, minutes 60 to 60: 1 bought, 800 cents",
    ];
    assert_eq!(report()?, expected);
    Ok(())
}
