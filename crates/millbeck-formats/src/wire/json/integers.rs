//! Small whole numbers, read eight digits at a time.

const ONES: u64 = u64::MAX / 255;

/// A whole number of up to 18 digits that `bytes` begin with, and the bytes after it.
#[inline(always)]
pub(super) fn small_integer(bytes: &[u8]) -> Option<(i64, &[u8])> {
    let (is_negative, digits) = match bytes {
        [b'-', digits @ ..] => (true, digits),
        digits => (false, digits),
    };
    let (mut size, mut count) = digits.first_chunk().map_or((0, 0), leading_digits);
    while let Some(digit @ b'0'..=b'9') = digits.get(count) {
        size = size.wrapping_mul(10).wrapping_add(i64::from(digit - b'0'));
        count += 1;
    }
    let longest = if *digits.first()? == b'0' { 1 } else { 18 };
    let rest = &digits[count..];
    let is_small = (1..=longest).contains(&count) && !matches!(rest, [b'.' | b'e' | b'E', ..]);
    is_small.then(|| (if is_negative { -size } else { size }, rest))
}

/// The value of the digits that these bytes begin with, and how many they are.
#[inline(always)]
fn leading_digits(bytes: &[u8; 8]) -> (i64, usize) {
    let word = u64::from_le_bytes(*bytes) ^ (ONES * u64::from(b'0'));
    // Adding sets the high bit of a byte over 9. A carry can also mark later bytes.
    let others = (word.wrapping_add(ONES * 0x76) | word) & (ONES * 0x80);
    let count = others.trailing_zeros() / 8;
    // Neighbours are joined into numbers of two digits, then four, then eight.
    let mut value = word.unbounded_shl(64 - 8 * count);
    value = (value.wrapping_mul(10) + (value >> 8)) & 0x00ff_00ff_00ff_00ff;
    value = (value.wrapping_mul(100) + (value >> 16)) & 0x0000_ffff_0000_ffff;
    value = (value.wrapping_mul(10_000) + (value >> 32)) & 0xffff_ffff;
    (value.cast_signed(), count as usize)
}

#[test]
fn a_number_is_read_as_the_standard_library_reads_it() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let digits = String::from_iter((0..random.usize(..21)).map(|_| random.digit(10)));
        let number = format!("{}{digits}", ["", "-"][random.usize(..2)]);
        let mut rest = Vec::from_iter((0..random.usize(..10)).map(|_| random.u8(..)));
        rest.drain(
            ..rest
                .iter()
                .take_while(|it| matches!(it, b'0'..=b'9' | b'-'))
                .count(),
        );
        let is_small = digits.len() <= if digits.starts_with('0') { 1 } else { 18 };
        let is_whole = rest.first().is_none_or(|next| !b".eE".contains(next));
        let expected = number.parse().ok().filter(|_| is_small && is_whole);
        assert_eq!(
            small_integer(&[number.as_bytes(), &rest].concat()),
            expected.map(|number| (number, &rest[..])),
        );
    }
}
