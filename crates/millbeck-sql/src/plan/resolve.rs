//! Gives every column of a query its source.
//!
//! Afterwards each column is written `alias.name`, so equal expressions have equal trees. Only a
//! lambda's parameters, the bounds of the query's own window and a join's synthetic key stay bare.

use millbeck_formats::Field;

use super::inputs::{Inputs, Place};
use super::layout::type_of;
use super::subquery::Subquery;
use super::ties::{Meeting, Tie};
use super::{Checked, Planner, gather, join_rules};
use crate::SqlError;
use crate::catalog::{Column, Source};
use crate::functions::Registry;
use crate::syntax::ast::{Expr, ExprKind, Ident, Query, SelectItem};
use crate::syntax::quote_name;

/// The query's inputs, and the query with its columns qualified.
pub(super) fn resolve(written: &Query, planner: &Planner<'_>) -> Checked<(Inputs, Query)> {
    let (mut inputs, functions) = (Inputs::new(written, planner)?, planner.functions);
    join_rules::check_kinds(&written.joins, &inputs)?;
    let mut query = written.clone();
    query.qualify = super::over::spelt_out(written)?;
    let conditions = query.joins.iter_mut().flat_map(|join| {
        let time = join.as_of.as_mut().map(|as_of| &mut as_of.value.time);
        time.into_iter().chain([&mut join.condition])
    });
    Resolver::qualify_all(conditions, &inputs, functions, written)?;
    let mut equals = inputs.first_key(written.select.span);
    inputs.ties = gather((1..).zip(&query.joins).map(|(index, join)| {
        Tie::new(join, index, &inputs, &equals).inspect(|tie| equals.clone_from(&tie.equals))
    }))?;
    join_rules::check_topics(written, planner.catalog)?;
    inputs.synthetic_key = synthetic_key(&inputs, functions)?;

    let items = query.select.value.iter_mut().filter_map(|item| match item {
        SelectItem::Expr { expr, .. } | SelectItem::AllFields(expr) => Some(expr),
        SelectItem::AllColumns { .. } => None,
    });
    let keys = query.group_by.iter_mut().chain(&mut query.partition_by);
    let rest = items
        .chain(&mut query.filter)
        .chain(keys.flat_map(|keys| &mut keys.value))
        .chain(&mut query.having)
        .chain(&mut query.qualify);
    Resolver::qualify_all(rest, &inputs, functions, written)?;
    Ok((inputs, query))
}

fn synthetic_key(inputs: &Inputs, functions: &Registry) -> Result<Option<Field>, SqlError> {
    let last = inputs
        .ties
        .iter()
        .rfind(|tie| tie.meeting == Meeting::ByKey);
    let has_no_column = |tie: &&Tie| matches!(tie.equals.as_slice(), [only] if only.iter().all(|expr| inputs.place(expr).is_none()));
    let Some(last) = last.filter(has_no_column) else {
        return Ok(None);
    };
    let name = unused_name("ROWKEY", |name| inputs.having(name).next().is_some());
    Ok(Some(Field::new(
        name,
        type_of(&last.pairs[0].left, inputs, functions)?,
    )))
}

/// The first of `stem`, `stem_1`, `stem_2` and so on that is free.
pub(super) fn unused_name(stem: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let (mut name, mut suffix) = (stem.to_owned(), 0);
    while is_taken(&name) {
        suffix += 1;
        name = format!("{stem}_{suffix}");
    }
    name
}

/// Which bound of the query's own window a resolved expression is, if it is one.
pub(super) fn window_bound(expr: &Expr) -> Option<Column> {
    match &expr.kind {
        ExprKind::Column { source: None, name } => {
            Column::pseudo(&name.name).filter(|column| column.is_window_bound())
        }
        _ => None,
    }
}

/// The error for a name that is no column of any of `sources`.
pub(super) fn unknown_column(name: &Ident, sources: &[&Source]) -> SqlError {
    let names: Vec<String> = sources
        .iter()
        .map(|source| quote_name(&source.name))
        .collect();
    let message = match names.as_slice() {
        [only] => format!("{only} has no column {name}"),
        _ => format!("there is no column {name} in {}", names.join(" or ")),
    };
    let error = SqlError::mistake(message, name.span);
    if Column::pseudo(&name.name).is_some_and(Column::is_window_bound) {
        return error.with_help("only windowed rows have bounds; add a WINDOW clause");
    }
    let known = sources.iter().flat_map(|source| {
        source
            .columns()
            .map(|column| quote_name(source.name_of(column)))
    });
    let error = error.suggest(&name.name, known);
    if error.label().is_some() {
        return error;
    }
    const MOST_LISTED: usize = 24;
    let mut columns = sources
        .iter()
        .flat_map(|source| source.fields())
        .map(|field| quote_name(&field.name));
    let listed: Vec<String> = columns.by_ref().take(MOST_LISTED).collect();
    let rest = if columns.next().is_some() {
        ", ..."
    } else {
        ""
    };
    error.with_help(format!("the columns are {}{rest}", listed.join(", ")))
}

