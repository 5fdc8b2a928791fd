//! Runs statements on a server, in ksqlDB's protocol alone.
//!
//! The server keeps no session, so settings and variables live here and go with each request.
//! Statements are sent as they were written, so that the places in the server's errors are places
//! in the script. One that does not parse here is sent too: the server may know a type that we do not.

mod connection;
mod entities;
mod export;
mod inserts;
mod load;
mod places;
mod query;
mod rows;
mod scratch;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::Duration;

pub(crate) use connection::ConnectionArguments;
use millbeck::BoxError;
use millbeck_sql::syntax::ast::{
    Clause, CopyDirection, Create, CreateBody, Statement, StatementKind,
};
use millbeck_sql::syntax::{self, Aliases, Reader, Span, Variables};
use millbeck_sql::{Outcome, Script, SqlError};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use self::connection::{Connection, Refusal};
use self::query::Limits;
use crate::console::Console;
use crate::shell::Names;
use crate::table::escape;

/// The longest wait between looks at the interrupt.
const TICK: Duration = Duration::from_millis(25);
/// Neighbouring statements share a request, and so the server's check, up to this size.
const BATCH_BYTES: usize = 256 << 10;
/// How far a thread that reads may run ahead.
const QUEUE_LENGTH: usize = 1024;

/// A session with a server.
pub(crate) struct Remote {
    connection: Connection,
    settings: BTreeMap<String, String>,
    variables: Variables,
    limits: Limits,
    /// The last change to the catalogue, which a server must have seen before it answers.
    last_change: Option<i64>,
    /// Whether requests go without that condition.
    pub is_pipelining: bool,
    interrupt: Arc<AtomicBool>,
}

/// Why a script did not go on.
enum Stop {
    Interrupted,
    Failed(Vec<SqlError>),
}

type Result<T, E = Stop> = std::result::Result<T, E>;

impl From<Vec<SqlError>> for Stop {
    fn from(errors: Vec<SqlError>) -> Self {
        Self::Failed(errors)
    }
}

impl From<SqlError> for Stop {
    fn from(error: SqlError) -> Self {
        Self::Failed(vec![error])
    }
}

impl Remote {
    /// Sends nothing yet.
    pub(crate) fn new(
        url: &str,
        arguments: &ConnectionArguments,
        variables: &[(String, String)],
        settings: &[(String, String)],
    ) -> Result<Self, BoxError> {
        let mut defined = Variables::default();
        for (name, value) in variables {
            defined.define(name, value);
        }
        Ok(Self {
            connection: Connection::new(url, arguments)?,
            settings: settings.iter().cloned().collect(),
            variables: defined,
            limits: Limits::of(arguments),
            last_change: None,
            is_pipelining: false,
            interrupt: Arc::default(),
        })
    }

    pub(crate) fn interrupt(&self) -> &Arc<AtomicBool> {
        &self.interrupt
    }

    /// Which server this is, and how it is.
    pub(crate) fn describe(&self) -> Result<String, SqlError> {
        describe(&self.connection)
    }

    /// Goes over to another server, if it answers, and describes it.
    pub(crate) fn move_to(&mut self, url: &str) -> Result<String, SqlError> {
        let connection = self.connection.to(url).map_err(SqlError::runtime)?;
        let description = describe(&connection)?;
        (self.connection, self.last_change) = (connection, None);
        Ok(description)
    }

    /// `None` if the server does not tell them at once.
    pub(crate) fn names(&self) -> Option<Names> {
        let body = self.body("SHOW STREAMS EXTENDED; SHOW TABLES EXTENDED; SHOW FUNCTIONS;");
        let connection = self.connection.briefly();
        let reply = connection.post("/ksql", &body).ok()?;
        Some(entities::names(&connection.json(reply).ok()?))
    }

