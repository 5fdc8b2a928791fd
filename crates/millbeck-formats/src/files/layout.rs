//! Finding a delimited file's delimiter and header.

use std::cmp::Reverse;

use super::delimited::{Dialect, unguard_formula};
use super::error::FileError;
use super::names::{Name, bind, distinct_names};
use super::options::{FileFormat, FileOptions};
use super::record::{Kind, Record, Span};
use super::text::{MAX_ROW_BYTES, Text};
use super::window::{WINDOW_ROWS, Window, is_header_like};
use crate::Field;
use crate::text::excerpt;

/// Where delimiters fit equally well the later wins, since it is less likely to be mere text.
const DELIMITERS: [u8; 4] = [b'|', b',', b';', b'\t'];
const WINDOW_BYTES: usize = 1 << 20;

/// What the start of a delimited file says about the rest.
pub(super) struct Layout {
    pub(super) dialect: Dialect,
    pub(super) names: Vec<Name>,
    /// Whether the file quotes even what needs no quotes, so that they mean nothing.
    pub(super) quotes_all: bool,
    /// The header's line, if there was text above it.
    pub(super) header_line_below_title: Option<u64>,
}

impl Layout {
    /// Moves `text` past the header. With no `columns` to look for, goes by the rows' shapes.
    pub(super) fn read(
        text: &mut Text,
        is_live: bool,
        columns: Option<&[Field]>,
        options: &FileOptions,
    ) -> Result<Self, FileError> {
        let tab = (options.format == Some(FileFormat::Tsv)).then_some(b'\t');
        let hinted = read_separator_hint(text)?;
        let given = options.delimiter.or(hinted).or(tab);
        let delimiters = if given.is_some() {
            given.as_slice()
        } else {
            &DELIMITERS
        };
        loop {
            let windows: Vec<_> = (delimiters.iter())
                .map(|delimiter| Window::read(text, *delimiter, options.quote))
                .collect();
            let is_full = |window: &Window| {
                window.rows.len() == WINDOW_ROWS
                    || (window.rows.len() > 1 && text.pending().len() > WINDOW_BYTES)
            };
            let is_final = text.has_ended
                || text.pending().len() > MAX_ROW_BYTES
                || windows.iter().any(is_full);
            if is_final || is_live {
                let choice = Choice::make(&windows, columns, options);
                match choice {
                    Some(choice) if is_final || choice.is_safe(columns, options) => {
                        return choice.accept(text, given.is_some(), columns, options);
                    }
                    None if text.has_ended => return Self::without_rows(text),
                    _ => {}
                }
            }
            text.fill()?;
        }
    }

    fn without_rows(text: &mut Text) -> Result<Self, FileError> {
        if text.pending().contains(char::is_alphanumeric) {
            return Err(FileError::malformed(
                text.line,
                "a quote in the header is never closed",
            ));
        }
        text.skip(text.pending().len());
        let dialect = Dialect {
            delimiter: None,
            quote: None,
            is_padded: false,
        };
        Ok(Self {
            dialect,
            names: Vec::new(),
            quotes_all: false,
            header_line_below_title: None,
        })
    }
}

/// Takes the `sep=;` line that tells Excel the delimiter.
fn read_separator_hint(text: &mut Text) -> Result<Option<u8>, FileError> {
    let length = text.line_length()?;
    let line = text.pending()[..length].trim_matches(['"', '\r', '\n']);
    let [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', delimiter] = *line.as_bytes() else {
        return Ok(None);
    };
    text.skip(length);
    Ok(Some(delimiter))
}

/// A row taken as the header, or as the first row of a file that has none.
#[derive(Clone, Copy)]
struct Choice<'a> {
    window: &'a Window,
    index: usize,
}

impl<'a> Choice<'a> {
    fn make(
        windows: &'a [Window],
        columns: Option<&[Field]>,
        options: &FileOptions,
    ) -> Option<Self> {
        let is_fixed = options.skip_lines.is_some() || options.header == Some(false);
        let usable = || windows.iter().filter(|window| !window.rows.is_empty());
        let window = usable().max_by_key(|window| window.fit())?;
        let by_shape = Self {
            window,
            index: if is_fixed {
                0
            } else {
                window.header_by_shape()
            },
        };
        let Some(columns) = columns.filter(|_| options.header != Some(false)) else {
            return Some(by_shape);
        };
        let matched_by_shape = by_shape.matched(columns, options);
        if matched_by_shape == columns.len() {
            return Some(by_shape);
        }
        let candidates = usable().flat_map(|window| {
            let count = if is_fixed { 1 } else { window.rows.len() };
            (0..count).map(move |index| Self { window, index })
        });
        let by_name = candidates
            .max_by_key(|choice| (choice.matched(columns, options), Reverse(choice.index)));
        by_name
            .filter(|choice| choice.matched(columns, options) > matched_by_shape)
            .or(Some(by_shape))
    }

