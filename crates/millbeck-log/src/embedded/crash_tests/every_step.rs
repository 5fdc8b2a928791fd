//! A fault at each single thing that the log asks of its disk.
//!
//! `MILLBECK_DISK_SEEDS=N` runs N scripts, and cuts the power within every recovery too.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::script::{Run, Script};
use super::simulated_disk::{FAILURE, SimulatedDisk};
use super::workload::{Step, View, partitions, random_batch};
use crate::embedded::backup;
use crate::embedded::disk::{Directory, Disk};
use crate::embedded::inspection::Moment;
use crate::{Error, Transaction};

fn asked_seeds() -> Option<u64> {
    let seeds = std::env::var("MILLBECK_DISK_SEEDS").ok()?;
    Some(seeds.parse().expect("MILLBECK_DISK_SEEDS is a number"))
}

fn seeds() -> std::ops::Range<u64> {
    0..asked_seeds().unwrap_or(1)
}

fn directory(disk: &SimulatedDisk) -> Directory {
    Directory {
        disk: Box::new(disk.clone()),
        path: "simulated".into(),
        durable: true,
    }
}

fn recovered(disk: &SimulatedDisk) -> View {
    View::of(&Run::start(disk).unwrap().log)
}

/// What may be left of a disk: after a kill, with all that is unsynced lost, and with any part of that.
fn aftermaths(image: &SimulatedDisk, rng: &mut Rng) -> [SimulatedDisk; 3] {
    let disks = [(); 3].map(|()| image.image());
    disks[1].lose_unsynced();
    disks[2].cut_power(rng);
    disks
}

struct Cuts {
    seed: u64,
    rng: Rng,
    /// Crash points, by what the log was doing.
    points: BTreeMap<&'static str, usize>,
    recoveries: usize,
}

impl Cuts {
    fn try_each(&mut self, doing: &'static str, images: &[SimulatedDisk], allowed: &[View]) {
        for image in images {
            let point = self.points.entry(doing).or_default();
            *point += 1;
            let place = format!("seed {}, point {point} of {doing}", self.seed);
            for disk in aftermaths(image, &mut self.rng) {
                self.recover(&disk, allowed, &place);
            }
        }
    }

    fn recover(&mut self, disk: &SimulatedDisk, allowed: &[View], place: &str) {
        if disk.open_to_read("journal").is_ok() {
            let found = Moment::read(&directory(disk)).unwrap().check();
            assert!(found.damage.is_empty(), "{place}: {found:?}");
            assert_eq!(disk.changes(), 0, "a check changes nothing");
        }
        let (run, images) = disk.record(|| Run::start(disk));
        let view = View::of(&run.unwrap_or_else(|error| panic!("{place}: {error}")).log);
        assert!(
            allowed.contains(&view),
            "{place}: {view:?}, not {allowed:?}"
        );
        // What has been shown once must last.
        let shown = disk.image();
        shown.lose_unsynced();
        self.recoveries += 1;
        if asked_seeds().is_none() && !self.recoveries.is_multiple_of(25) {
            return;
        }
        assert_eq!(recovered(&shown), view, "{place}");
        for image in images {
            *self.points.entry("recovery").or_default() += 1;
            image.cut_power(&mut self.rng);
            assert!(allowed.contains(&recovered(&image)), "{place}, in recovery");
        }
    }
}

#[test]
fn a_power_cut_at_any_point_keeps_what_was_acknowledged_and_all_or_none_of_the_rest() {
    let mut points = BTreeMap::new();
    for seed in seeds() {
        let mut rng = Rng::with_seed(seed);
        let (Script { steps, views }, disk) = (Script::random(&mut rng), SimulatedDisk::default());
        let mut cuts = Cuts {
            seed,
            rng,
            points,
            recoveries: 0,
        };
        let (run, images) = disk.record(|| Run::start(&disk).unwrap());
        cuts.try_each("creation", &images, &views[..1]);
        for (step, views) in steps.iter().zip(views.windows(2)) {
            let doing = match step {
                Step::Commit { .. } => "commits",
                Step::Clean => "cleaning",
                Step::CreateTopic(_) | Step::DeleteTopic(_) => "topics",
            };
            cuts.try_each(doing, &disk.record(|| run.take(step).unwrap()).1, views);
            cuts.try_each(doing, &[disk.image()], &views[1..]);
        }
        let ((), images) = disk.record(|| drop(run));
        cuts.try_each("closing", &images, &views[steps.len()..]);
        points = cuts.points;
    }
    println!("crash points: {points:?}");
}

