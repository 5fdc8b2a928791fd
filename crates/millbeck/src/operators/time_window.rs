//! Aggregation in tumbling and hopping windows.

use millbeck_state::Window;

use super::{Context, Fold, WindowResults, fold_row};
use crate::codec::{Data, encode_key};
use crate::{DropReason, Record, Result};

pub(crate) struct TimeWindowAggregate<K, V, A> {
    size_ms: i64,
    advance_ms: i64,
    add: Fold<K, V, A>,
    key: Vec<u8>,
    stored_key: Vec<u8>,
}

impl<K: Clone + 'static, V, A: Data> TimeWindowAggregate<K, V, A> {
    pub(crate) fn new(size_ms: i64, advance_ms: i64, add: Fold<K, V, A>) -> Self {
        Self {
            size_ms,
            advance_ms,
            add,
            key: Vec::new(),
            stored_key: Vec::new(),
        }
    }

    pub(crate) fn process(
        &mut self,
        results: &mut WindowResults<K, A>,
        context: &mut Context,
        record: &Record<K, V>,
    ) -> Result<()> {
        let Some(key) = encode_key(&*results.keys, &record.key, &mut self.key)? else {
            return context.drop_record(DropReason::NullKey);
        };
        let timestamp = record.timestamp;
        let closed = results.observe(context, timestamp);
        let first = (timestamp - self.size_ms + self.advance_ms).max(0) / self.advance_ms;
        let last = timestamp / self.advance_ms;
        let mut is_late = false;
        for start in (first..=last).map(|index| index * self.advance_ms) {
            let window = Window {
                start,
                end: start.saturating_add(self.size_ms),
            };
            if window.end <= closed {
                is_late = true;
                continue;
            }
            results.write(
                context,
                (key, window),
                &mut self.stored_key,
                (timestamp, &record.headers),
                |row| {
                    fold_row(row, timestamp, |aggregate| {
                        (self.add)(&record.key, &record.value, aggregate)
                    })
                },
            )?;
        }
        if is_late {
            context.drop_record(DropReason::Late)?;
        }
        results.finish(context, last * self.advance_ms, &record.headers)
    }
}
