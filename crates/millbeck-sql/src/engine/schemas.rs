//! What statements do to the Schema Registry, and what the journal keeps of it.

use std::sync::Arc;

use millbeck::log::Log;
use millbeck_formats::registry::{LocalRegistry, RegistryError, Resolved, Version};
use millbeck_formats::{FormatError, RecordPart, Schemas};

use super::{Engine, EngineOptions};
use crate::SqlError;
use crate::catalog::Source;
use crate::plan::{Plan, SchemaLookup, Transfer, schema_error};

/// Subjects, and the schemas that a query writes under them.
pub(super) type Written = Vec<(String, Arc<Resolved>)>;

/// The registry that the options name, or else the one in the log, which is then given too.
pub(super) fn open(
    options: &EngineOptions,
    log: &Arc<dyn Log>,
) -> Result<(Schemas, Option<Arc<LocalRegistry>>), SqlError> {
    if let Some(registry) = &options.schema_registry {
        return Ok((Schemas::new(Arc::clone(registry)), None));
    }
    match millbeck_codecs::registry_in(log).map(Arc::new) {
        Ok(built_in) => Ok((Schemas::new(built_in.clone()), Some(built_in))),
        Err(RegistryError::NotConfigured) => Ok((Schemas::none(), None)),
        Err(error) => Err(SqlError::runtime(error)),
    }
}

pub(super) fn find(
    schemas: &Schemas,
    lookup: &SchemaLookup,
) -> Result<Option<Arc<Resolved>>, RegistryError> {
    match lookup {
        SchemaLookup::Id(id) => schemas.fetch(*id).map(Some),
        SchemaLookup::Latest(subject) => schemas.latest(subject),
    }
}

/// Registers or deletes what a plan calls for. This comes before its entry, and can be repeated.
///
/// A declaration is there to read what its topic holds, so it leaves a subject that exists alone.
pub(super) fn apply(schemas: &Schemas, plan: &Plan) -> Result<Written, SqlError> {
    let mut written = Written::new();
    let mut apply = |part: &RecordPart| -> Result<(), FormatError> {
        let subject = &part.schema.subject;
        match (plan, part.schema()?) {
            (Plan::Drop { .. }, _) => schemas.delete(subject)?,
            (_, None) => {}
            (Plan::Start(query), Some(schema)) if query.writes() => {
                written.push((subject.clone(), schemas.register(subject, &schema)?));
            }
            (_, Some(schema))
                if part.schema.pinned.is_some() || schemas.latest(subject)?.is_none() =>
            {
                schemas.register(subject, &schema)?;
            }
            _ => {}
        }
        Ok(())
    };
    let source: &Source = match plan {
        Plan::Declare(source)
        | Plan::DeclareAndLoad(Transfer { source, .. })
        | Plan::Drop {
            source,
            delete_topic: true,
            ..
        } => source,
        Plan::Start(query) => &query.sink,
        _ => return Ok(written),
    };
    for part in [&source.key, &source.value]
        .into_iter()
        .filter(|part| part.format.uses_registry())
    {
        apply(part).map_err(explain)?;
    }
    Ok(written)
}

pub(super) fn explain(error: FormatError) -> SqlError {
    let is_clash = matches!(
        error,
        FormatError::Registry(RegistryError::Incompatible { .. })
    );
    match schema_error(error) {
        error if is_clash => error.with_help(
            "write with a schema that the subject has, by giving KEY_SCHEMA_ID or VALUE_SCHEMA_ID, or use another topic",
        ),
        error => error,
    }
}

/// Whether the registry has the subject, the id, or that id in that subject.
pub(super) fn exists(
    schemas: &Schemas,
    subject: Option<&str>,
    id: Option<u32>,
) -> Result<bool, RegistryError> {
    let (registry, id) = (schemas.registry()?, id.map(u32::cast_signed));
    let Some(subject) = subject else {
        return Ok(registry.schema(id.unwrap_or_default())?.is_some());
    };
    let Some(latest) = registry.version(subject, Version::Latest)? else {
        return Ok(false);
    };
    let Some(id) = id.filter(|id| *id != latest.id) else {
        return Ok(true);
    };
    for number in (1..latest.version).rev() {
        if registry
            .version(subject, Version::Number(number))?
            .is_some_and(|version| version.id == id)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Engine {
    /// The registry that is kept in the log, unless another was given or the log is Kafka.
    pub(crate) fn built_in_registry(&self) -> Option<&Arc<LocalRegistry>> {
        self.built_in_registry.as_ref()
    }
}
