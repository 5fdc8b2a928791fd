//! A long run with windows, joins, inserts and clients that come and go.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use clap::Args;

use super::process::{Result, Server, every};

/// Topics keep a minute and are compacted as often, so that the level is reached within the run.
const FLAGS: [&str; 5] = [
    "--memory=64MiB",
    "--set=topic.retention.ms=60000",
    "--set=topic.segment.ms=20000",
    "--set=topic.max.compaction.lag.ms=60000",
    "--set=topic.delete.retention.ms=60000",
];
const QUERIES: &str = "
    CREATE STREAM orders (id BIGINT KEY, customer BIGINT, amount BIGINT) WITH (PARTITIONS=4);
    CREATE STREAM payments (id BIGINT KEY, paid BIGINT) WITH (PARTITIONS=4);
    CREATE TABLE customers (id BIGINT PRIMARY KEY, tier BIGINT) WITH (PARTITIONS=4);
    CREATE STREAM enriched AS SELECT customer, amount, tier
      FROM orders o LEFT JOIN customers c ON o.customer = c.id;
    CREATE STREAM unpaid AS SELECT o.id, amount
      FROM orders o LEFT JOIN payments p WITHIN 5 SECONDS GRACE PERIOD 5 SECONDS ON o.id = p.id WHERE paid IS NULL;
    CREATE TABLE totals AS SELECT customer, COUNT(*) AS n FROM orders GROUP BY customer;
    CREATE TABLE tiers AS SELECT tier, COUNT(*) AS n FROM customers GROUP BY tier;
    CREATE TABLE recent AS SELECT customer, SUM(amount) AS amount FROM enriched
      WINDOW HOPPING (SIZE 20 SECONDS, ADVANCE BY 10 SECONDS, RETENTION 1 MINUTE, GRACE PERIOD 5 SECONDS) GROUP BY customer;
    CREATE TABLE visits AS SELECT customer, COUNT(*) AS n FROM orders
      WINDOW SESSION (5 SECONDS, RETENTION 1 MINUTE, GRACE PERIOD 5 SECONDS) GROUP BY customer EMIT FINAL;";
/// Each client reads a few rows of one of these, and hangs up.
const VISITS: [&str; 6] = [
    "SELECT * FROM totals WHERE customer = 7;",
    "SELECT * FROM enriched WHERE amount > 10 EMIT CHANGES;",
    "SELECT * FROM recent;",
    "SELECT tier, COUNT(*) FROM enriched GROUP BY tier EMIT CHANGES;",
    "SELECT * FROM orders;",
    "SELECT * FROM orders o JOIN payments p WITHIN 5 SECONDS ON o.id = p.id EMIT CHANGES;",
];
const CUSTOMERS: u64 = 20_000;
const BATCH_PERIOD: Duration = Duration::from_millis(100);
const SAMPLE_PERIOD: Duration = Duration::from_secs(5);
const MEASURES: [&str; 4] = ["resident MiB", "disk MiB", "threads", "open files"];
/// How far the last third's mean may lie above the middle third's.
const MOST_GROWTH: f64 = 1.1;

#[derive(Args)]
pub(crate) struct Soak {
    /// The path of `millbeck`
    binary: PathBuf,
    /// How long to run
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u16).range(1..))]
    minutes: u16,
    /// Orders a second
    #[arg(long, default_value_t = 2000)]
    rate: u32,
}

struct Run {
    server: Server,
    orders: AtomicU64,
    has_writer: AtomicBool,
    has_visitors: AtomicBool,
}

impl Soak {
    pub(crate) fn run(&self) -> Result<()> {
        let run = Run {
            server: Server::start(&self.binary, &FLAGS)?,
            orders: AtomicU64::new(0),
            has_writer: AtomicBool::new(true),
            has_visitors: AtomicBool::new(true),
        };
        run.server.run(QUERIES)?;
        let (run, mut samples) = (Arc::new(run), Vec::new());
        let (writing, visiting) = (Arc::clone(&run), Arc::clone(&run));
        let batch_rows = u64::from(self.rate) / 10;
        let writer = std::thread::spawn(move || writing.write(batch_rows));
        let visitor = std::thread::spawn(move || visiting.visit());
        let has_failed = || writer.is_finished() || visitor.is_finished();
        run.sample(self.minutes.into(), &mut samples, has_failed)?;

        // The visitor may be waiting for rows, so it ends first, unless none will come.
        run.has_visitors.store(false, Relaxed);
        if !writer.is_finished() {
            visitor.join().or(Err("the visitor panicked"))??;
        }
        run.has_writer.store(false, Relaxed);
        writer.join().or(Err("the writer panicked"))??;
        run.check_totals()?;
        check_levels(&samples)
    }
}

