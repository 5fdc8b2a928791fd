//! What an output amounts to, whatever its order across keys and its JSON spelling. So a fast wrong
//! answer shows.

use std::collections::{BTreeMap, HashMap};

use millbeck::log::Log;
use millbeck::{BoxError, Consumer};

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Digest {
    pub(crate) rows: u64,
    pub(crate) sum: u64,
}

/// The checksum of a key and its fields, spelt as Java prints a sorted map.
pub(crate) fn hash_row<'a>(key: &str, fields: impl IntoIterator<Item = (&'a str, i64)>) -> u32 {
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
    pub(crate) fn of_topic(log: &dyn Log, topic: &str, is_table: bool) -> Result<Self, BoxError> {
        let mut consumer = Consumer::<String, String>::new(log, topic)?;
        let (mut stream, mut table) = (Vec::new(), HashMap::new());
        while let Some(record) = consumer.poll()? {
            let fields: BTreeMap<&str, i64> = serde_json::from_str(&record.value)?;
            let hash = hash_row(&record.key, fields);
            if is_table {
                table.insert(record.key, hash);
            } else {
                stream.push(hash);
            }
        }
        Ok(stream.into_iter().chain(table.into_values()).collect())
    }
}
