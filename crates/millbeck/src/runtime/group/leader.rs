//! The leader's part: from every member's petition to every member's orders.
//!
//! Members may run different versions of a topology, whose sub-topologies are numbered differently, or
//! even cut differently. So they are known by what they read. Those that share a topic are one
//! *family*, and a partition of a family goes to one member, which runs all that it has of it. No
//! partition can then have two readers.

use std::collections::{BTreeMap, BTreeSet};

use millbeck_log::{Assignment, TopicPartition};

use super::assignor::{self, Candidate, Claim, Placement, Policy, Work};
use super::messages::{Holding, Orders, Petition, Task, Whereabouts, decode, encode};

/// One partition of one family: what each member that can run it has of it.
type Unit = BTreeMap<usize, Share>;

#[derive(Default)]
struct Share {
    has_changelog: bool,
    tasks: Vec<Holding>,
}

pub(super) fn assign(reports: &[Vec<u8>], policy: Policy) -> Vec<Assignment> {
    let read: Vec<Result<Petition, _>> = reports
        .iter()
        .map(|it| decode(it).and_then(Petition::checked))
        .collect();
    let readable = read.iter().enumerate();
    let mut petitions: Vec<_> = readable
        .filter_map(|(index, petition)| Some((index, petition.as_ref().ok()?)))
        .collect();
    // The order of the reports is the broker's whim, and ties should fall the same way each time.
    petitions.sort_by_key(|(_, petition)| &petition.profile.process);
    let (places, petitions): (Vec<_>, Vec<_>) = petitions.into_iter().unzip();

    let refuse = |petition: &Result<Petition, String>| Assignment {
        partitions: Vec::new(),
        data: encode(&Orders {
            refusal: (petition.as_ref().err())
                .map(|why| format!("the group's leader cannot read this instance's report: {why}")),
            ..Orders::default()
        }),
    };
    let mut assignments: Vec<_> = read.iter().map(refuse).collect();
    // What a refused member owns is not known, so nothing changes hands until it has left.
    let may_grant = petitions.len() == reports.len();
    let orders = orders(&petitions, policy, may_grant);
    for ((place, petition), orders) in places.into_iter().zip(petitions).zip(orders) {
        assignments[place] = Assignment {
            partitions: partitions(petition, &orders),
            data: encode(&orders),
        };
    }
    assignments
}

fn orders(petitions: &[&Petition], policy: Policy, may_grant: bool) -> Vec<Orders> {
    let candidate = |petition: &&Petition| Candidate {
        threads: petition.profile.threads,
        tags: petition.profile.tags.clone(),
    };
    let members: Vec<_> = petitions.iter().map(candidate).collect();
    let units = units(petitions);
    let work = |(&(family, _), unit)| work(family, unit);
    let tasks: Vec<_> = units.iter().map(work).collect();
    let placements = assignor::assign(&members, &tasks, policy);

    let servers = petitions.iter().map(|it| it.profile.server.clone());
    let blank = |petition: &&Petition| Orders {
        digest: petition.digest,
        acceptable_lag: policy.acceptable_lag,
        servers: servers.clone().collect(),
        ..Orders::default()
    };
    let mut orders: Vec<_> = petitions.iter().map(blank).collect();
    for ((unit, work), placement) in units.values().zip(&tasks).zip(&placements) {
        for (&member, share) in unit {
            for holding in &share.tasks {
                orders[member].add(member, holding, (work, placement), may_grant);
            }
        }
    }
    orders
}

impl Orders {
    fn add(
        &mut self,
        member: usize,
        &Holding { task, owns, .. }: &Holding,
        (work, placement): (&Work, &Placement),
        may_grant: bool,
    ) {
        let is_active = placement.active == Some(member) && (owns || may_grant);
        self.hands_over |= owns && !is_active;
        for (tasks, has_it) in [
            (&mut self.active, is_active),
            (&mut self.standby, placement.standbys.contains(&member)),
            (&mut self.warmups, placement.warmups.contains(&member)),
            (&mut self.incoming, placement.target == member && !is_active),
        ] {
            tasks.extend(has_it.then_some(task));
        }
        let copies = placement.active.iter().chain(&placement.standbys);
        let others = copies.filter(|&&other| other != member);
        self.elsewhere.extend(others.map(|&other| Whereabouts {
            task,
            member: other,
            is_active: placement.active == Some(other),
            lag: work.claims[&other].lag,
        }));
    }
}

/// By family and partition.
fn units(petitions: &[&Petition]) -> BTreeMap<(usize, u32), Unit> {
    let families = families(petitions);
    let mut units = BTreeMap::<_, Unit>::new();
    for (member, petition) in petitions.iter().enumerate() {
        let held: BTreeMap<_, _> = petition.tasks.iter().map(|it| (it.task, *it)).collect();
        for (&number, subtopology) in &petition.profile.subtopologies {
            let reads = |topic: &&str| subtopology.inputs.contains_key(*topic);
            let Some(family) = families.iter().position(|it| it.iter().any(reads)) else {
                continue;
            };
            for partition in 0..subtopology.task_count() {
                let task = Task(number, partition);
                let unit = units.entry((family, partition)).or_default();
                let share = unit.entry(member).or_default();
                share.has_changelog |= subtopology.has_changelog;
                share
                    .tasks
                    .push(held.get(&task).copied().unwrap_or(Holding {
                        task,
                        ..Holding::default()
                    }));
            }
        }
    }
    units
}

