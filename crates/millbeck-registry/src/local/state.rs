//! What a local registry holds, and which changes to it are allowed.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::Compatibility;
use crate::languages::evolution::Parsed;
use crate::{Json, Language, RegistryError, Resolved, Result, Schema, SubjectVersion, Version};

const MAX_SCHEMA_BYTES: usize = 512 * 1024;
const MAX_SUBJECT_BYTES: usize = 1024;

/// These are [stored](super::stored), so the names of the variants and fields are a format.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Change {
    Registered(SubjectVersion),
    Deleted {
        subject: String,
        versions: Vec<i32>,
        for_good: bool,
    },
    Configured {
        subject: Option<String>,
        rule: Option<Compatibility>,
    },
}

#[derive(Clone, Default)]
pub(super) struct State {
    schemas: BTreeMap<i32, Schema>,
    /// The ids of schemas that differ only in their spelling.
    ids: HashMap<Schema, i32>,
    subjects: BTreeMap<String, Vec<Entry>>,
    rules: HashMap<Option<String>, Compatibility>,
    /// No id is used twice, as old records may carry it.
    last_id: i32,
}

#[derive(Clone)]
struct Entry {
    version: i32,
    id: i32,
    is_deleted: bool,
}

impl State {
    pub(super) fn apply(&mut self, change: Change) {
        match change {
            Change::Registered(SubjectVersion {
                subject,
                version,
                id,
                schema,
            }) => {
                self.ids.entry(normalised(&schema)).or_insert(id);
                self.schemas.entry(id).or_insert(schema);
                self.last_id = self.last_id.max(id);
                let entry = Entry {
                    version,
                    id,
                    is_deleted: false,
                };
                self.subjects.entry(subject).or_default().push(entry);
            }
            Change::Deleted {
                subject,
                versions,
                for_good,
            } => {
                let entries = self.subjects.entry(subject).or_default();
                entries.retain_mut(|entry| {
                    let is_named = versions.contains(&entry.version);
                    entry.is_deleted |= is_named;
                    !(is_named && for_good)
                });
                self.subjects.retain(|_, entries| !entries.is_empty());
                let is_held = |id: &i32| {
                    self.subjects
                        .values()
                        .flatten()
                        .any(|entry| entry.id == *id)
                };
                if for_good {
                    self.schemas.retain(|id, _| is_held(id));
                    self.ids.retain(|_, id| is_held(id));
                }
            }
            Change::Configured {
                subject,
                rule: Some(rule),
            } => {
                self.rules.insert(subject, rule);
            }
            Change::Configured {
                subject,
                rule: None,
            } => {
                self.rules.remove(&subject);
            }
        }
    }

    pub(super) fn schema(&self, id: i32) -> Option<&Schema> {
        self.schemas.get(&id)
    }

    pub(super) fn rule(&self, subject: Option<&str>) -> Option<Compatibility> {
        self.rules.get(&subject.map(str::to_owned)).copied()
    }

    pub(super) fn subjects(&self, with_deleted: bool) -> Vec<String> {
        let has_any = |name: &&String| self.entries(name, with_deleted).next().is_some();
        self.subjects.keys().filter(has_any).cloned().collect()
    }

