//! `DISTINCT`, `FILTER`, a table's `MIN` and `MAX`, and `OVER`, against recomputing from all rows.
#![allow(clippy::unwrap_used)]

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use millbeck::{Emission, Topic};

use crate::trial::{Cell, Row, Rows, Trial};

const ROWS: i64 = 150;

/// Sends rows to the stream `s` or the table `t`, with crashes, and compares what is then there. Each
/// row's time is its own, and is out of order by less than `disorder_ms`.
fn check(statement: &str, source: &str, disorder_ms: i64, recompute: impl Fn(&[Row]) -> Rows) {
    for (seed, emission) in [(1, Emission::Coalesced), (2, Emission::EveryUpdate)] {
        let (mut trial, random) = (Trial::start(statement, emission), &mut Rng::with_seed(seed));
        let mut times: Vec<i64> = (0..ROWS).map(|index| 10 * index).collect();
        times.sort_by_cached_key(|time| time + random.i64(0..=disorder_ms));
        for (index, time) in (1..).zip(times) {
            let row = Row {
                k: Some(random.i64(0..if source == "t" { 25 } else { 5 })),
                a: (random.u8(..10) > 0).then(|| random.i64(0..3)),
                b: (random.u8(..10) > 0).then(|| random.i64(-6..6)),
                time,
                // A table ends with deletions, so that no later row can hide a wrong successor.
                is_deletion: source == "t" && (random.u8(..4) == 0 || index > ROWS - 12),
            };
            trial.send(source, row);
            if index % 20 == 0 {
                trial.crash_midway(random);
            }
        }
        trial.driver.run().unwrap();
        let (mut found, mut expected) = (trial.result(), recompute(&trial.rows(source)));
        found.sort();
        expected.sort();
        assert!(!expected.is_empty(), "{statement}");
        assert_eq!(found, expected, "{statement}, {emission:?}");
    }
}

/// The rows under each key, in the order of their times.
fn groups<K: Ord, I: IntoIterator<Item = K>>(
    rows: &[Row],
    keys: impl Fn(&Row) -> I,
) -> BTreeMap<K, Vec<Row>> {
    let (mut groups, mut rows) = (BTreeMap::<K, Vec<Row>>::new(), rows.to_vec());
    rows.sort_by_key(|row| row.time);
    for row in rows {
        for key in keys(&row) {
            groups.entry(key).or_default().push(row);
        }
    }
    groups
}

const CALLS: &str = "COUNT(DISTINCT b), COUNT(DISTINCT b) FILTER (WHERE k > 1), SUM(DISTINCT b),
    COUNT(DISTINCT k) FILTER (WHERE b > 0), COUNT(*) FILTER (WHERE b < 0), MIN(b), MAX(b) FILTER (WHERE k < 4)";

/// A row of `keys`, and then the results of [`CALLS`].
fn with_calls(keys: &[i64], rows: &[Row]) -> Vec<Cell> {
    let set = |value: fn(&Row) -> Cell| rows.iter().filter_map(value).collect::<BTreeSet<_>>();
    let all = set(|row| row.b);
    let results = [
        Some(all.len() as i64),
        Some(set(|row| row.b.filter(|_| row.k > Some(1))).len() as i64),
        Some(all.iter().sum()),
        Some(set(|row| row.k.filter(|_| row.b > Some(0))).len() as i64),
        Some(rows.iter().filter_map(|it| it.b).filter(|b| *b < 0).count() as i64),
        all.first().copied(),
        set(|row| row.b.filter(|_| row.k < Some(4))).last().copied(),
    ];
    keys.iter().copied().map(Some).chain(results).collect()
}

#[test]
fn streams_and_tables_are_aggregated_exactly() {
    let by = |key: fn(&Row) -> Cell| {
        move |rows: &[Row]| {
            let groups = groups(rows, key).into_iter();
            groups
                .map(|(key, rows)| with_calls(&[key], &rows))
                .collect()
        }
    };
    let grouped = |key, source| {
        format!(
            "CREATE TABLE o AS SELECT {key}, {CALLS} FROM {source} GROUP BY {key} HAVING COUNT(*) > 0;"
        )
    };
    check(&grouped("k", "s"), "s", 0, by(|row| row.k));
    for source in ["s", "t"] {
        check(&grouped("a", source), source, 0, by(|row| row.a));
        let whole = format!("CREATE TABLE o AS SELECT {CALLS} FROM {source};");
        check(&whole, source, 0, by(|_| Some(1)));
    }
}

/// The bounds of the windows that a row at this time is in, among a group's rows at these times.
type Windows = fn(i64, &[i64]) -> Vec<(i64, i64)>;

