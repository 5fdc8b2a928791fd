//! Fuzzes SQL, and tests its limits.

mod catalogue;
mod expressions;
mod limits;
mod statements;

use millbeck_mutation::fuzz;

#[test]
fn scripts() {
    fuzz(300, statements::seeds(), statements::run);
}

#[test]
fn single_expressions() {
    fuzz(2000, expressions::seeds(), expressions::run);
}

#[test]
fn catalogue_entries() {
    fuzz(100, catalogue::seeds(), catalogue::run);
}

/// The texts of the files in a folder of the tests, so that each new case there is a seed too.
fn test_files(folder: &str, extension: &str) -> Vec<String> {
    let folder = format!("{}/tests/{folder}", env!("CARGO_MANIFEST_DIR"));
    let entries = std::fs::read_dir(folder).expect("the tests are there");
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|found| found == extension));
    paths.sort();
    paths.iter().flat_map(std::fs::read_to_string).collect()
}
