//! A query in `FROM`, as the query around it sees it: a source like any other, with steps in the
//! place of a topic.
//!
//! It is planned twice: whole, to learn its columns and key, and again for the columns that are used.

use std::sync::Arc;

use millbeck_formats::{Field, SqlType};

use super::query::{Analysis, Steps};
use super::resolve::window_bound;
use super::select::{Item, StarBounds};
use super::steps::{KeyLayout, KeyOrigin, Node, PartitionBy, Step};
use super::ties::conjuncts;
use super::{Checked, Planner, union};
use crate::SqlError;
use crate::catalog::{Column, Lifetime, RecordPart, Source, TimeColumn};
use crate::expr::Compiled;
use crate::syntax::ast::{self, Expr, ExprKind, Ident, Query, SourceKind};

/// A subquery whose names are resolved.
pub(super) struct Subquery {
    /// One, or those of a `UNION ALL`.
    selects: Vec<Analysis>,
    /// The column that each select item is to the outer query.
    pub columns: Vec<Column>,
    /// Those of them that are a stream's time.
    pub times: Vec<Column>,
    /// A table's has columns even if they are not selected.
    pub key: KeyLayout,
    /// What it would have to select for that, if anything will do.
    pub key_text: Option<String>,
}

/// The rows that a `SELECT` or a union gives.
pub(super) struct Shape {
    pub kind: SourceKind,
    pub fields: Vec<Field>,
    pub key: KeyLayout,
    /// Where each key column is among `fields`, or nothing unless all are there.
    pub key_positions: Vec<usize>,
    /// The key's expressions, if each column has one.
    pub key_text: Option<String>,
}

impl Planner<'_> {
    /// The subquery called `name`, and a source that has its columns. `filter` is the outer `WHERE`.
    pub(super) fn subquery(
        &self,
        written: &ast::Subquery,
        name: &Ident,
        filter: Option<&Expr>,
    ) -> Checked<(Source, Subquery)> {
        let is_union = written.selects.len() > 1;
        let (mut selects, mut shapes, mut first) = (Vec::new(), Vec::new(), None);
        for query in &written.selects {
            check_clauses(query)?;
            let as_one_group = self.as_one_group(query);
            let query = as_one_group.as_ref().unwrap_or(query);
            let mut analysis = self.analyse(query, StarBounds::Listed)?;
            analysis.above = filter
                .filter(|_| !is_union)
                .map_or_else(Vec::new, |filter| seen_from_inside(filter, name));
            let steps = self.steps(&analysis, &analysis.items)?;
            first.get_or_insert_with(|| Arc::clone(steps.plan.leftmost()));
            shapes.push(Shape::of(steps, &analysis));
            selects.push(analysis);
        }
        let shape = match is_union {
            true => union::shape(&mut selects, &shapes)?,
            false => shapes.remove(0),
        };
        let (columns, values) = shape.columns(&selects[0]);
        let keys = shape.key_positions.iter();
        let keys = keys.map(|position| shape.fields[*position].clone());
        let first = first.expect("a subquery has a SELECT");
        let times = match shape.kind {
            SourceKind::Stream => time_columns(&selects, &columns),
            SourceKind::Table => Vec::new(),
        };
        let source = Source {
            name: name.name.clone(),
            kind: shape.kind,
            key: RecordPart::new(keys.collect(), shape.key.part.format, false),
            // Its rows are never written, so any format would do.
            value: RecordPart::new(values, millbeck_formats::Format::Json, true),
            headers: Vec::new(),
            window: shape.key.window,
            time_column: times.first().map(|&column| TimeColumn {
                column,
                pattern: None,
                format: None,
            }),
            is_global: false,
            lifetime: Lifetime::default(),
            ..Source::clone(&first)
        };
        let subquery = Subquery {
            selects,
            columns,
            times,
            key: shape.key,
            key_text: shape.key_text,
        };
        Ok((source, subquery))
    }

    /// The steps that give these columns of a subquery, which are in their natural order.
    pub(super) fn read_subquery(
        &self,
        subquery: &Subquery,
        source: &Source,
        columns: &[Column],
    ) -> Checked<Node> {
        let (selected, implied): (Vec<Column>, Vec<Column>) = columns
            .iter()
            .partition(|column| matches!(column, Column::Key(_) | Column::Value(_)));
        let positions: Vec<usize> = selected
            .iter()
            .filter_map(|wanted| subquery.columns.iter().position(|found| found == wanted))
            .collect();
        let mut nodes = Vec::new();
        for select in &subquery.selects {
            let node = self.read_items(select, &positions, &source.name)?;
            let loses_key = node.kind == SourceKind::Stream && source.key.columns.is_empty();
            nodes.push(if loses_key { keyless(node) } else { node });
        }
        let mut node = match nodes.len() {
            1 => nodes.remove(0),
            _ => union::node(nodes),
        };
        node.key = subquery.key.clone();
        for column in implied {
            let step = match column {
                Column::RowTime => Step::ReadTime,
                bound => Step::ReadBound(bound),
            };
            node = node.then(step, source.name_of(column).to_owned());
            node.width += 1;
        }
        Ok(node)
    }

    /// The steps that give the select items at these positions, and no others.
    fn read_items(&self, select: &Analysis, positions: &[usize], name: &str) -> Checked<Node> {
        // A call may decide which rows there are. And two uses of an aggregate must stay alike.
        let must_stay = |position: &usize| {
            select.query.group_by.is_some()
                || !matches!(select.items[*position].expr.kind, ExprKind::Column { .. })
        };
        let unused = (0..select.items.len()).filter(|position| !positions.contains(position));
        let computed = positions.iter().copied().chain(unused.filter(must_stay));
        let items: Vec<Item> = computed.map(|it| select.items[it].clone()).collect();
        let Steps { plan, fields, .. } = self.steps(select, &items)?;
        let (mut node, used) = (plan.root, &fields[..positions.len()]);
        if used.len() < fields.len() {
            let kept = used.iter().enumerate();
            let kept = kept.map(|(index, field)| Compiled::column(index, field.sql_type.clone()));
            let names: Vec<String> = items[..used.len()]
                .iter()
                .map(|item| item.name.to_string())
                .collect();
            node = node.then(Step::Project(kept.collect()), names.join(", "));
            node.width = used.len();
        }
        let text = if used.is_empty() {
            "no column"
        } else {
            &node.text
        };
        node.text = format!("{text} (as {})", crate::syntax::quote_name(name));
        Ok(node)
    }
}

