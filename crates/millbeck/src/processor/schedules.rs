//! When a processor's punctuations are due.
//!
//! Schedules are rows of a store, so they are committed with all that their punctuations did, and
//! there can be one for each key. A row's key is a tag and then:
//!
//! - `BY_NAME`: the name. The row is the schedule, and when it is next due.
//! - a clock's tag: the due time and the name. These rows are that clock's queue.
//! - `AT_INIT`: the name. The row is what `init` asked for at the last start.

use std::ops::{Bound, ControlFlow};
use std::time::Duration;

use bytes::{Buf, BufMut};
use millbeck_state::{BoxError, KeyRange, Stamped, Version};

use crate::time::millis;
use crate::topology::SharedStore;
use crate::{Data, Result};

const BY_NAME: u8 = 2;
const AT_INIT: u8 = 3;
const QUEUE_PREFIX_BYTES: usize = 9;
const NEVER: i64 = i64::MAX;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Clock {
    Stream = 0,
    Wall = 1,
}

/// When a [punctuation](crate::Processor::punctuate) is due.
///
/// It fires once however many intervals have passed, and is next due at the first point of its grid
/// that is still to come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Schedule {
    pub(super) clock: Clock,
    pub(super) interval_ms: i64,
    start_ms: Option<i64>,
}

impl Schedule {
    /// At multiples of `interval` in the task's [stream time](crate::ProcessorContext::stream_time),
    /// from 0. So it first fires straight after a record, and never while no records come.
    pub fn stream_time(interval: Duration) -> Self {
        Self {
            clock: Clock::Stream,
            interval_ms: millis(interval),
            start_ms: None,
        }
    }

    /// Every `interval` by the wall clock, first after one interval, with records or without.
    pub fn wall_clock(interval: Duration) -> Self {
        Self {
            clock: Clock::Wall,
            ..Self::stream_time(interval)
        }
    }

    /// Puts the grid at `start_ms` and whole intervals after it. Points already past are skipped.
    pub fn starting_at(self, start_ms: i64) -> Self {
        Self {
            start_ms: Some(start_ms.max(i64::MIN + 1)),
            ..self
        }
    }

    fn first_due(self, now: i64) -> i64 {
        match (self.start_ms, self.clock) {
            (Some(start), _) if start >= now => start,
            (Some(start), _) => self.next_due(start, now),
            (None, Clock::Stream) => 0,
            (None, Clock::Wall) => now.saturating_add(self.interval_ms),
        }
    }

    /// The first point after `now` of the grid through `due`, which is not after `now`.
    fn next_due(self, due: i64, now: i64) -> i64 {
        let since_last_point = now.abs_diff(due) % self.interval_ms.unsigned_abs();
        now.saturating_add(self.interval_ms - since_last_point as i64)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Timer {
    schedule: Schedule,
    due: i64,
}

impl Data for Timer {
    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
        out.put_u8(self.schedule.clock as u8);
        out.put_i64(self.schedule.interval_ms);
        out.put_i64(self.schedule.start_ms.unwrap_or(i64::MIN));
        out.put_i64(self.due);
        Ok(())
    }

    fn decode(mut bytes: &[u8]) -> Result<Self, BoxError> {
        let clock = match bytes.try_get_u8()? {
            0 => Clock::Stream,
            1 => Clock::Wall,
            _ => return Err("a schedule is damaged, or was written by a newer release".into()),
        };
        let schedule = Schedule {
            clock,
            interval_ms: bytes.try_get_i64()?.max(1),
            start_ms: Some(bytes.try_get_i64()?).filter(|&start| start != i64::MIN),
        };
        let due = bytes.try_get_i64()?;
        Ok(Self { schedule, due })
    }

    fn heap_bytes(&self) -> Option<usize> {
        Some(0)
    }
}

/// A punctuation that has come due.
pub(super) struct Tick {
    pub(super) name: String,
    timer: Timer,
}

pub(super) struct Schedules {
    store: SharedStore<Timer>,
    /// For each clock, no row of its queue is below this. `None` if the queue is empty.
    floors: [Option<Vec<u8>>; 2],
    /// While `init` runs, the names that it has asked for.
    asked_at_init: Option<std::collections::BTreeSet<String>>,
}

fn named(tag: u8, name: &str) -> Vec<u8> {
    [&[tag], name.as_bytes()].concat()
}

fn queued(name: &str, timer: Timer) -> Vec<u8> {
    let due = (timer.due ^ i64::MIN).to_be_bytes();
    [&[timer.schedule.clock as u8], &due[..], name.as_bytes()].concat()
}

impl Schedules {
    pub(super) fn new(store: SharedStore<Timer>) -> Self {
        Self {
            store,
            floors: [Clock::Stream, Clock::Wall].map(|clock| Some(vec![clock as u8])),
            asked_at_init: Some(Default::default()),
        }
    }

