//! A server's process: calls to it, and what it uses.

use std::fs;
use std::io::{self, BufRead, BufReader, Lines};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use millbeck::BoxError;
use serde_json::{Value, json};
use tempfile::TempDir;

pub(super) type Result<T> = std::result::Result<T, BoxError>;
type Reply = Lines<BufReader<ureq::BodyReader<'static>>>;

/// Linux fixes this for `/proc`, whatever the rate of its own timer.
const TICKS_A_SECOND: f64 = 100.0;

/// It is killed when dropped.
pub(super) struct Server {
    child: Child,
    url: String,
    agent: ureq::Agent,
    data: TempDir,
}

impl Server {
    /// Returns once it takes requests. From then on its log goes to standard error, but for the routine.
    pub(super) fn start(binary: &Path, flags: &[&str]) -> Result<Self> {
        let data = tempfile::tempdir()?;
        let mut command = Command::new(binary);
        command.args(["server", "--listen", "127.0.0.1:0", "--data-dir"]);
        command.arg(data.path()).args(flags).stderr(Stdio::piped());
        let agent = ureq::Agent::config_builder().proxy(None);
        let mut server = Self {
            child: command.spawn()?,
            url: String::new(),
            agent: agent.http_status_as_error(false).build().into(),
            data,
        };
        let mut log = BufReader::new(server.child.stderr.take().ok_or("it has no log")?).lines();
        loop {
            let line = log.next().ok_or("the server has ended")??;
            let event: Value = serde_json::from_str(&line).or(Err(line.as_str()))?;
            server.url.extend(event["url"].as_str());
            if line.contains("taking requests") {
                break;
            }
        }
        let is_routine = |line: &String| line.to_lowercase().contains(r#""level":"info""#);
        let notable = log
            .map_while(io::Result::ok)
            .filter(move |it| !is_routine(it));
        std::thread::spawn(|| notable.for_each(|line| eprintln!("{line}")));
        Ok(server)
    }

    fn post(&self, path: &str, body: &str) -> Result<Reply> {
        let reply = self.agent.post(format!("{}{path}", self.url)).send(body)?;
        if !reply.status().is_success() {
            return Err(reply.into_body().read_to_string()?.into());
        }
        Ok(BufReader::new(reply.into_body().into_reader()).lines())
    }

    pub(super) fn get(&self, path: &str) -> Result<String> {
        let reply = self.agent.get(format!("{}{path}", self.url)).call()?;
        Ok(reply.into_body().read_to_string()?)
    }

    pub(super) fn run(&self, sql: &str) -> Result<()> {
        let mut reply = self.post("/ksql", &json!({ "ksql": sql }).to_string())?;
        Ok(reply.try_for_each(|line| line.map(drop))?)
    }

    /// A query's rows, as they come. Dropping them hangs up.
    pub(super) fn query(&self, sql: &str) -> Result<impl Iterator<Item = Result<Value>> + use<>> {
        let reply = self.post("/query-stream", &json!({ "sql": sql }).to_string())?;
        let lines = reply.filter(|line| !line.as_ref().is_ok_and(String::is_empty));
        Ok(lines
            .skip(1)
            .map(|line| match serde_json::from_str(&line?)? {
                row @ Value::Array(_) => Ok(row),
                error => Err(error.to_string().into()),
            }))
    }

    pub(super) fn rows(&self, sql: &str) -> Result<Vec<Value>> {
        self.query(sql)?.collect()
    }

    /// Fails unless each line of `rows` is acknowledged.
    pub(super) fn insert(&self, target: &str, rows: &str) -> Result<()> {
        let body = format!("{}\n{rows}", json!({ "target": target }));
        let mut acknowledged = 0;
        for answer in self.post("/inserts-stream", &body)? {
            match answer? {
                answer if answer.starts_with(r#"{"status":"ok""#) => acknowledged += 1,
                answer => return Err(answer.into()),
            }
        }
        let is_whole = acknowledged == rows.lines().count();
        Ok(is_whole.then_some(()).ok_or("some rows had no answer")?)
    }

    pub(super) fn cpu(&self) -> Result<Duration> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.child.id()))?;
        let after_name = stat.rsplit(") ").next().unwrap_or_default();
        let user_and_system = after_name.split(' ').skip(11).take(2);
        let ticks: std::result::Result<f64, _> = user_and_system.map(str::parse::<f64>).sum();
        Ok(Duration::from_secs_f64(ticks? / TICKS_A_SECOND))
    }

    pub(super) fn resident_mib(&self) -> Result<f64> {
        Ok(self.status("VmRSS:")? / 1024.0)
    }

    pub(super) fn threads(&self) -> Result<f64> {
        self.status("Threads:")
    }

    pub(super) fn open_files(&self) -> Result<f64> {
        Ok(fs::read_dir(format!("/proc/{}/fd", self.child.id()))?.count() as f64)
    }

    pub(super) fn disk_mib(&self) -> f64 {
        bytes_under(self.data.path()) as f64 / f64::from(1 << 20)
    }

    fn status(&self, name: &str) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let rest = status.lines().find_map(|line| line.strip_prefix(name));
        let number = rest.and_then(|rest| rest.split_whitespace().next());
        Ok(number.ok_or("the server has ended")?.parse()?)
    }
}

/// What the server deletes meanwhile counts as nothing.
fn bytes_under(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|it| bytes_under(&it.path())).sum(),
        Err(_) => fs::metadata(path).map_or(0, |file| file.len()),
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Err(error) = self.child.kill().and_then(|()| self.child.wait()) {
            eprintln!("cannot end the server: {error}");
        }
    }
}

/// Takes a step every `period`, or at once if the last was late, until one says that it was the last.
pub(super) fn every(period: Duration, mut step: impl FnMut() -> Result<bool>) -> Result<()> {
    let mut due = std::time::Instant::now();
    while step()? {
        due += period;
        std::thread::sleep(due.saturating_duration_since(std::time::Instant::now()));
    }
    Ok(())
}
