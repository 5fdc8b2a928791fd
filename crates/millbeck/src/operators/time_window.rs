//! Aggregation in windows that follow from a timestamp: tumbling, hopping, unlimited and users' own.

use millbeck_state::Window;

use super::{Addition, Context, WindowResults, Windowing, fold_row};
use crate::time::millis;
use crate::{Data, DropReason, Error, Result, Windows};

pub(crate) struct TimeWindowAggregate<W> {
    windows: W,
    size_ms: i64,
    size_varies: bool,
}

impl<W: Windows> TimeWindowAggregate<W> {
    pub(crate) fn new(windows: W) -> Self {
        Self {
            size_ms: millis(windows.size()),
            size_varies: windows.size_varies(),
            windows,
        }
    }

    /// Retention and keys both rest on the size, so a window that breaks the contract would be lost.
    #[inline]
    fn check(&self, Window { start, end }: Window, timestamp: i64) -> Result<()> {
        let full_end = start.saturating_add(self.size_ms);
        let fault = if start > timestamp || (end <= timestamp && end != i64::MAX) {
            format!("does not contain the timestamp {timestamp}")
        } else if end > full_end || (end < full_end && !self.size_varies) {
            format!("does not have the size {} ms", self.size_ms)
        } else {
            return Ok(());
        };
        Err(Error::function("windows")(
            format!("the window from {start} to {end} {fault}").into(),
        ))
    }
}

impl<K: Clone + 'static, A: Data, W: Windows> Windowing<K, A> for TimeWindowAggregate<W> {
    fn add(
        &mut self,
        results: &mut WindowResults<K, A>,
        context: &mut Context,
        key: &[u8],
        record: &Addition<'_, K, A>,
    ) -> Result<()> {
        let Addition {
            timestamp,
            headers,
            add,
            ..
        } = *record;
        let closed = results.observe(context, timestamp);
        let (mut newest, mut is_late) = (None, false);
        for window in self.windows.windows_of(timestamp) {
            self.check(window, timestamp)?;
            newest = newest.max(Some(window.start));
            if window.end <= closed {
                is_late = true;
            } else {
                results.write(context, (key, window), (timestamp, headers), |row| {
                    fold_row(row, timestamp, add)
                })?;
            }
        }
        if is_late {
            record.drop_late(context, key)?;
        } else if newest.is_none() {
            context.drop_record(DropReason::NoWindow)?;
        }
        results.finish(context, newest.unwrap_or(i64::MIN), headers)
    }
}
