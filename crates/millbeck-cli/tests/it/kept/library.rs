//! A program's kept directory, with the stored layouts that SQL does not reach.
//!
//! The topology is one that was written against the first release, and must stay as it is.

use std::num::NonZero;
use std::time::Duration;

use millbeck::log::{EmbeddedLog, TopicPartition, TopicSpec};
use millbeck::*;

use super::Workload;
use crate::server::eventually;
use crate::support::Folder;

pub(super) const WORKLOAD: Workload = Workload {
    name: "library",
    prepare: |folder, _| prepare(folder),
    begin: |folder, _| begin(folder),
    finish: |folder, _| finish(folder),
};

const ID: &str = "kept";
const MINUTE: Duration = Duration::from_mins(1);
const HOUR: Duration = Duration::from_hours(1);
const INPUTS: [&str; 6] = [
    "events", "limits", "calls", "balances", "accounts", "owners",
];
const STREAMS: [&str; 5] = ["keyed", "windowed", "punctuated", "deduplicated", "limited"];
const TABLES: [&str; 5] = [
    "suppressed",
    "cogrouped",
    "unlimited",
    "bounded",
    "answered",
];

type Context<'a> = ProcessorContext<'a, String, String>;

/// Writes each record to its stores, and forwards what they then hold.
struct Remember<S>(S);

type Keyed = (
    KeyValueStore<String, i64>,
    KeyValueStore<String, i64>,
    VersionedStore<String, i64>,
);

impl Processor<String, i64> for Remember<Keyed> {
    type Key = String;
    type Value = String;

    fn process(
        &mut self,
        record: Record<String, i64>,
        context: &mut Context,
    ) -> Result<(), BoxError> {
        let (plain, recent, history) = &self.0;
        let previous = plain.value(&record.key)?;
        plain.put(&record.key, record.value)?;
        recent.put(&record.key, record.value)?;
        history.put(&record.key, record.value, record.timestamp)?;
        let (recent, past) = (
            values(recent.scan().map(|row| Ok(row?.value)))?,
            history.get_as_of(&record.key, 15_000)?,
        );
        let text = format!(
            "previous {previous:?}, recent {recent}, at 15 s {:?}",
            past.map(|row| row.value)
        );
        context.forward(Record::new(record.key, text, record.timestamp));
        Ok(())
    }
}

impl Processor<String, i64> for Remember<(WindowStore<String, i64>, SessionStore<String, i64>)> {
    type Key = String;
    type Value = String;

    fn process(
        &mut self,
        record: Record<String, i64>,
        context: &mut Context,
    ) -> Result<(), BoxError> {
        let ((windows, sessions), key, end) = (&self.0, &record.key, record.timestamp);
        windows.put(key, 0, record.value)?;
        sessions.put(key, Window { start: 0, end }, record.value)?;
        let windows = values(windows.windows(key, 0..=0)?.map(|row| Ok(row?.value)))?;
        let sessions = values(sessions.sessions(key, 0, end)?.map(|row| Ok(row?.value)))?;
        context.forward(Record::new(
            record.key,
            format!("windows {windows}, sessions {sessions}"),
            end,
        ));
        Ok(())
    }
}

fn values(rows: impl Iterator<Item = Result<i64>>) -> Result<String> {
    Ok(format!("{:?}", rows.collect::<Result<Vec<_>>>()?))
}

struct EachMinute;

impl Processor<String, i64> for EachMinute {
    type Key = String;
    type Value = String;

    fn init(&mut self, context: &mut Context) -> Result<(), BoxError> {
        Ok(context.schedule("minute", Schedule::stream_time(MINUTE))?)
    }

    fn process(&mut self, _: Record<String, i64>, _: &mut Context) -> Result<(), BoxError> {
        Ok(())
    }

    fn punctuate(&mut self, name: &str, time: i64, context: &mut Context) -> Result<(), BoxError> {
        context.forward(Record::new(name.to_owned(), time.to_string(), time));
        Ok(())
    }
}

fn result<K: Data, V: Data>(name: &str) -> Topic<K, V> {
    Topic::new(&format!("result-{name}"))
}

fn publish<K: Data, V: Data + ToString>(table: &Table<K, V>, name: &str) {
    table
        .map_values(|_, value| value.to_string())
        .to_stream()
        .to(result(name));
}

fn topology(are_calls_answered: bool) -> Topology {
    let (builder, plain) = (Builder::new(), StoreOptions::default);
    let events = builder.stream::<String, i64>("events");
    let previous = builder.key_value_store("previous", plain());
    let recent = builder.lru_store("recent", NonZero::new(2).unwrap(), plain());
    let history = builder.versioned_store("history", HOUR, plain());
    events
        .process((&previous, &recent, &history), Remember)
        .to(result("keyed"));
    let windows = builder.window_store("windows", MINUTE, HOUR, Duplicates::Retain, plain());
    let sessions = builder.session_store("sessions", HOUR, plain());
    events
        .process((&windows, &sessions), Remember)
        .to(result("windowed"));
    events
        .process((), |()| EachMinute)
        .named("ticks")
        .to(result("punctuated"));

    let as_text = |_: &String, value: i64| value.to_string();
    events
        .deduplicate_by(HOUR, |_, value| value % 2)
        .map_values(as_text)
        .to(result("deduplicated"));
    let limits = builder.read_only_table::<String, i64>("limits");
    events
        .join_table(&limits, |_, value, limit| format!("{value} of {limit}"))
        .to(result("limited"));

    let groups = events.group_by_key();
    publish(
        &groups
            .count()
            .named("counts")
            .suppress(Suppress::until_time_limit(MINUTE)),
        "suppressed",
    );
    let lists = groups
        .cogroup(|_, value, list: &mut Vec<i64>| list.push(*value))
        .aggregate(Vec::new)
        .named("lists");
    publish(
        &lists.map_values(|_, list| format!("{list:?}")),
        "cogrouped",
    );
    publish(
        &groups
            .windowed_by(UnlimitedWindows::starting_at(0))
            .count()
            .named("for-ever"),
        "unlimited",
    );
    let by_value = events
        .select_key(|_, value| value.to_string())
        .map_values(|_, value| Some(value));
    let four_rows = plain().max_rows(NonZero::new(4).unwrap());
    publish(&by_value.to_table().materialized(four_rows), "bounded");

    draw_calls(&builder, are_calls_answered);
    builder.build().unwrap()
}

