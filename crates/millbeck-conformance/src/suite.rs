//! Running a directory of cases, whatever their kind.

use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// A failure is only ever shown, so any error will do.
pub(crate) type Result<T> = std::result::Result<T, millbeck::BoxError>;

/// Gives the text of each case to `check`, and reports each failure and then the totals.
pub(crate) fn run(path: &Path, check: impl Fn(&str) -> Result<()>) -> Result<ExitCode> {
    let cases = files(path)?;
    let (mut out, mut failed) = (io::stdout(), 0);
    for case in &cases {
        if let Err(failure) = contain(|| check(&std::fs::read_to_string(case)?)) {
            failed += 1;
            writeln!(out, "FAILED {}: {failure}", case.display())?;
        }
    }
    writeln!(out, "{} passed, {failed} failed", cases.len() - failed)?;
    Ok(ExitCode::from(u8::from(failed > 0)))
}

/// Turns a panic into the failure of one case.
pub(crate) fn contain<T>(case: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(case)).unwrap_or_else(|_| Err("it panicked".into()))
}

/// The `.json` files of a directory, in order, or the one file that `path` names.
pub(crate) fn files(path: &Path) -> Result<Vec<PathBuf>> {
    let files =
        find_cases(path).map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
    if files.is_empty() {
        return Err(format!("there are no `.json` files in {}", path.display()).into());
    }
    Ok(files)
}

fn find_cases(path: &Path) -> io::Result<Vec<PathBuf>> {
    if path.is_file() {
        return Ok(vec![path.to_owned()]);
    }
    let entries = std::fs::read_dir(path)?.map(|entry| entry.map(|entry| entry.path()));
    let mut cases = entries.collect::<io::Result<Vec<_>>>()?;
    cases.retain(|case| {
        case.extension()
            .is_some_and(|extension| extension == "json")
    });
    cases.sort();
    Ok(cases)
}
