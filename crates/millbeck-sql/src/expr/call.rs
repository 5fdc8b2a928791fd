//! Calls of functions, of all three kinds.

use std::borrow::Cow;
use std::sync::Arc;

use millbeck_formats::{SqlType, Value};
use smallvec::SmallVec;

use super::compiler::{Compiler, check_size, untyped};
use super::{Aggregate, Compiled, EvalError, Scope};
use crate::SqlError;
use crate::functions::{
    Argument, Arguments, Body, Call, FunctionKind, Overload, Registry, check_growth,
};
use crate::syntax::Span;
use crate::syntax::ast::{Expr, ExprKind, Ident};

/// A checked call of an aggregate function.
pub struct CompiledAggregate {
    /// The function.
    pub function: Arc<Aggregate>,
    /// What it takes from each row: the call's arguments, without the constant ones. With `FILTER`
    /// or `DISTINCT`, one more says whether the row counts.
    pub arguments: Vec<Compiled>,
    /// Whether the caller must see to it that each value is added only once. There is then one
    /// argument of the call's own, which `Aggregate::taken` gives.
    pub is_distinct: bool,
}

/// Compiles a call of an aggregate function, whose arguments see rows laid out as `scope` says.
pub fn compile_aggregate(
    call: &Expr,
    scope: &mut dyn Scope,
    registry: &Registry,
) -> Result<CompiledAggregate, SqlError> {
    let mut compiler = Compiler::new(scope, registry);
    let bound = compiler.bind_whole(call, FunctionKind::Aggregate)?;
    let (
        Body::Aggregate(create),
        ExprKind::Call {
            is_distinct,
            filter,
            ..
        },
    ) = (&bound.overload.body, &call.kind)
    else {
        return Err(not_a_call(call.span));
    };
    let fold = create(&bound.call).map_err(|error| bound.refusal(&error))?;
    let arguments = bound
        .operands
        .into_iter()
        .zip(bound.call.needs_constant.clone());
    let mut arguments: Vec<Compiled> = arguments
        .filter_map(|(operand, is_constant)| (!is_constant).then_some(operand))
        .collect();
    if *is_distinct && arguments.len() != 1 {
        return Err(SqlError::mistake("DISTINCT takes one value", call.span)
            .with_help("for several, make one of them with STRUCT(a := ..., b := ...)"));
    }
    // The least and the greatest are the same however often a value comes.
    let is_distinct = *is_distinct && fold.extreme.is_none();
    if let Some(filter) = filter {
        let condition = compiler.expect(filter, &SqlType::Boolean)?;
        let guarded = arguments.into_iter().map(|it| only_if(&condition, it));
        arguments = guarded.chain([condition.clone()]).collect();
    } else if is_distinct {
        arguments.push(Compiled::ALWAYS);
    }
    Ok(CompiledAggregate {
        function: Arc::new(Aggregate {
            fold: Arc::new(fold),
            call: Arc::new(bound.call),
            has_flag: filter.is_some() || is_distinct,
        }),
        arguments,
        is_distinct,
    })
}

/// An argument that is not evaluated, and so cannot fail, for a row that `FILTER` turns away.
fn only_if(condition: &Compiled, argument: Compiled) -> Compiled {
    let Some(sql_type) = (argument.sql_type.clone()).filter(|_| argument.as_column().is_none())
    else {
        return argument;
    };
    let condition = condition.clone();
    // The condition is an argument too, and its errors are reported from there.
    Compiled::computed(sql_type, move |row, meter| {
        match condition.test(row, &|_: EvalError| {}) {
            Ok(true) => argument.value(row, meter),
            _ => Ok(Value::Null),
        }
    })
}

/// Compiles a call of a table function, to an array of its rows. A null means none.
pub fn compile_table_function(
    call: &Expr,
    scope: &mut dyn Scope,
    registry: &Registry,
) -> Result<Compiled, SqlError> {
    let bound = Compiler::new(scope, registry).bind_whole(call, FunctionKind::Table)?;
    bound.into_scalar()
}

fn not_a_call(span: Span) -> SqlError {
    SqlError::mistake("expected a call of a function", span)
}

/// A call with its overload chosen, and its arguments converted to suit.
struct Bound<'a> {
    overload: &'a Overload,
    call: Call,
    /// A null stands in for a lambda.
    operands: Vec<Compiled>,
    span: Span,
}

impl Bound<'_> {
    fn refusal(&self, error: &EvalError) -> SqlError {
        SqlError::mistake(self.call.failure(error).to_string(), self.span)
    }

    fn into_scalar(self) -> Result<Compiled, SqlError> {
        let Body::Scalar(prepare) = &self.overload.body else {
            return Err(not_a_call(self.span));
        };
        let body = prepare(&self.call).map_err(|error| self.refusal(&error))?;
        let (call, operands, takes_nulls) = (self.call, self.operands, self.overload.takes_nulls);
        let (result_type, reads_all) = (call.result_type.clone(), self.overload.reads_all);
        Ok(Compiled::computed(result_type, move |row, meter| {
            let mut values = SmallVec::<[Cow<'_, Value>; 4]>::new();
            for operand in &operands {
                values.push(if reads_all {
                    operand.read(row, meter)?
                } else {
                    operand.borrow(row, meter)?
                });
            }
            let mut given = values.iter().zip(&call.lambdas);
            if !takes_nulls && given.any(|(value, lambda)| value.is_null() && lambda.is_none()) {
                return Ok(Value::Null);
            }
            let arguments = Arguments {
                values: &values,
                call: &call,
                row,
                meter,
            };
            body(&arguments)
                .and_then(|result| check_growth(result, &values))
                .map_err(|error| call.failure(&error))
        }))
    }
}

