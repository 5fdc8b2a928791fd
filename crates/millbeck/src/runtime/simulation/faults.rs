//! What is done to the machines, and how it is put right.

use millbeck_state::{Disk, remove_store};

use super::run::{Failure, Run};
use super::world::{DELETE_RETENTION_MS, Doom, GROUP, Life};
use crate::committer::lock;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fault {
    Crash,
    Doomed(Doom),
    Close,
    LostDisk,
    LostStore,
    /// Checkpoints and cleanups fall due.
    ClockJump,
    Doubt,
    Expulsion,
    /// It goes on working, and does not learn that it has been expelled.
    Zombie,
    /// Its threads stop, and later go on from where they were.
    Stall,
    Rebalance,
    /// Nobody reaches the cluster for so long that it drops its tombstones.
    LongOutage,
}

/// Each with its name, and whether it needs a cluster.
const FAULTS: [(Fault, &str, bool); 14] = [
    (Fault::Crash, "fault: crash", false),
    (
        Fault::Doomed(Doom::CrashInCall),
        "fault: crash in a call",
        false,
    ),
    (
        Fault::Doomed(Doom::CrashInDiskWrite),
        "fault: crash in a disk write",
        false,
    ),
    (
        Fault::Doomed(Doom::DiskFailure),
        "fault: disk failure",
        false,
    ),
    (Fault::Close, "fault: close", false),
    (Fault::LostDisk, "fault: lost disk", false),
    (Fault::LostStore, "fault: lost store", false),
    (Fault::ClockJump, "fault: clock jump", false),
    (Fault::Doubt, "fault: commit in doubt", true),
    (Fault::Expulsion, "fault: expulsion", true),
    (Fault::Zombie, "fault: zombie", true),
    (Fault::Stall, "fault: stall", true),
    (Fault::Rebalance, "fault: rebalance", true),
    (Fault::LongOutage, "fault: long outage", true),
];

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    FAULTS.into_iter().map(|(_, name, _)| name)
}

/// A run has only some kinds, so that in some runs nothing cuts a rare course short.
pub(super) fn draw(random: &mut fastrand::Rng, is_remote: bool) -> Vec<(Fault, &'static str)> {
    let possible = (FAULTS.into_iter()).filter(|&(.., needs_cluster)| is_remote || !needs_cluster);
    let drawn = possible.filter(|_| random.u32(0..3) > 0);
    drawn.map(|(fault, name, _)| (fault, name)).collect()
}

impl Run {
    pub(super) fn disturb(&mut self) -> Result<(), Failure> {
        let (random, index) = (
            &mut self.random.fork(),
            self.random.usize(..self.machines.len()),
        );
        let machine = &mut self.machines[index];
        let (Some(&(fault, name)), Some(life)) = (random.choice(&self.faults), machine.life())
        else {
            return Ok(());
        };
        let (world, id) = (|| lock(&self.world), machine.process_id);
        world().note(name, format_args!("#{life}"));
        match fault {
            Fault::Crash => machine.end(),
            Fault::Doomed(doom) => {
                let most_calls = if doom == Doom::CrashInCall { 40 } else { 6 };
                world().lives[life].doom = Some((doom, random.u32(1..=most_calls)));
            }
            Fault::Close => machine.close()?,
            Fault::LostDisk => {
                machine.end();
                machine.replace_disk();
            }
            Fault::LostStore => {
                machine.end();
                if let Some(tree) = random.choice(machine.disk.tree_names().unwrap()) {
                    remove_store(&*machine.disk, tree.split('.').next().unwrap()).unwrap();
                }
            }
            Fault::ClockJump => world().clock.advance(random.i64(30_000..700_000)),
            Fault::Doubt => world().lives[life].doubt = Some(random.bool()),
            Fault::Expulsion => world().groups.expire(GROUP, id),
            Fault::Zombie | Fault::Stall => {
                machine.is_silent = true;
                machine.is_stalled |= fault == Fault::Stall;
                world().groups.freeze(GROUP, id, true);
                if fault == Fault::Zombie {
                    world().groups.expire(GROUP, id);
                }
            }
            Fault::Rebalance => world().request_rebalance(id),
            Fault::LongOutage => {
                let mut world = world();
                world.clean();
                world.clock.advance(DELETE_RETENTION_MS);
                world.clean();
                for id in world.groups.members(GROUP) {
                    world.groups.expire(GROUP, id);
                }
            }
        }
        Ok(())
    }

    /// Starts a machine that is down, with either version of the topology, or lets it go on.
    pub(super) fn mend(&mut self, index: usize) -> Result<(), Failure> {
        let machine = &mut self.machines[index];
        if machine.life().is_some() {
            if std::mem::take(&mut machine.is_silent) {
                let mut world = lock(&self.world);
                world.note("thaw", format_args!("process {}", machine.process_id));
                world.groups.freeze(GROUP, machine.process_id, false);
            }
            machine.is_stalled = false;
            return Ok(());
        }
        let is_doomed = lock(&self.world).mishap(10);
        let life = Life {
            doom: is_doomed.then(|| (Doom::CrashInCall, self.random.u32(1..100))),
            ..Life::default()
        };
        machine.start(&self.plan.versions[self.random.usize(0..2)], life)
    }

    /// Ends the sessions of the processes that are dead, or have fallen silent.
    pub(super) fn time_out_sessions(&mut self) {
        let mut world = lock(&self.world);
        for id in world.sessions.keys().copied().collect::<Vec<_>>() {
            let mut running = self.machines.iter().filter(|it| it.life().is_some());
            let owner = running.find(|machine| machine.process_id == id);
            if owner.is_none_or(|machine| machine.is_silent) {
                world.note("session timed out", format_args!("process {id}"));
                world.groups.expire(GROUP, id);
            }
            if owner.is_none() {
                world.sessions.remove(&id);
            }
        }
    }
}
