//! What an output amounts to, whatever its order across keys and its JSON spelling. So a fast wrong
//! answer shows.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use millbeck::log::Log;
use millbeck::{BoxError, Consumer};

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Digest {
    pub(super) rows: u64,
    pub(super) sum: u64,
}

/// The checksum of a key and its fields, spelt as Java prints a sorted map.
pub(super) fn hash_row<'a>(key: &str, fields: impl IntoIterator<Item = (&'a str, i64)>) -> u32 {
    let sorted: BTreeMap<_, _> = fields
        .into_iter()
        .map(|(name, value)| (name.to_lowercase(), value))
        .collect();
    let fields: Vec<String> = sorted
        .iter()
        .map(|(name, value)| format!("{name}={value}"))
        .collect();
    crc32c::crc32c(format!("{key}{{{}}}", fields.join(", ")).as_bytes())
}

/// A window's start follows its key as eight bytes, of which the first is zero.
fn text_of(key: &[u8]) -> Result<String, BoxError> {
    Ok(match key.split_last_chunk::<8>() {
        Some((text, start @ [0, ..])) => {
            format!("{}@{}", str::from_utf8(text)?, i64::from_be_bytes(*start))
        }
        _ => str::from_utf8(key)?.to_owned(),
    })
}

impl FromIterator<u32> for Digest {
    fn from_iter<I: IntoIterator<Item = u32>>(hashes: I) -> Self {
        let add = |digest: Self, hash| Self {
            rows: digest.rows + 1,
            sum: digest.sum + u64::from(hash),
        };
        hashes.into_iter().fold(Self::default(), add)
    }
}

impl Digest {
    /// A table counts by each key's last value, and a stream by every record.
    pub(super) fn of_topic(
        log: &Arc<dyn Log>,
        topic: &str,
        is_table: bool,
    ) -> Result<Self, BoxError> {
        let mut consumer = Consumer::<Vec<u8>, String>::new(log, topic)?;
        let (mut stream, mut table) = (Vec::new(), HashMap::new());
        while let Some(record) = consumer.poll()? {
            let fields: BTreeMap<&str, i64> = serde_json::from_str(&record.value)?;
            let hash = hash_row(&text_of(&record.key)?, fields);
            if is_table {
                table.insert(record.key, hash);
            } else {
                stream.push(hash);
            }
        }
        Ok(stream.into_iter().chain(table.into_values()).collect())
    }
}
