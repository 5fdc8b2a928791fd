//! Between text, bytes and numbers.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT};
use md5::{Digest, Md5};
use uuid::Uuid;

use crate::functions::{EvalError, Function, IntoValue, Overload};

pub(super) fn all() -> Vec<Function> {
    vec![
        Function::new(
            "TO_BYTES",
            "The bytes that text stands for in an encoding: `hex`, `utf8`, `ascii` or `base64`. \
             Hexadecimal may be written `0x..` or `X'..'`.",
            [Overload::of(|text: &str, encoding: &str| {
                Encoding::named(encoding)?.read(text)
            })],
        )
        .parameters("text, encoding")
        .example("LEN(TO_BYTES('café', 'utf8'))", "5"),
        Function::new(
            "FROM_BYTES",
            "Bytes as text, in an encoding of `TO_BYTES`. Hexadecimal is in upper case.",
            [Overload::of(|bytes: &[u8], encoding: &str| {
                Encoding::named(encoding).map(|encoding| match encoding {
                    Encoding::Hex => hex(bytes).to_uppercase(),
                    other => other.write(bytes),
                })
            })],
        )
        .parameters("bytes, encoding")
        .example("FROM_BYTES(TO_BYTES('Hz', 'ascii'), 'hex')", "487A"),
        Function::new(
            "ENCODE",
            "Text in one encoding of `TO_BYTES`, in another. Hexadecimal is in lower case.",
            [Overload::of(encode)],
        )
        .parameters("text, from, to")
        .example("ENCODE('Hz', 'utf8', 'hex')", "487a"),
        number("INT", i32::from_be_bytes, "00000100", "256"),
        number("BIGINT", i64::from_be_bytes, "FFFFFFFFFFFFFFFE", "-2"),
        number("DOUBLE", f64::from_be_bytes, "3FF8000000000000", "1.5"),
        Function::new(
            "MD5",
            "The MD5 digest of the text's UTF-8, in hexadecimal.",
            [Overload::of(|text: &str| hex(&Md5::digest(text)))],
        )
        .example("MD5('abc')", "900150983cd24fb0d6963f7d28e17f72"),
        Function::new(
            "UUID",
            "A random version 4 UUID, or 16 bytes written as a UUID.",
            [
                Overload::of(|| Uuid::new_v4().to_string()),
                Overload::of(|bytes: &[u8]| {
                    sized(bytes).map(|it| Uuid::from_bytes(it).to_string())
                }),
            ],
        )
        .example("LEN(UUID())", "36"),
    ]
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Encoding {
    Hex,
    Utf8,
    Ascii,
    Base64,
}

impl Encoding {
    fn named(name: &str) -> Result<Self, EvalError> {
        let all = [
            ("hex", Self::Hex),
            ("utf8", Self::Utf8),
            ("ascii", Self::Ascii),
            ("base64", Self::Base64),
        ];
        let found = all.iter().find(|it| it.0.eq_ignore_ascii_case(name));
        found.map(|(_, encoding)| *encoding).ok_or_else(|| {
            EvalError::new(format_args!(
                "'{name}' is not an encoding; write 'hex', 'utf8', 'ascii' or 'base64'"
            ))
        })
    }

    fn read(self, text: &str) -> Result<Vec<u8>, EvalError> {
        let ascii = |it| u8::try_from(it).ok().filter(u8::is_ascii).unwrap_or(b'?');
        match self {
            Self::Hex => unhex(text)
                .ok_or_else(|| EvalError::new("the text is not pairs of hexadecimal digits")),
            Self::Utf8 => Ok(text.into()),
            Self::Ascii => Ok(text.chars().map(ascii).collect()),
            Self::Base64 => {
                // Line breaks and the alphabet for URLs are both met in the wild.
                let digits = text.bytes().filter(|byte| !byte.is_ascii_whitespace());
                let digits = digits.map(|byte| match byte {
                    b'-' => b'+',
                    b'_' => b'/',
                    other => other,
                });
                STANDARD_PAD_INDIFFERENT
                    .decode(digits.collect::<Vec<_>>())
                    .map_err(|_| EvalError::new("the text is not base64"))
            }
        }
    }

    fn write(self, bytes: &[u8]) -> String {
        let ascii = |byte: &u8| match byte {
            ..0x80 => char::from(*byte),
            _ => char::REPLACEMENT_CHARACTER,
        };
        match self {
            Self::Hex => hex(bytes),
            Self::Utf8 => String::from_utf8_lossy(bytes).into_owned(),
            Self::Ascii => bytes.iter().map(ascii).collect(),
            Self::Base64 => STANDARD.encode(bytes),
        }
    }
}

fn encode(text: &str, from: &str, to: &str) -> Result<String, EvalError> {
    let (from, to) = (Encoding::named(from)?, Encoding::named(to)?);
    if from == to {
        return Err(EvalError::new("the two encodings must differ"));
    }
    let encoded = to.write(&from.read(text)?);
    super::limits::check_length(encoded.len())?;
    Ok(encoded)
}

fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    let digits = digits.filter_map(|digit| char::from_digit(digit.into(), 16));
    digits.collect()
}

/// Only after `0x` may a leading zero be left off.
fn unhex(text: &str) -> Option<Vec<u8>> {
    let quoted = || {
        text.strip_prefix(['x', 'X'])?
            .strip_prefix('\'')?
            .strip_suffix('\'')
    };
    let digits = match text.strip_prefix("0x") {
        Some(digits) => "0".repeat(digits.len() % 2) + digits,
        None => quoted().unwrap_or(text).to_owned(),
    };
    let (pairs, []) = digits.as_bytes().as_chunks() else {
        return None;
    };
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let byte = |[high, low]: &[u8; 2]| Some((digit(high)? << 4 | digit(low)?) as u8);
    pairs.iter().map(byte).collect()
}

fn sized<const N: usize>(bytes: &[u8]) -> Result<[u8; N], EvalError> {
    bytes
        .try_into()
        .map_err(|_| EvalError::new(format_args!("it needs {N} bytes, not {}", bytes.len())))
}

fn number<const N: usize, T: IntoValue + 'static>(
    sql_type: &str,
    from_be_bytes: fn([u8; N]) -> T,
    sample: &str,
    of_sample: &str,
) -> Function {
    let read = move |bytes: &[u8], order: &str| {
        let mut bytes = sized(bytes)?;
        if order.eq_ignore_ascii_case("LITTLE_ENDIAN") {
            bytes.reverse();
        } else if !order.eq_ignore_ascii_case("BIG_ENDIAN") {
            return Err(EvalError::new(format_args!(
                "'{order}' is not an order; write 'BIG_ENDIAN' or 'LITTLE_ENDIAN'"
            )));
        }
        Ok(from_be_bytes(bytes))
    };
    let name = format!("{sql_type}_FROM_BYTES");
    Function::new(
        &name,
        &format!("The number in exactly {N} bytes: `BIG_ENDIAN` by default, or `LITTLE_ENDIAN`."),
        [
            Overload::of(move |bytes: &[u8]| read(bytes, "BIG_ENDIAN")),
            Overload::of(read),
        ],
    )
    .parameters("bytes, order")
    .example(&format!("{name}(TO_BYTES('{sample}', 'hex'))"), of_sample)
}
