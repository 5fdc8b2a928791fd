//! The SQL type of an Avro schema.

use millbeck_registry::avro::{Kind, Logical, Schema, Type, TypeId};

use crate::SqlType;
use crate::wire::inference::{Inference, decimal_type, map_type};

pub(in crate::wire) fn infer(schema: &Schema, inference: &mut Inference) -> Option<SqlType> {
    infer_type(schema, schema.root(), inference)
}

fn infer_type(schema: &Schema, id: TypeId, inference: &mut Inference) -> Option<SqlType> {
    let avro = &schema[id];
    let record = |fields: Vec<(&str, TypeId)>, inference: &mut Inference| {
        let fields = fields
            .into_iter()
            .map(|(name, id)| (name, infer_type(schema, id, inference)));
        let fields = fields.collect();
        Some(inference.record(fields))
    };
    match &avro.kind {
        Kind::Array(item) => inference.nested(None, |inference| match &schema[*item] {
            Type {
                logical: Some(Logical::MapEntry),
                kind: Kind::Record(fields),
                name,
                ..
            } => {
                let value = fields.iter().find(|field| field.name == "value")?.type_id;
                inference.nested(Some(name), |inference| {
                    infer_type(schema, value, inference).map(map_type)
                })
            }
            _ => Some(SqlType::Array(infer_type(schema, *item, inference)?.into())),
        }),
        Kind::Map(value) => inference.nested(None, |inference| {
            infer_type(schema, *value, inference).map(map_type)
        }),
        Kind::Record(fields) => inference.nested(Some(&avro.name), |inference| {
            record(
                fields
                    .iter()
                    .map(|field| (&*field.name, field.type_id))
                    .collect(),
                inference,
            )
        }),
        Kind::Union(branches) => match present_branches(schema, branches).as_slice() {
            [] => None,
            [(_, only)] => infer_type(schema, *only, inference),
            several => inference.nested(None, |inference| record(several.to_vec(), inference)),
        },
        _ => inference.nested(None, |_| scalar_type(avro, false)),
    }
}

/// A union's branches but null, with the names of the fields that stand for them.
pub(super) fn present_branches<'a>(
    schema: &'a Schema,
    branches: &[TypeId],
) -> Vec<(&'a str, TypeId)> {
    let present = branches
        .iter()
        .filter(|id| !matches!(schema[**id].kind, Kind::Null));
    present.map(|id| (schema[*id].short_name(), *id)).collect()
}

/// Times that are finer than a millisecond are plain numbers, as in ksqlDB, unless `as_time`.
pub(super) fn scalar_type(avro: &Type, as_time: bool) -> Option<SqlType> {
    Some(match (avro.logical, &avro.kind) {
        (Some(Logical::Decimal { precision, scale }), _) => decimal_type(precision, scale)?,
        (Some(Logical::Date), _) => SqlType::Date,
        (Some(Logical::Time(units)), _) if units == 1 || as_time => SqlType::Time,
        (Some(Logical::Timestamp(units)), _) if units == 1 || as_time => SqlType::Timestamp,
        (_, Kind::Boolean) => SqlType::Boolean,
        (_, Kind::Int) => SqlType::Int,
        (_, Kind::Long) => SqlType::BigInt,
        (_, Kind::Float | Kind::Double) => SqlType::Double,
        (_, Kind::String | Kind::Enum { .. }) => SqlType::String,
        (_, Kind::Bytes | Kind::Fixed(_)) => SqlType::Bytes,
        _ => return None,
    })
}
