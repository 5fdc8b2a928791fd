//! Bounds on how wide a statement's tree can be.

use super::{Parser, Result};
use crate::SqlError;

/// Later stages compare each column, field or property with the others.
pub(super) const MAX_LIST_ITEMS: usize = 10_000;

impl Parser<'_> {
    /// One or more items, with commas between them.
    pub(super) fn list_within<T>(
        &mut self,
        most: usize,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            if items.len() == most {
                let message = format!("this list has more than the limit of {most} items");
                return Err(SqlError::mistake(message, self.span()));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// A list of data, which only the statement's length bounds.
    pub(super) fn long_list<T>(
        &mut self,
        item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.list_within(usize::MAX, item)
    }
}
