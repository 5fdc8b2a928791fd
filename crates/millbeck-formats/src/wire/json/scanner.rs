//! JSON's grammar, but for strings.

use crate::DecodeError;
use crate::room::Room;
use crate::wire::scalar::utf8;

/// How deep a value with no declared structure may nest.
const MAX_DEPTH: usize = 128;

/// A position in a document. Methods that read a value expect to be at its first byte.
#[derive(Clone, Copy)]
pub(super) struct Scanner<'a> {
    pub(super) text: &'a str,
    pub(super) position: usize,
    pub(super) room: Room,
}

impl<'a> Scanner<'a> {
    #[inline]
    pub(super) fn new(text: &'a str) -> Self {
        Self {
            text,
            position: 0,
            room: Room::default(),
        }
    }

    /// Reads the one value of a document with `read`.
    #[inline]
    pub(super) fn document<T>(
        bytes: &'a [u8],
        read: impl FnOnce(&mut Self) -> Result<T, DecodeError>,
    ) -> Result<T, DecodeError> {
        let mut scanner = Self::new(utf8(bytes)?);
        scanner.peek();
        let value = read(&mut scanner)?;
        scanner.peek();
        if scanner.position < bytes.len() {
            return Err(scanner.malformed("the end"));
        }
        Ok(value)
    }

    /// The next byte, or 0 at the end: JSON allows a 0 nowhere.
    #[inline]
    pub(super) fn byte(&self) -> u8 {
        self.text
            .as_bytes()
            .get(self.position)
            .copied()
            .unwrap_or(0)
    }

    #[inline]
    pub(super) fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.position..]
    }

    /// Skips white space, and gives the next byte.
    #[inline]
    pub(super) fn peek(&mut self) -> u8 {
        loop {
            let byte = self.byte();
            if byte > b' ' || !matches!(byte, b' ' | b'\t' | b'\n' | b'\r') {
                return byte;
            }
            self.position += 1;
        }
    }

    #[inline]
    pub(super) fn eat(&mut self, byte: u8) -> bool {
        let is_next = self.byte() == byte;
        self.position += usize::from(is_next);
        is_next
    }

    #[cold]
    pub(super) fn malformed(&self, expected: &str) -> DecodeError {
        DecodeError::new(format_args!(
            "not valid JSON: expected {expected} at byte {}",
            self.position
        ))
    }

    /// Steps into an object or an array, and says whether it has a first item.
    #[inline]
    pub(super) fn enter(&mut self, close: u8) -> bool {
        self.position += 1;
        self.peek();
        !self.eat(close)
    }

    /// Steps past a comma or the closing bracket, and says whether there is another item.
    #[inline]
    pub(super) fn advance(&mut self, close: u8) -> Result<bool, DecodeError> {
        let byte = self.peek();
        if byte != b',' && byte != close {
            return Err(self.malformed("a comma or a closing bracket"));
        }
        self.position += 1;
        self.peek();
        Ok(byte == b',')
    }

    /// Calls `read` at each item of an array or each member of an object.
    #[inline]
    pub(super) fn each(
        &mut self,
        close: u8,
        mut read: impl FnMut(&mut Self) -> Result<(), DecodeError>,
    ) -> Result<(), DecodeError> {
        let mut has_more = self.enter(close);
        while has_more {
            read(self)?;
            has_more = self.advance(close)?;
        }
        Ok(())
    }

    /// Reads a member's name and colon, and stops at its value.
    #[inline]
    pub(super) fn name(&mut self) -> Result<std::borrow::Cow<'a, str>, DecodeError> {
        if self.byte() != b'"' {
            return Err(self.malformed("a name in quotes"));
        }
        let name = self.string()?;
        self.peek();
        if !self.eat(b':') {
            return Err(self.malformed("a colon"));
        }
        self.peek();
        Ok(name)
    }

    #[inline]
    pub(super) fn word(&mut self, word: &str) -> Result<(), DecodeError> {
        if !self.rest().starts_with(word.as_bytes()) {
            return Err(self.malformed("a value"));
        }
        self.position += word.len();
        Ok(())
    }

    /// Moves to where `rest`, which is a tail of the text, begins.
    #[inline]
    pub(super) fn move_to(&mut self, rest: &[u8]) {
        self.position = self.text.len() - rest.len();
    }

    pub(super) fn number(&mut self) -> Result<&'a str, DecodeError> {
        let start = self.position;
        self.eat(b'-');
        if !self.eat(b'0') {
            self.digits()?;
        }
        if self.eat(b'.') {
            self.digits()?;
        }
        if self.eat(b'e') || self.eat(b'E') {
            self.position += usize::from(matches!(self.byte(), b'+' | b'-'));
            self.digits()?;
        }
        Ok(&self.text[start..self.position])
    }

    fn digits(&mut self) -> Result<(), DecodeError> {
        if !self.byte().is_ascii_digit() {
            return Err(self.malformed("a digit"));
        }
        while self.byte().is_ascii_digit() {
            self.position += 1;
        }
        Ok(())
    }

    /// Checks any value, and gives it as it was written.
    pub(super) fn raw_value(&mut self) -> Result<&'a str, DecodeError> {
        let start = self.position;
        self.skip(MAX_DEPTH)?;
        Ok(&self.text[start..self.position])
    }

    fn skip(&mut self, depth_left: usize) -> Result<(), DecodeError> {
        match self.byte() {
            b'"' => self.skip_string(),
            b'-' | b'0'..=b'9' => self.number().map(drop),
            b't' => self.word("true"),
            b'f' => self.word("false"),
            b'[' | b'{' if depth_left == 0 => Err(DecodeError::new(format_args!(
                "the JSON nests more than {MAX_DEPTH} deep"
            ))),
            b'[' => self.each(b']', |item| item.skip(depth_left - 1)),
            b'{' => self.each(b'}', |member| {
                member.name()?;
                member.skip(depth_left - 1)
            }),
            _ => self.word("null"),
        }
    }

    /// The error for a value of the wrong kind, unless it is not even JSON.
    #[cold]
    pub(super) fn mismatch(&mut self, expected: impl std::fmt::Display) -> DecodeError {
        match self.raw_value() {
            Ok(found) => DecodeError::mismatch(found, expected),
            Err(malformed) => malformed,
        }
    }
}
