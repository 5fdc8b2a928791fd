//! The joins that ksqlDB lacks, each beside a plain recomputation.

use crate::trial::{Cell, Row, Rows, Tables, check, join, less, same};

const KINDS: [&str; 4] = ["INNER", "LEFT", "RIGHT", "FULL"];
const WITHIN: &str = "WITHIN 9 MILLISECONDS GRACE PERIOD 0 SECONDS";

fn is_near(left: &Row, right: &Row) -> bool {
    left.time.abs_diff(right.time) <= 9
}

fn select<T>(rows: Vec<T>, columns: impl Fn(T) -> Vec<Cell>) -> Rows {
    rows.into_iter().map(columns).collect()
}

#[test]
fn streams_join_on_several_columns() {
    // Both sides get a new key, both stay, and one takes its key's columns in another order.
    let sides = [
        ("s", "u", "y.k", "y.a"),
        ("ka", "ka2", "y.k", "y.a"),
        ("ka", "ka2", "y.a", "y.k"),
    ];
    for (kind, (left, right, first, second)) in KINDS
        .into_iter()
        .flat_map(|kind| sides.map(|it| (kind, it)))
    {
        let query = format!(
            "SELECT x.k, x.a, x.b, y.k, y.a, y.b FROM {left} x {kind} JOIN {right} y {WITHIN}
             ON x.k = {first} AND {second} = x.a EMIT CHANGES"
        );
        check(&query, Tables::Meanwhile, |trial| {
            let pairs = join(kind, (&trial.rows(left), &trial.rows(right)), |x, y| {
                let (k, a) = if first == "y.k" {
                    (y.k, y.a)
                } else {
                    (y.a, y.k)
                };
                is_near(x, y) && same(x.k, k) && same(x.a, a)
            });
            select(pairs, |(x, y)| vec![x.k, x.a, x.b, y.k, y.a, y.b])
        });
    }
}

#[test]
fn streams_join_with_further_conditions_and_to_themselves() {
    for (kind, right) in KINDS
        .into_iter()
        .flat_map(|kind| [(kind, "u"), (kind, "s")])
    {
        let query = format!(
            "SELECT x.k, x.b, y.a, y.b FROM s x {kind} JOIN {right} y {WITHIN}
             ON x.b < y.b AND x.k = y.a EMIT CHANGES"
        );
        check(&query, Tables::Meanwhile, |trial| {
            let pairs = join(kind, (&trial.rows("s"), &trial.rows(right)), |x, y| {
                is_near(x, y) && same(x.k, y.a) && less(x.b, y.b)
            });
            select(pairs, |(x, y)| vec![x.k, x.b, y.a, y.b])
        });
    }
}

#[test]
fn a_stream_joins_itself_by_key() {
    let query = format!("SELECT x.a, y.b FROM s x JOIN s y {WITHIN} ON x.k = y.k EMIT CHANGES");
    check(&query, Tables::Meanwhile, |trial| {
        let rows = trial.rows("s");
        let pairs = join("INNER", (&rows, &rows), |x, y| {
            is_near(x, y) && same(x.k, y.k)
        });
        select(pairs, |(x, y)| vec![x.a, y.b])
    });
}

#[test]
fn a_stream_joins_a_table_on_several_columns_with_further_conditions() {
    for (kind, stream) in [
        ("INNER", "s"),
        ("LEFT", "s"),
        ("INNER", "ka"),
        ("LEFT", "ka"),
    ] {
        let query = format!(
            "SELECT x.k, x.a, x.b, q.b FROM {stream} x {kind} JOIN q
             ON x.k = q.k AND x.a = q.a AND q.b < x.b EMIT CHANGES"
        );
        check(&query, Tables::First, |trial| {
            let pairs = join(kind, (&trial.rows(stream), &trial.rows("q")), |x, q| {
                same(x.k, q.k) && same(x.a, q.a) && less(q.b, x.b)
            });
            select(pairs, |(x, q)| vec![x.k, x.a, x.b, q.b])
        });
    }
}

#[test]
fn a_side_that_fails_a_further_condition_is_null_to_the_next_join() {
    let query = "SELECT s.b, t.b, v.b FROM s LEFT JOIN t ON s.k = t.k AND s.b < t.b
                 LEFT JOIN v ON t.k = v.k EMIT CHANGES";
    check(query, Tables::First, |trial| {
        let pairs = join("LEFT", (&trial.rows("s"), &trial.rows("t")), |s, t| {
            same(s.k, t.k) && less(s.b, t.b)
        });
        let triples = join("LEFT", (&pairs, &trial.rows("v")), |(_, t), v| {
            same(t.k, v.k)
        });
        select(triples, |((s, t), v)| vec![s.b, t.b, v.b])
    });
}

