//! Rows in aligned columns, for people.

use std::borrow::Cow;
use std::io::{self, BufWriter, Write};
use std::time::{Duration, Instant};

use millbeck_formats::{Field, SqlType, Value};
use millbeck_sql::{RowSink, counted};
use unicode_width::UnicodeWidthStr;

use crate::fit::Fit;

/// The columns are sized for the first rows: this many, or this much text, or in a live table those
/// that come in this time. A wider value later widens its column from there on.
const SAMPLE_ROWS: usize = 2000;
const SAMPLE_BYTES: usize = 4 << 20;
const SAMPLE_TIME: Duration = Duration::from_millis(100);
/// With no width to fit, a longer value is shown whole, but does not widen its column for other rows.
const WIDEST_COLUMN: usize = 80;
/// A live table has seen too few rows to know better.
const NARROWEST_LIVE_COLUMN: usize = 10;

struct Column {
    sql_type: SqlType,
    /// Whether it holds a window's bound, which is a number in SQL but a time to a reader.
    is_bound: bool,
    is_right_aligned: bool,
    width: usize,
}

pub(crate) struct Table<W: Write> {
    output: BufWriter<W>,
    columns: Vec<Column>,
    fit: Fit,
    /// The columns' names, if they are too many to stand side by side, so that each gets a line.
    names: Option<Vec<String>>,
    /// The header and the first rows, until they are printed.
    sample: Option<Vec<Vec<String>>>,
    sample_bytes: usize,
    /// When a live table's first row came.
    first_row: Option<Instant>,
    is_first: bool,
    is_live: bool,
    rows: u64,
}

impl<W: Write> Table<W> {
    /// Any but the first table begins with an empty line.
    pub(crate) fn new(
        output: W,
        fields: &[Field],
        fit: Fit,
        is_first: bool,
        is_live: bool,
    ) -> Self {
        let header: Vec<String> = fields
            .iter()
            .map(|field| escape(&field.name).into_owned())
            .collect();
        let column = |(field, name): (&Field, &String)| {
            let is_bound = field.sql_type == SqlType::BigInt
                && (name.ends_with("WINDOWSTART") || name.ends_with("WINDOWEND"));
            let is_number = matches!(
                field.sql_type,
                SqlType::Int | SqlType::BigInt | SqlType::Double | SqlType::Decimal { .. }
            );
            Column {
                sql_type: field.sql_type.clone(),
                is_bound,
                is_right_aligned: is_number && !is_bound,
                width: name.width(),
            }
        };
        Self {
            output: BufWriter::with_capacity(1 << 16, output),
            columns: fields.iter().zip(&header).map(column).collect(),
            fit,
            names: None,
            sample: Some(vec![header]),
            sample_bytes: 0,
            first_row: None,
            is_first,
            is_live,
            rows: 0,
        }
    }

    fn add(&mut self, values: &[Value], null: &str) -> io::Result<()> {
        let widest = if self.fit.is_loose() {
            WIDEST_COLUMN
        } else {
            usize::MAX
        };
        let cell = |(column, value): (&mut Column, &Value)| {
            let text = match value {
                Value::Null => null.to_owned(),
                Value::BigInt(time_ms) if column.is_bound => Value::Timestamp(*time_ms)
                    .text(&SqlType::Timestamp)
                    .to_string(),
                _ => escape(&value.text(&column.sql_type).to_string()).into_owned(),
            };
            column.width = column.width.max(text.width().min(widest));
            text
        };
        let cells: Vec<String> = self.columns.iter_mut().zip(values).map(cell).collect();
        self.rows += 1;
        let Some(sample) = &mut self.sample else {
            return self.print(&cells);
        };
        self.first_row = self.first_row.or(self.is_live.then(Instant::now));
        self.sample_bytes += cells.iter().map(String::len).sum::<usize>();
        sample.push(cells);
        if sample.len() > SAMPLE_ROWS || self.sample_bytes > SAMPLE_BYTES {
            self.print_sample()?;
        }
        Ok(())
    }

    fn print_sample(&mut self) -> io::Result<()> {
        let Some(sample) = self.sample.take() else {
            return Ok(());
        };
        if !self.is_first {
            writeln!(self.output)?;
        }
        let wanted = self.wanted_widths();
        if !self.fit.has_room_for(&wanted) && sample.len() > 1 {
            self.names = Some(sample[0].clone());
        } else {
            let widths = self.fit.widths(&wanted);
            self.print(&sample[0])?;
            self.print_rule(&widths)?;
        }
        sample[1..].iter().try_for_each(|cells| self.print(cells))
    }

