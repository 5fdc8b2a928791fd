//! The functions that exist only for the suite, registered as a user's would be.

use std::sync::atomic::{AtomicBool, Ordering};

use millbeck_sql::functions::{
    Arguments, Call, EvalError, Field, Fold, Function, Overload, RegisterError, Registry, SqlType,
    Type, Value,
};

pub(super) fn registry() -> Result<Registry, RegisterError> {
    let mut registry = Registry::builtin();
    for (name, overloads) in [scalars(), tables(), aggregates()].concat() {
        registry.register(Function::new(name, "For the suite.", overloads))?;
    }
    Ok(registry)
}

type Declarations = Vec<(&'static str, Vec<Overload>)>;

fn record(names: &[&str], sql_type: &SqlType) -> Type {
    let fields = names.iter().map(|name| Field::new(*name, sql_type.clone()));
    Type::exact(SqlType::Struct(fields.collect()))
}

fn holder() -> Type {
    record(&["A"], &SqlType::String)
}

fn unless<T>(fails: bool, value: T) -> Result<T, EvalError> {
    (!fails)
        .then_some(value)
        .ok_or_else(|| EvalError::new("it was told to fail"))
}

fn scalars() -> Declarations {
    let hold = |value: Value| Ok(Value::Struct([value].into()));
    let named = |parameters: &[Type], name: &'static str| {
        Overload::new(parameters, Type::STRING, move |_| {
            Ok(Value::String(name.into()))
        })
        .takes_nulls()
    };
    let every_other = Overload::prepared([Type::STRING], Type::STRING, |_| {
        let is_due = AtomicBool::new(false);
        Ok(move |arguments: &Arguments<'_>| {
            let is_due = is_due.fetch_not(Ordering::Relaxed);
            Ok(if is_due {
                arguments.value(0).clone()
            } else {
                Value::Null
            })
        })
    });
    let test_udf = vec![
        named(&[Type::INT, Type::STRING], "doStuffIntString"),
        named(&[Type::BIGINT, Type::STRING], "doStuffLongString"),
        named(
            &[Type::BIGINT, Type::BIGINT, Type::STRING],
            "doStuffLongLongString",
        ),
        named(&[Type::BIGINT.repeated()], "doStuffLongVarargs"),
        Overload::new([holder()], Type::STRING, |it| Ok(it.items(0)[0].clone())),
        Overload::new([], holder(), move |_| hold(Value::String("foo".into()))),
    ];
    let bad_udf = vec![
        Overload::of(|_: i32| unless(true, "")),
        Overload::of(|fails: bool| unless(fails, 0)),
        every_other.takes_nulls(),
    ];
    let to_struct = Overload::new([Type::STRING], holder(), move |it| {
        hold(it.value(0).clone())
    });
    vec![
        ("TEST_UDF", test_udf),
        ("BAD_UDF", bad_udf),
        ("TOSTRUCT", vec![to_struct.takes_nulls()]),
        (
            "WHENCONDITION",
            vec![Overload::of(|value: bool, ok: bool| unless(!ok, value))],
        ),
        (
            "WHENRESULT",
            vec![Overload::of(|value: i32, ok: bool| unless(!ok, value))],
        ),
    ]
}

fn tables() -> Declarations {
    let types = [
        Type::INT,
        Type::BIGINT,
        Type::DOUBLE,
        Type::BOOLEAN,
        Type::STRING,
        Type::DECIMAL,
        holder(),
    ];
    let one = types.clone().map(|each| {
        let (precision, scale) = (30, 10);
        let is_decimal = each == Type::DECIMAL;
        let each = if is_decimal {
            Type::exact(SqlType::Decimal { precision, scale })
        } else {
            each
        };
        let parameter = if is_decimal {
            Type::DECIMAL
        } else {
            each.clone()
        };
        Overload::table([parameter], each, move |arguments| {
            Ok(vec![match arguments.value(0) {
                Value::Decimal(number) => number
                    .fit(precision, scale)
                    .map_or(Value::Null, Value::Decimal),
                other => other.clone(),
            }])
        })
    });
    let maps = types.clone().map(|each| Type::map(Type::STRING, each));
    let mut first_by_number = maps.clone();
    first_by_number[0] = Type::map(Type::BIGINT, Type::INT);
    let seven = [types.clone(), types.map(Type::array), maps, first_by_number];
    let seven = seven.map(|parameters| Overload::table(parameters, Type::STRING, texts));
    let throwing = Overload::table([Type::BOOLEAN], Type::BOOLEAN, |arguments| {
        unless(
            *arguments.value(0) == Value::Boolean(true),
            vec![Value::Boolean(false)],
        )
    });
    vec![
        ("TEST_UDTF", one.into_iter().chain(seven).collect()),
        ("THROWING_UDTF", vec![throwing]),
    ]
}

