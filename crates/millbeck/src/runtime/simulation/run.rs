//! One seed's run: input arrives under faults, the faults cease, and the output is checked.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use millbeck_log::{TopicSpec, Transaction};

use super::commits::Queue;
use super::faults::{self, Fault};
use super::machine::Machine;
use super::plan::{Amount, Closing, Input, Plan};
use super::trace::Trace;
use super::world::{GROUP, Sabotage, World};
use crate::committer::lock;
use crate::failure::catching;
use crate::output::TopicWriter;
use crate::{Emission, Record, Settings, State, Topic};

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Failure {
    WrongOutput(String),
    /// An instance has stopped for a reason other than a fault.
    Stopped(String),
    /// The instances do not come to rest, each with its tasks, when nothing disturbs them.
    Unsettled(String),
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WrongOutput(how) => write!(out, "the output is wrong: {how}"),
            Self::Stopped(cause) => write!(out, "an instance stopped: {cause}"),
            Self::Unsettled(how) => write!(out, "it does not settle: {how}"),
        }
    }
}

pub(super) struct Outcome {
    pub(super) failure: Option<Failure>,
    pub(super) trace: Trace,
}

pub(super) struct Run {
    pub(super) random: Rng,
    pub(super) world: Arc<Mutex<World>>,
    pub(super) plan: Plan,
    pub(super) machines: Vec<Machine>,
    pub(super) faults: Vec<(Fault, &'static str)>,
    /// The mean number of ticks between two faults.
    fault_odds: u32,
    producer: Arc<Queue>,
}

pub(super) fn simulate(seed: u64, sabotage: Option<Sabotage>, trace: Trace) -> Outcome {
    let mut random = Rng::with_seed(seed);
    let world = Arc::new(Mutex::new(World::new(random.fork(), sabotage, trace)));
    let failure = catching(|| Ok(Run::new(random, &world).run().err()))
        .unwrap_or_else(|panic| Some(Failure::Stopped(panic.to_string())));
    let mut world = lock(&world);
    world.end();
    let trace = std::mem::take(&mut world.trace);
    Outcome { failure, trace }
}

fn draw_settings(random: &mut Rng) -> Settings {
    let mut millis = |choices: [u64; 3]| Duration::from_millis(random.choice(choices).unwrap());
    Settings::new(GROUP)
        .commit_interval(millis([0, 100, 1000]))
        .idle_writer_delay(millis([0, 0, 1000]))
        .max_task_idle(Some(millis([0, 0, 50])))
        .state_cleanup_delay(millis([0, 1000, 600_000]))
        .emission(
            random
                .choice([Emission::Coalesced, Emission::EveryUpdate])
                .unwrap(),
        )
        .standby_replicas(random.u32(0..3))
        .max_warmup_replicas(random.u32(1..4))
        .acceptable_recovery_lag(random.choice([0, 10, 10_000]).unwrap())
}

impl Run {
    fn new(mut random: Rng, world: &Arc<Mutex<World>>) -> Self {
        let (plan, is_remote) = (Plan::draw(random.u64(..)), lock(world).is_remote);
        let settings = plan.configure(draw_settings(&mut random));
        lock(world).note("seed", format_args!("remote: {is_remote}, {settings:?}"));
        let count = if is_remote { random.usize(2..=4) } else { 1 };
        let mut machines = Vec::new();
        for index in 0..count {
            let settings = match is_remote && random.u32(0..4) == 0 {
                true => settings.clone().instance_id(format!("static-{index}")),
                false => settings.clone(),
            };
            machines.push(Machine::new(world, settings));
        }
        Self {
            world: world.clone(),
            plan,
            machines,
            faults: faults::draw(&mut random, is_remote),
            fault_odds: random.u32(20..100),
            producer: Arc::default(),
            random,
        }
    }

    fn run(&mut self) -> Result<(), Failure> {
        self.prepare();
        self.mend(0)?;
        for round in std::mem::take(&mut self.plan.rounds) {
            let mut unsent = &round[..];
            while !unsent.is_empty() {
                let count = self.random.usize(1..=8).min(unsent.len());
                // A round that only closes windows is one transaction, as its times are all the same.
                let count = if unsent[0].key < 0 {
                    unsent.len()
                } else {
                    count
                };
                let transaction = self.encode(unsent.split_off(..count).unwrap());
                lock(&self.world).submit(&self.producer, transaction);
                let ticks = self.random.u32(0..40);
                self.let_pass(ticks)?;
            }
            self.let_pass(60)?;
            self.settle()?;
        }
        self.close_windows()?;
        (self.plan.check(&lock(&self.world))).map_err(Failure::WrongOutput)
    }

