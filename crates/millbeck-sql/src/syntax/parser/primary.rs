//! The operands of operators: literals, names, calls and constructors.

use super::{Parser, Result};
use crate::SqlError;
use crate::syntax::ast::{CompareOp, Expr, ExprKind, Ident, Literal, TimeUnit};
use crate::syntax::keywords::is_reserved;
use crate::syntax::lexer::{self, TokenKind};

impl Parser<'_> {
    pub(super) fn primary(&mut self) -> Result<Expr> {
        let start = self.span();
        self.refuse("SELECT", "a subquery outside FROM")?;
        let kind = if self.eat_quietly("(") {
            let inner = self.expr()?;
            self.expect(")")?;
            return Ok(inner);
        } else if let Some(literal) = self.literal()? {
            ExprKind::Literal(literal)
        } else if self.eat_quietly("CASE") {
            self.case()?
        } else {
            self.named()?
        };
        self.node(start, kind)
    }

    pub(super) fn at_negative_number(&self) -> bool {
        self.at("-") && matches!(self.token(self.position + 1).kind, TokenKind::Number(_))
    }

    pub(super) fn literal(&mut self) -> Result<Option<Literal>> {
        let start = self.span();
        let sign = if self.at_negative_number() && self.eat_quietly("-") {
            "-"
        } else {
            ""
        };
        let literal = match self.peek() {
            TokenKind::Number(digits) => {
                let span = start.to(self.span());
                number(&format!("{sign}{digits}")).ok_or_else(|| {
                    SqlError::mistake("this number is too large", span)
                        .with_help("with a decimal point it is a DECIMAL, which can be of any size")
                })?
            }
            TokenKind::String(text) => Literal::String(text.clone()),
            _ if self.at("NULL") => Literal::Null,
            _ if self.at("TRUE") => Literal::Boolean(true),
            _ if self.at("FALSE") => Literal::Boolean(false),
            _ if self.at("DECIMAL") => return self.typed_decimal().map(Some),
            _ => return Ok(None),
        };
        self.advance();
        Ok(Some(literal))
    }

    fn typed_decimal(&mut self) -> Result<Literal> {
        self.advance();
        let text = self.string("a number")?;
        let digits = text.value.strip_prefix('-').unwrap_or(&text.value);
        match lexer::tokens(digits).first().map(|token| &token.kind) {
            Some(TokenKind::Number(number)) if number == digits && !number.contains('E') => {
                Ok(Literal::Decimal(text.value))
            }
            _ => Err(SqlError::mistake(
                "a DECIMAL is written with digits and at most one point",
                text.span,
            )),
        }
    }

    fn case(&mut self) -> Result<ExprKind> {
        let subject = if self.at("WHEN") {
            None
        } else {
            Some(self.expr()?)
        };
        if let Some(subject) = subject
            .as_ref()
            .filter(|subject| subject.find(&is_case).is_some())
        {
            // Each branch gets a copy of the subject, which nesting would multiply without bound.
            return Err(SqlError::unsupported(
                "a CASE as the subject of another",
                subject.span,
            ));
        }
        self.expect("WHEN")?;
        let mut branches = Vec::new();
        loop {
            let mut condition = self.expr()?;
            if let Some(subject) = &subject {
                let start = condition.span;
                let subject = self.growth.copy(subject)?;
                let equal = ExprKind::Compare(CompareOp::Equal, subject.into(), condition.into());
                condition = self.node(start, equal)?;
            }
            self.expect("THEN")?;
            branches.push((condition, self.expr()?));
            if !self.eat("WHEN") {
                break;
            }
        }
        let otherwise = if self.eat("ELSE") {
            Some(self.expr()?.into())
        } else {
            None
        };
        self.expect("END")?;
        Ok(ExprKind::Case {
            branches,
            otherwise,
        })
    }

    /// Takes a word and the bracket after it.
    pub(super) fn eat_opening(&mut self, word: &str, bracket: &str) -> bool {
        self.ahead(1, bracket) && self.eat_quietly(word) && self.eat_quietly(bracket)
    }

    fn named(&mut self) -> Result<ExprKind> {
        if self.eat_opening("CAST", "(") {
            let value = self.expr()?;
            self.expect("AS")?;
            let sql_type = self.sql_type()?;
            self.expect(")")?;
            return Ok(ExprKind::Cast(value.into(), sql_type));
        }
        if self.eat_opening("ARRAY", "[") {
            let items = if self.at("]") {
                Vec::new()
            } else {
                self.long_list(Self::expr)?
            };
            return self.expect("]").map(|()| ExprKind::Array(items));
        }
        if self.eat_opening("MAP", "(") {
            return self.assignments(Self::expr).map(ExprKind::Map);
        }
        if self.eat_opening("STRUCT", "(") {
            return self
                .assignments(|parser| parser.name("a field's name"))
                .map(ExprKind::Struct);
        }
        let name = self.name("an expression")?;
        if self.eat_quietly("(") {
            return self.call(name);
        }
        if self.eat_quietly(".") {
            let column = self.name("a column's name")?;
            return Ok(ExprKind::Column {
                source: Some(name),
                name: column,
            });
        }
        if matches!(self.peek(), TokenKind::String(_))
            && ["DATE", "TIME", "TIMESTAMP"].contains(&name.name.as_str())
        {
            return Err(
                SqlError::unsupported(format!("a {name} literal"), name.span)
                    .with_help(format!("write CAST({} AS {name})", self.peek())),
            );
        }
        Ok(ExprKind::Column { source: None, name })
    }

    fn assignments<T>(&mut self, target: fn(&mut Self) -> Result<T>) -> Result<Vec<(T, Expr)>> {
        self.list_until(")", |parser| {
            let target = target(parser)?;
            parser.expect(":=")?;
            Ok((target, parser.expr()?))
        })
    }

    fn call(&mut self, name: Ident) -> Result<ExprKind> {
        let (start, is_distinct) = (name.span, self.eat_quietly("DISTINCT"));
        if is_distinct && self.at(")") {
            return Err(self.expected("an expression"));
        }
        let arguments = if !is_distinct && self.eat_opening("*", ")") {
            Vec::new()
        } else {
            let mut unit_is_due = name.name.ends_with("ADD") || name.name.ends_with("SUB");
            self.list_until(")", |parser| {
                parser.argument(std::mem::take(&mut unit_is_due))
            })?
        };
        let call = ExprKind::Call {
            name,
            arguments,
            is_distinct,
            filter: self.call_filter()?,
        };
        if !self.at("OVER") || !self.ahead(1, "(") {
            return Ok(call);
        }
        let call = self.node(start, call)?;
        self.position += 2;
        Ok(ExprKind::Over(self.over(call)?.into()))
    }

    /// `DAY` may be a column, so it is a unit only where one is due.
    fn argument(&mut self, unit_is_due: bool) -> Result<Expr> {
        let start = self.span();
        if let TokenKind::Word(word) = self.peek()
            && let Some(unit) = TimeUnit::from_word(word)
            && (unit_is_due || is_reserved(word))
            && self.ahead(1, ",")
        {
            self.advance();
            return self.node(start, ExprKind::Unit(unit));
        }
        let parameter = |parser: &mut Self| parser.name("a parameter's name");
        let parameters = if self.ahead(1, "=>") {
            vec![parameter(self)?]
        } else if self.at_parameters() {
            self.parenthesised(parameter)?
        } else {
            return self.expr();
        };
        self.expect("=>")?;
        let body = self.expr()?.into();
        self.node(start, ExprKind::Lambda { parameters, body })
    }

    /// Whether `(a, b) =>` is next.
    fn at_parameters(&self) -> bool {
        let mut distance = 2;
        while self.ahead(distance, ",") {
            distance += 2;
        }
        self.at("(") && self.ahead(distance, ")") && self.ahead(distance + 1, "=>")
    }
}

fn is_case(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Case { .. })
}

fn number(text: &str) -> Option<Literal> {
    if text.contains('E') {
        text.parse()
            .ok()
            .filter(|number: &f64| number.is_finite())
            .map(Literal::Double)
    } else if text.contains('.') {
        Some(Literal::Decimal(text.to_owned()))
    } else {
        let number: i64 = text.parse().ok()?;
        Some(i32::try_from(number).map_or(Literal::BigInt(number), Literal::Int))
    }
}
