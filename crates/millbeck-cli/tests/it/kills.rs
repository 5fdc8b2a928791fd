//! `kill -9` at any moment, any number of times, changes no answer.

use std::fmt::Write;
use std::time::{Duration, Instant};

use crate::support::Folder;

const EVENTS: u64 = 24_000;
const USERS: u64 = 6000;

const SCRIPT: &str = "
    CREATE TABLE shops FROM 'shops.csv' WITH (KEY='shop', PARTITIONS=3);
    INSERT INTO shops VALUES ('s9', 'west');
    CREATE STREAM events (t BIGINT, shop STRING, name STRING, n BIGINT) WITH (TIMESTAMP='t', PARTITIONS=4);
    CREATE STREAM by_shop WITH (PARTITIONS=3) AS SELECT t, shop, n FROM events PARTITION BY shop;
    CREATE TABLE per_minute AS SELECT shop, COUNT(*) AS n FROM by_shop
      WINDOW TUMBLING (SIZE 1 MINUTE, GRACE PERIOD 0 SECONDS) GROUP BY shop;
    CREATE TABLE users AS SELECT name, SUM(n) AS total FROM events GROUP BY name;
    CREATE STREAM doomed AS SELECT * FROM events;
    DROP STREAM doomed DELETE TOPIC;
    COPY events FROM 'events.csv';
    CREATE TABLE closed AS SELECT shop, SUM(n) AS total FROM events
      WINDOW TUMBLING (SIZE 5 MINUTES, GRACE PERIOD 0 SECONDS) GROUP BY shop EMIT FINAL;
    CREATE TABLE visits AS SELECT shop, COUNT(*) AS n FROM by_shop
      WINDOW SESSION (4 SECONDS, GRACE PERIOD 0 SECONDS) GROUP BY shop;
    CREATE TABLE regions AS SELECT s.region, COUNT(*) AS n
      FROM by_shop e JOIN shops s ON e.shop = s.shop GROUP BY s.region;
    CREATE STREAM notes (note STRING, t BIGINT) WITH (PARTITIONS=2);
    INSERT INTO notes VALUES ('a', 1); INSERT INTO notes VALUES ('a', 1); INSERT INTO notes VALUES ('b', 2);
    CREATE TABLE tills (id INT PRIMARY KEY, cash INT) WITH (PARTITIONS=3);
    CREATE TABLE takings AS SELECT SUM(cash) AS cash FROM tills;
    INSERT INTO tills VALUES (1, 1), (2, 2), (3, 4); DELETE FROM tills WHERE id IN (1, 2); INSERT INTO tills VALUES (2, 8);
    CREATE STREAM emitted (shop STRING KEY, total BIGINT)
      WITH (KAFKA_TOPIC='CLOSED', WINDOW_TYPE='TUMBLING', WINDOW_SIZE='5 MINUTES');
    SELECT 'minute' AS what, * FROM per_minute;
    SELECT 'user' AS what, * FROM users;
    SELECT 'closed' AS what, * FROM emitted;
    SELECT 'visit' AS what, * FROM visits;
    SELECT 'region' AS what, * FROM regions;
    SELECT 'place' AS what, ROWPARTITION AS p, ROWOFFSET AS o, t FROM events WHERE n = 0;
    SELECT 'cash' AS what, cash FROM takings;
    SELECT 'cash' AS what, SUM(cash) FROM tills;
    SELECT 'note' AS what, ROWPARTITION AS p, note FROM notes EMIT CHANGES;";

fn folder() -> Folder {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut events, mut time_ms) = ("t,shop,name,n\n".to_owned(), 1_400_000_000_000_u64);
    for _ in 0..EVENTS {
        time_ms += random.u64(0..400);
        // Long names, so that the load takes several commits and the store outgrows its memory.
        let (shop, user) = (random.u8(0..10), random.u64(0..USERS));
        writeln!(
            events,
            "{time_ms},s{shop},u{user:0>300},{}",
            random.u8(0..100)
        )
        .unwrap();
    }
    let shops: String = (0..9)
        .map(|shop| format!("s{shop},{}\n", ["north", "south"][shop % 2]))
        .collect();
    Folder::with(&[
        ("script.sql", SCRIPT),
        ("events.csv", &events),
        ("shops.csv", &format!("shop,region\n{shops}")),
    ])
}

/// The sum of the last column in the lines of one result.
pub(crate) fn total(lines: &[String], what: &str) -> u64 {
    let lines = lines
        .iter()
        .filter(|line| line.split(',').next() == Some(what));
    lines
        .map(|line| line.rsplit(',').next().unwrap().parse::<u64>().unwrap())
        .sum()
}

/// Kills a script's runs at seeded moments, and gives the answers that they and a whole run share.
pub(crate) fn survives_kills(folder: &Folder, seeds: std::ops::Range<u64>) -> Vec<String> {
    let flags = [
        "script.sql",
        "--format",
        "csv",
        "--data-dir",
        "data",
        "--memory",
        "4MiB",
    ];
    let began = Instant::now();
    let expected = folder.run(&flags).never_says("late").sorted_lines();
    let whole_run = began.elapsed();
    let delete = |name| std::fs::remove_dir_all(folder.path(name));
    for seed in seeds {
        delete("data").unwrap();
        let mut random = fastrand::Rng::with_seed(seed);
        for kill in 0..24 {
            let threads = random.u8(1..=4).to_string();
            let live = folder.start(&[&flags[..], &["--threads", &threads]].concat());
            // The first moments fall among the first statements, which are soon over.
            let longest = if kill < 8 {
                Duration::from_millis(15) * (kill + 1)
            } else {
                whole_run / 5
            };
            std::thread::sleep(longest.mul_f64(random.f64()));
            drop(live);
            if random.u8(0..6) == 0 && folder.path("data/state").exists() {
                delete("data/state").unwrap();
            }
        }
        for has_stores in [true, false] {
            if !has_stores {
                delete("data/state").unwrap();
            }
            let lines = folder.run(&flags).never_says("late").sorted_lines();
            let difference = lines
                .iter()
                .zip(&expected)
                .find(|(line, expected)| line != expected);
            assert_eq!(
                (difference, lines.len()),
                (None, expected.len()),
                "seed {seed}, stores: {has_stores}"
            );
        }
    }
    expected
}

#[test]
fn killed_runs_give_the_answers_of_an_undisturbed_one() {
    let lines = survives_kills(&folder(), 0..2);
    for what in ["minute", "visit", "region"] {
        assert_eq!(total(&lines, what), EVENTS, "{what}");
    }
    assert_eq!(total(&lines, "cash"), 2 * (4 + 8));
    let (closed, all) = (total(&lines, "closed"), total(&lines, "user"));
    assert!(closed > all * 9 / 10 && closed < all, "{closed} of {all}");
    assert_eq!(
        lines
            .iter()
            .filter(|line| line.starts_with("note,"))
            .count(),
        3
    );
}

#[test]
#[ignore = "slow"]
fn many_more_killed_runs_do_too() {
    survives_kills(&folder(), 2..10);
}
