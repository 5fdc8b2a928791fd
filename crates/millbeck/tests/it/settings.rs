//! Properties files, and what each setting does.

use millbeck::log::TopicSpec;
use millbeck::*;

use crate::support::{ms, produce};

const HANDLERS: &str = "org.apache.kafka.streams.errors";

fn properties(lines: &str) -> Properties {
    format!("application.id=app\n{lines}").parse().unwrap()
}

fn topic(name: &str) -> Topic<String, i64> {
    Topic::new(name)
}

fn counting() -> Topology {
    let builder = Builder::new();
    builder
        .stream(topic("in"))
        .group_by_key()
        .count()
        .to_stream()
        .to("out");
    builder.build().unwrap()
}

fn driver(topology: &Topology, lines: &str) -> TestDriver {
    TestDriver::options(topology)
        .settings(properties(lines).settings())
        .start()
        .unwrap()
}

fn output(driver: &mut TestDriver) -> Vec<i64> {
    driver
        .read(&topic("out"))
        .unwrap()
        .iter()
        .map(|record| record.value)
        .collect()
}

#[test]
fn the_syntax_is_javas() {
    let read = properties(concat!(
        "# a=comment \\\n",
        "after.comment:1\r\n",
        "  ! another\r",
        "spaced   out  \n",
        "twice=1\ntwice = = 2\n",
        "long = a, \\\n    b\\\\\n",
        "odd\\ k\\=ey=\\t\\u00e9\\ud83d\\ude00\\q#\n",
        "bare\n",
        "last=x\\",
    ));
    for (key, value) in [
        ("after.comment", "1"),
        ("spaced", "out  "),
        ("twice", "= 2"),
        ("long", "a, b\\"),
        ("odd k=ey", "\té😀q#"),
        ("bare", ""),
        ("last", "x"),
    ] {
        assert_eq!(read.get(key), Some(value), "{key}");
    }
    assert_eq!(read.unknown_keys().len(), 7);
    let error = "\n\nx=\\u12".parse::<Properties>().unwrap_err();
    assert!(
        error.to_string().starts_with("line 3 has a `\\u`"),
        "{error}"
    );
}

#[test]
fn a_file_may_be_in_latin_1_and_its_name_is_in_errors() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("streams.properties");
    assert!(
        Properties::load(&path)
            .unwrap_err()
            .to_string()
            .contains("streams.properties: ")
    );
    std::fs::write(
        &path,
        b"application.id=app\nown=caf\xe9\nssl.key.password=secret",
    )
    .unwrap();
    let read = Properties::load(&path).unwrap();
    assert_eq!(read.get("own"), Some("café"));
    assert!(!format!("{read:?}").contains("secret"));
}

#[test]
fn every_problem_is_named_at_once() {
    let text = "aplication.id=app\nnum.stream.threads=0\ntask.assignor.class=my.Own\nprocessing.exception.handler=my.Own";
    let error = text.parse::<Properties>().unwrap_err().to_string();
    let lines: Vec<_> = error.lines().collect();
    assert_eq!(
        lines[..2],
        [
            "`application.id` is missing",
            r#"`num.stream.threads` is "0", but must be a whole number, 1 or more"#
        ]
    );
    assert!(lines[2].contains("errors.LogAndContinueProcessingExceptionHandler`"));
    assert_eq!(
        lines[3..],
        [
            "`task.assignor.class=my.Own` is refused (There are no custom assignors.)",
            "`aplication.id` is not a setting; did you mean `application.id`?",
        ]
    );
    "application.id=../up".parse::<Properties>().unwrap_err();
}

#[test]
fn needless_keys_pass_and_unknown_ones_are_reported() {
    let read = properties(
        "bootstrap.servers=broker\nproducer.acks=all\nconsumer.ssl.protocol=TLS\nnum.standby.replicas=0\n\
         processing.guarantee=at_least_once\nproducer.lingr.ms=5\ninput.topic=orders",
    );
    let unknown: Vec<_> = read
        .unknown_keys()
        .iter()
        .map(|unknown| (&*unknown.key, unknown.suggestion.as_deref()))
        .collect();
    assert_eq!(
        unknown,
        [
            ("input.topic", None),
            ("producer.lingr.ms", Some("producer.linger.ms"))
        ]
    );
}

#[test]
fn the_cache_size_decides_how_much_is_coalesced() {
    let updates = |lines| {
        let mut driver = driver(&counting(), lines);
        for _ in 0..10_000 {
            driver
                .enqueue(&topic("in"), &Record::new("a".to_owned(), 1, 0))
                .unwrap();
        }
        driver.run().unwrap();
        output(&mut driver).len()
    };
    assert_eq!(updates("cache.max.bytes.buffering=0"), 10_000);
    assert_eq!(
        updates("cache.max.bytes.buffering=0\nstatestore.cache.max.bytes=1000000"),
        1
    );
    assert!((2..100).contains(&updates("statestore.cache.max.bytes=1")));
}

