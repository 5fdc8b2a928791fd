//! Pull queries that group, deduplicate and sort, and `DELETE`, beside a plain model: in a script, and
//! on two servers that share a table's partitions.
#![allow(clippy::unwrap_used)]

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fastrand::Rng;
use millbeck::Runtime;
use millbeck::log::{Log, MemoryLog, SystemClock};
use millbeck_formats::{Field, Value};
use millbeck_sql::{Engine, EngineOptions, Listener, RowSink};

use crate::queries::row_text;
use crate::servers::Servers;

const SOURCES: &str = "
    CREATE TABLE staff (id INT PRIMARY KEY, town STRING, pay INT) WITH (PARTITIONS=4);
    CREATE TABLE kept AS SELECT * FROM staff;";

/// So little that every step spills.
const LITTLE_MEMORY: usize = 16 << 10;

/// The rows of every result, as text.
#[derive(Clone, Default)]
pub(crate) struct Rows {
    pub columns: Vec<Field>,
    pub texts: Rc<RefCell<Vec<String>>>,
}

impl Listener for Rows {
    fn open_result(&mut self, columns: &[Field]) -> io::Result<Box<dyn RowSink>> {
        self.columns = columns.to_vec();
        Ok(Box::new(self.clone()))
    }
}

impl RowSink for Rows {
    fn row(&mut self, values: &[Value]) -> io::Result<()> {
        assert_eq!(values.len(), self.columns.len());
        self.texts
            .borrow_mut()
            .push(row_text(values, &self.columns));
        Ok(())
    }
}

fn options(log: Arc<dyn Log>, memory_bytes: Option<usize>) -> EngineOptions {
    let mut options = EngineOptions::default();
    options.runtime = Some(Runtime::in_memory(log, Arc::new(SystemClock)).unwrap());
    options.memory_bytes = memory_bytes;
    options
}

fn run(engine: &mut Engine, sql: &str) -> Result<Vec<String>, String> {
    let mut rows = Rows::default();
    let outcome = engine.execute(sql, &mut rows);
    outcome.map_err(|errors| errors[0].to_string())?;
    Ok(rows.texts.take())
}

/// Each id's town and pay.
#[derive(Default)]
struct Staff(BTreeMap<i32, (Option<String>, i32)>);

impl Staff {
    /// Changes many rows and deletes some, and gives the statements that do the same.
    fn churn(&mut self, random: &mut Rng) -> String {
        let mut inserted = Vec::new();
        for _ in 0..700 {
            let (id, pay) = (random.i32(-400..400), random.i32(-5..25));
            let town = (random.u8(..20) > 0).then(|| format!("t{}", random.u8(..150)));
            let quoted = town
                .as_ref()
                .map_or("NULL".to_owned(), |it| format!("'{it}'"));
            inserted.push(format!("({id}, {quoted}, {pay})"));
            self.0.insert(id, (town, pay));
        }
        let deleted: Vec<i32> = (0..80).map(|_| random.i32(-400..400)).collect();
        self.0.retain(|id, _| !deleted.contains(id));
        let deleted: Vec<String> = deleted.iter().map(i32::to_string).collect();
        format!(
            "INSERT INTO staff VALUES {}; DELETE FROM staff WHERE id IN ({});",
            inserted.join(", "),
            deleted.join(", ")
        )
    }

