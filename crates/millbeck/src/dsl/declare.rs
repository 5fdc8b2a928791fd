//! Declaring the stores of processors.

use std::cell::RefCell;
use std::num::NonZero;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use millbeck_log::TaskId;
use millbeck_state::{BoxError, Layout, WindowOrder};

use super::{Builder, Place, TableKeys};
use crate::codec::StoredWindowCodec;
use crate::stores::{Access, RECENCY_STORE, Recency, Versions, WindowShape, Writer, open_custom};
use crate::time::millis;
use crate::topology::{Node, NodeId, Role, StoreSpec, Wiring};
use crate::{
    Codec, CustomStore, Data, DataCodec, Declared, Duplicates, KeyValueStore, Result, SessionStore,
    StoreOptions, VersionedStore, WindowStore, Windowed,
};

/// Each of these declares a store that has this name and a changelog named after it. It must be
/// connected to a [processor](crate::Stream::process), where there is an example.
impl Builder {
    /// Declares a store with one value for each key.
    pub fn key_value_store<K: Data, V: Data>(
        &self,
        name: &str,
        mut options: StoreOptions<V>,
    ) -> Declared<KeyValueStore<K, V>> {
        let keys = TableKeys::plain(&self.key_codec(&mut options));
        let time_to_live_ms = options.settings.time_to_live_ms.take();
        let declared = self.declare(name, options, keys, |wiring, node, writer| {
            Ok(KeyValueStore {
                writer,
                recency: None,
                deadlines: wiring.deadlines(node)?,
            })
        });
        declared.place.expire_store::<V>(time_to_live_ms, None);
        declared
    }

    /// Declares a key-value store that keeps, in each task, only the `max_rows` keys that were last
    /// read or written. Scans and queries do not count as uses.
    ///
    /// The order of use is a second store, so a restart evicts the same keys, and a read is a write.
    pub fn lru_store<K: Data, V: Data>(
        &self,
        name: &str,
        max_rows: NonZero<usize>,
        mut options: StoreOptions<V>,
    ) -> Declared<KeyValueStore<K, V>> {
        let keys = TableKeys::plain(&self.key_codec(&mut options));
        let time_to_live_ms = options.settings.time_to_live_ms.take();
        let declared = self.declare(name, options, keys, move |wiring, node, writer| {
            let recency = Some(Recency {
                store: wiring.store(node, RECENCY_STORE)?,
                max_rows: max_rows.get(),
            });
            Ok(KeyValueStore {
                writer,
                recency,
                deadlines: wiring.deadlines(node)?,
            })
        });
        declared.place.edit(|node| node.stores.push(Recency::SPEC));
        (declared.place).expire_store::<V>(time_to_live_ms, Some(max_rows.get()));
        declared
    }

    /// Declares a store with a value for each key and window of this size. The retention counts from
    /// a window's start, and must be at least the size.
    pub fn window_store<K: Data, V: Data>(
        &self,
        name: &str,
        size: Duration,
        retention: Duration,
        duplicates: Duplicates,
        mut options: StoreOptions<V>,
    ) -> Declared<WindowStore<K, V>> {
        let size_ms = millis(size);
        let shape = WindowShape {
            size_ms,
            duplicates,
        };
        let codec = shape.codec::<K>(self.key_codec(&mut options));
        let keys = windowed_keys(codec, WindowOrder::Start, retention);
        let declared = self.declare(name, options, keys, move |_, _, writer| {
            Ok(WindowStore { writer, shape })
        });
        declared.place.note_ms("size", size_ms);
        if millis(retention) < size_ms.max(1) {
            declared.place.refuse(format!(
                "the store `{name}` needs a retention of at least its windows' size, and above zero"
            ));
        }
        declared
    }

