//! A server as a case finds it.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use millbeck::Runtime;
use millbeck::log::{MemoryLog, SystemClock};
use millbeck_server::{Config, Server, Stopping};
use millbeck_sql::catalog::Catalog;
use millbeck_sql::syntax::ast::StatementKind;
use millbeck_sql::syntax::{self, Variables};
use millbeck_sql::{Engine, EngineOptions};

use crate::sql::case::Case;
use crate::sql::json::Json;
use crate::sql::schemas::Schemas;
use crate::sql::set_up;
use crate::suite::Result;

pub(super) const V1: &str = "application/vnd.ksql.v1+json";
pub(super) const PROTOBUF: &str = "application/vnd.ksql.v1+protobuf";

/// A push query that never reaches its limit fails its case after this.
const TIMEOUT: Duration = Duration::from_secs(20);

pub(super) struct Running {
    pub runtime: Runtime,
    pub schemas: Schemas,
    options: EngineOptions,
    url: String,
    agent: ureq::Agent,
    stopping: Stopping,
    thread: JoinHandle<std::result::Result<(), millbeck_server::Error>>,
}

pub(super) struct Refusal {
    pub status: u16,
    pub body: Json,
}

impl Running {
    pub(super) fn start(case: &Case, options: &EngineOptions) -> Result<Self> {
        let mut options = options.clone();
        let runtime = Runtime::in_memory(Arc::new(MemoryLog::new()), Arc::new(SystemClock))?;
        options.runtime = Some(runtime.clone());
        for (name, value) in set_up::SETTINGS
            .into_iter()
            .chain([("ksql.query.push.v2.enabled", "true")])
        {
            options.set(name, value)?;
        }
        let schemas = Schemas::set_up(case, &mut options)?;
        for statement in syntax::parse(&case.script, &mut Variables::default()).statements {
            if let StatementKind::Create(create) = &statement.kind {
                set_up::make_topic(&**runtime.log(), case, create)?;
            }
        }
        let mut settings = BTreeMap::from([("listeners".to_owned(), "127.0.0.1:0".to_owned())]);
        let server = Server::bind(Config::take_from(&mut settings)?)?;
        let agent = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None);
        let running = Self {
            runtime,
            schemas,
            options: options.clone(),
            url: server.urls().remove(0),
            agent: agent.timeout_global(Some(TIMEOUT)).build().into(),
            stopping: server.stopping(),
            thread: std::thread::spawn(|| server.run(|| Ok(options))),
        };
        while running
            .agent
            .get(format!("{}/chc/ready", running.url))
            .call()?
            .status()
            != 200
        {
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(running)
    }

    pub(super) fn post(
        &self,
        path: &str,
        accept: &str,
        body: &serde_json::Value,
    ) -> Result<std::result::Result<Box<dyn Read>, Refusal>> {
        let request = self
            .agent
            .post(format!("{}{path}", self.url))
            .header("Accept", accept);
        let mut response = request.send(body.to_string())?;
        Ok(match response.status().as_u16() {
            200 => Ok(Box::new(response.into_body().into_reader())),
            status => Err(Refusal {
                status,
                body: Json::parse(&response.body_mut().read_to_string()?)?,
            }),
        })
    }

    /// The catalogue, as an engine that runs nothing reads it from the server's log.
    pub(super) fn catalog(&self) -> Result<Catalog> {
        let mut options = self.options.clone();
        options.starts_queries = false;
        Ok(Engine::open(&options)?.catalog().clone())
    }

    pub(super) fn stop(self) -> Result<()> {
        drop(self.agent);
        self.stopping.begin();
        Ok(self.thread.join().map_err(|_| "the server panicked")??)
    }
}
