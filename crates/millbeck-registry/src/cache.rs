//! The handle through which codecs use a registry.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::rehearsal::Rehearsal;
use crate::{RegistryError, Resolved, Result, Schema, SchemaRegistry, Version, lock};

/// Fetches that run at once.
const MAX_FETCHES: usize = 4;
/// Failures that are remembered. Rubbish in a topic can name any number of ids.
const MAX_FAILURES: usize = 1024;
/// How long a failure is given as the answer before the registry is asked again.
const OUTAGE_PAUSE: Duration = Duration::from_secs(1);
const REFUSAL_PAUSE: Duration = Duration::from_secs(30);

/// A registry, and what it has answered. Clones share both.
#[derive(Clone, Default)]
pub struct Schemas {
    registry: Option<Arc<dyn SchemaRegistry>>,
    known: Arc<Mutex<Known>>,
    waits: bool,
}

/// An id's schema never changes, and stays readable when its subject is deleted softly.
#[derive(Default)]
struct Known {
    schemas: HashMap<i32, Arc<Resolved>>,
    /// The schemas that each subject is known to have.
    versions: HashMap<String, Vec<Arc<Resolved>>>,
    fetching: Vec<i32>,
    failures: HashMap<i32, Failure>,
}

struct Failure {
    error: RegistryError,
    until: Instant,
}

impl Schemas {
    /// The schemas of this registry.
    pub fn new(registry: Arc<dyn SchemaRegistry>) -> Self {
        Self {
            registry: Some(registry),
            ..Self::none()
        }
    }

    /// No registry: every call gives [`RegistryError::NotConfigured`].
    #[doc(hidden)]
    pub fn none() -> Self {
        Self::default()
    }

    /// A handle whose [`poll`](Self::poll) waits for the registry, for use off the worker threads.
    #[must_use]
    pub fn waiting(&self) -> Self {
        Self {
            waits: true,
            ..self.clone()
        }
    }

    /// A handle that reads this registry, but keeps its changes to itself, having checked them.
    #[must_use]
    #[doc(hidden)]
    pub fn rehearsal(&self) -> Self {
        let Some(registry) = &self.registry else {
            return Self::none();
        };
        match registry.fork() {
            Some(copy) => Self::new(Arc::new(copy)),
            None => Self::new(Arc::new(Rehearsal::of(Arc::clone(registry)))).waiting(),
        }
    }

    /// The registry itself.
    #[doc(hidden)]
    pub fn registry(&self) -> Result<&dyn SchemaRegistry> {
        self.registry.as_deref().ok_or(RegistryError::NotConfigured)
    }

    /// The schema with this id. It waits for the registry.
    #[doc(hidden)]
    pub fn fetch(&self, id: i32) -> Result<Arc<Resolved>> {
        if let Some(schema) = lock(&self.known).schemas.get(&id) {
            return Ok(Arc::clone(schema));
        }
        let schema = self.registry()?.schema(id)?;
        self.keep(id, schema.ok_or(RegistryError::UnknownId(id))?)
    }

    /// The subject's latest schema. It waits for the registry.
    #[doc(hidden)]
    pub fn latest(&self, subject: &str) -> Result<Option<Arc<Resolved>>> {
        let latest = self.registry()?.version(subject, Version::Latest)?;
        let latest = latest
            .map(|latest| self.keep(latest.id, latest.schema))
            .transpose()?;
        Ok(latest.inspect(|latest| self.remember(subject, latest)))
    }

    /// The schema with all that it refers to, and no id. It waits for the registry.
    #[doc(hidden)]
    pub fn resolve(&self, schema: &Schema) -> Result<Resolved> {
        let registry = self.registry()?;
        Resolved::follow(schema.clone(), &|subject, version| {
            registry.version(subject, version)
        })
    }

