//! Describing a topology, and starting an edited one on the state of the last.

use std::sync::Arc;

use millbeck::log::{Log, MemoryLog, TopicPartition, TopicSpec};
use millbeck::*;

use crate::support::{ms, produce};

type Events = Stream<String, i64>;

fn topology(draw: impl FnOnce(&Builder, Events)) -> Topology {
    let builder = Builder::new();
    draw(&builder, builder.stream("in"));
    builder.build().unwrap()
}

fn counts(events: &Events) -> Table<String, i64> {
    events.group_by_key().count()
}

fn windows(windows: TimeWindows) -> Topology {
    topology(|_, events| {
        drop(
            events
                .group_by_key()
                .windowed_by(windows)
                .count()
                .named("w"),
        )
    })
}

fn runtime() -> Runtime {
    let runtime = Runtime::temporary(&RuntimeOptions::default()).unwrap();
    for topic in ["in", "other", "out"] {
        runtime
            .log()
            .create_topic(topic, &TopicSpec::new(2))
            .unwrap();
    }
    runtime
}

/// Starts the topology, and gives it one record.
fn run(runtime: &Runtime, topology: &Topology) -> Result<Application> {
    let application = runtime.start(topology, "app")?;
    produce(runtime, "in", &["a"]);
    runtime.settle().map(|()| application)
}

fn after(first: &Topology) -> Runtime {
    let runtime = runtime();
    run(&runtime, first).unwrap().close().unwrap();
    runtime
}

fn refusal(runtime: &Runtime, topology: &Topology) -> String {
    let topics = runtime.log().topic_names().unwrap();
    let error = runtime.start(topology, "app").err().unwrap();
    assert_eq!(runtime.log().topic_names().unwrap(), topics);
    error.to_string()
}

fn count_after_one_more(
    runtime: &Runtime,
    draw: impl FnOnce(&Builder, Events) -> Table<String, i64>,
) -> (i64, Vec<Warning>) {
    let mut store = None;
    let topology = topology(|builder, events| store = Some(draw(builder, events).queryable()));
    let application = run(runtime, &topology).unwrap();
    let row = application
        .store(&store.unwrap())
        .get(&"a".to_owned())
        .unwrap();
    (row.unwrap().value, application.close().unwrap().warnings)
}

#[test]
fn a_filter_a_peek_and_an_unrelated_branch_rename_nothing() {
    let regrouped = |events: Events| events.group_by(|key, _| key.clone()).count();
    let runtime = after(&topology(|_, events| drop(regrouped(events))));
    let mut expected = runtime.log().topic_names().unwrap();
    let edited = count_after_one_more(&runtime, |builder, events| {
        counts(&builder.stream("other"));
        events.to("out");
        regrouped(events.filter(|_, _| true).peek(|_, _| {}))
    });
    assert_eq!(edited, (2, vec![]));
    expected.push("app-other-aggregate-changelog".to_owned());
    expected.sort();
    assert_eq!(runtime.log().topic_names().unwrap(), expected);
}

#[test]
fn an_abandoned_store_is_refused_and_the_advice_keeps_it() {
    let runtime = after(&topology(|_, events| drop(counts(&events))));
    let message = refusal(
        &runtime,
        &topology(|_, events| drop(counts(&events).named("new"))),
    );
    assert!(message.ends_with(
        r#"- the store `in-aggregate` would be abandoned: if its operator is still there, give it `.named("in-aggregate")`, or drop what it holds with `Runtime::discard_store("app", "in-aggregate")`"#
    ), "{message}");
    refusal(&runtime, &topology(|_, events| events.to("out")));
    let merged = count_after_one_more(&runtime, |builder, events| {
        counts(&events.merge(&builder.stream("other"))).named("in-aggregate")
    });
    assert_eq!(merged.0, 2);
}

