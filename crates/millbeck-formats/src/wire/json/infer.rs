//! The SQL type of a JSON Schema.

use millbeck_registry::json_schema::{Kind, Type};

use crate::wire::inference::{Inference, decimal_type, map_type};
use crate::{Field, SqlType};

/// Kafka Connect's two ways to name the fields that stand for a union's branches.
const BRANCH_PREFIXES: [&str; 2] = [
    "io.confluent.connect.json.OneOf.field.",
    "connect_union_field_",
];

pub(in crate::wire) fn infer(schema: &Type, inference: &mut Inference) -> Option<SqlType> {
    inference.nested(None, |inference| match &schema.kind {
        Kind::Array(item) => Some(SqlType::Array(infer(item, inference)?.into())),
        Kind::Map(value) | Kind::Pairs(value) => infer(value, inference).map(map_type),
        Kind::Object(properties) => {
            let fields = properties
                .iter()
                .map(|property| (&property.name, infer(&property.value, inference)));
            let fields = fields.collect();
            Some(inference.record(fields))
        }
        Kind::Union(branches) => {
            let fields = branches.iter().enumerate().map(|(index, branch)| {
                (
                    format!("{}{index}", BRANCH_PREFIXES[0]),
                    infer(branch, inference),
                )
            });
            let fields = fields.collect();
            Some(inference.record(fields))
        }
        scalar => scalar_type(scalar),
    })
}

pub(super) fn scalar_type(kind: &Kind) -> Option<SqlType> {
    Some(match kind {
        Kind::Boolean => SqlType::Boolean,
        Kind::Int => SqlType::Int,
        Kind::Long => SqlType::BigInt,
        Kind::Double => SqlType::Double,
        Kind::Decimal { precision, scale } => decimal_type(*precision, *scale)?,
        Kind::String => SqlType::String,
        Kind::Bytes => SqlType::Bytes,
        Kind::Date => SqlType::Date,
        Kind::Time => SqlType::Time,
        Kind::Timestamp => SqlType::Timestamp,
        _ => return None,
    })
}

/// The branch of a union that a struct's field stands for.
pub(super) fn branch_of(field: &Field) -> Option<usize> {
    BRANCH_PREFIXES.iter().find_map(|prefix| {
        let (start, index) = field.name.split_at_checked(prefix.len())?;
        start
            .eq_ignore_ascii_case(prefix)
            .then(|| index.parse().ok())?
    })
}

pub(super) fn is_union(fields: &[Field]) -> bool {
    !fields.is_empty() && fields.iter().all(|field| branch_of(field).is_some())
}
