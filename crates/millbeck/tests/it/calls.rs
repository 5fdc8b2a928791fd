//! The async map, with a service that answers when the test says so, and on tokio.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::task::{Poll, Waker};
use std::time::Duration;

use fastrand::Rng;
use millbeck::*;

use crate::support::{fold, ms, produce, runtime_in, stumble};

type Answer = Result<i64, BoxError>;

/// A call, for as long as its future is there.
struct Request {
    key: Option<i64>,
    value: i64,
    answer: Mutex<(Option<Answer>, Option<Waker>)>,
}

impl Request {
    fn answer(&self, answer: Answer) {
        let mut slot = self.answer.lock().unwrap();
        slot.0 = Some(answer);
        slot.1.take().into_iter().for_each(Waker::wake);
    }
}

#[derive(Clone, Default)]
struct Service(Arc<Mutex<Vec<Weak<Request>>>>);

impl Service {
    fn map(&self, input: &Stream<Option<i64>, i64>, calls: Calls) -> Stream<Option<i64>, i64> {
        let service = self.clone();
        input.map_async(calls, move |key, value| {
            let answer = Mutex::default();
            let request = Arc::new(Request { key, value, answer });
            service.0.lock().unwrap().push(Arc::downgrade(&request));
            poll_fn(move |context| {
                let mut slot = request.answer.lock().unwrap();
                slot.1 = Some(context.waker().clone());
                slot.0.take().map_or(Poll::Pending, Poll::Ready)
            })
        })
    }

    fn in_flight(&self) -> Vec<Arc<Request>> {
        let requests = self.0.lock().unwrap();
        requests.iter().filter_map(Weak::upgrade).collect()
    }

    fn values(&self) -> Vec<i64> {
        self.in_flight().iter().map(|it| it.value).collect()
    }

    fn answer_all(&self) {
        (self.in_flight().iter()).for_each(|request| request.answer(Ok(-request.value)));
    }
}

fn numbers(name: &str) -> Topic<Option<i64>, i64> {
    Topic::new(name)
}

fn start(calls: Calls, policy: OnError) -> (Service, TestDriver) {
    let (service, builder) = (Service::default(), Builder::new());
    service.map(&builder.stream("in"), calls).to("out");
    let options = TestDriver::options(&builder.build().unwrap());
    let options = options.configure(|settings| settings.on_processing_error(policy));
    (service, options.start().unwrap())
}

fn count_in_windows(stream: &Stream<Option<i64>, i64>, topic: &str) {
    let windows = TimeWindows::tumbling(ms(20), ms(0));
    let counts = stream.group_by_key().windowed_by(windows).count();
    let counts = counts.named(topic).to_stream();
    (counts.select_key(|it, _| it.window.start + it.key.unwrap())).to(topic);
}

#[test]
fn each_result_appears_once_in_its_keys_order_and_is_never_late() {
    for seed in 0..9 {
        let (service, builder) = (Service::default(), Builder::new());
        // One record can bring more inputs than there is room for.
        let input = builder.stream(numbers("in"));
        let input = input.flat_map_values(|_, value| (value..).take(value as usize % 7));
        let calls = Calls::new(3, ms(400)).retries(u32::MAX, ms(1));
        let results = service.map(&input, calls.max_waiting(2));
        results.to("out");
        count_in_windows(&results, "in-place");
        count_in_windows(&results.select_key(|key, _| *key), "shuffled");
        let (mut random, partitions) = (Rng::with_seed(seed), seed as u32 % 3 + 1);
        let options = TestDriver::options(&builder.build().unwrap());
        let mut driver = options.partitions(partitions).start().unwrap();

        let (mut wanted, mut counts) = (Vec::new(), BTreeMap::new());
        let mut most_in_flight = 0;
        for time in 0..200 {
            if time < 60 {
                let (key, value) = (random.i64(0..8), 100 * time + random.i64(0..7));
                let mut record = Record::new(Some(key), value, 3 * time);
                record.headers.push("trace", Some(&value.to_be_bytes()));
                driver.enqueue(&numbers("in"), &record).unwrap();
                for value in (value..).take(value as usize % 7) {
                    wanted.push(Record {
                        value: -value,
                        ..record.clone()
                    });
                    *counts.entry(3 * time / 20 * 20 + key).or_insert(0) += 1;
                }
            }
            match time % 3 {
                0 => stumble(&mut driver, &mut random),
                _ => driver.run().unwrap(),
            }
            let mut requests = service.in_flight();
            requests.sort_by_key(|request| request.key);
            assert!(requests.windows(2).all(|two| two[0].key != two[1].key));
            most_in_flight = most_in_flight.max(requests.len());
            for request in requests {
                match random.u8(0..5) {
                    0 => request.answer(Err("busy".into())),
                    1 | 2 => request.answer(Ok(-request.value)),
                    _ => {}
                }
            }
        }
        let mut results = Vec::new();
        for _ in 0..wanted.len() {
            service.answer_all();
            driver.advance_wall_clock(ms(100));
            driver.run().unwrap();
            results.extend(driver.read(&numbers("out")).unwrap());
        }
        for records in [&mut results, &mut wanted] {
            records.sort_by_key(|record| record.key);
        }
        assert_eq!(results, wanted, "seed {seed}");
        let bound = 3 * partitions as usize;
        assert!((3..=bound).contains(&most_in_flight), "seed {seed}");
        for name in ["in-place", "shuffled"] {
            let updates = driver.read(&Topic::<i64, Option<i64>>::new(name)).unwrap();
            assert_eq!(fold(updates), counts, "{name}, seed {seed}");
        }
    }
}

