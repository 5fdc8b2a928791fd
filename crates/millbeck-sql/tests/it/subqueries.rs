//! Subqueries, `WITH`, `UNION ALL` and queries over windows, each beside a plain recomputation.

use std::collections::BTreeMap;
use std::fmt::Write;

use millbeck::StartAt;
use millbeck_sql::build;
use millbeck_sql::plan::Plan;

use crate::session::Session;
use crate::trial::{Cell, Row, SOURCES, Tables, check, join, less, same};

const HOPPING: &str =
    "WINDOW HOPPING (SIZE 20 MILLISECONDS, ADVANCE BY 10 MILLISECONDS, GRACE PERIOD 0 SECONDS)";
const TUMBLING: &str = "WINDOW TUMBLING (SIZE 10 MILLISECONDS, GRACE PERIOD 0 SECONDS)";

/// How often each key comes. A group's key cannot be null.
fn counts<K: Ord>(keys: impl IntoIterator<Item = Option<K>>) -> BTreeMap<K, i64> {
    let mut counts = BTreeMap::new();
    for key in keys.into_iter().flatten() {
        *counts.entry(key).or_default() += 1;
    }
    counts
}

/// The rows in each window of this size that starts at a multiple of 10, by start and group.
fn in_windows(rows: &[Row], size: i64, group: fn(&Row) -> Cell) -> BTreeMap<(i64, i64), i64> {
    counts(rows.iter().flat_map(|row| {
        let starts = (0..=row.time)
            .step_by(10)
            .filter(move |start| row.time < start + size);
        starts.map(move |start| Some((start, group(row)?)))
    }))
}

#[test]
fn subqueries_nest_and_give_their_rows_times() {
    let query = "SELECT ROWTIME, c, b FROM (SELECT b, c, a FROM (SELECT EXPLODE(ARRAY[a, k]) AS c, * FROM s) WHERE b > 0) x
                 WHERE x.c < 3 EMIT CHANGES";
    check(query, Tables::Meanwhile, |trial| {
        let rows = trial
            .rows("s")
            .into_iter()
            .filter(|row| less(Some(0), row.b));
        let exploded = rows.flat_map(|row| [row.a, row.k].map(|c| vec![Some(row.time), c, row.b]));
        exploded.filter(|row| less(row[1], Some(3))).collect()
    });
}

#[test]
fn an_aggregate_is_aggregated() {
    let query = "CREATE TABLE o AS SELECT n, COUNT(*) AS c
                 FROM (SELECT COUNT(*) AS n FROM s WHERE b < 9 GROUP BY k, a) GROUP BY n HAVING COUNT(*) > 0";
    check(query, Tables::Meanwhile, |trial| {
        let rows = trial.rows("s").into_iter().filter(|row| row.b.is_some());
        let groups = counts(rows.map(|row| row.k.zip(row.a)));
        let sizes = counts(groups.into_values().map(Some)).into_iter();
        sizes.map(|(n, c)| vec![Some(n), Some(c)]).collect()
    });
}

#[test]
fn a_subquerys_new_key_is_shuffled_before_it_is_grouped() {
    let query = "CREATE TABLE o AS SELECT a, COUNT(*) FROM (SELECT * FROM s WHERE b < 9 PARTITION BY a) GROUP BY a";
    check(query, Tables::Meanwhile, |trial| {
        let groups = counts(trial.rows("s").iter().map(|row| row.b.and(row.a)));
        groups
            .into_iter()
            .map(|(a, n)| vec![Some(a), Some(n)])
            .collect()
    });
}

#[test]
fn two_aggregates_of_one_stream_are_joined() {
    let query = "CREATE TABLE o AS
                 WITH known AS (SELECT * FROM s WHERE b < 9),
                      x AS (SELECT k, COUNT(*) AS n FROM known GROUP BY k),
                      y AS (SELECT a, COUNT(*) AS n FROM known GROUP BY a),
                      z AS (SELECT a, COUNT(*) AS n FROM known WHERE b = 1 GROUP BY a)
                 SELECT x.k, x.n, y.n, z.n FROM x JOIN y ON x.k = y.a LEFT JOIN z ON x.k = z.a";
    check(query, Tables::Meanwhile, |trial| {
        let rows = trial.rows("s");
        let x = counts(rows.iter().map(|row| row.b.and(row.k)));
        let y = counts(rows.iter().map(|row| row.b.and(row.a)));
        let z = counts(rows.iter().map(|row| row.a.filter(|_| row.b == Some(1))));
        let row = |(k, n)| {
            Some(vec![
                Some(k),
                Some(n),
                Some(*y.get(&k)?),
                z.get(&k).copied(),
            ])
        };
        x.into_iter().filter_map(row).collect()
    });
}

