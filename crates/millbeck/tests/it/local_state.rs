//! What surrounds a store: its files, its position, seeding it, and cleaning it up.

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::{Arc, Barrier, mpsc};

use millbeck::log::TopicPartition;
use millbeck::*;

use crate::support::{fold, ms, produce, runtime_in};

fn input() -> Topic<String, i64> {
    Topic::new("in")
}

#[derive(Default)]
struct Total {
    sum: i64,
    logged: i64,
    directory: Option<PathBuf>,
}

impl CustomStore for Total {
    fn init(&mut self, context: &TaskContext) -> Result<(), BoxError> {
        self.directory = context.state_directory()?.map(PathBuf::from);
        Ok(())
    }

    fn restore(&mut self, _: &[u8], value: Option<&[u8]>) -> Result<(), BoxError> {
        self.sum = i64::from_be_bytes(value.unwrap().try_into()?);
        self.logged = self.sum;
        Ok(())
    }

    fn has_changes(&self) -> bool {
        self.sum != self.logged
    }

    fn log_changes(&mut self, log: &mut Changelog<'_>) -> Result<(), BoxError> {
        log.put(b"sum", &self.sum.to_be_bytes());
        self.logged = self.sum;
        Ok(())
    }
}

type Look = Arc<dyn Fn(&TaskContext) + Send + Sync>;

struct Adder(Rc<RefCell<Total>>, Look);

impl Processor<String, i64> for Adder {
    type Key = ();
    type Value = ();

    fn process(
        &mut self,
        record: Record<String, i64>,
        context: &mut ProcessorContext<(), ()>,
    ) -> Result<(), BoxError> {
        self.0.borrow_mut().sum += record.value;
        self.1(context);
        Ok(())
    }
}

fn adding(look: impl Fn(&TaskContext) + Send + Sync + 'static) -> (Topology, CustomRef<Total>) {
    let (builder, look): (_, Look) = (Builder::new(), Arc::new(look));
    let total = builder.custom_store("total", |_| Ok(Total::default()));
    let stream = builder.stream(input());
    stream.process(&total, move |total| Adder(total, look.clone()));
    (builder.build().unwrap(), total.queryable())
}

fn counting() -> (Topology, StoreRef<String, i64>) {
    let builder = Builder::new();
    let counts = builder.stream(input()).group_by_key().count();
    counts.to_stream().to(Topic::new("out"));
    let counts = counts.queryable();
    (builder.build().unwrap(), counts)
}

#[test]
fn a_processor_sees_properties_and_metrics() {
    let (tell, seen) = mpsc::channel();
    let (topology, _) = adding(move |context| {
        assert_eq!(context.state_directory().unwrap(), None);
        let values = ["mine", "added", "commit.interval.ms"].map(|key| &*context.properties()[key]);
        tell.send((values.join(" "), context.metrics().records_in))
            .unwrap();
    });
    let file: Properties = "application.id=app\nmine=secret\ncommit.interval.ms=5"
        .parse()
        .unwrap();
    let settings = file.settings().property("added", 1).commit_interval(ms(7));
    assert!(!format!("{settings:?}").contains("secret"));
    let mut driver = TestDriver::options(&topology)
        .settings(settings)
        .start()
        .unwrap();
    for records_in in 0..2 {
        driver.send(&input(), "a".into(), 1, 0).unwrap();
        assert_eq!(seen.try_recv().unwrap(), ("secret 1 7".into(), records_in));
    }
}

#[test]
fn directories_last_until_their_owner_is_deleted() {
    let (directory, (tell, seen)) = (tempfile::tempdir().unwrap(), mpsc::channel());
    let runtime = runtime_in(directory.path(), RuntimeOptions::default(), &["in"]);
    let (topology, total) = adding(move |context| {
        tell.send(context.state_directory().unwrap().unwrap().to_owned())
            .unwrap();
    });
    let run = |id| {
        let application = runtime.start(&topology, id).unwrap();
        produce(&runtime, "in", &["a"]);
        runtime.settle().unwrap();
        let paths = application.inspect(&total, |total| total.directory.clone().unwrap());
        let mut paths = paths.unwrap();
        paths.extend(seen.try_iter().last());
        paths
    };
    let exist = |paths: &[PathBuf]| paths.iter().map(|path| path.is_dir()).collect::<Vec<_>>();
    let (paths, others) = (run("app"), run("other"));
    assert!(paths[0] != paths[1] && !paths[..2].contains(&paths[2]));
    assert_eq!(run("app"), paths);
    runtime.clean_up("app").unwrap();
    assert_eq!(exist(&paths), [false; 3]);
    assert_eq!(run("app"), paths);
    runtime.discard_store("app", "total").unwrap();
    assert_eq!(exist(&paths), [false, false, true]);
    runtime.delete_application("app").unwrap();
    assert_eq!(
        (exist(&paths), exist(&others)),
        (vec![false; 3], vec![true; 3])
    );
}

