//! Applying a policy to a failure.

use std::rc::Rc;

use millbeck_log::{BatchCursor, Offset, TaskId, TopicPartition};

use super::{Failure, Guard, OnError, Policies, Stage, catching, dead_letter};
use crate::operators::Context;
use crate::{DropReason, Error, Result};

/// What a task knows for settling failures.
#[derive(Default)]
pub(crate) struct Failures {
    subtopology: u32,
    /// The application's, for failures that have no input record.
    pub(super) policies: Policies,
    /// Whether any policy lets an operator go on.
    pub(crate) may_skip: bool,
    /// The record that is being processed.
    pub(crate) input: Option<InputRecord>,
    /// The operator that is running.
    pub(super) running: Option<Rc<Guard>>,
    /// Whether it has skipped a failure in this turn.
    has_skipped: bool,
}

impl Failures {
    pub(crate) fn new(subtopology: u32, policies: Policies, may_skip: bool) -> Self {
        Self {
            subtopology,
            policies,
            may_skip,
            ..Self::default()
        }
    }

    /// Whether the record that is being processed, and the operator that is running, are kept up to date.
    #[inline]
    pub(crate) fn tracks_records(&self) -> bool {
        self.may_skip || self.policies.late_topic.is_some()
    }
}

/// A partition that a task reads, with the policies of its source.
pub(crate) struct InputSource {
    pub(crate) partition: TopicPartition,
    /// It is of a repartition topic, whose records are not needed once they have been processed.
    pub(crate) is_internal: bool,
    /// Its values are [parts](crate::codec::Part).
    pub(crate) is_in_parts: bool,
    pub(crate) policies: Policies,
    /// A global store reads records again to be rebuilt. Those before this get no second dead letter.
    pub(crate) lettered_before: Offset,
}

/// A record in its batch.
#[derive(Clone)]
pub(crate) struct InputRecord {
    pub(crate) source: Rc<InputSource>,
    pub(crate) batch: BatchCursor,
}

impl Context {
    /// Runs a user's function for an operator with stores. `None` means that it failed, and that the
    /// operator is to go on without it. It must not have left a store half changed.
    #[inline]
    pub(crate) fn attempt<T>(
        &mut self,
        function: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        match catching(|| function(self)) {
            Ok(value) => Ok(Some(value)),
            Err(error) => self.settle_running(error).map(|()| None),
        }
    }

    /// As [`attempt`](Self::attempt), for one of several rows that a record changes. However many of
    /// them fail, the record fails once.
    pub(crate) fn attempt_for_row<T>(
        &mut self,
        function: impl FnOnce() -> Result<T>,
    ) -> Result<Option<T>> {
        match catching(function) {
            Ok(value) => Ok(Some(value)),
            Err(error) if self.failures.has_skipped && error.is_skippable() => Ok(None),
            Err(error) => self.settle_running(error).map(|()| None),
        }
    }

    /// Lets go of results that were held. The record that moved time is not to blame if one fails, and
    /// must not become a dead letter, since it has been processed.
    pub(crate) fn releasing<T>(
        &mut self,
        release: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let (input, has_skipped) = (self.failures.input.take(), self.failures.has_skipped);
        let outcome = release(self);
        (self.failures.input, self.failures.has_skipped) = (input, has_skipped);
        outcome
    }

    pub(super) fn in_turn_of(
        &mut self,
        guard: &Rc<Guard>,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let outer = self.failures.running.replace(guard.clone());
        let outer_has_skipped = std::mem::take(&mut self.failures.has_skipped);
        let outcome = work(self);
        (self.failures.running, self.failures.has_skipped) = (outer, outer_has_skipped);
        outcome
    }

    #[cold]
    fn settle_running(&mut self, error: Error) -> Result<()> {
        let Some(guard) = self
            .failures
            .running
            .clone()
            .filter(|_| self.failures.may_skip)
        else {
            return Err(error);
        };
        self.failures.has_skipped = true;
        self.settle_in(&guard, error)
    }

    /// Settles what went wrong in an operator. An error that is returned names it, or one below it.
    pub(super) fn settle_in(&mut self, guard: &Guard, error: Error) -> Result<()> {
        if !self.failures.may_skip || !error.is_skippable() {
            return Err(error.in_operator(&guard.operator));
        }
        let reason = match guard.stage {
            Stage::Producing => DropReason::Undeliverable,
            _ => DropReason::Failed,
        };
        let input = self.failures.input.clone();
        self.settle(
            (guard.stage, &guard.operator),
            input.as_ref(),
            reason,
            &error,
        )
    }

    /// Applies the policy of a stage. If the record is skipped, that is counted under `reason`.
    pub(crate) fn settle(
        &mut self,
        (stage, operator): (Stage, &str),
        input: Option<&InputRecord>,
        reason: DropReason,
        error: &Error,
    ) -> Result<()> {
        let policies = input.map_or(&self.failures.policies, |input| &input.source.policies);
        let mut policy = policies.of(stage).clone();
        let original = input.and_then(InputRecord::original);
        let failure = Failure {
            stage,
            operator,
            error,
            reason,
            task: TaskId {
                subtopology: self.failures.subtopology,
                partition: self.partition,
            },
            input: original.as_ref().map(|it| (&it.partition, it.record())),
        };
        let is_lettered = input
            .zip(failure.input)
            .is_some_and(|(input, (_, raw))| raw.offset < input.source.lettered_before);
        let unhandled = |handling| {
            let (cause, handling) = (Box::new(error.clone()), Box::new(handling));
            Error::Unhandled { cause, handling }.in_operator(operator)
        };
        loop {
            match policy {
                OnError::Fail => return Err(error.clone().in_operator(operator)),
                OnError::Skip => break,
                OnError::DeadLetter(_) if is_lettered => break,
                OnError::DeadLetter(topic) => {
                    dead_letter::write(self, &topic, &failure).map_err(unhandled)?;
                    self.tally.dead_letters += 1;
                    break;
                }
                OnError::Ask(ask) => policy = catching(|| Ok(ask(&failure))).map_err(unhandled)?,
            }
        }
        // One for each commit, so that a topic full of bad records cannot flood the log.
        if self.tally.first_skipped.is_none() {
            let error = failure.located();
            tracing::warn!(%error, "skipping a record");
            self.tally.first_skipped = Some(error.to_string());
        }
        self.drop_record(reason)
    }
}
