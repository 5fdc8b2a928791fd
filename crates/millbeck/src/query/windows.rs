//! Reading window and session stores.

use std::ops::{Bound, RangeBounds, RangeInclusive};

use millbeck_state::{KeyRange, Layout, Window, WindowOrder};

use super::{Scan, StoreReader, map_bound};
use crate::codec::encode_key;
use crate::{Data, Error, Result, Windowed};

type WindowScan<'a, K, V> = Result<Scan<'a, Windowed<K>, V>>;

impl<'a, K: Clone + 'static, V: Data> StoreReader<'a, Windowed<K>, V> {
    /// A key's windows that start within `times`, oldest first. Sessions are chosen by their end.
    pub fn windows(&self, key: &K, times: RangeInclusive<i64>) -> WindowScan<'a, K, V> {
        let (order, key) = (self.order()?, in_window(key, 0));
        let mut buffer = Vec::new();
        let Some(stored) = encode_key(&*self.keys.in_stores, &key, &mut buffer)? else {
            return Ok(self.select(0..0, KeyRange::all()));
        };
        let range = order.range_of(&order.decode_key(stored)?.0, times);
        let count = self.rows.partitions()?;
        let partitions = match self.likely_partition(&key, count)? {
            Some(own) if !self.rows.page(own, range.clone(), 1)?.rows.is_empty() => own..own + 1,
            _ => 0..count,
        };
        Ok(self.select(partitions, range))
    }

    /// As [`windows`](Self::windows), for a range of keys, which may be `..`.
    ///
    /// Each key's windows come oldest first, but those of different keys may be interleaved.
    pub fn windows_of_keys(
        &self,
        keys: impl RangeBounds<K>,
        times: RangeInclusive<i64>,
    ) -> WindowScan<'a, K, V> {
        let order = self.order()?;
        // A bound goes before all of its key's windows, or after them all.
        let edge = |bound: Bound<&K>, time_if_included: i64| {
            let time = match bound {
                Bound::Excluded(_) => !time_if_included,
                _ => time_if_included,
            };
            map_bound(bound, |key| {
                let stored = self.stored_bound(&in_window(key, 0))?;
                let mut edge = order.decode_key(&stored)?.0.into_owned();
                order.encode_key(&mut edge, 0, in_window(&(), time).window);
                Ok(edge)
            })
        };
        let range = KeyRange::new(
            edge(keys.start_bound(), i64::MIN)?,
            edge(keys.end_bound(), i64::MAX)?,
        );
        self.in_key_order(range.during(times))
    }

    /// A key's sessions that end at `earliest_end` or later and start at `latest_start` or earlier.
    pub fn sessions(&self, key: &K, earliest_end: i64, latest_start: i64) -> WindowScan<'a, K, V> {
        let scan = self.windows(key, self.ending_from(earliest_end)?)?;
        Ok(scan.keeping(move |key| key.window.start <= latest_start))
    }

    /// As [`sessions`](Self::sessions), for a range of keys, which may be `..`.
    pub fn sessions_of_keys(
        &self,
        keys: impl RangeBounds<K>,
        earliest_end: i64,
        latest_start: i64,
    ) -> WindowScan<'a, K, V> {
        let scan = self.windows_of_keys(keys, self.ending_from(earliest_end)?)?;
        Ok(scan.keeping(move |key| key.window.start <= latest_start))
    }

    fn ending_from(&self, earliest_end: i64) -> Result<RangeInclusive<i64>> {
        match self.order()? {
            WindowOrder::End => Ok(earliest_end..=i64::MAX),
            WindowOrder::Start => Err(Error::Topology(
                "the store has windows, not sessions; read it with `windows`".to_owned(),
            )),
        }
    }

    fn order(&self) -> Result<WindowOrder> {
        match self.keys.layout {
            Layout::Windowed { order, .. } => Ok(order),
            _ => Err(Error::Topology(
                "the table is not the result of a windowed aggregation".to_owned(),
            )),
        }
    }
}

fn in_window<K: Clone>(key: &K, time: i64) -> Windowed<K> {
    Windowed {
        key: key.clone(),
        window: Window {
            start: time,
            end: time,
        },
    }
}
