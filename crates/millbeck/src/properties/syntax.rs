//! Java's syntax for properties.

use std::collections::BTreeMap;

const BLANKS: [char; 3] = [' ', '\t', '\x0c'];

/// Of a key that is given twice, the last value counts.
pub(super) fn parse(text: &str) -> Result<BTreeMap<String, String>, String> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let mut lines = (1..).zip(
        text.split(['\n', '\r'])
            .map(|line| line.trim_start_matches(BLANKS)),
    );
    let mut entries = BTreeMap::new();
    while let Some((number, mut line)) = lines.next() {
        if line.is_empty() || line.starts_with(['#', '!']) {
            continue;
        }
        let mut whole = String::new();
        while line.bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1 {
            whole.push_str(&line[..line.len() - 1]);
            line = lines.next().map_or("", |(_, line)| line);
        }
        whole.push_str(line);
        let (key, value) = split(&whole);
        let entry = unescape(key).zip(unescape(value));
        entries.extend([entry.ok_or_else(|| {
            format!("line {number} has a `\\u` that is not followed by a character's four hexadecimal digits")
        })?]);
    }
    Ok(entries)
}

fn split(line: &str) -> (&str, &str) {
    let mut is_escaped = false;
    let end = line.find(|character| {
        let ends = !is_escaped && (BLANKS.contains(&character) || ['=', ':'].contains(&character));
        is_escaped = !is_escaped && character == '\\';
        ends
    });
    let (key, rest) = line.split_at(end.unwrap_or(line.len()));
    let rest = rest.trim_start_matches(BLANKS);
    (
        key,
        rest.strip_prefix(['=', ':'])
            .unwrap_or(rest)
            .trim_start_matches(BLANKS),
    )
}

/// By way of UTF-16, since two escapes may make one character.
fn unescape(text: &str) -> Option<String> {
    let (mut units, mut characters) = (Vec::new(), text.chars());
    while let Some(mut character) = characters.next() {
        if character == '\\' {
            character = match characters.next()? {
                't' => '\t',
                'n' => '\n',
                'r' => '\r',
                'f' => '\x0c',
                'u' => {
                    let mut digit = || characters.next()?.to_digit(16);
                    units.push((0..4).try_fold(0, |unit, _| Some(unit << 4 | digit()? as u16))?);
                    continue;
                }
                other => other,
            };
        }
        units.extend_from_slice(character.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16(&units).ok()
}
