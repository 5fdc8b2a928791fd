//! Running the steps that `resolve` has compiled.

use millbeck_registry::avro::{Schema, TypeId};

use super::input::AvroInput;
use super::pairing::Pairing;
use super::resolve;
use crate::wire::binary::{decimal, text};
use crate::wire::coercion::{Coercion, map_of};
use crate::wire::decoder::Column;
use crate::wire::scalar::time_of_day;
use crate::{DecodeError, Value};

/// Reads the records of one writer's schema.
#[derive(Debug)]
pub(in crate::wire) struct Reader {
    schema: Schema,
    root: Root,
}

#[derive(Debug)]
pub(super) enum Root {
    Steps(Vec<Step>),
    Union(Vec<Root>),
}

/// One field of the writer's record.
#[derive(Debug)]
pub(super) struct Step {
    pub read: Read,
    pub slot: Option<usize>,
    /// The column's name, or else the field's.
    pub name: String,
}

/// How to read one value.
#[derive(Debug)]
pub(super) enum Read {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    String,
    /// With the size of a fixed.
    Bytes(Option<usize>),
    Decimal(Option<usize>, i32),
    Date,
    /// With the units in a millisecond.
    Time(i64),
    Timestamp(i64),
    Enum(Vec<Value>),
    Coerced(Box<Read>, Box<Coercion>),
    Union(Vec<Read>),
    /// A branch of a union that is shown as a struct: its field, and how many there are.
    Branch(Box<Read>, usize, usize),
    Array(Box<Read>),
    Map(Box<Read>),
    /// A map that is written as an array of records.
    Pairs(Vec<Step>),
    Struct(Vec<Step>, usize),
    /// The type does not suit the column.
    Mismatch(DecodeError),
    SkipVarint,
    SkipCounted,
    Skip(TypeId),
}

impl Reader {
    pub(in crate::wire) fn new(schema: Schema, columns: &[Column], is_bare: bool) -> Self {
        let pairing = Pairing::new(&schema);
        let root = resolve::root(&pairing, schema.root(), columns, is_bare);
        let root = pairing.check().map_or_else(Root::refusing, |()| root);
        Self { schema, root }
    }

    #[inline]
    pub(in crate::wire) fn read(
        &self,
        bytes: &[u8],
        output: &mut [Value],
    ) -> Result<(), DecodeError> {
        let mut input = AvroInput::new(bytes, &self.schema);
        let mut root = &self.root;
        loop {
            match root {
                Root::Steps(steps) => return run(steps, &mut input, output),
                Root::Union(branches) => root = input.choose(branches)?,
            }
        }
    }
}

fn run(steps: &[Step], input: &mut AvroInput<'_>, output: &mut [Value]) -> Result<(), DecodeError> {
    for step in steps {
        step.run(input, output)
            .map_err(|error| error.within(&step.name))?;
    }
    Ok(())
}

impl Root {
    /// One that gives every record the same error.
    pub(super) fn refusing(reason: String) -> Self {
        Self::Steps(vec![Step {
            read: Read::Mismatch(DecodeError::new(reason)),
            slot: None,
            name: String::new(),
        }])
    }
}

impl Step {
    /// It has short cuts for the commonest values.
    #[inline(always)]
    fn run(&self, input: &mut AvroInput<'_>, output: &mut [Value]) -> Result<(), DecodeError> {
        let read = match &self.read {
            Read::Union(branches) => input.choose(branches)?,
            read => read,
        };
        match (read, self.slot) {
            (Read::Null, _) => {}
            (Read::SkipVarint, _) => drop(input.bytes.varint()?),
            (Read::SkipCounted, _) => drop(input.counted()?),
            (Read::Long, Some(slot)) => output[slot] = Value::BigInt(input.bytes.zigzag()?),
            (Read::Int, Some(slot)) => output[slot] = Value::Int(input.bytes.zigzag()? as i32),
            (Read::String, Some(slot)) => output[slot] = text(input.counted()?),
            (_, Some(slot)) => output[slot] = read.value(input)?,
            (_, None) => drop(read.value(input)?),
        }
        Ok(())
    }
}

