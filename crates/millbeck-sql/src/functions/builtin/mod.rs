//! The functions that Millbeck comes with, in a file for each family.

mod aggregates;
mod arrays;
mod choices;
mod encodings;
mod json;
mod lambdas;
mod limits;
mod maps;
mod masks;
mod math;
mod numbers;
mod regexes;
mod sequences;
mod strings;
mod tables;
mod time;
mod time_text;
mod urls;

pub(crate) use limits::{check_as_text, check_growth, check_length};

use super::Function;

pub(super) fn all() -> impl Iterator<Item = Function> {
    let families = [
        ("Aggregates", aggregates::all()),
        ("Arrays", arrays::all()),
        ("Choices", choices::all()),
        ("Dates and times", time::all()),
        ("Dates and times", time_text::all()),
        ("Encodings", encodings::all()),
        ("JSON", json::all()),
        ("Lambdas", lambdas::all()),
        ("Maps", maps::all()),
        ("Numbers", math::all()),
        ("Numbers", numbers::all()),
        ("Regular expressions", regexes::all()),
        ("Strings", masks::all()),
        ("Strings", sequences::all()),
        ("Strings", strings::all()),
        ("Table functions", tables::all()),
        ("URLs", urls::all()),
    ];
    families.into_iter().flat_map(|(category, functions)| {
        let functions = functions.into_iter();
        functions.map(move |function| function.in_category(category))
    })
}
