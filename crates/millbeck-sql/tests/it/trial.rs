//! Runs a query on random rows, in bursts and through crashes, for a test to compare with a recomputation.
#![allow(clippy::unwrap_used)]

use std::collections::BTreeMap;
use std::time::Duration;

use millbeck::{Emission, Reach, Record, StartAt, TestDriver, Topic};
use millbeck_formats::{RecordPart, Value};
use millbeck_sql::build::{self, Built, PullReader, PushedRow};
use millbeck_sql::catalog::Source;
use millbeck_sql::plan::Plan;
use millbeck_sql::syntax::ast::SourceKind;

use crate::session::Session;

/// All have the columns `k`, `a` and `b`.
pub(crate) const SOURCES: &str = "
    CREATE STREAM s (k BIGINT KEY, a BIGINT, b BIGINT) WITH (PARTITIONS=3);
    CREATE STREAM u (k BIGINT KEY, a BIGINT, b BIGINT) WITH (PARTITIONS=2, KEY_FORMAT='JSON');
    CREATE STREAM ka (k BIGINT KEY, a BIGINT KEY, b BIGINT) WITH (PARTITIONS=3);
    CREATE STREAM ka2 (k BIGINT KEY, a BIGINT KEY, b BIGINT) WITH (PARTITIONS=3);
    CREATE TABLE t (k BIGINT PRIMARY KEY, a BIGINT, b BIGINT) WITH (PARTITIONS=3);
    CREATE TABLE v (k BIGINT PRIMARY KEY, a BIGINT, b BIGINT) WITH (PARTITIONS=2);
    CREATE TABLE g (k BIGINT PRIMARY KEY, a BIGINT, b BIGINT) WITH (PARTITIONS=2, GLOBAL=true);
    CREATE TABLE p (k BIGINT PRIMARY KEY, a BIGINT PRIMARY KEY, b BIGINT) WITH (PARTITIONS=3);
    CREATE TABLE q (a BIGINT PRIMARY KEY, k BIGINT PRIMARY KEY, b BIGINT) WITH (PARTITIONS=2);";

/// Each column is below this.
const VALUES: i64 = 4;
const ROWS: i64 = 60;
/// The time, and the `b`, of the rows that close every window. Results that hold it are left out.
const END: i64 = 1000;

type Bytes = Option<Vec<u8>>;
pub(crate) type Cell = Option<i64>;
pub(crate) type Rows = Vec<Vec<Cell>>;

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Row {
    pub k: Cell,
    pub a: Cell,
    pub b: Cell,
    pub time: i64,
    pub is_deletion: bool,
}

/// When the tables change.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Tables {
    /// Before any stream has a row.
    First,
    /// At earlier times than any stream's row, but in one backlog with those.
    Earlier,
    Meanwhile,
}

pub(crate) struct Trial {
    session: Session,
    plan: Plan,
    pub(crate) built: Built,
    pub(crate) driver: TestDriver,
    sent: BTreeMap<String, Vec<Row>>,
}

/// Checks a push query, or a `CREATE TABLE o`, whether updates are coalesced or not.
pub(crate) fn check(statement: &str, tables: Tables, recompute: impl Fn(&Trial) -> Rows) {
    let mut random = fastrand::Rng::with_seed(1);
    for emission in [Emission::Coalesced, Emission::EveryUpdate] {
        // An empty result proves little, so then it is run again.
        let has_rows = (0..5).any(|_| {
            let mut trial = Trial::start(statement, emission);
            trial.feed(tables, &mut random);
            let (mut found, mut expected) = (trial.result(), recompute(&trial));
            found.retain(|row| !row.contains(&Some(END)));
            found.sort();
            expected.sort();
            assert_eq!(found, expected, "{statement}, {emission:?}");
            !found.is_empty()
        });
        assert!(has_rows, "{statement}");
    }
}

/// SQL's `=`.
pub(crate) fn same(left: Cell, right: Cell) -> bool {
    left.is_some() && left == right
}

