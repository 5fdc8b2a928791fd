//! Refuses the joins that cannot be made.

use super::inputs::Inputs;
use super::steps::{Join as JoinStep, JoinMethod, Node, Step};
use super::ties::{Meeting, Tie};
use crate::SqlError;
use crate::catalog::{Catalog, Column, KeyWindow, Source};
use crate::syntax::ast::{AsOf, Clause, Ident, Join, JoinKind, Query, SourceKind};
use crate::syntax::quote_name;

/// Refuses the pairs that cannot be joined. Their columns would have other rules, so this comes first.
pub(super) fn check_kinds(joins: &[Join], inputs: &Inputs) -> Result<(), SqlError> {
    for (index, join) in (1..).zip(joins) {
        let (added, span) = (&inputs.list[index].source, join.kind.span);
        match (inputs.leftmost().kind, added.kind, join.kind.value) {
            (SourceKind::Table, SourceKind::Stream, _) => {
                return Err(
                    SqlError::mistake("a table cannot be joined to a stream", span)
                        .with_help("put the stream first"),
                );
            }
            (SourceKind::Stream, SourceKind::Table, JoinKind::Right | JoinKind::Full) => {
                let message = "a stream is joined to a table only with JOIN or LEFT JOIN";
                return Err(SqlError::mistake(message, span)
                    .with_label("only the stream's rows give results"));
            }
            _ => {}
        }
    }
    Ok(())
}

/// A query reads each topic once, so it cannot read one in two ways.
pub(super) fn check_topics(query: &Query, catalog: &Catalog) -> Result<(), SqlError> {
    let mut earlier: Vec<&Source> = Vec::new();
    for name in query.source_names() {
        let added = catalog.require(name)?;
        let is_twin = |source: &&&Source| source.topic == added.topic && source.name != added.name;
        if let Some(twin) = earlier.iter().find(is_twin) {
            let twin = quote_name(&twin.name);
            let message = format!("{name} has the topic of {twin}, which this query already reads");
            return Err(read_a_copy(message, name, added));
        }
        earlier.push(added);
    }
    Ok(())
}

/// Nor can it read a table both whole and by partition.
pub(super) fn check_global(query: &Query, root: &Node) -> Result<(), SqlError> {
    let nodes = root.nodes();
    let whole = nodes.iter().filter_map(|node| match &node.step {
        Step::Join(JoinStep {
            method: JoinMethod::Global(_),
            ..
        }) => Some(&node.inputs[1].leftmost().source),
        _ => None,
    });
    for table in whole.clone() {
        let uses: Vec<&Ident> = query
            .source_names()
            .filter(|name| name.name == table.name)
            .collect();
        if uses.len() > whole.clone().filter(|it| it.name == table.name).count() {
            let name = uses[uses.len() - 1];
            let message = format!(
                "this query joins a stream to the global table {name}, and cannot also read it in another way"
            );
            return Err(read_a_copy(message, name, table));
        }
    }
    Ok(())
}

fn read_a_copy(message: String, name: &Ident, source: &Source) -> SqlError {
    let kind = source.kind.keyword();
    SqlError::mistake(message, name.span).with_help(format!(
        "read a copy, made with CREATE {kind} ... AS SELECT * FROM {name}"
    ))
}

pub(super) fn check_within(join: &Join, joins_streams: bool) -> Result<(), SqlError> {
    match &join.within {
        None if joins_streams && join.as_of.is_none() => Err(SqlError::mistake("a join of two streams needs WITHIN", join.kind.span)
            .with_help("say before ON how far apart two rows may be, as in WITHIN 1 HOUR GRACE PERIOD 5 MINUTES")),
        Some(within) if !joins_streams => Err(SqlError::mistake(
            "WITHIN is for a join of two streams, and this is a table",
            within.span,
        )
        .with_help("leave it out")),
        _ => Ok(()),
    }
}

