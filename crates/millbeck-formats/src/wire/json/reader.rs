//! Reading one JSON value as a SQL type.

use std::collections::HashMap;
use std::slice;

use compact_str::CompactString;

use super::infer::is_union;
use super::integers::small_integer;
use super::object::ObjectReader;
use super::row::Dialect;
use super::scanner::Scanner;
use super::strings::plain_length;
use crate::wire::coercion::{entry_fields, map_of};
use crate::wire::decoder::Column;
use crate::wire::scalar;
use crate::{Decimal, DecodeError, SqlType, Value};

#[derive(Debug, Clone)]
pub(super) struct Reader {
    sql_type: SqlType,
    /// If not, the value is only checked.
    is_wanted: bool,
    shape: Shape,
}

#[derive(Debug, Clone)]
enum Shape {
    Scalar,
    Array(Box<Reader>),
    Map(Box<Reader>),
    /// A map that may also be an array of `key` and `value` objects.
    MapOrPairs(Box<Reader>, ObjectReader),
    Struct(ObjectReader, usize),
    /// A struct with a field for each type that the value can have.
    Union(Vec<Reader>),
}

impl Reader {
    pub(super) fn new(column: &Column, dialect: Dialect) -> Self {
        Self::of_type(&column.field.sql_type, column.slot.is_some(), dialect)
    }

    fn of_type(sql_type: &SqlType, is_wanted: bool, dialect: Dialect) -> Self {
        let inner = |sql_type| Self::of_type(sql_type, is_wanted, dialect);
        let shape = match sql_type {
            SqlType::Array(item) => Shape::Array(Box::new(inner(item))),
            SqlType::Map(_, value) if dialect == Dialect::Schema => {
                let pairs = ObjectReader::new(&Column::all(&entry_fields(value)), dialect);
                Shape::MapOrPairs(Box::new(inner(value)), pairs)
            }
            SqlType::Map(_, value) => Shape::Map(Box::new(inner(value))),
            SqlType::Struct(fields) if dialect == Dialect::Schema && is_union(fields) => {
                Shape::Union(fields.iter().map(|field| inner(&field.sql_type)).collect())
            }
            SqlType::Struct(fields) => {
                let column = |(slot, field)| Column {
                    field,
                    slot: is_wanted.then_some(slot),
                };
                let columns: Vec<_> = fields.iter().cloned().enumerate().map(column).collect();
                Shape::Struct(ObjectReader::new(&columns, dialect), fields.len())
            }
            _ => Shape::Scalar,
        };
        Self {
            sql_type: sql_type.clone(),
            is_wanted,
            shape,
        }
    }

    pub(super) fn read_document(&self, bytes: &[u8]) -> Result<Value, DecodeError> {
        Scanner::document(bytes, |scanner| self.value(scanner))
    }

    /// Reads into `target`.
    #[inline(always)]
    pub(super) fn read(
        &self,
        scanner: &mut Scanner<'_>,
        mut target: Option<&mut Value>,
    ) -> Result<(), DecodeError> {
        if let Some(rest) = self.read_plain(scanner.text, scanner.rest(), target.as_deref_mut()) {
            scanner.move_to(rest);
            return Ok(());
        }
        let value = self.value(scanner)?;
        if let Some(target) = target {
            *target = value;
        }
        Ok(())
    }

