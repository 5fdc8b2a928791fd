//! JSON as the cases mean it: with comments, and with `2`, `2.5` and `2.50` all different.
//!
//! `serde_json` can keep a number's digits only through a feature that would change it for the
//! whole workspace, so the structure is read here and it is left the strings.

use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bigdecimal::BigDecimal;

use crate::suite::Result;

/// A value in a case, or one decoded from a record.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) enum Json {
    #[default]
    Null,
    Boolean(bool),
    Integer(i128),
    /// A number written with a fraction or an exponent, or a decoded `DECIMAL`.
    Decimal(BigDecimal),
    /// Only ever decoded.
    Double(f64),
    /// Only ever decoded.
    Bytes(Vec<u8>),
    String(String),
    Array(Vec<Json>),
    Object(Vec<(String, Json)>),
}

impl Json {
    pub(super) fn parse(text: &str) -> Result<Self> {
        let mut reader = Reader { rest: text };
        let value = reader.value()?;
        reader.skip_blanks();
        match reader.rest {
            "" => Ok(value),
            _ => Err(reader.unexpected()),
        }
    }

    /// An object's member, the last if it is repeated. An absent one is null.
    pub(super) fn get(&self, name: &str) -> &Self {
        let found = self.members().iter().rfind(|(known, _)| known == name);
        found.map_or(&Self::Null, |(_, value)| value)
    }

    pub(super) fn members(&self) -> &[(String, Self)] {
        match self {
            Self::Object(members) => members,
            _ => &[],
        }
    }

    pub(super) fn items(&self) -> &[Self] {
        match self {
            Self::Array(items) => items,
            _ => &[],
        }
    }

    pub(super) fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub(super) fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    pub(super) fn as_i64(&self) -> Option<i64> {
        match self {
            Self::Integer(number) => (*number).try_into().ok(),
            _ => None,
        }
    }

    /// A string without its quotes, and anything else as JSON.
    pub(super) fn text(&self) -> String {
        self.as_str()
            .map_or_else(|| self.to_string(), str::to_owned)
    }
}

impl fmt::Display for Json {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |text: &str| serde_json::Value::from(text);
        match self {
            Self::Null => out.write_str("null"),
            Self::Boolean(flag) => flag.fmt(out),
            Self::Integer(number) => number.fmt(out),
            Self::Decimal(number) => number.write_plain_string(out),
            Self::Double(number) => write!(out, "{number:?}"),
            Self::Bytes(bytes) => quoted(&BASE64_STANDARD.encode(bytes)).fmt(out),
            Self::String(text) => quoted(text).fmt(out),
            Self::Array(items) => {
                let items: Vec<String> = items.iter().map(Self::to_string).collect();
                write!(out, "[{}]", items.join(","))
            }
            Self::Object(members) => {
                let member = |(name, value): &(String, Self)| format!("{}:{value}", quoted(name));
                let members: Vec<String> = members.iter().map(member).collect();
                write!(out, "{{{}}}", members.join(","))
            }
        }
    }
}

struct Reader<'a> {
    rest: &'a str,
}

impl Reader<'_> {
    fn skip_blanks(&mut self) {
        loop {
            self.rest = self.rest.trim_start();
            let end = match self.rest.get(..2) {
                Some("//") => "\n",
                Some("/*") => "*/",
                _ => return,
            };
            self.rest = self.rest[2..].split_once(end).map_or("", |(_, rest)| rest);
        }
    }

    fn eat(&mut self, token: &str) -> bool {
        self.skip_blanks();
        let rest = self.rest.strip_prefix(token);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) {
            Ok(())
        } else {
            Err(self.unexpected())
        }
    }

    fn unexpected(&self) -> millbeck::BoxError {
        let excerpt: String = self.rest.chars().take(30).collect();
        format!("not JSON at {excerpt:?}").into()
    }

    fn value(&mut self) -> Result<Json> {
        if self.eat("[") {
            self.list("]", Self::value).map(Json::Array)
        } else if self.eat("{") {
            self.list("}", Self::member).map(Json::Object)
        } else if self.eat("null") {
            Ok(Json::Null)
        } else if self.eat("true") {
            Ok(Json::Boolean(true))
        } else if self.eat("false") {
            Ok(Json::Boolean(false))
        } else if self.rest.starts_with('"') {
            self.string().map(Json::String)
        } else {
            self.number()
        }
    }

    fn list<T>(&mut self, close: &str, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn member(&mut self) -> Result<(String, Json)> {
        self.skip_blanks();
        let name = self.string()?;
        self.expect(":")?;
        Ok((name, self.value()?))
    }

    fn string(&mut self) -> Result<String> {
        let mut strings = serde_json::Deserializer::from_str(self.rest).into_iter();
        let text = strings.next().ok_or_else(|| self.unexpected())??;
        self.rest = &self.rest[strings.byte_offset()..];
        Ok(text)
    }

    fn number(&mut self) -> Result<Json> {
        let end = self.rest.find(|next| !"+-.0123456789eE".contains(next));
        let (digits, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        let number = match digits.parse() {
            Ok(whole) => Json::Integer(whole),
            Err(_) => Json::Decimal(digits.parse().map_err(|_| self.unexpected())?),
        };
        self.rest = rest;
        Ok(number)
    }
}