#[test]
fn windows_are_aggregated_exactly_whatever_the_order_of_rows() {
    let shapes: [(&str, Windows); 4] = [
        ("TUMBLING (SIZE 300 MILLISECONDS)", |time, _| {
            vec![(time - time % 300, time - time % 300 + 300)]
        }),
        (
            "HOPPING (SIZE 250 MILLISECONDS, ADVANCE BY 70 MILLISECONDS)",
            |time, _| {
                let starts = (0..=time).step_by(70).filter(|start| start + 250 > time);
                starts.map(|start| (start, start + 250)).collect()
            },
        ),
        ("SLIDING (SIZE 95 MILLISECONDS)", |time, all| {
            let starts = all.iter().flat_map(|it| [(it - 95).max(0), it + 1]);
            let starts = starts.filter(|start| (*start..=start + 95).contains(&time));
            let starts = BTreeSet::from_iter(starts).into_iter();
            starts.map(|start| (start, start + 95)).collect()
        }),
        ("SESSION (70 MILLISECONDS)", |time, all| {
            let mut sessions = all.chunk_by(|earlier, later| later - earlier <= 70);
            let session = sessions.find(|session| session.contains(&time)).unwrap();
            vec![(session[0], session[session.len() - 1])]
        }),
    ];
    for (window, windows_of) in shapes {
        let statement =
            format!("CREATE TABLE o AS SELECT a, {CALLS} FROM s WINDOW {window} GROUP BY a;");
        check(&statement, "s", 500, |rows| {
            let mut expected = Vec::new();
            for (key, rows) in groups(rows, |row| row.a) {
                let times: Vec<i64> = rows.iter().map(|row| row.time).collect();
                for ((start, end), rows) in groups(&rows, |row| windows_of(row.time, &times)) {
                    expected.push(with_calls(&[key, start, end], &rows));
                }
            }
            expected
        });
    }
}

#[test]
fn a_commit_is_no_larger_for_a_group_with_many_values() {
    for (from, source) in [
        ("s", "s"),
        ("s WINDOW TUMBLING (SIZE 1 DAY)", "s"),
        ("t", "t"),
    ] {
        let statement = format!("CREATE TABLE o AS SELECT COUNT(DISTINCT b), MAX(b) FROM {from};");
        let mut trial = Trial::start(&statement, Emission::Coalesced);
        let description = trial.built.topology.describe().to_string();
        let stores = description.lines().filter_map(|line| {
            let name = line.trim().strip_prefix("store \"")?.split('"').next()?;
            Some(Topic::<Vec<u8>, Option<Vec<u8>>>::new(&format!(
                "test-{name}-changelog"
            )))
        });
        let changelogs: Vec<_> = stores.collect();
        let mut logged_bytes = |values: std::ops::Range<i64>| {
            for value in values.map(Some) {
                let (k, b) = (value, value);
                trial.send(
                    source,
                    Row {
                        k,
                        b,
                        ..Row::default()
                    },
                );
            }
            trial.driver.run().unwrap();
            let records = changelogs
                .iter()
                .flat_map(|it| trial.driver.read(it).unwrap());
            let sizes = records.map(|it| it.key.len() + it.value.map_or(0, |value| value.len()));
            sizes.sum::<usize>()
        };
        let [_, few, _, many] =
            [1000..1100, 1100..1101, 1101..3000, 3000..3001].map(&mut logged_bytes);
        assert!(
            few > 0 && many <= few + 8,
            "{from}: {few} bytes, and then {many}"
        );
    }
}

/// `ORDER BY b DESC`, which puts nulls last.
fn greatest_first(mut rows: Vec<Row>) -> Vec<Row> {
    rows.sort_by_key(|row| (Reverse(row.b), row.k));
    rows
}

#[test]
fn rankings_have_the_first_rows() {
    let top_three = |rows: &[Row]| {
        let ranked = groups(rows, |row| row.a).into_iter().flat_map(|(a, rows)| {
            let rows = (1..=3).zip(greatest_first(rows));
            rows.map(move |(n, row)| vec![Some(a), Some(n), row.k, row.b])
        });
        ranked.collect()
    };
    let number = "ROW_NUMBER() OVER (PARTITION BY a ORDER BY b DESC, k)";
    for source in ["s", "t"] {
        let select = format!("SELECT a, {number} AS n, k, b FROM {source}");
        for query in [
            format!("{select} QUALIFY n <= 3"),
            format!("SELECT * FROM ({select}) WHERE n < 4"),
        ] {
            check(&format!("CREATE TABLE o AS {query};"), source, 0, top_three);
        }
        let second = format!("CREATE TABLE o AS {select} QUALIFY n = 2;");
        check(&second, source, 0, |rows| {
            let rows: Rows = top_three(rows);
            rows.into_iter().filter(|row| row[1] == Some(2)).collect()
        });
        let best = format!(
            "CREATE TABLE o AS SELECT ROW_NUMBER() OVER (ORDER BY a) AS n, a FROM {source}
             QUALIFY RANK() OVER (ORDER BY a) = 1;"
        );
        check(&best, source, 0, |rows| {
            let (a, rows) = groups(rows, |row| row.a).pop_first().unwrap();
            (1..=rows.len() as i64)
                .map(|n| vec![Some(n), Some(a)])
                .collect()
        });
    }
}

