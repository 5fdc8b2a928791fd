//! Operators, from the loosest to the tightest.

use super::{MAX_DEPTH, Parser, Result, too_deep};
use crate::SqlError;
use crate::syntax::Span;
use crate::syntax::ast::{ArithmeticOp, CompareOp, Expr, ExprKind};
use crate::syntax::lexer::TokenKind;

fn height(expr: &Expr) -> usize {
    1 + expr.operands().into_iter().map(height).max().unwrap_or(0)
}

impl Parser<'_> {
    /// Makes a node of what was parsed since `start`. Chains such as `a + b + c` grow in a loop,
    /// so the parser's own depth does not bound them.
    pub(super) fn node(&self, start: Span, kind: ExprKind) -> Result<Expr> {
        let expr = Expr {
            kind,
            span: self.since(start),
        };
        if height(&expr) > MAX_DEPTH {
            return Err(too_deep(expr.span));
        }
        Ok(expr)
    }

    pub(super) fn expr(&mut self) -> Result<Expr> {
        self.nested(|parser| {
            parser.chain("OR", ExprKind::Or, |parser| {
                parser.chain("AND", ExprKind::And, Self::negation)
            })
        })
    }

    fn chain(
        &mut self,
        word: &str,
        kind: fn(Vec<Expr>) -> ExprKind,
        operand: fn(&mut Self) -> Result<Expr>,
    ) -> Result<Expr> {
        let start = self.span();
        let first = operand(self)?;
        if !self.at(word) {
            return Ok(first);
        }
        let mut operands = vec![first];
        while self.eat_quietly(word) {
            operands.push(operand(self)?);
        }
        self.node(start, kind(operands))
    }

    fn negation(&mut self) -> Result<Expr> {
        let start = self.span();
        if self.eat_quietly("NOT") {
            let operand = self.nested(Self::negation)?;
            return self.node(start, ExprKind::Not(operand.into()));
        }
        let value = self.value(0)?;
        self.predicate(start, value)
    }

    fn predicate(&mut self, start: Span, value: Expr) -> Result<Expr> {
        if let Some(op) = self.comparison() {
            let right = self.value(0)?;
            return self.node(start, ExprKind::Compare(op, value.into(), right.into()));
        }
        let is = self.eat_quietly("IS");
        let negated = self.eat_quietly("NOT");
        let kind = if is && self.eat("NULL") {
            ExprKind::IsNull(value.into())
        } else if is {
            self.expect("DISTINCT")?;
            self.expect("FROM")?;
            let op = if negated {
                CompareOp::NotDistinct
            } else {
                CompareOp::Distinct
            };
            let right = self.value(0)?;
            return self.node(start, ExprKind::Compare(op, value.into(), right.into()));
        } else if self.eat_quietly("BETWEEN") {
            let low = self.value(0)?.into();
            self.expect("AND")?;
            ExprKind::Between {
                value: value.into(),
                low,
                high: self.value(0)?.into(),
            }
        } else if self.eat_quietly("IN") {
            self.expect("(")?;
            let list = self.long_list(Self::expr)?;
            self.expect(")")?;
            ExprKind::In {
                value: value.into(),
                list,
            }
        } else if self.eat_quietly("LIKE") {
            let pattern = self.value(0)?.into();
            ExprKind::Like {
                value: value.into(),
                pattern,
                escape: self.escape()?,
            }
        } else if negated {
            return Err(self.expected("BETWEEN, IN or LIKE"));
        } else {
            return Ok(value);
        };
        let predicate = self.node(start, kind)?;
        if negated {
            return self.node(start, ExprKind::Not(predicate.into()));
        }
        Ok(predicate)
    }

    fn comparison(&mut self) -> Option<CompareOp> {
        let op = match self.peek() {
            TokenKind::Symbol("=") => CompareOp::Equal,
            TokenKind::Symbol("<>" | "!=") => CompareOp::NotEqual,
            TokenKind::Symbol("<") => CompareOp::Less,
            TokenKind::Symbol("<=") => CompareOp::LessOrEqual,
            TokenKind::Symbol(">") => CompareOp::Greater,
            TokenKind::Symbol(">=") => CompareOp::GreaterOrEqual,
            _ => return None,
        };
        self.advance();
        Some(op)
    }

    fn escape(&mut self) -> Result<Option<char>> {
        if !self.eat_quietly("ESCAPE") {
            return Ok(None);
        }
        let text = self.string("a character")?;
        let escape = text
            .value
            .parse()
            .map_err(|_| SqlError::mistake("ESCAPE takes exactly one character", text.span))?;
        Ok(Some(escape))
    }

    /// Arithmetic and `||`, of operators that bind at least as tightly as `least`.
    fn value(&mut self, least: u8) -> Result<Expr> {
        let start = self.span();
        let mut left = self.signed()?;
        loop {
            let (tightness, op) = match self.peek() {
                TokenKind::Symbol("||") => (0, None),
                TokenKind::Symbol("+") => (1, Some(ArithmeticOp::Add)),
                TokenKind::Symbol("-") => (1, Some(ArithmeticOp::Subtract)),
                TokenKind::Symbol("*") => (2, Some(ArithmeticOp::Multiply)),
                TokenKind::Symbol("/") => (2, Some(ArithmeticOp::Divide)),
                TokenKind::Symbol("%") => (2, Some(ArithmeticOp::Remainder)),
                _ => return Ok(left),
            };
            if tightness < least {
                return Ok(left);
            }
            self.advance();
            let right = self.value(tightness + 1)?.into();
            let kind = match op {
                Some(op) => ExprKind::Arithmetic(op, left.into(), right),
                None => ExprKind::Concat(left.into(), right),
            };
            left = self.node(start, kind)?;
        }
    }

    fn signed(&mut self) -> Result<Expr> {
        let kind = match self.peek() {
            TokenKind::Symbol("-") if !self.at_negative_number() => ExprKind::Negate,
            TokenKind::Symbol("+") => ExprKind::Plus,
            _ => return self.postfix(),
        };
        let start = self.advance();
        let operand = self.nested(Self::signed)?;
        self.node(start, kind(operand.into()))
    }

    fn postfix(&mut self) -> Result<Expr> {
        let start = self.span();
        let mut base = self.primary()?;
        loop {
            let kind = if self.eat_quietly("[") {
                let index = self.expr()?.into();
                self.expect("]")?;
                ExprKind::Index {
                    base: base.into(),
                    index,
                }
            } else if !self.ahead(1, "*") && self.eat_quietly("->") {
                ExprKind::Field {
                    base: base.into(),
                    name: self.name("a field's name")?,
                }
            } else if self.at("AT") && self.ahead(1, "TIME") {
                return Err(SqlError::unsupported("AT TIME ZONE", self.span()));
            } else {
                return Ok(base);
            };
            base = self.node(start, kind)?;
        }
    }
}
