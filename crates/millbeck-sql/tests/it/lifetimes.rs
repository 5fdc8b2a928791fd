//! `TTL` and `DEDUPLICATE` over several partitions and through crashes, beside a plain model.

use std::collections::BTreeMap;

use fastrand::Rng;
use millbeck::log::partition_for_key;

use crate::queries::Case;

const LENGTH_MS: i64 = 30;

/// Forty keys, each with its time.
fn arrivals(seed: u64) -> Vec<(i32, i64)> {
    let (mut random, mut time) = (Rng::with_seed(seed), 0);
    let next = |_| {
        time += random.i64(1..12);
        (random.i32(0..6), time)
    };
    (0..40).map(next).collect()
}

#[test]
fn a_group_starts_afresh_after_its_tombstone() {
    let mut case = Case::start(
        "CREATE STREAM s (k INT KEY, a INT) WITH (PARTITIONS=3);
         CREATE TABLE o WITH (TTL='30 MILLISECONDS') AS SELECT k, COUNT(*) AS n FROM s GROUP BY k;",
    );
    let task_of = |key: i32| partition_for_key(&key.to_be_bytes(), 3);
    let mut groups = BTreeMap::<i32, (i64, i64)>::new();
    for (key, time) in arrivals(1) {
        let is_over = |other: &i32, (_, last): &mut (i64, i64)| {
            task_of(*other) == task_of(key) && *last + LENGTH_MS <= time
        };
        let tombstone = |(key, (_, last))| (format!("{key} | null"), last + LENGTH_MS);
        let mut wanted: Vec<(String, i64)> =
            groups.extract_if(.., is_over).map(tombstone).collect();
        wanted.sort_by_key(|(_, time)| *time);
        let group = groups.entry(key).or_default();
        *group = (group.0 + 1, time);
        wanted.push((format!(r#"{key} | {{"N":{}}}"#, group.0), time));
        case.send(&format!(r#"s | {key} | {{"a":1}} | {time}"#), time % 3 == 0);
        assert_eq!(std::mem::take(&mut case.written), wanted);
    }
    let left = groups.iter().map(|(key, (n, _))| format!("{key}, {n}"));
    assert_eq!(case.pull("SELECT * FROM o;"), left.collect::<Vec<_>>());
}

#[test]
fn a_stream_joins_only_the_rows_that_live_at_its_time() {
    // The stream moves to the table, or stays where it is.
    for partitions in [2, 3] {
        let mut case = Case::start(&format!(
            "CREATE STREAM s (k INT KEY, a INT) WITH (PARTITIONS={partitions});
             CREATE TABLE t (k INT PRIMARY KEY, b INT) WITH (PARTITIONS=3, TTL='30 MILLISECONDS');
             CREATE STREAM o AS SELECT s.k, b FROM s JOIN t ON s.k = t.k;"
        ));
        let (mut written, mut wanted) = (BTreeMap::new(), Vec::new());
        for (index, (key, time)) in arrivals(2).into_iter().enumerate() {
            let source = ["t", "s"][index % 2];
            let line = format!(r#"{source} | {key} | {{"b":{time}}} | {time}"#);
            case.send(&line, time % 3 == 0);
            if source == "t" {
                written.insert(key, time);
            } else if let Some(then) = written.get(&key).filter(|&it| time < it + LENGTH_MS) {
                wanted.push((format!(r#"{key} | {{"B":{then}}}"#), time));
            }
        }
        assert!(!wanted.is_empty());
        assert_eq!(case.written, wanted);
    }
}

#[test]
fn one_row_of_each_new_key_passes_within_the_period() {
    let mut case = Case::start(
        "CREATE STREAM s (k INT KEY, id INT) WITH (PARTITIONS=3);
         CREATE STREAM o WITH (DEDUPLICATE='30 MILLISECONDS') AS SELECT id, k FROM s PARTITION BY id;",
    );
    let (mut passed, mut wanted) = (BTreeMap::new(), Vec::new());
    for (id, time) in arrivals(3) {
        let line = format!(r#"s | {time} | {{"id":{id}}} | {time}"#);
        case.send(&line, time % 3 == 0);
        if passed.get(&id).is_none_or(|then| then + LENGTH_MS <= time) {
            passed.insert(id, time);
            wanted.push((format!(r#"{id} | {{"K":{time}}}"#), time));
        }
    }
    assert!(wanted.len() < 40);
    assert_eq!(case.written, wanted);
}
