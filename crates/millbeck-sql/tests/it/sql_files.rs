//! Runs the files in `tests/sql`, as `millbeck test --crash` would. `SQL_FILE=name` picks some.
#![allow(clippy::unwrap_used)]

use std::path::Path;

use millbeck_sql::testing::{Mode, TestFile};
use millbeck_sql::{EngineOptions, Script};

fn run_all(mode: Mode) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/sql");
    let wanted = std::env::var("SQL_FILE").unwrap_or_default();
    let (options, mut failures, mut count) = (EngineOptions::default(), Vec::new(), 0);
    for entry in folder.read_dir().unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir()
            || !path
                .file_name()
                .unwrap()
                .to_str()
                .unwrap()
                .contains(&wanted)
        {
            continue;
        }
        let file = TestFile::new(Script::read(&path).unwrap()).unwrap();
        assert!(file.tests().len() > 0, "{} has no tests", path.display());
        for test in file.tests() {
            count += 1;
            if let Err(failure) = test.run(&options, mode) {
                failures.push(format!("{}\n{}", test.name(), failure.render(false)));
            }
        }
    }
    assert!(
        count > 0 && failures.is_empty(),
        "of {count} tests:\n{}",
        failures.join("\n\n")
    );
}

#[test]
fn straight_through() {
    run_all(Mode::Straight);
}

#[test]
fn with_a_crash_after_each_record() {
    run_all(Mode::Crashing);
}
