//! What a foreign-key join keeps in its stores and sends through its topics. Each begins with a tag,
//! and numbers are big-endian.

use bytes::BufMut;
use millbeck_state::BoxError;

use super::Data;
use crate::{Error, Result};

const DAMAGED: &str = "it is damaged, or was written by a newer release";

/// A row of a foreign-key join, or the lack of one, with the number of a subscription.
#[derive(Clone)]
pub(crate) struct Numbered<V> {
    pub(crate) number: i64,
    pub(crate) value: Option<V>,
}

const NO_ROW: u8 = 0;
const ROW: u8 = 1;

impl<V: Data> Numbered<V> {
    pub(crate) fn write(number: i64, value: Option<&V>, out: &mut Vec<u8>) -> Result<(), BoxError> {
        out.push(if value.is_some() { ROW } else { NO_ROW });
        out.put_i64(number);
        value.map_or(Ok(()), |value| value.encode(out))
    }
}

/// Changes the number in an encoded [`Numbered`].
pub(crate) fn renumber(encoded: &mut [u8], number: i64) {
    (&mut encoded[1..]).put_i64(number);
}

impl<V: Data> Data for Numbered<V> {
    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
        Self::write(self.number, self.value.as_ref(), out)
    }

    fn decode(mut bytes: &[u8]) -> Result<Self, BoxError> {
        let tag = *bytes.split_off_first().ok_or(DAMAGED)?;
        let (number, value) = bytes.split_first_chunk().ok_or(DAMAGED)?;
        Ok(Self {
            number: i64::from_be_bytes(*number),
            value: match tag {
                NO_ROW => None,
                ROW => Some(V::decode(value)?),
                _ => return Err(DAMAGED.into()),
            },
        })
    }

    fn heap_bytes(&self) -> Option<usize> {
        self.value.as_ref().map_or(Some(0), V::heap_bytes)
    }
}

/// What a left row asks of the task that has its foreign key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Request {
    Cancel = 0,
    /// To be told of every change, and now of the row if there is one.
    Row = 1,
    /// The same, but to be told now in either case.
    RowOrNone = 2,
}

/// A message from the left side of a foreign-key join, whose record's key is the foreign key.
pub(crate) struct Subscription<'a> {
    pub(crate) request: Request,
    /// Where responses go. So the left table may be partitioned in any way.
    pub(crate) partition: u32,
    pub(crate) number: i64,
    /// The left row's key.
    pub(crate) key: &'a [u8],
}

impl<'a> Subscription<'a> {
    pub(crate) fn encode(&self, buffer: &mut Vec<u8>) {
        buffer.clear();
        buffer.push(self.request as u8);
        buffer.put_u32(self.partition);
        buffer.put_i64(self.number);
        buffer.extend_from_slice(self.key);
    }

    pub(crate) fn decode(bytes: &'a [u8]) -> Result<Self> {
        Self::parse(bytes).ok_or_else(|| Error::decode("a foreign-key subscription", DAMAGED))
    }

    fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (&tag, rest) = bytes.split_first()?;
        let (partition, rest) = rest.split_first_chunk()?;
        let (number, key) = rest.split_first_chunk()?;
        let mut requests = [Request::Cancel, Request::Row, Request::RowOrNone].into_iter();
        Some(Self {
            request: requests.find(|&request| request as u8 == tag)?,
            partition: u32::from_be_bytes(*partition),
            number: i64::from_be_bytes(*number),
            key,
        })
    }
}
