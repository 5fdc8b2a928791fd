//! Running the scripts, and other people's clients.

use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

pub(crate) fn script(name: &str) -> Command {
    let scripts = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tools/kafka");
    Command::new(scripts.join(name))
}

/// A JVM with Kafka's broker, tools, clients and Streams on its class path. Add a main class, such
/// as `org.apache.kafka.tools.TopicCommand`, or the path of a `.java` file, and then its arguments.
pub fn java() -> Command {
    let classpath = run(&mut script("classpath"), "");
    let mut command = Command::new("java");
    command
        .args(["-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"])
        .arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn")
        .args(["-cp", classpath.trim()]);
    command
}

/// Runs a command, which must succeed, on `input`. Returns what it printed.
#[track_caller]
pub fn run(command: &mut Command, input: &str) -> String {
    // A file, since a pipe would fill up while nobody reads the output.
    let mut file = tempfile::tempfile().expect("a temporary file");
    file.write_all(input.as_bytes())
        .and_then(|()| file.rewind())
        .expect("room for the input");
    let output = match command.stdin(file).output() {
        Ok(output) => output,
        Err(error) => panic!("cannot run {command:?}: {error}"),
    };
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(
        output.status.success(),
        "{command:?} failed:\n{printed}{}",
        String::from_utf8_lossy(&output.stderr)
    );
    printed
}
