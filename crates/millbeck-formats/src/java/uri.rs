//! URLs as `java.net.URI` takes them apart. Unlike a browser, it mends and normalises nothing.

use std::net::{Ipv4Addr, Ipv6Addr};

use crate::text::excerpt;

/// The parts of a URL, with their escapes as written.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Uri<'a> {
    /// Before the first colon.
    pub scheme: Option<&'a str>,
    /// A name or an address. A name with an underscore is not one.
    pub host: Option<&'a str>,
    /// The port, if there is a host.
    pub port: Option<i32>,
    /// Perhaps empty. A URL like `mailto:a@b.c` has none.
    pub path: Option<&'a str>,
    /// After the `?`.
    pub query: Option<&'a str>,
    /// After the `#`.
    pub fragment: Option<&'a str>,
}

/// Text that is not a URL.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("'{text}' is not a valid URL: {reason}")]
pub struct UriError {
    text: String,
    reason: &'static str,
}

impl<'a> Uri<'a> {
    /// Takes an absolute or a relative URL apart.
    pub fn parse(text: &'a str) -> Result<Self, UriError> {
        Self::parts(text).map_err(|reason| UriError {
            text: excerpt(text),
            reason,
        })
    }

    fn parts(text: &'a str) -> Result<Self, &'static str> {
        let is_illegal =
            |it: char| it.is_control() || it.is_whitespace() || "\"<>\\^`{|}".contains(it);
        let (mut rest, fragment) = cut(text, '#');
        if text.contains(is_illegal) || fragment.is_some_and(|it| it.contains('#')) {
            return Err("it has a character that must be escaped");
        }
        if !has_whole_escapes(text) {
            return Err("a % is not followed by two hexadecimal digits");
        }
        let mut uri = Self {
            fragment,
            ..Self::default()
        };
        if let Some((scheme, after)) = rest.split_once(':').filter(|it| !it.0.contains(['/', '?']))
        {
            let is_legal = |it: char| it.is_ascii_alphanumeric() || "+-.".contains(it);
            if !scheme.starts_with(|it: char| it.is_ascii_alphabetic())
                || !scheme.chars().all(is_legal)
                || after.is_empty()
            {
                return Err("a colon must come between a protocol and the rest");
            }
            (uri.scheme, rest) = (Some(scheme), after);
            if !rest.starts_with('/') {
                return Ok(uri);
            }
        }
        (rest, uri.query) = cut(rest, '?');
        if let Some(after) = rest.strip_prefix("//") {
            if text.ends_with("//") && after.is_empty() && uri.query.or(fragment).is_none() {
                return Err("no host follows the //");
            }
            let authority;
            (authority, rest) = after.split_at(after.find('/').unwrap_or(after.len()));
            match server(authority) {
                Some((host, port)) => (uri.host, uri.port) = (Some(host), port),
                None if authority.contains(['[', ']']) => return Err("its address is not IPv6"),
                None => {}
            }
        }
        if rest.contains(['[', ']']) {
            return Err("it has a character that must be escaped");
        }
        uri.path = Some(rest);
        Ok(uri)
    }
}

/// Whether two hexadecimal digits follow each `%`.
pub fn has_whole_escapes(text: &str) -> bool {
    let is_whole = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    text.split('%').skip(1).all(is_whole)
}

fn cut(text: &str, mark: char) -> (&str, Option<&str>) {
    text.split_once(mark)
        .map_or((text, None), |(before, after)| (before, Some(after)))
}

fn server(authority: &str) -> Option<(&str, Option<i32>)> {
    let address = cut(authority, '@').1.unwrap_or(authority);
    let host_end = address.find(']').map(|end| end + 1).or(address.find(':'));
    let (host, port) = address.split_at(host_end.unwrap_or(address.len()));
    let port = match port {
        "" | ":" => None,
        _ => {
            let digits = port.strip_prefix(':');
            Some(
                digits
                    .filter(|it| !it.starts_with(['+', '-']))?
                    .parse()
                    .ok()?,
            )
        }
    };
    is_host(host).then_some((host, port))
}

fn is_host(host: &str) -> bool {
    if let Some(address) = host.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
        return cut(address, '%').0.parse::<Ipv6Addr>().is_ok();
    }
    let is_label = |label: &str| {
        let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-';
        !label.is_empty() && label.trim_matches('-') == label && label.bytes().all(is_legal)
    };
    let name = host.strip_suffix('.').unwrap_or(host);
    let has_numeric_end = (name.rsplit_once('.'))
        .is_some_and(|(_, last)| last.starts_with(|first: char| first.is_ascii_digit()));
    host.parse::<Ipv4Addr>().is_ok() || (name.split('.').all(is_label) && !has_numeric_end)
}
