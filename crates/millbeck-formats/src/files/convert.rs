//! Giving a cell its column's type.

use std::collections::HashSet;

use super::dates::{Epoch, Moment, parse_time_ms};
use super::delimited::unguard_formula;
use super::error::{FileError, Problem};
use super::json::Members;
use super::names::{bind, distinct_names};
use super::numbers::{
    is_missing, is_number, parse_boolean, parse_decimal, parse_double, parse_integer, parse_plain,
};
use super::options::FileOptions;
use super::readings::{Fault, Readings};
use super::record::{Cell, Kind};
use crate::room::{Room, RoomFull};
use crate::{DAY_MS, Field, SqlType, Value, encode_row};

/// The start of the year 0, and of the year 10000.
const EPOCH_RANGE_MS: std::ops::Range<i64> = -62_167_219_200_000..253_402_300_800_000;

/// Converts the cells of one column.
pub(super) struct Converter<'a> {
    pub(super) options: &'a FileOptions,
    pub(super) readings: &'a mut Readings,
    /// What is left to the row.
    pub(super) room: &'a mut Room,
}

impl Cell<'_> {
    /// Whether it is null in a column of any type.
    pub(super) fn is_null(self, options: &FileOptions) -> bool {
        match self.kind {
            Kind::JsonNull => true,
            Kind::Quoted | Kind::JsonNested => false,
            Kind::Plain if self.text.is_empty() => true,
            _ => options.null.as_ref().is_some_and(|null| null == self.text),
        }
    }

    /// Whether it is null in a column that is not text.
    pub(super) fn is_missing(self, options: &FileOptions) -> bool {
        let text = self.text.trim();
        is_missing(text) || options.null.as_ref().is_some_and(|null| null == text)
    }
}

impl Converter<'_> {
    pub(super) fn convert(&mut self, cell: Cell, sql_type: &SqlType) -> Result<Value, Fault> {
        if cell.is_null(self.options) {
            Ok(Value::Null)
        } else {
            self.convert_nested(cell, sql_type)
        }
    }

    /// Inside a container, text is text whatever `NULL` says.
    fn convert_nested(&mut self, cell: Cell, sql_type: &SqlType) -> Result<Value, Fault> {
        if cell.kind == Kind::JsonNull {
            return Ok(Value::Null);
        }
        let text = cell.text.trim();
        // JSON's own numbers always have a point, whatever its strings have.
        let mut of_literal = Readings::POINT;
        let marks = if cell.kind == Kind::JsonLiteral {
            &mut of_literal
        } else {
            &mut *self.readings
        };
        Ok(match sql_type {
            SqlType::String => Value::String(self.text(cell).into()),
            SqlType::Bytes => {
                Value::parse(self.text(cell).trim(), sql_type).or(Err(Fault::NotOfType))?
            }
            _ if cell.is_missing(self.options) => Value::Null,
            SqlType::Double => Value::Double(parse_double(text, marks)?),
            // It is how data frames write a missing value of any type.
            _ if text.eq_ignore_ascii_case("nan") => Value::Null,
            SqlType::Boolean => Value::Boolean(parse_boolean(text)?),
            SqlType::Int => Value::Int(parse_integer(text, marks)?),
            SqlType::BigInt => Value::BigInt(parse_integer(text, marks)?),
            SqlType::Decimal { precision, scale } => {
                parse_decimal(text, *precision, *scale, marks)?
            }
            SqlType::Time => Value::Time(time_ms(self.options, text).ok_or(Fault::NotOfType)?),
            SqlType::Date => Value::Date(self.days(text)?),
            SqlType::Timestamp => Value::Timestamp(self.instant_ms(text)?),
            SqlType::Array(item_type) => {
                let items = members(text, '[')?.values;
                let items = items.cells().map(|item| {
                    let item = self.convert_nested(item, item_type)?;
                    Ok(self.room.item(item)?)
                });
                Value::Array(items.collect::<Result<_, Fault>>()?)
            }
            SqlType::Map(key_type, value_type) => {
                self.map(&members(text, '{')?, key_type, value_type)?
            }
            SqlType::Struct(fields) => self.structure(&members(text, '{')?, fields)?,
        })
    }

    fn text<'a>(&self, cell: Cell<'a>) -> &'a str {
        let text = if self.options.trims {
            cell.text.trim()
        } else {
            cell.text
        };
        let is_guarded =
            self.options.guards_formulas && matches!(cell.kind, Kind::Plain | Kind::Quoted);
        if is_guarded {
            unguard_formula(text)
        } else {
            text
        }
    }

    fn days(&mut self, text: &str) -> Result<i32, Fault> {
        let pattern = self
            .options
            .date_pattern
            .as_ref()
            .filter(|pattern| pattern.needs_date());
        let local_ms = match pattern.and_then(|pattern| pattern.parse_utc(text).ok()) {
            Some(local_ms) => local_ms,
            None => match self.count_since_epoch(text)? {
                Some((_, ms)) => ms,
                None => Moment::parse(text, self.readings)?.local_ms(),
            },
        };
        if local_ms % DAY_MS != 0 {
            return Err(Fault::Unfit("has a time of day, which would be lost"));
        }
        i32::try_from(local_ms / DAY_MS).or(Err(Fault::OUT_OF_RANGE))
    }

    fn instant_ms(&mut self, text: &str) -> Result<i64, Fault> {
        let zone = &self.options.zone;
        let pattern = self
            .options
            .date_pattern
            .as_ref()
            .filter(|pattern| pattern.needs_date());
        if let Some(instant_ms) = pattern.and_then(|pattern| pattern.parse(text, zone).ok()) {
            return Ok(instant_ms);
        }
        let (local_ms, offset_seconds) = match self.count_since_epoch(text)? {
            Some((epoch, ms)) => (ms, (epoch != Epoch::Spreadsheet).then_some(0)),
            None => {
                let moment = Moment::parse(text, self.readings)?;
                (moment.local_ms(), moment.offset_seconds)
            }
        };
        match offset_seconds {
            Some(seconds) => Ok(local_ms - i64::from(seconds) * 1000),
            None => zone.instant_ms(local_ms).ok_or(Fault::OUT_OF_RANGE),
        }
    }

    /// The unit and the milliseconds, if the text is a number other than a date such as `20240131`.
    fn count_since_epoch(&self, text: &str) -> Result<Option<(Epoch, i64)>, Fault> {
        let is_date =
            || self.options.epoch.is_none() && Moment::parse(text, &mut { Readings::ANY }).is_ok();
        if text.contains(':') || !is_number(text) || is_date() {
            return Ok(None);
        }
        // Such counts are not written with thousands separators.
        let mut mark = if text.contains(',') {
            Readings::COMMA
        } else {
            Readings::POINT
        };
        let plain = parse_plain(text, &mut mark).or(Err(Fault::NotOfType))?;
        let epoch = self
            .options
            .epoch
            .or_else(|| Epoch::evident(&plain))
            .ok_or(Fault::UnknownEpoch)?;
        let ms = epoch.to_ms(&plain).filter(|ms| EPOCH_RANGE_MS.contains(ms));
        Ok(Some((epoch, ms.ok_or(Fault::OUT_OF_RANGE)?)))
    }

    fn map(
        &mut self,
        members: &Members,
        key_type: &SqlType,
        value_type: &SqlType,
    ) -> Result<Value, Fault> {
        let mut entries: Vec<(Value, Value)> = Vec::with_capacity(members.keys.len());
        let mut seen = HashSet::new();
        for (key, value) in members.keys.cells().zip(members.values.cells()) {
            let key = match key_type {
                SqlType::String => Value::String(key.text.into()),
                _ => self.convert_nested(key, key_type)?,
            };
            let mut identity = Vec::new();
            encode_row(std::slice::from_ref(&key), &mut identity);
            if !seen.insert(identity) {
                return Err(Fault::Unfit("repeats a key"));
            }
            let pair = [key, self.convert_nested(value, value_type)?];
            self.room.take(&pair)?;
            entries.push(pair.into());
        }
        Ok(Value::Map(entries.into()))
    }

    fn structure(&mut self, members: &Members, fields: &[Field]) -> Result<Value, Fault> {
        let places = bind(fields, &distinct_names(members.keys.texts()));
        let values = fields.iter().zip(places).map(|(field, place)| {
            let cell = place.and_then(|place| members.values.get(place));
            cell.map_or(Ok(Value::Null), |cell| {
                self.convert_nested(cell, &field.sql_type)
            })
        });
        let values = values.collect::<Result<_, _>>()?;
        Ok(self.room.structure(values)?)
    }
}

