//! From a line of `/inserts-stream` to a row. Values coerce as in `INSERT`, but decimals are rounded.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt;

use millbeck_formats::{Decimal, Field, Room, Row, SqlType, Value};
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Unexpected, Visitor};
use serde_json::value::RawValue;

pub(super) struct RowReader {
    /// The key's columns, the value's, and then `ROWTIME`.
    fields: Vec<Field>,
    key_count: usize,
}

impl RowReader {
    pub(super) fn new(mut fields: Vec<Field>, key_count: usize) -> Self {
        fields.push(Field::new("ROWTIME", SqlType::BigInt));
        Self { fields, key_count }
    }

    /// Fills `row`, and gives its `ROWTIME` if it has one.
    pub(super) fn read(&self, line: &[u8], row: &mut Row) -> Result<Option<i64>, String> {
        let text = str::from_utf8(line).map_err(|_| "the row is not UTF-8")?;
        let mut json = serde_json::Deserializer::from_str(text);
        let room = RefCell::default();
        let members = Members(&self.fields, row, &room);
        json.deserialize_map(members)
            .and_then(|()| json.end())
            .map_err(|cause| cause.to_string())?;
        if let Some(index) = row[..self.key_count].iter().position(Value::is_null) {
            return Err(format!(
                "the key column {} has no value",
                self.fields[index].name
            ));
        }
        Ok(match row.pop() {
            Some(Value::BigInt(time_ms)) => Some(time_ms),
            _ => None,
        })
    }
}

/// A name as SQL would read it: in upper case, unless it is quoted.
pub(super) fn identifier(written: &str) -> Cow<'_, str> {
    let quoted = |quote| written.strip_prefix(quote)?.strip_suffix(quote);
    quoted('`')
        .or_else(|| quoted('"'))
        .map_or_else(|| written.to_uppercase().into(), Cow::Borrowed)
}

struct Members<'a>(&'a [Field], &'a mut Row, &'a RefCell<Room>);

impl<'de> Visitor<'de> for Members<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object, from column names to values")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        let Self(fields, row, room) = self;
        row.clear();
        row.resize(fields.len(), Value::Null);
        let mut expected = 0;
        while let Some(index) = members.next_key_seed(Name { fields, expected })? {
            let Field { name, sql_type, .. } = &fields[index];
            let value = members.next_value_seed(Typed(sql_type, room));
            row[index] =
                value.map_err(|cause| A::Error::custom(format_args!("{name}: {cause}")))?;
            expected = index + 1;
        }
        Ok(())
    }
}

/// Finds a member's field. Members usually come in the fields' order.
struct Name<'a> {
    fields: &'a [Field],
    expected: usize,
}

impl<'de> DeserializeSeed<'de> for Name<'_> {
    type Value = usize;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<usize, D::Error> {
        json.deserialize_str(self)
    }
}

impl Visitor<'_> for Name<'_> {
    type Value = usize;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a name")
    }

    fn visit_str<E: Error>(self, written: &str) -> Result<usize, E> {
        let folded = written.bytes().map(|byte| byte.to_ascii_uppercase());
        if self
            .fields
            .get(self.expected)
            .is_some_and(|field| field.name.bytes().eq(folded))
        {
            return Ok(self.expected);
        }
        let find = |name: &str| self.fields.iter().position(|field| field.name == name);
        let found = find(&identifier(written)).or_else(|| find(written));
        found.ok_or_else(|| {
            E::custom(format_args!(
                "there is no column or field {written:?} to insert into"
            ))
        })
    }
}

#[derive(Clone, Copy)]
struct Typed<'a>(&'a SqlType, &'a RefCell<Room>);

impl<'de> DeserializeSeed<'de> for Typed<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Value, D::Error> {
        let SqlType::Decimal { precision, scale } = *self.0 else {
            return json.deserialize_any(self);
        };
        // A double would lose digits.
        let text = <&RawValue>::deserialize(json)?.get();
        if text == "null" {
            return Ok(Value::Null);
        }
        let number = Decimal::parse(text.trim_matches('"'))
            .and_then(|number| number.fit_rounded(precision, scale));
        number
            .map(Value::Decimal)
            .ok_or_else(|| D::Error::custom(format_args!("{text:.60} is not a {}", self.0)))
    }
}

impl<'de> Visitor<'de> for Typed<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "a value of type {}", self.0)
    }

    fn visit_unit<E: Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E: Error>(self, flag: bool) -> Result<Value, E> {
        let value = (*self.0 == SqlType::Boolean).then_some(Value::Boolean(flag));
        value.ok_or_else(|| E::invalid_type(Unexpected::Bool(flag), &self))
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Value, E> {
        let value = match self.0 {
            SqlType::Int => number.try_into().ok().map(Value::Int),
            SqlType::BigInt => Some(Value::BigInt(number)),
            SqlType::Double => Some(Value::Double(number as f64)),
            _ => None,
        };
        value.ok_or_else(|| E::invalid_value(Unexpected::Signed(number), &self))
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Value, E> {
        number.try_into().map_or_else(
            |_| self.visit_f64(number as f64),
            |number| self.visit_i64(number),
        )
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Value, E> {
        let value = (*self.0 == SqlType::Double).then_some(Value::Double(number));
        value.ok_or_else(|| E::invalid_value(Unexpected::Float(number), &self))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Value, E> {
        match self.0 {
            SqlType::String
            | SqlType::Bytes
            | SqlType::Date
            | SqlType::Time
            | SqlType::Timestamp => Value::parse(text, self.0).map_err(E::custom),
            // JSON has no other way to write these.
            SqlType::Double if ["NaN", "Infinity", "-Infinity"].contains(&text) => {
                Value::parse(text, self.0).map_err(E::custom)
            }
            _ => Err(E::invalid_type(Unexpected::Other("text"), &self)),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let SqlType::Array(item_type) = self.0 else {
            return Err(A::Error::invalid_type(Unexpected::Seq, &self));
        };
        let items = std::iter::from_fn(|| {
            items
                .next_element_seed(Typed(item_type, self.1))
                .transpose()
        });
        items.collect::<Result<_, _>>().map(Value::Array)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Value, A::Error> {
        match self.0 {
            SqlType::Struct(fields) => {
                let mut row = Row::new();
                Members(fields, &mut row, self.1).visit_map(members)?;
                let made = self.1.borrow_mut().structure(row.into_iter().collect());
                made.map_err(|full| A::Error::custom(format_args!("the row {full}")))
            }
            SqlType::Map(key_type, value_type) => {
                // Of two members with one name, the last counts.
                let mut entries = std::collections::BTreeMap::new();
                while let Some(name) = members.next_key::<String>()? {
                    let key = Value::parse(&name, key_type).map_err(A::Error::custom)?;
                    let value = members.next_value_seed(Typed(value_type, self.1))?;
                    let spelling = key.text(key_type).to_string();
                    entries.insert(spelling, (key, value));
                }
                Ok(Value::Map(entries.into_values().collect()))
            }
            _ => Err(A::Error::invalid_type(Unexpected::Map, &self)),
        }
    }
}
