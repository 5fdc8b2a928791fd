//! An address table with tombstones, joined to a table of customers.
//!
//! Run it with `cargo run -p millbeck --example addresses`.

use millbeck::{Builder, Json, Result, TestDriver, Topic};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
struct Address {
    street: String,
    town: String,
}

impl Json for Address {}

/// Each update of the mailing labels: a customer's id, and the label or its deletion.
fn label_updates() -> Result<Vec<(i64, Option<String>)>> {
    let addresses = Topic::<i64, Option<Address>>::new("addresses");
    let [customers, labels] = ["customers", "labels"].map(Topic::<i64, Option<String>>::new);

    let builder = Builder::new();
    builder
        .table(&customers)
        .join(&builder.table(&addresses), |_, name, address| {
            format!("{name}, {}, {}", address.street, address.town)
        })
        .to_stream()
        .to(&labels);

    let at = |street: &str, town: &str| {
        Some(Address {
            street: street.to_owned(),
            town: town.to_owned(),
        })
    };
    let mut driver = TestDriver::new(&builder.build()?)?;
    driver.send(&customers, 1, Some("Ada".to_owned()), 0)?;
    driver.send(&addresses, 1, at("4 Mill Lane", "Keswick"), 1)?;
    // Nobody has this address yet, so it gives no label.
    driver.send(&addresses, 2, at("9 Beck Road", "Kendal"), 2)?;
    driver.send(&addresses, 1, at("2 High Street", "Penrith"), 3)?;
    // A tombstone deletes the address, and the label with it.
    driver.send(&addresses, 1, None, 4)?;
    driver.send(&customers, 2, Some("Brian".to_owned()), 5)?;

    let updates = driver.read(&labels)?.into_iter();
    Ok(updates.map(|update| (update.key, update.value)).collect())
}

fn main() -> Result<()> {
    for (customer, label) in label_updates()? {
        println!("{customer}: {}", label.as_deref().unwrap_or("(deleted)"));
    }
    Ok(())
}

#[test]
fn labels_follow_both_tables() -> Result<()> {
    let label = |text: &str| Some(text.to_owned());
    let expected = [
        (1, label("Ada, 4 Mill Lane, Keswick")),
        (1, label("Ada, 2 High Street, Penrith")),
        (1, None),
        (2, label("Brian, 9 Beck Road, Kendal")),
    ];
    assert_eq!(label_updates()?, expected);
    Ok(())
}
