//! Comparisons. With a null operand they are false, except for `IS [NOT] DISTINCT FROM`.

use std::cmp::Ordering;

use millbeck_formats::{SqlType, Value};

use super::compiled::Node;
use super::compiler::Compiler;
use super::{Compiled, number, order, typing};
use crate::SqlError;
use crate::syntax::Span;
use crate::syntax::ast::{CompareOp, Expr, ExprKind, Literal};

/// `BIGINT` columns of milliseconds, which can be compared with a timestamp in text.
const TIME_COLUMNS: [&str; 3] = ["ROWTIME", "WINDOWSTART", "WINDOWEND"];

impl Compiler<'_, '_> {
    pub(super) fn compare(
        &mut self,
        operator: CompareOp,
        left: &Expr,
        right: &Expr,
        span: Span,
    ) -> Result<Compiled, SqlError> {
        use CompareOp::{Distinct, Equal, NotDistinct, NotEqual};
        let needs_order = !matches!(operator, Equal | NotEqual | Distinct | NotDistinct);
        let [left, right] = self.comparable([left, right], needs_order, span)?;
        Ok(match (operator, &left.node, &right.node) {
            (Distinct | NotDistinct, ..) => binary(left, right, move |left, right| {
                order::equal(left, right) == (operator == NotDistinct)
            }),
            (_, &Node::Column(index), Node::Literal(literal))
                if let Some(limit) = number::integer(literal) =>
            {
                Compiled::predicate(move |row, _| {
                    Ok(number::integer(&row[index])
                        .is_some_and(|number| holds(operator, number.cmp(&limit))))
                })
            }
            (Equal | NotEqual, &Node::Column(index), Node::Literal(Value::String(literal))) => {
                let (literal, wanted) = (literal.clone(), operator == Equal);
                Compiled::predicate(move |row, _| {
                    Ok(matches!(&row[index], Value::String(text) if (*text == literal) == wanted))
                })
            }
            _ if left.sql_type().is_some_and(typing::is_ordered) => {
                binary(left, right, move |left, right| {
                    order::compare(left, right).is_some_and(|ordering| holds(operator, ordering))
                })
            }
            _ => binary(left, right, move |left, right| {
                !left.is_null()
                    && !right.is_null()
                    && order::equal(left, right) == (operator == Equal)
            }),
        })
    }

    pub(super) fn between(
        &mut self,
        value: &Expr,
        low: &Expr,
        high: &Expr,
        span: Span,
    ) -> Result<Compiled, SqlError> {
        let [value, low, high] = self.comparable([value, low, high], true, span)?;
        Ok(Compiled::predicate(move |row, meter| {
            let value = value.read(row, meter)?;
            Ok(
                order::compare(&value, &*low.read(row, meter)?).is_some_and(Ordering::is_ge)
                    && order::compare(&value, &*high.read(row, meter)?)
                        .is_some_and(Ordering::is_le),
            )
        }))
    }

    pub(super) fn is_in(
        &mut self,
        value: &Expr,
        list: &[Expr],
        span: Span,
    ) -> Result<Compiled, SqlError> {
        let (mut list, sql_type) = self.list(std::iter::once(value).chain(list), None, span)?;
        let value = list.remove(0);
        let constants: Option<Vec<_>> = list.iter().map(|it| it.as_literal().cloned()).collect();
        if let Some(mut sorted) = constants.filter(|_| typing::is_ordered(&sql_type)) {
            sorted.retain(|item| order::compare(item, item).is_some());
            sorted.sort_by(order::total);
            return Ok(Compiled::predicate(move |row, meter| {
                let value = value.read(row, meter)?;
                let place = |item: &Value| order::compare(item, &value).unwrap_or(Ordering::Less);
                Ok(sorted.binary_search_by(place).is_ok())
            }));
        }
        Ok(Compiled::predicate(move |row, meter| {
            let value = value.read(row, meter)?;
            if !value.is_null() {
                for item in &list {
                    if order::equal(&value, &*item.read(row, meter)?) {
                        return Ok(true);
                    }
                }
            }
            Ok(false)
        }))
    }

