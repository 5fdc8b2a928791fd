//! Changes to an input that leave most of it valid.

use std::ops::Range;

use fastrand::Rng;

const MAX_BYTES: usize = 16 << 10;

/// The edges of each type of number. None is both large and allowed as a size, which would be slow.
const NUMBERS: &str = "0 -1 1 2 -2 13 32 64 127 255 256 999 2147483647 -2147483648 2147483648 \
    4294967295 9223372036854775807 -9223372036854775808 9223372036854775806 18446744073709551615 \
    0.5 -0.0 1e308 1e-400 1e2147483647 1e-2147483647 99999999999999999999999999999999999999999.9";
const CHARACTERS: &str = "\"'`\\()[]{}<>,;:.-+*%$|= \t\r\n\0éß世😀\u{feff}\u{2028}";
const BYTES: [&[u8]; 10] = [
    b"\0",
    b"\x01",
    b"\x7f",
    b"\x80",
    b"\xff",
    b"\x7f\xff\xff\xff",
    b"\xff\xff\xff\xff",
    b"\x7f\xff\xff\xff\xff\xff\xff\xff",
    b"\x80\0\0\0\0\0\0\0",
    b"\xfe\xff\xff\xff\xff\xff\xff\xff\xff\x01",
];

/// The input with a few changes, some of which bring in parts of the seeds.
pub(crate) fn mutation(mut input: Vec<u8>, seeds: &[Vec<u8>], rng: &mut Rng) -> Vec<u8> {
    let is_text = str::from_utf8(&input).is_ok_and(|text| !text.contains('\0'));
    loop {
        let other = &seeds[rng.usize(..seeds.len())];
        let (place, with) = if rng.u8(..10) < if is_text { 9 } else { 2 } {
            of_text(&input, other, rng)
        } else {
            of_bytes(&input, other, rng)
        };
        input.splice(place, with);
        input.truncate(MAX_BYTES);
        if rng.u8(..3) > 0 {
            return input;
        }
    }
}

/// A part of the input, and what to put in its place.
type Edit = (Range<usize>, Vec<u8>);

fn of_text(input: &[u8], other: &[u8], rng: &mut Rng) -> Edit {
    let place = words(input, 1, rng);
    let before = place.start..place.start;
    match rng.u8(..10) {
        0..3 => {
            let digits = (0..input.len()).filter(|&at| input[at].is_ascii_digit());
            let digit = rng.choice(digits.collect::<Vec<_>>());
            let number = rng.choice(NUMBERS.split(' ').collect::<Vec<_>>());
            (
                digit.map_or(place, |at| word_at(input, at)),
                number.unwrap_or_default().into(),
            )
        }
        3..5 => (place, other[words(other, 1, rng)].to_vec()),
        5 => (words(input, 8, rng), other[words(other, 8, rng)].to_vec()),
        6 => (before, other[words(other, 20, rng)].to_vec()),
        7 => (words(input, 4, rng), Vec::new()),
        8 => {
            let character = rng.choice(CHARACTERS.chars().collect::<Vec<_>>());
            (before, String::from_iter(character).into())
        }
        _ => repeated(input, words(input, 6, rng), rng),
    }
}

fn of_bytes(input: &[u8], other: &[u8], rng: &mut Rng) -> Edit {
    let place = stretch(input, rng);
    let over = |with: Vec<u8>| (place.start..input.len().min(place.start + with.len()), with);
    let edge = BYTES[rng.usize(..BYTES.len())].to_vec();
    match rng.u8(..12) {
        0..2 => over(vec![rng.u8(..)]),
        2..4 => over(vec![
            input.get(place.start).unwrap_or(&0) ^ 1 << rng.u8(..8),
        ]),
        4..6 => over(edge),
        6 => over(edge.into_iter().rev().collect()),
        7 => (place, edge),
        8 => (place, Vec::new()),
        9 => (place.start..input.len(), Vec::new()),
        10 => (place, other[stretch(other, rng)].to_vec()),
        _ => repeated(input, place, rng),
    }
}

/// This is what makes lists long and nesting deep.
fn repeated(input: &[u8], place: Range<usize>, rng: &mut Rng) -> Edit {
    let copies = input[place.clone()].repeat([2, 2, 3, 20, 300][rng.usize(..5)]);
    (place, copies)
}

fn stretch(bytes: &[u8], rng: &mut Rng) -> Range<usize> {
    let (start, most) = (rng.usize(..=bytes.len()), 1 << rng.u8(..6));
    start..bytes.len().min(start + rng.usize(1..=most))
}

/// Up to `most` words in a row. Each byte between words counts as one.
fn words(text: &[u8], most: usize, rng: &mut Rng) -> Range<usize> {
    let first = word_at(text, rng.usize(..=text.len()));
    let end = (1..rng.usize(1..=most)).fold(first.end, |end, _| word_at(text, end).end);
    first.start..end
}

fn word_at(text: &[u8], at: usize) -> Range<usize> {
    let is_inner = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | 0x80..);
    match text[at..].iter().take_while(is_inner).count() {
        0 => at..text.len().min(at + 1),
        after => at - text[..at].iter().rev().take_while(is_inner).count()..at + after,
    }
}
