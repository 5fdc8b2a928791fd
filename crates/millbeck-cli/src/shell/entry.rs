//! From lines of input to statements, and to the shell's own commands.

use std::path::PathBuf;

use clap::ValueEnum;
use millbeck_sql::syntax::{self, Lexeme};

use crate::arguments::Format;

pub(super) const HELP: &str = "\
A statement ends with a semicolon, and may take several lines. Tab completes names.
Ctrl-C stops a query or clears the line, and Ctrl-D leaves.

help                         Show this
exit                         Leave
clear                        Clear the screen
history                      List what has been entered
version                      Show the versions
run script FILE              Run a file's statements
output [TABULAR|JSON|CSV]    Show or choose how results are printed
spool FILE|OFF               Copy the session to a file
set cli WRAP ON|OFF          Wrap long values, or cut them
set cli COLUMN-WIDTH N       Give every column this width; 0 shares the terminal's
server [URL]                 Show the server, or go over to another
request-pipelining [ON|OFF]  With ON, the server does not wait for earlier statements";

const WIDEST_COLUMN: usize = 10_000;

#[derive(Debug, PartialEq)]
pub(super) enum Command {
    Help,
    Exit,
    Clear,
    History,
    Version,
    RunScript(PathBuf),
    Output(Option<Format>),
    Spool(Option<PathBuf>),
    Wrap(bool),
    ColumnWidth(usize),
    Server(Option<String>),
    Pipelining(Option<bool>),
}

impl Command {
    /// `None` if the line is not meant as a command. An error is the form that it should have.
    pub(super) fn parse(line: &str) -> Option<Result<Self, &'static str>> {
        let (verb, rest) = first_word(line.trim().trim_end_matches(';'));
        let (noun, last) = first_word(rest);
        let bare = |command| rest.is_empty().then_some(command).ok_or("nothing after it");
        Some(match (verb.as_str(), noun.as_str()) {
            ("help", _) => Ok(Self::Help),
            ("exit" | "quit", _) => bare(Self::Exit),
            ("clear", _) => bare(Self::Clear),
            ("history", _) => bare(Self::History),
            ("version", _) => bare(Self::Version),
            ("run", "script") => (path(last).map(Self::RunScript)).ok_or("run script FILE"),
            ("output", "") => Ok(Self::Output(None)),
            ("output", _) => Format::from_str(rest, true)
                .map(|format| Self::Output(Some(format)))
                .map_err(|_| "output TABULAR, JSON or CSV"),
            ("spool", "off") if last.is_empty() => Ok(Self::Spool(None)),
            ("spool", _) => (path(rest).map(Some).map(Self::Spool)).ok_or("spool FILE or OFF"),
            ("set", "cli") => Self::setting(last).ok_or("set cli WRAP ON|OFF, or COLUMN-WIDTH N"),
            ("server", "") => Ok(Self::Server(None)),
            ("server", _) => Ok(Self::Server(Some(rest.to_owned()))),
            ("request-pipelining", "") => Ok(Self::Pipelining(None)),
            ("request-pipelining", _) => {
                (switch(rest).map(Some).map(Self::Pipelining)).ok_or("request-pipelining ON or OFF")
            }
            _ => return None,
        })
    }

    fn setting(text: &str) -> Option<Self> {
        let (name, value) = first_word(text);
        match name.as_str() {
            "wrap" => switch(value).map(Self::Wrap),
            "column-width" => (value.parse().ok())
                .filter(|width| *width <= WIDEST_COLUMN)
                .map(Self::ColumnWidth),
            _ => None,
        }
    }
}

/// In lower case, and then the rest.
fn first_word(text: &str) -> (String, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word.to_lowercase(), rest.trim())
}

fn switch(text: &str) -> Option<bool> {
    match text.to_lowercase().as_str() {
        "on" => Some(true),
        "off" => Some(false),
        _ => None,
    }
}

fn path(text: &str) -> Option<PathBuf> {
    let quoted = text.strip_prefix('\'').and_then(|it| it.strip_suffix('\''));
    let path = quoted.map_or(text.to_owned(), |quoted| quoted.replace("''", "'"));
    (!path.is_empty()).then(|| path.into())
}

/// Gathers lines into entries: a command is one line, and SQL goes on until a line ends with `;`.
#[derive(Default)]
pub(super) struct Gatherer {
    pending: String,
}

impl Gatherer {
    /// The entry that this line completes.
    pub(super) fn add(&mut self, line: &str) -> Option<String> {
        let is_first = self.pending.is_empty();
        if is_first && Command::parse(line).is_some() {
            return Some(line.trim().to_owned());
        }
        self.pending.extend([line, "\n"]);
        // No other line can end an entry, and a long statement must not be lexed for each.
        if !(is_first || line.contains(';') || line.contains("*/")) {
            return None;
        }
        match syntax::lexemes(&self.pending).last() {
            Some((Lexeme::Terminator, _)) => self.rest(),
            Some(_) => None,
            None => {
                self.pending.clear();
                None
            }
        }
    }

    /// What no `;` has ended.
    pub(super) fn rest(&mut self) -> Option<String> {
        let pending = std::mem::take(&mut self.pending);
        (!pending.is_empty()).then(|| pending.trim_end().to_owned())
    }
}

/// The entries of a text, and the rest of it.
pub(super) fn gather(text: &str) -> (Vec<String>, Option<String>) {
    let mut gatherer = Gatherer::default();
    let entries = text.lines().filter_map(|line| gatherer.add(line)).collect();
    (entries, gatherer.rest())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_semicolon_outside_quotes_and_comments_ends_sql() {
        let text = "-- a note;\nhelp\nSELECT 'a;\nexit\n', -- b;\n1; -- c\n/* d;\n*/\nexit\nSHOW";
        let (entries, rest) = gather(text);
        assert_eq!(
            entries,
            ["help", "SELECT 'a;\nexit\n', -- b;\n1; -- c", "exit"]
        );
        assert_eq!(rest.as_deref(), Some("SHOW"));
    }

    #[test]
    fn commands_are_read_in_any_case() {
        for (line, command) in [
            (
                "RUN SCRIPT 'It''s.sql';",
                Command::RunScript("It's.sql".into()),
            ),
            ("Output Tabular", Command::Output(Some(Format::Table))),
            ("spool OFF", Command::Spool(None)),
            ("SET CLI COLUMN-WIDTH 8", Command::ColumnWidth(8)),
            ("request-pipelining on;", Command::Pipelining(Some(true))),
        ] {
            assert_eq!(Command::parse(line), Some(Ok(command)));
        }
        assert_eq!(Command::parse("SET 'cli' = 'wrap';"), None);
        assert!(Command::parse("set cli wrap maybe").unwrap().is_err());
    }
}
