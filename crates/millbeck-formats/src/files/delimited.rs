//! Splitting delimited text into cells.
//!
//! The `csv` crate does not say whether a cell was quoted, which tells null from empty text, and
//! lets an unclosed quote swallow the rows after it.

use memchr::{memchr, memchr2};

use super::record::{Kind, Record, Span};

/// Past this, the rest of a row is one cell, so that a line of delimiters cannot fill memory.
const MAX_CELLS: usize = 1 << 16;

#[derive(Debug, Clone, Copy)]
pub(super) struct Dialect {
    /// A file of one column has none.
    pub(super) delimiter: Option<u8>,
    pub(super) quote: Option<u8>,
    /// Whether spaces after a delimiter are only layout.
    pub(super) is_padded: bool,
}

pub(super) enum Split {
    /// A row of this many bytes. Of a CRLF it takes the CR, and leaves the LF as a blank row.
    Row(usize),
    /// The text ends before the row does.
    Incomplete,
    /// A quote opens a cell and does not close it.
    Unclosed,
}

enum Quoted {
    /// The places of the closing quote and of the cell's end.
    Closed(usize, usize),
    /// The quote is part of the text, as in `"Stop," she said`.
    Literal,
    Failed(Split),
}

impl Dialect {
    /// Reads the row at the start of `text`, which is all there is if `is_last`.
    pub(super) fn split(self, text: &str, is_last: bool, record: &mut Record) -> Split {
        let bytes = text.as_bytes();
        let delimiter = self.delimiter.unwrap_or(b'\n');
        let mut start = 0;
        record.clear();
        loop {
            let content = self.skip_spaces(bytes, start);
            let quoted = match bytes.get(content) {
                Some(first) if Some(*first) == self.quote => {
                    self.close_quote(bytes, content, is_last)
                }
                _ => Quoted::Literal,
            };
            let end = match quoted {
                Quoted::Failed(split) => return split,
                Quoted::Closed(closing, end) => {
                    record.spans.push(Span {
                        start: content + 1,
                        end: closing,
                        kind: Kind::Quoted,
                    });
                    end
                }
                Quoted::Literal => {
                    let mut end = content;
                    while end < bytes.len() && !ends_cell(bytes[end], delimiter) {
                        end += 1;
                    }
                    let start = if self.is_padded { content } else { start };
                    record.spans.push(Span {
                        start,
                        end,
                        kind: Kind::Plain,
                    });
                    end
                }
            };
            if let Some([last, _]) = record.spans.get_mut(MAX_CELLS - 1..) {
                (last.end, last.kind) = (end, Kind::Plain);
                record.spans.pop();
            }
            let length = match bytes.get(end) {
                Some(b'\n' | b'\r') => end + 1,
                None if is_last => end,
                None => return Split::Incomplete,
                Some(_) => {
                    start = end + 1;
                    continue;
                }
            };
            self.copy_text(&text[..end], record);
            return Split::Row(length);
        }
    }

    fn skip_spaces(self, bytes: &[u8], mut place: usize) -> usize {
        while bytes.get(place) == Some(&b' ') && self.delimiter != Some(b' ') {
            place += 1;
        }
        place
    }

    fn close_quote(self, bytes: &[u8], opening: usize, is_last: bool) -> Quoted {
        let quote = bytes[opening];
        let mut closing = opening + 1;
        loop {
            match memchr(quote, &bytes[closing..]) {
                Some(distance) => closing += distance,
                None if is_last => return Quoted::Failed(Split::Unclosed),
                None => return Quoted::Failed(Split::Incomplete),
            }
            if bytes.get(closing + 1) != Some(&quote) {
                break;
            }
            closing += 2;
        }
        let end = self.skip_spaces(bytes, closing + 1);
        if bytes
            .get(end)
            .is_none_or(|next| ends_cell(*next, self.delimiter.unwrap_or(b'\n')))
        {
            Quoted::Closed(closing, end)
        } else if memchr2(b'\n', b'\r', &bytes[opening..closing]).is_some() {
            // That was the opening quote of a cell in some later row.
            Quoted::Failed(Split::Unclosed)
        } else {
            Quoted::Literal
        }
    }

    /// Copies the row whole, and after it each cell that has doubled quotes to undo.
    fn copy_text(self, row: &str, record: &mut Record) {
        record.text.push_str(row);
        let Some(quote) = self.quote else { return };
        for span in record
            .spans
            .iter_mut()
            .filter(|span| span.kind == Kind::Quoted)
        {
            let cell = &row[span.start..span.end];
            if memchr(quote, cell.as_bytes()).is_some() {
                span.start = record.text.len();
                record
                    .text
                    .extend(cell.split_inclusive(char::from(quote)).step_by(2));
                span.end = record.text.len();
            }
        }
    }
}

fn ends_cell(byte: u8, delimiter: u8) -> bool {
    byte == delimiter || byte == b'\n' || byte == b'\r'
}

/// Whether a spreadsheet would run this text, or would once its leading apostrophes were gone.
///
/// The writer puts an apostrophe before such text and the reader takes one off. Counting text
/// that already has apostrophes is what makes that exactly reversible.
pub(super) fn looks_like_formula(text: &str) -> bool {
    text.trim_start_matches('\'')
        .starts_with(['=', '+', '-', '@', '\t', '\r'])
}

pub(super) fn unguard_formula(text: &str) -> &str {
    text.strip_prefix('\'')
        .filter(|rest| looks_like_formula(rest))
        .unwrap_or(text)
}
