//! Two servers of one service, on Kafka.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

use serde_json::json;

use crate::server::{Http, Server, eventually};

const ACCOUNTS: i64 = 16;
const BATCH: i64 = 50;

#[derive(Default)]
struct Load {
    next_id: AtomicI64,
    is_over: AtomicBool,
}

impl Load {
    /// Inserts until the load is over or the server has gone. Gives the ids that were acknowledged.
    fn write(&self, http: &Http) -> Vec<i64> {
        let mut acknowledged = Vec::new();
        while !self.is_over.load(Relaxed) {
            let first = self.next_id.fetch_add(BATCH, Relaxed);
            let row = |id| format!("\n{}", json!({ "account": id % ACCOUNTS, "id": id }));
            let rows: String = (first..first + BATCH).map(row).collect();
            let body = format!(r#"{{"target": "payments"}}{rows}"#);
            let Ok(answers) = http.post("/inserts-stream", &body) else {
                break;
            };
            let durable = answers.iter().filter(|answer| answer["status"] == "ok");
            acknowledged.extend(durable.map(|answer| first + answer["seq"].as_i64().unwrap()));
        }
        acknowledged
    }

    fn wait_for_more(&self) {
        let enough = self.next_id.load(Relaxed) + 10 * BATCH;
        eventually(|| self.next_id.load(Relaxed) > enough);
    }
}

/// Ends the writers when a check fails too, or the test would never end.
struct Ending<'a>(&'a Load);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.is_over.store(true, Relaxed);
    }
}

fn pairs(http: &Http, sql: &str) -> Option<Vec<(i64, i64)>> {
    serde_json::from_value(http.rows(sql)?.into()).ok()
}

/// Whether this server knows that both have a part of the table.
fn sees_work_shared(http: &Http) -> bool {
    let status = http.get("/clusterStatus");
    let hosts = status["clusterStatus"].as_object().unwrap().values();
    let busy = hosts.filter(|host| host["activeStandbyPerQuery"] != json!({}));
    busy.count() == 2
}

#[test]
#[ignore = "needs Kafka"]
fn killing_one_under_load_loses_no_acknowledged_insert() {
    let service = millbeck_brokers::unique("pair");
    let flags = [
        ["--bootstrap", millbeck_brokers::shared()],
        ["--set", &format!("ksql.service.id={service}")],
        ["--set", "session.timeout.ms=6000"],
        ["--set", "transaction.timeout.ms=10000"],
        ["--set", "auto.offset.reset=earliest"],
    ];
    let [victim, survivor] = [(); 2].map(|()| Server::start(flags.as_flattened()));
    let both = [victim.http.clone(), survivor.http.clone()];
    both[0].run(&format!(
        "CREATE STREAM payments (account BIGINT KEY, id BIGINT) WITH (KAFKA_TOPIC='{service}-in', PARTITIONS=4);
         CREATE TABLE counts WITH (KAFKA_TOPIC='{service}-out') AS
           SELECT account, COUNT(*) AS n FROM payments GROUP BY account;"
    ));
    eventually(|| both.iter().all(sees_work_shared));
    let counts = |http| pairs(http, "SELECT * FROM counts;");
    let accounts = "SELECT COUNT(*), MAX(account) + 1 FROM counts;";

    let load = Load::default();
    let acknowledged = std::thread::scope(|scope| {
        let writers = both.each_ref().map(|http| scope.spawn(|| load.write(http)));
        let ending = Ending(&load);
        for http in &both {
            eventually(|| pairs(http, accounts) == Some(vec![(ACCOUNTS, ACCOUNTS)]));
        }
        load.wait_for_more();
        drop(victim);
        load.wait_for_more();
        drop(ending);
        writers.map(|writer| writer.join().unwrap())
    });
    assert!(acknowledged.iter().all(|ids| !ids.is_empty()));

    // Readers stop at a transaction that the victim left open, until the broker has ended it.
    let mut stored = Vec::new();
    eventually(|| {
        stored = pairs(&both[1], "SELECT account, id FROM payments;").unwrap_or_default();
        let ids: BTreeSet<_> = stored.iter().map(|(_, id)| id).collect();
        assert_eq!(ids.len(), stored.len());
        acknowledged.iter().flatten().all(|id| ids.contains(id))
    });
    let mut expected = BTreeMap::new();
    for (account, _) in stored {
        *expected.entry(account).or_default() += 1;
    }
    eventually(|| counts(&both[1]).is_some_and(|rows| BTreeMap::from_iter(rows) == expected));
    #[cfg(unix)]
    survivor.process.signal("TERM").exits(0);
}

/// Kafka ends each transaction with a marker, which a copy must pass before it has caught up.
#[test]
#[ignore = "needs Kafka"]
fn a_copy_of_a_declared_table_has_every_earlier_change() {
    let service = millbeck_brokers::unique("copy");
    let id = format!("ksql.service.id={service}");
    let server = Server::start(&["--bootstrap", millbeck_brokers::shared(), "--set", &id]);
    server.http.run(&format!(
        "CREATE TABLE t (k BIGINT PRIMARY KEY, n BIGINT) WITH (KAFKA_TOPIC='{service}-t', PARTITIONS=3);
         INSERT INTO t VALUES (1, 5), (2, 6), (3, 7);"
    ));
    let all = || pairs(&server.http, "SELECT * FROM t ORDER BY n DESC;");
    assert_eq!(all(), Some(vec![(3, 7), (2, 6), (1, 5)]));
    server
        .http
        .run("DELETE FROM t WHERE k IN (2, 3); INSERT INTO t VALUES (3, 1);");
    assert_eq!(all(), Some(vec![(1, 5), (3, 1)]));
}
