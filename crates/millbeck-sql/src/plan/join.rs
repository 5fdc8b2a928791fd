//! The steps of a query's joins, once their routes and the row's layout are known.

use std::sync::Arc;

use millbeck_formats::DAY_MS;

use super::inputs::Place;
use super::layout::{Layout, RowType};
use super::route::{Route, Travel};
use super::steps::{History, Join, JoinMethod, JoinWindow, KeyOrigin, NewKey, Node, Shuffle, Step};
use super::ties::{Meeting, Tie, conjunction};
use super::{Checked, Planner, gather};
use crate::expr::Compiled;
use crate::syntax::ast::{AsOf, Expr, ExprKind, JoinKind, SourceKind, Within};

impl Planner<'_> {
    /// Reads the inputs and joins them from the left. `later` is all that runs after that.
    pub(super) fn joined(
        &self,
        layout: &Layout<'_>,
        routes: &[Route],
        later: &[&Expr],
    ) -> Checked<Node> {
        let inputs = layout.inputs;
        let mut node = self.read(layout, 0)?;
        for (index, (tie, route)) in (1..).zip(inputs.ties.iter().zip(routes)) {
            let to_come = inputs.ties[index..].iter().zip(&routes[index..]);
            let needed: Vec<Place> = to_come
                .flat_map(|(tie, route)| route.evaluated(tie))
                .chain(&route.conditions)
                .chain(later.iter().copied())
                .flat_map(|expr| inputs.places(expr))
                .collect();
            let bring = |node: Node, travel: &Travel, sides: Vec<&Expr>, row: Layout<'_>| {
                let key = match travel {
                    Travel::Stays => return Checked::Ok(node),
                    Travel::Moves => NewKey::Same,
                    Travel::Reordered(order) => NewKey::Reordered(order.clone()),
                    Travel::Rekeyed => NewKey::Computed {
                        columns: compile_all(sides.iter().copied(), &row)?,
                        takes_nulls: sides.len() > 1 && tie.kind.value != JoinKind::Inner,
                    },
                };
                let spent = 0..row.places.len();
                let spent = spent.filter(|slot| !needed.contains(&row.places[*slot]));
                let step = Step::Shuffle(Arc::new(Shuffle {
                    key,
                    spent: spent.collect(),
                }));
                Ok(Node {
                    key: route.meeting.clone(),
                    ..node.then(step, inputs.text(sides))
                })
            };
            let (earlier, added) = (
                layout.of_inputs(0..index),
                layout.of_inputs(index..index + 1),
            );
            let left = bring(node, &route.left, tie.lefts().collect(), earlier)?;
            let right = self.read(layout, index)?;
            let right = bring(right, &route.right, tie.rights().collect(), added)?;
            node = self.join(left, right, tie, route, layout)?;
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

    /// The steps that give one input's part of the row.
    fn read(&self, layout: &Layout<'_>, index: usize) -> Checked<Node> {
        let scan = layout.scan(index);
        match &layout.inputs.list[index].subquery {
            Some(subquery) => self.read_subquery(subquery, &scan.source, &scan.columns),
            None => Ok(Node::scan(scan)),
        }
    }

    fn join(
        &self,
        left: Node,
        right: Node,
        tie: &Tie,
        route: &Route,
        layout: &Layout<'_>,
    ) -> Checked<Node> {
        let method = match (tie.meeting, tie.within, &tie.as_of) {
            (Meeting::ByForeignKey, ..) => {
                JoinMethod::ForeignKey(compile_all(tie.lefts(), layout)?)
            }
            (Meeting::Global, ..) => JoinMethod::Global(compile_all(tie.lefts(), layout)?),
            (_, Some(within), _) => JoinMethod::Within(join_window(within)),
            (_, _, Some(as_of)) => JoinMethod::AsOf(self.history(as_of)),
            _ if left.kind == SourceKind::Stream => JoinMethod::Lookup,
            _ => JoinMethod::PrimaryKey,
        };
        let all = conjunction(route.conditions.clone(), tie.span);
        let mut condition = layout.condition("ON", all.as_ref())?;
        let (kind, pairs) = (tie.kind.value, tie.pairs.iter());
        let pairs: Vec<String> = pairs
            .map(|it| format!("{} = {}", it.left, it.right))
            .collect();
        let mut text = pairs.join(" AND ");
        // An inner join has no rows to pad, so a filter after it does the same.
        let filter = condition.take_if(|_| kind == JoinKind::Inner);
        if condition.is_some() && !tie.rest.is_empty() {
            let (kind, span) = (ExprKind::And(tie.rest.clone()), tie.span);
            text = format!("{text} AND {}", Expr { kind, span });
        }
        let step = Step::Join(Join {
            kind,
            method,
            condition,
        });
        let mut node = left.then(step, text);
        node.width += right.width;
        node.inputs.push(right);
        Ok(match filter {
            Some(filter) => node.then(Step::Filter(filter), layout.inputs.text(&all)),
            None => node,
        })
    }

    fn history(&self, as_of: &AsOf) -> History {
        let default_ms = DAY_MS.max(as_of.grace_ms.unwrap_or(0));
        History {
            retention_ms: as_of
                .retention_ms
                .or((!self.settings.keeps_windows).then_some(default_ms)),
            grace_ms: as_of.grace_ms,
        }
    }
}

impl Node {
    /// Whether this joins a stream to a table whose rows come through a shuffle, so that each stream row
    /// must wait for the table to reach its time. ksqlDB shuffles a table whose key is in a registry's
    /// format, and does not wait for it, so neither do its programs here.
    pub(crate) fn waits_for_table(&self) -> bool {
        let (Step::Join(join), [_, table]) = (&self.step, &self.inputs[..]) else {
            return false;
        };
        let is_ksqldb = || match (&table.step, &table.inputs[..]) {
            (Step::Shuffle(_), [read]) => {
                matches!(read.step, Step::Scan(_)) && read.key.origin == KeyOrigin::Registry
            }
            _ => false,
        };
        match join.method {
            JoinMethod::Lookup => table.reads_shuffle() && !is_ksqldb(),
            JoinMethod::AsOf(_) => table.reads_shuffle(),
            _ => false,
        }
    }
}

fn compile_all<'a>(
    exprs: impl Iterator<Item = &'a Expr>,
    row: &Layout<'_>,
) -> Checked<Vec<Compiled>> {
    gather(exprs.map(|expr| row.compile(expr)))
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
