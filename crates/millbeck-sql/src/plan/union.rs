//! `UNION ALL`: the columns and the key that its parts agree on.

use millbeck_formats::{Field, SqlType};

use super::query::Analysis;
use super::steps::{KeyLayout, KeyOrigin, Node, Step};
use super::subquery::Shape;
use crate::SqlError;
use crate::expr::typing;
use crate::syntax::ast::{ExprKind, SourceKind};

/// The rows of a union whose parts have these shapes. Casts each item that has a narrower type.
pub(super) fn shape(selects: &mut [Analysis], shapes: &[Shape]) -> Result<Shape, SqlError> {
    let first = &shapes[0];
    let mut fields = first.fields.clone();
    for (select, shape) in selects.iter().zip(shapes) {
        check_alike(first, shape, select)?;
        for ((field, item), own) in fields.iter_mut().zip(&select.items).zip(&shape.fields) {
            let (before, own) = (&field.sql_type, &own.sql_type);
            field.sql_type = typing::common(before, own).ok_or_else(|| {
                let message = format!("this is {own}, but {before} earlier in the UNION ALL");
                SqlError::mistake(message, item.expr.span)
                    .with_help("columns are matched by position; reorder them, or use CAST")
            })?;
        }
    }
    for (select, shape) in selects.iter_mut().zip(shapes) {
        for ((field, item), own) in fields.iter().zip(&mut select.items).zip(&shape.fields) {
            if own.sql_type != field.sql_type {
                item.expr.kind = ExprKind::Cast(item.expr.clone().into(), field.sql_type.clone());
            }
        }
    }
    let has_same_key = |shape: &Shape| {
        let is_uncast = |at: &usize| *shape.type_at(*at) == fields[*at].sql_type;
        shape.key_positions == first.key_positions
            && shape.key.window.is_none()
            && shape.key_positions.iter().all(is_uncast)
    };
    let (key, key_positions) = match first.kind {
        // Two tables may have the same key, so a row's is the number of its part, and its key there.
        SourceKind::Table => {
            let mut key = KeyLayout::computed(vec![Field::new("KEY", SqlType::Bytes)], None);
            key.origin = KeyOrigin::Settled;
            (key, Vec::new())
        }
        SourceKind::Stream if shapes.iter().all(has_same_key) => {
            let mut key = first.key.clone();
            key.origin = KeyOrigin::Scattered;
            (key, first.key_positions.clone())
        }
        SourceKind::Stream => (KeyLayout::scattered(Vec::new()), Vec::new()),
    };
    Ok(Shape {
        kind: first.kind,
        fields,
        key,
        key_positions,
        key_text: None,
    })
}

fn check_alike(first: &Shape, shape: &Shape, select: &Analysis) -> Result<(), SqlError> {
    let (count, wanted) = (shape.fields.len(), first.fields.len());
    let message = if shape.kind != first.kind {
        format!(
            "this gives a {}, but the first part of the UNION ALL gives a {}",
            shape.kind, first.kind
        )
    } else if count != wanted {
        let count = crate::counted(count as u64, "column");
        format!("this has {count}, but the first part of the UNION ALL has {wanted}")
    } else {
        return Ok(());
    };
    Err(SqlError::mistake(message, select.query.select.span))
}

/// The step that merges the parts. Its key is left to the caller.
pub(super) fn node(mut parts: Vec<Node>) -> Node {
    let mut node = parts.remove(0).then(Step::Union, String::new());
    node.inputs.extend(parts);
    node
}
