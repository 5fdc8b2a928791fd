//! Where a store's rows are kept, and how they come back after a crash.

use std::any::Any;
use std::marker::PhantomData;
use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use millbeck_state::{BoxError, Layout, PastVersion, ValueCodec};

use super::Recency;
use crate::codec::PastVersionCodec;
use crate::time::millis;
use crate::topology::Node;
use crate::{Codec, Data, DataCodec, Emission, Encoded};

/// How a store is kept. The default is on disk behind a cache, with a changelog.
pub struct StoreOptions<V> {
    pub(crate) settings: StoreSettings,
    values: PhantomData<fn() -> V>,
}

/// What a store is rebuilt from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Backing {
    #[default]
    Changelog,
    Nothing,
    /// Its task's partition of the topic that its node's parent reads.
    Source,
    /// All partitions of that topic. The tasks of a process share the store.
    Global,
}

/// The options of a node's stores, without their type.
#[derive(Clone, Default)]
pub(crate) struct StoreSettings {
    pub(crate) in_memory: bool,
    pub(crate) backing: Backing,
    pub(crate) topic_configs: Vec<(String, String)>,
    pub(crate) max_rows: Option<NonZero<usize>>,
    pub(crate) time_to_live_ms: Option<i64>,
    pub(crate) emission: Option<Emission>,
    /// An `Arc<dyn Codec<_>>` for keys, until the store takes it.
    pub(crate) keys: Option<Arc<dyn Any + Send + Sync>>,
    /// The name of the chosen codec's encoding.
    encoding: Option<&'static str>,
    /// An `Arc<dyn ValueCodec<_>>` for the node's first store, and one for a history after it.
    codecs: Vec<Arc<dyn Any + Send + Sync>>,
}

impl StoreSettings {
    pub(crate) fn has_codec(&self) -> bool {
        !self.codecs.is_empty()
    }

    /// The chosen codec for keys. One for another type is a mistake.
    pub(crate) fn take_keys<K: 'static>(
        &mut self,
        mistakes: &mut Vec<String>,
    ) -> Option<Arc<dyn Codec<K>>> {
        let codec = self.keys.take()?.downcast_ref().cloned();
        if codec.is_none() {
            let name = std::any::type_name::<K>();
            mistakes.push(format!(
                "a store with keys of `{name}` has a key codec for another type"
            ));
        }
        codec
    }

    pub(crate) fn codec<V: Data>(&self, store_index: usize) -> Arc<dyn ValueCodec<V>> {
        let chosen = self.codecs.get(store_index);
        match chosen.and_then(|codec| codec.downcast_ref::<Arc<dyn ValueCodec<V>>>()) {
            Some(codec) => codec.clone(),
            None => DataCodec::shared(),
        }
    }
}

impl Node {
    /// Adds or takes away the store for a bound on a table's rows, and says whether that was possible.
    pub(crate) fn bound_rows(&mut self, is_bounded: bool) -> bool {
        if self.store_settings.max_rows.take().is_some() {
            self.stores.pop();
        }
        if !is_bounded {
            return true;
        }
        let is_plain = matches!(&self.stores[..], [only] if only.layout == Layout::KeyValue);
        let is_table = self.table.is_some() && self.store_settings.backing != Backing::Source;
        self.stores.push(Recency::SPEC);
        is_plain && is_table
    }

    /// Takes on a user's options. A store that is rebuilt from its source stays so.
    pub(crate) fn adopt(&mut self, chosen: StoreSettings) {
        let backing = match self.store_settings.backing {
            own @ (Backing::Source | Backing::Global) => own,
            Backing::Changelog | Backing::Nothing => chosen.backing,
        };
        if chosen.has_codec() {
            self.facts.remove("values");
            let encoding = chosen.encoding.map(|name| ("values", name.to_owned()));
            self.facts.extend(encoding);
        }
        self.store_settings = StoreSettings { backing, ..chosen };
    }
}

impl<V> Default for StoreOptions<V> {
    fn default() -> Self {
        Self {
            settings: StoreSettings::default(),
            values: PhantomData,
        }
    }
}

impl<V> Clone for StoreOptions<V> {
    fn clone(&self) -> Self {
        Self {
            settings: self.settings.clone(),
            values: PhantomData,
        }
    }
}

