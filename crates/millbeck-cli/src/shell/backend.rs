//! Where the shell's statements run.

use millbeck_sql::{Engine, Outcome, QueryReport, Script, SqlError};

use super::Names;
use crate::console::Console;
use crate::remote::Remote;
use crate::report;

pub(super) enum Backend {
    Embedded(Box<Embedded>),
    Server(Box<Remote>),
}

pub(super) struct Embedded {
    pub engine: Engine,
    pub functions: Vec<String>,
    /// What each query had lost when it was last looked at, in the order of the engine's reports.
    pub losses: Vec<u64>,
}

impl Backend {
    pub(super) fn run(
        &mut self,
        script: &Script,
        console: &mut Console,
    ) -> Result<Outcome, Vec<SqlError>> {
        match self {
            Self::Server(remote) => remote.run(script, console),
            Self::Embedded(embedded) => {
                let outcome = embedded.engine.run_afresh(script, console);
                embedded.report_new_losses();
                outcome
            }
        }
    }

    pub(super) fn names(&self) -> Names {
        match self {
            Self::Server(remote) => remote.names().unwrap_or_default(),
            Self::Embedded(embedded) => {
                let sources = embedded.engine.catalog().sources().map(|source| {
                    let columns = source.declared_columns().into_iter();
                    let columns = columns.map(|column| column.field.name);
                    (source.name.clone(), columns.collect())
                });
                Names {
                    sources: sources.collect(),
                    functions: embedded.functions.clone(),
                }
            }
        }
    }

    pub(super) fn remote(&mut self) -> Result<&mut Remote, SqlError> {
        match self {
            Self::Server(remote) => Ok(remote),
            Self::Embedded(_) => Err(SqlError::runtime("this shell has no server")
                .with_help("it runs on the embedded log; `millbeck shell URL` talks to a server")),
        }
    }

    pub(super) fn stop(&mut self) -> Result<(), SqlError> {
        match self {
            Self::Server(_) => Ok(()),
            Self::Embedded(embedded) => embedded.engine.stop(),
        }
    }
}

impl Embedded {
    fn report_new_losses(&mut self) {
        let lost = |report: &QueryReport| {
            report.metrics.dropped.values().sum::<u64>() + report.expression_errors
        };
        let reports = self.engine.reports();
        let before = std::mem::replace(&mut self.losses, reports.iter().map(lost).collect());
        let before = before.into_iter().chain(std::iter::repeat(0));
        let grown = (reports.into_iter().zip(before))
            .filter_map(|(report, before)| (lost(&report) > before).then_some(report));
        report::print(&grown.collect::<Vec<_>>());
    }
}
