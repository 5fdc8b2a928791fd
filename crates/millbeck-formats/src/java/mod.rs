//! What exists only because ksqlDB's results show Java's habits.

mod double;
mod hash_map;
mod pattern;
mod regex;
mod uri;

pub(crate) use double::{parse_double, write_double};
pub use hash_map::{DEFAULT_CAPACITY, hash_map};
pub use pattern::{DatePattern, PatternError};
pub use regex::{Match, Regex, RegexError};
pub use uri::{Uri, UriError, has_whole_escapes};
