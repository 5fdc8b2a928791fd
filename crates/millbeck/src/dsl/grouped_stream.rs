//! Aggregating a stream by key.

use super::aggregation::Aggregation;
use super::fold::{aggregating, reducing};
use super::{Outcome, Stream, Table, WindowedStream};
use crate::Data;
use crate::operators::Emits;

/// A stream on its way to being aggregated.
///
/// Each aggregation makes one store, and a repartition topic if the key has changed. Records with a
/// null key or value are dropped and counted, and an aggregate that becomes null is deleted. A result's
/// timestamp is the greatest of its records'.
///
/// ```
/// # use millbeck::*;
/// let bids = Topic::<String, i64>::new("bids");
/// let builder = Builder::new();
/// let by_lot = builder.stream(&bids).group_by_key();
/// let count = by_lot.count().named("count").queryable();
/// let best = by_lot.reduce(|_, bid, best| *best = *bid.max(best)).named("best").queryable();
///
/// let mut driver = TestDriver::new(&builder.build()?)?;
/// driver.send(&bids, "vase".into(), 70, 0)?;
/// driver.send(&bids, "vase".into(), 40, 1)?;
/// assert_eq!(driver.store(&count).get(&"vase".into())?.map(|row| row.value), Some(2));
/// assert_eq!(driver.store(&best).get(&"vase".into())?.map(|row| row.value), Some(70));
/// # Ok::<(), Error>(())
/// ```
pub struct GroupedStream<K, V> {
    pub(super) stream: Stream<K, V>,
}

impl<K: Clone + 'static, V: Data> GroupedStream<K, V> {
    /// Aggregates within [`SlidingWindows`](crate::SlidingWindows), [`SessionWindows`](crate::SessionWindows),
    /// or any [`Windows`](crate::Windows), such as [`TimeWindows`](crate::TimeWindows).
    pub fn windowed_by<W>(&self, windows: W) -> WindowedStream<K, V, W> {
        WindowedStream {
            stream: self.stream.clone(),
            windows,
            emits: Emits::Updates,
            by_wall_clock: false,
        }
    }

    /// Counts each key's records.
    pub fn count(&self) -> Table<K, i64> {
        self.aggregate(|| 0, |_, _, count| *count += 1)
    }

    /// Takes a key's first value as its aggregate, and adds each later one to it, in place.
    pub fn reduce<R: Outcome>(
        &self,
        add: impl Fn(&K, &V, &mut V) -> R + Send + Sync + 'static,
    ) -> Table<K, V> {
        Aggregation::of(&self.stream, reducing(add)).by_key()
    }

    /// Adds each record to its key's aggregate, in place.
    ///
    /// ```
    /// # use millbeck::*;
    /// # let [input, output] = ["input", "output"].map(Topic::<i64, i64>::new);
    /// # let builder = Builder::new();
    /// let squares = builder.stream(&input).group_by_key().aggregate(|| 0_i64, |_, value, sum| *sum += value * value);
    /// let squares = squares.queryable();
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&input, 1, 3, 0)?;
    /// driver.send(&input, 1, 4, 0)?;
    /// assert_eq!(driver.store(&squares).value(&1)?, Some(25));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn aggregate<A: Data, R: Outcome>(
        &self,
        initial: impl Fn() -> A + Send + Sync + 'static,
        add: impl Fn(&K, &V, &mut A) -> R + Send + Sync + 'static,
    ) -> Table<K, A> {
        Aggregation::of(&self.stream, aggregating(initial, add)).by_key()
    }
}
