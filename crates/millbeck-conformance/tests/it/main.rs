//! The runner as it is used: on files, with its report and exit code.
#![allow(clippy::unwrap_used)]

mod sql;

use std::path::Path;
use std::process::Command;

const COUNTS: &str = include_str!("../traces/counts.json");

/// The exit code, and all that was printed.
fn streams(path: &Path, options: &[&str]) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_millbeck-conformance"));
    let output = command
        .arg("streams")
        .arg(path)
        .args(options)
        .output()
        .unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (
        output.status.code().unwrap(),
        printed.replace(path.to_str().unwrap(), "DIR"),
    )
}

fn replay(trace: &str) -> (i32, String) {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("case.json"), trace).unwrap();
    streams(directory.path(), &[])
}

#[test]
fn right_traces_pass_with_and_without_crashes() {
    let traces = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/traces");
    for options in [&[][..], &["--crash"]] {
        assert_eq!(
            streams(&traces, options),
            (0, "2 passed, 0 failed\n".to_owned())
        );
    }
}

#[test]
fn the_first_wrong_step_is_shown() {
    let report = r#"FAILED DIR/case.json: step 1 (words, key mill, "x" at 40): results differ
  totals, key mill
    expected "9" at 40
    got      "1" at 40
0 passed, 1 failed
"#;
    assert_eq!(
        replay(&COUNTS.replace(r#""1""#, r#""9""#)),
        (1, report.to_owned())
    );
}

#[test]
fn every_part_of_a_result_counts() {
    let faults = [
        (r#""2","timestamp":40"#, r#""2","timestamp":30"#, "step 2"),
        (r#"40,"headers":[["page","7"]]"#, "40", "step 2"),
        (
            r#"{"sink":"totals","key":"mill","value":"1","timestamp":40}"#,
            "",
            "expected nothing",
        ),
        (
            r#"{"timestamp":40,"#,
            r#"{"timestamp":30,"#,
            "store `counts`",
        ),
        (
            r#"{"timestamp":40,"key":"mill","value":"2"}"#,
            "",
            "store `counts`",
        ),
        (r#""fn":"count""#, r#""fn":"median""#, "not a trace"),
        (
            r#"["words"]"#,
            r#"["later"]"#,
            "input 0 is not an earlier node",
        ),
    ];
    for (right, wrong, report) in faults {
        let (code, printed) = replay(&COUNTS.replace(right, wrong));
        assert!(code == 1 && printed.contains(report), "{wrong}: {printed}");
    }
}

#[test]
fn a_final_comparison_looks_at_values_alone() {
    let trace = COUNTS.replace("exact", "final");
    assert_eq!(
        replay(&trace.replace(r#""2","timestamp":40"#, r#""2","timestamp":7"#)).0,
        0
    );
    assert_eq!(
        replay(&trace.replace(r#""2","timestamp""#, r#""3","timestamp""#)).0,
        1
    );
}

#[test]
fn a_directory_without_traces_is_an_error() {
    let directory = tempfile::tempdir().unwrap();
    let error = "error: there are no `.json` files in DIR\n".to_owned();
    assert_eq!(streams(directory.path(), &[]), (2, error));
}