impl<'a> Compiler<'_, 'a> {
    pub(super) fn concat(
        &mut self,
        left: &Expr,
        right: &Expr,
        span: Span,
    ) -> Result<Compiled, SqlError> {
        let name = "CONCAT".to_owned();
        self.call(&Ident { name, span }, &[left, right], span)
    }

    pub(super) fn scalar_call(&mut self, call: &Expr) -> Result<Compiled, SqlError> {
        self.bind_whole(call, FunctionKind::Scalar)?.into_scalar()
    }

    fn call(
        &mut self,
        name: &Ident,
        expressions: &[&Expr],
        span: Span,
    ) -> Result<Compiled, SqlError> {
        self.bind(name, expressions, FunctionKind::Scalar, span)?
            .into_scalar()
    }

    fn bind_whole(&mut self, call: &Expr, kind: FunctionKind) -> Result<Bound<'a>, SqlError> {
        let ExprKind::Call {
            name,
            arguments,
            is_distinct,
            filter,
        } = &call.kind
        else {
            return Err(not_a_call(call.span));
        };
        let bound = self.bind(name, &Vec::from_iter(arguments), kind, call.span)?;
        if kind != FunctionKind::Aggregate && (*is_distinct || filter.is_some()) {
            let message = format!("{name} is not an aggregate, so it takes no DISTINCT or FILTER");
            return Err(SqlError::mistake(message, call.span));
        }
        Ok(bound)
    }

    fn bind(
        &mut self,
        name: &Ident,
        expressions: &[&Expr],
        kind: FunctionKind,
        span: Span,
    ) -> Result<Bound<'a>, SqlError> {
        let function = self.registry.find(name)?;
        if function.kind() != kind {
            return Err(misplaced(name, function.kind(), span));
        }
        self.varying_count += 1;
        let arguments = expressions.iter().map(|each| self.argument(each));
        let (given, arguments): (Vec<_>, Vec<_>) = arguments.collect::<Result<_, _>>()?;
        let mut binding = function.bind(&arguments, span)?;

        let (mut operands, mut lambdas, mut needs_constant) = (Vec::new(), Vec::new(), Vec::new());
        for (index, (operand, expression)) in given.into_iter().zip(expressions).enumerate() {
            lambdas.push(self.lambda_argument(expression, index, &mut binding)?);
            let operand = match binding.argument_type(index) {
                Some(target) if !binding.takes_as_it_is(index, operand.sql_type()) => {
                    operand.coerce(&target, expression.span)?
                }
                _ => operand,
            };
            if binding.needs_constant(index) && operand.as_literal().is_none() {
                let message = format!("argument {} of {name} must be a constant", index + 1);
                return Err(SqlError::mistake(message, expression.span)
                    .with_help("it is read once, before any row; write a literal"));
            }
            needs_constant.push(binding.needs_constant(index));
            operands.push(operand);
        }
        let argument_types: Vec<_> = operands.iter().map(|it| it.sql_type.clone()).collect();
        let result_type = binding.result_type(&argument_types).ok_or_else(|| {
            let message = format!("no argument gives {name} a type for its result");
            untyped(&message, span)
        })?;
        check_size(&result_type, span)?;
        Ok(Bound {
            overload: binding.overload,
            call: Call {
                name: function.name().to_owned(),
                argument_types,
                result_type,
                constants: operands.iter().map(|it| it.as_literal().cloned()).collect(),
                needs_constant,
                lambdas,
                settings: Arc::clone(&self.registry.settings),
            },
            operands,
            span,
        })
    }

    fn argument(&mut self, expression: &Expr) -> Result<(Compiled, Argument), SqlError> {
        let compiled = match &expression.kind {
            ExprKind::Unit(unit) => {
                let length = Compiled::literal(Value::BigInt(unit.length_ms()), SqlType::BigInt);
                return Ok((length, Argument::Unit));
            }
            ExprKind::Lambda { parameters, .. } => {
                return Ok((Compiled::NULL, Argument::Lambda(parameters.len())));
            }
            ExprKind::Call { .. } | ExprKind::Concat(..) | ExprKind::Field { .. } => {
                self.compile(expression)?.or_null()
            }
            _ => self.compile(expression)?,
        };
        let sql_type = compiled.sql_type.clone();
        Ok((compiled, sql_type.map_or(Argument::Null, Argument::Typed)))
    }
}

fn misplaced(name: &Ident, kind: FunctionKind, span: Span) -> SqlError {
    let (kind, help) = match kind {
        FunctionKind::Scalar => ("scalar function", "it gives one value for each row"),
        FunctionKind::Aggregate => (
            "aggregate",
            "aggregates go in the SELECT or HAVING of a query with FROM, and do not nest",
        ),
        FunctionKind::Table => (
            "table function",
            "table functions go in the SELECT of a query on a stream, and do not nest",
        ),
    };
    SqlError::mistake(format!("the {kind} {name} cannot be used here"), span).with_help(help)
}
