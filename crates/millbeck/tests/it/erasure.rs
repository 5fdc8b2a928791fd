//! A deleted key's bytes leave the data directory of a process that is otherwise idle.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use millbeck::log::{EmbeddedLog, EmbeddedOptions, Log, ManualClock, TopicSpec};
use millbeck::*;

use crate::support::ms;

const HOUR_MS: i64 = 60 * 60 * 1000;
const DAY_MS: i64 = 24 * HOUR_MS;
/// Without their first letters, which a tree may leave out after a key that begins alike.
const TRACES: [&str; 2] = ["achary", "anzibar"];

/// The files under `path` that have one of these texts in them.
pub(crate) fn files_with(path: &Path, texts: &[&str]) -> Vec<PathBuf> {
    if let Ok(entries) = std::fs::read_dir(path) {
        let paths = entries.flatten().map(|entry| entry.path());
        return paths.flat_map(|path| files_with(&path, texts)).collect();
    }
    // One that has gone has nothing. The stores' journal is set aside in advance, and is mostly zeros.
    let mut bytes = Vec::new();
    if let Ok(file) = std::fs::File::open(path) {
        let is_sparse = path.extension() == Some("jnl".as_ref());
        let limit = if is_sparse { 100_000 } else { u64::MAX };
        file.take(limit).read_to_end(&mut bytes).unwrap();
    }
    let content = String::from_utf8_lossy(&bytes);
    Vec::from_iter((texts.iter().any(|text| content.contains(text))).then(|| path.to_owned()))
}

#[track_caller]
fn eventually(mut wrong: impl FnMut() -> Option<String>) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while let Some(wrong) = wrong() {
        assert!(Instant::now() < deadline, "{wrong}");
        std::thread::sleep(ms(20));
    }
}

fn homes() -> Topic<String, Option<String>> {
    Topic::new("homes")
}

/// It has a store of each backing, a repartition topic and a sink.
fn topology() -> (Topology, StoreRef<String, String>) {
    let builder = Builder::new();
    let stored = builder.table(homes()).materialized(StoreOptions::default());
    let moved = stored.to_stream().select_key(|name, _| format!("{name}!"));
    let moved = moved
        .to_table()
        .materialized(StoreOptions::default().in_memory());
    moved.to_stream().to(Topic::new("sink"));
    builder.global_table(Topic::<String, Option<String>>::new("global"));
    builder.read_only_table(Topic::<String, Option<String>>::new("read-only"));
    let unlogged = builder.table(Topic::<String, Option<String>>::new("unlogged"));
    unlogged.materialized(StoreOptions::default().without_changelog());
    let stored = stored.queryable();
    (builder.build().unwrap(), stored)
}

#[test]
fn a_deleted_key_leaves_every_topic_and_store() {
    const SOURCES: [&str; 4] = ["homes", "global", "read-only", "unlogged"];
    let (directory, clock) = (tempfile::tempdir().unwrap(), ManualClock::new(0));
    let path = directory.path();
    // The topics have their default settings, and the log's clock is moved.
    let options = EmbeddedOptions::new().clock(Arc::new(clock.clone()));
    let options = options.durable(false).cleaning_interval(ms(10));
    let log = EmbeddedLog::open_with(path.join("log"), options).unwrap();
    for topic in SOURCES.iter().chain(&["sink"]) {
        let spec = TopicSpec::new(1).set("cleanup.policy", "compact");
        log.create_topic(topic, &spec).unwrap();
    }
    // Compression could hide the bytes from the search.
    let options = RuntimeOptions::default().compression(Compression::None);
    let runtime = Runtime::on(Arc::new(log), path, &options.purge_interval(ms(100))).unwrap();
    let (topology, stored) = topology();
    let application = runtime.start(&topology, "app").unwrap();
    let write = |name: &str, home: Option<String>| {
        let mut producer = Producer::new(runtime.log(), "producer").unwrap();
        for topic in SOURCES {
            let record = Record::new(name.to_owned(), home.clone(), 0);
            producer.send(&Topic::new(topic), &record).unwrap();
        }
        producer.commit().unwrap();
        runtime.settle().unwrap();
    };

    write("Adam", Some("Aberdeen".repeat(500)));
    write("Zachary", Some("Zanzibar".into()));
    eventually(|| {
        let mut trees = files_with(&path.join("state"), &TRACES[1..]);
        trees.iter_mut().for_each(|table| _ = table.pop());
        trees.dedup();
        (trees.len() != 4).then(|| format!("the row is in {trees:?}, and not in four trees"))
    });
    // Four sources, two changelogs and the sink.
    assert!(files_with(&path.join("log"), &TRACES[1..]).len() >= 7);
    write("Zachary", None);

    let is_gone = |traces: &[&str]| {
        let left = files_with(path, traces);
        (!left.is_empty()).then(|| format!("{traces:?} still in {left:?}"))
    };
    // Whenever a segment has gone, the journal's copy of it takes ten minutes more.
    let after = |wait_ms: i64, traces: &[&str]| {
        clock.advance(wait_ms);
        let mut spare_ms = 20 * HOUR_MS;
        eventually(|| {
            let wrong = is_gone(traces);
            let mut holders = files_with(&path.join("log"), traces).into_iter();
            if holders.all(|file| file.ends_with("journal")) && spare_ms > 0 {
                spare_ms -= HOUR_MS / 6;
                clock.advance(HOUR_MS / 6);
            }
            wrong
        });
    };
    after(DAY_MS, &TRACES[1..]);
    after(DAY_MS, &TRACES);
    assert!(!files_with(path, &["Aberdeen"]).is_empty());
    assert_eq!(
        application
            .store(&stored)
            .scan()
            .map(Result::unwrap)
            .count(),
        1
    );
}
