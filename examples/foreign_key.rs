//! A foreign-key join: each product with the present name of its supplier.
//!
//! Run it with `cargo run -p millbeck --example foreign_key`.

use millbeck::{Builder, Json, Result, TestDriver, Topic};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
struct Product {
    name: String,
    supplier: Option<i64>,
}

impl Json for Product {}

/// The lines of the catalogue, in order.
fn catalogue() -> Result<Vec<String>> {
    let products = Topic::<String, Option<Product>>::new("products");
    let suppliers = Topic::<i64, Option<String>>::new("suppliers");

    let builder = Builder::new();
    let catalogue = builder
        .table(&products)
        .left_join_foreign(
            &builder.table(&suppliers),
            |_, product| product.supplier,
            |_, product, supplier| match supplier {
                Some(supplier) => format!("{}, from {supplier}", product.name),
                None => format!("{}, with no supplier", product.name),
            },
        )
        .queryable();

    // The two topics need not have equally many partitions.
    let options = TestDriver::options(&builder.build()?).topic("products", 4);
    let mut driver = options.topic("suppliers", 2).start()?;
    driver.send(&suppliers, 1, Some("Fell & Sons".to_owned()), 0)?;
    driver.send(&suppliers, 2, Some("Tarn Ltd".to_owned()), 0)?;
    for (code, name, supplier) in [("p1", "Boots", 1), ("p2", "Laces", 1), ("p3", "Maps", 2)] {
        let (name, supplier) = (name.to_owned(), Some(supplier));
        driver.send(
            &products,
            code.to_owned(),
            Some(Product { name, supplier }),
            1,
        )?;
    }
    // One update of a supplier changes all its products, and so does a deletion.
    driver.send(&suppliers, 1, Some("Fell & Daughters".to_owned()), 2)?;
    driver.send(&suppliers, 2, None, 3)?;

    let rows = driver.store(&catalogue).scan();
    let mut lines = rows.map(|row| Ok(row?.value)).collect::<Result<Vec<_>>>()?;
    lines.sort();
    Ok(lines)
}

fn main() -> Result<()> {
    catalogue()?.iter().for_each(|line| println!("{line}"));
    Ok(())
}

#[test]
fn products_follow_their_suppliers() -> Result<()> {
    let expected = [
        "Boots, from Fell & Daughters",
        "Laces, from Fell & Daughters",
        "Maps, with no supplier",
    ];
    assert_eq!(catalogue()?, expected);
    Ok(())
}
