//! A file's rows, fitted to columns.

use std::sync::Arc;

use super::convert::Converter;
use super::error::{FileError, Warning};
use super::names::{Name, bind, is_same_name, most_similar};
use super::options::FileOptions;
use super::reader::FileRow;
use super::readings::{Fault, Readings};
use super::record::Cell;
use super::records::Records;
use super::source::{Input, Replay, is_sample_end};
use crate::room::Room;
use crate::{Field, Row, Value};

const MAX_UNUSED_NAMES: usize = 1000;

/// One pass over a file, and what it has learnt so far.
struct Pass {
    records: Records,
    columns: Arc<[Field]>,
    options: FileOptions,
    /// For each column, the place of its cell in the current row.
    places: Vec<Option<usize>>,
    readings: Vec<Readings>,
    room: Room,
    bound_version: u64,
}

impl Pass {
    fn open(input: Input, columns: Arc<[Field]>, options: &FileOptions) -> Result<Self, FileError> {
        Ok(Self {
            records: Records::open(input, Some(&columns), options)?,
            places: vec![None; columns.len()],
            readings: vec![options.readings; columns.len()],
            room: Room::default(),
            bound_version: 0,
            options: options.clone(),
            columns,
        })
    }

    /// Finds the columns among the current names. False if those have not changed.
    fn rebind(&mut self) -> bool {
        let has_changed = self.bound_version != self.records.names_version;
        if has_changed {
            self.places = bind(&self.columns, &self.records.names);
            self.bound_version = self.records.names_version;
        }
        has_changed
    }

    fn advance(&mut self) -> Result<bool, FileError> {
        self.room = Room::default();
        self.records.advance()
    }

    fn cell(&self, column: usize) -> Option<Cell<'_>> {
        self.records.record().get(self.places[column]?)
    }

    fn convert(&mut self, column: usize) -> Result<Value, Fault> {
        let Some(cell) = self.places[column].and_then(|place| self.records.record().get(place))
        else {
            return Ok(Value::Null);
        };
        let mut converter = Converter {
            options: &self.options,
            readings: &mut self.readings[column],
            room: &mut self.room,
        };
        converter.convert(cell, &self.columns[column].sql_type)
    }

    /// Reads on until `column` allows less than `known` does. False if the file ends first.
    fn find_evidence(&mut self, column: usize, known: Readings) -> Result<bool, FileError> {
        while self.readings[column].and(known) == known {
            match self.advance() {
                Ok(true) => self.rebind(),
                Ok(false) => return Ok(false),
                Err(error) if error.is_bad_row() => continue,
                Err(error) if is_sample_end(&error) => return Ok(false),
                Err(error) => return Err(error),
            };
            // Converting narrows the readings. The pass that loads the row reports its faults.
            (0..self.columns.len()).for_each(|column| drop(self.convert(column)));
        }
        Ok(true)
    }
}

/// The rows in the file's order.
pub(super) struct Table {
    pass: Pass,
    /// A second pass that runs ahead for evidence, and only as far as needed.
    scout: Option<Pass>,
    replay: Replay,
    is_found: Vec<bool>,
    unused_names: Vec<String>,
    has_reported_columns: bool,
    warnings: Vec<Warning>,
}

impl Table {
    pub(super) fn open(
        input: Input,
        replay: Replay,
        columns: &[Field],
        options: &FileOptions,
    ) -> Result<Self, FileError> {
        let mut table = Self {
            pass: Pass::open(input, columns.into(), options)?,
            scout: None,
            replay,
            is_found: vec![false; columns.len()],
            unused_names: Vec::new(),
            has_reported_columns: false,
            warnings: Vec::new(),
        };
        if table.pass.rebind() {
            table.note_names();
            table.report_columns();
        }
        Ok(table)
    }

    pub(super) fn take_warnings(&mut self) -> Vec<Warning> {
        let mut warnings = self.pass.records.take_warnings();
        warnings.append(&mut self.warnings);
        warnings
    }

