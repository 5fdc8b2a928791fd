//! Shows the entities of `/ksql`, in the tables that the embedded engine gives for the same answers.

use millbeck_formats::{Field, SqlType, Value as Cell};
use millbeck_sql::syntax::quote_name;
use millbeck_sql::{Listener, Notice, SqlError};
use serde_json::Value;

use super::{Result, unless_closed};
use crate::console::Console;
use crate::shell::Names;
use crate::table::escape;

/// The headings, and then the rows.
type Table = (Vec<String>, Vec<Vec<String>>);

pub(super) fn show(entity: &Value, console: &mut Console) -> Result<()> {
    let status = &entity["commandStatus"];
    match entity["@type"].as_str().unwrap_or_default() {
        "currentStatus" if status["status"] == "ERROR" => {
            return Err(SqlError::runtime(escape(&text(&status["message"]))).into());
        }
        "currentStatus" => console.notice(Notice::Note(text(&status["message"]))),
        "warning_entity" => console.notice(Notice::Warning(text(&entity["message"]))),
        "assert_topic" | "assert_schema" => {}
        kind => {
            let mut tables = tables(kind, entity).into_iter();
            unless_closed(tables.try_for_each(|table| print(table, console)))?;
        }
    }
    for warning in items(&entity["warnings"]) {
        console.notice(Notice::Warning(text(&warning["message"])));
    }
    Ok(())
}

fn print((headings, rows): Table, console: &mut Console) -> std::io::Result<()> {
    let column = |heading: &String| Field::new(heading, SqlType::String);
    let mut sink = console.open_result(&headings.iter().map(column).collect::<Vec<_>>())?;
    for row in rows {
        let cells = row.into_iter().map(|text| Cell::String(text.into()));
        sink.row(&cells.collect::<Vec<_>>())?;
    }
    sink.finish()
}

fn tables(kind: &str, entity: &Value) -> Vec<Table> {
    const SOURCE: &str =
        "name TOPIC=topic KEY_FORMAT=keyFormat VALUE_FORMAT=valueFormat WINDOWED=isWindowed";
    // Each column is a heading, `=`, and the member that fills it.
    let listing = |list: &str, columns: &str| {
        let columns = || columns.split(' ').filter_map(|it| it.split_once('='));
        let row = |item: &Value| columns().map(|(_, member)| text(&item[member])).collect();
        let headings = columns().map(|(heading, _)| heading.to_owned()).collect();
        vec![(headings, items(&entity[list]).iter().map(row).collect())]
    };
    match kind {
        "streams" => listing(kind, &format!("STREAM={SOURCE}")),
        "tables" => listing(kind, &format!("TABLE={SOURCE}")),
        "queries" => listing(
            kind,
            "QUERY=id TYPE=queryType STATE=state WRITES=sinks STATEMENT=queryString",
        ),
        "function_names" => listing("functions", "FUNCTION=name KIND=type CATEGORY=category"),
        "properties" => listing(kind, "PROPERTY=name VALUE=value"),
        "variables" => listing(kind, "VARIABLE=name VALUE=value"),
        "connector_list" => listing(
            "connectors",
            "CONNECTOR=name TYPE=type CLASS=className STATE=state",
        ),
        "connector_plugins_list" => listing(
            "connectorsPlugins",
            "CLASS=className TYPE=type VERSION=version",
        ),
        "kafka_topics" | "kafka_topics_extended" => vec![topics(items(&entity["topics"]))],
        "type_list" => {
            let types = entity["types"].as_object().into_iter().flatten();
            let rows = types.map(|(name, schema)| [quote_name(name), type_text(schema)]);
            vec![table(["TYPE", "DEFINITION"], rows)]
        }
        "sourceDescription" => source(&entity[kind], "COLUMN"),
        "source_descriptions" => (items(&entity["sourceDescriptions"]).iter())
            .flat_map(|it| source(it, &format!("COLUMN OF {}", text(&it["name"]))))
            .collect(),
        "queryDescription" => query(&entity[kind]),
        "query_descriptions" => (items(&entity["queryDescriptions"]).iter())
            .flat_map(query)
            .collect(),
        "describe_function" => vec![function(entity)],
        _ => vec![facts(entity, &["@type", "statementText", "warnings"])],
    }
}

