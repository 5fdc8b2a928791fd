//! Protocol Buffers, for `prost` messages.

use millbeck_state::BoxError;

use super::Data;

/// Makes a `prost` message [`Data`], written as a bare message with no Schema Registry header.
///
/// It needs the cargo feature `prost`. No bytes are the default message; a null needs an `Option`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct AsProtobuf<T>(pub T);

impl<T: prost::Message + Default + Clone + Send + 'static> Data for AsProtobuf<T> {
    const ENCODING: Option<&'static str> = Some("protobuf");

    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
        Ok(self.0.encode(out)?)
    }

    fn decode(bytes: &[u8]) -> Result<Self, BoxError> {
        Ok(Self(T::decode(bytes)?))
    }
}
