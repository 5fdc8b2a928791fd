//! Where two features meet: policies and stores, global tables and commits, listeners and workers.

use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use millbeck::log::{Offset, TopicPartition};
use millbeck::*;

use crate::support::{produce, runtime_in, script};

/// Long enough that only a hang reaches it.
const HANG: Duration = Duration::from_secs(60);

fn events() -> Topic<String, i64> {
    Topic::new("in")
}

fn skipping(builder: Builder) -> TestDriver {
    let options = TestDriver::options(&builder.build().unwrap());
    let options = options.configure(|settings| settings.on_processing_error(OnError::Skip));
    options.start().unwrap()
}

fn on_threads(topics: &[&str]) -> (tempfile::TempDir, Runtime) {
    let directory = tempfile::tempdir().unwrap();
    let runtime = runtime_in(directory.path(), RuntimeOptions::default(), topics);
    (directory, runtime)
}

fn run(runtime: &Runtime, draw: impl FnOnce(&Builder)) -> Result<Metrics> {
    let builder = Builder::new();
    draw(&builder);
    let application = runtime.start(&builder.build()?, "app")?;
    runtime.settle()?;
    application.close()
}

struct PanicsAfterForwarding;

impl Processor<String, i64> for PanicsAfterForwarding {
    type Key = String;
    type Value = i64;

    fn process(
        &mut self,
        record: Record<String, i64>,
        context: &mut ProcessorContext<String, i64>,
    ) -> Result<(), BoxError> {
        context.forward(record);
        panic!("afterwards")
    }
}

#[test]
fn a_processor_that_panics_hides_no_failure_below_it() {
    let builder = Builder::new();
    let stream = builder.stream(events());
    let stream = stream.process((), |()| PanicsAfterForwarding);
    stream.to(Sink::from(Topic::new("out")).partitioner(|_, _, _| Partitions::One(7)));
    let error = skipping(builder).send(&events(), "a".to_owned(), 1, 0);
    let error = error.unwrap_err().to_string();
    assert!(error.contains("none is number 7"), "{error}");
}

/// What it writes cannot be read back.
struct Unreadable;

impl Codec<i64> for Unreadable {
    fn encode(&self, _: &i64, _: &mut Vec<u8>) -> Result<Encoded, BoxError> {
        Ok(Encoded::Bytes)
    }

    fn decode(&self, _: Option<&[u8]>) -> Result<i64, BoxError> {
        Err("rotten".into())
    }
}

#[test]
fn a_failed_store_stops_the_application_however_that_is_passed_on() {
    type Store = KeyValueStore<String, i64>;
    let uses: [fn(&Store, &String) -> Result<()>; 3] = [
        |store, key| store.get(key).map(drop),
        |store, key| store.put(key, 2).map(drop),
        |store, _| store.scan().try_for_each(|row| row.map(drop)),
    ];
    let manners: [fn(Error) -> Result<(), BoxError>; 3] = [
        |error| Err(error.to_string().into()),
        |error| panic!("{error}"),
        |_| Ok(()),
    ];
    for (touch, pass_on) in uses.into_iter().flat_map(|it| manners.map(|how| (it, how))) {
        let builder = Builder::new();
        let store = builder.key_value_store("rows", StoreOptions::default().values(Unreadable));
        builder.stream(events()).process(&store, move |store| {
            script(store, move |store, record| {
                match record.value {
                    1 => drop(store.put(&record.key, 1)?),
                    _ => touch(store, &record.key).or_else(pass_on)?,
                }
                Ok(None)
            })
        });
        let mut driver = skipping(builder);
        driver.send(&events(), "a".to_owned(), 1, 0).unwrap();
        driver.close_and_reopen().unwrap();
        let error = driver.send(&events(), "a".to_owned(), 2, 0).unwrap_err();
        assert!(error.to_string().contains("rotten"), "{error}");
    }
}

