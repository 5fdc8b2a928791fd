//! Telling a task's large stores which keys are coming, so that their lookups need not wait for memory.
//!
//! Most stores are keyed as their task's input is. For one that is not, the hint is wasted and harmless.

use std::cell::RefCell;
use std::rc::Rc;

use millbeck_log::{BatchCursor, Offset};
use millbeck_state::{Durable, PREFETCH_KEYS};

use super::kept::Kept;

pub(super) struct Lookahead(Vec<Rc<RefCell<dyn Durable>>>);

impl Lookahead {
    pub(super) fn for_stores<'a>(stores: impl Iterator<Item = &'a Kept>) -> Self {
        let large = stores.filter(|kept| kept.store.borrow().is_worth_prefetching());
        Self(large.map(|kept| kept.store.clone()).collect())
    }

    #[inline]
    pub(super) fn is_needed(&self) -> bool {
        !self.0.is_empty()
    }

    /// Announces the next records of a batch. Returns the offset of the last, if there are any.
    #[inline(never)]
    pub(super) fn announce(&self, batch: &BatchCursor) -> Option<Offset> {
        let (mut keys, mut count, mut last) = ([&[][..]; PREFETCH_KEYS], 0, None);
        // A malformed record is reported when its turn comes.
        for (key, record) in keys.iter_mut().zip(batch.remaining().map_while(Result::ok)) {
            (*key, last) = (record.key.unwrap_or_default(), Some(record.offset));
            count += 1;
        }
        for store in &self.0 {
            store.borrow().prefetch(&keys[..count]);
        }
        last
    }
}
