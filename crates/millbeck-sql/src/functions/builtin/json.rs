//! Functions of JSON text.

use millbeck_formats::java::{self, DEFAULT_CAPACITY};
use millbeck_formats::{Decimal, JsonFragment, SqlType, Value};

use super::limits::{check_as_text, check_length};
use crate::expr::number;
use crate::functions::{Arguments, EvalError, Function, Overload, Prepared, Type};

type Outcome = Result<Value, EvalError>;

pub(super) fn all() -> Vec<Function> {
    [readers(), writers()].concat()
}

fn readers() -> Vec<Function> {
    vec![
        Function::new(
            "EXTRACTJSONFIELD",
            "What is at a path such as `$.a[0][\"b.c\"]`, or null if nothing is. A string loses its \
             quotes, and anything else is compact JSON. Indexes count from 0.",
            [Overload::prepared([Type::STRING; 2], Type::STRING, |call| {
                let path = Prepared::new(call, 1, parse_path);
                Ok(move |arguments: &Arguments<'_>| {
                    path.with(arguments, |steps| extract(arguments.text(0)?, steps))
                })
            })],
        )
        .parameters("json, path")
        .example(r#"EXTRACTJSONFIELD('{"a": [1, {"b": "x"}]}', '$.a[1].b')"#, "x"),
        Function::new(
            "IS_JSON_STRING",
            "Whether the text starts with a whole JSON value. False for null.",
            [Overload::of(|text: Option<&str>| {
                matches!(text.map(JsonFragment::parse), Some(Ok(Some(_))))
            })],
        )
        .example("IS_JSON_STRING('[1, 2')", "false"),
        Function::new(
            "JSON_ARRAY_CONTAINS",
            "Whether a JSON array has this scalar or null among its items. False for anything but \
             an array.",
            [Overload::new([Type::STRING, Type::ANY], Type::BOOLEAN, contains).takes_nulls()],
        )
        .example("JSON_ARRAY_CONTAINS('[1, 2]', 2)", "true"),
        Function::new(
            "JSON_ARRAY_LENGTH",
            "The number of items in a JSON array; null for other JSON.",
            [reading(Type::INT, |json| {
                Some(Value::Int(json.items()?.len() as i32))
            })],
        )
        .example("JSON_ARRAY_LENGTH('[1, [2, 3]]')", "2"),
        Function::new(
            "JSON_ITEMS",
            "The items of a JSON array, as JSON; null for other JSON.",
            [reading(Type::STRING.array(), |json| {
                let items = json.items()?.into_iter();
                Some(Value::Array(items.map(|it| text(&it.compact())).collect()))
            })],
        )
        .example(r#"JSON_ITEMS('[1, "a", {"b": 2}]')"#, r#"[1, "a", {"b":2}]"#),
        Function::new(
            "JSON_KEYS",
            "The names in a JSON object; null for other JSON.",
            [reading(Type::STRING.array(), |json| {
                let members = JsonFragment::members(&[json])?;
                Some(Value::Array(members.iter().map(|it| text(&it.0)).collect()))
            })],
        )
        .example(r#"JSON_KEYS('{"b": 1, "a": 2}')"#, "[b, a]"),
        Function::new(
            "JSON_RECORDS",
            "The members of a JSON object, with values as from `EXTRACTJSONFIELD`; null for other \
             JSON.",
            [reading(Type::map(Type::STRING, Type::STRING), records)],
        )
        .example(r#"JSON_RECORDS('{"a": "x", "b": [1, 2]}')"#, "{a=x, b=[1,2]}"),
    ]
}

fn writers() -> Vec<Function> {
    vec![
        Function::new(
            "JSON_CONCAT",
            "If all are objects, one object with their members, the later winning. Otherwise one \
             array, into which arrays are spliced.",
            [Overload::new(
                [Type::STRING, Type::STRING.repeated()],
                Type::STRING,
                concat,
            )],
        )
        .example(r#"JSON_CONCAT('{"a": 1}', '{"b": 2}')"#, r#"{"a":1,"b":2}"#)
        .example("JSON_CONCAT('[1, 2]', '3')", "[1,2,3]"),
        Function::new(
            "TO_JSON_STRING",
            "The value as compact JSON, with times as text. A null gives the text `null`.",
            [Overload::new([Type::ANY], Type::STRING, |arguments| {
                let sql_type = arguments.call().argument_type(0);
                let sql_type = sql_type.unwrap_or(&SqlType::String);
                check_as_text(arguments.value(0), sql_type)?;
                let json = arguments.value(0).to_json_text(sql_type);
                Ok(Value::String(json.into()))
            })
            .takes_nulls()],
        )
        .example(
            "TO_JSON_STRING(STRUCT(a := ARRAY[1], b := 'x'))",
            r#"{"A":[1],"B":"x"}"#,
        ),
    ]
}

fn text(text: &str) -> Value {
    Value::String(text.into())
}

fn unquoted(json: JsonFragment<'_>) -> Value {
    text(&json.string().unwrap_or_else(|| json.compact().into()))
}

fn parse(text: &str) -> Result<Option<JsonFragment<'_>>, EvalError> {
    JsonFragment::parse(text).map_err(EvalError::new)
}

fn reading(result: Type, read: fn(JsonFragment<'_>) -> Option<Value>) -> Overload {
    Overload::new([Type::STRING], result, move |arguments| {
        Ok(parse(arguments.text(0)?)?
            .and_then(read)
            .unwrap_or_default())
    })
}

fn records(json: JsonFragment<'_>) -> Option<Value> {
    let members = JsonFragment::members(&[json])?.into_iter();
    let entries = members.map(|(name, value)| (text(&name), unquoted(value)));
    Some(java::hash_map(entries.collect(), DEFAULT_CAPACITY))
}

/// The names and indexes along a path.
fn parse_path(path: &str) -> Result<Vec<String>, EvalError> {
    fn step(rest: &str) -> Option<(&str, &str)> {
        let quoted = |open, close| rest.strip_prefix(open)?.split_once(close);
        let plain = quoted("[", "]").or_else(|| {
            let name = rest.strip_prefix('.')?;
            Some(name.split_at(name.find(['.', '[']).unwrap_or(name.len())))
        });
        let plain = plain.filter(|(name, _)| !matches!(*name, "" | "*"));
        quoted("[\"", "\"]").or(quoted("['", "']")).or(plain)
    }
    let invalid = || {
        EvalError::new(format_args!(
            "'{path}' is not a path; write one like '$.name[0]', with no wildcards"
        ))
    };
    let (mut rest, mut steps) = (path.strip_prefix('$').ok_or_else(invalid)?, Vec::new());
    while !rest.is_empty() {
        let (name, after) = step(rest).ok_or_else(invalid)?;
        steps.push(name.to_owned());
        rest = after;
    }
    Ok(steps)
}

fn extract(text: &str, steps: &[String]) -> Outcome {
    let found = parse(text)?.and_then(|root| {
        steps
            .iter()
            .try_fold(root, |json, step| match json.items() {
                Some(items) => items.get(step.parse::<usize>().ok()?).copied(),
                None => json.member(step),
            })
    });
    Ok(found.map(unquoted).unwrap_or_default())
}

fn contains(arguments: &Arguments<'_>) -> Outcome {
    let is_wanted = |item: &JsonFragment<'_>| {
        let raw = item.raw();
        match arguments.value(1) {
            Value::Null => raw == "null",
            Value::Boolean(wanted) => raw.parse() == Ok(*wanted),
            Value::String(wanted) => item.string().is_some_and(|text| text == wanted.as_str()),
            Value::Double(wanted) => raw.contains(['.', 'e', 'E']) && raw.parse() == Ok(*wanted),
            Value::Decimal(wanted) => Decimal::parse(raw).as_ref() == Some(wanted),
            other => number::integer(other).is_some_and(|wanted| raw.parse() == Ok(wanted)),
        }
    };
    let json = match arguments.value(0) {
        Value::String(text) => JsonFragment::parse(text).ok().flatten(),
        _ => None,
    };
    let items = json.and_then(JsonFragment::items).unwrap_or_default();
    Ok(Value::Boolean(items.iter().any(is_wanted)))
}

fn concat(arguments: &Arguments<'_>) -> Outcome {
    let parts = (0..arguments.call().argument_count()).map(|index| parse(arguments.text(index)?));
    let parts: Option<Vec<_>> = parts.collect::<Result<_, _>>()?;
    let Some(joined) = parts.map(|parts| JsonFragment::concat(&parts)) else {
        return Ok(Value::Null);
    };
    check_length(joined.len())?;
    Ok(Value::String(joined.into()))
}