#[test]
fn a_stream_does_not_overtake_the_subquery_that_it_joins() {
    let query = "SELECT s.b, n FROM s LEFT JOIN (SELECT k, COUNT(*) AS n FROM p GROUP BY k HAVING COUNT(*) > 0) c
                 ON s.a = c.k EMIT CHANGES";
    check(query, Tables::Earlier, |trial| {
        let groups = counts(trial.rows("p").iter().map(|row| row.k));
        let row = |s: &Row| vec![s.b, s.a.and_then(|a| groups.get(&a).copied())];
        trial.rows("s").iter().map(row).collect()
    });
}

#[test]
fn streams_are_united() {
    let query = "SELECT a, b FROM s UNION ALL SELECT 7, b FROM u UNION ALL SELECT k, b FROM s WHERE a = 1 EMIT CHANGES";
    check(query, Tables::Meanwhile, |trial| {
        let (s, u) = (trial.rows("s"), trial.rows("u"));
        let again = s
            .iter()
            .filter(|row| row.a == Some(1))
            .map(|row| vec![row.k, row.b]);
        let sevens = u.iter().map(|row| vec![Some(7), row.b]);
        s.iter()
            .map(|row| vec![row.a, row.b])
            .chain(sevens)
            .chain(again)
            .collect()
    });
}

#[test]
fn a_union_keeps_a_key_that_its_parts_write_differently() {
    let query = "CREATE TABLE o AS SELECT k, COUNT(*) FROM (SELECT k, b FROM s UNION ALL SELECT k, b FROM u)
         WINDOW TUMBLING (SIZE 10 MILLISECONDS, RETENTION 1 DAY, GRACE PERIOD 0 SECONDS) GROUP BY k";
    check(query, Tables::Meanwhile, |trial| {
        let windows = in_windows(&[trial.rows("s"), trial.rows("u")].concat(), 10, |row| {
            row.k
        });
        let row = |((start, k), n): ((i64, i64), i64)| [k, start, start + 10, n].map(Some).to_vec();
        windows.into_iter().map(row).collect()
    });
}

#[test]
fn a_union_of_a_stream_and_its_own_join_loses_no_partner() {
    let query = "SELECT s.b, u.b AS c FROM s JOIN u WITHIN 5 MILLISECONDS GRACE PERIOD 0 SECONDS ON s.k = u.a
                 UNION ALL SELECT b, k FROM u EMIT CHANGES";
    check(query, Tables::Meanwhile, |trial| {
        let (s, u) = (trial.rows("s"), trial.rows("u"));
        let pairs = join("INNER", (&s, &u), |s, u| {
            same(s.k, u.a) && s.time.abs_diff(u.time) <= 5
        });
        let pairs = pairs.into_iter().map(|(s, u)| vec![s.b, u.b]);
        pairs
            .chain(u.iter().map(|row| vec![row.b, row.k]))
            .collect()
    });
}

#[test]
fn tables_are_united_though_their_keys_repeat() {
    let query = "CREATE TABLE o AS SELECT b, COUNT(*) FROM (
                   SELECT b FROM t UNION ALL SELECT b FROM v UNION ALL SELECT k FROM p
                   UNION ALL SELECT COUNT(*) FROM p GROUP BY a HAVING COUNT(*) > 0
                 ) GROUP BY b HAVING COUNT(*) > 0";
    check(query, Tables::Meanwhile, |trial| {
        let (p, others) = (trial.rows("p"), [trial.rows("t"), trial.rows("v")].concat());
        let sizes = counts(p.iter().map(|row| row.a)).into_values().map(Some);
        let all = others
            .iter()
            .map(|row| row.b)
            .chain(p.iter().map(|row| row.k));
        let groups = counts(all.chain(sizes)).into_iter();
        groups.map(|(b, n)| vec![Some(b), Some(n)]).collect()
    });
}

#[test]
fn windows_are_rolled_up() {
    for emit in ["", "EMIT FINAL"] {
        let query = format!(
            "CREATE TABLE o AS SELECT WINDOWSTART / 30 * 30 AS since, a, SUM(n)
             FROM (SELECT a, COUNT(*) AS n FROM s {TUMBLING} GROUP BY a {emit})
             WHERE WINDOWEND < 900 GROUP BY WINDOWSTART / 30 * 30, a"
        );
        check(&query, Tables::Meanwhile, |trial| {
            let groups = counts(
                trial
                    .rows("s")
                    .iter()
                    .map(|row| Some((row.time / 30 * 30, row.a?))),
            );
            let row = |((since, a), n)| [since, a, n].map(Some).to_vec();
            groups.into_iter().map(row).collect()
        });
    }
}