fn table<const N: usize>(headings: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Table {
    (
        headings.map(str::to_owned).into(),
        rows.map(Vec::from).collect(),
    )
}

/// A row for each line of each member that has anything to say.
fn facts(object: &Value, left_out: &[&str]) -> Table {
    let members = object.as_object().into_iter().flatten();
    let members = members.filter(|(name, _)| !left_out.contains(&name.as_str()));
    let rows = members.flat_map(|(name, value)| {
        let value = text(value);
        let lines = value.lines().map(|line| [name.clone(), line.to_owned()]);
        lines.collect::<Vec<_>>()
    });
    table(["PROPERTY", "VALUE"], rows)
}

fn topics(topics: &[Value]) -> Table {
    let rows = topics.iter().map(|topic| {
        let replicas = items(&topic["replicaInfo"]);
        let fewest = replicas.iter().filter_map(Value::as_u64).min().unwrap_or(0);
        let name = text(&topic["name"]);
        [name, replicas.len().to_string(), fewest.to_string()]
    });
    table(["TOPIC", "PARTITIONS", "REPLICAS"], rows)
}

fn source(source: &Value, heading: &str) -> Vec<Table> {
    let rows = items(&source["fields"]).iter().map(|field| {
        let role = match field["type"].as_str() {
            Some("KEY") if source["type"] == "TABLE" => "PRIMARY KEY",
            role => role.unwrap_or("VALUE"),
        };
        let name = quote_name(&text(&field["name"]));
        [name, type_text(&field["schema"]), role.to_owned()]
    });
    let mut tables = vec![table([heading, "TYPE", "ROLE"], rows)];
    if source["extended"] == true {
        tables.push(facts(source, &["fields", "extended"]));
    }
    tables
}

fn query(query: &Value) -> Vec<Table> {
    let plan = text(&query["executionPlan"]);
    let plan = table(["PLAN"], plan.lines().map(|line| [line.to_owned()]));
    match text(&query["id"]).is_empty() {
        true => vec![plan],
        false => vec![facts(query, &["fields", "executionPlan", "topology"]), plan],
    }
}

fn function(function: &Value) -> Table {
    let signatures = items(&function["functions"]).iter().map(|variant| {
        let arguments = items(&variant["arguments"]).iter().map(|it| {
            let more = if it["isVariadic"] == true { "..." } else { "" };
            format!("{} {}{more}", text(&it["name"]), text(&it["type"]))
        });
        let arguments = arguments.collect::<Vec<_>>().join(", ");
        let (name, result) = (text(&function["name"]), text(&variant["returnType"]));
        [format!("{name}({arguments}) -> {result}")]
    });
    let description = text(&function["description"]);
    let description = description.lines().map(|line| [line.to_owned()]);
    table(["FUNCTION"], signatures.chain(description))
}

/// The names in the entities of `SHOW STREAMS|TABLES EXTENDED` and `SHOW FUNCTIONS`.
pub(super) fn names(entities: &Value) -> Names {
    let name = |named: &Value| text(&named["name"]);
    let all = |list: &'static str| items(entities).iter().flat_map(move |it| items(&it[list]));
    let source = |it: &Value| (name(it), items(&it["fields"]).iter().map(name).collect());
    Names {
        sources: all("sourceDescriptions").map(source).collect(),
        functions: all("functions").map(name).collect(),
    }
}

/// The protocol does not tell the type of a map's keys.
pub(super) fn type_text(schema: &Value) -> String {
    let (member, parameters) = (&schema["memberSchema"], &schema["parameters"]);
    match schema["type"].as_str().unwrap_or_default() {
        "ARRAY" => format!("ARRAY<{}>", type_text(member)),
        "MAP" => format!("MAP<STRING, {}>", type_text(member)),
        "DECIMAL" => format!(
            "DECIMAL({}, {})",
            parameters["precision"], parameters["scale"]
        ),
        "STRUCT" => {
            let fields = items(&schema["fields"]).iter().map(|field| {
                let name = text(&field["name"]).replace('`', "``");
                format!("`{name}` {}", type_text(&field["schema"]))
            });
            format!("STRUCT<{}>", fields.collect::<Vec<_>>().join(", "))
        }
        plain => plain.to_owned(),
    }
}

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A member as a cell shows it. A query goes by its id.
pub(super) fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(", "),
        Value::Object(members) if members.is_empty() => String::new(),
        Value::Object(members) if members.contains_key("queryString") => text(&value["id"]),
        other => other.to_string(),
    }
}