#[test]
fn rebuilding_a_global_store_repeats_no_dead_letter() {
    let builder = Builder::new();
    let source = Source::from(events()).on_processing_error(OnError::dead_letter("dead"));
    let table = builder.global_store(source, |record, store: &KeyValueStore<String, i64>| {
        Ok(store
            .put(&record.key, u8::try_from(record.value)?.into())
            .map(drop)?)
    });
    let options = TestDriver::options(&builder.build().unwrap());
    let mut driver = options.partitions(2).start().unwrap();
    let restarts = [
        TestDriver::crash_and_recover,
        TestDriver::close_and_reopen,
        TestDriver::lose_state_and_recover,
    ];
    for (value, restart) in (1..).zip(restarts) {
        driver.send(&events(), "a".to_owned(), value, 0).unwrap();
        driver.send(&events(), "a".to_owned(), -value, 0).unwrap();
        restart(&mut driver).unwrap();
        driver.run().unwrap();
        let letters = driver.read(&Topic::<String, i64>::new("dead")).unwrap();
        assert_eq!(
            letters.iter().map(|it| it.value).collect::<Vec<_>>(),
            [-value]
        );
        let row = driver.store(&table.queryable()).value(&"a".to_owned());
        assert_eq!(row.unwrap(), Some(value));
    }
}

#[test]
fn the_restore_listener_hears_of_a_global_table() {
    let (_directory, runtime) = on_threads(&["in"]);
    produce(&runtime, "in", &["a", "b", "c"]);
    let (builder, (tell, heard)) = (Builder::new(), mpsc::channel());
    builder.global_table::<String, i64>("in");
    let settings = Settings::new("app").on_restore(move |restore| {
        let remaining = restore.remaining.end - restore.remaining.start;
        tell.send((restore.stage, restore.records, remaining))
            .unwrap();
    });
    let _application = runtime.start(&builder.build().unwrap(), settings).unwrap();
    runtime.settle().unwrap();
    let heard: Vec<_> = heard.try_iter().collect();
    assert_eq!(heard.first(), Some(&(RestoreStage::Start, 0, 3)));
    assert_eq!(heard.last(), Some(&(RestoreStage::End, 3, 0)));
}

#[test]
fn pausing_while_a_global_table_catches_up_hangs_nothing() {
    let (done, finished) = mpsc::channel();
    std::thread::spawn(move || {
        let ((_directory, runtime), builder) = (on_threads(&["in"]), Builder::new());
        produce(&runtime, "in", &["a"]);
        builder.global_table::<String, i64>("in");
        let topology = builder.build().unwrap();
        for round in 0..20 {
            let application = runtime.start(&topology, &*format!("app{round}")).unwrap();
            application.pause().unwrap();
            runtime.settle().unwrap();
        }
        done.send(()).unwrap();
    });
    finished.recv_timeout(HANG).unwrap();
}

#[test]
fn a_global_table_that_becomes_a_table_has_all_its_rows() {
    let (_directory, runtime) = on_threads(&["in"]);
    produce(&runtime, "in", &["a", "b", "c"]);
    for _ in 0..2 {
        run(&runtime, |builder| {
            drop(builder.global_table::<String, i64>("in"))
        })
        .unwrap();
    }
    let metrics = run(&runtime, |builder| {
        drop(builder.table::<String, i64>("in").stored())
    });
    let metrics = metrics.unwrap();
    assert_eq!(metrics.records_in, 3);
    let is_late = |warning: &Warning| matches!(warning, Warning::StoreStartsLate { .. });
    assert!(!metrics.warnings.iter().any(is_late));
}

#[test]
fn a_removed_source_holds_no_cleaning_back_and_goes_on_if_it_returns() {
    let (_directory, runtime) = on_threads(&["in", "other", "out"]);
    let copy = |from| {
        run(&runtime, |builder| {
            builder.stream::<String, i64>(from).to("out")
        })
    };
    produce(&runtime, "in", &["a", "b"]);
    copy("in").unwrap();
    for _ in 0..2 {
        copy("other").unwrap();
    }
    let positions = runtime.log().positions("app").unwrap();
    assert_eq!(positions[&TopicPartition::new("in", 0)].offset, Offset::MAX);
    produce(&runtime, "in", &["c"]);
    let metrics = copy("in").unwrap();
    assert_eq!(metrics.records_in, 1);
    assert!(matches!(
        metrics.warnings[..],
        [Warning::SourceReturned { .. }]
    ));
}