fn write_everywhere(run: &Run) -> crate::Result<()> {
    let rng = &mut Rng::with_seed(0);
    let batches = partitions(&run.log).into_iter();
    let transaction = Transaction {
        batches: batches.map(|name| (name, random_batch(rng))).collect(),
        ..Transaction::default()
    };
    run.member.commit(transaction).wait().map(drop)
}

/// Takes steps until one fails. Returns the views that a restart may find.
fn run_until_failure<'a>(disk: &SimulatedDisk, script: &'a Script) -> &'a [View] {
    let explained = |error: &Error| {
        let message = error.to_string();
        assert!(
            message.contains("simulated") && message.ends_with(FAILURE),
            "{message}"
        );
    };
    let Ok(run) = Run::start(disk).inspect_err(explained) else {
        return &script.views[..1];
    };
    for (step, views) in script.steps.iter().zip(script.views.windows(2)) {
        if run.take(step).inspect_err(explained).is_ok() {
            continue;
        }
        // A pass of cleaning that cannot write its own files leaves the log as it was.
        if !matches!(step, Step::Clean) {
            assert_eq!(View::of(&run.log), views[0], "a failed step is visible");
            assert!(matches!(write_everywhere(&run), Err(Error::Poisoned(_))));
        }
        return views;
    }
    &script.views[script.steps.len()..]
}

#[test]
fn a_failed_write_or_sync_at_any_point_is_an_error_and_a_restart_mends_it() {
    let mut points = 0;
    for seed in seeds() {
        let rng = &mut Rng::with_seed(seed);
        let (script, sound) = (Script::random(rng), SimulatedDisk::default());
        run_until_failure(&sound, &script);
        for point in 0..sound.changes() {
            let disk = SimulatedDisk::default();
            disk.fail_once_after(point);
            let allowed = run_until_failure(&disk, &script);
            let run = Run::start(&disk).unwrap();
            let place = format!("seed {seed}, point {point}");
            assert!(allowed.contains(&View::of(&run.log)), "{place}");
            // Pages that a failed sync gave up are still in the cache, until the power goes.
            write_everywhere(&run).unwrap();
            let image = disk.image();
            image.cut_power(rng);
            assert_eq!(recovered(&image), View::of(&run.log), "{place}");
        }
        points += sound.changes();
    }
    println!("failure points: {points}");
}

#[test]
fn a_backup_that_loses_power_is_whole_or_refuses_to_open() {
    let mut points = 0;
    for seed in seeds() {
        let rng = &mut Rng::with_seed(seed);
        let (script, [disk, copy]) = (Script::random(rng), <[SimulatedDisk; 2]>::default());
        let run = Run::start(&disk).unwrap();
        script.steps.iter().for_each(|step| run.take(step).unwrap());
        let (source, expected) = (directory(&disk), script.views.last().unwrap());
        let moment = Moment::read(&source).unwrap();
        let (_, images) = copy.record(|| backup::copy(&moment, &directory(&copy)).unwrap());
        points += images.len();
        for left in images.iter().flat_map(|image| aftermaths(image, rng)) {
            let is_empty = left.list().unwrap().is_empty();
            match Run::start(&left) {
                Ok(run) => assert!(is_empty || View::of(&run.log) == *expected, "seed {seed}"),
                Err(error) => assert!(matches!(error, Error::Corrupt { .. }), "{error}"),
            }
        }
        copy.lose_unsynced();
        assert_eq!(recovered(&copy), *expected);
    }
    println!("crash points of backups: {points}");
}
