//! The contract that every log keeps, from the tests of `millbeck-log`.

#[path = "../../../millbeck-log/tests/it/administration.rs"]
mod administration;
#[path = "../../../millbeck-log/tests/it/contract.rs"]
#[expect(clippy::module_inception)]
mod contract;
#[path = "../../../millbeck-log/tests/it/support.rs"]
#[expect(dead_code, reason = "some of it is for the embedded log")]
pub(crate) mod support;

use std::sync::{Arc, Mutex, PoisonError};

use millbeck_log::{Error, Log, TopicSpec};

use crate::scene::connect;

macro_rules! on_kafka {
    ($($module:ident::$case:ident,)*) => {$(
        #[test]
        #[ignore = "needs Kafka"]
        fn $case() {
            run($module::$case);
        }
    )*};
}

contract::with_every_case!(on_kafka);

/// The cases all use the same names, so they take turns.
fn run(case: fn(Arc<dyn Log>)) {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let log = connect(millbeck_brokers::shared(), &[]);
    log.delete_group("group").unwrap();
    for name in ["topic", &"a".repeat(249)] {
        match log.delete_topic(name) {
            Ok(()) | Err(Error::UnknownTopic(_)) => {}
            Err(error) => panic!("{error}"),
        }
    }
    log.create_topic("topic", &TopicSpec::new(2)).unwrap();
    case(Arc::new(log));
}
