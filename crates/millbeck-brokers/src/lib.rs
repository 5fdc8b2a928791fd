//! Real Apache Kafka brokers for tests, by way of `tools/kafka/cluster`.
//!
//! A test that uses this is marked `#[ignore = "needs Kafka"]`, and `tools/kafka/test` runs it.
//! Brokers listen on free ports, and go when their [`Cluster`] is dropped or the process ends,
//! however it ends. Every call panics on failure, with the tool's output.
//!
//! | variable | meaning |
//! |---|---|
//! | `KAFKA_VERSION` | the release, unless a test names one |
//! | `MILLBECK_TEST_PORTS` | the ports to choose from, as in the default `20000-29999` |
//! | `MILLBECK_TEST_BOOTSTRAP` | a running cluster for [`shared`], which then starts none |

mod cluster;
mod ports;
mod tools;

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{SystemTime, UNIX_EPOCH};

pub use cluster::{Cluster, ClusterBuilder};
pub use tools::{java, run};

/// The address of one broker that all of this process's tests share. Name topics and groups on it
/// with [`unique`].
///
/// It looks for logs to compact five times a second.
pub fn shared() -> &'static str {
    static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
        Cluster::builder()
            .set("log.cleaner.backoff.ms", 200)
            .start()
    });
    static BOOTSTRAP: LazyLock<String> = LazyLock::new(|| {
        std::env::var("MILLBECK_TEST_BOOTSTRAP").unwrap_or_else(|_| CLUSTER.bootstrap())
    });
    &BOOTSTRAP
}

/// A name that no other test has, in this run or an earlier one.
pub fn unique(prefix: &str) -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let now = SystemTime::now().duration_since(UNIX_EPOCH);
    let (seconds, process) = (now.unwrap_or_default().as_secs(), std::process::id());
    let count = COUNT.fetch_add(1, Relaxed);
    format!("{prefix}-{seconds:x}-{process:x}-{count}")
}
