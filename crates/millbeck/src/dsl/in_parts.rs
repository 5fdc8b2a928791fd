//! Aggregations whose parts can be merged, and so may begin before their shuffle.

use std::sync::Arc;

use super::aggregation::{Aggregation, Input};
use super::fold::aggregating;
use super::{GroupedStream, Outcome, Stream, Table, TimeWindows, WindowedStream};
use crate::codec::Part;
use crate::operators::{Adder, Combiner, Emits, alone};
use crate::topology::{COMBINER, Node, Role};
use crate::{Data, Record, Windowed};

impl<K: Clone + 'static, V: Data> GroupedStream<K, V> {
    /// As [`aggregate`](Self::aggregate). If the key has changed, each task also adds up its own records
    /// between commits, so that far fewer go through the repartition topic. `merge` then adds each such
    /// part to the key's aggregate, and must give the same as adding its records one by one would. A part may be
    /// null, if `add` leaves it so. This pays where an aggregate is small beside the records that it stands for.
    ///
    /// The results are those of `aggregate`. So records go one by one wherever each may matter: with
    /// [`Emission::EveryUpdate`](crate::Emission::EveryUpdate), a policy that skips failures, a late topic,
    /// or a limit on the rows' life or number; and if the table feeds a processor or meets another input
    /// before it reaches a topic.
    ///
    /// ```
    /// # use millbeck::*;
    /// let sales = Topic::<String, i64>::new("sales");
    /// let builder = Builder::new();
    /// let by_country = builder.stream(&sales).group_by(|shop, _| shop[..2].to_owned());
    /// let totals = by_country.aggregate_in_parts(|| 0_i64, |_, amount, sum| *sum += amount, |_, sum, part| *sum += part);
    /// let totals = totals.queryable();
    ///
    /// let mut driver = TestDriver::new(&builder.build()?)?;
    /// for (shop, amount) in [("fr-lyon", 3), ("fr-nice", 4)] {
    ///     driver.enqueue(&sales, &Record::new(shop.to_owned(), amount, 0))?;
    /// }
    /// driver.run()?;
    /// assert_eq!(driver.store(&totals).value(&"fr".into())?, Some(7));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn aggregate_in_parts<A: Data, R: Outcome>(
        &self,
        initial: impl Fn() -> A + Send + Sync + 'static,
        add: impl Fn(&K, &V, &mut A) -> R + Send + Sync + 'static,
        merge: impl Fn(&K, &mut A, &A) -> R + Send + Sync + 'static,
    ) -> Table<K, A> {
        Aggregation::in_parts(&self.stream, None, initial, add, merge).by_key()
    }
}

impl<K: Clone + 'static, V: Data> WindowedStream<K, V, TimeWindows> {
    /// As [`GroupedStream::aggregate_in_parts`], in windows. The same records are late as with
    /// [`aggregate`](Self::aggregate). With final results, the kind of emission does not matter. `add` may be
    /// given a record that proves late, and in hopping windows a key's records may be added in another order.
    pub fn aggregate_in_parts<A: Data, R: Outcome>(
        &self,
        initial: impl Fn() -> A + Send + Sync + 'static,
        add: impl Fn(&K, &V, &mut A) -> R + Send + Sync + 'static,
        merge: impl Fn(&K, &mut A, &A) -> R + Send + Sync + 'static,
    ) -> Table<Windowed<K>, A> {
        (self.folding_in_parts(initial, add, merge)).in_windows(&self.windows)
    }

    pub(super) fn folding_in_parts<A: Data, R: Outcome>(
        &self,
        initial: impl Fn() -> A + Send + Sync + 'static,
        add: impl Fn(&K, &V, &mut A) -> R + Send + Sync + 'static,
        merge: impl Fn(&K, &mut A, &A) -> R + Send + Sync + 'static,
    ) -> Aggregation<K, A> {
        // These two go by each record's moment, and by the size of each step in time.
        if self.by_wall_clock || self.emits == Emits::FinalIfRetained {
            return self.folding(aggregating(initial, add));
        }
        Aggregation::in_parts(&self.stream, Some(self.windows), initial, add, merge)
            .emitting(self.emits)
    }
}

impl<K: Clone + 'static, A: Data> Aggregation<K, A> {
    fn in_parts<V: Data, R: Outcome>(
        stream: &Stream<K, V>,
        windows: Option<TimeWindows>,
        initial: impl Fn() -> A + Send + Sync + 'static,
        add: impl Fn(&K, &V, &mut A) -> R + Send + Sync + 'static,
        merge: impl Fn(&K, &mut A, &A) -> R + Send + Sync + 'static,
    ) -> Self {
        if !stream.key_changed {
            return Self::of(stream, aggregating(initial, add));
        }
        let adder = Adder {
            initial: Arc::new(initial),
            add: Arc::new(move |key, value, aggregate| add(key, value, aggregate).into_result()),
        };
        let parts = stream.combined(adder.clone(), windows);
        let Adder { initial, add } = adder;
        let fold = aggregating(
            move || initial(),
            move |key, part: &Part<V, A>, whole| match part {
                Part::One(value) => add(key, value, whole),
                Part::Several { aggregate, .. } => merge(key, whole, aggregate).into_result(),
            },
        );
        Self::new(vec![Input::counting(&parts, fold, Part::records)])
    }
}

impl<K: Clone + 'static, V: Data> Stream<K, V> {
    fn combined<A: Data>(
        &self,
        adder: Adder<K, V, A>,
        windows: Option<TimeWindows>,
    ) -> Stream<K, Part<V, A>> {
        let (keys, parents) = (self.keys.clone(), vec![self.place.id]);
        let node = Node::new(COMBINER, Role::Stateless, parents, move |wiring| {
            let mut next = wiring.next::<K, Part<V, A>>();
            if wiring.may_combine() {
                let combiner = Combiner::new(keys.clone(), adder.clone(), windows, next);
                wiring.accept_with_hooks(combiner, Combiner::take);
            } else {
                wiring.accept(0, move |context, record: Record<K, V>| {
                    next(context, alone(record))
                });
            }
            Ok(())
        });
        let place = self.place.add(node);
        A::ENCODING.inspect(|encoding| place.note("aggregates", encoding));
        place.note(
            "windows",
            windows.map_or("none".to_owned(), |it| it.shape()),
        );
        self.with_same_keys(place)
    }
}
