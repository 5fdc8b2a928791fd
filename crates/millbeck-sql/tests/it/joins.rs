//! Joins over several partitions and through crashes, beside a plain recomputation.

use std::collections::BTreeMap;

use crate::queries::Case;

const KINDS: [&str; 4] = ["INNER", "LEFT", "RIGHT", "FULL"];

/// What makes the right side stay, and two things that make it move.
const RIGHT_SIDES: [&str; 3] = [
    "PARTITIONS=3",
    "PARTITIONS=2",
    "PARTITIONS=3, KEY_FORMAT='DELIMITED'",
];

/// A record's key, its one value, and its time.
type Sent = (i32, i32, i64);

/// The values that a join pairs, with nulls for the rows that `kind` keeps without a partner.
fn recompute(
    kind: &str,
    left: &[Sent],
    right: &[Sent],
    matches: impl Fn(&Sent, &Sent) -> bool,
) -> Vec<String> {
    let mut rows = Vec::new();
    for row in left {
        let partners = right.iter().filter(|other| matches(row, other));
        let pairs: Vec<String> = partners
            .map(|other| format!("{}, {}", row.1, other.1))
            .collect();
        if pairs.is_empty() && matches!(kind, "LEFT" | "FULL") {
            rows.push(format!("{}, null", row.1));
        }
        rows.extend(pairs);
    }
    let unmatched = right
        .iter()
        .filter(|other| !left.iter().any(|row| matches(row, other)));
    if matches!(kind, "RIGHT" | "FULL") {
        rows.extend(unmatched.map(|other| format!("null, {}", other.1)));
    }
    rows.sort();
    rows
}

#[test]
fn joined_tables_end_as_a_recomputation_does() {
    let by_key = KINDS.map(|kind| (kind, "l.k"));
    let mut random = fastrand::Rng::with_seed(11);
    for (kind, side) in by_key.into_iter().chain([("INNER", "a"), ("LEFT", "a")]) {
        for properties in RIGHT_SIDES {
            let key = if kind == "FULL" { "ROWKEY" } else { "l.k" };
            let script = format!(
                "CREATE TABLE l (k INT PRIMARY KEY, a INT) WITH (PARTITIONS=3);
                 CREATE TABLE r (k INT PRIMARY KEY, b INT) WITH ({properties});
                 CREATE TABLE o AS SELECT {key}, a, b FROM l {kind} JOIN r ON {side} = r.k;"
            );
            let (mut case, mut tables) = (Case::start(&script), [BTreeMap::new(), BTreeMap::new()]);
            for time in 0..40 {
                let (table, key) = (random.usize(..2), random.i32(0..8));
                let (name, column) = [("l", "a"), ("r", "b")][table];
                let value = (random.u8(..4) > 0).then(|| random.i32(0..8));
                let json = value.map_or("null".to_owned(), |value| {
                    format!(r#"{{"{column}":{value}}}"#)
                });
                case.send(&format!("{name} | {key} | {json} | {time}"), time % 13 == 0);
                tables[table].insert(key, value.map(|value| (key, value, time)));
            }
            let [left, right] =
                tables.map(|table| table.into_values().flatten().collect::<Vec<Sent>>());
            let matches =
                |row: &Sent, other: &Sent| other.0 == if side == "a" { row.1 } else { row.0 };
            let expected = recompute(kind, &left, &right, matches);
            assert!(!expected.is_empty(), "{script}");
            assert_eq!(case.pull("SELECT a, b FROM o"), expected, "{script}");
        }
    }
}

#[test]
fn joined_streams_give_the_pairs_of_a_recomputation() {
    const KEYS: i32 = 6;
    let mut random = fastrand::Rng::with_seed(12);
    for kind in KINDS {
        for properties in RIGHT_SIDES {
            let script = format!(
                "CREATE STREAM l (k INT KEY, a INT) WITH (PARTITIONS=3);
                 CREATE STREAM r (k INT KEY, b INT) WITH ({properties});
                 SELECT a, b FROM l {kind} JOIN r WITHIN 4 MILLISECONDS GRACE PERIOD 0 SECONDS ON l.k = r.k
                 WHERE IFNULL(a, b) >= 0 EMIT CHANGES;"
            );
            let (mut case, mut streams) = (Case::start(&script), [Vec::new(), Vec::new()]);
            for value in 0..40 {
                let (stream, key) = (random.usize(..2), random.i32(0..KEYS));
                let (name, column) = [("l", "a"), ("r", "b")][stream];
                case.send(
                    &format!(r#"{name} | {key} | {{"{column}":{value}}} | {value}"#),
                    value % 13 == 0,
                );
                streams[stream].push((key, value, i64::from(value)));
            }
            // These close the windows of every partition, and WHERE hides them.
            for key in 0..KEYS {
                case.send(&format!(r#"l | {key} | {{"a":-1}} | 1000"#), false);
                case.send(&format!(r#"r | {key} | {{"b":-1}} | 1000"#), false);
            }
            let mut found: Vec<String> = case.written.into_iter().map(|(row, _)| row).collect();
            found.sort();
            let matches =
                |row: &Sent, other: &Sent| row.0 == other.0 && row.2.abs_diff(other.2) <= 4;
            assert_eq!(
                found,
                recompute(kind, &streams[0], &streams[1], matches),
                "{script}"
            );
        }
    }
}
