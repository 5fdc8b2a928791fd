//! A data directory in which one thing has a later release's version.

use millbeck::log::{
    BatchBuilder, EmbeddedLog, Log, Position, RawHeaders, TopicPartition, Transaction,
};

use crate::support::Folder;

const QUERY: &str = "CTAS_T_0";

fn written() -> Folder {
    let folder = Folder::new();
    let script = "CREATE STREAM s (k INT KEY, v INT) WITH (VALUE_FORMAT='AVRO');
        CREATE TABLE t AS SELECT v, COUNT(*) AS n FROM s GROUP BY v;
        INSERT INTO s VALUES (1, 2);";
    folder.kept(script).exits(0);
    folder
}

fn commit(folder: &Folder, transaction: Transaction) {
    let log = EmbeddedLog::open(folder.path("data/log")).unwrap();
    log.writer(Some(QUERY))
        .unwrap()
        .commit(transaction)
        .wait()
        .unwrap();
}

fn append(folder: &Folder, topic: &str, key: &[u8], value: &[u8]) {
    let (mut batch, mut transaction) = (BatchBuilder::new(), Transaction::default());
    batch
        .push(0, Some(key), Some(value), RawHeaders::NONE)
        .unwrap();
    transaction
        .batches
        .push((TopicPartition::new(topic, 0), batch.finish()));
    commit(folder, transaction);
}

#[track_caller]
fn assert_refused(folder: &Folder, reason: &str) {
    folder
        .kept("INSERT INTO s VALUES (3, 2); SELECT * FROM t;")
        .fails()
        .says(reason);
}

#[test]
fn a_newer_log_is_not_opened_checked_or_backed_up() {
    let folder = written();
    let mut journal = std::fs::read(folder.path("data/log/journal")).unwrap();
    journal[8] = 2;
    folder.write("data/log/journal", journal);
    let reason = "journal has format version 2, and this release reads up to 1";
    assert_refused(&folder, reason);
    for command in [&["check", "data"][..], &["backup", "data", "copy"]] {
        folder.millbeck(command, "").fails().says(reason);
    }
}

#[test]
fn newer_stores_are_refused_and_not_taken_for_damaged_ones() {
    let (folder, of_the_disk) = (written(), "data/state/millbeck-stores/version");
    assert_eq!(folder.read("data/state/millbeck.version"), "1\n");
    folder.write("data/state/millbeck.version", "2\n");
    folder.write(of_the_disk, "later");
    assert_refused(
        &folder,
        "have format version 2, and this release reads up to 1",
    );
    assert_eq!(folder.read(of_the_disk), "later");

    std::fs::remove_dir_all(folder.path("data/state")).unwrap();
    folder.kept("SELECT * FROM t;").prints("V,N\n2,1\n");
}

#[test]
fn a_newer_catalogue_is_refused() {
    let folder = written();
    append(
        &folder,
        "_millbeck-catalog",
        &9_i64.to_be_bytes(),
        br#"{"planner_version":2}"#,
    );
    assert_refused(&folder, "whose planner has version 2; this one's has 1");
}

#[test]
fn a_newer_registry_is_refused() {
    let folder = written();
    append(&folder, "_millbeck-schemas", b"", br#"{"version":2}"#);
    assert_refused(
        &folder,
        "has format version 2, and this release reads up to 1",
    );
}

/// The second is in a topic that the query does not read.
#[test]
fn a_newer_position_is_refused() {
    for topic in ["S", "T"] {
        let (folder, mut transaction) = (written(), Transaction::default());
        let position = Position {
            offset: 1,
            metadata: vec![5; 9],
        };
        (transaction.positions).push((TopicPartition::new(topic, 0), position));
        commit(&folder, transaction);
        assert_refused(
            &folder,
            "a committed position: it is damaged, or was written by a newer release",
        );
    }
}

#[test]
fn a_newer_time_mark_is_refused() {
    let folder = written();
    let script = "CREATE STREAM moved AS SELECT * FROM s PARTITION BY v;
        CREATE TABLE daily AS SELECT v, COUNT(*) AS n FROM moved
            WINDOW TUMBLING (SIZE 1 DAY) GROUP BY v EMIT FINAL;";
    folder.kept(script).exits(0);
    let key = b"\0\0\0\0CSAS_MOVED_1";
    // But for its version, it is a whole mark of one writer.
    let mark = [&[3, 0, 0, 0, 1][..], &[0; 34]].concat();
    append(&folder, "_millbeck-marks-MOVED", key, &mark);
    assert_refused(
        &folder,
        "a time mark: it is damaged, or was written by a newer release",
    );
}

/// SQL skips a source's record that it cannot decode. One of its own it must not.
#[test]
fn a_newer_row_or_part_in_a_shuffle_is_refused() {
    for (value, reason) in [
        (
            &[0, 2, 0][..],
            "has version 2, and this release reads version 1",
        ),
        (&[3, 0, 0, 0, 2, 1, 0], "was written by a newer release"),
    ] {
        let folder = written();
        let topics = folder.topics();
        let shuffle = topics
            .iter()
            .find(|name| name.starts_with(QUERY) && name.ends_with("-repartition"));
        append(&folder, shuffle.unwrap(), &2_i32.to_be_bytes(), value);
        assert_refused(&folder, reason);
    }
}