#[test]
fn a_slow_key_stalls_no_other_and_a_full_task_stops_reading() {
    let (service, mut driver) = start(Calls::new(3, ms(100)).max_waiting(1), OnError::Fail);
    for (value, key) in (0..).zip([Some(1), Some(1), None, None, Some(2), Some(3)]) {
        driver.send(&numbers("in"), key, value, 0).unwrap();
    }
    assert_eq!(service.values(), [0, 2, 3]);
    assert_eq!(driver.metrics().records_in, 4);

    // What was read comes back from the store, and not from the topic.
    driver.lose_state_and_recover().unwrap();
    driver.run().unwrap();
    service.in_flight()[1].answer(Ok(20));
    driver.run().unwrap();
    let results = driver.read(&numbers("out")).unwrap();
    assert_eq!(results, [Record::new(None, 20, 0)]);
    assert_eq!(service.values(), [0, 3, 4]);
    assert_eq!(driver.metrics().records_in, 5);
}

#[test]
fn attempts_time_out_and_back_off_by_the_wall_clock_and_then_meet_the_policy() {
    for policy in [OnError::Fail, OnError::Skip] {
        let is_fatal = matches!(policy, OnError::Fail);
        let (service, mut driver) = start(Calls::new(1, ms(100)).retries(2, ms(10)), policy);
        driver.send(&numbers("in"), Some(1), 7, 0).unwrap();
        driver.send(&numbers("in"), Some(2), 8, 0).unwrap();
        let timeline = [(99, 1), (1, 0), (9, 0), (1, 1), (100, 0), (19, 0), (1, 1)];
        for (wait, in_flight) in timeline {
            driver.advance_wall_clock(ms(wait));
            // Unlike `run`, a step gives a turn only to a task that asks for one.
            while driver.step().unwrap() {}
            assert_eq!(service.values(), vec![7; in_flight]);
        }
        driver.advance_wall_clock(ms(100));
        if is_fatal {
            let error = driver.run().unwrap_err().to_string();
            let cause = "`map_async` failed: there was no answer within 100ms";
            assert!(error.contains(cause), "{error}");
            driver.crash_and_recover().unwrap();
        }
        driver.run().unwrap();
        assert_eq!(service.values(), [if is_fatal { 7 } else { 8 }]);
        let failed = driver.metrics().dropped.get(&DropReason::Failed).copied();
        assert_eq!(failed, (!is_fatal).then_some(1));
    }
}

#[test]
fn a_panic_is_not_tried_again_and_null_values_survive_a_restart() {
    let [input, output] = ["in", "out"].map(Topic::<i64, Option<i64>>::new);
    let (builder, attempts) = (Builder::new(), Arc::new(AtomicUsize::new(0)));
    let counter = attempts.clone();
    let call = move |key, value| {
        let is_first = counter.fetch_add(1, SeqCst) == 0;
        assert!(key != 0, "no such key");
        async move {
            if is_first {
                Err("busy".into())
            } else {
                Ok(value)
            }
        }
    };
    let calls = Calls::new(1, ms(100)).retries(5, ms(100));
    builder.stream(&input).map_async(calls, call).to(&output);
    let options = TestDriver::options(&builder.build().unwrap());
    let options = options.configure(|settings| settings.on_processing_error(OnError::Skip));
    let mut driver = options.start().unwrap();
    driver.send(&input, 1, None, 4).unwrap();
    driver.lose_state_and_recover().unwrap();
    driver.send(&input, 0, Some(1), 5).unwrap();
    assert_eq!(driver.read(&output).unwrap(), [Record::new(1, None, 4)]);
    let skipped = driver.metrics().first_skipped.unwrap();
    assert!(skipped.contains("panicked: no such key"), "{skipped}");
    assert_eq!(attempts.load(SeqCst), 3);
}

#[test]
fn an_executor_that_drops_a_call_stops_the_application_whatever_the_policy() {
    let (_, mut driver) = start(Calls::new(1, ms(100)).run_on(drop), OnError::Skip);
    let error = driver.send(&numbers("in"), None, 1, 0).unwrap_err();
    assert!(error.to_string().contains("has dropped a call"), "{error}");

    for calls in [Calls::new(0, ms(1)), Calls::new(1, Duration::ZERO)] {
        let builder = Builder::new();
        Service::default().map(&builder.stream("in"), calls);
        let error = builder.build().err().unwrap().to_string();
        assert!(error.contains("an async map needs"), "{error}");
    }
}

