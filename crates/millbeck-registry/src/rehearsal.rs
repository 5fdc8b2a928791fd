//! A registry that is only pretended to be changed, so that a script can be checked before it runs.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::{Result, Schema, SchemaRegistry, SubjectVersion, Version, lock};

pub(crate) struct Rehearsal {
    real: Arc<dyn SchemaRegistry>,
    changes: Mutex<Changes>,
}

#[derive(Default)]
struct Changes {
    /// The latest version of each subject that has changed, or `None` if it was deleted.
    subjects: HashMap<String, Option<SubjectVersion>>,
    /// Ids count down from 0, where they cannot meet real ones.
    last_id: i32,
}

impl Rehearsal {
    pub(crate) fn of(real: Arc<dyn SchemaRegistry>) -> Self {
        Self {
            real,
            changes: Mutex::default(),
        }
    }
}

impl SchemaRegistry for Rehearsal {
    fn schema(&self, id: i32) -> Result<Option<Schema>> {
        self.real.schema(id)
    }

    fn version(&self, subject: &str, version: Version) -> Result<Option<SubjectVersion>> {
        let changed = lock(&self.changes).subjects.get(subject).cloned();
        match (changed, version) {
            (Some(latest), Version::Latest) => Ok(latest),
            _ => self.real.version(subject, version),
        }
    }

    fn register(&self, subject: &str, schema: &Schema) -> Result<i32> {
        self.check(subject, schema)?;
        let mut changes = lock(&self.changes);
        changes.last_id -= 1;
        let latest = SubjectVersion {
            subject: subject.to_owned(),
            version: 1,
            id: changes.last_id,
            schema: schema.clone(),
        };
        changes.subjects.insert(subject.to_owned(), Some(latest));
        Ok(changes.last_id)
    }

    fn check(&self, subject: &str, schema: &Schema) -> Result<()> {
        // The real registry can only judge a schema against what it really holds.
        if lock(&self.changes).subjects.contains_key(subject) {
            return Ok(());
        }
        self.real.check(subject, schema)
    }

    fn delete_subject(&self, subject: &str) -> Result<Vec<i32>> {
        lock(&self.changes)
            .subjects
            .insert(subject.to_owned(), None);
        Ok(Vec::new())
    }

    fn is_remote(&self) -> bool {
        self.real.is_remote()
    }
}
