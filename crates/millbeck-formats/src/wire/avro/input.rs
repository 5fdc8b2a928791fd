//! Avro's lengths and blocks, and stepping over a value of any type.

use millbeck_registry::avro::{Kind, Schema, TypeId};

use crate::DecodeError;
use crate::room::Room;
use crate::wire::binary::Input;

/// How deep a value of a recursive type may nest.
const MAX_DEPTH: usize = 256;

pub(super) struct AvroInput<'a> {
    pub(super) bytes: Input<'a>,
    pub(super) room: Room,
    schema: &'a Schema,
    /// Nulls and empty records take no bytes, so a short record could ask for endless work.
    values_left: u64,
}

impl<'a> AvroInput<'a> {
    #[inline]
    pub(super) fn new(bytes: &'a [u8], schema: &'a Schema) -> Self {
        Self {
            bytes: Input(bytes),
            room: Room::default(),
            schema,
            values_left: 16 * bytes.len() as u64 + 65_536,
        }
    }

    /// Bytes or a string. A negative length reads as one that is too long.
    #[inline(always)]
    pub(super) fn counted(&mut self) -> Result<&'a [u8], DecodeError> {
        let length = self.bytes.zigzag()?;
        self.bytes.take(length.cast_unsigned())
    }

    /// A fixed of this size, or else bytes.
    pub(super) fn sized(&mut self, size: Option<usize>) -> Result<&'a [u8], DecodeError> {
        match size {
            Some(size) => self.bytes.take(size as u64),
            None => self.counted(),
        }
    }

    /// The branch of a union, or the symbol of an enum, that comes next.
    #[inline(always)]
    pub(super) fn choose<'b, T>(&mut self, choices: &'b [T]) -> Result<&'b T, DecodeError> {
        let index = self.bytes.zigzag()?;
        let choice = usize::try_from(index)
            .ok()
            .and_then(|index| choices.get(index));
        choice.ok_or_else(|| no_choice(index))
    }

    /// Calls `read` for each item of an array or a map.
    pub(super) fn each(
        &mut self,
        mut read: impl FnMut(&mut Self) -> Result<(), DecodeError>,
    ) -> Result<(), DecodeError> {
        loop {
            let count = self.bytes.zigzag()?;
            match count {
                0 => return Ok(()),
                // The block's size in bytes follows.
                ..0 => drop(self.bytes.varint()?),
                _ => {}
            }
            self.spend(count.unsigned_abs())?;
            (0..count.unsigned_abs()).try_for_each(|_| read(self))?;
        }
    }

    pub(super) fn spend(&mut self, values: u64) -> Result<(), DecodeError> {
        let left = self.values_left.checked_sub(values);
        self.values_left =
            left.ok_or_else(|| DecodeError::new("the record claims too many values for its size"))?;
        Ok(())
    }

    pub(super) fn skip(&mut self, id: TypeId, depth: usize) -> Result<(), DecodeError> {
        if depth == MAX_DEPTH {
            return Err(DecodeError::new(format_args!(
                "the record nests more than {MAX_DEPTH} deep"
            )));
        }
        match &self.schema[id].kind {
            Kind::Null => Ok(()),
            Kind::Int | Kind::Long | Kind::Enum { .. } => self.bytes.varint().map(drop),
            Kind::Boolean => self.bytes.take(1).map(drop),
            Kind::Float => self.bytes.take(4).map(drop),
            Kind::Double => self.bytes.take(8).map(drop),
            Kind::Fixed(size) => self.sized(Some(*size)).map(drop),
            Kind::Bytes | Kind::String => self.counted().map(drop),
            Kind::Array(item) => self.each(|input| input.skip(*item, depth + 1)),
            Kind::Map(value) => self.each(|input| {
                input.counted()?;
                input.skip(*value, depth + 1)
            }),
            Kind::Record(fields) => {
                self.spend(fields.len() as u64)?;
                fields
                    .iter()
                    .try_for_each(|field| self.skip(field.type_id, depth + 1))
            }
            Kind::Union(branches) => {
                let branch = *self.choose(branches)?;
                self.skip(branch, depth + 1)
            }
        }
    }
}

#[cold]
fn no_choice(index: i64) -> DecodeError {
    DecodeError::new(format_args!(
        "the schema's union or enum has no choice {index}"
    ))
}
