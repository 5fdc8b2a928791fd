//! Lets each row through once.

use std::collections::HashSet;

use millbeck_formats::files::SortSpace;
use millbeck_formats::{Row, Value};

use super::spill::{ENTRY_BYTES, Spill};
use super::{Result, keys, part_of};

/// Remembers the first rows, for as long as there is room, and lets those through at once. Any that
/// it does not remember are deferred, so no row is in both parts.
pub(super) struct Distinct {
    seen: HashSet<Vec<u8>>,
    room_bytes: usize,
    deferred: Spill,
    key: Vec<u8>,
}

impl Distinct {
    pub(super) fn new(space: &SortSpace) -> Self {
        let half = part_of(space, 2);
        Self {
            seen: HashSet::new(),
            room_bytes: half.memory_bytes,
            deferred: Spill::new(&half),
            key: Vec::new(),
        }
    }

    /// Whether the row is to go on now. If not, it is a repeat, or is deferred.
    pub(super) fn admits(&mut self, row: &[Value]) -> Result<bool> {
        keys::identity(row, &mut self.key);
        if self.seen.contains(&self.key) {
            return Ok(false);
        }
        // Room only shrinks, so a row that did not fit never will.
        match self.room_bytes.checked_sub(self.key.len() + ENTRY_BYTES) {
            Some(room_bytes) => {
                self.room_bytes = room_bytes;
                Ok(self.seen.insert(self.key.clone()))
            }
            None => self.deferred.push(&self.key, row).map(|()| false),
        }
    }

    pub(super) fn next_deferred(&mut self) -> Result<Option<Row>> {
        while let Some(filed) = self.deferred.read()? {
            if filed.is_first {
                return Ok(Some(filed.row));
            }
        }
        Ok(None)
    }
}
