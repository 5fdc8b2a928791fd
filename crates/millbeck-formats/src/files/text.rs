//! Bytes to text: unpacking, decoding and counting lines.

use std::collections::VecDeque;
use std::io::{self, Cursor, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use flate2::read::MultiGzDecoder;
use memchr::{memchr2, memchr2_iter};

use super::error::FileError;
use super::source::{Bytes, read_some};

pub(super) const MAX_ROW_BYTES: usize = 16 << 20;
const CHUNK_BYTES: usize = 1 << 16;

const OTHER_FILES: &[(&[u8], &str)] = &[
    (
        b"PK\x03\x04",
        "a zip archive or a workbook: unpack it, or save the sheet as CSV",
    ),
    (b"\xd0\xcf\x11\xe0", "a workbook: save the sheet as CSV"),
    (b"PAR1\x15", "Parquet: export it as CSV or JSON"),
    (b"Obj\x01", "Avro: export it as CSV or JSON"),
    (b"\x28\xb5\x2f\xfd", "packed with zstd: unpack it first"),
    (b"\xfd7zXZ", "packed with xz: unpack it first"),
    (b"BZh91AY", "packed with bzip2: unpack it first"),
    (b"\xff\xfe\0\0", "UTF-32: save it as UTF-8"),
    (b"\0\0\xfe\xff", "UTF-32: save it as UTF-8"),
];

/// A window of decoded text that moves through a file.
pub(super) struct Text {
    input: Bytes,
    /// Absent while everything has been ASCII, which UTF-8 and Windows-1252 share.
    decoder: Option<Decoder>,
    chunk: Vec<u8>,
    undecoded: Vec<u8>,
    buffer: String,
    consumed: usize,
    /// Places in `buffer` that stand for bytes which could not be decoded.
    invalid: VecDeque<usize>,
    follows_carriage_return: bool,
    /// The line on which the pending text starts.
    pub(super) line: u64,
    /// Whether the pending text is all that is left.
    pub(super) has_ended: bool,
    pub(super) assumed_windows_1252: bool,
}

impl Text {
    pub(super) fn open(
        mut input: Bytes,
        encoding: Option<&'static Encoding>,
    ) -> Result<Self, FileError> {
        let mut head = read_head(&mut input)?;
        if head.starts_with(b"\x1f\x8b") {
            input = Box::new(Gunzip(MultiGzDecoder::new(Cursor::new(head).chain(input))));
            head = read_head(&mut input)?;
        }
        if let Some((_, kind)) = OTHER_FILES
            .iter()
            .find(|(magic, _)| head.starts_with(magic))
        {
            return Err(FileError::malformed(1, format!("the file is {kind}")));
        }
        let marked = Encoding::for_bom(&head).map(|(encoding, _)| encoding);
        let encoding = marked.or(encoding).or_else(|| unmarked_utf_16(&head));
        let mut text = Self {
            input,
            decoder: encoding.map(Encoding::new_decoder_with_bom_removal),
            has_ended: head.is_empty(),
            chunk: vec![0; CHUNK_BYTES],
            undecoded: head,
            buffer: String::new(),
            consumed: 0,
            invalid: VecDeque::new(),
            follows_carriage_return: false,
            line: 1,
            assumed_windows_1252: false,
        };
        text.decode();
        Ok(text)
    }

    pub(super) fn pending(&self) -> &str {
        &self.buffer[self.consumed..]
    }

    /// Adds to the pending text with one read, so that a pipe's rows are not held back.
    pub(super) fn fill(&mut self) -> Result<(), FileError> {
        if self.pending().len() > MAX_ROW_BYTES {
            return Err(FileError::malformed(
                self.line,
                "the row is longer than 16 MiB",
            ));
        }
        self.buffer.drain(..self.consumed);
        self.invalid
            .iter_mut()
            .for_each(|place| *place -= self.consumed);
        self.consumed = 0;
        // A long row is scanned again after each read, so reads grow with it.
        self.chunk.resize(CHUNK_BYTES.max(self.buffer.len() / 4), 0);
        let length = read_some(&mut self.input, &mut self.chunk)?;
        self.undecoded.extend_from_slice(&self.chunk[..length]);
        self.has_ended = length == 0;
        self.decode();
        Ok(())
    }

    /// The length of the next line with its first line-end byte, or 0 at the end of the file.
    pub(super) fn line_length(&mut self) -> Result<usize, FileError> {
        loop {
            if self.follows_carriage_return && self.pending().starts_with('\n') {
                self.skip(1);
            }
            match memchr2(b'\n', b'\r', self.pending().as_bytes()) {
                Some(end) => return Ok(end + 1),
                None if self.has_ended => return Ok(self.pending().len()),
                None => self.fill()?,
            }
        }
    }

    /// Moves past a row, which is bad if some of its bytes could not be decoded.
    pub(super) fn consume(&mut self, length: usize) -> Result<(), FileError> {
        let line = self.line;
        let is_valid = self
            .invalid
            .front()
            .is_none_or(|place| *place >= self.consumed + length);
        self.skip(length);
        if is_valid {
            return Ok(());
        }
        let encoding = self
            .decoder
            .as_ref()
            .map_or(UTF_8, Decoder::encoding)
            .name();
        let reason = format!(
            "the row is not valid {encoding}; WITH (ENCODING='...') names the file's encoding"
        );
        Err(FileError::bad_row(line, reason))
    }

    /// Moves past text that is of no use.
    pub(super) fn skip(&mut self, length: usize) {
        let bytes = &self.buffer.as_bytes()[self.consumed..][..length];
        for place in memchr2_iter(b'\n', b'\r', bytes) {
            let follows_return = match place.checked_sub(1) {
                Some(before) => bytes[before] == b'\r',
                None => self.follows_carriage_return,
            };
            self.line += u64::from(bytes[place] == b'\r' || !follows_return);
        }
        if let Some(last) = bytes.last() {
            self.follows_carriage_return = *last == b'\r';
        }
        self.consumed += length;
        while self
            .invalid
            .pop_front_if(|place| *place < self.consumed)
            .is_some()
        {}
    }

    fn decode(&mut self) {
        if self.decoder.is_none() {
            self.choose_encoding();
        }
        let Some(decoder) = &mut self.decoder else {
            return;
        };
        let mut rest = self.undecoded.as_slice();
        // The decoder touches every page of spare capacity, so it gets a small buffer of its own.
        let mut piece = String::with_capacity(1 << 14);
        loop {
            let (outcome, read) =
                decoder.decode_to_string_without_replacement(rest, &mut piece, self.has_ended);
            rest = &rest[read..];
            self.buffer.push_str(&piece);
            piece.clear();
            match outcome {
                DecoderResult::InputEmpty => break,
                DecoderResult::OutputFull => {}
                DecoderResult::Malformed(..) => {
                    self.invalid.push_back(self.buffer.len());
                    self.buffer.push(char::REPLACEMENT_CHARACTER);
                }
            }
        }
        self.undecoded.clear();
    }

    /// Passes ASCII through, and lets the first other character decide, wherever reads happen to end.
    fn choose_encoding(&mut self) {
        let (ascii, rest) = self
            .undecoded
            .split_at(Encoding::ascii_valid_up_to(&self.undecoded));
        self.buffer
            .push_str(&UTF_8.decode_without_bom_handling(ascii).0);
        let encoding = match str::from_utf8(&rest[..rest.len().min(4)]) {
            _ if rest.is_empty() => None,
            Ok(_) => Some(UTF_8),
            Err(error) if error.valid_up_to() > 0 => Some(UTF_8),
            Err(error) if error.error_len().is_none() && !self.has_ended => None,
            Err(_) => Some(WINDOWS_1252),
        };
        self.assumed_windows_1252 = encoding == Some(WINDOWS_1252);
        self.decoder = encoding.map(Encoding::new_decoder_without_bom_handling);
        self.undecoded.drain(..ascii.len());
    }
}

/// Reads enough to recognise a magic number or a byte-order mark.
fn read_head(input: &mut Bytes) -> io::Result<Vec<u8>> {
    let mut head = vec![0; CHUNK_BYTES];
    let mut filled = 0;
    while filled < 2 || (filled == 2 && head[0] == 0xef) {
        match read_some(input, &mut head[filled..])? {
            0 => break,
            length => filled += length,
        }
    }
    head.truncate(filled);
    Ok(head)
}

/// In UTF-16, delimiters, digits and line ends all have a zero byte, and on the same side.
fn unmarked_utf_16(head: &[u8]) -> Option<&'static Encoding> {
    let pairs = || head.chunks_exact(2).take(2048);
    let is_ascii_at = |side: usize| {
        let count = pairs()
            .filter(|pair| pair[side] != 0 && pair[1 - side] == 0)
            .count();
        let opposite = pairs()
            .filter(|pair| pair[side] == 0 && pair[1 - side] != 0)
            .count();
        let has_line_end =
            pairs().any(|pair| matches!(pair[side], b'\n' | b'\r') && pair[1 - side] == 0);
        count > 4 * opposite
            && (count * 2 > pairs().count() || (has_line_end && count * 8 > pairs().count()))
    };
    [UTF_16LE, UTF_16BE]
        .into_iter()
        .zip(0..)
        .find_map(|(encoding, side)| is_ascii_at(side).then_some(encoding))
}

/// Gives the decompressor's terse errors a subject.
struct Gunzip<R>(MultiGzDecoder<R>);

impl<R: Read> Read for Gunzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| match error.kind() {
            kind @ (io::ErrorKind::UnexpectedEof | io::ErrorKind::InvalidInput) => io::Error::new(
                kind,
                format!("the gzip data is cut short or damaged ({error})"),
            ),
            _ => error,
        })
    }
}