/// The text of each argument, or of the first thing in it.
fn texts(arguments: &Arguments<'_>) -> Result<Vec<Value>, EvalError> {
    let text = |index| {
        let (value, sql_type) = match arguments.call().argument_type(index)? {
            SqlType::Array(item) => (arguments.items(index).first()?, &**item),
            SqlType::Map(_, item) => (&arguments.entries(index).first()?.1, &**item),
            other => (arguments.value(index), other),
        };
        Some(Value::String(value.text(sql_type).to_string().into()))
    };
    let rows = (0..arguments.call().argument_count()).map(text);
    Ok(rows.map(Option::unwrap_or_default).collect())
}

fn aggregates() -> Declarations {
    let (number, text) = (|| Type::BIGINT, || Type::STRING);
    let weighing =
        |parameters: &[&[Type]]| Overload::aggregate(parameters.concat(), number(), weights);
    let seeds = [Type::INT.constant(), text().constant().repeated()];
    let four = [number(), text(), text(), text()];
    let pair = record(&["A", "B"], &SqlType::Int);
    let test_udaf = vec![
        weighing(&[&[Type::INT]]),
        weighing(&[&[number()]]),
        weighing(&[&[text(), text().constant()]]),
        Overload::aggregate([Type::DOUBLE], Type::DOUBLE, |_| {
            Ok(sum(Value::Double(0.0)))
        }),
        Overload::aggregate([pair.clone()], pair, |_| {
            Ok(sum(Value::Struct([0, 0].map(Value::Int).into())))
        }),
    ];
    let middle = [
        number(),
        text().repeated(),
        Type::INT.constant(),
        Type::INT.constant(),
    ];
    let [a, b, c] = ['A', 'B', 'C'].map(Type::generic);
    vec![
        ("TEST_UDAF", test_udaf),
        ("VAR_ARG", vec![weighing(&[&[number(), text().repeated()]])]),
        ("MID_VAR_ARG", vec![weighing(&[&middle])]),
        ("MULTI_ARG", vec![weighing(&[&[number(), text()], &seeds])]),
        ("FOUR_ARG", vec![weighing(&[&four, &seeds])]),
        ("FIVE_ARG", vec![weighing(&[&four, &[Type::INT], &seeds])]),
        ("GENERIC_VAR_ARG", vec![firsts(vec![a, b, c.repeated()])]),
        (
            "OBJ_COL_ARG",
            vec![firsts(vec![Type::INT, Type::ANY.repeated()])],
        ),
    ]
}

fn weight(value: &Value) -> i64 {
    match value {
        Value::Int(number) => (*number).into(),
        Value::BigInt(number) => *number,
        Value::String(text) => text.encode_utf16().count() as i64,
        _ => 0,
    }
}

/// Sums numbers and the lengths of strings. The initial arguments count once.
fn weights(call: &Call) -> Result<Fold, EvalError> {
    let seed: i64 = call.initial_arguments().map(weight).sum();
    let step = |sign: i64| {
        move |state: &mut [Value], terms: &[Value]| {
            state[0] =
                Value::BigInt(weight(&state[0]) + sign * terms.iter().map(weight).sum::<i64>());
            Ok(())
        }
    };
    Ok(Fold::new([Value::BigInt(0)], step(1), step(1))
        .with_retract(step(-1))
        .with_result(move |state| Value::BigInt(seed + weight(&state[0]))))
}

fn sum(zero: Value) -> Fold {
    fn plus(left: &Value, right: &Value) -> Value {
        match (left, right) {
            (Value::Int(left), Value::Int(right)) => Value::Int(left.wrapping_add(*right)),
            (Value::Double(left), Value::Double(right)) => Value::Double(left + right),
            (Value::Struct(left), Value::Struct(right)) => {
                Value::Struct(left.iter().zip(&**right).map(|(a, b)| plus(a, b)).collect())
            }
            _ => left.clone(),
        }
    }
    let step = |state: &mut [Value], term: &[Value]| {
        state[0] = plus(&state[0], &term[0]);
        Ok(())
    };
    Fold::new([zero], step, step)
}

/// Lists the first argument of each row that has no null.
fn firsts(parameters: Vec<Type>) -> Overload {
    fn append(list: &mut Value, more: &[Value]) -> Result<(), EvalError> {
        if let Value::Array(items) = list {
            *items = [items, more].concat().into();
        }
        Ok(())
    }
    let result = parameters[0].clone().array();
    Overload::aggregate(parameters, result, |_| {
        let add = |state: &mut [Value], row: &[Value]| {
            append(
                &mut state[0],
                &row[..usize::from(!row.iter().any(Value::is_null))],
            )
        };
        Ok(Fold::new(
            [Value::Array([].into())],
            add,
            |state, other| match &other[0] {
                Value::Array(more) => append(&mut state[0], more),
                _ => Ok(()),
            },
        ))
    })
}
