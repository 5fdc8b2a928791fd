//! Functions by name.

use std::collections::BTreeMap;
use std::sync::Arc;

use millbeck_formats::SqlType;

use super::declaration::Body;
use super::signature::{Argument, Binding};
use super::{Aggregate, Call, Function, Overload, builtin};
use crate::SqlError;
use crate::syntax::Span;
use crate::syntax::ast::{Expr, ExprKind, Ident};

/// The functions that SQL can call. Names ignore case.
#[derive(Clone)]
pub struct Registry {
    functions: BTreeMap<String, Function>,
}

/// A function was registered under a name that another has.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("there is already a function named {0}")]
pub struct NameTaken(String);

impl Registry {
    /// The built-in functions.
    pub fn builtin() -> Self {
        let named = builtin::all().map(|function| (function.name.clone(), function));
        Self {
            functions: named.collect(),
        }
    }

    /// Adds a function.
    pub fn register(&mut self, function: Function) -> Result<(), NameTaken> {
        if self.functions.contains_key(&function.name) {
            return Err(NameTaken(function.name));
        }
        self.functions.insert(function.name.clone(), function);
        Ok(())
    }

    /// Whether this is the name of an aggregate function.
    pub fn is_aggregate(&self, name: &str) -> bool {
        self.functions
            .get(&name.to_uppercase())
            .is_some_and(Function::is_aggregate)
    }

    /// The aggregate that `call` names, for arguments of these types. A bare `NULL` has no type,
    /// and `COUNT(*)` no arguments.
    pub fn aggregate(
        &self,
        call: &Expr,
        argument_types: &[Option<SqlType>],
    ) -> Result<Arc<dyn Aggregate>, SqlError> {
        let not_aggregate =
            || SqlError::mistake("expected a call of an aggregate function", call.span);
        let ExprKind::Call { name, .. } = &call.kind else {
            return Err(not_aggregate());
        };
        let arguments: Vec<_> = argument_types
            .iter()
            .map(|sql_type| Argument::of(sql_type.as_ref()))
            .collect();
        let (overload, binding) = self.find(name)?.resolve(&arguments, call.span)?;
        let Body::Aggregate(create) = &overload.body else {
            return Err(not_aggregate());
        };
        create(&Call::new(binding, Vec::new()))
            .map_err(|error| SqlError::mistake(error.to_string(), call.span))
    }

    /// A page of Markdown that lists every function.
    pub fn reference(&self) -> String {
        let mut page = include_str!("reference.md").to_owned();
        for (title, aggregates) in [("Scalar functions", false), ("Aggregate functions", true)] {
            page += &format!("\n## {title}\n\n| function | signatures | result |\n|---|---|---|\n");
            for function in self
                .functions
                .values()
                .filter(|function| function.is_aggregate() == aggregates)
            {
                let signatures: Vec<_> = function
                    .overloads
                    .iter()
                    .map(|overload| format!("`{}`", overload.signature))
                    .collect();
                page += &format!(
                    "| `{}` | {} | {} |\n",
                    function.name,
                    signatures.join("<br>"),
                    function.summary
                );
            }
        }
        page
    }

    pub(crate) fn find(&self, name: &Ident) -> Result<&Function, SqlError> {
        self.functions
            .get(&name.name.to_uppercase())
            .ok_or_else(|| {
                SqlError::mistake(format!("there is no function {name}"), name.span)
                    .suggest(&name.name, self.functions.keys())
            })
    }
}

impl Function {
    /// The overload for these arguments: one that needs no conversions if there is any.
    pub(crate) fn resolve(
        &self,
        arguments: &[Argument<'_>],
        span: Span,
    ) -> Result<(&Overload, Binding), SqlError> {
        let candidates = |may_convert| {
            self.overloads
                .iter()
                .filter_map(|overload| {
                    Some((overload, overload.signature.bind(arguments, may_convert)?))
                })
                .collect::<Vec<_>>()
        };
        let mut found = candidates(false);
        if found.is_empty() && !self.is_aggregate() {
            found = candidates(true);
        }
        let best = found
            .iter()
            .map(|(overload, _)| overload.signature.preference())
            .max();
        found.retain(|(overload, _)| Some(overload.signature.preference()) == best);

        let given: Vec<_> = arguments.iter().map(Argument::to_string).collect();
        let (name, given) = (&self.name, given.join(", "));
        match found.len() {
            1 => Ok(found.remove(0)),
            0 => Err(
                SqlError::mistake(format!("{name} does not accept ({given})"), span).with_help(
                    format!(
                        "it takes {}; CAST an argument if need be",
                        list(self.overloads.iter())
                    ),
                ),
            ),
            _ => Err(
                SqlError::mistake(format!("{name}({given}) is ambiguous"), span).with_help(
                    format!(
                        "CAST the arguments to choose {}",
                        list(found.iter().map(|(overload, _)| *overload))
                    ),
                ),
            ),
        }
    }
}

fn list<'a>(overloads: impl Iterator<Item = &'a Overload>) -> String {
    let signatures: Vec<_> = overloads
        .map(|overload| overload.signature.parameter_list())
        .collect();
    signatures.join(" or ")
}
