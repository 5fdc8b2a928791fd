//! A whole service in one process: a ledger on the embedded log, with no broker.
//!
//! A processor keeps each account's balance, a punctuator sends statements once a day of event time,
//! and a query reads the balances. Each run adds a day's payments and goes on where the last stopped:
//!
//! ```text
//! cargo run --example service -- /tmp/ledger
//! ```

use std::path::Path;
use std::time::Duration;

use millbeck::log::TopicSpec;
use millbeck::{
    BoxError, Builder, Consumer, KeyValueStore, Processor, ProcessorContext, Producer, Record,
    Runtime, RuntimeOptions, Schedule, StoreOptions, Topic,
};

const DAY_MS: i64 = 86_400_000;

struct Ledger {
    balances: KeyValueStore<String, i64>,
}

type Context<'a> = ProcessorContext<'a, String, i64>;

impl Processor<String, i64> for Ledger {
    type Key = String;
    type Value = i64;

    fn init(&mut self, context: &mut Context) -> Result<(), BoxError> {
        let daily = Schedule::stream_time(Duration::from_millis(DAY_MS.unsigned_abs()));
        Ok(context.schedule("statements", daily.starting_at(DAY_MS))?)
    }

    fn process(&mut self, payment: Record<String, i64>, _: &mut Context) -> Result<(), BoxError> {
        let add = |balance: &mut Option<i64>| *balance.get_or_insert(0) += payment.value;
        Ok(self.balances.update(&payment.key, add)?)
    }

    fn punctuate(&mut self, _: &str, time: i64, context: &mut Context) -> Result<(), BoxError> {
        for row in self.balances.scan() {
            let row = row?;
            context.forward(Record::new(row.key, row.value, time));
        }
        Ok(())
    }
}

/// Accounts with their amounts.
type Amounts = Vec<(String, i64)>;

/// Takes a day's payments. Returns the balances, and all statements that have ever been sent.
fn run_a_day(directory: &Path) -> millbeck::Result<(Amounts, Amounts)> {
    let (payments, statements) = (Topic::new("payments"), Topic::new("statements"));
    let builder = Builder::new();
    let balances = builder.key_value_store("balances", StoreOptions::default());
    builder
        .stream(&payments)
        .process(&balances, |balances| Ledger { balances })
        .to(&statements);
    let balances = balances.queryable();

    let runtime = Runtime::open(directory, &RuntimeOptions::default())?;
    for topic in [payments.name(), statements.name()] {
        if runtime.log().topic(topic)?.is_none() {
            runtime.log().create_topic(topic, &TopicSpec::new(1))?;
        }
    }
    let application = runtime.start(&builder.build()?, "ledger")?;
    runtime.settle()?;

    // A row has the time of its last payment, so the store knows which day it is.
    let last_paid = application.store(&balances).get(&"ada".to_owned())?;
    let today_ms = last_paid.map_or(0, |row| row.timestamp + DAY_MS);
    let mut producer = Producer::new(runtime.log(), "tills")?;
    for (account, cents) in [("ada", 500), ("bob", 120), ("ada", -200)] {
        producer.send(&payments, &Record::new(account.to_owned(), cents, today_ms))?;
    }
    producer.commit()?;
    runtime.settle()?;

    let amount = |row: Record<String, i64>| (row.key, row.value);
    let rows = application.store(&balances).range(..)?;
    let balances = rows.map(|row| row.map(amount)).collect::<Result<_, _>>()?;
    let (mut consumer, mut sent) = (Consumer::new(runtime.log(), &statements)?, Vec::new());
    while let Some(statement) = consumer.poll()? {
        sent.push(amount(statement));
    }
    application.close()?;
    Ok((balances, sent))
}

fn main() -> Result<(), BoxError> {
    let temporary = tempfile::tempdir()?;
    let directory = std::env::args_os().nth(1);
    let (balances, statements) = run_a_day(directory.as_ref().map_or(temporary.path(), Path::new))?;
    println!("balances: {balances:?}\nstatements so far: {statements:?}");
    Ok(())
}

#[test]
fn a_restart_keeps_the_balances_and_repeats_no_statement() -> Result<(), BoxError> {
    let directory = tempfile::tempdir()?;
    let amounts = |ada, bob| vec![("ada".to_owned(), ada), ("bob".to_owned(), bob)];
    assert_eq!(
        run_a_day(directory.path())?,
        (amounts(300, 120), Vec::new())
    );
    // A day's first payment is what moves stream time, so the statement includes it.
    assert_eq!(
        run_a_day(directory.path())?,
        (amounts(600, 240), amounts(800, 120))
    );
    let statements = [amounts(800, 120), amounts(1100, 240)].concat();
    assert_eq!(
        run_a_day(directory.path())?,
        (amounts(900, 360), statements)
    );
    Ok(())
}