    /// Queries of `table`, each with its rows.
    fn questions(&self, table: &str) -> Vec<(String, Vec<String>)> {
        let text = |town: &Option<String>| town.clone().unwrap_or("null".to_owned());
        let mut sorted: Vec<_> = self.0.iter().filter(|(id, _)| **id % 7 != 0).collect();
        sorted
            .sort_by_key(|(id, (town, pay))| (town.is_none(), Reverse(town), *pay, Reverse(**id)));
        let ids = || sorted.iter().map(|(id, _)| id.to_string());
        let pairs: BTreeSet<_> = self.0.values().map(|(town, pay)| (town, pay % 3)).collect();
        let mut groups: BTreeMap<_, Vec<i32>> = BTreeMap::new();
        for (town, pay) in self.0.values() {
            groups.entry(town).or_default().push(*pay);
        }
        let mut groups: Vec<_> = groups.into_iter().collect();
        groups.retain(|(_, pays)| pays.len() > 1);
        groups
            .sort_by_key(|(town, pays)| (Reverse(pays.iter().sum::<i32>()), town.is_none(), *town));
        let group = |(town, pays): &(&Option<String>, Vec<i32>)| {
            let distinct: BTreeSet<_> = pays.iter().collect();
            let high: i32 = distinct.iter().copied().filter(|pay| **pay > 9).sum();
            let (least, count) = (distinct.first().unwrap(), distinct.len());
            let low = pays.iter().filter(|pay| **pay < 0).count();
            format!(
                "{}, {}, {least}, {count}, {high}, {low}",
                text(town),
                pays.len()
            )
        };
        let towns: BTreeSet<_> = self.0.values().flat_map(|(town, _)| town).collect();
        let sort = format!("SELECT id FROM {table} WHERE id % 7 <> 0 ORDER BY town DESC, pay, -id");
        vec![
            (sort.clone(), ids().collect()),
            (format!("{sort} LIMIT 9"), ids().take(9).collect()),
            (format!("{sort} LIMIT 200"), ids().take(200).collect()),
            (
                format!("SELECT DISTINCT town, pay % 3 AS rest FROM {table} ORDER BY 1 NULLS FIRST, rest"),
                (pairs.iter().map(|(town, rest)| format!("{}, {rest}", text(town)))).collect(),
            ),
            (
                format!("SELECT DISTINCT pay > 99 FROM {table} LIMIT 1"),
                vec!["false".to_owned()],
            ),
            (
                format!(
                    "SELECT town, COUNT(*), MIN(pay), COUNT(DISTINCT pay),
                            SUM(DISTINCT pay) FILTER (WHERE pay > 9), COUNT(*) FILTER (WHERE pay < 0)
                     FROM {table} GROUP BY town HAVING COUNT(*) > 1 ORDER BY SUM(pay) DESC, town"
                ),
                groups.iter().map(group).collect(),
            ),
            (
                format!("SELECT COUNT(*), COUNT(DISTINCT town) FROM {table} LIMIT 1"),
                vec![format!("{}, {}", self.0.len(), towns.len())],
            ),
            (
                format!("SELECT COUNT(*), MAX(pay) FROM {table} WHERE id = 1000"),
                vec!["0, null".to_owned()],
            ),
            (
                format!("SELECT town, COUNT(*) FROM {table} WHERE pay > 99 GROUP BY town"),
                Vec::new(),
            ),
        ]
    }
}

#[test]
fn answers_are_the_models_whatever_the_memory_and_across_restarts() {
    let (log, random) = (Arc::new(MemoryLog::new()), &mut Rng::with_seed(3));
    let mut staff = Staff::default();
    for (first, memory_bytes) in [(SOURCES, None), ("", Some(LITTLE_MEMORY))] {
        // Its stores are new, and are rebuilt from the log.
        let mut engine = Engine::open(&options(log.clone(), memory_bytes)).unwrap();
        run(&mut engine, &format!("{first} {}", staff.churn(random))).unwrap();
        for (sql, expected) in [staff.questions("staff"), staff.questions("kept")].concat() {
            assert_eq!(run(&mut engine, &sql).unwrap(), expected, "{sql}");
        }
    }
}

#[test]
fn two_servers_give_the_models_answers() {
    let servers = Servers::start(|log| options(log, Some(LITTLE_MEMORY)));
    let (mut staff, random) = (Staff::default(), &mut Rng::with_seed(4));
    let eventually = |holds: &dyn Fn() -> bool| {
        let start = Instant::now();
        while !holds() {
            assert!(start.elapsed().as_secs() < 60, "it never came to hold");
            std::thread::sleep(Duration::from_millis(20));
        }
    };
    servers.run(0, SOURCES);
    eventually(&|| {
        let before = servers.forwarded();
        servers.run(0, "SELECT * FROM kept");
        servers.forwarded() - before == 2
    });
    let check = |staff: &Staff, server, table| {
        for (sql, expected) in staff.questions(table) {
            assert_eq!(servers.run(server, &sql), expected, "{sql}");
        }
    };
    for server in [0, 1] {
        servers.run(1 - server, &staff.churn(random));
        // A copy waits for its topic by itself.
        check(&staff, server, "staff");
        let all = |table| servers.run(server, &format!("SELECT * FROM {table} ORDER BY id"));
        eventually(&|| all("kept") == all("staff"));
        check(&staff, server, "kept");
    }
    servers.run(
        0,
        "PAUSE ALL; DELETE FROM staff WHERE id IN (1, 2, 3, 4, 5)",
    );
    let before = servers.forwarded();
    servers.run(0, "SELECT * FROM kept");
    assert_eq!(servers.forwarded(), before);
}

