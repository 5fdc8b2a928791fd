//! Backups, damage, a disk that fills, and what a data directory keeps of a row.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use crate::support::{Folder, Live, Ran};

const SET_UP: &str = "
    SET 'auto.offset.reset' = 'earliest';
    CREATE STREAM payments (id INT KEY, account INT, note STRING) WITH (VALUE_FORMAT='AVRO', PARTITIONS=2);
    CREATE TABLE totals AS SELECT account, COUNT(*) AS n FROM payments GROUP BY account;";

struct Server {
    process: Live,
    url: String,
}

impl Server {
    fn start(folder: &Folder, directory: &str) -> Self {
        Self::of(folder, folder.start_millbeck(&Self::arguments(directory)))
    }

    fn arguments(directory: &str) -> [&str; 5] {
        ["server", "--listen", "127.0.0.1:0", "--data-dir", directory]
    }

    fn of(folder: &Folder, process: Live) -> Self {
        let line = process.wait_until_it_says("the console is at");
        let url = line[line.find("http://").unwrap()..line.find("/ui").unwrap()].to_owned();
        while sql(folder, &url, "SHOW TYPES").err.contains("starting") {}
        Self { process, url }
    }

    /// Its stream has the first `acknowledged` inserts, and all or none of each later one, and its
    /// table has counted each row once. Returns how many inserts that is.
    fn assert_whole(&self, folder: &Folder, acknowledged: u32) -> u32 {
        let lines = |query| sql(folder, &self.url, query).exits(0).out;
        let rows = lines("SELECT id FROM payments");
        let mut ids: Vec<u32> = (rows.lines().skip(1).map(|id| id.parse().unwrap())).collect();
        ids.sort_unstable();
        let inserts = ids.len() as u32 / 3;
        assert_eq!(ids, Vec::from_iter(0..inserts * 3));
        assert!(inserts >= acknowledged, "{inserts} of {acknowledged}");

        let expected: BTreeSet<_> = (0..3)
            .map(|account| format!("{account},{inserts}"))
            .collect();
        let deadline = Instant::now() + Duration::from_secs(120);
        loop {
            let totals = sql(folder, &self.url, "SELECT * FROM totals");
            if BTreeSet::from_iter(totals.out.lines().skip(1).map(str::to_owned)) == expected {
                return inserts;
            }
            assert!(Instant::now() < deadline, "{totals:?}, not {expected:?}");
        }
    }
}

fn sql(folder: &Folder, url: &str, sql: &str) -> Ran {
    folder.run(&["--server", url, "--format", "csv", "-e", sql])
}

fn get(url: &str, path: &str) -> String {
    let response = ureq::get(format!("{url}{path}")).call().unwrap();
    response.into_body().read_to_string().unwrap()
}

/// One statement, with a row for each of three accounts.
fn insert(folder: &Folder, url: &str, number: u32, note_bytes: usize) -> Ran {
    let row = |account| {
        format!(
            "({}, {account}, LPAD('', {note_bytes}, 'x'))",
            number * 3 + account
        )
    };
    let rows = [0, 1, 2].map(row).join(", ");
    sql(folder, url, &format!("INSERT INTO payments VALUES {rows}"))
}

