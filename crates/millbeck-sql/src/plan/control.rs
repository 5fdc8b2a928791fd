//! Statements that steer queries, or ask what there is.

use std::sync::Arc;

use super::{Checked, Plan, Planner};
use crate::SqlError;
use crate::functions::{Function, Registry};
use crate::syntax::ast::{
    Control, ControlAction, Create, CreateBody, Ident, Inspection, Statement, StatementKind,
    Subject,
};
use crate::syntax::quote_name;

impl Planner<'_> {
    pub(super) fn control(&self, Control { action, query }: &Control) -> Checked<Plan> {
        let queries = match query {
            None => {
                let all = self.catalog.queries().iter();
                all.filter(|query| query.writes()).cloned().collect()
            }
            Some(id) => {
                let query = self.catalog.require_query(id)?;
                if !query.writes() && *action != ControlAction::Resume {
                    let table = quote_name(&query.sink.name);
                    let message = format!(
                        "{id} keeps the source table {table}, and runs for as long as that exists"
                    );
                    let help = format!("to end it: DROP TABLE {table};");
                    return Err(SqlError::mistake(message, id.span).with_help(help).into());
                }
                vec![Arc::clone(query)]
            }
        };
        Ok(Plan::Control {
            action: *action,
            queries,
        })
    }

    pub(super) fn inspect(&self, inspection: &Inspection) -> Checked<Plan> {
        match &inspection.subject {
            Subject::Source(name) => drop(self.catalog.require(name)?),
            Subject::Query(id) => drop(self.catalog.require_query(id)?),
            Subject::Function(name) => drop(self.functions.require(name)?),
            Subject::Statement(statement) => drop(self.plan_explained(statement)?),
            _ => {}
        }
        Ok(Plan::Inspect(inspection.clone()))
    }

    /// What the statement of an `EXPLAIN` would do.
    pub(crate) fn plan_explained(&self, statement: &Statement) -> Checked<Plan> {
        let plan = match &statement.kind {
            // Its name may well be taken, by the very statement that is asked about.
            StatementKind::Create(
                create @ Create {
                    body: CreateBody::Query(_),
                    or_replace: false,
                    ..
                },
            ) => self.create_anew(create)?,
            _ => self.plan(statement)?,
        };
        if !matches!(plan, Plan::Start(_) | Plan::Push(_) | Plan::Pull(_)) {
            let message = "this statement runs no query, so there is nothing to explain";
            return Err(SqlError::mistake(message, statement.span).into());
        }
        Ok(plan)
    }
}

impl Registry {
    /// The function that a statement names, or an error that points at the name.
    pub(crate) fn require(&self, name: &Ident) -> Result<&Function, SqlError> {
        self.get(&name.name).ok_or_else(|| {
            let error = SqlError::mistake(format!("there is no function {name}"), name.span);
            error.suggest(&name.name, self.functions().map(Function::name))
        })
    }
}
