//! ksqlDB's query validation tests, on the engine that `millbeck run` uses.
//!
//! A case's statements go to an engine on the in-memory log. Each persistent query then runs by
//! itself on a test driver, one record at a time, which is how ksqlDB's own runner orders things.

mod case;
mod codecs;
mod compare;
mod functions;
mod json;
mod judge;
mod lifted;
mod post;
mod records;
mod rest;
mod schemas;
mod set_up;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use case::Case;
use judge::Verdict;
use millbeck_sql::EngineOptions;

use crate::suite::{self, Result};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A directory of `.json` files of cases, or one such file.
    path: PathBuf,
    /// Runs only the files of these names, without `.json`. A name may end in `*`.
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    file: Vec<String>,
    /// Runs only the cases whose id contains this.
    #[arg(long, value_name = "TEXT")]
    case: Option<String>,
    /// Prints each refusal beside the message that its case expects.
    #[arg(long)]
    show_errors: bool,
    /// Prints the statements of each case that fails.
    #[arg(long, short)]
    verbose: bool,
}

/// What the cases are run on.
#[derive(Clone, Copy)]
pub(crate) enum Door {
    Engine,
    Server,
}

#[derive(Default)]
struct Tally {
    passed: usize,
    failed: usize,
    excluded: usize,
    lifted: usize,
}

pub(crate) fn run(arguments: &Arguments, door: Door) -> Result<ExitCode> {
    let mut options = EngineOptions::default();
    options.functions = functions::registry()?;
    let judge = |case: &Case| match door {
        Door::Engine => judge::judge(case, &options),
        Door::Server => rest::judge(case, &options),
    };
    let (mut out, mut tallies) = (io::stdout(), Vec::new());
    for path in suite::files(&arguments.path)? {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        if arguments.wants_file(&name) {
            let tally = run_file(&path, &name, arguments, &judge, &mut out)?;
            tallies.push((name.into_owned(), tally));
        }
    }
    for (name, Tally { passed, failed, .. }) in &tallies {
        if *failed > 0 {
            writeln!(out, "{name:>32}: {failed:>3} of {} fail", passed + failed)?;
        }
    }
    let total = |count: fn(&Tally) -> usize| -> usize {
        tallies.iter().map(|(_, tally)| count(tally)).sum()
    };
    let (passed, failed) = (total(|tally| tally.passed), total(|tally| tally.failed));
    let (excluded, lifted) = (total(|tally| tally.excluded), total(|tally| tally.lifted));
    if passed + failed + excluded + lifted == 0 {
        return Err("no case matches".into());
    }
    writeln!(out, "{excluded} excluded, {lifted} lifted")?;
    writeln!(out, "{passed} passed, {failed} failed")?;
    Ok(ExitCode::from(u8::from(failed > 0)))
}

impl Arguments {
    fn wants_file(&self, name: &str) -> bool {
        let matches = |wanted: &String| match wanted.strip_suffix('*') {
            Some(prefix) => name.starts_with(prefix),
            None => name == wanted,
        };
        self.file.is_empty() || self.file.iter().any(matches)
    }
}

fn run_file(
    path: &Path,
    name: &str,
    arguments: &Arguments,
    judge: &dyn Fn(&Case) -> Result<Verdict>,
    out: &mut impl Write,
) -> Result<Tally> {
    let mut tally = Tally::default();
    let read = || Case::read_all(name, &std::fs::read_to_string(path)?);
    let cases = match read() {
        Ok(cases) => cases,
        Err(cause) => {
            writeln!(out, "FAILED {name}: cannot read the file: {cause}")?;
            tally.failed += 1;
            return Ok(tally);
        }
    };
    let wanted = arguments.case.as_deref().unwrap_or_default();
    for case in cases.iter().filter(|case| case.id.contains(wanted)) {
        match suite::contain(|| judge(case)) {
            Ok(Verdict::Passed) => tally.passed += 1,
            Ok(Verdict::Excluded) => tally.excluded += 1,
            Ok(Verdict::Refused { expected, ours }) => {
                tally.passed += 1;
                if arguments.show_errors {
                    writeln!(out, "REFUSED {}\nexpected: {expected}\n{ours}\n", case.id)?;
                }
            }
            Ok(Verdict::Lifted { test }) => {
                tally.lifted += 1;
                writeln!(out, "LIFTED {}: see {test}", case.id)?;
            }
            Err(reason) => {
                tally.failed += 1;
                writeln!(out, "FAILED {}: {reason}", case.id)?;
                if arguments.verbose {
                    writeln!(out, "    {}", case.script.replace('\n', "\n    "))?;
                }
            }
        }
    }
    Ok(tally)
}