/// While its calls are not answered the task reads nothing, so records also wait in its internal topics.
fn draw_calls(builder: &Builder, are_answered: bool) {
    let balances = builder
        .table::<String, i64>("balances")
        .group_by(|_, value| ("total".to_owned(), value));
    let total = balances.reduce(|_, value, sum| *sum += value, |_, value, sum| *sum -= value);
    let owners = builder.table::<String, i64>("owners");
    let accounts = builder.table::<String, i64>("accounts");
    let owned = accounts.join_foreign(&owners, |_, owner| Some(owner.to_string()), |_, _, it| *it);
    let calls = builder.stream::<String, Option<i64>>("calls");
    let all = calls.merge(&total.to_stream()).merge(&owned.to_stream());
    let call = move |_, value: Option<i64>| async move {
        if !are_answered {
            std::future::pending::<()>().await;
        }
        Ok(format!("{value:?}"))
    };
    all.map_async(Calls::new(1, HOUR).max_waiting(1), call)
        .to(result("answered"));
}

fn open(folder: &Folder) -> Runtime {
    Runtime::open(folder.path("data"), &RuntimeOptions::default()).unwrap()
}

fn send(runtime: &Runtime, topic: &str, records: &[(&str, i64, i64)]) {
    let mut producer = Producer::anonymous(runtime.log()).unwrap();
    for &(key, value, time) in records {
        producer
            .send(
                &Topic::new(topic),
                &Record::new(key.to_owned(), value, time),
            )
            .unwrap();
    }
    producer.commit().unwrap();
}

/// Runs until all that has been sent is processed, and closes cleanly.
fn run(runtime: &Runtime) {
    let application = runtime.start(&topology(true), ID).unwrap();
    runtime.settle().unwrap();
    application.close().unwrap();
}

fn prepare(folder: &Folder) {
    let runtime = open(folder);
    let create = |name: &str, spec| drop(runtime.log().create_topic(name, &spec).unwrap());
    for name in INPUTS {
        create(name, TopicSpec::new(1).set("retention.ms", -1));
    }
    for name in STREAMS {
        create(&format!("result-{name}"), TopicSpec::new(1));
    }
    for name in TABLES {
        create(
            &format!("result-{name}"),
            TopicSpec::new(1).set("cleanup.policy", "compact"),
        );
    }
}

fn begin(folder: &Folder) {
    let (live, state) = (Folder::new(), folder.path("data/state"));
    std::fs::rename(folder.path("data"), live.path("data")).unwrap();
    let runtime = open(&live);
    send(&runtime, "limits", &[("a", 100, 0)]);
    send(
        &runtime,
        "events",
        &[("a", 1, 10_000), ("b", 2, 12_000), ("a", 4, 20_000)],
    );
    send(&runtime, "balances", &[("x", 10, 0), ("y", 20, 0)]);
    send(&runtime, "owners", &[("7", 70, 0)]);
    send(&runtime, "accounts", &[("account", 7, 0)]);
    run(&runtime);
    drop(runtime);

    // These stores, beside a backup of the log while it runs on, are what a crash would leave.
    std::fs::create_dir(folder.path("data")).unwrap();
    let mut copy = std::process::Command::new("cp");
    assert!(
        copy.arg("-R")
            .args([live.path("data/state"), state])
            .status()
            .unwrap()
            .success()
    );
    let runtime = open(&live);
    let _application = runtime.start(&topology(false), ID).unwrap();
    let send_and_wait = |topic, records: &[_]| {
        send(&runtime, topic, records);
        let partition = TopicPartition::new(topic, 0);
        let end = runtime.log().offsets(&partition).unwrap().end;
        eventually(|| runtime.log().positions(ID).unwrap()[&partition].offset == end);
    };
    send_and_wait("events", &[("b", 8, 30_000)]);
    send_and_wait("calls", &[("in flight", 1, 0), ("waiting", 2, 0)]);
    send_and_wait("balances", &[("x", 11, 1)]);
    send_and_wait("owners", &[("7", 71, 1)]);
    // Only a table's change and a foreign key's answer stay unread.
    eventually(|| {
        let inputs = Admin::new(runtime.log(), ID).inputs().unwrap();
        inputs
            .iter()
            .filter(|input| input.is_internal && input.lag() > 0)
            .count()
            == 2
    });
    EmbeddedLog::back_up(live.path("data/log"), folder.path("data/log")).unwrap();
}

fn finish(folder: &Folder) {
    let runtime = open(folder);
    send(
        &runtime,
        "events",
        &[("c", 16, 40_000), ("a", 32, 41_000), ("b", 65, 200_000)],
    );
    run(&runtime);
}
