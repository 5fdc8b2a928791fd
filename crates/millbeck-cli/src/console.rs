//! Results on standard output, and everything else on standard error.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use millbeck_formats::Field;
use millbeck_formats::files::{FileFormat, FileOptions, RowWriter};
use millbeck_sql::{Listener, LoadProgress, Notice, RowSink, counted};

use crate::arguments::Format;
use crate::fit::Fit;
use crate::table::{Table, escape};

/// A shorter load shows no progress bar.
const LONG_LOAD: Duration = Duration::from_millis(400);

static OUTPUT_CLOSED: AtomicBool = AtomicBool::new(false);
/// Gets a copy of both outputs.
static SPOOL: Mutex<Option<File>> = Mutex::new(None);

pub(crate) fn is_output_closed() -> bool {
    OUTPUT_CLOSED.load(Ordering::Relaxed)
}

pub(crate) fn has_colour() -> bool {
    io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Writes a line to standard error. If that fails, there is nowhere left to say so.
pub(crate) fn say(line: impl Display) {
    let line = format!("{line}\n");
    io::stderr().write_all(line.as_bytes()).ok();
    spool(::console::strip_ansi_codes(&line).as_bytes());
}

/// Copies all that follows to the end of a file, or with `None` stops that.
pub(crate) fn spool_to(path: Option<&Path>) -> Result<(), String> {
    let file = path.map(|path| {
        let opened = File::options().create(true).append(true).open(path);
        opened.map_err(|error| format!("cannot write {}: {error}", path.display()))
    });
    let file = file.transpose()?;
    *SPOOL.lock().unwrap_or_else(PoisonError::into_inner) = file;
    Ok(())
}

pub(crate) fn spool(bytes: &[u8]) {
    let mut file = SPOOL.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(Err(error)) = file.as_mut().map(|file| file.write_all(bytes)) {
        *file = None;
        drop(file);
        warn(&format!("the spool has stopped: {error}"));
    }
}

pub(crate) fn ask_for_password() -> io::Result<String> {
    let terminal = ::console::Term::stderr();
    terminal.write_str("password: ")?;
    terminal.read_secure_line()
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
pub(crate) struct Output;

impl Output {
    fn noting<T>(result: io::Result<T>) -> io::Result<T> {
        result.inspect_err(|error| {
            OUTPUT_CLOSED.fetch_or(error.kind() == io::ErrorKind::BrokenPipe, Ordering::Relaxed);
        })
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut output = io::stdout();
        // CSV and JSON leave some control codes as they are, for programs.
        let written = if output.is_terminal() {
            output.write_all(escape_within_lines(&String::from_utf8_lossy(bytes)).as_bytes())
        } else {
            output.write_all(bytes)
        };
        spool(bytes);
        Self::noting(written).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Self::noting(io::stdout().flush())
    }
}

fn escape_within_lines(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for piece in text.split_inclusive(['\n', '\t']) {
        let (content, end) = piece.split_at(piece.trim_end_matches(['\n', '\t']).len());
        escaped.extend([&*escape(content), end]);
    }
    escaped
}

pub(crate) struct Console {
    pub format: Format,
    pub fit: Fit,
    /// Whether each table takes the terminal's width, as it is by then.
    pub fits_terminal: bool,
    follows: bool,
    has_results: bool,
    load_began: Option<Instant>,
    bar: Option<ProgressBar>,
}

impl Console {
    pub(crate) fn new(format: Format, follows: bool) -> Self {
        Self {
            format,
            fit: Fit::LOOSE,
            fits_terminal: false,
            follows,
            has_results: false,
            load_began: None,
            bar: None,
        }
    }

    /// The next result needs no empty line to part it from the last.
    pub(crate) fn start_afresh(&mut self) {
        self.has_results = false;
    }

    /// A live result shows its rows as they come.
    pub(crate) fn open_rows(
        &mut self,
        columns: &[Field],
        is_live: bool,
    ) -> io::Result<Box<dyn RowSink>> {
        let is_first = !std::mem::replace(&mut self.has_results, true);
        let format = match self.format {
            Format::Table => {
                let size = ::console::Term::stdout().size_checked();
                let size = size.filter(|_| self.fits_terminal);
                self.fit.terminal_width = size.map(|(_, width)| width.into());
                let table = Table::new(Output, columns, self.fit, is_first, is_live);
                return Ok(Box::new(table));
            }
            Format::Csv => FileFormat::Csv,
            Format::Json => FileFormat::JsonLines,
        };
        let options = FileOptions::with_format(format);
        Ok(Box::new(RowWriter::new(Output, columns, &options)?))
    }

    fn clear_bar(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }
}

impl Listener for Console {
    fn open_result(&mut self, columns: &[Field]) -> io::Result<Box<dyn RowSink>> {
        self.open_rows(columns, self.follows)
    }

    fn notice(&mut self, notice: Notice) {
        self.clear_bar();
        match notice {
            Notice::Warning(text) => warn(&text),
            Notice::Schema(text) => text.split('\n').for_each(|line| say(escape(line))),
            note => say(escape(note.text())),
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
