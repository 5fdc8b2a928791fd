//! A server's process, and calls to it over HTTP.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::{Folder, Live};

const PATIENCE: Duration = Duration::from_secs(120);

/// Dropping it is `kill -9`.
pub(crate) struct Server {
    pub process: Live,
    pub http: Http,
    _folder: Folder,
}

#[derive(Clone)]
pub(crate) struct Http {
    pub url: String,
    agent: ureq::Agent,
}

impl Server {
    /// Returns once it is ready.
    pub(crate) fn start(flags: &[&str]) -> Self {
        let folder = Folder::new();
        let process =
            folder.start_millbeck(&[&["server", "--listen", "127.0.0.1:0"], flags].concat());
        let line = process.wait_until_it_says("the console is at");
        let url = line[line.find("http://").unwrap()..line.find("/ui").unwrap()].to_owned();
        let agent = ureq::Agent::config_builder().proxy(None);
        let agent: ureq::Agent = agent.timeout_global(Some(PATIENCE)).build().into();
        eventually(|| agent.get(format!("{url}/chc/ready")).call().is_ok());
        Self {
            process,
            http: Http { url, agent },
            _folder: folder,
        }
    }
}

impl Http {
    /// The JSON on each line of the reply, up to where it breaks off.
    pub(crate) fn post(&self, path: &str, body: &str) -> Result<Vec<Value>, ureq::Error> {
        let reply = self.agent.post(format!("{}{path}", self.url)).send(body)?;
        let values = serde_json::Deserializer::from_reader(reply.into_body().into_reader());
        Ok(values.into_iter().map_while(Result::ok).collect())
    }

    pub(crate) fn get(&self, path: &str) -> Value {
        let reply = self.agent.get(format!("{}{path}", self.url)).call();
        serde_json::from_reader(reply.unwrap().into_body().into_reader()).unwrap()
    }

    pub(crate) fn run(&self, sql: &str) {
        let body = json!({ "ksql": sql }).to_string();
        self.post("/ksql", &body).unwrap();
    }

    /// `None` if the query fails.
    pub(crate) fn rows(&self, sql: &str) -> Option<Vec<Value>> {
        let lines = self.post("/query-stream", &json!({ "sql": sql }).to_string());
        let rows = lines.ok()?.split_off(1);
        rows.iter().all(Value::is_array).then_some(rows)
    }
}

#[track_caller]
pub(crate) fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "it never came to hold");
        std::thread::sleep(Duration::from_millis(20));
    }
}
