//! The walk over the syntax tree.

use std::cell::OnceCell;

use millbeck_formats::{SqlType, Value};

use super::convert::Conversion;
use super::{Compiled, Scope, Slot, lists, number};
use crate::SqlError;
use crate::functions::Registry;
use crate::syntax::Span;
use crate::syntax::ast::{Expr, ExprKind, Ident, Literal};

/// Checks an expression's types, and compiles it for rows laid out as `scope` says.
pub fn compile(
    expression: &Expr,
    scope: &mut dyn Scope,
    registry: &Registry,
) -> Result<Compiled, SqlError> {
    Compiler::new(scope, registry).compile(expression)
}

/// The value of an expression with no columns, as `INSERT` stores it in a column of type `target`.
///
/// Numbers only widen, decimals must fit without rounding, and any error on the way is a mistake.
pub fn constant(
    expression: &Expr,
    target: &SqlType,
    registry: &Registry,
) -> Result<Value, SqlError> {
    constant_by(Conversion::Implicit, expression, target, registry)
}

pub(crate) fn constant_by(
    conversion: Conversion,
    expression: &Expr,
    target: &SqlType,
    registry: &Registry,
) -> Result<Value, SqlError> {
    let span = expression.span;
    let compiled = compile(expression, &mut NoColumns, registry)?;
    if let Some(found) = compiled
        .sql_type()
        .filter(|found| !conversion.allows(found, target))
    {
        let error = SqlError::mistake(format!("expected {target}, found {found}"), span);
        return Err(if Conversion::Explicit.allows(found, target) {
            error.with_help(format!("write CAST(... AS {target})"))
        } else {
            error
        });
    }
    let first_error = OnceCell::new();
    let result = compiled.coerce(target, span)?.evaluate(&[], &|error| {
        first_error.get_or_init(|| error);
    });
    first_error
        .into_inner()
        .map_or(result, Err)
        .map_err(|error| SqlError::mistake(error.to_string(), span))
}

struct NoColumns;

impl Scope for NoColumns {
    fn resolve(&mut self, expression: &Expr) -> Result<Option<Slot>, SqlError> {
        match &expression.kind {
            ExprKind::Column { name, .. } => Err(SqlError::mistake(
                format!("expected a constant, found the name {name}"),
                expression.span,
            )
            .with_help("text goes in single quotes")),
            _ => Ok(None),
        }
    }
}

pub(super) struct Compiler<'s, 'r> {
    pub(super) scope: &'s mut dyn Scope,
    pub(super) registry: &'r Registry,
    /// Those of the enclosing lambdas.
    pub(super) parameters: Vec<Ident>,
    /// How many columns and calls have been compiled. An expression with neither is constant.
    pub(super) varying_count: usize,
}

impl<'s, 'r> Compiler<'s, 'r> {
    pub(super) fn new(scope: &'s mut dyn Scope, registry: &'r Registry) -> Self {
        Self {
            scope,
            registry,
            parameters: Vec::new(),
            varying_count: 0,
        }
    }

    pub(super) fn compile(&mut self, expression: &Expr) -> Result<Compiled, SqlError> {
        self.compile_after(expression, None)
    }

    /// Compiles an item of a list whose earlier items are of type `earlier`. Literals bend to
    /// that, even inside constructors.
    pub(super) fn compile_after(
        &mut self,
        expression: &Expr,
        earlier: Option<&SqlType>,
    ) -> Result<Compiled, SqlError> {
        if let Some(Slot { index, sql_type }) = self.scope.resolve(expression)? {
            self.varying_count += 1;
            return Ok(Compiled::column(index, sql_type));
        }
        let varying_before = self.varying_count;
        let compiled = self.compile_kind(expression, earlier)?;
        if let Some(sql_type) = compiled.sql_type() {
            check_size(sql_type, expression.span)?;
        }
        Ok(if self.varying_count == varying_before {
            compiled.folded()
        } else {
            compiled
        })
    }

