//! Where each task should end up.

use std::cmp::Reverse;

use super::{Problem, Work};

/// By this weight, evening out a family is worth unsettling the totals, which the next move mends.
const FAMILY_WEIGHT: i64 = 3;

struct Loads<'a> {
    problem: &'a Problem<'a>,
    totals: Vec<usize>,
    /// By family, and then by member.
    families: Vec<Vec<usize>>,
}

impl Loads<'_> {
    /// The cost of a member's last task of a family, were it to have `more` of them.
    fn cost(&self, task: &Work, member: usize, more: usize) -> i64 {
        let cost = |count: usize| self.problem.cost(member, count + more);
        cost(self.totals[member]) + FAMILY_WEIGHT * cost(self.families[task.family][member])
    }

    fn add(&mut self, task: &Work, member: usize) {
        self.totals[member] += 1;
        self.families[task.family][member] += 1;
    }

    fn remove(&mut self, task: &Work, member: usize) {
        self.totals[member] -= 1;
        self.families[task.family][member] -= 1;
    }
}

pub(super) fn choose(problem: &Problem<'_>) -> Vec<usize> {
    let (tasks, members) = (problem.tasks, problem.members.len());
    let families = tasks.iter().map(|task| task.family + 1).max();
    let mut loads = Loads {
        problem,
        totals: vec![0; members],
        families: vec![vec![0; members]; families.unwrap_or(0)],
    };
    let mut settled = Vec::new();
    for task in tasks {
        let awaited = task.claims.iter().find(|(_, claim)| claim.awaits);
        let member = awaited.map(|(&member, _)| member).or(task.owners().next());
        member.inspect(|&member| loads.add(task, member));
        settled.push(member);
    }
    let mut targets = Vec::new();
    for (task, settled) in tasks.iter().zip(settled) {
        targets.push(settled.unwrap_or_else(|| {
            let best = task.claims.iter().min_by_key(|&(&member, claim)| {
                (problem.delay(claim), loads.cost(task, member, 1), claim.lag)
            });
            let (&member, _) = best.expect("some member can run each task");
            loads.add(task, member);
            member
        }));
    }
    // Each move lowers the sum of all costs, so this ends.
    while let Some((task, to)) = best_move(&loads, &targets) {
        loads.remove(&tasks[task], targets[task]);
        loads.add(&tasks[task], to);
        targets[task] = to;
    }
    targets
}

/// Of the moves that improve the balance most, the one that disturbs least.
fn best_move(loads: &Loads<'_>, targets: &[usize]) -> Option<(usize, usize)> {
    let problem = loads.problem;
    let tasks = problem.tasks.iter().zip(targets).enumerate();
    let moves = tasks.flat_map(|(index, (task, &from))| {
        let (saved, stops) = (loads.cost(task, from, 0), task.claims[&from].owns);
        task.claims.iter().filter_map(move |(&to, claim)| {
            let gain = saved - loads.cost(task, to, 1);
            let harm = (stops, !claim.owns, problem.delay(claim), !claim.follows);
            (gain > 0).then_some((Reverse(gain), harm, claim.lag, index, to))
        })
    });
    moves.min().map(|(.., task, to)| (task, to))
}
