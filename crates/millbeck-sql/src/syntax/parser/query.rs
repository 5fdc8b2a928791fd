//! `SELECT` and its clauses.

use super::{Parser, Result};
use crate::SqlError;
use crate::syntax::Span;
use crate::syntax::ast::{
    Clause, Emit, Expr, Ident, Join, JoinKind, Query, Relation, SelectItem, Within,
};
use crate::syntax::lexer::TokenKind;

/// The words that can follow a source, in the order of their clauses.
const AFTER_SOURCE: [&str; 13] = [
    "INNER",
    "LEFT",
    "JOIN",
    "ON",
    "WINDOW",
    "WHERE",
    "GROUP",
    "PARTITION",
    "HAVING",
    "ORDER",
    "EMIT",
    "LIMIT",
    "WITHIN",
];

impl Parser<'_> {
    /// One `SELECT`, without any `WITH` or `UNION ALL`.
    pub(super) fn select(&mut self) -> Result<Box<Query>> {
        let (select, distinct) = self.select_list()?;
        self.expect("FROM")?;
        let from = self.relation()?;
        if self.at_as_of() {
            let message = "FOR SYSTEM_TIME AS OF is for a table that a stream is joined to";
            return Err(SqlError::mistake(message, self.span()));
        }
        let mut joins = Vec::new();
        while let Some(kind) = self.join_kind()? {
            joins.push(self.join(kind)?);
        }
        let query = Query {
            select,
            distinct,
            from,
            joins,
            window: self.clause("WINDOW", Self::window)?,
            filter: self.clause("WHERE", Self::expr)?.map(|clause| clause.value),
            group_by: self.clause("GROUP", Self::keys)?,
            partition_by: self.clause("PARTITION", Self::keys)?,
            having: self
                .clause("HAVING", Self::expr)?
                .map(|clause| clause.value),
            qualify: self.qualify()?,
            order_by: self.clause("ORDER", Self::sort_keys)?,
            emit: self.clause("EMIT", Self::emit)?,
            limit: self.clause("LIMIT", Self::whole_number)?,
        };
        if AFTER_SOURCE.iter().any(|word| self.at(word)) || self.at_qualify() {
            return Err(SqlError::mistake(format!("{} is out of place", self.peek()), self.span()).with_help(
                "the order is SELECT, FROM, JOIN, WINDOW, WHERE, GROUP BY, PARTITION BY, HAVING, QUALIFY, ORDER BY, EMIT, LIMIT",
            ));
        }
        Ok(Box::new(query))
    }

    pub(super) fn clause<T>(
        &mut self,
        word: &'static str,
        parse: fn(&mut Self) -> Result<T>,
    ) -> Result<Option<Clause<T>>> {
        let start = self.span();
        if !self.eat(word) {
            return Ok(None);
        }
        let value = parse(self)?;
        Ok(Some(Clause {
            value,
            span: self.since(start),
        }))
    }

    /// What follows `SELECT`, and where its `DISTINCT` is.
    fn select_list(&mut self) -> Result<(Clause<Vec<SelectItem>>, Option<Span>)> {
        let distinct = (self.ahead(1, "DISTINCT")).then(|| self.token(self.position + 1).span);
        let select = self.spanned(|parser| {
            parser.expect("SELECT")?;
            parser.eat_quietly("DISTINCT");
            parser.list(Self::select_item)
        })?;
        Ok((select, distinct))
    }

    /// Takes a `SELECT` if its list is the whole statement.
    pub(super) fn select_without_from(&mut self) -> Result<Option<Clause<Vec<SelectItem>>>> {
        let start = self.position;
        let (select, _) = self.select_list()?;
        if *self.peek() == TokenKind::End {
            return Ok(Some(select));
        }
        self.position = start;
        Ok(None)
    }

    fn select_item(&mut self) -> Result<SelectItem> {
        let start = self.span();
        if self.eat_quietly("*") {
            return Ok(SelectItem::AllColumns {
                source: None,
                span: start,
            });
        }
        if self.ahead(1, ".") && self.ahead(2, "*") {
            let source = Some(self.name("a stream or table")?);
            self.position += 2;
            return Ok(SelectItem::AllColumns {
                source,
                span: self.since(start),
            });
        }
        if self.at("FROM") && !self.ahead(1, ",") && !self.ahead(1, "FROM") {
            return Err(self.expected("something to select"));
        }
        let expr = self.expr()?;
        if self.eat_quietly("->") {
            self.expect("*")?;
            return Ok(SelectItem::AllFields(expr));
        }
        let alias = self.alias(&["FROM"])?;
        Ok(SelectItem::Expr { expr, alias })
    }

    /// `[[AS] name]`, which a comma, the end, or one of `followers` must follow.
    pub(super) fn alias(&mut self, followers: &[&'static str]) -> Result<Option<Ident>> {
        if self.eat_quietly("AS") {
            return self.name("a name").map(Some);
        }
        let begins_clause = self.ahead(1, "BY")
            || self.at("UNION")
            || self.at_qualify()
            || self.at_as_of()
            || self.at("EMIT")
                && matches!(self.token(self.position + 1).kind, TokenKind::Word(_))
                && !self.ahead(1, "FROM");
        if !self.at_name() || begins_clause {
            return Ok(None);
        }
        // Without this, a mistyped keyword would pass for an alias and the next word get the blame.
        let ends_well = self.position + 1 == self.tokens.len()
            || [",", ")", "UNION", "FOR"]
                .iter()
                .any(|it| self.ahead(1, it))
            || followers.iter().any(|word| self.ahead(1, word));
        if !ends_well && self.slip_at(self.position, followers).is_some() {
            return Ok(None);
        }
        self.name("a name").map(Some)
    }

    fn relation(&mut self) -> Result<Relation> {
        if self.at("(") {
            let subquery = self.subquery()?;
            let alias = self.alias(&AFTER_SOURCE)?;
            return Ok(Relation { alias, ..subquery });
        }
        let name = self.name("a stream or table")?;
        if self.at("(") {
            return Err(SqlError::mistake(
                "a query reads a stream or table, and not a function",
                name.span,
            )
            .with_help("a table function goes in SELECT"));
        }
        let alias = self.alias(&AFTER_SOURCE)?;
        Ok(Relation {
            subquery: self.named_subquery(&name),
            name,
            alias,
        })
    }

    fn join_kind(&mut self) -> Result<Option<Clause<JoinKind>>> {
        let start = self.span();
        let value = if self.eat("LEFT") {
            JoinKind::Left
        } else if self.eat_quietly("RIGHT") {
            JoinKind::Right
        } else if self.eat_quietly("FULL") {
            JoinKind::Full
        } else if self.eat("INNER") || self.at("JOIN") {
            JoinKind::Inner
        } else {
            self.tried.push((self.position, "JOIN"));
            return Ok(None);
        };
        if value != JoinKind::Inner {
            self.eat("OUTER");
        }
        self.expect("JOIN")?;
        Ok(Some(Clause {
            value,
            span: self.since(start),
        }))
    }

    fn join(&mut self, kind: Clause<JoinKind>) -> Result<Join> {
        let mut right = self.relation()?;
        let as_of = self.as_of(&mut right)?;
        let within = self.clause("WITHIN", Self::within)?;
        self.expect("ON")?;
        Ok(Join {
            kind,
            right,
            as_of,
            within,
            condition: self.expr()?,
        })
    }

    /// `d` or `(before, after)`, and then perhaps a grace.
    fn within(&mut self) -> Result<Within> {
        let is_pair = self.eat("(");
        let before_ms = self.duration_ms()?;
        let mut after_ms = before_ms;
        if is_pair {
            self.expect(",")?;
            after_ms = self.duration_ms()?;
            self.expect(")")?;
        }
        Ok(Within {
            before_ms,
            after_ms,
            grace_ms: self.grace_ms()?,
        })
    }

    pub(super) fn grace_ms(&mut self) -> Result<Option<i64>> {
        self.eat_phrase("GRACE", &["PERIOD"])?
            .then(|| self.duration_ms())
            .transpose()
    }

    /// `BY a, b` or `BY (a, b)`.
    fn keys(&mut self) -> Result<Vec<Expr>> {
        self.expect("BY")?;
        if self.at("(") && self.ahead(1, ")") {
            return Err(SqlError::mistake(
                "this list needs at least one expression",
                self.span(),
            ));
        }
        if self.at_parenthesised_list() {
            self.parenthesised(Self::expr)
        } else {
            self.list(Self::expr)
        }
    }

    /// Whether the next token opens parentheses that have a comma directly inside them.
    fn at_parenthesised_list(&self) -> bool {
        let mut depth = 0;
        self.at("(")
            && self.tokens[self.position..]
                .iter()
                .map_while(|token| {
                    match token.kind {
                        TokenKind::Symbol("(" | "[") => depth += 1,
                        TokenKind::Symbol(")" | "]") => depth -= 1,
                        _ => {}
                    }
                    (depth > 0).then_some(depth == 1 && token.kind == TokenKind::Symbol(","))
                })
                .any(|comma| comma)
    }

    pub(super) fn emit(&mut self) -> Result<Emit> {
        if self.eat("CHANGES") {
            return Ok(Emit::Changes);
        }
        self.expect("FINAL").map(|()| Emit::Final)
    }
}
