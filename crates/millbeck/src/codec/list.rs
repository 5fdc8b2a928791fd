//! Lists, as Kafka's `ListSerializer` writes them. All numbers are big-endian `i32`s.
//!
//! Items of a fixed size: a tag, the count and indexes of the nulls, the length, and the other items.
//! Other items: a tag, the length, and each item after its size, which is -1 for a null.

use millbeck_state::BoxError;

use super::{Codec, Data, DataCodec};

const FIXED_SIZE: u8 = 0;
const VARIABLE_SIZE: u8 = 1;
const NULL_SIZE: i32 = -1;
const CUT_SHORT: &str = "a list is cut short";

fn put_number(out: &mut Vec<u8>, number: usize) -> Result<(), BoxError> {
    out.extend_from_slice(&i32::try_from(number)?.to_be_bytes());
    Ok(())
}

fn take_number(bytes: &mut &[u8]) -> Result<i32, BoxError> {
    let (number, rest) = bytes.split_first_chunk().ok_or(CUT_SHORT)?;
    *bytes = rest;
    Ok(i32::from_be_bytes(*number))
}

fn as_count(number: i32) -> Result<usize, BoxError> {
    usize::try_from(number).map_err(|_| format!("a list has the count {number}").into())
}

fn take_bytes<'a>(bytes: &mut &'a [u8], size: usize) -> Result<&'a [u8], BoxError> {
    Ok(bytes.split_off(..size).ok_or(CUT_SHORT)?)
}

/// Kafka's list. Either of its forms can be read, whichever would be written.
impl<T: Data> Data for Vec<T> {
    const ENCODING: Option<&'static str> = Some("list");

    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
        if T::FIXED_BYTES.is_some() {
            let mut nulls = (0..self.len()).filter(|&index| self[index].is_null());
            out.push(FIXED_SIZE);
            put_number(out, nulls.clone().count())?;
            nulls.try_for_each(|index| put_number(out, index))?;
            put_number(out, self.len())?;
            return self
                .iter()
                .filter(|item| !item.is_null())
                .try_for_each(|item| item.encode(out));
        }
        out.push(VARIABLE_SIZE);
        put_number(out, self.len())?;
        for item in self {
            out.extend_from_slice(&NULL_SIZE.to_be_bytes());
            if !item.is_null() {
                let start = out.len();
                item.encode(out)?;
                let size = i32::try_from(out.len() - start)?;
                out[start - 4..start].copy_from_slice(&size.to_be_bytes());
            }
        }
        Ok(())
    }

    fn decode(bytes: &[u8]) -> Result<Self, BoxError> {
        let (fixed_bytes, mut bytes) = match (bytes, T::FIXED_BYTES) {
            ([VARIABLE_SIZE, rest @ ..], _) => (None, rest),
            ([FIXED_SIZE, rest @ ..], Some(size)) => (Some(size), rest),
            ([FIXED_SIZE, ..], None) => {
                return Err("a list has items of a fixed size, and these have none".into());
            }
            _ => return Err("a list starts with the byte 0 or 1".into()),
        };
        let bytes = &mut bytes;
        let mut nulls: &[[u8; 4]] = &[];
        if fixed_bytes.is_some() {
            let count = as_count(take_number(bytes)?)?;
            nulls = take_bytes(bytes, count.saturating_mul(4))?.as_chunks().0;
        }
        // The length is not trusted with an allocation: each item must take bytes of the input.
        let mut items = Self::new();
        for index in 0..as_count(take_number(bytes)?)? {
            let item = match fixed_bytes {
                Some(_) if nulls.first() == Some(&(index as u32).to_be_bytes()) => {
                    nulls = &nulls[1..];
                    None
                }
                Some(size) => Some(take_bytes(bytes, size)?),
                None => match take_number(bytes)? {
                    NULL_SIZE => None,
                    size => Some(take_bytes(bytes, as_count(size)?)?),
                },
            };
            let item = DataCodec::default().decode(item);
            items.push(item.map_err(|cause| format!("item {index} of a list: {cause}"))?);
        }
        match bytes.is_empty() && nulls.is_empty() {
            true => Ok(items),
            false => Err("a list has more than its length says".into()),
        }
    }
}
