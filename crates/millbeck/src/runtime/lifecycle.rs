//! The states that an application goes through, and telling its listener of them.

use std::collections::VecDeque;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::group::Roster;
use super::{Callback, Settings};
use crate::metrics::Monitor;

pub(crate) type StateListener = dyn Fn(State, State) + Send + Sync;

/// What an application is doing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum State {
    /// It is joining its group, and opening the tasks that it is given.
    #[default]
    Starting,
    /// Some task is bringing its stores up to date. The others run.
    Restoring,
    /// Tasks are coming or going, and the others run. Or it has lost its place in its group, and with
    /// it all its tasks, and is joining again.
    Rebalancing,
    /// Every task that it has runs.
    Running,
    /// It processes nothing until it is resumed.
    Paused,
    /// It is making its last commit.
    Closing,
    /// It has been closed. This is final.
    Closed,
    /// An [error](crate::Application::check) has stopped it. This is final.
    Failed,
}

impl fmt::Display for State {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Starting => "starting",
            Self::Restoring => "restoring",
            Self::Rebalancing => "rebalancing",
            Self::Running => "running",
            Self::Paused => "paused",
            Self::Closing => "closing",
            Self::Closed => "closed",
            Self::Failed => "failed",
        })
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Event {
    /// A crew has tasks that are restoring.
    RestoreBegan,
    RestoreEnded,
    /// A worker has read its duties, or opened or closed tasks.
    TasksMoved,
    Paused,
    Resumed,
    Closing,
    Closed,
    Failed,
}

pub(crate) struct Lifecycle {
    /// Workers read this at each step, so it is outside the lock. It is written under it.
    is_paused: AtomicBool,
    facts: Mutex<Facts>,
    listener: Option<Callback<StateListener>>,
    monitor: Arc<Monitor>,
    roster: Arc<Roster>,
}

#[derive(Default)]
struct Facts {
    state: State,
    has_started: bool,
    crews_restoring: usize,
    unannounced: VecDeque<(State, State)>,
    is_announcing: bool,
}

impl Lifecycle {
    pub(super) fn new(settings: &Settings, monitor: Arc<Monitor>, roster: Arc<Roster>) -> Self {
        monitor.set_state(State::Starting, true);
        Self {
            is_paused: AtomicBool::new(false),
            facts: Mutex::default(),
            listener: settings.state_listener.clone(),
            monitor,
            roster,
        }
    }

    pub(crate) fn state(&self) -> State {
        self.facts().state
    }

    pub(super) fn is_paused(&self) -> bool {
        self.is_paused.load(SeqCst)
    }

    pub(crate) fn note(&self, event: Event) {
        let mut facts = self.facts();
        match event {
            Event::RestoreBegan => facts.crews_restoring += 1,
            Event::RestoreEnded => facts.crews_restoring -= 1,
            Event::Paused => self.is_paused.store(true, SeqCst),
            Event::Resumed => self.is_paused.store(false, SeqCst),
            Event::TasksMoved | Event::Closing | Event::Closed | Event::Failed => {}
        }
        let is_in_place = self.roster.is_in_place();
        facts.has_started |= is_in_place;
        let old = facts.state;
        facts.state = match (old, event) {
            (State::Closed | State::Failed, _) => old,
            (_, Event::Failed) => State::Failed,
            (_, Event::Closed) => State::Closed,
            (State::Closing, _) | (_, Event::Closing) => State::Closing,
            _ if self.is_paused() => State::Paused,
            _ if facts.crews_restoring > 0 => State::Restoring,
            _ if is_in_place => State::Running,
            _ if facts.has_started => State::Rebalancing,
            _ => old,
        };
        let new = facts.state;
        if new != old {
            facts.unannounced.push_back((old, new));
            self.announce(facts);
        }
    }

    /// One thread announces at a time, and without the lock. So changes are heard in order, and a
    /// listener may ask for the state.
    fn announce<'a>(&'a self, mut facts: MutexGuard<'a, Facts>) {
        if std::mem::replace(&mut facts.is_announcing, true) {
            return;
        }
        while let Some((old, new)) = facts.unannounced.pop_front() {
            drop(facts);
            self.monitor.state_changed(old, new);
            if let Some(listener) = &self.listener {
                listener.notify(|listener| listener(old, new));
            }
            facts = self.facts();
        }
        facts.is_announcing = false;
    }

    fn facts(&self) -> MutexGuard<'_, Facts> {
        self.facts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
