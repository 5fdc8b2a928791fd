//! A record's headers, which stay encoded because most operators only pass them along.

use std::fmt;
use std::sync::Arc;

use millbeck_varint as varint;

use super::field;

/// The headers of a record in a batch: still encoded, and known to be well formed.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct RawHeaders<'a> {
    count: usize,
    entries: &'a [u8],
}

impl<'a> RawHeaders<'a> {
    /// No headers.
    pub const NONE: RawHeaders<'static> = RawHeaders {
        count: 0,
        entries: &[],
    };

    /// Whether there are no headers.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Each header's name and value, in order. A name may occur more than once.
    pub fn iter(&self) -> impl Iterator<Item = (&'a str, Option<&'a [u8]>)> + use<'a> {
        let mut entries = self.entries;
        std::iter::from_fn(move || take_entry(&mut entries))
    }

    /// Checks the section that ends a record.
    #[inline]
    pub(super) fn parse(section: &'a [u8]) -> Option<Self> {
        if matches!(section, [0]) {
            Some(RawHeaders::NONE)
        } else {
            Self::parse_entries(section)
        }
    }

    fn parse_entries(mut section: &'a [u8]) -> Option<Self> {
        let count = usize::try_from(varint::take_signed(&mut section)?).ok()?;
        let entries = section;
        for _ in 0..count {
            take_entry(&mut section)?;
        }
        section.is_empty().then_some(Self { count, entries })
    }

    /// How many bytes they take in a record.
    #[inline]
    #[doc(hidden)]
    pub fn encoded_len(&self) -> usize {
        varint::signed_len(self.count as i64) + self.entries.len()
    }

    #[inline]
    pub(super) fn encode(&self, output: &mut Vec<u8>) {
        varint::put_signed(output, self.count as i64);
        if !self.is_empty() {
            output.extend_from_slice(self.entries);
        }
    }
}

fn take_entry<'a>(input: &mut &'a [u8]) -> Option<(&'a str, Option<&'a [u8]>)> {
    let name = std::str::from_utf8(field::take(input)??).ok()?;
    Some((name, field::take(input)?))
}

impl fmt::Debug for RawHeaders<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.iter()).finish()
    }
}

/// Headers that outlive their batch. One pointer wide; an empty set and a clone allocate nothing.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Headers(Option<Arc<Encoded>>);

#[derive(Clone, Default, PartialEq, Eq)]
struct Encoded {
    count: usize,
    entries: Vec<u8>,
}

impl Headers {
    /// The form that [`BatchBuilder::push`](crate::BatchBuilder::push) takes.
    #[inline]
    pub fn as_raw(&self) -> RawHeaders<'_> {
        self.0
            .as_deref()
            .map_or(RawHeaders::NONE, |encoded| RawHeaders {
                count: encoded.count,
                entries: &encoded.entries,
            })
    }

    /// Whether there are no headers.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Each header's name and value, in order. A name may occur more than once.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Option<&[u8]>)> {
        self.as_raw().iter()
    }

    /// The value of the last header with this name, unless there is none or it is null.
    ///
    /// ```
    /// let mut headers = millbeck_log::Headers::from_iter([("hop", Some("a")), ("hop", Some("b"))]);
    /// assert_eq!(headers.last("hop"), Some(&b"b"[..]));
    /// headers.push("trace", None);
    /// headers.remove("hop");
    /// assert_eq!(headers.iter().collect::<Vec<_>>(), [("trace", None)]);
    /// ```
    pub fn last(&self, name: &str) -> Option<&[u8]> {
        self.iter().filter(|header| header.0 == name).last()?.1
    }

    /// Removes every header with this name.
    pub fn remove(&mut self, name: &str) {
        *self = self.iter().filter(|header| header.0 != name).collect();
    }

    /// Adds a header after the others.
    pub fn push(&mut self, name: &str, value: Option<&[u8]>) {
        let encoded = Arc::make_mut(self.0.get_or_insert_default());
        encoded.count += 1;
        field::put(&mut encoded.entries, Some(name.as_bytes()));
        field::put(&mut encoded.entries, value);
    }
}

impl From<RawHeaders<'_>> for Headers {
    #[inline]
    fn from(raw: RawHeaders<'_>) -> Self {
        Self((!raw.is_empty()).then(|| {
            Arc::new(Encoded {
                count: raw.count,
                entries: raw.entries.to_vec(),
            })
        }))
    }
}

impl<Name: AsRef<str>, Value: AsRef<[u8]>> FromIterator<(Name, Option<Value>)> for Headers {
    fn from_iter<Pairs: IntoIterator<Item = (Name, Option<Value>)>>(pairs: Pairs) -> Self {
        let mut headers = Self::default();
        for (name, value) in pairs {
            headers.push(name.as_ref(), value.as_ref().map(AsRef::as_ref));
        }
        headers
    }
}

impl fmt::Debug for Headers {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_raw().fmt(formatter)
    }
}
