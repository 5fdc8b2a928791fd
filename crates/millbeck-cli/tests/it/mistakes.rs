//! What is refused, and how.

use crate::support::Folder;

#[test]
fn a_mistake_shows_its_line_and_nothing_runs() {
    let script = "CREATE STREAM s (delay INT);\nCOPY s TO 'out.csv';\nSELECT delai FROM s;\n";
    let folder = Folder::with(&[("script.sql", script)]);
    folder
        .run(&["script.sql"])
        .fails()
        .says("script.sql:3:8")
        .says("3 | SELECT delai FROM s; | ^^^^^ did you mean DELAY?");
    assert!(!folder.path("out.csv").exists());
}

#[test]
fn check_lists_every_problem_once() {
    let script = "CREATE STREAM good FROM 'a.csv';
                  CREATE STREAM bad FROM 'a.cvs';
                  CREATE STREAM worse AS SELECT * FROM bad;
                  SELECT * FROM worse;
                  SELECT nam FROM good;
                  SELEC 1;
                  SET 'commit.intervl.ms'='1';
                  COPY good FROM 'a.csv' WITH (ON_ERROR='shrug');
                  COPY good TO 'nowhere/a.csv';
                  CREATE STREAM t (n INT) WITH (KAFKA_TOPIC='_millbeck-catalog');";
    let folder = Folder::with(&[("a.csv", "name\nAnn\n")]);
    folder
        .run(&["--check", "-e", script])
        .fails()
        .says("did you mean a.csv?")
        .says("did you mean NAME?")
        .says("did you mean SELECT?")
        .says("did you mean commit.interval.ms?")
        .says("ON_ERROR cannot be 'shrug'")
        .says("its folder does not exist")
        .says("Millbeck's own")
        .says("found 7 problems");
}

#[test]
fn check_writes_nothing_and_allows_for_files_that_the_script_writes() {
    let folder = Folder::with(&[("a.csv", "name\nAnn\n")]);
    let sql = "CREATE STREAM a FROM 'a.csv'; COPY a TO 'b.jsonl'; CREATE STREAM b FROM 'b.jsonl'; SELECT name FROM b;";
    folder
        .run(&["--check", "--data-dir", "data", "-e", sql])
        .prints("")
        .says("no problems");
    assert!(!folder.path("data").exists() && !folder.path("b.jsonl").exists());
    folder.sql(sql).prints("NAME\nAnn\n");
}

#[test]
fn bad_arguments_have_their_own_status() {
    let folder = Folder::new();
    folder.run(&[]).exits(2);
    folder
        .run(&["missing.sql"])
        .exits(2)
        .says("cannot read missing.sql");
    folder
        .run(&["-e", "", "--memory", "12"])
        .exits(2)
        .says("the least is");
    folder
        .run(&["-e", "", "--set", "auto.ofset.reset=latest"])
        .exits(2)
        .says("no setting auto.ofset.reset help: did you mean auto.offset.reset?");
    folder
        .run(&["-e", "", "--set", "auto.offset.reset=soon"])
        .exits(2)
        .says("earliest or latest");
    folder
        .run(&["-e", "", "--set", "topic.segment.ms=0"])
        .exits(2)
        .says("segment.ms");
}

#[test]
fn check_knows_the_data_directory_and_applies_nothing() {
    let folder = Folder::new();
    let check = |sql: &str| folder.run(&["--check", "--data-dir", "data", "-e", sql]);
    folder.kept("CREATE STREAM s (delay INT);").exits(0);
    check("INSERT INTO s VALUES (1); SELECT delay FROM s;")
        .prints("")
        .says("no problems");
    check("SELECT delai FROM s;")
        .fails()
        .says("did you mean DELAY?");
    check("CREATE STREAM s (delay BIGINT);")
        .fails()
        .says("has changed");
    folder.kept("SELECT * FROM s;").prints("DELAY\n");
}

#[test]
fn a_path_with_an_undefined_variable_says_so() {
    Folder::new()
        .sql("CREATE STREAM s FROM '${folder}/a.csv';")
        .fails()
        .says("a variable in this path has no value");
}
