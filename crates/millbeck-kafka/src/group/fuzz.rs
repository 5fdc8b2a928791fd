//! A fuzz target for the envelopes that other members of a group write.

use bytes::Bytes;
use millbeck_log::{Assignment, Report, TopicPartition};
use millbeck_mutation::fuzz;

use super::envelope::{open_assignment, open_report, seal_assignment, seal_report};

fn seeds() -> Vec<Vec<u8>> {
    let (topics, data) = (vec!["in".to_owned(), "out".to_owned()], b"data".to_vec());
    let partitions = topics
        .iter()
        .map(|topic| TopicPartition::new(topic.as_str(), 1));
    let assignment = Assignment {
        partitions: partitions.collect(),
        data: data.clone(),
    };
    let sealed = [
        seal_assignment(7, assignment),
        seal_report(7, &Report { topics, data }),
    ];
    sealed.into_iter().flatten().map(Vec::from).collect()
}

fn run(input: &[u8]) -> bool {
    let bytes = Bytes::copy_from_slice(input);
    open_report(bytes.clone()).is_some() | open_assignment(bytes).is_some()
}

#[test]
fn envelopes() {
    fuzz(2000, seeds(), run);
}
