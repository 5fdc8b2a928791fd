//! The encodings of Kafka's own serialisers.

use std::convert::identity;

use bytes::Bytes;
use millbeck_state::BoxError;
use uuid::Uuid;
use uuid::fmt::Hyphenated;

use super::Data;

macro_rules! big_endian {
    ($($number:ty: $canonical:expr),*) => {$(
        impl Data for $number {
            const FIXED_BYTES: Option<usize> = Some(size_of::<Self>());
            const ENCODING: Option<&'static str> = Some(stringify!($number));

            fn encode(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
                out.extend_from_slice(&$canonical(*self).to_be_bytes());
                Ok(())
            }

            fn decode(bytes: &[u8]) -> Result<Self, BoxError> {
                bytes.try_into().map(Self::from_be_bytes).map_err(|_| {
                    let (name, size) = (stringify!($number), size_of::<Self>());
                    format!("an {name} takes {size} bytes, not {}", bytes.len()).into()
                })
            }

            fn heap_bytes(&self) -> Option<usize> {
                Some(0)
            }
        }
    )*};
}

big_endian!(i16: identity, i32: identity, i64: identity, f32: identity, f64: one_nan);

/// Kafka writes every NaN of a double alike, though not those of a float.
fn one_nan(number: f64) -> f64 {
    if number.is_nan() {
        f64::from_bits(0x7ff8 << 48)
    } else {
        number
    }
}

/// Its text, with hyphens.
impl Data for Uuid {
    const ENCODING: Option<&'static str> = Some("uuid");

    const FIXED_BYTES: Option<usize> = Some(Hyphenated::LENGTH);

    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
        out.extend_from_slice(
            self.hyphenated()
                .encode_lower(&mut Self::encode_buffer())
                .as_bytes(),
        );
        Ok(())
    }

    fn decode(bytes: &[u8]) -> Result<Self, BoxError> {
        let uuid = Self::try_parse_ascii(bytes)
            .ok()
            .filter(|_| bytes.len() == Hyphenated::LENGTH);
        Ok(uuid.ok_or("a UUID is 36 characters of hexadecimal digits and hyphens")?)
    }

    fn heap_bytes(&self) -> Option<usize> {
        Some(0)
    }
}

impl Data for Bytes {
    const ENCODING: Option<&'static str> = Some("bytes");

    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
        out.extend_from_slice(self);
        Ok(())
    }

    fn decode(bytes: &[u8]) -> Result<Self, BoxError> {
        Ok(Self::copy_from_slice(bytes))
    }
}

impl Data for bool {
    const ENCODING: Option<&'static str> = Some("bool");

    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
        out.push(u8::from(*self));
        Ok(())
    }

    fn decode(bytes: &[u8]) -> Result<Self, BoxError> {
        match bytes {
            [0] => Ok(false),
            [1] => Ok(true),
            _ => Err("a boolean is one byte, 0 or 1".into()),
        }
    }

    fn heap_bytes(&self) -> Option<usize> {
        Some(0)
    }
}

impl Data for String {
    const ENCODING: Option<&'static str> = Some("string");

    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
        out.extend_from_slice(self.as_bytes());
        Ok(())
    }

    fn decode(bytes: &[u8]) -> Result<Self, BoxError> {
        Ok(str::from_utf8(bytes)?.to_owned())
    }
}

impl Data for Vec<u8> {
    const ENCODING: Option<&'static str> = Some("bytes");

    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
        out.extend_from_slice(self);
        Ok(())
    }

    fn decode(bytes: &[u8]) -> Result<Self, BoxError> {
        Ok(bytes.to_vec())
    }
}

/// Always null: the key of a stream that has none. Whatever bytes are there are ignored.
impl Data for () {
    fn encode(&self, _out: &mut Vec<u8>) -> Result<(), BoxError> {
        Ok(())
    }

    fn decode(_bytes: &[u8]) -> Result<Self, BoxError> {
        Ok(())
    }

    fn null() -> Option<Self> {
        Some(())
    }

    fn is_null(&self) -> bool {
        true
    }
}

impl<T: Data> Data for Option<T> {
    const FIXED_BYTES: Option<usize> = T::FIXED_BYTES;
    const ENCODING: Option<&'static str> = T::ENCODING;

    fn partitioning_bytes(key: &[u8]) -> &[u8] {
        T::partitioning_bytes(key)
    }

    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
        self.as_ref().ok_or("a null has no bytes")?.encode(out)
    }

    fn decode(bytes: &[u8]) -> Result<Self, BoxError> {
        T::decode(bytes).map(Some)
    }

    fn null() -> Option<Self> {
        Some(None)
    }

    fn is_null(&self) -> bool {
        self.as_ref().is_none_or(T::is_null)
    }

    fn heap_bytes(&self) -> Option<usize> {
        self.as_ref().map_or(Some(0), T::heap_bytes)
    }
}
