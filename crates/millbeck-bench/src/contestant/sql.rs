//! The workloads as SQL, on the engine that `millbeck run` uses.

use millbeck::BoxError;
use millbeck_sql::{Engine, EngineOptions, Listener, Notice, Script};

use super::{Contestant, Workload};

const ORDER: &str = "order_id BIGINT, customer_id STRING, product_id STRING, amount BIGINT, region STRING, note STRING";
const TOTALS: &str = "COUNT(*) AS orders, SUM(amount) AS revenue";

pub(super) fn run(contestant: &Contestant) -> Result<(), BoxError> {
    let mut options = EngineOptions::default();
    (options.runtime, options.follows) = (Some(contestant.runtime()?), true);
    // The harness finds the query's group, and its internal topics, by this.
    options.set("ksql.service.id", &contestant.application_id)?;
    for (name, value) in contestant.settings()? {
        options.set(name, value)?;
    }
    let script = Script::new(script(contestant.workload, &contestant.output));
    let outcome = Engine::open(&options)?.run(&script, &mut Warnings);
    let errors = outcome.err().into_iter().flatten();
    let errors: Vec<String> = errors
        .map(|error| error.render(script.text(), None, false))
        .collect();
    Err(format!("the query has stopped\n{}", errors.join("\n")).into())
}

fn script(workload: Workload, output: &str) -> String {
    let by_minute = |grace| {
        format!(
            "SELECT product_id, {TOTALS} FROM orders WINDOW TUMBLING (SIZE 1 MINUTE, GRACE PERIOD {grace}) GROUP BY product_id"
        )
    };
    let (kind, query) = match workload {
        Workload::Filter => ("STREAM", "SELECT id, order_id, amount FROM orders WHERE amount > 5000".to_owned()),
        Workload::Aggregate => ("TABLE", format!("SELECT id, {TOTALS} FROM orders GROUP BY id")),
        Workload::Window => ("TABLE", by_minute("1 DAY")),
        Workload::Backfill => ("TABLE", by_minute("5 SECONDS")),
        Workload::Session => (
            "TABLE",
            format!("SELECT customer_id, {TOTALS} FROM orders_by_id WINDOW SESSION (30 SECONDS, GRACE PERIOD 1 DAY) GROUP BY customer_id"),
        ),
        Workload::Enrich => (
            "STREAM",
            "SELECT o.id, order_id, amount, tier FROM orders o JOIN customers c ON o.id = c.id".to_owned(),
        ),
        Workload::Reconcile => (
            "STREAM",
            "SELECT o.id, amount, paid FROM orders_by_id o JOIN payments p WITHIN 30 SECONDS GRACE PERIOD 30 SECONDS ON o.id = p.id".to_owned(),
        ),
        Workload::ForeignKey => (
            "TABLE",
            "SELECT o.id, order_id, amount, tier FROM latest_orders o JOIN customers c ON customer_id = c.id".to_owned(),
        ),
    };
    let output = output.replace('\'', "''");
    format!(
        "CREATE STREAM orders (id STRING KEY, {ORDER}) WITH (KAFKA_TOPIC='orders');
         CREATE STREAM orders_by_id (id STRING KEY, {ORDER}) WITH (KAFKA_TOPIC='orders-by-id');
         CREATE TABLE latest_orders (id STRING PRIMARY KEY, {ORDER}) WITH (KAFKA_TOPIC='orders-by-id');
         CREATE TABLE customers (id STRING PRIMARY KEY, name STRING, tier STRING) WITH (KAFKA_TOPIC='customers');
         CREATE STREAM payments (id STRING KEY, paid BIGINT, method STRING) WITH (KAFKA_TOPIC='payments');
         CREATE {kind} results WITH (KAFKA_TOPIC='{output}') AS {query};"
    )
}

struct Warnings;

impl Listener for Warnings {
    fn notice(&mut self, notice: Notice) {
        if let Notice::Warning(warning) = notice {
            eprintln!("{warning}");
        }
    }
}