    fn compile_kind(
        &mut self,
        expression: &Expr,
        earlier: Option<&SqlType>,
    ) -> Result<Compiled, SqlError> {
        let span = expression.span;
        match &expression.kind {
            ExprKind::Literal(literal) => {
                let literal = compile_literal(literal, span)?;
                Ok(earlier
                    .and_then(|earlier| lists::bend(&literal, earlier))
                    .unwrap_or(literal))
            }
            ExprKind::Column { name, .. } => Err(SqlError::mistake(
                format!("there is no column {name}"),
                span,
            )),
            ExprKind::Field { base, name } => self.field(base, name),
            ExprKind::Index { base, index } => self.index(base, index),
            ExprKind::Negate(operand) => self.negate(operand),
            ExprKind::Plus(operand) => self.number(operand).map(|(compiled, _)| compiled),
            ExprKind::Arithmetic(operator, left, right) => {
                self.arithmetic(*operator, left, right, span)
            }
            ExprKind::Concat(left, right) => self.concat(left, right, span),
            ExprKind::Compare(operator, left, right) => self.compare(*operator, left, right, span),
            ExprKind::Between { value, low, high } => self.between(value, low, high, span),
            ExprKind::In { value, list } => self.is_in(value, list, span),
            ExprKind::Like {
                value,
                pattern,
                escape,
            } => self.like(value, pattern, *escape),
            ExprKind::IsNull(operand) => self.is_null(operand),
            ExprKind::Not(operand) => self.not(operand),
            ExprKind::And(operands) => self.until(false, operands),
            ExprKind::Or(operands) => self.until(true, operands),
            ExprKind::Case {
                branches,
                otherwise,
            } => self.case(branches, otherwise.as_deref(), span),
            ExprKind::Cast(value, target) => self
                .compile(value)
                .and_then(|value| value.cast(target, span)),
            ExprKind::Call { .. } => self.scalar_call(expression),
            ExprKind::Over(_) => Err(SqlError::mistake("OVER cannot be used here", span)
                .with_help(
                    "it goes in the SELECT or QUALIFY of a continuous query, and does not nest",
                )),
            ExprKind::Lambda { .. } => Err(SqlError::mistake("a lambda is not a value", span)),
            ExprKind::Unit(_) => Err(SqlError::mistake("a unit of time is not a value", span)),
            ExprKind::Array(items) => self.array(items, earlier, span),
            ExprKind::Map(entries) => self.map(entries, earlier, span),
            ExprKind::Struct(fields) => self.structure(fields, earlier),
        }
    }

    /// Compiles an expression that may not be a bare `NULL`.
    pub(super) fn typed(&mut self, expression: &Expr) -> Result<(Compiled, SqlType), SqlError> {
        with_type(self.compile(expression)?, expression.span)
    }

    /// Compiles an expression that must have exactly this type.
    pub(super) fn expect(
        &mut self,
        expression: &Expr,
        expected: &SqlType,
    ) -> Result<Compiled, SqlError> {
        let (compiled, found) = self.typed(expression)?;
        if found == *expected {
            return Ok(compiled);
        }
        let help = match expected {
            SqlType::Boolean => "compare it with something, to make a condition".to_owned(),
            _ => format!("write CAST(... AS {expected})"),
        };
        Err(SqlError::mistake(
            format!("expected {expected}, found {found}"),
            expression.span,
        )
        .with_help(help))
    }
}

/// A lambda, or a chain of queries, could otherwise double a type with each few words.
pub(super) fn check_size(sql_type: &SqlType, span: Span) -> Result<usize, SqlError> {
    SqlType::count_parts([sql_type]).map_err(|error| SqlError::mistake(error.to_string(), span))
}

pub(super) fn with_type(compiled: Compiled, span: Span) -> Result<(Compiled, SqlType), SqlError> {
    match compiled.sql_type.clone() {
        Some(sql_type) => Ok((compiled, sql_type)),
        None => Err(untyped("this NULL has no type", span)),
    }
}

pub(super) fn untyped(message: &str, span: Span) -> SqlError {
    SqlError::mistake(message, span).with_help("give one, as in CAST(NULL AS STRING)")
}

fn compile_literal(literal: &Literal, span: Span) -> Result<Compiled, SqlError> {
    let (value, sql_type) = match literal {
        Literal::Null => return Ok(Compiled::NULL),
        Literal::Boolean(flag) => (Value::Boolean(*flag), SqlType::Boolean),
        Literal::Int(number) => (Value::Int(*number), SqlType::Int),
        Literal::BigInt(number) => (Value::BigInt(*number), SqlType::BigInt),
        Literal::Double(number) => (Value::Double(*number), SqlType::Double),
        Literal::Decimal(text) => number::decimal_literal(text)
            .ok_or_else(|| SqlError::mistake("this is not a decimal number", span))?,
        Literal::String(text) => (Value::String(text.into()), SqlType::String),
    };
    Ok(Compiled::literal(value, sql_type))
}
