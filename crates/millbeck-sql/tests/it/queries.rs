//! Runs the cases of `queries.txt`, straight through and with a crash after each record.

use std::collections::VecDeque;
use std::sync::Arc;

use millbeck::log::RecordRef;
use millbeck::{Emission, Reach, StartAt, TestDriver, Topic};
use millbeck_formats::{Field, Format, Value};
use millbeck_sql::build::{self, Built, PullReader, PushedRow};
use millbeck_sql::catalog::{KeyWindow, Source};
use millbeck_sql::plan::Plan;

use crate::session::Session;

type Bytes = Option<Vec<u8>>;

const PUSH_TOPIC: &str = "pushed";

pub(crate) struct Case {
    session: Session,
    plan: Plan,
    built: Built,
    driver: TestDriver,
    /// What has been written and not yet matched, each with its time.
    pub(crate) written: VecDeque<(String, i64)>,
}

#[test]
fn cases_pass_straight_through() {
    run_all(false);
}

#[test]
fn cases_pass_with_a_crash_after_each_record() {
    run_all(true);
}

fn run_all(crashes: bool) {
    for text in include_str!("queries.txt").split("\n== ").skip(1) {
        let mut lines = text.lines().filter(|line| !line.is_empty()).peekable();
        let name = lines.next().expect("a name");
        let script: String =
            std::iter::from_fn(|| lines.next_if(|line| !line.starts_with('>'))).collect();
        let mut case = Case::start(&script);
        while let Some(line) = lines.next() {
            let (sign, rest) = line.split_at(2);
            assert!(
                sign == "< " || case.written.is_empty(),
                "{name}: {:?} before {line}",
                case.written
            );
            match sign {
                "> " => case.send(rest, crashes),
                "< " => {
                    let (found, time) = case.written.pop_front().unwrap_or_default();
                    assert!(
                        rest == found || rest == format!("{found} | {time}"),
                        "{name}: {found} | {time}, not {rest}"
                    );
                }
                "? " => {
                    let rows = std::iter::from_fn(|| lines.next_if(|line| line.starts_with('=')));
                    let expected: Vec<&str> = rows.map(|row| &row[2..]).collect();
                    assert_eq!(case.pull(rest), expected, "{name}: {rest}");
                }
                _ => assert_eq!(case.summary(), rest, "{name}"),
            }
        }
        assert_eq!(case.written, [], "{name}");
    }
}

impl Case {
    pub(crate) fn start(script: &str) -> Self {
        let mut session = Session::new();
        session.settings.keeps_windows = true;
        let plan = session.last(script);
        let built = match &plan {
            Plan::Start(query) => build::persistent(query, &session.catalog, StartAt::Earliest),
            Plan::Push(query) => {
                build::push(query, PUSH_TOPIC, &session.catalog, StartAt::Earliest)
            }
            other => build::materialise(other.new_source().expect("a table"), &session.catalog),
        };
        let built = built.expect("a plan builds");
        let options = TestDriver::options(&built.topology)
            .emission(Emission::EveryUpdate)
            .configure(|settings| settings.on_decoding_error(millbeck::OnError::Skip));
        let options = session.catalog.sources().fold(options, |options, source| {
            options.topic(&source.topic, source.partitions)
        });
        let driver = options.start().expect("a topology starts");
        Self {
            session,
            plan,
            built,
            driver,
            written: VecDeque::new(),
        }
    }

    pub(crate) fn send(&mut self, line: &str, crashes: bool) {
        let parts: Vec<&str> = line.split(" | ").collect();
        let source = Arc::clone(
            self.session
                .catalog
                .source(&parts[0].to_uppercase())
                .expect("a source"),
        );
        let value = (parts[2] != "null").then(|| parts[2].as_bytes().to_vec());
        let time_ms = parts.get(3).map_or(0, |time| time.parse().expect("a time"));
        let topic = Topic::<Bytes, Bytes>::new(&source.topic);
        self.driver
            .send(&topic, key_bytes(&source, parts[1]), value, time_ms)
            .expect("a record is processed");
        if crashes {
            self.driver.crash_and_recover().expect("a query recovers");
        }
        match &self.plan {
            Plan::Start(query) => {
                for record in self
                    .driver
                    .read(&Topic::<Bytes, Option<String>>::new(&query.sink.topic))
                    .expect("a sink")
                {
                    let value = record.value.as_deref().unwrap_or("null");
                    self.written.push_back((
                        format!("{} | {value}", key_text(&query.sink, record.key)),
                        record.timestamp,
                    ));
                }
            }
            Plan::Push(query) => {
                for record in self
                    .driver
                    .read(&Topic::<Bytes, PushedRow>::new(PUSH_TOPIC))
                    .expect("pushed rows")
                {
                    let prefix = if record.value.is_deletion {
                        "deleted "
                    } else {
                        ""
                    };
                    self.written.push_back((
                        prefix.to_owned() + &row_text(&record.value.values, &query.columns),
                        record.timestamp,
                    ));
                }
            }
            _ => {}
        }
    }

