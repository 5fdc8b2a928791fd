//! What a function takes and gives.

use std::fmt;

use millbeck_formats::SqlType;

/// The type of a parameter or a result. For a parameter it also says how often it may be given.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Type {
    pub(super) shape: Shape,
    pub(super) count: Count,
    pub(super) is_constant: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Shape {
    Exact(SqlType),
    Decimal,
    Any,
    Generic(char),
    Scalar,
    Ordered,
    Array(Box<Shape>),
    Map(Box<Shape>, Box<Shape>),
    Lambda(Vec<Shape>, Box<Shape>),
    Unit,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Count {
    One,
    Optional,
    Repeated,
}

impl Type {
    /// `BOOLEAN`.
    pub const BOOLEAN: Self = Self::exact(SqlType::Boolean);
    /// `INTEGER`.
    pub const INT: Self = Self::exact(SqlType::Int);
    /// `BIGINT`.
    pub const BIGINT: Self = Self::exact(SqlType::BigInt);
    /// `DOUBLE`.
    pub const DOUBLE: Self = Self::exact(SqlType::Double);
    /// Any decimal. Each argument keeps its scale, and a result has their common type.
    pub const DECIMAL: Self = Self::new(Shape::Decimal);
    /// `STRING`.
    pub const STRING: Self = Self::exact(SqlType::String);
    /// `BYTES`.
    pub const BYTES: Self = Self::exact(SqlType::Bytes);
    /// `DATE`.
    pub const DATE: Self = Self::exact(SqlType::Date);
    /// `TIME`.
    pub const TIME: Self = Self::exact(SqlType::Time);
    /// `TIMESTAMP`.
    pub const TIMESTAMP: Self = Self::exact(SqlType::Timestamp);
    /// Any type, whatever the other arguments are. A result cannot have it.
    pub const ANY: Self = Self::new(Shape::Any);
    /// The [generic](Self::generic) type `T`.
    pub const T: Self = Self::generic('T');
    /// [`T`](Self::T), but not an array, map or struct.
    pub const SCALAR: Self = Self::new(Shape::Scalar);
    /// [`SCALAR`](Self::SCALAR), but not `BOOLEAN`.
    pub const ORDERED: Self = Self::new(Shape::Ordered);
    /// A bare unit of time such as `HOURS`, which arrives as its milliseconds, a `BIGINT`.
    pub const UNIT: Self = Self::new(Shape::Unit);

    const fn new(shape: Shape) -> Self {
        Self {
            shape,
            count: Count::One,
            is_constant: false,
        }
    }

    /// This type.
    pub const fn exact(sql_type: SqlType) -> Self {
        Self::new(Shape::Exact(sql_type))
    }

    /// Any type, but exactly the same one wherever the letter appears in a call.
    pub const fn generic(letter: char) -> Self {
        Self::new(Shape::Generic(letter))
    }

    /// An array of this type.
    #[must_use]
    pub fn array(self) -> Self {
        Self::new(Shape::Array(self.shape.into()))
    }

    /// A map.
    pub fn map(key: Self, value: Self) -> Self {
        Self::new(Shape::Map(key.shape.into(), value.shape.into()))
    }

    /// A lambda. The other arguments must settle the types of its parameters.
    pub fn lambda(parameters: impl IntoIterator<Item = Self>, result: Self) -> Self {
        let parameters = parameters.into_iter().map(|each| each.shape).collect();
        Self::new(Shape::Lambda(parameters, result.shape.into()))
    }

    /// A parameter that a call may leave off. Such parameters come last.
    #[must_use]
    pub fn optional(mut self) -> Self {
        self.count = Count::Optional;
        self
    }

    /// A parameter that a call may give any number of times, or none. A signature has at most one,
    /// in any position.
    #[must_use]
    pub fn repeated(mut self) -> Self {
        self.count = Count::Repeated;
        self
    }

    /// A parameter whose argument must be the same for every row. Read it with
    /// [`Call::constant`](super::Call::constant).
    #[must_use]
    pub fn constant(mut self) -> Self {
        self.is_constant = true;
        self
    }
}

pub(super) type AdjustResult = fn(SqlType, &[Option<SqlType>]) -> SqlType;

#[derive(Clone)]
pub(super) struct Signature {
    pub(super) parameters: Vec<Type>,
    pub(super) result: Type,
    pub(super) adjust_result: AdjustResult,
    /// How docs show a result that is adjusted.
    pub(super) result_text: Option<&'static str>,
}

impl Signature {
    pub(super) fn count(&self, count: Count) -> usize {
        let parameters = self.parameters.iter();
        parameters.filter(|each| each.count == count).count()
    }

    /// The parameter that each of this many arguments stands for.
    pub(super) fn spread(&self, argument_count: usize) -> Option<Vec<&Type>> {
        let mut spare = argument_count.checked_sub(self.count(Count::One))?;
        let mut spread = Vec::new();
        for parameter in &self.parameters {
            let taken = match parameter.count {
                Count::One => {
                    spread.push(parameter);
                    continue;
                }
                Count::Optional => spare.min(1),
                Count::Repeated => spare,
            };
            spare -= taken;
            spread.extend(std::iter::repeat_n(parameter, taken));
        }
        (spare == 0).then_some(spread)
    }

    pub(super) fn described(&self, names: &[String]) -> Vec<super::VariantParameter> {
        let describe = |(index, parameter): (usize, &Type)| super::VariantParameter {
            name: names.get(index).cloned().unwrap_or_default(),
            type_text: parameter.shape.to_string(),
            is_repeated: parameter.count == Count::Repeated,
        };
        self.parameters.iter().enumerate().map(describe).collect()
    }

    /// The parameters in brackets, with these names by position.
    pub(super) fn parameter_list(&self, names: &[String]) -> String {
        let spell = |(index, parameter): (usize, &Type)| {
            let name = names.get(index).map(|name| format!("{name} "));
            let constant = if parameter.is_constant { "const " } else { "" };
            let text = format!("{}{constant}{}", name.unwrap_or_default(), parameter.shape);
            match parameter.count {
                Count::One => text,
                Count::Optional => format!("[{text}]"),
                Count::Repeated => format!("{text}..."),
            }
        };
        let parameters: Vec<_> = self.parameters.iter().enumerate().map(spell).collect();
        format!("({})", parameters.join(", "))
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact(sql_type) => sql_type.fmt(formatter),
            Self::Decimal => formatter.write_str("DECIMAL"),
            Self::Any => formatter.write_str("any"),
            Self::Generic(letter) => letter.fmt(formatter),
            Self::Scalar => formatter.write_str("scalar"),
            Self::Ordered => formatter.write_str("ordered"),
            Self::Array(item) => write!(formatter, "ARRAY<{item}>"),
            Self::Map(key, value) => write!(formatter, "MAP<{key}, {value}>"),
            Self::Lambda(parameters, result) => {
                let parameters: Vec<_> = parameters.iter().map(Self::to_string).collect();
                write!(formatter, "({}) => {result}", parameters.join(", "))
            }
            Self::Unit => formatter.write_str("unit"),
        }
    }
}
