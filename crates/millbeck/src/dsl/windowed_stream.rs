//! Aggregating a stream by key and window.

use std::cell::RefCell;
use std::sync::Arc;

use millbeck_state::{Layout, WindowOrder};

use super::fold::{aggregating, merging};
use super::sink::NullKeys;
use super::table::TableKeys;
use super::{Outcome, SessionWindows, Stream, Table, TimeWindows};
use crate::codec::StoredWindowCodec;
use crate::operators::{
    Context, SessionAggregate, TimeWindowAggregate, WindowResults, WindowRules,
};
use crate::topology::{Node, Role, StoreSpec, TableKind};
use crate::{Data, Record, Result, Windowed, WindowedCodec};

type Process<O, K, V, A> =
    fn(&mut O, &mut WindowResults<K, A>, &mut Context, &Record<K, V>) -> Result<()>;

/// A stream on its way to being aggregated in windows of the kind `W`.
///
/// Null values are aggregated like any others. Records with a null key are dropped and counted, and
/// so are those that come too late for a window.
pub struct WindowedStream<K, V, W> {
    pub(super) stream: Stream<K, V>,
    pub(super) windows: W,
    pub(super) emit_final: bool,
}

impl<K: Clone + 'static, V: Data, W> WindowedStream<K, V, W> {
    /// Emits each window once, when it closes, in place of its updates. Queries see it only from then.
    ///
    /// This takes a second store, for the windows that are waiting.
    pub fn emit_final(self) -> Self {
        Self {
            emit_final: true,
            ..self
        }
    }

    fn add_aggregate<A: Data, O: 'static>(
        &self,
        rules: WindowRules,
        retention_ms: Result<i64, String>,
        operator: impl Fn() -> O + Send + Sync + 'static,
        process: Process<O, K, V, A>,
    ) -> Table<Windowed<K>, A> {
        let retention_ms = retention_ms
            .map_err(|mistake| self.stream.place.refuse(mistake))
            .unwrap_or_default();
        let (order, inner) = (rules.order, &self.stream.keys);
        let layout = Layout::Windowed {
            order,
            retention_ms,
        };
        let (kind, size_ms) = match order {
            WindowOrder::Start => ("windows", Some(rules.span_ms)),
            WindowOrder::End => ("sessions", None),
        };
        let keys = inner.clone();
        let place = self
            .stream
            .add_keyed(inner.clone(), NullKeys::Drop, |parent| {
                let node = Node::new(kind, Role::Stateful, vec![parent], move |wiring| {
                    let (results, operator) = (
                        WindowResults::new(wiring, keys.clone(), rules)?,
                        RefCell::new(operator()),
                    );
                    wiring.accept_with_hooks(results, move |results, context, record| {
                        process(&mut operator.borrow_mut(), results, context, &record)
                    });
                    Ok(())
                });
                let mut node = node.storing(TableKind::Stored, layout);
                node.stores.extend(rules.emit_final.then_some(StoreSpec {
                    suffix: "-closing",
                    layout: Layout::KeyValue,
                }));
                node
            });
        let on_topics = Arc::new(WindowedCodec {
            inner: inner.clone(),
            size_ms,
        });
        let in_stores = Arc::new(StoredWindowCodec {
            inner: inner.clone(),
            order,
        });
        Table::in_store(
            place,
            Arc::new(TableKeys {
                on_topics,
                in_stores,
                layout,
            }),
        )
    }
}

impl<K: Clone + 'static, V: Data> WindowedStream<K, V, TimeWindows> {
    /// Counts the records of each key in each window.
    pub fn count(&self) -> Table<Windowed<K>, i64> {
        self.aggregate(|| 0, |_, _, count| *count += 1)
    }

    /// Adds each record to every open window that it falls into, oldest first.
    pub fn aggregate<A: Data, R: Outcome>(
        &self,
        initial: impl Fn() -> A + Send + Sync + 'static,
        add: impl Fn(&K, &V, &mut A) -> R + Send + Sync + 'static,
    ) -> Table<Windowed<K>, A> {
        let TimeWindows {
            size_ms,
            advance_ms,
            grace_ms,
            ..
        } = self.windows;
        let rules = WindowRules {
            order: WindowOrder::Start,
            closes_after_ms: grace_ms,
            span_ms: size_ms,
            emit_final: self.emit_final,
        };
        let add = aggregating(initial, add);
        let operator = move || TimeWindowAggregate::new(size_ms, advance_ms, add.clone());
        self.add_aggregate(
            rules,
            self.windows.checked_retention_ms(),
            operator,
            TimeWindowAggregate::process,
        )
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

    /// Adds each record to a session.
    ///
    /// The sessions within the gap of the record are deleted and merged, oldest first, into the initial
    /// aggregate; then the record is added. A result's timestamp is its session's end.
    pub fn aggregate<A: Data, R: Outcome>(
        &self,
        initial: impl Fn() -> A + Send + Sync + 'static,
        add: impl Fn(&K, &V, &mut A) -> R + Send + Sync + 'static,
        merge: impl Fn(&K, &mut A, A) -> R + Send + Sync + 'static,
    ) -> Table<Windowed<K>, A> {
        let SessionWindows {
            gap_ms, grace_ms, ..
        } = self.windows;
        let rules = WindowRules {
            order: WindowOrder::End,
            closes_after_ms: gap_ms.saturating_add(grace_ms).saturating_add(1),
            span_ms: 0,
            emit_final: self.emit_final,
        };
        let initial = Arc::new(initial);
        let shared = initial.clone();
        let (add, merge) = (
            aggregating(move || initial(), add),
            merging(move || shared(), merge),
        );
        let operator = move || SessionAggregate::new(gap_ms, add.clone(), merge.clone());
        self.add_aggregate(
            rules,
            self.windows.checked_retention_ms(),
            operator,
            SessionAggregate::process,
        )
    }
}
