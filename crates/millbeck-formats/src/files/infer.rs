//! Choosing columns for a file that declares none.

use super::convert::Converter;
use super::error::{FileError, Warning};
use super::guess::{Fields, Guess, Survey};
use super::names::is_same_name;
use super::options::FileOptions;
use super::readings::{Fault, Readings};
use super::record::{Cell, Kind};
use super::records::Records;
use super::source::{Source, is_sample_end};
use crate::room::Room;
use crate::{Field, SqlType};

const MAX_COLUMNS: usize = 4096;

/// The columns that suit a file.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Inferred {
    /// Named as in the file, but trimmed, not empty, and distinct even when case is ignored.
    pub columns: Vec<Field>,
    /// Doubts about the types. Those about the file itself come from the reader.
    pub warnings: Vec<Warning>,
}

/// Reads the whole of a file, or a first sample of a pipe, and chooses its columns.
///
/// The sample stays in `source`, so a [`RowReader`](super::RowReader) opened on it afterwards
/// misses no row. With the same options, that reader settles numbers and dates as this did.
pub fn infer(source: &mut Source, options: &FileOptions) -> Result<Inferred, FileError> {
    loop {
        let has_grown = source.grow_sample()?;
        match scan(source, options) {
            Err(error) if has_grown && is_sample_end(&error) => {}
            outcome => return outcome,
        }
    }
}

fn scan(source: &Source, options: &FileOptions) -> Result<Inferred, FileError> {
    let mut records = Records::open(source.replay.open()?, None, options)?;
    let mut survey = Survey {
        options,
        line: 0,
        spare_fields: MAX_COLUMNS * 4,
    };
    let (mut fields, mut places, mut bound_version) = (Fields::default(), Vec::new(), 0);
    let (mut first_bad_row, mut first_line) = (None, None);
    loop {
        let has_row = match records.advance() {
            Ok(has_row) => has_row,
            Err(error) if error.is_bad_row() && options.skips_bad_rows() => {
                first_bad_row.get_or_insert(error);
                continue;
            }
            Err(error) if is_sample_end(&error) && survey.line > 0 => false,
            Err(error) => return Err(error),
        };
        if bound_version != records.names_version {
            bound_version = records.names_version;
            places.clear();
            places.extend(
                records
                    .names
                    .iter()
                    .take(MAX_COLUMNS + 1)
                    .map(|name| fields.place_of(name, options)),
            );
            if fields.list.len() > MAX_COLUMNS {
                let reason = format!(
                    "there are more than {MAX_COLUMNS} fields; declare the columns that are wanted"
                );
                return Err(FileError::malformed(records.line, reason));
            }
        }
        if !has_row {
            break;
        }
        survey.line = records.line;
        first_line.get_or_insert(records.line);
        for (place, cell) in places.iter().zip(records.record().cells()) {
            fields.list[*place].1.observe(cell, 0, &mut survey);
        }
    }
    // Trailing separators make fields with neither a name nor a value.
    fields
        .list
        .retain(|(name, guess)| !(name.written.is_empty() && guess.is_empty()));
    if fields.list.is_empty() {
        let empty = || FileError::malformed(1, "the file is empty, so it has no columns to infer");
        return Err(first_bad_row.map_or_else(empty, FileError::into_fatal));
    }
    let units = first_line
        .filter(|line| records.delimiter().is_some() && holds_units(&fields, *line))
        .map(|line| Warning::UnitsRow { line });
    let mut inferred = conclude(fields, records.delimiter(), options)?;
    inferred.warnings.extend(units);
    Ok(inferred)
}

/// Whether `line` has the only text in several columns, and a number in none.
fn holds_units(fields: &Fields, line: u64) -> bool {
    let guesses = || fields.list.iter().map(|(_, guess)| guess);
    guesses()
        .filter(|guess| guess.has_text_only_at(line))
        .count()
        > 1
        && !guesses().any(|guess| guess.has_first_number_at(line))
}

fn conclude(
    mut fields: Fields,
    delimiter: Option<u8>,
    options: &FileOptions,
) -> Result<Inferred, FileError> {
    let numeric = fields.list.iter().filter(|(_, guess)| guess.is_numeric());
    let marks: Vec<Readings> = numeric.map(|(_, guess)| guess.readings).collect();
    let mut inferred = Inferred {
        columns: Vec::new(),
        warnings: Vec::new(),
    };
    for (name, guess) in &mut fields.list {
        let text_column = options.text_column.as_ref();
        if text_column.is_some_and(|text| is_same_name(text, &name.distinct)) {
            inferred
                .columns
                .push(Field::new(name.distinct.as_str(), SqlType::String));
            continue;
        }
        if let Some(example) = guess.ambiguous.as_ref().filter(|_| guess.is_numeric())
            && guess.readings.and(Readings::MARKS) == Readings::MARKS
            && let Some(mark) =
                Readings::usual_mark(&example.text, marks.iter().copied(), delimiter)
        {
            guess.readings.narrow(Readings::MARKS, mark);
        }
        let column = Field::new(name.distinct.as_str(), guess.sql_type());
        check_settled(guess, &column, options)?;
        inferred
            .warnings
            .extend(guess.spoiler(&column.name).map(Warning::InferredAsText));
        inferred.columns.push(column);
    }
    Ok(inferred)
}

/// Fails now, before anything is created, on a value that would stop the load as ambiguous.
fn check_settled(
    guess: &mut Guess,
    column: &Field,
    options: &FileOptions,
) -> Result<(), FileError> {
    let Some(example) = &guess.ambiguous else {
        return Ok(());
    };
    let cell = Cell {
        text: &example.text,
        kind: Kind::Plain,
    };
    match (Converter {
        options,
        readings: &mut guess.readings,
        room: &mut Room::default(),
    })
    .convert(cell, &column.sql_type)
    {
        Err(fault @ Fault::Ambiguous(_)) => {
            Err(fault.into_error(example.line, column, &example.text, guess.readings))
        }
        _ => Ok(()),
    }
}
