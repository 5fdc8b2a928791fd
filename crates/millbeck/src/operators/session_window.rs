//! Aggregation in sessions, which grow and merge as records arrive.

use std::ops::ControlFlow;

use millbeck_state::{Stamped, Store, Version, Window, WindowOrder};

use super::{Addition, Context, Merge, WindowResults, Windowing, fold_row};
use crate::{Data, DropReason, Error, Result};

pub(crate) struct SessionAggregate<K, A> {
    gap_ms: i64,
    merge: Merge<K, A>,
    /// The sessions that the present record touches.
    touched: Vec<Window>,
}

impl<K, A> SessionAggregate<K, A> {
    pub(crate) fn new(gap_ms: i64, merge: Merge<K, A>) -> Self {
        Self {
            gap_ms,
            merge,
            touched: Vec::new(),
        }
    }
}

impl<K: Clone + 'static, A: Data> Windowing<K, A> for SessionAggregate<K, A> {
    fn add(
        &mut self,
        results: &mut WindowResults<K, A>,
        context: &mut Context,
        key: &[u8],
        record: &Addition<'_, K, A>,
    ) -> Result<()> {
        let closed = results.observe(context, record.timestamp);
        let point = Window {
            start: record.timestamp,
            end: record.timestamp,
        };
        // A closed session is final, however long the store keeps it.
        let reach = Window {
            start: (point.start - self.gap_ms).max(closed.saturating_add(1)),
            end: point.end.saturating_add(self.gap_ms),
        };
        find_sessions(
            &mut results.table.store.borrow_mut(),
            key,
            reach,
            &mut self.touched,
        )?;
        let session = self.touched.iter().fold(point, |session, other| Window {
            start: session.start.min(other.start),
            end: session.end.max(other.end),
        });
        if session.end <= closed {
            context.drop_record(DropReason::Late)?;
            return results.finish(context, session.end, record.headers);
        }

        let mut merged = None;
        let mut absorb = |row: &mut Option<Stamped<A>>| {
            let absorbed = row
                .take()
                .map(|row| (self.merge)(record.key, &mut merged, row.value));
            absorbed.unwrap_or(Ok(())).map_err(Error::function("merge"))
        };
        // A session that stays a single point is updated where it is, without a tombstone.
        for &old in self.touched.iter().filter(|_| session != point) {
            results.write(context, (key, old), (old.end, record.headers), &mut absorb)?;
        }
        results.write(
            context,
            (key, session),
            (session.end, record.headers),
            |row| {
                if let Some(row) = row.take() {
                    (self.merge)(record.key, &mut merged, row.value)
                        .map_err(Error::function("merge"))?;
                }
                fold_row(row, session.end, |aggregate| {
                    *aggregate = merged;
                    (record.add)(aggregate)
                })
            },
        )?;
        results.finish(context, session.end, record.headers)
    }
}

/// Finds the sessions of `key` that overlap `reach`, oldest first.
fn find_sessions<A: Clone>(
    store: &mut Store<A>,
    key: &[u8],
    reach: Window,
    found: &mut Vec<Window>,
) -> Result<()> {
    found.clear();
    let mut damage = None;
    store.scan(
        &WindowOrder::End.range_of(key, reach.start..=i64::MAX),
        Version::Current,
        |stored, _| {
            match WindowOrder::End.decode_key(stored) {
                Ok((_, session)) if session.start <= reach.end => {
                    found.push(session);
                    return ControlFlow::Continue(());
                }
                // One key's open sessions do not overlap, so all further ones start later still.
                Ok(_) => {}
                Err(error) => damage = Some(error),
            }
            ControlFlow::Break(())
        },
    )?;
    damage.map_or(Ok(()), |error| Err(error.into()))
}
