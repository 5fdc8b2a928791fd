//! Scripts that work, their results, and the report.

use std::io::{BufRead, BufReader};

use crate::support::{Folder, wide_rows};

const VISITS: (&str, &str) = (
    "visits.csv",
    "t,page,n\n1000,home,1\n2000,shop,0\n61000,home,3\n3000,home,4\n62000,,5\n",
);
const LOAD: &str = "CREATE STREAM visits FROM 'visits.csv' WITH (TIMESTAMP='t', NULL='');";

#[test]
fn the_example_finds_the_blizzard() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/flights.sql");
    let folder = Folder::new();
    let ran = folder
        .run(&[script, "--format", "csv"])
        .exits(0)
        .never_says("warning");
    for line in [
        "JFK,Sat 9 Feb,283,187,18.1,186",
        "United Air Lines Inc.,1039,14,266",
        "Sun 10 Feb 13:00,Frontier Airlines Inc.,835,LGA,DEN,853",
    ] {
        assert!(
            ran.out.lines().any(|printed| printed == line),
            "{}",
            ran.out
        );
    }
    ran.says("DAILY 6,099");
    assert!(!folder.has_temporary_data());
}

#[test]
fn each_format_prints_only_results() {
    let sql = "CREATE STREAM s (name STRING, n INT);
               INSERT INTO s VALUES ('日本語', 5), ('a\x1b[2J\nb', 1200), (NULL, NULL);
               SELECT * FROM s;";
    let folder = Folder::new();
    folder.run(&["-e", sql]).prints(concat!(
        " NAME          │    N\n",
        "───────────────┼──────\n",
        " 日本語        │    5\n",
        " a\\u{1b}[2J\\nb │ 1200\n",
        " null          │ null\n",
        "(3 rows)\n"
    ));
    folder
        .sql(sql)
        .prints("NAME,N\n日本語,5\n\"a\x1b[2J\nb\",1200\n,\"\"\n");
    folder.run(&["--format", "json", "-e", sql]).prints(concat!(
        "{\"NAME\":\"日本語\",\"N\":5}\n",
        "{\"NAME\":\"a\\u001b[2J\\nb\",\"N\":1200}\n",
        "{\"NAME\":null,\"N\":null}\n"
    ));
}

#[test]
fn each_statement_settles_before_the_next() {
    let sql = "CREATE TABLE prices (item STRING PRIMARY KEY, price INT);
               CREATE STREAM sales (item STRING);
               CREATE STREAM priced AS SELECT s.item, p.price FROM sales s JOIN prices p ON s.item = p.item;
               INSERT INTO sales VALUES ('tea');
               INSERT INTO prices VALUES ('tea', 1);
               INSERT INTO sales VALUES ('tea');
               INSERT INTO prices VALUES ('tea', 2);
               INSERT INTO sales VALUES ('tea');
               SELECT price FROM priced;";
    Folder::new()
        .sql(sql)
        .prints("PRICE\n1\n2\n")
        .says("PRICED 5 2 1 no match");
}

#[test]
fn a_push_query_gives_every_update_and_ends_when_drained() {
    let folder = Folder::with(&[VISITS]);
    let count = format!("{LOAD} SELECT page, COUNT(*) AS n FROM visits GROUP BY page");
    folder
        .sql(&format!("{count} EMIT CHANGES"))
        .prints("PAGE,N\nhome,1\nshop,1\nhome,2\nhome,3\n")
        .says("5 4 1 null key");
    folder
        .sql(&format!("{count} EMIT CHANGES LIMIT 2"))
        .prints("PAGE,N\nhome,1\nshop,1\n");
    let cached = folder.sql(&format!(
        "SET 'cache.max.bytes.buffering'='1000000'; {count} EMIT CHANGES"
    ));
    assert_eq!(cached.sorted_lines(), ["PAGE,N", "home,3", "shop,1"]);
    let table = folder
        .run(&["-e", &format!("{count} HAVING COUNT(*) < 2 EMIT CHANGES")])
        .exits(0);
    assert!(table.out.contains(" home │ <deleted>\n"), "{}", table.out);
}

