//! The pull queries that settings forbid.

use millbeck_formats::SqlType;

use super::inputs::Inputs;
use super::{Planner, PullFrom, PullQuery, STRICT};
use crate::SqlError;
use crate::catalog::Column;
use crate::syntax::ast::{Expr, ExprKind, Literal, Query, SourceKind};

pub(super) const PULLS: &str = "ksql.pull.queries.enable";
pub(super) const STREAM_PULLS: &str = "ksql.query.pull.stream.enabled";
pub(super) const TABLE_SCANS: &str = "ksql.query.pull.table.scan.enabled";
pub(super) const RANGE_SCANS: &str = "ksql.query.pull.range.scan.enabled";
pub(super) const LIMITS: &str = "ksql.query.pull.limit.clause.enabled";

impl Planner<'_> {
    pub(super) fn check_pull_switches(
        &self,
        pull: &PullQuery,
        query: &Query,
    ) -> Result<(), SqlError> {
        let is_on = |switch: &str| !self.settings.switched_off.contains(switch);
        let require = |switch, what: &str, span| match is_on(switch) {
            true => Ok(()),
            false => Err(SqlError::mistake(format!("{what} turned off"), span)
                .with_help(format!("SET '{switch}'='true' allows it"))),
        };
        let (name, access) = (query.from.name.span, &pull.access);
        require(PULLS, "pull queries are", name)?;
        if let Some(limit) = &query.limit {
            require(LIMITS, "LIMIT in a pull query is", limit.span)?;
        }
        if pull.source().kind == SourceKind::Stream {
            return require(STREAM_PULLS, "pull queries on streams are", name);
        }
        // ksqlDB scans for a key that is tested twice, and for a range of windowed keys.
        let is_strict = self.settings.is_strict;
        let is_range =
            access.is_range && is_on(RANGE_SCANS) && !(is_strict && pull.source().window.is_some());
        if (access.keys.is_some() || is_range) && !(is_strict && access.most_key_tests > 1) {
            return Ok(());
        }
        let span = query.filter.as_ref().map_or(name, |filter| filter.span);
        require(
            TABLE_SCANS,
            "this needs a scan of the table, and scans are",
            span,
        )
        .map_err(|error| {
            error.with_label("a lookup gives each key column once, with = or IN and constants")
        })
    }

    /// Refuses what would run here, and not on ksqlDB.
    pub(super) fn check_strict_pull(
        &self,
        from: &PullFrom,
        query: &Query,
        inputs: &Inputs,
    ) -> Result<(), SqlError> {
        let name = &query.from.name;
        if matches!(from, PullFrom::Topic) {
            return Ok(());
        }
        if self.catalog.owner(&name.name).is_none() {
            return Err(SqlError::mistake(format!("no query keeps the rows of {name}"), name.span).with_help(format!(
                "declare it as a SOURCE TABLE, or select from a copy: CREATE TABLE ... AS SELECT * FROM {name}"
            )));
        }
        let wrong_item = |expr: &Expr| non_key(expr, inputs).is_some();
        let list = query
            .filter
            .as_ref()
            .and_then(|filter| filter.find(&wrong_item));
        list.and_then(|list| non_key(list, inputs))
            .map_or(Ok(()), |(item, sql_type)| {
                Err(
                    SqlError::mistake(format!("{item} cannot be a key of {name}"), item.span)
                        .with_help(format!("its keys are {sql_type}, and never null")),
                )
            })
    }
}

/// Refuses the clauses that ksqlDB's pull queries lack.
pub(super) fn check_strict_clauses(
    query: &Query,
    aggregate: Option<&Expr>,
) -> Result<(), SqlError> {
    let clauses = [
        ("DISTINCT", query.distinct),
        ("GROUP BY", query.group_by.as_ref().map(|keys| keys.span)),
        ("an aggregate", aggregate.map(|call| call.span)),
        ("ORDER BY", query.order_by.as_ref().map(|keys| keys.span)),
    ];
    let refuse = |feature, span| {
        let message = format!("under {STRICT}, a pull query cannot have {feature}");
        Err(SqlError::mistake(message, span))
    };
    clauses
        .into_iter()
        .try_for_each(|(feature, span)| span.map_or(Ok(()), |span| refuse(feature, span)))
}

/// An item of `key IN (...)` that a list would bend to fit, but that is no key, and the key's type.
fn non_key<'a>(expr: &'a Expr, inputs: &'a Inputs) -> Option<(&'a Expr, &'a SqlType)> {
    let ExprKind::In { value, list } = &expr.kind else {
        return None;
    };
    let (_, column @ Column::Key(_)) = inputs.place(value)? else {
        return None;
    };
    let sql_type = inputs.leftmost().type_of(column);
    let is_number = matches!(
        sql_type,
        SqlType::Int | SqlType::BigInt | SqlType::Double | SqlType::Decimal { .. }
    );
    let item = list.iter().find(|item| match item.kind {
        ExprKind::Literal(Literal::Null) => true,
        ExprKind::Literal(Literal::String(_)) => is_number,
        _ => false,
    });
    item.map(|item| (item, sql_type))
}
