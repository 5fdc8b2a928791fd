//! What inferring columns from a schema is like in every language.

use std::collections::HashSet;

use crate::{Field, FormatError, SqlType};

/// Named types can make a short schema stand for a huge tree.
const MAX_TYPES: usize = 20_000;
const MAX_DEPTH: usize = 32;
const MAX_NAME_BYTES: usize = 1024;
/// The precision of a decimal whose schema gives none.
const DEFAULT_PRECISION: u32 = 64;
const MAX_PRECISION: u32 = 10_000;

pub(super) struct Inference {
    keeps_case: bool,
    /// The types that the current one is inside, with the names of those that have one.
    open: Vec<Option<String>>,
    types: usize,
    failure: Option<String>,
}

impl Inference {
    pub(super) fn new(keeps_case: bool) -> Self {
        Self {
            keeps_case,
            open: Vec::new(),
            types: 0,
            failure: None,
        }
    }

    /// Infers one type with `infer`, unless it is inside another of its name.
    pub(super) fn nested(
        &mut self,
        name: Option<&str>,
        infer: impl FnOnce(&mut Self) -> Option<SqlType>,
    ) -> Option<SqlType> {
        self.types += 1;
        if self.types > MAX_TYPES || self.open.len() == MAX_DEPTH {
            self.failure.get_or_insert_with(|| {
                format!("it has over {MAX_TYPES} fields, or nests over {MAX_DEPTH} deep")
            });
        }
        let is_recursive = name.is_some() && self.open.iter().any(|outer| outer.as_deref() == name);
        if self.failure.is_some() || is_recursive {
            return None;
        }
        self.open.push(name.map(str::to_owned));
        let found = infer(self);
        self.open.pop();
        found
    }

    /// A struct of those of the fields that have a type.
    pub(super) fn record(&mut self, fields: Vec<(impl AsRef<str>, Option<SqlType>)>) -> SqlType {
        let mut names = HashSet::new();
        let fields = fields.into_iter().filter_map(|(name, sql_type)| {
            let (name, sql_type) = (name.as_ref(), sql_type?);
            if name.len() > MAX_NAME_BYTES {
                self.failure
                    .get_or_insert(format!("a name is longer than {MAX_NAME_BYTES} bytes"));
            }
            let name = if self.keeps_case {
                name.to_owned()
            } else {
                name.to_uppercase()
            };
            if !names.insert(name.clone()) {
                self.failure
                    .get_or_insert(format!("two fields would be named {name}"));
            }
            Some(Field::new(name, sql_type))
        });
        SqlType::Struct(fields.collect())
    }

    pub(super) fn finish(self, found: Option<SqlType>) -> Result<Option<SqlType>, FormatError> {
        self.failure.map_or(Ok(found), |reason| {
            Err(FormatError::Schema(format!(
                "the schema cannot be turned into columns: {reason}"
            )))
        })
    }
}

pub(super) fn decimal_type(precision: Option<u32>, scale: u32) -> Option<SqlType> {
    let precision = precision.unwrap_or(DEFAULT_PRECISION);
    (scale.max(1)..=MAX_PRECISION)
        .contains(&precision)
        .then_some(SqlType::Decimal { precision, scale })
}

pub(super) fn map_type(value: SqlType) -> SqlType {
    SqlType::Map(SqlType::String.into(), value.into())
}
