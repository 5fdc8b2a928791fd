//! `ASSERT VALUES`, `ASSERT NULL VALUES`, `ASSERT NO MORE VALUES` and `ASSERT STREAM|TABLE`.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use millbeck::log::RecordRef;
use millbeck::{Consumer, Headers, Record};
use millbeck_formats::{SqlType, Value};

use crate::build::SourceReader;
use crate::catalog::{Catalog, Column, Source};
use crate::expr::Conversion;
use crate::plan::{Planner, listed_columns, listed_values};
use crate::syntax::ast::{Assertion, Create, CreateBody, InsertValues, Statement, StatementKind};
use crate::syntax::quote_name;
use crate::{Engine, SqlError};

pub(super) type Payload = Option<Vec<u8>>;
type Checked<T> = Result<T, Vec<SqlError>>;

/// How far a test has read each topic.
#[derive(Default)]
pub(super) struct Assertions {
    /// By the topic's id, which is new if it is made again. Each has the next record's offset.
    consumers: BTreeMap<u128, (Consumer<Payload, Payload>, i64)>,
}

/// A record, decoded.
pub(super) struct Found {
    values: BTreeMap<Column, Value>,
    pub is_deletion: bool,
    pub headers: Headers,
}

impl Assertions {
    pub(super) fn check(&mut self, assertion: &Assertion, engine: &Engine) -> Checked<()> {
        match assertion {
            Assertion::Records(expected) => self.check_records(expected, engine),
            Assertion::NoMore(name) => {
                Ok(self.check_none_left(engine.catalog().require(name)?, engine)?)
            }
            Assertion::Source(expected) => check_source(expected, engine),
        }
    }

    pub(super) fn check_none_left(
        &mut self,
        source: &Source,
        engine: &Engine,
    ) -> Result<(), SqlError> {
        self.next(source, engine)?.map_or(Ok(()), |found| {
            let (name, record) = (quote_name(&source.name), found.text(source));
            Err(SqlError::runtime(format_args!(
                "{name} has another record: {record}"
            )))
        })
    }

    fn check_records(&mut self, expected: &InsertValues, engine: &Engine) -> Checked<()> {
        let (name, source) = (
            &expected.target,
            engine.catalog().require(&expected.target)?,
        );
        let columns = listed_columns(expected, source)?;
        for row in &expected.rows {
            let values = listed_values(
                row,
                &columns,
                source,
                &engine.session.functions,
                Conversion::Implicit,
            )?;
            let fail = |message: String, span| SqlError::runtime(message).or_at(span);
            let Some(found) = self.next(source, engine)? else {
                return Err(fail(format!("{name} has no more records"), row.span).into());
            };
            let whole = format!("the record is {}", found.text(source));
            if found.is_deletion != expected.is_deletion {
                let what = if found.is_deletion {
                    "is null"
                } else {
                    "is not null"
                };
                let message = format!("the value of the next record of {name} {what}");
                return Err(fail(message, row.span).with_help(whole).into());
            }
            for ((column, wanted), expr) in columns.iter().zip(&values).zip(&row.value) {
                let compared = found.compare(*column, wanted, source, 0.0);
                compared.map_err(|message| fail(message, expr.span).with_help(&whole))?;
            }
        }
        Ok(())
    }

    pub(super) fn next(
        &mut self,
        source: &Source,
        engine: &Engine,
    ) -> Result<Option<Found>, SqlError> {
        let log = engine.runtime.log();
        let info = log.topic(&source.topic).map_err(SqlError::runtime)?;
        let info = info
            .ok_or_else(|| SqlError::runtime(format_args!("there is no topic {}", source.topic)))?;
        let (consumer, offset) = match self.consumers.entry(info.id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert((
                Consumer::new(log, source.topic.as_str()).map_err(SqlError::runtime)?,
                0,
            )),
        };
        let Some(Record {
            key,
            value,
            timestamp,
            headers,
        }) = consumer.poll().map_err(SqlError::runtime)?
        else {
            return Ok(None);
        };
        let record = RecordRef {
            offset: std::mem::replace(offset, *offset + 1),
            timestamp,
            key: key.as_deref(),
            value: value.as_deref(),
            headers: headers.as_raw(),
        };
        let values = SourceReader::new(source, engine.catalog().schemas())?
            .read(0, &record)
            .map_err(|cause| {
                SqlError::runtime(format_args!(
                    "the next record of {} is unreadable: {cause}",
                    source.name
                ))
            })?;
        Ok(Some(Found {
            values: values.collect(),
            is_deletion: value.is_none(),
            headers,
        }))
    }
}

