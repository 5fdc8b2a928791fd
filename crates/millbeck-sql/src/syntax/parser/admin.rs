//! Statements that look at the system or steer it.

use super::{Parser, Result};
use crate::SqlError;
use crate::syntax::Variables;
use crate::syntax::ast::{
    Await, Clause, Connector, ConnectorKind, Control, ControlAction, Ident, Inspection, Print,
    Resource, SourceKind, StatementKind, Subject,
};
use crate::syntax::lexer::TokenKind;

impl Parser<'_> {
    pub(super) fn control(&mut self, action: ControlAction) -> Result<StatementKind> {
        let query = if self.eat("ALL") {
            None
        } else {
            Some(self.name("a query's id")?)
        };
        Ok(StatementKind::Control(Control { action, query }))
    }

    pub(super) fn show(&mut self, variables: &Variables) -> Result<StatementKind> {
        let subject = if let Some(kind) = self.plural_kind() {
            Subject::Sources(kind)
        } else if self.eat("QUERIES") {
            Subject::Queries
        } else if self.eat("TOPICS") {
            Subject::Topics { with_hidden: false }
        } else if self.eat_phrase("ALL", &["TOPICS"])? {
            Subject::Topics { with_hidden: true }
        } else if self.eat("FUNCTIONS") {
            return Ok(plain(Subject::Functions));
        } else if self.eat("TYPES") {
            return Ok(plain(Subject::Types));
        } else if self.eat("PROPERTIES") {
            return Ok(plain(Subject::Properties));
        } else if self.eat("VARIABLES") {
            return Ok(plain(Subject::Variables(variables.all())));
        } else if self.eat_phrase("CONNECTOR", &["PLUGINS"])? {
            return Ok(StatementKind::Connector(Connector::Plugins));
        } else {
            let kind = self.connector_kind();
            self.expect("CONNECTORS")?;
            return Ok(StatementKind::Connector(Connector::List(kind)));
        };
        Ok(self.extended(subject))
    }

    pub(super) fn describe(&mut self) -> Result<StatementKind> {
        if self.at("EXTENDED") {
            return Err(self
                .expected("a stream or table")
                .with_help("EXTENDED comes after the name"));
        }
        // `FUNCTION` and `TABLES` are not reserved, so a source may have either name.
        let is_last = self.token(self.position + 1).kind == TokenKind::End;
        if !is_last && !self.ahead(1, "EXTENDED") && self.eat("FUNCTION") {
            return Ok(plain(Subject::Function(self.word("a function's name")?)));
        }
        if self.eat("CONNECTOR") {
            let name = self.name("a connector's name")?;
            return Ok(StatementKind::Connector(Connector::Describe(name)));
        }
        let subject = match self.plural_kind() {
            Some(kind) => Subject::EachSource(kind),
            None => Subject::Source(self.name("a stream or table")?),
        };
        Ok(self.extended(subject))
    }

    pub(super) fn explain(&mut self, variables: &mut Variables) -> Result<StatementKind> {
        let subject = if ["SELECT", "WITH", "CREATE", "INSERT"]
            .iter()
            .any(|word| self.at(word))
        {
            Subject::Statement(self.statement(variables)?.into())
        } else {
            Subject::Query(self.name("a query's id, or a statement that has a SELECT")?)
        };
        Ok(plain(subject))
    }

    fn plural_kind(&mut self) -> Option<SourceKind> {
        let stream = self.eat("STREAMS").then_some(SourceKind::Stream);
        stream.or_else(|| self.eat("TABLES").then_some(SourceKind::Table))
    }

    fn extended(&mut self, subject: Subject) -> StatementKind {
        let is_extended = self.eat("EXTENDED");
        StatementKind::Inspect(Inspection {
            subject,
            is_extended,
        })
    }

    pub(super) fn print(&mut self) -> Result<StatementKind> {
        let topic = self.exact_name("a topic")?;
        let from_beginning = self.eat_phrase("FROM", &["BEGINNING"])?;
        let mut interval = 1;
        if self.eat("INTERVAL") || self.eat("SAMPLE") {
            let span = self.span();
            interval = self.whole_number()?;
            if interval == 0 {
                return Err(SqlError::mistake("the interval is at least 1", span));
            }
        }
        let limit = self.eat("LIMIT").then(|| self.whole_number()).transpose()?;
        Ok(StatementKind::Print(Print {
            topic,
            from_beginning,
            interval,
            limit,
        }))
    }

    /// What follows `ASSERT`, when that is about a topic or a schema.
    pub(super) fn await_resource(&mut self) -> Result<StatementKind> {
        let exists = !self.eat_phrase("NOT", &["EXISTS"])?;
        let resource = if self.eat("TOPIC") {
            self.awaited_topic()?
        } else {
            self.expect("SCHEMA")?;
            let subject = self.eat("SUBJECT").then(|| self.exact_name("a subject"));
            let subject = subject.transpose()?.map(|name| name.value);
            let id = self.eat("ID").then(|| self.whole_number()).transpose()?;
            if subject.is_none() && id.is_none() {
                return Err(self.expected("SUBJECT or ID"));
            }
            Resource::Schema { subject, id }
        };
        let timeout_ms = self
            .eat("TIMEOUT")
            .then(|| self.duration_ms())
            .transpose()?;
        Ok(StatementKind::Await(Await {
            resource,
            exists,
            timeout_ms,
        }))
    }

    fn awaited_topic(&mut self) -> Result<Resource> {
        let name = self.exact_name("a topic")?;
        let (mut partitions, mut replicas) = (None, None);
        if self.eat("WITH") {
            self.parenthesised(|parser| {
                if parser.eat_phrase("PARTITIONS", &["="])? {
                    partitions = Some(parser.whole_number()?);
                } else if parser.eat_phrase("REPLICAS", &["="])? {
                    replicas = Some(parser.whole_number()?);
                } else {
                    return Err(parser.none_fits());
                }
                Ok(())
            })?;
        }
        Ok(Resource::Topic {
            name,
            partitions,
            replicas,
        })
    }

    /// A string, or a name in the case that it was written in.
    fn exact_name(&mut self, wanted: &str) -> Result<Clause<String>> {
        let span = self.span();
        let written = &self.text[span.start..span.end];
        let value = match self.peek() {
            TokenKind::String(name) | TokenKind::Quoted(name) => name.clone(),
            TokenKind::Word(_) if self.at_name() => written.to_owned(),
            _ => return Err(self.expected(wanted)),
        };
        self.advance();
        Ok(Clause { value, span })
    }

    pub(super) fn connector_kind(&mut self) -> Option<ConnectorKind> {
        let source = self.eat("SOURCE").then_some(ConnectorKind::Source);
        source.or_else(|| self.eat("SINK").then_some(ConnectorKind::Sink))
    }

    pub(super) fn create_connector(&mut self, kind: ConnectorKind) -> Result<StatementKind> {
        self.expect("CONNECTOR")?;
        let if_not_exists = self.if_not_exists()?;
        let name = self.name("a connector's name")?;
        self.expect("WITH")?;
        let settings = self.property_list(|parser| {
            let Clause { value: name, span } = parser.exact_name("a setting's name")?;
            Ok(Ident { name, span })
        })?;
        Ok(StatementKind::Connector(Connector::Create {
            name,
            kind,
            if_not_exists,
            settings,
        }))
    }
}

fn plain(subject: Subject) -> StatementKind {
    StatementKind::Inspect(Inspection {
        subject,
        is_extended: false,
    })
}
