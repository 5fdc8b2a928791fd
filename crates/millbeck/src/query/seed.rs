//! Writing a row from outside a topology, for tests.

use millbeck_state::{Layout, Stamped};

use super::remote::{ask, foreign, task_count};
use super::{Host, StoreRef, partition_of};
use crate::codec::encode_key;
use crate::stores::Backing;
use crate::{Data, Error, Result};

pub(crate) fn seed<K: 'static, V: Data>(
    host: &dyn Host,
    store: &StoreRef<K, V>,
    key: &K,
    row: Option<Stamped<V>>,
) -> Result<()> {
    let (node, count) = (store.node, task_count(host, store.node)?);
    let graph = &host.instance().deployment.topology.0;
    let refuse = |reason| {
        let name = &graph.names[node];
        Err(Error::Topology(format!(
            "`{name}` cannot be written to, since {reason}; send it records instead"
        )))
    };
    if matches!(
        graph.nodes[node].store_settings.backing,
        Backing::Source | Backing::Global
    ) {
        return refuse("it is rebuilt from its topic");
    }
    if graph.nodes[node].stores.len() > 1 {
        return refuse("it has helper stores that must agree with it");
    }
    if row.as_ref().is_some_and(|row| row.timestamp < 0) {
        return Err(Error::encode("a row", "its timestamp is before 1970"));
    }
    let mut buffer = Vec::new();
    let partition = partition_of(&store.keys, key, count, &mut buffer)?;
    let stored = encode_key(&*store.keys.in_stores, key, &mut buffer)?;
    let stored = stored.ok_or_else(|| Error::encode("a key for a store", "it is null"))?;
    let (stored, row) = (stored.to_vec(), row.filter(|row| !row.value.is_null()));
    let is_windowed = store.keys.layout != Layout::KeyValue;
    ask(host, node, partition, move |task| {
        let store = task.store::<V>(node, 0).ok_or_else(foreign)?;
        let mut store = store.borrow_mut();
        if is_windowed && !store.admit(&stored, i64::MAX)? {
            return Err(Error::encode("a row", "its window has expired"));
        }
        store.put(&stored, row)?;
        Ok(())
    })
}
