//! The queries that are measured, and their right answers.

use std::collections::HashMap;

use super::digest::{Digest, hash_row};
use crate::name;
use crate::orders::{Customers, Order};

const ORDERS: &str = "CREATE STREAM orders (customer STRING KEY, order_id BIGINT, customer_id STRING, product_id STRING, \
    amount BIGINT, region STRING, note STRING) WITH (KAFKA_TOPIC='orders', VALUE_FORMAT='JSON');";
const TOTALS: &str = "COUNT(*) AS orders, SUM(amount) AS revenue";
const ADVANCE_MS: i64 = 10_000;

/// The topic in which each workload's output ends up, as JSON.
pub(super) const OUTPUT: &str = "output";

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Format {
    Json,
    Avro,
    Protobuf,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Workload {
    /// Two columns of the orders over 5,000
    Filter,
    /// Count and revenue by customer
    Aggregate,
    /// The same with a new customer for each order, so that state outgrows memory
    DistinctKeys,
    /// Final count and revenue by product, for each ten seconds
    Tumbling,
    /// The same for the last ten minutes, every ten seconds
    Hopping,
}

impl Workload {
    pub(super) fn default_orders(self) -> i32 {
        match self {
            Self::DistinctKeys => 5_000_000,
            _ => 2_000_000,
        }
    }

    pub(super) fn customers(self) -> Customers {
        match self {
            Self::DistinctKeys => Customers::Distinct,
            _ => Customers::Returning,
        }
    }

    pub(super) fn is_table(self) -> bool {
        self != Self::Filter
    }

    fn window_ms(self) -> Option<i64> {
        match self {
            Self::Tumbling => Some(ADVANCE_MS),
            Self::Hopping => Some(60 * ADVANCE_MS),
            _ => None,
        }
    }

    /// The statements that make the input in a format, the query, and those that write its output as JSON.
    pub(super) fn sql(self, format: Format) -> [String; 3] {
        let (kind, query) = match (self, self.window_ms()) {
            (Self::Filter, _) => (
                "STREAM",
                "SELECT customer, order_id, amount FROM given WHERE amount > 5000".to_owned(),
            ),
            (_, None) => (
                "TABLE",
                format!("SELECT customer, {TOTALS} FROM given GROUP BY customer"),
            ),
            (_, Some(size_ms)) => (
                "TABLE",
                format!(
                    "SELECT product_id, {TOTALS} FROM given WINDOW HOPPING (SIZE {size_ms} MILLISECONDS, \
                     ADVANCE BY {ADVANCE_MS} MILLISECONDS, GRACE PERIOD 0 SECONDS) GROUP BY product_id EMIT FINAL"
                ),
            ),
        };
        let output = format!("WITH (KAFKA_TOPIC='{OUTPUT}', VALUE_FORMAT='JSON')");
        match format {
            Format::Json => [
                ORDERS.replacen("orders", "given", 1),
                format!("CREATE {kind} result {output} AS {query};"),
                String::new(),
            ],
            _ => [
                format!(
                    "{ORDERS} CREATE STREAM given WITH (VALUE_FORMAT='{}') AS SELECT * FROM orders;",
                    name(format)
                ),
                format!("CREATE {kind} result AS {query};"),
                format!("CREATE {kind} checked {output} AS SELECT * FROM result;"),
            ],
        }
    }

    /// The answer, worked out with no engine.
    pub(super) fn expected(self, orders: impl Iterator<Item = Order>) -> Digest {
        if let Some(size_ms) = self.window_ms() {
            return in_windows(orders, size_ms);
        }
        if self.is_table() {
            let totals = totals(orders.map(|order| (order.customer, order.amount)));
            let hash = |(customer, totals)| hash_totals(&format!("c{customer}"), totals);
            return totals.into_iter().map(hash).collect();
        }
        let hash = |order: Order| {
            let fields = [
                ("order_id", order.id.into()),
                ("amount", order.amount.into()),
            ];
            hash_row(&format!("c{}", order.customer), fields)
        };
        let kept = orders.filter(|order| order.amount > 5000);
        kept.map(hash).collect()
    }
}

fn totals<K: Eq + std::hash::Hash>(
    amounts: impl Iterator<Item = (K, i32)>,
) -> HashMap<K, [i64; 2]> {
    let mut totals = HashMap::<K, [i64; 2]>::new();
    for (key, amount) in amounts {
        let [count, revenue] = totals.entry(key).or_default();
        (*count, *revenue) = (*count + 1, *revenue + i64::from(amount));
    }
    totals
}

fn hash_totals(key: &str, [count, revenue]: [i64; 2]) -> u32 {
    hash_row(key, [("orders", count), ("revenue", revenue)])
}

/// The windows that end by the last order's time. That must be well inside a hop, as each task has a clock of its own.
fn in_windows(orders: impl Iterator<Item = Order>, size_ms: i64) -> Digest {
    let hop_of = |order: &Order| order.time_ms() / ADVANCE_MS * ADVANCE_MS;
    let hops = totals(orders.map(|order| ((order.product, hop_of(&order)), order.amount)));
    let last_end = hops.keys().map(|&(_, hop)| hop).max().unwrap_or_default();
    let mut windows = HashMap::<_, [i64; 2]>::new();
    for ((product, hop), [count, revenue]) in hops {
        let ends = (hop + ADVANCE_MS..=last_end.min(hop + size_ms)).step_by(ADVANCE_MS as usize);
        for end in ends {
            let sums = windows.entry((product, end - size_ms)).or_default();
            *sums = [sums[0] + count, sums[1] + revenue];
        }
    }
    let hash = |((product, start), totals)| hash_totals(&format!("p{product}@{start}"), totals);
    windows.into_iter().map(hash).collect()
}
