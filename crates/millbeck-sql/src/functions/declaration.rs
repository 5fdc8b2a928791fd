//! Declaring a function.

use std::fmt;

use super::Overload;

/// One overload of a [`Function`], as it is described.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Variant {
    /// Its parameters.
    pub parameters: Vec<VariantParameter>,
    /// Its result's type.
    pub result: String,
}

/// A parameter of a [`Variant`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct VariantParameter {
    /// It is empty if the declaration gives none.
    pub name: String,
    /// Its type.
    pub type_text: String,
    /// Whether it takes any number of arguments.
    pub is_repeated: bool,
}

/// A function: its name, its docs and its overloads.
#[derive(Clone)]
pub struct Function {
    pub(super) name: String,
    pub(super) category: String,
    pub(super) description: String,
    pub(super) parameter_names: Vec<String>,
    pub(super) examples: Vec<Example>,
    pub(super) overloads: Vec<Overload>,
}

/// How many rows a function takes and gives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FunctionKind {
    /// One value for a row.
    Scalar,
    /// One value for a group of rows.
    Aggregate,
    /// Any number of rows for a row.
    Table,
}

/// A use of a function, for its docs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Example {
    /// An expression. That of an aggregate ends with its rows, as in `SUM(x) for x in ARRAY[1, 2]`.
    pub sql: String,
    /// The result, as `CAST(... AS STRING)` shows it.
    pub result: String,
}

impl Function {
    /// Declares a function, whose overloads are all of one kind.
    pub fn new(
        name: &str,
        description: &str,
        overloads: impl IntoIterator<Item = Overload>,
    ) -> Self {
        Self {
            name: name.to_uppercase(),
            category: "Other".to_owned(),
            description: description.to_owned(),
            parameter_names: Vec::new(),
            examples: Vec::new(),
            overloads: overloads.into_iter().collect(),
        }
    }

    /// Names the parameters by position, for the docs: `"text, start, length"`.
    #[must_use]
    pub fn parameters(mut self, names: &str) -> Self {
        self.parameter_names = names.split(',').map(|name| name.trim().into()).collect();
        self
    }

    /// Adds an [`Example`] to the docs.
    #[must_use]
    pub fn example(mut self, sql: &str, result: &str) -> Self {
        self.examples.push(Example {
            sql: sql.to_owned(),
            result: result.to_owned(),
        });
        self
    }

    /// Puts the function under a heading of the docs, in place of "Other".
    #[must_use]
    pub(crate) fn in_category(mut self, category: &str) -> Self {
        category.clone_into(&mut self.category);
        self
    }

    /// The name, in upper case.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it is a scalar, aggregate or table function.
    #[doc(hidden)]
    pub fn kind(&self) -> FunctionKind {
        let first = self.overloads.first();
        first.map_or(FunctionKind::Scalar, |overload| overload.kind)
    }

    /// The heading that the docs put it under.
    #[doc(hidden)]
    pub fn category(&self) -> &str {
        &self.category
    }

    /// What it does.
    #[doc(hidden)]
    pub fn description(&self) -> &str {
        &self.description
    }

    /// Its examples.
    #[doc(hidden)]
    pub fn examples(&self) -> &[Example] {
        &self.examples
    }

    /// Each overload, in its parts.
    #[doc(hidden)]
    pub fn variants(&self) -> Vec<Variant> {
        let variant = |overload: &Overload| Variant {
            parameters: overload.signature.described(&self.parameter_names),
            result: overload.result_text().to_string(),
        };
        self.overloads.iter().map(variant).collect()
    }

    /// Each overload, as in `LPAD(text STRING, length INTEGER, padding STRING) -> STRING`.
    #[doc(hidden)]
    pub fn signatures(&self) -> Vec<String> {
        let spell = |overload: &Overload| {
            let parameters = overload.signature.parameter_list(&self.parameter_names);
            format!("{}{parameters} -> {}", self.name, overload.result_text())
        };
        self.overloads.iter().map(spell).collect()
    }
}

impl fmt::Display for FunctionKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Scalar => "SCALAR",
            Self::Aggregate => "AGGREGATE",
            Self::Table => "TABLE",
        })
    }
}
