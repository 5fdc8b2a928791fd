//! The functions that Millbeck comes with, in a file for each family.

mod aggregates;
mod arrays;
mod choices;
mod lambdas;
mod limits;
mod maps;
mod math;
mod numbers;
mod sequences;
mod strings;
mod tables;
mod time;

use super::Function;

pub(super) fn all() -> impl Iterator<Item = Function> {
    let families = [
        ("Aggregates", aggregates::all()),
        ("Arrays", arrays::all()),
        ("Choices", choices::all()),
        ("Dates and times", time::all()),
        ("Lambdas", lambdas::all()),
        ("Maps", maps::all()),
        ("Numbers", math::all()),
        ("Numbers", numbers::all()),
        ("Strings", sequences::all()),
        ("Strings", strings::all()),
        ("Table functions", tables::all()),
    ];
    families.into_iter().flat_map(|(category, functions)| {
        let functions = functions.into_iter();
        functions.map(move |function| function.in_category(category))
    })
}
