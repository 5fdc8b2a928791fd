//! The commands for the person on call, on both logs.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::Arc;

use millbeck::{Builder, Consumer, Producer, Record, Runtime, RuntimeOptions, Settings, Topic};
use millbeck_kafka::{KafkaConfig, KafkaLog};

use crate::support::{Folder, Ran};

/// A log, and names on it that no other test uses.
struct Site {
    folder: Folder,
    bootstrap: Option<&'static str>,
    prefix: String,
}

macro_rules! on_both_logs {
    ($($case:ident),* $(,)?) => {$(
        mod $case {
            use super::*;

            #[test]
            fn embedded() {
                $case(&Site::new(None));
            }

            #[test]
            #[ignore = "needs Kafka"]
            fn kafka() {
                $case(&Site::new(Some(millbeck_brokers::shared())));
            }
        }
    )*};
}

on_both_logs!(
    topics_are_made_altered_listed_and_deleted,
    lag_is_shown_and_positions_are_moved,
    one_record_is_skipped_and_no_other,
    a_reset_spares_an_application_with_a_longer_id,
);

impl Site {
    fn new(bootstrap: Option<&'static str>) -> Self {
        let (folder, prefix) = (Folder::new(), millbeck_brokers::unique("on-call") + "-");
        let site = Self {
            folder,
            bootstrap,
            prefix,
        };
        drop(site.runtime());
        site.ok("topics create @in --config retention.ms=-1");
        site.ok("topics create @out --config retention.ms=-1");
        site
    }

    fn runtime(&self) -> Runtime {
        let (directory, options) = (self.folder.path("data"), RuntimeOptions::default());
        let Some(bootstrap) = self.bootstrap else {
            return Runtime::open(directory, &options).unwrap();
        };
        let log = KafkaLog::connect(KafkaConfig::new(bootstrap).unwrap()).unwrap();
        Runtime::on(Arc::new(log), directory, &options).unwrap()
    }

