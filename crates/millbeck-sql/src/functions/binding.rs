//! Choosing the overload for a call, and working out the types that it leaves open.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use millbeck_formats::SqlType;

use super::signature::{Count, Shape, Type};
use super::{Function, Overload};
use crate::SqlError;
use crate::expr::convert::Conversion;
use crate::expr::typing;
use crate::syntax::Span;

/// What is known of an argument when an overload is chosen.
pub(crate) enum Argument {
    Typed(SqlType),
    Null,
    Unit,
    /// With this many parameters. Its body is compiled once their types are known.
    Lambda(usize),
}

/// An overload that fits a call.
pub(crate) struct Binding<'a> {
    pub(crate) overload: &'a Overload,
    /// One for each argument.
    parameters: Vec<&'a Type>,
    generics: BTreeMap<char, SqlType>,
    decimal: Option<SqlType>,
    may_convert: bool,
}

impl Function {
    /// The overload for these arguments: one that needs no conversions if there is any.
    pub(crate) fn bind(&self, arguments: &[Argument], span: Span) -> Result<Binding<'_>, SqlError> {
        let candidates = |may_convert| -> Vec<_> {
            let overloads = self.overloads.iter();
            overloads
                .filter_map(|overload| Binding::new(overload, arguments, may_convert))
                .collect()
        };
        let mut found = candidates(false);
        if found.is_empty() {
            found = candidates(true);
        }
        let best = found.iter().map(Binding::preference).max();
        found.retain(|binding| Some(binding.preference()) == best);

        let given: Vec<_> = arguments.iter().map(Argument::to_string).collect();
        let (name, given) = (&self.name, given.join(", "));
        let (message, help) = match found.len() {
            1 => return Ok(found.remove(0)),
            0 => (
                format!("{name} does not accept ({given})"),
                self.advice(arguments),
            ),
            _ => (
                format!("{name}({given}) is ambiguous"),
                format!(
                    "CAST the arguments to choose {}",
                    list(found.iter().map(|binding| binding.overload))
                ),
            ),
        };
        Err(SqlError::mistake(message, span).with_help(help))
    }

    /// The overloads with as many parameters as were given, or else all of them.
    fn advice(&self, arguments: &[Argument]) -> String {
        let has_arity = |it: &&Overload| it.signature.spread(arguments.len()).is_some();
        match list(self.overloads.iter().filter(has_arity)) {
            none if none.is_empty() => format!("it takes {}", list(self.overloads.iter())),
            some => format!("it takes {some}; CAST an argument if need be"),
        }
    }
}

fn list<'a>(overloads: impl Iterator<Item = &'a Overload>) -> String {
    let signatures: Vec<_> = overloads
        .map(|overload| overload.signature.parameter_list(&[]))
        .collect();
    signatures.join(" or ")
}

impl<'a> Binding<'a> {
    fn new(overload: &'a Overload, arguments: &[Argument], may_convert: bool) -> Option<Self> {
        let mut binding = Self {
            overload,
            parameters: overload.signature.spread(arguments.len())?,
            generics: BTreeMap::new(),
            decimal: None,
            may_convert,
        };
        let fits = arguments.iter().enumerate().all(|(index, argument)| {
            match (&binding.parameters[index].shape, argument) {
                (Shape::Lambda(wanted, _), Argument::Lambda(arity)) => wanted.len() == *arity,
                (Shape::Unit, Argument::Unit) => true,
                (Shape::Lambda(..), _) | (_, Argument::Lambda(_) | Argument::Unit) => false,
                (_, Argument::Null) => true,
                (shape, Argument::Typed(sql_type)) => binding.accept(shape, sql_type),
            }
        });
        fits.then_some(binding)
    }

    /// Among overloads that fit a call, the greatest wins.
    fn preference(&self) -> impl Ord + use<> {
        let signature = &self.overload.signature;
        let declared = signature.parameters.iter();
        let repeated = declared.clone().position(|it| it.count == Count::Repeated);
        (
            repeated.is_none(),
            signature.count(Count::One),
            repeated,
            Reverse(declared.filter(|each| each.shape.is_generic()).count()),
        )
    }

    pub(crate) fn needs_constant(&self, index: usize) -> bool {
        self.parameters[index].is_constant
    }

    /// A decimal keeps its own scale, which `GREATEST` then shows.
    pub(crate) fn takes_as_it_is(&self, index: usize, found: Option<&SqlType>) -> bool {
        let shape = &self.parameters[index].shape;
        matches!(
            (shape, found),
            (Shape::Decimal, Some(SqlType::Decimal { .. }))
        )
    }

