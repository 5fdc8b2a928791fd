use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use millbeck::{Runtime, RuntimeOptions};
use millbeck_server::{Config, Server, Stopping};
use millbeck_sql::EngineOptions;
use serde_json::{Value, json};

const TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) const TRIPS: &str = "CREATE STREAM trips (cab STRING KEY, km INT) WITH (PARTITIONS=2);
    CREATE TABLE totals AS SELECT cab, SUM(km) AS km FROM trips GROUP BY cab;";

pub(crate) struct Running {
    pub url: String,
    pub runtime: Runtime,
    agent: ureq::Agent,
    stopping: Stopping,
    thread: Option<JoinHandle<Result<(), millbeck_server::Error>>>,
}

pub(crate) struct Reply {
    pub status: u16,
    pub lines: Box<dyn Iterator<Item = String>>,
}

impl Reply {
    pub(crate) fn text(self) -> String {
        self.lines.collect::<Vec<_>>().join("\n")
    }

    pub(crate) fn json(self) -> Value {
        let text = self.text();
        serde_json::from_str(&text).unwrap_or_else(|cause| panic!("{cause}: {text}"))
    }

    pub(crate) fn next_json(&mut self) -> Value {
        serde_json::from_str(&self.lines.next().unwrap()).unwrap()
    }

    /// Its error code and message.
    pub(crate) fn refusal(self) -> (u64, String) {
        let (status, error) = (self.status, self.json());
        let code = error["error_code"]
            .as_u64()
            .unwrap_or_else(|| panic!("not refused: {error}"));
        assert_eq!(code / 100, u64::from(status));
        (code, error["message"].as_str().unwrap().to_owned())
    }
}

pub(crate) fn start(settings: &[(&str, &str)]) -> Running {
    start_on(
        Runtime::temporary(&RuntimeOptions::default()).unwrap(),
        settings,
    )
}

pub(crate) fn start_on(runtime: Runtime, settings: &[(&str, &str)]) -> Running {
    let all = [("listeners", "127.0.0.1:0")].iter().chain(settings);
    let mut settings: BTreeMap<_, _> = all
        .map(|(name, value)| (name.to_string(), value.to_string()))
        .collect();
    let server = Server::bind(Config::take_from(&mut settings).unwrap()).unwrap();
    let mut options = EngineOptions::default();
    options.runtime = Some(runtime.clone());
    settings
        .iter()
        .for_each(|(name, value)| options.set(name, value).unwrap());
    let agent = ureq::Agent::config_builder()
        .http_status_as_error(false)
        .proxy(None);
    let running = Running {
        url: server.urls().remove(0),
        runtime,
        agent: agent.timeout_global(Some(TIMEOUT)).build().into(),
        stopping: server.stopping(),
        thread: Some(std::thread::spawn(|| server.run(|| Ok(options)))),
    };
    eventually(|| running.get("/chc/ready").status == 200);
    running
}

#[track_caller]
pub(crate) fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < TIMEOUT, "it never came to hold");
        std::thread::sleep(Duration::from_millis(10));
    }
}

impl Running {
    pub(crate) fn send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Reply {
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.url));
        let request = headers.iter().fold(request, |request, (name, value)| {
            request.header(*name, *value)
        });
        let response = match body {
            "" => self.agent.run(request.body(()).unwrap()),
            _ => self.agent.run(request.body(body).unwrap()),
        };
        let response = response.unwrap();
        Reply {
            status: response.status().as_u16(),
            lines: Box::new(
                BufReader::new(response.into_body().into_reader())
                    .lines()
                    .map(Result::unwrap),
            ),
        }
    }

    pub(crate) fn get(&self, path: &str) -> Reply {
        self.send("GET", path, &[], "")
    }

    pub(crate) fn post(&self, path: &str, sql: &str) -> Reply {
        self.send("POST", path, &[], &json!({ "ksql": sql }).to_string())
    }

    /// The entities of statements that succeed, once the queries have caught up with them.
    pub(crate) fn run(&self, sql: &str) -> Value {
        let reply = self.post("/ksql", sql);
        assert!(reply.status == 200, "{}", reply.text());
        self.runtime.settle().unwrap();
        reply.json()
    }

    /// A query's rows, in order.
    pub(crate) fn rows(&self, sql: &str) -> Vec<String> {
        let reply = self.post("/query-stream", sql);
        assert!(reply.status == 200, "{}", reply.text());
        let mut rows: Vec<_> = reply.lines.skip(1).collect();
        rows.sort();
        rows
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stopping.begin();
        let stopped = self.thread.take().unwrap().join();
        if !std::thread::panicking() {
            stopped.unwrap().unwrap();
        }
    }
}
