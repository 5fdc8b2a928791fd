//! A script that follows input which never pauses.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use millbeck::log::{Log, MemoryLog, SystemClock};
use millbeck::{Consumer, Producer, Record, Runtime, Topic, Wait};
use millbeck_sql::functions::{Function, Overload};
use millbeck_sql::{Engine, EngineOptions};

const PATIENCE: Duration = Duration::from_secs(120);

#[test]
fn each_statement_runs_once_the_input_before_it_has_passed_through_every_query() {
    let log: Arc<dyn Log> = Arc::new(MemoryLog::new());
    let topic = Topic::<Option<String>, String>::new;
    let producer = Mutex::new(Producer::new(&log, "outsider").expect("a producer"));
    // Each row that is read brings another, as from a busy producer.
    let again = move |n: i64| {
        let mut producer = producer.lock().expect("no panic");
        let next = Record::new(None, format!(r#"{{"n":{}}}"#, n + 1), 0);
        producer.send(&topic("NUMBERS"), &next)?;
        producer.commit().map(|_| n)
    };
    let mut options = EngineOptions::default();
    let runtime = Runtime::in_memory(Arc::clone(&log), Arc::new(SystemClock));
    (options.runtime, options.follows) = (Some(runtime.expect("a runtime")), true);
    let again = Function::new("AGAIN", "Writes the next number.", [Overload::of(again)]);
    options.functions.register(again).expect("a new name");
    let mut engine = Engine::open(&options).expect("an engine");
    let script = "CREATE STREAM numbers (n BIGINT);
                  CREATE STREAM copies AS SELECT AGAIN(n) AS n FROM numbers;
                  CREATE TABLE firsts AS SELECT n, COUNT(*) AS times FROM copies WHERE n = 0 GROUP BY n;
                  INSERT INTO numbers VALUES (0);
                  CREATE STREAM last AS SELECT n FROM copies WHERE n = 0;";
    let running = std::thread::spawn(move || engine.execute(script, &mut ()).map(drop));

    let began = std::time::Instant::now();
    while log.topic("LAST").expect("a log").is_none() {
        assert!(began.elapsed() < PATIENCE, "the script is stuck");
        std::thread::sleep(Duration::from_millis(2));
    }
    let firsts = Topic::<i64, String>::new("FIRSTS");
    let counted = Consumer::new(&log, firsts).and_then(|mut firsts| firsts.poll());
    assert_eq!(
        counted.expect("a topic").expect("a row").value,
        r#"{"TIMES":1}"#
    );
    let mut last = Consumer::new(&log, topic("LAST")).expect("a topic");
    let row = last.receive().wait(PATIENCE).expect("a row");
    assert_eq!(row.record.value, r#"{"N":0}"#);
    options
        .interrupt
        .store(true, std::sync::atomic::Ordering::SeqCst);
    running.join().expect("no panic").expect("no error");
}
