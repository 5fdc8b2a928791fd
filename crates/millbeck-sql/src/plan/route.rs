//! Decides where the two sides of each join meet: which stays, and which is shuffled to it.

use millbeck_formats::{Field, SqlType};

use super::inputs::Inputs;
use super::keys::Key;
use super::layout::type_of;
use super::steps::{KeyLayout, KeyOrigin};
use super::ties::Tie;
use super::{Planner, formats};
use crate::SqlError;
use crate::catalog::{Column, KeyWindow, Source};
use crate::syntax::ast::{Expr, JoinKind, SourceKind};
use crate::syntax::quote_name;

/// How one join's sides come together.
pub(super) struct Route {
    pub left: Travel,
    pub right: Travel,
    /// The keys that both sides have when they meet, or in a foreign-key join the right side.
    pub meeting: KeyLayout,
    pub is_foreign: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Travel {
    Stays,
    /// It has the right key, in the wrong format or partition.
    Moves,
    /// Its side of the condition becomes its key.
    Rekeyed,
}

impl Route {
    /// The sides of the condition that have to be evaluated. The others are keys already.
    pub(super) fn evaluated<'a>(&self, tie: &'a Tie) -> impl Iterator<Item = &'a Expr> + use<'a> {
        let left = (self.left == Travel::Rekeyed || self.is_foreign).then_some(&tie.left);
        left.into_iter()
            .chain((self.right == Travel::Rekeyed).then_some(&tie.right))
    }
}

impl Planner<'_> {
    /// Routes the joins from the left, moving `key` along.
    pub(super) fn routes(&self, inputs: &Inputs, key: &mut Key) -> Result<Vec<Route>, SqlError> {
        let mut equals = match key.columns.as_slice() {
            [only] => only.clone(),
            _ => Vec::new(),
        };
        let mut routes = Vec::new();
        for (index, tie) in (1..).zip(&inputs.ties) {
            let route = self.route(inputs, index, &key.layout, equals.contains(&tie.left))?;
            if !route.is_foreign {
                tie.equate(&mut equals);
                key.join(tie, &equals, route.meeting.clone(), inputs);
            }
            routes.push(route);
        }
        Ok(routes)
    }

    fn route(
        &self,
        inputs: &Inputs,
        index: usize,
        left: &KeyLayout,
        is_keyed: bool,
    ) -> Result<Route, SqlError> {
        let (tie, first, added) = (
            &inputs.ties[index - 1],
            inputs.leftmost(),
            &inputs.list[index].source,
        );
        let key_type = self.key_type(inputs, tie)?;
        let is_foreign = first.kind == SourceKind::Table && !is_keyed;
        if is_foreign {
            self.check_foreign(tie, index, first)?;
        } else if self.settings.is_strict {
            check_partitions(tie, first, added)?;
        }
        let has_key = added.key.columns.len() == 1
            && inputs.place(&tie.right) == Some((index, Column::Key(0)));
        let right = KeyLayout::of(added);
        let sides = [(left, is_keyed && !is_foreign), (&right, has_key)];
        if left.window.is_some() {
            self.check_windowed(tie, sides)?;
        }

        // A stream goes to a table, since a table that is on its way would miss the stream's first rows.
        let preference = if first.kind == added.kind {
            [0, 1]
        } else {
            [1, 1]
        };
        let staying = preference.into_iter().map(|side| sides[side]);
        let mut staying =
            staying.filter(|(side, is_keyed)| *is_keyed && side.origin != KeyOrigin::Registry);
        let host = staying.next().map(|(side, _)| side);
        let travel = |(side, is_keyed): (&KeyLayout, bool)| match host {
            _ if !is_keyed => Travel::Rekeyed,
            Some(host) if host.origin == side.origin && host.part.format == side.part.format => {
                Travel::Stays
            }
            _ => Travel::Moves,
        };
        let mut meeting = host
            .cloned()
            .unwrap_or_else(|| KeyLayout::computed(vec![Field::new("KEY", key_type)], None));
        meeting.window = left.window;
        Ok(Route {
            left: if is_foreign {
                Travel::Stays
            } else {
                travel(sides[0])
            },
            right: travel(sides[1]),
            meeting,
            is_foreign,
        })
    }

    fn key_type(&self, inputs: &Inputs, tie: &Tie) -> Result<SqlType, SqlError> {
        let left = type_of(&tie.left, inputs, self.functions)?;
        let right = type_of(&tie.right, inputs, self.functions)?;
        if left != right {
            let message =
                format!("the sides of a join must have one type, but these are {left} and {right}");
            let cast = format!("write CAST({} AS {right})", tie.left);
            return Err(SqlError::mistake(message, tie.span).with_help(cast));
        }
        formats::check_key_type(&left, tie.span).map(|()| left)
    }

    fn check_foreign(&self, tie: &Tie, index: usize, first: &Source) -> Result<(), SqlError> {
        let not_key = format!(
            "{} is not the key of the left side, so this joins by a foreign key",
            tie.left
        );
        let refuse =
            |message, span| Err(SqlError::mistake(message, span).with_label(not_key.clone()));
        if matches!(tie.kind.value, JoinKind::Right | JoinKind::Full) {
            return refuse(
                "tables are joined by a foreign key only with JOIN or LEFT JOIN",
                tie.kind.span,
            );
        }
        if first.window.is_some() {
            return refuse(
                "windowed tables are joined only by their keys",
                tie.left.span,
            );
        }
        if index > 1 && self.settings.is_strict {
            return refuse(
                "only a query's first join can be by a foreign key",
                tie.left.span,
            )
            .map_err(|error| error.with_help("keep the earlier joins in a table of their own"));
        }
        Ok(())
    }

    /// A window belongs to its key, so it cannot go with another.
    fn check_windowed(&self, tie: &Tie, sides: [(&KeyLayout, bool); 2]) -> Result<(), SqlError> {
        let [(left, left_is_keyed), (right, right_is_keyed)] = sides;
        if !left_is_keyed || !right_is_keyed {
            let side = if left_is_keyed { &tie.right } else { &tie.left };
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
        let must_move = [left, right]
            .iter()
            .any(|side| side.origin == KeyOrigin::Registry);
        if are_alike || must_move || !self.settings.is_strict {
            return Ok(());
        }
        Err(SqlError::mistake(
            "these windowed sources differ in window size or key format",
            tie.span,
        )
        .with_help("declare both with the same WINDOW_SIZE and KEY_FORMAT"))
    }
}

fn check_partitions(tie: &Tie, left: &Source, right: &Source) -> Result<(), SqlError> {
    if left.partitions == right.partitions {
        return Ok(());
    }
    let [(left, count), (right, other)] =
        [left, right].map(|side| (quote_name(&side.name), side.partitions));
    let message = format!(
        "a join needs equally many partitions on both sides, but {left} has {count} and {right} has {other}"
    );
    Err(SqlError::mistake(message, tie.kind.span).with_help(format!(
        "join a copy of {right} that is made WITH (PARTITIONS={count})"
    )))
}
