//! The SQL prompt: `millbeck` on the embedded log, and `millbeck shell` on a server.

mod arguments;
mod backend;
mod complete;
mod editor;
mod entry;

use std::cell::RefCell;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

pub(crate) use arguments::{EmbeddedArguments, ShellArguments};
use clap::ValueEnum;
pub(crate) use complete::Names;
use millbeck_sql::functions::Registry;
use millbeck_sql::{Engine, Outcome, Script, SqlError};

use self::arguments::SessionArguments;
use self::backend::{Backend, Embedded};
use self::editor::{PROMPT, Prompt};
use self::entry::{Command, Gatherer};
use crate::console::{self, Console, Output};
use crate::remote::Remote;
use crate::run::{self, BAD_USAGE, FAILED, INTERRUPTED};
use crate::table::escape;
use crate::{logging, secrets};

const VERSION: &str = concat!("Millbeck ", env!("CARGO_PKG_VERSION"));
const TICK: Duration = Duration::from_millis(50);
/// A statement that has not stopped after this many signals takes the shell with it.
const PATIENCE_SIGNALS: usize = 5;

static SIGNALS: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn on_embedded_log(arguments: &EmbeddedArguments, functions: Registry) -> ExitCode {
    let session = &arguments.session;
    let names = functions.functions().map(|it| it.name().to_owned());
    let names = names.collect();
    let mut options = match run::session_options(functions, &session.define, &session.set) {
        Ok(options) => options,
        Err(error) => return give_up(&error, BAD_USAGE),
    };
    options.data_directory.clone_from(&arguments.data_dir);
    (options.threads, options.memory_bytes) = (arguments.threads, arguments.memory);
    logging::start(false);
    let embedded = match Engine::open(&options) {
        Ok(engine) => Embedded {
            engine,
            functions: names,
            losses: Vec::new(),
        },
        Err(error) => return give_up(&error, FAILED),
    };
    let place = match &arguments.data_dir {
        Some(directory) => format!("with its data in {}", directory.display()),
        None => "with data that lasts until you leave (--data-dir keeps it)".to_owned(),
    };
    let backend = Backend::Embedded(embedded.into());
    Shell::new(backend, session, options.interrupt).run(session, &place)
}

pub(crate) fn on_server(arguments: &ShellArguments) -> ExitCode {
    let (session, connection) = (&arguments.session, &arguments.connection);
    let remote = match Remote::new(&arguments.url, connection, &session.define, &session.set) {
        Ok(remote) => remote,
        Err(error) => return give_up(&SqlError::runtime(error), BAD_USAGE),
    };
    let place = match remote.describe() {
        Ok(description) => format!("on the server {description}"),
        Err(error) => return give_up(&error, FAILED),
    };
    let interrupt = Arc::clone(remote.interrupt());
    Shell::new(Backend::Server(remote.into()), session, interrupt).run(session, &place)
}

fn give_up(error: &SqlError, status: u8) -> ExitCode {
    console::say(error.render("", None, console::has_colour()));
    status.into()
}

/// Why the entries after one are not run. The user has been told.
enum End {
    Exit,
    Failed,
    Interrupted,
}

fn fail(error: impl std::fmt::Display) -> End {
    report(SqlError::runtime(error))
}

fn report(error: SqlError) -> End {
    console::say(error.render("", None, console::has_colour()));
    End::Failed
}

struct Shell {
    /// The prompt looks into it for names.
    backend: Rc<RefCell<Backend>>,
    console: Console,
    interrupt: Arc<AtomicBool>,
    prompt: Option<Prompt>,
}

impl Shell {
    fn new(backend: Backend, session: &SessionArguments, interrupt: Arc<AtomicBool>) -> Self {
        let mut console = Console::new(session.output, false);
        console.fits_terminal = true;
        Self {
            backend: Rc::new(backend.into()),
            console,
            interrupt,
            prompt: None,
        }
    }

    fn run(mut self, session: &SessionArguments, place: &str) -> ExitCode {
        let is_interactive =
            session.execute.is_none() && session.file.is_none() && io::stdin().is_terminal();
        let heeded = match is_interactive {
            true => heed_signals(Arc::clone(&self.interrupt)),
            false => run::heed_signals(&self.interrupt),
        };
        if let Err(error) = heeded {
            console::warn(&format!("Ctrl-C will end the shell at once: {error}"));
        }
        let ended = match (&session.execute, &session.file) {
            (Some(text), _) => self.enter_all(text),
            (_, Some(file)) => self.run_file(file),
            _ if is_interactive => self.converse(place),
            _ => self.read_input(),
        };
        let stopped = self.backend.borrow_mut().stop();
        match stopped.map_err(report).and(ended) {
            Ok(()) | Err(End::Exit) => ExitCode::SUCCESS,
            Err(End::Failed) => FAILED.into(),
            Err(End::Interrupted) => INTERRUPTED.into(),
        }
    }

    fn converse(&mut self, place: &str) -> Result<(), End> {
        console::say(format_args!(
            "{VERSION}, {place}.\nEnd a statement with a semicolon. Type help for the commands.\n"
        ));
        self.prompt = Some(Prompt::open(Rc::clone(&self.backend)).map_err(fail)?);
        while let Some(prompt) = &mut self.prompt
            && let Some(text) = prompt.read().map_err(fail)?
        {
            self.interrupt.store(false, Ordering::Relaxed);
            SIGNALS.store(0, Ordering::Relaxed);
            self.console.start_afresh();
            if let Err(End::Exit) = self.enter_all(&text) {
                break;
            }
        }
        Ok(())
    }

