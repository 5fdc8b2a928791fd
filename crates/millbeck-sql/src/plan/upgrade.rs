//! Whether a new plan can go on from the state and internal topics of an old one.
//!
//! Filters and projections keep no state, and no store's name or contents depend on them: an
//! aggregate stores its calls' states, and any other table its result, which gains columns only at
//! the end. Every other step must stay as it is.

use super::QueryPlan;
use super::steps::{Node, Step};
use crate::syntax::ast::SourceKind;
use crate::syntax::quote_name;

impl QueryPlan {
    /// Checks that `CREATE OR REPLACE` can put this plan in the place of `old`, or says why not.
    pub fn check_upgrade(&self, old: &Self) -> Result<(), String> {
        let (new, old) = (fixed_steps(self)?, fixed_steps(old)?);
        let differs = |index: &usize| new.get(*index) != old.get(*index);
        let Some(index) = (0..new.len().max(old.len())).find(differs) else {
            return Ok(());
        };
        Err(match (old.get(index), new.get(index)) {
            (Some(old), Some(new)) => {
                format!("the running query has {old}, which cannot become {new}")
            }
            (Some(old), None) => format!("the running query has {old}, which cannot be taken away"),
            (None, new) => format!(
                "{} cannot be added to the running query",
                new.map_or("", String::as_str)
            ),
        })
    }
}

/// The steps that cannot change, as SQL.
fn fixed_steps(plan: &QueryPlan) -> Result<Vec<String>, String> {
    let steps = plan.root.nodes().into_iter().map(fixed_step);
    let steps = steps
        .filter_map(Result::transpose)
        .collect::<Result<_, _>>();
    steps.map_err(|what| format!("a query with {what} cannot be replaced while it runs"))
}

fn fixed_step(node: &Node) -> Result<Option<String>, &'static str> {
    Ok(Some(match &node.step {
        Step::Filter(_) | Step::Project(_) | Step::Explode(_) | Step::ReadKey => return Ok(None),
        Step::ReadBound(_) | Step::ReadTime => return Ok(None),
        Step::TopN(_) | Step::Running(_) => return Err("OVER"),
        Step::Union => return Err("UNION ALL"),
        Step::Join(_) | Step::Shuffle(_) => return Err("a join"),
        Step::Aggregate(step) if step.window.is_some() => return Err("a WINDOW"),
        Step::Aggregate(_) if node.input().kind == SourceKind::Table => {
            return Err("an aggregate of a table");
        }
        // The same call may then be given other values, of another type.
        Step::Aggregate(_)
            if node
                .nodes()
                .iter()
                .any(|it| matches!(it.step, Step::Project(_))) =>
        {
            return Err("an aggregate of a subquery");
        }
        Step::Aggregate(step) => format!("{} with GROUP BY {}", step.calls_text(), node.text),
        Step::PartitionBy(_) => format!("PARTITION BY {}", node.text),
        Step::Scan(scan) => format!("FROM {}", quote_name(&scan.source.name)),
    }))
}
