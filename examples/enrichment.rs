//! Orders, enriched with their customer by a stream-table join and their product by a global join.
//!
//! Customers are many and are keyed as the orders are, so each task keeps its own part of them.
//! Products are few and have another key, so a global table spares the orders a shuffle.

use millbeck::{Builder, Json, Result, TestDriver, Topic, Topology};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Order {
    product: String,
    quantity: i64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Invoice {
    customer: String,
    order: Order,
    /// Missing if the product is not in the catalogue.
    total_cents: Option<i64>,
}

impl Json for Order {}
impl Json for Invoice {}

fn topology() -> Result<Topology> {
    let builder = Builder::new();
    let names = builder.table::<i64, String>("customers");
    let prices = builder.global_table::<String, i64>("prices");
    builder
        .stream::<i64, Order>("orders")
        .join_table(&names, |_, order, name| Invoice {
            customer: name.clone(),
            order,
            total_cents: None,
        })
        .left_join_global(
            &prices,
            |_, invoice| invoice.order.product.clone(),
            |_, _, invoice, price_cents| Invoice {
                total_cents: price_cents.map(|price| price * invoice.order.quantity),
                ..invoice
            },
        )
        .to("invoices");
    builder.build()
}

fn invoices() -> Result<Vec<Invoice>> {
    let (customers, prices) = (Topic::new("customers"), Topic::new("prices"));
    let options = TestDriver::options(&topology()?).partitions(3);
    let mut driver = options.topic("prices", 1).start()?;
    let order = |driver: &mut TestDriver, customer: i64, product: &str, quantity, time| {
        let product = product.to_owned();
        driver.send(
            &Topic::new("orders"),
            customer,
            Order { product, quantity },
            time,
        )
    };

    driver.send(&customers, 1_i64, "Ada".to_owned(), 0)?;
    driver.send(&prices, "tea".to_owned(), 350_i64, 0)?;
    order(&mut driver, 1, "tea", 2, 10)?;
    order(&mut driver, 2, "tea", 1, 20)?; // There is no such customer, so it is dropped and counted.
    driver.send(&prices, "tea".to_owned(), 400, 30)?;
    order(&mut driver, 1, "tea", 1, 40)?;
    order(&mut driver, 1, "cake", 1, 50)?;

    let invoices = driver.read(&Topic::<i64, Invoice>::new("invoices"))?;
    Ok(invoices.into_iter().map(|record| record.value).collect())
}

fn main() -> Result<()> {
    for invoice in invoices()? {
        println!("{invoice:?}");
    }
    Ok(())
}

#[test]
fn each_order_of_a_known_customer_gets_the_price_of_its_moment() -> Result<()> {
    let invoices = invoices()?;
    let totals: Vec<_> = invoices.iter().map(|invoice| invoice.total_cents).collect();
    assert_eq!(totals, [Some(700), Some(400), None]);
    assert!(invoices.iter().all(|invoice| invoice.customer == "Ada"));
    Ok(())
}
