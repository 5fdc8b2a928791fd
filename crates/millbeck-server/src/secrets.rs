//! Keeps passwords and keys out of replies and logs.

use std::ops::Range;
use std::sync::LazyLock;

use regex_lite::Regex;

pub(crate) const HIDDEN: &str = "[hidden]";

/// A message is searched once for each.
const MAX_SECRETS: usize = 1000;

const TELLTALES: [&str; 8] = [
    "password",
    "secret",
    "token",
    "jaas",
    "credential",
    "user.info",
    "api.key",
    "keystore.key",
];

/// `name = 'value'`, even with a quote or the `=` missing, as in a statement that will be refused.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"([\w.\-]+)['"`]?\s*=\s*(?:'((?:[^']|'')*)'?|"([^"]*)"?|([^\s,);]+))"#)
        .expect("the pattern is valid")
});
static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\b(?:(connector)|set|define)\s").expect("the pattern is valid")
});

pub(crate) fn is_secret(setting: &str) -> bool {
    let setting = setting.to_lowercase();
    TELLTALES.iter().any(|telltale| setting.contains(telltale))
}

/// Any of a connector's settings may hold a secret, as a URL does. Its class is known not to.
pub(crate) fn is_secret_of_connector(setting: &str) -> bool {
    !["connector.class", "name"].contains(&setting)
}

/// Where the passwords and keys are in some SQL, which need not parse.
pub fn places(sql: &str) -> Vec<Range<usize>> {
    let Some(opening) = OPENING.find(sql) else {
        return Vec::new();
    };
    let connector = OPENING.captures_iter(sql).find_map(|found| found.get(1));
    let assignments = ASSIGNMENT.captures_iter(sql).filter_map(|found| {
        let (name, value) = (found.get(1)?, found.iter().skip(2).flatten().next()?);
        let is_of_connector = connector.is_some_and(|word| word.start() < name.start());
        let is_hidden =
            is_secret(name.as_str()) || (is_of_connector && is_secret_of_connector(name.as_str()));
        (is_hidden && opening.start() < name.start()).then(|| value.range())
    });
    assignments.collect()
}

pub(crate) fn hide_in_sql(sql: &str) -> String {
    let (mut shown, mut copied) = (String::new(), 0);
    for place in places(sql) {
        shown.extend([&sql[copied..place.start], HIDDEN]);
        copied = place.end;
    }
    shown + &sql[copied..]
}

/// Hides the secrets of `sql` wherever a message quotes them.
pub(crate) fn hide_quotations(message: &str, sql: &str) -> String {
    hide_values(message, places(sql).into_iter().map(|place| &sql[place]))
}

pub(crate) fn hide_values(message: &str, values: impl Iterator<Item = impl AsRef<str>>) -> String {
    // Shorter values, such as `1` or `true`, would match all over the message.
    let long = values.filter(|value| value.as_ref().len() > 4);
    let secrets: Vec<_> = long.take(MAX_SECRETS + 1).collect();
    if secrets.len() > MAX_SECRETS {
        return format!("the reason is withheld, as the request has over {MAX_SECRETS} secrets");
    }
    secrets.iter().fold(message.to_owned(), |message, value| {
        message.replace(value.as_ref(), HIDDEN)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_not_searched_for_any_number_of_secrets() {
        let hidden = |count| hide_values("not hunter2", std::iter::repeat_n("hunter2", count));
        assert_eq!(hidden(1000), "not [hidden]");
        assert!(hidden(1001).starts_with("the reason is withheld"));
    }

    #[test]
    fn mutated_statements() {
        let seed = "CREATE SINK CONNECTOR c WITH (name='n', \"url\"='é''s', pin=12); SET 'a.token'='abcde'";
        millbeck_mutation::fuzz(300, vec![seed.into()], |input| {
            let sql = String::from_utf8_lossy(input);
            hide_quotations(&sql, &sql);
            hide_in_sql(&sql).matches(HIDDEN).count() == 3
        });
    }

    #[test]
    fn hides_secrets_and_nothing_else() {
        for (sql, shown) in [
            (
                "SELECT * FROM t WHERE token = 'x'",
                "SELECT * FROM t WHERE token = 'x'",
            ),
            (
                "SET 'ssl.key.password' = 'it''s'",
                "SET 'ssl.key.password' = '[hidden]'",
            ),
            (
                "SET 'auto.offset.reset'='latest'",
                "SET 'auto.offset.reset'='latest'",
            ),
            (
                "CREATE SINK CONNECTOR c WITH (\"connector.class\"='Jdbc', 'url'='db://a:b@c', pin=1234, 'k'='cut",
                "CREATE SINK CONNECTOR c WITH (\"connector.class\"='Jdbc', 'url'='[hidden]', pin=[hidden], 'k'='[hidden]",
            ),
        ] {
            assert_eq!(hide_in_sql(sql), shown);
        }
    }
}
