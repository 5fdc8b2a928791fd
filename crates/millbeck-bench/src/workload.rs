//! The queries that are measured, and their right answers.

use std::collections::HashMap;

use crate::digest::{Digest, hash_row};
use crate::orders::{Customers, Order};

const ORDERS: &str = "CREATE STREAM orders (customer STRING KEY, order_id BIGINT, customer_id STRING, product_id STRING, \
    amount BIGINT, region STRING, note STRING) WITH (KAFKA_TOPIC='orders', VALUE_FORMAT='JSON');";

/// The topic that each workload writes.
pub(crate) const OUTPUT: &str = "output";

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Workload {
    /// Two columns of the orders over 5,000
    Filter,
    /// Count and revenue by customer
    Aggregate,
    /// The same with a new customer for each order, so that state outgrows memory
    DistinctKeys,
}

impl Workload {
    pub(crate) fn default_orders(self) -> i32 {
        if self == Self::DistinctKeys {
            5_000_000
        } else {
            2_000_000
        }
    }

    pub(crate) fn customers(self) -> Customers {
        if self == Self::DistinctKeys {
            Customers::Distinct
        } else {
            Customers::Returning
        }
    }

    pub(crate) fn is_table(self) -> bool {
        self != Self::Filter
    }

    pub(crate) fn sql(self) -> String {
        let (kind, query) = if self.is_table() {
            (
                "TABLE",
                "SELECT customer, COUNT(*) AS orders, SUM(amount) AS revenue FROM orders GROUP BY customer",
            )
        } else {
            (
                "STREAM",
                "SELECT customer, order_id, amount FROM orders WHERE amount > 5000",
            )
        };
        format!("{ORDERS} CREATE {kind} result WITH (KAFKA_TOPIC='{OUTPUT}') AS {query};")
    }

    /// The answer, worked out with no engine.
    pub(crate) fn expected(self, orders: impl Iterator<Item = Order>) -> Digest {
        if !self.is_table() {
            let fields = |order: &Order| {
                [
                    ("order_id", order.id.into()),
                    ("amount", order.amount.into()),
                ]
            };
            let kept = orders.filter(|order| order.amount > 5000);
            return kept
                .map(|order| hash_row(&format!("c{}", order.customer), fields(&order)))
                .collect();
        }
        let mut totals = HashMap::<i32, (i64, i64)>::new();
        for order in orders {
            let (count, revenue) = totals.entry(order.customer).or_default();
            (*count, *revenue) = (*count + 1, *revenue + i64::from(order.amount));
        }
        let hash = |(customer, (count, revenue))| {
            hash_row(
                &format!("c{customer}"),
                [("orders", count), ("revenue", revenue)],
            )
        };
        totals.into_iter().map(hash).collect()
    }
}
