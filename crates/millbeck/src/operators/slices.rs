//! Hopping windows that share their records.
//!
//! Time is cut into slices, so that each window is a whole number of them. A record is added to its
//! slice only, and a window's aggregate is put together as it closes. Of the windows that a slice is in,
//! the first and the last wait in the closing queue; each window queues the next as it closes.

use std::ops::ControlFlow;
use std::sync::Arc;

use millbeck_state::{BoxError, Stamped, Version, Window, WindowOrder};

use super::window_results::write_stored_key;
use super::{Addition, Context, WindowResults, Windowing, fold_row};
use crate::codec::{Codec, decode_key};
use crate::topology::SharedStore;
use crate::{Data, Result, TimeWindows, Windows};

const ORDER: WindowOrder = WindowOrder::Start;

/// Adds a slice's aggregate to that of a window.
pub(crate) type MergeSlice<K, A> =
    Arc<dyn Fn(&K, &mut Option<A>, &A) -> Result<(), BoxError> + Send + Sync>;

pub(crate) struct Slices<K, A> {
    pub(crate) store: SharedStore<A>,
    pub(crate) keys: Arc<dyn Codec<K>>,
    pub(crate) merge: MergeSlice<K, A>,
    pub(crate) windows: TimeWindows,
}

impl<K: 'static, A: Data> Slices<K, A> {
    /// A window's row, and the next window if that shares a slice with it.
    pub(super) fn assemble(
        &self,
        context: &mut Context,
        (key, window): (&[u8], Window),
    ) -> Result<(Option<Stamped<A>>, Option<Window>)> {
        let (decoded, next) = (decode_key(&*self.keys, key)?, self.windows.after(window));
        let (mut row, mut outcome, mut newest) = (None, Ok(Some(())), i64::MIN);
        let range = ORDER.range_of(key, window.start..=window.end - 1);
        let mut store = self.store.borrow_mut();
        store.scan(&range, Version::Current, |_, slice| {
            newest = slice.timestamp;
            if matches!(outcome, Ok(Some(()))) {
                let merge = |merged: &mut Option<A>| (self.merge)(&decoded, merged, &slice.value);
                outcome = context.attempt_for_row(|| fold_row(&mut row, newest, merge));
            }
            ControlFlow::Continue(())
        })?;
        Ok((outcome?.and(row), (newest >= next.start).then_some(next)))
    }

    /// Returns whether the slice is new.
    fn add(
        &self,
        context: &mut Context,
        stored: &[u8],
        record: &Addition<'_, K, A>,
    ) -> Result<bool> {
        let fold = |row: &mut Option<Stamped<A>>| {
            let is_new = row.is_none();
            fold_row(row, record.timestamp, record.add).map(|()| is_new)
        };
        let mut store = self.store.borrow_mut();
        if !context.failures.may_skip {
            return store.update(stored, fold)?;
        }
        let mut copy = store.get(stored)?.cloned();
        let Some(is_new) = context.attempt_for_row(|| fold(&mut copy))? else {
            return Ok(false);
        };
        store.put(stored, copy)?;
        Ok(is_new)
    }
}

pub(crate) struct SlicedAggregate {
    windows: TimeWindows,
    stored_key: Vec<u8>,
}

impl SlicedAggregate {
    pub(crate) fn new(windows: TimeWindows) -> Self {
        Self {
            windows,
            stored_key: Vec::new(),
        }
    }
}

impl<K: Clone + 'static, A: Data> Windowing<K, A> for SlicedAggregate {
    fn add(
        &mut self,
        results: &mut WindowResults<K, A>,
        context: &mut Context,
        key: &[u8],
        record: &Addition<'_, K, A>,
    ) -> Result<()> {
        let closed = results.observe(context, record.timestamp);
        let (first, last) = self.windows.first_and_last(record.timestamp);
        if first.end <= closed {
            // A closed window that is still waiting would get the record through their slice.
            while !results.emit_closed(context, record.headers)? {}
            record.drop_late(context, key)?;
        }
        if last.end > closed {
            let slice = self.windows.slice_of(record.timestamp);
            write_stored_key(&mut self.stored_key, ORDER, (key, slice));
            let slices = results.slices.as_ref().expect("it was built with slices");
            let is_new = slices.add(context, &self.stored_key, record)?;
            let mut open = (self.windows.windows_of(record.timestamp)).filter(|it| it.end > closed);
            if results.may_be_torn {
                // A commit that lands in part could lose a window's successor.
                open.try_for_each(|window| results.await_closing((key, window)))?;
            } else if is_new {
                let mut ends = open.next().into_iter().chain([last]);
                ends.try_for_each(|window| results.await_closing((key, window)))?;
            }
        }
        results.finish(context, last.start, record.headers)
    }
}
