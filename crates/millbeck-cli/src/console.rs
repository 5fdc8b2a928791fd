//! Results on standard output, and everything else on standard error.

use std::fmt::Display;
use std::io::{self, IsTerminal, Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use millbeck_formats::Field;
use millbeck_formats::files::{FileFormat, FileOptions, RowWriter};
use millbeck_sql::{Listener, LoadProgress, Notice, RowSink, counted};

use crate::arguments::Format;
use crate::table::{Table, escape};

/// A shorter load shows no progress bar.
const LONG_LOAD: Duration = Duration::from_millis(400);

static OUTPUT_CLOSED: AtomicBool = AtomicBool::new(false);

pub(crate) fn is_output_closed() -> bool {
    OUTPUT_CLOSED.load(Ordering::Relaxed)
}

pub(crate) fn has_colour() -> bool {
    io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Writes a line to standard error. If that fails, there is nowhere left to say so.
pub(crate) fn say(line: impl Display) {
    io::stderr().write_all(format!("{line}\n").as_bytes()).ok();
}

pub(crate) fn warn(text: &str) {
    let label = if has_colour() {
        "\x1b[1;33mwarning\x1b[0m"
    } else {
        "warning"
    };
    say(format_args!("{label}: {}", escape(text)));
}

/// Standard output, which notes when its reader has gone.
struct Output;

impl Output {
    fn noting<T>(result: io::Result<T>) -> io::Result<T> {
        result.inspect_err(|error| {
            OUTPUT_CLOSED.fetch_or(error.kind() == io::ErrorKind::BrokenPipe, Ordering::Relaxed);
        })
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Self::noting(io::stdout().write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Self::noting(io::stdout().flush())
    }
}

pub(crate) struct Console {
    format: Format,
    follows: bool,
    has_results: bool,
    load_began: Option<Instant>,
    bar: Option<ProgressBar>,
}

impl Console {
    pub(crate) fn new(format: Format, follows: bool) -> Self {
        Self {
            format,
            follows,
            has_results: false,
            load_began: None,
            bar: None,
        }
    }

    fn clear_bar(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }
}

impl Listener for Console {
    fn open_result(&mut self, columns: &[Field]) -> io::Result<Box<dyn RowSink>> {
        let is_first = !std::mem::replace(&mut self.has_results, true);
        let format = match self.format {
            Format::Table => {
                return Ok(Box::new(Table::new(
                    Output,
                    columns,
                    is_first,
                    self.follows,
                )));
            }
            Format::Csv => FileFormat::Csv,
            Format::Json => FileFormat::JsonLines,
        };
        Ok(Box::new(RowWriter::new(
            Output,
            columns,
            &FileOptions::with_format(format),
        )?))
    }

    fn notice(&mut self, notice: Notice) {
        self.clear_bar();
        match notice {
            Notice::Note(text) => say(escape(&text)),
            Notice::Warning(text) => warn(&text),
            Notice::Schema(text) => text.split('\n').for_each(|line| say(escape(line))),
        }
    }

    fn progress(&mut self, progress: Option<LoadProgress<'_>>) {
        let Some(progress) = progress else {
            self.load_began = None;
            return self.clear_bar();
        };
        // A pipe has no length to show, and its results may be scrolling past.
        let Some(total_bytes) = progress.total_bytes else {
            return;
        };
        if self.load_began.get_or_insert_with(Instant::now).elapsed() < LONG_LOAD {
            return;
        }
        let bar = self.bar.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{prefix} {bar:30} {percent:>3}%  {msg}");
            let style = style.expect("the template is valid");
            ProgressBar::new(total_bytes)
                .with_style(style)
                .with_prefix(progress.target.to_owned())
        });
        bar.set_position(progress.read_bytes);
        bar.set_message(match progress.rows {
            0 => "reading".to_owned(),
            rows => counted(rows, "row"),
        });
    }

    fn standard_input(&mut self) -> io::Result<Box<dyn Read + Send>> {
        if io::stdin().is_terminal() {
            say("reading rows from the terminal; Ctrl-D ends them");
        }
        Ok(Box::new(io::stdin()))
    }

    fn standard_output(&mut self) -> io::Result<Box<dyn Write + Send>> {
        Ok(Box::new(Output))
    }
}
