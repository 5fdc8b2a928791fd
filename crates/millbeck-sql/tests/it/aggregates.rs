use millbeck_formats::{Row, SqlType, Value, decode_row, encode_row};
use millbeck_sql::SqlError;
use millbeck_sql::expr::{self, CompiledAggregate, EvalError, Scope, Slot};
use millbeck_sql::functions::Registry;
use millbeck_sql::syntax::ast::{Expr, ExprKind};

use crate::expressions::parse;

struct OneColumn<'a>(&'a SqlType);

impl Scope for OneColumn<'_> {
    fn resolve(&mut self, expression: &Expr) -> Result<Option<Slot>, SqlError> {
        let is_column = matches!(expression.kind, ExprKind::Column { .. });
        let sql_type = self.0.clone();
        Ok(is_column.then_some(Slot { index: 0, sql_type }))
    }
}

/// A call of an aggregate function over rows of one column.
pub(crate) struct Run(pub(crate) CompiledAggregate);

impl Run {
    pub(crate) fn new(call: &str, column: &SqlType, registry: &Registry) -> Result<Self, SqlError> {
        expr::compile_aggregate(&parse(call), &mut OneColumn(column), registry).map(Self)
    }

    fn arguments(&self, value: &Value) -> Result<Row, EvalError> {
        let (row, arguments) = ([value.clone()], self.0.arguments.iter());
        arguments
            .map(|argument| argument.evaluate(&row, &|error| panic!("{error}")))
            .collect()
    }

    /// The state after these values, once it has been stored and read back.
    fn state(&self, values: &[Value]) -> Result<Row, EvalError> {
        let (mut state, mut stored) = (Row::new(), Vec::new());
        self.0.function.init(&mut state);
        for value in values {
            self.0.function.add(&mut state, &self.arguments(value)?)?;
        }
        assert_eq!(state.len(), self.0.function.width());
        encode_row(&state, &mut stored);
        Ok(decode_row(&stored).expect("a state can be stored"))
    }

    fn shown(&self, state: &[Value]) -> String {
        let (value, sql_type) = (self.0.function.result(state), self.0.function.result_type());
        assert!(value.is_of(&sql_type), "{value:?} is no {sql_type}");
        format!("{}: {sql_type}", value.text(&sql_type))
    }

    /// The result over some values. Merging any two parts must give the same, and retracting the
    /// second part what the first gives alone.
    pub(crate) fn result(&self, values: &[Value]) -> Result<String, EvalError> {
        let function = &self.0.function;
        let whole = self.shown(&self.state(values)?);
        for (early, late) in (0..=values.len()).map(|middle| values.split_at(middle)) {
            let mut state = self.state(early)?;
            let alone = self.shown(&state);
            function.merge(&mut state, &self.state(late)?)?;
            assert_eq!(self.shown(&state), whole, "{early:?} merged with {late:?}");
            if function.can_retract() {
                for value in late {
                    function.retract(&mut state, &self.arguments(value)?)?;
                }
                assert_eq!(self.shown(&state), alone, "{late:?} retracted");
            }
        }
        Ok(whole)
    }
}

fn on_integers(call: &str, registry: &Registry) -> Run {
    Run::new(call, &SqlType::Int, registry).expect("the call is valid")
}

fn integers(numbers: impl IntoIterator<Item = i32>) -> Vec<Value> {
    numbers.into_iter().map(Value::Int).collect()
}

#[test]
fn merged_sessions_keep_the_order_of_arrival() {
    for (call, expected) in [
        ("EARLIEST_BY_OFFSET(x)", "1: INTEGER"),
        ("LATEST_BY_OFFSET(x)", "4: INTEGER"),
        ("LATEST_BY_OFFSET(x, 3)", "[2, 3, 4]: ARRAY<INTEGER>"),
    ] {
        let run = on_integers(call, &Registry::builtin());
        let mut later_session = run.state(&integers([1, 2])).unwrap();
        let mut earlier_session = run.state(&integers([3])).unwrap();
        let function = &run.0.function;
        function.add(&mut later_session, &integers([4])).unwrap();
        function
            .merge(&mut earlier_session, &later_session)
            .unwrap();
        assert_eq!(run.shown(&earlier_session), expected);
    }
}

#[test]
fn a_distinct_count_is_exact_and_then_close() {
    let run = on_integers("COUNT_DISTINCT(x)", &Registry::builtin());
    for (count, tolerance) in [(2047, 0), (2300, 60)] {
        let mut state = run.state(&integers(0..count - 100)).unwrap();
        let other = run.state(&integers(count / 2..count)).unwrap();
        run.0.function.merge(&mut state, &other).unwrap();
        let Value::BigInt(estimate) = run.0.function.result(&state) else {
            panic!("the count is a BIGINT");
        };
        assert!(estimate.abs_diff(count.into()) <= tolerance, "{estimate}");
    }
}

#[test]
fn collections_stop_at_their_limits() {
    let settings = [("ksql.functions.collect_set.limit", "2")];
    let limited = Registry::builtin().with_settings(settings);
    let result = on_integers("COLLECT_SET(x)", &limited).result(&integers([5, 5, 6, 7]));
    assert_eq!(result.unwrap(), "[5, 6]: ARRAY<INTEGER>");

    let run = on_integers("HISTOGRAM(CAST(x AS STRING))", &limited);
    let state = run.state(&integers(0..1010)).unwrap();
    assert!(matches!(run.0.function.result(&state), Value::Map(counts) if counts.len() == 1000));
}
