//! Dropping a stream's repeated records.

use std::sync::Arc;
use std::time::Duration;

use super::Stream;
use super::sink::NullKeys;
use crate::codec::encode_key;
use crate::operators::{Deduplication, Identify};
use crate::time::millis;
use crate::topology::{Node, Role, StoreSpec};
use crate::{Data, Error};

impl<K: Clone + 'static, V: Data> Stream<K, V> {
    /// Drops, and counts, each record that is less than `period` from one of its key which has passed.
    ///
    /// A record that passes is remembered until this stream has had one that is `period` later, and
    /// those that are dropped do not prolong that. Records with a null key all pass. This makes a store,
    /// and shuffles if the key has changed.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use millbeck::*;
    /// let [alarms, pages] = ["alarms", "pages"].map(Topic::<String, i64>::new);
    /// let builder = Builder::new();
    /// builder.stream(&alarms).deduplicate(Duration::from_secs(10)).to(&pages);
    ///
    /// let mut driver = TestDriver::new(&builder.build()?)?;
    /// for (level, timestamp) in [(1, 0), (2, 9_999), (3, 10_000)] {
    ///     driver.send(&alarms, "boiler".into(), level, timestamp)?;
    /// }
    /// let levels: Vec<_> = driver.read(&pages)?.into_iter().map(|page| page.value).collect();
    /// assert_eq!(levels, [1, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn deduplicate(&self, period: Duration) -> Self {
        let keys = self.keys.clone();
        let identify = move |key: &K, _: &V, out: &mut Vec<u8>| {
            encode_key(&*keys, key, out).map(|key| key.is_some())
        };
        self.deduplicated(period, Arc::new(identify), "key")
    }

    /// As [`deduplicate`](Self::deduplicate), among the records of a key that also have the same `id`.
    /// Those whose id is null all pass.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use millbeck::*;
    /// let [views, firsts] = ["views", "firsts"].map(Topic::<i64, String>::new);
    /// let builder = Builder::new();
    /// builder.stream(&views).deduplicate_by(Duration::from_secs(60), |_user, page| page.clone()).to(&firsts);
    ///
    /// let mut driver = TestDriver::new(&builder.build()?)?;
    /// for (user, page) in [(1, "home"), (1, "cart"), (2, "home"), (1, "home")] {
    ///     driver.send(&views, user, page.into(), 0)?;
    /// }
    /// assert_eq!(driver.read(&firsts)?.len(), 3);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn deduplicate_by<I: Data>(
        &self,
        period: Duration,
        id: impl Fn(&K, &V) -> I + Send + Sync + 'static,
    ) -> Self {
        let keys = self.keys.clone();
        let identify = move |key: &K, value: &V, out: &mut Vec<u8>| {
            let (id, key_bytes) = (id(key, value), encode_key(&*keys, key, out)?);
            let Some(length) = key_bytes.map(<[u8]>::len).filter(|_| !id.is_null()) else {
                return Ok(false);
            };
            id.encode(out)
                .map_err(|cause| Error::encode("an id", cause))?;
            // It says where the key ends and the id begins.
            out.extend_from_slice(&(length as u32).to_be_bytes());
            Ok(true)
        };
        let stream = self.deduplicated(period, Arc::new(identify), "key and id");
        stream.place.note_encodings(None, I::ENCODING);
        stream
    }

    fn deduplicated(&self, period: Duration, identify: Arc<Identify<K, V>>, by: &str) -> Self {
        let period_ms = millis(period);
        if period_ms < 1 {
            (self.place).refuse("the period of a deduplication must be at least a millisecond");
        }
        let place = self.add_keyed(self.keys.clone(), NullKeys::Keep, |parent| {
            let mut node = Node::new("deduplicate", Role::Stateful, vec![parent], move |wiring| {
                let operator = Deduplication::new(wiring, identify.clone(), period_ms)?;
                wiring.accept_with_hooks(operator, Deduplication::process);
                Ok(())
            });
            let layout = Deduplication::<K, V>::layout(period_ms);
            node.stores.push(StoreSpec { suffix: "", layout });
            // Its input may be a merge of several topics.
            node.copartitions = true;
            node
        });
        place.note_encodings(self.keys.encoding(), None);
        place.note("by", by);
        Stream::new(place, self.keys.clone(), false)
    }
}
