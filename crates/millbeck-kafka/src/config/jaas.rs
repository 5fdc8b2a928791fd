//! The value of `sasl.jaas.config`: `module flag name="value" …;`.

use std::collections::BTreeMap;

#[derive(Default)]
pub(super) struct Login {
    /// The class's name, without its package.
    pub(super) module: String,
    pub(super) options: BTreeMap<String, String>,
}

enum Token {
    Text(String),
    Equals,
    End,
}

/// An error never quotes the text, any part of which may be a password.
pub(super) fn parse(text: &str) -> Result<Login, &'static str> {
    let tokens = tokens(text)?;
    let [Token::Text(class), Token::Text(flag), rest @ ..] = &tokens[..] else {
        return Err("it must begin with a login module's class and `required`");
    };
    let flags = ["required", "requisite", "sufficient", "optional"];
    if !flags.iter().any(|known| known.eq_ignore_ascii_case(flag)) {
        return Err("the login module's class must be followed by `required`");
    }
    let (mut rest, mut options) = (rest, BTreeMap::new());
    loop {
        match rest {
            [
                Token::Text(name),
                Token::Equals,
                Token::Text(value),
                more @ ..,
            ] => {
                options.insert(name.clone(), value.clone());
                rest = more;
            }
            [Token::End] => break,
            [Token::End, ..] => return Err("it must have only one login module"),
            [] => return Err("it must end with `;`"),
            _ => return Err("each option must be like name=\"value\""),
        }
    }
    let module = class.rsplit('.').next().unwrap_or_default().into();
    Ok(Login { module, options })
}

fn tokens(text: &str) -> Result<Vec<Token>, &'static str> {
    let (mut tokens, mut characters) = (Vec::new(), text.chars().peekable());
    while let Some(first) = characters.next() {
        tokens.push(match first {
            '=' => Token::Equals,
            ';' => Token::End,
            '"' | '\'' => {
                Token::Text(quoted(&mut characters, first).ok_or("a quote is not closed")?)
            }
            _ if first.is_whitespace() => continue,
            _ => {
                let in_word = |next: &char| !next.is_whitespace() && !"=;\"'".contains(*next);
                let rest = std::iter::from_fn(|| characters.next_if(in_word));
                Token::Text([first].into_iter().chain(rest).collect())
            }
        });
    }
    Ok(tokens)
}

fn quoted(characters: &mut impl Iterator<Item = char>, quote: char) -> Option<String> {
    let mut text = String::new();
    loop {
        text.push(match characters.next()? {
            '\\' => match characters.next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                other => other,
            },
            last if last == quote => return Some(text),
            other => other,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_bare_or_in_either_quotes_with_escapes() {
        let login = parse(r#"a.B Required one=1 two = "a\"; =\\" three='it"s';"#).unwrap();
        assert_eq!(login.module, "B");
        let options = Vec::from_iter(login.options.iter().map(|(k, v)| (&**k, &**v)));
        assert_eq!(
            options,
            [("one", "1"), ("three", "it\"s"), ("two", "a\"; =\\")]
        );
    }
}
