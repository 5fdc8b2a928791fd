//! Runs SQL inside a program, with a table function and an aggregate of its own.

use std::error::Error;
use std::io;
use std::sync::mpsc::{self, Sender};

use millbeck_sql::functions::{Field, Fold, Function, Overload, Type, Value};
use millbeck_sql::{Engine, EngineOptions, Listener, RowSink};

const SQL: &str = "
    CREATE STREAM notes (author STRING, text STRING);
    CREATE STREAM words AS SELECT author, WORDS(text) AS word FROM notes;
    CREATE TABLE longest AS SELECT author, LONGEST(word) AS word FROM words GROUP BY author;
    INSERT INTO notes VALUES ('ann', 'the wheel is turning'), ('bo', 'sluice shut'), ('ann', 'all well');
    SELECT word FROM longest WHERE author IN ('ann', 'bo');";

fn words() -> Function {
    let overload = Overload::table([Type::STRING], Type::STRING, |arguments| {
        let words = arguments.text(0)?.split_whitespace();
        Ok(words.map(|word| Value::String(word.into())).collect())
    });
    Function::new("WORDS", "A row for each word.", [overload])
}

fn longest() -> Function {
    let length = |value: &Value| match value {
        Value::String(text) => Some(text.chars().count()),
        _ => None,
    };
    // A row and another session's state look alike here: each is one string.
    let keep_longer = move |state: &mut [Value], other: &[Value]| {
        if length(&other[0]) > length(&state[0]) {
            state[0] = other[0].clone();
        }
        Ok(())
    };
    let overload = Overload::aggregate([Type::STRING], Type::STRING, move |_| {
        Ok(Fold::new([Value::Null], keep_longer, keep_longer))
    });
    Function::new("LONGEST", "The longest string.", [overload])
}

/// Sends on the rows of every result.
struct Rows(Sender<Vec<Value>>);

impl Listener for Rows {
    fn open_result(&mut self, _columns: &[Field]) -> io::Result<Box<dyn RowSink>> {
        Ok(Box::new(Self(self.0.clone())))
    }
}

impl RowSink for Rows {
    fn row(&mut self, values: &[Value]) -> io::Result<()> {
        self.0.send(values.to_vec()).map_err(io::Error::other)
    }
}

fn longest_words() -> Result<Vec<Vec<Value>>, Box<dyn Error>> {
    let mut options = EngineOptions::default();
    options.functions.register(words())?;
    options.functions.register(longest())?;
    let mut engine = Engine::open(&options)?;
    let (sender, rows) = mpsc::channel();
    engine
        .execute(SQL, &mut Rows(sender))
        .map_err(|errors| errors[0].render(SQL, None, false))?;
    engine.stop()?;
    Ok(rows.try_iter().collect())
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("{:?}", longest_words()?);
    Ok(())
}

#[test]
fn the_queries_call_the_functions() -> Result<(), Box<dyn Error>> {
    let expected = ["turning", "sluice"].map(|word| [Value::String(word.into())]);
    assert_eq!(longest_words()?, expected);
    Ok(())
}
