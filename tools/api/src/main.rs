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
    let releases = releases()?;
    let mut problems = leaks(&listings);
    problems.extend(withdrawn(crates, &releases)?);
    for (name, listing) in crates.iter().zip(&listings) {
        problems.extend(compare(name, listing, &releases, mode == "refresh")?);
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
fn compare(
    name: &str,
    listing: &Listing,
    releases: &[String],
    refresh: bool,
) -> Result<Option<String>> {
    let file = format!("api/{name}.txt");
    let listed = fs::read_to_string(&file).unwrap_or_default();
    let current = listing.lines.join("\n") + "\n";

    let mut promised = listed.clone();
    for release in releases {
        // A crate that is newer than the release has no file there.
        promised += &git(&["show", &format!("{release}:{file}")])?.unwrap_or_default();
    }
    let lost = missing(&promised, &current, '-');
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

/// The listings, present or released, whose crate is no longer published.
fn withdrawn(crates: &[String], releases: &[String]) -> Result<Vec<String>> {
    let mut files = BTreeSet::new();
    for entry in fs::read_dir("api")? {
        files.insert(entry?.path().display().to_string());
    }
    for release in releases {
        let names = git(&["ls-tree", "--name-only", release, "api/"])??;
        files.extend(names.lines().map(str::to_owned));
    }
    files.retain(|file| !crates.iter().any(|name| *file == format!("api/{name}.txt")));
    let problem = |file| format!("{file} lists a crate that is no longer published");
    Ok(files.iter().map(problem).collect())
}

/// Each release, and where this branch left the main one. So deleting a line from a file hides nothing.
fn releases() -> Result<Vec<String>> {
    let tags = git(&["tag", "--merged", "HEAD", "--list", "v[0-9]*"])?.unwrap_or_else(|reason| {
        eprintln!("warning: no release is compared, since git says: {reason}");
        String::new()
    });
    let base = git(&["merge-base", "HEAD", "origin/main"])?.unwrap_or_default();
    Ok(tags
        .lines()
        .chain(base.lines())
        .map(str::to_owned)
        .collect())
}

/// Git's output, or else its complaint.
fn git(arguments: &[&str]) -> Result<std::result::Result<String, String>> {
    let output = Command::new("git").args(arguments).output()?;
    Ok(match output.status.success() {
        true => Ok(String::from_utf8(output.stdout)?),
        false => Err(String::from_utf8(output.stderr)?),
    })
}

/// The lines of `text` that `other` lacks, each on a new line behind `sign`.
fn missing(text: &str, other: &str, sign: char) -> String {
    let (lines, others): (BTreeSet<_>, BTreeSet<_>) =
        (text.lines().collect(), other.lines().collect());
    let marked = |line| format!("\n  {sign} {line}");
    lines.difference(&others).map(marked).collect()
}
