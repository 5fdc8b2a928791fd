//! Aggregating a stream by key and window.

use std::sync::Arc;

use super::aggregation::Aggregation;
use super::fold::{aggregating, merging, reducing};
use super::{Outcome, SessionWindows, SlidingWindows, Stream, Table, TimeWindows, Windows};
use crate::operators::{Emits, Fold};
use crate::{Data, Windowed};

/// A stream on its way to being aggregated in windows of the kind `W`.
///
/// Each aggregation makes a store, and a repartition topic if the key has changed. Null values are
/// aggregated like any others, except in sliding windows. Records with a null key are dropped and
/// counted, and so are those that come too late for a window. A result's timestamp is the greatest of
/// its records'.
///
/// ```
/// # use std::time::Duration;
/// # use millbeck::*;
/// let (clicks, counts) = (Topic::<String, i64>::new("clicks"), Topic::new("counts"));
/// let minutes = TimeWindows::tumbling(Duration::from_secs(60), Duration::ZERO);
/// let builder = Builder::new();
/// let per_minute = builder.stream(&clicks).group_by_key().windowed_by(minutes).emit_final().count();
/// per_minute.to_stream().select_key(|key, _| key.window.start).to(&counts);
///
/// let mut driver = TestDriver::new(&builder.build()?)?;
/// for timestamp in [1_000, 2_000, 60_000] {
///     driver.send(&clicks, "home".into(), 1, timestamp)?;
/// }
/// assert_eq!(driver.read(&counts)?, [Record::new(0, Some(2), 2_000)]);
/// # Ok::<(), Error>(())
/// ```
pub struct WindowedStream<K, V, W> {
    pub(super) stream: Stream<K, V>,
    pub(super) windows: W,
    pub(super) emits: Emits,
    pub(super) by_wall_clock: bool,
}

impl<K: Clone + 'static, V: Data, W> WindowedStream<K, V, W> {
    /// Emits each window once, when it closes, in place of its updates. Queries see it only from then,
    /// unless they [ask for open windows](crate::StoreRef::with_open_windows).
    ///
    /// This takes a further store, for the windows that are waiting.
    pub fn emit_final(self) -> Self {
        Self {
            emits: Emits::Final,
            ..self
        }
    }

    /// Puts each record in windows by the wall clock as it is aggregated, whatever its timestamp. So none
    /// is late, and windows close by the wall clock, with records or without.
    ///
    /// Each record still counts once. But one that is processed again after a crash, or in a backlog,
    /// falls into the windows of that moment.
    pub fn by_processing_time(self) -> Self {
        Self {
            by_wall_clock: true,
            ..self
        }
    }

    pub(super) fn folding<A: Data>(&self, add: Fold<K, V, A>) -> Aggregation<K, A> {
        let mut aggregation = Aggregation::of(&self.stream, add).emitting(self.emits);
        aggregation.by_wall_clock = self.by_wall_clock;
        aggregation
    }
}

impl<K: Clone + 'static, V: Data, W: Windows> WindowedStream<K, V, W> {
    /// As [`emit_final`](Self::emit_final), but a window is lost, and counted as late, if time jumps so
    /// far that it passes its retention as it closes. Kafka Streams does this; use it only to compare
    /// results with that.
    pub fn emit_final_if_retained(self) -> Self {
        Self {
            emits: Emits::FinalIfRetained,
            ..self
        }
    }

    /// Counts the records of each key in each window.
    pub fn count(&self) -> Table<Windowed<K>, i64> {
        self.aggregate(|| 0, |_, _, count| *count += 1)
    }

    /// As [`aggregate`](Self::aggregate), with a window's first value as its first aggregate.
    pub fn reduce<R: Outcome>(
        &self,
        add: impl Fn(&K, &V, &mut V) -> R + Send + Sync + 'static,
    ) -> Table<Windowed<K>, V> {
        self.folding(reducing(add)).in_windows(&self.windows)
    }

    /// Adds each record to every open window that it falls into, oldest first.
    pub fn aggregate<A: Data, R: Outcome>(
        &self,
        initial: impl Fn() -> A + Send + Sync + 'static,
        add: impl Fn(&K, &V, &mut A) -> R + Send + Sync + 'static,
    ) -> Table<Windowed<K>, A> {
        self.folding(aggregating(initial, add))
            .in_windows(&self.windows)
    }
}

