//! Protobuf schemas.

use base64::prelude::{BASE64_STANDARD, Engine};
use prost_reflect::prost_types::FileDescriptorProto;
use prost_reflect::{DynamicMessage, FileDescriptor, MessageDescriptor, ReflectMessage, Value};
use protox::Compiler;
use protox::file::{File, FileResolver, GoogleFileResolver};

use crate::{Header, Language, RegistryError, Resolved, Result};

/// The name that the schema itself is compiled under.
const MAIN: &str = "default";
const META: &str = "confluent/meta.proto";
/// The parser recurses at each brace.
const MAX_DEPTH: usize = 64;

/// The imports that need no reference, besides `google/protobuf`.
const KNOWN: [(&str, &str); 4] = [
    (META, include_str!("protos/meta.proto")),
    (
        "confluent/type/decimal.proto",
        include_str!("protos/decimal.proto"),
    ),
    ("google/type/date.proto", include_str!("protos/date.proto")),
    (
        "google/type/timeofday.proto",
        include_str!("protos/timeofday.proto"),
    ),
];

/// A `.proto` file, with all that it imports.
#[derive(Debug, Clone)]
pub struct Schema(FileDescriptor);

impl Schema {
    /// Reads a schema.
    pub fn parse(resolved: &Resolved) -> Result<Self> {
        resolved.expect(Language::Protobuf)?;
        let imports = resolved.imports.iter().cloned();
        let files: Vec<_> = [(MAIN.to_owned(), resolved.schema.text.clone())]
            .into_iter()
            .chain(imports)
            .collect();
        if files
            .iter()
            .any(|(_, text)| depth_of_file(text) > MAX_DEPTH)
        {
            return Err(invalid(format_args!("it nests over {MAX_DEPTH} deep")));
        }
        let mut compiler = Compiler::with_file_resolver(Files(files));
        compiler.open_file(MAIN).map_err(invalid)?;
        let file = compiler.descriptor_pool().get_file_by_name(MAIN);
        file.map(Self).ok_or_else(|| invalid("it has no file"))
    }

    /// The file's descriptor.
    pub(crate) fn file(&self) -> &FileDescriptor {
        &self.0
    }

    /// The descriptor in base64, which a registry gives for `format=serialized`.
    pub fn serialized(&self) -> String {
        BASE64_STANDARD.encode(self.0.encode_to_vec())
    }

    /// The message of this name, with or without its package, or else the file's first.
    pub fn message(&self, name: Option<&str>) -> Result<MessageDescriptor> {
        let Some(name) = name else {
            return self.message_at(&[]);
        };
        let pool = self.0.parent_pool();
        let found = pool.get_message_by_name(name);
        found
            .or_else(|| pool.get_message_by_name(&format!("{}.{name}", self.0.package_name())))
            .filter(|message| message.parent_file() == self.0)
            .ok_or_else(|| invalid(format_args!("it has no message {name}")))
    }

    /// The message that a [`Header::path`] leads to.
    pub fn message_at(&self, path: &[u32]) -> Result<MessageDescriptor> {
        let (first, rest) = path.split_first().unwrap_or((&0, &[]));
        let mut message = self.0.messages().nth(*first as usize);
        for index in rest {
            message = message.and_then(|outer| declared_in(&outer).nth(*index as usize));
        }
        message.ok_or_else(|| invalid(format_args!("it has no message at {path:?}")))
    }
}

/// The header of a record that is this message of the schema with this id.
pub fn header(id: i32, message: &MessageDescriptor) -> Header {
    let mut path = Vec::new();
    let mut inner = message.clone();
    while let Some(outer) = inner.parent_message() {
        path.extend(declared_in(&outer).position(|other| other == inner));
        inner = outer;
    }
    path.extend(
        inner
            .parent_file()
            .messages()
            .position(|other| other == inner),
    );
    if path == [0] {
        path.clear();
    }
    let path = path.into_iter().rev().map(|index| index as u32).collect();
    Header { id, path }
}

/// Paths count the messages in a file's text, where those of `map` fields do not appear.
fn declared_in(outer: &MessageDescriptor) -> impl Iterator<Item = MessageDescriptor> {
    outer.child_messages().filter(|inner| !inner.is_map_entry())
}

fn invalid(reason: impl std::fmt::Display) -> RegistryError {
    RegistryError::invalid(Language::Protobuf, reason)
}

fn depth_of_file(text: &str) -> usize {
    let Ok(descriptor) = BASE64_STANDARD.decode(text) else {
        return depth(text);
    };
    // Decoding bounds the nesting of messages itself. One that fails here fails again, with its reason.
    let file = FileDescriptorProto::default().descriptor();
    DynamicMessage::decode(file, descriptor.as_slice()).map_or(0, |file| depth_of_options(&file))
}

/// A descriptor may hold its options as text, which is then parsed.
fn depth_of_options(message: &DynamicMessage) -> usize {
    let of_message = |value: &Value| value.as_message().map_or(0, depth_of_options);
    let is_option = message.descriptor().name() == "UninterpretedOption";
    let depths = message.fields().map(|(field, value)| match value {
        Value::String(text) if field.name() == "aggregate_value" => depth(text),
        Value::List(parts) if is_option => parts.len(),
        Value::List(items) => items.iter().map(of_message).max().unwrap_or(0),
        other => of_message(other),
    });
    depths.max().unwrap_or(0)
}

/// How deep brackets nest outside strings and comments.
fn depth(text: &str) -> usize {
    let (mut rest, mut open, mut deepest) = (text.as_bytes(), 0_usize, 0);
    let (mut closing, mut dots): (&[u8], usize) = (b"", 0);
    while let [first, ..] = rest {
        let mut step = 1;
        match (closing, rest) {
            (b"\"" | b"'", [b'\\', _, ..]) => step = 2,
            (b"\"" | b"'", [b'\n', ..]) => closing = b"",
            ([_, ..], _) if rest.starts_with(closing) => (step, closing) = (closing.len(), b""),
            ([_, ..], _) => {}
            (_, [b'/', b'/', ..] | [b'#', ..]) => closing = b"\n",
            (_, [b'/', b'*', ..]) => (step, closing) = (2, b"*/"),
            _ => match first {
                b'"' | b'\'' => closing = &rest[..1],
                b'{' | b'[' | b'<' => open += 1,
                // A method's body ends its statement, with no semicolon.
                b'}' => (open, dots) = (open.saturating_sub(1), 0),
                b']' | b'>' => open = open.saturating_sub(1),
                // `option (a).b.c = 1` is short for one message inside another.
                b'.' => dots += 1,
                b'=' | b';' | b',' | b':' => dots = 0,
                _ => {}
            },
        }
        deepest = deepest.max(open + dots);
        rest = &rest[step..];
    }
    deepest
}

struct Files(Vec<(String, String)>);

impl FileResolver for Files {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        let given = self.0.iter().map(|(name, text)| (&**name, &**text));
        let Some((_, text)) = given.chain(KNOWN).find(|(other, _)| *other == name) else {
            return GoogleFileResolver::new().open_file(name);
        };
        if let Ok(mut descriptor) = BASE64_STANDARD.decode(text) {
            // Of two values for a field the last wins, so this renames the file. The name is 1.
            prost::encoding::string::encode(1, &name.to_owned(), &mut descriptor);
            return File::decode_file_descriptor_proto(descriptor.as_slice())
                .map_err(protox::Error::new);
        }
        // Confluent's own parser knows its options without an import.
        if text.contains("(confluent.") && !text.contains(META) {
            return File::from_source(name, &format!("{text}\nimport \"{META}\";"));
        }
        File::from_source(name, text)
    }
}
