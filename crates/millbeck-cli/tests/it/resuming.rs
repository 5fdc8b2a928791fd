//! Running again on a data directory.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use millbeck_sql::{Engine, EngineOptions, Listener, LoadProgress, Outcome, Script};

use crate::support::{Folder, wide_rows};

const SET_UP: &str = "CREATE STREAM s FROM 'a.csv';
    CREATE TABLE totals AS SELECT k, SUM(n) AS total FROM s GROUP BY k;
    INSERT INTO s VALUES ('a', 10);";
const FILE: (&str, &str) = ("a.csv", "k,n\na,1\na,2\n");
const SELECT: &str = "SELECT total FROM totals;";
const COUNT_WIDE: &str = "CREATE STREAM s (id INT, padding STRING) WITH (PARTITIONS=3);
    CREATE TABLE totals AS SELECT 1 AS k, COUNT(*) AS n, SUM(id) AS total FROM s GROUP BY 1;
    COPY s FROM 'wide.csv';
    SELECT n, total FROM totals;";

#[test]
fn what_was_applied_is_not_applied_twice() {
    let folder = Folder::with(&[FILE]);
    folder
        .kept(&format!("{SET_UP} {SELECT}"))
        .prints("TOTAL\n13\n");
    folder.write("a.csv", "k,n\na,100\n");
    folder
        .kept(&format!("{SET_UP} {SELECT}"))
        .prints("TOTAL\n13\n")
        .says("a.csv, which has changed since");
    std::fs::remove_file(folder.path("a.csv")).unwrap();
    let respelt = SET_UP.replace("CREATE TABLE totals", "-- Sums.\ncreate  table TOTALS");
    let longer = format!("{respelt} {SELECT} INSERT INTO s VALUES ('a', 10); {SELECT}");
    folder
        .kept(&longer)
        .prints("TOTAL\n13\nTOTAL\n23\n")
        .says("3 statements already applied");
    folder
        .kept(&longer)
        .prints("TOTAL\n23\nTOTAL\n23\n")
        .never_says("warning");
    folder
        .kept(SET_UP)
        .exits(0)
        .says("no longer has a statement");
}

#[test]
fn a_changed_statement_stops_the_script_before_anything_runs() {
    let folder = Folder::with(&[FILE, ("script.sql", SET_UP)]);
    folder.run(&["script.sql", "--data-dir", "data"]).exits(0);
    folder
        .kept(&format!("{SELECT} {}", SET_UP.replace("SUM", "MAX")))
        .fails()
        .says("has changed")
        .says("SUM(N)")
        .says("MAX(N)");
    folder
        .kept(&SET_UP.replace("a.csv", "b.csv"))
        .fails()
        .says("has changed");
    // Only its path says which script this is.
    folder.write("script.sql", "INSERT INTO s VALUES ('a', 10);");
    folder
        .run(&["script.sql", "--data-dir", "data"])
        .fails()
        .says("has changed");
    folder.kept(SELECT).prints("TOTAL\n13\n");
}

#[test]
fn other_scripts_run_on_top_and_resume_by_themselves() {
    let folder = Folder::with(&[FILE]);
    folder.kept(SET_UP).exits(0);
    for _ in 0..2 {
        folder
            .kept(&format!("INSERT INTO s VALUES ('a', 100); {SELECT}"))
            .prints("TOTAL\n113\n");
        folder
            .kept(&format!("{SET_UP} {SELECT}"))
            .prints("TOTAL\n113\n");
    }
}

#[test]
fn a_query_keeps_the_settings_that_it_was_applied_with() {
    let folder = Folder::with(&[FILE]);
    let run = |prefix, sql: &str| {
        folder.run(&[
            "--data-dir",
            "data",
            "--format",
            "csv",
            "--set",
            prefix,
            "-e",
            sql,
        ])
    };
    run("ksql.output.topic.name.prefix=old_", SET_UP).exits(0);
    run(
        "ksql.output.topic.name.prefix=new_",
        &format!("{SET_UP} INSERT INTO s VALUES ('a', 1); {SELECT}"),
    )
    .prints("TOTAL\n14\n")
    .says("prefix was old_");
    assert!(
        !folder
            .topics()
            .iter()
            .any(|topic| topic.starts_with("new_"))
    );
}

#[test]
fn drops_and_transient_queries_leave_nothing() {
    let folder = Folder::with(&[FILE]);
    let sql = format!(
        "{SET_UP} {SELECT} SELECT k, COUNT(*) AS n FROM s WHERE n > 5 GROUP BY k EMIT CHANGES;
         DROP TABLE totals DELETE TOPIC; DROP STREAM s DELETE TOPIC;
         CREATE TABLE s (k STRING PRIMARY KEY, n INT); COPY s FROM 'a.csv'; SELECT * FROM s;"
    );
    folder.kept(&sql).prints("TOTAL\n13\nK,N\na,1\nK,N\na,2\n");
    assert_eq!(
        folder.topics(),
        ["S", "_millbeck-catalog", "_millbeck-processing-log"]
    );
    folder
        .kept(&sql)
        .prints("K,N\na,2\n")
        .says("a later statement has dropped TOTALS");
}

