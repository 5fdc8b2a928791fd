//! Whole public data sets, in the folder that `MILLBECK_DATA` names: `wikipedia-edits.jsonl.gz`,
//! and `nycflights13/` with `flights.csv.gz` and `airlines.csv`.

use crate::kills::{survives_kills, total};
use crate::support::Folder;

const EDITS: u64 = 39_244;

fn data(name: &str) -> String {
    let folder = std::env::var("MILLBECK_DATA").expect("MILLBECK_DATA names the data's folder");
    let path = std::path::Path::new(&folder)
        .join(name)
        .canonicalize()
        .unwrap();
    path.to_str().unwrap().replace('\'', "''")
}

#[test]
#[ignore = "needs MILLBECK_DATA"]
fn every_flight_is_counted_joined_and_windowed() {
    let (flights, airlines) = (
        data("nycflights13/flights.csv.gz"),
        data("nycflights13/airlines.csv"),
    );
    let sql = format!(
        "CREATE TABLE airlines FROM '{airlines}' WITH (KEY='carrier');
         CREATE STREAM flights FROM '{flights}' WITH (TIMESTAMP='time_hour', SORT='time_hour');
         CREATE TABLE origins AS SELECT origin, COUNT(*) AS n, SUM(distance) AS miles FROM flights GROUP BY origin;
         CREATE TABLE named AS SELECT a.name, COUNT(*) AS n
           FROM flights f JOIN airlines a ON f.carrier = a.carrier GROUP BY a.name;
         CREATE TABLE daily AS SELECT origin, COUNT(*) AS n FROM flights
           WINDOW TUMBLING (SIZE 1 DAY, GRACE PERIOD 0 SECONDS) GROUP BY origin;
         SELECT origin, n FROM origins;
         SELECT 'miles' AS what, miles FROM origins;
         SELECT 'named' AS what, n FROM named;
         SELECT 'days' AS what, n FROM daily;"
    );
    let lines = Folder::new().sql(&sql).sorted_lines();
    assert_eq!(
        ["EWR", "JFK", "LGA", "miles", "named", "days"].map(|what| total(&lines, what)),
        [120_835, 111_279, 104_662, 350_217_607, 336_776, 336_776]
    );
}

fn edits_by_minute(partitions: u32) -> Folder {
    let minutes = "WINDOW TUMBLING (SIZE 1 MINUTE, GRACE PERIOD 0 SECONDS) GROUP BY channel";
    // The first pair of queries runs during the load, and the second works through a backlog.
    let script = format!(
        "CREATE STREAM edits (time TIMESTAMP, channel STRING, page STRING) WITH (TIMESTAMP='time', PARTITIONS={partitions});
         CREATE STREAM pages AS SELECT * FROM edits PARTITION BY page;
         CREATE TABLE a AS SELECT channel, COUNT(*) AS n FROM edits {minutes};
         CREATE TABLE b AS SELECT channel, COUNT(*) AS n FROM pages {minutes};
         COPY edits FROM '{}';
         CREATE STREAM channels AS SELECT * FROM edits PARTITION BY channel;
         CREATE TABLE c AS SELECT channel, COUNT(*) AS n FROM edits {minutes};
         CREATE TABLE d AS SELECT channel, COUNT(*) AS n FROM channels {minutes};
         SELECT 'a' AS what, * FROM a; SELECT 'b' AS what, * FROM b;
         SELECT 'c' AS what, * FROM c; SELECT 'd' AS what, * FROM d;",
        data("wikipedia-edits.jsonl.gz")
    );
    Folder::with(&[("script.sql", &script)])
}

#[track_caller]
fn assert_all_counted(lines: &[String]) {
    assert_eq!(
        ["a", "b", "c", "d"].map(|what| total(lines, what)),
        [EDITS; 4]
    );
}

#[test]
#[ignore = "needs MILLBECK_DATA"]
fn no_edit_is_late_for_any_partitions_or_threads() {
    for partitions in [1, 4, 16] {
        for threads in ["1", "4"] {
            let ran = edits_by_minute(partitions).run(&[
                "script.sql",
                "--format",
                "csv",
                "--threads",
                threads,
            ]);
            assert_all_counted(&ran.never_says("late").sorted_lines());
        }
    }
}

#[test]
#[ignore = "needs MILLBECK_DATA"]
fn no_edit_is_lost_or_repeated_after_kills() {
    assert_all_counted(&survives_kills(&edits_by_minute(4), 0..1));
}
