//! The prompt: editing, colours, and the history.

use std::borrow::Cow;
use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;

use millbeck_sql::syntax::{self, Lexeme};
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::Hinter;
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Behavior, CompletionType, Config, Context, Editor, Helper};

use super::backend::Backend;
use super::complete::complete;
use super::entry::{self, Command};
use crate::{console, secrets};

pub(super) const PROMPT: &str = "millbeck> ";
const HISTORY_ENTRIES: usize = 1000;

pub(super) struct Prompt {
    editor: Editor<Assistant, FileHistory>,
    history_file: Option<PathBuf>,
}

impl Prompt {
    pub(super) fn open(backend: Rc<RefCell<Backend>>) -> rustyline::Result<Self> {
        let config = Config::builder()
            .max_history_size(HISTORY_ENTRIES)?
            .completion_type(CompletionType::List)
            // Standard output may be a file, which is for results alone.
            .behavior(Behavior::PreferTerm);
        let mut prompt = Self {
            editor: Editor::with_config(config.build())?,
            history_file: history_file(),
        };
        prompt.editor.set_helper(Some(Assistant {
            backend,
            keywords: syntax::keywords(),
            has_colour: console::has_colour(),
        }));
        prompt.with_history_file(|editor, file| match file.exists() {
            true => editor.load_history(file),
            false => Ok(file.parent().map_or(Ok(()), std::fs::create_dir_all)?),
        });
        Ok(prompt)
    }

    /// What the user enters next, or `None` after Ctrl-D.
    pub(super) fn read(&mut self) -> rustyline::Result<Option<String>> {
        let text = match self.editor.readline(PROMPT) {
            Ok(text) => text,
            Err(ReadlineError::Interrupted) => return Ok(Some(String::new())),
            Err(ReadlineError::Eof) => return Ok(None),
            Err(error) => return Err(error),
        };
        if !text.lines().any(has_credentials)
            && secrets::masked(&text) == text
            && self.editor.add_history_entry(text.trim())?
        {
            self.with_history_file(|editor, file| editor.append_history(file));
        }
        Ok(Some(text))
    }

    pub(super) fn history(&self) -> impl Iterator<Item = &String> {
        self.editor.history().iter()
    }

    /// A file that cannot be used is given up, with one warning.
    fn with_history_file(
        &mut self,
        work: impl FnOnce(&mut Editor<Assistant, FileHistory>, &PathBuf) -> rustyline::Result<()>,
    ) {
        if let Some(file) = &self.history_file
            && let Err(error) = work(&mut self.editor, file)
        {
            let file = file.display();
            console::warn(&format!("the history will not be kept in {file}: {error}"));
            self.history_file = None;
        }
    }
}

pub(super) fn has_credentials(line: &str) -> bool {
    matches!(Command::parse(line), Some(Ok(Command::Server(Some(url)))) if url.contains('@'))
}

fn history_file() -> Option<PathBuf> {
    let given = |name| std::env::var_os(name).map(PathBuf::from);
    let is_named = |path: &PathBuf| !path.as_os_str().is_empty();
    if let Some(file) = given("MILLBECK_HISTORY") {
        return Some(file).filter(is_named);
    }
    let usual = || Some(std::env::home_dir()?.join(".local/state"));
    let state = given("XDG_STATE_HOME").filter(is_named).or_else(usual)?;
    Some(state.join("millbeck/history"))
}

struct Assistant {
    backend: Rc<RefCell<Backend>>,
    /// In order.
    keywords: Vec<&'static str>,
    has_colour: bool,
}

impl Helper for Assistant {}

impl Hinter for Assistant {
    type Hint = String;
}

impl Validator for Assistant {
    fn validate(&self, context: &mut ValidationContext<'_>) -> rustyline::Result<ValidationResult> {
        Ok(match entry::gather(context.input()).1 {
            Some(_) => ValidationResult::Incomplete,
            None => ValidationResult::Valid(None),
        })
    }
}

impl Completer for Assistant {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        Ok(complete(line, cursor, &self.backend.borrow().names()))
    }
}

impl Highlighter for Assistant {
    fn highlight<'l>(&self, line: &'l str, _: usize) -> Cow<'l, str> {
        if !self.has_colour || Command::parse(line).is_some() {
            return line.into();
        }
        const COMMENT: &str = "2";
        let mut shown = String::new();
        let mut paint = |text: &str, style: &str| match style.is_empty() || text.trim().is_empty() {
            true => shown.push_str(text),
            false => shown.extend(["\x1b[", style, "m", text, "\x1b[0m"]),
        };
        let is_keyword = |word: &str| {
            let word = word.to_uppercase();
            self.keywords
                .binary_search_by(|it| (*it).cmp(word.as_str()))
                .is_ok()
        };
        let mut end = 0;
        for (lexeme, span) in syntax::lexemes(line) {
            let text = &line[span.start..span.end];
            let style = match lexeme {
                Lexeme::Word if is_keyword(text) => "1;34",
                Lexeme::String | Lexeme::Invalid if text.starts_with('\'') => "32",
                Lexeme::Invalid if text.starts_with("/*") => COMMENT,
                Lexeme::Number => "35",
                Lexeme::Variable => "33",
                _ => "",
            };
            paint(&line[end..span.start], COMMENT);
            paint(text, style);
            end = span.end;
        }
        paint(&line[end..], COMMENT);
        shown.into()
    }

    fn highlight_char(&self, _: &str, _: usize, kind: CmdKind) -> bool {
        self.has_colour && !matches!(kind, CmdKind::MoveCursor)
    }
}
