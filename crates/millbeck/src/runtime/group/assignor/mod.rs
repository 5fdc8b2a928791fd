//! Who is to run each task, and who is to keep copies of its stores. A pure function.
//!
//! First each task gets a *target*: where it is already heading, or else where it is, changed by as
//! few moves as balance needs. A task goes there once the target's copy has caught up. Until then it
//! stays, and the target warms a copy up. Members remember what is heading their way, so the next
//! rebalance goes on with the same plan.
//!
//! No task is given to one member while another owns it. The owner is first told to give it up.

mod standbys;
mod targets;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

#[derive(Debug, Clone, Copy)]
pub(super) struct Policy {
    pub(super) standbys: usize,
    pub(super) max_warmups: usize,
    pub(super) acceptable_lag: u64,
}

#[derive(Debug, Clone)]
pub(super) struct Candidate {
    pub(super) threads: usize,
    pub(super) tags: BTreeMap<String, String>,
}

#[derive(Debug, Clone)]
pub(super) struct Work {
    /// Tasks of one family are alike, and so are spread evenly.
    pub(super) family: usize,
    pub(super) has_changelog: bool,
    /// For each member that can run it, which one at least can.
    pub(super) claims: BTreeMap<usize, Claim>,
}

/// How one member stands with one task.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Claim {
    /// The changelog records that it would have to replay.
    pub(super) lag: u64,
    pub(super) owns: bool,
    pub(super) follows: bool,
    /// It was the task's target at the last rebalance.
    pub(super) awaits: bool,
}

/// What becomes of one task.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Placement {
    /// Nobody, while its owner is giving it up.
    pub(super) active: Option<usize>,
    pub(super) target: usize,
    /// Warm-ups included.
    pub(super) standbys: Vec<usize>,
    /// The standbys that are to ask for a rebalance once they have caught up.
    pub(super) warmups: Vec<usize>,
}

struct Problem<'a> {
    members: &'a [Candidate],
    tasks: &'a [Work],
    policy: Policy,
}

/// Returns a placement for each task. Members are named by their index.
pub(super) fn assign(members: &[Candidate], tasks: &[Work], policy: Policy) -> Vec<Placement> {
    let problem = Problem {
        members,
        tasks,
        policy,
    };
    let targets = targets::choose(&problem);
    let homes: Vec<usize> = (tasks.iter().zip(&targets))
        .map(|(task, &target)| problem.home(task, target))
        .collect();
    let (standbys, wished) = standbys::choose(&problem, &homes);

    let mut placements = Vec::new();
    let mut warmups = Vec::new();
    for (index, (task, mut standbys)) in tasks.iter().zip(standbys).enumerate() {
        let (home, target) = (homes[index], targets[index]);
        let is_free = task.owners().all(|owner| owner == home);
        if !is_free && task.has_changelog {
            // Its copy goes on following until the owner has let go.
            standbys.push(home);
        }
        warmups.extend((home != target).then_some((index, target)));
        placements.push(Placement {
            active: is_free.then_some(home),
            target,
            standbys,
            warmups: Vec::new(),
        });
    }
    // Tasks come before standbys. Among them, those that have begun go on, and then the nearest.
    warmups.sort_by_key(|&(task, member)| {
        let claim = tasks[task].claims[&member];
        (!claim.follows, claim.lag)
    });
    let mut budget = policy.max_warmups;
    for (task, member) in warmups.into_iter().chain(wished) {
        let placement = &mut placements[task];
        if budget > 0 && !placement.standbys.contains(&member) {
            budget -= 1;
            placement.standbys.push(member);
        }
        if placement.standbys.contains(&member) && !placement.warmups.contains(&member) {
            placement.warmups.push(member);
        }
    }
    placements
}

impl Work {
    fn owners(&self) -> impl Iterator<Item = usize> {
        let claims = self.claims.iter();
        claims.filter_map(|(&member, claim)| claim.owns.then_some(member))
    }
}

impl Problem<'_> {
    /// The lag, unless it is too little to matter.
    fn delay(&self, claim: &Claim) -> u64 {
        match claim.owns || claim.lag <= self.policy.acceptable_lag {
            true => 0,
            false => claim.lag,
        }
    }

    /// Where a task runs for now: at its target, unless another member can go on with it sooner.
    fn home(&self, task: &Work, target: usize) -> usize {
        let claims = task.claims.iter();
        let soonest = claims
            .min_by_key(|&(&member, claim)| (self.delay(claim), member != target, !claim.owns));
        soonest.map_or(target, |(&member, _)| member)
    }

    /// What the `count`th task adds to a member's burden. It rises with the count, so the sum over all
    /// members is least when each has a share in proportion to its threads.
    fn cost(&self, member: usize, count: usize) -> i64 {
        /// Most thread counts divide it.
        const SCALE: i64 = 720_720 * 16;
        (2 * count as i64 - 1) * (SCALE / self.members[member].threads.clamp(1, 4096) as i64)
    }
}