    fn name(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    /// In the line and in what is printed, `@` stands for the prefix.
    fn command(&self, line: &str) -> Ran {
        let log = self
            .bootstrap
            .map_or(["--data-dir", "data"], |servers| ["--bootstrap", servers]);
        let output = Command::new(env!("CARGO_BIN_EXE_millbeck"))
            .args(line.replace('@', &self.prefix).split(' '))
            .args(log)
            .args(["--format", "csv"])
            .current_dir(self.folder.path(""))
            .output()
            .unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap().replace(&self.prefix, "@");
        Ran {
            status: output.status.code(),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }

    /// The rows, without their header.
    fn ok(&self, line: &str) -> Vec<String> {
        let ran = self.command(line);
        assert_eq!(ran.status, Some(0), "{line}: {}", ran.err);
        ran.out.lines().skip(1).map(String::from).collect()
    }

    fn refuses(&self, line: &str, cause: &str) {
        let ran = self.command(line);
        assert!(
            ran.status == Some(1) && ran.err.contains(cause),
            "{line}: {}",
            ran.err
        );
    }

    /// Each record is at as many seconds as its value. On Kafka a marker follows the last.
    fn produce(&self, values: &[i64]) {
        let runtime = self.runtime();
        let mut producer = Producer::new(runtime.log(), &self.name("producer")).unwrap();
        for &value in values {
            let record = Record::new("key".to_owned(), value, value * 1000);
            producer
                .send(&Topic::new(&self.name("in")), &record)
                .unwrap();
        }
        producer.commit().unwrap();
    }

    /// Runs an application that sums its input after a shuffle, and fails on 13. Returns the last sum.
    fn sum(&self, id: &str) -> millbeck::Result<i64> {
        let builder = Builder::new();
        builder
            .stream::<String, i64>(&*self.name("in"))
            .peek(|_, &value| if value == 13 { Err("unlucky") } else { Ok(()) })
            .group_by(|key, _| key.to_uppercase())
            .reduce(|_, value, sum| *sum += value)
            .named("sums")
            .to_stream()
            .to(&*self.name("out"));
        let runtime = self.runtime();
        let settings = Settings::new(&self.name(id)).idle_writer_delay(Default::default());
        let application = runtime.start(&builder.build()?, settings)?;
        runtime.settle()?;
        application.close()?;
        let mut consumer = Consumer::<String, i64>::new(runtime.log(), &*self.name("out"))?;
        let sums = std::iter::from_fn(|| consumer.poll().unwrap());
        Ok(sums.last().map_or(0, |record| record.value))
    }

    fn lags(&self, id: &str) -> BTreeMap<String, i64> {
        let lag = |row: String| {
            let cells: Vec<_> = row.split(',').collect();
            (cells[0].to_owned(), cells[5].parse().unwrap())
        };
        self.ok(&format!("offsets @{id}"))
            .into_iter()
            .map(lag)
            .collect()
    }
}

fn topics_are_made_altered_listed_and_deleted(site: &Site) {
    site.ok("topics create @t --partitions 2 --config segment.ms=9000");
    site.refuses("topics create @t", "'@t' already exists");
    site.ok("topics alter @t --partitions 3 --config cleanup.policy=compact --unset segment.ms");
    site.refuses("topics alter @t --config retention.ms=soon", "retention.ms");
    assert_eq!(
        site.ok("topics list @t"),
        ["@t,3,1,0,cleanup.policy=compact"]
    );
    site.ok("topics delete @t");
    site.refuses("topics list @t", "'@t' does not exist");
    site.refuses("topics delete @t", "'@t' does not exist");
}

fn lag_is_shown_and_positions_are_moved(site: &Site) {
    site.refuses(
        "offsets @app --topic @in --to-latest",
        "there is no application `@app`",
    );
    site.produce(&[1, 2, 4]);
    assert_eq!(site.sum("app").unwrap(), 7);
    let caught_up = BTreeMap::from([("@app-sums-repartition".into(), 0), ("@in".into(), 0)]);
    assert_eq!(site.lags("app"), caught_up);

    site.ok("offsets @app --to-earliest --dry-run");
    site.refuses(
        "offsets @app --topic @in --to-offset 99",
        "offset 99 is not in @in-0",
    );
    assert_eq!(site.lags("app"), caught_up);
    let moved = site.ok("offsets @app --to-time 1970-01-01T00:00:01.5Z");
    assert!(moved.len() == 1 && moved[0].ends_with(",1"), "{moved:?}");
    assert_eq!(
        site.lags("app")["@in"],
        2 + i64::from(site.bootstrap.is_some())
    );
    assert_eq!(site.sum("app").unwrap(), 7 + 6);
}

fn one_record_is_skipped_and_no_other(site: &Site) {
    site.sum("app").unwrap();
    site.produce(&[1, 13, 2, 13, 4]);
    for offset in [1, 3] {
        let error = site.sum("app").unwrap_err().to_string();
        assert!(error.contains(&format!("at offset {offset} of")), "{error}");
        site.ok(&format!(
            "offsets @app --topic @in --partition 0 --skip {offset}"
        ));
    }
    site.refuses(
        "offsets @app --topic @in --partition 0 --skip 9",
        "not among those yet to be read",
    );
    assert_eq!(site.sum("app").unwrap(), 7);
}

fn a_reset_spares_an_application_with_a_longer_id(site: &Site) {
    site.produce(&[1, 2]);
    for id in ["app", "app-two"] {
        assert_eq!(site.sum(id).unwrap(), 3);
    }
    let doomed = [
        "its positions in,@in",
        "the topic,_millbeck-marks-@app-sums-repartition",
        "the topic,@app-sums-repartition",
        "the topic,@app-sums-changelog",
        "the topic,_millbeck-topology-@app",
    ];
    for line in ["reset @app --dry-run", "reset @app"] {
        let rows = site.ok(line);
        assert!(
            rows.len() == 5 && doomed.iter().all(|row| rows.contains(&row.to_string())),
            "{rows:?}"
        );
    }
    site.refuses("reset @app", "there is no application `@app`");
    site.produce(&[4]);
    assert_eq!(site.sum("app-two").unwrap(), 7);
    assert_eq!(site.sum("app").unwrap(), 7);
}

#[test]
fn a_log_must_be_named_and_must_exist() {
    let own = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = own.local_addr().unwrap().to_string();
    let folder = Folder::new();
    for (arguments, cause) in [
        (&["topics"][..], "name one log"),
        (
            &["reset", "app", "--data-dir", "slip"],
            "slip is not a data directory",
        ),
        (
            &[
                "topics",
                "--bootstrap",
                &address,
                "--set",
                "sasl.mechansm=PLAIN",
            ],
            "sasl.mechanism",
        ),
    ] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_millbeck"));
        let output = command
            .args(arguments)
            .current_dir(folder.path(""))
            .output()
            .unwrap();
        let err = String::from_utf8(output.stderr).unwrap();
        assert!(
            output.status.code() == Some(1) && err.contains(cause),
            "{err}"
        );
    }
    assert!(!folder.path("slip").exists());
}

#[test]
#[ignore = "needs Kafka"]
fn a_script_runs_on_kafka_and_resumes_there_without_its_stores() {
    let site = Site::new(Some(millbeck_brokers::shared()));
    let run = |service: &str, more: &str| {
        let sql = format!(
            "CREATE STREAM orders (region STRING, amount INT) WITH (KAFKA_TOPIC='{}', PARTITIONS=2);
             CREATE TABLE totals WITH (KAFKA_TOPIC='{}') AS
               SELECT region, SUM(amount) AS total FROM orders GROUP BY region;
             INSERT INTO orders VALUES ('north', 1), ('south', 2), ('north', 4);
             {more} SELECT * FROM totals;",
            site.name(&format!("{service}-orders")),
            site.name(&format!("{service}-totals")),
        );
        site.folder.write("script.sql", sql);
        let settings = format!(
            "ksql.service.id={}\ncompression.type=lz4",
            site.name(service)
        );
        site.folder.write("client.properties", settings);
        let flags =
            "script.sql --format csv --properties client.properties --set num.standby.replicas=1";
        let arguments = flags
            .split(' ')
            .chain(["--bootstrap", millbeck_brokers::shared()]);
        site.folder.run(&Vec::from_iter(arguments)).sorted_lines()
    };
    assert_eq!(run("one", ""), ["REGION,TOTAL", "north,5", "south,2"]);
    assert_eq!(run("two", ""), ["REGION,TOTAL", "north,5", "south,2"]);
    let more = "INSERT INTO orders VALUES ('south', 8);";
    assert_eq!(run("one", more), ["REGION,TOTAL", "north,5", "south,10"]);
    assert_eq!(site.lags("one-CTAS_TOTALS_0")["@one-orders"], 0);
}
