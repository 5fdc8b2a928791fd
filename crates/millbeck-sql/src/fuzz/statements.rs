//! A script, from its text to its last query running on its rows.
//!
//! No engine is opened, so no statement can reach a file or a network.

use std::sync::Arc;

use millbeck::log::RecordRef;
use millbeck::{OnError, Record, StartAt, TestDriver, Topic};
use millbeck_formats::files::SortSpace;
use millbeck_formats::registry::LocalRegistry;
use millbeck_formats::{Field, RecordPart, Schemas, SqlType, Value};

use super::test_files;
use crate::build::{Finisher, PullReader};
use crate::catalog::{Catalog, Source};
use crate::functions::Registry;
use crate::plan::{InsertedRow, Plan, Planner, PullQuery, Settings};
use crate::syntax::ast::Statement;
use crate::syntax::{self, Aliases, Reader, Variables};
use crate::testing::TestFile;
use crate::{Script, SqlError, build};

/// What the single statements among the seeds read.
const SOURCES: &str = "CREATE STREAM orders (id STRING KEY, item INT, price DOUBLE, placed TIMESTAMP, \
    box STRUCT<w INT, item INT>); CREATE TABLE items (item INT PRIMARY KEY, name STRING);
    INSERT INTO items VALUES (1, 'a');
    INSERT INTO orders (ROWTIME, id, item, price) VALUES (0, 'a', 1, 2.5), (5000, 'b', 1, NULL), (1700000000000, 'a', 2, 1);\n";

/// Statements of kinds that the tests' files seldom run.
const SINGLES: [&str; 11] = [
    "SELECT id, COUNT(*) FROM orders WINDOW TUMBLING (SIZE 1 MONTH, TIME ZONE 'Europe/London', GRACE PERIOD 1 DAY) GROUP BY id EMIT FINAL",
    "SELECT id, COUNT(DISTINCT item) FROM orders WINDOW TUMBLING (SIZE 2 DAYS, TIME ZONE 'Asia/Tokyo') GROUP BY id EMIT CHANGES",
    "SELECT id, MAX(item) FROM orders WINDOW HOPPING (SIZE 2 HOURS, ADVANCE BY 1 HOUR, OFFSET -5 MINUTES) GROUP BY id EMIT FINAL",
    "SELECT item, SUM(price) FROM orders WINDOW SLIDING (SIZE 10 SECONDS, GRACE PERIOD 1 SECOND) GROUP BY item EMIT CHANGES",
    "SELECT id, COUNT(*) FROM orders WINDOW TUMBLING (SIZE 10 SECONDS, PROCESSING TIME) GROUP BY id EMIT FINAL",
    "WITH w AS (SELECT id, item FROM orders UNION ALL SELECT id, 2 FROM orders) SELECT id, LAG(item, 1) OVER (PARTITION BY id ORDER BY ROWTIME) FROM w EMIT CHANGES",
    "SELECT DISTINCT item, price * 2 AS twice FROM orders WHERE id > '' ORDER BY 2 DESC NULLS FIRST, item LIMIT 5",
    "SELECT item, COUNT(DISTINCT id), SUM(price) FILTER (WHERE box->w > 0) FROM orders GROUP BY item HAVING COUNT(*) > 0 ORDER BY MAX(placed)",
    "SELECT COUNT(*), TOPK(price, 2), COLLECT_LIST(box) FROM orders",
    "SELECT 1 + 2 AS three, UCASE('a')",
    "DELETE FROM items WHERE item IN (1, 2) OR item = 1 + 2",
];

type Bytes = Option<Vec<u8>>;

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = SINGLES.map(|single| format!("{SOURCES}{single};")).to_vec();
    for file in test_files("sql", "sql") {
        let mut tests = file.split("--@test");
        let preamble = tests.next().unwrap_or_default();
        seeds.extend(tests.map(|test| format!("{preamble}--@test{test}")));
    }
    for file in test_files("it", "txt") {
        let is_sql = |line: &&str| line.ends_with(';') && line.starts_with(char::is_alphabetic);
        if file.contains("\n== ") {
            let case = |case: &str| {
                let pulls = case.lines().filter_map(|line| line.strip_prefix("? "));
                let lines: Vec<_> = case.lines().filter(is_sql).chain(pulls).collect();
                lines.join(";\n")
            };
            seeds.extend(file.split("\n== ").skip(1).map(case));
        } else {
            seeds.extend(
                file.lines()
                    .filter(is_sql)
                    .map(|line| format!("{SOURCES}{line}")),
            );
        }
    }
    seeds.into_iter().map(Vec::from).collect()
}

pub(super) fn run(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    syntax::statement_spans(&text);
    syntax::in_lines(&text);
    TestFile::new(Script::new(&*text)).ok();
    let errors = errors_of(&text);
    for error in errors.iter().take(3) {
        error.render(&text, None, false);
    }
    errors.is_empty()
}