fn members(text: &str, opener: char) -> Result<Members, Fault> {
    let mut members = Members::default();
    let is_read = text.starts_with(opener) && members.read(text).is_ok();
    is_read.then_some(members).ok_or(Fault::NotOfType)
}

impl From<RoomFull> for Fault {
    fn from(_: RoomFull) -> Self {
        Self::TooLarge
    }
}

impl Fault {
    /// The error for this fault in a column whose open readings are `readings`.
    pub(super) fn into_error(
        self,
        line: u64,
        column: &Field,
        text: &str,
        readings: Readings,
    ) -> FileError {
        let sql_type = &column.sql_type;
        let reason = match self {
            Self::NotOfType
                if matches!(sql_type, SqlType::Date | SqlType::Time | SqlType::Timestamp) =>
            {
                format!(
                    "is not a valid {sql_type}; WITH (DATE_FORMAT='...') gives the pattern of an unusual one"
                )
            }
            Self::NotOfType => format!("is not a valid {sql_type}"),
            Self::Unfit(reason) => format!("does not fit {sql_type}: it {reason}"),
            Self::TooLarge => RoomFull.to_string(),
            Self::UnknownEpoch => "is a number of unknown unit: say which WITH (EPOCH='seconds'), \
                'milliseconds', 'days' or 'spreadsheet', or give a DATE_FORMAT"
                .into(),
            Self::Ambiguous(family) => readings.explain_ambiguity(family),
            Self::Conflict(Readings::MARKS) => {
                "does not fit the column's decimal mark, as its other values or DECIMAL set it"
                    .into()
            }
            Self::Conflict(_) => {
                "does not fit the column's date order, as its other values or DATE_ORDER set it"
                    .into()
            }
        };
        let problem = Problem::in_cell(line, &column.name, text, reason);
        match self {
            Self::Ambiguous(_) | Self::UnknownEpoch => FileError::Ambiguous(problem),
            _ => FileError::BadRow(problem),
        }
    }
}

pub(super) fn time_ms(options: &FileOptions, text: &str) -> Option<i32> {
    let pattern = (options.date_pattern.as_ref()).filter(|pattern| !pattern.needs_date());
    let by_pattern = pattern.and_then(|pattern| pattern.parse_utc(text).ok());
    by_pattern
        .map(|ms| ms.rem_euclid(DAY_MS) as i32)
        .or_else(|| parse_time_ms(text))
}
