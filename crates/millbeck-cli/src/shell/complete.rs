//! What the word before the cursor could become.

use std::collections::{BTreeMap, BTreeSet};

use millbeck_sql::syntax::{self, Lexeme, quote_name};

const BEFORE_SOURCE: [&str; 8] = [
    "FROM", "JOIN", "INTO", "COPY", "DESCRIBE", "STREAM", "TABLE", "EXISTS",
];
const OPENING_WORDS: &str = "ALTER ASSERT CLEAR COPY CREATE DEFINE DESCRIBE DROP EXIT EXPLAIN HELP \
    HISTORY INSERT LIST OUTPUT PAUSE PRINT RESUME RUN SELECT SERVER SET SHOW SPOOL TERMINATE \
    UNDEFINE UNSET VERSION";

/// What a catalogue has to offer.
#[derive(Default)]
pub(crate) struct Names {
    /// Each stream and table, with its columns.
    pub sources: BTreeMap<String, Vec<String>>,
    pub functions: Vec<String>,
}

/// Where the word starts, and what could take its place. A word in lower case stays so.
pub(super) fn complete(line: &str, cursor: usize, names: &Names) -> (usize, Vec<String>) {
    let mut before = syntax::lexemes(&line[..cursor]);
    let start = match before.last().copied() {
        Some((Lexeme::Word, span)) if span.end == cursor => span.start,
        Some((Lexeme::Invalid, span)) if line[span.start..].starts_with('`') => span.start,
        Some((Lexeme::Invalid, _)) => return (cursor, Vec::new()),
        _ => cursor,
    };
    before.retain(|(_, span)| span.start < start);
    let previous = before.last().map(|(_, span)| &line[span.start..span.end]);
    let previous = previous.unwrap_or(";").to_uppercase();
    let choices: Vec<String> = match previous.as_str() {
        ";" => OPENING_WORDS.split(' ').map(str::to_owned).collect(),
        "." => columns(line, names),
        word if BEFORE_SOURCE.contains(&word) => {
            names.sources.keys().map(|name| quote_name(name)).collect()
        }
        _ => {
            let functions = names.functions.iter().map(|name| format!("{name}("));
            let keywords = syntax::keywords().into_iter().map(str::to_owned);
            let columns = columns(line, names).into_iter();
            columns.chain(functions).chain(keywords).collect()
        }
    };
    let typed = &line[start..cursor];
    let is_lower = typed.contains(char::is_lowercase) && !typed.contains(char::is_uppercase);
    let plain = |name: &str| name.trim_start_matches('`').to_uppercase();
    let fitting = choices.into_iter().filter(|choice| {
        plain(choice).starts_with(&plain(typed))
            && (choice.starts_with('`') || !typed.starts_with('`'))
            // The editor would send such a name to the terminal as it is.
            && crate::table::escape(choice) == choice.as_str()
    });
    let cased = fitting.map(|choice| match is_lower && !choice.starts_with('`') {
        true => choice.to_lowercase(),
        false => choice,
    });
    (start, cased.collect::<BTreeSet<_>>().into_iter().collect())
}

/// Those of the sources that the line names, or of all if it names none yet.
fn columns(line: &str, names: &Names) -> Vec<String> {
    let named = syntax::lexemes(line)
        .into_iter()
        .filter_map(|(lexeme, span)| {
            let text = &line[span.start..span.end];
            match lexeme {
                Lexeme::Word => names.sources.get(&text.to_uppercase()),
                Lexeme::QuotedName => names.sources.get(&text[1..text.len() - 1]),
                _ => None,
            }
        });
    let mut lists: Vec<&Vec<String>> = named.collect();
    if lists.is_empty() {
        lists.extend(names.sources.values());
    }
    let columns = lists.into_iter().flatten();
    columns.map(|name| quote_name(name)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offers_what_can_stand_at_the_cursor() {
        let source = |name: &str, columns: [&str; 2]| (name.into(), columns.map(Into::into).into());
        let names = Names {
            sources: [
                source("FLIGHTS", ["ZONE", "ZIP code"]),
                source("FLEET", ["ZEAL", "Z\u{1b}[2J"]),
            ]
            .into(),
            functions: vec!["UCASE".into()],
        };
        for (line, expected) in [
            ("sel|", "select"),
            ("SELECT * FROM FL|", "FLEET FLIGHTS"),
            ("select ze| from fleet", "zeal"),
            ("select ze| from flights", ""),
            ("select f.z| from fleet f", "zeal"),
            ("SELECT `ZI|", "`ZIP code`"),
            ("SELECT UCA|", "UCASE("),
            ("SELECT * FROM fleet WHER|", "WHERE"),
            ("SELECT 'UCA|", ""),
        ] {
            let cursor = line.find('|').unwrap();
            let (_, choices) = complete(&line.replace('|', ""), cursor, &names);
            assert_eq!(choices.join(" "), expected, "{line}");
        }
    }
}
