//! The narrowest type that holds every value seen in a column.

use std::collections::HashMap;
use std::sync::Arc;

use compact_str::CompactString;

use super::convert::time_ms;
use super::dates::Moment;
use super::error::Problem;
use super::json::Members;
use super::names::{Name, distinct_names};
use super::numbers::{is_any_of, parse_non_finite, plain_number};
use super::options::FileOptions;
use super::readings::{Fault, Readings};
use super::record::{Cell, Kind};
use crate::{Field, SqlType};

const MAX_DEPTH: usize = 16;
/// An object with more keys than this is a map.
const MAX_STRUCT_FIELDS: usize = 256;
/// Once so many values are text, nothing more can be learnt about the column.
const ENOUGH_TEXT: u64 = 100;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Class {
    Boolean,
    Number,
    Day,
    Time,
    Array,
    Object,
    Text,
    /// Digits that a number would not keep, such as `00123`.
    Code,
}

/// What the guesses of one file share.
pub(super) struct Survey<'a> {
    pub(super) options: &'a FileOptions,
    pub(super) line: u64,
    /// How many more nested fields may be tracked, which bounds memory.
    pub(super) spare_fields: usize,
}

#[derive(Debug)]
pub(super) struct Example {
    pub(super) line: u64,
    pub(super) text: String,
}

pub(super) struct Guess {
    pub(super) readings: Readings,
    /// The first value that the readings open at the time disagreed about.
    pub(super) ambiguous: Option<Example>,
    /// Each class seen, with its count and its first value.
    classes: Vec<(Class, u64, Example)>,
    /// The decimal marks under which some value is not an integer.
    fractional: Readings,
    has_inexact_integer: bool,
    has_time_of_day: bool,
    has_other_than_no: bool,
    item: Option<Box<Guess>>,
    fields: Fields,
    is_map: bool,
}

/// Guesses by name, in the order first seen.
#[derive(Default)]
pub(super) struct Fields {
    pub(super) list: Vec<(Name, Guess)>,
    places: HashMap<CompactString, usize>,
}

impl Fields {
    pub(super) fn place_of(&mut self, name: &Name, options: &FileOptions) -> usize {
        *self
            .places
            .entry(name.distinct.to_uppercase())
            .or_insert_with(|| {
                self.list.push((name.clone(), Guess::new(options)));
                self.list.len() - 1
            })
    }
}

