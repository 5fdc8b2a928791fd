//! `Double.toString` and `Double.parseDouble`.

use std::fmt;

use compact_str::format_compact;

/// Writes digits that round-trip, always with a fraction: the shortest, but for
/// [large whole numbers](write_whole).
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
    if ((1_u64 << 53) as f64..(1_u64 << 63) as f64).contains(&size) {
        return write_whole(output, size as u64);
    }
    let shortest = format_compact!("{size:E}");
    if shortest.contains('.') {
        output.write_str(&shortest)
    } else {
        // The second digit is the nearest, which is not always 0: the least double is 4.9E-324.
        write!(output, "{size:.1E}")
    }
}

/// Java 17 prints what fits a `long` from that, and rounds off only the digits that lie well below
/// the gap to the next double. So it may give a digit or two more than are needed.
fn write_whole(output: &mut impl fmt::Write, whole: u64) -> fmt::Result {
    let quarter_gap = (whole >> 54)
        .checked_ilog2()
        .map_or(1, |bits| 1_u64 << bits);
    let unit = 10_u64.pow(quarter_gap.ilog10());
    let digits = format_compact!("{}", (whole + unit / 2) / unit * unit);
    let (first, rest) = digits.split_at(1);
    let fraction = rest.trim_end_matches('0');
    write!(output, "{first}.{fraction:0<1}E{}", rest.len())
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
