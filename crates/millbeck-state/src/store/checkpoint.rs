//! Checkpoints: one commit's state on disk, with the changelog offset at which it stands.
//!
//! The trees are written first and the note with the offset last. A crash in between leaves trees
//! that are ahead of the note. That is harmless: every row they gained is in the changelog after the
//! note's offset, and restoring replays all of that.

use super::segment::{Segment, encode_row, stored_row};
use super::{Clocks, Durable, Store, StoreConfig, Version};
use crate::cache::{NO_CHANGE, PREFETCH_DISTANCE, Place, Slot, key_prefix, prefetch};
use crate::{Disk, Error, Layout, Result};

/// Also covers the keys and rows of the store's trees.
const NOTE_VERSION: i64 = 1;
/// More than a segment can have, and few enough that sums of such counts cannot overflow.
const MAX_ROWS: i64 = 1 << 48;

impl StoreConfig {
    pub(super) fn tree_name(&self, segment: i64) -> String {
        format!("{}.{segment}", self.name)
    }
}

fn segment_of_tree(store: &str, tree: &str) -> Option<i64> {
    tree.strip_prefix(store)?.strip_prefix('.')?.parse().ok()
}

/// Removes all that a disk has of a store which is not open.
pub fn remove_store(disk: &dyn Disk, name: &str) -> Result<()> {
    // The note goes first: without one, trees count for nothing.
    if disk.note(name)?.is_some() {
        disk.set_note(name, None)?;
    }
    let mut trees = disk
        .tree_names()?
        .into_iter()
        .filter(|tree| segment_of_tree(name, tree).is_some());
    trees.try_for_each(|tree| disk.remove_tree(&tree))
}

/// The changelog offset of the checkpoint of a store which is not open, or 0 if it has none to read.
pub fn checkpoint_offset(disk: &dyn Disk, name: &str) -> Result<i64> {
    let note = disk.note(name)?.unwrap_or_default();
    Ok(match note.as_chunks().0 {
        [version, offset, ..] if *version == NOTE_VERSION.to_be_bytes() => {
            i64::from_be_bytes(*offset)
        }
        _ => 0,
    })
}

impl<V: Clone> Store<V> {
    /// A note is big-endian numbers: its version, the offset, the clock, and then each segment's id,
    /// first offset and count of rows.
    pub(super) fn load_checkpoint(&mut self) -> Result<()> {
        let disk = &self.config.disk;
        let Some(note) = disk.note(&self.config.name)? else {
            return remove_store(&**disk, &self.config.name);
        };
        let numbers: Vec<i64> = note
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(i64::from_be_bytes)
            .collect();
        let [NOTE_VERSION, offset, clock, ref saved @ ..] = numbers[..] else {
            return Err(Error::Unreadable("a store's checkpoint"));
        };
        for id in disk
            .tree_names()?
            .iter()
            .filter_map(|tree| segment_of_tree(&self.config.name, tree))
        {
            let saved = saved
                .as_chunks()
                .0
                .iter()
                .find(|[segment, _, _]| *segment == id);
            let &[_, first_offset, rows] = saved.unwrap_or(&[id, offset, 0]);
            if !(0..=MAX_ROWS).contains(&rows) {
                return Err(Error::Unreadable("a store's checkpoint"));
            }
            let mut segment = Segment::new(self.config.layout, first_offset);
            (segment.reopened, segment.rows) = (true, rows.cast_unsigned());
            segment.tree = Some(disk.tree(&self.config.tree_name(id))?);
            (segment.complete, segment.newest_cold) = (false, i64::MAX);
            segment.cold_from = (self.config.layout != Layout::KeyValue).then(|| vec![0]);
            self.segments.insert(id, segment);
        }
        if self.check().is_err() {
            tracing::warn!(
                store = self.config.name,
                "rebuilding a store that is damaged"
            );
            self.segments.clear();
            return remove_store(&**disk, &self.config.name);
        }
        (self.checkpoint_offset, self.committed_offset) = (offset, offset);
        self.clocks = Clocks::at(clock);
        Ok(())
    }

    pub(super) fn write_checkpoint(&mut self) -> Result<()> {
        assert!(
            self.sealed.is_empty(),
            "a checkpoint holds only what is committed"
        );
        if self.checkpoint_offset == self.committed_offset {
            return Ok(());
        }
        let mut note = vec![NOTE_VERSION, self.committed_offset, self.clocks.committed];
        for id in self.segments.keys().copied().collect::<Vec<_>>() {
            self.save_segment(id)?;
            let segment = &self.segments[&id];
            note.extend([id, segment.first_offset, segment.rows.cast_signed()]);
        }
        let note: Vec<u8> = note.into_iter().flat_map(i64::to_be_bytes).collect();
        self.config.disk.set_note(&self.config.name, Some(&note))?;
        self.checkpoint_offset = self.committed_offset;
        Ok(())
    }

    fn save_segment(&mut self, id: i64) -> Result<()> {
        let Segment { cache, packed, .. } = &self.segments[&id];
        let key = |home| match home {
            Home::Cache(slot) => &*cache[slot].key,
            Home::Packed(place) => packed.row(place).key,
        };
        let cached = cache.slots().filter(|&slot| cache[slot].unsaved);
        let places = packed.places().filter(|&place| packed.row(place).unsaved);
        let homes = cached.map(Home::Cache).chain(places.map(Home::Packed));
        let mut unsaved = Vec::from_iter(homes.map(|home| (key_prefix(key(home)), home)));
        if unsaved.is_empty() {
            return Ok(());
        }
        unsaved.sort_unstable_by(|left, right| {
            (left.0.cmp(&right.0)).then_with(|| key(left.1).cmp(key(right.1)))
        });

        let tree = self.config.disk.tree(&self.config.tree_name(id))?;
        let mut bytes_written = 0;
        tree.write_sorted(&mut unsaved.iter().enumerate().map(|(index, &(_, home))| {
            match unsaved.get(index + PREFETCH_DISTANCE) {
                Some(&(_, Home::Cache(slot))) => prefetch(&cache[slot]),
                Some(&(_, Home::Packed(place))) => packed.prefetch_row(place),
                None => {}
            }
            let stored = match home {
                Home::Cache(slot) => (self.row(id, slot, &cache[slot], Version::Committed))
                    .map(|row| encode_row(row, &*self.codec))
                    .transpose()?,
                Home::Packed(place) => packed.value(place).map(stored_row),
            };
            bytes_written += (key(home).len() + stored.as_ref().map_or(0, Vec::len)) as u64;
            Ok((key(home), stored))
        }))?;
        drop(unsaved);

        let segment = self.segments.get_mut(&id).expect("it was just read");
        segment.tree = Some(tree);
        segment.bytes_written += bytes_written;
        segment.packed.mark_saved();
        for slot in Vec::from_iter(segment.cache.slots()) {
            let entry = &mut segment.cache[slot];
            if std::mem::take(&mut entry.unsaved) {
                entry.on_disk = true;
                if entry.row.is_none() && entry.open_change == NO_CHANGE {
                    segment.cache.remove(slot);
                }
            }
        }
        Ok(())
    }
}

/// Where in memory a row is.
#[derive(Clone, Copy)]
enum Home {
    Cache(Slot),
    Packed(Place),
}