#[test]
fn a_store_that_would_be_misread_is_refused() {
    let runtime = after(&topology(|_, events| drop(counts(&events).named("w"))));
    let text = |_: &Builder, events: Events| {
        events
            .group_by_key()
            .aggregate(String::new, |_, _, text| text.push('x'))
            .named("w");
    };
    let tumbling = TimeWindows::tumbling(ms(10), ms(0));
    for (edited, expected) in [
        (topology(text), "(values: was i64, is now string)"),
        (
            topology(|_, events| drop(events.group_by(|_, value| *value).count().named("w"))),
            "(input: was in place, is now repartitioned; keys: was string, is now i64)",
        ),
        (
            topology(|builder, _| drop(counts(&builder.stream("other")).named("w"))),
            "(no longer fed by `in`)",
        ),
        (windows(tumbling), "operator: was aggregate, is now windows"),
    ] {
        let message = refusal(&runtime, &edited);
        assert!(message.contains(expected), "{message}");
    }

    let runtime = after(&windows(tumbling));
    for (edited, expected) in [
        (
            TimeWindows::tumbling(ms(20), ms(0)),
            "window size: was 10 ms, is now 20 ms",
        ),
        (
            TimeWindows::hopping(ms(10), ms(5), ms(0)),
            "(alignment: was every 10 ms, is now every 5 ms)",
        ),
        (
            TimeWindows::tumbling(ms(10), ms(1)),
            "grace: was 0 ms, is now 1 ms",
        ),
        (
            tumbling.retention(ms(99)),
            "is now windows kept 99 ms from their start",
        ),
    ] {
        let message = refusal(&runtime, &windows(edited));
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn the_stores_of_joins_are_guarded_and_go_together() {
    let within = |difference_ms| {
        topology(|builder, events| {
            let windows = JoinWindows::new(ms(10), ms(0)).before(ms(difference_ms));
            events
                .join(
                    &builder.stream::<String, i64>("other"),
                    windows,
                    |_, _, _| 0_i64,
                )
                .to("out");
        })
    };
    let message = refusal(&after(&within(10)), &within(5));
    assert!(
        message.contains("before: was 10 ms, is now 5 ms"),
        "{message}"
    );

    let tables = |is_joined| {
        let builder = Builder::new();
        let (left, right) = (
            builder.table::<String, i64>("in"),
            builder.table::<String, i64>("other"),
        );
        if is_joined {
            left.join_foreign(&right, |key, _| Some(key.clone()), |_, _, _| 0_i64)
                .named("fk");
        }
        left.stored();
        right.stored();
        builder.build().unwrap()
    };
    let runtime = after(&tables(true));
    let message = refusal(&runtime, &tables(false));
    assert!(message.contains(r#"`fk-left` would be abandoned: if its operator is still there, give it `.named("fk")`"#), "{message}");
    runtime.discard_store("app", "fk-left").unwrap();
    run(&runtime, &tables(false)).unwrap().close().unwrap();
    assert!(
        !runtime
            .log()
            .topic_names()
            .unwrap()
            .iter()
            .any(|name| name.contains("fk"))
    );
}

#[test]
fn discarding_one_store_leaves_the_others() {
    let runtime = after(&topology(|_, events| {
        counts(&events);
        let windows = events
            .group_by_key()
            .windowed_by(TimeWindows::tumbling(ms(10), ms(0)));
        windows.emit_final().count().named("w");
    }));
    let unknown = runtime.discard_store("app", "x").unwrap_err().to_string();
    assert_eq!(
        unknown,
        r#"`app` has no store `x`; it has ["in-aggregate", "w", "w-closing"]"#
    );
    runtime.discard_store("app", "w").unwrap();
    let (kept, warnings) = count_after_one_more(&runtime, |_, events| {
        counts(&events).named("w");
        counts(&events)
    });
    let (store, topic) = ("w".to_owned(), "in".to_owned());
    assert_eq!(
        (kept, warnings),
        (2, vec![Warning::StoreStartsLate { store, topic }])
    );
    let reused = count_after_one_more(&runtime, |_, events| {
        counts(&events);
        counts(&events).named("w")
    });
    assert_eq!(reused, (2, vec![]));
}

#[test]
fn a_new_application_that_starts_at_the_end_has_missed_nothing() {
    let runtime = runtime();
    produce(&runtime, "in", &["a"]);
    let counting = topology(|_, events| drop(counts(&events)));
    let settings = Settings::new("app").start_at(StartAt::Latest);
    let application = runtime.start(&counting, settings).unwrap();
    assert_eq!(application.close().unwrap().warnings, []);
}

#[test]
fn a_repartition_topic_may_go_once_it_has_been_read() {
    let (shuffled, direct) = (
        topology(|_, events| events.repartition(None).to("out")),
        topology(|_, events| events.to("out")),
    );
    let (runtime, topic) = (after(&shuffled), "app-in-shuffle-repartition");
    produce(&runtime, topic, &["unread"]);
    let message = refusal(&runtime, &direct);
    assert!(
        message.contains("`in-shuffle-repartition` would be abandoned: run the earlier"),
        "{message}"
    );
    run(&runtime, &shuffled).unwrap().close().unwrap();
    run(&runtime, &direct).unwrap().close().unwrap();
    assert_eq!(runtime.log().topic(topic).unwrap(), None);
}

fn regrouped(is_in_parts: bool) -> Topology {
    topology(|_, events| {
        let groups = events.group_by(|key, _| key.clone());
        match is_in_parts {
            true => groups.aggregate_in_parts(|| 0_i64, |_, _, _| (), |_, _, _| ()),
            false => groups.aggregate(|| 0, |_, _, _| ()),
        };
    })
}

#[test]
fn a_repartition_topic_keeps_its_form_while_the_earlier_version_runs() {
    let (log, options) = (Arc::new(MemoryLog::new()), RuntimeOptions::default());
    log.create_topic("in", &TopicSpec::new(2)).unwrap();
    let directories = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let [old, new] = (directories.each_ref())
        .map(|directory| Runtime::on(log.clone(), directory.path(), &options).unwrap());
    let running = run(&old, &regrouped(false)).unwrap();
    let message = refusal(&new, &regrouped(true));
    assert!(message.contains("stop every instance"), "{message}");
    running.close().unwrap();
    run(&new, &regrouped(true)).unwrap().close().unwrap();
}

#[test]
fn unread_parts_are_not_taken_for_those_of_another_type_or_window() {
    fn summing<A: Data + Default>(size: i64) -> Topology {
        topology(|_, events| {
            let groups = events.group_by(|key, _| key.clone());
            let windowed = groups.windowed_by(TimeWindows::tumbling(ms(size), ms(0)));
            (windowed.aggregate_in_parts(A::default, |_, _, _| (), |_, _, _| ())).named("sums");
        })
    }
    let runtime = after(&summing::<i64>(60));
    runtime.discard_store("app", "sums").unwrap();
    produce(&runtime, "app-sums-repartition", &["unread"]);
    for (edited, fact) in [
        (summing::<f64>(60), "aggregates: was"),
        (summing::<i64>(6), "windows: was"),
    ] {
        let message = refusal(&runtime, &edited);
        assert!(message.contains(fact), "{message}");
    }
}

#[test]
fn records_in_a_repartition_topic_are_not_mistaken_for_parts() {
    let [whole, in_parts] = [false, true].map(regrouped);
    let runtime = after(&whole);
    produce(&runtime, "app-in-aggregate-repartition", &["unread"]);
    let message = refusal(&runtime, &in_parts);
    assert!(message.contains("was whole, is now in parts"), "{message}");
    run(&runtime, &whole).unwrap().close().unwrap();
    run(&runtime, &in_parts).unwrap().close().unwrap();
}

#[test]
fn only_a_change_of_shape_is_recorded_and_deleting_leaves_nothing() {
    let runtime = after(&topology(|_, events| events.to("out")));
    assert_eq!(runtime.log().topic_names().unwrap(), ["in", "other", "out"]);
    let counting = topology(|_, events| drop(counts(&events)));
    for _ in 0..2 {
        run(&runtime, &counting).unwrap().close().unwrap();
    }
    let record = TopicPartition::new("_millbeck-topology-app", 0);
    assert_eq!(runtime.log().offsets(&record).unwrap(), 0..1);

    let mut producer = Producer::new(runtime.log(), "newer").unwrap();
    let newer = Record::new((), r#"{"version":2,"parts":[]}"#.to_owned(), 0);
    producer.send(&Topic::new(&record.topic), &newer).unwrap();
    producer.commit().unwrap();
    assert!(refusal(&runtime, &counting).contains("written by a newer release"));

    runtime.delete_application("app").unwrap();
    assert_eq!(runtime.log().topic_names().unwrap(), ["in", "other", "out"]);
}

fn joined(name: &str) -> Topology {
    topology(|builder, events| {
        let prices = builder.table::<String, i64>("other").named(name);
        events
            .repartition(Some(3))
            .join_table(&prices, |_, _, _| 0_i64)
            .to("out");
    })
}

#[test]
fn unequal_counts_are_refused_by_topic_whatever_the_operators_are_called() {
    let message = refusal(&runtime(), &joined("prices"));
    assert!(
        message.contains("`other` has 2 and the topic `in-shuffle-repartition` has 3"),
        "{message}"
    );
    assert!(message.contains("call `repartition(Some(2))`"), "{message}");
}

#[test]
fn a_description_shows_every_edge_and_keeps_names_as_text() {
    let description = joined("a\"]\n<b>").describe();
    assert_eq!(
        description.to_string(),
        r#"sub-topology 0
  0: source, reads "in"
  3: sink, from 0, writes "in-shuffle-repartition"
sub-topology 1
  1: source, reads "other"
  2: table "a\"]\n<b>", from 1
    store "a\"]\n<b>" (input: in place; keys: string; layout: key-value; values: i64)
  4: source, reads "in-shuffle-repartition"
  5: shuffle, from 4
  6: join, from 5, looks up 2
  7: sink, from 6, writes "out"
"#
    );
    let diagram = description.mermaid();
    for line in [
        r#"    n2 --- s2x0[("store a#34;#93;#10;#60;b#62;")]"#,
        r#"  t2["topic in-shuffle-repartition"]"#,
        "  n3 --> t2",
        "  t2 --> n4",
        "  n2 -.-> n6",
    ] {
        assert!(
            diagram.lines().any(|other| other == line),
            "{line} in {diagram}"
        );
    }
    assert!(!diagram.contains("<b>"));
}
