//! Statements.

use super::{Parser, Result};
use crate::SqlError;
use crate::syntax::Variables;
use crate::syntax::ast::{
    Clause, ColumnDefinition, ColumnRole, CopyDirection, CopyFile, Create, CreateBody, DropSource,
    Ident, InsertSelect, InsertValues, Literal, Property, SourceKind, StatementKind,
};
use crate::syntax::lexer::TokenKind;

/// The first words of statements that Millbeck cannot run yet.
const UNSUPPORTED: [&str; 13] = [
    "ALTER",
    "ASSERT",
    "DELETE",
    "DESCRIBE",
    "EXPLAIN",
    "LIST",
    "PAUSE",
    "PRINT",
    "RESUME",
    "RUN",
    "SHOW",
    "TERMINATE",
    "WITH",
];

impl Parser<'_> {
    pub(in crate::syntax) fn statement(
        mut self,
        variables: &mut Variables,
    ) -> Result<StatementKind> {
        for word in UNSUPPORTED {
            self.refuse(word, &format!("the {word} statement"))?;
        }
        let mut definition = None;
        self.tried.push((0, "SELECT"));
        let kind = if self.at("SELECT") {
            StatementKind::Select(self.query()?)
        } else if self.eat("CREATE") {
            StatementKind::Create(self.create()?)
        } else if self.eat_phrase("INSERT", &["INTO"])? {
            self.insert()?
        } else if self.eat("COPY") {
            StatementKind::Copy(self.copy()?)
        } else if self.eat("DROP") {
            StatementKind::Drop(self.drop_source()?)
        } else if self.eat("SET") {
            let name = self.string("a setting's name")?;
            self.expect("=")?;
            StatementKind::Set {
                name,
                value: Some(self.string("a value")?),
            }
        } else if self.eat("UNSET") {
            StatementKind::Set {
                name: self.string("a setting's name")?,
                value: None,
            }
        } else if self.eat("DEFINE") {
            let name = self.word("a variable's name")?;
            self.expect("=")?;
            definition = Some((name, Some(self.string("a value")?)));
            StatementKind::Define
        } else if self.eat("UNDEFINE") {
            definition = Some((self.word("a variable's name")?, None));
            StatementKind::Define
        } else {
            return Err(self.none_fits());
        };
        if *self.peek() != TokenKind::End {
            self.expect(";")?;
        }
        match definition {
            Some((variable, Some(text))) => variables.define(&variable.name, text.value),
            Some((variable, None)) => variables.undefine(&variable.name),
            None => {}
        }
        Ok(kind)
    }

    /// The name of a property or a variable, which ignores case and may be a reserved word.
    fn word(&mut self, wanted: &str) -> Result<Ident> {
        match self.peek() {
            TokenKind::Word(name) | TokenKind::Quoted(name) | TokenKind::String(name) => {
                let name = name.to_uppercase();
                Ok(Ident {
                    name,
                    span: self.advance(),
                })
            }
            _ => Err(self.expected(wanted)),
        }
    }

    fn source_kind(&mut self, verb: &str) -> Result<Clause<SourceKind>> {
        for word in ["TYPE", "CONNECTOR"] {
            self.refuse(word, &format!("{verb} {word}"))?;
        }
        self.refuse("SINK", "CREATE CONNECTOR")?;
        self.spanned(|parser| {
            if parser.eat("STREAM") {
                return Ok(SourceKind::Stream);
            }
            parser.expect("TABLE").map(|()| SourceKind::Table)
        })
    }

    fn create(&mut self) -> Result<Create> {
        let or_replace = self.eat_phrase("OR", &["REPLACE"])?;
        let read_only = self.eat("SOURCE");
        let kind = self.source_kind("CREATE")?;
        let if_not_exists = self.ahead(1, "NOT") && self.eat_phrase("IF", &["NOT", "EXISTS"])?;
        let name = self.name(&format!("a name for the {}", kind.value))?;
        self.tried.push((self.position, "("));
        let body = if self.at("(") {
            Some(CreateBody::Columns(self.parenthesised(Self::column)?))
        } else if self.eat("FROM") {
            Some(CreateBody::File(self.string("a file's path")?))
        } else {
            None
        };
        let properties = self.properties()?;
        let body = match body {
            Some(body) => body,
            None if self.eat("AS") => CreateBody::Query(self.query()?),
            None => CreateBody::Columns(Vec::new()),
        };
        Ok(Create {
            kind,
            name,
            or_replace,
            read_only,
            if_not_exists,
            properties,
            body,
        })
    }

    fn column(&mut self) -> Result<ColumnDefinition> {
        let name = self.name("a column's name")?;
        let sql_type = self.sql_type()?;
        for word in ["HEADERS", "HEADER"] {
            self.refuse(word, &format!("a {word} column"))?;
        }
        let role = if self.eat_phrase("PRIMARY", &["KEY"])? {
            ColumnRole::PrimaryKey
        } else if self.eat("KEY") {
            ColumnRole::Key
        } else {
            ColumnRole::Value
        };
        Ok(ColumnDefinition {
            span: self.since(name.span),
            name,
            sql_type,
            role,
        })
    }

    fn properties(&mut self) -> Result<Vec<Property>> {
        if !self.eat("WITH") {
            return Ok(Vec::new());
        }
        let mut properties: Vec<Property> = Vec::new();
        self.parenthesised(|parser| {
            let name = parser.word("a property's name")?;
            if properties.iter().any(|earlier| earlier.name == name) {
                return Err(SqlError::mistake(
                    format!("{} is given twice", name.name),
                    name.span,
                ));
            }
            parser.expect("=")?;
            let value = parser.spanned(|parser| match parser.literal()? {
                Some(literal) => Ok(literal),
                None if parser.at_name() => Ok(Literal::String(parser.name("a value")?.name)),
                None => Err(parser.expected("a value")),
            })?;
            properties.push(Property { name, value });
            Ok(())
        })?;
        Ok(properties)
    }

    fn insert(&mut self) -> Result<StatementKind> {
        let target = self.name("a stream or table")?;
        let columns = if self.at("(") {
            self.parenthesised(|parser| parser.name("a column's name"))?
        } else {
            Vec::new()
        };
        if self.eat("VALUES") {
            let rows =
                self.list(|parser| parser.spanned(|parser| parser.parenthesised(Self::expr)))?;
            return Ok(StatementKind::InsertValues(InsertValues {
                target,
                columns,
                rows,
            }));
        }
        if !columns.is_empty() {
            return Err(self.none_fits());
        }
        let properties = self.properties()?;
        Ok(StatementKind::InsertSelect(InsertSelect {
            target,
            properties,
            query: self.query()?,
        }))
    }

    fn copy(&mut self) -> Result<CopyFile> {
        let source = self.name("a stream or table")?;
        let direction = if self.eat("FROM") {
            CopyDirection::From
        } else {
            self.expect("TO").map(|()| CopyDirection::To)?
        };
        let path = self.string("a file's path")?;
        Ok(CopyFile {
            source,
            direction,
            path,
            properties: self.properties()?,
        })
    }

    fn drop_source(&mut self) -> Result<DropSource> {
        let kind = self.source_kind("DROP")?;
        let if_exists = self.ahead(1, "EXISTS") && self.eat_phrase("IF", &["EXISTS"])?;
        let name = self.name("a stream or table")?;
        Ok(DropSource {
            kind,
            name,
            if_exists,
            delete_topic: self.eat_phrase("DELETE", &["TOPIC"])?,
        })
    }
}
