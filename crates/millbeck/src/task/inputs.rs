//! A task's input partitions, merged by timestamp.

use std::rc::Rc;
use std::task::Waker;

use millbeck_log::{Offset, Position, Transaction};

use super::key_check::KeyCheck;
use super::lookahead::Lookahead;
use super::lost_input::LostInput;
use super::metadata::{self, Skips};
use super::patience::Patience;
use super::preload::Preload;
use crate::cursor::Cursor;
use crate::failure::{InputRecord, InputSource};
use crate::operators::{Context, SourceOperator, Staged};
use crate::time::{Origin, Reached};
use crate::{DropReason, Rejection, Result, Stage};

/// How many records a task takes before others have their turn.
const SLICE_RECORDS: usize = 2048;
/// How long a record waits when its codec has said to try again.
const RETRY_MS: i64 = 20;

pub(super) struct Input {
    /// Its place among the task's inputs.
    pub(super) index: usize,
    pub(super) cursor: Cursor,
    pub(super) lost: LostInput,
    pub(super) skips: Skips,
    /// The group has no position in it yet.
    pub(super) is_new: bool,
    pub(super) source: Box<dyn SourceOperator>,
    /// What errors call the source.
    pub(super) operator: String,
    /// What a failure of one of its records is settled by.
    pub(super) place: Rc<InputSource>,
    pub(super) is_table: bool,
    /// Its writers' marks say how far it has come, and its own timestamps do not.
    pub(super) is_marked: bool,
    /// The greatest timestamp taken from it.
    pub(super) time: i64,
    /// The timestamp and offset of the record that waits in the source.
    pub(super) staged: Option<(i64, Offset)>,
    /// The last record that the stores have been told of.
    pub(super) announced: Offset,
    /// When to decode again the record that its codec was not ready for.
    pub(super) retry_at_ms: Option<i64>,
    pub(super) sealed_position: Offset,
    pub(super) committed_position: Offset,
    pub(super) patience: Patience,
    pub(super) preload: Preload,
    /// Whether its timestamps count towards the task's time.
    pub(super) moves_time: bool,
    /// It goes once it has warned.
    pub(super) key_check: Option<KeyCheck>,
}

impl Input {
    pub(super) fn position(&self) -> Offset {
        self.staged
            .map_or(self.cursor.position(), |(_, offset)| offset)
    }

    /// Its partition, as it stands if all of it has been read.
    pub(super) fn origin(&self) -> Origin {
        let partition = &self.cursor.partition;
        Origin {
            topic: partition.topic.clone(),
            partitions: partition.partition..partition.partition + 1,
            sum_of_ends: self.position(),
        }
    }

    fn fetch(&mut self, max_bytes: usize, waker: &Waker) -> Result<bool> {
        self.cursor.fetch(max_bytes, waker).or_else(|error| {
            self.cursor = self.lost.go_on_after(error)?;
            Ok(true)
        })
    }

    /// Decodes fetched records until one waits for its turn.
    #[inline]
    fn stage(&mut self, context: &mut Context) -> Result<()> {
        self.retry_at_ms = None;
        let from = (self.cursor.partition.partition, self.time);
        while let Some((offset, staged)) =
            self.cursor
                .next(|raw| match self.skips.passes_over(raw.offset) {
                    true => (raw.offset, Staged::Dropped(DropReason::Skipped)),
                    false => (raw.offset, self.source.stage(context, raw, from)),
                })?
        {
            match staged {
                Staged::At(timestamp) => {
                    self.staged = Some((timestamp, offset));
                    break;
                }
                Staged::Dropped(reason) => context.tally.count_drop(reason),
                Staged::Rejected(rejection) if rejection.is_try_again() => {
                    self.cursor.hand_back();
                    self.retry_at_ms = Some(context.now_ms.saturating_add(RETRY_MS));
                    break;
                }
                Staged::Rejected(rejection) => self.reject(context, offset, &rejection)?,
            }
            context.tally.records_in += u64::from(!self.place.is_internal);
        }
        Ok(())
    }

