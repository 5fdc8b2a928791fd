//! The names that `CREATE TYPE` gives to types.

use std::collections::BTreeMap;

use millbeck_formats::SqlType;

/// Types by their names, which are in upper case. The parser puts a type in place of its name, so
/// dropping one changes nothing that was declared with it.
pub type Aliases = BTreeMap<String, SqlType>;