    /// Registers the schema, and gives it with its id. It waits for the registry.
    #[doc(hidden)]
    pub fn register(&self, subject: &str, schema: &Schema) -> Result<Arc<Resolved>> {
        let id = self.registry()?.register(subject, schema)?;
        // The registry may spell it otherwise, and it is this spelling that will be asked for.
        let registered = Arc::new(Resolved {
            schema: schema.clone(),
            ..Resolved::clone(&*self.keep(id, schema.clone())?)
        });
        self.remember(subject, &registered);
        Ok(registered)
    }

    /// As [`register`](Self::register), but asks nothing if the subject is known to have the schema.
    #[doc(hidden)]
    pub fn registered(&self, subject: &str, schema: &Schema) -> Result<Arc<Resolved>> {
        let known = lock(&self.known)
            .versions
            .get(subject)
            .and_then(|versions| {
                versions
                    .iter()
                    .find(|known| known.schema == *schema)
                    .cloned()
            });
        known.map_or_else(|| self.register(subject, schema), Ok)
    }

    /// Takes it as known that the subject has this schema, so that a writer can start in an outage.
    #[doc(hidden)]
    pub fn remember(&self, subject: &str, schema: &Arc<Resolved>) {
        let mut known = lock(&self.known);
        let versions = known.versions.entry(subject.to_owned()).or_default();
        versions.retain(|other| other.schema != schema.schema);
        versions.push(Arc::clone(schema));
    }

    /// Deletes a subject softly, if it exists. It waits for the registry.
    #[doc(hidden)]
    pub fn delete(&self, subject: &str) -> Result<()> {
        lock(&self.known).versions.remove(subject);
        self.registry()?.delete_subject(subject).map(drop)
    }

    /// The schema with this id, without waiting for a network. While it is being fetched, the
    /// error [is transient](RegistryError::is_transient), and the caller is to ask again.
    #[doc(hidden)]
    pub fn poll(&self, id: i32) -> Result<Arc<Resolved>> {
        if self.waits || !self.registry()?.is_remote() {
            return self.fetch(id);
        }
        let mut known = lock(&self.known);
        if let Some(schema) = known.schemas.get(&id) {
            return Ok(Arc::clone(schema));
        }
        let failure = known.failures.get(&id);
        let is_due = failure.is_none_or(|failure| failure.until <= Instant::now());
        let answer = match failure {
            Some(failure) if !is_due || failure.error.is_transient() => failure.error.clone(),
            _ => RegistryError::Pending(id),
        };
        if is_due && known.fetching.len() < MAX_FETCHES && !known.fetching.contains(&id) {
            let schemas = self.clone();
            std::thread::Builder::new()
                .name("millbeck-schemas".to_owned())
                .spawn(move || schemas.fetch_for_poll(id))
                .map_err(|error| RegistryError::Unavailable(error.to_string()))?;
            known.fetching.push(id);
        }
        Err(answer)
    }

    fn fetch_for_poll(&self, id: i32) {
        let outcome = self.fetch(id);
        let mut known = lock(&self.known);
        known.fetching.retain(|other| *other != id);
        let earlier = known.failures.remove(&id);
        let Err(error) = outcome else { return };
        if error.is_transient() && earlier.is_none_or(|earlier| earlier.error != error) {
            tracing::warn!(id, %error, "records are waiting for their schema");
        }
        if known.failures.len() >= MAX_FAILURES {
            known.failures.clear();
        }
        let pause = if error.is_transient() {
            OUTAGE_PAUSE
        } else {
            REFUSAL_PAUSE
        };
        let until = Instant::now() + pause;
        known.failures.insert(id, Failure { error, until });
    }

    fn keep(&self, id: i32, schema: Schema) -> Result<Arc<Resolved>> {
        if let Some(schema) = lock(&self.known).schemas.get(&id) {
            return Ok(Arc::clone(schema));
        }
        let resolved = Arc::new(Resolved {
            id,
            ..self.resolve(&schema)?
        });
        lock(&self.known).schemas.insert(id, Arc::clone(&resolved));
        Ok(resolved)
    }
}

impl fmt::Debug for Schemas {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Schemas").finish_non_exhaustive()
    }
}