#[test]
fn what_cannot_spill_is_refused() {
    let mut options = options(Arc::new(MemoryLog::new()), Some(LITTLE_MEMORY));
    options.data_directory = Some("/no/such/directory".into());
    let mut engine = Engine::open(&options).unwrap();
    let rows: Vec<String> = (0..600).map(|number| format!("({number})")).collect();
    let stream = "CREATE STREAM s (n INT) WITH (PARTITIONS=3)";
    run(
        &mut engine,
        &format!("{stream}; INSERT INTO s VALUES {}", rows.join(", ")),
    )
    .unwrap();
    for sql in [
        "SELECT n FROM s ORDER BY n",
        "SELECT DISTINCT n FROM s",
        "SELECT n, COUNT(*) FROM s GROUP BY n",
        "SELECT COUNT(DISTINCT n) FROM s",
    ] {
        let error = run(&mut engine, sql).unwrap_err();
        assert!(error.contains("cannot spill to /no/such"), "{sql}: {error}");
    }
    // These keep little, however much they read.
    let few = "SELECT n FROM s ORDER BY n LIMIT 2; SELECT n % 2, MAX(n) FROM s GROUP BY n % 2";
    assert_eq!(
        run(&mut engine, few).unwrap(),
        ["0", "1", "0, 598", "1, 599"]
    );

    drop(engine);
    options.data_directory = None;
    let mut engine = Engine::open(&options).unwrap();
    let error = run(&mut engine, "SELECT COLLECT_LIST(n) FROM s").unwrap_err();
    assert!(
        error.contains("aggregates of one group need more"),
        "{error}"
    );
}

#[test]
fn a_delete_names_every_key_of_several_columns() {
    let mut engine = Engine::open(&options(Arc::new(MemoryLog::new()), None)).unwrap();
    let script = "
        CREATE TABLE t (a INT PRIMARY KEY, b STRING PRIMARY KEY, n INT) WITH (PARTITIONS=3);
        INSERT INTO t VALUES (1, 'x', 1), (1, 'y', 2), (2, 'x', 3), (2, 'y', 4), (3, 'x', 5), (3, 'y', 6);
        DELETE FROM t WHERE t.a IN (1, 1 + 1) AND b = 'x' OR 'y' = b AND a = 3;
        SELECT n FROM t ORDER BY n;";
    assert_eq!(run(&mut engine, script).unwrap(), ["2", "4", "5"]);
    let derived = "CREATE TABLE u AS SELECT * FROM t; DELETE FROM u WHERE a = 1 AND b = 'y'";
    assert!(
        run(&mut engine, derived)
            .unwrap_err()
            .contains("maintains U")
    );
}

#[test]
fn a_delete_comes_before_an_old_stream_and_expires_no_other_row() {
    let mut engine = Engine::open(&options(Arc::new(MemoryLog::new()), None)).unwrap();
    let script = "
        CREATE TABLE t (k INT PRIMARY KEY, n INT) WITH (TTL='1 MINUTE', PARTITIONS=1);
        CREATE STREAM s (k INT KEY, n INT) WITH (PARTITIONS=1);
        INSERT INTO t (ROWTIME, k, n) VALUES (1000, 1, 5), (1000, 2, 6);
        DELETE FROM t WHERE k = 1;
        INSERT INTO s (ROWTIME, k) VALUES (2000, 1), (2000, 2);
        SELECT t.n FROM s JOIN t ON s.k = t.k EMIT CHANGES;
        SELECT n FROM t;";
    assert_eq!(run(&mut engine, script).unwrap(), ["6", "6"]);
}

/// The comments in its examples are their rows.
#[test]
fn the_manuals_examples_give_what_they_say() {
    let manual = include_str!("../../../../docs/pull-queries.md");
    let mut engine = Engine::open(&options(Arc::new(MemoryLog::new()), None)).unwrap();
    for rest in manual.split("```sql").skip(1) {
        let example = rest.split("```").next().unwrap();
        let rows = example.lines().filter_map(|line| line.strip_prefix("-- "));
        assert_eq!(run(&mut engine, example).unwrap(), rows.collect::<Vec<_>>());
    }
}
