//! Lays a statement out for reading.

use super::lexer::{self, TokenKind};

/// The words that begin a line, unless they follow one of [`LEADING`].
const CLAUSES: [&str; 16] = [
    "SELECT",
    "FROM",
    "JOIN",
    "INNER",
    "LEFT",
    "RIGHT",
    "FULL",
    "WINDOW",
    "WHERE",
    "GROUP",
    "PARTITION",
    "HAVING",
    "ORDER",
    "EMIT",
    "UNION",
    "WITH",
];
const LEADING: [&str; 6] = ["INNER", "LEFT", "RIGHT", "FULL", "OUTER", "DISTINCT"];

/// The same text, with each clause on a line of its own.
pub fn in_lines(sql: &str) -> String {
    let (mut laid_out, mut copied, mut depth, mut is_led) = (String::new(), 0, 0_i32, true);
    for token in lexer::tokens_from(sql, 0) {
        let is_among = |words: &[&str]| matches!(&token.kind, TokenKind::Word(word) if words.contains(&word.as_str()));
        if depth == 0 && !is_led && is_among(&CLAUSES) {
            laid_out.extend([sql[copied..token.span.start].trim_end(), "\n  "]);
            copied = token.span.start;
        }
        is_led = is_among(&LEADING);
        depth += i32::from(token.kind == TokenKind::Symbol("("))
            - i32::from(token.kind == TokenKind::Symbol(")"));
    }
    laid_out + &sql[copied..]
}

#[cfg(test)]
mod tests {
    #[test]
    fn breaks_before_clauses_only() {
        assert_eq!(
            super::in_lines(
                "SELECT ' FROM ' FROM A LEFT JOIN B ON A.K = B.K WHERE X IS DISTINCT FROM Y"
            ),
            "SELECT ' FROM '\n  FROM A\n  LEFT JOIN B ON A.K = B.K\n  WHERE X IS DISTINCT FROM Y"
        );
    }
}
