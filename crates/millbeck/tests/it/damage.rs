//! Stores whose files are damaged, and are rebuilt from their changelogs.

use std::path::Path;

use millbeck::*;

use crate::erasure::files_with;
use crate::support::{produce, runtime_in};

const KEY: &str = "damaged-key";

fn counting() -> (Topology, StoreRef<String, i64>) {
    let builder = Builder::new();
    let stream = builder.stream::<String, i64>("in");
    let counts = stream.group_by_key().count().queryable();
    (builder.build().unwrap(), counts)
}

/// Counts the key twice, closes, and returns the table that has its row.
fn prepare(directory: &Path) -> std::path::PathBuf {
    let runtime = runtime_in(directory, RuntimeOptions::default(), &["in"]);
    produce(&runtime, "in", &[KEY, KEY]);
    let application = runtime.start(&counting().0, "app").unwrap();
    runtime.settle().unwrap();
    application.close().unwrap();
    files_with(&directory.join("state"), &[KEY]).remove(0)
}

/// Changes the last byte of the count, which follows the key, a length and the timestamp.
fn change_the_row(table: &Path) {
    let mut bytes = std::fs::read(table).unwrap();
    let mut places = bytes.windows(KEY.len());
    let key_at = places.position(|place| place == KEY.as_bytes()).unwrap();
    bytes[key_at + KEY.len() + 16] ^= 4;
    std::fs::write(table, bytes).unwrap();
}

fn count_after_starting(runtime: &Runtime) -> Option<i64> {
    let (topology, counts) = counting();
    let application = runtime.start(&topology, "app").unwrap();
    runtime.settle().unwrap();
    application.store(&counts).value(&KEY.into()).unwrap()
}

#[test]
fn a_bad_block_stops_the_application_and_its_next_start_rebuilds_the_store() {
    for (is_met_by_a_query, is_new_process) in [(false, false), (false, true), (true, false)] {
        let directory = tempfile::tempdir().unwrap();
        change_the_row(&prepare(directory.path()));
        let open = || runtime_in(directory.path(), RuntimeOptions::default(), &[]);
        let (mut runtime, (topology, counts)) = (open(), counting());
        let application = runtime.start(&topology, "app").unwrap();
        if is_met_by_a_query {
            assert!(application.store(&counts).value(&KEY.into()).is_err());
        } else {
            produce(&runtime, "in", &[KEY]);
        }
        let error = runtime.settle().unwrap_err().to_string();
        assert!(error.contains("a store is damaged"), "{error}");
        drop(application);
        if is_new_process {
            drop(runtime);
            runtime = open();
        }
        let expected = 2 + i64::from(!is_met_by_a_query);
        assert_eq!(count_after_starting(&runtime), Some(expected));
    }
}

#[test]
fn a_store_that_has_lost_a_file_is_rebuilt_at_the_start() {
    for lost in ["../current", "../tables", "../../../0.jnl"] {
        let directory = tempfile::tempdir().unwrap();
        let path = prepare(directory.path()).with_file_name(lost);
        std::fs::rename(path, directory.path().join("lost")).unwrap();
        let runtime = runtime_in(directory.path(), RuntimeOptions::default(), &[]);
        assert_eq!(count_after_starting(&runtime), Some(2), "{lost}");
    }
}
