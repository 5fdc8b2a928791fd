//! `+ - * / %`. Integers wrap, and decimals never round.

use compact_str::format_compact;
use millbeck_formats::{SqlType, Value};

use super::compiler::Compiler;
use super::{Compiled, EvalError, number, typing};
use crate::SqlError;
use crate::functions::check_length;
use crate::syntax::Span;
use crate::syntax::ast::ArithmeticOp::{self, Add, Divide, Multiply, Remainder, Subtract};
use crate::syntax::ast::Expr;

/// Nested divisions widen a type exponentially, and each value is padded to its type's scale.
const MAX_RESULT_DIGITS: u32 = 100_000;

impl Compiler<'_, '_> {
    pub(super) fn number(&mut self, expression: &Expr) -> Result<(Compiled, SqlType), SqlError> {
        let operand = self.typed(expression)?;
        require_number(&operand.1, expression.span)?;
        Ok(operand)
    }

    pub(super) fn negate(&mut self, operand: &Expr) -> Result<Compiled, SqlError> {
        let (operand, sql_type) = self.number(operand)?;
        Ok(Compiled::computed(
            sql_type,
            move |row, meter| match &*operand.read(row, meter)? {
                Value::Int(number) => Ok(Value::Int(number.wrapping_neg())),
                Value::BigInt(number) => Ok(Value::BigInt(number.wrapping_neg())),
                Value::Double(number) => Ok(Value::Double(-number)),
                Value::Decimal(number) => Ok(Value::Decimal(-number)),
                _ => Err(null_operand()),
            },
        ))
    }

    pub(super) fn arithmetic(
        &mut self,
        operator: ArithmeticOp,
        left: &Expr,
        right: &Expr,
        span: Span,
    ) -> Result<Compiled, SqlError> {
        let (first, first_type) = self.typed(left)?;
        let (second, second_type) = self.typed(right)?;
        let operands = [first, second];
        if (operator, &first_type, &second_type) == (Add, &SqlType::String, &SqlType::String) {
            return Ok(binary(operands, SqlType::String, |left, right| {
                let text = format_compact!(
                    "{}{}",
                    left.text(&SqlType::String),
                    right.text(&SqlType::String)
                );
                Some(check_length(text.len()).map(|()| Value::String(text.into())))
            }));
        }
        require_number(&first_type, left.span)?;
        require_number(&second_type, right.span)?;
        Ok(
            match (
                typing::common(&first_type, &second_type),
                typing::digits(&first_type).zip(typing::digits(&second_type)),
            ) {
                (Some(SqlType::Int), _) => integers(operator, operands, SqlType::Int, |number| {
                    Value::Int(number as i32)
                }),
                (Some(SqlType::BigInt), _) => {
                    integers(operator, operands, SqlType::BigInt, Value::BigInt)
                }
                (_, Some((left, right))) => decimals(
                    operator,
                    operands,
                    decimal_result(operator, left, right, span)?,
                ),
                (_, None) => doubles(operator, operands),
            },
        )
    }
}

fn require_number(sql_type: &SqlType, span: Span) -> Result<(), SqlError> {
    let error = || SqlError::mistake(format!("arithmetic needs a number, not {sql_type}"), span);
    match sql_type {
        _ if typing::is_number(sql_type) => Ok(()),
        SqlType::String => Err(error().with_help("CAST it to a number, or join strings with ||")),
        SqlType::Timestamp => {
            Err(error().with_help("use TIMESTAMPADD, or UNIX_TIMESTAMP for milliseconds"))
        }
        _ => Err(error()),
    }
}

fn null_operand() -> EvalError {
    EvalError::new("arithmetic on a null; give it a value with IFNULL")
}

fn division_by_zero() -> EvalError {
    EvalError::new("division by zero")
}

/// `operate` gives `None` for a null operand.
fn binary(
    [left, right]: [Compiled; 2],
    sql_type: SqlType,
    operate: impl Fn(&Value, &Value) -> Option<Result<Value, EvalError>> + Send + Sync + 'static,
) -> Compiled {
    Compiled::computed(sql_type, move |row, meter| {
        operate(&*left.read(row, meter)?, &*right.read(row, meter)?)
            .unwrap_or_else(|| Err(null_operand()))
    })
}

/// INT works in 64 bits too: cutting the result gives what wrapping in 32 would.
fn integers(
    operator: ArithmeticOp,
    operands: [Compiled; 2],
    sql_type: SqlType,
    wrap: impl Fn(i64) -> Value + Send + Sync + 'static,
) -> Compiled {
    binary(operands, sql_type, move |left, right| {
        let (left, right) = (number::integer(left)?, number::integer(right)?);
        Some(Ok(wrap(match operator {
            Add => left.wrapping_add(right),
            Subtract => left.wrapping_sub(right),
            Multiply => left.wrapping_mul(right),
            Divide | Remainder if right == 0 => return Some(Err(division_by_zero())),
            Divide => left.wrapping_div(right),
            Remainder => left.wrapping_rem(right),
        })))
    })
}

fn doubles(operator: ArithmeticOp, operands: [Compiled; 2]) -> Compiled {
    binary(operands, SqlType::Double, move |left, right| {
        let (left, right) = (number::double(left)?, number::double(right)?);
        Some(Ok(Value::Double(match operator {
            Add => left + right,
            Subtract => left - right,
            Multiply => left * right,
            Divide => left / right,
            Remainder => left % right,
        })))
    })
}

/// Takes and gives the digits before and after the point.
fn decimal_result(
    operator: ArithmeticOp,
    left: (u32, u32),
    right: (u32, u32),
    span: Span,
) -> Result<(u32, u32), SqlError> {
    let [left_whole, left_scale, right_whole, right_scale] =
        [left.0, left.1, right.0, right.1].map(|digits| digits.min(MAX_RESULT_DIGITS + 1));
    let (whole, scale) = match operator {
        Add | Subtract => (left_whole.max(right_whole) + 1, left_scale.max(right_scale)),
        Multiply => (left_whole + right_whole + 1, left_scale + right_scale),
        Divide => (
            left_whole + right_scale,
            6.max(left_scale + right_whole + right_scale + 1),
        ),
        Remainder => (left_whole.min(right_whole), left_scale.max(right_scale)),
    };
    if whole + scale > MAX_RESULT_DIGITS {
        return Err(SqlError::mistake(
            format!("the result would have over {MAX_RESULT_DIGITS} digits"),
            span,
        )
        .with_help("CAST an operand to a smaller DECIMAL, or to DOUBLE"));
    }
    Ok((whole, scale))
}

fn decimals(
    operator: ArithmeticOp,
    operands: [Compiled; 2],
    (whole, scale): (u32, u32),
) -> Compiled {
    let sql_type = typing::decimal(whole, scale);
    binary(operands, sql_type.clone(), move |left, right| {
        let (left, right) = (&*number::exact(left)?, &*number::exact(right)?);
        let result = match operator {
            Add => Ok(left + right),
            Subtract => Ok(left - right),
            Multiply => Ok(left * right),
            Divide | Remainder if right.signum() == 0 => Err(division_by_zero()),
            Divide => left.divide(right, scale as i32).ok_or_else(|| {
                EvalError::new(format_args!(
                    "{left} / {right} has no exact DECIMAL result; CAST an operand to DOUBLE"
                ))
            }),
            Remainder => left.remainder(right).ok_or_else(division_by_zero),
        };
        Some(result.and_then(|number| number::fit(&number, &sql_type)))
    })
}