    /// Starts a schedule afresh, unless `init` asks for what it asked for at the last start: then all
    /// that has happened to it since stands, even a cancellation.
    pub(super) fn start(&mut self, name: &str, schedule: Schedule, now: i64) -> Result<()> {
        let timer = Timer {
            schedule,
            due: schedule.first_due(now),
        };
        if let Some(asked) = &mut self.asked_at_init {
            asked.insert(name.to_owned());
            let before = self.get(&named(AT_INIT, name))?;
            if before.is_some_and(|before| before.schedule == schedule) {
                return Ok(());
            }
            self.put(&named(AT_INIT, name), Some(timer))?;
        }
        self.set(name, Some(timer))
    }

    pub(super) fn cancel(&mut self, name: &str) -> Result<()> {
        self.set(name, None)
    }

    /// Cancels what `init` asked for at the last start and no longer does.
    pub(super) fn finish_init(&mut self) -> Result<()> {
        let asked = self.asked_at_init.take().unwrap_or_default();
        let mut from = vec![AT_INIT];
        while let Some((key, _)) = self.first_from(from)? {
            let name = String::from_utf8_lossy(&key[1..]);
            if !asked.contains(&*name) {
                self.put(&key, None)?;
                self.cancel(&name)?;
            }
            from = [&key[..], &[0]].concat();
        }
        Ok(())
    }

    /// The punctuation of a clock that is due first, and when.
    pub(super) fn first(&mut self, clock: Clock) -> Result<Option<(i64, Tick)>> {
        let Some(floor) = self.floors[clock as usize].take() else {
            return Ok(None);
        };
        let Some((key, timer)) = self.first_from(floor)? else {
            return Ok(None);
        };
        let name = String::from_utf8_lossy(&key[QUEUE_PREFIX_BYTES..]).into_owned();
        self.floors[clock as usize] = Some(key);
        Ok((timer.due != NEVER).then_some((timer.due, Tick { name, timer })))
    }

    /// Moves a schedule on to its next point after `now`.
    pub(super) fn advance(&mut self, tick: &Tick, now: i64) -> Result<()> {
        let due = tick.timer.schedule.next_due(tick.timer.due, now);
        self.set(&tick.name, Some(Timer { due, ..tick.timer }))
    }

    /// Makes a punctuation due again, unless its schedule has been cancelled or changed meanwhile.
    pub(super) fn repeat(&mut self, tick: &Tick) -> Result<()> {
        match self.get(&named(BY_NAME, &tick.name))? {
            Some(timer) if timer.schedule == tick.timer.schedule => {
                self.set(&tick.name, Some(tick.timer))
            }
            _ => Ok(()),
        }
    }

    fn set(&mut self, name: &str, timer: Option<Timer>) -> Result<()> {
        if let Some(old) = self.put(&named(BY_NAME, name), timer)? {
            self.put(&queued(name, old), None)?;
        }
        if let Some(timer) = timer {
            let key = queued(name, timer);
            self.put(&key, Some(timer))?;
            let floor = &mut self.floors[timer.schedule.clock as usize];
            if floor.as_ref().is_none_or(|floor| key < *floor) {
                *floor = Some(key);
            }
        }
        Ok(())
    }

    fn get(&self, key: &[u8]) -> Result<Option<Timer>> {
        Ok(self.store.borrow_mut().get(key)?.map(|row| row.value))
    }

    fn put(&self, key: &[u8], timer: Option<Timer>) -> Result<Option<Timer>> {
        let row = timer.map(|value| Stamped {
            value,
            timestamp: 0,
        });
        Ok(self.store.borrow_mut().put(key, row)?.map(|row| row.value))
    }

    /// The first row at or after `from` that has the same tag.
    fn first_from(&self, from: Vec<u8>) -> Result<Option<(Vec<u8>, Timer)>> {
        let next_tag = Bound::Excluded(vec![from[0] + 1]);
        let (range, mut first) = (KeyRange::new(Bound::Included(from), next_tag), None);
        self.store
            .borrow_mut()
            .scan(&range, Version::Current, |key, row| {
                first = Some((key.to_vec(), row.value));
                ControlFlow::Break(())
            })?;
        Ok(first)
    }
}
