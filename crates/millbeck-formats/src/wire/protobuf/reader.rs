//! Running the table of fields that `resolve` has compiled.

use prost_reflect::MessageDescriptor;
use smallvec::SmallVec;

use super::known::{Known, Parts};
use super::resolve;
use super::scalar::{
    COUNTED, EIGHT_BYTES, END_GROUP, FOUR_BYTES, START_GROUP, Scalar, VARINT, counted,
};
use crate::room::Room;
use crate::wire::binary::Input;
use crate::wire::coercion::{Coercion, map_of};
use crate::wire::decoder::Column;
use crate::{DecodeError, Value};

/// Field numbers below this are looked up by index.
const DIRECT_NUMBERS: usize = 64;

/// Reads one message of a writer's schema.
#[derive(Debug, Clone)]
pub(in crate::wire) struct Reader {
    /// The fields that are not skipped, by number.
    fields: Vec<FieldRead>,
    /// For each low number, its place in `fields`, or a place past the end.
    places: [u8; DIRECT_NUMBERS],
    /// What the slots of absent fields hold, where that is not null.
    zeros: Vec<(usize, Value)>,
    /// The slots of repeated fields, and whether each is a map.
    lists: Vec<(usize, bool)>,
}

#[derive(Debug, Clone)]
pub(super) struct FieldRead {
    pub number: u64,
    pub wire_type: u8,
    pub is_repeated: bool,
    pub read: Read,
    pub target: Target,
    /// The column's name.
    pub name: String,
}

#[derive(Debug, Clone)]
pub(super) enum Read {
    Scalar(Scalar),
    Coerced(Box<Read>, Box<Coercion>),
    Known(Known, Box<Reader>),
    /// With the number of fields. A map's entry is one too.
    Struct(Box<Reader>, usize),
    /// The type does not suit the column.
    Mismatch(DecodeError),
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Target {
    /// The value is only checked.
    Nowhere,
    Slot(usize),
    /// With its place in `lists`.
    List(usize),
    /// A field of the struct that stands for a `oneof`.
    Member {
        slot: usize,
        index: usize,
        width: usize,
    },
}

type Lists = SmallVec<[Vec<Value>; 2]>;

impl Reader {
    pub(in crate::wire) fn new(message: &MessageDescriptor, columns: &[Column]) -> Self {
        let resolve::Table {
            mut fields,
            zeros,
            lists,
        } = resolve::table(message, columns);
        fields.sort_by_key(|field| field.number);
        let mut places = [u8::MAX; DIRECT_NUMBERS];
        for (place, field) in (0..).zip(
            fields
                .iter()
                .take_while(|field| field.number < DIRECT_NUMBERS as u64),
        ) {
            places[field.number as usize] = place;
        }
        Self {
            fields,
            places,
            zeros,
            lists,
        }
    }

    pub(in crate::wire) fn read(
        &self,
        bytes: &[u8],
        output: &mut [Value],
    ) -> Result<(), DecodeError> {
        self.fill(bytes, output, &mut Room::default())
    }

    fn fill(&self, bytes: &[u8], output: &mut [Value], room: &mut Room) -> Result<(), DecodeError> {
        for (slot, zero) in &self.zeros {
            output[*slot] = zero.clone();
        }
        let (mut input, mut lists) = (Input(bytes), Lists::new());
        lists.resize_with(self.lists.len(), Vec::new);
        while !input.0.is_empty() {
            let tag = input.varint()?;
            let (field, wire_type) = (self.field(tag >> 3), tag as u8 & 7);
            match field {
                Some(field) if field.wire_type == wire_type => field
                    .read_one(&mut input, output, &mut lists, room)
                    .map_err(|error| error.within(&field.name))?,
                Some(field) if field.is_repeated && wire_type == COUNTED => field
                    .read_packed(counted(&mut input)?, output, &mut lists, room)
                    .map_err(|error| error.within(&field.name))?,
                _ => skip(tag, &mut input)?,
            }
        }
        for (&(slot, is_map), items) in self.lists.iter().zip(lists) {
            output[slot] = if is_map {
                map_of(items.iter().filter_map(entry).collect())
            } else {
                Value::Array(items.into())
            };
        }
        Ok(())
    }

