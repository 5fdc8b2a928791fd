//! Windows beyond ksqlDB's and time without rows, on several partitions and across restarts.
#![allow(clippy::unwrap_used)]

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::{Arc, mpsc};

use fastrand::Rng;
use millbeck::Runtime;
use millbeck::log::{ManualClock, MemoryLog};
use millbeck_formats::{Field, Value};
use millbeck_sql::plan::Plan;
use millbeck_sql::testing::{Mode, TestFile};
use millbeck_sql::{Engine, EngineOptions, Listener, RowSink, Script};

use crate::session::Session;

const SOURCE: &str = "CREATE STREAM s (id BIGINT KEY, k BIGINT) WITH (PARTITIONS=3);";
const HOUR_MS: i64 = 3_600_000;

/// Takes rows of `BIGINT`s.
#[derive(Clone)]
struct Rows(mpsc::Sender<Vec<i64>>);

impl Listener for Rows {
    fn open_result(&mut self, _: &[Field]) -> io::Result<Box<dyn RowSink>> {
        Ok(Box::new(self.clone()))
    }
}

impl RowSink for Rows {
    fn row(&mut self, values: &[Value]) -> io::Result<()> {
        let number = |value: &Value| match value {
            Value::BigInt(number) => *number,
            other => panic!("{other:?} is no BIGINT"),
        };
        self.0
            .send(values.iter().map(number).collect())
            .map_err(io::Error::other)
    }
}

struct Host {
    log: Arc<MemoryLog>,
    clock: Arc<ManualClock>,
    engine: Option<Engine>,
}

impl Host {
    fn new(script: &str) -> Self {
        let mut host = Self {
            log: Arc::new(MemoryLog::new()),
            clock: Arc::new(ManualClock::new(0)),
            engine: None,
        };
        host.restart(false);
        host.run(script);
        host
    }

    /// Its stores are lost.
    fn restart(&mut self, closes_windows: bool) {
        self.engine = None;
        let mut options = EngineOptions::default();
        options.runtime = Some(Runtime::in_memory(self.log.clone(), self.clock.clone()).unwrap());
        options.closes_windows = closes_windows;
        self.engine = Some(Engine::open(&options).unwrap());
        self.run("");
    }

    fn run(&mut self, sql: &str) -> Vec<Vec<i64>> {
        let (sender, rows) = mpsc::channel();
        let outcome = self
            .engine
            .as_mut()
            .unwrap()
            .execute(sql, &mut Rows(sender));
        outcome.unwrap_or_else(|errors| panic!("{}", errors[0].render(sql, None, false)));
        let mut rows: Vec<_> = rows.try_iter().collect();
        rows.sort();
        rows
    }

    /// Each row is a time and a `k`.
    fn insert(&mut self, rows: &[(i64, i64)]) {
        let values = rows
            .iter()
            .map(|(time, k)| format!("({time}, {}, {k})", time % 7));
        let values = values.collect::<Vec<_>>().join(", ");
        self.run(&format!("INSERT INTO s (ROWTIME, id, k) VALUES {values};"));
    }
}

/// For each `k` and each window that `windows` gives one of its rows: `k`, the bounds and the count.
fn batch(rows: &[(i64, i64)], windows: impl Fn(i64) -> Vec<(i64, i64)>) -> Vec<Vec<i64>> {
    let mut counts = BTreeMap::new();
    for &(time, k) in rows {
        for (start, end) in windows(time) {
            let is_in = |row: &&(i64, i64)| row.1 == k && (start..end).contains(&row.0);
            counts.insert((k, start, end), rows.iter().filter(is_in).count() as i64);
        }
    }
    let counts = counts.into_iter().filter(|(_, count)| *count > 0);
    counts
        .map(|((k, start, end), count)| vec![k, start, end, count])
        .collect()
}

const COUNTS: &str = "SELECT k, WINDOWSTART, WINDOWEND, n FROM";

/// Loads rows in parts with restarts between, and closes the windows. `written` reads the table's topic.
fn closed(window: &str, declared: &str, rows: &[(i64, i64)]) -> Host {
    let mut host = Host::new(&format!(
        "{SOURCE} CREATE TABLE t AS SELECT k, COUNT(*) AS n FROM s WINDOW {window} GROUP BY k EMIT FINAL;
         CREATE STREAM written (k BIGINT KEY, n BIGINT) WITH (KAFKA_TOPIC='T', {declared});"
    ));
    for part in rows.chunks(25) {
        host.restart(false);
        host.insert(part);
    }
    host.restart(true);
    host
}

