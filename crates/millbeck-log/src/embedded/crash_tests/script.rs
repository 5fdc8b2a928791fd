//! A run of steps that can be repeated exactly, with what the log must show after each.

use std::sync::Arc;

use fastrand::Rng;

use super::simulated_disk::SimulatedDisk;
use super::workload::{EXPIRING, GROUP, Step, View, partitions};
use super::{open, tiny};
use crate::embedded::EmbeddedLog;
use crate::sync::lock;
use crate::{Log, ManualClock, MemoryLog, Result, Transaction, Writer};

/// A log that is taking steps. Time passes before each round of cleaning.
pub(super) struct Run {
    pub(super) log: EmbeddedLog,
    pub(super) member: Box<dyn Writer>,
    clock: ManualClock,
}

impl Run {
    pub(super) fn start(disk: &SimulatedDisk) -> Result<Self> {
        let clock = ManualClock::new(0);
        let options = tiny().clock(Arc::new(clock.clone()));
        let log = open(disk, options.cleaning_interval(std::time::Duration::MAX))?;
        let member = log.writer(Some(GROUP))?;
        Ok(Self { log, member, clock })
    }

    /// Also waits for what the log does after it has answered.
    pub(super) fn take(&self, step: &Step) -> Result<()> {
        match step {
            Step::Clean => {
                self.clock.advance(25);
                self.log.clean()?;
            }
            _ => step.apply(&self.log, &*self.member)?,
        }
        self.log.committer.run(|_| Ok(()))
    }
}

pub(super) struct Script {
    pub(super) steps: Vec<Step>,
    /// The model's, before each step and after the last.
    pub(super) views: Vec<View>,
}

impl Script {
    /// It goes on until segments have rolled, expired and been compacted.
    pub(super) fn random(rng: &mut Rng) -> Self {
        let (run, model) = (
            Run::start(&SimulatedDisk::default()).unwrap(),
            MemoryLog::new(),
        );
        let member = model.writer(Some(GROUP)).unwrap();
        let (mut steps, mut views) = (Vec::new(), vec![View::of(&model)]);
        let mut has_seen = [false; 3];
        while steps.len() < 20 || has_seen.contains(&false) {
            let step = Step::random(&model, rng);
            run.take(&step).unwrap();
            step.apply(&model, &*member).unwrap();
            if matches!(step, Step::Clean) {
                has_seen[0] |= follow_retention(&run.log, &model, &*member);
            }
            for (_, _, partition) in lock(&run.log.shared.ledger).written_partitions() {
                has_seen[1] |= partition.stored.list.len() > 1;
                has_seen[2] |= partition.stored.compacted.end > 0;
            }
            steps.push(step);
            views.push(View::of(&model));
        }
        Self { steps, views }
    }
}

/// The model has no retention, so it is trimmed where the log was. Returns whether anything expired.
fn follow_retention(log: &dyn Log, model: &dyn Log, member: &dyn Writer) -> bool {
    let (positions, mut transaction) = (model.positions(GROUP).unwrap(), Transaction::default());
    for partition in partitions(model) {
        let start = log.offsets(&partition).unwrap().start;
        if start != model.offsets(&partition).unwrap().start {
            assert_eq!(&*partition.topic, EXPIRING);
            assert!(
                positions
                    .get(&partition)
                    .is_none_or(|it| it.offset >= start)
            );
            transaction.trims.push((partition, start));
        }
    }
    let has_expired = !transaction.trims.is_empty();
    member.commit(transaction).wait().unwrap();
    has_expired
}
