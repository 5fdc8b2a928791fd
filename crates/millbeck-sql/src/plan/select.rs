//! Expands `*` and `->*`, and names each result column.

use millbeck_formats::SqlType;

use super::Checked;
use super::inputs::{Input, Inputs};
use super::layout::{AnyCall, Layout, RowType};
use super::resolve::unused_name;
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
                let name = unused_name(&field.name, |name| self.is_taken(name));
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
        let is_rekeyed = new_keys.is_some();
        let synthetic = inputs.synthetic_reference(span).filter(|_| only.is_none());
        let mut columns: Vec<Expr> = (0..inputs.list.len())
            .filter(|index| only.is_none_or(|only| only == *index))
            .flat_map(|index| {
                let columns =
                    star_columns(&inputs.list[index], bounds, is_rekeyed, inputs.is_join());
                columns
                    .into_iter()
                    .map(move |column| inputs.reference((index, column), span))
            })
            .collect();
        let synthetic_at = if is_rekeyed { columns.len() } else { 0 };
        columns.splice(synthetic_at..synthetic_at, synthetic);
        columns.retain(|column| !new_keys.unwrap_or_default().contains(column));
        listed.extend(columns);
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
        let (_, sql_type) = AnyCall(&Layout::new(self.inputs, functions, [base])).typed(base)?;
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

/// The columns that `*` lists for a source. Once there is a new key, the old one's come last.
fn star_columns(
    Input {
        source, subquery, ..
    }: &Input,
    bounds: StarBounds,
    is_rekeyed: bool,
    is_join: bool,
) -> Vec<Column> {
    if let Some(subquery) = subquery {
        let mut columns = subquery.columns.clone();
        columns.retain(|it| !it.is_window_bound() || bounds == StarBounds::Listed || is_join);
        return columns;
    }
    let mut keys: Vec<Column> = source.key_columns().collect();
    // In a join the bounds get the source's prefix, and so are columns like any other.
    if source.window.is_some() && (bounds == StarBounds::Listed || is_join) {
        keys.extend([Column::WindowStart, Column::WindowEnd]);
    }
    let mut values: Vec<Column> = source.value_columns().collect();
    if !is_rekeyed {
        return [keys, values].concat();
    }
    // So are the other pseudocolumns, which ksqlDB lists just here.
    if is_join {
        values.extend([Column::RowTime, Column::RowPartition, Column::RowOffset]);
    }
    [values, keys].concat()
}

/// Select items as SQL.
pub(super) fn text(items: &[Item], inputs: &Inputs) -> String {
    let text = |Item { expr, name }: &Item| match (inputs.text([expr]), &expr.kind) {
        (text, ExprKind::Column { name: own, .. }) if own == name => text,
        (text, _) => format!("{text} AS {name}"),
    };
    items.iter().map(text).collect::<Vec<_>>().join(", ")
}

fn is_selected(query: &Query, wanted: &Expr) -> bool {
    query
        .select
        .value
        .iter()
        .any(|item| matches!(item, SelectItem::Expr { expr, .. } if expr == wanted))
}
