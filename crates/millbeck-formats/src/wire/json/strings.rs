//! JSON strings, scanned eight bytes at a time.

use std::borrow::Cow;

use super::scanner::Scanner;
use crate::DecodeError;

/// The length of the run before the first quote, backslash or control character.
#[inline(always)]
pub(super) fn plain_length(bytes: &[u8]) -> usize {
    for (index, word) in bytes.as_chunks().0.iter().enumerate() {
        if let Some(place) = first_special(word) {
            return index * 8 + place;
        }
    }
    match bytes.last_chunk() {
        Some(word) => bytes.len() - 8 + first_special(word).unwrap_or(8),
        None => (bytes.iter())
            .take_while(|byte| !matches!(byte, b'"' | b'\\' | ..b' '))
            .count(),
    }
}

#[inline(always)]
fn first_special(word: &[u8; 8]) -> Option<usize> {
    const ONES: u64 = u64::MAX / 255;
    let word = u64::from_le_bytes(*word);
    // Subtracting sets the high bit of an ASCII byte that is too small. A borrow can also
    // mark later bytes, but only the first mark is used. Flipping bit 1 puts the quote, 0x22,
    // just above the control characters, so that one subtraction finds them all.
    let quote_or_control = (word ^ (ONES * 2)).wrapping_sub(ONES * 0x21);
    let backslash = (word ^ (ONES * b'\\' as u64)).wrapping_sub(ONES);
    let marks = (quote_or_control | backslash) & !word & (ONES * 0x80);
    (marks != 0).then(|| marks.trailing_zeros() as usize / 8)
}

impl<'a> Scanner<'a> {
    /// Reads a string, which is copied only if it has escapes.
    #[inline]
    pub(super) fn string(&mut self) -> Result<Cow<'a, str>, DecodeError> {
        self.position += 1;
        let run = self.plain_run();
        if self.eat(b'"') {
            return Ok(Cow::Borrowed(run));
        }
        self.escaped_string(run).map(Cow::Owned)
    }

    fn escaped_string(&mut self, start: &str) -> Result<String, DecodeError> {
        let mut text = start.to_owned();
        while !self.eat(b'"') {
            text.push(self.escape()?);
            text.push_str(self.plain_run());
        }
        Ok(text)
    }

    #[inline]
    pub(super) fn skip_string(&mut self) -> Result<(), DecodeError> {
        self.position += 1;
        loop {
            self.position += plain_length(self.rest());
            if self.eat(b'"') {
                return Ok(());
            }
            self.escape()?;
        }
    }

    #[inline]
    fn plain_run(&mut self) -> &'a str {
        let start = self.position;
        self.position += plain_length(self.rest());
        &self.text[start..self.position]
    }

    fn escape(&mut self) -> Result<char, DecodeError> {
        if !self.eat(b'\\') {
            return Err(self.malformed("a closing quote"));
        }
        let character = match self.byte() {
            b'u' => {
                return self
                    .code_point()
                    .ok_or_else(|| self.malformed("a whole Unicode character"));
            }
            byte @ (b'"' | b'\\' | b'/') => char::from(byte),
            b'b' => '\u{8}',
            b'f' => '\u{c}',
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            _ => return Err(self.malformed("an escape")),
        };
        self.position += 1;
        Ok(character)
    }

    fn code_point(&mut self) -> Option<char> {
        let first = self.code_unit()?;
        char::from_u32(first.into()).or_else(|| {
            let second = self.eat(b'\\').then(|| self.code_unit())??;
            char::decode_utf16([first, second]).next()?.ok()
        })
    }

    fn code_unit(&mut self) -> Option<u16> {
        let digits = self.rest().strip_prefix(b"u")?.first_chunk::<4>()?;
        let unit = digits.iter().try_fold(0, |unit, &digit| {
            Some(unit * 16 + char::from(digit).to_digit(16)?)
        })?;
        self.position += 5;
        Some(unit as u16)
    }
}

pub(super) fn write_string(text: &str, output: &mut Vec<u8>) {
    let mut rest = text.as_bytes();
    output.reserve(rest.len() + 2);
    output.push(b'"');
    loop {
        let (plain, special) = rest.split_at(plain_length(rest));
        output.extend_from_slice(plain);
        let Some((&byte, after)) = special.split_first() else {
            return output.push(b'"');
        };
        write_escape(byte, output);
        rest = after;
    }
}

fn write_escape(byte: u8, output: &mut Vec<u8>) {
    let hex = |digit: u8| b"0123456789ABCDEF"[usize::from(digit)];
    let letter = match byte {
        b'"' | b'\\' => byte,
        0x8 => b'b',
        0xc => b'f',
        b'\n' => b'n',
        b'\r' => b'r',
        b'\t' => b't',
        _ => return output.extend([b'\\', b'u', b'0', b'0', hex(byte / 16), hex(byte % 16)]),
    };
    output.extend([b'\\', letter]);
}

/// `"name":`, as it starts a member.
pub(super) fn member_prefix(name: &str) -> Vec<u8> {
    let mut prefix = Vec::new();
    write_string(name, &mut prefix);
    prefix.push(b':');
    prefix
}
