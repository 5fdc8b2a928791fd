//! The states that an application goes through, and telling its listener of them.

use std::collections::VecDeque;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Callback, Settings};
use crate::metrics::Monitor;

pub(crate) type StateListener = dyn Fn(State, State) + Send + Sync;

/// What an application is doing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum State {
    /// Its tasks are being opened.
    #[default]
    Starting,
    /// Some task is bringing its stores up to date. The others run.
    Restoring,
    /// Every task runs.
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
    /// A worker has tasks that are restoring.
    RestoreBegan,
    RestoreEnded,
    /// Every task has been opened.
    Started,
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
}

#[derive(Default)]
struct Facts {
    state: State,
    has_started: bool,
    workers_restoring: usize,
    unannounced: VecDeque<(State, State)>,
    is_announcing: bool,
}

impl Lifecycle {
    pub(super) fn new(settings: &Settings, monitor: Arc<Monitor>) -> Self {
        Self {
            is_paused: AtomicBool::new(false),
            facts: Mutex::default(),
            listener: settings.state_listener.clone(),
            monitor,
        }
    }

    pub(super) fn state(&self) -> State {
        self.facts().state
    }

    pub(super) fn is_paused(&self) -> bool {
        self.is_paused.load(SeqCst)
    }

    pub(crate) fn note(&self, event: Event) {
        let mut facts = self.facts();
        match event {
            Event::RestoreBegan => facts.workers_restoring += 1,
            Event::RestoreEnded => facts.workers_restoring -= 1,
            Event::Started => facts.has_started = true,
            Event::Paused => self.is_paused.store(true, SeqCst),
            Event::Resumed => self.is_paused.store(false, SeqCst),
            Event::Closing | Event::Closed | Event::Failed => {}
        }
        let old = facts.state;
        facts.state = match (old, event) {
            (State::Closed | State::Failed, _) => old,
            (_, Event::Failed) => State::Failed,
            (_, Event::Closed) => State::Closed,
            (State::Closing, _) | (_, Event::Closing) => State::Closing,
            _ if self.is_paused() => State::Paused,
            _ if facts.workers_restoring > 0 => State::Restoring,
            _ if facts.has_started => State::Running,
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
