//! `NOT`, `AND`, `OR`, `IS NULL` and `CASE`, which evaluate lazily from the left.

use millbeck_formats::{SqlType, Value};

use super::Compiled;
use super::compiler::{Compiler, untyped};
use crate::SqlError;
use crate::syntax::Span;
use crate::syntax::ast::Expr;

impl Compiler<'_, '_> {
    pub(super) fn is_null(&mut self, operand: &Expr) -> Result<Compiled, SqlError> {
        let operand = self.compile(operand)?;
        Ok(Compiled::predicate(move |row, meter| {
            Ok(operand.borrow(row, meter)?.is_null())
        }))
    }

    pub(super) fn not(&mut self, operand: &Expr) -> Result<Compiled, SqlError> {
        let operand = self.expect(operand, &SqlType::Boolean)?;
        Ok(Compiled::predicate(move |row, meter| {
            Ok(!operand.holds(row, meter)?)
        }))
    }

    /// Tests operands until one is `decisive`: false for `AND`, true for `OR`.
    pub(super) fn until(
        &mut self,
        decisive: bool,
        operands: &[Expr],
    ) -> Result<Compiled, SqlError> {
        let operands = operands
            .iter()
            .map(|operand| self.expect(operand, &SqlType::Boolean))
            .collect::<Result<Vec<_>, _>>()?;
        Ok(Compiled::predicate(move |row, meter| {
            for operand in &operands {
                if operand.holds(row, meter)? == decisive {
                    return Ok(decisive);
                }
            }
            Ok(!decisive)
        }))
    }

    pub(super) fn case(
        &mut self,
        branches: &[(Expr, Expr)],
        otherwise: Option<&Expr>,
        span: Span,
    ) -> Result<Compiled, SqlError> {
        let mut sql_type = None;
        let mut compiled = Vec::new();
        for (condition, result) in branches {
            compiled.push((
                self.expect(condition, &SqlType::Boolean)?,
                self.case_result(result, &mut sql_type)?,
            ));
        }
        let otherwise = otherwise
            .map(|result| self.case_result(result, &mut sql_type))
            .transpose()?;
        let sql_type = sql_type
            .ok_or_else(|| untyped("every result is NULL, so this CASE has no type", span))?;
        Ok(Compiled::computed(sql_type, move |row, meter| {
            for (condition, result) in &compiled {
                if condition.holds(row, meter)? {
                    return result.value(row, meter);
                }
            }
            otherwise
                .as_ref()
                .map_or(Ok(Value::Null), |result| result.value(row, meter))
        }))
    }

    fn case_result(
        &mut self,
        result: &Expr,
        so_far: &mut Option<SqlType>,
    ) -> Result<Compiled, SqlError> {
        let compiled = self.compile(result)?;
        if let Some(found) = compiled.sql_type() {
            let expected = so_far.get_or_insert_with(|| found.clone());
            if found != expected {
                let message = format!(
                    "the results of a CASE must have one type: this is {found}, and an earlier one is {expected}"
                );
                return Err(SqlError::mistake(message, result.span)
                    .with_help(format!("write CAST(... AS {expected})")));
            }
        }
        Ok(compiled)
    }
}
