//! Expressions.

use std::fmt;

use millbeck_formats::SqlType;

use super::Over;
use crate::syntax::{Span, quote_name};

/// A name, folded to upper case unless it was quoted. Equality ignores the span.
#[derive(Debug, Clone)]
pub struct Ident {
    /// The exact name.
    pub name: String,
    /// Where it was written.
    pub span: Span,
}

impl PartialEq for Ident {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

/// Shows the name as it would have to be written.
impl fmt::Display for Ident {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&quote_name(&self.name))
    }
}

/// An expression. Equality ignores spans and redundant parentheses.
///
/// The parser bounds a tree's height, so code may walk one by recursion.
#[derive(Debug, Clone)]
pub struct Expr {
    /// What it is.
    pub kind: ExprKind,
    /// Where it was written.
    pub span: Span,
}

impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind
    }
}

/// The forms of expression. `x NOT IN (...)`, `NOT BETWEEN`, `NOT LIKE` and `IS NOT NULL` are
/// [`ExprKind::Not`] of the plain form.
#[derive(Debug, Clone, PartialEq)]
pub enum ExprKind {
    /// A constant.
    Literal(Literal),
    /// `name` or `source.name`: a column, or a lambda's parameter.
    Column {
        /// The source or its alias.
        source: Option<Ident>,
        /// The column.
        name: Ident,
    },
    /// `base->name`.
    Field {
        /// The struct.
        base: Box<Expr>,
        /// The field.
        name: Ident,
    },
    /// `base[index]`.
    Index {
        /// The array or map.
        base: Box<Expr>,
        /// The position or key.
        index: Box<Expr>,
    },
    /// `-x`. A minus before a number is part of the literal.
    Negate(Box<Expr>),
    /// `+x`.
    Plus(Box<Expr>),
    /// `left + right` and its kin.
    Arithmetic(ArithmeticOp, Box<Expr>, Box<Expr>),
    /// `left || right`.
    Concat(Box<Expr>, Box<Expr>),
    /// `left = right` and its kin.
    Compare(CompareOp, Box<Expr>, Box<Expr>),
    /// `value BETWEEN low AND high`.
    Between {
        /// What is tested.
        value: Box<Expr>,
        /// The least that passes.
        low: Box<Expr>,
        /// The greatest that passes.
        high: Box<Expr>,
    },
    /// `value IN (list)`.
    In {
        /// What is looked for.
        value: Box<Expr>,
        /// At least one item.
        list: Vec<Expr>,
    },
    /// `value LIKE pattern [ESCAPE 'c']`.
    Like {
        /// The text.
        value: Box<Expr>,
        /// The pattern.
        pattern: Box<Expr>,
        /// The character that makes the next one literal.
        escape: Option<char>,
    },
    /// `x IS NULL`.
    IsNull(Box<Expr>),
    /// `NOT x`.
    Not(Box<Expr>),
    /// `a AND b AND ...`, with two operands or more.
    And(Vec<Expr>),
    /// `a OR b OR ...`, with two operands or more.
    Or(Vec<Expr>),
    /// `CASE WHEN condition THEN result ... [ELSE otherwise] END`.
    Case {
        /// Conditions and their results: at least one.
        branches: Vec<(Expr, Expr)>,
        /// The result when no condition holds.
        otherwise: Option<Box<Expr>>,
    },
    /// `CAST(value AS type)`.
    Cast(Box<Expr>, SqlType),
    /// `name([DISTINCT] arguments) [FILTER (WHERE filter)]`. `name(*)` has no arguments.
    Call {
        /// The function.
        name: Ident,
        /// The arguments.
        arguments: Vec<Expr>,
        /// Whether an aggregate takes each value once.
        is_distinct: bool,
        /// Which rows an aggregate takes.
        filter: Option<Box<Expr>>,
    },
    /// A call with `OVER`.
    Over(Box<Over>),
    /// `(a, b) => body`: only ever an argument of a call.
    Lambda {
        /// At least one name.
        parameters: Vec<Ident>,
        /// The result.
        body: Box<Expr>,
    },
    /// A bare unit of time, as in `TIMESTAMPADD(HOURS, 1, t)`: only ever an argument of a call.
    Unit(TimeUnit),
    /// `ARRAY[a, b]`.
    Array(Vec<Expr>),
    /// `MAP(key := value, ...)`.
    Map(Vec<(Expr, Expr)>),
    /// `STRUCT(name := value, ...)`.
    Struct(Vec<(Ident, Expr)>),
}

/// A constant, as written.
#[derive(Debug, Clone, PartialEq)]
pub enum Literal {
    /// `NULL`, which has no type.
    Null,
    /// `TRUE` or `FALSE`.
    Boolean(bool),
    /// A whole number that fits 32 bits.
    Int(i32),
    /// A larger whole number.
    BigInt(i64),
    /// A finite number with an exponent.
    Double(f64),
    /// Digits with at most one point, perhaps after a minus: `1.50`, `-.5`, `1.`, `DECIMAL '7'`.
    Decimal(String),
    /// Text, without its quotes.
    String(String),
}

