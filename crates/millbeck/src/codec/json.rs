//! JSON for any `serde` type.

use millbeck_state::BoxError;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Codec, Data, Encoded};

/// Makes a `serde` type [`Data`], written as JSON.
///
/// ```
/// #[derive(Clone, serde::Serialize, serde::Deserialize)]
/// struct Order {
///     amount: i64,
/// }
///
/// impl millbeck::Json for Order {}
/// ```
pub trait Json: Serialize + DeserializeOwned + Clone + Send + 'static {}

impl<T: Json> Data for T {
    const ENCODING: Option<&'static str> = Some("json");

    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
        Ok(serde_json::to_writer(out, self)?)
    }

    fn decode(bytes: &[u8]) -> Result<Self, BoxError> {
        parse(bytes)
    }
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, BoxError> {
    // Checking the text once is cheaper than letting the parser check each string.
    let text = simdutf8::basic::from_utf8(bytes).or_else(|_| str::from_utf8(bytes))?;
    Ok(serde_json::from_str(text)?)
}

/// Makes [`Data`] of a `serde` type from another crate, for which [`Json`] cannot be implemented.
///
/// ```
/// use std::collections::BTreeMap;
///
/// let baskets = millbeck::Topic::<String, millbeck::AsJson<BTreeMap<String, u32>>>::new("baskets");
/// ```
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct AsJson<T>(pub T);

impl<T: Serialize + DeserializeOwned + Clone + Send + 'static> Json for AsJson<T> {}

/// Writes a topic's keys or values as JSON, whatever encoding their type has of its own.
///
/// JSON's `null`, as from a `None`, is written as a null and not as text.
///
/// ```
/// use millbeck::{DataCodec, JsonCodec, Topic};
///
/// let counts = Topic::<String, Option<i64>>::with_codecs("counts", DataCodec::default(), JsonCodec);
/// ```
#[derive(Debug, Clone, Copy, Default)]
pub struct JsonCodec;

impl<T: Serialize + DeserializeOwned> Codec<T> for JsonCodec {
    fn encoding(&self) -> Option<&'static str> {
        Some("json")
    }

    fn encode(&self, value: &T, out: &mut Vec<u8>) -> Result<Encoded, BoxError> {
        let start = out.len();
        serde_json::to_writer(&mut *out, value)?;
        if out[start..] != *b"null" {
            return Ok(Encoded::Bytes);
        }
        out.truncate(start);
        Ok(Encoded::Null)
    }

    fn decode(&self, bytes: Option<&[u8]>) -> Result<T, BoxError> {
        parse(bytes.unwrap_or(b"null"))
    }
}
