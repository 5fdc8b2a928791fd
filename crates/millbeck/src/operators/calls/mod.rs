//! Calls to other services, which do not stall their task.
//!
//! An input waits in a store from when it is read until its call has ended, so the task's position can
//! be committed past it. Removing it and forwarding its result are one step, and so in one commit.
//! A call may be repeated after a crash, but its result appears once.
//!
//! The task polls the futures in its own turns, and their wakers are its own. So no runtime is needed,
//! and a test can step them.

mod backlog;
mod call;
mod elsewhere;

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;

use backlog::Backlog;
pub(crate) use call::{Attempt, CallRules, caught};
use call::{Call, Outcome};
pub(crate) use elsewhere::{Spawn, hand_over};

use super::time_queue::BURST_ENTRIES;
use super::{Context, Hooks, Inlet};
use crate::codec::{Pending, encode_key};
use crate::topology::Wiring;
use crate::{CallError, Codec, Data, Error, Record, Result};

/// An operator that waits for the world outside.
pub(crate) trait Caller: Hooks {
    /// Ends and begins calls. Returns whether the task has more to do; if not, `waker` says when it has.
    fn drive(&mut self, context: &mut Context, waker: &Waker) -> Result<bool>;

    /// When to drive it again, even if nothing has woken the task.
    fn deadline_ms(&self) -> Option<i64>;
}

/// Gives the result of an input whose every attempt has failed.
pub(crate) type Recover<K, V, W> = dyn Fn(&K, V, CallError) -> Result<W> + Send + Sync;

/// What is the same in each task.
pub(crate) struct Service<K, V, W> {
    pub(crate) rules: CallRules,
    pub(crate) keys: Arc<dyn Codec<K>>,
    pub(crate) start: Box<dyn Fn(K, V) -> Attempt<W> + Send + Sync>,
    pub(crate) recover: Box<Recover<K, V, W>>,
}

impl<K: 'static, V, W> Service<K, V, W> {
    fn key_of(&self, input: &Pending<V>) -> Result<K> {
        let key = self.keys.decode(input.key.as_deref());
        key.map_err(|cause| Error::decode("a stored key", cause))
    }
}

pub(crate) struct AsyncMap<K, V, W> {
    service: Arc<Service<K, V, W>>,
    backlog: Backlog<V>,
    /// Those in flight or between two attempts, oldest first.
    calls: VecDeque<Call<W>>,
    key: Vec<u8>,
    next: Inlet<K, W>,
}

impl<K: Clone + 'static, V: Data, W: Clone + 'static> AsyncMap<K, V, W> {
    pub(crate) fn wire(wiring: &mut Wiring<'_>, service: Arc<Service<K, V, W>>) -> Result<()> {
        let capacity = (service.rules.max_in_flight).saturating_add(service.rules.max_waiting);
        let operator = Self {
            service,
            backlog: Backlog::new(wiring.store(wiring.id(), 0)?, capacity),
            calls: VecDeque::new(),
            key: Vec::new(),
            next: wiring.next(),
        };
        let operator = wiring.add_caller(operator);
        wiring.accept(0, move |context, record| {
            operator.borrow_mut().process(context, record)
        });
        Ok(())
    }

    fn process(&mut self, context: &mut Context, record: Record<K, V>) -> Result<()> {
        let encode = |_: &mut _| {
            let key = encode_key(&*self.service.keys, &record.key, &mut self.key)?;
            Ok(key.map(<[u8]>::to_vec))
        };
        let Some(key) = context.attempt(encode)? else {
            return Ok(());
        };
        // Records of the task's other inputs must not overtake it in the rest of this turn.
        context.time_limit = context.time_limit.min(record.timestamp);
        context.join_limit = context.join_limit.min(record.timestamp);
        let Record { value, headers, .. } = record;
        let input = Pending {
            key,
            value,
            headers,
        };
        self.backlog.add(input, record.timestamp)
    }

    fn finish(&mut self, context: &mut Context, number: u64, outcome: Outcome<W>) -> Result<()> {
        let input = self.backlog.remove(number)?;
        let key = self.service.key_of(&input.value)?;
        let Pending { value, headers, .. } = input.value;
        let recover = |error| (self.service.recover)(&key, value, error);
        let Some(value) = context.attempt(|_| outcome?.or_else(recover))? else {
            return Ok(());
        };
        let record = Record {
            key,
            value,
            timestamp: input.timestamp,
            headers,
        };
        (self.next)(context, record)
    }
}

impl<K: Clone + 'static, V: Data, W: Clone + 'static> Caller for AsyncMap<K, V, W> {
    fn drive(&mut self, context: &mut Context, waker: &Waker) -> Result<bool> {
        let has_read = self.backlog.read_on()?;
        let (mut index, mut finished) = (0, 0);
        while !context.unfinished {
            if index == self.calls.len() {
                let has_room = index < self.service.rules.max_in_flight;
                match has_room.then(|| self.backlog.take_ready()).flatten() {
                    Some(number) => self.calls.push_back(Call::new(number, waker)),
                    None => break,
                }
            }
            let (call, service) = (&mut self.calls[index], &self.service);
            let number = call.number;
            let start = || {
                let input = self.backlog.get(number)?;
                Ok((service.start)(service.key_of(&input)?, input.value))
            };
            let Some(outcome) = call.advance(&service.rules, context.now_ms, start)? else {
                index += 1;
                continue;
            };
            self.calls.remove(index);
            self.finish(context, number, outcome)?;
            finished += 1;
            if finished == BURST_ENTRIES {
                context.resume_later();
            }
        }
        Ok(has_read || finished > 0)
    }

    fn deadline_ms(&self) -> Option<i64> {
        self.calls.iter().map(|call| call.until_ms).min()
    }
}

impl<K, V: Data, W> Hooks for AsyncMap<K, V, W> {
    fn is_gate(&self) -> bool {
        true
    }

    fn admits(&mut self, _context: &mut Context, _timestamp: i64) -> Result<bool> {
        Ok(self.backlog.has_room())
    }

    fn held_timestamp(&self) -> Option<i64> {
        self.backlog.least_timestamp()
    }
}
