//! The sources that a query reads, and references to their columns.

use std::sync::Arc;

use millbeck_formats::Field;

use super::steps::KeyLayout;
use super::subquery::Subquery;
use super::ties::Tie;
use super::{Checked, Planner};
use crate::SqlError;
use crate::catalog::{Column, Source};
use crate::syntax::ast::{Expr, ExprKind, Ident, Query, Relation, SourceKind};
use crate::syntax::{Span, quote_name};

/// The sources that a query reads.
pub(super) struct Inputs {
    /// From the left.
    pub list: Vec<Input>,
    /// How each but the first is joined to those before it.
    pub ties: Vec<Tie>,
    /// The column that stands for the key of the joins, if no input's column can.
    pub synthetic_key: Option<Field>,
}

pub(super) struct Input {
    pub alias: String,
    /// That of a subquery is made up, and says only what its rows are like.
    pub source: Arc<Source>,
    pub subquery: Option<Subquery>,
}

impl Input {
    fn new(relation: &Relation, outer: &Query, planner: &Planner<'_>) -> Checked<Self> {
        let alias = relation.alias.as_ref().unwrap_or(&relation.name);
        let (source, subquery) = match &relation.subquery {
            Some(written) => {
                let (source, subquery) = planner.subquery(written, alias, outer.filter.as_ref())?;
                (Arc::new(source), Some(subquery))
            }
            None => (Arc::clone(planner.catalog.require(&relation.name)?), None),
        };
        Ok(Self {
            alias: alias.name.clone(),
            source,
            subquery,
        })
    }

    /// How its records' keys are written.
    pub(super) fn key(&self) -> KeyLayout {
        match &self.subquery {
            Some(subquery) => subquery.key.clone(),
            None => KeyLayout::of(&self.source),
        }
    }
}

/// A column of one of a query's inputs.
pub(super) type Place = (usize, Column);

impl Inputs {
    pub(super) fn new(query: &Query, planner: &Planner<'_>) -> Checked<Self> {
        let (mut list, mut errors) = (Vec::<Input>::new(), Vec::new());
        for relation in query.relations() {
            let alias = relation.alias.as_ref().unwrap_or(&relation.name);
            match Input::new(relation, query, planner) {
                Ok(_) if list.iter().any(|input| input.alias == alias.name) => {
                    let message = format!("this query has two sources called {alias}");
                    let error = SqlError::mistake(message, alias.span);
                    errors.push(error.with_help("give each its own alias"));
                }
                Ok(input) => list.push(input),
                Err(found) => errors.extend(found),
            }
        }
        if !errors.is_empty() {
            return Err(errors);
        }
        Ok(Self {
            list,
            ties: Vec::new(),
            synthetic_key: None,
        })
    }

    /// For each column of the first input's key, the expressions that equal it. There are none if a
    /// subquery does not select it.
    pub(super) fn first_key(&self, span: Span) -> Vec<Vec<Expr>> {
        let mut columns = vec![Vec::new(); self.list[0].key().part.columns.len()];
        for (equals, column) in columns.iter_mut().zip(self.leftmost().key_columns()) {
            equals.push(self.reference((0, column), span));
        }
        columns
    }

    pub(super) fn leftmost(&self) -> &Arc<Source> {
        &self.list[0].source
    }

    pub(super) fn is_join(&self) -> bool {
        self.list.len() > 1
    }

    /// Whether an expression is the time that the rows have once they are joined.
    pub(super) fn is_time(&self, expr: &Expr) -> bool {
        // A pair from two streams has the later of their times.
        let mut joined = self.list[1..].iter();
        joined.all(|input| input.source.kind == SourceKind::Table) && self.is_first_time(expr)
    }

    /// Whether an expression is the time of the first input's rows.
    pub(super) fn is_first_time(&self, expr: &Expr) -> bool {
        let Some((0, column)) = self.place(expr) else {
            return false;
        };
        column == Column::RowTime
            || match &self.list[0].subquery {
                Some(subquery) => subquery.times.contains(&column),
                None => {
                    (self.leftmost().time_column.as_ref()).is_some_and(|it| it.column == column)
                }
            }
    }

    /// The position of the input that `alias` names.
    pub(super) fn named(&self, alias: &Ident) -> Result<usize, SqlError> {
        self.list
            .iter()
            .position(|input| input.alias == alias.name)
            .ok_or_else(|| {
                let error = SqlError::mistake(
                    format!("this query has no source called {alias}"),
                    alias.span,
                );
                if let Some(input) = self
                    .list
                    .iter()
                    .find(|input| input.source.name == alias.name)
                {
                    return error
                        .with_label(format!("its alias here is {}", quote_name(&input.alias)));
                }
                if self.having(&alias.name).next().is_some() {
                    return error
                        .with_help(format!("a field of a struct is written {alias}->field"));
                }
                error.suggest(
                    &alias.name,
                    self.list.iter().map(|input| quote_name(&input.alias)),
                )
            })
    }

    /// The inputs that have a column of this name.
    pub(super) fn having(&self, name: &str) -> impl Iterator<Item = &Input> {
        self.list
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
        let index = self
            .list
            .iter()
            .position(|input| input.alias == alias.name)?;
        Some((index, self.list[index].source.column(&name.name)?))
    }

    /// The columns that a resolved expression reads.
    pub(super) fn places(&self, expr: &Expr) -> Vec<Place> {
        let inner = expr
            .operands()
            .into_iter()
            .flat_map(|inner| self.places(inner));
        self.place(expr).into_iter().chain(inner).collect()
    }

    /// The synthetic key's column, if a resolved expression is no more than that.
    pub(super) fn as_synthetic_key(&self, expr: &Expr) -> Option<&Field> {
        let is_named = |key: &&Field| matches!(&expr.kind, ExprKind::Column { source: None, name } if name.name == key.name);
        self.synthetic_key.as_ref().filter(is_named)
    }

    /// A resolved reference to the synthetic key, as if it were written at `span`.
    pub(super) fn synthetic_reference(&self, span: Span) -> Option<Expr> {
        let name = self.synthetic_key.as_ref()?.name.clone();
        let (source, name) = (None, Ident { name, span });
        let kind = ExprKind::Column { source, name };
        Some(Expr { kind, span })
    }

    /// Resolved expressions as SQL. Columns show their source only in a join.
    pub(super) fn text<'a>(&self, exprs: impl IntoIterator<Item = &'a Expr>) -> String {
        fn unqualify(expr: &mut Expr) {
            if let ExprKind::Column { source, .. } = &mut expr.kind {
                *source = None;
            }
            expr.operands_mut().into_iter().for_each(unqualify);
        }
        let text = |expr: &Expr| {
            let mut expr = expr.clone();
            if !self.is_join() {
                unqualify(&mut expr);
            }
            expr.to_string()
        };
        exprs.into_iter().map(text).collect::<Vec<_>>().join(", ")
    }

    /// A resolved reference to a column, as if it were written at `span`.
    pub(super) fn reference(&self, (index, column): Place, span: Span) -> Expr {
        let Input { alias, source, .. } = &self.list[index];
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
