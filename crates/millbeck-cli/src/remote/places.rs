//! From a server's "line L:C: message" to errors that point into the script.

use millbeck_sql::SqlError;
use millbeck_sql::syntax::{self, Span};

use super::connection::Refusal;
use crate::table::escape;

/// The errors in a refusal of the text at `sent`.
pub(super) fn in_script(refusal: &Refusal, script: &str, sent: Span) -> Vec<SqlError> {
    let text = &script[sent.start..sent.end];
    let in_whole = |span: Span| Span {
        start: sent.start + span.start,
        end: sent.start + span.end,
    };
    let mut errors: Vec<SqlError> = Vec::new();
    for line in refusal.message.lines() {
        if let Some((span, message)) = placed(line, text) {
            errors.push(SqlError::mistake(escape(message), in_whole(span)));
        } else if let Some(last) = errors.pop() {
            let help = last.help().map(|help| format!("{help}\n"));
            errors.push(last.with_help(help.unwrap_or_default() + &escape(line)));
        } else {
            errors.push(SqlError::runtime(escape(line)));
        }
    }
    if errors.is_empty() {
        errors.push(SqlError::runtime("the server refused, and gave no reason"));
    }
    let quoted = refusal.statement_text.as_deref().unwrap_or_default();
    let statements = syntax::statement_spans(text);
    let at_fault = statements.iter().find(|span| {
        statements.len() == 1 || quoted.strip_suffix(';') == Some(&text[span.start..span.end])
    });
    let place = |error: SqlError| match at_fault {
        Some(span) => error.or_at(in_whole(*span)),
        None => error,
    };
    errors.into_iter().map(place).collect()
}

/// A refusal of something that was sent on behalf of the text at `span`.
pub(super) fn at(refusal: &Refusal, span: Span) -> SqlError {
    let lines = refusal.message.lines();
    let lines = lines.map(|line| escape(split(line).map_or(line, |(.., message)| message)));
    SqlError::runtime(lines.collect::<Vec<_>>().join("; ")).or_at(span)
}

fn split(line: &str) -> Option<(usize, usize, &str)> {
    let (place, message) = line.strip_prefix("line ")?.split_once(": ")?;
    let (line, column) = place.split_once(':')?;
    Some((line.parse().ok()?, column.parse().ok()?, message))
}

/// The token that a line of a message points at, and what it says of it. Columns count characters.
fn placed<'a>(line: &'a str, text: &str) -> Option<(Span, &'a str)> {
    let (line, column, message) = split(line)?;
    let earlier = text.split_inclusive('\n').take(line.checked_sub(1)?);
    let line_start: usize = earlier.map(str::len).sum();
    let within = text[line_start..]
        .char_indices()
        .nth(column.checked_sub(1)?);
    let start = within.map_or(text.len(), |(offset, _)| line_start + offset);
    let mut spans = syntax::lexemes(text).into_iter().map(|(_, span)| span);
    let token = spans.find(|span| (span.start..span.end).contains(&start));
    let end = token.map_or(start, |span| span.end);
    Some((Span { start, end }, message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_counts_characters_from_the_start_of_what_was_sent() {
        let script = "SET 'a'='b'; SELECT\n 'é', oops FROM t";
        let sent = Span {
            start: 13,
            end: script.len(),
        };
        for (message, marked) in [
            ("line 2:7: no such column", "oops"),
            ("line 1:1: no", "SELECT"),
            ("line 99:99: beyond the end", ""),
            ("line 0:0: nowhere", &script[13..]),
            ("no place", &script[13..]),
        ] {
            let errors = in_script(&message.to_owned().into(), script, sent);
            let span = errors[0].span().unwrap();
            assert_eq!(&script[span.start..span.end], marked, "{message}");
        }
    }
}
