//! Statements.

use std::fmt;

use millbeck_formats::SqlType;

use super::{
    Assertion, Await, Clause, Connector, Control, Expr, Ident, Inspection, Literal, Print, Query,
    SelectItem,
};
use crate::syntax::Span;

/// One statement of a script.
#[derive(Debug, Clone)]
pub struct Statement {
    /// What it is.
    pub kind: StatementKind,
    /// Where it was written, without its `;`.
    pub span: Span,
    /// Its text with variables filled in, and with comments, spacing and the case of bare words
    /// evened out. It parses to the same statement, and changes only when the meaning may have.
    pub normalised: String,
}

/// The kinds of statement.
#[derive(Debug, Clone)]
pub enum StatementKind {
    /// `CREATE STREAM|TABLE`, in all its forms.
    Create(Create),
    /// `INSERT INTO ... VALUES`, or `DELETE`.
    InsertValues(InsertValues),
    /// `INSERT INTO ... SELECT`.
    InsertSelect(InsertSelect),
    /// A pull or push query.
    Select(Box<Query>),
    /// `SELECT` without `FROM`.
    SelectConstants(Clause<Vec<SelectItem>>),
    /// `DROP STREAM|TABLE`.
    Drop(DropSource),
    /// `ALTER STREAM|TABLE`.
    Alter(Alter),
    /// `CREATE TYPE`.
    CreateType(CreateType),
    /// `DROP TYPE [IF EXISTS] name`.
    DropType {
        /// The type.
        name: Ident,
        /// `IF EXISTS`.
        if_exists: bool,
    },
    /// `TERMINATE`, `PAUSE` or `RESUME`.
    Control(Control),
    /// `SHOW`, `DESCRIBE` or `EXPLAIN`.
    Inspect(Inspection),
    /// `PRINT`.
    Print(Print),
    /// `ASSERT TOPIC|SCHEMA`.
    Await(Await),
    /// A statement about connectors.
    Connector(Connector),
    /// An assertion of a test. Only `Reader::for_tool` gives one.
    Assert(Assertion),
    /// `RUN SCRIPT 'path'`, likewise.
    RunScript(Clause<String>),
    /// `COPY`.
    Copy(CopyFile),
    /// `SET 'name' = 'value'`, or without a value `UNSET 'name'`.
    Set {
        /// The setting.
        name: Clause<String>,
        /// Its new value.
        value: Option<Clause<String>>,
    },
    /// `DEFINE` or `UNDEFINE`, which the parser has already carried out.
    Define,
}

/// Stream or table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SourceKind {
    /// Every record is an event.
    Stream,
    /// Every record replaces the last one of its key.
    Table,
}

impl SourceKind {
    /// `STREAM` or `TABLE`.
    pub fn keyword(self) -> &'static str {
        match self {
            Self::Stream => "STREAM",
            Self::Table => "TABLE",
        }
    }
}

impl fmt::Display for SourceKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.keyword().to_lowercase())
    }
}

/// `CREATE [OR REPLACE] [SOURCE] STREAM|TABLE [IF NOT EXISTS] name ...`.
#[derive(Debug, Clone)]
pub struct Create {
    /// Stream or table.
    pub kind: Clause<SourceKind>,
    /// The new source.
    pub name: Ident,
    /// `OR REPLACE`.
    pub or_replace: bool,
    /// `SOURCE`.
    pub read_only: bool,
    /// `IF NOT EXISTS`.
    pub if_not_exists: bool,
    /// What is in `WITH (...)`.
    pub properties: Vec<Property>,
    /// Where the columns come from.
    pub body: CreateBody,
}

/// Where a new source's columns come from.
#[derive(Debug, Clone)]
pub enum CreateBody {
    /// A list, which may be empty.
    Columns(Vec<ColumnDefinition>),
    /// `AS SELECT`.
    Query(Box<Query>),
    /// `FROM 'path'`.
    File(Clause<String>),
}

/// A column of a declaration.
#[derive(Debug, Clone)]
pub struct ColumnDefinition {
    /// Its name.
    pub name: Ident,
    /// Its type.
    pub sql_type: SqlType,
    /// Which part of a record holds it.
    pub role: ColumnRole,
    /// Where the whole definition was written.
    pub span: Span,
}

/// Which part of a record holds a column.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ColumnRole {
    /// The value.
    Value,
    /// `KEY`.
    Key,
    /// `PRIMARY KEY`.
    PrimaryKey,
    /// `HEADER('name')`, or without a name `HEADERS`.
    Header(Option<String>),
}

/// `ALTER STREAM|TABLE name ADD COLUMN ..., ...`.
#[derive(Debug, Clone)]
pub struct Alter {
    /// Stream or table.
    pub kind: Clause<SourceKind>,
    /// The source.
    pub name: Ident,
    /// The new columns.
    pub columns: Vec<ColumnDefinition>,
}

/// `CREATE TYPE [IF NOT EXISTS] name AS type`.
#[derive(Debug, Clone)]
pub struct CreateType {
    /// Its name, in upper case.
    pub name: Ident,
    /// What that stands for.
    pub sql_type: SqlType,
    /// `IF NOT EXISTS`.
    pub if_not_exists: bool,
}

/// `name = value` inside `WITH (...)`.
#[derive(Debug, Clone)]
pub struct Property {
    /// The name, in upper case however it was written.
    pub name: Ident,
    /// The value. A bare word is a string.
    pub value: Clause<Literal>,
}

/// `INSERT INTO target [(columns)] VALUES (...), ...`.
#[derive(Debug, Clone)]
pub struct InsertValues {
    /// The stream or table.
    pub target: Ident,
    /// The columns that the values fill. If empty, keys and then values.
    pub columns: Vec<Ident>,
    /// At least one row.
    pub rows: Vec<Clause<Vec<Expr>>>,
    /// `KEY` in place of `VALUES`: each record has a key and a null value.
    pub is_deletion: bool,
    /// If it was written `DELETE FROM target WHERE ...`, the condition that gave its keys.
    pub condition: Option<Span>,
}

/// `INSERT INTO target [WITH (...)] query`.
#[derive(Debug, Clone)]
pub struct InsertSelect {
    /// The stream.
    pub target: Ident,
    /// What is in `WITH (...)`.
    pub properties: Vec<Property>,
    /// The rows.
    pub query: Box<Query>,
}

/// `DROP STREAM|TABLE [IF EXISTS] name [DELETE TOPIC]`.
#[derive(Debug, Clone)]
pub struct DropSource {
    /// Stream or table.
    pub kind: Clause<SourceKind>,
    /// The source.
    pub name: Ident,
    /// `IF EXISTS`.
    pub if_exists: bool,
    /// `DELETE TOPIC`.
    pub delete_topic: bool,
}

/// `COPY source FROM|TO 'path' [WITH (...)]`.
#[derive(Debug, Clone)]
pub struct CopyFile {
    /// The stream or table.
    pub source: Ident,
    /// Which way the rows go.
    pub direction: CopyDirection,
    /// The file, or `-`.
    pub path: Clause<String>,
    /// What is in `WITH (...)`.
    pub properties: Vec<Property>,
}

/// Which way `COPY` moves rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CopyDirection {
    /// From the file.
    From,
    /// To the file.
    To,
}