    pub(super) fn next(&mut self) -> Result<Option<FileRow>, FileError> {
        if !self.pass.advance()? {
            self.report_columns();
            return Ok(None);
        }
        if self.pass.rebind() {
            self.note_names();
        }
        let mut values = Row::with_capacity(self.pass.columns.len());
        for column in 0..self.pass.columns.len() {
            values.push(match self.pass.convert(column) {
                Ok(value) => value,
                Err(fault) => self.settle(column, fault)?,
            });
        }
        Ok(Some(FileRow {
            line: self.pass.records.line,
            values,
        }))
    }

    /// Tries again for as long as the rest of the file narrows an ambiguous cell's readings.
    #[cold]
    fn settle(&mut self, column: usize, mut fault: Fault) -> Result<Value, FileError> {
        while let Fault::Ambiguous(family) = fault {
            let known = self.pass.readings[column].and(family);
            let found = self
                .look_ahead(column, family, known)?
                .map(|found| found.and(known));
            let Some(found) = found.filter(|found| *found != Readings::NONE) else {
                break;
            };
            self.pass.readings[column].narrow(family, found);
            match self.pass.convert(column) {
                Ok(value) => return Ok(value),
                Err(next) => fault = next,
            }
        }
        let Pass {
            records,
            columns,
            readings,
            ..
        } = &self.pass;
        let text = self.pass.cell(column).map_or("", |cell| cell.text);
        let mut error = fault.into_error(records.line, &columns[column], text, readings[column]);
        if let FileError::BadRow(problem) = &mut error
            && records.is_at_totals()
        {
            problem.reason += "; WITH (TOTALS='skip') leaves out rows of totals";
        }
        Err(error)
    }

    fn look_ahead(
        &mut self,
        column: usize,
        family: Readings,
        known: Readings,
    ) -> Result<Option<Readings>, FileError> {
        if self.scout.is_none() {
            self.scout = match Pass::open(
                self.replay.open()?,
                self.pass.columns.clone(),
                &self.pass.options,
            ) {
                Err(error) if is_sample_end(&error) => None,
                outcome => Some(outcome?),
            };
        }
        if let Some(scout) = &mut self.scout
            && scout.find_evidence(column, known)?
        {
            return Ok(Some(scout.readings[column]));
        }
        let text = self.pass.cell(column).map_or("", |cell| cell.text);
        let passes = self.scout.iter().chain([&self.pass]);
        let columns = passes.flat_map(|pass| pass.readings.iter().copied());
        Ok(
            Readings::usual_mark(text, columns, self.pass.records.delimiter())
                .filter(|_| family == Readings::MARKS),
        )
    }

    fn note_names(&mut self) {
        let Pass {
            places, records, ..
        } = &self.pass;
        for (is_found, place) in self.is_found.iter_mut().zip(places) {
            *is_found |= place.is_some();
        }
        if self.is_found.contains(&false) && self.unused_names.len() < MAX_UNUSED_NAMES {
            for (place, Name { written, .. }) in
                records.names.iter().enumerate().take(MAX_UNUSED_NAMES)
            {
                let is_known = || {
                    self.unused_names
                        .iter()
                        .any(|name| is_same_name(name, written))
                };
                if written.len() < 256 && !places.contains(&Some(place)) && !is_known() {
                    self.unused_names.push(written.to_string());
                }
            }
        }
    }

    fn report_columns(&mut self) {
        if std::mem::replace(&mut self.has_reported_columns, true) {
            return;
        } else if self.pass.bound_version == 0 {
            return self.warnings.push(Warning::Empty);
        }
        let missing = self
            .pass
            .columns
            .iter()
            .zip(&self.is_found)
            .filter(|(_, is_found)| !**is_found);
        self.warnings.extend(missing.map(|(column, _)| {
            Warning::MissingColumn {
                column: column.name.clone(),
                similar: most_similar(&column.name, self.unused_names.iter().map(String::as_str))
                    .map(String::from),
            }
        }));
    }
}