/// SQL's `<`.
pub(crate) fn less(left: Cell, right: Cell) -> bool {
    left.is_some() && left < right
}

/// Every pair that `matches`, and beside a row of nulls those that `kind` keeps without a partner.
pub(crate) fn join<L: Copy + Default>(
    kind: &str,
    (left, right): (&[L], &[Row]),
    matches: impl Fn(&L, &Row) -> bool,
) -> Vec<(L, Row)> {
    let mut pairs = Vec::new();
    for row in left {
        let before = pairs.len();
        let partners = right.iter().filter(|other| matches(row, other));
        pairs.extend(partners.map(|other| (*row, *other)));
        if pairs.len() == before && matches!(kind, "LEFT" | "FULL") {
            pairs.push((*row, Row::default()));
        }
    }
    for other in right.iter().filter(|_| matches!(kind, "RIGHT" | "FULL")) {
        if !left.iter().any(|row| matches(row, other)) {
            pairs.push((L::default(), *other));
        }
    }
    pairs
}

impl Trial {
    /// All that was sent to a source.
    pub(crate) fn sent(&self, name: &str) -> &[Row] {
        &self.sent[&name.to_uppercase()]
    }

    /// A stream's rows, or those that a table has at the end.
    pub(crate) fn rows(&self, name: &str) -> Vec<Row> {
        let source = self.session.catalog.source(&name.to_uppercase()).unwrap();
        if source.kind == SourceKind::Stream {
            return self.sent(name).to_vec();
        }
        let keyed = self
            .sent(name)
            .iter()
            .map(|row| (encode(&source.key, row), *row));
        let latest: BTreeMap<Bytes, Row> = keyed.collect();
        latest
            .into_values()
            .filter(|row| !row.is_deletion)
            .collect()
    }

    pub(crate) fn start(statement: &str, emission: Emission) -> Self {
        let mut session = Session::new();
        let plan = session.last(&format!("{SOURCES}{statement}"));
        let built = match &plan {
            Plan::Start(query) => build::persistent(query, &session.catalog, StartAt::Earliest),
            Plan::Push(query) => build::push(query, "O", &session.catalog, StartAt::Earliest),
            _ => panic!("{statement} is no continuous query"),
        };
        let built = built.unwrap_or_else(|error| panic!("{statement}: {error}"));
        let mut options = TestDriver::options(&built.topology).emission(emission);
        for source in session.catalog.sources() {
            options = options.topic(&source.topic, source.partitions);
        }
        Self {
            driver: options
                .start()
                .unwrap_or_else(|error| panic!("{statement}: {error}")),
            sent: BTreeMap::new(),
            session,
            plan,
            built,
        }
    }

    fn feed(&mut self, tables: Tables, random: &mut fastrand::Rng) {
        let plan = match &self.plan {
            Plan::Start(query) => &query.plan,
            Plan::Push(query) => &query.plan,
            _ => unreachable!(),
        };
        let mut sources: Vec<_> = plan.sources().cloned().collect();
        sources.sort_by_key(|source| source.name.clone());
        sources.dedup_by_key(|source| source.name.clone());
        let is_early =
            |source: &Source| tables != Tables::Meanwhile && source.kind == SourceKind::Table;
        let (early, late): (Vec<_>, Vec<_>) = sources.iter().partition(|source| is_early(source));
        let mut start = 0;
        for group in [early, late].into_iter().filter(|group| !group.is_empty()) {
            let is_backlog = tables == Tables::Earlier && start == 0;
            for time in start..start + ROWS {
                let source = group[random.usize(..group.len())];
                self.enqueue(source, random_row(source, time, random));
                if time % 25 == 24 && !is_backlog {
                    self.crash_midway(random);
                }
            }
            match is_backlog {
                true => start += ROWS,
                false => self.driver.run().unwrap(),
            }
        }
        for stream in sources.iter().filter(|it| it.kind == SourceKind::Stream) {
            for number in 0..VALUES * VALUES {
                let row = Row {
                    k: Some(number / VALUES),
                    a: Some(number % VALUES),
                    b: Some(END),
                    time: END,
                    is_deletion: false,
                };
                self.enqueue(stream, row);
                self.sent.get_mut(&stream.name).unwrap().pop();
            }
        }
        self.driver.run().unwrap();
    }