    /// Compiles operands to types that [`order::compare`] can compare.
    fn comparable<const N: usize>(
        &mut self,
        expressions: [&Expr; N],
        needs_order: bool,
        span: Span,
    ) -> Result<[Compiled; N], SqlError> {
        let mut operands = Vec::with_capacity(N);
        for expression in expressions {
            operands.push(
                self.typed(expression)
                    .map_err(|error| match expression.kind {
                        ExprKind::Literal(Literal::Null) => {
                            error.with_help("use IS NULL or IS NOT NULL")
                        }
                        _ => error,
                    })?,
            );
        }
        let has_time_column =
            expressions
                .iter()
                .zip(&operands)
                .any(|(expression, (_, sql_type))| {
                    *sql_type == SqlType::BigInt && is_time_column(expression)
                });
        if has_time_column {
            for (expression, operand) in expressions.iter().zip(&mut operands) {
                if let ExprKind::Literal(Literal::String(text)) = &expression.kind {
                    *operand = (milliseconds(text, expression.span)?, SqlType::BigInt);
                }
            }
        }
        let target = operands
            .iter()
            .try_fold(operands[0].1.clone(), |so_far, (_, next)| {
                meeting_type(&so_far, next, span)
            })?;
        if needs_order && !typing::is_ordered(&target) {
            return Err(
                SqlError::mistake(format!("{target} values have no order"), span)
                    .with_help("compare them with = or <>"),
            );
        }
        for (expression, (operand, sql_type)) in expressions.iter().zip(&mut operands) {
            // These compare as they are, which saves a conversion for each row.
            if !matches!(
                (&*sql_type, &target),
                (SqlType::Int, SqlType::BigInt)
                    | (SqlType::Decimal { .. }, SqlType::Decimal { .. })
            ) {
                *operand = operand.clone().coerce(&target, expression.span)?;
            }
        }
        Ok(std::array::from_fn(|index| operands[index].0.clone()))
    }
}

fn meeting_type(left: &SqlType, right: &SqlType, span: Span) -> Result<SqlType, SqlError> {
    use SqlType::{Bytes, Date, String, Timestamp};
    let found = match (left, right) {
        (Date, Timestamp) | (Timestamp, Date) => Some(Timestamp),
        (String, Bytes) | (Bytes, String) => None,
        _ => typing::common(left, right),
    };
    found.ok_or_else(|| {
        SqlError::mistake(format!("cannot compare {left} with {right}"), span)
            .with_help("CAST one side to the type of the other")
    })
}

fn is_time_column(expression: &Expr) -> bool {
    matches!(&expression.kind, ExprKind::Column { name, .. } if TIME_COLUMNS.contains(&name.name.as_str()))
}

fn milliseconds(text: &str, span: Span) -> Result<Compiled, SqlError> {
    let value = match Value::parse(text, &SqlType::Timestamp) {
        Ok(Value::Timestamp(epoch_ms)) => Value::BigInt(epoch_ms),
        Ok(other) => other,
        Err(error) => return Err(SqlError::mistake(error.to_string(), span)),
    };
    Ok(Compiled::literal(value, SqlType::BigInt))
}

fn binary(
    left: Compiled,
    right: Compiled,
    test: impl Fn(&Value, &Value) -> bool + Send + Sync + 'static,
) -> Compiled {
    Compiled::predicate(move |row, meter| {
        Ok(test(&*left.read(row, meter)?, &*right.read(row, meter)?))
    })
}

#[inline]
fn holds(operator: CompareOp, ordering: Ordering) -> bool {
    match operator {
        CompareOp::Equal | CompareOp::NotDistinct => ordering.is_eq(),
        CompareOp::NotEqual | CompareOp::Distinct => ordering.is_ne(),
        CompareOp::Less => ordering.is_lt(),
        CompareOp::LessOrEqual => ordering.is_le(),
        CompareOp::Greater => ordering.is_gt(),
        CompareOp::GreaterOrEqual => ordering.is_ge(),
    }
}
