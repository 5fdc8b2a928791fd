//! Plans the statements about files here, so that their options mean what they do without a server.

use millbeck_sql::SqlError;
use millbeck_sql::catalog::Catalog;
use millbeck_sql::functions::Registry;
use millbeck_sql::plan::{Plan, Planner, Settings};
use millbeck_sql::syntax::ast::{Create, CreateBody, Ident, Statement, StatementKind};
use millbeck_sql::syntax::{self, Variables, quote_name};

use super::{Result, Run, entities, places};

/// The properties of a topic that also say how to read a file.
pub(super) const OF_TIME: [&str; 2] = ["TIMESTAMP", "TIMESTAMP_FORMAT"];

pub(super) fn with_planner<T>(catalog: &Catalog, plan: impl FnOnce(Planner<'_>) -> T) -> T {
    plan(Planner {
        catalog,
        settings: &Settings::default(),
        functions: &Registry::builtin(),
        topic_partitions: &|_| None,
        schemas: &|_| Ok(None),
    })
}

pub(super) fn misplanned() -> SqlError {
    SqlError::runtime("a statement about a file was planned as something else")
}

impl Run<'_> {
    /// Plans a `COPY` against a stream that has the columns of the server's `source`.
    pub(super) fn plan_copy(&mut self, copy: &Statement, source: &Ident) -> Result<Plan> {
        let name = quote_name(&source.name);
        let answer = self.remote.ask(&format!("DESCRIBE {name};"))?;
        let answer = answer.map_err(|refusal| places::at(&refusal, source.span))?;
        let description = answer.first().map(|entity| &entity["sourceDescription"]);
        let description = description.unwrap_or(&serde_json::Value::Null);
        let fields = entities::items(&description["fields"]).iter();
        let columns = fields.filter(|it| it["type"] != "HEADER").map(|field| {
            let name = quote_name(&entities::text(&field["name"]));
            let role = if field["type"] == "KEY" { " KEY" } else { "" };
            format!("{name} {}{role}", entities::type_text(&field["schema"]))
        });
        let columns = columns.collect::<Vec<_>>().join(", ");
        let unusable = |_| {
            let message = format!("the server's description of {name} cannot be used for a file");
            SqlError::runtime(message).or_at(source.span)
        };
        let mut stand_in = parse(&format!(
            "CREATE STREAM {name} ({columns}) WITH (FORMAT='JSON')"
        ))
        .map_err(unusable)?;
        // SORT reads a time column's text by its pattern.
        if let Ok(StatementKind::Create(Create {
            body: CreateBody::Columns(_),
            properties,
            ..
        })) = parse(&entities::text(&description["statement"])).map(|declared| declared.kind)
            && let StatementKind::Create(create) = &mut stand_in.kind
        {
            let of_time = (properties.into_iter())
                .filter(|property| OF_TIME.contains(&property.name.name.as_str()));
            create.properties.extend(of_time);
        }
        let mut catalog = Catalog::default();
        let declared = with_planner(&catalog, |planner| planner.plan(&stand_in));
        catalog.apply(&declared.map_err(unusable)?, &stand_in.normalised);
        Ok(with_planner(&catalog, |planner| planner.plan(copy))?)
    }
}

fn parse(sql: &str) -> Result<Statement, Vec<SqlError>> {
    let mut script = syntax::parse(sql, &mut Variables::default());
    script.statements.pop().ok_or(script.errors)
}
