//! The text of a `STRING`. It is a type of our own, so that how it is kept is no part of the API.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;

use compact_str::CompactString;

/// The text of a `STRING`, which derefs to `str`. A short one needs no allocation.
///
/// ```
/// let name: millbeck_formats::SqlString = "Ada".into();
/// assert_eq!(name.to_uppercase(), "ADA");
/// ```
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SqlString(CompactString);

impl SqlString {
    /// The text.
    #[inline]
    pub fn as_str(&self) -> &str {
        &self.0
    }

    #[doc(hidden)]
    #[inline]
    pub fn heap_bytes(&self) -> usize {
        match self.0.is_heap_allocated() {
            true => self.0.capacity(),
            false => 0,
        }
    }
}

impl Deref for SqlString {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for SqlString {
    fn as_ref(&self) -> &str {
        self
    }
}

impl fmt::Display for SqlString {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self.as_str(), formatter)
    }
}

impl fmt::Debug for SqlString {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), formatter)
    }
}

macro_rules! from {
    ($($(#[$attribute:meta])* $source:ty),*) => {$(
        $(#[$attribute])*
        impl From<$source> for SqlString {
            #[inline]
            fn from(text: $source) -> Self {
                Self(text.into())
            }
        }
    )*};
}

from!(
    &str,
    &String,
    String,
    Cow<'_, str>,
    #[doc(hidden)]
    CompactString
);

macro_rules! from_parts {
    ($([$($life:lifetime)?] $part:ty),*) => {$(
        impl<$($life)?> FromIterator<$part> for SqlString {
            fn from_iter<I: IntoIterator<Item = $part>>(parts: I) -> Self {
                Self(parts.into_iter().collect())
            }
        }
    )*};
}

from_parts!([] char, ['a] &'a str, [] String);

impl From<SqlString> for String {
    fn from(text: SqlString) -> Self {
        text.0.into()
    }
}
