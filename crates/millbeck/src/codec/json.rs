//! JSON for any `serde` type.

use millbeck_state::BoxError;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Data;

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
    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
        Ok(serde_json::to_writer(out, self)?)
    }

    fn decode(bytes: &[u8]) -> Result<Self, BoxError> {
        // Checking the text once is cheaper than letting the parser check each string.
        Ok(serde_json::from_str(str::from_utf8(bytes)?)?)
    }
}