impl<V: 'static> StoreOptions<V> {
    /// Keeps every row in memory and none on disk, so each start replays the whole changelog.
    ///
    /// The rows count towards the memory budget, but are never evicted to meet it. Caches make room for
    /// them, down to a quarter of the budget.
    pub fn in_memory(mut self) -> Self {
        self.settings.in_memory = true;
        self
    }

    /// Writes no changelog. The store survives a clean close if it is on disk; after a crash it is
    /// either as it was at the last commit or empty, so results are no longer exactly once.
    pub fn without_changelog(mut self) -> Self {
        self.settings.backing = Backing::Nothing;
        self
    }

    /// Sets a config, such as `segment.bytes`, with which the changelog is made.
    pub fn changelog_config(mut self, key: &str, value: impl ToString) -> Self {
        let config = (key.to_owned(), value.to_string());
        self.settings.topic_configs.push(config);
        self
    }

    /// Writes keys, on disk and in the changelog, with this codec, whose bytes then order the scans.
    /// Records are partitioned as before. In a window or session store it is for the key alone.
    ///
    /// It is for declared stores, and for tables that have neither windows nor a store yet. `build`
    /// refuses it elsewhere, and if it is for another type. An aggregate's store has the encoding of its
    /// stream's keys, which [`Repartition::codecs`](crate::Repartition::codecs) sets.
    pub fn keys<K: 'static>(mut self, codec: impl Codec<K>) -> Self {
        let codec: Arc<dyn Codec<K>> = Arc::new(codec);
        self.settings.keys = Some(Arc::new(codec));
        self
    }

    /// Writes values, on disk and in the changelog, with this codec rather than their own encoding.
    pub fn values(mut self, codec: impl Codec<V>) -> Self {
        self.settings.encoding = codec.encoding();
        let codec: Arc<dyn ValueCodec<V>> = Arc::new(ForStores(codec));
        let past: Arc<dyn ValueCodec<PastVersion<V>>> = Arc::new(PastVersionCodec(codec.clone()));
        self.settings.codecs = vec![Arc::new(codec), Arc::new(past)];
        self
    }

    /// Keeps, in each task, only the `max_rows` rows of a table that were last written. The others are
    /// deleted, and those below are told, so an aggregate then starts afresh. A lookup is not a use.
    /// A row from a run without the bound counts only once it is written again.
    ///
    /// The order of writing is a second store. `build` refuses this for windows, versions, suppressions
    /// and tables that are rebuilt from their topic. A processor has [`lru_store`](crate::Builder::lru_store).
    pub fn max_rows(mut self, max_rows: NonZero<usize>) -> Self {
        self.settings.max_rows = Some(max_rows);
        self
    }

    /// Deletes each row once its task has read a record that is `length` later than the row's timestamp.
    /// Those below a table are told, with the moment of expiry as the timestamp, and an aggregate then
    /// starts afresh. A row whose timestamp is 0 has no time, and stays.
    ///
    /// This takes a second store. The length can be changed between runs, and given to a store that
    /// has rows. It is for key-value and LRU stores and for tables; `build` refuses it for windows, versions,
    /// suppressions, aggregates of tables, and tables that are rebuilt from their topic.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use millbeck::*;
    /// # let [input, output] = ["input", "output"].map(Topic::<i64, Option<i64>>::new);
    /// # let builder = Builder::new();
    /// let for_a_second = StoreOptions::default().time_to_live(Duration::from_secs(1));
    /// builder.table(&input).materialized(for_a_second).to_stream().to(&output);
    /// # let mut driver = TestDriver::new(&builder.build()?)?;
    /// driver.send(&input, 1, Some(5), 100)?;
    /// driver.send(&input, 2, Some(6), 5_000)?;
    /// assert_eq!(driver.read(&output)?[1], Record::new(1, None, 1_100));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn time_to_live(mut self, length: Duration) -> Self {
        self.settings.time_to_live_ms = Some(millis(length));
        self
    }

    /// Sets when this table emits, whatever the application's [setting](crate::Settings::emission).
    /// A processor's store emits nothing.
    pub fn emission(mut self, emission: Emission) -> Self {
        self.settings.emission = Some(emission);
        self
    }
}

struct ForStores<C>(C);

impl<V, C: Codec<V>> ValueCodec<V> for ForStores<C> {
    fn encode(&self, value: &V, out: &mut Vec<u8>) -> Result<(), BoxError> {
        match self.0.encode(value, out)? {
            Encoded::Bytes => Ok(()),
            Encoded::Null => {
                Err("the store's codec made a null of a value that is not null".into())
            }
        }
    }

    fn decode(&self, bytes: &[u8]) -> Result<V, BoxError> {
        self.0.decode(Some(bytes))
    }
}
