//! Writing columns with an Avro schema, whether it was made from them or not.

use millbeck_registry::avro::Schema;
use millbeck_varint as varint;

use super::pairing::Pairing;
use crate::wire::coercion::count_of;
use crate::{EncodeError, Field, FormatError, SqlType, Value};

#[derive(Debug, Clone)]
pub(in crate::wire) struct Writer {
    root: Place,
    is_bare: bool,
}

/// A place in the schema, and the type that goes there.
#[derive(Debug, Clone)]
pub(super) struct Place {
    pub name: String,
    /// The branch to take, if the place is a union.
    pub branch: Option<i64>,
    pub write: Write,
    /// What is written for a null, if anything can be.
    pub null: Option<Vec<u8>>,
}

#[derive(Debug, Clone)]
pub(super) enum Write {
    /// No column goes here.
    Unfilled,
    Boolean,
    Int,
    /// With the units in a millisecond, or 1.
    Long(i64),
    Float,
    Double,
    String,
    /// With the size of a fixed.
    Bytes(Option<usize>),
    Decimal {
        size: Option<usize>,
        precision: u32,
        scale: u32,
    },
    Enum(Vec<String>),
    Array(Box<Place>),
    /// A map's keys and values, or the fields of an array's records.
    Entries(Box<[Place; 2]>),
    /// Each field, and its column.
    Record(Vec<(Place, Option<usize>)>),
    /// For a struct that stands for a union, each branch and its field.
    Branches(Vec<(Place, usize)>),
}

impl Writer {
    pub(in crate::wire) fn new(
        schema: &Schema,
        columns: &[Field],
        is_bare: bool,
    ) -> Result<Self, FormatError> {
        let schema = &Pairing::new(schema);
        let root = match columns {
            [only] if is_bare => Place::new(schema, schema.root(), &only.name, &only.sql_type),
            _ => Place::new(
                schema,
                schema.root(),
                "the row",
                &SqlType::Struct(columns.into()),
            ),
        };
        schema.check().map_err(FormatError::Schema)?;
        Ok(Self {
            root: root?,
            is_bare,
        })
    }

    #[inline]
    pub(in crate::wire) fn write(
        &self,
        row: &[Value],
        output: &mut Vec<u8>,
    ) -> Result<(), EncodeError> {
        match (&self.root.write, self.root.branch) {
            _ if self.is_bare => self.root.write(&row[0], output),
            (Write::Record(fields), None) => write_record(fields, row, output),
            _ => self.root.write(&Value::Struct(row.into()), output),
        }
    }
}

impl Place {
    /// It has short cuts for the commonest values.
    #[inline(always)]
    fn write(&self, value: &Value, output: &mut Vec<u8>) -> Result<(), EncodeError> {
        if value.is_null() {
            output.extend_from_slice(self.null.as_ref().ok_or_else(|| self.refusal(value))?);
            return Ok(());
        }
        if let Some(branch) = self.branch {
            varint::put_signed(output, branch);
        }
        match (&self.write, value) {
            (Write::Int, Value::Int(number)) => varint::put_signed(output, (*number).into()),
            (Write::Long(1), Value::BigInt(number) | Value::Timestamp(number)) => {
                varint::put_signed(output, *number)
            }
            (Write::String, Value::String(text)) => write_counted(text.as_bytes(), output),
            _ => self.write_other(value, output)?,
        }
        Ok(())
    }

    fn write_other(&self, value: &Value, output: &mut Vec<u8>) -> Result<(), EncodeError> {
        match (&self.write, value) {
            (Write::Array(place), Value::Array(items)) => {
                write_block(items, output, |item, output| place.write(item, output))
            }
            (Write::Entries(places), Value::Map(entries)) => {
                write_block(entries, output, |(key, value), output| {
                    places[0].write(key, output)?;
                    places[1].write(value, output)
                })
            }
            (Write::Record(fields), Value::Struct(values)) => write_record(fields, values, output),
            (Write::Branches(branches), Value::Struct(values)) => {
                let mut fields = branches
                    .iter()
                    .filter_map(|(place, slot)| Some((place, values.get(*slot)?)));
                let (place, value) = fields
                    .find(|(_, value)| !value.is_null())
                    .unwrap_or((self, &Value::Null));
                place.write(value, output)
            }
            (scalar, _) => write_scalar(scalar, value, output).ok_or_else(|| self.refusal(value)),
        }
    }

    #[cold]
    fn refusal(&self, value: &Value) -> EncodeError {
        EncodeError::not_in_schema(value, &self.name)
    }
}

fn write_scalar(write: &Write, value: &Value, output: &mut Vec<u8>) -> Option<()> {
    match (write, value) {
        (Write::Boolean, Value::Boolean(flag)) => output.push((*flag).into()),
        (Write::Int, _) => varint::put_signed(output, i32::try_from(count_of(value)?).ok()?.into()),
        (Write::Long(units), _) => {
            varint::put_signed(output, count_of(value)?.checked_mul(*units)?)
        }
        (Write::Float, Value::Double(number)) => output.extend((*number as f32).to_le_bytes()),
        (Write::Double, Value::Double(number)) => output.extend(number.to_le_bytes()),
        (Write::Bytes(None), Value::Bytes(bytes)) => write_counted(bytes, output),
        (Write::Bytes(Some(size)), Value::Bytes(bytes)) if bytes.len() == *size => {
            output.extend_from_slice(bytes)
        }
        (Write::Enum(symbols), Value::String(text)) => {
            varint::put_signed(
                output,
                symbols.iter().position(|symbol| symbol == text.as_str())? as i64,
            );
        }
        (
            Write::Decimal {
                size,
                precision,
                scale,
            },
            Value::Decimal(number),
        ) => {
            let sign = if number.signum() < 0 { 0xff } else { 0 };
            number.fit(*precision, *scale)?.with_be_bytes(|bytes| {
                match size {
                    Some(size) => {
                        output.extend(std::iter::repeat_n(sign, size.checked_sub(bytes.len())?))
                    }
                    None => varint::put_signed(output, bytes.len() as i64),
                }
                output.extend_from_slice(bytes);
                Some(())
            })?;
        }
        _ => return None,
    }
    Some(())
}

fn write_record(
    fields: &[(Place, Option<usize>)],
    values: &[Value],
    output: &mut Vec<u8>,
) -> Result<(), EncodeError> {
    for (place, column) in fields {
        place.write(
            column
                .and_then(|index| values.get(index))
                .unwrap_or(&Value::Null),
            output,
        )?;
    }
    Ok(())
}

fn write_block<T>(
    items: &[T],
    output: &mut Vec<u8>,
    write: impl Fn(&T, &mut Vec<u8>) -> Result<(), EncodeError>,
) -> Result<(), EncodeError> {
    if !items.is_empty() {
        varint::put_signed(output, items.len() as i64);
        let start = output.len();
        for item in items {
            write(item, output)?;
            EncodeError::check_list(start, output)?;
        }
    }
    output.push(0);
    Ok(())
}

#[inline(always)]
pub(super) fn write_counted(bytes: &[u8], output: &mut Vec<u8>) {
    varint::put_signed(output, bytes.len() as i64);
    output.extend_from_slice(bytes);
}
