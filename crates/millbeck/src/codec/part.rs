//! What goes through the shuffle of an aggregation in parts: one record's value, or an aggregate of several.
//!
//! A tag says which. An aggregate follows the big-endian count of its records, unless it is null.

use millbeck_state::BoxError;

use super::Data;

const ONE: u8 = 0;
const SEVERAL: u8 = 1;
const SEVERAL_OF_NULL: u8 = 2;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Part<V, A> {
    One(V),
    Several { records: u32, aggregate: A },
}

/// The bytes of a record's own value, given those of its part. Those of several stay as they are.
pub(crate) fn value_of_part(part: &[u8]) -> &[u8] {
    part.strip_prefix(&[ONE]).unwrap_or(part)
}

impl<V, A> Part<V, A> {
    #[inline]
    pub(crate) fn records(&self) -> u32 {
        match self {
            Self::One(_) => 1,
            Self::Several { records, .. } => *records,
        }
    }
}

impl<V: Data, A: Data> Data for Part<V, A> {
    const ENCODING: Option<&'static str> = V::ENCODING;

    #[inline]
    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
        match self {
            Self::One(value) => {
                out.push(ONE);
                value.encode(out)
            }
            Self::Several { records, aggregate } => {
                let is_null = aggregate.is_null();
                out.push(if is_null { SEVERAL_OF_NULL } else { SEVERAL });
                out.extend_from_slice(&records.to_be_bytes());
                if is_null {
                    Ok(())
                } else {
                    aggregate.encode(out)
                }
            }
        }
    }

    #[inline]
    fn decode(bytes: &[u8]) -> Result<Self, BoxError> {
        const UNREADABLE: &str =
            "a part of an aggregate is damaged, or was written by a newer release";
        let (&tag, rest) = bytes.split_first().ok_or(UNREADABLE)?;
        if tag == ONE {
            return V::decode(rest).map(Self::One);
        }
        let (records, rest) = rest.split_first_chunk().ok_or(UNREADABLE)?;
        let aggregate = match (tag, rest) {
            (SEVERAL, _) => A::decode(rest)?,
            (SEVERAL_OF_NULL, []) => A::null().ok_or(UNREADABLE)?,
            _ => return Err(UNREADABLE.into()),
        };
        let records = u32::from_be_bytes(*records);
        Ok(Self::Several { records, aggregate })
    }

    fn null() -> Option<Self> {
        V::null().map(Self::One)
    }

    #[inline]
    fn is_null(&self) -> bool {
        matches!(self, Self::One(value) if value.is_null())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Sample = Part<i32, Option<i32>>;

    #[test]
    fn each_kind_has_its_bytes() {
        let several = |aggregate| Sample::Several {
            records: 3,
            aggregate,
        };
        for (part, bytes) in [
            (Sample::One(7), &[0, 0, 0, 0, 7][..]),
            (several(Some(7)), &[1, 0, 0, 0, 3, 0, 0, 0, 7]),
            (several(None), &[2, 0, 0, 0, 3]),
        ] {
            let mut encoded = Vec::new();
            part.encode(&mut encoded).unwrap();
            assert_eq!((&*encoded, Sample::decode(bytes).unwrap()), (bytes, part));
        }
        let refusal = Sample::decode(&[3, 0, 0, 0, 3]).unwrap_err().to_string();
        assert!(refusal.contains("a newer release"), "{refusal}");
    }
}
