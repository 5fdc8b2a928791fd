//! What a function takes and gives, and matching that to a call.

use std::cmp::Reverse;
use std::fmt;

use millbeck_formats::SqlType;

use crate::expr::convert::Conversion;
use crate::expr::typing;

/// The type of a parameter or a result.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Type {
    /// This type.
    Exact(SqlType),
    /// Any decimal. All such arguments of one call widen to their common type.
    Decimal,
    /// Any type, but exactly the same one wherever it appears in a call.
    Any,
    /// Like [`Any`](Self::Any), for scalars other than `BOOLEAN`.
    Ordered,
    /// An array of these.
    Array(Box<Type>),
    /// A bare unit of time such as `HOURS`, which arrives as its milliseconds, a `BIGINT`.
    Unit,
}

impl Type {
    /// `BOOLEAN`.
    pub const BOOLEAN: Self = Self::Exact(SqlType::Boolean);
    /// `INTEGER`.
    pub const INT: Self = Self::Exact(SqlType::Int);
    /// `BIGINT`.
    pub const BIGINT: Self = Self::Exact(SqlType::BigInt);
    /// `DOUBLE`.
    pub const DOUBLE: Self = Self::Exact(SqlType::Double);
    /// `STRING`.
    pub const STRING: Self = Self::Exact(SqlType::String);
    /// `BYTES`.
    pub const BYTES: Self = Self::Exact(SqlType::Bytes);
    /// `DATE`.
    pub const DATE: Self = Self::Exact(SqlType::Date);
    /// `TIME`.
    pub const TIME: Self = Self::Exact(SqlType::Time);
    /// `TIMESTAMP`.
    pub const TIMESTAMP: Self = Self::Exact(SqlType::Timestamp);

    /// An array of this type.
    pub fn array(self) -> Self {
        Self::Array(Box::new(self))
    }

    fn is_generic(&self) -> bool {
        match self {
            Self::Array(item) => item.is_generic(),
            other => matches!(other, Self::Any | Self::Ordered),
        }
    }
}

/// What is known of an argument when a call is compiled.
pub(crate) enum Argument<'a> {
    Typed(&'a SqlType),
    Null,
    Unit,
}

impl<'a> Argument<'a> {
    pub(crate) fn of(sql_type: Option<&'a SqlType>) -> Self {
        sql_type.map_or(Self::Null, Self::Typed)
    }
}

#[derive(Clone)]
pub(crate) struct Signature {
    pub(super) parameters: Vec<Type>,
    /// How many of the parameters a call must give.
    pub(super) required: usize,
    /// Whether the last parameter can be repeated.
    pub(super) is_variadic: bool,
    pub(super) result: Type,
    pub(super) adjust_result: fn(SqlType) -> SqlType,
}

/// The types of one call.
#[derive(Debug)]
pub(crate) struct Binding {
    /// What each argument is converted to. A `NULL` may be left with no type.
    pub(crate) argument_types: Vec<Option<SqlType>>,
    pub(crate) result_type: SqlType,
}

impl Signature {
    pub(super) fn bind(&self, arguments: &[Argument<'_>], may_convert: bool) -> Option<Binding> {
        let repeated = self
            .parameters
            .last()
            .filter(|_| self.is_variadic)
            .into_iter()
            .cycle();
        let parameters: Vec<_> = self
            .parameters
            .iter()
            .chain(repeated)
            .take(arguments.len())
            .collect();
        if !(self.required..=parameters.len()).contains(&arguments.len()) {
            return None;
        }
        let mut variables = Variables {
            any: None,
            decimal: None,
            may_convert,
        };
        let fits = parameters
            .iter()
            .zip(arguments)
            .all(|(parameter, argument)| match argument {
                Argument::Typed(sql_type) => variables.accept(parameter, sql_type),
                Argument::Null => true,
                Argument::Unit => **parameter == Type::Unit,
            });
        Some(Binding {
            result_type: (self.adjust_result)(variables.resolve(&self.result).filter(|_| fits)?),
            argument_types: parameters
                .iter()
                .map(|parameter| variables.resolve(parameter))
                .collect(),
        })
    }

    /// Among signatures that fit a call, the greatest wins.
    pub(super) fn preference(&self) -> impl Ord + use<> {
        let generic_count = self
            .parameters
            .iter()
            .filter(|parameter| parameter.is_generic())
            .count();
        (
            !self.is_variadic,
            self.parameters.len(),
            Reverse(generic_count),
        )
    }

    pub(super) fn parameter_list(&self) -> String {
        let spell = |(index, parameter): (usize, &Type)| {
            let dots = if self.is_variadic && index + 1 == self.parameters.len() {
                "..."
            } else {
                ""
            };
            if index < self.required {
                format!("{parameter}{dots}")
            } else {
                format!("[{parameter}{dots}]")
            }
        };
        let parameters: Vec<_> = self.parameters.iter().enumerate().map(spell).collect();
        format!("({})", parameters.join(", "))
    }
}

/// What the open types of a signature have been found to be.
struct Variables {
    any: Option<SqlType>,
    decimal: Option<SqlType>,
    may_convert: bool,
}

impl Variables {
    fn accept(&mut self, parameter: &Type, found: &SqlType) -> bool {
        match (parameter, found) {
            (Type::Exact(wanted), _) => {
                wanted == found || (self.may_convert && Conversion::Implicit.allows(found, wanted))
            }
            (Type::Decimal, _) if self.may_convert || matches!(found, SqlType::Decimal { .. }) => {
                let Some((whole, scale)) = typing::digits(found) else {
                    return false;
                };
                let found = typing::decimal(whole, scale);
                self.decimal = typing::common(self.decimal.as_ref().unwrap_or(&found), &found);
                true
            }
            (Type::Ordered, _) if !typing::is_ordered(found) => false,
            (Type::Any | Type::Ordered, _) => {
                self.any.get_or_insert_with(|| found.clone()) == found
            }
            (Type::Array(item), SqlType::Array(found)) => self.accept(item, found),
            _ => false,
        }
    }

    fn resolve(&self, open: &Type) -> Option<SqlType> {
        match open {
            Type::Exact(sql_type) => Some(sql_type.clone()),
            Type::Decimal => self.decimal.clone(),
            Type::Any | Type::Ordered => self.any.clone(),
            Type::Array(item) => Some(SqlType::Array(self.resolve(item)?.into())),
            Type::Unit => Some(SqlType::BigInt),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact(sql_type) => sql_type.fmt(formatter),
            Self::Decimal => formatter.write_str("DECIMAL"),
            Self::Any => formatter.write_str("T"),
            Self::Ordered => formatter.write_str("ordered"),
            Self::Array(item) => write!(formatter, "ARRAY<{item}>"),
            Self::Unit => formatter.write_str("unit"),
        }
    }
}

impl fmt::Display for Argument<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Typed(sql_type) => sql_type.fmt(formatter),
            Self::Null => formatter.write_str("NULL"),
            Self::Unit => Type::Unit.fmt(formatter),
        }
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} -> {}", self.parameter_list(), self.result)
    }
}