    /// Runs each entry as soon as it has come, and stops at the first that fails.
    fn read_input(&mut self) -> Result<(), End> {
        // A line is read only when it is asked for, since `FROM '-'` takes those after its own.
        let ((ask, asked), (give, lines)) = (mpsc::channel(), mpsc::channel());
        let read = move || {
            asked
                .iter()
                .try_for_each(|()| give.send(io::stdin().lines().next()))
        };
        std::thread::Builder::new().spawn(read).map_err(fail)?;
        let mut gatherer = Gatherer::default();
        loop {
            ask.send(()).map_err(fail)?;
            let line = loop {
                match lines.recv_timeout(TICK) {
                    _ if self.interrupt.load(Ordering::Relaxed) => return Err(End::Interrupted),
                    Err(mpsc::RecvTimeoutError::Timeout) => {}
                    line => break line.map_err(fail)?.transpose(),
                }
            };
            let unreadable =
                |error: io::Error| fail(format!("cannot read standard input: {error}"));
            let Some(line) = line.map_err(unreadable)? else {
                return gatherer.rest().map_or(Ok(()), |rest| self.enter(&rest));
            };
            if let Some(entry) = gatherer.add(&line) {
                self.enter(&entry)?;
            }
        }
    }

    fn enter_all(&mut self, text: &str) -> Result<(), End> {
        let (entries, rest) = entry::gather(text);
        (entries.iter().chain(&rest)).try_for_each(|entry| self.enter(entry))
    }

    fn enter(&mut self, entry: &str) -> Result<(), End> {
        if !editor::has_credentials(entry) {
            console::spool(format!("{PROMPT}{}\n", secrets::masked(entry)).as_bytes());
        }
        match Command::parse(entry) {
            Some(Ok(command)) => self.obey(command),
            Some(Err(form)) => Err(fail(format_args!("expected {form}"))),
            None => self.run_script(&Script::new(entry), None),
        }
    }

    fn run_file(&mut self, path: &Path) -> Result<(), End> {
        self.run_script(&run::read_script(path).map_err(report)?, Some(path))
    }

    fn run_script(&mut self, script: &Script, path: Option<&Path>) -> Result<(), End> {
        match self.backend.borrow_mut().run(script, &mut self.console) {
            Ok(Outcome::Finished) => Ok(()),
            Ok(_) => {
                console::say("interrupted");
                Err(End::Interrupted)
            }
            Err(errors) => {
                run::show_errors(&errors, script, path);
                Err(End::Failed)
            }
        }
    }

    fn obey(&mut self, command: Command) -> Result<(), End> {
        match command {
            Command::Help => print(entry::HELP)?,
            Command::Exit => return Err(End::Exit),
            Command::Clear if self.prompt.is_none() => {}
            Command::Clear => ::console::Term::stderr().clear_screen().map_err(fail)?,
            Command::History => {
                let entries = self.prompt.iter().flat_map(|prompt| prompt.history());
                for (number, entry) in (1..).zip(entries) {
                    let lines: Vec<_> = entry.lines().map(escape).collect();
                    print(format_args!("{number:>4}  {}", lines.join("\n      ")))?;
                }
            }
            Command::Version => {
                print(VERSION)?;
                if let Ok(remote) = self.backend.borrow_mut().remote() {
                    print(remote.describe().map_err(report)?)?;
                }
            }
            Command::RunScript(path) => self.run_file(&path)?,
            Command::Output(Some(format)) => self.console.format = format,
            Command::Output(None) => {
                let value = self.console.format.to_possible_value();
                print(value.as_ref().map_or("", |value| value.get_name()))?;
            }
            Command::Spool(path) => console::spool_to(path.as_deref()).map_err(fail)?,
            Command::Wrap(wraps) => self.console.fit.wraps = wraps,
            Command::ColumnWidth(width) => {
                self.console.fit.column_width = Some(width).filter(|width| *width > 0);
            }
            Command::Server(url) => {
                let mut backend = self.backend.borrow_mut();
                let described = backend.remote().and_then(|remote| match &url {
                    Some(url) => remote.move_to(url),
                    None => remote.describe(),
                });
                print(described.map_err(report)?)?;
            }
            Command::Pipelining(wish) => {
                let mut backend = self.backend.borrow_mut();
                let remote = backend.remote().map_err(report)?;
                match wish {
                    Some(wish) => remote.is_pipelining = wish,
                    None => print(if remote.is_pipelining { "ON" } else { "OFF" })?,
                }
            }
        }
        Ok(())
    }
}

fn print(text: impl std::fmt::Display) -> Result<(), End> {
    match writeln!(Output, "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(fail(error)),
        _ => Ok(()),
    }
}

fn heed_signals(interrupt: Arc<AtomicBool>) -> Result<(), ctrlc::Error> {
    ctrlc::set_handler(move || {
        interrupt.store(true, Ordering::Relaxed);
        if SIGNALS.fetch_add(1, Ordering::Relaxed) + 1 >= PATIENCE_SIGNALS {
            std::process::exit(INTERRUPTED.into());
        }
    })
}
