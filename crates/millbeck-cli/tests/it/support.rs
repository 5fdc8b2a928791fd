//! A folder to work in, and the binary's runs there.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use tempfile::TempDir;

/// Only a run that hangs takes this long.
const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct Folder(TempDir);

impl Folder {
    pub(crate) fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        std::fs::create_dir(folder.path("tmp")).unwrap();
        folder
    }

    pub(crate) fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self::new();
        files
            .iter()
            .for_each(|(name, text)| folder.write(name, text));
        folder
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn has_temporary_data(&self) -> bool {
        self.path("tmp").read_dir().unwrap().next().is_some()
    }

    /// The topics in the data directory `data`.
    pub(crate) fn topics(&self) -> Vec<String> {
        let runtime = millbeck::Runtime::open(self.path("data"), &Default::default()).unwrap();
        runtime.log().topic_names().unwrap()
    }

    /// `millbeck run`.
    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        self.binary(&[&["run"], arguments].concat())
    }

    fn binary(&self, arguments: &[&str]) -> Command {
        self.program(env!("CARGO_BIN_EXE_millbeck"), arguments)
    }

    fn program(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(self.0.path())
            .env("TMPDIR", self.path("tmp"));
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    /// `millbeck test`.
    pub(crate) fn test(&self, arguments: &[&str]) -> Ran {
        let mut command = Command::new(env!("CARGO_BIN_EXE_millbeck"));
        let output = command
            .arg("test")
            .args(arguments)
            .current_dir(self.0.path())
            .output()
            .unwrap();
        Ran {
            status: output.status.code(),
            out: String::from_utf8(output.stdout).unwrap(),
            err: String::from_utf8(output.stderr).unwrap(),
        }
    }

    pub(crate) fn run(&self, arguments: &[&str]) -> Ran {
        self.pipe(arguments, "")
    }

    /// `input` must fit in a pipe's buffer.
    pub(crate) fn pipe(&self, arguments: &[&str], input: &str) -> Ran {
        self.millbeck(&[&["run"], arguments].concat(), input)
    }

    /// Any command, or none.
    pub(crate) fn millbeck(&self, arguments: &[&str], input: &str) -> Ran {
        let mut child = self.binary(arguments).spawn().unwrap();
        // It need not read its input.
        child.stdin.take().unwrap().write_all(input.as_bytes()).ok();
        let output = child.wait_with_output().unwrap();
        Ran {
            status: output.status.code(),
            out: String::from_utf8(output.stdout).unwrap(),
            err: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// Runs statements on temporary data, with results in CSV.
    pub(crate) fn sql(&self, sql: &str) -> Ran {
        self.run(&["--format", "csv", "-e", sql])
    }

    /// The same, on the data directory `data`.
    pub(crate) fn kept(&self, sql: &str) -> Ran {
        self.run(&["--format", "csv", "--data-dir", "data", "-e", sql])
    }

    /// As [`kept`](Self::kept), but it goes on, and prints JSON.
    pub(crate) fn follow_kept(&self, sql: &str) -> Live {
        let flags = ["--data-dir", "data", "--follow", "--format", "json"];
        self.start(&[&flags[..], &["-e", sql]].concat())
    }

    pub(crate) fn start(&self, arguments: &[&str]) -> Live {
        self.start_millbeck(&[&["run"], arguments].concat())
    }

    pub(crate) fn start_millbeck(&self, arguments: &[&str]) -> Live {
        Self::watch(self.binary(arguments))
    }

    /// No file of its can grow past this many blocks of 512 bytes.
    #[cfg(unix)]
    pub(crate) fn start_with_file_limit(&self, blocks: u32, arguments: &[&str]) -> Live {
        let script = format!("ulimit -f {blocks} && exec \"$0\" \"$@\"");
        let shell = ["-c", &script, env!("CARGO_BIN_EXE_millbeck")];
        Self::watch(self.program("sh", &[&shell, arguments].concat()))
    }

    fn watch(mut command: Command) -> Live {
        let mut child = command.spawn().unwrap();
        Live {
            input: child.stdin.take(),
            out: lines(child.stdout.take().unwrap()),
            err: lines(child.stderr.take().unwrap()),
            child,
        }
    }
}

fn lines(stream: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || {
        BufReader::new(stream)
            .lines()
            .try_for_each(|line| sender.send(line.unwrap()))
    });
    lines
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub status: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Ran {
    #[track_caller]
    pub(crate) fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}", self.err);
        self
    }

    /// It succeeded, with exactly this on standard output.
    #[track_caller]
    pub(crate) fn prints(self, expected: &str) -> Self {
        let ran = self.exits(0);
        assert_eq!(ran.out, expected, "{}", ran.err);
        ran
    }

    /// It failed before giving any result.
    #[track_caller]
    pub(crate) fn fails(self) -> Self {
        assert_eq!(self.out, "", "{}", self.err);
        self.exits(1)
    }

    /// Standard error has these words, however they are spaced.
    #[track_caller]
    pub(crate) fn says(self, expected: &str) -> Self {
        let words = self.err.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(
            words.contains(expected),
            "no {expected:?} in:\n{}",
            self.err
        );
        self
    }

    #[track_caller]
    pub(crate) fn never_says(self, unwanted: &str) -> Self {
        assert!(
            !self.err.contains(unwanted),
            "{unwanted:?} in:\n{}",
            self.err
        );
        self
    }

    #[track_caller]
    pub(crate) fn sorted_lines(self) -> Vec<String> {
        let mut lines: Vec<String> = self.exits(0).out.lines().map(str::to_owned).collect();
        lines.sort();
        lines
    }
}

/// A run that is still going. It is killed when dropped.
pub(crate) struct Live {
    child: Child,
    input: Option<ChildStdin>,
    out: Receiver<String>,
    err: Receiver<String>,
}

impl Live {
    pub(crate) fn send(&mut self, text: &str) {
        self.input
            .as_mut()
            .unwrap()
            .write_all(text.as_bytes())
            .unwrap();
    }

    pub(crate) fn close_input(&mut self) {
        self.input = None;
    }

    #[track_caller]
    pub(crate) fn next_line(&self) -> String {
        self.out
            .recv_timeout(PATIENCE)
            .unwrap_or_else(|_| panic!("no line; {:?}", self.err.try_iter().collect::<Vec<_>>()))
    }

    #[track_caller]
    pub(crate) fn wait_until_it_says(&self, expected: &str) -> String {
        let mut lines = std::iter::repeat_with(|| self.err.recv_timeout(PATIENCE).unwrap());
        lines.find(|line| line.contains(expected)).unwrap()
    }

    /// Sends a signal, such as `INT`, and waits for the end.
    #[cfg(unix)]
    pub(crate) fn signal(mut self, name: &str) -> Ran {
        let kill = format!("kill -{name} {}", self.child.id());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
        let rest = |lines: &Receiver<String>| lines.iter().map(|line| line + "\n").collect();
        Ran {
            status: self.child.wait().unwrap().code(),
            out: rest(&self.out),
            err: rest(&self.err),
        }
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

/// A CSV file of `id` from 0, with enough `padding` that a few thousand rows take several commits.
pub(crate) fn wide_rows(count: usize) -> String {
    let padding = "x".repeat(1000);
    (0..count).fold("id,padding\n".to_owned(), |text, id| {
        text + &format!("{id},{padding}\n")
    })
}
