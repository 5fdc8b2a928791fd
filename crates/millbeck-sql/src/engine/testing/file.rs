//! Cuts a file into tests at its `--@` lines.

use std::ops::Range;

use super::bench::Bench;
use super::{Mode, TestFailure};
use crate::syntax::ast::Clause;
use crate::syntax::{Aliases, Reader, Span, Variables};
use crate::{EngineOptions, Script, SqlError};

const DIRECTIVE: &str = "--@";
const DIRECTIVES: [&str; 3] = ["test", "expected.error", "expected.message"];

/// A file of tests.
#[derive(Debug)]
pub struct TestFile {
    script: Script,
    /// What comes before the first test, and is run at the start of each.
    preamble: Range<usize>,
    sections: Vec<Section>,
}

#[derive(Debug)]
struct Section {
    name: String,
    text: Range<usize>,
    /// If it is to fail, what the message must contain.
    expected: Option<Clause<String>>,
}

/// One test of a file.
#[derive(Debug, Clone, Copy)]
pub struct Test<'a> {
    file: &'a TestFile,
    section: &'a Section,
}

impl TestFile {
    /// Finds the tests. A file with no `--@test:` line has none, and may be one that others include.
    pub fn new(script: Script) -> Result<Self, SqlError> {
        let (mut sections, mut start) = (Vec::<Section>::new(), 0);
        let length = script.text.len();
        for line in script.text.split_inclusive('\n') {
            let span = Span {
                start: start + line.len() - line.trim_start().len(),
                end: start + line.trim_end().len(),
            };
            start += line.len();
            let Some(directive) = line.trim().strip_prefix(DIRECTIVE) else {
                continue;
            };
            let (name, value) = directive.split_once(':').unwrap_or((directive, ""));
            let value = value.trim().to_owned();
            match (name.trim().to_lowercase().as_str(), sections.last_mut()) {
                ("test", last) => {
                    last.into_iter().for_each(|last| last.text.end = span.start);
                    sections.push(Section {
                        name: value,
                        text: span.start..length,
                        expected: None,
                    });
                }
                ("expected.message", Some(last)) => last.expected = Some(Clause { value, span }),
                // Its value names a Java class.
                ("expected.error", Some(last)) => {
                    let value = String::new();
                    last.expected.get_or_insert(Clause { value, span });
                }
                (name, _) => return Err(misplaced(name, span)),
            }
        }
        Ok(Self {
            preamble: 0..sections.first().map_or(length, |first| first.text.start),
            script,
            sections,
        })
    }

    /// In the order of the file.
    pub fn tests(&self) -> impl ExactSizeIterator<Item = Test<'_>> {
        let sections = self.sections.iter();
        sections.map(|section| Test {
            file: self,
            section,
        })
    }
}

fn misplaced(name: &str, span: Span) -> SqlError {
    if DIRECTIVES.contains(&name) {
        return SqlError::mistake(
            format!("{DIRECTIVE}{name} comes after a {DIRECTIVE}test line"),
            span,
        );
    }
    SqlError::mistake(format!("there is no directive {name}"), span)
        .suggest(name, DIRECTIVES)
        .with_help(format!("the directives are {}", DIRECTIVES.join(", ")))
}

impl<'a> Test<'a> {
    /// What follows `--@test:`.
    pub fn name(self) -> &'a str {
        &self.section.name
    }

    /// Runs it in memory, with a fresh catalogue, one partition to a topic, and every update emitted.
    /// Of `options` it takes the functions, variables and settings.
    pub fn run(self, options: &EngineOptions, mode: Mode) -> Result<(), TestFailure> {
        let (script, Section { text, expected, .. }) = (&self.file.script, self.section);
        let fail = |error: SqlError| TestFailure::new(error, script);
        let mut reader = Reader::new(&script.text, text.clone());
        if reader
            .next(&mut Variables::default(), &Aliases::new())
            .is_none()
        {
            let span = Span {
                start: text.start,
                end: text.start + DIRECTIVE.len(),
            };
            return Err(fail(SqlError::mistake("this test has no statements", span)));
        }
        let mut bench = Bench::new(options, mode).map_err(fail)?;
        bench.run(script, self.file.preamble.clone())?;
        match (bench.run(script, text.clone()), expected) {
            (outcome, None) => outcome,
            (Ok(()), Some(expected)) => {
                Err(fail(SqlError::mistake("nothing failed", expected.span)))
            }
            (Err(failure), Some(expected)) if failure.to_string().contains(&expected.value) => {
                Ok(())
            }
            (Err(mut failure), Some(expected)) => {
                let message = format!("the error was expected to contain: {}", expected.value);
                failure.errors.push(SqlError::runtime(message));
                Err(failure)
            }
        }
    }
}
