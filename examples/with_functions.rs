//! The whole `millbeck` command, with one more function.

use std::process::ExitCode;

use millbeck_cli::functions::{Function, Overload, RegisterError, Registry};

fn initials(name: &str) -> String {
    let words = name.split_whitespace();
    words.filter_map(|word| word.chars().next()).collect()
}

fn functions() -> Result<Registry, RegisterError> {
    let mut functions = Registry::builtin();
    let description = "The first letter of each word.";
    functions.register(Function::new(
        "INITIALS",
        description,
        [Overload::of(initials)],
    ))?;
    Ok(functions)
}

fn main() -> Result<ExitCode, RegisterError> {
    Ok(millbeck_cli::main(functions()?))
}

#[test]
fn the_command_calls_the_function() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("initials.csv");
    let sql = format!(
        "CREATE STREAM fells (name STRING);
         CREATE STREAM shortened AS SELECT INITIALS(name) AS short FROM fells;
         INSERT INTO fells VALUES ('Great Gable'), ('High Street');
         COPY shortened TO '{}';",
        path.display()
    );
    let status = millbeck_cli::main_with(functions()?, ["millbeck", "run", "-e", &sql]);
    assert_eq!(status, ExitCode::SUCCESS);
    assert_eq!(std::fs::read_to_string(path)?, "SHORT\nGG\nHS\n");
    Ok(())
}
