//! A fuzz target for what the members of a group tell each other.

use millbeck_mutation::fuzz;

use super::assignor::Policy;
use super::leader::assign;
use super::messages::{Holding, Orders, Petition, Subtopology, Task, decode, encode};

const POLICY: Policy = Policy {
    standbys: 1,
    max_warmups: 1,
    acceptable_lag: 10,
};

fn report(process: &str, owns: bool) -> Vec<u8> {
    let mut petition = Petition::default();
    let inputs = [("left".to_owned(), 2), ("right".to_owned(), 3)].into();
    petition.profile.subtopologies.insert(
        0,
        Subtopology {
            inputs,
            has_changelog: true,
        },
    );
    (petition.profile.process, petition.profile.threads) = (process.to_owned(), 2);
    petition
        .profile
        .tags
        .insert("zone".to_owned(), process.to_owned());
    let holding = |partition| Holding {
        task: Task(0, partition),
        owns,
        offset: 100,
        lag: owns.then_some(5),
        ..Holding::default()
    };
    petition.tasks = (0..2).map(holding).collect();
    encode(&petition)
}

fn seeds() -> Vec<Vec<u8>> {
    vec![report("b", false), report("c", true)]
}

/// A report reaches the leader, whose orders must be readable.
fn run(input: &[u8]) -> bool {
    let assignments = assign(&[report("a", true), input.to_vec()], POLICY);
    let orders: Orders = decode(&assignments[1].data).expect("the leader wrote them");
    orders.refusal.is_none()
}

#[test]
fn a_report_of_billions_of_tasks_is_refused() {
    let report = String::from_utf8(report("b", false)).unwrap();
    assert!(run(report.as_bytes()));
    assert!(!run(report
        .replace("\"right\":3", "\"right\":4294967295")
        .as_bytes()));
}

#[test]
fn reports() {
    fuzz(500, seeds(), run);
}
