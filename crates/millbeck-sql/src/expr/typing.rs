//! Which types widen to which.

use std::sync::Arc;

use millbeck_formats::{Field, SqlType};

/// A number type's place in the order of widening.
pub(crate) fn rank(sql_type: &SqlType) -> Option<u8> {
    match sql_type {
        SqlType::Int => Some(0),
        SqlType::BigInt => Some(1),
        SqlType::Decimal { .. } => Some(2),
        SqlType::Double => Some(3),
        _ => None,
    }
}

pub(crate) fn is_number(sql_type: &SqlType) -> bool {
    rank(sql_type).is_some()
}

pub(crate) fn is_container(sql_type: &SqlType) -> bool {
    matches!(
        sql_type,
        SqlType::Array(_) | SqlType::Map(..) | SqlType::Struct(_)
    )
}

pub(crate) fn is_ordered(sql_type: &SqlType) -> bool {
    !is_container(sql_type) && *sql_type != SqlType::Boolean
}

/// Whether the type has no literal of its own, so that text stands for it.
pub(crate) fn is_written_as_text(sql_type: &SqlType) -> bool {
    matches!(
        sql_type,
        SqlType::Date | SqlType::Time | SqlType::Timestamp | SqlType::Bytes
    )
}

/// The digits before and after the point of an exact number type.
pub(crate) fn digits(sql_type: &SqlType) -> Option<(u32, u32)> {
    match *sql_type {
        SqlType::Int => Some((10, 0)),
        SqlType::BigInt => Some((19, 0)),
        SqlType::Decimal { precision, scale } => Some((precision - scale, scale)),
        _ => None,
    }
}

/// The decimal type with these digits before and after the point.
pub(crate) fn decimal(whole: u32, scale: u32) -> SqlType {
    SqlType::Decimal {
        precision: whole.saturating_add(scale).max(1),
        scale,
    }
}

/// The narrowest type that values of both types can become without a `CAST`.
pub(crate) fn common(left: &SqlType, right: &SqlType) -> Option<SqlType> {
    let inner = |left: &SqlType, right: &SqlType| common(left, right).map(Arc::new);
    Some(match (left, right) {
        _ if left == right => left.clone(),
        (SqlType::String, other) | (other, SqlType::String) if is_written_as_text(other) => {
            other.clone()
        }
        (SqlType::Array(left), SqlType::Array(right)) => SqlType::Array(inner(left, right)?),
        (SqlType::Map(left_key, left), SqlType::Map(right_key, right)) => {
            SqlType::Map(inner(left_key, right_key)?, inner(left, right)?)
        }
        (SqlType::Struct(left), SqlType::Struct(right)) => {
            SqlType::Struct(union(left, right)?.into())
        }
        _ => match if rank(left)? < rank(right)? {
            right
        } else {
            left
        } {
            SqlType::Decimal { .. } => {
                let (left, right) = (digits(left)?, digits(right)?);
                decimal(left.0.max(right.0), left.1.max(right.1))
            }
            wider => wider.clone(),
        },
    })
}

fn union(left: &[Field], right: &[Field]) -> Option<Vec<Field>> {
    let mut fields = left.to_vec();
    for field in right {
        match fields.iter_mut().find(|known| known.name == field.name) {
            Some(known) => known.sql_type = common(&known.sql_type, &field.sql_type)?,
            None => fields.push(field.clone()),
        }
    }
    Some(fields)
}
