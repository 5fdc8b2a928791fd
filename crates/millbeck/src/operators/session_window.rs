//! Aggregation in sessions, which grow and merge as records arrive.

use std::ops::ControlFlow;

use millbeck_state::{Stamped, Store, Version, Window, WindowOrder};

use super::{Addition, Context, Merge, WindowResults, Windowing, fold_row};
use crate::{Data, Error, Result};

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
            record.drop_late(context, key)?;
            return results.finish(context, session.end, record.headers);
        }
        self.replace_touched(results, context, (key, session), record)?;
        results.finish(context, session.end, record.headers)
    }
}

impl<K: Clone + 'static, A: Data> SessionAggregate<K, A> {
    /// Merges the touched sessions and the record into `session`.
    fn replace_touched(
        &self,
        results: &mut WindowResults<K, A>,
        context: &mut Context,
        (key, session): (&[u8], Window),
        record: &Addition<'_, K, A>,
    ) -> Result<()> {
        let merge = |merged: &mut Option<A>, old| {
            (self.merge)(record.key, merged, old).map_err(Error::function("merge"))
        };
        // Old sessions are deleted as they are merged. If a failure may be skipped, that is too early.
        let (mut merged, is_prepared) = (None, context.failures.may_skip);
        if is_prepared {
            let copies = self.touched.iter().map(|&old| results.copy_of((key, old)));
            let copies = copies.collect::<Result<Vec<_>>>()?;
            let prepare = |_: &mut Context| {
                copies
                    .into_iter()
                    .flatten()
                    .try_for_each(|old| merge(&mut merged, old))?;
                (record.add)(&mut merged).map_err(Error::function("aggregate"))
            };
            if context.attempt(prepare)?.is_none() {
                return Ok(());
            }
        }
        let absorb = |row: &mut Option<Stamped<A>>, merged: &mut Option<A>| match row.take() {
            Some(row) if !is_prepared => merge(merged, row.value),
            _ => Ok(()),
        };
        // A session that stays a single point is updated where it is, without a tombstone.
        for &old in self.touched.iter().filter(|_| session.start != session.end) {
            let cause = (old.end, record.headers);
            results.write(context, (key, old), cause, |row| absorb(row, &mut merged))?;
        }
        let cause = (session.end, record.headers);
        results.write(context, (key, session), cause, |row| {
            absorb(row, &mut merged)?;
            fold_row(row, session.end, |aggregate| {
                *aggregate = merged;
                if is_prepared {
                    Ok(())
                } else {
                    (record.add)(aggregate)
                }
            })
        })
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
