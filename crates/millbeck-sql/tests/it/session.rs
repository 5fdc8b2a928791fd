//! Plans scripts against a catalogue, as an engine would.

use millbeck_formats::{Field, SqlType};
use millbeck_sql::SqlError;
use millbeck_sql::catalog::Catalog;
use millbeck_sql::functions::Registry;
use millbeck_sql::plan::{Plan, Planner, Settings};
use millbeck_sql::syntax::{Variables, parse};

#[derive(Clone)]
pub(crate) struct Session {
    pub(crate) catalog: Catalog,
    pub(crate) settings: Settings,
    functions: Registry,
}

impl Session {
    pub(crate) fn new() -> Self {
        Self {
            catalog: Catalog::default(),
            settings: Settings::default(),
            functions: Registry::builtin(),
        }
    }

    /// Plans and applies each statement. The topic `existing` has three partitions, and every file
    /// has the same columns.
    pub(crate) fn plan(&mut self, text: &str) -> Result<Vec<Plan>, Vec<SqlError>> {
        let script = parse(text, &mut Variables::default());
        if !script.errors.is_empty() {
            return Err(script.errors);
        }
        let file = [
            Field::new("Item id", SqlType::BigInt),
            Field::new("rowtime", SqlType::Timestamp),
            Field::new("day", SqlType::Date),
            Field::new("size", SqlType::Double),
        ];
        let mut plans = Vec::new();
        for statement in &script.statements {
            let planner = Planner {
                catalog: &self.catalog,
                settings: &self.settings,
                functions: &self.functions,
                topic_partitions: &|topic| (topic == "existing").then_some(3),
                schemas: &|_| Ok(None),
            };
            let plan = planner.plan_inferred(statement, &file)?;
            self.catalog.apply(&plan, &statement.normalised);
            plans.push(plan);
        }
        Ok(plans)
    }

    /// The plan of the last statement.
    pub(crate) fn last(&mut self, text: &str) -> Plan {
        let mut plans = self
            .plan(text)
            .unwrap_or_else(|errors| panic!("{}", errors[0].render(text, None, false)));
        plans.pop().expect("a statement")
    }
}