#[test]
fn windows_are_compared_with_their_totals() {
    for (column, group) in [("a", (|row| row.a) as fn(&Row) -> Cell), ("k", |row| row.k)] {
        let query = format!(
            "CREATE TABLE o AS WITH c AS (SELECT {column}, COUNT(*) AS n FROM s {HOPPING} WHERE b < 9 GROUP BY {column})
             SELECT {column}, n, total
             FROM c JOIN (SELECT WINDOWSTART AS since, SUM(n) AS total FROM c GROUP BY WINDOWSTART) m
             ON c.WINDOWSTART = m.since AND 4 * n > total"
        );
        check(&query, Tables::Meanwhile, |trial| {
            let mut rows = trial.rows("s");
            rows.retain(|row| row.b.is_some());
            let windows = in_windows(&rows, 20, group);
            let row = |(&(start, key), &n): (&(i64, i64), &i64)| {
                let total: i64 = windows
                    .iter()
                    .filter(|it| it.0.0 == start)
                    .map(|it| it.1)
                    .sum();
                (4 * n > total).then(|| [key, start, start + 20, n, total].map(Some).to_vec())
            };
            windows.iter().filter_map(row).collect()
        });
    }
}

#[test]
fn windowed_aggregates_are_joined_though_their_windows_expire() {
    for emit in ["", "EMIT FINAL"] {
        let query = format!(
            "CREATE TABLE o AS SELECT x.k, x.n, y.n
             FROM (SELECT k, COUNT(*) AS n FROM s {TUMBLING} GROUP BY k {emit}) x
             JOIN (SELECT a, COUNT(*) AS n FROM u {TUMBLING} GROUP BY a {emit}) y ON x.k = y.a"
        );
        check(&query, Tables::Meanwhile, |trial| {
            let right = in_windows(&trial.rows("u"), 10, |row| row.a);
            let row = |((start, k), n): ((i64, i64), i64)| {
                Some(
                    [k, start, start + 10, n, *right.get(&(start, k))?]
                        .map(Some)
                        .to_vec(),
                )
            };
            in_windows(&trial.rows("s"), 10, |row| row.k)
                .into_iter()
                .filter_map(row)
                .collect()
        });
    }
}

/// A catalogue that is replayed must find its state under these names.
#[test]
fn a_query_that_reads_things_twice_keeps_its_stores_names() {
    let mut session = Session::new();
    let Plan::Start(query) = session.last(&format!(
        "{SOURCES} CREATE TABLE o AS WITH c AS (SELECT a, COUNT(*) AS n FROM s GROUP BY a)
         SELECT c.a, c.n, d.n, e.n FROM c JOIN c d ON c.n = d.a
         JOIN (SELECT b, COUNT(*) AS n FROM s GROUP BY b) e ON c.a = e.b"
    )) else {
        panic!("no persistent query");
    };
    let built = build::persistent(&query, &session.catalog, StartAt::Earliest).expect("it builds");
    let description = built.topology.describe().to_string();
    for name in ["S-aggregate", "S-use-3-aggregate"] {
        assert!(description.contains(name), "{description}");
    }
    assert!(!description.contains("S-use-2-aggregate"), "{description}");
}

#[test]
fn a_query_is_measured_once_its_names_are_spelt_out() {
    let chain = |length: usize, body: fn(usize) -> String| {
        let mut text = format!("{SOURCES} WITH c0 AS (SELECT * FROM s)");
        (1..length).for_each(|n| write!(text, ", c{n} AS ({})", body(n - 1)).expect("text"));
        Session::new().plan(&format!(
            "{text} SELECT * FROM c{} EMIT CHANGES",
            length - 1
        ))
    };
    let once = |n| format!("SELECT * FROM c{n}");
    assert!(chain(24, once).is_ok());
    let twice = |n| format!("SELECT * FROM c{n} UNION ALL SELECT * FROM c{n}");
    for (refused, limit) in [
        (chain(25, once), "24 deep"),
        (chain(40, twice), "64 sources"),
    ] {
        let errors = refused.expect_err("too large");
        assert!(errors[0].to_string().contains(limit), "{}", errors[0]);
    }
}
