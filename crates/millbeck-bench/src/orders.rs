//! The input: the same orders, byte for byte, as Kafka Streams is given.

use std::sync::Arc;

use millbeck::log::{Log, TopicSpec};
use millbeck::{Producer, Record, Topic};

pub(crate) const TOPIC: &str = "orders";
pub(crate) const PARTITIONS: u32 = 4;
const START_MS: i64 = 1_700_000_040_000;
const REGIONS: [&str; 5] = ["eu-west", "eu-north", "us-east", "us-west", "ap-south"];
const COMMIT_BYTES: usize = 1 << 20;

/// The generator that `java.util.Random` specifies.
struct JavaRandom(i64);

impl JavaRandom {
    const MULTIPLIER: i64 = 0x5_DEEC_E66D;
    const MASK: i64 = (1 << 48) - 1;

    fn new(seed: i64) -> Self {
        Self((seed ^ Self::MULTIPLIER) & Self::MASK)
    }

    fn bits(&mut self, count: u32) -> i32 {
        self.0 = self.0.wrapping_mul(Self::MULTIPLIER).wrapping_add(0xB) & Self::MASK;
        (self.0 >> (48 - count)) as i32
    }

    fn below(&mut self, bound: i32) -> i32 {
        loop {
            let bits = self.bits(31);
            if bound.count_ones() == 1 {
                return ((i64::from(bound) * i64::from(bits)) >> 31) as i32;
            }
            if (bits - bits % bound).checked_add(bound - 1).is_some() {
                return bits % bound;
            }
        }
    }

    fn long(&mut self) -> i64 {
        (i64::from(self.bits(32)) << 32).wrapping_add(self.bits(32).into())
    }
}

/// Who places the orders.
#[derive(Clone, Copy)]
pub(crate) enum Customers {
    /// A tenth as many as there are orders, at random.
    Returning,
    /// Each order has a customer of its own, in no order.
    Distinct,
}

pub(crate) struct Order {
    pub(crate) id: i32,
    pub(crate) customer: i32,
    pub(crate) amount: i32,
    pub(crate) product: i32,
    region: &'static str,
    note: i64,
}

impl Order {
    pub(crate) fn time_ms(&self) -> i64 {
        START_MS + i64::from(self.id)
    }

    pub(crate) fn to_json(&self) -> String {
        let Self {
            id,
            customer,
            amount,
            product,
            region,
            note,
        } = self;
        format!(
            r#"{{"order_id":{id},"customer_id":"c{customer}","product_id":"p{product}","amount":{amount},"region":"{region}","note":"{note:x} leave at the door"}}"#
        )
    }
}

pub(crate) fn generate(count: i32, customers: Customers) -> impl Iterator<Item = Order> {
    let (mut random, returning) = (JavaRandom::new(1), (count / 10).max(1));
    // The race draws each customer's tier, and whether an order is paid, from the same sequence.
    (0..count / 10).for_each(|_| _ = random.below(3));
    (0..count).map(move |id| {
        let customer = match (random.below(returning), customers) {
            (customer, Customers::Returning) => customer,
            // An odd factor permutes the integers.
            (_, Customers::Distinct) => id.wrapping_mul(0x2545_f491) & i32::MAX,
        };
        let (amount, product) = (1 + random.below(10_000), random.below(1000));
        let (region, note) = (REGIONS[random.below(5) as usize], random.long());
        if id < count / 4 {
            random.below(10);
        }
        Order {
            id,
            customer,
            amount,
            product,
            region,
            note,
        }
    })
}

/// Makes the topic `orders` and fills it.
pub(crate) fn load(
    log: &Arc<dyn Log>,
    orders: impl Iterator<Item = Order>,
) -> millbeck::Result<()> {
    log.create_topic(TOPIC, &TopicSpec::new(PARTITIONS).set("retention.ms", -1))?;
    append(log, orders)
}

pub(crate) fn append(
    log: &Arc<dyn Log>,
    orders: impl Iterator<Item = Order>,
) -> millbeck::Result<()> {
    let topic = Topic::<String, String>::new(TOPIC);
    let mut producer = Producer::new(log, "loader")?;
    for order in orders {
        let (key, time_ms) = (format!("c{}", order.customer), order.time_ms());
        producer.send(&topic, &Record::new(key, order.to_json(), time_ms))?;
        if producer.pending_bytes() >= COMMIT_BYTES {
            producer.begin_commit(Vec::new())?;
        }
    }
    producer.commit()
}
