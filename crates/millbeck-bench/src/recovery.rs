//! How soon a contestant is back at work after `kill -9`, with its state directory and without.

use std::path::Path;
use std::process::{Child, Command};
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::Args;
use millbeck::BoxError;
use millbeck::log::{Log, TopicPartition, TopicSpec};
use millbeck_kafka::{KafkaConfig, KafkaLog};

use crate::orders::{self, Customers, Order};

pub(crate) const ID: &str = "recovery";
const OUTPUT: &str = "recovery-output";
/// Written while it is down: enough to reach every partition.
const NEW_ORDERS: usize = 100;
const PATIENCE: Duration = Duration::from_secs(1200);

#[derive(Args)]
pub(crate) struct Recovery {
    /// A broker that has no topic `orders` yet
    #[arg(long)]
    bootstrap: String,
    /// The keys in the state
    #[arg(long, default_value_t = 2_000_000, value_parser = clap::value_parser!(i32).range(1..1 << 30))]
    pub keys: i32,
    /// The contestant, which is given the workload `aggregate`
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<String>,
}

/// Dropping it is `kill -9`.
pub(crate) struct Contestant(Child);

impl Drop for Contestant {
    fn drop(&mut self) {
        if let Err(error) = self.0.kill().and_then(|()| self.0.wait()) {
            eprintln!("cannot end the contestant: {error}");
        }
    }
}

impl Recovery {
    /// Loads an order for each key. Gives the log, and `more` orders that are yet to be written.
    pub(crate) fn load(
        &self,
        more: i32,
    ) -> Result<(Arc<dyn Log>, impl Iterator<Item = Order> + use<>), BoxError> {
        let log: Arc<dyn Log> = Arc::new(KafkaLog::connect(KafkaConfig::new(&self.bootstrap)?)?);
        let mut orders = orders::generate(self.keys + more, Customers::Distinct);
        orders::load(&log, orders.by_ref().take(self.keys as usize))?;
        log.create_topic(OUTPUT, &TopicSpec::new(orders::PARTITIONS))?;
        Ok((log, orders))
    }

    pub(crate) fn run(&self) -> Result<(), BoxError> {
        let (log, mut orders) = self.load(2 * NEW_ORDERS as i32)?;
        let (state, no_state) = (tempfile::tempdir()?, tempfile::tempdir()?);
        let first = self.catch_up(&*log, state.path())?;

        orders::append(&log, orders.by_ref().take(NEW_ORDERS))?;
        let after_kill = self.catch_up(&*log, state.path())?;

        // So that this figure has no session timeout in it.
        wait_until(|| Ok(log.member_count(ID)? == 0))?;
        orders::append(&log, orders)?;
        let from_nothing = self.catch_up(&*log, no_state.path())?;
        println!(
            r#"{{"keys":{},"first_run_seconds":{first:.2},"after_kill_seconds":{after_kill:.2},"from_nothing_seconds":{from_nothing:.2},"restored_per_second":{:.0}}}"#,
            self.keys,
            f64::from(self.keys) / from_nothing
        );
        Ok(())
    }

    /// The seconds from starting the contestant until it has committed every order. It is then killed.
    fn catch_up(&self, log: &dyn Log, state: &Path) -> Result<f64, BoxError> {
        let started = Instant::now();
        let mut contestant = self.start(state)?;
        contestant.wait_for_all(log)?;
        Ok(started.elapsed().as_secs_f64())
    }

    pub(crate) fn start(&self, state: &Path) -> Result<Contestant, BoxError> {
        let mut command = Command::new(&self.command[0]);
        command
            .args(&self.command[1..])
            .env("RACE_STATE_DIR", state);
        command.envs([
            ("RACE_BOOTSTRAP", &*self.bootstrap),
            ("RACE_WORKLOAD", "aggregate"),
            ("RACE_APPLICATION_ID", ID),
            ("RACE_OUTPUT", OUTPUT),
            ("RACE_GUARANTEE", "exactly_once_v2"),
            ("RACE_COMMIT_MS", "100"),
        ]);
        Ok(Contestant(command.spawn()?))
    }
}

impl Contestant {
    pub(crate) fn wait_for_all(&mut self, log: &dyn Log) -> Result<(), BoxError> {
        wait_until(|| {
            if let Some(status) = self.0.try_wait()? {
                return Err(format!("the contestant ended with {status}").into());
            }
            has_committed_all(log)
        })
    }
}

fn has_committed_all(log: &dyn Log) -> Result<bool, BoxError> {
    let positions = log.positions(ID)?;
    for number in 0..orders::PARTITIONS {
        let partition = TopicPartition::new(orders::TOPIC, number);
        let position = positions
            .get(&partition)
            .map_or(0, |position| position.offset);
        // The last offset is a transaction's marker.
        if position < log.offsets(&partition)?.end - 1 {
            return Ok(false);
        }
    }
    Ok(true)
}

fn wait_until(mut is_done: impl FnMut() -> Result<bool, BoxError>) -> Result<(), BoxError> {
    let began = Instant::now();
    while !is_done()? {
        if began.elapsed() > PATIENCE {
            return Err(format!("gave up after {PATIENCE:?}").into());
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(())
}
