//! A machine with a disk and a clock, and the process that runs on it, if one does.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, mpsc};

use millbeck_log::{Clock, ManualClock};
use millbeck_state::{Disk, MemoryDisk};

use super::disk::{DISK_FAILURE, SimulatedDisk};
use super::link::Link;
use super::run::Failure;
use super::world::{GROUP, Life, World};
use crate::committer::lock;
use crate::runtime::errand::Chore;
use crate::runtime::{Command, Environment, Instance, Worker};
use crate::{Error, Settings, State, Topology};

pub(super) struct Machine {
    world: Arc<Mutex<World>>,
    /// It goes with the disk.
    pub(super) process_id: u128,
    pub(super) disk: Arc<MemoryDisk>,
    settings: Settings,
    process: Option<Process>,
    /// Its threads stand still.
    pub(super) is_stalled: bool,
    /// It hears nothing from its group.
    pub(super) is_silent: bool,
    /// Its process closes all windows, and so does each that follows.
    closes_windows: bool,
}

struct Process {
    life: usize,
    environment: Arc<Environment>,
    instance: Arc<Instance>,
    workers: Vec<Worker>,
    /// Each with the tick at which it is made.
    errands: Arc<Mutex<Vec<(u64, Chore)>>>,
    is_closing: bool,
}

struct SkewedClock(ManualClock, i64);

impl Clock for SkewedClock {
    fn now_ms(&self) -> i64 {
        self.0.now_ms() + self.1
    }
}

impl Machine {
    pub(super) fn new(world: &Arc<Mutex<World>>, settings: Settings) -> Self {
        let mut machine = Self {
            world: world.clone(),
            process_id: 0,
            disk: Arc::default(),
            settings,
            process: None,
            is_stalled: false,
            is_silent: false,
            closes_windows: false,
        };
        machine.replace_disk();
        machine
    }

    pub(super) fn replace_disk(&mut self) {
        (self.disk, self.process_id) = (Arc::default(), lock(&self.world).next_number().into());
        let id = self.process_id.to_be_bytes();
        self.disk.set_note("process-id", Some(&id)).unwrap();
    }

    /// The place of its process in [`World::lives`].
    pub(super) fn life(&self) -> Option<usize> {
        self.process.as_ref().map(|process| process.life)
    }

    pub(super) fn state(&self) -> Option<State> {
        (self.process.as_ref()).map(|process| process.instance.lifecycle.state())
    }

    /// Each start has its own limits and its own number of workers.
    fn environment(&self, link: &Link, errands: &Arc<Mutex<Vec<(u64, Chore)>>>) -> Environment {
        let mut world = lock(&self.world);
        let clock = SkewedClock(world.clock.clone(), world.random.i64(-200..200));
        let disk = SimulatedDisk {
            link: link.clone(),
            contents: self.disk.clone(),
        };
        let (log, random) = (Arc::new(link.clone()), &mut world.random);
        let budget_bytes = random.choice([50 << 10, 300 << 10, 64 << 20]).unwrap();
        let mut environment = Environment::new(log, Arc::new(disk), Arc::new(clock), budget_bytes);
        environment.fetch_bytes = random.choice([1, 400, 64 << 10]).unwrap();
        environment.transaction_bytes = random.choice([200, 64 << 10, 64 << 10]).unwrap();
        let threads = vec![std::thread::current(); random.usize(1..=3)];
        environment.workers = threads.into();
        let (world, errands) = (self.world.clone(), errands.clone());
        environment.spawn = Box::new(move |chore| {
            lock(&errands).push((lock(&world).arrival(), chore));
            Ok(())
        });
        environment
    }

    pub(super) fn start(&mut self, topology: &Topology, mut life: Life) -> Result<(), Failure> {
        (life.process_id, life.is_starting) = (self.process_id, true);
        let link = {
            let mut world = lock(&self.world);
            let (id, place) = (self.process_id, world.lives.len());
            world.note("start", format_args!("#{place} as process {id}"));
            world.lives.push(life);
            Link {
                world: self.world.clone(),
                life: place,
            }
        };
        let errands = Arc::default();
        let environment = Arc::new(self.environment(&link, &errands));
        let joined = Instance::join(&environment, topology.clone(), self.settings.clone());
        lock(&self.world).lives[link.life].is_starting = false;
        let instance = match joined {
            Ok(instance) => instance,
            Err(cause) => return self.blame(link.life, &cause),
        };
        let count = environment.workers.get().map_or(0, Vec::len);
        let workers = (0..count).map(|index| Worker::new(environment.clone(), index));
        let process = self.process.insert(Process {
            life: link.life,
            environment: environment.clone(),
            instance,
            workers: workers.collect(),
            errands,
            is_closing: false,
        });
        process.tell_workers(Command::Start);
        if self.closes_windows {
            self.close_windows();
        }
        self.check()
    }

