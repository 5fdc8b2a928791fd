//! One row as text, before it is given types.

/// How a cell was written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// Delimited text, which may spell a null.
    Plain,
    /// Delimited text in quotes, which in a text column is never null.
    Quoted,
    JsonString,
    /// A number, `true` or `false`.
    JsonLiteral,
    JsonNull,
    /// An array or an object, as its JSON text.
    JsonNested,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Cell<'a> {
    pub(super) text: &'a str,
    pub(super) kind: Kind,
}

/// Cells that share one buffer, which is used again for each row.
#[derive(Debug, Default)]
pub(super) struct Record {
    pub(super) text: String,
    pub(super) spans: Vec<Span>,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Span {
    pub(super) start: usize,
    pub(super) end: usize,
    pub(super) kind: Kind,
}

impl Record {
    pub(super) fn clear(&mut self) {
        self.text.clear();
        self.spans.clear();
    }

    pub(super) fn push(&mut self, text: &str, kind: Kind) {
        let start = self.text.len();
        self.text.push_str(text);
        self.spans.push(Span {
            start,
            end: self.text.len(),
            kind,
        });
    }

    pub(super) fn len(&self) -> usize {
        self.spans.len()
    }

    pub(super) fn get(&self, index: usize) -> Option<Cell<'_>> {
        self.spans.get(index).map(|span| self.cell(span))
    }

    pub(super) fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        self.spans.iter().map(|span| self.cell(span))
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = &str> {
        self.cells().map(|cell| cell.text)
    }

    /// The trimmed text of the cells that have any.
    pub(super) fn filled(&self) -> impl Iterator<Item = &str> {
        self.texts().map(str::trim).filter(|text| !text.is_empty())
    }

    pub(super) fn is_all_quoted(&self) -> bool {
        self.spans.iter().all(|span| span.kind == Kind::Quoted)
    }

    fn cell(&self, span: &Span) -> Cell<'_> {
        Cell {
            text: &self.text[span.start..span.end],
            kind: span.kind,
        }
    }
}