impl<K: Clone + 'static, V: Data> WindowedStream<K, V, TimeWindows> {
    /// As [`emit_final`](Self::emit_final) and then [`aggregate_in_parts`](Self::aggregate_in_parts), at a
    /// cost for each record that does not grow with the overlap of hopping windows.
    ///
    /// A record is added once, to the aggregate of a slice of time. As a window closes, its slices are
    /// merged into the initial aggregate, oldest first. So the result must not depend on the order of
    /// the records, and queries cannot see open windows. This takes a further store, for the slices.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use millbeck::*;
    /// # let (sales, totals) = (Topic::<String, i64>::new("sales"), Topic::new("totals"));
    /// # let builder = Builder::new();
    /// let [minute, hour] = [60, 3600].map(Duration::from_secs);
    /// let last_hour = builder.stream(&sales).group_by_key().windowed_by(TimeWindows::hopping(hour, minute, Duration::ZERO));
    /// let sums = last_hour.aggregate_in_slices(|| 0_i64, |_, amount, sum| *sum += amount, |_, sum, slice| *sum += slice);
    /// sums.to_stream().select_key(|key, _| key.window.start).to(&totals);
    ///
    /// let mut driver = TestDriver::new(&builder.build()?)?;
    /// for (amount, timestamp) in [(1, 0), (2, 60_000), (4, 3_660_000)] {
    ///     driver.send(&sales, "shop".into(), amount, timestamp)?;
    /// }
    /// assert_eq!(driver.read(&totals)?, [Record::new(0, Some(3), 60_000), Record::new(60_000, Some(2), 60_000)]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn aggregate_in_slices<A: Data, R: Outcome>(
        &self,
        initial: impl Fn() -> A + Send + Sync + 'static,
        add: impl Fn(&K, &V, &mut A) -> R + Send + Sync + 'static,
        merge: impl Fn(&K, &mut A, &A) -> R + Send + Sync + 'static,
    ) -> Table<Windowed<K>, A> {
        let (initial, merge) = (Arc::new(initial), Arc::new(merge));
        let shared = (initial.clone(), merge.clone());
        let merge_slice = Arc::new(move |key: &K, aggregate: &mut Option<A>, slice: &A| {
            let (initial, merge) = &shared;
            merge(key, aggregate.get_or_insert_with(&**initial), slice).into_result()
        });
        let merge_part = move |key: &K, slice: &mut A, part: &A| merge(key, slice, part);
        self.folding_in_parts(move || initial(), add, merge_part)
            .in_slices(self.windows, merge_slice)
    }
}

impl<K: Clone + 'static, V: Data> WindowedStream<K, V, SlidingWindows> {
    /// Counts the records of each key in each window.
    pub fn count(&self) -> Table<Windowed<K>, i64> {
        self.aggregate(|| 0, |_, _, count| *count += 1)
    }

    /// As [`aggregate`](Self::aggregate), with a window's first value as its first aggregate.
    pub fn reduce<R: Outcome>(
        &self,
        add: impl Fn(&K, &V, &mut V) -> R + Send + Sync + 'static,
    ) -> Table<Windowed<K>, V> {
        self.folding(reducing(add))
            .in_sliding_windows(&self.windows)
    }

    /// Adds each record to every open window that contains it, and makes the windows that end at it and
    /// start after it. Null values are dropped and counted.
    ///
    /// This takes a further store, which is written only for records that are late for some windows.
    pub fn aggregate<A: Data, R: Outcome>(
        &self,
        initial: impl Fn() -> A + Send + Sync + 'static,
        add: impl Fn(&K, &V, &mut A) -> R + Send + Sync + 'static,
    ) -> Table<Windowed<K>, A> {
        self.folding(aggregating(initial, add))
            .in_sliding_windows(&self.windows)
    }
}

impl<K: Clone + 'static, V: Data> WindowedStream<K, V, SessionWindows> {
    /// Counts the records of each session.
    pub fn count(&self) -> Table<Windowed<K>, i64> {
        self.aggregate(
            || 0,
            |_, _, count| *count += 1,
            |_, count, other| *count += other,
        )
    }

    /// As [`aggregate`](Self::aggregate), with a session's first value as its first aggregate. `add`
    /// also merges sessions, each into the one before it.
    pub fn reduce<R: Outcome>(
        &self,
        add: impl Fn(&K, &V, &mut V) -> R + Send + Sync + 'static,
    ) -> Table<Windowed<K>, V> {
        let add = reducing(add);
        self.folding(add.clone()).in_sessions(
            &self.windows,
            Arc::new(move |key, aggregate, other| add(key, &other, aggregate)),
        )
    }

    /// Adds each record to a session.
    ///
    /// The open sessions within the gap of the record are deleted and merged, oldest first, into the
    /// initial aggregate; then the record is added.
    pub fn aggregate<A: Data, R: Outcome>(
        &self,
        initial: impl Fn() -> A + Send + Sync + 'static,
        add: impl Fn(&K, &V, &mut A) -> R + Send + Sync + 'static,
        merge: impl Fn(&K, &mut A, A) -> R + Send + Sync + 'static,
    ) -> Table<Windowed<K>, A> {
        let initial = Arc::new(initial);
        let shared = initial.clone();
        self.folding(aggregating(move || initial(), add))
            .in_sessions(&self.windows, merging(move || shared(), merge))
    }
}
