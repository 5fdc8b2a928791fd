//! Matches a script's statements with those that the data directory has applied.
//!
//! A script is known by its path, or else by its first statement that has an effect. One that is
//! known by neither is new, and runs on top of what is there.

use millbeck_formats::files::{Fingerprint, Inferred};

use super::journal::{Entry, Journal, ScriptId, text_of};
use super::session::Session;
use super::{Place, Script};
use crate::SqlError;
use crate::plan::{Plan, Transfer};
use crate::syntax::ast::{
    CopyDirection, Create, CreateBody, Ident, Statement, StatementKind, Subject,
};

pub(super) const START_AFRESH: &str = "or start afresh in an empty data directory";

/// A statement, and what is to be done about it.
pub(super) struct Step<'a> {
    pub statement: &'a Statement,
    pub action: Action,
}

pub(super) enum Action {
    /// Run it. If it infers columns, the check may have found them.
    Run(Option<Inferred>),
    /// Pass over it.
    Applied(Entry),
    /// Go on with its load.
    Resume(Entry),
    /// It only reads, and a later statement has dropped what it read.
    Outlived(Ident),
}

impl<'a> Step<'a> {
    pub(super) fn all_new(statements: &'a [Statement]) -> Vec<Self> {
        statements
            .iter()
            .map(|statement| Self {
                statement,
                action: Action::Run(None),
            })
            .collect()
    }
}

/// How a script stands to the journal.
pub(super) struct Matched<'a> {
    /// A script that is not to be resumed has none.
    pub id: Option<ScriptId>,
    pub steps: Vec<Step<'a>>,
    /// The first statement that was applied, and is no longer at the script's end.
    pub removed: Option<String>,
}

pub(super) fn match_script<'a>(
    script: &Script,
    statements: &'a [Statement],
    journal: &Journal,
) -> Result<Matched<'a>, SqlError> {
    let path = script.identity();
    let opening = statements.iter().find(|statement| has_effect(statement));
    let find = |is_it: &dyn Fn(&Entry, &ScriptId) -> bool| {
        journal.entries().find_map(|entry| {
            entry
                .script
                .as_ref()
                .filter(|id| is_it(entry, id))
                .map(|id| id.first)
        })
    };
    let first = opening.and_then(|opening| {
        find(&|_, id| path.is_some() && id.path == path).or_else(|| {
            find(&|entry, id| id.first == entry.number && entry.text == text_of(opening))
        })
    });
    let first = first.unwrap_or_else(|| journal.next_number());
    let mut applied = journal
        .entries()
        .filter(|entry| entry.script.as_ref().is_some_and(|id| id.first == first));

    let mut steps = Step::all_new(statements);
    for step in steps.iter_mut().filter(|step| has_effect(step.statement)) {
        let Some(entry) = applied.next() else { break };
        let may_differ = entry.load.as_ref().is_some_and(|load| load.has_failed);
        if entry.text != text_of(step.statement) && !may_differ {
            return Err(changed(step.statement, entry));
        }
        let action = if entry.is_finished {
            Action::Applied
        } else {
            Action::Resume
        };
        step.action = action(entry.clone());
    }
    mark_outlived(&mut steps);
    let removed = applied.next().map(|entry| entry.text.clone());
    Ok(Matched {
        id: Some(ScriptId { first, path }),
        steps,
        removed,
    })
}

