//! The bytes of a field's default.

use millbeck_registry::Json;
use millbeck_registry::avro::{Kind, Schema, TypeId};
use millbeck_varint as varint;

use super::writer::write_counted;

/// Defaults can lead to further defaults without end.
const MAX_VALUES: usize = 1000;

/// `None` if the default is not of the field's type.
pub(super) fn encode(schema: &Schema, id: TypeId, default: &Json) -> Option<Vec<u8>> {
    let mut writer = DefaultWriter {
        schema,
        output: Vec::new(),
        values_left: MAX_VALUES,
    };
    writer.write(id, default).map(|()| writer.output)
}

struct DefaultWriter<'a> {
    schema: &'a Schema,
    output: Vec<u8>,
    values_left: usize,
}

impl DefaultWriter<'_> {
    fn write(&mut self, id: TypeId, default: &Json) -> Option<()> {
        self.values_left = self.values_left.checked_sub(1)?;
        let output = &mut self.output;
        // Each character of a default stands for one byte.
        let bytes = |text: &str| {
            text.chars()
                .map(|byte| u8::try_from(byte).ok())
                .collect::<Option<Vec<_>>>()
        };
        match (&self.schema[id].kind, default) {
            (Kind::Null, Json::Null) => {}
            (Kind::Boolean, Json::Boolean(flag)) => output.push((*flag).into()),
            (Kind::Int | Kind::Long, Json::Number(number)) => {
                varint::put_signed(output, number.as_i64()?)
            }
            (Kind::Float, Json::Number(number)) => {
                output.extend((number.as_f64()? as f32).to_le_bytes())
            }
            (Kind::Double, Json::Number(number)) => output.extend(number.as_f64()?.to_le_bytes()),
            (Kind::String, Json::Text(text)) => write_counted(text.as_bytes(), output),
            (Kind::Bytes, Json::Text(text)) => write_counted(&bytes(text)?, output),
            (Kind::Fixed(size), Json::Text(text)) => {
                output.extend(bytes(text).filter(|bytes| bytes.len() == *size)?)
            }
            (Kind::Enum { symbols, .. }, Json::Text(text)) => {
                varint::put_signed(
                    output,
                    symbols.iter().position(|symbol| symbol == text)? as i64,
                );
            }
            (Kind::Array(item), Json::Array(items)) => {
                varint::put_signed(output, items.len() as i64);
                items
                    .iter()
                    .try_for_each(|default| self.write(*item, default))?;
                self.output.extend((!items.is_empty()).then_some(0));
            }
            (Kind::Map(value), Json::Object(entries)) => {
                varint::put_signed(output, entries.len() as i64);
                for (key, default) in entries {
                    write_counted(key.as_bytes(), &mut self.output);
                    self.write(*value, default)?;
                }
                self.output.extend((!entries.is_empty()).then_some(0));
            }
            (Kind::Record(fields), Json::Object(given)) => {
                for field in fields {
                    self.write(
                        field.type_id,
                        given.get(&field.name).or(field.default.as_ref())?,
                    )?;
                }
            }
            (Kind::Union(branches), _) => {
                let start = output.len();
                (0..).zip(branches).find_map(|(index, branch)| {
                    self.output.truncate(start);
                    varint::put_signed(&mut self.output, index);
                    self.write(*branch, default)
                })?;
            }
            _ => return None,
        }
        Some(())
    }
}