pub(super) fn check_windows(left: &Source, right: &Source, join: &Join) -> Result<(), SqlError> {
    let shape = |source: &Source| match source.window {
        None => "no windows",
        Some(KeyWindow::Time { .. }) => "windows of a fixed size",
        Some(KeyWindow::Session) => "sessions",
        Some(KeyWindow::Calendar) => "calendar windows",
    };
    // A windowed table keeps its keys, and finds the other's rows by a foreign key.
    if shape(left) == shape(right) || left.kind == SourceKind::Table && right.window.is_none() {
        return Ok(());
    }
    let name = &join.right.name;
    let message = format!(
        "{} has {} and {name} has {}, so their keys can never match",
        quote_name(&left.name),
        shape(left),
        shape(right),
    );
    Err(SqlError::mistake(message, name.span)
        .with_help("a window is a part of the key; join sources that have the same kind"))
}

/// Checks the join that adds the input at `index`, once it is known how its sides meet.
pub(super) fn check_tie(
    tie: &Tie,
    join: &Join,
    index: usize,
    inputs: &Inputs,
) -> Result<(), SqlError> {
    let (first, added) = (inputs.leftmost(), &inputs.list[index].source);
    if let Some(as_of) = &join.as_of {
        check_as_of(as_of, index, inputs)?;
    }
    if tie.meeting == Meeting::ByForeignKey {
        let sides = inputs.text(tie.lefts());
        let not_key =
            format!("{sides} is not the key of the left side, so this joins by a foreign key");
        let refuse = |message, span| Err(SqlError::mistake(message, span).with_label(not_key));
        if matches!(tie.kind.value, JoinKind::Right | JoinKind::Full) {
            let message = "tables are joined by a foreign key only with JOIN or LEFT JOIN";
            return refuse(message, tie.kind.span);
        } else if added.window.is_some() {
            let message = "windowed tables are joined to each other only by their keys";
            return refuse(message, tie.pairs[0].left.span);
        }
    }
    let is_full_of_tables = first.kind == SourceKind::Table && tie.kind.value == JoinKind::Full;
    match tie.rest.first().filter(|_| is_full_of_tables) {
        Some(further) => Err(SqlError::mistake(
            "a FULL JOIN of tables compares their keys and nothing else",
            further.span,
        )
        .with_label("where this failed, there would be two rows with one key")
        .with_help("filter a side in a subquery")),
        None => Ok(()),
    }
}

fn check_as_of(as_of: &Clause<AsOf>, index: usize, inputs: &Inputs) -> Result<(), SqlError> {
    let (stream, table) = (&inputs.list[0], &inputs.list[index]);
    let refuse = |message: &str| Err(SqlError::mistake(message, as_of.span));
    if stream.source.kind != SourceKind::Stream || table.source.kind != SourceKind::Table {
        return refuse("FOR SYSTEM_TIME AS OF is for a table that a stream is joined to");
    } else if table.subquery.is_some() || table.source.window.is_some() {
        return refuse("a subquery or a windowed table keeps no earlier versions of its rows");
    } else if table.source.lifetime.ttl_ms.is_some() {
        return refuse("a table with a TTL keeps no earlier versions of its rows");
    }
    let time = &as_of.value.time;
    if !inputs.is_first_time(time) {
        let message = "a table is read as of the time of the stream's row";
        let is_rowtime =
            |column| stream.source.name_of(column) == stream.source.name_of(Column::RowTime);
        let label = match inputs.place(time) {
            Some((0, column)) if is_rowtime(column) => {
                "the subquery gives this name to something else".to_owned()
            }
            _ => format!("did you mean {}.ROWTIME?", quote_name(&stream.alias)),
        };
        return Err(SqlError::mistake(message, time.span).with_label(label));
    }
    let mut earlier = inputs.list[1..index].iter();
    if earlier.any(|input| input.source.kind == SourceKind::Stream) {
        let message = "after a join of two streams, a row has the later of their times";
        return Err(SqlError::mistake(message, time.span)
            .with_help("join the table first, or put the streams' join in a subquery"));
    }
    match (as_of.value.retention_ms, as_of.value.grace_ms) {
        (Some(retention_ms), Some(grace_ms)) if retention_ms < grace_ms => {
            refuse("RETENTION cannot be less than the GRACE PERIOD")
        }
        _ => Ok(()),
    }
}