fn remember(builder: &Builder, stream: &Stream<String, i64>, options: StoreOptions<i64>) {
    let store = builder.key_value_store("seen", options);
    let marked = stream.process(&store, |store| {
        script(store, |store, record| {
            Ok(store.put(&record.key, 1)?.map(|_| "again".to_owned()))
        })
    });
    marked.to("out");
}

#[test]
fn a_shuffle_that_comes_before_a_declared_store_is_refused() {
    let (_directory, runtime) = on_threads(&["in", "out"]);
    produce(&runtime, "in", &["a"]);
    let options = StoreOptions::default;
    run(&runtime, |it| remember(it, &it.stream(events()), options())).unwrap();
    let shuffled = run(&runtime, |it| {
        remember(it, &it.stream(events()).repartition(None), options());
    });
    let error = shuffled.unwrap_err().to_string();
    assert!(error.contains("`seen` would be misread"), "{error}");
}

#[test]
fn a_store_without_a_changelog_is_described_and_can_be_discarded() {
    let (_directory, runtime) = on_threads(&["in", "out"]);
    let draw = |it: &Builder| {
        remember(
            it,
            &it.stream(events()),
            StoreOptions::default().without_changelog(),
        );
    };
    let repeats = || {
        produce(&runtime, "in", &["a"]);
        run(&runtime, draw).unwrap().records_out
    };
    assert_eq!([repeats(), repeats()], [0, 1]);
    runtime.discard_store("app", "seen").unwrap();
    assert_eq!([repeats(), repeats()], [0, 1]);

    let builder = Builder::new();
    draw(&builder);
    let text = builder.build().unwrap().describe().to_string();
    assert!(text.contains("), without a changelog\n"), "{text}");
}

#[test]
fn too_many_clocks_in_a_task_are_refused_at_the_start() {
    let (_directory, runtime) = on_threads(&["in"]);
    let builder = Builder::new();
    let stream = builder.stream(events());
    for number in 0..96 {
        let idle = stream.process((), |()| script((), |(), _| Ok(None)));
        idle.named(&format!("p{number}"));
    }
    let error = runtime
        .start(&builder.build().unwrap(), "app")
        .err()
        .unwrap();
    assert!(error.to_string().contains("192 clocks"), "{error}");
}

#[test]
fn a_worker_never_waits_for_itself() {
    let ((_directory, runtime), builder) = (on_threads(&["in"]), Builder::new());
    let stream = builder.stream(events()).filter(|_, _| panic!("poisoned"));
    let counts = stream.group_by_key().count().queryable();
    let (topology, (tell, heard)) = (builder.build().unwrap(), mpsc::channel());
    let slot = Arc::new(Mutex::new(None::<Application>));
    let (held, inner) = (slot.clone(), runtime.clone());
    let settings = Settings::new("app").on_state_change(move |_, new| {
        if new == State::Failed {
            let application = held.lock().unwrap().take().unwrap();
            let query = application.store(&counts).get(&"a".to_owned()).map(drop);
            let (pause, settle) = (application.pause(), inner.settle());
            let outcomes = [query, pause, settle, application.close().map(drop)];
            tell.send(outcomes).unwrap();
        }
    });
    // If the worker hangs, dropping the runtime would too.
    let runtime = std::mem::ManuallyDrop::new(runtime);
    *slot.lock().unwrap() = Some(runtime.start(&topology, settings).unwrap());
    runtime.settle().unwrap();
    produce(&runtime, "in", &["a"]);
    for outcome in heard.recv_timeout(HANG).unwrap() {
        assert!(matches!(outcome, Err(Error::OnWorker)), "{outcome:?}");
    }
    // The listener goes with the application, which is closed in the background.
    let ended = heard.recv_timeout(HANG).unwrap_err();
    assert_eq!(ended, mpsc::RecvTimeoutError::Disconnected);
    runtime.delete_application("app").unwrap();
    drop(std::mem::ManuallyDrop::into_inner(runtime));
}