    fn entries(
        &self,
        subject: &str,
        with_deleted: bool,
    ) -> impl DoubleEndedIterator<Item = &Entry> + use<'_> {
        let entries = self.subjects.get(subject).into_iter().flatten();
        entries.filter(move |entry| with_deleted || !entry.is_deleted)
    }

    pub(super) fn versions(
        &self,
        subject: &str,
        with_deleted: bool,
    ) -> impl DoubleEndedIterator<Item = SubjectVersion> {
        self.entries(subject, with_deleted)
            .filter_map(move |entry| {
                Some(SubjectVersion {
                    subject: subject.to_owned(),
                    version: entry.version,
                    id: entry.id,
                    schema: self.schema(entry.id)?.clone(),
                })
            })
    }

    pub(super) fn live(&self) -> impl Iterator<Item = SubjectVersion> {
        self.subjects
            .keys()
            .flat_map(|subject| self.versions(subject, false))
    }

    /// A numbered version is found after its soft deletion too, for the schemas that refer to it.
    pub(super) fn version(&self, subject: &str, version: Version) -> Option<SubjectVersion> {
        self.require(subject, version, version != Version::Latest)
            .ok()
    }

    pub(super) fn require(
        &self,
        subject: &str,
        version: Version,
        with_deleted: bool,
    ) -> Result<SubjectVersion> {
        let mut versions = self.versions(subject, with_deleted).rev().peekable();
        let subject = subject.to_owned();
        if versions.peek().is_none() {
            return Err(RegistryError::UnknownSubject(subject));
        }
        versions
            .find(|found| [Version::Latest, Version::Number(found.version)].contains(&version))
            .ok_or(RegistryError::UnknownVersion { subject, version })
    }

    pub(super) fn find(&self, subject: &str, schema: &Schema) -> Option<SubjectVersion> {
        let wanted = normalised(schema);
        self.versions(subject, false)
            .rfind(|found| normalised(&found.schema) == wanted)
    }

    pub(super) fn referrers(&self, subject: &str, version: i32) -> Vec<i32> {
        let refers = |user: &SubjectVersion| {
            let mut references = user.schema.references.iter();
            references.any(|used| used.subject == subject && used.version == version)
        };
        let mut ids: Vec<_> = self.live().filter(refers).map(|user| user.id).collect();
        ids.sort_unstable();
        ids.dedup();
        ids
    }

    pub(super) fn register(&self, subject: &str, schema: &Schema) -> Result<(i32, Option<Change>)> {
        if let Some(found) = self.find(subject, schema) {
            return Ok((found.id, None));
        }
        let earlier = self.versions(subject, false).rev();
        let earlier: Vec<_> = earlier.take(self.rule_for(subject).reach()).collect();
        self.check(subject, schema, &earlier)?;
        let known = self.ids.get(&normalised(schema)).copied();
        let id = known.or(self.last_id.checked_add(1));
        let id = id.ok_or_else(|| refused(42205, "there are no ids left".to_owned()))?;
        Ok((id, Some(self.next_version(subject, id, schema))))
    }

    pub(super) fn import(&self, subject: &str, id: i32, schema: &Schema) -> Result<Option<Change>> {
        if id < 1
            || self
                .schema(id)
                .is_some_and(|held| normalised(held) != normalised(schema))
        {
            return Err(refused(42205, format!("the id {id} is not free")));
        }
        self.check(subject, schema, &[])?;
        let is_new = self.entries(subject, false).all(|entry| entry.id != id);
        Ok(is_new.then(|| self.next_version(subject, id, schema)))
    }

    fn next_version(&self, subject: &str, id: i32, schema: &Schema) -> Change {
        let last = self.entries(subject, true).next_back();
        Change::Registered(SubjectVersion {
            subject: subject.to_owned(),
            version: last.map_or(1, |last| last.version.saturating_add(1)),
            id,
            schema: schema.clone(),
        })
    }

    fn rule_for(&self, subject: &str) -> Compatibility {
        self.rule(Some(subject))
            .or(self.rule(None))
            .unwrap_or_default()
    }

    /// Checks that a schema is valid, and may follow `earlier`.
    pub(super) fn check(
        &self,
        subject: &str,
        schema: &Schema,
        earlier: &[SubjectVersion],
    ) -> Result<()> {
        if !(1..=MAX_SUBJECT_BYTES).contains(&subject.len()) || subject.contains(char::is_control) {
            let limit =
                format!("a subject has 1 to {MAX_SUBJECT_BYTES} bytes, and no control characters");
            return Err(refused(42208, limit));
        }
        if schema.text.len() > MAX_SCHEMA_BYTES {
            let limit = format_args!("it is longer than {MAX_SCHEMA_BYTES} bytes");
            return Err(RegistryError::invalid(schema.language, limit));
        }
        let find = |subject: &str, version| Ok(self.version(subject, version));
        let parse = |schema: &Schema| Parsed::new(&Resolved::follow(schema.clone(), &find)?);
        let (new, rule) = (parse(schema)?, self.rule_for(subject));
        for old in earlier {
            rule.check(&new, &parse(&old.schema)?, old.version)
                .map_err(|reason| RegistryError::Incompatible {
                    subject: subject.to_owned(),
                    reason,
                })?;
        }
        Ok(())
    }

    /// The versions that a deletion means, if it may go ahead.
    pub(super) fn deletable(
        &self,
        subject: &str,
        only: Option<Version>,
        for_good: bool,
    ) -> Result<Vec<i32>> {
        let with_deleted = for_good || only != Some(Version::Latest);
        let named = self.require(subject, only.unwrap_or(Version::Latest), with_deleted)?;
        let is_meant = |entry: &&Entry| only.is_none() || entry.version == named.version;
        let (deleted, live): (Vec<_>, Vec<_>) = self
            .entries(subject, true)
            .filter(is_meant)
            .partition(|entry| entry.is_deleted);
        // The protocol's codes for a version are two more than those for a subject.
        let code = |code| code + 2 * u32::from(only.is_some());
        let meant = match (for_good, live.is_empty()) {
            (true, true) => deleted,
            (false, false) => live,
            (true, false) => {
                return Err(refused(
                    code(40405),
                    format!("{subject} must first be deleted softly"),
                ));
            }
            (false, true) => {
                return Err(refused(
                    code(40404),
                    format!("{subject} is already deleted softly"),
                ));
            }
        };
        let versions: Vec<_> = meant.iter().map(|entry| entry.version).collect();
        for version in &versions {
            if let Some(id) = self.referrers(subject, *version).first() {
                return Err(refused(
                    42206,
                    format!("schema {id} refers to version {version} of {subject}"),
                ));
            }
        }
        Ok(versions)
    }
}

fn refused(code: u32, message: String) -> RegistryError {
    RegistryError::Refused { code, message }
}

/// The schema without the white space in its JSON.
fn normalised(schema: &Schema) -> Schema {
    let json =
        (schema.language != Language::Protobuf).then(|| serde_json::from_str::<Json>(&schema.text));
    Schema {
        text: match json {
            Some(Ok(json)) => json.to_string(),
            _ => schema.text.trim().to_owned(),
        },
        ..schema.clone()
    }
}
