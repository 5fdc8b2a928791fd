//! The clocks that are committed with each input's position.
//!
//! The bytes are a version, the partition's time, and then each cell's name hash and value, all
//! big-endian. So a restart never reopens a window.

use bytes::BufMut;

use crate::operators::Cells;
use crate::{Error, Result};

const VERSION: u8 = 1;

pub(super) fn encode(partition_time: i64, cells: &Cells) -> Vec<u8> {
    let mut out = vec![VERSION];
    out.put_i64(partition_time);
    for &(name, value) in &cells.entries {
        out.put_u64(name);
        out.put_i64(value);
    }
    out
}

pub(super) fn decode(metadata: &[u8]) -> Result<(i64, Cells)> {
    let words = match metadata {
        [] => return Ok((i64::MIN, Cells::default())),
        [VERSION, rest @ ..] if rest.len() % 16 == 8 => rest.as_chunks().0,
        _ => {
            return Err(Error::decode(
                "a committed position",
                "it is damaged, or was written by a newer release",
            ));
        }
    };
    let cells = words[1..].as_chunks().0.iter();
    let entries = cells
        .map(|[name, value]| (u64::from_be_bytes(*name), i64::from_be_bytes(*value)))
        .collect();
    Ok((i64::from_be_bytes(words[0]), Cells { entries }))
}
