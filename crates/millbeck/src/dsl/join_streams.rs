//! Joining two streams.

use std::time::Duration;

use super::Stream;
use super::sink::NullKeys;
use crate::operators::{Join, StreamJoin, StreamJoinRules};
use crate::time::millis;
use crate::topology::{Node, Role};
use crate::{Data, StoreOptions};

/// How close in time two records must be to be joined. Both bounds are inclusive.
///
/// Each side remembers a record until it has had one that is `before + after + grace` later. A record
/// is never turned away for being late: it meets whatever the other side still remembers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct JoinWindows(StreamJoinRules);

impl JoinWindows {
    /// Joins records that are at most `difference` apart, whichever is first.
    pub fn new(difference: Duration, grace: Duration) -> Self {
        Self(StreamJoinRules {
            before_ms: millis(difference),
            after_ms: millis(difference),
            grace_ms: millis(grace),
            is_eager: false,
        })
    }

    /// How long before the left record the right one may be.
    pub fn before(mut self, before: Duration) -> Self {
        self.0.before_ms = millis(before);
        self
    }

    /// How long after the left record the right one may be.
    pub fn after(mut self, after: Duration) -> Self {
        self.0.after_ms = millis(after);
        self
    }

    /// Makes a left or outer join emit a record that has no partner yet at once, and again with each
    /// partner that comes later. This is how ksqlDB joins when no grace period is given.
    pub fn emit_eagerly(mut self) -> Self {
        self.0.is_eager = true;
        self
    }
}

