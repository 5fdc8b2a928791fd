//! Giving a table's or a store's rows a time to live.

use millbeck_state::Layout;

use super::Place;
use crate::Data;
use crate::operators::{Deadlines, Expiry, StoreSweeper};
use crate::stores::{Backing, RECENCY_STORE, Recency};
use crate::topology::Node;

impl Node {
    /// Takes away the store that earlier options added.
    pub(super) fn stop_expiring(&mut self) {
        (self.stores).retain(|store| store.suffix != Deadlines::SPEC.suffix);
    }

    /// Why it cannot be a table whose rows expire.
    fn bar_to_expiry(&self) -> Option<&'static str> {
        let is_plain = matches!(self.kind, "table" | "aggregate")
            && self.stores.first().map(|rows| rows.layout) == Some(Layout::KeyValue)
            && matches!(
                self.store_settings.backing,
                Backing::Changelog | Backing::Nothing
            );
        if !is_plain {
            return Some(
                "`time_to_live` is for a key-value or LRU store, or a table with a store of its own \
                 and no windows, versions or suppression",
            );
        }
        self.subtracts.then_some(
            "an aggregate of a table cannot have a `time_to_live`, since rows would later be \
             subtracted from an aggregate that no longer has them; give it to the table above",
        )
    }
}

impl Place {
    /// Adds the queue that the node's options call for, if they have a time to live.
    pub(super) fn expire_table(&self) {
        let Some(time_to_live_ms) = self.edit(|node| node.store_settings.time_to_live_ms) else {
            return;
        };
        match self.edit(|node| node.bar_to_expiry()) {
            Some(mistake) => self.refuse(mistake),
            None => self.add_queue(time_to_live_ms),
        }
    }

    /// The same for a declared key-value store, which also needs an operator to delete its rows.
    pub(super) fn expire_store<V: Data>(
        &self,
        time_to_live_ms: Option<i64>,
        max_rows: Option<usize>,
    ) {
        let Some(time_to_live_ms) = time_to_live_ms else {
            return;
        };
        self.add_queue(time_to_live_ms);
        self.edit(|node| {
            node.build = Box::new(move |wiring| {
                let (node, expiry) = (wiring.id(), Expiry::new(wiring)?);
                let recency = max_rows.map(|max_rows| {
                    let store = wiring.store(node, RECENCY_STORE);
                    store.map(|store| Recency { store, max_rows })
                });
                let sweeper = StoreSweeper::<V> {
                    recency: recency.transpose()?,
                    rows: wiring.store(node, 0)?,
                    expiry: expiry.expect("the node has a time to live"),
                };
                wiring.add_hooks(sweeper);
                Ok(())
            });
        });
    }

    fn add_queue(&self, time_to_live_ms: i64) {
        if time_to_live_ms < 1 {
            self.refuse("a `time_to_live` must be at least a millisecond");
        }
        self.edit(|node| {
            node.store_settings.time_to_live_ms = Some(time_to_live_ms);
            node.stores.push(Deadlines::SPEC);
        });
    }
}