impl Found {
    /// Doubles may differ by `tolerance`.
    pub(super) fn compare(
        &self,
        column: Column,
        wanted: &Value,
        source: &Source,
        tolerance: f64,
    ) -> Result<(), String> {
        let actual = &self.values[&column];
        if is_same(actual, wanted, tolerance) {
            return Ok(());
        }
        let [actual, wanted] = [actual, wanted].map(|value| literal(value, source.type_of(column)));
        let column = quote_name(source.name_of(column));
        Err(format!(
            "expected {column} to be {wanted}, but it is {actual}"
        ))
    }

    pub(super) fn text(&self, source: &Source) -> String {
        let is_shown = |column: &Column| match column {
            Column::Value(_) => !self.is_deletion,
            other => !matches!(other, Column::RowPartition | Column::RowOffset),
        };
        let shown = self.values.iter().filter(|(column, _)| is_shown(column));
        let shown = shown.map(|(column, value)| {
            let name = quote_name(source.name_of(*column));
            format!("{name}={}", literal(value, source.type_of(*column)))
        });
        let text = shown.collect::<Vec<_>>().join(", ");
        if self.is_deletion {
            format!("a null value with {text}")
        } else {
            text
        }
    }
}

fn literal(value: &Value, sql_type: &SqlType) -> String {
    match value {
        Value::Null => "NULL".to_owned(),
        Value::String(text) => format!("'{}'", text.replace('\'', "''")),
        other => other.text(sql_type).to_string(),
    }
}

/// The order of a map does not count, and NaN is NaN.
fn is_same(first: &Value, second: &Value, tolerance: f64) -> bool {
    let is_same = |a: &Value, b: &Value| is_same(a, b, tolerance);
    match (first, second) {
        (Value::Double(a), Value::Double(b)) => {
            a == b || (a - b).abs() < tolerance || a.is_nan() && b.is_nan()
        }
        (Value::Array(a), Value::Array(b)) | (Value::Struct(a), Value::Struct(b)) => {
            a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| is_same(a, b))
        }
        (Value::Map(a), Value::Map(b)) => {
            let has = |(key, value): &(Value, Value)| {
                b.iter().any(|(k, v)| is_same(key, k) && is_same(value, v))
            };
            a.len() == b.len() && a.iter().all(has)
        }
        _ => first == second,
    }
}

/// Compares the kind, the columns if any are listed, and the properties that are given.
fn check_source(expected: &Create, engine: &Engine) -> Checked<()> {
    let (name, actual) = (&expected.name, engine.catalog().require(&expected.name)?);
    let fail = |message: String, span| Err(SqlError::runtime(message).or_at(span).into());
    if actual.kind != expected.kind.value {
        return fail(format!("{name} is a {}", actual.kind), expected.kind.span);
    }
    if !matches!(&expected.body, CreateBody::Columns(columns) if !columns.is_empty()) {
        return Err(SqlError::mistake(
            format!("list the columns of {name} after its name"),
            name.span,
        )
        .into());
    }
    let declared = declare(expected, engine)?;
    let [wanted, found] = [&*declared, &**actual].map(|source| {
        let columns = source.declared_columns();
        columns
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(", ")
    });
    if wanted != found {
        return fail(format!("the columns of {name} are ({found})"), name.span);
    }
    let counts = |source: &Source| [("PARTITIONS", Some(source.partitions.to_string()))];
    let [wanted, found] =
        [&*declared, &**actual].map(|source| source.properties().into_iter().chain(counts(source)));
    for ((property, wanted), (_, found)) in wanted.zip(found) {
        let sets_it = |given: &str| {
            given == property
                || given == "FORMAT" && ["KEY_FORMAT", "VALUE_FORMAT"].contains(&property)
        };
        let given = expected
            .properties
            .iter()
            .find(|given| sets_it(&given.name.name));
        if let Some(given) = given.filter(|_| wanted != found) {
            let found = found.map_or("not set".to_owned(), |text| format!("'{text}'"));
            return fail(
                format!("the {property} of {name} is {found}"),
                given.value.span,
            );
        }
    }
    Ok(())
}

/// The source that a declaration would make if there were nothing else.
fn declare(create: &Create, engine: &Engine) -> Checked<Arc<Source>> {
    let statement = Statement {
        kind: StatementKind::Create(create.clone()),
        span: create.name.span,
        normalised: String::new(),
    };
    let (plan, _) = engine.session.plan_on(&**engine.runtime.log(), |planner| {
        let (catalog, settings) = (&Catalog::default(), &crate::plan::Settings::default());
        Planner {
            catalog,
            settings,
            ..planner
        }
        .plan(&statement)
    })?;
    Ok(plan.new_source().cloned().expect("a free name is declared"))
}