    /// A short cut for the commonest values: strings without escapes, and small integers. `bytes` are
    /// a tail of `text`, and it returns those after the value.
    #[inline(always)]
    pub(super) fn read_plain<'a>(
        &self,
        text: &str,
        bytes: &'a [u8],
        target: Option<&mut Value>,
    ) -> Option<&'a [u8]> {
        match self.sql_type {
            SqlType::String => {
                let inside = bytes.strip_prefix(b"\"")?;
                let (start, length) = (text.len() - inside.len(), plain_length(inside));
                let rest = inside[length..].strip_prefix(b"\"")?;
                if let Some(target) = target {
                    *target = Value::String(text[start..start + length].into());
                }
                Some(rest)
            }
            SqlType::Int | SqlType::BigInt | SqlType::Timestamp => {
                let (number, rest) = small_integer(bytes)?;
                if let Some(target) = target {
                    *target = self.integer(number);
                }
                Some(rest)
            }
            _ => None,
        }
    }

    #[inline(always)]
    fn integer(&self, number: i64) -> Value {
        match self.sql_type {
            SqlType::Int => Value::Int(number as i32),
            SqlType::Date => Value::Date(number as i32),
            SqlType::Timestamp => Value::Timestamp(number),
            _ => Value::BigInt(number),
        }
    }

    fn value(&self, scanner: &mut Scanner<'_>) -> Result<Value, DecodeError> {
        match (&self.shape, scanner.byte()) {
            (_, b'n') => scanner.word("null").map(|()| Value::Null),
            (Shape::Scalar, _) => self.scalar(scanner),
            (Shape::Array(item), b'[') => item.array(scanner),
            (Shape::Map(value) | Shape::MapOrPairs(value, _), b'{') => value.map(scanner),
            (Shape::MapOrPairs(_, entry), b'[') => read_pairs(entry, scanner),
            (Shape::Union(branches), _) => self.union(branches, scanner),
            (Shape::Struct(reader, width), b'{') if self.is_wanted => {
                let mut fields = vec![Value::Null; *width];
                reader.read(scanner, &mut fields)?;
                Ok(scanner.room.structure(fields)?)
            }
            (Shape::Struct(reader, _), b'{') => reader.read(scanner, &mut []).map(|()| Value::Null),
            _ => Err(scanner.mismatch(&self.sql_type)),
        }
    }

    /// Fills the field of the first branch that takes the value as it is.
    fn union(&self, branches: &[Self], scanner: &mut Scanner<'_>) -> Result<Value, DecodeError> {
        let text = { *scanner }.raw_value()?;
        for (index, branch) in branches.iter().enumerate() {
            let is_its_kind = match branch.sql_type {
                SqlType::String | SqlType::Bytes => text.starts_with('"'),
                SqlType::Int => text.parse::<i32>().is_ok(),
                SqlType::BigInt => text.parse::<i64>().is_ok(),
                _ => !text.starts_with('"'),
            };
            let mut ahead = *scanner;
            if is_its_kind && let Ok(value) = branch.value(&mut ahead) {
                *scanner = ahead;
                return Ok(scanner.room.one_of(value, index, branches.len())?);
            }
        }
        Err(scanner.mismatch(&self.sql_type))
    }

    fn scalar(&self, scanner: &mut Scanner<'_>) -> Result<Value, DecodeError> {
        match (&self.sql_type, scanner.byte()) {
            (SqlType::String, _) if !self.is_wanted => scanner.raw_value().map(|_| Value::Null),
            (SqlType::String, b'"') => Ok(Value::String(scanner.string()?.into())),
            (SqlType::String, _) => {
                // Checking it first bounds the depth of `write_text`.
                let mut checked = Scanner::new(scanner.raw_value()?);
                let mut text = CompactString::default();
                write_text(&mut checked, &mut text)?;
                Ok(Value::String(text.into()))
            }
            (SqlType::Boolean, b't') => scanner.word("true").map(|()| Value::Boolean(true)),
            (SqlType::Boolean, b'f') => scanner.word("false").map(|()| Value::Boolean(false)),
            (SqlType::Boolean, _) => Err(scanner.mismatch(&self.sql_type)),
            (sql_type, b'"') => scalar::read(&scanner.string()?, sql_type),
            (sql_type, b'-' | b'0'..=b'9') if *sql_type != SqlType::Bytes => {
                self.number(scanner.number()?)
            }
            (sql_type, _) => Err(scanner.mismatch(sql_type)),
        }
    }

    fn number(&self, text: &str) -> Result<Value, DecodeError> {
        let whole = || {
            text.parse()
                .ok()
                .or_else(|| Some(Decimal::parse(text)?.wrap()))
        };
        let value = match self.sql_type {
            SqlType::Double if !self.is_wanted => Some(Value::Null),
            SqlType::Decimal { precision, scale }
                if !self.is_wanted && plainly_fits(text, precision, scale) =>
            {
                Some(Value::Null)
            }
            SqlType::Double | SqlType::Decimal { .. } => return scalar::read(text, &self.sql_type),
            SqlType::Time => whole().and_then(scalar::time_of_day),
            _ => whole().map(|number| self.integer(number)),
        };
        value.ok_or_else(|| DecodeError::mismatch(text, &self.sql_type))
    }

    /// Reads an array of this reader's values.
    fn array(&self, scanner: &mut Scanner<'_>) -> Result<Value, DecodeError> {
        let mut items = Vec::new();
        scanner.each(b']', |scanner| {
            let before = items.len();
            self.read(scanner, self.is_wanted.then(|| items.push_mut(Value::Null)))?;
            Ok(scanner.room.take(&items[before..])?)
        })?;
        Ok(if self.is_wanted {
            Value::Array(items.into())
        } else {
            Value::Null
        })
    }

    /// Reads a map of this reader's values.
    fn map(&self, scanner: &mut Scanner<'_>) -> Result<Value, DecodeError> {
        let mut entries = Vec::new();
        let mut positions = HashMap::new();
        scanner.each(b'}', |scanner| {
            let name = scanner.name()?;
            let target = self.is_wanted.then(|| {
                *positions.entry(name).or_insert_with_key(|name| {
                    entries.push((Value::String(name.as_ref().into()), Value::Null));
                    entries.len() - 1
                })
            });
            self.read(scanner, target.map(|position| &mut entries[position].1))?;
            if let Some((key, value)) = target.map(|position| &entries[position]) {
                scanner.room.take(slice::from_ref(key))?;
                scanner.room.take(slice::from_ref(value))?;
            }
            Ok(())
        })?;
        Ok(if self.is_wanted {
            let capacity = entries.len();
            crate::java::hash_map(entries, capacity)
        } else {
            Value::Null
        })
    }
}

