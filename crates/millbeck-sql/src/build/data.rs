//! The keys and values that pass between a query's operators.

use std::sync::Arc;

use millbeck::{BoxError, Codec, Data, GroupedStream, StoreRef, Table, Window, Windowed};
use millbeck_formats::{Row, Value, decode_row, encode_row, heap_bytes};

use super::aggregate;
use super::flow::Flow;
use super::keys::windowed;
use crate::catalog::KeyWindow;
use crate::plan::steps::{Aggregation, Node, TopN};

/// As long as a UUID's text.
const INLINE_KEY_BYTES: usize = 36;

/// A record's key as bytes, without any window. A short one needs no allocation.
///
/// It is no enum, because the compiler moves one in odd pieces, and the processor then stalls on them.
#[derive(Debug, Clone)]
pub(super) struct Key {
    inline: [u8; INLINE_KEY_BYTES],
    /// More than `inline` has, if the key is long or null.
    length: u32,
    long: Option<Box<[u8]>>,
}

impl Key {
    pub(super) const NULL: Self = Self {
        inline: [0; INLINE_KEY_BYTES],
        length: u32::MAX,
        long: None,
    };

    #[inline]
    pub(super) fn new(bytes: Option<&[u8]>) -> Self {
        let mut key = Self::NULL;
        bytes.into_iter().for_each(|bytes| key.fill(bytes));
        key
    }

    /// Gives a null key its bytes, in place.
    #[inline]
    pub(super) fn fill(&mut self, bytes: &[u8]) {
        match self.inline.get_mut(..bytes.len()) {
            Some(inline) => {
                inline.copy_from_slice(bytes);
                self.length = bytes.len() as u32;
            }
            None => self.long = Some(bytes.into()),
        }
    }

    #[inline]
    pub(super) fn bytes(&self) -> Option<&[u8]> {
        (self.inline.get(..self.length as usize)).or(self.long.as_deref())
    }
}

impl Data for Key {
    #[inline]
    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
        out.extend_from_slice(self.bytes().unwrap_or_default());
        Ok(())
    }

    #[inline]
    fn decode(bytes: &[u8]) -> Result<Self, BoxError> {
        Ok(Self::new(Some(bytes)))
    }

    fn null() -> Option<Self> {
        Some(Self::NULL)
    }

    #[inline]
    fn is_null(&self) -> bool {
        self.bytes().is_none()
    }
}

/// A row, or a group's state.
#[derive(Debug, Clone)]
pub(super) struct Values(pub Row);

impl Data for Values {
    #[inline]
    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
        encode_row(&self.0, out);
        Ok(())
    }

    #[inline]
    fn decode(bytes: &[u8]) -> Result<Self, BoxError> {
        Ok(Self(decode_row(bytes)?))
    }

    fn heap_bytes(&self) -> Option<usize> {
        let spilled = if self.0.spilled() {
            self.0.capacity()
        } else {
            0
        };
        Some(spilled * size_of::<Value>() + heap_bytes(&self.0))
    }
}

/// A table's store, whichever kind of key it has.
#[derive(Clone)]
pub(super) enum Store {
    Plain(StoreRef<Key, Values>),
    Windowed(StoreRef<Windowed<Key>, Values>),
}

/// A key with or without a window, so that each step is written once for both.
pub(super) trait RecordKey: Data + Send + Sync {
    /// `window` is there exactly when this kind of key has one.
    fn assemble(key: Key, window: Option<Window>) -> Self;

    fn key(&self) -> &Key;

    fn window(&self) -> Option<Window>;

    fn store(store: StoreRef<Self, Values>) -> Store;

    /// How such keys are written on a topic, given how they are without their window.
    fn codec(inner: impl Codec<Key>, window: Option<KeyWindow>) -> impl Codec<Self>;

    /// Aggregates a stream, in windows exactly when this kind of key has one.
    fn aggregate(
        groups: &GroupedStream<Key, Values>,
        step: &Arc<Aggregation>,
    ) -> Table<Self, Values>;

    /// Ranks rows, within their windows exactly when this kind of key has one.
    fn top_n(flow: &Flow<'_>, step: &Arc<TopN>, node: &Node) -> super::Result<Table<Self, Values>>;
}

impl RecordKey for Key {
    #[inline]
    fn assemble(key: Key, _: Option<Window>) -> Self {
        key
    }

    fn key(&self) -> &Key {
        self
    }

    fn window(&self) -> Option<Window> {
        None
    }

    fn store(store: StoreRef<Self, Values>) -> Store {
        Store::Plain(store)
    }

    fn codec(inner: impl Codec<Key>, _: Option<KeyWindow>) -> impl Codec<Self> {
        inner
    }

    fn aggregate(
        groups: &GroupedStream<Key, Values>,
        step: &Arc<Aggregation>,
    ) -> Table<Self, Values> {
        aggregate::of_stream(groups, step)
    }

    fn top_n(flow: &Flow<'_>, step: &Arc<TopN>, node: &Node) -> super::Result<Table<Self, Values>> {
        flow.top_n(step, node)
    }
}

const HAS_WINDOW: &str = "only a step whose keys have windows is built with this type";

impl RecordKey for Windowed<Key> {
    fn top_n(flow: &Flow<'_>, step: &Arc<TopN>, node: &Node) -> super::Result<Table<Self, Values>> {
        flow.top_n_in_windows(step, node)
    }

    fn assemble(key: Key, window: Option<Window>) -> Self {
        Self {
            key,
            window: window.expect(HAS_WINDOW),
        }
    }

    fn key(&self) -> &Key {
        &self.key
    }

    fn window(&self) -> Option<Window> {
        Some(self.window)
    }

    fn store(store: StoreRef<Self, Values>) -> Store {
        Store::Windowed(store)
    }

    fn codec(inner: impl Codec<Key>, window: Option<KeyWindow>) -> impl Codec<Self> {
        windowed(inner, window.expect(HAS_WINDOW))
    }

    fn aggregate(
        groups: &GroupedStream<Key, Values>,
        step: &Arc<Aggregation>,
    ) -> Table<Self, Values> {
        super::window::aggregate(groups, step, step.window.expect(HAS_WINDOW))
    }
}
