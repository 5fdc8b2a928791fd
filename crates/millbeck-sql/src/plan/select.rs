//! Expands `*` and `->*`, and names each result column.

use millbeck_formats::SqlType;

use super::Checked;
use super::layout::{Layout, RowType};
use super::resolve::Inputs;
use crate::SqlError;
use crate::catalog::Column;
use crate::functions::Registry;
use crate::syntax::Span;
use crate::syntax::ast::{Expr, ExprKind, Ident, Literal, Query, SelectItem};

/// One column of a query's result.
#[derive(Debug, Clone)]
pub(super) struct Item {
    pub expr: Expr,
    pub name: Ident,
}

/// Whether `*` lists a windowed source's bounds. A sink keeps them in its key instead.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum StarBounds {
    Listed,
    Hidden,
}

pub(super) fn items(
    inputs: &Inputs,
    query: &Query,
    bounds: StarBounds,
    functions: &Registry,
) -> Checked<Vec<Item>> {
    let mut list = List {
        inputs,
        items: Vec::new(),
        next_number: 0,
        field_names: Vec::new(),
    };
    for item in &query.select.value {
        match item {
            SelectItem::Expr {
                expr,
                alias: Some(alias),
            } => list.items.push(Item {
                expr: expr.clone(),
                name: alias.clone(),
            }),
            SelectItem::Expr { expr, alias: None } => list.add_unnamed(expr.clone()),
            SelectItem::AllColumns { source, span } => {
                let only = source
                    .as_ref()
                    .map(|alias| inputs.named(alias))
                    .transpose()?;
                list.add_star(query, only, bounds, *span);
            }
            SelectItem::AllFields(expr) => list.add_fields(expr, functions)?,
        }
    }
    let items = list.items;
    let repeats = items.iter().enumerate().filter(|(index, item)| {
        items[..*index]
            .iter()
            .any(|earlier| earlier.name == item.name)
    });
    let errors: Vec<SqlError> = repeats
        .map(|(_, Item { name, .. })| {
            SqlError::mistake(
                format!("the result has two columns named {name}"),
                name.span,
            )
            .with_help("give one another name with AS")
        })
        .collect();
    if errors.is_empty() {
        Ok(items)
    } else {
        Err(errors)
    }
}

struct List<'a> {
    inputs: &'a Inputs,
    items: Vec<Item>,
    next_number: usize,
    /// The names given to struct fields so far.
    field_names: Vec<String>,
}

impl List<'_> {
    fn add(&mut self, expr: Expr, name: String) {
        let name = Ident {
            name,
            span: expr.span,
        };
        self.items.push(Item { expr, name });
    }

    fn is_taken(&self, name: &str) -> bool {
        self.inputs.having(name).next().is_some()
            || self.field_names.iter().any(|taken| taken == name)
    }

    fn add_unnamed(&mut self, expr: Expr) {
        let name = match &expr.kind {
            ExprKind::Column {
                source: Some(alias),
                name,
            } if self.inputs.having(&name.name).count() > 1 => {
                format!("{}_{}", alias.name, name.name)
            }
            ExprKind::Column { name, .. } => name.name.clone(),
            ExprKind::Field { name: field, .. } => {
                let (mut name, mut suffix) = (field.name.clone(), 0);
                while self.is_taken(&name) {
                    suffix += 1;
                    name = format!("{}_{suffix}", field.name);
                }
                self.field_names.push(name.clone());
                name
            }
            _ => loop {
                let name = format!("KSQL_COL_{}", self.next_number);
                self.next_number += 1;
                if !self.is_taken(&name) {
                    break name;
                }
            },
        };
        self.add(expr, name);
    }

    fn add_star(&mut self, query: &Query, only: Option<usize>, bounds: StarBounds, span: Span) {
        let inputs = self.inputs;
        let new_keys = query
            .partition_by
            .as_ref()
            .map(|keys| keys.value.as_slice());
        let mut listed: Vec<Expr> = Vec::new();
        for key in new_keys.unwrap_or_default() {
            let is_listed = match inputs.place(key) {
                Some((index, _)) => only.is_none_or(|only| only == index),
                None => key.kind != ExprKind::Literal(Literal::Null) && !is_selected(query, key),
            };
            listed.extend(is_listed.then(|| key.clone()));
        }
        for (index, input) in inputs
            .0
            .iter()
            .enumerate()
            .filter(|(index, _)| only.is_none_or(|only| only == *index))
        {
            let source = &input.source;
            let mut columns: Vec<Column> = source.key_columns().collect();
            if source.window.is_some() && bounds == StarBounds::Listed {
                columns.extend([Column::WindowStart, Column::WindowEnd]);
            }
            // Once there is a new key, the old one's columns come last.
            let values_at = if new_keys.is_some() && !inputs.is_join() {
                0
            } else {
                columns.len()
            };
            columns.splice(values_at..values_at, source.value_columns());
            let references = columns
                .into_iter()
                .map(|column| inputs.reference((index, column), span));
            listed
                .extend(references.filter(|column| !new_keys.unwrap_or_default().contains(column)));
        }
        for expr in listed {
            match &expr.kind {
                ExprKind::Column {
                    source: Some(alias),
                    name,
                } if inputs.is_join() => {
                    let name = format!("{}_{}", alias.name, name.name);
                    self.add(expr, name);
                }
                _ => self.add_unnamed(expr),
            }
        }
    }

    fn add_fields(&mut self, base: &Expr, functions: &Registry) -> Result<(), SqlError> {
        let (_, sql_type) = Layout::new(self.inputs, functions, [base]).typed(base)?;
        let SqlType::Struct(fields) = sql_type else {
            return Err(SqlError::mistake(
                format!("->* needs a STRUCT, but this is {sql_type}"),
                base.span,
            ));
        };
        for field in fields.iter() {
            let name = Ident {
                name: field.name.clone(),
                span: base.span,
            };
            let kind = ExprKind::Field {
                base: base.clone().into(),
                name,
            };
            self.add(
                Expr {
                    kind,
                    span: base.span,
                },
                field.name.clone(),
            );
        }
        Ok(())
    }
}

fn is_selected(query: &Query, wanted: &Expr) -> bool {
    query
        .select
        .value
        .iter()
        .any(|item| matches!(item, SelectItem::Expr { expr, .. } if expr == wanted))
}