impl<K: Clone + 'static, V: Data> Stream<K, V> {
    /// Joins each pair of records that have the same key and are close enough in time.
    ///
    /// A result has the later timestamp, and the headers of the record that arrived second. Records
    /// with a null key or value are dropped and counted. Each side has a store, and is shuffled if its
    /// key has changed; otherwise both topics must have equally many partitions. A stream may be
    /// joined to itself.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use millbeck::{Builder, JoinWindows, TestDriver, Topic};
    /// let [views, clicks, pairs] = ["views", "clicks", "pairs"].map(Topic::<i64, String>::new);
    /// let soon_after = JoinWindows::new(Duration::from_secs(10), Duration::ZERO).before(Duration::ZERO);
    /// let builder = Builder::new();
    /// let pair = |_: &i64, view: &String, click: &String| format!("{view}, then {click}");
    /// builder.stream(&views).join(&builder.stream(&clicks), soon_after, pair).to(&pairs);
    ///
    /// let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&views, 7, "boots".into(), 1_000)?;
    /// driver.send(&clicks, 7, "buy".into(), 4_000)?;
    /// assert_eq!(driver.read(&pairs)?[0].value, "boots, then buy");
    /// # Ok::<(), millbeck::Error>(())
    /// ```
    ///
    /// The keys must have one type:
    ///
    /// ```compile_fail,E0308
    /// # use std::time::Duration;
    /// let windows = millbeck::JoinWindows::new(Duration::ZERO, Duration::ZERO);
    /// let builder = millbeck::Builder::new();
    /// let clicks = builder.stream::<i32, String>("clicks");
    /// builder.stream::<i64, String>("views").join(&clicks, windows, |_, _, _| 1);
    /// ```
    pub fn join<R: Data, W: Clone + 'static>(
        &self,
        other: &Stream<K, R>,
        windows: JoinWindows,
        join: impl Fn(&K, &V, &R) -> W + Send + Sync + 'static,
    ) -> Stream<K, W> {
        self.join_within(other, windows, Join::inner(join))
    }

    /// As [`join`](Self::join), and a record of this stream that finds no partner is joined to `None`.
    ///
    /// It waits, in a further store, until a record of either side is later than its window's end plus
    /// the grace, and keeps its own timestamp and headers. The wall clock releases nothing. One with a
    /// null key, or whose window has ended when it arrives, does not wait.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use millbeck::*;
    /// # let [left, right, output] = ["left", "right", "output"].map(Topic::<i64, i64>::new);
    /// let windows = JoinWindows::new(Duration::from_secs(1), Duration::ZERO);
    /// # let builder = Builder::new();
    /// let sum = |_: &i64, left: &i64, right: Option<&i64>| left + right.unwrap_or(&0);
    /// builder.stream(&left).left_join(&builder.stream(&right), windows, sum).to(&output);
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&left, 1, 5, 0)?;
    /// driver.send(&right, 2, 7, 1_001)?;
    /// assert_eq!(driver.read(&output)?, [Record::new(1, 5, 0)]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn left_join<R: Data, W: Clone + 'static>(
        &self,
        other: &Stream<K, R>,
        windows: JoinWindows,
        join: impl Fn(&K, &V, Option<&R>) -> W + Send + Sync + 'static,
    ) -> Stream<K, W> {
        self.join_within(other, windows, Join::left(join))
    }

    /// As [`left_join`](Self::left_join), for the records of both streams.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use millbeck::*;
    /// # let [left, right, output] = ["left", "right", "output"].map(Topic::<i64, i64>::new);
    /// let windows = JoinWindows::new(Duration::from_secs(1), Duration::ZERO);
    /// # let builder = Builder::new();
    /// let sum = |_: &i64, left: Option<&i64>, right: Option<&i64>| left.unwrap_or(&0) + right.unwrap_or(&0);
    /// builder.stream(&left).outer_join(&builder.stream(&right), windows, sum).to(&output);
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&right, 2, 7, 0)?;
    /// driver.send(&left, 1, 5, 1_001)?;
    /// assert_eq!(driver.read(&output)?, [Record::new(2, 7, 0)]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn outer_join<R: Data, W: Clone + 'static>(
        &self,
        other: &Stream<K, R>,
        windows: JoinWindows,
        join: impl Fn(&K, Option<&V>, Option<&R>) -> W + Send + Sync + 'static,
    ) -> Stream<K, W> {
        self.join_within(other, windows, Join::outer(join))
    }

    /// As [`left_join`](Self::left_join), but two records are partners only if `matches` says so.
    ///
    /// Filtering the results would not do the same: a record whose pairs all fail is joined to `None`.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use millbeck::*;
    /// # let [bills, payments, output] = ["bills", "payments", "output"].map(Topic::<i64, i64>::new);
    /// let windows = JoinWindows::new(Duration::from_secs(1), Duration::ZERO);
    /// # let builder = Builder::new();
    /// let covers = |_: &i64, bill: &i64, payment: &i64| payment >= bill;
    /// let owed = |_: &i64, bill: &i64, payment: Option<&i64>| payment.map_or(*bill, |_| 0);
    /// builder.stream(&bills).left_join_if(&builder.stream(&payments), windows, covers, owed).to(&output);
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&bills, 1, 50, 0)?;
    /// driver.send(&payments, 1, 20, 10)?;
    /// driver.send(&payments, 2, 7, 1_001)?;
    /// assert_eq!(driver.read(&output)?, [Record::new(1, 50, 0)]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn left_join_if<R: Data, W: Clone + 'static>(
        &self,
        other: &Stream<K, R>,
        windows: JoinWindows,
        matches: impl Fn(&K, &V, &R) -> bool + Send + Sync + 'static,
        join: impl Fn(&K, &V, Option<&R>) -> W + Send + Sync + 'static,
    ) -> Stream<K, W> {
        self.join_within(other, windows, Join::left(join).when(matches))
    }

    /// As [`left_join_if`](Self::left_join_if), for the records of both streams.
    pub fn outer_join_if<R: Data, W: Clone + 'static>(
        &self,
        other: &Stream<K, R>,
        windows: JoinWindows,
        matches: impl Fn(&K, &V, &R) -> bool + Send + Sync + 'static,
        join: impl Fn(&K, Option<&V>, Option<&R>) -> W + Send + Sync + 'static,
    ) -> Stream<K, W> {
        self.join_within(other, windows, Join::outer(join).when(matches))
    }

    fn join_within<R: Data, W: Clone + 'static>(
        &self,
        other: &Stream<K, R>,
        JoinWindows(rules): JoinWindows,
        join: Join<K, V, R, W>,
    ) -> Stream<K, W> {
        // A side that stays where it is decides how the other's keys are written, and so placed.
        let keys = match (self.key_changed, other.key_changed) {
            (true, false) => other.keys.clone(),
            _ => self.keys.clone(),
        };
        let (kind, is_self_join) = (join.kind, self.place.id_of(&other.place) == self.place.id);
        let null_keys = |is_kept| {
            if is_kept {
                NullKeys::Keep
            } else {
                NullKeys::Drop
            }
        };
        let left = self.port(keys.clone(), null_keys(kind.keeps_left()));
        let right = match is_self_join {
            true => left.clone(),
            false => other.port(keys.clone(), null_keys(kind.keeps_right())),
        };
        let (codec, parents) = (keys.clone(), vec![left.id, right.id]);
        let mut node = Node::new("window-join", Role::Stateful, parents, move |wiring| {
            StreamJoin::wire(wiring, codec.clone(), rules, join.clone())
        });
        (node.stores, node.copartitions) = (rules.stores(kind), true);
        let place = self.place.add(node);
        place.note_encodings(keys.encoding(), V::ENCODING);
        R::ENCODING.inspect(|values| place.note("right values", values));
        place.note_ms("before", rules.before_ms);
        place.note_ms("after", rules.after_ms);
        place.note_ms("grace", rules.grace_ms);
        Stream::new(place, keys, false)
    }
}

impl<K, V> Stream<K, V> {
    /// Sets how the stores of the join that made this stream are kept: that of two streams, or that
    /// with a [grace](Self::with_grace). They hold records as they came, so a codec is refused.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use millbeck::*;
    /// let builder = Builder::new();
    /// let [views, clicks] = ["views", "clicks"].map(|topic| builder.stream::<i64, i64>(topic));
    /// let close = JoinWindows::new(Duration::from_secs(10), Duration::ZERO);
    /// let pairs = views.join(&clicks, close, |_, view, click| view + click);
    /// pairs.materialized(StoreOptions::default().in_memory()).to("pairs");
    /// # builder.build()?;
    /// # Ok::<(), Error>(())
    /// ```
    pub fn materialized(self, options: StoreOptions<()>) -> Self {
        let is_storing_join = |node: &mut Node| {
            matches!(node.kind, "join" | "window-join") && !node.stores.is_empty()
        };
        if !self.place.edit(is_storing_join) {
            self.place.refuse(
                "`materialized` on a stream must come straight after a join of two streams, or one with a grace",
            );
        } else if options.settings.has_codec() {
            self.place.refuse("the stores of a join take no codec");
        } else {
            self.place.adopt(options.settings);
        }
        self
    }
}