struct Resolver<'a> {
    inputs: &'a Inputs,
    functions: &'a Registry,
    written: &'a Query,
    /// Those of the enclosing lambdas.
    parameters: Vec<Ident>,
    errors: Vec<SqlError>,
}

impl Resolver<'_> {
    fn qualify_all<'e>(
        exprs: impl Iterator<Item = &'e mut Expr>,
        inputs: &Inputs,
        functions: &Registry,
        written: &Query,
    ) -> Checked<()> {
        let mut resolver = Resolver {
            inputs,
            functions,
            written,
            parameters: Vec::new(),
            errors: Vec::new(),
        };
        exprs.for_each(|expr| resolver.qualify(expr));
        if resolver.errors.is_empty() {
            Ok(())
        } else {
            Err(resolver.errors)
        }
    }

    fn qualify(&mut self, expr: &mut Expr) {
        if self.errors.len() >= crate::error::MAX_ERRORS {
            return;
        }
        let outer = self.parameters.len();
        match &mut expr.kind {
            ExprKind::Column { source, name } => match self.owner(source.as_ref(), name) {
                Ok(Some(place @ (index, column))) => {
                    let input = &self.inputs.list[index];
                    if input.subquery.is_some() {
                        self.errors
                            .extend(Subquery::check_has(&input.source, column, name).err());
                    }
                    expr.kind = self.inputs.reference(place, name.span).kind;
                }
                Ok(None) => *source = None,
                Err(error) => self.errors.push(error),
            },
            ExprKind::Call {
                name, arguments, ..
            } => {
                self.errors.extend(self.functions.find(name).err());
                // `f(*)` is `f(ROWTIME)`. That is never null, so COUNT can do without it.
                if arguments.is_empty()
                    && name.name != "COUNT"
                    && self.functions.is_aggregate(&name.name)
                {
                    arguments.push(self.inputs.reference((0, Column::RowTime), expr.span));
                }
            }
            ExprKind::Lambda { parameters, .. } => {
                for name in parameters
                    .iter()
                    .filter(|name| self.inputs.having(&name.name).next().is_some())
                {
                    self.errors.push(SqlError::mistake(
                        format!("the parameter {name} has the name of a column"),
                        name.span,
                    ));
                }
                self.parameters.extend_from_slice(parameters);
            }
            _ => {}
        }
        expr.operands_mut()
            .into_iter()
            .for_each(|inner| self.qualify(inner));
        self.parameters.truncate(outer);
    }

    /// The column that a name means, if it is an input's.
    fn owner(&self, qualifier: Option<&Ident>, name: &Ident) -> Result<Option<Place>, SqlError> {
        let (first, inputs) = match qualifier {
            Some(alias) => {
                let index = self.inputs.named(alias)?;
                (index, &self.inputs.list[index..=index])
            }
            None if self.parameters.contains(name) => return Ok(None),
            None if self
                .inputs
                .synthetic_key
                .iter()
                .any(|key| key.name == name.name) =>
            {
                return Ok(None);
            }
            None => (0, &self.inputs.list[..]),
        };
        if self.written.window.is_some()
            && Column::pseudo(&name.name).is_some_and(Column::is_window_bound)
        {
            return Ok(None);
        }
        let owners: Vec<Place> = (first..)
            .zip(inputs)
            .filter_map(|(index, input)| Some((index, input.source.column(&name.name)?)))
            .collect();
        match owners.as_slice() {
            [only] => Ok(Some(*only)),
            [] if self.is_select_alias(name) => Err(SqlError::mistake(
                format!("{name} names a result of this query, and cannot be used within it"),
                name.span,
            )
            .with_help("repeat its expression here")),
            [] => Err(unknown_column(
                name,
                &inputs
                    .iter()
                    .map(|input| &*input.source)
                    .collect::<Vec<_>>(),
            )),
            _ => {
                let options: Vec<String> = owners
                    .iter()
                    .map(|(index, _)| {
                        format!("{}.{name}", quote_name(&self.inputs.list[*index].alias))
                    })
                    .collect();
                Err(
                    SqlError::mistake(format!("several sources have a column {name}"), name.span)
                        .with_label(format!("did you mean {}?", options.join(" or "))),
                )
            }
        }
    }

    /// Whether `name` is the alias of a select item other than the one that it stands in.
    fn is_select_alias(&self, name: &Ident) -> bool {
        self.written.select.value.iter().any(|item| {
            matches!(item, SelectItem::Expr { expr, alias: Some(alias) }
                if alias == name && !(expr.span.start..expr.span.end).contains(&name.span.start))
        })
    }
}
