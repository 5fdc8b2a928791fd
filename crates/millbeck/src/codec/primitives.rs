//! The encodings of Kafka's own serialisers.

use millbeck_state::BoxError;

use super::Data;

macro_rules! big_endian {
    ($($number:ty),*) => {$(
        impl Data for $number {
            fn encode(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
                out.extend_from_slice(&self.to_be_bytes());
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

big_endian!(i16, i32, i64, f32, f64);

impl Data for bool {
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
    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
        out.extend_from_slice(self.as_bytes());
        Ok(())
    }

    fn decode(bytes: &[u8]) -> Result<Self, BoxError> {
        Ok(str::from_utf8(bytes)?.to_owned())
    }
}

impl Data for Vec<u8> {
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
