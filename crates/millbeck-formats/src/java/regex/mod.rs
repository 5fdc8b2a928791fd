//! Regular expressions as `java.util.regex` reads and applies them.
//!
//! A pattern runs in linear time unless it has look-around, back-references or possessive parts.
//! Those backtrack, up to a limit.

mod translate;

use std::ops::Range;
use std::sync::OnceLock;

use fancy_regex::RegexBuilder;

use crate::text::excerpt;
use translate::{LINE_BREAKS, translate};

const MAX_BACKTRACKS: usize = 1_000_000;

/// A compiled pattern.
#[derive(Debug)]
pub struct Regex {
    pattern: String,
    /// For text that does not end in a line break, where `$` is simply the end.
    plain: fancy_regex::Regex,
    /// For other text, where `$` takes look-ahead.
    general: OnceLock<Result<fancy_regex::Regex, RegexError>>,
}

/// A pattern or a replacement that is not valid, or a search that was given up.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct RegexError(String);

/// Where a match and its groups are in the text.
pub struct Match<'t> {
    captures: fancy_regex::Captures<'t, str>,
    /// The whole match.
    pub range: Range<usize>,
}

impl<'t> Match<'t> {
    /// The text of a group, if it took part. Group 0 is the whole match.
    pub fn group(&self, index: usize) -> Option<&'t str> {
        self.captures.get(index).map(|group| group.as_str())
    }
}

/// A piece of a replacement.
enum Piece {
    Character(char),
    Group(usize),
}

impl Regex {
    /// Compiles a pattern.
    pub fn new(pattern: &str) -> Result<Self, RegexError> {
        Ok(Self {
            pattern: pattern.to_owned(),
            plain: compile(pattern, false)?,
            general: OnceLock::new(),
        })
    }

    /// How many groups there are, not counting group 0.
    pub fn group_count(&self) -> usize {
        self.plain.captures_len() - 1
    }

    /// The matches, from the left. An empty one may follow straight after another.
    pub fn matches<'t>(
        &self,
        text: &'t str,
    ) -> impl Iterator<Item = Result<Match<'t>, RegexError>> {
        let mut position = Some(0);
        std::iter::from_fn(move || {
            let found = self.find(text, position.take()?).transpose()?;
            position = match found.as_ref().map(|found| &found.range) {
                Ok(range) if range.is_empty() => {
                    let next = text[range.end..].chars().next();
                    next.map(|next| range.end + next.len_utf8())
                }
                other => other.ok().map(|range| range.end),
            };
            Some(found)
        })
    }

    fn find<'t>(&self, text: &'t str, position: usize) -> Result<Option<Match<'t>>, RegexError> {
        let regex = if text.ends_with(LINE_BREAKS) {
            let general = self.general.get_or_init(|| compile(&self.pattern, true));
            general.as_ref().map_err(RegexError::clone)?
        } else {
            &self.plain
        };
        let captures = regex.captures_from_pos(text, position).map_err(|_| {
            RegexError(format!(
                "the pattern '{}' backtracks more than {MAX_BACKTRACKS} times on this text; \
                 simplify it, or do without look-around and back-references",
                excerpt(&self.pattern)
            ))
        })?;
        Ok(captures.and_then(|captures| {
            let range = captures.get(0)?.range();
            Some(Match { captures, range })
        }))
    }

    /// Replaces every match. In the replacement `$1` and `${name}` stand for groups, and a
    /// backslash makes the next character plain. It stops early once past `max_length`.
    pub fn replace_all(
        &self,
        text: &str,
        replacement: &str,
        max_length: usize,
    ) -> Result<String, RegexError> {
        let (mut output, mut copied, mut pieces) = (String::new(), 0, None);
        for found in self.matches(text) {
            let found = found?;
            output += &text[std::mem::replace(&mut copied, found.range.end)..found.range.start];
            // As in Java, a bad replacement is no error until there is a match.
            let pieces = pieces.get_or_insert_with(|| self.pieces(replacement));
            for piece in pieces.as_ref().map_err(RegexError::clone)? {
                match *piece {
                    _ if output.len() > max_length => return Ok(output),
                    Piece::Character(character) => output.push(character),
                    Piece::Group(index) => output += found.group(index).unwrap_or_default(),
                }
            }
        }
        Ok(output + &text[copied..])
    }

    fn pieces(&self, replacement: &str) -> Result<Vec<Piece>, RegexError> {
        let mut rest = replacement.chars();
        let mut pieces = Vec::new();
        while let Some(character) = rest.next() {
            let piece = match character {
                '\\' => rest.next().map(Piece::Character),
                '$' => self.reference(rest.as_str()).map(|(index, after)| {
                    rest = after.chars();
                    Piece::Group(index)
                }),
                other => Some(Piece::Character(other)),
            };
            pieces.push(piece.ok_or_else(|| {
                RegexError(format!(
                    "in the replacement '{}', a $ must name one of the pattern's groups; write \\$ \
                     for a dollar sign and \\\\ for a backslash",
                    excerpt(replacement)
                ))
            })?);
        }
        Ok(pieces)
    }

    /// The group that is named after a `$`: in braces, or by as many digits as make one.
    fn reference<'r>(&self, text: &'r str) -> Option<(usize, &'r str)> {
        if let Some(inside) = text.strip_prefix('{') {
            let (name, rest) = inside.split_once('}')?;
            let mut names = self.plain.capture_names();
            return Some((names.position(|each| each == Some(name))?, rest));
        }
        let digits = text.bytes().take_while(u8::is_ascii_digit).take(9).count();
        (1..=digits).rev().find_map(|length| {
            let index = text[..length].parse().ok()?;
            (index <= self.group_count()).then_some((index, &text[length..]))
        })
    }

    /// The pieces between matches. Empty ones at the end are kept, unless the pattern matches
    /// empty text.
    pub fn split<'t>(&self, text: &'t str) -> Result<Vec<&'t str>, RegexError> {
        let (mut pieces, mut start) = (Vec::new(), 0);
        for found in self.matches(text) {
            let range = found?.range;
            if !range.is_empty() || (range.start > 0 && range.start < text.len()) {
                pieces.push(&text[std::mem::replace(&mut start, range.end)..range.start]);
            }
        }
        pieces.push(&text[start..]);
        if !text.is_empty() && self.find("", 0)?.is_some() {
            while pieces.pop_if(|piece| piece.is_empty()).is_some() {}
        }
        Ok(pieces)
    }
}

fn compile(pattern: &str, may_end_in_break: bool) -> Result<fancy_regex::Regex, RegexError> {
    let invalid = |reason: &dyn std::fmt::Display| {
        let pattern = excerpt(pattern);
        RegexError(format!("the pattern '{pattern}' is not valid: {reason}"))
    };
    let translated = translate(pattern, may_end_in_break).map_err(|reason| invalid(&reason))?;
    let built = RegexBuilder::new(&translated)
        .backtrack_limit(MAX_BACKTRACKS)
        .build();
    built.map_err(|error| match &error {
        // Its position is in the translation.
        fancy_regex::Error::ParseError(_, reason) => invalid(reason),
        other => invalid(other),
    })
}
