//! Types and durations.

use millbeck_formats::{Field, SqlType};

use super::{Parser, Result};
use crate::SqlError;
use crate::syntax::ast::{Clause, TimeUnit};
use crate::syntax::lexer::TokenKind;

pub(super) const TYPE_NAMES: [&str; 15] = [
    "BOOLEAN",
    "INT",
    "INTEGER",
    "BIGINT",
    "DOUBLE",
    "DECIMAL",
    "STRING",
    "VARCHAR",
    "BYTES",
    "DATE",
    "TIME",
    "TIMESTAMP",
    "ARRAY",
    "MAP",
    "STRUCT",
];

/// Arithmetic on precisions must not overflow, nor a scale fill the memory with zeros.
const MAX_PRECISION: u32 = 10_000;

impl Parser<'_> {
    pub(super) fn sql_type(&mut self) -> Result<SqlType> {
        let first = self.position;
        let Clause { value, span } = self.spanned(Self::any_type)?;
        let parts = SqlType::count_parts([&value]);
        let parts = parts.map_err(|error| SqlError::mistake(error.to_string(), span))?;
        // A name can stand for a type of any size, as often as it is written.
        let unwritten = parts.saturating_sub(self.position - first);
        self.growth.add_nodes(unwritten, span)?;
        Ok(value)
    }

    fn any_type(&mut self) -> Result<SqlType> {
        let (TokenKind::Word(word) | TokenKind::Quoted(word)) = self.peek().clone() else {
            return Err(self.expected("a type"));
        };
        let span = self.advance();
        Ok(match word.as_str() {
            "BOOLEAN" => SqlType::Boolean,
            "INT" | "INTEGER" => SqlType::Int,
            "BIGINT" => SqlType::BigInt,
            "DOUBLE" => SqlType::Double,
            "STRING" => SqlType::String,
            "VARCHAR" => self.varchar()?,
            "BYTES" => SqlType::Bytes,
            "DATE" => SqlType::Date,
            "TIME" => SqlType::Time,
            "TIMESTAMP" => SqlType::Timestamp,
            "DECIMAL" => self.decimal()?,
            "ARRAY" | "MAP" | "STRUCT" => self.nested(|parser| parser.container(&word))?,
            _ => {
                if let Some(named) = self.aliases.get(&word.to_uppercase()) {
                    return Ok(named.clone());
                }
                let aliases = self.aliases.keys().map(String::as_str);
                let usual = match word.as_str() {
                    "TEXT" | "CHAR" => "STRING",
                    "FLOAT" | "REAL" => "DOUBLE",
                    "LONG" => "BIGINT",
                    "SMALLINT" | "TINYINT" => "INTEGER",
                    "BOOL" => "BOOLEAN",
                    "NUMERIC" | "NUMBER" => "DECIMAL",
                    "DATETIME" => "TIMESTAMP",
                    other => other,
                };
                return Err(SqlError::mistake(format!("there is no type {word}"), span)
                    .suggest(usual, aliases.chain(TYPE_NAMES)));
            }
        })
    }

    fn varchar(&mut self) -> Result<SqlType> {
        if self.eat_quietly("(") {
            self.expect("STRING").map_err(|error| {
                error.with_help("VARCHAR takes no length; write VARCHAR or STRING")
            })?;
            self.expect(")")?;
        }
        Ok(SqlType::String)
    }

    fn decimal(&mut self) -> Result<SqlType> {
        let start = self.span();
        let help = "give the digits in all and those after the point, as in DECIMAL(10, 2)";
        let digits = self
            .parenthesised(Self::whole_number)
            .map_err(|error| error.with_help(help))?;
        match digits[..] {
            [precision @ 1..=MAX_PRECISION, scale] if scale <= precision => {
                Ok(SqlType::Decimal { precision, scale })
            }
            _ => {
                let message = format!(
                    "a DECIMAL needs a precision from 1 to {MAX_PRECISION}, and a scale that is no greater"
                );
                Err(SqlError::mistake(message, self.since(start)).with_help(help))
            }
        }
    }

    fn container(&mut self, word: &str) -> Result<SqlType> {
        if word == "STRUCT" && self.eat_quietly("<>") {
            return Ok(SqlType::Struct([].into()));
        }
        self.expect("<")?;
        if word == "STRUCT" {
            return self.struct_fields();
        }
        let first = self.any_type()?.into();
        let container = if word == "MAP" {
            self.expect(",")?;
            SqlType::Map(first, self.any_type()?.into())
        } else {
            SqlType::Array(first)
        };
        self.expect(">")?;
        Ok(container)
    }

    fn struct_fields(&mut self) -> Result<SqlType> {
        let mut fields: Vec<Field> = Vec::new();
        self.list_until(">", |parser| {
            let name = parser.name("a field's name")?;
            if fields.iter().any(|field| field.name == name.name) {
                return Err(SqlError::mistake(
                    format!("this struct has two fields named {name}"),
                    name.span,
                ));
            }
            fields.push(Field::new(name.name, parser.any_type()?));
            Ok(())
        })?;
        Ok(SqlType::Struct(fields.into()))
    }

    pub(super) fn duration_ms(&mut self) -> Result<i64> {
        let start = self.span();
        let count: i64 = self.whole_number()?;
        let unit = match self.peek() {
            TokenKind::Word(word) => TimeUnit::from_word(word),
            _ => None,
        };
        let Some(unit) = unit else {
            let units = ["MILLISECONDS", "SECONDS", "MINUTES", "HOURS", "DAYS"];
            self.tried.extend(units.map(|unit| (self.position, unit)));
            let singulars = units.map(|unit| unit.trim_end_matches('S'));
            return Err(self
                .none_fits()
                .suggest(&self.peek().to_string(), singulars));
        };
        self.advance();
        // Leaves room to add a few durations to a timestamp.
        let length_ms = count
            .checked_mul(unit.length_ms())
            .filter(|ms| *ms <= i64::MAX / 8);
        length_ms.ok_or_else(|| SqlError::mistake("this duration is too long", self.since(start)))
    }
}
