//! Inserts against `COPY`, lookups under load, and the cost of idle queries.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use clap::Args;

use super::process::{Result, Server, every};
use crate::orders::{self, Customers};

const ORDERS: &str = "CREATE STREAM orders (customer_id STRING KEY, order_id BIGINT, product_id STRING, \
    amount BIGINT, region STRING, note STRING) WITH (PARTITIONS=4);";
const TOTALS: &str = "SELECT customer_id, COUNT(*) AS orders, SUM(amount) AS revenue FROM orders GROUP BY customer_id";
const ROWS: i32 = 1_000_000;
const RUNS: usize = 3;
/// With [`BATCH_PERIOD`], 50,000 rows a second.
const BATCH_ROWS: usize = 1000;
const BATCH_PERIOD: Duration = Duration::from_millis(20);
const IDLE_QUERIES: usize = 200;
/// Long enough to have a checkpoint and some rounds of the log's cleaner in it.
const IDLE_TIME: Duration = Duration::from_secs(45);

#[derive(Args)]
pub(crate) struct Figures {
    /// The path of `millbeck`
    binary: PathBuf,
}

impl Figures {
    pub(crate) fn run(&self) -> Result<()> {
        let orders = orders::generate(ROWS, Customers::Returning);
        let lines: Vec<String> = orders.map(|order| order.to_json() + "\n").collect();
        self.inserts(&lines.concat())?;
        self.lookups(&lines)?;
        self.idle(&lines[..BATCH_ROWS].concat())
    }

    fn inserts(&self, rows: &str) -> Result<()> {
        let (mut copied, mut inserted) = (Vec::new(), Vec::new());
        for _ in 0..RUNS {
            copied.push(self.copy(rows)?);
            let server = Server::start(&self.binary, &[])?;
            server.run(ORDERS)?;
            let start = Instant::now();
            server.insert("orders", rows)?;
            inserted.push(start.elapsed());
        }
        let [copied, inserted] = [copied, inserted].map(|mut times| {
            times.sort();
            f64::from(ROWS) / times[RUNS / 2].as_secs_f64()
        });
        let ratio = inserted / copied;
        println!(
            "rows a second: COPY {copied:.0}, /inserts-stream {inserted:.0}, ratio {ratio:.2}"
        );
        Ok(())
    }

    fn copy(&self, rows: &str) -> Result<Duration> {
        let folder = tempfile::tempdir()?;
        let file = folder.path().join("orders.jsonl");
        std::fs::write(&file, rows)?;
        // Or the log's syncs would be charged for this file too.
        std::fs::File::open(file)?.sync_all()?;
        let mut command = Command::new(self.binary.canonicalize()?);
        let script = format!("{ORDERS} COPY orders FROM 'orders.jsonl';");
        command.args(["run", "--data-dir", "data", "-e", &script]);
        let start = Instant::now();
        let output = command.current_dir(&folder).output()?;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into());
        }
        Ok(start.elapsed())
    }

    fn lookups(&self, lines: &[String]) -> Result<()> {
        let server = Server::start(&self.binary, &[])?;
        server.run(&format!("{ORDERS} CREATE TABLE totals AS {TOTALS};"))?;
        let all = lines.concat();
        server.insert("orders", &all)?;

        let mut batches = lines.chunks(BATCH_ROWS).map(<[String]>::concat);
        let mut insert_next = || batches.next().map(|rows| server.insert("orders", &rows));
        let steadily = || every(BATCH_PERIOD, || Ok(insert_next().transpose()?.is_some()));
        time_lookups(&server, "at 50,000 rows a second", steadily)?;
        let flat_out = || (0..RUNS).try_for_each(|_| server.insert("orders", &all));
        time_lookups(&server, "at as many rows as it takes", flat_out)
    }

    fn idle(&self, rows: &str) -> Result<()> {
        let server = Server::start(&self.binary, &[])?;
        server.run(ORDERS)?;
        for number in 0..IDLE_QUERIES / 2 {
            server.run(&format!(
                "CREATE TABLE t{number} AS {TOTALS};
                 CREATE STREAM s{number} AS SELECT * FROM orders WHERE amount > {number};"
            ))?;
        }
        server.insert("orders", rows)?;
        for number in 0..IDLE_QUERIES / 2 {
            let is_empty = || {
                Ok(server
                    .rows(&format!("SELECT * FROM t{number};"))?
                    .is_empty())
            };
            every(BATCH_PERIOD, is_empty)?;
        }
        // The work that those rows bring ends with their checkpoint.
        std::thread::sleep(IDLE_TIME);
        let before = server.cpu()?;
        std::thread::sleep(IDLE_TIME);
        let percent = 100.0 * (server.cpu()? - before).div_duration_f64(IDLE_TIME);
        let (resident, threads) = (server.resident_mib()?, server.threads()?);
        println!(
            "{IDLE_QUERIES} idle queries: {percent:.2}% of a core, {resident:.0} MiB, {threads} threads"
        );
        Ok(())
    }
}

/// One client looks up key after key for as long as `ingest` runs.
fn time_lookups(
    server: &Server,
    load: &str,
    ingest: impl FnOnce() -> Result<()> + Send,
) -> Result<()> {
    let mut times = Vec::new();
    std::thread::scope(|scope| {
        let ingesting = scope.spawn(ingest);
        for order in orders::generate(ROWS, Customers::Returning) {
            if ingesting.is_finished() {
                break;
            }
            let sql = format!(
                "SELECT * FROM totals WHERE customer_id = 'c{}';",
                order.customer
            );
            let start = Instant::now();
            let rows = server.rows(&sql)?;
            times.push(start.elapsed());
            if rows.len() != 1 {
                return Err(format!("{sql} gave {rows:?}").into());
            }
        }
        ingesting.join().or(Err("the writer panicked"))?
    })?;
    times.sort();
    let [median, p99, longest] =
        [50, 99, 100].map(|percent| times[(times.len() - 1) * percent / 100]);
    println!(
        "{} lookups {load}: median {median:.2?}, 99th percentile {p99:.2?}, longest {longest:.2?}",
        times.len()
    );
    Ok(())
}
