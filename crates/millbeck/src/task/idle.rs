//! Moving a task's clocks without records: by the wall clock while its input is quiet, and past all
//! that is held back when its input has ended.
//!
//! Clocks are cells, so a move is committed with the results that it releases. No clock is moved past a
//! result that an operator or a writer above still holds, or that result would be late.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use millbeck_log::Offset;

use super::{Task, tell_of_time};
use crate::Result;
use crate::failure::GuardedHooks;
use crate::operators::{Cells, OperatorClock};
use crate::time::{Holding, Lull, Spell};
use crate::topology::{Analysis, NodeId};

/// An operator that has clocks.
struct Timed {
    clocks: Vec<OperatorClock>,
    /// The places among the task's hooks of its own, and of those of the operators above it.
    own: Vec<usize>,
    above: Vec<usize>,
    /// Where the present spell of quiet has taken it, if nothing holds it back.
    target: i64,
}

impl Timed {
    fn greatest(&self, cells: &Cells) -> i64 {
        let times = self.clocks.iter().map(|clock| clock.greatest(cells));
        times.max().unwrap_or(i64::MIN)
    }
}

pub(super) struct Idle {
    timeout: Option<Duration>,
    operators: Vec<Timed>,
    /// With the sum of the inputs' positions when it began.
    spell: Option<(Spell, Offset)>,
    /// Set once the spell has outlasted the timeout: how far the writers let clocks go.
    limit: Option<i64>,
}

impl Idle {
    pub(super) fn new(
        timeout: Option<Duration>,
        graph: &Analysis,
        clocks: &[(NodeId, OperatorClock)],
        hooks: &[GuardedHooks],
    ) -> Self {
        let timed = |clocks: &[(NodeId, OperatorClock)]| {
            let node = clocks[0].0;
            let above = graph.nodes_above(node, false);
            let (own, above) = (0..hooks.len())
                .filter(|&place| above.contains(&hooks[place].guard.node))
                .partition(|&place| hooks[place].guard.node == node);
            Timed {
                clocks: clocks.iter().map(|(_, clock)| *clock).collect(),
                own,
                above,
                target: i64::MIN,
            }
        };
        let of_nodes = clocks.chunk_by(|one, other| one.0 == other.0);
        Self {
            timeout,
            operators: of_nodes.map(timed).collect(),
            spell: None,
            limit: None,
        }
    }

    /// The timeout, unless it is one that never ends.
    fn finite_timeout(&self) -> Option<Duration> {
        self.timeout.filter(|&timeout| timeout != Duration::MAX)
    }

    pub(super) fn deadline_ms(&self) -> Option<i64> {
        self.spell.as_ref()?.0.deadline_ms()
    }

    fn take(&mut self, Lull { passed_ms, limit }: Lull, cells: &Cells) {
        self.limit = Some(limit);
        for operator in &mut self.operators {
            // A clock that has had no record has nowhere to go on from.
            if operator.target > i64::MIN {
                operator.target = operator.target.saturating_add(passed_ms);
            }
            operator.target = operator.target.max(operator.greatest(cells));
        }
    }
}

impl Task {
    /// Whether a seal may let a spell of quiet begin, or its clocks go further.
    pub(super) fn is_moving_time(&self) -> bool {
        self.idle.finite_timeout().is_some() || self.is_closing_windows()
    }

    fn is_closing_windows(&self) -> bool {
        self.environment.closings.load(SeqCst) > 0
    }

    /// Whether quiet will make its rows expire. If not, nobody may wait for their tombstones.
    fn awaits_expiries(&self) -> bool {
        self.idle.finite_timeout().is_some() && !self.is_closing_windows()
    }

    /// What its readers are to wait for while it is idle, given its least held result and its next expiry.
    pub(super) fn holding(&self, held: i64, expiry: i64) -> Holding {
        Holding {
            any: match self.awaits_expiries() {
                true => held.min(expiry),
                false => held,
            },
            promised: self.idle.timeout.map_or(i64::MAX, |_| held),
        }
    }

    /// Ends a turn, in which it has `worked` or not. Returns whether a clock has moved.
    pub(super) fn move_idle_time(&mut self, now_ms: i64, worked: bool) -> Result<bool> {
        if self.idle.operators.is_empty() {
            return Ok(false);
        }
        self.measure_quiet(now_ms)?;
        // Coalesced updates wait for the seal, and nothing says how old they are.
        if worked || self.has_changes || !self.inputs.is_drained() {
            return Ok(false);
        }
        match (self.is_closing_windows(), self.idle.limit) {
            (true, _) => self.move_clocks(self.holdback.leeway().while_idle, true),
            (false, Some(limit)) => self.move_clocks(limit, false),
            (false, None) => Ok(false),
        }
    }

    fn measure_quiet(&mut self, now_ms: i64) -> Result<()> {
        let (idle, cells) = (&mut self.idle, &self.context.cells);
        let Some(timeout) = idle.finite_timeout() else {
            return Ok(());
        };
        let read = self.inputs.0.iter().map(|input| input.position());
        // Not before the seal, which brings coalesced updates to the clocks that they start.
        let is_quiet = self.inputs.is_drained() && !self.inputs.has_moved();
        let read = is_quiet.then(|| read.sum::<Offset>());
        if idle.spell.as_ref().map(|(_, read)| *read) != read {
            idle.spell = read.map(|read| (Spell::begin(timeout, now_ms), read));
            idle.limit = None;
            for operator in &mut idle.operators {
                operator.target = operator.greatest(cells);
            }
        }
        let standing = || {
            let inputs = self.inputs.0.iter().map(|input| input.origin());
            (inputs.collect(), self.holdback.leeway())
        };
        if let Some((spell, _)) = &mut idle.spell
            && let Some(lull) = spell.poll(&self.environment, now_ms, &self.waker, standing)?
        {
            idle.take(lull, cells);
        }
        Ok(())
    }

    fn move_clocks(&mut self, limit: i64, is_closing: bool) -> Result<bool> {
        // A pending call holds every clock, since its result may be joined to rows that would expire.
        let (limit, mut moved) = (self.callers.hold(limit), false);
        // Upper operators first, since looking for their last result corrects what they say they hold.
        for operator in self.idle.operators.iter().rev() {
            let mut target = i64::MIN;
            if is_closing {
                for &own in &operator.own {
                    let closing = self.hooks[own].hooks.borrow_mut().closing_time()?;
                    target = target.max(closing.unwrap_or(i64::MIN));
                }
            } else {
                target = operator.target;
            }
            let above = operator.above.iter().map(|&place| &self.hooks[place]);
            let held = above.flat_map(|hooks| {
                let hooks = hooks.hooks.borrow();
                let expiry = hooks.next_expiry().filter(|_| !is_closing);
                [hooks.held_timestamp(), expiry]
            });
            let time = held.flatten().fold(target.min(limit), i64::min);
            for clock in &operator.clocks {
                moved |= clock.move_to(&mut self.context.cells, time);
            }
        }
        // At once, or a seal in between would tell the readers at each move that the task is not idle.
        if moved {
            tell_of_time(&self.hooks, &mut self.context)?;
        }
        Ok(moved)
    }
}
