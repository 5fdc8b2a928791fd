//! Functions of URLs. One that is not valid is an error.

use millbeck_formats::java::{Uri, has_whole_escapes};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::functions::{EvalError, Function, Overload};

const SAMPLE: &str = "'https://example.com:8443/a%20b?q=1&r#top'";
/// What a form escapes. A space is dealt with afterwards.
const FORM: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'*')
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b' ');

pub(super) fn all() -> Vec<Function> {
    vec![
        part("PROTOCOL", "https", |uri| uri.scheme),
        part("HOST", "example.com", |uri| uri.host),
        part("PATH", "/a b", |uri| uri.path),
        part("QUERY", "q=1&r", |uri| uri.query),
        part("FRAGMENT", "top", |uri| uri.fragment),
        Function::new(
            "URL_EXTRACT_PORT",
            "The port of a URL, or null if it names none.",
            [Overload::of(|url: &str| {
                Uri::parse(url).map(|uri| uri.port)
            })],
        )
        .example(&format!("URL_EXTRACT_PORT({SAMPLE})"), "8443"),
        Function::new(
            "URL_EXTRACT_PARAMETER",
            "The first value of a parameter in a URL's query; empty if it has no value, and null \
             if it is not there.",
            [Overload::of(|url: &str, name: &str| {
                Uri::parse(url).map(|uri| parameter(&decode(uri.query?), name))
            })],
        )
        .parameters("url, name")
        .example(&format!("URL_EXTRACT_PARAMETER({SAMPLE}, 'q')"), "1"),
        Function::new(
            "URL_ENCODE_PARAM",
            "Escapes text as a form does, with `+` for a space.",
            [Overload::of(|text: &str| {
                utf8_percent_encode(text, FORM)
                    .to_string()
                    .replace(' ', "+")
            })],
        )
        .example("URL_ENCODE_PARAM('fish & chips')", "fish+%26+chips"),
        Function::new(
            "URL_DECODE_PARAM",
            "Undoes `URL_ENCODE_PARAM`.",
            [Overload::of(|text: &str| {
                has_whole_escapes(text)
                    .then(|| decode(&text.replace('+', " ")))
                    .ok_or_else(|| EvalError::new("a % is not followed by two hexadecimal digits"))
            })],
        )
        .example("URL_DECODE_PARAM('caf%C3%A9+noir')", "café noir"),
    ]
}

fn part(name: &str, of_sample: &str, pick: for<'a> fn(&Uri<'a>) -> Option<&'a str>) -> Function {
    let (name, part) = (format!("URL_EXTRACT_{name}"), name.to_lowercase());
    Function::new(
        &name,
        &format!("The {part} of a URL, decoded, or null if it has none."),
        [Overload::of(move |url: &str| {
            Uri::parse(url).map(|uri| pick(&uri).map(decode))
        })],
    )
    .example(&format!("{name}({SAMPLE})"), of_sample)
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn parameter(query: &str, wanted: &str) -> Option<String> {
    let mut pairs = query
        .split('&')
        .map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    let (_, value) = pairs.find(|(name, _)| *name == wanted)?;
    Some(value.to_owned())
}
