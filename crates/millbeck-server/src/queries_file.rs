//! Statements that a server is given at its start, and so meets again at every restart.

use std::path::Path;

use millbeck_sql::service::Service;
use millbeck_sql::syntax::ast::StatementKind;
use millbeck_sql::{Script, SqlError};

use crate::Error;

/// Runs the statements of a queries file that this service has not run before.
pub(crate) fn run(service: &Service, path: &Path) -> Result<(), Error> {
    let name = path.display().to_string();
    let script = Script::read(path)
        .map_err(|cause| Error::new(format_args!("cannot read {name}: {cause}")))?;
    run_once(service, script.text(), &name)?;
    if service.queries().is_empty() {
        return Err(Error::new(format_args!(
            "{name} starts no query, so the server would have nothing to do"
        )));
    }
    Ok(())
}

pub(crate) fn run_once(service: &Service, sql: &str, name: &str) -> Result<(), Error> {
    let failed = |errors: Vec<SqlError>| {
        let rendered: Vec<_> = errors
            .iter()
            .map(|error| error.render(sql, Some(name), false))
            .collect();
        Error::new(format_args!(
            "the statements of {name} cannot be run\n{}",
            rendered.join("\n")
        ))
    };
    let mut client = service.client();
    let mut statements = client.parse(sql).map_err(failed)?;
    let unfit = statements.iter().filter(|statement| {
        use StatementKind::{Connector, InsertValues, Inspect, Print, Select};
        matches!(
            statement.kind,
            Select(_) | Print(_) | Inspect(_) | InsertValues(_) | Connector(_)
        )
    });
    let refuse = |span| {
        SqlError::mistake(
            "a queries file only declares sources and types, and starts queries",
            span,
        )
    };
    let unfit: Vec<_> = unfit.map(|statement| refuse(statement.span)).collect();
    if !unfit.is_empty() {
        return Err(failed(unfit));
    }
    statements.retain(|statement| !service.has_applied(statement));
    client.check(&statements).map_err(failed)?;
    for statement in &statements {
        // Another server may be running the same file at this moment.
        if let Err(errors) = client.execute(statement, &mut ())
            && !service.has_applied(statement)
        {
            return Err(failed(errors));
        }
    }
    Ok(())
}