    /// For a plan that has no closers.
    fn close_windows(&mut self) -> Result<(), Failure> {
        match self.plan.closing {
            Closing::Closers => return Ok(()),
            Closing::IdleTime(_) => {
                lock(&self.world).note("ended by idle time", format_args!(""));
                for _ in 0..8 {
                    self.let_pass(70)?;
                    lock(&self.world).clock.advance(self.random.i64(0..60_000));
                }
            }
            Closing::Command => {
                lock(&self.world).note("ended by a command", format_args!(""));
                self.machines.iter_mut().for_each(Machine::close_windows);
                self.let_pass(150)?;
            }
        }
        self.settle()
    }

    fn prepare(&mut self) {
        let mut world = lock(&self.world);
        for (step, place) in &self.plan.steps {
            world.note(step, format_args!("{place}"));
        }
        for (name, &partitions) in &self.plan.topics {
            world.create_topic(name, &TopicSpec::new(partitions).set("retention.ms", -1));
        }
        for inputs in self.plan.preloaded.chunks(5) {
            world.commit_now(self.encode(inputs));
        }
    }

    fn encode(&self, inputs: &[Input]) -> Transaction {
        let mut writers = BTreeMap::new();
        for input in inputs {
            let topic = Topic::<i64, Option<Amount>>::new(&input.topic);
            let writer = writers.entry(&input.topic).or_insert_with(|| {
                TopicWriter::new(topic.name.clone(), self.plan.topics[&input.topic])
            });
            let record = Record::new(input.key, input.amount.map(Amount), input.timestamp);
            writer.write(&topic, &record, None).unwrap();
        }
        let mut transaction = Transaction::default();
        (writers.values_mut()).for_each(|writer| writer.drain_into(&mut transaction.batches));
        transaction
    }

    fn let_pass(&mut self, ticks: u32) -> Result<(), Failure> {
        lock(&self.world).is_calm = false;
        for _ in 0..ticks {
            let mut world = lock(&self.world);
            world.next_tick();
            world.clock.advance(self.random.i64(0..20));
            if self.random.u32(0..80) == 0 {
                world.clean();
            }
            drop(world);
            if self.random.u32(0..self.fault_odds) == 0 {
                self.disturb()?;
            }
            if self.random.u32(0..15) == 0 {
                self.time_out_sessions();
            }
            for index in 0..self.machines.len() {
                if self.random.u32(0..30) == 0 {
                    self.mend(index)?;
                }
                self.machines[index].step()?;
            }
        }
        Ok(())
    }

    /// Puts every fault right, and goes on until more time brings nothing more.
    fn settle(&mut self) -> Result<(), Failure> {
        let mut world = lock(&self.world);
        world.note("calm", format_args!(""));
        world.is_calm = true;
        (world.lives.iter_mut()).for_each(|life| (life.doom, life.doubt) = (None, None));
        drop(world);
        let mut quiet_rounds = 0;
        for _ in 0..1000 {
            let before = lock(&self.world).fruitful_commits;
            self.run_until_idle()?;
            let world = lock(&self.world);
            quiet_rounds = if world.fruitful_commits == before {
                quiet_rounds + 1
            } else {
                0
            };
            match quiet_rounds {
                10.. => return self.check_running(),
                // One wait can follow another, and what comes of each waits a little for its commit.
                odd if odd % 2 == 1 => world.clock.advance(self.plan.longest_wait_ms()),
                _ => world.clock.advance(5),
            }
        }
        Err(Failure::Unsettled(
            "records are written for ever".to_owned(),
        ))
    }

    fn run_until_idle(&mut self) -> Result<(), Failure> {
        for _ in 0..5000 {
            (0..self.machines.len()).try_for_each(|index| self.mend(index))?;
            self.time_out_sessions();
            let mut worked = lock(&self.world).finish_events();
            for machine in &mut self.machines {
                worked |= machine.step()?;
            }
            if !worked {
                return Ok(());
            }
        }
        Err(Failure::Unsettled("there is always work".to_owned()))
    }

    fn check_running(&self) -> Result<(), Failure> {
        let states: Vec<_> = self.machines.iter().map(Machine::state).collect();
        match states.iter().all(|state| *state == Some(State::Running)) {
            true => Ok(()),
            false => Err(Failure::Unsettled(format!("the states are {states:?}"))),
        }
    }
}
