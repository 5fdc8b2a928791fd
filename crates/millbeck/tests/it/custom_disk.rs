//! A disk store of the user's own.

use std::sync::Arc;

use millbeck::disk::{self, Direction, Disk, MemoryDisk, Tree};
use millbeck::{Builder, Runtime, RuntimeOptions};

use crate::support::{produce, runtime_in};

struct Shared(Arc<MemoryDisk>);

impl Disk for Shared {
    fn tree_names(&self) -> disk::Result<Vec<String>> {
        self.0.tree_names()
    }

    fn tree(&self, name: &str) -> disk::Result<Box<dyn Tree>> {
        self.0.tree(name)
    }

    fn remove_tree(&self, name: &str) -> disk::Result<()> {
        self.0.remove_tree(name)
    }

    fn note(&self, name: &str) -> disk::Result<Option<Vec<u8>>> {
        self.0.note(name)
    }

    fn set_note(&self, name: &str, note: Option<&[u8]>) -> disk::Result<()> {
        self.0.set_note(name, note)
    }
}

#[test]
fn a_table_is_kept_in_a_disk_of_ones_own_and_rebuilt_in_an_empty_one() {
    let builder = Builder::new();
    let counts = builder.stream::<String, i64>("in").group_by_key().count();
    let counts = counts.queryable();
    let (topology, directory) = (builder.build().unwrap(), tempfile::tempdir().unwrap());
    for (topics, count) in [(&["in"][..], 1), (&[], 2)] {
        let disk = Arc::new(MemoryDisk::default());
        let shared = disk.clone();
        let options = RuntimeOptions::default().disk(move |_, _| Ok(Shared(shared.clone())));
        let runtime = runtime_in(directory.path(), options, topics);
        let application = runtime.start(&topology, "app").unwrap();
        produce(&runtime, "in", &["tea"]);
        runtime.settle().unwrap();
        let found = application.store(&counts).value(&"tea".to_owned());
        assert_eq!(found.unwrap(), Some(count));
        application.close().unwrap();

        let all = (std::ops::Bound::Unbounded, std::ops::Bound::Unbounded);
        let has_tea = |name: &String| {
            let tree = disk.tree(name).unwrap();
            let mut rows = tree.range(all, Direction::Forward);
            rows.any(|row| row.unwrap().0.ends_with(b"tea"))
        };
        assert!(disk.tree_names().unwrap().iter().any(has_tea));
    }
}

#[test]
fn a_disk_that_cannot_be_opened_says_why() {
    let directory = tempfile::tempdir().unwrap();
    let options = RuntimeOptions::default().disk::<MemoryDisk>(|_, _| Err("it is full".into()));
    let error = Runtime::open(directory.path(), &options).err().unwrap();
    assert!(error.to_string().contains("it is full"), "{error}");
}
