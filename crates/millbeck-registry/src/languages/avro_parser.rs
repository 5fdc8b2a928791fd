//! From an Avro schema's JSON to its types. `serde_json` has bounded how deep that nests.

use std::collections::{HashMap, HashSet};

use super::Json;
use super::avro::{Field, Kind, Logical, Schema, Type, TypeId, is_name};
use crate::Resolved;

/// A namespace is copied into the name of each type inside it.
const MAX_NAME_BYTES: usize = 1024;

type Parsed<T> = Result<T, String>;

#[derive(Default)]
pub(super) struct Parser {
    types: Vec<Type>,
    named: HashMap<String, TypeId>,
}

impl Parser {
    pub(super) fn parse(resolved: &Resolved) -> Parsed<Schema> {
        let mut parser = Self::default();
        for (name, text) in &resolved.imports {
            parser
                .document(text)
                .map_err(|reason| format!("in {name}, {reason}"))?;
        }
        let root = parser.document(&resolved.schema.text)?;
        Ok(Schema {
            types: parser.types,
            root,
        })
    }

    fn document(&mut self, text: &str) -> Parsed<TypeId> {
        let json = serde_json::from_str(text).map_err(|error| error.to_string())?;
        self.any(&json, "")
    }

    fn any(&mut self, json: &Json, namespace: &str) -> Parsed<TypeId> {
        let name = match (json, json.get("type")) {
            (Json::Array(branches), _) => return self.union(branches, namespace),
            (Json::Text(name), _) | (_, Some(Json::Text(name))) => name.as_str(),
            (_, Some(inner)) => return self.any(inner, namespace),
            (_, None) => return Err("a type must be a name, a union, or have a `type`".to_owned()),
        };
        let kind = match name {
            "null" => Kind::Null,
            "boolean" => Kind::Boolean,
            "int" => Kind::Int,
            "long" => Kind::Long,
            "float" => Kind::Float,
            "double" => Kind::Double,
            "bytes" => Kind::Bytes,
            "string" => Kind::String,
            "array" => Kind::Array(self.any(member(json, "items")?, namespace)?),
            "map" => Kind::Map(self.any(member(json, "values")?, namespace)?),
            "record" | "error" | "enum" | "fixed" => return self.define(name, json, namespace),
            _ => {
                let known = self.named.get(&qualify(name, namespace));
                let known = known.or_else(|| self.named.get(name)).copied();
                return known.ok_or_else(|| format!("the type {name} is not defined"));
            }
        };
        let logical = logical(json, &kind);
        Ok(self.add(name, kind, logical))
    }

    fn add(&mut self, name: &str, kind: Kind, logical: Option<Logical>) -> TypeId {
        self.types.push(Type {
            kind,
            logical,
            name: name.to_owned(),
            aliases: Vec::new(),
        });
        TypeId(self.types.len() - 1)
    }

    fn union(&mut self, branches: &[Json], namespace: &str) -> Parsed<TypeId> {
        let (mut ids, mut names) = (Vec::new(), HashSet::new());
        for branch in branches {
            let id = self.any(branch, namespace)?;
            let Type { kind, name, .. } = &self.types[id.0];
            if matches!(kind, Kind::Union(_)) {
                return Err("a union cannot hold a union".to_owned());
            }
            if !names.insert(name.clone()) {
                return Err(format!("a union holds {name} twice"));
            }
            ids.push(id);
        }
        Ok(self.add("union", Kind::Union(ids), None))
    }

