//! Runs the queries of `examples/nexmark`, and checks each against a batch recomputation.

mod batch;
mod events;

use std::cell::RefCell;
use std::io;
use std::num::NonZero;
use std::rc::Rc;
use std::time::Duration;

use millbeck::BoxError;
use millbeck_formats::{Field, Value};
use millbeck_sql::{Engine, EngineOptions, Listener, RowSink};

use self::events::Events;
use crate::usage::process_cpu;

macro_rules! example {
    ($name:expr) => {
        include_str!(concat!("../../../../examples/nexmark/", $name, ".sql"))
    };
}

macro_rules! queries {
    ($($number:literal)*) => { [$(example!(concat!("q", $number))),*] };
}

const SOURCES: &str = example!("sources");
const QUERIES: [&str; 23] = queries!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22);

/// Half a minute before a midnight in 2024, so that the events fall on two days.
const START_MS: u64 = 1_704_153_570_000;

#[derive(clap::Args)]
pub(crate) struct Nexmark {
    /// The queries' numbers [default: all]
    #[arg(value_parser = clap::value_parser!(u8).range(..QUERIES.len() as i64))]
    queries: Vec<u8>,
    /// Events, of which 92% are bids. All are held in memory, for the check
    #[arg(long, default_value = "1000000")]
    events: NonZero<usize>,
    /// Events in a second of event time. With fewer, auctions could last longer than the queries allow
    #[arg(long, default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    rate: u32,
    /// Worker threads
    #[arg(long, default_value = "1")]
    threads: NonZero<usize>,
    /// The memory budget, in MiB
    #[arg(long, default_value_t = 512)]
    memory_mib: u16,
}

impl Nexmark {
    pub(crate) fn run(&self) -> Result<(), BoxError> {
        let events = Events::generate(self.events.get(), self.rate as usize, START_MS);
        let chosen = (0..QUERIES.len())
            .filter(|query| self.queries.is_empty() || self.queries.contains(&(*query as u8)));
        println!(
            "{:<5} {:>9} {:>8} {:>14} {:>9}",
            "query", "events", "cpu", "per cpu second", "rows"
        );
        for query in chosen {
            // A named directory, because commits to a temporary runtime are not synced.
            let (directory, mut options) = (tempfile::tempdir()?, EngineOptions::default());
            options.data_directory = Some(directory.path().to_owned());
            options.threads = Some(self.threads);
            options.memory_bytes = Some(usize::from(self.memory_mib) << 20);
            let (cpu, rows) = measure(query, &events, options)?;
            let (count, cpu) = (self.events, cpu.as_secs_f64());
            let rate = count.get() as f64 / cpu;
            println!("q{query:<4} {count:>9} {cpu:>8.2} {rate:>14.0} {rows:>9}");
        }
        Ok(())
    }
}

/// The CPU time that a query takes over the events, and how many rows it ends with, if they are right.
fn measure(
    query: usize,
    events: &Events,
    mut options: EngineOptions,
) -> Result<(Duration, usize), BoxError> {
    options.closes_windows = true;
    let mut engine = Engine::open(&options)?;
    events.load(engine.runtime().log(), QUERIES[query])?;
    let mut execute = |sql: &str| -> Result<Vec<String>, BoxError> {
        let mut rows = Rows::default();
        let outcome = engine.execute(sql, &mut rows);
        outcome.map_err(|errors| errors[0].render(sql, None, false))?;
        Ok(rows.0.take())
    };
    execute(SOURCES)?;
    let before = process_cpu()?;
    execute(QUERIES[query])?;
    let cpu = process_cpu()? - before;

    // A paused query's table is read from its topic, so it is the output that is checked, and not a store.
    let mut found = execute(&format!("PAUSE ALL; {}", result_of(query)))?;
    let mut expected = batch::answer(query, events);
    found.sort_unstable();
    expected.sort_unstable();
    let mut places = 0..found.len().max(expected.len());
    match places.find(|place| found.get(*place) != expected.get(*place)) {
        None => Ok((cpu, found.len())),
        Some(place) => Err(format!(
            "q{query} has {} rows, of {} that are right. In order, it has {:?} where {:?} belongs",
            found.len(),
            expected.len(),
            found.get(place),
            expected.get(place)
        )
        .into()),
    }
}

/// The pull query for as much of a result as the events decide.
fn result_of(query: usize) -> String {
    match query {
        // Rows that tie may be numbered in any order.
        5 => "SELECT since, auction, bids FROM q5".to_owned(),
        7 => "SELECT auction, bidder, price, date_time, extra FROM q7".to_owned(),
        // The wall clock decides which window a bid is in, but it must be in one, and that of today.
        12 => "SELECT bidder, SUM(bids) FROM q12
               WHERE WINDOWSTART % 10000 = 0 AND WINDOWEND = WINDOWSTART + 10000
                 AND UNIX_TIMESTAMP() - WINDOWSTART BETWEEN 0 AND 86400000
               GROUP BY bidder"
            .to_owned(),
        _ => format!("SELECT * FROM q{query}"),
    }
}

/// A result's rows, written as the recomputation writes them.
#[derive(Clone, Default)]
struct Rows(Rc<RefCell<Vec<String>>>);

impl Listener for Rows {
    fn open_result(&mut self, _: &[Field]) -> io::Result<Box<dyn RowSink>> {
        Ok(Box::new(self.clone()))
    }
}

impl RowSink for Rows {
    fn row(&mut self, values: &[Value]) -> io::Result<()> {
        let texts = values.iter().map(|value| match value {
            Value::Int(number) => number.to_string(),
            Value::BigInt(number) | Value::Timestamp(number) => number.to_string(),
            Value::Double(number) => number.to_string(),
            Value::Decimal(number) => number.to_string(),
            Value::String(text) => text.to_string(),
            other => format!("{other:?}"),
        });
        self.0
            .borrow_mut()
            .push(texts.collect::<Vec<_>>().join("|"));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(query: usize, events: &Events) -> Option<String> {
        match measure(query, events, EngineOptions::default()) {
            Ok((_, 0)) => Some(format!("q{query} has no rows to compare")),
            outcome => outcome.err().map(|error| error.to_string()),
        }
    }

    #[test]
    fn every_query_gives_the_batch_answer() {
        // These span 50 seconds, so there are several windows of each kind.
        let events = Events::generate(2500, 50, START_MS);
        let failures: Vec<_> = (0..QUERIES.len())
            .filter_map(|query| failure(query, &events))
            .collect();
        assert!(failures.is_empty(), "{}", failures.join("\n"));
    }

    #[test]
    fn ties_are_kept_or_settled_as_each_query_asks() {
        let mut events = Events::generate(1000, 50, START_MS);
        for (number, bid) in events.bids.iter_mut().enumerate() {
            (bid.price, bid.auction) = (bid.price % 5, events.auctions[number % 7].id);
        }
        for query in [5, 7, 9, 19] {
            assert_eq!(failure(query, &events), None);
        }
    }

    #[test]
    fn q14_tells_the_times_of_day_apart() {
        let mut events = Events::generate(300, 50, START_MS);
        for (hours, bid) in (0..).zip(&mut events.bids) {
            bid.date_time += hours * 3_600_000;
        }
        assert_eq!(failure(14, &events), None);
    }
}
