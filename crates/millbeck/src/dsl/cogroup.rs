//! Aggregating several streams into one table.

use std::rc::Rc;
use std::sync::Arc;

use super::aggregation::{Aggregation, Input};
use super::fold::{aggregating, merging};
use super::{GroupedStream, Outcome, SessionWindows, SlidingWindows, Table, Windows};
use crate::operators::Emits;
use crate::{Data, Windowed};

type Initial<A> = Arc<dyn Fn() -> A + Send + Sync>;

/// An input that waits to be told the initial aggregate.
type Member<K, A> = Rc<dyn Fn(Initial<A>) -> Input<K, A>>;

/// Grouped streams, with values of any types, on their way into one aggregate for each key.
///
/// The aggregation has one store and one clock, and a repartition topic for each input whose key has
/// changed. The other inputs must have equally many partitions. Nulls and time are treated as in a
/// [`GroupedStream`].
///
/// ```
/// # use millbeck::*;
/// let deposits = Topic::<String, i64>::new("deposits");
/// let fees = Topic::<String, i32>::new("fees");
/// let builder = Builder::new();
/// let balances = builder
///     .stream(&deposits)
///     .group_by_key()
///     .cogroup(|_, amount, balance: &mut i64| *balance += amount)
///     .cogroup(&builder.stream(&fees).group_by_key(), |_, fee, balance| *balance -= i64::from(*fee))
///     .aggregate(|| 0)
///     .queryable();
///
/// let mut driver = TestDriver::new(&builder.build()?)?;
/// driver.send(&deposits, "Ann".into(), 100, 0)?;
/// driver.send(&fees, "Ann".into(), 3, 1)?;
/// assert_eq!(driver.store(&balances).get(&"Ann".into())?.map(|row| row.value), Some(97));
/// # Ok::<(), Error>(())
/// ```
pub struct Cogroup<K, A> {
    members: Vec<Member<K, A>>,
}

impl<K: Clone + 'static, V: Data> GroupedStream<K, V> {
    /// Begins a [`Cogroup`], to whose aggregates `add` adds this stream's records.
    pub fn cogroup<A: Data, R: Outcome>(
        &self,
        add: impl Fn(&K, &V, &mut A) -> R + Send + Sync + 'static,
    ) -> Cogroup<K, A> {
        Cogroup {
            members: Vec::new(),
        }
        .cogroup(self, add)
    }
}

impl<K: Clone + 'static, A: Data> Cogroup<K, A> {
    /// Takes in a further stream.
    pub fn cogroup<V: Data, R: Outcome>(
        mut self,
        grouped: &GroupedStream<K, V>,
        add: impl Fn(&K, &V, &mut A) -> R + Send + Sync + 'static,
    ) -> Self {
        let (stream, add) = (grouped.stream.clone(), Arc::new(add));
        self.members.push(Rc::new(move |initial| {
            let add = add.clone();
            let fold = aggregating(
                move || initial(),
                move |key, value, aggregate| add(key, value, aggregate),
            );
            Input::new(&stream, fold)
        }));
        self
    }

    /// Aggregates within any of the windows that [`GroupedStream::windowed_by`] takes.
    pub fn windowed_by<W>(&self, windows: W) -> WindowedCogroup<K, A, W> {
        WindowedCogroup {
            cogroup: Self {
                members: self.members.clone(),
            },
            windows,
            emits: Emits::Updates,
        }
    }

    /// Keeps an aggregate for each key, which starts as `initial`.
    pub fn aggregate(&self, initial: impl Fn() -> A + Send + Sync + 'static) -> Table<K, A> {
        self.starting_from(Arc::new(initial)).by_key()
    }

    fn starting_from(&self, initial: Initial<A>) -> Aggregation<K, A> {
        Aggregation::new(
            self.members
                .iter()
                .map(|member| member(initial.clone()))
                .collect(),
        )
    }
}

/// A [`Cogroup`] in windows of the kind `W`, with the rules of a [`WindowedStream`](crate::WindowedStream).
///
/// A record of any input moves the one clock, so a window closes for all inputs at once.
pub struct WindowedCogroup<K, A, W> {
    cogroup: Cogroup<K, A>,
    windows: W,
    emits: Emits,
}

impl<K: Clone + 'static, A: Data, W> WindowedCogroup<K, A, W> {
    /// As [`WindowedStream::emit_final`](crate::WindowedStream::emit_final).
    pub fn emit_final(self) -> Self {
        Self {
            emits: Emits::Final,
            ..self
        }
    }

    fn starting_from(&self, initial: Initial<A>) -> Aggregation<K, A> {
        self.cogroup.starting_from(initial).emitting(self.emits)
    }
}

impl<K: Clone + 'static, A: Data, W: Windows> WindowedCogroup<K, A, W> {
    /// Keeps an aggregate for each key and window, which starts as `initial`.
    pub fn aggregate(
        &self,
        initial: impl Fn() -> A + Send + Sync + 'static,
    ) -> Table<Windowed<K>, A> {
        self.starting_from(Arc::new(initial))
            .in_windows(&self.windows)
    }
}

impl<K: Clone + 'static, A: Data> WindowedCogroup<K, A, SlidingWindows> {
    /// Keeps an aggregate for each key and sliding window, which starts as `initial`.
    pub fn aggregate(
        &self,
        initial: impl Fn() -> A + Send + Sync + 'static,
    ) -> Table<Windowed<K>, A> {
        self.starting_from(Arc::new(initial))
            .in_sliding_windows(&self.windows)
    }
}

impl<K: Clone + 'static, A: Data> WindowedCogroup<K, A, SessionWindows> {
    /// Keeps an aggregate for each session. Sessions that meet are merged, oldest first, into `initial`.
    pub fn aggregate<R: Outcome>(
        &self,
        initial: impl Fn() -> A + Send + Sync + 'static,
        merge: impl Fn(&K, &mut A, A) -> R + Send + Sync + 'static,
    ) -> Table<Windowed<K>, A> {
        let initial: Initial<A> = Arc::new(initial);
        self.starting_from(initial.clone())
            .in_sessions(&self.windows, merging(move || initial(), merge))
    }
}
