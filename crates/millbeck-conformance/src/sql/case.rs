//! A file of cases, with each one expanded over its formats and settings.

use super::json::Json;
use crate::suite::Result;

const NEW_PLANNER: &str = "ksql.new.query.planner.enabled";

pub(super) struct Case {
    /// `<file> - <name>`.
    pub name: String,
    /// The name, and then the format and the setting that this expansion has.
    pub id: String,
    pub statements: Vec<String>,
    /// The same, as one text.
    pub script: String,
    pub properties: Vec<(String, String)>,
    /// The case as it is written.
    pub json: Json,
}

impl Case {
    pub(super) fn read_all(file: &str, text: &str) -> Result<Vec<Self>> {
        let (json, mut cases) = (Json::parse(text)?, Vec::new());
        let Json::Array(written) = json.get("tests") else {
            return Err("it has no list of `tests`".into());
        };
        for json in written {
            if *json.get("enabled") == Json::Boolean(false) {
                continue;
            }
            for format in choices(json.get("format")) {
                for config in choices(json.get("config")) {
                    cases.push(Self::new(file, json, format.as_deref(), config.as_deref()));
                }
            }
        }
        Ok(cases)
    }

    fn new(file: &str, json: &Json, format: Option<&str>, config: Option<&str>) -> Self {
        let name = format!("{file} - {}", json.get("name").text());
        let statements = json.get("statements").items().iter().map(Json::text);
        let (mut id, mut statements) = (name.clone(), statements.collect::<Vec<_>>());
        if let Some(format) = format {
            id = format!("{id} - {format}");
            statements
                .iter_mut()
                .for_each(|text| *text = text.replace("{FORMAT}", format));
        }
        let mut properties = Vec::new();
        for (property, value) in json.get("properties").members() {
            let config = config.filter(|_| value.as_str() == Some("{CONFIG}"));
            if let Some(config) = config {
                id = format!("{id} - {property}={config}");
            }
            let value = config.map_or_else(|| value.text(), str::to_owned);
            properties.push((property.clone(), value));
        }
        Self {
            name,
            id,
            script: statements.join("\n"),
            statements,
            properties,
            json: json.clone(),
        }
    }

    /// Whether it describes ksqlDB's unfinished planner, which contradicts the one in use.
    pub(super) fn is_excluded(&self) -> bool {
        self.json.get("config").is_null() && self.property(NEW_PLANNER) == Some("true")
    }

    pub(super) fn property(&self, name: &str) -> Option<&str> {
        let found = self.properties.iter().find(|(known, _)| known == name);
        found.map(|(_, value)| value.as_str())
    }

    pub(super) fn inputs(&self) -> &[Json] {
        self.json.get("inputs").items()
    }

    pub(super) fn outputs(&self) -> &[Json] {
        self.json.get("outputs").items()
    }
}

/// Each item of a list, or `None` once if there are none.
fn choices(list: &Json) -> Vec<Option<String>> {
    match list.items() {
        [] => vec![None],
        items => items.iter().map(|item| Some(item.text())).collect(),
    }
}

/// The topic that a record names.
pub(super) fn topic_of(record: &Json) -> &str {
    record.get("topic").as_str().unwrap_or_default()
}