    /// Stops at the first statement that fails. Those before it keep their effects.
    pub(crate) fn run(
        &mut self,
        script: &Script,
        console: &mut Console,
    ) -> Result<Outcome, Vec<SqlError>> {
        let mut run = Run {
            remote: self,
            script,
            console,
        };
        match run.statements() {
            Ok(()) => Ok(Outcome::Finished),
            Err(Stop::Interrupted) => Ok(Outcome::Interrupted),
            Err(Stop::Failed(errors)) => Err(errors),
        }
    }

    fn body(&self, sql: &str) -> Value {
        let mut body = json!({
            "ksql": sql,
            "streamsProperties": self.settings,
            "sessionVariables": BTreeMap::from_iter(self.variables.all()),
        });
        if let Some(number) = self.last_change.filter(|_| !self.is_pipelining) {
            body["commandSequenceNumber"] = number.into();
        }
        body
    }

    /// Sends statements to `/ksql`, and gives their entities.
    fn ask(&mut self, sql: &str) -> Result<Result<Vec<Value>, Refusal>> {
        let (connection, body) = (self.connection.clone(), self.body(sql));
        let answer = self.wait_for(move || -> Result<Vec<Value>, Refusal> {
            let reply = connection.post("/ksql", &body)?;
            serde_json::from_reader(reply).map_err(|cause| connection.unreadable(cause))
        })?;
        let entities = answer.as_ref().unwrap_or_else(|refusal| &refusal.entities);
        let numbers = entities
            .iter()
            .map(|entity| entity["commandSequenceNumber"].as_i64());
        self.last_change = self.last_change.max(numbers.max().flatten());
        Ok(answer)
    }

    /// Waits for `work`, which is left to itself if the interrupt comes first.
    fn wait_for<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        let answer = spawn(move |reply| drop(reply.send(work())))?;
        loop {
            if let Some(answer) = self.receive(&answer)? {
                return Ok(answer);
            }
        }
    }

    /// `None` if nothing has come for a moment.
    fn receive<T>(&self, items: &Receiver<T>) -> Result<Option<T>> {
        self.check_interrupt()?;
        match items.recv_timeout(TICK) {
            Ok(item) => Ok(Some(item)),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => {
                Err(SqlError::runtime("a thread panicked").into())
            }
        }
    }

    fn check_interrupt(&self) -> Result<()> {
        match self.interrupt.load(Ordering::Relaxed) {
            true => Err(Stop::Interrupted),
            false => Ok(()),
        }
    }
}

/// Does `work` on a thread of its own, as a read cannot be interrupted.
fn spawn<T: Send + 'static>(
    work: impl FnOnce(&SyncSender<T>) + Send + 'static,
) -> Result<Receiver<T>> {
    let (sender, items) = mpsc::sync_channel(QUEUE_LENGTH);
    let spawned = std::thread::Builder::new().spawn(move || work(&sender));
    spawned.map_err(SqlError::runtime)?;
    Ok(items)
}

fn describe(connection: &Connection) -> Result<String, SqlError> {
    let reply = connection.briefly().get("/info");
    let reply = reply.map_err(|refusal| SqlError::runtime(escape(&refusal.message)))?;
    let (info, url) = (&reply["KsqlServerInfo"], &connection.url);
    let Some(version) = info["version"].as_str() else {
        return Err(SqlError::runtime(format_args!(
            "{url} is neither a Millbeck nor a ksqlDB server"
        )));
    };
    let status = entities::text(&info["serverStatus"]).to_lowercase();
    Ok(escape(&format!("{url}, version {version}, {status}")).into_owned())
}

/// One script's time in a session.
struct Run<'a> {
    remote: &'a mut Remote,
    script: &'a Script,
    console: &'a mut Console,
}

