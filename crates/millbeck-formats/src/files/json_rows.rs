//! Finding the objects of a JSON file, however they are laid out.

use super::error::FileError;
use super::json::{Members, value_length};
use super::text::Text;
use crate::text::excerpt;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum JsonRows {
    /// An object on each line, so that a broken one spoils only its line.
    Lines,
    /// Objects that span lines, one after another.
    Sequence,
    /// Inside an array.
    Array { needs_comma: bool },
    /// Past the end of an array.
    AfterArray,
}

impl JsonRows {
    /// Looks at the start of `text`, and takes none of it.
    pub(super) fn detect(text: &mut Text) -> Result<Option<Self>, FileError> {
        loop {
            let start = skip_comments(text.pending());
            let mut marks = start.bytes().filter(|byte| !byte.is_ascii_whitespace());
            let line = start
                .split_once(['\n', '\r'])
                .map(|(line, _)| line.trim_end());
            match (marks.next(), marks.next(), line) {
                (Some(b'['), Some(b'{' | b']'), _) => return Ok(Some(Self::AfterArray)),
                (Some(b'{'), Some(b'"' | b'}'), Some(line)) if line.ends_with(['{', '[', ',']) => {
                    return Ok(Some(Self::Sequence));
                }
                (Some(b'{'), Some(b'"' | b'}'), Some(_)) => return Ok(Some(Self::Lines)),
                (Some(b'{'), Some(b'"' | b'}'), None) if text.has_ended => {
                    return Ok(Some(Self::Sequence));
                }
                (None, ..) | (Some(b'[' | b'{'), None, _) | (Some(b'{' | b'/'), _, None)
                    if !text.has_ended =>
                {
                    text.fill()?
                }
                _ => return Ok(None),
            }
        }
    }

    /// Reads the next object, and returns its line.
    pub(super) fn next(
        &mut self,
        text: &mut Text,
        members: &mut Members,
    ) -> Result<Option<u64>, FileError> {
        if !self.advance_to_value(text)? {
            return Ok(None);
        }
        let line = text.line;
        let length = loop {
            if *self == Self::Lines {
                break text.line_length()?;
            }
            match value_length(text.pending()) {
                Some(0) => return Err(unexpected(text, "an object")),
                Some(length) => break length,
                None if text.has_ended => {
                    return Err(FileError::malformed(
                        line,
                        "the file ends inside this JSON value",
                    ));
                }
                None => text.fill()?,
            }
        };
        let value = text.pending()[..length].trim_ascii_end();
        let outcome = if value.starts_with('{') {
            members.read(value)
        } else {
            Err(format!("is not a JSON object: '{}'", excerpt(value)))
        };
        text.consume(length)?;
        outcome.map_err(|reason| FileError::bad_row(line, format!("the row {reason}")))?;
        Ok(Some(line))
    }

    /// Moves past spaces, comments, brackets and commas. False at the end of the file.
    fn advance_to_value(&mut self, text: &mut Text) -> Result<bool, FileError> {
        loop {
            text.skip(text.pending().len() - text.pending().trim_ascii_start().len());
            match (*self, text.pending().as_bytes().first()) {
                (_, None) if !text.has_ended => {
                    text.fill()?;
                    continue;
                }
                (Self::Array { .. }, None) => {
                    return Err(FileError::malformed(
                        text.line,
                        "the file ends before the JSON array does",
                    ));
                }
                (_, None) => return Ok(false),
                (_, Some(b'/')) => {
                    let length = text.line_length()?;
                    if !text.pending().starts_with("//") {
                        return Ok(true);
                    }
                    text.skip(length);
                    continue;
                }
                (Self::AfterArray, Some(b'['))
                | (Self::Array { needs_comma: true }, Some(b',')) => {
                    *self = Self::Array { needs_comma: false };
                }
                (Self::Array { .. }, Some(b']')) => *self = Self::AfterArray,
                (Self::Sequence, Some(b',')) => {}
                (Self::AfterArray, _) => return Err(unexpected(text, "nothing after the array")),
                (Self::Array { needs_comma: true }, _) => {
                    return Err(unexpected(text, "',' or ']'"));
                }
                (Self::Array { .. }, _) => {
                    *self = Self::Array { needs_comma: true };
                    return Ok(true);
                }
                (Self::Lines | Self::Sequence, _) => return Ok(true),
            }
            text.skip(1);
        }
    }
}

/// Passes spaces and whole `//` lines.
fn skip_comments(text: &str) -> &str {
    let mut rest = text.trim_ascii_start();
    while let Some((_, after)) = rest
        .strip_prefix("//")
        .and_then(|comment| comment.split_once(['\n', '\r']))
    {
        rest = after.trim_ascii_start();
    }
    rest
}

fn unexpected(text: &Text, wanted: &str) -> FileError {
    let found = excerpt(text.pending().lines().next().unwrap_or_default());
    FileError::malformed(
        text.line,
        format!("the JSON is not valid: expected {wanted} at '{found}'"),
    )
}
