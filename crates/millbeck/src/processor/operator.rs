//! The operator that hosts a user's processor in a task.

use std::any::Any;
use std::marker::PhantomData;
use std::rc::Rc;

use millbeck_state::BoxError;

use super::schedules::Schedules;
use super::{Clock, Processor, ProcessorContext, TaskContext};
use crate::operators::{Context, Inlet, OperatorClock};
use crate::stores::Moment;
use crate::topology::Wiring;
use crate::{DropReason, Error, Forward, Record, Result};

/// The `Inlet` of each named child.
pub(crate) type Children = Vec<(&'static str, Box<dyn Any>)>;

/// What a task does with a processor, other than give it records.
pub(crate) trait Lifecycle {
    fn init(&mut self, context: &mut Context) -> Result<()>;

    /// When its first punctuation by a clock is due, and whether that time has come.
    fn due(&mut self, context: &mut Context, clock: Clock) -> Result<Option<(i64, bool)>>;

    /// Fires that punctuation.
    fn punctuate(&mut self, context: &mut Context, clock: Clock) -> Result<()>;

    fn close(&mut self) -> Result<()>;
}

pub(super) struct Surroundings {
    pub(super) children: Children,
    pub(super) schedules: Schedules,
    pub(super) task: TaskContext,
    pub(super) punctuate_again: bool,
    stream_time: OperatorClock,
}

impl Surroundings {
    pub(super) fn now(&self, context: &mut Context, clock: Clock) -> i64 {
        match clock {
            Clock::Stream => self
                .stream_time
                .observe(context, context.greatest_timestamp),
            Clock::Wall => context.now_ms,
        }
    }
}

pub(crate) struct Hosted<P: Processor<K, V>, K, V> {
    processor: P,
    next: Inlet<P::Key, P::Value>,
    surroundings: Surroundings,
    moment: Rc<Moment>,
    input: PhantomData<fn(K, V)>,
}

impl<P: Processor<K, V>, K, V> Hosted<P, K, V> {
    pub(crate) fn new(
        wiring: &mut Wiring<'_>,
        processor: P,
        moment: Rc<Moment>,
        next: Inlet<P::Key, P::Value>,
    ) -> Result<Self> {
        let surroundings = Surroundings {
            children: wiring.named_children(),
            schedules: Schedules::new(wiring.store(wiring.id(), 0)?),
            task: wiring.task_context(wiring.id()),
            punctuate_again: false,
            stream_time: OperatorClock::new(wiring, "stream-time"),
        };
        Ok(Self {
            processor,
            next,
            surroundings,
            moment,
            input: PhantomData,
        })
    }

    pub(crate) fn process(&mut self, context: &mut Context, record: Record<K, V>) -> Result<()> {
        self.attempt(context, record.timestamp, |processor, context| {
            processor.process(record, context)
        })
    }

    /// Makes a call whose failure the processing policy may skip.
    fn attempt(
        &mut self,
        context: &mut Context,
        timestamp: i64,
        call: impl FnOnce(&mut P, &mut ProcessorContext<'_, P::Key, P::Value>) -> Result<(), BoxError>,
    ) -> Result<()> {
        let outcome = context.attempt(|context| self.call(context, timestamp, call))?;
        self.surroundings.punctuate_again &= outcome.is_some();
        Ok(())
    }

    fn call(
        &mut self,
        context: &mut Context,
        timestamp: i64,
        call: impl FnOnce(&mut P, &mut ProcessorContext<'_, P::Key, P::Value>) -> Result<(), BoxError>,
    ) -> Result<()> {
        self.moment.timestamp.set(timestamp.max(0));
        self.moment.time_limit.set(context.time_limit);
        let mut lent = ProcessorContext {
            forward: Forward {
                context,
                next: &mut self.next,
                failure: None,
            },
            surroundings: &mut self.surroundings,
        };
        // A panic is caught here, so that skipping it cannot hide a failure below.
        let call = || call(&mut self.processor, &mut lent).map_err(Error::function("process"));
        let outcome = self.moment.watch(call);
        (0..self.moment.late_writes.take()).for_each(|_| lent.count_drop(DropReason::Late));
        lent.forward.failure.map_or(outcome, Err)
    }
}

impl<P: Processor<K, V>, K, V> Lifecycle for Hosted<P, K, V> {
    fn init(&mut self, context: &mut Context) -> Result<()> {
        let time = self.surroundings.now(context, Clock::Stream);
        self.call(context, time, P::init)?;
        self.surroundings.schedules.finish_init()
    }

    fn due(&mut self, context: &mut Context, clock: Clock) -> Result<Option<(i64, bool)>> {
        let first = self.surroundings.schedules.first(clock)?;
        Ok(first.map(|(due, _)| (due, due <= self.surroundings.now(context, clock))))
    }

    fn punctuate(&mut self, context: &mut Context, clock: Clock) -> Result<()> {
        let Some((_, tick)) = self.surroundings.schedules.first(clock)? else {
            return Ok(());
        };
        let time = self.surroundings.now(context, clock);
        // Moved on first, so that the punctuation can cancel or replace its own schedule.
        self.surroundings.schedules.advance(&tick, time)?;
        self.surroundings.punctuate_again = false;
        self.attempt(context, time, |processor, context| {
            processor.punctuate(&tick.name, time, context)
        })?;
        if self.surroundings.punctuate_again {
            self.surroundings.schedules.repeat(&tick)?;
            context.resume_later();
        }
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        self.processor.close().map_err(Error::function("process"))
    }
}
