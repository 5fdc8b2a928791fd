//! What is written to the topics whose names begin with `result-`, as text.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use millbeck::log::{EmbeddedLog, Log, Offset, TopicPartition};
use millbeck::{Consumer, Topic};

use crate::support::Folder;

type Bytes = Option<Vec<u8>>;

/// A line for each record, by topic.
#[derive(PartialEq)]
pub(super) struct Results(BTreeMap<String, Vec<String>>);

impl Results {
    pub(super) fn parse(text: &str) -> Self {
        let topics = text.split("== ").skip(1).map(|section| {
            let mut lines = section.lines().map(str::to_owned);
            (lines.next().unwrap(), lines.collect())
        });
        Self(topics.collect())
    }

    /// The topics that have the same records in both.
    pub(super) fn topics_as_in(&self, other: &Self) -> Vec<&str> {
        let same = self
            .0
            .iter()
            .filter(|(topic, lines)| other.0[*topic] == **lines);
        same.map(|(topic, _)| &**topic).collect()
    }
}

impl fmt::Display for Results {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (topic, lines) in &self.0 {
            writeln!(formatter, "== {topic}")?;
            lines
                .iter()
                .try_for_each(|line| writeln!(formatter, "{line}"))?;
        }
        Ok(())
    }
}

/// What `work` adds, sorted. Of a table it is each key's last row, since commits fall by chance.
pub(super) fn results_of(folder: &Folder, work: impl FnOnce()) -> Results {
    let open = || -> Arc<dyn Log> { Arc::new(EmbeddedLog::open(folder.path("data/log")).unwrap()) };
    let ends = ends_of_results(&open());
    work();
    let log = open();
    let added = ends.into_iter().map(|(topic, ends)| {
        let lines = lines_from(&log, &topic, &ends);
        (topic, lines)
    });
    Results(added.collect())
}

fn ends_of_results(log: &Arc<dyn Log>) -> BTreeMap<String, Vec<Offset>> {
    let mut names = log.topic_names().unwrap();
    names.retain(|name| name.starts_with("result-"));
    let with_ends = |name: String| {
        let partitions = 0..log.topic(&name).unwrap().unwrap().partitions;
        let end = |index| {
            log.offsets(&TopicPartition::new(&*name, index))
                .unwrap()
                .end
        };
        (name.clone(), partitions.map(end).collect())
    };
    names.into_iter().map(with_ends).collect()
}

fn lines_from(log: &Arc<dyn Log>, topic: &str, starts: &[Offset]) -> Vec<String> {
    let mut consumer = Consumer::new(log, Topic::<Bytes, Bytes>::new(topic)).unwrap();
    for (index, &start) in (0..).zip(starts) {
        consumer
            .seek(log, &TopicPartition::new(topic, index), start)
            .unwrap();
    }
    let records = std::iter::from_fn(|| consumer.poll().unwrap());
    let mut records =
        Vec::from_iter(records.map(|record| (text(&record.key), text(&record.value))));
    let info = log.topic(topic).unwrap().unwrap();
    if info
        .setting("cleanup.policy")
        .is_some_and(|policy| policy.contains("compact"))
    {
        let mut last = BTreeMap::new();
        last.extend(records);
        records = last.into_iter().collect();
    }
    records.sort();
    records
        .iter()
        .map(|(key, value)| format!("{key} {value}"))
        .collect()
}

fn text(bytes: &Bytes) -> String {
    let escaped = bytes.as_ref().map(|bytes| bytes.escape_ascii().to_string());
    escaped.map_or("null".to_owned(), |text| {
        text.replace("\\\"", "\"").replace("\\x00", "\\0")
    })
}
