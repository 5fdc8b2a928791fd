//! `CREATE`, `ALTER` and `DROP`.

use super::types::TYPE_NAMES;
use super::{Parser, Result};
use crate::SqlError;
use crate::syntax::ast::{
    Alter, Clause, ColumnDefinition, ColumnRole, Connector, Create, CreateBody, CreateType,
    DropSource, Ident, Literal, Property, SourceKind, StatementKind,
};

impl Parser<'_> {
    pub(super) fn create(&mut self) -> Result<StatementKind> {
        if self.eat("TYPE") {
            return self.create_type();
        }
        if (self.at("SINK") || self.ahead(1, "CONNECTOR"))
            && let Some(kind) = self.connector_kind()
        {
            return self.create_connector(kind);
        }
        self.create_source().map(StatementKind::Create)
    }

    pub(super) fn create_source(&mut self) -> Result<Create> {
        let or_replace = self.eat_phrase("OR", &["REPLACE"])?;
        let read_only = self.eat("SOURCE");
        let kind = self.source_kind()?;
        let if_not_exists = self.if_not_exists()?;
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

    fn create_type(&mut self) -> Result<StatementKind> {
        let if_not_exists = self.if_not_exists()?;
        let name = self.type_name()?;
        if TYPE_NAMES.contains(&name.name.as_str()) {
            let message = format!("{name} is a built-in type, so choose another name");
            return Err(SqlError::mistake(message, name.span));
        }
        self.expect("AS")?;
        Ok(StatementKind::CreateType(CreateType {
            name,
            sql_type: self.sql_type()?,
            if_not_exists,
        }))
    }

    /// It ignores case, even if it is quoted.
    fn type_name(&mut self) -> Result<Ident> {
        let mut name = self.name("a type's name")?;
        name.name = name.name.to_uppercase();
        Ok(name)
    }

    pub(super) fn alter(&mut self) -> Result<StatementKind> {
        if self.at("SYSTEM") {
            let message = "settings cannot be changed for the whole system while it runs";
            return Err(SqlError::mistake(message, self.span())
                .with_help("SET 'name' = 'value' changes one for the statements that follow"));
        }
        let kind = self.source_kind()?;
        let name = self.name("a stream or table")?;
        let columns = self.list(|parser| {
            parser.expect("ADD")?;
            parser.eat("COLUMN");
            parser.column()
        })?;
        Ok(StatementKind::Alter(Alter {
            kind,
            name,
            columns,
        }))
    }

    pub(super) fn drop(&mut self) -> Result<StatementKind> {
        if self.eat("TYPE") {
            let if_exists = self.if_exists()?;
            let name = self.type_name()?;
            return Ok(StatementKind::DropType { name, if_exists });
        }
        if self.eat("CONNECTOR") {
            let if_exists = self.if_exists()?;
            let name = self.name("a connector's name")?;
            return Ok(StatementKind::Connector(Connector::Drop {
                name,
                if_exists,
            }));
        }
        Ok(StatementKind::Drop(DropSource {
            kind: self.source_kind()?,
            if_exists: self.if_exists()?,
            name: self.name("a stream or table")?,
            delete_topic: self.eat_phrase("DELETE", &["TOPIC"])?,
        }))
    }

    fn source_kind(&mut self) -> Result<Clause<SourceKind>> {
        self.spanned(|parser| {
            if parser.eat("STREAM") {
                return Ok(SourceKind::Stream);
            }
            parser.expect("TABLE").map(|()| SourceKind::Table)
        })
    }

    pub(super) fn if_not_exists(&mut self) -> Result<bool> {
        Ok(self.ahead(1, "NOT") && self.eat_phrase("IF", &["NOT", "EXISTS"])?)
    }

    fn if_exists(&mut self) -> Result<bool> {
        Ok(self.ahead(1, "EXISTS") && self.eat_phrase("IF", &["EXISTS"])?)
    }

    fn column(&mut self) -> Result<ColumnDefinition> {
        let name = self.name("a column's name")?;
        let sql_type = self.sql_type()?;
        let role = if self.eat_phrase("PRIMARY", &["KEY"])? {
            ColumnRole::PrimaryKey
        } else if self.eat("KEY") {
            ColumnRole::Key
        } else if self.eat_quietly("HEADERS") {
            ColumnRole::Header(None)
        } else if self.eat_quietly("HEADER") {
            self.expect("(")?;
            let header = self.string("a header's name")?.value;
            self.expect(")")?;
            ColumnRole::Header(Some(header))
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

    /// `WITH (...)`, if it is next.
    pub(super) fn properties(&mut self) -> Result<Vec<Property>> {
        if !self.eat("WITH") {
            return Ok(Vec::new());
        }
        self.property_list(|parser| parser.word("a property's name"))
    }

    pub(super) fn property_list(
        &mut self,
        name: fn(&mut Self) -> Result<Ident>,
    ) -> Result<Vec<Property>> {
        let mut properties: Vec<Property> = Vec::new();
        self.parenthesised(|parser| {
            let name = name(parser)?;
            if properties.iter().any(|earlier| earlier.name == name) {
                let message = format!("{} is given twice", name.name);
                return Err(SqlError::mistake(message, name.span));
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
}
