//! Closing windows without later rows.

use crate::support::Folder;

const PEAKS: &str = "
    CREATE STREAM readings (gauge STRING KEY, level INT) WITH (PARTITIONS=2);
    CREATE TABLE peaks AS
      SELECT gauge, MAX(level) AS peak FROM readings WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY gauge EMIT FINAL;";
const INSERT: &str = "INSERT INTO readings (ROWTIME, gauge, level) VALUES";
const PULL: &str = "SELECT peak FROM peaks;";

#[test]
fn the_manuals_example_prints_what_it_shows() {
    let manual = include_str!("../../../../docs/sql-time.md");
    let (_, example) = manual
        .split_once("--close-windows --format csv -e \"")
        .unwrap();
    let (sql, rest) = example.split_once("\"\n").unwrap();
    let (shown, _) = rest.split_once("```").unwrap();
    let ran = Folder::new().run(&["--close-windows", "--format", "csv", "-e", sql]);
    ran.prints(shown)
        .never_says("still open")
        .never_says("for good");
}

#[test]
fn windows_close_after_the_last_insert_and_for_good() {
    let folder = Folder::new();
    let close = |sql: &str| {
        folder.run(&[
            "--close-windows",
            "--format",
            "csv",
            "--data-dir",
            "data",
            "-e",
            sql,
        ])
    };
    close(&format!(
        "{PEAKS} {INSERT} (100, 'weir', 4); {INSERT} (200, 'weir', 5); {PULL}"
    ))
    .prints("PEAK\n5\n")
    .says("--close-windows is for good");
    folder
        .kept(&format!(
            "{INSERT} (300, 'weir', 9), (1000, 'weir', 7); {PULL}"
        ))
        .prints("PEAK\n5\n")
        .says("dropped 1 late record")
        .says("still open; --close-windows closes them");
    close(PULL).prints("PEAK\n5\n7\n");
    folder
        .run(&["--close-windows", "--follow", "-e", PULL])
        .exits(2);
}

#[cfg(unix)]
#[test]
fn a_quiet_stream_gives_its_last_window() {
    let sql = format!(
        "SET 'millbeck.idle.timeout.ms'='100'; {PEAKS} {INSERT} (900, 'weir', 4); SELECT peak FROM peaks EMIT CHANGES;"
    );
    let folder = Folder::new();
    let live = folder.start(&["--follow", "--format", "csv", "-e", &sql]);
    assert_eq!([live.next_line(), live.next_line()], ["PEAK", "4"]);
    live.signal("INT").exits(0);
}
