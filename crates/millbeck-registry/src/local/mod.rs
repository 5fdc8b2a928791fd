//! The registry that is built in.

mod compatibility;
mod state;
mod stored;

use std::sync::{Arc, Mutex};

pub use compatibility::Compatibility;
use state::{Change, State};

use crate::{RegistryError, Result, Schema, SchemaRegistry, SubjectVersion, Version, lock};

/// Where a [`LocalRegistry`] keeps its changes.
pub trait Store: Send + Sync + 'static {
    /// Makes a change durable, after all earlier ones.
    fn append(&self, change: &str) -> Result<(), Box<dyn std::error::Error + Send + Sync>>;
}

/// A registry in this process, with the calls that the routes of a Schema Registry need.
///
/// The default one is empty, and keeps nothing beyond its own life.
#[derive(Default)]
pub struct LocalRegistry {
    /// It is held while a change is stored, so that changes are checked one after another.
    store: Mutex<Option<Box<dyn Store>>>,
    /// Decoders read this, so it is never held while waiting for a disk or checking a schema.
    state: Mutex<Arc<State>>,
}

impl LocalRegistry {
    /// The registry that the changes in `history` have made. Further ones go to `store`.
    #[doc(hidden)]
    pub fn open(history: impl IntoIterator<Item = String>, store: impl Store) -> Result<Self> {
        let mut state = State::default();
        for change in history {
            state.apply(stored::decode(&change)?);
        }
        Ok(Self {
            store: Mutex::new(Some(Box::new(store))),
            state: Mutex::new(Arc::new(state)),
        })
    }

    /// The subjects, in order.
    #[doc(hidden)]
    pub fn subjects(&self, with_deleted: bool) -> Vec<String> {
        self.state().subjects(with_deleted)
    }

    /// A subject's versions, oldest first.
    #[doc(hidden)]
    pub fn versions(&self, subject: &str, with_deleted: bool) -> Result<Vec<SubjectVersion>> {
        let state = self.state();
        let versions: Vec<_> = state.versions(subject, with_deleted).collect();
        if versions.is_empty() {
            return Err(RegistryError::UnknownSubject(subject.to_owned()));
        }
        Ok(versions)
    }

    /// The version of the subject that is this schema.
    #[doc(hidden)]
    pub fn find(&self, subject: &str, schema: &Schema) -> Option<SubjectVersion> {
        self.state().find(subject, schema)
    }

    /// The versions, of any subject, that have this id.
    #[doc(hidden)]
    pub fn uses(&self, id: i32) -> Vec<SubjectVersion> {
        let state = self.state();
        state.live().filter(|version| version.id == id).collect()
    }

    /// The ids of the schemas that refer to this version.
    #[doc(hidden)]
    pub fn referrers(&self, subject: &str, version: i32) -> Vec<i32> {
        self.state().referrers(subject, version)
    }

    /// Registers a schema under an id that it had elsewhere, with no check of compatibility.
    #[doc(hidden)]
    pub fn import(&self, subject: &str, id: i32, schema: &Schema) -> Result<()> {
        self.change(|state| Ok(((), state.import(subject, id, schema)?)))
    }

    /// Checks a schema against one version, by the subject's rule.
    #[doc(hidden)]
    pub fn check_against(&self, subject: &str, version: Version, schema: &Schema) -> Result<()> {
        let state = self.state();
        let earlier = state.require(subject, version, false)?;
        state.check(subject, schema, &[earlier])
    }

    /// Deletes one version, or all, and gives their numbers. A deletion for good must follow a
    /// soft one, and loses the schemas that no other subject has.
    #[doc(hidden)]
    pub fn delete(&self, subject: &str, only: Option<Version>, for_good: bool) -> Result<Vec<i32>> {
        self.change(|state| {
            let versions = state.deletable(subject, only, for_good)?;
            let change = Change::Deleted {
                subject: subject.to_owned(),
                versions: versions.clone(),
                for_good,
            };
            Ok((versions, Some(change)))
        })
    }

    /// The rule that was set for a subject, or with `None` for the whole registry.
    #[doc(hidden)]
    pub fn compatibility(&self, subject: Option<&str>) -> Option<Compatibility> {
        self.state().rule(subject)
    }

    /// Sets or unsets a rule. A subject without one has the registry's, and that is
    /// [`Compatibility::Backward`] unless it is set.
    #[doc(hidden)]
    pub fn set_compatibility(
        &self,
        subject: Option<&str>,
        rule: Option<Compatibility>,
    ) -> Result<()> {
        let subject = subject.map(str::to_owned);
        self.change(|_| Ok(((), Some(Change::Configured { subject, rule }))))
    }

    fn state(&self) -> Arc<State> {
        Arc::clone(&lock(&self.state))
    }

    fn change<T>(&self, decide: impl FnOnce(&State) -> Result<(T, Option<Change>)>) -> Result<T> {
        let store = lock(&self.store);
        let (answer, change) = decide(&self.state())?;
        let Some(change) = change else {
            return Ok(answer);
        };
        if let Some(store) = &*store {
            let text = stored::encode(&change).map_err(Into::into);
            text.and_then(|text| store.append(&text))
                .map_err(|error| RegistryError::Unavailable(error.to_string()))?;
        }
        Arc::make_mut(&mut lock(&self.state)).apply(change);
        Ok(answer)
    }
}

impl SchemaRegistry for LocalRegistry {
    fn schema(&self, id: i32) -> Result<Option<Schema>> {
        Ok(self.state().schema(id).cloned())
    }

    fn version(&self, subject: &str, version: Version) -> Result<Option<SubjectVersion>> {
        Ok(self.state().version(subject, version))
    }

    fn register(&self, subject: &str, schema: &Schema) -> Result<i32> {
        self.change(|state| state.register(subject, schema))
    }

    fn check(&self, subject: &str, schema: &Schema) -> Result<()> {
        self.state().register(subject, schema).map(drop)
    }

    fn delete_subject(&self, subject: &str) -> Result<Vec<i32>> {
        if self.state().version(subject, Version::Latest).is_none() {
            return Ok(Vec::new());
        }
        self.delete(subject, None, false)
    }

    fn is_remote(&self) -> bool {
        false
    }

    fn fork(&self) -> Option<Self> {
        Some(Self {
            store: Mutex::new(None),
            state: Mutex::new(self.state()),
        })
    }
}

impl std::fmt::Debug for LocalRegistry {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .debug_struct("LocalRegistry")
            .finish_non_exhaustive()
    }
}