#[test]
fn the_report_names_each_loss_and_its_cure() {
    let folder = Folder::with(&[VISITS]);
    let minutes = "CREATE TABLE per_minute AS SELECT page, COUNT(*) AS n FROM visits
                   WINDOW TUMBLING (SIZE 1 MINUTE, GRACE PERIOD 0 SECONDS) GROUP BY page;
                   SELECT * FROM per_minute WHERE page = 'home';";
    let header = "PAGE,WINDOWSTART,WINDOWEND,N";
    folder
        .sql(&format!("{LOAD} {minutes}"))
        .prints(&format!("{header}\nhome,0,60000,1\nhome,60000,120000,1\n"))
        .says("PER_MINUTE 5 3 1 late, 1 null key")
        .says("load VISITS in time order WITH (SORT='T')");
    folder
        .sql(&format!(
            "{} {minutes}",
            LOAD.replace("NULL=", "SORT='T', NULL=")
        ))
        .prints(&format!("{header}\nhome,0,60000,2\nhome,60000,120000,1\n"))
        .never_says("late");
    folder
        .sql(&format!("{LOAD} SELECT 12 / n AS x FROM visits"))
        .says("1 expression error")
        .says("division by zero");
    let misread = format!("{LOAD} CREATE STREAM odd (page INT) WITH (KAFKA_TOPIC='VISITS');");
    for select in ["SELECT * FROM odd", "SELECT * FROM odd EMIT CHANGES"] {
        folder
            .sql(&format!("{misread} {select}"))
            .exits(0)
            .says("5 1 4 undecodable")
            .says("offset 0")
            .never_says("skipping a record");
    }
}

#[test]
fn a_window_with_no_retention_is_kept() {
    let sql = "CREATE STREAM s (k STRING, t BIGINT) WITH (TIMESTAMP='t');
               CREATE TABLE w AS SELECT k, COUNT(*) AS n FROM s WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY k;
               INSERT INTO s VALUES ('a', 0);
               INSERT INTO s VALUES ('a', 900000000000);
               SELECT WINDOWSTART FROM w;";
    Folder::new()
        .sql(sql)
        .prints("WINDOWSTART\n0\n900000000000\n");
}

#[test]
fn variables_and_settings_come_from_the_command_line() {
    let folder = Folder::with(&[VISITS]);
    let sql = "CREATE STREAM v FROM '${file}'; SELECT ROWPARTITION AS p FROM v WHERE n > ${least};
               SET 'auto.offset.reset'='earliest'; SELECT n FROM v WHERE n = 5 EMIT CHANGES;
               UNSET 'auto.offset.reset'; SELECT t FROM v EMIT CHANGES;";
    let mut arguments = vec![
        "--format",
        "csv",
        "--threads",
        "3",
        "--memory",
        "32MiB",
        "-e",
        sql,
    ];
    arguments.extend(["-d", "file=visits.csv", "-d", "least=2"]);
    arguments.extend(["--set", "millbeck.default.partitions=3"]);
    arguments.extend(["--set", "ksql.streams.auto.offset.reset=latest"]);
    folder.run(&arguments).prints("P\n0\n1\n2\nN\n5\nT\n");
}

#[test]
fn new_topics_take_the_topic_settings() {
    let folder = Folder::new();
    folder
        .kept("CREATE STREAM a (n INT); SET 'topic.retention.ms'='5000'; CREATE STREAM b (n INT);")
        .exits(0);
    let runtime = millbeck::Runtime::open(folder.path("data"), &Default::default()).unwrap();
    let retention =
        |name| runtime.log().topic(name).unwrap().unwrap().config["retention.ms"].clone();
    assert_eq!([retention("A"), retention("B")], ["-1", "5000"]);
}

#[test]
fn a_closed_output_ends_the_results_but_not_the_script() {
    let folder = Folder::with(&[("wide.csv", &wide_rows(1000))]);
    for select in [
        "SELECT * FROM s",
        "SELECT * FROM s EMIT CHANGES",
        "COPY s TO '-'",
    ] {
        let sql = format!("CREATE STREAM s FROM 'wide.csv'; {select}; COPY s TO 'copy.csv';");
        let mut child = folder.command(&["-e", &sql]).spawn().unwrap();
        BufReader::new(child.stdout.take().unwrap())
            .read_line(&mut String::new())
            .unwrap();
        let output = child.wait_with_output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(
            output.status.success() && !said.contains("pipe") && !said.contains("dropped"),
            "{said}"
        );
        assert_eq!(folder.read("copy.csv").lines().count(), 1001);
        std::fs::remove_file(folder.path("copy.csv")).unwrap();
    }
}

#[test]
fn the_report_tells_of_windows_that_are_held_back() {
    let select = |emit| {
        Folder::new().sql(&format!(
            "CREATE STREAM s (k STRING, t BIGINT) WITH (TIMESTAMP='t');
             INSERT INTO s VALUES ('a', 0), ('b', 5000);
             SELECT k, COUNT(*) AS n FROM s WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY k EMIT {emit};"
        ))
    };
    select("FINAL")
        .prints("K,N\na,1\n")
        .says("nothing for its last windows");
    select("CHANGES")
        .prints("K,N\na,1\nb,1\n")
        .never_says("last windows");
}

#[test]
fn what_is_always_on_may_be_turned_on_but_not_off() {
    for name in ["ksql.lambdas.enabled", "ksql.suppress.enabled"] {
        let set = |value| Folder::new().sql(&format!("SET '{name}'='{value}';"));
        set("TRUE").prints("");
        set("false").fails().says("must be true");
    }
}
