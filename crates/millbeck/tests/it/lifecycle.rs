//! Pausing, states, listeners and the choice of disk store.

use std::sync::{Arc, Mutex};

use millbeck::State::*;
use millbeck::*;

use crate::support::{produce, runtime_in};

fn counting() -> (Topology, StoreRef<String, i64>) {
    let builder = Builder::new();
    let stream = builder.stream::<String, i64>("in");
    let checked = stream.filter(|key, _| key != "poison" || panic!("poisoned"));
    let counts = checked.group_by_key().count().named("counts").queryable();
    (builder.build().unwrap(), counts)
}

fn listening() -> (Settings, Arc<Mutex<Vec<State>>>) {
    let states = Arc::new(Mutex::new(vec![Starting]));
    let heard = states.clone();
    let settings = Settings::new("app").on_state_change(move |old, new| {
        let mut heard = heard.lock().unwrap();
        assert_eq!(heard.last(), Some(&old));
        heard.push(new);
    });
    (settings, states)
}

#[test]
fn a_paused_application_answers_queries_and_processes_nothing() {
    let (directory, (topology, counts)) = (tempfile::tempdir().unwrap(), counting());
    let runtime = runtime_in(directory.path(), RuntimeOptions::default(), &["in"]);
    let (settings, states) = listening();
    let application = runtime.start(&topology, settings).unwrap();
    let count_after_one_more = || {
        produce(&runtime, "in", &["a"]);
        runtime.settle().unwrap();
        application
            .store(&counts)
            .get(&"a".to_owned())
            .unwrap()
            .unwrap()
            .value
    };
    assert_eq!((count_after_one_more(), application.state()), (1, Running));
    application.pause().unwrap();
    assert_eq!((count_after_one_more(), application.state()), (1, Paused));
    while application.metrics().lag.values().sum::<u64>() != 1 {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    application.resume();
    assert_eq!(count_after_one_more(), 3);
    application.close().unwrap();
    let expected = [
        Starting, Restoring, Running, Paused, Running, Closing, Closed,
    ];
    assert_eq!(*states.lock().unwrap(), expected);
}

#[test]
fn failing_is_final() {
    let directory = tempfile::tempdir().unwrap();
    let runtime = runtime_in(directory.path(), RuntimeOptions::default(), &["in"]);
    let (settings, states) = listening();
    let application = runtime.start(&counting().0, settings).unwrap();
    runtime.settle().unwrap();
    produce(&runtime, "in", &["poison"]);
    runtime.settle().unwrap_err();
    application.pause().unwrap_err();
    application.resume();
    assert_eq!(application.state(), Failed);
    application.close().unwrap_err();
    assert_eq!(
        *states.lock().unwrap(),
        [Starting, Restoring, Running, Failed]
    );
}

#[test]
fn a_listener_that_panics_stops_nothing() {
    let settings = Settings::new("app")
        .on_state_change(|_, _| panic!("state"))
        .on_restore(|_| panic!("restore"));
    let mut driver = TestDriver::options(&counting().0)
        .settings(settings)
        .start()
        .unwrap();
    driver
        .send(&Topic::new("in"), "a".to_owned(), 1_i64, 0)
        .unwrap();
    assert_eq!(driver.metrics().records_in, 1);
}

#[test]
fn the_restore_listener_hears_the_start_the_progress_and_the_end() {
    let heard = Arc::new(Mutex::new(Vec::new()));
    let steps = heard.clone();
    let settings = Settings::new("app").on_restore(move |restore| {
        assert_eq!((&*restore.store, restore.partition), ("counts", 0));
        steps
            .lock()
            .unwrap()
            .push((restore.stage, restore.remaining.clone(), restore.records));
    });
    let mut driver = TestDriver::options(&counting().0)
        .settings(settings)
        .start()
        .unwrap();
    for key in ["a", "b", "a"] {
        driver
            .send(&Topic::new("in"), key.to_owned(), 1_i64, 0)
            .unwrap();
    }
    driver.lose_state_and_recover().unwrap();
    driver.run().unwrap();
    use RestoreStage::*;
    let expected = [
        (Start, 0..0, 0),
        (End, 0..0, 0),
        (Start, 0..3, 0),
        (Progress, 3..3, 3),
        (End, 3..3, 3),
    ];
    assert_eq!(*heard.lock().unwrap(), expected);
    let store = driver.metrics().stores[&("counts".to_owned(), 0)];
    assert_eq!(
        (store.keys, store.records_restored, store.restore_remaining),
        (2, 3, 0)
    );
}

/// Runs once with each of the options, and returns how many records each run had to restore.
fn restored_by(runs: &[RuntimeOptions]) -> Vec<u64> {
    let (directory, (topology, counts)) = (tempfile::tempdir().unwrap(), counting());
    let run = |(run, options): (i64, &RuntimeOptions)| {
        let topics: &[&str] = if run == 1 { &["in"] } else { &[] };
        let runtime = runtime_in(directory.path(), options.clone(), topics);
        let application = runtime.start(&topology, "app").unwrap();
        produce(&runtime, "in", &["a"]);
        runtime.settle().unwrap();
        assert_eq!(
            application
                .store(&counts)
                .get(&"a".to_owned())
                .unwrap()
                .unwrap()
                .value,
            run
        );
        application.close().unwrap().records_restored
    };
    (1..).zip(runs).map(run).collect()
}

#[test]
fn the_disk_store_can_be_tuned_and_moved() {
    let elsewhere = tempfile::tempdir().unwrap();
    let tuned = RuntimeOptions::default()
        .compression(Compression::All)
        .bloom_bits_per_key(0);
    let moved = tuned.clone().state_directory(elsewhere.path());
    assert_eq!(
        restored_by(&[RuntimeOptions::default(), tuned, moved.clone(), moved]),
        [0, 0, 2, 0]
    );
}

#[cfg(feature = "rocksdb")]
#[test]
fn the_disk_store_can_be_changed_to_rocksdb_and_back() {
    let rocks = RuntimeOptions::default().rocksdb(|_, tables| tables.set_block_size(16 << 10));
    let runs = [
        RuntimeOptions::default(),
        rocks.clone(),
        rocks,
        RuntimeOptions::default(),
    ];
    assert_eq!(restored_by(&runs)[..3], [0, 1, 0]);
}
