//! Regular expressions as `java.util.regex` reads and applies them.
//!
//! A pattern runs in linear time unless it has look-around, back-references or possessive parts.
//! Those backtrack, up to a limit.

mod size;
mod translate;

use std::cell::Cell;
use std::ops::Range;
use std::sync::OnceLock;

use fancy_regex::RegexBuilder;

use crate::text::excerpt;
use translate::{LINE_BREAKS, translate};

const MAX_BACKTRACKS: usize = 1_000_000;
/// The engine does not say how often a search backtracked. So a search is tried within each of these
/// in turn, and pays for those that it needed.
const ALLOWANCES: [usize; 4] = [256, 4096, 65_536, MAX_BACKTRACKS];
const STEPS_OF_A_SEARCH: usize = 32;
/// A search is at all of its places at once only at worst, so it pays for a share of them.
const PLACES_IN_A_STEP: usize = 16;

/// A compiled pattern.
#[derive(Debug)]
pub struct Regex {
    pattern: String,
    size: size::Size,
    /// For the first allowance, and a text that does not end in a line break. It is the one most used.
    plain: fancy_regex::Regex,
    /// For each allowance, and for a text that ends in a line break or not, before which `$` matches.
    others: Box<[[Lazy; 2]; ALLOWANCES.len()]>,
}

type Lazy = OnceLock<Result<fancy_regex::Regex, RegexError>>;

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
            size: size::of(pattern).map_err(|reason| invalid(pattern, &reason))?,
            plain: compile(pattern, false, ALLOWANCES[0])?,
            others: Box::default(),
        })
    }

    /// About how many states it has, which is what compiling it costs.
    pub fn size(&self) -> usize {
        self.size.states
    }

    /// How many groups there are, not counting group 0.
    pub fn group_count(&self) -> usize {
        self.plain.captures_len() - 1
    }

    /// The matches, from the left. An empty one may follow straight after another.
    ///
    /// Each search is paid for from `steps_left`, and fails if that runs out.
    pub fn matches<'t>(
        &self,
        text: &'t str,
        steps_left: &Cell<u64>,
    ) -> impl Iterator<Item = Result<Match<'t>, RegexError>> {
        let mut position = Some(0);
        spend(
            steps_left,
            self.size.places.saturating_mul(text.len()) / PLACES_IN_A_STEP,
        );
        std::iter::from_fn(move || {
            let found = self.find(text, position.take()?, steps_left).transpose()?;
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

    fn find<'t>(
        &self,
        text: &'t str,
        position: usize,
        steps_left: &Cell<u64>,
    ) -> Result<Option<Match<'t>>, RegexError> {
        let refusal = |excess: &str| {
            RegexError(format!(
                "the pattern '{}' {excess} on this text; \
                 simplify it, or do without look-around and back-references",
                excerpt(&self.pattern)
            ))
        };
        let ends_in_break = text.ends_with(LINE_BREAKS);
        for (tier, allowance) in ALLOWANCES.into_iter().enumerate() {
            let steps = if tier == 0 {
                STEPS_OF_A_SEARCH
            } else {
                allowance
            };
            spend(steps_left, steps);
            if steps_left.get() == 0 {
                return Err(refusal("needs more steps than the limit leaves it"));
            }
            let regex = if tier == 0 && !ends_in_break {
                &self.plain
            } else {
                let lazy = &self.others[tier][usize::from(ends_in_break)];
                let compiled =
                    lazy.get_or_init(|| compile(&self.pattern, ends_in_break, allowance));
                compiled.as_ref().map_err(RegexError::clone)?
            };
            if let Ok(captures) = regex.captures_from_pos(text, position) {
                return Ok(captures.and_then(|captures| {
                    let range = captures.get(0)?.range();
                    Some(Match { captures, range })
                }));
            }
        }
        Err(refusal(&format!(
            "backtracks more than {MAX_BACKTRACKS} times"
        )))
    }

    /// Replaces every match. In the replacement `$1` and `${name}` stand for groups, and a
    /// backslash makes the next character plain. It stops early once past `max_length`.
    pub fn replace_all(
        &self,
        text: &str,
        replacement: &str,
        max_length: usize,
        steps_left: &Cell<u64>,
    ) -> Result<String, RegexError> {
        let (mut output, mut copied, mut pieces) = (String::new(), 0, None);
        for found in self.matches(text, steps_left) {
            let found = found?;
            output += &text[std::mem::replace(&mut copied, found.range.end)..found.range.start];
            // As in Java, a bad replacement is no error until there is a match.
            let pieces = pieces.get_or_insert_with(|| self.pieces(replacement));
            // A group that is empty adds nothing to the length.
            spend(steps_left, replacement.len() / 4);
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
    pub fn split<'t>(
        &self,
        text: &'t str,
        steps_left: &Cell<u64>,
    ) -> Result<Vec<&'t str>, RegexError> {
        let (mut pieces, mut start) = (Vec::new(), 0);
        for found in self.matches(text, steps_left) {
            let range = found?.range;
            if !range.is_empty() || (range.start > 0 && range.start < text.len()) {
                pieces.push(&text[std::mem::replace(&mut start, range.end)..range.start]);
            }
        }
        pieces.push(&text[start..]);
        if !text.is_empty() && self.find("", 0, steps_left)?.is_some() {
            while pieces.pop_if(|piece| piece.is_empty()).is_some() {}
        }
        Ok(pieces)
    }
}

fn spend(steps_left: &Cell<u64>, steps: usize) {
    steps_left.set(steps_left.get().saturating_sub(steps as u64));
}

fn compile(
    pattern: &str,
    may_end_in_break: bool,
    backtracks: usize,
) -> Result<fancy_regex::Regex, RegexError> {
    let translated =
        translate(pattern, may_end_in_break).map_err(|reason| invalid(pattern, reason))?;
    let built = RegexBuilder::new(&translated)
        .backtrack_limit(backtracks)
        .build();
    built.map_err(|error| invalid(pattern, &reason_of(&error)))
}

fn reason_of(error: &fancy_regex::Error) -> String {
    match error {
        // Its position is in the translation.
        fancy_regex::Error::ParseError(_, reason) => reason.to_string(),
        other => other.to_string(),
    }
}

fn invalid(pattern: &str, reason: &str) -> RegexError {
    RegexError(format!(
        "the pattern '{}' is not valid: {reason}",
        excerpt(pattern)
    ))
}
