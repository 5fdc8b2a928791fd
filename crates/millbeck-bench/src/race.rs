//! The whole race: each workload, by Kafka Streams and by both of our contestants, on one broker.

use std::num::NonZero;
use std::path::Path;
use std::process::{Command, Stdio};

use clap::{Args, ValueEnum};
use millbeck::BoxError;
use millbeck_brokers::Cluster;
use serde::Deserialize;

use crate::contestant::Workload;
use crate::name;

/// A broker that is slow to compile would hold back the fastest contestant most.
const BROKER_JVM: &str = "-Xmx1g -XX:+UseParallelGC";

#[derive(Args)]
pub(crate) struct Race {
    /// What to run [default: all]
    #[arg(value_enum)]
    workloads: Vec<Workload>,
    /// Input records
    #[arg(long, default_value_t = 2_000_000)]
    orders: u32,
    /// Runs of each contestant, made in turn, of which the median is printed
    #[arg(long, default_value = "3")]
    runs: NonZero<usize>,
    /// Or `at_least_once`
    #[arg(long, default_value = "exactly_once_v2")]
    guarantee: String,
}

/// What the harness prints.
#[derive(Deserialize)]
struct Run {
    input: f64,
    cpu_seconds: f64,
    warm_per_cpu_second: f64,
    peak_mib: f64,
    digest: String,
}

impl Race {
    pub(crate) fn run(&self) -> Result<(), BoxError> {
        let cluster = Cluster::builder().jvm_options(BROKER_JVM).start();
        let bootstrap = cluster.bootstrap();
        output_of(harness().args(["load", &bootstrap, &self.orders.to_string()]))?;
        println!(
            "| workload | Kafka Streams | library | ratio | SQL | ratio | their MiB | library | SQL |"
        );
        println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|");
        let workloads = match &self.workloads[..] {
            [] => Workload::value_variants(),
            chosen => chosen,
        };
        (workloads.iter()).try_for_each(|&workload| self.compare(&bootstrap, workload))
    }

    fn compare(&self, bootstrap: &str, workload: Workload) -> Result<(), BoxError> {
        let run = |workload, contestant: &Path, arguments: &[&str]| -> Result<Run, BoxError> {
            let mut command = harness();
            command.args(["run", bootstrap, &name(workload), &self.guarantee]);
            let line = output_of(command.arg(contestant).args(arguments))?;
            Ok(serde_json::from_slice(&line)?)
        };
        // On a backfill Kafka Streams drops what it should count, so its ample grace sets the standard.
        let standard = match workload {
            Workload::Backfill => Workload::Window,
            other => other,
        };
        let (script, ours) = (harness(), std::env::current_exe()?);
        let (mut theirs, mut library, mut sql) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..self.runs.get() {
            theirs.push(run(standard, script.get_program().as_ref(), &["peer"])?);
            library.push(run(workload, &ours, &["contestant", "library"])?);
            sql.push(run(workload, &ours, &["contestant", "sql"])?);
        }
        let digests =
            [&theirs, &library, &sql].map(|runs| Vec::from_iter(runs.iter().map(|it| &it.digest)));
        if digests
            .iter()
            .flatten()
            .any(|digest| **digest != theirs[0].digest)
        {
            return Err(format!("the outputs of {} differ: {digests:?}", name(workload)).into());
        }
        let their_rate = median(&theirs, |run| run.warm_per_cpu_second);
        print!("| `{}` | {their_rate:.0} |", name(workload));
        for runs in [&library, &sql] {
            let rate = median(runs, |run| run.input / run.cpu_seconds);
            print!(" {rate:.0} | {:.1} |", rate / their_rate);
        }
        let [theirs, library, sql] =
            [theirs, library, sql].map(|runs| median(&runs, |run| run.peak_mib));
        println!(" {theirs} | {library} | {sql} |");
        Ok(())
    }
}

fn harness() -> Command {
    Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tools/race/race"))
}

fn output_of(command: &mut Command) -> Result<Vec<u8>, BoxError> {
    let output = command.stderr(Stdio::inherit()).output()?;
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(format!("{command:?} ended with {}", output.status).into()),
    }
}

fn median(runs: &[Run], figure: fn(&Run) -> f64) -> f64 {
    let mut figures: Vec<f64> = runs.iter().map(figure).collect();
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}
