//! Expressions as SQL text, which parses back to the same tree.

use std::fmt::{self, Display, Formatter};

use super::{ArithmeticOp, CompareOp, Expr, ExprKind, Literal};

/// How tightly a form binds, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Or,
    And,
    Not,
    Predicate,
    Concat,
    Sum,
    Product,
    Sign,
    Primary,
}

impl Expr {
    fn binding(&self) -> Binding {
        match &self.kind {
            ExprKind::Or(_) | ExprKind::Lambda { .. } => Binding::Or,
            ExprKind::And(_) => Binding::And,
            ExprKind::Not(_) => Binding::Not,
            ExprKind::Compare(..)
            | ExprKind::Between { .. }
            | ExprKind::In { .. }
            | ExprKind::Like { .. }
            | ExprKind::IsNull(_) => Binding::Predicate,
            ExprKind::Concat(..) => Binding::Concat,
            ExprKind::Arithmetic(ArithmeticOp::Add | ArithmeticOp::Subtract, ..) => Binding::Sum,
            ExprKind::Arithmetic(..) => Binding::Product,
            ExprKind::Negate(_) | ExprKind::Plus(_) => Binding::Sign,
            _ => Binding::Primary,
        }
    }
}

fn enclosed(expr: &Expr, is_needed: bool) -> impl Display {
    fmt::from_fn(move |out| match is_needed {
        true => write!(out, "({expr})"),
        false => expr.fmt(out),
    })
}

fn separated<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(separator)
}

impl Display for Expr {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let own = self.binding();
        // Operators group to the left, so only a left operand may bind as loosely as its parent.
        let first = |operand| enclosed(operand, Expr::binding(operand) < own);
        let tight = |operand| enclosed(operand, Expr::binding(operand) <= own);
        match &self.kind {
            ExprKind::Literal(literal) => literal.fmt(out),
            ExprKind::Column { source, name } => {
                out.write_str(&separated(source.iter().chain([name]), "."))
            }
            ExprKind::Field { base, name } => write!(out, "{}->{name}", first(base)),
            ExprKind::Index { base, index } => write!(out, "{}[{index}]", first(base)),
            ExprKind::Negate(operand) => write_signed(out, '-', operand),
            ExprKind::Plus(operand) => write_signed(out, '+', operand),
            ExprKind::Arithmetic(sign, left, right) => {
                write!(out, "{} {} {}", first(left), sign.symbol(), tight(right))
            }
            ExprKind::Concat(left, right) => write!(out, "{} || {}", first(left), tight(right)),
            ExprKind::Compare(sign, left, right) => {
                write!(out, "{} {} {}", tight(left), sign.symbol(), tight(right))
            }
            ExprKind::Between { value, low, high } => {
                let (value, low, high) = (tight(value), tight(low), tight(high));
                write!(out, "{value} BETWEEN {low} AND {high}")
            }
            ExprKind::In { value, list } => write!(out, "{} IN ({})", tight(value), listed(list)),
            ExprKind::Like {
                value,
                pattern,
                escape,
            } => {
                write!(out, "{} LIKE {}", tight(value), tight(pattern))?;
                let escape = escape.map(|escape| Literal::String(escape.into()));
                escape.map_or(Ok(()), |escape| write!(out, " ESCAPE {escape}"))
            }
            ExprKind::IsNull(operand) => write!(out, "{} IS NULL", tight(operand)),
            ExprKind::Not(operand) => write!(out, "NOT {}", first(operand)),
            ExprKind::And(all) => out.write_str(&separated(all.iter().map(tight), " AND ")),
            ExprKind::Or(all) => out.write_str(&separated(all.iter().map(tight), " OR ")),
            ExprKind::Case {
                branches,
                otherwise,
            } => write_case(out, branches, otherwise.as_deref()),
            ExprKind::Cast(value, target) => write!(out, "CAST({value} AS {target})"),
            ExprKind::Call {
                name,
                arguments,
                is_distinct,
                filter,
            } => write_call(out, &name.name, arguments, *is_distinct, filter.as_deref()),
            ExprKind::Over(over) => over.fmt(out),
            ExprKind::Lambda { parameters, body } => {
                write!(out, "({}) => {body}", listed(parameters))
            }
            ExprKind::Unit(unit) => write!(out, "{}S", format!("{unit:?}").to_uppercase()),
            ExprKind::Array(items) => write!(out, "ARRAY[{}]", listed(items)),
            ExprKind::Map(entries) => write!(out, "MAP({})", assigned(entries)),
            ExprKind::Struct(fields) => write!(out, "STRUCT({})", assigned(fields)),
        }
    }
}

pub(super) fn listed(items: &[impl Display]) -> String {
    separated(items, ", ")
}

fn assigned(pairs: &[(impl Display, Expr)]) -> String {
    separated(
        pairs
            .iter()
            .map(|(name, value)| format!("{name} := {value}")),
        ", ",
    )
}

fn write_call(
    out: &mut Formatter<'_>,
    name: &str,
    arguments: &[Expr],
    is_distinct: bool,
    filter: Option<&Expr>,
) -> fmt::Result {
    let before = match arguments {
        [] if name == "COUNT" => "*",
        _ if is_distinct => "DISTINCT ",
        _ => "",
    };
    write!(out, "{name}({before}{})", listed(arguments))?;
    filter.map_or(Ok(()), |filter| write!(out, " FILTER (WHERE {filter})"))
}

fn write_signed(out: &mut Formatter<'_>, sign: char, operand: &Expr) -> fmt::Result {
    // A sign before a number would become a part of it.
    let is_literal = matches!(operand.kind, ExprKind::Literal(_));
    let operand = enclosed(operand, is_literal || operand.binding() <= Binding::Sign);
    write!(out, "{sign}{operand}")
}

fn write_case(
    out: &mut Formatter<'_>,
    branches: &[(Expr, Expr)],
    otherwise: Option<&Expr>,
) -> fmt::Result {
    out.write_str("CASE")?;
    for (condition, result) in branches {
        write!(out, " WHEN {condition} THEN {result}")?;
    }
    if let Some(result) = otherwise {
        write!(out, " ELSE {result}")?;
    }
    out.write_str(" END")
}

impl Display for Literal {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => out.write_str("NULL"),
            Self::Boolean(flag) => out.write_str(if *flag { "TRUE" } else { "FALSE" }),
            Self::Int(number) => number.fmt(out),
            Self::BigInt(number) => number.fmt(out),
            Self::Double(number) => write!(out, "{number:E}"),
            Self::Decimal(digits) if digits.contains('.') => digits.fmt(out),
            Self::Decimal(digits) => write!(out, "DECIMAL '{digits}'"),
            Self::String(text) => write!(out, "'{}'", text.replace('\'', "''")),
        }
    }
}

impl ArithmeticOp {
    fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
        }
    }
}

impl CompareOp {
    fn symbol(self) -> &'static str {
        match self {
            Self::Equal => "=",
            Self::NotEqual => "<>",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
            Self::Distinct => "IS DISTINCT FROM",
            Self::NotDistinct => "IS NOT DISTINCT FROM",
        }
    }
}
