//! The contract, on the logs that live in this process.

use std::sync::Arc;

use millbeck_log::{EmbeddedLog, Error, Log, MemoryLog, TopicSpec};

use crate::administration::change;
use crate::support::{assert_fails, partition};

macro_rules! on_each_log {
    ($($module:ident::$case:ident,)*) => {$(
        mod $case {
            use super::*;

            #[test]
            fn in_memory() {
                crate::$module::$case(with_topic(MemoryLog::new()));
            }

            #[test]
            fn embedded() {
                let directory = tempfile::tempdir().unwrap();
                crate::$module::$case(with_topic(EmbeddedLog::open(&directory).unwrap()));
            }
        }
    )*};
}

crate::contract::with_every_case!(on_each_log);

fn with_topic(log: impl Log + 'static) -> Arc<dyn Log> {
    log.create_topic("topic", &TopicSpec::new(2)).unwrap();
    Arc::new(log)
}

#[test]
fn an_altered_topic_is_so_after_reopening() {
    let directory = tempfile::tempdir().unwrap();
    let log = EmbeddedLog::open(&directory).unwrap();
    log.create_topic("topic", &TopicSpec::new(1)).unwrap();
    let compacted = [("cleanup.policy", Some("compact, delete"))];
    log.alter_topic("topic", &change(Some(2), &compacted))
        .unwrap();
    let altered = log.topic("topic").unwrap();
    drop(log);
    let log = EmbeddedLog::open(&directory).unwrap();
    assert_eq!(log.topic("topic").unwrap(), altered);
    assert_eq!(log.offsets(&partition(1)).unwrap(), 0..0);
}

#[test]
fn settings_that_only_a_broker_takes_are_refused() {
    for (name, value) in [
        ("cleanup.policy", ""),
        ("min.cleanable.dirty.ratio", "NaN"),
        ("retention.bytes", "1"),
    ] {
        let outcome = MemoryLog::new().create_topic("new", &TopicSpec::new(1).set(name, value));
        assert_fails!(outcome, Error::InvalidSetting { key, .. } if key == name);
    }
}