    #[cold]
    fn reject(&self, context: &mut Context, offset: Offset, rejection: &Rejection) -> Result<()> {
        let Rejection { reason, cause } = rejection;
        // We wrote a repartition topic ourselves. If it cannot be read, no record is to blame.
        let settled = if self.place.is_internal {
            Err(cause.clone().in_operator(&self.operator))
        } else {
            let place = (Stage::Decoding, self.operator.as_str());
            context.settle(place, self.last_record().as_ref(), *reason, cause)
        };
        settled.map_err(|error| error.at(&self.cursor.partition, offset))
    }

    fn last_record(&self) -> Option<InputRecord> {
        Some(InputRecord {
            source: self.place.clone(),
            batch: self.cursor.last_batch()?.clone(),
        })
    }

    /// Runs the record that waits through the operators.
    #[inline]
    fn forward(&mut self, context: &mut Context) -> Result<()> {
        if !context.failures.tracks_records() {
            return self.source.forward(context);
        }
        context.failures.input = self.last_record();
        let outcome = self.source.forward(context);
        context.failures.input = None;
        outcome
    }
}

/// Tables come first and then topics by name, which is how ties are broken.
pub(super) struct Inputs(pub(super) Vec<Input>);

impl Inputs {
    /// Fetches for each input that has run out. Returns whether any has moved.
    pub(super) fn refill(
        &mut self,
        context: &mut Context,
        max_bytes: usize,
        waker: &Waker,
    ) -> Result<bool> {
        let mut moved = false;
        loop {
            let mut fetched = false;
            for input in self.0.iter_mut().filter(|input| input.staged.is_none()) {
                fetched |= input.fetch(max_bytes, waker)?;
            }
            // Those found empty are asked again: a row committed before a record must be seen before it.
            if !fetched {
                break;
            }
            moved = true;
        }
        for input in self.0.iter_mut().filter(|input| input.staged.is_none()) {
            input.key_check.take_if(|check| check.warns(&input.cursor));
            input.stage(context)?;
        }
        Ok(moved)
    }

    /// Begins and ends the waits for inputs that have run dry.
    pub(super) fn keep_time(&mut self, now_ms: i64) {
        for input in &mut self.0 {
            let is_dry = input.staged.is_none() && input.cursor.is_caught_up();
            input.patience.keep_time(is_dry, now_ms);
        }
    }

    /// When a wait ends that keeps a record from its turn.
    pub(super) fn deadline_ms(&self) -> Option<i64> {
        let deadlines = self
            .0
            .iter()
            .filter_map(|input| input.patience.deadline_ms());
        let deadline = deadlines.min().filter(|_| self.least_staged().is_some());
        let retries = self.0.iter().filter_map(|input| input.retry_at_ms);
        retries.chain(deadline).min()
    }

    /// The timestamp of the record that is next in turn.
    pub(super) fn least_staged(&self) -> Option<i64> {
        self.0
            .iter()
            .filter_map(|input| Some(input.staged?.0))
            .min()
    }

    /// Processes a slice of records, least timestamp first. Returns whether there were any.
    pub(super) fn process(&mut self, context: &mut Context, lookahead: &Lookahead) -> Result<bool> {
        for done in 0..SLICE_RECORDS {
            let Some(input) = self.next_in_turn().filter(|_| !context.unfinished) else {
                return Ok(done > 0);
            };
            let (timestamp, offset) = input.staged.expect("only a staged input has a turn");
            let time = if input.moves_time {
                timestamp
            } else {
                i64::MIN
            };
            if !context.admits(time)? {
                return Ok(done > 0 || context.unfinished);
            }
            if lookahead.is_needed() && offset >= input.announced {
                let batch = input.cursor.last_batch();
                input.announced = batch
                    .and_then(|it| lookahead.announce(it))
                    .unwrap_or(offset);
            }
            input.staged = None;
            input.time = input.time.max(timestamp);
            context.tally.records_in += u64::from(!input.place.is_internal);
            context.begin_record(input.index, offset, time);
            input
                .forward(context)
                .map_err(|error| error.at(&input.cursor.partition, offset))?;
            context.end_record();
            input.stage(context)?;
        }
        Ok(true)
    }