    /// What an argument is converted to, if the signature settles that.
    pub(crate) fn argument_type(&self, index: usize) -> Option<SqlType> {
        self.resolve(&self.parameters[index].shape)
    }

    /// The types of a lambda argument's parameters, if they are all settled.
    pub(crate) fn lambda_parameters(&self, index: usize) -> Option<Vec<SqlType>> {
        let Shape::Lambda(parameters, _) = &self.parameters[index].shape else {
            return None;
        };
        parameters.iter().map(|each| self.resolve(each)).collect()
    }

    /// Takes in the type of a lambda's body, or says what it should have been.
    pub(crate) fn lambda_result(&mut self, index: usize, found: &SqlType) -> Result<(), String> {
        let Shape::Lambda(_, result) = &self.parameters[index].shape else {
            return Ok(());
        };
        self.may_convert = false;
        if self.accept(result, found) {
            return Ok(());
        }
        let wanted = self.resolve(result);
        Err(wanted.map_or_else(|| result.to_string(), |wanted| wanted.to_string()))
    }

    /// The result's type, unless only bare `NULL`s would have settled it.
    pub(crate) fn result_type(&self, argument_types: &[Option<SqlType>]) -> Option<SqlType> {
        let signature = &self.overload.signature;
        let declared = self.resolve(&signature.result.shape)?;
        Some((signature.adjust_result)(declared, argument_types))
    }

    fn accept(&mut self, shape: &Shape, found: &SqlType) -> bool {
        match (shape, found) {
            (Shape::Exact(wanted), _) => {
                wanted == found || (self.may_convert && Conversion::Implicit.allows(found, wanted))
            }
            (Shape::Decimal, _) if self.may_convert || matches!(found, SqlType::Decimal { .. }) => {
                let Some((whole, scale)) = typing::digits(found) else {
                    return false;
                };
                let found = typing::decimal(whole, scale);
                self.decimal = typing::common(self.decimal.as_ref().unwrap_or(&found), &found);
                true
            }
            (Shape::Any, _) => true,
            (Shape::Generic(letter), _) => self.settle(*letter, found),
            (Shape::Scalar, _) => !typing::is_container(found) && self.settle('T', found),
            (Shape::Ordered, _) => typing::is_ordered(found) && self.settle('T', found),
            (Shape::Array(item), SqlType::Array(found)) => self.accept(item, found),
            (Shape::Map(key, value), SqlType::Map(found_key, found)) => {
                self.accept(key, found_key) && self.accept(value, found)
            }
            _ => false,
        }
    }

    fn settle(&mut self, letter: char, found: &SqlType) -> bool {
        self.generics.entry(letter).or_insert_with(|| found.clone()) == found
    }

    fn resolve(&self, shape: &Shape) -> Option<SqlType> {
        match shape {
            Shape::Exact(sql_type) => Some(sql_type.clone()),
            Shape::Decimal => self.decimal.clone(),
            Shape::Generic(letter) => self.generics.get(letter).cloned(),
            Shape::Scalar | Shape::Ordered => self.generics.get(&'T').cloned(),
            Shape::Array(item) => Some(SqlType::Array(self.resolve(item)?.into())),
            Shape::Map(key, value) => Some(SqlType::Map(
                self.resolve(key)?.into(),
                self.resolve(value)?.into(),
            )),
            Shape::Unit => Some(SqlType::BigInt),
            Shape::Any | Shape::Lambda(..) => None,
        }
    }
}

impl Shape {
    fn is_generic(&self) -> bool {
        match self {
            Self::Any | Self::Generic(_) | Self::Scalar | Self::Ordered => true,
            Self::Array(item) => item.is_generic(),
            Self::Map(key, value) => key.is_generic() || value.is_generic(),
            Self::Exact(_) | Self::Decimal | Self::Lambda(..) | Self::Unit => false,
        }
    }
}

impl fmt::Display for Argument {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Typed(sql_type) => sql_type.fmt(formatter),
            Self::Null => formatter.write_str("NULL"),
            Self::Unit => Shape::Unit.fmt(formatter),
            Self::Lambda(1) => formatter.write_str("a lambda of 1 parameter"),
            Self::Lambda(arity) => write!(formatter, "a lambda of {arity} parameters"),
        }
    }
}
