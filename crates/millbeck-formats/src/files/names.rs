//! Matching a file's field names to columns.

use std::collections::HashMap;

use compact_str::{CompactString, format_compact};

use crate::Field;

/// The name of one field of a header or an object.
#[derive(Debug, Clone)]
pub(super) struct Name {
    /// As written, but trimmed.
    pub(super) written: CompactString,
    /// Not empty, and unlike every other name even when case is ignored.
    pub(super) distinct: CompactString,
}

/// An empty name becomes `column_3`, after its place, and a second `price` becomes `price_2`.
pub(super) fn distinct_names<'a>(written: impl Iterator<Item = &'a str>) -> Vec<Name> {
    let mut names: Vec<Name> = written
        .map(|name| Name {
            written: name.trim().into(),
            distinct: name.trim().into(),
        })
        .collect();
    // For each name in use, its first place and the last suffix tried on it.
    let mut taken = HashMap::with_capacity(names.len());
    for (place, name) in names.iter().enumerate() {
        taken
            .entry(name.written.to_uppercase())
            .or_insert((place, 1));
    }
    if taken.len() == names.len() && !taken.contains_key("") {
        return names;
    }
    for (place, name) in names.iter_mut().enumerate() {
        if name.written.is_empty() {
            name.distinct = format_compact!("column_{}", place + 1);
        }
        let base = name.distinct.clone();
        while taken
            .entry(name.distinct.to_uppercase())
            .or_insert((place, 1))
            .0
            != place
        {
            let (_, suffix) = taken.entry(base.to_uppercase()).or_insert((place, 1));
            *suffix += 1;
            name.distinct = format_compact!("{base}_{suffix}");
        }
    }
    names
}

pub(super) fn is_same_name(left: &str, right: &str) -> bool {
    let fold = |name| str::chars(name).flat_map(char::to_uppercase);
    if left.is_ascii() && right.is_ascii() {
        left.eq_ignore_ascii_case(right)
    } else {
        fold(left).eq(fold(right))
    }
}

/// For each column, the place of its field.
pub(super) fn bind(columns: &[Field], names: &[Name]) -> Vec<Option<usize>> {
    // Of `a` and `A`, the second is `A_2` if there is such a column, and otherwise `A` exactly.
    let is_claimed = |name: &Name| {
        columns
            .iter()
            .any(|column| is_same_name(&column.name, &name.distinct))
    };
    let spare: Vec<usize> = (0..names.len())
        .filter(|place| {
            names[*place].written != names[*place].distinct && !is_claimed(&names[*place])
        })
        .collect();
    let place_of = |wanted: &str| {
        let first = names
            .iter()
            .position(|name| is_same_name(&name.distinct, wanted))?;
        let mut places = [first].into_iter().chain(spare.iter().copied());
        places
            .find(|place| names[*place].written == wanted)
            .or(Some(first))
    };
    columns
        .iter()
        .map(|column| place_of(column.name.trim()))
        .collect()
}

/// The candidate most like `wanted`, if any is close.
pub(super) fn most_similar<'a>(
    wanted: &str,
    candidates: impl Iterator<Item = &'a str>,
) -> Option<&'a str> {
    let letters = |name: &str| -> String {
        let kept = name.chars().filter(|character| character.is_alphanumeric());
        kept.take(100).flat_map(char::to_lowercase).collect()
    };
    let wanted = letters(wanted);
    let scored = candidates.map(|name| (strsim::jaro_winkler(&wanted, &letters(name)), name));
    let best = scored
        .filter(|(score, _)| *score >= 0.85)
        .max_by(|left, right| left.0.total_cmp(&right.0));
    best.map(|(_, name)| name)
}