#[test]
fn a_load_that_stopped_at_a_bad_row_goes_on_once_that_is_settled() {
    let good = wide_rows(6000);
    let bad = good.replace("\n5990,", "\nfive,");
    let all = format!("N,TOTAL\n6000,{}\n", 5999 * 3000);
    let stopped = || {
        let folder = Folder::with(&[("wide.csv", &bad)]);
        folder
            .kept(COUNT_WIDE)
            .fails()
            .says("line 5992")
            .says("will then go on after");
        folder
    };

    let folder = stopped();
    folder.write("wide.csv", good.replace("\n7,", "\n8,"));
    folder.kept(COUNT_WIDE).fails().says("wide.csv has changed");
    folder
        .kept("SELECT k FROM totals;")
        .exits(0)
        .says("a load into S is unfinished");
    folder.write("wide.csv", &good);
    folder
        .kept(COUNT_WIDE)
        .prints(&all)
        .says("from an earlier run");
    folder.kept(COUNT_WIDE).prints(&all);

    let skipping = COUNT_WIDE.replace("'wide.csv'", "'wide.csv' WITH (ON_ERROR='skip')");
    let folder = stopped();
    for _ in 0..2 {
        folder
            .kept(&skipping)
            .prints(&format!("N,TOTAL\n5999,{}\n", 5999 * 3000 - 5990))
            .says("skipped 1 bad row");
    }
}

#[test]
fn a_load_that_failed_before_its_first_commit_can_be_changed_freely() {
    let folder = Folder::with(&[("a.csv", "id,n\n1,5\n,6\n")]);
    folder
        .kept("CREATE TABLE t FROM 'a.csv' WITH (KEY='id', PARTITIONS=2);")
        .fails();
    folder
        .kept("CREATE TABLE t FROM 'a.csv' WITH (KEY='n', PARTITIONS=1); SELECT * FROM t;")
        .prints("N,ID\n5,1\n6,\n");
}

/// Interrupts a load at its first report of progress, which comes before it can be complete.
struct Interrupter(Arc<AtomicBool>);

impl Listener for Interrupter {
    fn progress(&mut self, _: Option<LoadProgress<'_>>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
fn a_half_loaded_file_must_not_change() {
    // The reader's queue cannot hold so many rows, so the load takes more than one step.
    let rows = wide_rows(20_000);
    let folder = Folder::with(&[("wide.csv", &rows), ("script.sql", COUNT_WIDE)]);
    let mut options = EngineOptions::default();
    options.data_directory = Some(folder.path("data"));
    let outcome = Engine::open(&options).unwrap().run(
        &Script::read(&folder.path("script.sql")).unwrap(),
        &mut Interrupter(Arc::clone(&options.interrupt)),
    );
    assert_eq!(outcome, Ok(Outcome::Interrupted));

    folder.write("wide.csv", format!("{rows}20000,x\n"));
    folder
        .kept(COUNT_WIDE)
        .fails()
        .says("wide.csv has changed since its load began");
    folder.write("wide.csv", rows);
    folder
        .kept(COUNT_WIDE)
        .prints(&format!("N,TOTAL\n20000,{}\n", 19_999 * 10_000));
}

#[test]
fn standard_input_is_compared_or_appended() {
    let folder = Folder::new();
    let sql = "CREATE STREAM s (n INT, m INT); COPY s FROM '-'; SELECT n FROM s;";
    let pipe = |resume: &str, rows| {
        let setting = format!("millbeck.pipe.resume={resume}");
        folder.pipe(
            &[
                "--data-dir",
                "data",
                "--format",
                "csv",
                "--set",
                &setting,
                "-e",
                sql,
            ],
            &format!("n,m\n{rows}"),
        )
    };
    pipe("verify", "1,0\n2,0\nthree,0\n")
        .fails()
        .says("after the 2 rows");
    pipe("verify", "7,0\n8,0\n9,0\n")
        .fails()
        .says("standard input has changed")
        .says("resume=append");
    pipe("verify", "1,0\n")
        .fails()
        .says("standard input has changed");
    pipe("verify", "1,0\n2,0\n3,0\n").prints("N\n1\n2\n3\n");
    pipe("verify", "4,0\n")
        .prints("N\n1\n2\n3\n")
        .says("so it is not read");
    pipe("append", "4,0\n").prints("N\n1\n2\n3\n4\n");
}

#[test]
fn a_second_process_is_turned_away() {
    let folder = Folder::with(&[FILE]);
    let first = folder.start(&["--data-dir", "data", "--follow", "-e", SET_UP]);
    first.wait_until_it_says("loaded 2 rows");
    folder
        .kept("SELECT * FROM s;")
        .fails()
        .says("already in use");
}

#[test]
fn records_that_outlived_a_drop_are_warned_of() {
    let again = |drop| {
        Folder::with(&[FILE]).sql(&format!(
            "CREATE STREAM s FROM 'a.csv'; {drop}; CREATE STREAM s FROM 'a.csv'; SELECT n FROM s;"
        ))
    };
    again("DROP STREAM s")
        .prints("N\n1\n2\n1\n2\n")
        .says("the topic S already has records");
    again("DROP STREAM s DELETE TOPIC")
        .prints("N\n1\n2\n")
        .never_says("warning");
}
