//! Decides where the two sides of each join meet: which stays, and which is shuffled to it.

use millbeck_formats::{Field, SqlType};

use super::inputs::Inputs;
use super::keys::Key;
use super::layout::type_of;
use super::steps::{KeyLayout, KeyOrigin};
use super::ties::{Meeting, Pair, Tie};
use super::{Planner, formats};
use crate::SqlError;
use crate::catalog::KeyWindow;
use crate::syntax::ast::{Expr, JoinKind, SourceKind};

/// How one join's sides come together.
pub(super) struct Route {
    pub left: Travel,
    pub right: Travel,
    /// The keys that both sides have when they meet, or only the right side if the left keeps its own.
    pub meeting: KeyLayout,
    /// What two rows that have met must pass to be partners.
    pub conditions: Vec<Expr>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Travel {
    Stays,
    /// It has the right key, in the wrong format or partition.
    Moves,
    /// It has the right key columns, which it takes in this order.
    Reordered(Vec<usize>),
    /// Its side of the condition becomes its key.
    Rekeyed,
}

/// A side's keys, and which of their columns the pairs are, if they are all of them.
type Side<'a> = (&'a KeyLayout, Option<&'a [usize]>);

impl Route {
    /// The parts of the condition that have to be evaluated. The others are keys already.
    pub(super) fn evaluated<'a>(&'a self, tie: &'a Tie) -> impl Iterator<Item = &'a Expr> {
        let needs_left = self.left == Travel::Rekeyed || tie.meeting != Meeting::ByKey;
        let lefts = tie.lefts().filter(move |_| needs_left);
        let rights = tie.rights().filter(|_| self.right == Travel::Rekeyed);
        lefts.chain(rights).chain(&self.conditions)
    }
}

impl Planner<'_> {
    /// Routes the joins from the left, moving `key` along.
    pub(super) fn routes(&self, inputs: &Inputs, key: &mut Key) -> Result<Vec<Route>, SqlError> {
        let mut routes = Vec::new();
        for (index, tie) in (1..).zip(&inputs.ties) {
            let route = self.route(inputs, index, &key.layout)?;
            if tie.meeting == Meeting::ByKey {
                key.join(tie, route.meeting.clone(), inputs);
            }
            routes.push(route);
        }
        Ok(routes)
    }

    fn route(&self, inputs: &Inputs, index: usize, left: &KeyLayout) -> Result<Route, SqlError> {
        let (tie, added) = (&inputs.ties[index - 1], &inputs.list[index]);
        let (right, columns) = (added.key(), self.key_columns(inputs, tie)?);
        let is_by_key = tie.meeting == Meeting::ByKey;
        let sides: [Side<'_>; 2] = [
            (left, tie.left_key.as_deref().filter(|_| is_by_key)),
            (&right, tie.right_key.as_deref()),
        ];
        if right.window.is_some() {
            self.check_windowed(tie, sides)?;
        }

        // A stream goes to a table, since a table that is on its way would miss the stream's first rows.
        let preference = if inputs.leftmost().kind == added.source.kind {
            [0, 1]
        } else {
            [1, 1]
        };
        let mut staying = preference.into_iter().map(|side| sides[side]);
        let host = staying.find(|(side, order)| {
            order.is_some_and(<[usize]>::is_sorted)
                && (side.origin.is_reliable() || tie.meeting == Meeting::Global)
        });
        let host = host.map(|(side, _)| side);
        let travel = |(side, order): Side<'_>| match (order, host) {
            (None, _) => Travel::Rekeyed,
            (Some(order), _) if !order.is_sorted() => Travel::Reordered(order.to_vec()),
            (_, Some(host)) if is_placed_alike(side, host) => Travel::Stays,
            _ => Travel::Moves,
        };
        let mut meeting = host
            .cloned()
            .unwrap_or_else(|| KeyLayout::computed(columns, None));
        meeting.window = left.window.filter(|_| is_by_key);
        let mut route = Route {
            left: if is_by_key {
                travel(sides[0])
            } else {
                Travel::Stays
            },
            right: travel(sides[1]),
            meeting,
            conditions: tie.rest.clone(),
        };
        if may_match_nulls(tie, &route, inputs) {
            let equalities = tie.pairs.iter().map(|pair| pair.whole.clone());
            route.conditions.splice(..0, equalities);
        }
        Ok(route)
    }

    /// The columns of a key that is made from the pairs.
    fn key_columns(&self, inputs: &Inputs, tie: &Tie) -> Result<Vec<Field>, SqlError> {
        let column = |(index, pair)| {
            let sql_type = self.key_type(inputs, pair)?;
            Ok(Field::new(format!("KEY_{index}"), sql_type))
        };
        tie.pairs.iter().enumerate().map(column).collect()
    }

    fn key_type(&self, inputs: &Inputs, pair: &Pair) -> Result<SqlType, SqlError> {
        let left = type_of(&pair.left, inputs, self.functions)?;
        let right = type_of(&pair.right, inputs, self.functions)?;
        if left != right {
            let message =
                format!("the sides of a join must have one type, but these are {left} and {right}");
            let cast = format!("write CAST({} AS {right})", pair.left);
            return Err(SqlError::mistake(message, pair.whole.span).with_help(cast));
        }
        formats::check_key_type(&left, pair.whole.span).map(|()| left)
    }

    /// A window belongs to its key, so it cannot go with another.
    fn check_windowed(&self, tie: &Tie, sides: [Side<'_>; 2]) -> Result<(), SqlError> {
        let [(left, left_order), (right, right_order)] = sides;
        if left_order.is_none() || right_order.is_none() {
            let pair = &tie.pairs[0];
            let side = if left_order.is_some() {
                &pair.right
            } else {
                &pair.left
            };
            return Err(SqlError::mistake(
                "windowed sources are joined only by their keys",
                side.span,
            )
            .with_label("this is not the key"));
        }
        let size_ms = |side: &KeyLayout| match side.window {
            Some(KeyWindow::Time { size_ms, .. }) => Some(size_ms),
            _ => None,
        };
        let are_alike = size_ms(left) == size_ms(right) && left.part.format == right.part.format;
        let is_declared = |side: &KeyLayout| matches!(side.origin, KeyOrigin::Topic { .. });
        if are_alike || !(is_declared(left) && is_declared(right)) || !self.settings.is_strict {
            return Ok(());
        }
        Err(SqlError::mistake(
            "these windowed sources differ in window size or key format",
            tie.span,
        )
        .with_help("declare both with the same WINDOW_SIZE and KEY_FORMAT"))
    }
}

fn is_placed_alike(side: &KeyLayout, host: &KeyLayout) -> bool {
    // The bytes of several columns may hold their names.
    let has_same_bytes = side.part.columns.len() == 1 || side.part.same_bytes_as(&host.part);
    side.origin == host.origin && side.part.format == host.part.format && has_same_bytes
}

/// Whether two keys can be equal though a column of theirs is null, which in SQL equals nothing.
///
/// A key that is made for an inner join is null as a whole if any column is. That of an outer join
/// cannot be, since a row without a partner still needs the other columns.
fn may_match_nulls(tie: &Tie, route: &Route, inputs: &Inputs) -> bool {
    let is_made = [&route.left, &route.right].contains(&&Travel::Rekeyed);
    tie.pairs.len() > 1
        && tie.meeting == Meeting::ByKey
        && match tie.kind.value {
            JoinKind::Inner => !is_made,
            // One key cannot have two rows.
            JoinKind::Full => inputs.leftmost().kind == SourceKind::Stream,
            JoinKind::Left | JoinKind::Right => true,
        }
}