#[test]
fn stores_that_are_cleaned_up_are_rebuilt() {
    let (directory, (topology, counts)) = (tempfile::tempdir().unwrap(), counting());
    let runtime = runtime_in(directory.path(), RuntimeOptions::default(), &["in", "out"]);
    let run = || {
        let application = runtime.start(&topology, "app").unwrap();
        assert!(matches!(runtime.clean_up("app"), Err(Error::Setup(_))));
        runtime.settle().unwrap();
        assert_eq!(
            application.store(&counts).value(&"a".into()).unwrap(),
            Some(2)
        );
        let metrics = application.close_within(ms(600_000)).unwrap();
        (metrics.records_in, metrics.records_restored)
    };
    produce(&runtime, "in", &["a", "a"]);
    assert_eq!([run(), run()], [(2, 0), (0, 0)]);
    runtime.clean_up("app").unwrap();
    assert_eq!(run(), (0, 1));
}

#[test]
fn a_close_that_times_out_goes_on_in_the_background() {
    let (directory, gate) = (tempfile::tempdir().unwrap(), Arc::new(Barrier::new(2)));
    let runtime = runtime_in(directory.path(), RuntimeOptions::default(), &["in"]);
    let (held, (tell, states)) = (gate.clone(), mpsc::channel());
    let (topology, _) = adding(move |_| {
        held.wait();
        held.wait();
    });
    let settings = Settings::new("app").on_state_change(move |_, new| tell.send(new).unwrap());
    let application = runtime.start(&topology, settings).unwrap();
    produce(&runtime, "in", &["a"]);
    gate.wait();
    let (outcome, cleaned) = (application.close_within(ms(1)), runtime.clean_up("app"));
    gate.wait();
    assert!(matches!(outcome, Err(Error::TimedOut(_))) && cleaned.is_err());
    assert!(states.iter().any(|state| state == State::Closed));
    let positions = runtime.log().positions("app").unwrap();
    let read = |partition| positions[&TopicPartition::new("in", partition)].offset;
    assert_eq!(read(0) + read(1), 1);
}

#[test]
fn seeded_rows_are_committed_in_their_partitions() {
    let ((topology, counts), out) = (counting(), Topic::<String, Option<i64>>::new("out"));
    for (emission, emitted) in [(Emission::EveryUpdate, 0), (Emission::Coalesced, 6)] {
        let options = TestDriver::options(&topology).partitions(4);
        let mut driver = options.emission(emission).start().unwrap();
        let keys = ["a", "b", "c", "d", "e"].map(String::from);
        for key in &keys {
            driver.put(&counts, key, Some(10), 0).unwrap();
        }
        driver.put(&counts, &keys[0], None, 0).unwrap();
        assert_eq!(driver.read(&out).unwrap().len(), emitted);
        driver.lose_state_and_recover().unwrap();
        for key in keys {
            driver.send(&input(), key, 1, 0).unwrap();
        }
        let values: Vec<_> = fold(driver.read(&out).unwrap()).into_values().collect();
        assert_eq!(values, [1, 11, 11, 11, 11]);
    }
}

#[test]
fn a_window_can_be_seeded_and_a_global_table_cannot() {
    let builder = Builder::new();
    let windows = TimeWindows::tumbling(ms(10), ms(0));
    let counts = builder
        .stream(input())
        .group_by_key()
        .windowed_by(windows)
        .count()
        .queryable();
    let global = builder
        .global_table(Topic::<String, Option<i64>>::new("global"))
        .queryable();
    let mut driver = TestDriver::options(&builder.build().unwrap())
        .partitions(3)
        .start()
        .unwrap();
    driver.send(&input(), "a".into(), 1, 5).unwrap();
    let window = driver.store(&counts).scan().next().unwrap().unwrap().key;
    driver.put(&counts, &window, Some(7), 5).unwrap();
    driver.send(&input(), "a".into(), 1, 6).unwrap();
    assert_eq!(driver.store(&counts).value(&window).unwrap(), Some(8));
    let refusal = driver.put(&global, &"a".into(), Some(1), 0).unwrap_err();
    assert!(refusal.to_string().contains("rebuilt from its topic"));
}

#[test]
fn a_position_is_that_of_the_rows_which_a_query_sees() {
    let (topology, counts) = counting();
    let mut driver = TestDriver::new(&topology).unwrap();
    let mut offset = 0;
    for _ in 0..30 {
        driver
            .enqueue(&input(), &Record::new("a".into(), 1, 0))
            .unwrap();
        driver.advance_wall_clock(ms(30));
        driver.step().unwrap();
        offset = driver.position(&counts).unwrap()[&TopicPartition::new("in", 0)];
        let count = driver.store(&counts).value(&"a".into()).unwrap();
        assert_eq!(count.unwrap_or(0), offset);
    }
    assert!(offset > 0);
}

#[test]
fn what_is_inspected_survives_a_crash() {
    let (topology, total) = adding(|_| {});
    let mut driver = TestDriver::new(&topology).unwrap();
    let offset =
        |driver: &TestDriver| driver.position(&total).unwrap()[&TopicPartition::new("in", 0)];
    driver
        .enqueue(&input(), &Record::new("a".into(), 5, 0))
        .unwrap();
    while driver.step().unwrap() {}
    assert_eq!(offset(&driver), 0);
    for _ in 0..2 {
        assert_eq!(driver.inspect(&total, |total| total.sum).unwrap(), [5]);
        assert_eq!(offset(&driver), 1);
        driver.crash_and_recover().unwrap();
    }
}
