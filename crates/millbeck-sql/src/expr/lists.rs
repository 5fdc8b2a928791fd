//! The one type of a list's items, found from left to right. Literals bend to fit.

use compact_str::ToCompactString;
use millbeck_formats::{SqlType, Value};

use super::compiler::{Compiler, check_size, untyped};
use super::{Compiled, EvalError, Meter, convert, number, typing};
use crate::SqlError;
use crate::syntax::Span;
use crate::syntax::ast::Expr;

impl Compiler<'_, '_> {
    /// Compiles items to their common type. Inside an outer list, `earlier` is that of the items
    /// in the same place before.
    pub(super) fn list<'a>(
        &mut self,
        expressions: impl Iterator<Item = &'a Expr>,
        earlier: Option<&SqlType>,
        span: Span,
    ) -> Result<(Vec<Compiled>, SqlType), SqlError> {
        let mut items = Vec::new();
        let mut common = earlier.cloned();
        // One wide item makes all the others as wide.
        let meter = Meter::new(&drop::<EvalError>);
        let refusal = |error: EvalError| SqlError::mistake(error.to_string(), span);
        for expression in expressions {
            let item = self.compile_after(expression, common.as_ref())?;
            if let Some(found) = item.sql_type() {
                let so_far = common.as_ref().unwrap_or(found);
                meter
                    .spend(16 * check_size(so_far, span)?)
                    .map_err(refusal)?;
                common = Some(
                    typing::common(so_far, found)
                        .ok_or_else(|| misfit(&item, found, so_far, expression.span))?,
                );
            }
            items.push((item, expression.span));
        }
        let common =
            common.ok_or_else(|| untyped("this needs at least one item that has a type", span))?;
        let items = items
            .into_iter()
            .map(|(item, span)| {
                let item = item.coerce(&common, span)?;
                meter
                    .hold(item.as_literal().unwrap_or(&Value::Null))
                    .map_err(refusal)?;
                Ok(item)
            })
            .collect::<Result<_, SqlError>>()?;
        Ok((items, common))
    }
}

fn misfit(item: &Compiled, found: &SqlType, so_far: &SqlType, span: Span) -> SqlError {
    let (what, help) = match item.as_literal() {
        Some(Value::String(_)) if !typing::is_container(so_far) => (
            "this text cannot be read as one".to_owned(),
            "correct it, or CAST the other items to STRING",
        ),
        _ => (format!("this is {found}"), "CAST them to one type"),
    };
    SqlError::mistake(format!("the items before are {so_far}, but {what}"), span).with_help(help)
}

/// A literal as the kind of value that came before it, if it can be read so.
pub(super) fn bend(item: &Compiled, so_far: &SqlType) -> Option<Compiled> {
    let (value, sql_type) = match (item.as_literal()?, item.sql_type()?, so_far) {
        (value, from, SqlType::String) if typing::is_number(from) || *from == SqlType::Boolean => (
            Value::String(value.text(from).to_compact_string().into()),
            SqlType::String,
        ),
        (Value::String(text), _, SqlType::Boolean) => (
            Value::Boolean(convert::truth(text.trim())?),
            SqlType::Boolean,
        ),
        (Value::String(text), ..) if typing::is_number(so_far) => number_literal(text.trim())?,
        _ => return None,
    };
    Some(Compiled::literal(value, sql_type))
}

fn number_literal(text: &str) -> Option<(Value, SqlType)> {
    let parse = |sql_type| Some((Value::parse(text, &sql_type).ok()?, sql_type));
    parse(SqlType::Int)
        .or_else(|| parse(SqlType::BigInt))
        .or_else(|| number::decimal_literal(text))
        .or_else(|| {
            parse(SqlType::Double)
                .filter(|(value, _)| number::double(value).is_some_and(f64::is_finite))
        })
}
