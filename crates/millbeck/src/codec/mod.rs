//! Turning keys and values into bytes and back.
//!
//! A type that implements [`Data`] has an encoding of its own, which stores and shuffles use, and
//! topics too unless they are given a [`Codec`].

mod change;
mod field;
mod foreign_key;
mod held;
mod json;
mod list;
mod part;
mod primitives;
#[cfg(feature = "prost")]
mod protobuf;
mod ranked;
mod sortable;
mod versions;
mod windowed;

use std::marker::PhantomData;
use std::sync::Arc;

pub(crate) use field::{take_field, write_field};
pub(crate) use foreign_key::{Numbered, Request, Subscription, renumber};
pub(crate) use held::{Held, Pending, Waiting};
pub use json::{AsJson, Json, JsonCodec};
use millbeck_state::{BoxError, ValueCodec};
pub(crate) use part::{Part, value_of_part};
#[cfg(feature = "prost")]
pub use protobuf::AsProtobuf;
pub use ranked::Ranked;
pub(crate) use ranked::{Contender, RankedCodec};
pub use sortable::Sortable;
pub(crate) use versions::PastVersionCodec;
pub(crate) use windowed::StoredWindowCodec;
pub use windowed::WindowedCodec;

use crate::failure::catching;
use crate::{Error, Result};

/// A type with an encoding of its own.
///
/// Strings, integers, floats, booleans, UUIDs, bytes and lists are written as Kafka's serialisers write
/// them. `Option<T>` adds a null. For a `serde` type, implement [`Json`] instead, or use [`AsJson`].
pub trait Data: Clone + Send + 'static {
    /// The size of every value, for the types whose lists Kafka writes without their items' sizes.
    const FIXED_BYTES: Option<usize> = None;

    /// A lasting name for the encoding. An application does not start on state that was written under
    /// another, so change it when old bytes can no longer be read. Without one, nothing is checked.
    const ENCODING: Option<&'static str> = None;

    /// Appends the value's bytes. It is not called for a null.
    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BoxError>;

    /// Reads a value from all of `bytes`.
    fn decode(bytes: &[u8]) -> Result<Self, BoxError>;

    /// The value that stands for null, if the type has one.
    fn null() -> Option<Self> {
        None
    }

    /// Whether this value stands for null.
    fn is_null(&self) -> bool {
        false
    }

    /// The part of an encoded key that decides its partition.
    fn partitioning_bytes(key: &[u8]) -> &[u8] {
        key
    }

    /// The heap memory behind the value. If unknown, its encoded length is charged to the budget.
    fn heap_bytes(&self) -> Option<usize> {
        None
    }
}

/// A value that is never written, but is dropped if it is null.
///
/// Every [`Data`] type is one, and so are pairs and triples. For a type of your own that has no null,
/// an empty `impl` will do.
pub trait MaybeNull: Clone + 'static {
    /// Whether this value stands for null.
    fn counts_as_null(&self) -> bool {
        false
    }
}

impl<T: Data> MaybeNull for T {
    fn counts_as_null(&self) -> bool {
        self.is_null()
    }
}

impl<A: Clone + 'static, B: Clone + 'static> MaybeNull for (A, B) {}

impl<A: Clone + 'static, B: Clone + 'static, C: Clone + 'static> MaybeNull for (A, B, C) {}

/// An encoding for the keys or the values of a topic.
pub trait Codec<T>: Send + Sync + 'static {
    /// Appends the value's bytes, or says that it is null.
    fn encode(&self, value: &T, out: &mut Vec<u8>) -> Result<Encoded, BoxError>;

    /// Reads a value from its bytes, or from a null.
    fn decode(&self, bytes: Option<&[u8]>) -> Result<T, BoxError>;

    /// The part of an encoded key that decides its partition.
    fn partitioning_bytes<'a>(&self, key: &'a [u8]) -> &'a [u8] {
        key
    }

    /// A lasting name for the encoding, as [`Data::ENCODING`].
    fn encoding(&self) -> Option<&'static str> {
        None
    }
}

/// The error of a [`Codec::decode`] that lacks something which it is fetching, such as a schema.
///
/// No policy applies to it. The record waits, and with it its task, while the worker runs its other
/// tasks. It is tried again every few milliseconds.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct TryAgain(BoxError);

impl TryAgain {
    /// `reason` says what is waited for.
    pub fn because(reason: impl Into<BoxError>) -> Self {
        Self(reason.into())
    }
}

/// What [`Codec::encode`] wrote. A null differs from no bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoded {
    /// The bytes that were appended.
    Bytes,
    /// A null.
    Null,
}

/// The [`Codec`] that uses a type's own encoding.
pub struct DataCodec<T>(PhantomData<fn() -> T>);

impl<T> Default for DataCodec<T> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<T: Data> DataCodec<T> {
    pub(crate) fn shared() -> Arc<Self> {
        Arc::new(Self::default())
    }
}

impl<T: Data> Codec<T> for DataCodec<T> {
    fn encoding(&self) -> Option<&'static str> {
        T::ENCODING
    }

    fn partitioning_bytes<'a>(&self, key: &'a [u8]) -> &'a [u8] {
        T::partitioning_bytes(key)
    }

    fn encode(&self, value: &T, out: &mut Vec<u8>) -> Result<Encoded, BoxError> {
        if value.is_null() {
            return Ok(Encoded::Null);
        }
        value.encode(out).map(|()| Encoded::Bytes)
    }

    fn decode(&self, bytes: Option<&[u8]>) -> Result<T, BoxError> {
        match bytes {
            Some(bytes) => T::decode(bytes),
            None => T::null().ok_or_else(|| {
                let name = std::any::type_name::<T>();
                format!("it is null, and `{name}` has no null; read it as an `Option`").into()
            }),
        }
    }
}

#[doc(hidden)]
impl<T: Data> ValueCodec<T> for DataCodec<T> {
    fn encode(&self, value: &T, out: &mut Vec<u8>) -> Result<(), BoxError> {
        value.encode(out)
    }

    fn decode(&self, bytes: &[u8]) -> Result<T, BoxError> {
        // Otherwise the operator that looked the row up would take the panic for its own, and might skip it.
        catching(|| Ok(T::decode(bytes)))?
    }

    fn heap_bytes(&self, value: &T) -> Option<usize> {
        value.heap_bytes()
    }
}

/// Encodes into a reused buffer, and gives the bytes unless the value is null.
#[inline]
pub(crate) fn encode_into<'a, T: 'static>(
    codec: &dyn Codec<T>,
    value: &T,
    buffer: &'a mut Vec<u8>,
) -> Result<Option<&'a [u8]>, BoxError> {
    buffer.clear();
    Ok((codec.encode(value, buffer)? == Encoded::Bytes).then_some(buffer.as_slice()))
}

/// As [`encode_into`], for a key on its way to a store.
#[inline]
pub(crate) fn encode_key<'a, K: 'static>(
    codec: &dyn Codec<K>,
    key: &K,
    buffer: &'a mut Vec<u8>,
) -> Result<Option<&'a [u8]>> {
    encode_into(codec, key, buffer).map_err(|cause| Error::encode("a key", cause))
}

#[inline]
pub(crate) fn decode_key<K: 'static>(codec: &dyn Codec<K>, stored: &[u8]) -> Result<K> {
    codec
        .decode(Some(stored))
        .map_err(|cause| Error::decode("a stored key", cause))
}
