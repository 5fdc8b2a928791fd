//! Keeps the passwords in SQL out of errors, the history and the spool.

use millbeck_sql::syntax;

/// The same text with stars for its secrets. Every byte keeps its place, so spans still hold.
pub(crate) fn masked(sql: &str) -> String {
    let mut shown = sql.to_owned();
    for span in syntax::statement_spans(sql) {
        let statement = &sql[span.start..span.end];
        for place in millbeck_server::secret_places(statement) {
            let star = |byte| if byte == b'\n' { '\n' } else { '*' };
            let stars: String = statement[place.clone()].bytes().map(star).collect();
            shown.replace_range(span.start + place.start..span.start + place.end, &stars);
        }
    }
    shown
}
