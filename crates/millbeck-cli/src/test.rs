//! `millbeck test`.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use millbeck_sql::functions::Registry;
use millbeck_sql::testing::{Mode, RecordTest, TestFailure, TestFile};
use millbeck_sql::{EngineOptions, Script, SqlError};

use crate::arguments::pair;
use crate::console;
use crate::table::escape;

const BAD_USAGE: u8 = 2;

#[derive(clap::Args)]
pub(crate) struct TestArguments {
    /// Files of tests, or folders to search for .sql files
    #[arg(value_name = "PATH", required_unless_present = "sql_file")]
    paths: Vec<PathBuf>,
    /// Statements to test with records in JSON, as ksql-test-runner does
    #[arg(short, long, value_name = "FILE", requires = "output_file")]
    sql_file: Option<PathBuf>,
    /// The records to send to those statements
    #[arg(short, long, value_name = "FILE", requires = "sql_file")]
    input_file: Option<PathBuf>,
    /// The records that they must write
    #[arg(short, long, value_name = "FILE", requires = "sql_file")]
    output_file: Option<PathBuf>,
    /// Run only the tests whose names contain this
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Run each test a second time, with a crash and a recovery after each row
    #[arg(long)]
    crash: bool,
    /// Give the variable ${NAME} a value
    #[arg(short, long, value_name = "NAME=VALUE", value_parser = pair)]
    define: Vec<(String, String)>,
    /// Give a setting a value, as SET does
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    set: Vec<(String, String)>,
}

struct Tester<'a> {
    arguments: &'a TestArguments,
    options: EngineOptions,
    has_colour: bool,
    passed: usize,
    failed: usize,
}

pub(crate) fn run(arguments: &TestArguments, functions: Registry) -> ExitCode {
    test_all(arguments, functions).unwrap_or_else(|error| {
        console::say(error.render("", None, console::has_colour()));
        BAD_USAGE.into()
    })
}

fn test_all(arguments: &TestArguments, functions: Registry) -> Result<ExitCode, SqlError> {
    let mut tester = Tester {
        arguments,
        options: crate::run::session_options(functions, &arguments.define, &arguments.set)?,
        has_colour: console::has_colour() && io::stdout().is_terminal(),
        passed: 0,
        failed: 0,
    };
    let mut files = Vec::new();
    for path in &arguments.paths {
        find_files(path, &mut files).map_err(|error| unreadable(path, &error))?;
    }
    files.iter().try_for_each(|path| tester.test_file(path))?;
    if let (Some(statements), Some(outputs)) = (&arguments.sql_file, &arguments.output_file) {
        tester.test_records(statements, arguments.input_file.as_deref(), outputs)?;
    }
    let Tester { passed, failed, .. } = tester;
    if passed + failed == 0 {
        let help = match arguments.filter {
            Some(_) => "no test's name contains the filter",
            None => "a test begins with a line such as: --@test: its name",
        };
        return Err(SqlError::runtime("found no tests").with_help(help));
    }
    print(&format!("{passed} passed, {failed} failed"))?;
    Ok(ExitCode::from(u8::from(failed > 0)))
}

impl Tester<'_> {
    fn test_file(&mut self, path: &Path) -> Result<(), SqlError> {
        let script = read(path)?;
        let shown = escape(&path.to_string_lossy()).into_owned();
        let file = match TestFile::new(script.clone()) {
            Ok(file) => file,
            Err(error) => {
                return self.fail(
                    &shown,
                    &error.render(script.text(), Some(&shown), self.has_colour),
                );
            }
        };
        let filter = self.arguments.filter.as_deref().unwrap_or_default();
        for test in file.tests().filter(|test| test.name().contains(filter)) {
            let name = format!("{shown}: {}", escape(test.name()));
            self.judge(&name, |options, mode| test.run(options, mode))?;
        }
        Ok(())
    }

    fn test_records(
        &mut self,
        statements: &Path,
        inputs: Option<&Path>,
        outputs: &Path,
    ) -> Result<(), SqlError> {
        let (script, inputs, outputs) = (
            read(statements)?,
            inputs.map(read).transpose()?,
            read(outputs)?,
        );
        let test = RecordTest {
            statements: &script,
            inputs: inputs.as_ref().map(Script::text),
            outputs: outputs.text(),
        };
        self.judge(&escape(&statements.to_string_lossy()), |options, mode| {
            test.run(options, mode)
        })
    }

    fn judge(
        &mut self,
        name: &str,
        run: impl Fn(&EngineOptions, Mode) -> Result<(), TestFailure>,
    ) -> Result<(), SqlError> {
        if let Err(failure) = run(&self.options, Mode::Straight) {
            self.fail(name, &failure.render(self.has_colour))
        } else if self.arguments.crash
            && let Err(failure) = run(&self.options, Mode::Crashing)
        {
            self.fail(
                &format!("{name}, with crashes"),
                &failure.render(self.has_colour),
            )
        } else {
            self.passed += 1;
            print(&format!("ok      {name}"))
        }
    }

    fn fail(&mut self, name: &str, reason: &str) -> Result<(), SqlError> {
        self.failed += 1;
        print(&format!("FAILED  {name}\n{reason}\n"))
    }
}

fn print(line: &str) -> Result<(), SqlError> {
    match writeln!(io::stdout(), "{line}") {
        // The exit code still tells the outcome.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written
            .map_err(|error| SqlError::runtime(format_args!("cannot write the results: {error}"))),
    }
}

fn read(path: &Path) -> Result<Script, SqlError> {
    Script::read(path).map_err(|error| unreadable(path, &error))
}

fn unreadable(path: &Path, error: &io::Error) -> SqlError {
    SqlError::runtime(format_args!("cannot read {}: {error}", path.display()))
}

/// Adds a file, or a folder's `.sql` files in order. Links to folders are not followed.
fn find_files(path: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    if !path.metadata()?.is_dir() {
        files.push(path.to_owned());
        return Ok(());
    }
    let mut entries = path.read_dir()?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(std::fs::DirEntry::file_name);
    for entry in entries {
        let path = entry.path();
        if entry.file_type()?.is_dir() {
            find_files(&path, files)?;
        } else if path
            .extension()
            .is_some_and(|it| it.eq_ignore_ascii_case("sql"))
        {
            files.push(path);
        }
    }
    Ok(())
}
