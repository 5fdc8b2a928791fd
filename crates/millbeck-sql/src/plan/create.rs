//! What `CREATE` and `DROP` may do, given the names that are taken and who uses them.

use std::sync::Arc;

use super::{Checked, PersistentQuery, Plan, Planner, QueryPlan, file};
use crate::SqlError;
use crate::catalog::Source;
use crate::syntax::ast::{Clause, Create, CreateBody, CreateType, DropSource, Ident, SourceKind};
use crate::syntax::quote_name;

impl Planner<'_> {
    pub(super) fn create(&self, create: &Create) -> Checked<Plan> {
        check_form(create)?;
        let name = &create.name;
        match self.catalog.source(&name.name) {
            None => self.create_anew(create),
            Some(_) if create.if_not_exists => Ok(Plan::Nothing),
            Some(old) if create.or_replace => self.replace(create, old),
            Some(old) => {
                let message = format!("there is already a {} named {name}", old.kind);
                Err(SqlError::mistake(message, name.span).into())
            }
        }
    }

    /// Plans a `CREATE` as if its name were free.
    pub(super) fn create_anew(&self, create: &Create) -> Checked<Plan> {
        let source = match &create.body {
            CreateBody::Columns(columns) => Arc::new(self.declare(create, columns)?),
            CreateBody::Query(query) => return self.create_as(create, query),
            CreateBody::File(path) => return file::infer_first(create, path),
        };
        if !source.read_only || source.kind == SourceKind::Stream {
            return Ok(Plan::Declare(source));
        }
        let number = self.catalog.next_query_number();
        Ok(Plan::Start(Arc::new(PersistentQuery {
            id: format!("CST_{}_{number}", source.name.to_uppercase()),
            plan: QueryPlan::whole(&source),
            sink: source,
            creates_sink: true,
            side_topics: Default::default(),
        })))
    }

    pub(super) fn drop_source(&self, drop: &DropSource) -> Checked<Plan> {
        let name = &drop.name;
        if drop.if_exists && self.catalog.source(&name.name).is_none() {
            return Ok(Plan::Nothing);
        }
        let source = self.source_of_kind(name, &drop.kind)?;
        let owner = self.catalog.owner(&source.name);
        self.check_unused(name, owner)?;
        let refuse = |message: String| {
            let error = SqlError::mistake(message, name.span);
            Err(error.with_help("leave out DELETE TOPIC").into())
        };
        if drop.delete_topic && source.read_only {
            return refuse(format!(
                "{name} is read-only, so its topic cannot be deleted"
            ));
        }
        let mut others = self
            .catalog
            .sources()
            .filter(|other| other.name != source.name);
        let sharer = others.find(|other| other.topic == source.topic);
        if let Some(other) = sharer.filter(|_| drop.delete_topic) {
            return refuse(format!(
                "the topic of {name} is also that of {}",
                other.name
            ));
        }
        Ok(Plan::Drop {
            source: Arc::clone(source),
            query: owner.cloned(),
            delete_topic: drop.delete_topic,
        })
    }

    /// Refuses a source that any query but its own reads or writes.
    fn check_unused(
        &self,
        name: &Ident,
        owner: Option<&Arc<PersistentQuery>>,
    ) -> Result<(), SqlError> {
        let writers = self.catalog.queries().iter();
        let writers = writers.filter(|query| query.sink.name == name.name);
        let mut users = self.catalog.readers(&name.name).chain(writers);
        let Some(query) = users.find(|query| owner.is_none_or(|owner| owner.id != query.id)) else {
            return Ok(());
        };
        let help = if query.creates_sink {
            format!("drop {} first", quote_name(&query.sink.name))
        } else {
            format!("end it first: TERMINATE {};", quote_name(&query.id))
        };
        let message = format!("{name} is in use by the query {}", query.id);
        Err(SqlError::mistake(message, name.span).with_help(help))
    }

    pub(super) fn source_of_kind(
        &self,
        name: &Ident,
        kind: &Clause<SourceKind>,
    ) -> Result<&Arc<Source>, SqlError> {
        let source = self.catalog.require(name)?;
        if source.kind != kind.value {
            let error = SqlError::mistake(format!("{name} is a {}", source.kind), kind.span);
            return Err(error.with_label(format!("did you mean {}?", source.kind.keyword())));
        }
        Ok(source)
    }

    pub(super) fn create_type(&self, create: &CreateType) -> Checked<Plan> {
        let name = &create.name;
        match self.catalog.aliases().get(&name.name) {
            None => Ok(Plan::NameType {
                name: name.name.clone(),
                sql_type: Some(create.sql_type.clone()),
            }),
            Some(_) if create.if_not_exists => Ok(Plan::Nothing),
            Some(old) => {
                let message = format!("there is already a type {name}, which is {old}");
                let help = format!("drop it first: DROP TYPE {name};");
                Err(SqlError::mistake(message, name.span).with_help(help).into())
            }
        }
    }

    pub(super) fn drop_type(&self, name: &Ident, if_exists: bool) -> Checked<Plan> {
        let aliases = self.catalog.aliases();
        match aliases.get(&name.name) {
            Some(_) => Ok(Plan::NameType {
                name: name.name.clone(),
                sql_type: None,
            }),
            None if if_exists => Ok(Plan::Nothing),
            None => {
                let error = SqlError::mistake(format!("there is no type {name}"), name.span);
                Err(error.suggest(&name.name, aliases.keys()).into())
            }
        }
    }
}

/// Refuses what no catalogue could make right.
fn check_form(create: &Create) -> Result<(), SqlError> {
    let name = &create.name;
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    let refuse = |message: &str| Err(SqlError::mistake(message, name.span));
    if !name.name.bytes().all(is_plain) {
        let kind = create.kind.value;
        refuse(&format!(
            "the name of a {kind} may hold only ASCII letters, digits, _ and -"
        ))
    } else if create.read_only && create.or_replace {
        refuse("what is declared with SOURCE cannot replace anything")
            .map_err(|error| error.with_help("leave out OR REPLACE, and DROP the old one first"))
    } else if create.read_only && !matches!(create.body, CreateBody::Columns(_)) {
        refuse("SOURCE declares a read-only view of a topic, and goes with no query or file")
    } else {
        Ok(())
    }
}
