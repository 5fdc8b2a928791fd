//! Starting, punctuating and closing a task's processors.

use crate::Result;
use crate::failure::GuardedHooks;
use crate::operators::Context;
use crate::processor::{Clock, Lifecycle};

/// How many punctuations fire between two chances for the task to commit.
const BURST_PUNCTUATIONS: usize = 512;

pub(super) struct Processors {
    /// Upper ones come first.
    all: Vec<GuardedHooks<dyn Lifecycle>>,
    are_started: bool,
}

impl Processors {
    pub(super) fn new(all: Vec<GuardedHooks<dyn Lifecycle>>) -> Self {
        Self {
            all,
            are_started: false,
        }
    }

    pub(super) fn are_started(&self) -> bool {
        self.are_started
    }

    /// Runs each `init`, the first time. Lower ones go first, since an upper one may forward to them.
    pub(super) fn start(&mut self, context: &mut Context) -> Result<()> {
        if std::mem::replace(&mut self.are_started, true) {
            return Ok(());
        }
        let mut lower_first = self.all.iter().rev();
        lower_first.try_for_each(|processor| processor.call(context, Lifecycle::init))
    }

    /// Fires what is due, earliest first, and sets the alarms for the rest. Returns whether any fired.
    pub(super) fn punctuate(&self, context: &mut Context) -> Result<bool> {
        let mut fired = 0;
        for clock in [Clock::Stream, Clock::Wall] {
            while !context.unfinished
                && let Some(processor) = self.next_due(context, clock)?
            {
                processor.call(context, |processor, context| {
                    processor.punctuate(context, clock)
                })?;
                fired += 1;
                if fired == BURST_PUNCTUATIONS {
                    context.resume_later();
                }
            }
        }
        Ok(fired > 0)
    }

    fn next_due(
        &self,
        context: &mut Context,
        clock: Clock,
    ) -> Result<Option<&GuardedHooks<dyn Lifecycle>>> {
        let mut next = None;
        context.alarms.clear(clock);
        for processor in &self.all {
            if let Some((due, has_come)) = processor.hooks.borrow_mut().due(context, clock)? {
                context.alarms.bring_forward(clock, due);
                if has_come && next.is_none_or(|(least, _)| due < least) {
                    next = Some((due, processor));
                }
            }
        }
        Ok(next.map(|(_, processor)| processor))
    }

    pub(super) fn close(&self, context: &mut Context) -> Result<()> {
        let mut started = self.all.iter().filter(|_| self.are_started);
        started.try_for_each(|processor| processor.call(context, |processor, _| processor.close()))
    }
}