    fn record(self) -> &'a Record {
        &self.window.rows[self.index].record
    }

    fn names(self, options: &FileOptions) -> Vec<Name> {
        let unguard = |name| {
            if options.guards_formulas {
                unguard_formula(name)
            } else {
                name
            }
        };
        distinct_names(self.record().texts().map(unguard))
    }

    fn matched(self, columns: &[Field], options: &FileOptions) -> usize {
        // `column_2` is no evidence: any row with an empty second cell would match it.
        let names = self.names(options);
        let is_named = |place: &usize| !names[*place].written.is_empty();
        let places = bind(columns, &names).into_iter().flatten();
        if places.clone().any(|place| is_named(&place)) {
            places.count()
        } else {
            0
        }
    }

    /// Whether a pipe need not wait for more lines to confirm this.
    fn is_safe(self, columns: Option<&[Field]>, options: &FileOptions) -> bool {
        let next = self.window.rows.get(self.index + 1);
        match columns.map(|columns| (self.matched(columns, options), columns.len())) {
            _ if options.header == Some(false) => true,
            None => next.is_some(),
            Some((matched, wanted)) => {
                matched == wanted
                    || (matched > 0 && next.is_some() && is_header_like(self.record()))
            }
        }
    }

    fn accept(
        self,
        text: &mut Text,
        is_delimiter_given: bool,
        columns: Option<&[Field]>,
        options: &FileOptions,
    ) -> Result<Layout, FileError> {
        let (row, record) = (&self.window.rows[self.index], self.record());
        let mut layout = Layout {
            dialect: self.window.dialect,
            names: Vec::new(),
            quotes_all: false,
            header_line_below_title: None,
        };
        if record.len() == 1 && !is_delimiter_given {
            layout.dialect.delimiter = None;
        }
        if options.header == Some(false) {
            let given = columns
                .unwrap_or_default()
                .iter()
                .map(|column| column.name.as_str());
            layout.names = distinct_names(given.chain(std::iter::repeat("")).take(record.len()));
            return Ok(layout);
        }
        text.skip(row.start);
        let line = text.line;
        let written = text.pending()[..row.length].trim_end();
        self.check_header(written, columns, options)
            .map_err(|reason| FileError::malformed(line, reason))?;
        let is_padding = |span: &Span| match span.kind {
            Kind::Quoted => record.text.as_bytes()[..span.start].ends_with(b" \""),
            _ => record.text[span.start..].starts_with(' '),
        };
        let mut later = record
            .spans
            .iter()
            .skip(1)
            .filter(|span| span.start < span.end)
            .peekable();
        layout.dialect.is_padded = later.peek().is_some() && later.all(is_padding);
        text.consume(row.length).map_err(FileError::into_fatal)?;
        layout.names = self.names(options);
        layout.quotes_all = record.is_all_quoted()
            && record.filled().any(|name| {
                name.chars()
                    .all(|character| character.is_alphanumeric() || character == '_')
            });
        layout.header_line_below_title = (self.index > 0).then_some(line);
        Ok(layout)
    }

    fn check_header(
        self,
        written: &str,
        columns: Option<&[Field]>,
        options: &FileOptions,
    ) -> Result<(), String> {
        let shown = excerpt(written);
        match columns {
            _ if written.contains('\0') => Err(
                "the file is not text, or needs its encoding named WITH (ENCODING='...')".into(),
            ),
            Some(columns) if !columns.is_empty() && self.matched(columns, options) == 0 => {
                Err(format!(
                    "'{shown}' names none of the columns; WITH (HEADER=false) takes fields by position, \
                 and WITH (DELIMITER='...') names an unusual delimiter"
                ))
            }
            None if options.header.is_none() && !is_header_like(self.record()) => Err(format!(
                "'{shown}' may be a header or a row of data: say which WITH (HEADER=true) or (HEADER=false)"
            )),
            _ => Ok(()),
        }
    }
}