#[test]
fn a_server_that_is_backed_up_under_inserts_is_restored_whole() {
    let folder = Folder::new();
    let server = Server::start(&folder, "data");
    let url = &server.url;
    sql(&folder, url, SET_UP).exits(0);
    let (acknowledged, is_done) = (AtomicU32::new(0), AtomicBool::new(false));
    let (before, backed_up, checked) = std::thread::scope(|scope| {
        let inserts = scope.spawn(|| {
            for number in (0..).take_while(|_| !is_done.load(SeqCst)) {
                insert(&folder, url, number, 100).exits(0);
                acknowledged.store(number + 1, SeqCst);
            }
        });
        while acknowledged.load(SeqCst) < 5 && !inserts.is_finished() {
            std::thread::sleep(Duration::from_millis(5));
        }
        let before = acknowledged.load(SeqCst);
        let backed_up = folder.millbeck(&["backup", "data", "copy"], "");
        let checked = folder.millbeck(&["check", "data"], "");
        is_done.store(true, SeqCst);
        (before, backed_up, checked)
    });
    assert!(backed_up.exits(0).out.starts_with("copied to copy: "));
    assert!(checked.exits(0).out.starts_with("data is sound: "));
    let again = folder.millbeck(&["backup", "data", "copy"], "");
    again.fails().says("copy is not empty");

    let catalogue = |url: &str| {
        let schema = get(url, "/subjects/PAYMENTS-value/versions/1");
        let shown = sql(
            &folder,
            url,
            "SHOW STREAMS; SHOW TABLES; DESCRIBE payments;",
        );
        (schema, shown.exits(0).out)
    };
    let original = catalogue(url);
    assert!(original.0.contains("ACCOUNT") && original.1.contains("TOTALS"));
    drop(server);
    std::fs::remove_dir_all(folder.path("data")).unwrap();

    let restored = Server::start(&folder, "copy");
    assert_eq!(catalogue(&restored.url), original);
    let inserts = restored.assert_whole(&folder, before);
    insert(&folder, &restored.url, inserts, 100).exits(0);
    restored.assert_whole(&folder, inserts + 1);
}

