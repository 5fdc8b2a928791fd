use millbeck_sql::functions::{Fold, Function, Overload, Registry, Type, Value};

use crate::expressions::{check_cases, check_examples};

#[test]
fn functions_give_their_outcomes() {
    check_cases(include_str!("functions.txt"), &Registry::builtin());
}

#[test]
fn functions_agree_with_java() {
    check_cases(include_str!("java.txt"), &Registry::builtin());
}

fn users_functions() -> Registry {
    let named = |parameters: &[Type], name: &'static str| {
        Overload::new(parameters, Type::STRING, move |_| {
            Ok(Value::String(name.into()))
        })
    };
    let which = vec![
        named(&[Type::BIGINT.repeated()], "variadic"),
        named(&[Type::BIGINT], "fixed"),
        named(&[Type::T], "generic"),
        named(
            &[Type::STRING, Type::ANY.repeated(), Type::BOOLEAN],
            "middle",
        ),
    ];
    let first = Overload::of(|text: &str, count: Option<i32>| {
        text[..count.unwrap_or(1) as usize].to_owned()
    });
    let fragile = Overload::aggregate([Type::INT], Type::INT, |_| {
        Ok(Fold::new(
            [Value::Null],
            |_, _| panic!("dropped"),
            |_, _| Ok(()),
        ))
    });
    let mut registry = Registry::builtin();
    for (name, overloads) in [
        ("which", which),
        ("first", vec![first]),
        (
            "liar",
            vec![Overload::new([], Type::INT, |_| Ok(Value::BigInt(1)))],
        ),
        (
            "number",
            vec![Overload::of(|text: &str| text.parse::<i32>())],
        ),
        ("fragile", vec![fragile]),
    ] {
        let function = Function::new(name, "For a test.", overloads);
        registry.register(function).expect("the function is valid");
    }
    registry
}

#[test]
fn a_users_overloads_are_chosen_by_how_well_they_fit() {
    let cases = "WHICH(big) ==> fixed: STRING
        WHICH(i) ==> generic: STRING
        WHICH(i, i) ==> variadic: STRING
        WHICH() ==> variadic: STRING
        WHICH(s, 1, ts, TRUE) || WHICH(s, TRUE) ==> middlemiddle: STRING
        FIRST(s, NULL) || FIRST(s, 2) ==> HHe: STRING
        FIRST(NULL, 2) ==> null: STRING";
    check_cases(cases, &users_functions());
}

#[test]
fn a_users_fault_fails_only_the_row() {
    let cases = "FIRST(s, 9) ==> fails: FIRST: it panicked: ...out of bounds...
        LIAR() ==> fails: LIAR: its result is not of its declared type, INTEGER
        IFNULL(NUMBER(s), 0) ==> 0: INTEGER; reported: NUMBER: invalid digit found in string
        FRAGILE(x) for x in ARRAY[1] ==> fails: FRAGILE: it panicked: dropped";
    check_cases(cases, &users_functions());
}

#[test]
fn unclear_declarations_are_refused() {
    let taking = |parameters: &[Type]| Overload::new(parameters, Type::INT, |_| Ok(Value::Null));
    let table = Overload::table([], Type::INT, |_| Ok(Vec::new()));
    for (name, overloads, reason) in [
        ("len", vec![taking(&[])], "another function has that name"),
        ("f", vec![], "it has no overloads"),
        ("f", vec![taking(&[]), table], "all table functions"),
        (
            "f",
            vec![taking(&[Type::INT.optional(), Type::INT])],
            "at its end",
        ),
        (
            "f",
            vec![taking(&[Type::T.repeated(), Type::T.repeated()])],
            "at its end",
        ),
    ] {
        let refusal = Registry::builtin().register(Function::new(name, "", overloads));
        assert!(
            refusal.unwrap_err().to_string().ends_with(reason),
            "{reason}"
        );
    }
}

#[test]
fn a_description_has_signatures_and_examples() {
    let description = Registry::builtin().get("substring").unwrap().describe();
    assert!(
        description.contains("SUBSTRING(whole BYTES, start INTEGER, [length INTEGER]) -> BYTES")
    );
    assert!(description.ends_with("SUBSTRING('millbeck', -4, 3)  -- bec\n"));
}

#[test]
fn every_function_has_an_example_that_holds() {
    let registry = Registry::builtin();
    for function in registry.functions() {
        assert!(!function.examples().is_empty(), "{}", function.name());
    }
    check_examples(&registry.reference());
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
