//! `millbeck` alone, with its input from a pipe.

use crate::support::Folder;

const ONE_ROW: &str = "CREATE STREAM s (n INT, t STRING);\nINSERT INTO s VALUES (1, 'a;b');\n";

#[test]
fn the_guides_session_gives_what_it_shows() {
    let guide = include_str!("../../../../docs/shell.md");
    let session = guide.split("```text\n").nth(1).unwrap();
    let (mut input, mut shown) = (String::new(), String::new());
    for line in session.split("```").next().unwrap().lines() {
        match line.strip_prefix("millbeck> ") {
            Some(typed) => input.extend([typed, "\n"]),
            None => shown.extend([line, "\n"]),
        }
    }
    Folder::new().millbeck(&[], &input).prints(&shown);
}

#[test]
fn runs_each_statement_as_it_arrives() {
    let folder = Folder::new();
    let mut shell = folder.start_millbeck(&["--output", "JSON"]);
    shell.send(&format!("{ONE_ROW}SELECT t\nFROM s;\n"));
    assert_eq!(shell.next_line(), r#"{"T":"a;b"}"#);
    shell.send("output csv\nSELECT n FROM s;\n");
    assert_eq!([shell.next_line(), shell.next_line()], ["N", "1"]);
    #[cfg(unix)]
    {
        shell.signal("INT").exits(130);
        assert!(!folder.has_temporary_data());
    }
}

#[test]
fn piped_input_stops_at_the_first_failure_and_at_exit() {
    let folder = Folder::new();
    let run = |line| folder.millbeck(&[], &format!("{ONE_ROW}{line}\nSELECT n FROM s;"));
    run("SELECT nope FROM s;").fails().says("NOPE");
    run("output xml").fails().says("TABULAR, JSON or CSV");
    run("server").fails().says("has no server");
    run("EXIT;").prints("");
}

#[test]
fn a_data_directory_outlives_the_shell_and_a_script_runs_each_time() {
    let folder = Folder::with(&[
        ("sql/load.sql", "COPY s FROM 'rows.csv';"),
        ("sql/rows.csv", "n,t\n2,x\n"),
    ]);
    let shell = |input: &str| folder.millbeck(&["--data-dir", "data", "--output", "csv"], input);
    shell(&format!("{ONE_ROW}run script sql/load.sql")).prints("");
    shell("RUN SCRIPT 'sql/load.sql';\nSELECT n FROM s").prints("N\n1\n2\n2\n");
}

#[test]
fn columns_can_be_given_a_width() {
    let input = format!(
        "{ONE_ROW}set cli column-width 2\nSELECT t, n FROM s;\nset cli wrap off\nSELECT t FROM s;"
    );
    let ran = Folder::new().millbeck(&[], &input).exits(0);
    assert!(ran.out.contains(" a; │  1\n b  │   \n"), "{}", ran.out);
    assert!(ran.out.contains(" a…\n"), "{}", ran.out);
}

#[test]
fn the_spool_has_the_session_and_no_secret() {
    let folder = Folder::new();
    let input = format!(
        "{ONE_ROW}spool log.txt\nDEFINE password = 'hunter22';\nSELECT t FROM s;\n\
         SET 'ssl.key.password' = 'hunter22' oops;"
    );
    let ran = folder.millbeck(&["--output", "csv"], &input);
    ran.exits(1).never_says("hunter22");
    let spool = folder.read("log.txt");
    assert!(spool.contains("SELECT t FROM s;\nT\n\"a;b\"\n"), "{spool}");
    assert!(
        spool.contains("error") && !spool.contains("hunter22"),
        "{spool}"
    );
}

#[test]
fn says_once_what_a_query_has_lost() {
    let input = format!(
        "{ONE_ROW}CREATE STREAM q AS SELECT CAST(t AS INT) AS i FROM s;\nSHOW TYPES;\nSHOW TYPES;"
    );
    let ran = Folder::new().millbeck(&[], &input).exits(0);
    assert_eq!(
        ran.err.matches("expression error").count(),
        1,
        "{}",
        ran.err
    );
}
