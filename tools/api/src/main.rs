//! Checks the listings in `api/` against rustdoc's JSON, or adds to them. `.ci/api` runs it.

mod listing;

use std::collections::BTreeSet;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fs};

use listing::Listing;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Other people's crates whose types may be in our signatures. Each ties us to its major version.
const PUBLIC_DEPENDENCIES: [&str; 5] = ["bytes", "prost", "serde", "serde_core", "uuid"];

fn main() -> Result<ExitCode> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [mode, json_directory, crates @ ..] = &arguments[..] else {
        return Err("usage: millbeck-api check|refresh JSON_DIRECTORY CRATE...".into());
    };
    let read = |name: &String| {
        let file = format!("{}.json", name.replace('-', "_"));
        Listing::read(&Path::new(json_directory).join(file))
    };
    let listings = crates.iter().map(read).collect::<Result<Vec<_>>>()?;
    let mut problems = leaks(&listings);
    for (name, listing) in crates.iter().zip(&listings) {
        problems.extend(compare(name, listing, mode == "refresh")?);
    }
    for problem in &problems {
        eprintln!("error: {problem}");
    }
    Ok(ExitCode::from(u8::from(!problems.is_empty())))
}

/// A listed item that mentions an unlisted type would promise what no listing guards.
fn leaks(listings: &[Listing]) -> Vec<String> {
    let is_known = |path: &String| {
        let is_theirs = |name| path.starts_with(&format!("{name}::"));
        PUBLIC_DEPENDENCIES.into_iter().any(is_theirs)
            || listings.iter().any(|other| other.defined.contains(path))
    };
    let mentions = listings.iter().flat_map(|listing| &listing.mentioned);
    mentions
        .filter(|(path, _)| !is_known(path))
        .map(|(path, line)| format!("{path} is not public API, but is part of\n  {line}"))
        .collect()
}

/// What is wrong with the crate's file. A refresh only ever adds lines.
fn compare(name: &str, listing: &Listing, refresh: bool) -> Result<Option<String>> {
    let file = format!("api/{name}.txt");
    let listed = fs::read_to_string(&file).unwrap_or_default();
    let current = listing.lines.join("\n") + "\n";

    let lost = missing(&(released(&file)? + &listed), &current, '-');
    if !lost.is_empty() {
        return Ok(Some(format!(
            "{file}: these were removed or changed, which breaks the promise that programs go on \
             compiling. Keep them, and add what is new beside them.{lost}"
        )));
    }
    if refresh {
        fs::write(&file, &current)?;
    } else if listed != current {
        let added = missing(&current, &listed, '+');
        return Ok(Some(format!(
            "{file} is stale. If this is to be public for good, run `.ci/api refresh`.{added}"
        )));
    }
    Ok(None)
}

/// The file as it is in each release, and where this branch left the main one. So deleting a line
/// from it hides nothing.
fn released(file: &str) -> Result<String> {
    let git = |arguments: &[&str]| -> Result<String> {
        let output = Command::new("git").args(arguments).output()?;
        Ok(String::from_utf8(output.stdout)?)
    };
    let tags = git(&["tag", "--merged", "HEAD", "--list", "v[0-9]*"])?;
    let base = git(&["merge-base", "HEAD", "origin/main"])?;
    let show = |revision| git(&["show", &format!("{revision}:{file}")]);
    tags.lines().chain(base.lines()).map(show).collect()
}

/// The lines of `text` that `other` lacks, each on a new line behind `sign`.
fn missing(text: &str, other: &str, sign: char) -> String {
    let (lines, others): (BTreeSet<_>, BTreeSet<_>) =
        (text.lines().collect(), other.lines().collect());
    let marked = |line| format!("\n  {sign} {line}");
    lines.difference(&others).map(marked).collect()
}
