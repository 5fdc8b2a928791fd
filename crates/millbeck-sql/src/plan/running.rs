//! Calls that look back over a stream's earlier rows: `LAG`, `ROW_NUMBER` and aggregates.

use std::fmt;
use std::sync::Arc;

use millbeck_formats::{SqlType, Value};

use super::keys::Key;
use super::layout::RowType;
use super::over::{Below, OverCall};
use super::steps::{KeyLayout, KeyOrigin, Node, Step};
use super::{Checked, both, gather};
use crate::SqlError;
use crate::expr::{self, Aggregate, Compiled, CompiledAggregate, Scope};
use crate::syntax::ast::{Expr, ExprKind, Frame, Literal, SourceKind};

/// A partition's last rows are one value of a store, and a frame is folded anew for each row.
const MOST_PRECEDING: u32 = 10_000;

/// Appends each call's result to a stream's rows. They keep their keys.
#[derive(Debug)]
pub(crate) struct Running {
    /// The partition's columns, if there is a shuffle.
    pub keys: Vec<Compiled>,
    /// False if the records already have that key.
    pub shuffles: bool,
    /// How long a row waits for earlier ones. With `None` rows are taken as they arrive.
    pub grace_ms: Option<i64>,
    pub calls: Vec<RunningCall>,
}

impl Running {
    /// Its line in a plan, and the notes under that.
    pub(super) fn describe(&self, calls: &str) -> (String, Vec<String>) {
        let notes = [
            self.shuffles.then_some("shuffles by partition"),
            (self.grace_ms).map(|_| "stores each row until time has passed it"),
            Some("stores what the calls need of each partition, for good"),
        ];
        let notes = notes.into_iter().flatten().map(str::to_owned);
        (format!("Look back for {calls}"), notes.collect())
    }
}

pub(crate) enum RunningCall {
    Number,
    Lag {
        value: Compiled,
        offset: usize,
        default: Value,
    },
    Aggregate {
        function: Arc<Aggregate>,
        arguments: Vec<Compiled>,
        /// `None` for all rows so far.
        preceding: Option<usize>,
    },
}

impl fmt::Debug for RunningCall {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Number => "Number",
            Self::Lag { .. } => "Lag",
            Self::Aggregate { .. } => "Aggregate",
        })
    }
}

/// A query's running calls: a step for each way of partitioning and ordering.
pub(super) struct Runs {
    /// In the order in which they are appended.
    results: Vec<(Expr, SqlType)>,
    steps: Vec<(Running, KeyLayout, String)>,
}

impl Runs {
    pub(super) fn new<S: Scope + Copy>(
        calls: &[OverCall<'_>],
        below: &Below<'_, S>,
        key: &mut Key,
    ) -> Checked<Self> {
        gather(calls.iter().map(|call| check_call(call, below)))?;
        let (mut results, mut steps, mut rest) = (Vec::new(), Vec::new(), calls.to_vec());
        let inputs = below.layout.inputs;
        let grace_ms = |call: &OverCall<'_>| {
            (!call.over.order_by.is_empty()).then_some(call.over.grace_ms.unwrap_or(0))
        };
        while let Some(&first) = rest.first() {
            let partition = &first.over.partition_by;
            let is_alike = |call: &mut OverCall<'_>| {
                call.over.partition_by == *partition && grace_ms(call) == grace_ms(&first)
            };
            let alike: Vec<_> = rest.extract_if(.., is_alike).collect();
            let (keys, compiled) = both(
                gather(partition.iter().map(|expr| below.compile(expr))),
                gather(alike.iter().map(|call| compile(call, below))),
            )?;
            let (calls, types): (Vec<_>, Vec<_>) = compiled.into_iter().unzip();
            results.extend(alike.iter().map(|call| call.expr.clone()).zip(types));
            let shuffles = !key.groups_in_place(partition, inputs);
            if shuffles {
                key.layout.origin = KeyOrigin::Scattered;
            }
            let step = Running {
                keys,
                shuffles,
                grace_ms: grace_ms(&first),
                calls,
            };
            let text = inputs.text(alike.iter().map(|call| call.expr));
            steps.push((step, key.layout.clone(), text));
        }
        Ok(Self { results, steps })
    }

    /// Where a call's result is, after the columns that the row had.
    pub(super) fn result_of(&self, expr: &Expr) -> Option<(usize, SqlType)> {
        let position = self.results.iter().position(|(call, _)| call == expr)?;
        Some((position, self.results[position].1.clone()))
    }

    pub(super) fn after(self, input: Node) -> Node {
        let add = |input: Node, (step, key, text): (Running, KeyLayout, String)| Node {
            width: input.width + step.calls.len(),
            key,
            ..input.then(Step::Running(Arc::new(step)), text)
        };
        self.steps.into_iter().fold(input, add)
    }
}