    fn define(&mut self, keyword: &str, json: &Json, namespace: &str) -> Parsed<TypeId> {
        let name = json.text("name");
        let name = name.ok_or_else(|| format!("each {keyword} needs a `name`"))?;
        let name = qualify(name, json.text("namespace").unwrap_or(namespace));
        let (namespace, short) = name.rsplit_once('.').unwrap_or(("", &name));
        check_length(&name)?;
        check_name(short)?;
        // It is known before its fields are read, as they may name it. Serialisers often repeat
        // the definitions of the schemas that they refer to, so a later one takes the name over.
        let id = self.add(&name, Kind::Null, None);
        self.named.insert(name.clone(), id);
        let kind = match keyword {
            "fixed" => {
                let size = json.count("size");
                Kind::Fixed(size.ok_or_else(|| format!("{name} needs a `size`"))? as usize)
            }
            "enum" => Kind::Enum {
                symbols: texts(json, "symbols"),
                has_default: json.get("default").is_some(),
            },
            _ => Kind::Record(self.fields(json, &name, namespace)?),
        };
        self.types[id.0] = Type {
            logical: logical(json, &kind),
            kind,
            aliases: texts(json, "aliases"),
            name,
        };
        Ok(id)
    }

    fn fields(&mut self, record: &Json, owner: &str, namespace: &str) -> Parsed<Vec<Field>> {
        let Json::Array(declared) = member(record, "fields")? else {
            return Err(format!("the `fields` of {owner} must be an array"));
        };
        let (mut fields, mut names) = (Vec::new(), HashSet::new());
        for json in declared {
            let name = json.text("name");
            let name = name.ok_or_else(|| format!("a field of {owner} has no `name`"))?;
            check_name(name)?;
            if !names.insert(name) {
                return Err(format!("{owner} has two fields named {name}"));
            }
            fields.push(Field {
                name: name.to_owned(),
                aliases: texts(json, "aliases"),
                type_id: self.any(member(json, "type")?, namespace)?,
                default: json.get("default").cloned(),
            });
        }
        Ok(fields)
    }
}

fn member<'a>(json: &'a Json, name: &str) -> Parsed<&'a Json> {
    json.get(name).ok_or_else(|| format!("`{name}` is missing"))
}

fn texts(json: &Json, name: &str) -> Vec<String> {
    let items = json.items(name).iter();
    items.filter_map(Json::as_text).map(str::to_owned).collect()
}

fn check_length(name: &str) -> Parsed<()> {
    if name.len() > MAX_NAME_BYTES {
        return Err(format!("a name is longer than {MAX_NAME_BYTES} bytes"));
    }
    Ok(())
}

fn check_name(name: &str) -> Parsed<()> {
    check_length(name)?;
    if is_name(name) {
        return Ok(());
    }
    Err(format!(
        "`{name}` is not a name: use letters, digits and _, and do not start with a digit"
    ))
}

fn qualify(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() {
        name.to_owned()
    } else {
        format!("{namespace}.{name}")
    }
}

/// As Avro says, a logical type that is unknown, or on the wrong kind, is ignored.
fn logical(json: &Json, kind: &Kind) -> Option<Logical> {
    if let Kind::Record(_) = kind {
        let is_entry = json.text("connect.internal.type") == Some("MapEntry")
            || (json.text("name"), json.text("namespace"))
                == (Some("MapEntry"), Some("io.confluent.connect.avro"));
        return is_entry.then_some(Logical::MapEntry);
    }
    let connect_name = || {
        let name = json.text("connect.name")?;
        name.strip_prefix("org.apache.kafka.connect.data.")
    };
    let parameter = |name| json.get("connect.parameters")?.count(name);
    Some(
        match (json.text("logicalType").or_else(connect_name)?, kind) {
            ("decimal" | "Decimal", Kind::Bytes | Kind::Fixed(_)) => Logical::Decimal {
                precision: json
                    .count("precision")
                    .or_else(|| parameter("connect.decimal.precision")),
                scale: json
                    .count("scale")
                    .or_else(|| parameter("scale"))
                    .unwrap_or(0),
            },
            ("date" | "Date", Kind::Int) => Logical::Date,
            ("time-millis" | "Time", Kind::Int) => Logical::Time(1),
            ("time-micros", Kind::Long) => Logical::Time(1000),
            ("timestamp-millis" | "Timestamp", Kind::Long) => Logical::Timestamp(1),
            ("timestamp-micros", Kind::Long) => Logical::Timestamp(1000),
            ("timestamp-nanos", Kind::Long) => Logical::Timestamp(1_000_000),
            _ => return None,
        },
    )
}