fn random_rows(from_ms: i64, step_ms: i64) -> Vec<(i64, i64)> {
    let (mut random, mut time) = (Rng::with_seed(3), from_ms);
    let row = |_| {
        time += random.i64(0..step_ms);
        (time, random.i64(0..3))
    };
    (0..60).map(row).collect()
}

#[test]
fn local_days_have_the_right_ends_in_keys_and_in_pull_queries() {
    // From midnight on 29 March 2024. London's clocks went forward on the 31st.
    let midnights =
        [0, 24, 48, 71, 95, 119, 143, 167, 191].map(|hours| 1_711_670_400_000 + hours * HOUR_MS);
    let rows = random_rows(midnights[0], 3 * HOUR_MS);
    let window = "TUMBLING (SIZE 1 DAY, TIME ZONE 'Europe/London')";
    let mut host = closed(window, "WINDOW_TYPE='CALENDAR'", &rows);
    let expected = batch(&rows, |_| {
        midnights.windows(2).map(|day| (day[0], day[1])).collect()
    });
    assert_eq!(host.run(&format!("{COUNTS} written;")), expected);
    let end = midnights[3];
    for (condition, ends) in [
        ("k >= 0".to_owned(), 0..=i64::MAX),
        (format!("WINDOWEND = {end}"), end..=end),
        (
            format!("k IN (0, 1, 2) AND WINDOWEND >= {end}"),
            end..=i64::MAX,
        ),
        (format!("WINDOWEND <= {end}"), 0..=end),
        (format!("WINDOWSTART = {}", midnights[2]), end..=end),
    ] {
        let expected = Vec::from_iter(
            expected
                .iter()
                .filter(|row| ends.contains(&row[2]))
                .cloned(),
        );
        assert!(!expected.is_empty());
        assert_eq!(
            host.run(&format!("{COUNTS} t WHERE {condition};")),
            expected,
            "{condition}"
        );
    }
}

#[test]
fn windows_with_an_offset_agree_with_a_batch() {
    let rows = random_rows(1000, 9);
    let window =
        "HOPPING (SIZE 20 MILLISECONDS, ADVANCE BY 10 MILLISECONDS, OFFSET -3 MILLISECONDS)";
    let mut host = closed(
        window,
        "WINDOW_TYPE='HOPPING', WINDOW_SIZE='20 MILLISECONDS'",
        &rows,
    );
    let expected = batch(&rows, |_| {
        (7..2000)
            .step_by(10)
            .map(|start| (start, start + 20))
            .collect()
    });
    assert_eq!(host.run(&format!("{COUNTS} written;")), expected);
    assert_eq!(host.run(&format!("{COUNTS} t;")), expected);
}

#[test]
fn sliding_windows_agree_with_a_batch() {
    let rows = random_rows(1000, 9);
    let declared = "WINDOW_TYPE='HOPPING', WINDOW_SIZE='20 MILLISECONDS'";
    let mut host = closed("SLIDING (SIZE 20 MILLISECONDS)", declared, &rows);
    let mut expected = batch(&rows, |time| {
        vec![(time - 20, time + 1), (time + 1, time + 22)]
    });
    // Their ends are included.
    expected.iter_mut().for_each(|row| row[2] -= 1);
    assert_eq!(host.run(&format!("{COUNTS} written;")), expected);
    assert_eq!(host.run(&format!("{COUNTS} t;")), expected);
}