#[test]
fn a_stream_joins_one_table_twice_whether_it_is_global_or_not() {
    for (kind, table) in [("INNER", "g"), ("LEFT", "g"), ("LEFT", "v")] {
        let query = format!(
            "SELECT s.b, x.a, y.b FROM s {kind} JOIN {table} x ON s.a = x.k
             {kind} JOIN {table} y ON s.k = y.k AND y.b < s.b EMIT CHANGES"
        );
        check(&query, Tables::First, |trial| {
            let rows = trial.rows(table);
            let pairs = join(kind, (&trial.rows("s"), &rows), |s, x| same(s.a, x.k));
            let triples = join(kind, (&pairs, &rows), |(s, _), y| {
                same(s.k, y.k) && less(y.b, s.b)
            });
            select(triples, |((s, x), y)| vec![s.b, x.a, y.b])
        });
    }
}

#[test]
fn one_table_is_joined_both_as_it_is_and_as_it_was() {
    let query = "SELECT s.b, x.a, y.b FROM s LEFT JOIN v x ON s.a = x.k
                 LEFT JOIN v FOR SYSTEM_TIME AS OF s.ROWTIME y ON s.k = y.k EMIT CHANGES";
    check(query, Tables::Earlier, |trial| {
        let rows = trial.rows("v");
        let pairs = join("LEFT", (&trial.rows("s"), &rows), |s, x| same(s.a, x.k));
        let triples = join("LEFT", (&pairs, &rows), |(s, _), y| same(s.k, y.k));
        select(triples, |((s, x), y)| vec![s.b, x.a, y.b])
    });
}

#[test]
fn a_stream_meets_a_table_as_it_was_however_far_it_has_moved_on() {
    for (kind, tables, options) in [
        ("INNER", Tables::First, ""),
        ("LEFT", Tables::First, "RETENTION 1 SECOND"),
        ("LEFT", Tables::Meanwhile, "GRACE PERIOD 5 MILLISECONDS"),
    ] {
        let query = format!(
            "SELECT s.ROWTIME, s.b, x.b FROM s {kind} JOIN v FOR SYSTEM_TIME AS OF s.ROWTIME AS x {options}
             ON s.a = x.k EMIT CHANGES"
        );
        check(&query, tables, |trial| {
            let versions = trial.sent("v");
            let pairs = join(kind, (&trial.rows("s"), versions), |s, x| {
                let then = versions
                    .iter()
                    .rfind(|it| same(s.a, it.k) && it.time <= s.time);
                then.is_some_and(|then| then.time == x.time && !x.is_deletion)
            });
            select(pairs, |(s, x)| vec![Some(s.time), s.b, x.b])
        });
    }
}

#[test]
fn tables_join_on_several_columns_with_further_conditions() {
    for kind in KINDS {
        let (key, further) = match kind {
            "FULL" => ("COALESCE(p.a, q.a) AS a, COALESCE(p.k, q.k) AS k", ""),
            "RIGHT" => ("q.a, q.k", "AND p.b < q.b"),
            _ => ("p.a, p.k", "AND p.b < q.b"),
        };
        let query = format!(
            "CREATE TABLE o AS SELECT {key}, p.b, q.b FROM p {kind} JOIN q ON p.k = q.k AND p.a = q.a {further}"
        );
        check(&query, Tables::Meanwhile, |trial| {
            let pairs = join(kind, (&trial.rows("p"), &trial.rows("q")), |p, q| {
                same(p.k, q.k) && same(p.a, q.a) && (further.is_empty() || less(p.b, q.b))
            });
            select(pairs, |(p, q)| vec![p.a.or(q.a), p.k.or(q.k), p.b, q.b])
        });
    }
}

#[test]
fn foreign_keys_chain_and_have_several_columns() {
    for kind in ["INNER", "LEFT"] {
        let query = format!(
            "CREATE TABLE o AS SELECT p.k, p.a, x.a, y.b, q.b FROM p
             {kind} JOIN t x ON p.b = x.k
             {kind} JOIN t y ON x.a = y.k
             LEFT JOIN q ON q.k = y.b AND q.a = p.a AND q.b < p.k"
        );
        check(&query, Tables::Meanwhile, |trial| {
            let two = join(kind, (&trial.rows("p"), &trial.rows("t")), |p, x| {
                same(p.b, x.k)
            });
            let three = join(kind, (&two, &trial.rows("t")), |(_, x), y| same(x.a, y.k));
            let four = join("LEFT", (&three, &trial.rows("q")), |((p, _), y), q| {
                same(q.k, y.b) && same(q.a, p.a) && less(q.b, p.k)
            });
            select(four, |(((p, x), y), q)| vec![p.k, p.a, x.a, y.b, q.b])
        });
    }
}

#[test]
fn a_table_joins_itself() {
    for side in ["a", "k"] {
        let query = format!(
            "CREATE TABLE o AS SELECT x.k, x.a, y.b FROM t x LEFT JOIN t y ON x.{side} = y.k"
        );
        check(&query, Tables::Meanwhile, |trial| {
            let rows = trial.rows("t");
            let pairs = join("LEFT", (&rows, &rows), |x, y| {
                same(if side == "a" { x.a } else { x.k }, y.k)
            });
            select(pairs, |(x, y)| vec![x.k, x.a, y.b])
        });
    }
}
