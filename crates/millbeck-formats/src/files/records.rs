//! The rows of a file of any format, as named cells of text.

use super::delimited::Split;
use super::error::{FileError, Warning};
use super::json::Members;
use super::json_rows::JsonRows;
use super::layout::Layout;
use super::names::{Name, distinct_names};
use super::numbers::{is_any_of, is_number};
use super::options::{FileFormat, FileOptions};
use super::record::{Kind, Record};
use super::source::Input;
use super::text::{MAX_ROW_BYTES, Text};
use crate::Field;

pub(super) struct Records {
    text: Text,
    syntax: Syntax,
    current: Members,
    /// The names of the current row's cells.
    pub(super) names: Vec<Name>,
    /// Goes up when `names` changes, as it may between JSON objects. It is 0 until there are any.
    pub(super) names_version: u64,
    /// The line on which the current row starts.
    pub(super) line: u64,
    warnings: Vec<Warning>,
}

enum Syntax {
    Delimited(Delimited),
    Json(JsonRows),
}

struct Delimited {
    layout: Layout,
    /// How many cells a row must have, and how many it may fill.
    least_width: usize,
    width: usize,
    keeps_totals: Option<bool>,
    is_at_totals: bool,
}

impl Records {
    pub(super) fn open(
        input: Input,
        columns: Option<&[Field]>,
        options: &FileOptions,
    ) -> Result<Self, FileError> {
        let mut text = Text::open(input.bytes, options.encoding)?;
        for _ in 0..options.skip_lines.unwrap_or(0) {
            match text.line_length()? {
                0 => break,
                length => text.skip(length),
            }
        }
        let may_be_json = options
            .format
            .map_or(options.delimiter.is_none(), FileFormat::is_json);
        let detected = if may_be_json {
            JsonRows::detect(&mut text)?
        } else {
            None
        };
        let is_said_to_be_json = may_be_json
            && options
                .format
                .or(input.named_format)
                .is_some_and(FileFormat::is_json);
        let (mut names, mut warnings) = (Vec::new(), Vec::new());
        let syntax = match detected {
            Some(rows) => Syntax::Json(rows),
            None if is_said_to_be_json && text.pending().trim_start().starts_with('[') => {
                Syntax::Json(JsonRows::AfterArray)
            }
            None if is_said_to_be_json => Syntax::Json(JsonRows::Lines),
            None => {
                let mut layout = Layout::read(&mut text, input.is_live, columns, options)?;
                names = std::mem::take(&mut layout.names);
                warnings.extend(
                    layout
                        .header_line_below_title
                        .map(|header_line| Warning::TitleSkipped { header_line }),
                );
                Syntax::Delimited(Delimited::new(layout, &names, options))
            }
        };
        let names_version = u64::from(!names.is_empty());
        Ok(Self {
            line: text.line,
            text,
            syntax,
            current: Members::default(),
            names,
            names_version,
            warnings,
        })
    }

    pub(super) fn record(&self) -> &Record {
        &self.current.values
    }

    pub(super) fn delimiter(&self) -> Option<u8> {
        match &self.syntax {
            Syntax::Delimited(delimited) => delimited.layout.dialect.delimiter,
            Syntax::Json(_) => None,
        }
    }

    /// Whether the current row looks like the totals of the others.
    pub(super) fn is_at_totals(&self) -> bool {
        matches!(&self.syntax, Syntax::Delimited(delimited) if delimited.is_at_totals)
    }

    pub(super) fn take_warnings(&mut self) -> Vec<Warning> {
        if std::mem::take(&mut self.text.assumed_windows_1252) {
            self.warnings.push(Warning::Windows1252);
        }
        std::mem::take(&mut self.warnings)
    }

    /// Moves to the next row. False at the end of the file.
    pub(super) fn advance(&mut self) -> Result<bool, FileError> {
        let line = match &mut self.syntax {
            Syntax::Delimited(delimited) => {
                let line = delimited.next(&mut self.text, &mut self.current.values)?;
                if line.is_none() && std::mem::take(&mut delimited.is_at_totals) {
                    self.warnings.push(Warning::TotalsRow { line: self.line });
                }
                line
            }
            Syntax::Json(rows) => {
                let line = rows.next(&mut self.text, &mut self.current)?;
                let keys = || self.current.keys.texts().map(str::trim);
                let is_same = self.names_version > 0
                    && keys().eq(self.names.iter().map(|name| name.written.as_str()));
                if line.is_some() && !is_same {
                    self.names = distinct_names(keys());
                    self.names_version += 1;
                }
                line
            }
        };
        self.line = line.unwrap_or(self.line);
        Ok(line.is_some())
    }
}

impl Delimited {
    fn new(layout: Layout, names: &[Name], options: &FileOptions) -> Self {
        // Trailing separators in the header need not be matched by the rows.
        let named = names.iter().rposition(|name| !name.written.is_empty());
        let least_width = named.map_or(names.len(), |last| last + 1);
        Self {
            layout,
            least_width: if options.pads_short_rows {
                0
            } else {
                least_width
            },
            width: names.len(),
            keeps_totals: options.keeps_totals,
            is_at_totals: false,
        }
    }

    fn next(&mut self, text: &mut Text, record: &mut Record) -> Result<Option<u64>, FileError> {
        while !(text.has_ended && text.pending().is_empty()) {
            let line = text.line;
            match self
                .layout
                .dialect
                .split(text.pending(), text.has_ended, record)
            {
                Split::Row(length) => text.consume(length)?,
                Split::Incomplete if text.pending().len() <= MAX_ROW_BYTES => {
                    text.fill()?;
                    continue;
                }
                Split::Incomplete | Split::Unclosed => {
                    let length = text.line_length()?;
                    text.skip(length);
                    let reason = "a quote opens a field and does not close it; WITH (QUOTE='none') reads quotes as text";
                    return Err(FileError::bad_row(line, reason));
                }
            }
            if self.layout.quotes_all && record.is_all_quoted() {
                record
                    .spans
                    .iter_mut()
                    .for_each(|span| span.kind = Kind::Plain);
            }
            if record
                .cells()
                .all(|cell| cell.kind == Kind::Plain && cell.text.trim().is_empty())
            {
                continue;
            }
            let is_totals = self.keeps_totals != Some(true) && is_totals_row(record);
            if is_totals && self.keeps_totals == Some(false) {
                continue;
            }
            self.is_at_totals = false;
            self.check_width(record)
                .map_err(|reason| FileError::bad_row(line, reason))?;
            self.is_at_totals = is_totals;
            return Ok(Some(line));
        }
        Ok(None)
    }

    fn check_width(&self, record: &Record) -> Result<(), String> {
        let advice = if record.len() < self.least_width {
            "WITH (SHORT_ROWS='pad') makes the rest null"
        } else if record.len() > self.width
            && record
                .texts()
                .skip(self.width)
                .any(|text| !text.trim().is_empty())
        {
            "a field that holds the delimiter needs quotes"
        } else {
            return Ok(());
        };
        let (count, plural) = (record.len(), if record.len() == 1 { "" } else { "s" });
        Err(format!(
            "the row has {count} field{plural}, not {}; {advice}",
            self.width
        ))
    }
}

/// Whether a row is the word "Total" and numbers.
fn is_totals_row(record: &Record) -> bool {
    let mut filled = record.filled().peekable();
    let is_label = |text: &str| {
        is_any_of(
            text.trim_end_matches(':'),
            &["total", "totals", "grand total", "sum"],
        )
    };
    filled.next().is_some_and(is_label) && filled.peek().is_some() && filled.all(is_number)
}
