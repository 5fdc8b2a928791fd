//! Orders that a store can keep.

use std::cmp::Reverse;

/// A value by which rows are [ranked](crate::Top), least first.
///
/// Integers, floats, booleans, strings and bytes are, and so are options, pairs and triples of them.
/// [`Reverse`] puts the greatest first. The order is that of [`Ord`], or of [`f64::total_cmp`].
pub trait Sortable {
    /// Appends bytes that compare as the values do. Those of one value must not begin with another's,
    /// and they are stored, so they must not change between runs.
    fn write_sortable(&self, out: &mut Vec<u8>);
}

macro_rules! integers {
    ($($number:ty),*) => {$(
        impl Sortable for $number {
            fn write_sortable(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&(self ^ Self::MIN).to_be_bytes());
            }
        }
    )*};
}

integers!(i16, i32, i64, u16, u32, u64);

impl Sortable for f64 {
    fn write_sortable(&self, out: &mut Vec<u8>) {
        let bits = self.to_bits().cast_signed();
        (if bits < 0 { bits ^ i64::MAX } else { bits }).write_sortable(out);
    }
}

impl Sortable for bool {
    fn write_sortable(&self, out: &mut Vec<u8>) {
        out.push(u8::from(*self));
    }
}

impl Sortable for String {
    fn write_sortable(&self, out: &mut Vec<u8>) {
        write_escaped(self.as_bytes(), out);
    }
}

impl Sortable for Vec<u8> {
    fn write_sortable(&self, out: &mut Vec<u8>) {
        write_escaped(self, out);
    }
}

/// Two zeros end the bytes, so a zero among them is followed by `ff`.
fn write_escaped(bytes: &[u8], out: &mut Vec<u8>) {
    for &byte in bytes {
        out.push(byte);
        if byte == 0 {
            out.push(u8::MAX);
        }
    }
    out.extend_from_slice(&[0, 0]);
}

impl<T: Sortable> Sortable for Option<T> {
    fn write_sortable(&self, out: &mut Vec<u8>) {
        self.is_some().write_sortable(out);
        if let Some(value) = self {
            value.write_sortable(out);
        }
    }
}

impl<T: Sortable> Sortable for Reverse<T> {
    fn write_sortable(&self, out: &mut Vec<u8>) {
        let from = out.len();
        self.0.write_sortable(out);
        out[from..].iter_mut().for_each(|byte| *byte = !*byte);
    }
}

impl<A: Sortable, B: Sortable> Sortable for (A, B) {
    fn write_sortable(&self, out: &mut Vec<u8>) {
        self.0.write_sortable(out);
        self.1.write_sortable(out);
    }
}

impl<A: Sortable, B: Sortable, C: Sortable> Sortable for (A, B, C) {
    fn write_sortable(&self, out: &mut Vec<u8>) {
        self.0.write_sortable(out);
        self.1.write_sortable(out);
        self.2.write_sortable(out);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes(value: &impl Sortable) -> Vec<u8> {
        let mut bytes = Vec::new();
        value.write_sortable(&mut bytes);
        bytes
    }

    #[test]
    fn bytes_sort_as_their_values_do() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut values: Vec<_> = (0..2000)
            .map(|_| {
                let text = (0..random.usize(0..3)).map(|_| [0, 1, 0xff][random.usize(0..3)]);
                let text: Vec<u8> = text.collect();
                let number = random.bool().then(|| random.i64(-2..2));
                (Reverse(text), number, random.u32(..))
            })
            .collect();
        values.sort_by_key(bytes);
        assert!(values.is_sorted());

        let doubles = [f64::MIN, -1.5, -1.0, -0.0, 0.0, 2.0, f64::INFINITY];
        assert!(doubles.iter().map(bytes).is_sorted_by(|a, b| a < b));
    }
}
