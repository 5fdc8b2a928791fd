//! `FILTER` and `OVER` after a call, and `QUALIFY`. None of these words is reserved.

use super::{Parser, Result};
use crate::SqlError;
use crate::syntax::ast::{Expr, Frame, Over};
use crate::syntax::keywords::is_reserved;
use crate::syntax::lexer::TokenKind;

impl Parser<'_> {
    /// `[FILTER (WHERE condition)]`.
    pub(super) fn call_filter(&mut self) -> Result<Option<Box<Expr>>> {
        if !self.eat_opening("FILTER", "(") {
            return Ok(None);
        }
        self.expect("WHERE")?;
        let condition = self.expr()?;
        self.expect(")")?;
        Ok(Some(condition.into()))
    }

    /// `[QUALIFY condition]`.
    pub(super) fn qualify(&mut self) -> Result<Option<Expr>> {
        self.eat_quietly("QUALIFY").then(|| self.expr()).transpose()
    }

    /// Whether that clause is next, and not an alias of that name.
    pub(super) fn at_qualify(&self) -> bool {
        const AFTER_ALIAS: [&str; 4] = ["EMIT", "PARTITION", "UNION", "ORDER"];
        self.at("QUALIFY")
            && match &self.token(self.position + 1).kind {
                TokenKind::Word(word) if is_reserved(word) => {
                    ["NOT", "CASE", "CAST"].contains(&&**word)
                }
                TokenKind::Word(word) => !AFTER_ALIAS.contains(&&**word),
                TokenKind::Symbol(symbol) => *symbol == "(",
                other => *other != TokenKind::End,
            }
    }

    /// What follows `OVER (`.
    pub(super) fn over(&mut self, call: Expr) -> Result<Over> {
        let mut over = Over {
            call,
            partition_by: Vec::new(),
            order_by: Vec::new(),
            grace_ms: None,
            frame: None,
        };
        if self.eat_phrase("PARTITION", &["BY"])? {
            over.partition_by = self.list(Self::expr)?;
        }
        if self.eat("ORDER") {
            over.order_by = self.sort_keys()?;
            over.grace_ms = self.grace_ms()?;
        }
        self.refuse("RANGE", "a RANGE frame")?;
        if self.eat("ROWS") {
            over.frame = Some(self.frame()?);
        }
        self.expect(")")?;
        Ok(over)
    }

    /// `start`, or `BETWEEN start AND CURRENT ROW`.
    fn frame(&mut self) -> Result<Frame> {
        let has_end = self.eat("BETWEEN");
        let frame = if self.eat_phrase("CURRENT", &["ROW"])? {
            Frame::Preceding(0)
        } else if self.eat_phrase("UNBOUNDED", &["PRECEDING"])? {
            Frame::Unbounded
        } else {
            let count = self.whole_number()?;
            self.expect("PRECEDING")?;
            Frame::Preceding(count)
        };
        if has_end {
            self.expect("AND")?;
            if !self.eat_phrase("CURRENT", &["ROW"])? {
                let feature = "a frame that does not end at CURRENT ROW";
                return Err(SqlError::unsupported(feature, self.span()));
            }
        }
        Ok(frame)
    }
}
