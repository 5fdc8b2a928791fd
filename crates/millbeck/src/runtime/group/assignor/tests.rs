//! Random groups are rebalanced until they are still, and each step is checked on the way.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::*;

const FAR: u64 = 1_000_000;

struct Model {
    members: Vec<Candidate>,
    tasks: Vec<Work>,
    policy: Policy,
    zones: usize,
}

impl Model {
    fn random(random: &mut Rng) -> Self {
        let mut tasks = Vec::new();
        for family in 0..random.usize(1..5) {
            let task = Work {
                family,
                has_changelog: random.bool(),
                claims: BTreeMap::new(),
            };
            tasks.extend(vec![task; random.usize(1..9)]);
        }
        let mut model = Self {
            members: Vec::new(),
            tasks,
            policy: Policy {
                standbys: random.usize(0..3),
                max_warmups: random.usize(1..4),
                acceptable_lag: 100,
            },
            zones: random.usize(1..4),
        };
        (0..random.usize(1..5)).for_each(|_| model.add(1));
        model
    }

    fn add(&mut self, threads: usize) {
        let member = self.members.len();
        let tags = [("zone".to_owned(), (member % self.zones).to_string())].into();
        self.members.push(Candidate { threads, tags });
        for task in &mut self.tasks {
            let claim = Claim {
                lag: FAR * u64::from(task.has_changelog),
                ..Claim::default()
            };
            task.claims.insert(member, claim);
        }
    }

    fn crash_last(&mut self) {
        self.members.pop();
        for task in &mut self.tasks {
            task.claims.pop_last();
        }
    }

    /// One rebalance, which the members obey. Those that `catch_up` says so of then catch up.
    fn rebalance(&mut self, mut catch_up: impl FnMut() -> bool) -> Vec<Placement> {
        let placements = assign(&self.members, &self.tasks, self.policy);
        let mut extra = 0;
        for (task, placement) in self.tasks.iter_mut().zip(&placements) {
            let copies: BTreeSet<_> = placement.standbys.iter().chain(&placement.active).collect();
            assert_eq!(
                copies.len(),
                placement.standbys.len() + usize::from(placement.active.is_some())
            );
            extra += copies.len().saturating_sub(self.policy.standbys + 1);
            if let Some(active) = placement.active {
                assert!(task.owners().all(|owner| owner == active), "two owners");
                let someone_is_ready = task.claims.values().any(|claim| claim.lag == 0);
                assert!(task.claims[&active].lag == 0 || !someone_is_ready);
            }
            for (member, claim) in &mut task.claims {
                claim.owns = placement.active == Some(*member);
                claim.follows = placement.standbys.contains(member);
                claim.awaits = placement.target == *member && !claim.owns;
                if claim.owns || claim.follows && catch_up() {
                    claim.lag = 0;
                } else if !claim.follows && task.has_changelog && placement.active.is_some() {
                    claim.lag = FAR;
                }
            }
        }
        assert!(extra <= self.policy.max_warmups);
        placements
    }

    /// Rebalances for as long as some member would ask for it.
    fn converge(&mut self, random: &mut Rng) -> Vec<Placement> {
        for _ in 0..400 {
            let placements = self.rebalance(|| random.bool());
            let is_still = |it: &Placement| it.active.is_some() && it.warmups.is_empty();
            if placements.iter().all(is_still) {
                assert!(placements.iter().all(|it| it.active == Some(it.target)));
                return placements;
            }
        }
        panic!("the group never comes to rest");
    }

    fn counts(&self, placements: &[Placement], family: Option<usize>) -> Vec<usize> {
        let mut counts = vec![0; self.members.len()];
        for (task, placement) in self.tasks.iter().zip(placements) {
            counts[placement.target] += usize::from(family.is_none_or(|it| it == task.family));
        }
        counts
    }

