//! Records that wait in an operator's buffer.
//!
//! An update is written as a version, two numbers, the count of headers, and then fields: each
//! header's name and value, and last the update's value.

use millbeck_log::Headers;
use millbeck_state::BoxError;

use super::{Codec, Data, DataCodec, encode_into, take_field, write_field};

const VERSION: u8 = 0;
const DAMAGED: &str = "a held record is damaged, or was written by a newer release";

/// An update in a suppression's buffer.
#[derive(Clone)]
pub(crate) struct Held<V> {
    /// The time by which it is queued.
    pub(crate) since: i64,
    /// What it counts towards a bound on bytes.
    pub(crate) bytes: i64,
    /// `None` for a deletion.
    pub(crate) value: Option<V>,
    pub(crate) headers: Headers,
}

impl<V: Data> Held<V> {
    /// The bytes of its value and headers.
    pub(crate) fn measure(&self, buffer: &mut Vec<u8>) -> Result<usize, BoxError> {
        buffer.clear();
        self.value
            .iter()
            .try_for_each(|value| value.encode(buffer))?;
        let headers = self
            .headers
            .iter()
            .map(|(name, value)| name.len() + value.map_or(0, <[u8]>::len));
        Ok(buffer.len() + headers.sum::<usize>())
    }
}

impl<V: Data> Data for Held<V> {
    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
        out.push(VERSION);
        for number in [self.since, self.bytes] {
            out.extend_from_slice(&number.to_be_bytes());
        }
        write_headers(out, &self.headers)?;
        let mut value = Vec::new();
        self.value
            .iter()
            .try_for_each(|present| present.encode(&mut value))?;
        Ok(write_field(out, self.value.is_some().then_some(&value))?)
    }

    fn decode(bytes: &[u8]) -> Result<Self, BoxError> {
        let rest = &mut bytes.strip_prefix(&[VERSION]).ok_or(DAMAGED)?;
        let mut number = || take(rest).map(i64::from_be_bytes);
        let (since, bytes) = (number()?, number()?);
        let headers = read_headers(rest)?;
        let value = read_field(rest)?.map(V::decode).transpose()?;
        Ok(Self {
            since,
            bytes,
            value,
            headers,
        })
    }
}

/// A record in a join's queue, which has its key and timestamp. It is written as a version, the
/// headers, and then the value.
#[derive(Clone)]
pub(crate) struct Waiting<V> {
    pub(crate) value: V,
    pub(crate) headers: Headers,
}

impl<V: Data> Data for Waiting<V> {
    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
        out.push(VERSION);
        write_headers(out, &self.headers)?;
        self.value.encode(out)
    }

    fn decode(bytes: &[u8]) -> Result<Self, BoxError> {
        let rest = &mut bytes.strip_prefix(&[VERSION]).ok_or(DAMAGED)?;
        let headers = read_headers(rest)?;
        V::decode(rest).map(|value| Self { value, headers })
    }

    fn heap_bytes(&self) -> Option<usize> {
        self.value.heap_bytes().filter(|_| self.headers.is_empty())
    }
}

/// An input of an async map, in a row that has its timestamp. It is written as a version, the headers,
/// the key as a field, and then the value as another.
#[derive(Clone)]
pub(crate) struct Pending<V> {
    pub(crate) key: Option<Vec<u8>>,
    pub(crate) value: V,
    pub(crate) headers: Headers,
}

impl<V: Data> Data for Pending<V> {
    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
        out.push(VERSION);
        write_headers(out, &self.headers)?;
        write_field(out, self.key.as_deref())?;
        let mut value = Vec::new();
        let value = encode_into(&DataCodec::default(), &self.value, &mut value)?;
        Ok(write_field(out, value)?)
    }

    fn decode(bytes: &[u8]) -> Result<Self, BoxError> {
        let rest = &mut bytes.strip_prefix(&[VERSION]).ok_or(DAMAGED)?;
        Ok(Self {
            headers: read_headers(rest)?,
            key: read_field(rest)?.map(<[u8]>::to_vec),
            value: Codec::decode(&DataCodec::default(), read_field(rest)?)?,
        })
    }
}

fn write_headers(out: &mut Vec<u8>, headers: &Headers) -> Result<(), BoxError> {
    out.extend_from_slice(&u32::try_from(headers.iter().count())?.to_be_bytes());
    headers.iter().try_for_each(|(name, value)| {
        write_field(out, Some(name.as_bytes()))?;
        Ok(write_field(out, value)?)
    })
}

fn read_headers(rest: &mut &[u8]) -> Result<Headers, BoxError> {
    let mut headers = Headers::default();
    for _ in 0..u32::from_be_bytes(take(rest)?) {
        let name = str::from_utf8(read_field(rest)?.ok_or(DAMAGED)?)?;
        headers.push(name, read_field(rest)?);
    }
    Ok(headers)
}

fn read_field<'a>(rest: &mut &'a [u8]) -> Result<Option<&'a [u8]>, BoxError> {
    Ok(take_field(rest).ok_or(DAMAGED)?)
}

fn take<const N: usize>(rest: &mut &[u8]) -> Result<[u8; N], BoxError> {
    Ok(rest.split_off(..N).ok_or(DAMAGED)?.try_into()?)
}
