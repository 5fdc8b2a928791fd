//! The shape of a delimited file's first rows.

use memchr::memchr2;

use super::dates::{Moment, parse_time_ms};
use super::delimited::{Dialect, Split};
use super::numbers::{is_missing, is_number};
use super::readings::{Fault, Readings};
use super::record::Record;
use super::text::Text;

pub(super) const WINDOW_ROWS: usize = 64;

/// The first rows that are not blank, as one delimiter splits them.
pub(super) struct Window {
    pub(super) dialect: Dialect,
    pub(super) rows: Vec<WindowRow>,
}

pub(super) struct WindowRow {
    pub(super) record: Record,
    pub(super) start: usize,
    pub(super) length: usize,
    filled: usize,
}

impl Window {
    pub(super) fn read(text: &Text, delimiter: u8, quote: Option<u8>) -> Self {
        let dialect = Dialect {
            delimiter: Some(delimiter),
            quote,
            is_padded: false,
        };
        let (mut rows, mut start, mut record) = (Vec::new(), 0, Record::default());
        while rows.len() < WINDOW_ROWS && start < text.pending().len() {
            let rest = &text.pending()[start..];
            start += match dialect.split(rest, text.has_ended, &mut record) {
                Split::Row(length) => {
                    let filled = record.filled().count();
                    if filled > 0 {
                        rows.push(WindowRow {
                            record: std::mem::take(&mut record),
                            start,
                            length,
                            filled,
                        });
                    }
                    length
                }
                Split::Unclosed if !rows.is_empty() => {
                    memchr2(b'\n', b'\r', rest.as_bytes()).unwrap_or(rest.len())
                }
                Split::Unclosed | Split::Incomplete => break,
            };
        }
        Self { dialect, rows }
    }

    /// How many rows have the commonest width, and that width.
    fn usual_width(&self) -> (usize, usize) {
        let widths = || self.rows.iter().map(|row| row.record.len());
        let counted =
            widths().map(|width| (widths().filter(|other| *other == width).count(), width));
        counted.max().unwrap_or_default()
    }

    /// How much like a table the rows look. Greater is better.
    pub(super) fn fit(&self) -> (bool, usize, usize) {
        let header = self.header_by_shape();
        let width = self.rows[header].record.len();
        let alike = self.rows[header..]
            .iter()
            .filter(|row| row.record.len() == width)
            .count();
        (width > 1, alike, width)
    }

    /// The first row that no later one shows to be a title, a note or a row of group names.
    pub(super) fn header_by_shape(&self) -> usize {
        let (_, usual_width) = self.usual_width();
        let mut header = 0;
        while let Some(fuller) = (header..self.rows.len())
            .find(|index| self.rows[*index].filled > self.rows[header].filled)
        {
            let (row, below) = (&self.rows[header], &self.rows[fuller]);
            let first_cell = row.record.texts().next().unwrap_or_default();
            let is_lone = row.filled == 1 && !first_cell.trim().is_empty();
            let is_narrow = row.record.len() < usual_width && below.record.len() <= usual_width;
            let heads_values = below.record.len() == usual_width
                && !below.record.filled().any(is_missing)
                && self.rows[header..fuller]
                    .iter()
                    .all(|above| above.filled * 2 <= below.filled + 1)
                && self
                    .rows
                    .get(fuller + 1)
                    .is_some_and(|next| next.record.filled().any(is_value));
            let is_note = is_lone && (row.record.len() > 1 || first_cell.starts_with('#'));
            if !((is_note || is_narrow || heads_values) && is_header_like(&below.record)) {
                break;
            }
            header = fuller;
        }
        // Notes may have as many commas as the header.
        let is_note = |row: &WindowRow| row.record.text.starts_with("# ");
        let past_notes = (header..self.rows.len()).find(|index| !is_note(&self.rows[*index]));
        past_notes
            .filter(|index| is_header_like(&self.rows[*index].record))
            .unwrap_or(header)
    }
}

/// Whether trimmed text is a number, a date or a time.
fn is_value(text: &str) -> bool {
    let moment = Moment::parse(text, &mut { Readings::ANY });
    is_number(text) || parse_time_ms(text).is_some() || !matches!(moment, Err(Fault::NotOfType))
}

/// Whether a row is all names, allowing years among them.
pub(super) fn is_header_like(record: &Record) -> bool {
    let is_year = |text: &str| matches!(text.parse(), Ok(1800..=2100));
    record.filled().any(|text| !is_value(text))
        && record.filled().all(|text| !is_value(text) || is_year(text))
}