    pub(crate) fn send(&mut self, name: &str, row: Row) {
        let source = self.session.catalog.source(&name.to_uppercase());
        self.enqueue(&source.unwrap().clone(), row);
    }

    fn enqueue(&mut self, source: &Source, row: Row) {
        let value = encode(&source.value, &row).filter(|_| !row.is_deletion);
        let record = Record::new(encode(&source.key, &row), value, row.time);
        let topic = Topic::<Bytes, Bytes>::new(&source.topic);
        self.driver.enqueue(&topic, &record).unwrap();
        self.sent.entry(source.name.clone()).or_default().push(row);
    }

    pub(crate) fn crash_midway(&mut self, random: &mut fastrand::Rng) {
        for _ in 0..random.u8(2..8) {
            self.driver.step().unwrap();
            self.driver.advance_wall_clock(Duration::from_millis(60));
        }
        self.driver.crash_and_recover().unwrap();
    }

    pub(crate) fn result(&mut self) -> Rows {
        assert_eq!(self.built.errors.first_cause(), None);
        let Some(table) = &self.built.table else {
            let pushed = self
                .driver
                .read(&Topic::<Bytes, PushedRow>::new("O"))
                .unwrap();
            return pushed.iter().map(|it| cells(&it.value.values)).collect();
        };
        let Plan::Pull(query) = self.session.last("SELECT * FROM o") else {
            unreachable!()
        };
        let reader = PullReader::new(&query, &self.session.catalog).unwrap();
        let rows = reader
            .read_table(&self.driver, table, Reach::default())
            .unwrap();
        let rows: Rows = rows.map(|row| cells(&row.unwrap())).collect();
        let written = self.driver.read(&Topic::<Bytes, Bytes>::new("O")).unwrap();
        let latest: BTreeMap<Bytes, Bytes> =
            written.into_iter().map(|it| (it.key, it.value)).collect();
        assert_eq!(
            latest.values().flatten().count(),
            rows.len(),
            "the topic and the store differ"
        );
        rows
    }
}

fn random_row(source: &Source, time: i64, random: &mut fastrand::Rng) -> Row {
    let is_table = source.kind == SourceKind::Table;
    let mut cell = |name: &str| {
        let is_primary = is_table && source.key.columns.iter().any(|it| it.name == name);
        (is_primary || random.u8(..8) > 0).then(|| random.i64(0..VALUES))
    };
    Row {
        k: cell("K"),
        a: cell("A"),
        b: cell("B"),
        time,
        is_deletion: is_table && time < ROWS - 15 && random.u8(..4) == 0,
    }
}

fn encode(part: &RecordPart, row: &Row) -> Bytes {
    let cell = |name: &str| match name {
        "K" => row.k,
        "A" => row.a,
        _ => row.b,
    };
    let values = part.columns.iter().map(|column| cell(&column.name));
    let values: Vec<Value> = values
        .map(|it| it.map_or(Value::Null, Value::BigInt))
        .collect();
    let mut bytes = Vec::new();
    let is_present = part.encoder().unwrap().encode(&values, &mut bytes).unwrap();
    is_present.then_some(bytes)
}

fn cells(row: &[Value]) -> Vec<Cell> {
    let cell = |value: &Value| match value {
        Value::Null => None,
        Value::Int(number) => Some((*number).into()),
        Value::BigInt(number) => Some(*number),
        other => panic!("{other:?} is no BIGINT"),
    };
    row.iter().map(cell).collect()
}
