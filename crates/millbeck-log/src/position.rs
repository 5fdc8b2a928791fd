//! A group's place in a partition, and how its notes are written as text.

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;

use crate::{Error, Offset, Result, TopicPartition};

/// No base64 has a colon, so this tells our text from that of Kafka Streams.
const TEXT_PREFIX: &str = "millbeck:";
const FOREIGN: [u8; 1] = [u8::MAX];

/// How far a group has come in a partition.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Position {
    /// The next offset to read.
    pub offset: Offset,
    /// The group's own notes, of at most [`Position::MAX_METADATA_BYTES`].
    pub metadata: Vec<u8>,
}

impl Position {
    /// Kafka allows 4096 bytes of text, which is this much before [`Position::metadata_text`].
    pub const MAX_METADATA_BYTES: usize = (4096 - TEXT_PREFIX.len()) / 4 * 3;

    /// A position with no notes.
    pub fn at(offset: Offset) -> Self {
        let metadata = Vec::new();
        Self { offset, metadata }
    }

    /// Fails if no log would take it as a position in this partition.
    pub fn check(&self, partition: &TopicPartition) -> Result<()> {
        let (size, limit) = (self.metadata.len(), Self::MAX_METADATA_BYTES);
        let reason = if self.offset < 0 {
            format!("its offset, {}, is negative", self.offset)
        } else if size > limit {
            format!("its metadata of {size} bytes is over the limit of {limit}")
        } else {
            return Ok(());
        };
        let partition = partition.clone();
        Err(Error::InvalidPosition { partition, reason })
    }

    /// The metadata, for a log that keeps it as text.
    pub fn metadata_text(&self) -> String {
        let mut text = TEXT_PREFIX.to_owned();
        BASE64_STANDARD_NO_PAD.encode_string(&self.metadata, &mut text);
        text
    }

    /// Reads [`Position::metadata_text`]. Empty text, which Kafka's tools write, is no metadata, and
    /// any other makes the position [foreign](Position::is_foreign).
    pub fn from_text(offset: Offset, text: &str) -> Self {
        let ours = text.strip_prefix(TEXT_PREFIX);
        let decoded = ours.and_then(|text| BASE64_STANDARD_NO_PAD.decode(text).ok());
        match decoded {
            Some(metadata) => Self { offset, metadata },
            None if text.is_empty() => Self::at(offset),
            None => Self {
                offset,
                metadata: FOREIGN.to_vec(),
            },
        }
    }

    /// Whether another kind of program committed it, with notes of its own.
    pub fn is_foreign(&self) -> bool {
        self.metadata == FOREIGN
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_metadata_fits_kafka_and_reads_back() {
        let position = Position {
            offset: 7,
            metadata: vec![u8::MAX; Position::MAX_METADATA_BYTES],
        };
        let text = position.metadata_text();
        assert!(text.len() <= 4096);
        assert_eq!(Position::from_text(7, &text), position);
        assert!(!position.is_foreign());
    }

    #[test]
    fn only_the_text_of_others_is_foreign() {
        assert!(Position::from_text(7, "AgAAAAAAAAAB").is_foreign());
        assert_eq!(Position::from_text(7, ""), Position::at(7));
        let ours = Position::at(7).metadata_text();
        assert_eq!(Position::from_text(7, &ours), Position::at(7));
    }
}