#[test]
fn distinct_values_are_counted_in_each_of_these_windows() {
    for (window, step_ms) in [
        ("SLIDING (SIZE 20 MILLISECONDS)", 5),
        ("TUMBLING (SIZE 40 MILLISECONDS, OFFSET 7 MILLISECONDS)", 5),
        (
            "TUMBLING (SIZE 1 DAY, TIME ZONE 'Europe/London')",
            3 * HOUR_MS,
        ),
        ("TUMBLING (SIZE 1 MONTH)", 72 * HOUR_MS),
    ] {
        let rows = random_rows(1_711_670_400_000, step_ms);
        let mut host = Host::new(&format!(
            "{SOURCE} CREATE TABLE t AS
               SELECT k, COUNT(DISTINCT id) AS n FROM s WINDOW {window} GROUP BY k EMIT FINAL;"
        ));
        host.insert(&rows);
        host.restart(true);
        let found = host.run(&format!("{COUNTS} t;"));
        assert!(found.len() > 3, "{window}");
        for row in found {
            let times = row[1]..row[2] + i64::from(window.starts_with("SLIDING"));
            let inside = rows
                .iter()
                .filter(|it| it.1 == row[0] && times.contains(&it.0));
            let ids = BTreeSet::from_iter(inside.map(|(time, _)| time % 7));
            assert_eq!(row[3], ids.len() as i64, "{window}: {row:?}");
        }
    }
}

#[test]
fn quiet_input_closes_a_chain_of_queries_in_order() {
    let rows = random_rows(0, 400);
    let mut host = Host::new(&format!(
        "SET 'millbeck.idle.timeout.ms'='1000'; {SOURCE}
         CREATE STREAM other (id BIGINT KEY, a INT) WITH (PARTITIONS=3);
         CREATE STREAM alone AS SELECT s.id, k
           FROM s LEFT JOIN other o WITHIN 20 SECONDS GRACE PERIOD 0 SECONDS ON s.id = o.id;
         CREATE TABLE t AS SELECT k, COUNT(*) AS n FROM alone WINDOW TUMBLING (SIZE 2 SECONDS) GROUP BY k EMIT FINAL;"
    ));
    host.insert(&rows);
    assert!(host.run(&format!("{COUNTS} t;")).is_empty());
    for round in 0..12 {
        host.clock.advance(5000);
        host.run("");
        if round % 5 == 4 {
            host.restart(false);
        }
    }
    let expected = batch(&rows, |time| {
        vec![(time / 2000 * 2000, time / 2000 * 2000 + 2000)]
    });
    assert_eq!(host.run(&format!("{COUNTS} t;")), expected);
}

#[test]
fn windows_of_processing_time_close_by_the_wall_clock() {
    let mut host = Host::new(&format!(
        "{SOURCE} CREATE TABLE t AS SELECT k, COUNT(*) AS n
           FROM s WINDOW TUMBLING (SIZE 10 SECONDS, PROCESSING TIME) GROUP BY k EMIT FINAL;"
    ));
    let mut arrivals = Vec::new();
    for (now, part) in (0..)
        .step_by(4000)
        .zip(random_rows(1 << 40, HOUR_MS).rchunks(12))
    {
        host.insert(part);
        arrivals.extend(part.iter().map(|(_, k)| (now, *k)));
        host.clock.advance(4000);
        host.restart(false);
    }
    let expected = batch(&arrivals, |_| vec![(0, 10_000), (10_000, 20_000)]);
    assert_eq!(host.run(&format!("{COUNTS} t;")), expected);
}

#[test]
fn each_row_is_counted_or_late_or_a_dead_letter_and_only_once() {
    let mut random = Rng::with_seed(5);
    let disturb = |(time, k)| match random.u8(0..6) {
        0 => (time + 2 * HOUR_MS, k),
        1 => (time - 500, k),
        _ => (time, k),
    };
    let rows = Vec::from_iter(random_rows(1000, 30).into_iter().map(disturb));
    let mut host = Host::new(&format!(
        "SET 'millbeck.max.time.ahead.ms'='{HOUR_MS}'; {SOURCE}
         CREATE TABLE t WITH (LATE_TOPIC='late', DEAD_LETTER_TOPIC='dead') AS
           SELECT k, COUNT(*) AS n FROM s WINDOW TUMBLING (SIZE 100 MILLISECONDS) GROUP BY k EMIT FINAL;
         CREATE STREAM late (id BIGINT KEY, k BIGINT) WITH (KAFKA_TOPIC='late');
         CREATE STREAM dead (id BIGINT KEY, k BIGINT) WITH (KAFKA_TOPIC='dead');"
    ));
    for part in rows.chunks(15) {
        host.insert(part);
        host.restart(false);
    }
    host.restart(true);

    let (wrong, mut counted): (Vec<_>, _) = rows.iter().partition(|row| row.0 > HOUR_MS);
    let mut wrong = Vec::from_iter(wrong.iter().map(|(time, k)| vec![time % 7, *k]));
    wrong.sort();
    assert_eq!(host.run("SELECT id, k FROM dead;"), wrong);
    // Which rows are late depends on how far each partition had come.
    let late = host.run("SELECT ROWTIME, k FROM late;");
    assert!(!late.is_empty() && !wrong.is_empty());
    for row in late {
        let place = counted.iter().position(|it| *it == (row[0], row[1]));
        counted.remove(place.unwrap());
    }
    let window = |time| vec![(time / 100 * 100, time / 100 * 100 + 100)];
    assert_eq!(host.run(&format!("{COUNTS} t;")), batch(&counted, window));
}