impl Run {
    fn write(&self, batch_rows: u64) -> Result<()> {
        every(BATCH_PERIOD, || {
            let first = self.orders.fetch_add(batch_rows, Relaxed);
            let insert = |target, row: fn(u64, u64) -> String, one_in: usize| {
                let ids = (first..first + batch_rows).step_by(one_in);
                let customer = |id: u64| (id.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % CUSTOMERS;
                let rows: String = ids.map(|id| row(id, customer(id)) + "\n").collect();
                self.server.insert(target, &rows)
            };
            insert(
                "customers",
                |id, customer| format!(r#"{{"id":{customer},"tier":{}}}"#, id % 7),
                10,
            )?;
            insert(
                "orders",
                |id, customer| {
                    format!(
                        r#"{{"id":{id},"customer":{customer},"amount":{}}}"#,
                        id % 1000
                    )
                },
                1,
            )?;
            insert("payments", |id, _| format!(r#"{{"id":{id},"paid":1}}"#), 2)?;
            Ok(self.has_writer.load(Relaxed))
        })
    }

    fn visit(&self) -> Result<()> {
        let mut number = 0;
        every(Duration::from_millis(500), || {
            number += 1;
            let rows = self.server.query(VISITS[number % VISITS.len()])?;
            rows.take(3).try_for_each(|row| row.map(drop))?;
            if number % 20 == 0 {
                self.server.get("/metrics")?;
                self.server.run(
                    "DROP TABLE IF EXISTS passing DELETE TOPIC;
                     CREATE TABLE passing AS SELECT amount, COUNT(*) AS n FROM orders GROUP BY amount;",
                )?;
            }
            Ok(self.has_visitors.load(Relaxed))
        })
    }

    fn sample(
        &self,
        minutes: usize,
        samples: &mut Vec<[f64; 4]>,
        has_failed: impl Fn() -> bool,
    ) -> Result<()> {
        let (server, a_minute) = (&self.server, (60 / SAMPLE_PERIOD.as_secs()) as usize);
        println!("minute, {}", MEASURES.join(", "));
        every(SAMPLE_PERIOD, || {
            samples.push([
                server.resident_mib()?,
                server.disk_mib(),
                server.threads()?,
                server.open_files()?,
            ]);
            if samples.len().is_multiple_of(a_minute) {
                let minute = samples.len() / a_minute;
                println!(
                    "{minute} {:.0?}",
                    means(&samples[samples.len() - a_minute..])
                );
            }
            Ok(samples.len() < minutes * a_minute && !has_failed())
        })
    }

    fn check_totals(&self) -> Result<()> {
        let (orders, mut tries) = (self.orders.load(Relaxed), 0);
        every(Duration::from_secs(1), || {
            let rows = self.server.rows("SELECT n FROM totals;")?;
            let counted: u64 = rows.iter().filter_map(|row| row[0].as_u64()).sum();
            tries += 1;
            if counted > orders || tries > 60 {
                return Err(
                    format!("{orders} orders were acknowledged, and {counted} counted").into(),
                );
            }
            Ok(counted < orders)
        })?;
        println!("{orders} orders were acknowledged, and each was counted once");
        Ok(())
    }
}

fn means(samples: &[[f64; 4]]) -> [f64; 4] {
    std::array::from_fn(|at| samples.iter().map(|it| it[at]).sum::<f64>() / samples.len() as f64)
}

fn check_levels(samples: &[[f64; 4]]) -> Result<()> {
    let third = samples.len() / 3;
    let (middle, last) = (
        means(&samples[third..2 * third]),
        means(&samples[2 * third..]),
    );
    let mut growing = Vec::new();
    for ((name, middle), last) in MEASURES.into_iter().zip(middle).zip(last) {
        println!("{name}: {middle:.1} in the middle third, {last:.1} in the last");
        growing.extend((last > middle * MOST_GROWTH).then_some(name));
    }
    match growing[..] {
        [] => Ok(()),
        _ => Err(format!("still growing: {}", growing.join(", ")).into()),
    }
}
