//! Gives every column of a query its source.
//!
//! Afterwards each column is written `alias.name`, so equal expressions have equal trees. Only a
//! lambda's parameters and the bounds of the query's own window stay bare.

use std::sync::Arc;

use super::{Checked, gather, join};
use crate::SqlError;
use crate::catalog::{Catalog, Column, Source};
use crate::functions::Registry;
use crate::syntax::ast::{Expr, ExprKind, Ident, Query, SelectItem};
use crate::syntax::{Span, quote_name};

/// The sources that a query reads, from the left.
pub(super) struct Inputs(pub Vec<Input>);

pub(super) struct Input {
    pub alias: String,
    pub source: Arc<Source>,
}

/// A column of one of a query's inputs.
pub(super) type Place = (usize, Column);

/// The query's inputs, and the query with its columns qualified.
pub(super) fn resolve(
    written: &Query,
    catalog: &Catalog,
    functions: &Registry,
) -> Checked<(Inputs, Query)> {
    let inputs = Inputs::new(written, catalog)?;
    join::check_kinds(&written.joins, &inputs)?;
    let mut resolver = Resolver {
        inputs: &inputs,
        functions,
        written,
        parameters: Vec::new(),
        errors: Vec::new(),
    };
    let mut query = written.clone();
    let items = query.select.value.iter_mut().filter_map(|item| match item {
        SelectItem::Expr { expr, .. } | SelectItem::AllFields(expr) => Some(expr),
        SelectItem::AllColumns { .. } => None,
    });
    let keys = query.group_by.iter_mut().chain(&mut query.partition_by);
    items
        .chain(query.joins.iter_mut().map(|join| &mut join.condition))
        .chain(&mut query.filter)
        .chain(keys.flat_map(|keys| &mut keys.value))
        .chain(&mut query.having)
        .for_each(|expr| resolver.qualify(expr));
    let errors = resolver.errors;
    if errors.is_empty() {
        Ok((inputs, query))
    } else {
        Err(errors)
    }
}

impl Inputs {
    fn new(query: &Query, catalog: &Catalog) -> Checked<Self> {
        let mut aliases = Vec::new();
        let relations =
            std::iter::once(&query.from).chain(query.joins.iter().map(|join| &join.right));
        let inputs = gather(relations.map(|relation| {
            let source = Arc::clone(catalog.require(&relation.name)?);
            let alias = relation.alias.as_ref().unwrap_or(&relation.name);
            if aliases.contains(&alias) {
                return Err(SqlError::mistake(
                    format!("this query has two sources called {alias}"),
                    alias.span,
                ));
            }
            aliases.push(alias);
            Ok(Input {
                alias: alias.name.clone(),
                source,
            })
        }))?;
        Ok(Self(inputs))
    }

    pub(super) fn leftmost(&self) -> &Arc<Source> {
        &self.0[0].source
    }

    pub(super) fn is_join(&self) -> bool {
        self.0.len() > 1
    }

    /// The position of the input that `alias` names.
    pub(super) fn named(&self, alias: &Ident) -> Result<usize, SqlError> {
        self.0
            .iter()
            .position(|input| input.alias == alias.name)
            .ok_or_else(|| {
                let error = SqlError::mistake(
                    format!("this query has no source called {alias}"),
                    alias.span,
                );
                if let Some(input) = self.0.iter().find(|input| input.source.name == alias.name) {
                    return error
                        .with_label(format!("its alias here is {}", quote_name(&input.alias)));
                }
                if self.having(&alias.name).next().is_some() {
                    return error
                        .with_help(format!("a field of a struct is written {alias}->field"));
                }
                error.suggest(
                    &alias.name,
                    self.0.iter().map(|input| quote_name(&input.alias)),
                )
            })
    }

    /// The inputs that have a column of this name.
    pub(super) fn having(&self, name: &str) -> impl Iterator<Item = &Input> {
        self.0
            .iter()
            .filter(move |input| input.source.column(name).is_some())
    }

    /// The column that a resolved expression is, if it is no more than that.
    pub(super) fn place(&self, expr: &Expr) -> Option<Place> {
        let ExprKind::Column {
            source: Some(alias),
            name,
        } = &expr.kind
        else {
            return None;
        };
        let index = self.0.iter().position(|input| input.alias == alias.name)?;
        Some((index, self.0[index].source.column(&name.name)?))
    }

    /// The columns that a resolved expression reads.
    pub(super) fn places(&self, expr: &Expr) -> Vec<Place> {
        let inner = expr
            .operands()
            .into_iter()
            .flat_map(|inner| self.places(inner));
        self.place(expr).into_iter().chain(inner).collect()
    }

    /// A resolved reference to a column, as if it were written at `span`.
    pub(super) fn reference(&self, (index, column): Place, span: Span) -> Expr {
        let Input { alias, source } = &self.0[index];
        let ident = |name: &str| Ident {
            name: name.to_owned(),
            span,
        };
        let kind = ExprKind::Column {
            source: Some(ident(alias)),
            name: ident(source.name_of(column)),
        };
        Expr { kind, span }
    }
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
    fn qualify(&mut self, expr: &mut Expr) {
        let outer = self.parameters.len();
        match &mut expr.kind {
            ExprKind::Column { source, name } => match self.owner(source.as_ref(), name) {
                Ok(Some(place)) => expr.kind = self.inputs.reference(place, name.span).kind,
                Ok(None) => *source = None,
                Err(error) => self.errors.push(error),
            },
            ExprKind::Call { name, .. } => self.errors.extend(self.functions.find(name).err()),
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
                (index, &self.inputs.0[index..=index])
            }
            None if self.parameters.contains(name) => return Ok(None),
            None => (0, &self.inputs.0[..]),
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
                        format!("{}.{name}", quote_name(&self.inputs.0[*index].alias))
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