fn merging() -> Topology {
    let builder = Builder::new();
    builder
        .stream(topic("left"))
        .merge(&builder.stream(topic("right")))
        .to("out");
    builder.build().unwrap()
}

#[test]
fn a_task_waits_once_for_an_input_that_has_run_dry() {
    let mut driver = driver(&merging(), "max.task.idle.ms=100");
    let mut send = |wait_ms, name, time: i64| {
        driver.advance_wall_clock(ms(wait_ms));
        driver
            .send(&topic(name), String::new(), time, time)
            .unwrap();
        output(&mut driver)
    };
    assert_eq!(send(0, "left", 20), [0; 0]);
    // The older record overtakes, and then its input is waited for anew.
    assert_eq!(send(99, "right", 10), [10]);
    assert_eq!(send(99, "left", 30), [0; 0]);
    assert_eq!(send(1, "left", 40), [20, 30, 40]);
    assert_eq!(send(0, "left", 50), [50]);
}

#[test]
fn the_wait_ends_by_the_clock_alone() {
    let mut driver = driver(&merging(), "max.task.idle.ms=100");
    driver.send(&topic("left"), String::new(), 1, 1).unwrap();
    assert!(!driver.step().unwrap());
    assert_eq!(output(&mut driver), [0; 0]);
    driver.advance_wall_clock(ms(100));
    while driver.step().unwrap() {}
    assert_eq!(output(&mut driver), [1]);
}

#[test]
fn only_a_negative_idle_time_does_not_wait_for_a_fetch() {
    let is_in_order = |lines| {
        let mut driver = driver(&merging(), lines);
        for time in 0..1000 {
            driver
                .enqueue(&topic("left"), &Record::new("x".repeat(1000), time, time))
                .unwrap();
        }
        driver
            .send(&topic("right"), String::new(), 5000, 5000)
            .unwrap();
        output(&mut driver).is_sorted()
    };
    assert!(is_in_order("max.task.idle.ms=0"));
    assert!(!is_in_order("max.task.idle.ms=-1"));
}

#[test]
fn the_stock_handlers_and_extractors_take_effect() {
    let send_bad = |driver: &mut TestDriver| {
        driver.send(&Topic::new("in"), "a".to_owned(), "bad".to_owned(), 0)
    };
    let handler = |name| {
        format!(
            "deserialization.exception.handler={HANDLERS}.{name}ExceptionHandler\nerrors.dead.letter.queue.topic.name=dead"
        )
    };
    send_bad(&mut driver(&counting(), &handler("LogAndFail"))).unwrap_err();
    let mut continuing = driver(&counting(), &handler("LogAndContinue"));
    send_bad(&mut continuing).unwrap();
    assert_eq!(
        continuing
            .read(&Topic::<String, String>::new("dead"))
            .unwrap()[0]
            .value,
        "bad"
    );

    let mut driver = driver(
        &counting(),
        "default.timestamp.extractor=org.apache.kafka.streams.processor.WallclockTimestampExtractor",
    );
    driver.advance_wall_clock(ms(77));
    driver.send(&topic("in"), "a".to_owned(), 1, 5).unwrap();
    assert_eq!(driver.read(&topic("out")).unwrap()[0].timestamp, 77);
}

#[test]
fn the_state_directory_the_offset_reset_and_topic_settings_take_effect() {
    let (data, state) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let read = properties(&format!(
        "state.dir={}\nnum.stream.threads=1\nauto.offset.reset=earliest\nconsumer.auto.offset.reset=latest\ntopic.segment.ms=1234",
        state.path().display()
    ));
    let runtime = Runtime::open(data.path(), &read.runtime_options()).unwrap();
    for name in ["in", "out"] {
        runtime
            .log()
            .create_topic(name, &TopicSpec::new(1))
            .unwrap();
    }
    let lossy = runtime.start(&counting(), read.settings().topic_config("retention.ms", 5));
    assert!(
        lossy
            .err()
            .unwrap()
            .to_string()
            .contains("cannot be given `retention.ms`")
    );

    produce(&runtime, "in", &["before"]);
    let application = runtime.start(&counting(), read.settings()).unwrap();
    produce(&runtime, "in", &["after"]);
    runtime.settle().unwrap();
    assert_eq!(application.close().unwrap().records_in, 1);
    assert!(state.path().join("app").exists() && !data.path().join("state").exists());
    let changelog = runtime
        .log()
        .topic("app-in-aggregate-changelog")
        .unwrap()
        .unwrap();
    assert_eq!(changelog.config["segment.ms"], "1234");
}
