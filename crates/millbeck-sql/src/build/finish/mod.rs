//! Groups, deduplicates and sorts a pull query's rows, within a set amount of memory.
//!
//! Each step keeps what fits, and leaves the rest to an external sort on keys that compare as bytes.
//! So memory decides how fast an answer comes, and not which rows are in it.

mod distinct;
mod groups;
mod keys;
mod order;
mod spill;

use millbeck_formats::Row;
use millbeck_formats::files::SortSpace;

use self::distinct::Distinct;
use self::groups::Grouper;
use self::order::Order;
use super::{ExpressionErrors, Result};
use crate::plan::PullQuery;

/// Makes a query's result from the rows of its [`PullReader`](super::PullReader)s. Stopping at the
/// `LIMIT` is left to the caller.
pub struct Finisher<'a> {
    grouper: Option<Grouper<'a>>,
    distinct: Option<Distinct>,
    order: Option<Order<'a>>,
}

impl<'a> Finisher<'a> {
    /// A finisher for one run of `query`, whose steps share `space`.
    pub(crate) fn new(
        query: &'a PullQuery,
        errors: &'a ExpressionErrors,
        space: &SortSpace,
    ) -> Self {
        let finish = &query.finish;
        let sorts = !finish.order.is_empty();
        let steps = [finish.groups.is_some(), finish.is_distinct, sorts];
        let space = part_of(space, steps.into_iter().filter(|step| *step).count());
        Self {
            grouper: (finish.groups.as_ref()).map(|plan| Grouper::new(plan, errors, &space)),
            distinct: finish.is_distinct.then(|| Distinct::new(&space)),
            order: sorts.then(|| Order::new(query, &space)),
        }
    }

    /// Takes a row that was read, and gives a row of the result if one need not wait for the rest.
    pub(crate) fn push(&mut self, row: Row) -> Result<Option<Row>> {
        match &mut self.grouper {
            Some(grouper) => grouper.add(&row).map(|()| None),
            None => self.after_grouping(row),
        }
    }

    /// The next of the rows that had to wait. Nothing may be pushed after the first call.
    pub(crate) fn next_row(&mut self) -> Result<Option<Row>> {
        loop {
            let ready = if let Some(grouper) = &mut self.grouper {
                let Some(row) = grouper.next_row()? else {
                    self.grouper = None;
                    continue;
                };
                self.after_grouping(row)?
            } else if let Some(distinct) = &mut self.distinct {
                let Some(row) = distinct.next_deferred()? else {
                    self.distinct = None;
                    continue;
                };
                self.after_distinct(row)?
            } else {
                return self.order.as_mut().map_or(Ok(None), Order::next_row);
            };
            if ready.is_some() {
                return Ok(ready);
            }
        }
    }

    fn after_grouping(&mut self, row: Row) -> Result<Option<Row>> {
        if let Some(distinct) = &mut self.distinct
            && !distinct.admits(&row)?
        {
            return Ok(None);
        }
        self.after_distinct(row)
    }

    fn after_distinct(&mut self, row: Row) -> Result<Option<Row>> {
        match &mut self.order {
            Some(order) => order.add(&row).map(|()| None),
            None => Ok(Some(row)),
        }
    }
}

/// One of `parts` equal shares.
fn part_of(space: &SortSpace, parts: usize) -> SortSpace {
    SortSpace {
        memory_bytes: space.memory_bytes / parts.max(1),
        directory: space.directory.clone(),
    }
}