fn read_pairs(entry: &ObjectReader, scanner: &mut Scanner<'_>) -> Result<Value, DecodeError> {
    let mut entries = Vec::new();
    scanner.each(b']', |scanner| {
        if scanner.byte() != b'{' {
            return Err(scanner.mismatch("an object of a key and a value"));
        }
        let mut pair = [Value::Null, Value::Null];
        entry.read(scanner, &mut pair)?;
        scanner.room.take(&pair)?;
        entries.push(pair.into());
        Ok(())
    })?;
    Ok(map_of(entries))
}

/// Whether a number's spelling alone shows that it fits a decimal type.
fn plainly_fits(text: &str, precision: u32, scale: u32) -> bool {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    !text.contains(['e', 'E'])
        && fraction.len() <= scale as usize
        && whole.len() + scale as usize <= precision as usize
}

/// Any value as a STRING: an object as compact JSON, an array as `[a, b]` without quotes.
fn write_text(scanner: &mut Scanner<'_>, text: &mut CompactString) -> Result<(), DecodeError> {
    match scanner.byte() {
        b'"' => text.push_str(&scanner.string()?),
        b'[' => {
            text.push('[');
            let mut separator = "";
            scanner.each(b']', |item| {
                text.push_str(std::mem::replace(&mut separator, ", "));
                write_text(item, text)
            })?;
            text.push(']');
        }
        _ => {
            let mut tokens = Scanner::new(scanner.raw_value()?);
            while let byte @ 1.. = tokens.peek() {
                if byte == b'"' {
                    text.push_str(tokens.raw_value()?);
                } else {
                    text.push(char::from(byte));
                    tokens.position += 1;
                }
            }
        }
    }
    Ok(())
}