    /// Nobody has a turn while an input has records that are not here yet, since they may be older.
    #[inline]
    fn next_in_turn(&mut self) -> Option<&mut Input> {
        let mut next: Option<(i64, &mut Input)> = None;
        for input in &mut self.0 {
            match input.staged {
                staged if input.goes_first() => return staged.and(Some(input)),
                Some((timestamp, _))
                    if next.as_ref().is_none_or(|(least, _)| timestamp < *least) =>
                {
                    next = Some((timestamp, input));
                }
                None if input.retry_at_ms.is_some() => return None,
                None if input.patience.waits(input.cursor.is_caught_up()) => return None,
                _ => {}
            }
        }
        next.map(|(_, input)| input)
    }

    pub(super) fn is_drained(&self) -> bool {
        self.0
            .iter()
            .all(|input| input.staged.is_none() && input.cursor.is_caught_up())
    }

    pub(super) fn has_moved(&self) -> bool {
        self.0
            .iter()
            .any(|input| input.is_new || input.position() != input.sealed_position)
    }

    pub(super) fn buffered_bytes(&self) -> usize {
        self.0
            .iter()
            .map(|input| input.cursor.buffered_bytes())
            .sum()
    }

    /// How far in time the inputs have come, given the bound of those that are marked.
    pub(super) fn frontier(&self, marked: Option<i64>) -> i64 {
        // A table beside a stream is there to be looked up, and its times are another matter.
        let timed = || self.0.iter().filter(|input| input.moves_time);
        let has_stream = timed().any(|input| !input.is_table);
        let unmarked = || timed().filter(|input| !input.is_marked && input.is_table != has_stream);
        let marked = marked.filter(|_| timed().any(|input| input.is_marked));
        let waiting = unmarked().filter_map(|input| match input.staged {
            Some((timestamp, _)) => Some(input.time.max(timestamp)),
            None => (!input.cursor.is_caught_up()).then_some(input.time),
        });
        let reached = marked
            .or(unmarked().map(|input| input.time).max())
            .unwrap_or(i64::MIN);
        waiting.fold(reached, i64::min)
    }

    /// The unmarked inputs as they stand.
    pub(super) fn origins(&self) -> impl Iterator<Item = Origin> {
        let unmarked = self.0.iter().filter(|input| !input.is_marked);
        unmarked.map(Input::origin)
    }

    pub(super) fn seal(&mut self, context: &Context, transaction: &mut Transaction) {
        for input in &mut self.0 {
            let (partition, offset) = (&input.cursor.partition, input.position());
            let mut metadata = metadata::encode(input.time, &context.cells);
            input.skips.put_before(&mut metadata);
            transaction
                .positions
                .push((partition.clone(), Position { offset, metadata }));
            if input.place.is_internal && offset != input.sealed_position {
                transaction.trims.push((partition.clone(), offset));
            }
            (input.sealed_position, input.is_new) = (offset, false);
        }
    }
}

impl Reached for Inputs {
    fn position(&self, input: usize) -> Offset {
        self.0[input].position()
    }

    fn time_beside_others(&self, input: usize) -> Option<i64> {
        let Input { time, staged, .. } = self.0[input];
        (self.0.len() > 1).then(|| staged.map_or(time, |(timestamp, _)| time.max(timestamp)))
    }

    fn moves_time(&self, input: usize) -> bool {
        self.0[input].moves_time
    }

    fn time(&self) -> i64 {
        let timed = self.0.iter().filter(|input| input.moves_time);
        timed.map(|input| input.time).max().unwrap_or(i64::MIN)
    }
}
