//! SQL's kept directory, which the binary writes and reads.

use std::path::Path;

use super::Workload;
use crate::support::Folder;

pub(super) const WORKLOAD: Workload = Workload {
    name: "sql",
    prepare: |folder, files| run(folder, files, "1-queries.sql"),
    begin: |folder, files| {
        run(folder, files, "2-checkpointed.sql");
        let killed = folder.follow_kept(&script(files, "3-killed.sql"));
        assert_eq!(killed.next_line(), r#"{"N":4}"#);
    },
    finish: |folder, files| run(folder, files, "4-rest.sql"),
};

/// It is given as text, since the catalogue would keep a file's path.
fn script(files: &Path, name: &str) -> String {
    std::fs::read_to_string(files.join(name)).unwrap()
}

fn run(folder: &Folder, files: &Path, name: &str) {
    folder
        .kept(&script(files, name))
        .exits(0)
        .never_says("rebuilding");
}