impl Read {
    fn value(&self, input: &mut AvroInput<'_>) -> Result<Value, DecodeError> {
        Ok(match self {
            Self::Null => Value::Null,
            Self::Boolean => Value::Boolean(input.bytes.array()? == [1]),
            Self::Int => Value::Int(input.bytes.zigzag()? as i32),
            Self::Long => Value::BigInt(input.bytes.zigzag()?),
            Self::Float => Value::Double(f32::from_le_bytes(input.bytes.array()?).into()),
            Self::Double => Value::Double(f64::from_le_bytes(input.bytes.array()?)),
            Self::String => text(input.counted()?),
            Self::Bytes(size) => Value::Bytes(input.sized(*size)?.into()),
            Self::Decimal(size, scale) => decimal(input.sized(*size)?, *scale)?,
            Self::Date => Value::Date(input.bytes.zigzag()? as i32),
            Self::Time(units) => time_of_day(input.bytes.zigzag()?.div_euclid(*units))
                .ok_or_else(|| DecodeError::new("the time is not within a day"))?,
            Self::Timestamp(1) => Value::Timestamp(input.bytes.zigzag()?),
            Self::Timestamp(units) => Value::Timestamp(input.bytes.zigzag()?.div_euclid(*units)),
            Self::Enum(symbols) => input.choose(symbols)?.clone(),
            Self::Coerced(read, coercion) => coercion.apply(read.value(input)?)?,
            Self::Union(branches) => input.choose(branches)?.value(input)?,
            Self::Branch(read, slot, width) => {
                input.spend(*width as u64)?;
                let value = read.value(input)?;
                input.room.one_of(value, *slot, *width)?
            }
            Self::Array(item) => Value::Array(
                collect(input, |input| {
                    let item = item.value(input)?;
                    Ok(input.room.item(item)?)
                })?
                .into(),
            ),
            Self::Map(value) => map_of(collect(input, |input| {
                let pair = [text(input.counted()?), value.value(input)?];
                input.room.take(&pair)?;
                Ok(pair.into())
            })?),
            Self::Pairs(steps) => map_of(collect(input, |input| {
                let mut pair = [Value::Null, Value::Null];
                input.spend(steps.len() as u64)?;
                run(steps, input, &mut pair)?;
                input.room.take(&pair)?;
                Ok(pair.into())
            })?),
            Self::Struct(steps, width) => {
                input.spend(steps.len() as u64 + 1)?;
                let mut fields = vec![Value::Null; *width];
                run(steps, input, &mut fields)?;
                input.room.structure(fields)?
            }
            Self::Mismatch(error) => return Err(error.clone()),
            Self::SkipVarint => input.bytes.varint().map(|_| Value::Null)?,
            Self::SkipCounted => input.counted().map(|_| Value::Null)?,
            Self::Skip(id) => input.skip(*id, 0).map(|()| Value::Null)?,
        })
    }

    /// Whether a value that is sound Avro can fail to suit its column.
    pub(super) fn can_fail(&self) -> bool {
        match self {
            Self::Mismatch(_) | Self::Time(_) => true,
            Self::Coerced(read, coercion) => coercion.can_fail() || read.can_fail(),
            Self::Branch(read, ..) | Self::Array(read) | Self::Map(read) => read.can_fail(),
            Self::Union(branches) => branches.iter().any(Self::can_fail),
            Self::Pairs(steps) | Self::Struct(steps, _) => {
                steps.iter().any(|step| step.read.can_fail())
            }
            _ => false,
        }
    }
}

fn collect<'a, T>(
    input: &mut AvroInput<'a>,
    mut read: impl FnMut(&mut AvroInput<'a>) -> Result<T, DecodeError>,
) -> Result<Vec<T>, DecodeError> {
    let mut items = Vec::new();
    input.each(|input| read(input).map(|item| items.push(item)))?;
    Ok(items)
}