#[test]
fn the_last_row_of_each_partition_is_kept_under_its_key() {
    for (name, key) in [("k", (|row| row.k) as fn(&Row) -> Cell), ("a", |row| row.a)] {
        let statement = format!(
            "CREATE TABLE o AS SELECT {name}, b FROM s
             QUALIFY ROW_NUMBER() OVER (PARTITION BY {name} ORDER BY ROWTIME DESC) = 1;"
        );
        check(&statement, "s", 500, |rows| {
            let groups = groups(rows, key).into_iter();
            groups
                .map(|(key, rows)| vec![Some(key), rows.last().unwrap().b])
                .collect()
        });
    }
}

#[test]
fn each_window_is_ranked() {
    let counts = "COUNT(*) AS c FROM s WINDOW TUMBLING (SIZE 200 MILLISECONDS) GROUP BY k";
    for query in [
        format!(
            "SELECT ROW_NUMBER() OVER (PARTITION BY WINDOWSTART ORDER BY COUNT(*) DESC, k) AS n, k, {counts}
             QUALIFY n <= 2"
        ),
        format!(
            "SELECT ROW_NUMBER() OVER (PARTITION BY WINDOWSTART ORDER BY c DESC, k) AS n, k, c
             FROM (SELECT k, {counts}) QUALIFY n <= 2"
        ),
    ] {
        check(&format!("CREATE TABLE o AS {query};"), "s", 500, |rows| {
            let mut expected = Vec::new();
            for (start, rows) in groups(rows, |row| [row.time - row.time % 200]) {
                let mut counts = Vec::from_iter(groups(&rows, |row| row.k));
                counts.sort_by_key(|(_, rows)| Reverse(rows.len()));
                expected.extend((1..=2).zip(counts).map(|(n, (k, rows))| {
                    [n, start, start + 200, k, rows.len() as i64].map(Some).to_vec()
                }));
            }
            expected
        });
    }
}

#[test]
fn a_ranking_can_be_grouped_and_joined() {
    let ranks = "(SELECT a, ROW_NUMBER() OVER (PARTITION BY a ORDER BY b DESC, k) AS n, k, b FROM t QUALIFY n <= 3)";
    let first_three = |rows: &[Row]| {
        let groups = groups(rows, |row| row.a).into_iter();
        groups.map(|(a, rows)| (a, greatest_first(rows).into_iter().take(3)))
    };
    let sums = format!("CREATE TABLE o AS SELECT a, SUM(b) FROM {ranks} GROUP BY a;");
    check(&sums, "t", 0, |rows| {
        let sum = |(a, rows)| {
            vec![
                Some(a),
                Some(Iterator::filter_map(rows, |it: Row| it.b).sum()),
            ]
        };
        first_three(rows).map(sum).collect()
    });
    let joined =
        format!("CREATE TABLE o AS SELECT r.a, r.n, t.b FROM {ranks} r JOIN t ON r.k = t.k;");
    check(&joined, "t", 0, |rows| {
        let rows = first_three(rows).flat_map(|(a, rows)| {
            (1..)
                .zip(rows)
                .map(move |(n, row)| vec![Some(a), Some(n), row.b])
        });
        rows.collect()
    });
}

#[test]
fn running_calls_see_earlier_rows_in_the_order_of_time() {
    let by_a = "PARTITION BY a ORDER BY ROWTIME";
    let statement = format!(
        "SELECT k, ROWTIME, ROW_NUMBER() OVER ({by_a}), LAG(b) OVER ({by_a}), LAG(b, 3, 99) OVER ({by_a}),
           MAX(b) OVER ({by_a} ROWS 2 PRECEDING), COUNT(*) OVER ({by_a} ROWS BETWEEN 4 PRECEDING AND CURRENT ROW),
           SUM(b) FILTER (WHERE k > 1) OVER ({by_a}), LAG(ROWTIME) OVER (PARTITION BY k ORDER BY ROWTIME)
         FROM s EMIT CHANGES;"
    );
    check(&statement, "s", 0, |rows| {
        let result = |row: &Row| {
            let so_far = rows.iter().filter(|other| other.time <= row.time).rev();
            let back: Vec<&Row> = so_far.clone().filter(|other| other.a == row.a).collect();
            let large = back.iter().filter(|other| other.k > Some(1));
            let mut same_key = so_far.filter(|other| other.k == row.k);
            vec![
                row.k,
                Some(row.time),
                Some(back.len() as i64),
                back.get(1).and_then(|other| other.b),
                back.get(3).map_or(Some(99), |other| other.b),
                back.iter().take(3).filter_map(|other| other.b).max(),
                Some(back.len().min(5) as i64),
                Some(large.filter_map(|other| other.b).sum()),
                same_key.nth(1).map(|other| other.time),
            ]
        };
        rows.iter().map(result).collect()
    });
}

#[test]
fn the_first_rows_of_a_stream_are_a_stream() {
    let statement = "SELECT a, ROWTIME FROM s
        QUALIFY ROW_NUMBER() OVER (PARTITION BY a ORDER BY ROWTIME) <= 2 EMIT CHANGES;";
    check(statement, "s", 0, |rows| {
        let groups = groups(rows, |row| [row.a]).into_values();
        let first = groups.flat_map(|rows| rows.into_iter().take(2));
        first.map(|row| vec![row.a, Some(row.time)]).collect()
    });
}
