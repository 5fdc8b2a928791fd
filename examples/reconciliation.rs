//! Payment reconciliation: the orders that have no payment within the hour.
//!
//! Run it with `cargo run -p millbeck --example reconciliation`.

use std::time::Duration;

use millbeck::{Builder, JoinWindows, Result, TestDriver, Topic};

const MINUTE_MS: i64 = 60_000;

/// The ids of the unpaid orders, with their amounts in pence.
fn unpaid_orders() -> Result<Vec<(String, i64)>> {
    let [orders, payments, unpaid] =
        ["orders", "payments", "unpaid"].map(Topic::<String, i64>::new);
    // A payment follows its order, and may take five minutes to be reported.
    let within_the_hour = JoinWindows::new(Duration::from_secs(3600), Duration::from_secs(300))
        .before(Duration::ZERO);

    let builder = Builder::new();
    builder
        .stream(&orders)
        .left_join(
            &builder.stream(&payments),
            within_the_hour,
            |_, amount, payment| (*amount, payment.is_some()),
        )
        .filter(|_, (_, is_paid)| !is_paid)
        .map_values(|_, (amount, _)| amount)
        .to(&unpaid);

    let mut driver = TestDriver::new(&builder.build()?)?;
    for (topic, order, amount, minute) in [
        (&orders, "A", 1200, 0),
        (&orders, "B", 450, 1),
        (&orders, "C", 9900, 2),
        (&payments, "A", 1200, 20),
        (&orders, "D", 300, 64),
        // Made in time and reported late, but within the grace.
        (&payments, "B", 450, 61),
        // Too late. It also moves time past the end of C's window and grace.
        (&payments, "C", 9900, 70),
    ] {
        driver.send(topic, order.to_owned(), amount, minute * MINUTE_MS)?;
    }

    let found = driver.read(&unpaid)?.into_iter();
    Ok(found.map(|order| (order.key, order.value)).collect())
}

fn main() -> Result<()> {
    for (order, pence) in unpaid_orders()? {
        println!("order {order}, for {pence}p, was not paid within the hour");
    }
    Ok(())
}

#[test]
fn only_the_order_whose_hour_has_passed_is_unpaid() -> Result<()> {
    assert_eq!(unpaid_orders()?, [("C".to_owned(), 9900)]);
    Ok(())
}