#[test]
fn a_server_that_runs_out_of_room_refuses_writes_and_is_whole_after_a_restart() {
    let folder = Folder::new();
    let server = Server::start(&folder, "data");
    sql(&folder, &server.url, SET_UP).exits(0);
    server.process.signal("TERM").exits(0);

    let limited = folder.start_with_file_limit(1000, &Server::arguments("data"));
    let server = Server::of(&folder, limited);
    assert!(get(&server.url, "/metrics").contains("millbeck_log_failed{} 0"));
    let attempt = |number| insert(&folder, &server.url, number, 50_000);
    let refused = (0..100).map(|number| (number, attempt(number)));
    let (acknowledged, ran) = { refused }.find(|(_, ran)| ran.status != Some(0)).unwrap();
    assert!(acknowledged > 0);
    let ran = ran
        .fails()
        .says("takes no more writes until it is reopened");
    ran.says("data/log/").says("File too large");
    insert(&folder, &server.url, 1000, 1)
        .fails()
        .says("File too large");
    assert!(get(&server.url, "/metrics").contains("millbeck_log_failed{} 1"));
    assert!(get(&server.url, "/healthcheck").contains(r#""kafka":{"isHealthy":false}"#));
    let read = sql(&folder, &server.url, "SELECT id FROM payments").exits(0);
    assert_eq!(read.out.lines().count() as u32, 1 + acknowledged * 3);
    drop(server);

    folder.millbeck(&["check", "data"], "").exits(0);
    let server = Server::start(&folder, "data");
    let inserts = server.assert_whole(&folder, acknowledged);
    insert(&folder, &server.url, inserts, 50_000).exits(0);
    server.assert_whole(&folder, inserts + 1);
}

/// The files under `path` that have this text, and where. One that goes meanwhile has nothing.
fn places_of(path: &Path, text: &str) -> Vec<(PathBuf, usize)> {
    if let Ok(entries) = path.read_dir() {
        let paths = entries.flatten().map(|entry| entry.path());
        return paths.flat_map(|path| places_of(&path, text)).collect();
    }
    // The stores' journal is set aside in advance, and is zeros beyond this.
    let mut bytes = Vec::new();
    if let Ok(file) = std::fs::File::open(path) {
        file.take(100_000).read_to_end(&mut bytes).unwrap();
    }
    let position = bytes
        .windows(text.len())
        .position(|it| it == text.as_bytes());
    Vec::from_iter(position.map(|position| (path.to_owned(), position)))
}

#[test]
fn damage_is_named_by_a_check_a_query_and_a_backup() {
    let folder = Folder::new();
    let script =
        "CREATE STREAM s (word STRING) WITH (PARTITIONS=1); INSERT INTO s VALUES ('precious');";
    folder.kept(script).exits(0);
    let check = || folder.millbeck(&["check", "data"], "");
    assert!(
        check()
            .exits(0)
            .out
            .starts_with("data is sound: 3 records in ")
    );

    // The catalogue is damaged last, since nothing runs without it.
    for (text, partition) in [("precious", "S-0"), ("CREATE", "_millbeck-catalog-0")] {
        let (path, position) = places_of(&folder.path("data/log"), text).remove(0);
        let mut bytes = std::fs::read(&path).unwrap();
        bytes[position] ^= 1;
        std::fs::write(&path, &bytes).unwrap();
        let name = path.file_name().unwrap().display();
        let place = format!("data/log/{name} is damaged at byte 0");
        let ran = check().exits(1).says("data has damage in");
        assert!(
            ran.out.contains(&format!("{partition}: {place}")),
            "{}",
            ran.out
        );
        folder.kept("SELECT * FROM s").exits(1).says(&place);
        assert_eq!(std::fs::read(&path).unwrap(), bytes);
    }
    let ran = folder.millbeck(&["backup", "data", "copy"], "");
    ran.fails().says("is damaged at byte 0");
    let ran = folder.millbeck(&["check", "copy"], "");
    ran.fails().says("a backup that was never finished");
    let ran = folder.millbeck(&["check", "tmp"], "");
    ran.fails().says("tmp is not a data directory");
}

#[test]
fn the_catalogue_keeps_no_copy_of_inserted_or_deleted_rows() {
    let folder = Folder::new();
    let script = |name| {
        format!(
            "CREATE TABLE t (name STRING PRIMARY KEY, n INT) WITH (PARTITIONS=1);
             INSERT INTO t VALUES ('{name}', 1); DELETE FROM t WHERE name = '{name}';"
        )
    };
    for _ in 0..2 {
        folder.kept(&script("Zachary")).exits(0);
    }
    assert_eq!(places_of(&folder.path("data/log"), "Zachary").len(), 1);
    folder.kept(&script("Adam")).fails().says("has changed");
    folder.kept("DROP TABLE t DELETE TOPIC").exits(0);
    assert_eq!(places_of(&folder.path("data/log"), "Zachary"), []);
}

#[test]
fn the_times_for_erasing_reach_the_internal_topics() {
    let folder = Folder::new();
    let set = "SET 'topic.max.compaction.lag.ms' = '1234'; SET 'topic.delete.retention.ms' = '56';";
    folder.kept(&format!("{set} {SET_UP}")).exits(0);
    let ran = folder.millbeck(
        &[
            "topics",
            "list",
            "--all",
            "--format",
            "csv",
            "--data-dir",
            "data",
        ],
        "",
    );
    let listed = ran.exits(0).out;
    for name in ["TOTALS,", "-changelog,", "-repartition,"] {
        let line = listed.lines().find(|line| line.contains(name)).unwrap();
        assert!(
            line.contains("lag.ms=1234") && line.contains("retention.ms=56"),
            "{line}"
        );
    }
}

#[test]
fn a_server_erases_a_deleted_row_from_its_stores_as_often_as_it_is_told() {
    let folder = Folder::new();
    let often = ["--set", "millbeck.purge.interval.ms=50"];
    let process = folder.start_millbeck(&[&Server::arguments("data")[..], &often].concat());
    let server = Server::of(&folder, process);
    let run = |statements| sql(&folder, &server.url, statements);
    run("CREATE TABLE homes (name STRING PRIMARY KEY, town STRING) WITH (VALUE_FORMAT='JSON', PARTITIONS=1);
         CREATE TABLE towns AS SELECT * FROM homes;").exits(0);
    for (statement, is_stored) in [
        ("INSERT INTO homes VALUES ('Zachary', 'Zanzibar')", true),
        ("DELETE FROM homes WHERE name = 'Zachary'", false),
    ] {
        run(statement).exits(0);
        let deadline = Instant::now() + Duration::from_secs(120);
        while places_of(&folder.path("data/state"), "Zanzibar").is_empty() == is_stored {
            assert!(Instant::now() < deadline, "after {statement}");
            std::thread::sleep(Duration::from_millis(20));
        }
    }
    let late = run("SET 'millbeck.purge.interval.ms' = '1'; SELECT * FROM towns;");
    late.fails().says("use --set");
}
