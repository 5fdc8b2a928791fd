//! The race: Kafka Streams and both of our contestants, in turn, on one broker.

mod chart;
mod harness;

use std::num::NonZero;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use harness::{Entrant, Run, Track, Waits};
use millbeck::BoxError;

use crate::contestant::Workload;
use crate::{median, name};

const EXACTLY_ONCE: &str = "exactly_once_v2";

#[derive(Args)]
pub(crate) struct Course {
    /// What to run [default: all]
    #[arg(value_enum)]
    workloads: Vec<Workload>,
    /// Input records
    #[arg(long, default_value_t = 2_000_000, value_parser = clap::value_parser!(u32).range(10..=100_000_000))]
    orders: u32,
    /// Runs of each contestant, made in turn, of which the median is printed
    #[arg(long, default_value = "3")]
    runs: NonZero<usize>,
}

#[derive(Args)]
pub(crate) struct Race {
    #[command(flatten)]
    course: Course,
    /// Or `at_least_once`
    #[arg(long, default_value = EXACTLY_ONCE)]
    guarantee: String,
    /// Draw the ratios in this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct Latency {
    /// Runs of each contestant, made in turn, of which the median is printed
    #[arg(long, default_value = "3")]
    runs: NonZero<usize>,
}

/// Each entrant's results, from rounds in which each has one turn.
fn in_turn<T, const N: usize>(
    entrants: [Entrant; N],
    rounds: NonZero<usize>,
    run: impl Fn(Entrant) -> Result<T, BoxError>,
) -> Result<[Vec<T>; N], BoxError> {
    let mut results = entrants.map(|_| Vec::new());
    for _ in 0..rounds.get() {
        for (results, entrant) in results.iter_mut().zip(entrants) {
            results.push(run(entrant)?);
        }
    }
    Ok(results)
}

fn check_digests(workload: Workload, runs: &[Vec<Run>]) -> Result<(), BoxError> {
    let digests = Vec::from_iter(runs.iter().flatten().map(|run| &run.digest));
    match digests.iter().all(|digest| *digest == digests[0]) {
        true => Ok(()),
        false => Err(format!("the outputs of {} differ: {digests:?}", name(workload)).into()),
    }
}

impl Course {
    fn workloads(&self) -> &[Workload] {
        match &self.workloads[..] {
            [] => Workload::value_variants(),
            chosen => chosen,
        }
    }

    /// Compares our contestants with themselves, on ten times the records and keys.
    pub(crate) fn scale(&self) -> Result<(), BoxError> {
        let tracks = [
            Track::loaded(self.orders)?,
            Track::loaded(self.orders * 10)?,
        ];
        println!("| workload | door | records a CPU second | at ten times | kept | peak MiB |");
        println!("|---|---|--:|--:|--:|--:|");
        for &workload in self.workloads() {
            let run_on = |track: &Track| -> Result<_, BoxError> {
                let run = |entrant| track.run(entrant, workload, EXACTLY_ONCE);
                let runs = in_turn([Entrant::Library, Entrant::Sql], self.runs, run)?;
                check_digests(workload, &runs).map(|()| runs)
            };
            let (small, large) = (run_on(&tracks[0])?, run_on(&tracks[1])?);
            for ((door, small), large) in ["library", "SQL"].into_iter().zip(small).zip(large) {
                let peak = median(&large, |run| run.peak_mib);
                let [small, large] = [small, large].map(|runs| median(&runs, Run::per_cpu_second));
                let (workload, kept) = (name(workload), large / small);
                println!(
                    "| `{workload}` | {door} | {small:.0} | {large:.0} | {kept:.2} | {peak} |"
                );
            }
        }
        Ok(())
    }
}

impl Race {
    pub(crate) fn run(&self) -> Result<(), BoxError> {
        let (track, mut ratios) = (Track::loaded(self.course.orders)?, Vec::new());
        println!(
            "| workload | Kafka Streams | library | ratio | SQL | ratio | their MiB | library | SQL |"
        );
        println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|");
        for &workload in self.course.workloads() {
            match workload {
                Workload::Backfill => self.check_backfill(&track)?,
                _ => ratios.push((name(workload), self.compare(&track, workload)?)),
            }
        }
        if let Some(path) = &self.chart {
            std::fs::write(path, chart::draw(&ratios))?;
        }
        Ok(())
    }

    /// Prints a workload's line, and returns the library's ratio and SQL's.
    fn compare(&self, track: &Track, workload: Workload) -> Result<[f64; 2], BoxError> {
        let run = |entrant| track.run(entrant, workload, &self.guarantee);
        let runs = in_turn(Entrant::ALL, self.course.runs, run)?;
        check_digests(workload, &runs)?;
        let theirs = median(&runs[0], |run| run.warm_per_cpu_second);
        let ours = [&runs[1], &runs[2]].map(|runs| median(runs, Run::per_cpu_second));
        let rates = ours.map(|rate| format!("{rate:.0} | {:.1}", rate / theirs));
        let peaks = runs.map(|runs| median(&runs, |run| run.peak_mib).to_string());
        let (workload, rates, peaks) = (name(workload), rates.join(" | "), peaks.join(" | "));
        println!("| `{workload}` | {theirs:.0} | {rates} | {peaks} |");
        Ok(ours.map(|rate| rate / theirs))
    }

    /// On a backfill Kafka Streams drops what it should count, so its ample grace sets the standard.
    fn check_backfill(&self, track: &Track) -> Result<(), BoxError> {
        let run = |entrant| match entrant {
            Entrant::Peer => track.run(entrant, Workload::Window, &self.guarantee),
            _ => track.run(entrant, Workload::Backfill, &self.guarantee),
        };
        check_digests(
            Workload::Backfill,
            &in_turn(Entrant::ALL, NonZero::<usize>::MIN, run)?,
        )
    }
}

impl Latency {
    pub(crate) fn run(&self) -> Result<(), BoxError> {
        let track = Track::empty();
        let runs = in_turn(Entrant::ALL, self.runs, |entrant| track.time(entrant))?;
        println!("| milliseconds | Kafka Streams | library | ratio | SQL | ratio |");
        println!("|---|--:|--:|--:|--:|--:|");
        let line = |title: &str, figure: fn(&Waits) -> f64| {
            let [theirs, library, sql] = runs.each_ref().map(|runs| median(runs, figure));
            let ours = [library, sql].map(|ours| format!("{ours:.0} | {:.2}", ours / theirs));
            println!("| {title} | {theirs:.0} | {} |", ours.join(" | "));
        };
        line("input to output, median", |waits| waits.median_ms);
        line("input to output, 99th percentile", |waits| waits.p99_ms);
        line("start to first output", |waits| waits.first_output_ms);
        Ok(())
    }
}
