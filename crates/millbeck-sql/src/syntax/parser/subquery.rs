//! Queries that are made of others: `WITH`, `UNION ALL`, and subqueries in `FROM`.
//!
//! All three end as a subquery in `FROM`, so the planner knows only that.

use std::sync::Arc;

use super::{Parser, Result};
use crate::SqlError;
use crate::syntax::Span;
use crate::syntax::ast::{Clause, Emit, Ident, Query, Relation, Subquery};

/// The most sources and subqueries that a query may have, once each name from `WITH` is spelt out.
const MAX_SOURCES: usize = 64;
/// How many of those may be inside one another. Every later stage relies on this to recurse safely.
const MAX_LEVELS: usize = 24;

impl Parser<'_> {
    /// `[WITH ...] SELECT ... [UNION ALL SELECT ...]...`.
    pub(super) fn query(&mut self) -> Result<Box<Query>> {
        let start = self.span();
        let (mut selects, is_enclosed) = self.selects()?;
        if selects.len() == 1 && !is_enclosed {
            return Ok(Box::new(selects.remove(0)));
        }
        // What follows the last SELECT is said of them all.
        let (emit, limit) = match selects.last_mut().filter(|_| !is_enclosed) {
            Some(last) => (last.emit.clone(), last.limit.take()),
            None => (
                self.clause("EMIT", Self::emit)?,
                self.clause("LIMIT", Self::whole_number)?,
            ),
        };
        // But only a SELECT has windows, so a final result stays its own affair.
        let emit = emit.map(|emit| Clause {
            value: if is_enclosed {
                emit.value
            } else {
                Emit::Changes
            },
            ..emit
        });
        Ok(Box::new(Query {
            emit,
            limit,
            ..Query::all_of(unnamed(selects, start))
        }))
    }

    /// `(query)`, as what a query reads.
    pub(super) fn subquery(&mut self) -> Result<Relation> {
        let start = self.span();
        let selects = self.enclosed()?;
        Ok(unnamed(selects, self.since(start)))
    }

    /// The query that `WITH` has given this name, if there is one.
    pub(super) fn named_subquery(&self, name: &Ident) -> Option<Arc<Subquery>> {
        let found = self.named.iter().rfind(|(known, _)| known == name);
        found.map(|(_, subquery)| Arc::clone(subquery))
    }

    fn enclosed(&mut self) -> Result<Vec<Query>> {
        self.expect("(")?;
        let (selects, _) = self.nested(Self::selects)?;
        self.expect(")")?;
        Ok(selects)
    }

    /// The parts of a union, or a lone `SELECT`, and whether the last was in parentheses.
    fn selects(&mut self) -> Result<(Vec<Query>, bool)> {
        let (start, outer) = (self.span(), self.named.len());
        if self.eat_quietly("WITH") {
            self.list(|parser| parser.name_a_query(outer))?;
        }
        let mut selects = Vec::new();
        let is_enclosed = loop {
            let is_enclosed = self.at("(");
            if is_enclosed {
                selects.extend(self.enclosed()?);
            } else {
                selects.push(*self.select()?);
            }
            check_size(&selects, self.since(start))?;
            if !self.union_all()? {
                break is_enclosed;
            }
        };
        self.named.truncate(outer);
        Ok((selects, is_enclosed))
    }

    /// `name AS (query)`. The names from `outer` on are those of the same `WITH`.
    fn name_a_query(&mut self, outer: usize) -> Result<()> {
        if self.at("RECURSIVE") && !self.ahead(1, "AS") {
            return Err(SqlError::mistake("a query cannot read itself", self.span()));
        }
        let name = self.name("a name for a query")?;
        if self.named[outer..].iter().any(|(known, _)| *known == name) {
            let message = format!("this WITH already has a query named {name}");
            return Err(SqlError::mistake(message, name.span));
        }
        self.expect("AS")?;
        let selects = self.enclosed()?;
        self.named.push((name, Arc::new(Subquery { selects })));
        Ok(())
    }

    fn union_all(&mut self) -> Result<bool> {
        let span = self.span();
        let is_union = self.eat_quietly("UNION");
        if is_union && !self.eat_quietly("ALL") {
            let message = "UNION would have to remember every row, to leave out those that repeat";
            return Err(SqlError::mistake(message, span).with_help("write UNION ALL"));
        }
        Ok(is_union)
    }
}

fn unnamed(selects: Vec<Query>, span: Span) -> Relation {
    let name = "SUBQUERY".to_owned();
    Relation {
        name: Ident { name, span },
        alias: None,
        subquery: Some(Arc::new(Subquery { selects })),
    }
}

fn check_size(selects: &[Query], span: Span) -> Result<()> {
    fn count(selects: &[Query]) -> usize {
        let relations = selects.iter().flat_map(Query::relations);
        let inner = |relation: &Relation| Some(count(&relation.subquery.as_ref()?.selects));
        relations.map(|it| 1 + inner(it).unwrap_or(0)).sum()
    }
    fn levels(selects: &[Query]) -> usize {
        let relations = selects.iter().flat_map(Query::relations);
        let inner = relations.filter_map(|relation| relation.subquery.as_ref());
        inner.map(|it| 1 + levels(&it.selects)).max().unwrap_or(0)
    }
    let message = if count(selects) > MAX_SOURCES {
        format!("this query has more than {MAX_SOURCES} sources and subqueries")
    } else if levels(selects) > MAX_LEVELS {
        format!("this query's subqueries are nested more than {MAX_LEVELS} deep")
    } else {
        return Ok(());
    };
    Err(SqlError::mistake(message, span)
        .with_help("keep a part of it in a stream or table of its own"))
}
