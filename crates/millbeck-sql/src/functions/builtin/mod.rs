//! The functions that Millbeck comes with.

mod aggregates;
mod generic;
mod numbers;
mod sequences;
mod strings;
mod time;

use super::Function;

pub(super) fn all() -> impl Iterator<Item = Function> {
    [
        aggregates::all(),
        generic::all(),
        numbers::all(),
        sequences::all(),
        strings::all(),
        time::all(),
    ]
    .into_iter()
    .flatten()
}
