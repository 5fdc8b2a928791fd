//! Processors: forwarding, their context, and punctuation.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use fastrand::Rng;
use millbeck::{
    BoxError, Builder, Child, Consumer, DropReason, FixedKey, KeyValueStore, OnError, Processor,
    ProcessorContext, Record, RuntimeOptions, Schedule, Source, StoreOptions, StoreReader,
    TestDriver, Topic,
};

use crate::support::{ms, random_driver, runtime_in, stumble};

type Context<'a> = ProcessorContext<'a, String, i64>;
type Outcome = Result<(), BoxError>;

fn topic(name: &str) -> Topic<String, i64> {
    Topic::new(name)
}

/// Forwards each punctuation's name and time. Records change its schedules, by their keys.
struct Ticker(Vec<(&'static str, Schedule)>);

impl Processor<String, i64> for Ticker {
    type Key = String;
    type Value = i64;

    fn init(&mut self, context: &mut Context) -> Outcome {
        let mut schedules = self.0.iter();
        Ok(schedules.try_for_each(|&(name, schedule)| context.schedule(name, schedule))?)
    }

    fn process(&mut self, record: Record<String, i64>, context: &mut Context) -> Outcome {
        match record.key.split_once(' ') {
            Some(("cancel", name)) => context.cancel(name)?,
            Some(("every", name)) => {
                context.schedule(name, Schedule::wall_clock(ms(record.value)))?
            }
            _ => {}
        }
        Ok(())
    }

    fn punctuate(&mut self, name: &str, time: i64, context: &mut Context) -> Outcome {
        assert_eq!(context.record_metadata(), None);
        if name == "once" {
            context.cancel(name)?;
        }
        context.forward(Record::new(name.to_owned(), time, time));
        Ok(())
    }
}

fn ticking(schedules: &[(&'static str, Schedule)]) -> millbeck::Topology {
    let (builder, schedules) = (Builder::new(), schedules.to_vec());
    let input = builder.stream(topic("in"));
    input
        .process((), move |()| Ticker(schedules.clone()))
        .to("out");
    builder.build().unwrap()
}

fn ticks(driver: &mut TestDriver) -> Vec<String> {
    let ticks = driver.read(&topic("out")).unwrap().into_iter();
    ticks
        .map(|tick| format!("{}@{}", tick.key, tick.value))
        .collect()
}

fn send(driver: &mut TestDriver, key: &str, value: i64, timestamp: i64) {
    driver
        .send(&topic("in"), key.to_owned(), value, timestamp)
        .unwrap();
}

fn wait(driver: &mut TestDriver, milliseconds: i64) -> Vec<String> {
    driver.advance_wall_clock(ms(milliseconds));
    driver.run().unwrap();
    ticks(driver)
}

#[test]
fn stream_time_fires_once_at_each_grid_point_that_it_passes_whatever_the_batches_and_crashes() {
    for seed in 0..30 {
        let mut random = Rng::with_seed(seed);
        let (interval, start) = (random.i64(1..40), random.i64(0..100));
        let every = Schedule::stream_time(ms(interval));
        let topology = ticking(&[("plain", every), ("anchored", every.starting_at(start))]);
        let mut driver = TestDriver::new(&topology).unwrap();
        let mut dues = [(0, "plain"), (start, "anchored")];
        let (mut time, mut expected) = (0, Vec::new());
        for _ in 0..80 {
            let timestamp = (time + random.i64(-20..30)).max(0);
            time = time.max(timestamp);
            dues.sort_unstable();
            for (due, name) in dues.iter_mut().filter(|(due, _)| *due <= time) {
                expected.push(format!("{name}@{time}"));
                *due += ((time - *due) / interval + 1) * interval;
            }
            let record = Record::new(String::new(), 0, timestamp);
            driver.enqueue(&topic("in"), &record).unwrap();
            if random.u32(0..4) == 0 {
                stumble(&mut driver, &mut random);
            }
        }
        driver.run().unwrap();
        assert_eq!(ticks(&mut driver), expected, "seed {seed}");
    }
}

#[test]
fn the_wall_clock_skips_missed_ticks_and_keeps_its_grid_across_a_crash() {
    let every = Schedule::wall_clock(ms(10));
    let topology = ticking(&[("plain", every), ("anchored", every.starting_at(-7))]);
    let mut driver = TestDriver::new(&topology).unwrap();
    assert_eq!(wait(&mut driver, 9), ["anchored@9"]);
    driver.lose_state_and_recover().unwrap();
    assert_eq!(wait(&mut driver, 1), ["plain@10"]);
    assert_eq!(wait(&mut driver, 35), ["anchored@45", "plain@45"]);
    driver.crash_and_recover().unwrap();
    assert!(wait(&mut driver, 4).is_empty());
    assert_eq!(wait(&mut driver, 1), ["plain@50"]);
}

#[test]
fn what_became_of_a_schedule_stands_when_init_asks_for_it_again() {
    let every = Schedule::wall_clock(ms(10));
    let topology = ticking(&[("once", every), ("changed", every), ("gone", every)]);
    let mut driver = TestDriver::new(&topology).unwrap();
    send(&mut driver, "cancel gone", 0, 0);
    send(&mut driver, "every changed", 25, 0);
    send(&mut driver, "every new", 28, 0);
    assert_eq!(wait(&mut driver, 10), ["once@10"]);
    driver.crash_and_recover().unwrap();
    assert!(wait(&mut driver, 10).is_empty());
    assert_eq!(wait(&mut driver, 10), ["changed@30", "new@30"]);
}

#[test]
fn an_interval_of_zero_stops_the_application() {
    let error = TestDriver::new(&ticking(&[("busy", Schedule::wall_clock(ms(0)))])).err();
    assert!(
        error
            .unwrap()
            .to_string()
            .contains("`busy` needs an interval")
    );
}

#[test]
fn an_idle_worker_wakes_for_the_wall_clock_and_drops_schedules_that_init_no_longer_wants() {
    let directory = tempfile::tempdir().unwrap();
    let runtime = runtime_in(directory.path(), RuntimeOptions::default(), &["in", "out"]);
    let mut consumer = Consumer::new(runtime.log(), topic("out")).unwrap();
    for name in ["old", "new"] {
        let topology = ticking(&[(name, Schedule::wall_clock(ms(5)))]);
        let application = runtime.start(&topology, "ticks").unwrap();
        let mut names = Vec::new();
        while names.len() < 8 {
            application.check().unwrap();
            names.extend(consumer.poll().unwrap().map(|tick| tick.key));
            std::thread::yield_now();
        }
        application.close().unwrap();
        while consumer.poll().unwrap().is_some() {}
        assert_eq!(names, [name; 8]);
    }
}

#[test]
fn stream_time_waits_for_the_slowest_writer_of_a_shuffle() {
    let builder = Builder::new();
    let every = Schedule::stream_time(ms(1));
    let gathered = builder.stream(topic("in")).repartition(Some(1));
    gathered
        .process((), move |()| Ticker(vec![("tick", every)]))
        .to("out");
    let options = TestDriver::options(&builder.build().unwrap()).topic("in", 2);
    let mut driver = options.idle_writer_delay(ms(1000)).start().unwrap();
    send(&mut driver, "a", 0, 500);
    assert!(ticks(&mut driver).is_empty());
    let later: Vec<_> = (0..3).flat_map(|_| wait(&mut driver, 1000)).collect();
    assert_eq!(later, ["tick@500"]);
}

/// Runs a function for each record.
struct Run<S>(S, fn(&S, Record<String, i64>, &mut Context) -> Outcome);

impl<S: 'static> Processor<String, i64> for Run<S> {
    type Key = String;
    type Value = i64;

    fn process(&mut self, record: Record<String, i64>, context: &mut Context) -> Outcome {
        self.1(&self.0, record, context)
    }
}

#[test]
fn the_context_tells_where_and_when_and_forwards_to_a_child() {
    const NOTES: Child<i32, String> = Child::new("notes");
    let builder = Builder::new();
    let processed = builder.stream(topic("in")).process((), |()| {
        Run((), |(), record, context| {
            let (time, from) = (context.stream_time(), context.record_metadata().unwrap());
            let (application, task) = (context.application_id(), context.task_id());
            let place = format!("{}/{}/{}", from.topic, from.partition, from.offset);
            let wall = context.wall_clock_time();
            let note = format!("{application} {task} {place} {time:?} {wall}");
            context.forward_to(&NOTES, Record::new(1, note, 0));
            context.forward(record);
            Ok(())
        })
    });
    let notes = Topic::new("notes");
    processed.child(&NOTES).to(&notes);
    processed.to("out");
    let mut driver = TestDriver::new(&builder.build().unwrap()).unwrap();
    send(&mut driver, "a", 1, 50);
    driver.advance_wall_clock(ms(7));
    send(&mut driver, "b", 2, 40);
    let notes: Vec<_> = driver
        .read(&notes)
        .unwrap()
        .into_iter()
        .map(|note| note.value)
        .collect();
    assert_eq!(
        notes,
        ["test 0_0 in/0/0 Some(50) 0", "test 0_0 in/0/1 Some(50) 7"]
    );
    assert_eq!(ticks(&mut driver), ["a@1", "b@2"]);
}

fn failure_of(process: fn(&(), Record<String, i64>, &mut Context) -> Outcome) -> String {
    let builder = Builder::new();
    builder
        .stream(topic("in"))
        .process((), move |()| Run((), process));
    let mut driver = TestDriver::new(&builder.build().unwrap()).unwrap();
    let failure = driver.send(&topic("in"), "a".to_owned(), 1, 0);
    failure.unwrap_err().to_string()
}

#[test]
fn a_failure_names_the_record_and_the_cause() {
    let error = failure_of(|(), _, _| Err("no luck".into()));
    assert!(
        error.contains("offset 0 of in") && error.contains("no luck"),
        "{error}"
    );
    assert!(failure_of(|(), _, _| panic!("worse luck")).contains("worse luck"));
    let error = failure_of(|(), record, context| {
        context.forward_to(&Child::new("lost"), record);
        Ok(())
    });
    assert!(error.contains("the child `lost`"), "{error}");
}

#[test]
fn a_skipped_panic_in_an_update_loses_no_row() {
    let builder = Builder::new();
    let sums = builder.key_value_store("sums", StoreOptions::default());
    let source = Source::from(topic("in")).on_processing_error(OnError::Skip);
    builder.stream(source).process(&sums, |sums| {
        Run(sums, |sums: &KeyValueStore<_, i64>, record, _| {
            Ok(sums.update(&record.key, |sum| {
                assert!(record.value > 0);
                *sum.get_or_insert(0) += record.value;
            })?)
        })
    });
    let mut driver = TestDriver::new(&builder.build().unwrap()).unwrap();
    for value in [2, -1, 3] {
        send(&mut driver, "a", value, 0);
    }
    let sum = driver.store(&sums.queryable()).value(&"a".to_owned());
    assert_eq!(sum.unwrap(), Some(5));
    assert_eq!(driver.metrics().dropped[&DropReason::Failed], 1);
}

#[test]
fn a_commit_request_is_honoured_before_the_next_record() {
    let builder = Builder::new();
    let committing = |()| {
        Run((), |(), record, context| {
            if record.value == 1 {
                context.request_commit();
            }
            context.forward(record);
            Ok(())
        })
    };
    builder
        .stream(topic("in"))
        .process((), committing)
        .to("out");
    let mut driver = TestDriver::new(&builder.build().unwrap()).unwrap();
    for value in 0..3 {
        let record = Record::new("a".to_owned(), value, 0);
        driver.enqueue(&topic("in"), &record).unwrap();
    }
    // The wall clock stands still, so no commit falls due by itself.
    while driver.step().unwrap() {}
    assert_eq!(ticks(&mut driver), ["a@0", "a@1"]);
}

#[test]
fn processors_that_share_a_store_share_their_tasks_and_can_read_tables() {
    type Stores = (
        KeyValueStore<String, i64>,
        StoreReader<'static, String, i64>,
    );
    let builder = Builder::new();
    let balances = builder.key_value_store("balances", StoreOptions::default());
    let fees = builder.table(Topic::<String, Option<i64>>::new("fees"));
    builder
        .stream(topic("deposits"))
        .process(&balances, |store| {
            Run(store, |store: &KeyValueStore<_, _>, record, _| {
                Ok(store.put(&record.key, record.value).map(drop)?)
            })
        });
    let net = |stores: Stores| {
        Run(stores, |(balances, fees), record, context| {
            let (balance, fee) = (balances.value(&record.key)?, fees.value(&record.key)?);
            let value = balance.unwrap_or(0) - fee.unwrap_or(0);
            context.forward(Record { value, ..record });
            Ok(())
        })
    };
    builder
        .stream(topic("in"))
        .process((&balances, &fees), net)
        .to("out");
    let options = TestDriver::options(&builder.build().unwrap());
    let mut driver = options.partitions(3).start().unwrap();
    driver
        .send(&topic("deposits"), "a".to_owned(), 10, 0)
        .unwrap();
    driver.send(&topic("fees"), "a".to_owned(), 3, 0).unwrap();
    send(&mut driver, "a", 0, 0);
    assert_eq!(ticks(&mut driver), ["a@7"]);
}

#[test]
fn a_store_without_a_processor_and_a_child_without_one_are_refused() {
    let builder = Builder::new();
    builder.key_value_store::<String, i64>("idle", StoreOptions::default());
    assert!(
        builder
            .build()
            .err()
            .unwrap()
            .to_string()
            .contains("`idle`")
    );
    let builder = Builder::new();
    builder
        .stream(topic("in"))
        .child(&Child::<String, i64>::new("stray"));
    assert!(
        builder
            .build()
            .err()
            .unwrap()
            .to_string()
            .contains("`stray`")
    );
}

/// Hands over its store ten rows at a time.
struct Drain(KeyValueStore<String, i64>, Arc<AtomicUsize>);

impl Processor<String, i64> for Drain {
    type Key = String;
    type Value = i64;

    fn init(&mut self, context: &mut Context) -> Outcome {
        Ok(context.schedule("drain", Schedule::wall_clock(ms(300)))?)
    }

    fn process(&mut self, record: Record<String, i64>, _: &mut Context) -> Outcome {
        Ok(self
            .0
            .update(&record.key, |sum| *sum.get_or_insert(0) += record.value)?)
    }

    fn punctuate(&mut self, _: &str, _: i64, context: &mut Context) -> Outcome {
        for row in self.0.scan().take(10) {
            let row = row?;
            self.0.delete(&row.key)?;
            context.forward(row);
            context.punctuate_again();
        }
        Ok(())
    }

    fn close(&mut self) -> Outcome {
        self.1.fetch_add(1, SeqCst);
        Ok(())
    }
}

fn draining(closed: Arc<AtomicUsize>) -> millbeck::Topology {
    let builder = Builder::new();
    let sums = builder.key_value_store("sums", StoreOptions::default());
    let drain = move |sums| Drain(sums, closed.clone());
    builder.stream(topic("in")).process(&sums, drain).to("out");
    builder.build().unwrap()
}

#[test]
fn a_punctuation_in_parts_hands_everything_over_exactly_once() {
    for seed in 0..20 {
        let mut random = Rng::with_seed(seed);
        let mut driver = random_driver(&draining(Arc::default()), &mut random);
        let (mut expected, mut sums) = (BTreeMap::new(), BTreeMap::new());
        for index in 0..600 {
            let record = Record::new(random.u8(..).to_string(), random.i64(1..9), index);
            *expected.entry(record.key.clone()).or_insert(0) += record.value;
            driver.enqueue(&topic("in"), &record).unwrap();
            if index % 100 == 0 {
                stumble(&mut driver, &mut random);
            }
        }
        driver.run().unwrap();
        driver.advance_wall_clock(ms(300));
        driver.run().unwrap();
        for part in driver.read(&topic("out")).unwrap() {
            *sums.entry(part.key).or_insert(0) += part.value;
        }
        assert_eq!(sums, expected, "seed {seed}");
    }
}

#[test]
fn each_task_closes_its_processor() {
    let (directory, closed) = (tempfile::tempdir().unwrap(), Arc::<AtomicUsize>::default());
    let runtime = runtime_in(directory.path(), RuntimeOptions::default(), &["in", "out"]);
    let application = runtime.start(&draining(closed.clone()), "drain").unwrap();
    runtime.settle().unwrap();
    assert_eq!(closed.load(SeqCst), 0);
    application.close().unwrap();
    assert_eq!(closed.load(SeqCst), 2);
}

/// Replaces each row with the number of updates that its key has had.
struct Revisions(KeyValueStore<String, i64>);

impl Processor<FixedKey<String>, Option<i64>> for Revisions {
    type Key = FixedKey<String>;
    type Value = Option<i64>;

    fn process(
        &mut self,
        record: Record<FixedKey<String>, Option<i64>>,
        context: &mut ProcessorContext<FixedKey<String>, Option<i64>>,
    ) -> Outcome {
        let revision = self.0.value(&record.key)?.unwrap_or(0) + 1;
        self.0.put(&record.key, revision)?;
        let value = record.value.map(|_| revision);
        context.forward(Record { value, ..record });
        Ok(())
    }
}

#[test]
fn a_tables_transformer_runs_once_for_each_update_and_never_for_a_lookup() {
    let (builder, rows) = (Builder::new(), Topic::<String, Option<i64>>::new("rows"));
    let counts = builder.key_value_store("revisions", StoreOptions::default());
    let revisions = builder.table(&rows).transform_values(&counts, Revisions);
    let input = builder.stream(topic("in"));
    input
        .left_join_table(&revisions, |_, _, revision| *revision.unwrap_or(&0))
        .to("out");
    let mut driver = TestDriver::new(&builder.build().unwrap()).unwrap();
    for row in [Some(9), None, Some(9)] {
        driver.send(&rows, "a".to_owned(), row, 0).unwrap();
        send(&mut driver, "a", 0, 0);
        send(&mut driver, "a", 0, 0);
    }
    assert_eq!(
        ticks(&mut driver),
        ["a@1", "a@1", "a@0", "a@0", "a@3", "a@3"]
    );
}
