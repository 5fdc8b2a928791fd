//! From Java's syntax to that of `fancy-regex`. Most of it is shared; what differs is written out.

use std::fmt::Write;
use std::str::Chars;

pub(super) const LINE_BREAKS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];
const BREAK: &str = r"\n\r\x{85}\x{2028}\x{2029}";
const BLANK: &str = r"\x20\t\x{A0}\x{1680}\x{180E}\x{2000}-\x{200A}\x{202F}\x{205F}\x{3000}";

/// The classes that Java names as POSIX does, all within ASCII.
const POSIX: [&str; 13] = [
    "Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print", "Blank",
    "Cntrl", "XDigit", "Space",
];

type Outcome = Result<(), &'static str>;

/// `may_end_in_break` says whether the text may, so that `$` must look ahead.
pub(super) fn translate(pattern: &str, may_end_in_break: bool) -> Result<String, &'static str> {
    let mut translator = Translator {
        rest: pattern.chars(),
        output: String::new(),
        flags: Flags::default(),
        outer_flags: Vec::new(),
        class_depth: 0,
        may_end_in_break,
    };
    while let Some(character) = translator.rest.next() {
        translator.step(character)?;
    }
    Ok(translator.output)
}

#[derive(Clone, Copy, Default)]
struct Flags {
    dot_all: bool,
    multi_line: bool,
    unicode_classes: bool,
}

struct Translator<'a> {
    rest: Chars<'a>,
    output: String,
    flags: Flags,
    /// One for each open group.
    outer_flags: Vec<Flags>,
    class_depth: usize,
    may_end_in_break: bool,
}

impl<'a> Translator<'a> {
    fn step(&mut self, character: char) -> Outcome {
        let is_in_class = self.class_depth > 0;
        match character {
            '\\' => self.escape()?,
            '[' => self.open_class(),
            ']' if is_in_class => {
                self.class_depth -= 1;
                self.output.push(']');
            }
            // Doubled, these are operators to Rust.
            '-' if is_in_class && self.output.ends_with('-') => self.literal('-'),
            '~' | ':' if is_in_class => self.literal(character),
            _ if is_in_class => self.output.push(character),
            '(' => self.open_group(),
            ')' => {
                self.flags = self.outer_flags.pop().ok_or("a ) has no ( before it")?;
                self.output.push(')');
            }
            '.' if !self.flags.dot_all => self.class(true, BREAK),
            '$' if self.flags.multi_line => self.output += "(?Rm:$)",
            '^' if self.flags.multi_line => self.output += r"(?:(?Rm:^)(?!\z))",
            '$' => self.end(),
            _ => self.output.push(character),
        }
        Ok(())
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let rest = self.rest.as_str().strip_prefix(prefix);
        rest.map(|rest| self.rest = rest.chars()).is_some()
    }

