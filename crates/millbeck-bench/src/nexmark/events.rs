//! The events of the `nexmark` crate, and their topics.

use std::sync::Arc;

use millbeck::log::{Log, TopicSpec};
use millbeck::{BoxError, Producer, Record, Topic};
use nexmark::EventGenerator;
use nexmark::config::NexmarkConfig;
use nexmark::event::{Auction, Bid, Event, Person};
use serde::Serialize;

/// As `sources.sql` says.
const PARTITIONS: u32 = 4;
const COMMIT_BYTES: usize = 4 << 20;
/// The rows of q13's static table.
pub(super) const SIDE_ROWS: usize = 10_000;

/// Each kind in the order of time.
#[derive(Default)]
pub(super) struct Events {
    pub persons: Vec<Person>,
    pub auctions: Vec<Auction>,
    pub bids: Vec<Bid>,
}

pub(super) fn side_note(id: usize) -> String {
    format!("note {id}")
}

impl Events {
    /// The same arguments give the same events. `rate` is of those in a second of event time.
    pub(super) fn generate(count: usize, rate: usize, start_ms: u64) -> Self {
        let config = NexmarkConfig {
            base_time: start_ms,
            first_rate: rate,
            next_rate: rate,
            ..NexmarkConfig::default()
        };
        let mut events = Self::default();
        for event in EventGenerator::new(config).take(count) {
            match event {
                Event::Person(person) => events.persons.push(person),
                Event::Auction(auction) => events.auctions.push(auction),
                Event::Bid(bid) => events.bids.push(bid),
            }
        }
        events
    }

    /// Makes the topics that a script reads, and fills them with JSON.
    pub(super) fn load(&self, log: &Arc<dyn Log>, script: &str) -> Result<(), BoxError> {
        fill(
            log,
            "person",
            self.persons.iter().map(|it| (it.id, it, it.date_time)),
        )?;
        fill(
            log,
            "auction",
            self.auctions.iter().map(|it| (it.id, it, it.date_time)),
        )?;
        fill(
            log,
            "bid",
            self.bids.iter().map(|it| (it.auction, it, it.date_time)),
        )?;
        if script.contains("'side_input'") {
            let row = |id| (id, serde_json::json!({ "note": side_note(id) }), 0);
            fill(log, "side_input", (0..SIDE_ROWS).map(row))?;
        }
        Ok(())
    }
}

/// Each record is a key, a value and a time.
fn fill(
    log: &Arc<dyn Log>,
    name: &str,
    records: impl Iterator<Item = (usize, impl Serialize, u64)>,
) -> Result<(), BoxError> {
    log.create_topic(name, &TopicSpec::new(PARTITIONS).set("retention.ms", -1))?;
    let (topic, mut producer) = (Topic::<i64, String>::new(name), Producer::anonymous(log)?);
    for (key, value, time_ms) in records {
        let value = serde_json::to_string(&value)?;
        producer.send(
            &topic,
            &Record::new(key.try_into()?, value, time_ms.try_into()?),
        )?;
        if producer.pending_bytes() >= COMMIT_BYTES {
            producer.commit()?;
        }
    }
    Ok(producer.commit()?)
}
