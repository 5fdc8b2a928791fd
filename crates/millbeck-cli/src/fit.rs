//! Shares a terminal's width among a table's columns.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// A column is squeezed no further than this.
const NARROWEST_COLUMN: usize = 12;
/// ` │ `, or before the first column a space, and after the last the end of the rule.
const GUTTER: usize = 3;

/// How wide a table may be.
#[derive(Clone, Copy)]
pub(crate) struct Fit {
    /// `None` if the output is no terminal.
    pub terminal_width: Option<usize>,
    /// The width of every column, in place of a share of the terminal's.
    pub column_width: Option<usize>,
    /// Whether a long value goes on in the lines below, or is cut.
    pub wraps: bool,
}

impl Fit {
    /// Tables are as wide as their values.
    pub(crate) const LOOSE: Self = Self {
        terminal_width: None,
        column_width: None,
        wraps: true,
    };

    pub(crate) fn is_loose(self) -> bool {
        self.terminal_width.is_none() && self.column_width.is_none()
    }

    /// Whether columns that want these widths can stand side by side.
    pub(crate) fn has_room_for(self, wanted: &[usize]) -> bool {
        self.column_width.is_some()
            || wanted.len() == 1
            || (self.terminal_width).is_none_or(|room| total(wanted, NARROWEST_COLUMN) <= room)
    }

    /// Narrow columns get what they want, and the others equal shares of the rest.
    pub(crate) fn widths(self, wanted: &[usize]) -> Vec<usize> {
        let widest = match (self.column_width, self.terminal_width) {
            (Some(width), _) => return vec![width; wanted.len()],
            (None, Some(room)) => (2..room).rfind(|widest| total(wanted, *widest) <= room),
            (None, None) => return wanted.to_vec(),
        };
        let widest = widest.unwrap_or(NARROWEST_COLUMN);
        wanted.iter().map(|width| widest.min(*width)).collect()
    }

    /// The lines that a value takes in a column: one at least.
    pub(crate) fn lines(self, text: &str, width: usize) -> Vec<String> {
        if self.is_loose() || text.width() <= width {
            return vec![text.to_owned()];
        }
        if !self.wraps {
            return vec![format!("{}…", split(text, width.saturating_sub(1)).0)];
        }
        let (mut lines, mut rest) = (Vec::new(), text);
        while let Some(first) = rest.chars().next() {
            let length = split(rest, width).0.len().max(first.len_utf8());
            lines.push(rest[..length].to_owned());
            rest = &rest[length..];
        }
        lines
    }
}

fn total(wanted: &[usize], widest: usize) -> usize {
    wanted.iter().map(|it| widest.min(*it) + GUTTER).sum()
}

/// What fits in `width`, and the rest.
fn split(text: &str, width: usize) -> (&str, &str) {
    let mut used = 0;
    let overflow = text.find(|character: char| {
        used += character.width().unwrap_or(0);
        used > width
    });
    text.split_at(overflow.unwrap_or(text.len()))
}