fn mark_outlived(steps: &mut [Step<'_>]) {
    let mut dropped_later = Vec::new();
    for Step { statement, action } in steps.iter_mut().rev() {
        match (&statement.kind, &action) {
            (StatementKind::Drop(drop), Action::Applied(_)) => dropped_later.push(&drop.name),
            (_, Action::Run(_)) => {
                if let Some(name) = sources_named(statement).into_iter().find(|name| {
                    dropped_later
                        .iter()
                        .any(|dropped| dropped.name == name.name)
                }) {
                    *action = Action::Outlived(name.clone());
                }
            }
            _ => {}
        }
    }
}

/// Whether it belongs in the journal.
fn has_effect(statement: &Statement) -> bool {
    match &statement.kind {
        StatementKind::Select(_)
        | StatementKind::SelectConstants(_)
        | StatementKind::Set { .. }
        | StatementKind::Define
        | StatementKind::Inspect(_)
        | StatementKind::Print(_)
        | StatementKind::Await(_) => false,
        StatementKind::Copy(copy) => copy.direction == CopyDirection::From,
        _ => true,
    }
}

/// The existing streams and tables that a statement needs.
pub(super) fn sources_named(statement: &Statement) -> Vec<&Ident> {
    match &statement.kind {
        StatementKind::Create(Create {
            body: CreateBody::Query(query),
            ..
        })
        | StatementKind::Select(query) => query.source_names().collect(),
        StatementKind::InsertSelect(insert) => insert
            .query
            .source_names()
            .chain([&insert.target])
            .collect(),
        StatementKind::InsertValues(insert) => vec![&insert.target],
        StatementKind::Drop(drop) => vec![&drop.name],
        StatementKind::Copy(copy) => vec![&copy.source],
        StatementKind::Alter(alter) => vec![&alter.name],
        StatementKind::Inspect(inspection) => match &inspection.subject {
            Subject::Source(name) => vec![name],
            Subject::Statement(statement) => sources_named(statement),
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}

pub(super) fn changed(statement: &Statement, entry: &Entry) -> SqlError {
    let (then, now) = difference(&entry.text, &statement.normalised);
    SqlError::mistake("this statement has changed since it was applied to the data directory", statement.span)
        .with_help(format!("applied: {then}\n    now: {now}\nput it back and add new statements at the end, {START_AFRESH}"))
}

/// Two texts, without most of the words that they share at either end.
fn difference(first: &str, second: &str) -> (String, String) {
    const CONTEXT_WORDS: usize = 8;
    let [first, second] = [first, second].map(|text| text.split(' ').collect::<Vec<_>>());
    let head = first
        .iter()
        .zip(&second)
        .take_while(|(a, b)| a == b)
        .count();
    let tails = first[head..].iter().rev().zip(second[head..].iter().rev());
    let tail = tails
        .take_while(|(a, b)| a == b)
        .count()
        .saturating_sub(CONTEXT_WORDS);
    let head = head.saturating_sub(CONTEXT_WORDS);
    let excerpt = |words: &[&str]| {
        let dots = |count, dots| if count > 0 { dots } else { "" };
        format!(
            "{}{}{}",
            dots(head, "... "),
            words[head..words.len() - tail].join(" "),
            dots(tail, " ...")
        )
    };
    (excerpt(&first), excerpt(&second))
}

/// Plans a load that `entry` began. The statement may have other options, but not another target.
pub(super) fn plan_load(
    session: &Session,
    statement: &Statement,
    entry: &Entry,
) -> Result<Transfer, Vec<SqlError>> {
    let target = entry.load.as_ref().map_or("", |load| &load.target);
    let Some(existing) = session.catalog.source(target) else {
        let message = format!("{target} was dropped while this statement's load was unfinished");
        return Err(SqlError::mistake(message, statement.span).into());
    };
    let mut session = session.clone();
    if entry.columns.is_some() {
        session.catalog.forget(target);
    }
    match session.plan_again(statement, entry)?.0 {
        Plan::Load(transfer) if transfer.source.name == target => Ok(transfer),
        // A source holds a compiled date pattern, which can be shown but not compared.
        Plan::DeclareAndLoad(transfer)
            if format!("{:?}", transfer.source) == format!("{existing:?}") =>
        {
            Ok(transfer)
        }
        _ => Err(changed(statement, entry).into()),
    }
}

/// A pipe has none.
pub(super) fn fingerprint(place: &Place) -> std::io::Result<Option<String>> {
    match place {
        Place::Path(path) if !place.is_pipe() => Ok(Some(Fingerprint::of(path)?.to_string())),
        _ => Ok(None),
    }
}
