//! The data directories that releases have written, in `tests/kept`, go on to the right results.

mod library;
mod results;
mod sql;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use millbeck::log::{
    Clock, EmbeddedLog, EmbeddedOptions, Log, ManualClock, SystemClock, Transaction,
};

use self::results::{Results, results_of};
use crate::support::Folder;

const ARCHIVE: &str = "data.tar.gz";

/// What writes a folder's `data`. Each step is also given the folder of its files in `tests/kept`.
struct Workload {
    name: &'static str,
    /// Makes the topics and queries, and gives them no input.
    prepare: fn(&Folder, &Path),
    /// Gives the first of the input, and leaves the directory as a crash would.
    begin: fn(&Folder, &Path),
    /// Gives the rest.
    finish: fn(&Folder, &Path),
}

const WORKLOADS: [Workload; 2] = [sql::WORKLOAD, library::WORKLOAD];

fn releases() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/kept")
}

/// An archive keeps what git would not: empty folders, and the holes of sparse files.
fn tar(action: &str, files: &Path, folder: &Folder) {
    let mut tar = Command::new("tar");
    tar.args([
        action,
        "--gzip",
        "--sparse",
        "--owner=0",
        "--group=0",
        "--numeric-owner",
        "--file",
    ])
    .arg(files.join(ARCHIVE));
    let status = tar.arg("data").current_dir(folder.path("")).status();
    assert!(status.unwrap().success());
}

fn expected(files: &Path) -> Results {
    Results::parse(&std::fs::read_to_string(files.join("expected.txt")).unwrap())
}

fn assert_goes_on(workload: &Workload, folder: &Folder, files: &Path) {
    let results = results_of(folder, || (workload.finish)(folder, files));
    assert!(
        results == expected(files),
        "{} gave:\n{results}",
        files.display()
    );
}

/// Unpacks each kept directory, does this to it, and has it go on.
fn assert_all_go_on_after(change: impl Fn(&Folder)) {
    for release in releases().read_dir().unwrap() {
        let release = release.unwrap().path();
        for workload in &WORKLOADS {
            let (folder, files) = (Folder::new(), release.join(workload.name));
            tar("--extract", &files, &folder);
            change(&folder);
            assert_goes_on(workload, &folder, &files);
        }
    }
}

/// A new directory with this release's topics and queries, and the folder of its files.
fn prepared(workload: &Workload) -> (Folder, PathBuf) {
    let (folder, release) = (Folder::new(), releases().join(env!("CARGO_PKG_VERSION")));
    let files = release.join(workload.name);
    (workload.prepare)(&folder, &files);
    (folder, files)
}

fn delete_stores(folder: &Folder) {
    std::fs::remove_dir_all(folder.path("data/state")).unwrap();
}

#[test]
fn a_kept_directory_goes_on() {
    assert_all_go_on_after(|_| ());
}

#[test]
fn a_kept_directory_goes_on_from_its_changelogs_alone() {
    assert_all_go_on_after(delete_stores);
}

/// Stores that were quietly rebuilt would pass the tests above.
#[test]
fn a_kept_directory_goes_on_from_its_checkpoints_and_their_tails_alone() {
    assert_all_go_on_after(|folder| {
        let log = EmbeddedLog::open(folder.path("data/log")).unwrap();
        let (mut transaction, mut has_tail) = (Transaction::default(), false);
        for group in log.group_names().unwrap() {
            // A position in a changelog is that of the store's checkpoint.
            for (partition, position) in log.positions(&group).unwrap() {
                if partition.topic.ends_with("-changelog") && position.offset > 0 {
                    has_tail |= position.offset < log.offsets(&partition).unwrap().end;
                    transaction.trims.push((partition, position.offset));
                }
            }
        }
        assert!(has_tail);
        log.writer(None)
            .unwrap()
            .commit(transaction)
            .wait()
            .unwrap();
    });
}

#[test]
fn a_kept_directory_goes_on_after_decades_of_cleaning() {
    const DECADE_MS: i64 = 3653 * 24 * 3_600_000;
    assert_all_go_on_after(|folder| {
        // Segments roll in one round, are compacted in the next, and lose their tombstones in the last.
        for decades in 1..=3 {
            let clock = Arc::new(ManualClock::new(SystemClock.now_ms() + decades * DECADE_MS));
            let options = EmbeddedOptions::new().clock(clock).durable(false);
            let log = EmbeddedLog::open_with(folder.path("data/log"), options).unwrap();
            log.clean().unwrap();
        }
        delete_stores(folder);
    });
}

#[test]
fn each_expected_result_depends_on_the_kept_state() {
    for workload in &WORKLOADS {
        let (folder, files) = prepared(workload);
        let without_state = results_of(&folder, || (workload.finish)(&folder, &files));
        assert_eq!(without_state.topics_as_in(&expected(&files)), [""; 0]);
    }
}

/// With `UPDATE_KEPT` set, it becomes this release's kept directory.
#[test]
fn a_directory_written_now_goes_on() {
    for workload in &WORKLOADS {
        let (folder, files) = prepared(workload);
        (workload.begin)(&folder, &files);
        if std::env::var_os("UPDATE_KEPT").is_some() {
            tar("--create", &files, &folder);
        }
        assert_goes_on(workload, &folder, &files);
    }
}
