use millbeck_formats::{Row, SqlType, Value};
use millbeck_sql::SqlError;
use millbeck_sql::expr::{self, EvalError, Scope, Slot};
use millbeck_sql::functions::{Aggregate, Function, Overload, Registry, Type};
use millbeck_sql::syntax::ast::{Expr, ExprKind};
use std::sync::Arc;

use crate::expressions::{PRICE, outcome, parse};

struct OneColumn<'a>(&'a SqlType);

impl Scope for OneColumn<'_> {
    fn resolve(&mut self, expression: &Expr) -> Result<Option<Slot>, SqlError> {
        let is_column = matches!(expression.kind, ExprKind::Column { .. });
        let sql_type = self.0.clone();
        Ok(is_column.then_some(Slot { index: 0, sql_type }))
    }
}

fn compile(call: &str, sql_type: &SqlType) -> Result<Arc<dyn Aggregate>, EvalError> {
    expr::compile_aggregate(&parse(call), &mut OneColumn(sql_type), &Registry::builtin())
        .map(|compiled| compiled.function)
        .map_err(EvalError::new)
}

/// The result over some values, which must be the same by merging and after retracting.
fn aggregate(name: &str, sql_type: &SqlType, texts: &[&str]) -> Result<String, EvalError> {
    let aggregate = compile(&format!("{name}(x)"), sql_type)?;
    let parse = |text: &&str| Value::parse(text, sql_type).expect("the sample is valid");
    let values: Vec<_> = texts.iter().map(parse).chain([Value::Null]).collect();
    let state_of = |values: &[Value]| {
        let mut state = Row::new();
        aggregate.init(&mut state);
        assert_eq!(state.len(), aggregate.width());
        values
            .chunks(1)
            .try_for_each(|row| aggregate.add(&mut state, row))?;
        Ok::<_, EvalError>(state)
    };
    let whole = state_of(&values)?;
    for (early, late) in (0..values.len()).map(|middle| values.split_at(middle)) {
        let mut state = state_of(early)?;
        aggregate.merge(&mut state, &state_of(late)?)?;
        assert_eq!(state, whole);
        let retracted = late
            .chunks(1)
            .try_for_each(|row| aggregate.retract(&mut state, row));
        assert_eq!(retracted.is_ok(), aggregate.can_retract());
        assert_eq!(
            state,
            if aggregate.can_retract() {
                state_of(early)?
            } else {
                whole.clone()
            }
        );
    }
    let result_type = aggregate.result_type();
    Ok(format!(
        "{}: {result_type}",
        aggregate.result(&whole).text(&result_type)
    ))
}

#[test]
fn aggregates_add_merge_and_retract() {
    use SqlType::{BigInt, Boolean, Double, Int, String};
    let cases: &[(&str, SqlType, &[&str], &str)] = &[
        ("COUNT", String, &["a", "b"], "2: BIGINT"),
        ("SUM", Int, &["2147483647", "1"], "-2147483648: INTEGER"),
        ("SUM", BigInt, &["5", "-7"], "-2: BIGINT"),
        ("SUM", PRICE, &[], "0.00: DECIMAL(5, 2)"),
        ("SUM", PRICE, &["1.25", "2.75"], "4.00: DECIMAL(5, 2)"),
        ("SUM", PRICE, &["999", "1"], "SUM: 1000.00 does not fit"),
        ("SUM", String, &[], "SUM does not accept (STRING)"),
        ("AVG", Int, &["1", "2"], "1.5: DOUBLE"),
        ("AVG", PRICE, &["1.25", "2.25"], "1.75: DOUBLE"),
        ("AVG", Double, &[], "0.0: DOUBLE"),
        ("MIN", String, &["b", "a", "c"], "a: STRING"),
        ("MAX", Double, &["1", "3", "2"], "3.0: DOUBLE"),
        ("MAX", Int, &[], "null: INTEGER"),
        ("MAX", Boolean, &[], "MAX does not accept (BOOLEAN)"),
    ];
    for (name, sql_type, values, expected) in cases {
        let actual = aggregate(name, sql_type, values).unwrap_or_else(|error| error.to_string());
        assert!(
            actual.starts_with(expected),
            "{name} of {values:?}: {actual}"
        );
    }
}

#[test]
fn count_star_counts_rows() {
    let count = compile("COUNT(*)", &PRICE).unwrap();
    let mut state = Row::new();
    count.init(&mut state);
    count.add(&mut state, &[]).unwrap();
    assert_eq!(count.result(&state), Value::BigInt(1));
}

#[test]
fn a_users_overloads_are_chosen_by_how_well_they_fit() {
    let named = |parameters: &[Type], name: &'static str| {
        Overload::new(parameters, Type::STRING, move |_| {
            Ok(Value::String(name.into()))
        })
    };
    let function = Function::new(
        "which",
        "Names its overload.",
        [
            named(&[Type::BIGINT.repeated()], "variadic"),
            named(&[Type::BIGINT], "fixed"),
            named(&[Type::T], "generic"),
        ],
    );
    let mut registry = Registry::builtin();
    registry.register(function.clone()).unwrap();
    assert!(registry.register(function).is_err());
    assert!(registry.is_aggregate("sum") && !registry.is_aggregate("which"));
    for (call, expected) in [
        ("WHICH(big)", "fixed"),
        ("WHICH(i)", "generic"),
        ("WHICH(i, i)", "variadic"),
    ] {
        assert_eq!(outcome(call, &registry), format!("{expected}: STRING"));
    }
}

#[test]
fn the_reference_page_is_up_to_date() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/functions.md");
    let page = Registry::builtin().reference();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    let is_current = std::fs::read_to_string(path).unwrap() == page;
    assert!(
        is_current,
        "docs/functions.md is stale; run this test with UPDATE_DOCS=1"
    );
}
