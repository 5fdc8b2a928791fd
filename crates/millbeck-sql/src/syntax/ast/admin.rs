//! Statements that look at the system or steer it, and change no stream or table.

use super::{Clause, Ident, Property, SourceKind, Statement};

/// `TERMINATE|PAUSE|RESUME id|ALL`.
#[derive(Debug, Clone)]
pub struct Control {
    /// What to do.
    pub action: ControlAction,
    /// The query, or `None` for all.
    pub query: Option<Ident>,
}

/// What can be done to a query.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ControlAction {
    /// End it for good.
    Terminate,
    /// Stop it, and keep its state.
    Pause,
    /// Let it go on.
    Resume,
}

/// `SHOW`, `DESCRIBE` or `EXPLAIN`.
#[derive(Debug, Clone)]
pub struct Inspection {
    /// What is asked about.
    pub subject: Subject,
    /// `EXTENDED`.
    pub is_extended: bool,
}

/// What an [`Inspection`] asks about.
#[derive(Debug, Clone)]
pub enum Subject {
    /// `SHOW STREAMS|TABLES`.
    Sources(SourceKind),
    /// `DESCRIBE STREAMS|TABLES`.
    EachSource(SourceKind),
    /// `DESCRIBE name`.
    Source(Ident),
    /// `SHOW QUERIES`.
    Queries,
    /// `EXPLAIN id`.
    Query(Ident),
    /// `EXPLAIN statement`.
    Statement(Box<Statement>),
    /// `SHOW [ALL] TOPICS`.
    Topics {
        /// `ALL`.
        with_hidden: bool,
    },
    /// `SHOW FUNCTIONS`.
    Functions,
    /// `DESCRIBE FUNCTION name`.
    Function(Ident),
    /// `SHOW TYPES`.
    Types,
    /// `SHOW PROPERTIES`.
    Properties,
    /// `SHOW VARIABLES`, with their names and values at that point of the script.
    Variables(Vec<(String, String)>),
}

/// `PRINT topic [FROM BEGINNING] [INTERVAL k] [LIMIT k]`.
#[derive(Debug, Clone)]
pub struct Print {
    /// The topic, in the case that it was written in.
    pub topic: Clause<String>,
    /// `FROM BEGINNING`.
    pub from_beginning: bool,
    /// One record in this many is printed. It is at least 1.
    pub interval: u64,
    /// `LIMIT`.
    pub limit: Option<u64>,
}

/// `ASSERT [NOT EXISTS] TOPIC|SCHEMA ... [TIMEOUT duration]`.
#[derive(Debug, Clone)]
pub struct Await {
    /// What is looked for.
    pub resource: Resource,
    /// False for `NOT EXISTS`.
    pub exists: bool,
    /// `TIMEOUT`.
    pub timeout_ms: Option<i64>,
}

/// What an [`Await`] looks for.
#[derive(Debug, Clone)]
pub enum Resource {
    /// A topic.
    Topic {
        /// Its name.
        name: Clause<String>,
        /// `PARTITIONS`.
        partitions: Option<u32>,
        /// `REPLICAS`.
        replicas: Option<u16>,
    },
    /// A schema, of which one or both are given.
    Schema {
        /// `SUBJECT`.
        subject: Option<String>,
        /// `ID`.
        id: Option<u32>,
    },
}

/// A statement for a Kafka Connect server.
#[derive(Debug, Clone)]
pub enum Connector {
    /// `CREATE SOURCE|SINK CONNECTOR [IF NOT EXISTS] name WITH (...)`.
    Create {
        /// Its name.
        name: Ident,
        /// Source or sink.
        kind: ConnectorKind,
        /// `IF NOT EXISTS`.
        if_not_exists: bool,
        /// Its settings, whose names keep their case.
        settings: Vec<Property>,
    },
    /// `DROP CONNECTOR [IF EXISTS] name`.
    Drop {
        /// Its name.
        name: Ident,
        /// `IF EXISTS`.
        if_exists: bool,
    },
    /// `DESCRIBE CONNECTOR name`.
    Describe(Ident),
    /// `SHOW [SOURCE|SINK] CONNECTORS`.
    List(Option<ConnectorKind>),
    /// `SHOW CONNECTOR PLUGINS`.
    Plugins,
}

/// Which way a connector moves records.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ConnectorKind {
    /// Into topics.
    Source,
    /// Out of them.
    Sink,
}
