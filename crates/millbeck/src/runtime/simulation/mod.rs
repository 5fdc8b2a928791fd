//! The production runtime on a simulated log, clock and disk, all driven by one seed.
//!
//! A seed draws a [plan](plan): a topology, its input, and what a plain model says must come out. It
//! then draws [machines](machine) to run that, the order in which everything happens, and
//! [faults](faults). All of it is on one thread, so a seed always takes the same course.
//!
//! `MILLBECK_SEEDS` says how many seeds to run, and `MILLBECK_FIRST_SEED` where to begin.
//! `MILLBECK_TRACE=1` prints all that happens.

mod commits;
mod disk;
mod faults;
mod link;
mod machine;
mod partition;
mod plan;
mod reader;
mod run;
mod trace;
mod world;

use std::ops::Range;

use self::run::{Failure, Outcome, simulate};
use self::trace::{Counts, Trace};
use self::world::Sabotage;

const DEFAULT_SEEDS: u64 = 300;

fn setting(name: &str) -> Option<u64> {
    let value = std::env::var(name).ok()?;
    Some((value.parse()).unwrap_or_else(|_| panic!("{name} must be a number, not `{value}`")))
}

fn seeds(default_count: u64) -> Range<u64> {
    let first = setting("MILLBECK_FIRST_SEED").unwrap_or(0);
    first..first + setting("MILLBECK_SEEDS").unwrap_or(default_count)
}

#[test]
fn the_output_is_the_models_whatever_happens() {
    let (seeds, is_traced) = (seeds(DEFAULT_SEEDS), setting("MILLBECK_TRACE") == Some(1));
    let (mut counts, mut failed) = (Counts::new(), Vec::new());
    for seed in seeds.clone() {
        let Outcome { failure, trace } = simulate(seed, None, Trace::new(is_traced));
        trace.lines().iter().for_each(|line| println!("{line}"));
        trace.add_to(&mut counts);
        if let Some(failure) = failure {
            println!("seed {seed} failed: {failure}");
            failed.push(seed);
        }
    }
    for (kind, count) in &counts {
        println!("{count:>12} {kind}");
    }
    assert!(
        failed.is_empty(),
        "seeds {failed:?} failed. Replay the first with: MILLBECK_FIRST_SEED={} MILLBECK_SEEDS=1 \
         MILLBECK_TRACE=1 cargo test -p millbeck --lib whatever_happens",
        failed[0]
    );
    // Or a change in the odds could leave it testing little.
    if seeds.end - seeds.start >= DEFAULT_SEEDS {
        let all = (plan::step_names().chain(faults::names())).chain(trace::CONSEQUENCES);
        let unseen: Vec<_> = all.filter(|kind| !counts.contains_key(kind)).collect();
        assert!(unseen.is_empty(), "no seed had {unseen:?}");
    }
}

#[test]
fn a_seed_takes_the_same_course_each_time() {
    for seed in seeds(10) {
        // Another thread has other seeds for its hash tables.
        let run = move || simulate(seed, None, Trace::new(true)).trace;
        let (first, second) = (run(), std::thread::spawn(run).join().unwrap());
        let (first, second) = (first.lines(), second.lines());
        assert!(first.len() > 100, "seed {seed} left hardly a trace");
        for (first, second) in first.iter().zip(second) {
            assert_eq!(first, second, "seed {seed}");
        }
        assert_eq!(first.len(), second.len(), "seed {seed}");
    }
}

/// It must show as wrong output, and in a seed that passes without it.
fn assert_caught(sabotage: Sabotage) {
    let failure = |seed, sabotage| simulate(seed, sabotage, Trace::new(false)).failure;
    let (seed, wrong) = (0..DEFAULT_SEEDS)
        .find_map(|seed| match failure(seed, Some(sabotage)) {
            Some(wrong @ Failure::WrongOutput(_)) => Some((seed, wrong)),
            _ => None,
        })
        .unwrap_or_else(|| panic!("no seed notices {sabotage:?}"));
    println!("seed {seed} notices {sabotage:?}: {wrong}");
    assert_eq!(failure(seed, None), None, "seed {seed}");
}

#[test]
fn positions_that_land_before_their_records_are_caught() {
    assert_caught(Sabotage::PositionsFirst);
}

#[test]
fn a_commit_that_is_acknowledged_before_it_lands_is_caught() {
    assert_caught(Sabotage::EarlyAcknowledgement);
}

#[test]
fn a_zombie_that_is_not_fenced_is_caught() {
    assert_caught(Sabotage::NoFencing);
}

#[test]
fn a_checkpoint_that_claims_too_much_is_caught() {
    assert_caught(Sabotage::CheckpointAhead);
}
