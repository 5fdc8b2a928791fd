//! The functions that traces refer to by name, or that their operators imply.

use millbeck::Windowed;
use serde::Deserialize;

use super::trace::Text;

/// An aggregate keeps only this many of its last characters.
const AGGREGATE_CHARACTERS: usize = 20;

#[derive(Deserialize, Clone, Copy)]
#[serde(rename_all = "camelCase")]
pub(super) enum Predicate {
    ValueEven,
    ValueNotThird,
    ValuePresent,
    KeyPresent,
    KeyOdd,
}

impl Predicate {
    pub(super) fn test(self, key: &Text, value: Option<&str>) -> bool {
        match self {
            Self::ValueEven => byte_sum(value).is_multiple_of(2),
            Self::ValueNotThird => !byte_sum(value).is_multiple_of(3),
            Self::ValuePresent => value.is_some(),
            Self::KeyPresent => key.is_some(),
            Self::KeyOdd => !byte_sum(key.as_deref()).is_multiple_of(2),
        }
    }
}

#[derive(Deserialize, Clone, Copy)]
#[serde(rename_all = "camelCase")]
pub(super) enum Selector {
    Key,
    ByKey,
    ByValue,
    ByValueOrNull,
}

impl Selector {
    pub(super) fn select(self, key: &Text, value: Option<&str>) -> Text {
        match self {
            Self::Key => key.clone(),
            Self::ByKey => letter("AB", byte_sum(key.as_deref()) % 2),
            Self::ByValue => letter("ABC", byte_sum(value) % 3),
            Self::ByValueOrNull => letter("ABC", byte_sum(value) % 4),
        }
    }
}

#[derive(Deserialize, Clone, Copy)]
#[serde(rename_all = "camelCase")]
pub(super) enum Mapper {
    Prime,
    Digest,
    WithKey,
    NullIfThird,
}

impl Mapper {
    pub(super) fn map(self, key: &Text, value: Text) -> Text {
        let sum = byte_sum(value.as_deref());
        match self {
            Self::Prime => value.map(|value| value + "'"),
            Self::Digest => value.and(letter("uvw", sum % 3)),
            Self::WithKey => Some(format!("{}:{}", shown(key), shown(&value))),
            Self::NullIfThird => value.filter(|_| !sum.is_multiple_of(3)),
        }
    }
}

/// The records that a flat map makes of one.
pub(super) fn fan(key: &Text, value: &Text) -> Vec<(Text, Text)> {
    let record = |index| {
        let key = letter("ABC", (byte_sum(key.as_deref()) + index) % 3);
        (key, Some(format!("{}.{index}", shown(value))))
    };
    (0..(byte_sum(value.as_deref()) + 1) % 3)
        .map(record)
        .collect()
}

pub(super) fn initial() -> String {
    "0".to_owned()
}

/// Adds, subtracts or merges, which all only note what was done with a sign.
pub(super) fn append(aggregate: &mut String, sign: &str, value: &str) {
    aggregate.extend([sign, value]);
    let excess = aggregate.len().saturating_sub(AGGREGATE_CHARACTERS);
    aggregate.drain(..aggregate.ceil_char_boundary(excess));
}

pub(super) fn rendered(Windowed { key, window }: &Windowed<Text>) -> String {
    format!("{}@{}/{}", shown(key), window.start, window.end)
}

/// As Java concatenates it.
pub(super) fn shown(text: &Text) -> &str {
    text.as_deref().unwrap_or("null")
}

fn byte_sum(text: Option<&str>) -> usize {
    text.unwrap_or_default().bytes().map(usize::from).sum()
}

fn letter(letters: &str, index: usize) -> Text {
    letters.get(index..=index).map(str::to_owned)
}
