//! `--follow`, pipes that stay open, and signals.

use crate::support::Folder;

const DECLARE: &str = "CREATE STREAM s (k STRING, n INT);";
const COPY: &str = "COPY s FROM '-';";
const SUM: &str = "SELECT k, SUM(n) AS total FROM s GROUP BY k EMIT CHANGES;";

#[test]
fn rows_are_printed_as_they_arrive_in_either_order_of_statements() {
    for (sql, signal) in [
        ([DECLARE, COPY, SUM].concat(), "INT"),
        ([DECLARE, SUM, COPY].concat(), "TERM"),
        (["CREATE STREAM s FROM '-';", SUM].concat(), "INT"),
    ] {
        let folder = Folder::new();
        let mut live = folder.start(&["--follow", "--format", "json", "-e", &sql]);
        for total in 1..=3 {
            live.send("{\"k\":\"a\",\"n\":1}\n");
            assert_eq!(
                live.next_line(),
                format!("{{\"K\":\"a\",\"TOTAL\":{total}}}")
            );
        }
        assert!(folder.has_temporary_data());
        live.signal(signal)
            .prints("")
            .says("SELECT on line 1 3 3 0");
        assert!(!folder.has_temporary_data());
    }
}

#[test]
fn a_pull_query_waits_for_the_end_of_an_earlier_pipe() {
    let folder = Folder::new();
    let mut live = folder.start(&[
        "--follow",
        "-e",
        &[DECLARE, SUM, COPY, "SELECT n FROM s;"].concat(),
    ]);
    live.send("k,n\na,7\n");
    let table = [(); 3].map(|()| live.next_line());
    assert_eq!(table[2], " a          │          7");
    live.close_input();
    assert_eq!(
        [(); 5].map(|()| live.next_line()),
        ["", " N", "───", " 7", "(1 row)"]
    );
    live.signal("INT").prints("(1 row)\n");
}

#[test]
fn an_interrupted_script_fails_unless_it_was_following() {
    let folder = Folder::new();
    let mut live = folder.start(&["-e", "CREATE STREAM s FROM '-'; SELECT * FROM s;"]);
    live.send("{\"n\":1}\n");
    live.wait_until_it_says("CREATE STREAM");
    assert_eq!(live.signal("INT").exits(130).says("interrupted").out, "");
    assert!(!folder.has_temporary_data());
}

#[test]
fn a_killed_push_query_is_cleared_away_at_the_next_start() {
    let folder = Folder::new();
    let sql = [DECLARE, SUM, COPY].concat();
    let mut live = folder.follow_kept(&sql);
    live.send("k,n\na,7\n");
    live.next_line();
    drop(live);
    assert!(folder.topics().len() > 2);
    folder.kept("SELECT n FROM s;").prints("N\n7\n");
    assert_eq!(
        folder.topics(),
        ["S", "_millbeck-catalog", "_millbeck-processing-log"]
    );
}

#[test]
fn a_window_keeps_the_retention_that_it_began_with() {
    let folder = Folder::new();
    let sql = "CREATE STREAM s (k STRING, t BIGINT) WITH (TIMESTAMP='t');
               CREATE TABLE w AS SELECT k, COUNT(*) AS n FROM s WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY k;
               INSERT INTO s VALUES ('a', 0);";
    let select = "SELECT WINDOWSTART FROM w;";
    let live = folder.follow_kept(&[sql, select].concat());
    assert_eq!(live.next_line(), "{\"WINDOWSTART\":0}");
    live.signal("INT").exits(0);
    folder
        .kept(&[sql, "INSERT INTO s VALUES ('a', 900000000000);", select].concat())
        .prints("WINDOWSTART\n900000000000\n")
        .says("its windows still expire");
}

#[test]
fn rows_skipped_in_a_pipe_that_never_ends_are_reported() {
    let folder = Folder::new();
    let sql = [DECLARE, SUM, "COPY s FROM '-' WITH (ON_ERROR='skip');"].concat();
    let mut live = folder.start(&["--follow", "--format", "json", "-e", &sql]);
    live.send("k,n\na,seven\na,7\n");
    live.next_line();
    live.signal("INT").exits(0).says("skipped 1 bad row");
}
