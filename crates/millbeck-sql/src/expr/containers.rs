//! Building arrays, maps and structs, and looking inside them.

use millbeck_formats::{Field, SqlType, Value};

use super::compiler::{Compiler, with_type};
use super::convert::{Conversion, position};
use super::{Compiled, EvalError, Meter, number, order};
use crate::SqlError;
use crate::syntax::ast::{Expr, Ident};
use crate::syntax::{Span, quote_name};

impl Compiler<'_, '_> {
    pub(super) fn array(
        &mut self,
        items: &[Expr],
        earlier: Option<&SqlType>,
        span: Span,
    ) -> Result<Compiled, SqlError> {
        let earlier = match earlier {
            Some(SqlType::Array(item)) => Some(&**item),
            _ => None,
        };
        let (items, item_type) = self.list(items.iter(), earlier, span)?;
        let items = Items::new(items);
        Ok(Compiled::computed(
            SqlType::Array(item_type.into()),
            move |row, meter| Ok(Value::Array(items.evaluate(row, meter)?.into())),
        ))
    }

    pub(super) fn map(
        &mut self,
        entries: &[(Expr, Expr)],
        earlier: Option<&SqlType>,
        span: Span,
    ) -> Result<Compiled, SqlError> {
        let (earlier_key, earlier_value) = match earlier {
            Some(SqlType::Map(key, value)) => (Some(&**key), Some(&**value)),
            _ => (None, None),
        };
        let (keys, key_type) = self.list(entries.iter().map(|(key, _)| key), earlier_key, span)?;
        let (values, value_type) =
            self.list(entries.iter().map(|(_, value)| value), earlier_value, span)?;
        let (keys, values) = (Items::new(keys), Items::new(values));
        let sql_type = SqlType::Map(key_type.into(), value_type.into());
        Ok(Compiled::computed(sql_type, move |row, meter| {
            let (keys, values) = (keys.evaluate(row, meter)?, values.evaluate(row, meter)?);
            let capacity = keys.len();
            Ok(order::map_of(keys.into_iter().zip(values), capacity))
        }))
    }

    pub(super) fn structure(
        &mut self,
        members: &[(Ident, Expr)],
        earlier: Option<&SqlType>,
    ) -> Result<Compiled, SqlError> {
        let earlier: &[Field] = match earlier {
            Some(SqlType::Struct(fields)) => fields,
            _ => &[],
        };
        let (mut fields, mut values) = (Vec::new(), Vec::new());
        for (name, expression) in members {
            if position(&fields, &name.name).is_some() {
                return Err(SqlError::mistake(
                    format!("the field {name} is given twice"),
                    name.span,
                ));
            }
            let earlier = position(earlier, &name.name).map(|index| &earlier[index].sql_type);
            let (value, sql_type) =
                with_type(self.compile_after(expression, earlier)?, expression.span)?;
            fields.push(Field::new(&name.name, sql_type));
            values.push(value);
        }
        let values = Items::new(values);
        Ok(Compiled::computed(
            SqlType::Struct(fields.into()),
            move |row, meter| Ok(Value::Struct(values.evaluate(row, meter)?.into())),
        ))
    }

    pub(super) fn field(&mut self, base: &Expr, name: &Ident) -> Result<Compiled, SqlError> {
        let (container, sql_type) = self.typed(base)?;
        let SqlType::Struct(fields) = &sql_type else {
            return Err(wrong_container("-> needs a STRUCT", &sql_type, base.span));
        };
        let index = position(fields, &name.name).ok_or_else(|| {
            SqlError::mistake(format!("{sql_type} has no field {name}"), name.span).suggest(
                &name.name,
                fields.iter().map(|field| quote_name(&field.name)),
            )
        })?;
        Ok(Compiled::computed(
            fields[index].sql_type.clone(),
            move |row, meter| {
                Ok(match &*container.borrow(row, meter)? {
                    Value::Struct(values) => values[index].clone(),
                    _ => Value::Null,
                })
            },
        ))
    }

    pub(super) fn index(&mut self, base: &Expr, index: &Expr) -> Result<Compiled, SqlError> {
        let (container, sql_type) = self.typed(base)?;
        let (key_type, item_type) = match &sql_type {
            SqlType::Array(item) => (&SqlType::BigInt, item),
            SqlType::Map(key, value) => (&**key, value),
            other => {
                return Err(wrong_container(
                    "[] needs an ARRAY or a MAP",
                    other,
                    base.span,
                ));
            }
        };
        let (key, found) = self.typed(index)?;
        if !Conversion::Implicit.allows(&found, key_type) {
            return Err(SqlError::mistake(
                format!("{sql_type} cannot be indexed by {found}"),
                index.span,
            )
            .with_help(format!("write CAST(... AS {key_type})")));
        }
        let key = key.coerce(key_type, index.span)?;
        Ok(Compiled::computed(
            SqlType::clone(item_type),
            move |row, meter| {
                let container = container.borrow(row, meter)?;
                let found = match &*container {
                    Value::Array(items) => element(items, &*key.borrow(row, meter)?)?,
                    Value::Map(entries) => {
                        meter.spend(entries.len())?;
                        order::lookup(entries, &*key.read(row, meter)?)
                    }
                    _ => None,
                };
                Ok(found.cloned().unwrap_or_default())
            },
        ))
    }
}

/// The items of a constructor, of which a failed one is null.
struct Items(Vec<Compiled>);

impl Items {
    fn new(items: Vec<Compiled>) -> Self {
        Self(items.into_iter().map(Compiled::or_null).collect())
    }

    fn evaluate(&self, row: &[Value], meter: &Meter<'_>) -> Result<Vec<Value>, EvalError> {
        self.0
            .iter()
            .map(|item| meter.keep(|| item.value(row, meter)))
            .collect()
    }
}

/// Positions count from 1, or back from -1.
fn element<'a>(items: &'a [Value], position: &Value) -> Result<Option<&'a Value>, EvalError> {
    let position =
        number::integer(position).ok_or_else(|| EvalError::new("an array index is null"))?;
    let index = if position < 0 {
        items.len() as i64 + position
    } else {
        position - 1
    };
    Ok(usize::try_from(index)
        .ok()
        .and_then(|index| items.get(index)))
}

fn wrong_container(needs: &str, found: &SqlType, span: Span) -> SqlError {
    let error = SqlError::mistake(format!("{needs}, not {found}"), span);
    match found {
        SqlType::Array(_) => error.with_help("take an item first, as in items[1]"),
        SqlType::Map(..) => error.with_help("look up a key, as in map['key']"),
        SqlType::Struct(_) => error.with_help("name a field, as in address->city"),
        _ => error,
    }
}
