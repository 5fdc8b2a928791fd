//! The log on a simulated disk, with limits so small that every path is taken within a few steps.

mod every_step;
mod script;
mod simulated_disk;
mod workload;

use std::path::Path;
use std::sync::{Arc, mpsc};

use fastrand::Rng;

use self::simulated_disk::SimulatedDisk;
use self::workload::{GROUP, Step, View, random_batch};
use super::disk::Disk;
use super::{EmbeddedLog, EmbeddedOptions};
use crate::{Error, Log, ManualClock, MemoryLog, Result, TopicPartition, TopicSpec, Transaction};

fn open(disk: &SimulatedDisk, options: EmbeddedOptions) -> Result<EmbeddedLog> {
    EmbeddedLog::open_on(Box::new(disk.clone()), Path::new("simulated"), options)
}

fn tiny() -> EmbeddedOptions {
    let options = EmbeddedOptions::new().clock(Arc::new(ManualClock::new(0)));
    EmbeddedOptions {
        carry_bytes: 200,
        journal_bytes: 3000,
        compaction_keys: 5,
        ..options
    }
}

/// Opens the log, after any number of crashes on the way. A crash without a power cut is a kill.
fn recover(disk: &SimulatedDisk, rng: &mut Rng) -> EmbeddedLog {
    loop {
        if rng.bool() {
            disk.cut_power(rng);
        }
        disk.fail_after(rng.bool().then(|| rng.usize(..20)));
        match open(disk, tiny()) {
            Ok(log) => return log,
            Err(Error::Io { cause, .. }) if cause.kind() == std::io::ErrorKind::Other => {}
            Err(error) => panic!("recovery failed: {error}"),
        }
    }
}

#[test]
fn a_crash_anywhere_keeps_what_was_acknowledged_and_all_or_none_of_the_rest() {
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let (disk, model) = (SimulatedDisk::default(), MemoryLog::new());
        let model_member = model.writer(Some(GROUP)).unwrap();
        let mut in_doubt: Option<Step> = None;
        for crash in 0..15 {
            let log = recover(&disk, rng);
            let view = View::of(&log);
            if let Some(step) = in_doubt.filter(|_| view != View::of(&model)) {
                step.apply(&model, &*model_member).unwrap();
            }
            assert_eq!(view, View::of(&model), "seed {seed}, crash {crash}");

            let member = log.writer(Some(GROUP)).unwrap();
            disk.fail_after(Some(rng.usize(..120)));
            in_doubt = loop {
                let step = Step::random(&model, rng);
                let outcome = match step {
                    Step::Clean => log.clean(),
                    _ => step.apply(&log, &*member),
                };
                match outcome {
                    Ok(()) => step.apply(&model, &*model_member).unwrap(),
                    Err(Error::Poisoned(_) | Error::Io { .. }) => break Some(step),
                    Err(error) => panic!("seed {seed}: {error}"),
                }
            };
            assert_eq!(
                View::of(&log),
                View::of(&model),
                "seed {seed}: a failed step is visible"
            );
        }
    }
}

fn write_to(partitions: std::ops::Range<u32>) -> Transaction {
    let rng = &mut Rng::with_seed(1);
    let batches =
        partitions.map(|number| (TopicPartition::new("topic", number), random_batch(rng)));
    Transaction {
        batches: batches.collect(),
        ..Transaction::default()
    }
}

fn open_with_topic(disk: &SimulatedDisk, options: EmbeddedOptions) -> EmbeddedLog {
    let log = open(disk, options).unwrap();
    log.create_topic("topic", &TopicSpec::new(50)).unwrap();
    log
}

#[test]
fn small_commits_that_wait_together_share_one_sync() {
    let disk = SimulatedDisk::default();
    let log = open_with_topic(&disk, EmbeddedOptions::new());
    let members = ["a", "b", "c"].map(|group| log.writer(Some(group)).unwrap());
    let syncs = disk.syncs();

    // Queued from the committer's own thread, so that none can start before the others.
    let (sender, pending) = mpsc::channel();
    let queue = move |_: &mut _| {
        members
            .iter()
            .for_each(|member| sender.send(member.commit(write_to(0..50))).unwrap());
        Ok(())
    };
    log.committer.run(queue).unwrap();
    let first = TopicPartition::new("topic", 0);
    let ends: Vec<_> = pending
        .iter()
        .map(|mut commit| commit.wait().unwrap().ends[&first])
        .collect();

    assert_eq!(disk.syncs() - syncs, 1);
    assert_eq!(ends, [ends[0], ends[0] * 2, ends[0] * 3]);
}

#[test]
fn the_journal_stays_short() {
    let disk = SimulatedDisk::default();
    let log = open_with_topic(&disk, tiny());
    let member = log.writer(Some(GROUP)).unwrap();
    for _ in 0..500 {
        member.commit(write_to(0..1)).wait().unwrap();
    }
    assert!(disk.open("journal", false).unwrap().len().unwrap() < 4000);
}

#[test]
fn one_failed_write_ends_all_writing() {
    let disk = SimulatedDisk::default();
    let log = open_with_topic(&disk, tiny());
    disk.fail_after(Some(0));
    let failure = log
        .writer(Some("a"))
        .unwrap()
        .commit(write_to(0..1))
        .wait()
        .unwrap_err();
    assert!(
        failure.to_string().contains("cannot open simulated/"),
        "{failure}"
    );

    disk.fail_after(None);
    let later = log.writer(Some("b")).unwrap().commit(write_to(0..1)).wait();
    assert!(matches!(later, Err(Error::Poisoned(_))), "{later:?}");
    assert!(matches!(log.delete_topic("topic"), Err(Error::Poisoned(_))));
}