impl Run<'_> {
    fn statements(&mut self) -> Result<()> {
        let (text, mut batch) = (self.script.text(), None::<Span>);
        for span in syntax::statement_spans(text) {
            let mut variables = self.remote.variables.clone();
            let read =
                Reader::new(text, span.start..span.end).next(&mut variables, &Aliases::new());
            let Some(read) = read else { continue };
            let opening = text[span.start..].split(|letter: char| !letter.is_alphabetic());
            let verb = opening.take(1).collect::<String>().to_uppercase();
            let is_alone = match &read {
                Ok(statement) if file_of(statement).is_some() => true,
                _ => [
                    "SELECT", "PRINT", "COPY", "SET", "UNSET", "DEFINE", "UNDEFINE",
                ]
                .contains(&verb.as_str()),
            };
            let ends = |batch: &mut Span| is_alone || span.end - batch.start > BATCH_BYTES;
            if let Some(whole) = batch.take_if(ends) {
                self.send(whole)?;
            }
            match read {
                _ if !is_alone => batch = Some(batch.unwrap_or(span).to(span)),
                Ok(statement) => self.alone(&statement, span)?,
                Err(_) if verb == "SELECT" => self.select(span, true)?,
                Err(error) => return Err(error.into()),
            }
            self.remote.variables = variables;
        }
        batch.map_or(Ok(()), |whole| self.send(whole))
    }

    fn alone(&mut self, statement: &Statement, span: Span) -> Result<()> {
        self.remote.check_interrupt()?;
        match &statement.kind {
            StatementKind::Select(query) => self.select(span, query.emit.is_some()),
            StatementKind::SelectConstants(_) => self.select(span, false),
            StatementKind::Print(_) => self.print(span),
            StatementKind::Create(create) => self.declare_and_load(statement, create),
            StatementKind::Copy(copy) if copy.direction == CopyDirection::To => {
                self.export(statement, &copy.source)
            }
            StatementKind::Copy(copy) => self.copy_from(statement, &copy.source),
            StatementKind::Set { name, value } => self.set(name, value.as_ref(), span),
            _ => Ok(()),
        }
    }

    /// The text of a span, with the `;` that ksqlDB insists on.
    fn sql(&self, span: Span) -> String {
        format!("{};", &self.script.text()[span.start..span.end])
    }

    fn send(&mut self, span: Span) -> Result<()> {
        self.remote.check_interrupt()?;
        let answer = self.remote.ask(&self.sql(span))?;
        for entity in answer.as_ref().unwrap_or_else(|refusal| &refusal.entities) {
            entities::show(entity, self.console)?;
        }
        answer.map(drop).map_err(|it| self.refused(&it, span))
    }

    fn set(
        &mut self,
        name: &Clause<String>,
        value: Option<&Clause<String>>,
        span: Span,
    ) -> Result<()> {
        let connection = self.remote.connection.clone();
        let encoded = utf8_percent_encode(&name.value, NON_ALPHANUMERIC);
        let path = format!("/is_valid_property/{encoded}");
        let known = self.remote.wait_for(move || connection.get(&path))?;
        known.map_err(|refusal| places::at(&refusal, name.span))?;
        let Some(value) = value else {
            self.remote.settings.remove(&name.value);
            return Ok(());
        };
        // A value that the server refuses would spoil every later request.
        self.send(span)?;
        let (name, value) = (name.value.clone(), value.value.clone());
        self.remote.settings.insert(name, value);
        Ok(())
    }

    /// The server's refusal of the text at `sent`.
    fn refused(&self, refusal: &Refusal, sent: Span) -> Stop {
        places::in_script(refusal, self.script.text(), sent).into()
    }
}

fn file_of(statement: &Statement) -> Option<&Clause<String>> {
    match &statement.kind {
        StatementKind::Create(Create {
            body: CreateBody::File(path),
            ..
        }) => Some(path),
        _ => None,
    }
}

/// A reader that has gone, as after `| head`, costs the results and nothing else.
fn unless_closed(written: std::io::Result<()>) -> Result<()> {
    match written {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(SqlError::runtime(format_args!("cannot write the results: {error}")).into())
        }
        _ => Ok(()),
    }
}
