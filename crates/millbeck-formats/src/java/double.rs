//! `Double.toString` and `Double.parseDouble`.

use std::fmt;

use compact_str::format_compact;

/// Writes the shortest digits that round-trip, always with a fraction.
pub(crate) fn write_double(output: &mut impl fmt::Write, number: f64) -> fmt::Result {
    if number.is_nan() {
        return output.write_str("NaN");
    }
    if number.is_sign_negative() {
        output.write_char('-')?;
    }
    let size = number.abs();
    if size.is_infinite() {
        return output.write_str("Infinity");
    }
    if size == 0.0 || (1e-3..1e7).contains(&size) {
        return write!(output, "{size:?}");
    }
    let shortest = format_compact!("{size:E}");
    if shortest.contains('.') {
        output.write_str(&shortest)
    } else {
        // The second digit is the nearest, which is not always 0: the least double is 4.9E-324.
        write!(output, "{size:.1E}")
    }
}

/// Reads a number, or exactly `NaN` or `Infinity`, where Rust would also take `inf` and `nan`.
pub(crate) fn parse_double(text: &str) -> Option<f64> {
    let text = text.trim_ascii();
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let is_word = unsigned.starts_with(char::is_alphabetic);
    if is_word && !matches!(unsigned, "NaN" | "Infinity") {
        return None;
    }
    text.parse().ok()
}
