//! The registry that a case starts with. Statements name ids that no case declares, so schemas are
//! numbered in the order in which ksqlDB's runner registers them.

use millbeck_formats::registry::{Compatibility, Language, LocalRegistry, Reference, Schema};
use millbeck_formats::{Field, Format, RecordPart};
use millbeck_sql::syntax::ast::{ColumnRole, Create, CreateBody, Literal, StatementKind};
use millbeck_sql::syntax::{self, Variables};

use crate::sql::case::Case;
use crate::sql::json::Json;
use crate::suite::Result;

const SIDES: [&str; 2] = ["key", "value"];
/// References take none of the ids that statements count on.
const FIRST_REFERENCE_ID: i32 = 1_000_000;

#[derive(Default)]
struct Seed {
    registry: LocalRegistry,
    ids: Vec<(Schema, i32)>,
}

pub(super) fn registry(case: &Case) -> Result<LocalRegistry> {
    let mut seed = Seed::default();
    // That runner's registry takes any change to a subject.
    seed.registry
        .set_compatibility(None, Some(Compatibility::None))?;
    let topics = case.json.get("topics").items();
    for (topic, side) in topics
        .iter()
        .flat_map(|topic| SIDES.map(|side| (topic, side)))
    {
        if let Some(id) = topic.get(&format!("{side}SchemaId")).as_i64() {
            seed.listed(topic, side, Some(id.try_into()?))?;
        }
    }
    for statement in syntax::parse(&case.script, &mut Variables::default()).statements {
        let StatementKind::Create(create) = &statement.kind else {
            continue;
        };
        let (CreateBody::Columns(_), Some(name)) = (&create.body, property(create, "KAFKA_TOPIC"))
        else {
            continue;
        };
        let topic = topics
            .iter()
            .find(|topic| topic.get("name").as_str() == Some(name));
        for side in SIDES {
            if !seed.listed(topic.unwrap_or(&Json::Null), side, None)?
                && let Some(schema) = generated(create, side)
            {
                // This only takes its id. The subject is left for the engine to make.
                seed.add(&format!("{name}-{side}-reserved"), schema, None, 1)?;
            }
        }
    }
    for topic in topics {
        for side in SIDES {
            seed.listed(topic, side, None)?;
        }
    }
    Ok(seed.registry)
}

impl Seed {
    /// Registers one side's schema, and says whether the topic has one.
    fn listed(&mut self, topic: &Json, side: &str, id: Option<i32>) -> Result<bool> {
        let member = |suffix| topic.get(&format!("{side}{suffix}"));
        if member("Schema").is_null() {
            return Ok(false);
        }
        let mut schema = schema_of(member("Format"), member("Schema"));
        for reference in member("SchemaReferences").items() {
            let name = reference.get("name").text();
            let used = schema_of(reference.get("format"), reference.get("schema"));
            self.add(&name, used, None, FIRST_REFERENCE_ID)?;
            schema.references.push(Reference::new(&name, &name, 1));
        }
        self.add(
            &format!("{}-{side}", topic.get("name").text()),
            schema,
            id,
            1,
        )?;
        Ok(true)
    }

    /// Without an id, it takes that of its equal, or else the first free one from `first_id`.
    fn add(&mut self, subject: &str, schema: Schema, id: Option<i32>, first_id: i32) -> Result<()> {
        if self.registry.find(subject, &schema).is_some() {
            return Ok(());
        }
        let equal = self.ids.iter().find(|(other, _)| *other == schema);
        let free = || (first_id..).find(|id| self.ids.iter().all(|(_, taken)| taken != id));
        let id = id
            .or(equal.map(|(_, id)| *id))
            .or_else(free)
            .unwrap_or(first_id);
        self.registry.import(subject, id, &schema)?;
        self.ids.push((schema, id));
        Ok(())
    }
}

fn schema_of(format: &Json, schema: &Json) -> Schema {
    match format.text().to_uppercase().as_str() {
        "PROTOBUF" => Schema::new(Language::Protobuf, schema.text()),
        "JSON" | "JSON_SR" => Schema::new(Language::Json, schema.to_string()),
        _ => Schema::new(Language::Avro, schema.to_string()),
    }
}

fn generated(create: &Create, side: &str) -> Option<Schema> {
    let CreateBody::Columns(columns) = &create.body else {
        return None;
    };
    let is_key = side == "key";
    let columns = columns.iter().filter(|column| {
        is_key && matches!(column.role, ColumnRole::Key | ColumnRole::PrimaryKey)
            || !is_key && column.role == ColumnRole::Value
    });
    let columns = columns.map(|column| Field::new(&column.name.name, column.sql_type.clone()));
    let format =
        property(create, &format!("{}_FORMAT", side.to_uppercase())).or(property(create, "FORMAT"));
    let part = RecordPart::new(columns.collect(), Format::named(format?)?, !is_key);
    // The engine is the one to refuse columns that have no schema.
    part.check().and_then(|()| part.schema()).ok()?
}

fn property<'a>(create: &'a Create, name: &str) -> Option<&'a str> {
    let found = create
        .properties
        .iter()
        .find(|property| property.name.name == name)?;
    match &found.value.value {
        Literal::String(text) => Some(text),
        _ => None,
    }
}
