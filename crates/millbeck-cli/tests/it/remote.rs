//! `millbeck shell URL` and `millbeck run --server URL`, on a server that each test starts.

use crate::server::Server;
use crate::support::{Folder, Ran, wide_rows};

struct Remote {
    url: String,
    /// The client's, which the server cannot see into.
    folder: Folder,
    _server: Server,
}

impl Remote {
    fn start(files: &[(&str, &str)]) -> Self {
        let server = Server::start(&[]);
        Self {
            url: server.http.url.clone(),
            folder: Folder::with(files),
            _server: server,
        }
    }

    fn run(&self, arguments: &[&str]) -> Ran {
        (self.folder).run(&[&["--server", &self.url, "--format", "csv"], arguments].concat())
    }

    fn sql(&self, sql: &str) -> Ran {
        self.run(&["-e", sql])
    }
}

#[test]
fn a_server_gives_what_the_embedded_log_does() {
    let script = "
        CREATE TYPE pair AS STRUCT<a INT, `b c` ARRAY<STRING>>;
        CREATE STREAM s (k STRING KEY, d DECIMAL(22, 2), x DOUBLE, b BYTES, t TIMESTAMP, day DATE,
                         p pair, m MAP<STRING, BIGINT>);
        DEFINE key = 'é]';
        INSERT INTO s VALUES ('${key}', 12345678901234567890.10, 0.5, TO_BYTES('hi', 'utf8'),
            '2031-04-05T06:07:08.009', '2031-04-05', STRUCT(a := ${n}, `b c` := ARRAY['x']), MAP('k' := 1));
        INSERT INTO s (k) VALUES ('nulls');
        SELECT * FROM s;
        CREATE TABLE t (k INT PRIMARY KEY, n INT) WITH (PARTITIONS=2);
        INSERT INTO t VALUES (1, 5), (2, 6), (3, 7);
        DELETE FROM t WHERE k = 2;
        SELECT * FROM t ORDER BY n DESC;
        SELECT 1 + ${n} AS eight;
        COPY s TO 'all.jsonl';
        COPY s FROM 'all.jsonl';
        COPY s TO '-';
        DESCRIBE s;
        SHOW VARIABLES;";
    let arguments = ["-d", "n=7", "-e", script];
    let embedded = Folder::new().run(&[&["--format", "csv"], &arguments[..]].concat());
    let expected = embedded.exits(0).out;
    assert_eq!(expected.matches("12345678901234567890.10").count(), 3);
    Remote::start(&[]).run(&arguments).prints(&expected);
}

#[test]
fn a_servers_errors_are_shown_in_the_script() {
    let script = "CREATE STREAM s (delay INT);\nSET 'auto.offset.reset' = 'earliest';\n\
                  SHOW TYPES;\nCREATE STREAM t AS\n  SELECT 'é' AS e, delai FROM s;";
    let server = Remote::start(&[("a.sql", script)]);
    let ran = server.run(&["a.sql"]).fails();
    ran.says("a.sql:5:20").says("| ^^^^^").says("DELAY");
    let ran = server.sql("SET 'no.such' = '1'");
    ran.fails().says("no setting no.such");
    let ran = server.sql("SET 'auto.offset.reset' = 'never'");
    ran.fails().says("^^^^^^^");
}

#[test]
fn files_are_read_and_written_by_the_client() {
    let rows = wide_rows(5000);
    let server = Remote::start(&[
        ("rows.csv", &rows),
        ("bad.csv", "id,padding\n1,a\n,b\nx,c\n"),
    ]);
    let create = "CREATE STREAM IF NOT EXISTS s FROM 'rows.csv' WITH (KEY='id', KAFKA_TOPIC='t');";
    let ran = server.sql(&format!("{create} {create} COPY s TO 'out.csv'"));
    ran.prints("")
        .says("KAFKA_TOPIC='t'")
        .says("loaded 5,000 rows")
        .says("wrote 5,000 rows");
    assert!(server.folder.read("out.csv").to_lowercase() == rows);
    let ran = server.sql("COPY s FROM 'bad.csv'").fails();
    ran.says("line 3").says("acknowledged 0 rows");
    let ran = server.sql("COPY s FROM 'bad.csv' WITH (ON_ERROR='skip')");
    ran.prints("")
        .says("loaded 1 row")
        .says("skipped 2 bad rows");
    let ran = server.sql("COPY nowhere TO 'out.csv'");
    ran.fails().says("NOWHERE");
}

#[test]
fn push_queries_end_at_a_limit_or_a_signal() {
    let server = Remote::start(&[]);
    let set_up = "CREATE STREAM s (n INT); INSERT INTO s VALUES (1), (2);";
    server.sql(set_up).prints("").says("Stream created");
    let follow = "SET 'auto.offset.reset' = 'earliest';\nSELECT n FROM s EMIT CHANGES;\n";
    let shell = ["shell", &server.url, "--output", "JSON"];
    let limited = |limit: [&str; 2], input| {
        (server.folder).millbeck(&[&shell[..], &limit[..]].concat(), input)
    };
    limited(["--query-row-limit", "1"], follow).prints("{\"N\":1}\n");
    let ran = limited(["--query-timeout", "1"], "SELECT n FROM s EMIT CHANGES;");
    ran.prints("").says("--query-timeout ended the query");
    let ran = limited(["--query-row-limit", "1"], "PRINT S FROM BEGINNING;").exits(0);
    assert_eq!(ran.out.matches("rowtime:").count(), 1, "{}", ran.out);

    let mut live = server.folder.start_millbeck(&shell);
    live.send(follow);
    assert_eq!(
        [live.next_line(), live.next_line()],
        ["{\"N\":1}", "{\"N\":2}"]
    );
    server.sql("INSERT INTO s VALUES (3)").prints("");
    assert_eq!(live.next_line(), "{\"N\":3}");
    #[cfg(unix)]
    live.signal("INT").exits(130);
}

#[test]
fn flags_that_cannot_work_are_refused() {
    let folder = Folder::new();
    let ran = folder.millbeck(&["shell", "http://me:hunter22@127.0.0.1:0"], "");
    ran.exits(2).says("--user").never_says("hunter22");
    let ran = folder.run(&["--server", "127.0.0.1:0", "--data-dir", "d", "-e", ""]);
    ran.exits(2).says("--data-dir");
    let ran = folder.run(&["--token", "t", "-e", ""]);
    ran.exits(2).says("--server");
}