#[test]
fn a_stream_meets_all_of_a_preloaded_table_whose_rows_are_later() {
    let rows = random_rows(1000, 9);
    // With the second format the table is shuffled.
    for key_format in ["KAFKA", "AVRO"] {
        let mut host = Host::new(&format!(
            "{SOURCE} CREATE TABLE t (k BIGINT PRIMARY KEY, b BIGINT)
               WITH (PARTITIONS=3, PRELOAD=true, KEY_FORMAT='{key_format}');
             INSERT INTO t (ROWTIME, k, b) VALUES (8000, 0, 9), (9000, 0, 0), (9000, 1, 10), (9000, 2, 20);"
        ));
        host.insert(&rows[..30]);
        host.run("CREATE STREAM o AS SELECT s.k AS k, b FROM s JOIN t ON s.k = t.k;");
        host.restart(false);
        host.insert(&rows[30..]);
        let mut expected = Vec::from_iter(rows.iter().map(|&(time, k)| vec![time, 10 * k]));
        expected.sort();
        assert_eq!(host.run("SELECT ROWTIME, b FROM o;"), expected);
    }
}

#[test]
fn windows_are_described_with_their_next_close() {
    for (window, words, time, next_close) in [
        (
            "TUMBLING (SIZE 1 HOUR, OFFSET 75 MINUTES)",
            "windows of 1 hour, offset by 15 minutes, with a grace of 0",
            0,
            Some(900_000),
        ),
        (
            "TUMBLING (SIZE 1 YEAR, TIME ZONE '+01:00', GRACE PERIOD 1 HOUR)",
            "windows of 12 months in +01:00, with a grace of 1 hour",
            5,
            Some(365 * 24 * HOUR_MS),
        ),
        (
            "TUMBLING (SIZE 1 WEEK, OFFSET -1 DAY)",
            "windows of 1 week in UTC, offset by 6 days, with a grace of 0",
            0,
            Some(72 * HOUR_MS),
        ),
        (
            "SLIDING (SIZE 1 HOUR, PROCESSING TIME)",
            "sliding windows of 1 hour, by processing time",
            0,
            None,
        ),
    ] {
        let query = format!("SELECT COUNT(*) FROM s WINDOW {window} GROUP BY k EMIT FINAL;");
        let Plan::Push(push) = Session::new().last(&format!("{SOURCE} {query}")) else {
            panic!("{query} is a push query");
        };
        assert_eq!(
            push.plan.window_text().unwrap(),
            format!("{words}, emitted when they close")
        );
        assert_eq!(push.plan.next_close(time), next_close, "{window}");

        let mut strict = Session::new();
        strict.last(SOURCE);
        strict.settings.is_strict = true;
        assert!(
            strict.plan(&query).unwrap_err()[0]
                .to_string()
                .contains("ksqlDB has no")
        );
    }
}

#[test]
fn the_manuals_examples_pass() {
    let examples = include_str!("../../../../docs/sql-time.md")
        .split("```sql")
        .skip(1);
    let examples =
        examples.map(|rest| format!("--@test: example{}", rest.split("```").next().unwrap()));
    let file = TestFile::new(Script::new(examples.collect::<String>())).unwrap();
    assert!(file.tests().len() > 0);
    for test in file.tests() {
        let outcome = test.run(&EngineOptions::default(), Mode::Crashing);
        outcome.unwrap_or_else(|failure| panic!("{}", failure.render(false)));
    }
}