impl Subquery {
    /// Refuses a pseudocolumn that the subquery's rows no longer have.
    pub(super) fn check_has(source: &Source, column: Column, name: &Ident) -> Result<(), SqlError> {
        match (column, source.kind) {
            (Column::RowPartition | Column::RowOffset, _)
            | (Column::RowTime, SourceKind::Table) => {
                let message = format!("the rows of this subquery have no {name}");
                Err(SqlError::mistake(message, name.span).with_help("select it in the subquery"))
            }
            _ => Ok(()),
        }
    }
}

impl Shape {
    fn of(Steps { plan, key, fields }: Steps, select: &Analysis) -> Self {
        let position = |equals: &Vec<Expr>| {
            let is_key =
                |item: &Item| equals.contains(&item.expr) && !key.padded.contains(&item.expr);
            select.items.iter().position(is_key)
        };
        let positions: Option<Vec<usize>> = key.columns.iter().map(position).collect();
        let (kind, key_positions) = (plan.kind, positions.unwrap_or_default());
        let exprs: Option<Vec<&Expr>> = key.columns.iter().map(|it| it.first()).collect();
        let key_text = exprs.map(|exprs| select.inputs.text(exprs));
        let mut key = plan.root.key;
        // A stream can do without its key. A table's rows could no longer be told apart.
        if kind == SourceKind::Stream && key_positions.is_empty() {
            key = KeyLayout::scattered(Vec::new());
        } else if key.origin == KeyOrigin::Computed {
            key.origin = match select.query.partition_by {
                Some(_) => KeyOrigin::Scattered,
                None => KeyOrigin::Settled,
            };
        }
        Self {
            kind,
            fields,
            key,
            key_positions,
            key_text,
        }
    }

    /// The column that each select item is, and the fields of those that are values.
    fn columns(&self, select: &Analysis) -> (Vec<Column>, Vec<Field>) {
        let mut values = Vec::new();
        let column = |(position, item): (usize, &Item)| {
            let read = select.inputs.place(&item.expr).map(|(_, column)| column);
            let bound = window_bound(&item.expr).or(read).filter(|column| {
                column.is_window_bound()
                    && self.key.window.is_some()
                    && Column::pseudo(&item.name.name) == Some(*column)
            });
            let key = self.key_positions.iter().position(|key| *key == position);
            key.map(Column::Key).or(bound).unwrap_or_else(|| {
                values.push(self.fields[position].clone());
                Column::Value(values.len() - 1)
            })
        };
        let columns = select.items.iter().enumerate().map(column).collect();
        (columns, values)
    }

    pub(super) fn type_at(&self, position: usize) -> &SqlType {
        &self.fields[position].sql_type
    }
}

/// The columns that are the rows' time in every part.
fn time_columns(selects: &[Analysis], columns: &[Column]) -> Vec<Column> {
    let is_time = |position: &usize| {
        let mut selects = selects.iter();
        selects.all(|select| select.inputs.is_time(&select.items[*position].expr))
    };
    let positions = (0..columns.len()).filter(is_time);
    positions.map(|position| columns[position]).collect()
}

fn keyless(node: Node) -> Node {
    if node.key.part.columns.is_empty() {
        return node;
    }
    let step = Step::PartitionBy(Arc::new(PartitionBy {
        keys: Vec::new(),
        from_key_alone: Vec::new(),
    }));
    Node {
        key: KeyLayout::scattered(Vec::new()),
        ..node.then(step, "NULL".to_owned())
    }
}

fn check_clauses(query: &Query) -> Result<(), SqlError> {
    query.limit.as_ref().map_or(Ok(()), |limit| {
        let message = "a subquery never ends, so it takes no LIMIT";
        Err(SqlError::mistake(message, limit.span))
    })
}

/// The conditions that `filter` puts together with `AND`, with the subquery's columns bare.
fn seen_from_inside(filter: &Expr, alias: &Ident) -> Vec<Expr> {
    fn unqualify(expr: &mut Expr, alias: &Ident) {
        if let ExprKind::Column { source, .. } = &mut expr.kind {
            source.take_if(|source| source == alias);
        }
        for inner in expr.operands_mut() {
            unqualify(inner, alias);
        }
    }
    let mut filter = filter.clone();
    unqualify(&mut filter, alias);
    conjuncts(&filter).into_iter().cloned().collect()
}