#[test]
fn tokio_runs_the_calls_side_by_side_and_drops_one_that_has_timed_out() {
    let mut tokio = tokio::runtime::Builder::new_multi_thread();
    let tokio = tokio.worker_threads(1).enable_time().build().unwrap();
    let (directory, handle) = (tempfile::tempdir().unwrap(), tokio.handle().clone());
    let runtime = runtime_in(directory.path(), RuntimeOptions::default(), &["in", "out"]);

    // The first attempt never ends, and holds the only sender. No other ends until all have begun.
    let (sender, receiver) = mpsc::channel::<()>();
    let (sender, begun) = (Mutex::new(Some(sender)), Arc::new(AtomicUsize::new(0)));
    let call = move |_: String, value: i64| {
        let (held, begun) = (sender.lock().unwrap().take(), begun.clone());
        // This needs tokio already, before there is a future.
        let pause = tokio::time::sleep(ms(1));
        async move {
            begun.fetch_add(1, SeqCst);
            pause.await;
            while held.is_some() || begun.load(SeqCst) < 4 {
                tokio::time::sleep(ms(1)).await;
            }
            Ok(value + 1)
        }
    };
    let calls = Calls::new(4, ms(100)).retries(u32::MAX, ms(0));
    let builder = Builder::new();
    let calls = calls.run_on(move |job| handle.spawn(job));
    builder.stream("in").map_async(calls, call).to("out");
    let _application = runtime.start(&builder.build().unwrap(), "app").unwrap();
    produce(&runtime, "in", &["a", "b", "c", "d"]);
    runtime.settle().unwrap();

    let output = Topic::<String, i64>::new("out");
    let mut consumer = Consumer::new(runtime.log(), &output).unwrap();
    let results = std::iter::from_fn(|| consumer.poll().unwrap());
    assert_eq!(results.map(|it| it.value).collect::<Vec<_>>(), [2; 4]);
    let dropped = receiver.recv_timeout(Duration::from_secs(60));
    assert_eq!(dropped, Err(mpsc::RecvTimeoutError::Disconnected));
}

#[test]
fn quiet_neither_closes_a_window_nor_expires_a_row_that_a_pending_call_needs() {
    let (service, builder) = (Service::default(), Builder::new());
    let prices = Topic::<Option<i64>, Option<i64>>::new("prices");
    let for_a_second = StoreOptions::default().time_to_live(ms(1000));
    let table = builder.table(&prices).materialized(for_a_second);
    let results = service.map(&builder.stream("in"), Calls::new(4, Duration::MAX));
    let priced = results.join_table(&table, |_, _, price| *price);
    let windows = TimeWindows::tumbling(ms(20), ms(0));
    let groups = priced.group_by(|_, _| 0_i64).windowed_by(windows);
    let sums = groups.emit_final().reduce(|_, price, sum| *sum += price);
    sums.to_stream().select_key(|it, _| it.key).to("sums");
    let options = TestDriver::options(&builder.build().unwrap()).partitions(2);
    let options = options.configure(|settings| settings.idle_timeout(ms(100)));
    let mut driver = options.start().unwrap();
    for key in 1..5 {
        driver.send(&prices, Some(key), Some(key), 1).unwrap();
        driver.send(&numbers("in"), Some(key), key, 5).unwrap();
    }
    let mut wait = || {
        driver.run().unwrap();
        for _ in 0..4 {
            driver.advance_wall_clock(ms(60_000));
            driver.run().unwrap();
        }
        fold(
            driver
                .read(&Topic::<i64, Option<i64>>::new("sums"))
                .unwrap(),
        )
    };
    for _ in 1..5 {
        assert_eq!(wait(), [].into());
        service.in_flight()[0].answer(Ok(0));
    }
    assert_eq!(wait(), [(0, 10)].into());
}

#[test]
fn a_preloaded_table_is_loaded_only_when_its_calls_have_ended() {
    for is_shuffled in [false, true] {
        let (service, builder) = (Service::default(), Builder::new());
        let names = builder.stream(Source::from(numbers("names")).preload());
        let mut names = service.map(&names, Calls::new(4, Duration::MAX));
        if is_shuffled {
            names = names.select_key(|key, _| *key);
        }
        let table = names.map_values(|_, name| Some(name)).to_table();
        let visits = builder.stream(numbers("visits"));
        visits.join_table(&table, |_, _, name| *name).to("out");
        let mut driver = TestDriver::new(&builder.build().unwrap()).unwrap();
        for topic in ["names", "visits"] {
            let record = Record::new(Some(1), 7, 10);
            driver.enqueue(&numbers(topic), &record).unwrap();
        }
        driver.commit_input().unwrap();
        driver.crash_and_recover().unwrap();
        driver.run().unwrap();
        service.answer_all();
        driver.run().unwrap();
        let joined = driver.read(&numbers("out")).unwrap();
        assert_eq!(joined, [Record::new(Some(1), -7, 10)]);
    }
}