    /// Takes the text up to `end`, and that too. Without one, it takes all.
    fn until(&mut self, end: &str) -> &'a str {
        let text = self.rest.as_str();
        let (before, after) = text.split_once(end).unwrap_or((text, ""));
        self.rest = after.chars();
        before
    }

    fn literal(&mut self, character: char) {
        // Writing to a string cannot fail.
        _ = write!(self.output, r"\x{{{:X}}}", u32::from(character));
    }

    fn class(&mut self, is_negated: bool, members: &str) {
        let open = if is_negated { "[^" } else { "[" };
        self.output.extend([open, members, "]"]);
    }

    /// The end, or just before a line break at the end.
    fn end(&mut self) {
        if self.may_end_in_break {
            self.output += &format!(r"(?=(?:\r\n|(?<!\r)\n|[{BREAK}&&[^\n]])?\z)");
        } else {
            self.output += r"\z";
        }
    }

    fn open_class(&mut self) {
        self.class_depth += 1;
        let open = if self.eat("^") { "[^" } else { "[" };
        self.output += open;
        if self.eat("]") {
            self.literal(']');
        }
    }

    fn open_group(&mut self) {
        let outer = self.flags;
        let text = self.rest.as_str().strip_prefix('?').unwrap_or_default();
        let after = text.trim_start_matches(|letter| "idmsuxU-".contains(letter));
        let letters = &text[..text.len() - after.len()];
        if letters.is_empty() || !after.starts_with([')', ':']) {
            self.outer_flags.push(outer);
            return self.output.push('(');
        }
        let (on, off) = letters.split_once('-').unwrap_or((letters, ""));
        let set = |letter, was: bool| (was || on.contains(letter)) && !off.contains(letter);
        self.flags = Flags {
            dot_all: set('s', outer.dot_all),
            multi_line: set('m', outer.multi_line),
            unicode_classes: set('U', outer.unicode_classes),
        };
        let shared = letters.replace(['d', 'm', 'u', 'U'], "");
        let shared = shared.trim_end_matches('-');
        if after.starts_with(':') {
            self.outer_flags.push(outer);
            self.output.extend(["(?", shared, ":"]);
        } else if !shared.is_empty() {
            self.output.extend(["(?", shared, ")"]);
        }
        self.rest = after[1..].chars();
    }

    fn escape(&mut self) -> Outcome {
        let letter = self.rest.next().ok_or("it ends in a backslash")?;
        let (is_negated, is_ascii) = (letter.is_ascii_uppercase(), !self.flags.unicode_classes);
        match letter {
            'd' | 'D' if is_ascii => self.class(is_negated, "0-9"),
            'w' | 'W' if is_ascii => self.class(is_negated, "0-9A-Za-z_"),
            's' | 'S' if is_ascii => self.class(is_negated, r"\x20\t-\r"),
            'h' | 'H' => self.class(is_negated, BLANK),
            'v' | 'V' => self.class(is_negated, &format!(r"\x0B\x0C{BREAK}")),
            'p' | 'P' if self.eat("{") => self.property(letter),
            'R' => self.output += &format!(r"(?:\r\n|[\x0B\x0C{BREAK}])"),
            'Z' => self.end(),
            'Q' => self.until(r"\E").chars().for_each(|it| self.literal(it)),
            'e' => self.literal('\x1B'),
            'c' | '0' | 'u' => {
                let character = self.code(letter).ok_or("an escape names no character")?;
                self.literal(character);
            }
            _ if letter.is_ascii_alphanumeric() => self.output.extend(['\\', letter]),
            _ => self.literal(letter),
        }
        Ok(())
    }

    fn property(&mut self, letter: char) {
        let name = self.until("}");
        if POSIX.contains(&name) {
            return self.class(letter == 'P', &format!("[:{}:]", name.to_lowercase()));
        }
        let name = match name {
            "javaLowerCase" => "Lowercase",
            "javaUpperCase" => "Uppercase",
            "javaWhitespace" => "White_Space",
            other => other.strip_prefix("Is").unwrap_or(other),
        };
        self.output += &format!(r"\{letter}{{{name}}}");
    }

    /// The character of `\cA`, `\0101` or `\u0041`. Two of the last may be a surrogate pair.
    fn code(&mut self, letter: char) -> Option<char> {
        match letter {
            'c' => char::from_u32(u32::from(self.rest.next()?) ^ 64),
            '0' => (1..=3)
                .rev()
                .find_map(|width| self.number(width, 8, 0xFF))
                .and_then(char::from_u32),
            _ => {
                let first = self.number(4, 16, 0xFFFF)? as u16;
                let is_pair = (0xD800..0xDC00).contains(&first) && self.eat(r"\u");
                let second = is_pair.then(|| self.number(4, 16, 0xFFFF)).flatten();
                char::decode_utf16([first, second.unwrap_or(0) as u16])
                    .next()?
                    .ok()
            }
        }
    }

    fn number(&mut self, width: usize, radix: u32, most: u32) -> Option<u32> {
        let (digits, rest) = self.rest.as_str().split_at_checked(width)?;
        let number = u32::from_str_radix(digits, radix).ok();
        let number = number.filter(|number| *number <= most && !digits.starts_with('+'))?;
        self.rest = rest.chars();
        Some(number)
    }
}
