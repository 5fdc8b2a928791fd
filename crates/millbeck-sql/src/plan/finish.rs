//! The steps of a pull query that need its rows together: grouping, `DISTINCT` and `ORDER BY`.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::expr::{Aggregate, Compiled};

/// The steps, in the order in which they take effect.
#[derive(Debug)]
pub(crate) struct Finish {
    pub groups: Option<Groups>,
    pub is_distinct: bool,
    /// These may lie beyond the result's columns.
    pub order: Vec<SortColumn>,
}

impl Finish {
    /// Whether each row that is read is a row of the result.
    pub(crate) fn is_empty(&self) -> bool {
        self.groups.is_none() && !self.is_distinct && self.order.is_empty()
    }

    /// What `EXPLAIN` adds to its account of the read.
    pub(crate) fn explain(&self) -> String {
        let steps = [
            (self.groups.is_some(), ", then aggregate"),
            (self.is_distinct, ", then drop repeated rows"),
            (!self.order.is_empty(), ", then sort"),
        ];
        let taken = steps.into_iter().filter(|(is_taken, _)| *is_taken);
        taken.map(|(_, text)| text).collect()
    }
}

/// Takes rows of the grouping expressions and then what the calls need. `having` and `projection` see
/// rows of the grouping expressions and then the calls' results.
#[derive(Debug)]
pub(crate) struct Groups {
    pub key_count: usize,
    pub calls: Vec<GroupCall>,
    pub having: Option<Compiled>,
    pub projection: Vec<Compiled>,
}

pub(crate) struct GroupCall {
    pub function: Arc<Aggregate>,
    /// Its part of a row that is taken.
    pub arguments: Range<usize>,
    pub is_distinct: bool,
    /// Its part of a group, which begins with the grouping expressions.
    pub state: Range<usize>,
}

impl fmt::Debug for GroupCall {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "an aggregate of {:?}", self.arguments)
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct SortColumn {
    pub index: usize,
    pub is_descending: bool,
    pub nulls_first: bool,
}
