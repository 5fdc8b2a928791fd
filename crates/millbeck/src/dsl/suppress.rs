//! Holding a table's updates back.

use std::time::Duration;

use millbeck_state::Layout;

use super::{Place, Table};
use crate::operators::{Bounds, Suppression, Until, WindowRules};
use crate::time::millis;
use crate::topology::{Demand, Node, Role, StoreSpec, TableKind};
use crate::{Data, Windowed};

/// How long a table with keys of the type `K` [holds its updates](Table::suppress), and how many.
///
/// The buffer is a store, so it needs no bound to stay within the memory budget. A bound is for each
/// task. When it is exceeded the application stops, unless it is to
/// [emit early](Self::emit_early_when_full).
pub struct Suppress<K> {
    wait: Wait<K>,
    bounds: Bounds,
}

enum Wait<K> {
    TimeLimit(Duration),
    WindowCloses { end_of: fn(&K) -> i64 },
}

impl<K> Suppress<Windowed<K>> {
    /// Emits each window once, when it closes. Deletions are not emitted.
    ///
    /// Only a windowed table can wait for that:
    ///
    /// ```compile_fail,E0308
    /// # use millbeck::*;
    /// let counts = Builder::new().stream::<i64, i64>("clicks").group_by_key().count();
    /// counts.suppress(Suppress::until_window_closes());
    /// ```
    pub fn until_window_closes() -> Self {
        Self::waiting(Wait::WindowCloses {
            end_of: |key| key.window.end,
        })
    }
}

impl<K> Suppress<K> {
    /// Emits a key's latest update, or deletion, once time is `limit` past the first that is held.
    pub fn until_time_limit(limit: Duration) -> Self {
        Self::waiting(Wait::TimeLimit(limit))
    }

    fn waiting(wait: Wait<K>) -> Self {
        Self {
            wait,
            bounds: Bounds::default(),
        }
    }

    /// Holds at most this many keys.
    pub fn max_records(mut self, records: u64) -> Self {
        self.bounds.records = Some(records);
        self
    }

    /// Holds at most this many bytes of encoded keys, values and headers.
    pub fn max_bytes(mut self, bytes: u64) -> Self {
        self.bounds.bytes = Some(bytes);
        self
    }

    /// Emits the oldest updates ahead of their time to stay within the bounds. It cannot be used
    /// [until windows close](Suppress::until_window_closes), as the results would not be final.
    pub fn emit_early_when_full(mut self) -> Self {
        self.bounds.emit_early = true;
        self
    }

    fn until(&self, table: &Place) -> Result<Until<K>, &'static str> {
        match self.wait {
            Wait::TimeLimit(limit) => Ok(Until::TimeLimit {
                limit_ms: millis(limit),
            }),
            Wait::WindowCloses { .. } if self.bounds.emit_early => Err(
                "a suppression until windows close cannot emit early; let it fail when full, or give it no bound",
            ),
            Wait::WindowCloses { end_of } => match table.windows_above() {
                None => {
                    Err("a suppression until windows close needs a windowed aggregation above it")
                }
                Some(rules) if rules.closes_after_ms == i64::MAX => Err(
                    "these windows never close, so a suppression until they do would emit nothing",
                ),
                Some(rules) => Ok(Until::WindowCloses { end_of, rules }),
            },
        }
    }
}

impl Place {
    /// Of the nearest windowed aggregations above, the rules of the one that closes last.
    fn windows_above(&self) -> Option<WindowRules> {
        let nodes = &self.graph.borrow().nodes;
        let mut above: Vec<Option<WindowRules>> = Vec::new();
        for node in nodes.iter().take(self.id + 1) {
            let inherited = node
                .parents
                .iter()
                .filter_map(|&parent| *above.get(parent)?);
            above.push(
                node.windows
                    .or(inherited.max_by_key(|rules| rules.closes_after_ms)),
            );
        }
        above.pop().flatten()
    }
}

impl<K: Clone + 'static, V: Data> Table<K, V> {
    /// Holds each key's updates back, and then emits only the last, with its timestamp and headers.
    ///
    /// Time here is the greatest timestamp of the updates so far. This makes two stores, and gives the
    /// table above one. Joins and queries see only what has been emitted, which takes a third.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use millbeck::*;
    /// let [prices, calm] = ["prices", "calm"].map(Topic::<i64, Option<i64>>::new);
    /// let builder = Builder::new();
    /// let each_second = Suppress::until_time_limit(Duration::from_secs(1));
    /// builder.table(&prices).suppress(each_second).to_stream().to(&calm);
    ///
    /// let mut driver = TestDriver::new(&builder.build()?)?;
    /// for (price, timestamp) in [(10, 0), (11, 400), (12, 1_000), (13, 1_200)] {
    ///     driver.send(&prices, 1, Some(price), timestamp)?;
    /// }
    /// assert_eq!(driver.read(&calm)?, [Record::new(1, Some(12), 1_000)]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn suppress(&self, suppress: Suppress<K>) -> Self {
        let until = match self.history_ms() {
            Some(_) => Err(
                "a versioned table cannot be suppressed, as its versions would be lost; use `to_stream().to_table()` first",
            ),
            None => suppress.until(&self.place),
        };
        let until = match until {
            Ok(until) => until,
            Err(mistake) => {
                self.place.refuse(mistake);
                return self.clone();
            }
        };
        let (keys, bounds) = (self.keys.clone(), suppress.bounds);
        let node = Node::new(
            "suppress",
            Role::Stateful,
            vec![self.place.id],
            move |wiring| {
                let operator = Suppression::<K, V>::new(wiring, &keys, until.clone(), bounds)?;
                wiring.accept_with_hooks(operator, Suppression::process);
                Ok(())
            },
        );
        let mut node = node.storing(TableKind::StoredOnDemand, self.keys.layout);
        node.stores
            .extend(["-held", "-due"].map(|suffix| StoreSpec {
                suffix,
                layout: Layout::KeyValue,
            }));
        // So that a filter above does not fill the buffer with deletions of rows that it never let pass.
        node.old_values = Demand::Yes;
        Self::in_store(self.place.add(node), self.keys.clone())
    }
}