/// The topics of each family.
fn families<'a>(petitions: &[&'a Petition]) -> Vec<BTreeSet<&'a str>> {
    let mut families: Vec<BTreeSet<&str>> = Vec::new();
    let all = petitions.iter().map(|it| &it.profile.subtopologies);
    for subtopology in all.flat_map(BTreeMap::values) {
        let mut topics: BTreeSet<_> = subtopology.inputs.keys().map(String::as_str).collect();
        let related = families.extract_if(.., |family| !family.is_disjoint(&topics));
        let related: Vec<_> = related.flatten().collect();
        topics.extend(related);
        families.push(topics);
    }
    families.sort();
    families
}

/// The changelogs' ends are taken to be the furthest that any member knows of, so the leader need not
/// ask the log.
fn work(family: usize, unit: &Unit) -> Work {
    let sum = |share: &Share, figure: fn(&Holding) -> u64| {
        share.tasks.iter().map(figure).fold(0, u64::saturating_add)
    };
    let known_end = |share| sum(share, |it| it.offset.saturating_add(it.lag.unwrap_or(0)));
    let end = unit.values().map(known_end).max().unwrap_or(0);
    let claim = |(&member, share): (&usize, &Share)| {
        let any = |flag: fn(&Holding) -> bool| share.tasks.iter().any(flag);
        // Reports are made at different moments, so a member's own measure is the better one.
        let lag = match any(|it| it.lag.is_some()) {
            true => sum(share, |it| it.lag.unwrap_or(0)),
            false => end - sum(share, |it| it.offset),
        };
        let claim = Claim {
            lag: if share.has_changelog { lag } else { 0 },
            owns: any(|it| it.owns),
            follows: any(|it| it.follows),
            awaits: any(|it| it.awaits),
        };
        (member, claim)
    };
    Work {
        family,
        has_changelog: unit.values().any(|share| share.has_changelog),
        claims: unit.iter().map(claim).collect(),
    }
}

fn partitions(petition: &Petition, orders: &Orders) -> Vec<TopicPartition> {
    let of_task = |&Task(number, partition)| {
        let inputs = petition.profile.subtopologies[&number].inputs.iter();
        inputs
            .filter(move |&(_, &count)| partition < count)
            .map(move |(topic, _)| TopicPartition::new(topic.as_str(), partition))
    };
    orders.active.iter().flat_map(of_task).collect()
}

#[cfg(test)]
mod tests {
    use super::super::messages::{Profile, Subtopology};
    use super::*;

    const POLICY: Policy = Policy {
        standbys: 0,
        max_warmups: 1,
        acceptable_lag: 0,
    };

    /// Each sub-topology is the letters of the topics that it reads, which have two partitions.
    fn petition(process: &str, subtopologies: &[&str], owned: &[Task]) -> Vec<u8> {
        let subtopology = |topics: &&str| Subtopology {
            inputs: topics.chars().map(|it| (it.to_string(), 2)).collect(),
            has_changelog: false,
        };
        let holding = |&task| Holding {
            task,
            owns: true,
            ..Holding::default()
        };
        encode(&Petition {
            profile: Profile {
                process: process.to_owned(),
                subtopologies: (0..).zip(subtopologies.iter().map(subtopology)).collect(),
                ..Profile::default()
            },
            digest: 0,
            tasks: owned.iter().map(holding).collect(),
        })
    }

    fn read(assignment: &Assignment) -> Vec<String> {
        let partitions = assignment.partitions.iter();
        partitions.map(ToString::to_string).collect()
    }

    #[test]
    fn versions_that_number_or_cut_their_tasks_differently_never_share_a_partition() {
        let old = petition("1", &["a", "b", "c"], &[]);
        let new = petition("2", &["d", "c", "ab"], &[]);
        let assignments = assign(&[old, new], POLICY);
        let mut all: Vec<_> = assignments.iter().flat_map(read).collect();
        all.sort();
        assert_eq!(all.join(" "), "a-0 a-1 b-0 b-1 c-0 c-1 d-0 d-1");
        assert_eq!(read(&assignments[0]).len(), 3);
    }

    #[test]
    fn a_later_release_is_read_unless_it_says_otherwise() {
        let later = |readable_by| {
            let mut report: serde_json::Value =
                serde_json::from_slice(&petition("2", &["a"], &[])).unwrap();
            (report["version"], report["readable_by"]) = (7.into(), readable_by);
            report["body"]["novelty"] = true.into();
            let ours = petition("1", &["a"], &[Task(0, 1)]);
            assign(&[report.to_string().into(), ours], POLICY)
        };
        assert_eq!(read(&later(1.into())[0]), ["a-0"]);
        let assignments = later(7.into());
        let refusal = decode::<Orders>(&assignments[0].data).unwrap().refusal;
        assert!(refusal.unwrap().contains("version 7"));
        // It may own the other partition.
        assert_eq!(read(&assignments[1]), ["a-1"]);
    }
}