pub(super) fn errors_of(text: &str) -> Vec<SqlError> {
    let schemas = Schemas::new(Arc::new(LocalRegistry::default()));
    let mut catalog = Catalog::default().with_schemas(schemas);
    let (mut reader, mut variables) = (
        Reader::new(text, 0..text.len()).for_tool(),
        Variables::default(),
    );
    let (mut plans, mut errors) = (Vec::new(), Vec::new());
    while let Some(read) = reader.next(&mut variables, catalog.aliases()) {
        match read
            .map_err(Vec::from)
            .and_then(|statement| plan(&statement, &mut catalog))
        {
            Ok(plan) => plans.push(plan),
            Err(more) => errors.extend(more),
        }
    }
    errors.extend(run_last_query(&plans, &catalog).err());
    if let Some(Plan::Pull(query)) = plans.last() {
        errors.extend(run_pull(query, &plans, &catalog).err());
    }
    errors
}

fn plan(statement: &Statement, catalog: &mut Catalog) -> Result<Plan, Vec<SqlError>> {
    check_stored_text(&statement.normalised, catalog.aliases());
    if matches!(statement.kind, syntax::ast::StatementKind::Assert(_)) {
        return Ok(Plan::Nothing);
    }
    let planner = Planner {
        catalog,
        settings: &Settings::default(),
        functions: &Registry::builtin(),
        topic_partitions: &|_| None,
        schemas: &|_| Ok(None),
    };
    let file = [
        Field::new("Item id", SqlType::BigInt),
        Field::new("day", SqlType::Date),
    ];
    let plan = planner.plan_inferred(statement, &file)?;
    catalog.apply(&plan, &statement.normalised);
    Ok(plan)
}

/// The catalogue keeps this text, and must be able to read it back as the same statement.
fn check_stored_text(text: &str, aliases: &Aliases) {
    let read = Reader::new(text, 0..text.len())
        .for_tool()
        .next(&mut Variables::default(), aliases);
    let read = read.map(|read| read.map(|statement| statement.normalised));
    assert_eq!(read, Some(Ok(text.to_owned())));
}

fn run_last_query(plans: &[Plan], catalog: &Catalog) -> Result<(), SqlError> {
    let built = plans.iter().rev().find_map(|plan| match plan {
        Plan::Start(query) if !query.writes() => Some(build::materialise(&query.sink, catalog)),
        Plan::Start(query) => {
            query.plan.explain();
            Some(build::persistent(query, catalog, StartAt::Earliest))
        }
        Plan::Push(query) => Some(build::push(query, "pushed", catalog, StartAt::Earliest)),
        _ => None,
    });
    let Some(built) = built.transpose()? else {
        return Ok(());
    };
    let mut options = TestDriver::options(&built.topology)
        .configure(|settings| settings.on_decoding_error(OnError::Skip));
    for source in catalog.sources() {
        options = options.topic(&source.topic, 1);
    }
    let mut driver = options.start().map_err(SqlError::runtime)?;
    for (topic, record) in inserted(plans, catalog) {
        let enqueued = driver.enqueue(&Topic::new(topic), &record);
        enqueued.map_err(SqlError::runtime)?;
    }
    driver.close_windows().map_err(SqlError::runtime)
}

/// A table's records are read as a stream's, which is all the same to sorting and grouping.
fn run_pull(query: &PullQuery, plans: &[Plan], catalog: &Catalog) -> Result<(), SqlError> {
    let reader = PullReader::new(query, catalog)?;
    let mut finisher = Finisher::new(query, reader.errors(), &SortSpace::default());
    let records = inserted(plans, catalog).filter(|(topic, _)| *topic == query.source().topic);
    for (offset, (_, record)) in (0..).zip(records) {
        let record = RecordRef {
            offset,
            timestamp: record.timestamp,
            key: record.key.as_deref(),
            value: record.value.as_deref(),
            headers: record.headers.as_raw(),
        };
        if let Ok(Some(row)) = reader.read_record(0, &record) {
            finisher.push(row)?;
        }
    }
    while finisher.next_row()?.is_some() {}
    Ok(())
}

/// Each record of the script's `INSERT`s, with its topic.
fn inserted<'a>(
    plans: &'a [Plan],
    catalog: &'a Catalog,
) -> impl Iterator<Item = (&'a str, Record<Bytes, Bytes>)> {
    let inserts = plans.iter().filter_map(|plan| match plan {
        Plan::Insert { target, rows } => Some((target, rows)),
        _ => None,
    });
    inserts.flat_map(move |(target, rows)| {
        let records = rows
            .iter()
            .filter_map(move |row| record(row, target, catalog));
        records.map(move |record| (target.topic.as_str(), record))
    })
}

fn record(row: &InsertedRow, target: &Source, catalog: &Catalog) -> Option<Record<Bytes, Bytes>> {
    let encode = |part: &RecordPart, values: &[Value]| {
        let (encoder, mut bytes) = (part.encoder_with(catalog.schemas()).ok()?, Vec::new());
        Some(encoder.encode(values, &mut bytes).ok()?.then_some(bytes))
    };
    let (key, value) = row.values.split_at(target.key.columns.len());
    let value = encode(&target.value, value.get(..target.value.columns.len())?)?;
    let (key, value) = (
        encode(&target.key, key)?,
        value.filter(|_| !row.is_deletion),
    );
    Some(Record::new(key, value, row.time_ms.unwrap_or(0)))
}

#[test]
fn the_single_seeds_are_valid() {
    for single in SINGLES {
        assert_eq!(errors_of(&format!("{SOURCES}{single};")), [], "{single}");
    }
}
