//! Tables that remember what each key held when.

use std::sync::Arc;
use std::time::Duration;

use millbeck_state::{Layout, Placement, Version};

use super::Table;
use super::table::TableKeys;
use crate::codec::encode_key;
use crate::operators::Lookup;
use crate::record::Change;
use crate::stores::Versions;
use crate::time::millis;
use crate::topology::{Node, Role, StoreSpec, TableKind, Wiring};
use crate::{Codec, Data, DropReason, Record, Result};

impl<K: Clone + 'static, V: Data> Table<K, V> {
    /// The same table, ordered by timestamp and not by arrival, with its past kept for `history`.
    ///
    /// A stream that is joined to it, or to a filter or mapping of it, meets the row that held at each
    /// record's own time. An update that is older than its key's latest reaches
    /// [`to_stream`](Self::to_stream), but table joins and aggregations ignore it. One that is more than
    /// `history` older than the newest of any key is dropped and counted as late. A key's latest row
    /// stays for ever, and is what queries see unless they ask [as of](crate::StoreReader::get_as_of) a time.
    ///
    /// It makes two stores, and emits every update whatever the [`Emission`](crate::Emission).
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use millbeck::{Builder, TestDriver, Topic};
    /// let rates = Topic::<String, Option<i64>>::new("rates");
    /// let (sales, priced) = (Topic::<String, i64>::new("sales"), Topic::<String, i64>::new("priced"));
    /// let builder = Builder::new();
    /// let rate_then = builder.table(&rates).versioned(Duration::from_secs(60));
    /// builder.stream(&sales).join_table(&rate_then, |_, amount, rate| amount * rate).to(&priced);
    ///
    /// let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&rates, "EUR".into(), Some(2), 1_000)?;
    /// driver.send(&rates, "EUR".into(), Some(3), 5_000)?;
    /// driver.send(&sales, "EUR".into(), 10, 4_000)?;
    /// assert_eq!(driver.read(&priced)?[0].value, 20);
    /// # Ok::<(), millbeck::Error>(())
    /// ```
    pub fn versioned(&self, history: Duration) -> Self {
        let (history_ms, keys) = (millis(history), self.keys.on_topics.clone());
        let (codec, parents) = (keys.clone(), vec![self.place.id]);
        let mut node = Node::new("versioned", Role::Stateful, parents, move |wiring| {
            accept_versions::<K, V>(wiring, codec.clone())
        })
        .storing(TableKind::Stored, Layout::KeyValue);
        node.stores.push(StoreSpec::history(history_ms));
        node.history_ms = Some(history_ms);
        let place = self.place.add(node);
        place.note_encodings(keys.encoding(), V::ENCODING);
        let (node, codec) = (place.id, keys.clone());
        let lookup = move |wiring: &mut Wiring<'_>| -> Result<Lookup<K, V>> {
            let (stores, codec, mut buffer) =
                (Versions::open(wiring, node)?, codec.clone(), Vec::new());
            Ok(Box::new(move |key, time, show| {
                let Some(key) = encode_key(&*codec, key, &mut buffer)? else {
                    show(None);
                    return Ok(());
                };
                stores.with(|store| {
                    match store.get(key, Version::Current)? {
                        Some(latest) if latest.timestamp <= time => show(Some(latest)),
                        _ => show(store.get_as_of(key, time, Version::Current)?.as_ref()),
                    }
                    Ok(())
                })
            }))
        };
        Self {
            place,
            keys: TableKeys::plain(&keys),
            lookup: Arc::new(lookup),
        }
    }
}

fn accept_versions<K: Clone + 'static, V: Data>(
    wiring: &mut Wiring<'_>,
    keys: Arc<dyn Codec<K>>,
) -> Result<()> {
    let stores = Versions::<V>::open(wiring, wiring.id())?;
    let (mut next, sends_old, mut buffer) = (wiring.next(), wiring.sends_old(), Vec::new());
    wiring.accept(0, move |context, mut record: Record<K, Change<V>>| {
        let Some(key) = encode_key(&*keys, &record.key, &mut buffer)? else {
            return context.drop_record(DropReason::NullKey);
        };
        let change = &mut record.value;
        change.new.take_if(|value| value.is_null());
        let placement = stores.with(|store| {
            let latest = store.get(key, Version::Current)?.filter(|_| sends_old);
            change.old = latest.map(|row| row.value.clone());
            Ok(store.put(
                key,
                change.new.clone(),
                record.timestamp,
                context.join_limit,
            )?)
        })?;
        if placement == Placement::Refused {
            return context.drop_record(DropReason::Late);
        }
        change.is_latest = placement == Placement::Latest;
        next(context, record)
    });
    Ok(())
}