impl Guess {
    fn new(options: &FileOptions) -> Self {
        Self {
            readings: options.readings,
            ambiguous: None,
            classes: Vec::new(),
            fractional: Readings::NONE,
            has_inexact_integer: false,
            has_time_of_day: false,
            has_other_than_no: false,
            item: None,
            fields: Fields::default(),
            is_map: false,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.classes.is_empty()
    }

    pub(super) fn is_numeric(&self) -> bool {
        matches!(self.classes[..], [(Class::Number, ..)])
    }

    /// Whether the value on `line` is the one piece of text before values of another kind.
    pub(super) fn has_text_only_at(&self, line: u64) -> bool {
        matches!(&self.classes[..], [(Class::Text, 1, first), _, ..] if first.line == line)
    }

    pub(super) fn has_first_number_at(&self, line: u64) -> bool {
        matches!(&self.classes[..], [(Class::Number, _, first), ..] if first.line == line)
    }

    pub(super) fn observe(&mut self, cell: Cell, depth: usize, survey: &mut Survey) {
        if self.is_plainly_text() || cell.is_null(survey.options) || cell.is_missing(survey.options)
        {
            return;
        }
        let example = |survey: &Survey| Example {
            line: survey.line,
            text: cell.text.chars().take(100).collect(),
        };
        let (class, outcome) = self.classify(cell, depth, survey);
        let class = match outcome {
            Ok(()) => class,
            Err(Fault::Ambiguous(_)) => {
                self.ambiguous.get_or_insert_with(|| example(survey));
                class
            }
            Err(_) => Class::Text,
        };
        match self.classes.iter_mut().find(|(seen, ..)| *seen == class) {
            Some((_, count, _)) => *count += 1,
            None => self.classes.push((class, 1, example(survey))),
        }
    }

    fn is_plainly_text(&self) -> bool {
        let is_decisive =
            |class, count| class == Class::Code || (class == Class::Text && count > ENOUGH_TEXT);
        self.classes
            .iter()
            .any(|(class, count, _)| is_decisive(*class, *count))
    }

    /// The class that a cell comes closest to, and whether it belongs there.
    fn classify(
        &mut self,
        cell: Cell,
        depth: usize,
        survey: &mut Survey,
    ) -> (Class, Result<(), Fault>) {
        let (text, options) = (cell.text.trim(), survey.options);
        if cell.kind == Kind::JsonNested {
            let class = if text.starts_with('[') {
                Class::Array
            } else {
                Class::Object
            };
            return (class, self.observe_members(text, depth, survey));
        }
        if let Some(pattern) = options
            .date_pattern
            .as_ref()
            .filter(|pattern| pattern.parse_utc(text).is_ok())
        {
            self.has_time_of_day |= pattern.needs_time();
            return (
                if pattern.needs_date() {
                    Class::Day
                } else {
                    Class::Time
                },
                Ok(()),
            );
        }
        // JSON says for itself what is a number or a boolean.
        if cell.kind != Kind::JsonString {
            if let Some(found) = self.classify_number(text, cell.kind) {
                return found;
            } else if is_any_of(text, &["true", "false", "yes", "no"]) {
                self.has_other_than_no |= !text.eq_ignore_ascii_case("no");
                return (Class::Boolean, Ok(()));
            }
        }
        if time_ms(options, text).is_some() && text.contains(':') {
            return (Class::Time, Ok(()));
        } else if text.bytes().all(|byte| byte.is_ascii_digit()) {
            return (Class::Text, Ok(()));
        }
        let moment = Moment::parse(text, &mut self.readings);
        self.has_time_of_day |= moment.map_or(text.contains([':', 'M', 'm']), |moment| {
            moment.time_ms.is_some()
        });
        (Class::Day, moment.map(drop))
    }

    fn classify_number(&mut self, text: &str, kind: Kind) -> Option<(Class, Result<(), Fault>)> {
        let has_leading_zero = matches!(
            text.trim_start_matches('-').as_bytes(),
            [b'0', b'0'..=b'9', ..]
        );
        // Telephone numbers and addresses can pass for grouped digits.
        let is_code = |text: &str| {
            (text.starts_with('+') && text.len() > 7 && !text.contains(['.', ',']))
                || (text.contains(' ') && !text.contains(['.', ',']) && text.len() > 7)
                || (text.matches('.').count() == 3 && !text.contains(','))
        };
        if !has_leading_zero
            && !text.starts_with('+')
            && let Ok(integer) = text.parse::<i64>()
        {
            self.has_inexact_integer |= integer.unsigned_abs() > 1 << 53;
            return Some((Class::Number, Ok(())));
        } else if parse_non_finite(text).is_some() {
            self.fractional = Readings::MARKS;
            return Some((Class::Number, Ok(())));
        }
        let mut of_literal = Readings::POINT;
        let marks = if kind == Kind::JsonLiteral {
            &mut of_literal
        } else {
            &mut self.readings
        };
        let mut fits = true;
        let outcome = marks.settle(Readings::MARKS, |mark| {
            let plain = plain_number(text, mark)?;
            if plain.contains(['.', 'e', 'E']) {
                self.fractional = self.fractional.or(if kind == Kind::JsonLiteral {
                    Readings::MARKS
                } else {
                    mark
                });
                fits &= plain.parse().is_ok_and(f64::is_finite);
            } else {
                fits &= plain.parse::<i64>().is_ok();
            }
            Some(plain)
        });
        match outcome {
            Err(Fault::NotOfType) => None,
            _ if !fits || has_leading_zero || is_code(text) => Some((Class::Code, Ok(()))),
            outcome => Some((Class::Number, outcome.map(drop))),
        }
    }

    fn observe_members(
        &mut self,
        text: &str,
        depth: usize,
        survey: &mut Survey,
    ) -> Result<(), Fault> {
        let mut members = Members::default();
        if depth == MAX_DEPTH || members.read(text).is_err() {
            return Err(Fault::NotOfType);
        }
        if text.starts_with('[') {
            let item = self
                .item
                .get_or_insert_with(|| Box::new(Self::new(survey.options)));
            members
                .values
                .cells()
                .for_each(|cell| item.observe(cell, depth + 1, survey));
            return Ok(());
        }
        for (name, cell) in distinct_names(members.keys.texts())
            .iter()
            .zip(members.values.cells())
        {
            let known = self.fields.list.len();
            if !self.is_map {
                let place = self.fields.place_of(name, survey.options);
                self.is_map =
                    place == known && (known == MAX_STRUCT_FIELDS || survey.spare_fields == 0);
                survey.spare_fields = survey
                    .spare_fields
                    .saturating_sub(self.fields.list.len() - known);
                self.fields.list[place].1.observe(cell, depth + 1, survey);
            }
        }
        Ok(())
    }

    pub(super) fn sql_type(&self) -> SqlType {
        let [(class, ..)] = self.classes[..] else {
            return SqlType::String;
        };
        let is_fractional = self.fractional.and(self.readings) != Readings::NONE;
        match class {
            // A column of nothing but `NO` may be about Norway.
            Class::Boolean if self.has_other_than_no => SqlType::Boolean,
            Class::Number if !is_fractional => SqlType::BigInt,
            Class::Number if !self.has_inexact_integer => SqlType::Double,
            Class::Day if self.has_time_of_day => SqlType::Timestamp,
            Class::Day => SqlType::Date,
            Class::Time => SqlType::Time,
            Class::Array => SqlType::Array(Arc::new(
                self.item
                    .as_ref()
                    .map_or(SqlType::String, |item| item.sql_type()),
            )),
            Class::Object if self.is_map || self.fields.list.is_empty() => {
                SqlType::Map(Arc::new(SqlType::String), Arc::new(SqlType::String))
            }
            Class::Object => {
                let fields = self.fields.list.iter();
                SqlType::Struct(
                    fields
                        .map(|(name, guess)| Field::new(name.distinct.as_str(), guess.sql_type()))
                        .collect(),
                )
            }
            _ => SqlType::String,
        }
    }

    /// The first value that made text of a column whose values are mostly something else.
    pub(super) fn spoiler(&self, column: &str) -> Option<Problem> {
        let total: u64 = self.classes.iter().map(|(_, count, _)| count).sum();
        let (usual, ..) = self
            .classes
            .iter()
            .find(|(class, count, _)| *class != Class::Text && count * 2 >= total)?;
        let (.., first) = self.classes.iter().find(|(class, ..)| class != usual)?;
        let others = match usual {
            _ if self.classes.iter().any(|(class, ..)| *class == Class::Code) => return None,
            Class::Boolean => "booleans",
            Class::Number => "numbers",
            Class::Day => "dates",
            Class::Time => "times",
            Class::Array => "arrays",
            Class::Object => "objects",
            Class::Text | Class::Code => return None,
        };
        let reason = format!("is unlike the {others} in its column, which is therefore STRING");
        Some(*Problem::in_cell(first.line, column, &first.text, reason))
    }
}