    fn wanted_widths(&self) -> Vec<usize> {
        self.columns.iter().map(|column| column.width).collect()
    }

    fn print_rule(&mut self, widths: &[usize]) -> io::Result<()> {
        let rules: Vec<String> = widths.iter().map(|width| "─".repeat(width + 2)).collect();
        writeln!(self.output, "{}", rules.join("┼"))
    }

    fn print(&mut self, cells: &[String]) -> io::Result<()> {
        let wanted = self.wanted_widths();
        let Some(names) = self.names.clone() else {
            let right: Vec<bool> = self.columns.iter().map(|it| it.is_right_aligned).collect();
            return self.print_cells(cells, &self.fit.widths(&wanted), &right);
        };
        let name_width = names.iter().map(|name| name.width()).max().unwrap_or(0);
        let value_width = wanted.into_iter().max().unwrap_or(0);
        let widths = self.fit.widths(&[name_width, value_width]);
        self.print_rule(&widths)?;
        names.into_iter().zip(cells).try_for_each(|(name, cell)| {
            self.print_cells(&[name, cell.clone()], &widths, &[false; 2])
        })
    }

    fn print_cells(
        &mut self,
        cells: &[String],
        widths: &[usize],
        is_right_aligned: &[bool],
    ) -> io::Result<()> {
        let lines = |(cell, width): (&String, &usize)| self.fit.lines(cell, *width);
        let cells: Vec<Vec<String>> = cells.iter().zip(widths).map(lines).collect();
        for line in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
            for (index, lines) in cells.iter().enumerate() {
                let text = lines.get(line).map_or("", String::as_str);
                let padding = widths[index].saturating_sub(text.width());
                let (before, after) = match (is_right_aligned[index], index + 1 == cells.len()) {
                    (true, _) => (padding, 0),
                    (false, true) => (0, 0),
                    (false, false) => (0, padding),
                };
                let rule = if index == 0 { "" } else { " │" };
                write!(self.output, "{rule} {:before$}{text}{:after$}", "", "")?;
            }
            writeln!(self.output)?;
        }
        Ok(())
    }
}

impl<W: Write> RowSink for Table<W> {
    fn row(&mut self, values: &[Value]) -> io::Result<()> {
        self.add(values, "null")
    }

    fn deletion(&mut self, values: &[Value]) -> io::Result<()> {
        self.add(values, "<deleted>")
    }

    fn flush(&mut self) -> io::Result<()> {
        if self
            .first_row
            .is_some_and(|then| then.elapsed() >= SAMPLE_TIME)
        {
            for column in &mut self.columns {
                column.width = column.width.max(NARROWEST_LIVE_COLUMN);
            }
            self.print_sample()?;
        }
        self.output.flush()
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.print_sample()?;
        writeln!(self.output, "({})", counted(self.rows, "row"))?;
        self.output.flush()
    }
}

/// Spells out the characters that would move a terminal's cursor, or turn its text around.
pub(crate) fn escape(text: &str) -> Cow<'_, str> {
    let is_unsafe = |character: char| {
        character.is_control()
            || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut escaped = String::new();
    for character in text.chars() {
        if is_unsafe(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(width: usize, wraps: bool) -> String {
        let fit = Fit {
            terminal_width: Some(width),
            column_width: None,
            wraps,
        };
        let fields = ["A", "B"].map(|name| Field::new(name, SqlType::String));
        let row = ["0123456789abcdef", "日本語のテキストです"].map(|it| Value::String(it.into()));
        let mut output = Vec::new();
        let mut table = Box::new(Table::new(&mut output, &fields, fit, true, false));
        table.row(&row).unwrap();
        table.finish().unwrap();
        String::from_utf8(output).unwrap()
    }

    #[test]
    fn a_table_is_never_wider_than_its_terminal() {
        for (width, wraps) in (12..50).flat_map(|width| [(width, true), (width, false)]) {
            let table = shown(width, wraps);
            assert!(table.lines().all(|line| line.width() <= width), "{table}");
        }
    }

    #[test]
    fn values_are_wrapped_or_cut_or_put_under_each_other() {
        let wrapped = " 0123456789ab │ 日本語のテキ\n cdef         │ ストです\n";
        assert!(shown(30, true).contains(wrapped));
        assert!(shown(30, false).contains(" 0123456789a… │ 日本語のテ…\n"));
        assert!(shown(29, true).contains(" A │ 0123456789abcdef\n B │ 日本語のテキストです\n"));
    }
}