    fn assert_at_its_best(&self, placements: &[Placement]) {
        for family in (0..4).map(Some).chain([None]) {
            let counts = self.counts(placements, family);
            let (least, most) = (counts.iter().min().unwrap(), counts.iter().max().unwrap());
            assert!(most - least <= 1, "family {family:?}: {counts:?}");
        }
        for (task, placement) in self.tasks.iter().zip(placements) {
            let standbys = self.policy.standbys.min(self.members.len() - 1);
            let standbys = standbys * usize::from(task.has_changelog);
            assert_eq!(placement.standbys.len(), standbys);
            let copies = placement.standbys.iter().chain(&placement.active);
            let zones: BTreeSet<_> = copies.map(|member| member % self.zones).collect();
            assert_eq!(zones.len(), self.zones.min(standbys + 1));
        }
    }
}

fn for_seeds(check: impl Fn(Model, &mut Rng)) {
    for seed in 0..300 {
        println!("seed {seed}");
        let random = &mut Rng::with_seed(seed);
        check(Model::random(random), random);
    }
}

#[test]
fn whatever_comes_and_goes_the_group_comes_to_rest_balanced_and_spread() {
    for_seeds(|mut model, random| {
        for _ in 0..6 {
            match model.members.len() > 1 && random.bool() {
                true => model.crash_last(),
                false => model.add(1),
            }
            for _ in 0..random.u32(0..3) {
                model.rebalance(|| random.bool());
            }
        }
        let placements = model.converge(random);
        model.assert_at_its_best(&placements);
        let again = model.rebalance(|| true);
        let actives = |all: &[Placement]| all.iter().map(|it| it.active).collect::<Vec<_>>();
        assert_eq!(actives(&again), actives(&placements));
    });
}

#[test]
fn a_newcomer_moves_little_but_its_own_share() {
    for_seeds(|mut model, random| {
        let before = model.converge(random);
        model.add(1);
        let after = model.converge(random);
        let pairs = before.iter().zip(&after);
        let moved = pairs.filter(|(old, new)| old.active != new.active).count();
        let share = model.counts(&after, None).pop().unwrap();
        // Evening out a family can take an exchange between two others.
        assert!(moved <= share + 2, "{moved} moved for a share of {share}");
    });
}

#[test]
fn the_tasks_of_a_crashed_member_go_to_their_standbys_at_once() {
    for_seeds(|mut model, random| {
        model.policy.standbys = 1;
        model.add(1);
        model.converge(random);
        let before = model.rebalance(|| true);
        model.crash_last();
        let after = model.rebalance(|| false);
        for (old, new) in before.iter().zip(after) {
            if old.active == Some(model.members.len()) {
                assert!(new.active.is_some());
                assert!(old.standbys.is_empty() || old.standbys.contains(&new.active.unwrap()));
            }
        }
    });
}

#[test]
fn standbys_are_shared_out_too() {
    for_seeds(|mut model, random| {
        model.policy.standbys = 1;
        model.converge(random);
        model.add(1);
        model.members.iter_mut().for_each(|it| it.tags.clear());
        let mut counts = vec![0; model.members.len()];
        for placement in model.converge(random) {
            placement.standbys.iter().for_each(|&it| counts[it] += 1);
        }
        let (least, most) = (counts.iter().min().unwrap(), counts.iter().max().unwrap());
        assert!(most - least <= 2, "{counts:?}");
    });
}

#[test]
fn shares_follow_threads() {
    let random = &mut Rng::with_seed(0);
    let mut model = Model::random(random);
    model.tasks = vec![model.tasks[0].clone(); 12];
    (0..model.members.len()).for_each(|_| model.crash_last());
    [1, 2, 3].into_iter().for_each(|threads| model.add(threads));
    let placements = model.converge(random);
    assert_eq!(model.counts(&placements, None), [2, 4, 6]);
}

#[test]
fn a_task_that_two_members_claim_is_taken_from_both() {
    let mut model = Model::random(&mut Rng::with_seed(0));
    model.add(1);
    for claim in model.tasks[0].claims.values_mut() {
        claim.owns = true;
    }
    assert_eq!(model.rebalance(|| true)[0].active, None);
    assert!(model.rebalance(|| true)[0].active.is_some());
}
