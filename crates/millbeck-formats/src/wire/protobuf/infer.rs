//! The SQL type of a Protobuf message.

use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};

use super::known::Known;
use super::scalar::Scalar;
use crate::SqlType;
use crate::wire::inference::{Inference, map_type};

pub(in crate::wire) fn infer(
    message: &MessageDescriptor,
    inference: &mut Inference,
) -> Option<SqlType> {
    inference.nested(Some(message.full_name()), |inference| {
        let mut fields = Vec::new();
        for (name, members) in oneofs(message) {
            let members = members
                .iter()
                .map(|member| (member.name(), field_type(member, inference)));
            let members = members.collect();
            fields.push((name, Some(inference.record(members))));
        }
        // Columns come in the order of the text, and `fields()` in that of the numbers.
        let declared = message.descriptor_proto().field.iter();
        for field in declared.filter_map(|field| message.get_field_by_name(field.name())) {
            if field
                .containing_oneof()
                .is_none_or(|oneof| oneof.is_synthetic())
            {
                fields.push((field.name().to_owned(), field_type(&field, inference)));
            }
        }
        Some(inference.record(fields))
    })
}

/// Each `oneof`, with the name that Kafka Connect gives the struct of its members.
pub(super) fn oneofs(message: &MessageDescriptor) -> Vec<(String, Vec<FieldDescriptor>)> {
    let real = message
        .oneofs()
        .enumerate()
        .filter(|(_, oneof)| !oneof.is_synthetic());
    real.map(|(index, oneof)| {
        (
            format!("{}_{index}", oneof.name()),
            oneof.fields().collect(),
        )
    })
    .collect()
}

/// The message of a `map` field's entries, or of a repeated field that is spelt like one.
pub(super) fn entry_of(field: &FieldDescriptor) -> Option<MessageDescriptor> {
    let Kind::Message(entry) = field.kind() else {
        return None;
    };
    let names: Vec<_> = entry
        .fields()
        .map(|field| field.name().to_owned())
        .collect();
    (is_repeated(field) && names == ["key", "value"]).then_some(entry)
}

pub(super) fn is_repeated(field: &FieldDescriptor) -> bool {
    field.is_list() || field.is_map()
}

fn field_type(field: &FieldDescriptor, inference: &mut Inference) -> Option<SqlType> {
    if let Some(entry) = entry_of(field).filter(|entry| entry.name().ends_with("Entry")) {
        let value = entry.get_field_by_name("value")?;
        return inference.nested(Some(entry.full_name()), |inference| {
            field_type(&value, inference).map(map_type)
        });
    }
    let item = match field.kind() {
        _ if field.is_group() => None,
        Kind::Message(message) => match Known::of(&message) {
            Some(known) => known.sql_type(&message, field),
            None => infer(&message, inference),
        },
        kind => inference.nested(None, |_| Some(Scalar::of(&kind)?.sql_type())),
    }?;
    Some(if field.is_list() {
        SqlType::Array(item.into())
    } else {
        item
    })
}