fn check_call<S>(call: &OverCall<'_>, below: &Below<'_, S>) -> Result<(), SqlError> {
    let name = call.name;
    let is_aggregate = below.layout.functions.is_aggregate(&name.name);
    if !is_aggregate && !call.is("LAG") && !call.is("ROW_NUMBER") {
        let error = SqlError::mistake(format!("{name} cannot have OVER"), name.span);
        return Err(error.with_help("only ROW_NUMBER, RANK, LAG and aggregate functions can"));
    }
    if below.kind == SourceKind::Table {
        let error = call.mistake(format!(
            "{name} with OVER needs a stream, and these rows are a table's"
        ));
        return Err(error.with_help("keep the rows that you want with ROW_NUMBER, and group those"));
    }
    if !below.is_running(call.over) {
        let error = call.mistake(format!(
            "{name} can follow a stream only in the order of its time"
        ));
        return Err(error.with_help(
            "write ORDER BY ROWTIME, or the TIMESTAMP column; a join of streams goes in a subquery first",
        ));
    }
    if !is_aggregate && (!call.is_plain || call.over.frame.is_some()) {
        return Err(call.mistake(format!("{name} takes no DISTINCT, FILTER or ROWS")));
    }
    Ok(())
}

fn compile<S: Scope + Copy>(
    call: &OverCall<'_>,
    below: &Below<'_, S>,
) -> Result<(RunningCall, SqlType), SqlError> {
    let functions = below.layout.functions;
    if call.is("ROW_NUMBER") {
        return match call.arguments {
            [] => Ok((RunningCall::Number, SqlType::BigInt)),
            _ => Err(call.mistake("ROW_NUMBER takes no arguments")),
        };
    }
    if call.is("LAG") {
        return lag(call, below);
    }
    let CompiledAggregate {
        function,
        arguments,
        is_distinct,
    } = expr::compile_aggregate(&call.over.call, &mut { below.scope }, functions)?;
    if is_distinct {
        return Err(SqlError::unsupported("DISTINCT with OVER", call.expr.span));
    }
    let preceding = match call.over.frame {
        Some(Frame::Preceding(count @ ..=MOST_PRECEDING)) => Some(count as usize),
        Some(Frame::Preceding(_)) => {
            let message = format!("a frame can have at most {MOST_PRECEDING} preceding rows");
            return Err(call.mistake(message));
        }
        Some(Frame::Unbounded) | None => None,
    };
    let sql_type = function.result_type();
    let call = RunningCall::Aggregate {
        function,
        arguments,
        preceding,
    };
    Ok((call, sql_type))
}

fn lag<S: Scope + Copy>(
    call: &OverCall<'_>,
    below: &Below<'_, S>,
) -> Result<(RunningCall, SqlType), SqlError> {
    let ([value, rest @ ..], ..=3) = (call.arguments, call.arguments.len()) else {
        return Err(call.mistake("LAG takes a value, and then perhaps an offset and a default"));
    };
    let (value, sql_type) = below.typed(value)?;
    let offset = match rest.first().map(|offset| (&offset.kind, offset.span)) {
        None => 1,
        Some((&ExprKind::Literal(Literal::Int(offset @ 0..)), _))
            if offset.unsigned_abs() <= MOST_PRECEDING =>
        {
            offset as usize
        }
        Some((_, span)) => {
            let message = format!("the offset of LAG is a whole number from 0 to {MOST_PRECEDING}");
            return Err(SqlError::mistake(message, span));
        }
    };
    let default = match rest.get(1) {
        Some(default) => expr::constant(default, &sql_type, below.layout.functions)?,
        None => Value::Null,
    };
    let call = RunningCall::Lag {
        value,
        offset,
        default,
    };
    Ok((call, sql_type))
}