    #[inline(always)]
    fn field(&self, number: u64) -> Option<&FieldRead> {
        let place = match usize::try_from(number)
            .ok()
            .and_then(|number| self.places.get(number))
        {
            Some(&u8::MAX) => return None,
            Some(place) => usize::from(*place),
            None => self
                .fields
                .binary_search_by_key(&number, |field| field.number)
                .ok()?,
        };
        self.fields.get(place)
    }
}

fn entry(value: &Value) -> Option<(Value, Value)> {
    match value {
        Value::Struct(fields) if let [key, value] = &**fields => Some((key.clone(), value.clone())),
        _ => None,
    }
}

impl FieldRead {
    #[inline(always)]
    fn read_one(
        &self,
        input: &mut Input<'_>,
        output: &mut [Value],
        lists: &mut Lists,
        room: &mut Room,
    ) -> Result<(), DecodeError> {
        if let (Read::Scalar(scalar), Target::Slot(slot)) = (&self.read, self.target) {
            output[slot] = scalar.read(input)?;
            return Ok(());
        }
        let value = self.read.value(input, room)?;
        match self.target {
            Target::Nowhere => {}
            Target::Slot(slot) => output[slot] = value,
            Target::List(list) => lists[list].push(room.item(value)?),
            Target::Member { slot, index, width } => {
                output[slot] = room.one_of(value, index, width)?
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn read_packed(
        &self,
        bytes: &[u8],
        output: &mut [Value],
        lists: &mut Lists,
        room: &mut Room,
    ) -> Result<(), DecodeError> {
        let mut input = Input(bytes);
        while !input.0.is_empty() {
            self.read_one(&mut input, output, lists, room)?;
        }
        Ok(())
    }
}

impl Read {
    fn value(&self, input: &mut Input<'_>, room: &mut Room) -> Result<Value, DecodeError> {
        match self {
            Self::Scalar(scalar) => scalar.read(input),
            Self::Coerced(read, coercion) => coercion.apply(read.value(input, room)?),
            Self::Known(known, reader) => {
                let mut parts = Parts::default();
                reader.fill(counted(input)?, &mut parts, room)?;
                known
                    .assemble(parts)
                    .ok_or_else(|| DecodeError::new("the value is out of its type's range"))
            }
            Self::Struct(reader, width) => {
                let mut fields = vec![Value::Null; *width];
                reader.fill(counted(input)?, &mut fields, room)?;
                Ok(room.structure(fields)?)
            }
            Self::Mismatch(error) => Err(error.clone()),
        }
    }

    /// Whether a value that is sound Protobuf can fail to suit its column.
    pub(super) fn can_fail(&self) -> bool {
        match self {
            Self::Scalar(_) => false,
            Self::Coerced(read, coercion) => coercion.can_fail() || read.can_fail(),
            Self::Known(Known::Wrapper, reader) | Self::Struct(reader, _) => {
                reader.fields.iter().any(|field| field.read.can_fail())
            }
            Self::Known(..) | Self::Mismatch(_) => true,
        }
    }
}

/// Steps over the value of a tag. Groups are counted, so that their depth needs no stack.
#[inline(always)]
fn skip(mut tag: u64, input: &mut Input<'_>) -> Result<(), DecodeError> {
    let mut open_groups = 0_usize;
    loop {
        match tag as u8 & 7 {
            _ if tag < 8 => return Err(bad_tag(tag)),
            VARINT => drop(input.varint()?),
            COUNTED => drop(counted(input)?),
            EIGHT_BYTES => drop(input.take(8)?),
            FOUR_BYTES => drop(input.take(4)?),
            START_GROUP => open_groups += 1,
            END_GROUP if open_groups > 0 => open_groups -= 1,
            _ => return Err(bad_tag(tag)),
        }
        if open_groups == 0 {
            return Ok(());
        }
        tag = input.varint()?;
    }
}

#[cold]
fn bad_tag(tag: u64) -> DecodeError {
    DecodeError::new(format_args!("not Protobuf: {tag} is no field's tag"))
}