    /// Declares a store with a value for each key and session. The retention counts from a session's end.
    pub fn session_store<K: Data, V: Data>(
        &self,
        name: &str,
        retention: Duration,
        mut options: StoreOptions<V>,
    ) -> Declared<SessionStore<K, V>> {
        let (inner, order) = (self.key_codec::<K, V>(&mut options), WindowOrder::End);
        let keys = windowed_keys(StoredWindowCodec { inner, order }, order, retention);
        let declared = self.declare(name, options, keys, |_, _, writer| {
            Ok(SessionStore { writer })
        });
        if millis(retention) < 1 {
            let mistake = format!("the store `{name}` needs a retention above zero");
            declared.place.refuse(mistake);
        }
        declared
    }

    /// Declares a store with each key's values over time. The latest stays until it is replaced, and
    /// the others, in a second store, for `history` after that.
    pub fn versioned_store<K: Data, V: Data>(
        &self,
        name: &str,
        history: Duration,
        mut options: StoreOptions<V>,
    ) -> Declared<VersionedStore<K, V>> {
        let keys = TableKeys::plain(&self.key_codec(&mut options));
        let declared = self.declare(name, options, keys, |wiring, node, writer| {
            let versions = Versions::open(wiring, node)?;
            Ok(VersionedStore { writer, versions })
        });
        declared.place.edit(|node| {
            node.history_ms = Some(millis(history));
            node.stores.push(StoreSpec::history(millis(history)));
        });
        declared
    }

    /// Declares a [`CustomStore`], which `make` makes for each task.
    pub fn custom_store<S: CustomStore>(
        &self,
        name: &str,
        make: impl Fn(TaskId) -> Result<S, BoxError> + Send + Sync + 'static,
    ) -> Declared<Rc<RefCell<S>>> {
        let place = self.add_store(name, Layout::KeyValue);
        place.note("values", "custom");
        // The runtime cannot evict from it.
        place.edit(|node| node.store_settings.in_memory = true);
        let node = place.id;
        Declared::new(place, Arc::new(()), move |wiring, _| {
            open_custom(wiring, node, &make)
        })
    }

    fn key_codec<K: Data, V>(&self, options: &mut StoreOptions<V>) -> Arc<dyn Codec<K>> {
        let chosen = options
            .settings
            .take_keys(&mut self.graph.borrow_mut().mistakes);
        chosen.unwrap_or_else(|| DataCodec::shared())
    }

    fn declare<K: 'static, V: Data, H>(
        &self,
        name: &str,
        options: StoreOptions<V>,
        keys: Arc<TableKeys<K>>,
        handle: impl Fn(&mut Wiring<'_>, NodeId, Writer<K, V>) -> Result<H> + Send + Sync + 'static,
    ) -> Declared<H> {
        let place = self.add_store(name, keys.layout);
        place.note_encodings(keys.in_stores.encoding(), V::ENCODING);
        place.adopt(options.settings);
        let node = place.id;
        Declared::new(place, keys.clone(), move |wiring, moment| {
            let writer = Writer::new(Access::open(wiring, node)?, keys.clone(), moment);
            handle(wiring, node, writer)
        })
    }

    fn add_store(&self, name: &str, layout: Layout) -> Place {
        let mut node = Node::new("store", Role::Stateful, Vec::new(), |_| Ok(()));
        node.name = Some(name.to_owned());
        node.stores.push(StoreSpec { suffix: "", layout });
        Place::add_to(&self.graph, node)
    }
}

pub(super) fn plain_keys<K: Data>() -> Arc<TableKeys<K>> {
    TableKeys::plain(&(DataCodec::shared() as Arc<dyn Codec<K>>))
}

/// These keys never reach a topic, so one codec serves.
fn windowed_keys<K: 'static>(
    codec: impl Codec<Windowed<K>>,
    order: WindowOrder,
    retention: Duration,
) -> Arc<TableKeys<Windowed<K>>> {
    let (codec, retention_ms) = (Arc::new(codec), millis(retention));
    Arc::new(TableKeys {
        on_topics: codec.clone(),
        in_stores: codec,
        layout: Layout::Windowed {
            order,
            retention_ms,
        },
    })
}