    pub(crate) fn pull(&mut self, text: &str) -> Vec<String> {
        let Plan::Pull(query) = self.session.last(text) else {
            panic!("{text} is not a pull query");
        };
        let reader = PullReader::new(&query, &self.session.catalog).expect("a reader");
        let rows = reader
            .read_table(
                &self.driver,
                self.built.table.as_ref().expect("a table"),
                Reach::default(),
            )
            .expect("rows");
        let mut rows: Vec<String> = rows
            .map(|row| row_text(&row.expect("a row"), &query.columns))
            .collect();
        rows.sort();
        rows
    }

    fn summary(&self) -> String {
        let mut parts = vec![format!("{} shuffles", self.built.topology.shuffle_count())];
        parts.extend(
            self.driver
                .metrics()
                .dropped
                .iter()
                .map(|(reason, count)| format!("{count} {reason}")),
        );
        parts.extend(
            self.built
                .errors
                .first_cause()
                .map(|_| "failed expressions".to_owned()),
        );
        parts.join(", ")
    }
}

pub(crate) fn row_text(row: &[Value], columns: &[Field]) -> String {
    let texts: Vec<String> = row
        .iter()
        .zip(columns)
        .map(|(value, column)| value.text(&column.sql_type).to_string())
        .collect();
    texts.join(", ")
}

fn key_bytes(source: &Source, text: &str) -> Bytes {
    let (key, start) = text.split_once('@').map_or((text, None), |(key, start)| {
        (key, start.parse::<i64>().ok())
    });
    let mut bytes = match key.parse::<i32>() {
        _ if key == "null" => return None,
        Ok(number) if source.key.format == Format::Kafka => number.to_be_bytes().to_vec(),
        _ => key.as_bytes().to_vec(),
    };
    bytes.extend(start.into_iter().flat_map(i64::to_be_bytes));
    Some(bytes)
}

fn key_text(source: &Source, bytes: Bytes) -> String {
    let Some(mut bytes) = bytes else {
        return "null".to_owned();
    };
    let mut last_time = || {
        i64::from_be_bytes(
            bytes
                .split_off(bytes.len() - 8)
                .try_into()
                .expect("eight bytes"),
        )
    };
    let window = match source.window {
        None => String::new(),
        Some(KeyWindow::Time { .. }) => format!("@{}", last_time()),
        Some(KeyWindow::Session | KeyWindow::Calendar) => {
            format!("@{}..{}", last_time(), last_time())
        }
    };
    if source.key.format != Format::Kafka {
        return String::from_utf8(bytes).expect("a text key") + &window;
    }
    let mut row = Default::default();
    source
        .key
        .decoder()
        .expect("a decoder")
        .decode(&bytes, &mut row)
        .expect("a key");
    row_text(&row, &source.key.columns) + &window
}

#[test]
fn a_pull_query_reads_a_streams_records() {
    let script = "CREATE STREAM s (k STRING KEY, a INT); SELECT ROWPARTITION, ROWOFFSET, * FROM s WHERE a > 1";
    let Plan::Pull(query) = Session::new().last(script) else {
        panic!("not a pull query");
    };
    let reader = PullReader::new(&query, &Session::new().catalog).unwrap();
    let read = |value: &str| {
        let record = RecordRef {
            offset: 7,
            timestamp: 0,
            key: Some(b"x"),
            value: Some(value.as_bytes()),
            headers: Default::default(),
        };
        reader
            .read_record(3, &record)
            .map(|row| row.map(|row| row_text(&row, &query.columns)))
    };
    assert_eq!(read(r#"{"a":2}"#).unwrap().unwrap(), "3, 7, x, 2");
    assert_eq!(read(r#"{"a":1}"#).unwrap(), None);
    assert!(read("{").is_err());
}
