//! Reserved words, and how names are written.

use super::lexer::{self, TokenKind};

/// The words that cannot be bare names, in order.
const RESERVED: &[&str] = &[
    "ADVANCE",
    "ALL",
    "AND",
    "AS",
    "AT",
    "BEGINNING",
    "BETWEEN",
    "BY",
    "CASE",
    "CAST",
    "CATALOG",
    "CONNECTOR",
    "CONNECTORS",
    "CREATE",
    "DAYS",
    "DECIMAL",
    "DELETE",
    "DESCRIBE",
    "DISTINCT",
    "DROP",
    "ELSE",
    "END",
    "EXISTS",
    "EXPORT",
    "EXTENDED",
    "FALSE",
    "FROM",
    "FULL",
    "GROUP",
    "HAVING",
    "HOPPING",
    "HOURS",
    "IN",
    "INNER",
    "INSERT",
    "INTO",
    "IS",
    "JOIN",
    "LEFT",
    "LIKE",
    "LIMIT",
    "LIST",
    "LOAD",
    "MATERIALIZED",
    "MILLISECOND",
    "MILLISECONDS",
    "MINUTES",
    "MONTHS",
    "NAMESPACE",
    "NOT",
    "NULL",
    "ON",
    "OR",
    "OUTER",
    "PAUSE",
    "PRINT",
    "PROPERTIES",
    "QUERIES",
    "QUERY",
    "RENAME",
    "RESUME",
    "RETENTION",
    "RIGHT",
    "RUN",
    "SAMPLE",
    "SCRIPT",
    "SECONDS",
    "SELECT",
    "SIZE",
    "STREAM",
    "STREAMS",
    "TABLE",
    "TERMINATE",
    "THEN",
    "TO",
    "TOPIC",
    "TOPICS",
    "TRUE",
    "TUMBLING",
    "UNSET",
    "VALUES",
    "VIEW",
    "WHEN",
    "WHERE",
    "WINDOW",
    "WITH",
    "WITHIN",
    "YEARS",
];

/// Words that have a meaning in some place, and may still be names.
const UNRESERVED: &str = "ADD ALTER ARRAY ASC ASSERT BIGINT BOOLEAN BYTES CHANGES COLUMN COPY CURRENT DATE DAY DEFINE DESC \
    DOUBLE EMIT ESCAPE EXPLAIN FILTER FINAL FUNCTION FUNCTIONS GRACE HEADER HEADERS HOUR IF INT INTEGER \
    INTERVAL KEY MAP MILLISECOND MINUTE NULLS ORDER OVER PARTITION PERIOD PRECEDING PRIMARY QUALIFY \
    REPLACE ROW ROWS SECOND SESSION SET SHOW SINK SOURCE STRING STRUCT SYSTEM_TIME TABLES TIME TIMESTAMP \
    TYPE TYPES UNBOUNDED UNDEFINE UNION UNSET VARCHAR VARIABLES";

/// Every keyword and name of a type, in order, for editors to colour and complete.
pub fn keywords() -> Vec<&'static str> {
    let all = RESERVED
        .iter()
        .copied()
        .chain(UNRESERVED.split_whitespace());
    all.collect::<std::collections::BTreeSet<_>>()
        .into_iter()
        .collect()
}

/// Whether an upper-case word is reserved.
pub(super) fn is_reserved(word: &str) -> bool {
    RESERVED.binary_search(&word).is_ok()
}

/// The name that `text` means when it is read as one identifier, bare or quoted.
pub(crate) fn fold_name(text: &str) -> Option<String> {
    match lexer::tokens(text).as_slice() {
        [only] => match &only.kind {
            TokenKind::Word(name) | TokenKind::Quoted(name) => Some(name.clone()),
            _ => None,
        },
        _ => None,
    }
}

/// A name as it must be written: bare if it can be, and otherwise in backticks.
pub fn quote_name(name: &str) -> String {
    if !is_reserved(name) && fold_name(name).is_some_and(|folded| folded == name) {
        name.to_owned()
    } else {
        format!("`{}`", name.replace('`', "``"))
    }
}
