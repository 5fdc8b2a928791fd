//! Calls of scalar functions.

use millbeck_formats::{SqlType, Value};
use smallvec::SmallVec;

use super::Compiled;
use super::compiler::Compiler;
use crate::SqlError;
use crate::functions::{Argument, Arguments, Body, Call};
use crate::syntax::Span;
use crate::syntax::ast::{Expr, ExprKind, Ident};

impl Compiler<'_> {
    pub(super) fn concat(
        &mut self,
        left: &Expr,
        right: &Expr,
        span: Span,
    ) -> Result<Compiled, SqlError> {
        let name = "CONCAT".to_owned();
        self.call(&Ident { name, span }, [left, right].into_iter(), span)
    }

    pub(super) fn call<'a>(
        &mut self,
        name: &Ident,
        expressions: impl Iterator<Item = &'a Expr> + Clone,
        span: Span,
    ) -> Result<Compiled, SqlError> {
        let function = self.registry.find(name)?;
        let operands = expressions
            .clone()
            .map(|expression| self.argument(expression))
            .collect::<Result<Vec<_>, _>>()?;
        let kinds =
            expressions
                .clone()
                .zip(&operands)
                .map(|(expression, operand)| match expression.kind {
                    ExprKind::Unit(_) => Argument::Unit,
                    _ => Argument::of(operand.sql_type()),
                });
        let (overload, binding) = function.resolve(&kinds.collect::<Vec<_>>(), span)?;
        let Body::Scalar(prepare) = &overload.body else {
            return Err(SqlError::mistake(
                format!("the aggregate {name} cannot be used here"),
                span,
            )
            .with_help("aggregates go in SELECT or HAVING, with a GROUP BY, and do not nest"));
        };
        let mut converted = Vec::new();
        for ((operand, expression), target) in operands
            .into_iter()
            .zip(expressions)
            .zip(&binding.argument_types)
        {
            converted.push(match target {
                Some(target) => operand.coerce(target, expression.span)?,
                None => operand,
            });
        }
        let call = Call::new(
            binding,
            converted
                .iter()
                .map(|operand| operand.as_literal().cloned())
                .collect(),
        );
        let body = prepare(&call).map_err(|error| SqlError::mistake(error.to_string(), span))?;
        let (name, takes_nulls) = (name.name.clone(), overload.takes_nulls);
        Ok(Compiled::computed(
            call.result_type().clone(),
            move |row, errors| {
                let mut values = SmallVec::<[_; 4]>::new();
                for operand in &converted {
                    values.push(operand.borrow(row, errors)?);
                }
                if !takes_nulls && values.iter().any(|value| value.is_null()) {
                    return Ok(Value::Null);
                }
                body(&Arguments::new(&values, &call))
                    .map_err(|error| super::EvalError::new(format_args!("{name}: {error}")))
            },
        ))
    }

    fn argument(&mut self, expression: &Expr) -> Result<Compiled, SqlError> {
        match expression.kind {
            ExprKind::Unit(unit) => Ok(Compiled::literal(
                Value::BigInt(unit.length_ms()),
                SqlType::BigInt,
            )),
            ExprKind::Call { .. } | ExprKind::Concat(..) | ExprKind::Field { .. } => {
                self.compile(expression).map(Compiled::or_null)
            }
            _ => self.compile(expression),
        }
    }
}
