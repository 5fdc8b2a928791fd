//! What each kind of window means for an aggregation's stores, keys and operator.

use std::sync::Arc;
use std::time::Duration;

use millbeck_state::{Layout, WindowOrder};

use super::aggregation::Aggregation;
use super::table::TableKeys;
use super::{SessionWindows, SlidingWindows, Table, TimeWindows, Windows};
use crate::codec::StoredWindowCodec;
use crate::operators::{
    Emits, Merge, MergeSlice, SLICE_STORE, SessionAggregate, SlicedAggregate, Slices,
    SlidingAggregate, TimeWindowAggregate, WindowAggregate, WindowRules, Windowing,
};
use crate::time::millis;
use crate::topology::{StoreSpec, Wiring};
use crate::{Data, Result, Windowed, WindowedCodec};

type Slicing<K, A> = (TimeWindows, MergeSlice<K, A>);

struct Shape {
    kind: &'static str,
    rules: WindowRules,
    /// Set if a window's end follows from its start, and so is left out of its key on topics.
    size_ms: Option<i64>,
    /// The store's retention, or what is wrong with the windows.
    retention_ms: Result<i64, String>,
}

impl<K: Clone + 'static, A: Data> Aggregation<K, A> {
    pub(super) fn in_windows(self, windows: &impl Windows) -> Table<Windowed<K>, A> {
        let owned = windows.clone();
        self.in_time_windows(windows, None, move || {
            TimeWindowAggregate::new(owned.clone())
        })
    }

    pub(super) fn in_slices(
        self,
        windows: TimeWindows,
        merge: MergeSlice<K, A>,
    ) -> Table<Windowed<K>, A> {
        let slicing = Some((windows, merge));
        let table = (self.emitting(Emits::Final))
            .in_time_windows(&windows, slicing, move || SlicedAggregate::new(windows));
        let layout = Layout::Windowed {
            order: WindowOrder::Start,
            retention_ms: millis(windows.size()).saturating_add(millis(windows.grace())),
        };
        let suffix = "-slices";
        (table.place).edit(|node| node.stores.push(StoreSpec { suffix, layout }));
        // Open windows have no rows, so an aggregation that is not in slices could not go on from here.
        table.place.note("state", "in slices");
        table
    }

    fn in_time_windows<W: Windowing<K, A> + 'static>(
        self,
        windows: &impl Windows,
        slicing: Option<Slicing<K, A>>,
        windowing: impl Fn() -> W + Send + Sync + 'static,
    ) -> Table<Windowed<K>, A> {
        let (size_ms, grace_ms) = (millis(windows.size()), millis(windows.grace()));
        let shape = Shape {
            kind: "windows",
            rules: self.rules(WindowOrder::Start, grace_ms, size_ms),
            size_ms: (!windows.size_varies()).then_some(size_ms),
            retention_ms: at_least_a_millisecond("a window's size", size_ms)
                .and_then(|()| windows.check())
                .and_then(|()| {
                    retention_ms(
                        windows.kept_for(),
                        size_ms.saturating_add(grace_ms),
                        "the window's size",
                    )
                }),
        };
        let alignment = windows.alignment();
        let table = self.windowed(shape, slicing, move |_| Ok(windowing()));
        table.place.note_ms("window size", size_ms);
        table.place.note_ms("grace", grace_ms);
        alignment.inspect(|alignment| table.place.note("alignment", alignment));
        table
    }

    pub(super) fn in_sliding_windows(self, windows: &SlidingWindows) -> Table<Windowed<K>, A> {
        let SlidingWindows {
            difference_ms,
            grace_ms,
            retention,
        } = *windows;
        let least_ms = difference_ms.saturating_mul(2).saturating_add(grace_ms);
        let shape = Shape {
            kind: "sliding",
            rules: self.rules(
                WindowOrder::Start,
                grace_ms.saturating_add(1),
                difference_ms,
            ),
            size_ms: Some(difference_ms),
            // The oldest open window, and the one that it may be made from, each include their end.
            retention_ms: retention_ms(retention, least_ms, "twice the window's time difference")
                .map(|retention_ms| retention_ms.saturating_add(2)),
        };
        let table = self.windowed(shape, None, move |wiring| {
            SlidingAggregate::new(wiring, difference_ms)
        });
        table.place.note_ms("time difference", difference_ms);
        table.place.note_ms("grace", grace_ms);
        let layout = table.keys.layout;
        table.place.edit(|node| {
            node.stores.push(StoreSpec {
                suffix: "-hidden",
                layout,
            })
        });
        table
    }

    pub(super) fn in_sessions(
        self,
        windows: &SessionWindows,
        merge: Merge<K, A>,
    ) -> Table<Windowed<K>, A> {
        let gap_ms = windows.gap_ms;
        let open_ms = gap_ms.saturating_add(windows.grace_ms);
        let shape = Shape {
            kind: "sessions",
            rules: self.rules(WindowOrder::End, open_ms.saturating_add(1), 0),
            size_ms: None,
            // The end is inclusive, so a session is open for a millisecond more than its retention says.
            retention_ms: at_least_a_millisecond("a session's gap", gap_ms)
                .and_then(|()| retention_ms(windows.retention, open_ms, "the window's gap"))
                .map(|retention_ms| retention_ms.saturating_add(1)),
        };
        let table = self.windowed(shape, None, move |_| {
            Ok(SessionAggregate::new(gap_ms, merge.clone()))
        });
        table.place.note_ms("gap", gap_ms);
        table.place.note_ms("grace", windows.grace_ms);
        table
    }

    fn rules(&self, order: WindowOrder, closes_after_ms: i64, span_ms: i64) -> WindowRules {
        WindowRules {
            order,
            closes_after_ms,
            span_ms,
            emits: self.emits,
            by_wall_clock: self.by_wall_clock,
        }
    }

    fn windowed<W: Windowing<K, A> + 'static>(
        self,
        Shape {
            kind,
            rules,
            size_ms,
            retention_ms,
        }: Shape,
        slicing: Option<Slicing<K, A>>,
        windowing: impl Fn(&mut Wiring<'_>) -> Result<W> + Send + Sync + 'static,
    ) -> Table<Windowed<K>, A> {
        let (order, keys) = (rules.order, self.keys.clone());
        let layout = Layout::Windowed {
            order,
            retention_ms: retention_ms.clone().unwrap_or_default(),
        };
        let place = self.add_node(kind, layout, move |wiring| {
            let windowing = windowing(wiring)?;
            let slices = slicing.clone().map(|(windows, merge)| -> Result<_> {
                Ok(Slices {
                    store: wiring.store(wiring.id(), SLICE_STORE)?,
                    keys: keys.clone(),
                    merge,
                    windows,
                })
            });
            let slices = slices.transpose()?;
            Ok(WindowAggregate::new(wiring, keys.clone(), rules, windowing)?.with_slices(slices))
        });
        if let Err(mistake) = retention_ms {
            place.refuse(mistake);
        }
        if rules.emits.is_final() && rules.closes_after_ms == i64::MAX {
            place.refuse("these windows never close, so they have no final results to emit");
        }
        place.note(
            "emits",
            if rules.emits.is_final() {
                "final results"
            } else {
                "updates"
            },
        );
        if rules.by_wall_clock {
            place.note("time", "processing time");
        }
        place.edit(|node| {
            node.windows = Some(rules);
            node.stores
                .extend(rules.emits.is_final().then_some(StoreSpec {
                    suffix: "-closing",
                    layout: Layout::KeyValue,
                }));
        });
        let keys = TableKeys {
            on_topics: Arc::new(WindowedCodec {
                inner: self.keys.clone(),
                size_ms,
            }),
            in_stores: Arc::new(StoredWindowCodec {
                inner: self.keys,
                order,
            }),
            layout,
        };
        Table::in_store(place, Arc::new(keys))
    }
}

fn at_least_a_millisecond(what: &str, length_ms: i64) -> Result<(), String> {
    match length_ms {
        0 => Err(format!("{what} must be at least a millisecond")),
        _ => Ok(()),
    }
}

fn retention_ms(chosen: Option<Duration>, least: i64, length: &str) -> Result<i64, String> {
    match chosen.map_or(least, millis) {
        chosen if chosen < least => Err(format!(
            "a retention of {chosen} ms is less than {length} plus grace, {least} ms"
        )),
        chosen => Ok(chosen),
    }
}