struct PanicsWhenDropped;

impl Drop for PanicsWhenDropped {
    fn drop(&mut self) {
        assert!(std::thread::panicking(), "dropped");
    }
}

#[test]
fn a_processor_that_panics_as_it_is_dropped_leaves_its_worker_alive() {
    let (_directory, runtime) = on_threads(&["in", "out"]);
    let closed = run(&runtime, |builder| {
        let make = |()| script(PanicsWhenDropped, |_, _| Ok(None));
        builder.stream(events()).process((), make);
    });
    assert!(closed.unwrap_err().to_string().contains("dropped"));
    produce(&runtime, "in", &["a"]);
    let copied = run(&runtime, |builder| builder.stream(events()).to("out"));
    assert_eq!(copied.unwrap().records_out, 1);
}

/// It only claims a size.
struct Ballast(usize);

impl CustomStore for Ballast {
    fn restore(&mut self, _: &[u8], _: Option<&[u8]>) -> Result<(), BoxError> {
        Ok(())
    }

    fn has_changes(&self) -> bool {
        false
    }

    fn log_changes(&mut self, _: &mut Changelog<'_>) -> Result<(), BoxError> {
        Ok(())
    }

    fn memory_bytes(&self) -> usize {
        self.0
    }
}

#[test]
fn a_store_that_cannot_evict_does_not_excuse_those_that_can() {
    const BUDGET_BYTES: usize = 1 << 20;
    let builder = Builder::new();
    let ballast = builder.custom_store("ballast", |_| Ok(Ballast(100 * BUDGET_BYTES)));
    let other = builder.stream::<String, i64>("other");
    other.process(&ballast, |store| script(store, |_, _| Ok(None)));
    builder
        .stream(events())
        .group_by_key()
        .count()
        .named("counts");
    let options = TestDriver::options(&builder.build().unwrap());
    let mut driver = options.memory_bytes(BUDGET_BYTES).start().unwrap();
    for key in 0..30_000 {
        let record = Record::new(key.to_string(), 1, 0);
        driver.enqueue(&events(), &record).unwrap();
    }
    driver.run().unwrap();
    driver.send(&events(), "last".to_owned(), 1, 0).unwrap();
    let counts = driver.metrics().stores[&("counts".to_owned(), 0)];
    assert_eq!(counts.keys, 30_001);
    assert!(counts.cache_bytes < BUDGET_BYTES as u64, "{counts:?}");
}

#[test]
fn joining_coalescing_tables_among_eager_ones_takes_out_only_what_was_put_in() {
    let builder = Builder::new();
    let options = StoreOptions::default().emission(Emission::Coalesced);
    let table = |topic| {
        builder
            .table::<String, i64>(topic)
            .materialized(options.clone())
    };
    let joined = table("in").join(&table("other"), |_, left, right| left + right);
    let counts = joined.group_by(|_, sum| (sum, 1_i64)).count().queryable();
    let options = TestDriver::options(&builder.build().unwrap());
    let mut driver = options.emission(Emission::EveryUpdate).start().unwrap();
    for value in [1_i64, 10] {
        for topic in ["in", "other"] {
            let record = Record::new("a".to_owned(), value, 0);
            driver.enqueue(&Topic::new(topic), &record).unwrap();
        }
        driver.run().unwrap();
    }
    let rows = driver.store(&counts).scan().map(|row| row.unwrap());
    let rows: Vec<_> = rows.map(|row| (row.key, row.value)).collect();
    assert_eq!(rows, [(2, 0), (20, 1)]);
}

#[test]
fn the_topics_of_a_global_table_may_have_any_partition_counts() {
    let builder = Builder::new();
    builder.global_table(Source::<String, Option<i64>>::from("in").and("other"));
    let options = TestDriver::options(&builder.build().unwrap());
    let mut driver = options.topic("other", 3).start().unwrap();
    driver
        .send(&Topic::new("other"), "a".to_owned(), 1_i64, 0)
        .unwrap();
    assert_eq!(driver.metrics().records_in, 1);
}
