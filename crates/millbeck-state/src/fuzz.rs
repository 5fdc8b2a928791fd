//! Fuzzes what a store reads back from its disk: the note of its checkpoint, and the rows of a tree.

use std::ops::{Bound, ControlFlow};
use std::sync::Arc;

use millbeck_mutation::fuzz;

use crate::{
    BoxError, Direction, Disk, Durable, KeyRange, Layout, MemoryDisk, Result, Stamped, Store,
    StoreConfig, ValueCodec, Version, Window, WindowOrder,
};

const NAME: &str = "store";
const TREE: &str = "store.0";
/// An input that starts with this is a note. Any other starts with a key's length, and is a row.
const NOTE: u8 = 0;

struct Text;

impl ValueCodec<String> for Text {
    fn encode(&self, value: &String, out: &mut Vec<u8>) -> Result<(), BoxError> {
        out.extend(value.bytes());
        Ok(())
    }

    fn decode(&self, bytes: &[u8]) -> Result<String, BoxError> {
        Ok(str::from_utf8(bytes)?.to_owned())
    }
}

/// Opens the store, reads all of it, changes it, and checkpoints.
fn use_store(disk: &Arc<MemoryDisk>) -> Result<()> {
    let order = WindowOrder::Start;
    let config = StoreConfig {
        name: NAME.to_owned(),
        layout: Layout::Windowed {
            order,
            retention_ms: 100_000,
        },
        disk: disk.clone(),
    };
    let mut store = Store::open(config, Arc::new(Text))?;
    store.scan(&KeyRange::all(), Version::Current, |_, _| {
        ControlFlow::Continue(())
    })?;
    let offset = store.committed_offset();
    for start in [offset % 1000, 70_000] {
        let (mut key, end) = (b"a\0key".to_vec(), start + 10);
        order.encode_key(&mut key, 0, Window { start, end });
        if store.admit(&key, i64::MAX)? {
            let (value, timestamp) = ("value".to_owned(), start);
            store.put(&key, Some(Stamped { value, timestamp }))?;
        }
    }
    store.seal(&mut |_| {})?;
    store.commit(offset.saturating_add(3))?;
    store.take_stats();
    store.evict()?;
    store.checkpoint()
}

fn used_disk() -> Arc<MemoryDisk> {
    let disk = Arc::default();
    use_store(&disk).unwrap();
    disk
}

fn seeds() -> Vec<Vec<u8>> {
    let (disk, all) = (used_disk(), (Bound::Unbounded, Bound::Unbounded));
    let tree = disk.tree(TREE).unwrap();
    let (key, row) = tree.range(all, Direction::Forward).next().unwrap().unwrap();
    vec![
        [vec![NOTE], disk.note(NAME).unwrap().unwrap()].concat(),
        [vec![key.len() as u8], key, row].concat(),
    ]
}

fn run(input: &[u8]) -> bool {
    let disk = used_disk();
    match input {
        [NOTE, note @ ..] => disk.set_note(NAME, Some(note)).unwrap(),
        [length, rest @ ..]
            if let Some((key, row)) = rest.split_at_checked(usize::from(*length)) =>
        {
            let mut rows = [Ok((key, Some(row.to_vec())))].into_iter();
            disk.tree(TREE).unwrap().write_sorted(&mut rows).unwrap();
        }
        _ => return false,
    }
    use_store(&disk).is_ok()
}

#[test]
fn checkpoints() {
    fuzz(1000, seeds(), run);
}

#[test]
fn a_note_with_an_impossible_count_of_rows_is_refused() {
    let with_rows = |rows: i64| {
        let mut note = seeds().remove(0);
        note[41..49].copy_from_slice(&rows.to_be_bytes());
        run(&note)
    };
    assert_eq!([5, -1, i64::MAX].map(with_rows), [true, false, false]);
}