    pub(super) fn close_windows(&mut self) {
        self.closes_windows = true;
        if let Some(process) = &mut self.process {
            process.environment.closings.store(1, SeqCst);
            process.tell_workers(|_, reply| Command::Settle(Arc::default(), reply));
        }
    }

    /// Its session lasts until it times out. That of the embedded log goes with the process.
    pub(super) fn end(&mut self) {
        let Some(process) = self.process.take() else {
            return;
        };
        let mut world = lock(&self.world);
        world.note("end", format_args!("#{}", process.life));
        let doubt = world.random.bool().then_some(false);
        let life = &mut world.lives[process.life];
        // A cluster aborts a transaction whose writer never says to commit it.
        (life.is_dead, life.doubt) = (true, doubt);
        match world.is_remote {
            true => world.groups.freeze(GROUP, self.process_id, true),
            false => world.leave(self.process_id),
        }
        (self.is_stalled, self.is_silent) = (false, false);
        drop(world);
        drop(process);
    }

    /// Begins to close in good order. Its steps do the rest.
    pub(super) fn close(&mut self) -> Result<(), Failure> {
        if let Some(process) = self.process.as_mut().filter(|it| !it.is_closing) {
            process.is_closing = true;
            process.instance.roster.close();
            process.tell_workers(Command::Commit);
        }
        self.check()
    }

    /// Gives some of its threads a turn, or all while it is calm. Returns whether any had work.
    pub(super) fn step(&mut self) -> Result<bool, Failure> {
        let Some(process) = self.process.as_mut().filter(|_| !self.is_stalled) else {
            return Ok(false);
        };
        let mut worked = process.run_errands(&self.world);
        for worker in &mut process.workers {
            let is_passed_over = lock(&self.world).mishap(3);
            worked |= !is_passed_over && worker.step();
        }
        if process.is_closing && !process.workers.iter().any(Worker::is_awaited) {
            process.instance.leave();
            process.tell_workers(Command::Close);
            self.check()?;
            self.end();
        }
        self.check()?;
        Ok(worked || self.process.is_none())
    }

    /// Clears away a process that has died or stopped.
    fn check(&mut self) -> Result<(), Failure> {
        let Some(process) = &self.process else {
            return Ok(());
        };
        if let Err(cause) = process.instance.check() {
            self.blame(process.life, &cause)?;
            process.instance.leave();
        } else if !lock(&self.world).lives[process.life].is_dead {
            return Ok(());
        }
        self.end();
        Ok(())
    }

    /// Nothing but its death or its disk's may stop an instance.
    fn blame(&self, life: usize, cause: &Error) -> Result<(), Failure> {
        let cause = cause.to_string();
        match lock(&self.world).lives[life].is_dead || cause.contains(DISK_FAILURE) {
            true => Ok(()),
            false => Err(Failure::Stopped(format!("#{life}: {cause}"))),
        }
    }
}

impl Process {
    fn tell_workers(&mut self, command: fn(Arc<Instance>, mpsc::Sender<()>) -> Command) {
        for worker in &mut self.workers {
            worker.obey(command(self.instance.clone(), mpsc::channel().0));
        }
    }

    fn run_errands(&self, world: &Mutex<World>) -> bool {
        let until = {
            let world = lock(world);
            if world.is_calm { u64::MAX } else { world.tick }
        };
        let due: Vec<_> = lock(&self.errands)
            .extract_if(.., |(tick, _)| *tick <= until)
            .collect();
        let worked = !due.is_empty();
        for (_, chore) in due {
            let is_cut_off = lock(world).mishap(10);
            lock(world).lives[self.life].is_cut_off = is_cut_off;
            chore();
            lock(world).lives[self.life].is_cut_off = false;
        }
        worked
    }
}
