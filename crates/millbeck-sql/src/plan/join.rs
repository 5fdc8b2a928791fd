//! The steps of a query's joins, once their routes and the row's layout are known.

use std::sync::Arc;

use millbeck_formats::DAY_MS;

use super::inputs::Place;
use super::layout::{Layout, RowType};
use super::route::{Route, Travel};
use super::steps::{Join, JoinMethod, JoinWindow, Node, Shuffle, Step};
use crate::SqlError;
use crate::syntax::ast::{Expr, SourceKind, Within};

/// Reads the inputs and joins them from the left. `later` is all that runs after that.
pub(super) fn joined(
    layout: &Layout<'_>,
    routes: &[Route],
    later: &[&Expr],
) -> Result<Node, SqlError> {
    let inputs = layout.inputs;
    let mut node = Node::scan(layout.scan(0));
    for (index, (tie, route)) in (1..).zip(inputs.ties.iter().zip(routes)) {
        let to_come = inputs.ties[index..].iter().zip(&routes[index..]);
        let needed: Vec<Place> = to_come
            .flat_map(|(tie, route)| route.evaluated(tie))
            .chain(later.iter().copied())
            .flat_map(|expr| inputs.places(expr))
            .collect();
        let bring = |node: Node, travel, side: &Expr, row: Layout<'_>| {
            let key = match travel {
                Travel::Stays => return Ok::<_, SqlError>(node),
                Travel::Moves => None,
                Travel::Rekeyed => Some(row.compile(side)?),
            };
            let spent = (0..row.places.len()).filter(|slot| !needed.contains(&row.places[*slot]));
            let step = Step::Shuffle(Arc::new(Shuffle {
                key,
                spent: spent.collect(),
            }));
            Ok(Node {
                key: route.meeting.clone(),
                ..node.then(step, inputs.text([side]))
            })
        };
        let left = bring(node, route.left, &tie.left, layout.of_inputs(0..index))?;
        let right = Node::scan(layout.scan(index));
        let right = bring(
            right,
            route.right,
            &tie.right,
            layout.of_inputs(index..index + 1),
        )?;
        let method = match tie.within {
            Some(within) => JoinMethod::Within(join_window(within)),
            None if route.is_foreign => JoinMethod::ForeignKey(layout.compile(&tie.left)?),
            None if left.kind == SourceKind::Stream => JoinMethod::Lookup,
            None => JoinMethod::PrimaryKey,
        };
        let kind = tie.kind.value;
        node = left.then(
            Step::Join(Join { kind, method }),
            format!("{} = {}", tie.left, tie.right),
        );
        node.width += right.width;
        node.inputs.push(right);
    }
    if let Some(key) = inputs
        .synthetic_key
        .as_ref()
        .filter(|_| layout.has_synthetic_key)
    {
        node = node.then(Step::ReadKey, key.name.clone());
        node.width += 1;
    }
    Ok(node)
}

fn join_window(within: Within) -> JoinWindow {
    // Kafka Streams works this default out before it hears of `after`.
    let default_grace_ms = (DAY_MS - within.before_ms.saturating_mul(2)).max(0);
    JoinWindow {
        before_ms: within.before_ms,
        after_ms: within.after_ms,
        grace_ms: within.grace_ms.unwrap_or(default_grace_ms),
        is_eager: within.grace_ms.is_none(),
    }
}
