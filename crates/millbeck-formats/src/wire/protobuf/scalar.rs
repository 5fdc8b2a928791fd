//! Tags, and the values that are not messages.

use millbeck_varint as varint;
use prost_reflect::Kind;

use crate::wire::binary::{Input, text};
use crate::wire::coercion::{count_of, is_count};
use crate::{DecodeError, SqlType, Value};

/// The low bits of a tag, which say how to step over its value.
pub(super) const VARINT: u8 = 0;
pub(super) const EIGHT_BYTES: u8 = 1;
pub(super) const COUNTED: u8 = 2;
pub(super) const START_GROUP: u8 = 3;
pub(super) const END_GROUP: u8 = 4;
pub(super) const FOUR_BYTES: u8 = 5;

#[derive(Debug, Clone)]
pub(super) enum Scalar {
    Bool,
    Int32,
    Int64,
    Uint32,
    Sint32,
    Sint64,
    Fixed32,
    Sfixed32,
    Fixed64,
    Float,
    Double,
    String,
    Bytes,
    /// Each number and its name.
    Enum(Vec<(i32, Value)>),
}

impl Scalar {
    /// An unsigned 64-bit number is taken as signed, as Java takes it.
    pub(super) fn of(kind: &Kind) -> Option<Self> {
        Some(match kind {
            Kind::Bool => Self::Bool,
            Kind::Int32 => Self::Int32,
            Kind::Int64 | Kind::Uint64 => Self::Int64,
            Kind::Uint32 => Self::Uint32,
            Kind::Sint32 => Self::Sint32,
            Kind::Sint64 => Self::Sint64,
            Kind::Fixed32 => Self::Fixed32,
            Kind::Sfixed32 => Self::Sfixed32,
            Kind::Fixed64 | Kind::Sfixed64 => Self::Fixed64,
            Kind::Float => Self::Float,
            Kind::Double => Self::Double,
            Kind::String => Self::String,
            Kind::Bytes => Self::Bytes,
            Kind::Enum(symbols) => Self::Enum(
                symbols
                    .values()
                    .map(|symbol| (symbol.number(), Value::String(symbol.name().into())))
                    .collect(),
            ),
            Kind::Message(_) => return None,
        })
    }

    pub(super) fn sql_type(&self) -> SqlType {
        match self {
            Self::Bool => SqlType::Boolean,
            Self::Int32 | Self::Sint32 | Self::Sfixed32 => SqlType::Int,
            Self::Int64 | Self::Uint32 | Self::Sint64 | Self::Fixed32 | Self::Fixed64 => {
                SqlType::BigInt
            }
            Self::Float | Self::Double => SqlType::Double,
            Self::String | Self::Enum(_) => SqlType::String,
            Self::Bytes => SqlType::Bytes,
        }
    }

    pub(super) fn wire_type(&self) -> u8 {
        match self {
            Self::Fixed32 | Self::Sfixed32 | Self::Float => FOUR_BYTES,
            Self::Fixed64 | Self::Double => EIGHT_BYTES,
            Self::String | Self::Bytes => COUNTED,
            _ => VARINT,
        }
    }

    /// What an absent field stands for. Zeros are its bytes in every wire type.
    pub(super) fn zero(&self) -> Value {
        self.read(&mut Input(&[0; 8])).unwrap_or_default()
    }

    #[inline(always)]
    pub(super) fn read(&self, input: &mut Input<'_>) -> Result<Value, DecodeError> {
        Ok(match self {
            Self::Bool => Value::Boolean(input.varint()? != 0),
            Self::Int32 => Value::Int(input.varint()? as i32),
            Self::Int64 => Value::BigInt(input.varint()?.cast_signed()),
            Self::Uint32 => Value::BigInt((input.varint()? as u32).into()),
            Self::Sint32 => Value::Int(input.zigzag()? as i32),
            Self::Sint64 => Value::BigInt(input.zigzag()?),
            Self::Fixed32 => Value::BigInt(u32::from_le_bytes(input.array()?).into()),
            Self::Sfixed32 => Value::Int(i32::from_le_bytes(input.array()?)),
            Self::Fixed64 => Value::BigInt(i64::from_le_bytes(input.array()?)),
            Self::Float => Value::Double(f32::from_le_bytes(input.array()?).into()),
            Self::Double => Value::Double(f64::from_le_bytes(input.array()?)),
            Self::String => text(counted(input)?),
            Self::Bytes => Value::Bytes(counted(input)?.into()),
            Self::Enum(symbols) => symbol(symbols, input.varint()? as i32),
        })
    }

    pub(super) fn holds(&self, column: &SqlType) -> bool {
        let own = self.sql_type();
        own == *column || is_count(&own) && is_count(column)
    }

    /// `None` if the value does not fit.
    #[inline(always)]
    pub(super) fn write(&self, value: &Value, output: &mut Vec<u8>) -> Option<()> {
        let signed = || i32::try_from(count_of(value)?).ok();
        let unsigned = || u32::try_from(count_of(value)?).ok();
        match (self, value) {
            (Self::Bool, Value::Boolean(flag)) => output.push((*flag).into()),
            (Self::Int32, _) => varint::put(output, i64::from(signed()?).cast_unsigned()),
            (Self::Int64, _) => varint::put(output, count_of(value)?.cast_unsigned()),
            (Self::Uint32, _) => varint::put(output, unsigned()?.into()),
            (Self::Sint32, _) => varint::put_signed(output, signed()?.into()),
            (Self::Sint64, _) => varint::put_signed(output, count_of(value)?),
            (Self::Fixed32, _) => output.extend(unsigned()?.to_le_bytes()),
            (Self::Sfixed32, _) => output.extend(signed()?.to_le_bytes()),
            (Self::Fixed64, _) => output.extend(count_of(value)?.to_le_bytes()),
            (Self::Float, Value::Double(number)) => output.extend((*number as f32).to_le_bytes()),
            (Self::Double, Value::Double(number)) => output.extend(number.to_le_bytes()),
            (Self::String, Value::String(text)) => write_counted(text.as_bytes(), output),
            (Self::Bytes, Value::Bytes(bytes)) => write_counted(bytes, output),
            (Self::Enum(symbols), Value::String(text)) => {
                let known = symbols.iter().find(|(_, name)| name == value);
                let number = known
                    .map(|(number, _)| *number)
                    .or_else(|| text.parse().ok())?;
                varint::put(output, i64::from(number).cast_unsigned());
            }
            _ => return None,
        }
        Some(())
    }
}

/// A number that the writer's schema has no name for is spelt in digits.
fn symbol(symbols: &[(i32, Value)], number: i32) -> Value {
    let known = symbols.iter().find(|(other, _)| *other == number);
    known.map_or_else(
        || Value::String(number.to_string().into()),
        |(_, name)| name.clone(),
    )
}

#[inline(always)]
pub(super) fn counted<'a>(input: &mut Input<'a>) -> Result<&'a [u8], DecodeError> {
    let length = input.varint()?;
    input.take(length)
}

#[inline(always)]
fn write_counted(bytes: &[u8], output: &mut Vec<u8>) {
    varint::put(output, bytes.len() as u64);
    output.extend_from_slice(bytes);
}
