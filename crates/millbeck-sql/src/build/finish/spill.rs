//! Rows that are filed by key, and read back in the order of their keys and then of their arrival.

use millbeck_formats::files::{Merge, SortSpace, Sorter};
use millbeck_formats::{Row, Value, decode_row, encode_row};

use super::Result;
use crate::SqlError;

/// What a hash table spends on an entry besides its key's bytes and its value, at the table's emptiest.
pub(super) const ENTRY_BYTES: usize = 80;

pub(super) struct Spill {
    sorter: Sorter,
    merge: Option<Merge>,
    last_key: Option<Vec<u8>>,
}

pub(super) struct Filed {
    pub row: Row,
    /// Whether it is the first with its key.
    pub is_first: bool,
}

impl Spill {
    pub(super) fn new(space: &SortSpace) -> Self {
        Self {
            sorter: Sorter::new(space),
            merge: None,
            last_key: None,
        }
    }

    pub(super) fn push(&mut self, key: &[u8], row: &[Value]) -> Result<()> {
        let pushed = self.sorter.push(key, |bytes| encode_row(row, bytes));
        pushed.map_err(SqlError::runtime)
    }

    /// Nothing may be pushed after the first call.
    pub(super) fn read(&mut self) -> Result<Option<Filed>> {
        let merge = match &mut self.merge {
            Some(merge) => merge,
            none => none.insert(self.sorter.finish().map_err(SqlError::runtime)?),
        };
        let Some((key, bytes)) = merge.read().map_err(SqlError::runtime)? else {
            return Ok(None);
        };
        let is_first = self.last_key.as_deref() != Some(key);
        key.clone_into(self.last_key.get_or_insert_default());
        let row = decode_row(bytes).map_err(SqlError::runtime)?;
        Ok(Some(Filed { row, is_first }))
    }
}
