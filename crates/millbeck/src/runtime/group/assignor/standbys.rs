//! Who keeps copies of each task's stores.

use std::cmp::Reverse;

use super::Problem;

/// Returns each task's standbys, and the copies, by task and member, that would be better placed than
/// one of those but have yet to catch up. No copy is given up for one that is further behind.
pub(super) fn choose(
    problem: &Problem<'_>,
    homes: &[usize],
) -> (Vec<Vec<usize>>, Vec<(usize, usize)>) {
    let mut loads = vec![0; problem.members.len()];
    let mut standbys = vec![Vec::new(); homes.len()];
    for (index, task) in problem.tasks.iter().enumerate() {
        let mut copies = vec![homes[index]];
        while task.has_changelog && copies.len() <= problem.policy.standbys {
            let others = task.claims.iter().filter(|(it, _)| !copies.contains(it));
            let best = others.min_by_key(|&(&member, claim)| {
                (
                    shared_tags(problem, member, &copies),
                    problem.delay(claim) > 0,
                    !(claim.follows || claim.owns),
                    problem.cost(member, loads[member] + 1),
                    claim.lag,
                )
            });
            let Some((&member, _)) = best else { break };
            loads[member] += 1;
            copies.push(member);
        }
        standbys[index] = copies.split_off(1);
    }

    // Each move lowers the sum of all costs, so this ends.
    let mut wished = Vec::new();
    while let Some(step) = best_move(problem, homes, (&standbys, &wished), &loads) {
        let from = &mut standbys[step.task][step.place];
        loads[*from] -= 1;
        loads[step.to] += 1;
        match step.must_wait {
            true => wished.push((step.task, step.to)),
            false => *from = step.to,
        }
    }
    (standbys, wished)
}

/// How many of a member's tags it shares with each of a task's copies, in all.
fn shared_tags(problem: &Problem<'_>, member: usize, copies: &[usize]) -> usize {
    let tags = &problem.members[member].tags;
    let theirs = copies.iter().flat_map(|&copy| &problem.members[copy].tags);
    theirs
        .filter(|&(key, value)| tags.get(key) == Some(value))
        .count()
}

/// Giving one of a task's copies to another member. The best sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Move {
    must_wait: bool,
    must_begin: bool,
    gain: Reverse<i64>,
    task: usize,
    /// Among the task's standbys.
    place: usize,
    to: usize,
}

/// A move to a less burdened member that spreads the copies no worse. A task waits for one at a time.
fn best_move(
    problem: &Problem<'_>,
    homes: &[usize],
    (standbys, wished): (&[Vec<usize>], &[(usize, usize)]),
    loads: &[usize],
) -> Option<Move> {
    let mut best: Option<Move> = None;
    for (task, (work, standbys)) in problem.tasks.iter().zip(standbys).enumerate() {
        if wished.iter().any(|&(other, _)| other == task) {
            continue;
        }
        for (place, &from) in standbys.iter().enumerate() {
            let mut others = standbys.clone();
            others[place] = homes[task];
            for (&to, claim) in &work.claims {
                let gain = problem.cost(from, loads[from]) - problem.cost(to, loads[to] + 1);
                if gain > 0
                    && !others.contains(&to)
                    && shared_tags(problem, to, &others) <= shared_tags(problem, from, &others)
                {
                    let step = Move {
                        must_wait: problem.delay(claim) > problem.delay(&work.claims[&from]),
                        must_begin: !claim.follows,
                        gain: Reverse(gain),
                        task,
                        place,
                        to,
                    };
                    best = Some(best.map_or(step, |best| best.min(step)));
                }
            }
        }
    }
    best
}
