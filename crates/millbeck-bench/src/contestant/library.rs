//! The workloads as anyone would write them with the library. Each order is decoded whole.

use std::time::Duration;

use millbeck::{
    BoxError, Builder, JoinWindows, Json, SessionWindows, Settings, Stream, TimeWindows, Topology,
};
use serde::{Deserialize, Serialize};

use super::{Contestant, Workload};

const HALF_MINUTE: Duration = Duration::from_secs(30);
const MINUTE: Duration = Duration::from_secs(60);
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

macro_rules! json {
    ($($name:ident { $($field:ident: $kind:ty),* })*) => {$(
        #[derive(Clone, Default, Serialize, Deserialize)]
        struct $name { $($field: $kind),* }

        impl Json for $name {}
    )*};
}

json! {
    Order { order_id: i64, customer_id: String, product_id: String, amount: i64, region: String, note: String }
    Customer { name: String, tier: String }
    Payment { paid: i64, method: String }
    Sale { order_id: i64, amount: i64 }
    Totals { orders: i64, revenue: i64 }
    Enriched { order_id: i64, amount: i64, tier: String }
    Settled { amount: i64, paid: i64 }
}

impl Totals {
    fn add(&mut self, orders: i64, revenue: i64) {
        self.orders += orders;
        self.revenue += revenue;
    }
}

fn enrich(order: &Order, customer: &Customer) -> Enriched {
    Enriched {
        order_id: order.order_id,
        amount: order.amount,
        tier: customer.tier.clone(),
    }
}

fn per_minute(orders: &Stream<String, Order>, grace: Duration) -> Stream<String, Option<Totals>> {
    orders
        .map(|_, order| (order.product_id, order.amount))
        .group_by_key()
        .windowed_by(TimeWindows::tumbling(MINUTE, grace))
        .aggregate(Totals::default, |_, &amount, sum| sum.add(1, amount))
        .to_stream()
        .map(|key, sum| (format!("{}@{}", key.key, key.window.start), sum))
}

fn topology(workload: Workload, output: &str) -> millbeck::Result<Topology> {
    let builder = Builder::new();
    let orders = |topic: &str| builder.stream::<String, Order>(topic);
    let customers = || builder.table::<String, Customer>("customers");
    match workload {
        Workload::Filter => orders("orders")
            .filter(|_, order| order.amount > 5000)
            .map_values(
                |_,
                 Order {
                     order_id, amount, ..
                 }| Sale { order_id, amount },
            )
            .to(output),
        Workload::Aggregate => orders("orders")
            .group_by_key()
            .aggregate(Totals::default, |_, order, sum| sum.add(1, order.amount))
            .to_stream()
            .to(output),
        Workload::Window => per_minute(&orders("orders"), DAY).to(output),
        Workload::Backfill => per_minute(&orders("orders"), Duration::from_secs(5)).to(output),
        Workload::Session => orders("orders-by-id")
            .map(|_, order| (order.customer_id, order.amount))
            .group_by_key()
            .windowed_by(SessionWindows::new(HALF_MINUTE, DAY))
            .aggregate(
                Totals::default,
                |_, &amount, sum| sum.add(1, amount),
                |_, sum, other| sum.add(other.orders, other.revenue),
            )
            .to_stream()
            .map(|key, sum| {
                (
                    format!("{}@{}-{}", key.key, key.window.start, key.window.end),
                    sum,
                )
            })
            .to(output),
        Workload::Enrich => orders("orders")
            .join_table(&customers(), |_, order, customer| enrich(&order, customer))
            .to(output),
        Workload::Reconcile => orders("orders-by-id")
            .join(
                &builder.stream::<String, Payment>("payments"),
                JoinWindows::new(HALF_MINUTE, HALF_MINUTE),
                |_, order, payment| Settled {
                    amount: order.amount,
                    paid: payment.paid,
                },
            )
            .to(output),
        Workload::ForeignKey => builder
            .table::<String, Order>("orders-by-id")
            .join_foreign(
                &customers(),
                |_, order| Some(order.customer_id.clone()),
                |_, order, customer| enrich(order, customer),
            )
            .to_stream()
            .to(output),
    }
    builder.build()
}

pub(super) fn run(contestant: &Contestant) -> Result<(), BoxError> {
    let mut settings = Settings::new(&contestant.application_id);
    for (key, value) in contestant.settings()? {
        settings = settings.set(key, value)?;
    }
    let topology = topology(contestant.workload, &contestant.output)?;
    let application = contestant.runtime()?.start(&topology, settings)?;
    loop {
        application.check()?;
        std::thread::sleep(Duration::from_millis(200));
    }
}