/// An arithmetic operator.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ArithmeticOp {
    /// `+`
    Add,
    /// `-`
    Subtract,
    /// `*`
    Multiply,
    /// `/`
    Divide,
    /// `%`
    Remainder,
}

/// A comparison.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CompareOp {
    /// `=`
    Equal,
    /// `<>` or `!=`
    NotEqual,
    /// `<`
    Less,
    /// `<=`
    LessOrEqual,
    /// `>`
    Greater,
    /// `>=`
    GreaterOrEqual,
    /// `IS DISTINCT FROM`
    Distinct,
    /// `IS NOT DISTINCT FROM`
    NotDistinct,
}

/// A unit of a duration.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimeUnit {
    /// `MILLISECONDS`
    Millisecond,
    /// `SECONDS`
    Second,
    /// `MINUTES`
    Minute,
    /// `HOURS`
    Hour,
    /// `DAYS`
    Day,
}

impl TimeUnit {
    /// The unit that an upper-case word names, in the singular or the plural.
    pub(crate) fn from_word(word: &str) -> Option<Self> {
        match word.strip_suffix('S').unwrap_or(word) {
            "MILLISECOND" => Some(Self::Millisecond),
            "SECOND" => Some(Self::Second),
            "MINUTE" => Some(Self::Minute),
            "HOUR" => Some(Self::Hour),
            "DAY" => Some(Self::Day),
            _ => None,
        }
    }

    /// The unit's length.
    pub(crate) fn length_ms(self) -> i64 {
        match self {
            Self::Millisecond => 1,
            Self::Second => 1_000,
            Self::Minute => 60_000,
            Self::Hour => 3_600_000,
            Self::Day => 86_400_000,
        }
    }
}

/// Lists the operands of an expression, by shared or by unique reference.
macro_rules! operands {
    ($kind:expr, $iter:ident, $operands:ident, $($unique:tt)?) => {
        match $kind {
            ExprKind::Literal(_) | ExprKind::Column { .. } | ExprKind::Unit(_) => Vec::new(),
            ExprKind::Field { base: only, .. }
            | ExprKind::Negate(only)
            | ExprKind::Plus(only)
            | ExprKind::IsNull(only)
            | ExprKind::Not(only)
            | ExprKind::Cast(only, _)
            | ExprKind::Lambda { body: only, .. } => vec![only],
            ExprKind::Index {
                base: left,
                index: right,
            }
            | ExprKind::Arithmetic(_, left, right)
            | ExprKind::Concat(left, right)
            | ExprKind::Compare(_, left, right)
            | ExprKind::Like {
                value: left,
                pattern: right,
                ..
            } => vec![left, right],
            ExprKind::Between { value, low, high } => vec![value, low, high],
            ExprKind::In { value, list } => {
                let mut all = list.$iter().collect::<Vec<_>>();
                all.insert(0, value);
                all
            }
            ExprKind::And(all) | ExprKind::Or(all) | ExprKind::Array(all) => all.$iter().collect(),
            ExprKind::Call {
                arguments, filter, ..
            } => {
                let filter = filter.$iter().map(|filter| &$($unique)? **filter);
                arguments.$iter().chain(filter).collect()
            }
            ExprKind::Over(over) => {
                let mut all = over.call.$operands();
                all.extend(over.partition_by.$iter());
                all.extend(over.order_by.$iter().map(|key| &$($unique)? key.expr));
                all
            }
            ExprKind::Case {
                branches,
                otherwise,
            } => {
                let mut all: Vec<_> = branches.$iter().flat_map(|(a, b)| [a, b]).collect();
                if let Some(last) = otherwise {
                    all.push(last);
                }
                all
            }
            ExprKind::Map(entries) => entries.$iter().flat_map(|(a, b)| [a, b]).collect(),
            ExprKind::Struct(fields) => fields.$iter().map(|(_, value)| value).collect(),
        }
    };
}

impl Expr {
    /// The expressions directly inside this one, in the order written.
    pub fn operands(&self) -> Vec<&Expr> {
        operands!(&self.kind, iter, operands,)
    }

    /// Like [`Expr::operands`], for rewriting.
    pub(crate) fn operands_mut(&mut self) -> Vec<&mut Expr> {
        operands!(&mut self.kind, iter_mut, operands_mut, mut)
    }

    /// The first expression that passes `test`: this one, or one at any depth inside it.
    pub(crate) fn find(&self, test: &impl Fn(&Expr) -> bool) -> Option<&Expr> {
        if test(self) {
            return Some(self);
        }
        self.operands()
            .into_iter()
            .find_map(|inner| inner.find(test))
    }
}

impl Literal {
    /// As the value of a property: without any quotes.
    pub fn text(&self) -> String {
        match self {
            Self::Null => "NULL".to_owned(),
            Self::Boolean(flag) => flag.to_string(),
            Self::Int(number) => number.to_string(),
            Self::BigInt(number) => number.to_string(),
            Self::Double(number) => number.to_string(),
            Self::Decimal(text) | Self::String(text) => text.clone(),
        }
    }
}
