//! A bound on the work of pairing a schema's types with columns.

use std::cell::Cell;
use std::ops::Deref;

use millbeck_registry::avro::{Kind, Schema, TypeId};

use crate::SqlType;

const MAX_PARTS: usize = 500_000;

/// A schema that is being paired. Each branch of a union is tried, so where branches lead back to
/// the union, the pairs multiply with each level of the column's type.
pub(super) struct Pairing<'a> {
    schema: &'a Schema,
    parts: Cell<usize>,
}

impl<'a> Pairing<'a> {
    pub(super) fn new(schema: &'a Schema) -> Self {
        let parts = Cell::new(0);
        Self { schema, parts }
    }

    /// Counts one pair, or one type that is skipped. False once there have been too many.
    pub(super) fn admits(&self, id: TypeId, column: Option<&SqlType>) -> bool {
        let written = match &self.schema[id].kind {
            Kind::Record(fields) if column.is_some() => fields.len(),
            Kind::Enum { symbols, .. } if column.is_some() => symbols.len() / 16,
            Kind::Union(branches) => branches.len(),
            _ => 0,
        };
        let wanted = match column {
            Some(SqlType::Struct(fields)) => fields.len(),
            _ => 0,
        };
        self.parts.set(self.parts.get() + 1 + written + wanted);
        self.parts.get() <= MAX_PARTS
    }

    pub(super) fn check(&self) -> Result<(), String> {
        if self.parts.get() > MAX_PARTS {
            return Err(format!(
                "pairing the schema with the columns takes more than the limit of {MAX_PARTS} parts"
            ));
        }
        Ok(())
    }
}

impl Deref for Pairing<'_> {
    type Target = Schema;

    fn deref(&self) -> &Schema {
        self.schema
    }
}
