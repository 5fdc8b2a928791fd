//! Tells statements apart, and reads those that move rows or change the session.

use super::{Parser, Result};
use crate::SqlError;
use crate::syntax::Variables;
use crate::syntax::ast::{
    Assertion, ControlAction, CopyDirection, CopyFile, Ident, InsertSelect, InsertValues,
    Statement, StatementKind,
};
use crate::syntax::lexer::TokenKind;
use crate::syntax::normalise::normalise;

impl Parser<'_> {
    /// `is_for_tool` allows the statements that only a test or a shell can carry out.
    pub(in crate::syntax) fn whole_statement(
        mut self,
        variables: &mut Variables,
        is_for_tool: bool,
    ) -> Result<Statement> {
        let is_assertion = self.at("ASSERT")
            && ["VALUES", "NULL", "NO", "STREAM", "TABLE"]
                .iter()
                .any(|word| self.ahead(1, word));
        if !is_for_tool && (is_assertion || self.at("RUN") && self.ahead(1, "SCRIPT")) {
            let span = self.span().to(self.token(1).span);
            return Err(SqlError::mistake("this statement belongs in a test", span)
                .with_help("run its file with `millbeck test`"));
        }
        self.statement(variables)
    }

    /// Reads all the tokens that are left.
    pub(super) fn statement(&mut self, variables: &mut Variables) -> Result<Statement> {
        let first = self.position;
        let kind = self.statement_kind(variables)?;
        self.end_of_statement()?;
        Ok(Statement {
            kind,
            span: self.since(self.token(first).span),
            normalised: normalise(&self.tokens[first..]),
        })
    }

    fn end_of_statement(&mut self) -> Result<()> {
        match self.peek() {
            TokenKind::End => Ok(()),
            _ => self.expect(";"),
        }
    }

    fn statement_kind(&mut self, variables: &mut Variables) -> Result<StatementKind> {
        if self.at("UPDATE") {
            return Err(
                SqlError::mistake("no statement begins with UPDATE", self.span())
                    .with_help("to change a table's row, INSERT another with its key"),
            );
        }
        if self.at("SELECT")
            && let Some(items) = self.select_without_from()?
        {
            return Ok(StatementKind::SelectConstants(items));
        }
        self.tried.push((self.position, "SELECT"));
        if self.at("SELECT") || self.at("WITH") {
            self.query().map(StatementKind::Select)
        } else if self.eat("CREATE") {
            self.create()
        } else if self.eat_phrase("INSERT", &["INTO"])? {
            self.insert()
        } else if self.eat("DELETE") {
            self.delete().map(StatementKind::InsertValues)
        } else if self.eat("COPY") {
            self.copy().map(StatementKind::Copy)
        } else if self.eat("ALTER") {
            self.alter()
        } else if self.eat("DROP") {
            self.drop()
        } else if self.eat("SHOW") || self.eat_quietly("LIST") {
            self.show(variables)
        } else if self.eat("DESCRIBE") {
            self.describe()
        } else if self.eat("EXPLAIN") {
            self.explain(variables)
        } else if self.eat("PRINT") {
            self.print()
        } else if self.eat("TERMINATE") {
            self.control(ControlAction::Terminate)
        } else if self.eat("PAUSE") {
            self.control(ControlAction::Pause)
        } else if self.eat("RESUME") {
            self.control(ControlAction::Resume)
        } else if self.eat("ASSERT") {
            self.assertion()
        } else if self.eat_quietly("RUN") {
            self.expect("SCRIPT")?;
            self.string("a file's path").map(StatementKind::RunScript)
        } else {
            self.session_change(variables)
        }
    }

    fn session_change(&mut self, variables: &mut Variables) -> Result<StatementKind> {
        if self.eat("SET") {
            let name = self.string("a setting's name")?;
            self.expect("=")?;
            let value = Some(self.string("a value")?);
            Ok(StatementKind::Set { name, value })
        } else if self.eat("UNSET") {
            let name = self.string("a setting's name")?;
            Ok(StatementKind::Set { name, value: None })
        } else if self.eat("DEFINE") {
            let name = self.word("a variable's name")?;
            self.expect("=")?;
            let text = self.string("a value")?;
            self.end_of_statement()?;
            variables.define(&name.name, text.value);
            Ok(StatementKind::Define)
        } else if self.eat("UNDEFINE") {
            let name = self.word("a variable's name")?;
            self.end_of_statement()?;
            variables.undefine(&name.name);
            Ok(StatementKind::Define)
        } else {
            Err(self.expected("a statement, such as SELECT, CREATE or INSERT"))
        }
    }

    /// The name of a property or a variable, which ignores case and may be a reserved word.
    pub(super) fn word(&mut self, wanted: &str) -> Result<Ident> {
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

    fn insert(&mut self) -> Result<StatementKind> {
        if ["(", "VALUES", "KEY"]
            .iter()
            .any(|next| self.ahead(1, next))
        {
            return self
                .rows(&["VALUES", "KEY"])
                .map(StatementKind::InsertValues);
        }
        let target = self.name("a stream or table")?;
        self.tried.push((self.position, "VALUES"));
        let names_query = self.at("WITH") && self.ahead(2, "AS");
        Ok(StatementKind::InsertSelect(InsertSelect {
            target,
            properties: if names_query {
                Vec::new()
            } else {
                self.properties()?
            },
            query: self.query()?,
        }))
    }

    /// `source [(columns)] VALUES|KEY (...), ...`, with one of `openers` before the rows.
    fn rows(&mut self, openers: &[&'static str]) -> Result<InsertValues> {
        let target = self.name("a stream or table")?;
        let columns = if self.at("(") {
            self.parenthesised(|parser| parser.name("a column's name"))?
        } else {
            Vec::new()
        };
        let is_deletion = self.at("KEY");
        if !openers.iter().any(|opener| self.eat(opener)) {
            return Err(self.none_fits());
        }
        Ok(InsertValues {
            target,
            columns,
            rows: self
                .long_list(|parser| parser.spanned(|parser| parser.parenthesised(Self::expr)))?,
            is_deletion,
            condition: None,
        })
    }

    fn assertion(&mut self) -> Result<StatementKind> {
        let assertion = if self.eat("VALUES") {
            Assertion::Records(self.rows(&["VALUES"])?)
        } else if self.eat_phrase("NULL", &["VALUES"])? {
            Assertion::Records(self.rows(&["KEY"])?)
        } else if self.eat_phrase("NO", &["MORE", "VALUES"])? {
            Assertion::NoMore(self.name("a stream or table")?)
        } else if self.at("STREAM") || self.at("TABLE") {
            Assertion::Source(self.create_source()?)
        } else {
            return self.await_resource();
        };
        Ok(StatementKind::Assert(assertion))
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
}
